//! Judges a workspace, and carries out what the branch table or a repair calls for.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::tenancy::Tenancy;
use super::{Halt, creation, upstream};
use crate::api::{Action, Aspect, BranchName, CommitId, Reason, Repair, RepairMode, State, WorkspaceStatus};
use crate::rules::branch::{self, Availability, Facts, Head, Policy, Verdict};
use crate::rules::refusal;
use crate::slot::{Phase, Record};

/// A restart or a flush wakes every workspace, and each inspection takes two threads and a repository.
static INSPECTIONS_AT_ONCE: Semaphore = Semaphore::const_new(8);

pub struct Judgement {
    pub state: State,
    pub fingerprint: Option<String>,
    pub head: Option<CommitId>,
    repair: Option<State>,
}

impl Judgement {
    pub fn describe(&self, status: &mut WorkspaceStatus) {
        status.conditions.enter(&self.state);
        status.conditions.report(Aspect::Repaired, self.repair.as_ref());
        status.fingerprint.clone_from(&self.fingerprint);
        status.head.clone_from(&self.head);
    }
}

impl Tenancy<'_> {
    /// Only while no sandbox has the workspace.
    pub async fn judge(&mut self) -> Result<Judgement, Halt> {
        let repair = self.pass.workspace.spec.repair.as_ref();
        let (facts, mut judgement) = self.assess().await?;
        let applicable = repair.filter(|repair| Some(&repair.fingerprint) == judgement.fingerprint.as_ref());
        let verdict = branch::judge(&facts, &self.policy(&facts, applicable.map(|repair| repair.mode)));

        let refused = match (verdict, applicable) {
            (_, Some(repair)) if repair.mode == RepairMode::Restore => self.restore(repair).await?,
            (Verdict::Adopt(branch), _) => self.adopt(branch, &facts, applicable).await?,
            (Verdict::CheckOutRecorded, _) => self.check_out_recorded(&facts)?,
            (Verdict::Refuse(reason), Some(repair)) => {
                Some(format!("{:?} does not end a refusal with {reason}", repair.mode))
            }
            (Verdict::Refuse(_) | Verdict::Coherent, _) => {
                judgement.repair = repair.map(|repair| self.repair_state(repair, None));
                return Ok(judgement);
            }
        };
        if refused.is_none() {
            judgement = self.assess().await?.1;
        }
        judgement.repair = repair.map(|repair| self.repair_state(repair, refused.filter(|_| applicable.is_some())));
        Ok(judgement)
    }

    /// Reads the facts, and says how things stand if nothing is done about them.
    async fn assess(&mut self) -> Result<(Facts, Judgement), Halt> {
        let _turn = INSPECTIONS_AT_ONCE.acquire().await;
        let recorded = self.record().branch.clone();
        let known = std::mem::take(&mut self.is_as_made).then(|| Facts::on(&recorded, &self.record().tip));
        // Taken first, so that a change during the inspection brings another.
        let (signature, facts) = block_in_place(|| {
            (self.worktree.signature(&recorded), known.unwrap_or_else(|| self.worktree.facts(&recorded)))
        });
        self.watch_for_changes(Some(signature));
        if let Some(tip) = facts.recorded_tip().filter(|tip| **tip != self.record().tip) {
            self.update(|record| (record.tip, record.last_active) = (tip.clone(), Timestamp::now()))?;
        }

        if let Some(tip) = facts.recorded_tip().filter(|_| self.record().ahead.is_none()) {
            let ahead = block_in_place(|| {
                self.worktree.ahead(tip, &self.record().upstreams(&self.pass.shard.upstream.listing()))
            });
            self.update(|record| record.ahead = ahead.ok())?;
        }
        let policy = self.policy(&facts, None);
        let (state, fingerprint) = match branch::judge(&facts, &policy) {
            Verdict::Coherent => {
                (State::new(Reason::Coherent, format!("The worktree is on its recorded branch {recorded}.")), None)
            }
            Verdict::Refuse(reason) => {
                let epoch = format!("{}/{}", self.slot.id(), self.record().spent_repairs.len());
                (
                    refusal::explain(reason, &facts, &policy),
                    Some(branch::fingerprint(&epoch, reason, &recorded, &facts)),
                )
            }
            Verdict::Adopt(_) | Verdict::CheckOutRecorded => {
                let message =
                    "HEAD is off the recorded branch, and could not be set right just now. Coppice keeps trying.";
                (State::new(Reason::InspectionFailed, message), None)
            }
        };
        let head = facts.head().and_then(Head::commit).cloned();
        Ok((facts, Judgement { state, fingerprint, head, repair: None }))
    }

    pub fn watch_for_changes(&self, signature: Option<u64>) {
        if let Some(tenant) = self.pass.shard.tenants.lock().get_mut(&self.record().workspace) {
            tenant.judged = signature;
        }
    }

    fn policy(&self, facts: &Facts, repair: Option<RepairMode>) -> Policy<'_> {
        let (spec, record) = (&self.pass.workspace.spec, self.record());
        let availability = match facts.head().and_then(Head::branch) {
            Some(branch) if self.is_protected(branch) => Availability::Protected,
            Some(branch) => self.pass.shard.holds(&self.pass.keeper.world).availability(branch, &record.workspace),
            None => Availability::Free,
        };
        Policy {
            recorded: &record.branch,
            pinned: spec.existing_branch.as_ref(),
            reconcile_forward: spec.reconcile_forward,
            repair,
            availability,
        }
    }

    pub fn is_protected(&self, branch: &BranchName) -> bool {
        let listing = self.pass.shard.upstream.listing();
        branch::is_protected(branch, listing.default_branch.as_ref(), &self.pass.repository.spec.protected_branches)
    }

    // Each of these three returns why it could not act, if it could not.

    async fn adopt(
        &mut self,
        branch: BranchName,
        facts: &Facts,
        repair: Option<&Repair>,
    ) -> Result<Option<String>, Halt> {
        creation::take(self.pass, &branch).await?;
        let from = self.record().branch.clone();
        let why = match (repair, facts.recorded_tip()) {
            (Some(repair), _) => describe(repair),
            (None, Some(_)) => format!("It contains all of {from}."),
            (None, None) => format!("{from} no longer exists."),
        };
        self.update(|record| {
            record.log(
                Action::Adopted,
                Some(from.as_str()),
                Some(branch.as_str()),
                &format!("Adopted the branch {branch}. {why}"),
            );
            record.tip = facts.head().and_then(Head::commit).unwrap_or(&record.tip).clone();
            (record.branch, record.owned, record.push_state) = (branch, false, None);
            spend(record, repair);
        })?;
        Ok(None)
    }

    fn check_out_recorded(&mut self, facts: &Facts) -> Result<Option<String>, Halt> {
        let Some(from) = facts.head().and_then(Head::branch) else { return Ok(None) };
        self.update(|record| record.phase = Phase::Switching(from.clone()))?;
        self.complete_switch(from)
    }

    pub fn complete_switch(&mut self, from: &BranchName) -> Result<Option<String>, Halt> {
        let to = self.record().branch.clone();
        let failure = block_in_place(|| self.worktree.switch_to(&to)).err().map(|error| error.to_string());
        self.update(|record| {
            record.phase = Phase::Live;
            if failure.is_none() {
                let reason = format!("Checked out the recorded branch {to}, which is at the same commit as {from}.");
                record.log(Action::CheckedOut, Some(from.as_str()), Some(to.as_str()), &reason);
            }
        })?;
        Ok(failure)
    }

    async fn restore(&mut self, repair: &Repair) -> Result<Option<String>, Halt> {
        let old = self.record().branch.clone();
        let (branch, tip) = match self.pass.workspace.spec.existing_branch.clone().filter(|pinned| *pinned != old) {
            None => (old.clone(), self.salvage_tip().await),
            Some(pinned) => match self.reach(&pinned).await {
                Ok(tip) => (pinned, tip),
                Err(Halt::State(state)) => return Ok(Some(state.message)),
                Err(error) => return Err(error),
            },
        };
        self.start_restoring(branch, tip, &describe(repair), |record| spend(record, Some(repair)))?;
        self.resume().await.map(|()| None)
    }

    /// Records that the worktree is to be rescued and built anew, along with `also`. [`Self::resume`] does the rest.
    pub fn start_restoring(
        &mut self,
        branch: BranchName,
        tip: CommitId,
        why: &str,
        also: impl FnOnce(&mut Record),
    ) -> Result<(), Halt> {
        let earlier = self.record().audit.iter().filter(|line| line.action == Action::Restored).count();
        let (old, rescue) = (self.record().branch.clone(), format!("{}-{}", self.rescue_name(), earlier + 1));
        self.update(|record| {
            record.log(Action::Rescued, None, Some(&rescue), &format!("Moved the worktree into the rescue {rescue}."));
            let reason = format!("Built a fresh worktree on {branch} at {tip}. {why}");
            record.log(Action::Restored, Some(old.as_str()), Some(branch.as_str()), &reason);
            record.base = record.base.take().filter(|_| branch == old);
            (record.branch, record.mirrored_tip, record.tip) = (branch, tip.clone(), tip);
            (record.phase, record.standby) = (Phase::Restoring(rescue), None);
            also(record);
        })
    }

    /// Takes the hold on a pinned branch that was never this workspace's, and says where the branch is.
    async fn reach(&self, branch: &BranchName) -> Result<CommitId, Halt> {
        let url = &self.pass.repository.spec.url;
        let listing =
            self.pass.shard.upstream.fresh(url, upstream::ago(Duration::ZERO), Duration::from_mins(1)).await?;
        let tip = creation::existing_tip(self.pass, branch, &listing)?.ok_or_else(|| creation::not_found(branch))?;
        creation::take(self.pass, branch).await.map(|()| tip)
    }

    /// The recorded branch's last known tip, copied into the mirror; or else the last one that the mirror has.
    async fn salvage_tip(&self) -> CommitId {
        let record = self.record();
        match self.pass.shard.mirror().import(&self.worktree, &record.tip).await {
            Ok(()) => record.tip.clone(),
            Err(error) => {
                tracing::warn!(workspace = %self.pass.key, %error, "the branch's tip stays in the rescue alone");
                record.mirrored_tip.clone()
            }
        }
    }

    fn repair_state(&self, repair: &Repair, refused: Option<String>) -> State {
        if self.record().spent_repairs.contains(&repair.fingerprint) {
            State::new(
                Reason::RepairApplied,
                "The repair was carried out, and will not act again. You can remove spec.repair.",
            )
        } else if let Some(why) = refused {
            State::new(
                Reason::RepairRefused,
                format!("Nothing was done: {}. See Ready for the ways on.", why.trim_end_matches('.')),
            )
        } else {
            let message = "Nothing was done: spec.repair.fingerprint is not that of a current refusal. Look at Ready \
                           again, then copy status.fingerprint or remove spec.repair.";
            State::new(Reason::StaleFingerprint, message)
        }
    }
}

fn spend(record: &mut Record, repair: Option<&Repair>) {
    record.spent_repairs.extend(repair.map(|repair| repair.fingerprint.clone()));
}

fn describe(repair: &Repair) -> String {
    match &repair.reason {
        Some(reason) => format!("Repair {:?}: {reason}", repair.mode),
        None => format!("Repair {:?}.", repair.mode),
    }
}
