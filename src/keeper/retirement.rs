//! Ends a workspace without losing anything: keep its branch, then rename its slot into the rescues.

use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::grant::Hold;
use super::shard::Shard;
use super::tenancy::Tenancy;
use super::workspace::Pass;
use super::{Halt, Keeper};
use crate::api::{Action, CommitId, ExecutionWorkspace, Reason, State, WorkspaceStatus};
use crate::cluster::Next;
use crate::slot::{Phase, Record, Slot};
use crate::wire::run::RunDir;

/// A remote that does not answer in this time only means that the branch is kept.
const PATIENCE: Duration = Duration::from_secs(5);

impl Tenancy<'_> {
    /// Returns when to look again, or `None` once the slot is gone.
    pub async fn wind_up(&mut self, status: &mut WorkspaceStatus) -> Result<Option<Next>, Halt> {
        self.pass.shard.volume.spend_reserve_if_short().ok();
        let hold = self.check_holder().await?;
        if let Hold::Standing(next) = hold {
            return Ok(Some(self.say_deleting(status, next)));
        }
        // Nothing from here to the rename may stand in its way: the disk may be full, and the repository ruined.
        self.pin().ok();
        let judgement = if self.record().phase == Phase::Live { self.judge().await.ok() } else { None };
        if let (Hold::Ended(ending), Some(judgement)) = (hold, judgement)
            && self.finish_run(ending, &judgement).await.is_ok()
        {
            // One more status write, which hands the result to the intent.
            return Ok(Some(self.say_deleting(status, Next::NOW)));
        }
        self.retire().await.map(|()| None)
    }

    fn say_deleting(&self, status: &mut WorkspaceStatus, next: Next) -> Next {
        let message = "The workspace is deleted as soon as its sandbox is proven gone. Its work will be kept.";
        status.conditions.enter(&State::new(Reason::Deleting, message));
        status.fingerprint = None;
        next
    }

    pub fn rescue_name(&self) -> String {
        rescue_name(&self.record().workspace, self.slot.id())
    }

    async fn retire(&mut self) -> Result<(), Halt> {
        let (name, lines) = (self.rescue_name(), self.record().audit.len());
        if let Phase::Restoring(rescue) = &self.record().phase {
            block_in_place(|| self.pass.shard.volume.rescue_worktree(&self.slot, self.record(), rescue))?;
        }
        let kept = self.keep_branch().await;
        if let Err(error) = &kept {
            let note = format!("The branch could not be kept, so its commits are in the rescue {name}. {error}");
            self.pass.keeper.world.cluster.announce(&*self.pass.workspace, true, "BranchNotKept", &note);
        }
        let never_used = matches!(self.record().phase, Phase::Building | Phase::Restoring(_));
        if !never_used {
            let reason = format!("Moved the worktree into the rescue {name}, which stays if it has unique work.");
            self.update(|record| record.log(Action::Rescued, None, Some(&name), &reason)).ok();
        }
        block_in_place(|| {
            let shard = &self.pass.shard;
            if never_used { shard.forget(self.slot.dir(), &name) } else { shard.volume.rescue(&self.slot, &name) }
        })?;
        for line in &self.record().audit[lines..] {
            self.pass.keeper.world.cluster.announce(
                &*self.pass.workspace,
                false,
                &format!("{:?}", line.action),
                &line.reason,
            );
        }
        vacate(&self.pass.keeper, &self.pass.shard, &self.pass.key.name).await
    }

    async fn keep_branch(&mut self) -> Result<(), Halt> {
        let (mirror, branch) = (self.pass.shard.mirror(), self.record().branch.clone());
        // From the worktree, since a full disk may have kept the record from following.
        let tip = block_in_place(|| self.worktree.facts(&branch)).recorded_tip().unwrap_or(&self.record().tip).clone();
        mirror.import(&self.worktree, &tip).await?;
        if self.record().owned && self.remote_has(&tip).await {
            let reason = format!("Deleted the branch {branch} at {tip}: the remote has all of its changes.");
            self.update(|record| record.log(Action::BranchDeleted, Some(branch.as_str()), None, &reason)).ok();
            return Ok(());
        }
        let is_ancestor = |older, newer| block_in_place(|| mirror.is_ancestor(older, newer));
        match &block_in_place(|| mirror.kept(&branch))? {
            Some(earlier) if is_ancestor(&tip, earlier)? => return Ok(()),
            Some(earlier) if !is_ancestor(earlier, &tip)? => {
                self.update(|record| record.displaced.push(earlier.clone()))?
            }
            _ => {}
        }
        mirror.keep(&branch, &tip).await?;
        let reason = format!("Kept the branch {branch} at {tip}, for a later existingBranch.");
        self.update(|record| record.log(Action::BranchKept, None, Some(branch.as_str()), &reason)).ok();
        Ok(())
    }

    async fn remote_has(&self, tip: &CommitId) -> bool {
        let (shard, record) = (&self.pass.shard, self.record());
        if record.given.contains(tip) {
            return true;
        }
        let Ok(listing) = shard.upstream.fresh(&self.pass.repository.spec.url, Instant::now(), PATIENCE).await else {
            return false;
        };
        let base = record.base.as_ref().and_then(|base| listing.refs.get(base.branch.as_ref()?));
        let targets: Vec<_> = base.into_iter().chain(listing.default_tip()).collect();
        block_in_place(|| shard.mirror().remote_has_changes(tip, &targets)).unwrap_or(false)
    }
}

/// Makes way for a new workspace, when an earlier one of the same name but another spec left its slot behind.
pub async fn evict(pass: &Pass, slot: Slot, record: Record) -> Result<(), Halt> {
    let mut tenancy = Tenancy::new(pass, slot, record);
    if let Hold::Standing(_) = tenancy.check_holder().await? {
        return Err(still_running());
    }
    tenancy.retire().await
}

/// Ends a workspace that has no record: whatever is left of its slot is rescued as it is.
pub async fn bury(pass: &Pass, slot: Option<Slot>) -> Result<(), Halt> {
    if let Some(slot) = slot {
        if !block_in_place(|| RunDir::of(slot.dir()).revoke())? {
            return Err(still_running());
        }
        for session in block_in_place(|| pass.shard.volume.sessions())? {
            block_in_place(|| pass.shard.volume.session(&session.identity.name).take_back(&slot, None))?;
        }
        block_in_place(|| pass.shard.volume.rescue(&slot, &rescue_name(&pass.key.name, slot.id())))?;
    }
    vacate(&pass.keeper, &pass.shard, &pass.key.name).await
}

/// Tidies up after a workspace object that is gone. A slot that anyone has used stays, as an orphan.
pub async fn abandon(keeper: &Keeper, shard: &Shard, workspace: &str) -> Result<(), Halt> {
    let Some(slot) = shard.slot_of(workspace) else { return shard.release_stray_holds(&keeper.world, workspace).await };
    if shard.tenants.lock().get(workspace).is_some_and(|tenant| tenant.unannounced) {
        keeper.world.cluster.confirm::<ExecutionWorkspace>(&shard.key.repository.beside(workspace), None).await?;
        block_in_place(|| shard.volume.discard(slot.dir()))?;
        vacate(keeper, shard, workspace).await?;
    }
    Ok(())
}

pub async fn vacate(keeper: &Keeper, shard: &Shard, workspace: &str) -> Result<(), Halt> {
    shard.tenants.lock().remove(workspace);
    keeper.upkeep.wake(shard.key.clone());
    keeper.refill.wake(shard.key.clone());
    keeper.backups.wake(shard.key.clone());
    shard.release_stray_holds(&keeper.world, workspace).await
}

pub fn rescue_name(workspace: &str, slot: &str) -> String {
    format!("{workspace}-{slot}")
}

fn still_running() -> Halt {
    let message =
        "A sandbox may still be running in this name's earlier worktree. Delete its intent, or wait for it to end.";
    State::new(Reason::Deleting, message).into()
}
