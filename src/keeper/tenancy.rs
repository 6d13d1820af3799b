//! A workspace in its slot: the order of a pass's steps, and the one way in which its record changes.

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::task::block_in_place;

use super::grant::Hold;
use super::verdict::Judgement;
use super::workspace::Pass;
use super::{Halt, creation};
use crate::api::{Action, Aspect, PushPolicy, State, WorkspaceStatus, names};
use crate::cluster::Next;
use crate::cluster::metrics::METRICS;
use crate::git::{Pace, Worktree};
use crate::slot::{Phase, Record, Slot};

const HISTORY_LINES: usize = 20;

pub struct Tenancy<'a> {
    pub pass: &'a Pass,
    pub slot: Slot,
    pub worktree: Worktree,
    /// Spares the first verdict on a new workspace its inspection. One follows the flush, and one precedes each run.
    pub is_as_made: bool,
    record: Record,
    backup_failure: Option<State>,
}

impl<'a> Tenancy<'a> {
    pub fn new(pass: &'a Pass, slot: Slot, record: Record) -> Self {
        Self { pass, worktree: slot.worktree(), slot, is_as_made: false, record, backup_failure: None }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// A change shows only once it is on disk, so status never says more than the record does.
    pub fn update(&mut self, change: impl FnOnce(&mut Record)) -> Result<(), Halt> {
        let mut record = self.record.clone();
        change(&mut record);
        if record.tip != self.record.tip {
            record.ahead = None;
        }
        if record != self.record {
            if (Record {
                saved_in: self.record.saved_in.clone(),
                unflushed_in: self.record.unflushed_in.clone(),
                ..record.clone()
            }) != self.record
            {
                record.saved_in = None;
            }
            let is_writing = matches!(record.phase, Phase::Building | Phase::Following(_));
            if is_writing {
                record.unflushed_in.get_or_insert_with(|| self.pass.shard.volume.epoch().into());
            }
            block_in_place(|| self.slot.save(&record))?;
            self.record = record;
            if let Some(tenant) = self.pass.shard.tenants.lock().get_mut(&self.record.workspace) {
                tenant.branch = self.record.branch.clone();
                tenant.written = tenant.written.filter(|_| !is_writing);
                if std::mem::replace(&mut tenant.standby, self.record.standby.clone()) != self.record.standby {
                    self.pass.keeper.refill.wake(self.pass.shard.key.clone());
                }
            }
        }
        Ok(())
    }

    pub async fn serve(&mut self, status: &mut WorkspaceStatus) -> Result<Next, Halt> {
        // First, since the request counts as handled however this pass ends.
        if self.pass.workspace.annotations().get(names::RECONCILE) != status.last_handled_reconcile.as_ref() {
            self.update(|record| {
                record.saved_in = None;
                record.push_due |= record.push_state.as_ref().is_some_and(|state| !state.is_ready());
            })?;
        }
        self.resume().await?;
        self.pin()?;
        let ended = match self.check_holder().await? {
            Hold::Standing(next) => {
                self.describe_grant(status);
                return Ok(next);
            }
            Hold::Ended(ending) => Some(ending),
            Hold::None => None,
        };

        self.mend_torn_files().await?;
        let mut judgement = self.judge().await?;
        if ended.is_some() || status.conditions.state().is_none_or(|last| last.reason != judgement.state.reason) {
            METRICS.verdicts.count(judgement.state.reason);
        }
        if let Some(ending) = ended {
            self.finish_run(ending, &judgement).await?;
        }
        creation::take(self.pass, &self.record.branch).await?;
        self.pass.shard.release_stray_holds(&self.pass.keeper.world, &self.record.workspace).await?;
        // A workspace that has never run has no work yet, so no run waits for its backup.
        if self.record.last_run.is_some() {
            self.backup_failure = self.back_up().await;
        }
        let is_granted = self.grant(&mut judgement).await?;
        let next = if is_granted { Next::Idle } else { self.use_the_lull(status, &judgement).await? };
        judgement.describe(status);
        Ok(next)
    }

    /// What is left to do when no run wants the workspace. `status` is as the last pass left it.
    async fn use_the_lull(&mut self, status: &WorkspaceStatus, judgement: &Judgement) -> Result<Next, Halt> {
        let (shard, spec) = (&self.pass.shard, &self.pass.repository.spec);
        // Not one that has just failed, and not while the remote is known to be away: the next run would wait for it.
        if status.held_by.is_none() && matches!(shard.upstream.latest(&spec.url), Some(Ok(_))) {
            self.push(judgement).await?;
        }
        let can_back_up = shard.vault.backup(spec).is_ok_and(|target| target.is_some());
        // Not before it has said that it is Ready.
        if can_back_up && self.record.last_run.is_none() && status.branch.is_some() {
            self.backup_failure = self.back_up().await;
        }
        let (expiry, is_unsaved) = (self.expire().await?, can_back_up && self.record.saved_in.is_none());
        // Dirt can clear without a change to any ref, so a refusal is looked at again.
        Ok(if judgement.state.is_ready() && !self.push_is_due() && !is_unsaved { expiry } else { Next::Backoff })
    }

    /// Finishes whatever step the record says is under way.
    pub async fn resume(&mut self) -> Result<(), Halt> {
        let shard = &self.pass.shard;
        if let Phase::Following(target) = self.record.phase.clone() {
            self.resume_following(&target).await?;
        }
        if let Phase::Switching(from) = self.record.phase.clone() {
            self.complete_switch(&from)?;
        }
        if let Phase::Restoring(rescue) = &self.record.phase {
            block_in_place(|| shard.volume.rescue_worktree(&self.slot, &self.record, rescue))?;
            self.pass.keeper.upkeep.wake(shard.key.clone());
            self.update(|record| record.phase = Phase::Building)?;
        }
        if self.record.phase == Phase::Building { self.build().await } else { Ok(()) }
    }

    async fn build(&mut self) -> Result<(), Halt> {
        let (shard, record) = (&self.pass.shard, &self.record);
        block_in_place(|| shard.volume.discard_worktree(&self.slot))?;
        let recipe = self.pass.recipe();
        shard.fill(&self.slot, &record.tip, &recipe, Pace::Full).await?;
        let (upstream, listing) = (record.upstream(), shard.upstream.listing());
        block_in_place(|| self.worktree.attach(&record.branch, &record.tip, upstream.as_deref(), &listing))?;
        let epoch = Some(shard.volume.epoch().into());
        self.update(|record| (record.phase, record.recipe, record.unflushed_in) = (Phase::Live, recipe, epoch))
    }

    pub fn pin(&mut self) -> Result<(), Halt> {
        let Some(branch) = self.pass.workspace.spec.existing_branch.clone().filter(|_| !self.record.pinned) else {
            return Ok(());
        };
        self.update(|record| {
            (record.pinned, record.owned) = (true, false);
            record.log(
                Action::Pinned,
                None,
                Some(branch.as_str()),
                &format!("Pinned to {branch}, which gives up ownership."),
            );
        })
    }

    /// Applies `ttlAfterIdle`.
    async fn expire(&self) -> Result<Next, Halt> {
        let workspace = &*self.pass.workspace;
        let ttl = workspace.spec.ttl_after_idle.filter(|_| !names::tracked_by_gitops(&workspace.metadata));
        let Some(due) = ttl.map(|ttl| self.record.last_active + ttl.get()) else { return Ok(Next::Idle) };
        if Timestamp::now() < due {
            return Ok(Next::at(due));
        }
        let world = &self.pass.keeper.world;
        if world.intents.group(&self.pass.key).iter().all(|intent| intent.is_finished()) {
            world.cluster.delete_unchanged(workspace).await?;
        }
        Ok(Next::Idle)
    }

    /// The part of status that comes straight from the record.
    pub fn describe(&self, status: &mut WorkspaceStatus) {
        let record = &self.record;
        status.shard = Some(self.pass.shard.key.index);
        status.branch = Some(record.branch.clone());
        status.branch_owned = Some(record.owned);
        status.base_commit = record.base.as_ref().map(|base| base.commit.clone());
        status.ahead = record.ahead;
        status.path = Some(self.worktree.files());
        status.held_by = record.grant.as_ref().map(|grant| grant.holder.clone().into());
        status.last_run = record.last_run.as_ref().and_then(|run| record.runs.get(run)).cloned().map(Box::new);
        status.history = record.audit[record.audit.len().saturating_sub(HISTORY_LINES)..].to_vec();
        status
            .conditions
            .report(Aspect::BackedUp, self.backup_failure.clone().or_else(|| self.backup_state()).as_ref());
        let pushes = self.pass.workspace.spec.push == PushPolicy::AfterRun;
        status.conditions.report(Aspect::Pushed, record.push_state.as_ref().filter(|_| pushes));
    }
}
