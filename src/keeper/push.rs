//! Pushes the recorded branch after a run, so that agents need no git credential.

use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::Halt;
use super::tenancy::Tenancy;
use super::verdict::Judgement;
use crate::api::{Action, CommitId, PushPolicy, Reason, State};
use crate::git::PushOutcome;
use crate::rules::push::{self, Plan, Published, Situation};

const PATIENCE: Duration = Duration::from_secs(90);

impl Tenancy<'_> {
    pub fn push_is_due(&self) -> bool {
        self.record().push_due && self.pass.workspace.spec.push == PushPolicy::AfterRun
    }

    /// Returns the tip, if the remote's branch is now at it. A refused workspace is pushed once it is mended.
    pub async fn push(&mut self, judgement: &Judgement) -> Result<Option<CommitId>, Halt> {
        if !self.push_is_due() || !judgement.state.is_ready() {
            return Ok(None);
        }
        let state = match self.try_push().await {
            Ok(state) | Err(Halt::State(state @ State { reason: Reason::PushFailed, .. })) => state,
            Err(Halt::State(state)) => State::new(Reason::PushFailed, format!("Not pushed yet. {}", state.message)),
            Err(error) => return Err(error),
        };
        let pushed = (state.reason == Reason::UpToDate).then(|| self.record().tip.clone());
        self.update(|record| (record.push_due, record.push_state) = (state.reason == Reason::PushFailed, Some(state)))?;
        Ok(pushed)
    }

    async fn try_push(&mut self) -> Result<State, Halt> {
        let (shard, url) = (&self.pass.shard, &self.pass.repository.spec.url);
        let listing = shard.upstream.fresh(url, Instant::now(), PATIENCE).await?;
        let (branch, tip) = (self.record().branch.clone(), self.record().tip.clone());
        let remote = listing.branch(&branch);

        let mut published = self.record().published.get(&branch).cloned().unwrap_or_default();
        if let Some(landed) = published.sending.clone().filter(|sending| Some(sending) == remote) {
            published = self.confirm(&landed)?;
        }
        let protected = self.is_protected(&branch);
        if !protected {
            shard.mirror().import(&self.worktree, &tip).await.map_err(|error| failed(&error))?;
        }
        let is_ancestor = |remote| block_in_place(|| shard.mirror().is_ancestor(remote, &tip));
        let plan = push::plan(&Situation {
            tip: &tip,
            tip_is_given: self.record().given.contains(&tip),
            remote,
            remote_is_ancestor: remote.filter(|_| !protected).map(is_ancestor).transpose()?.unwrap_or_default(),
            published: &published,
            pinned: self.record().pinned,
            protected,
        });
        if let Plan::Leave(reason) = plan {
            return Ok(self.explain(reason));
        }

        let upstream = shard.upstream.remote().await?;
        upstream.push_lfs(&tip).await.map_err(|error| failed(&error))?;
        let mut intend =
            |sending| self.update(|record| record.published.entry(branch.clone()).or_default().sending = sending);
        intend(Some(tip.clone()))?;
        let outcome = upstream.push(&branch, &tip, remote).await.map_err(|error| failed(&error))?;
        shard.upstream.ask(url, Instant::now());
        match outcome {
            PushOutcome::Accepted => self.confirm(&tip).map(|_| self.explain(Reason::UpToDate)),
            PushOutcome::Moved => intend(None).map(|()| failed(&"the remote's branch moved during the push")),
            PushOutcome::Rejected(why) => intend(None).map(|()| {
                let message = format!(
                    "The remote rejected {branch}: {why}. Mend that, then run again or set coppice.dev/reconcile."
                );
                State::new(Reason::PushRejected, message)
            }),
        }
    }

    fn confirm(&mut self, commit: &CommitId) -> Result<Published, Halt> {
        let published = Published { confirmed: Some(commit.clone()), sending: None };
        self.update(|record| {
            let before =
                record.published.insert(record.branch.clone(), published.clone()).and_then(|before| before.confirmed);
            let reason = format!("Pushed {} at {commit}.", record.branch);
            record.log(Action::Pushed, before.as_ref().map(CommitId::as_str), Some(commit.as_str()), &reason);
            record.mirrored_tip = commit.clone();
        })?;
        Ok(published)
    }

    fn explain(&self, reason: Reason) -> State {
        let (branch, tip) = (&self.record().branch, &self.record().tip);
        let message = match reason {
            Reason::UpToDate => format!("The remote's {branch} is at {tip}."),
            Reason::NothingToPush => format!("{branch} has no new commits."),
            Reason::BranchProtected => {
                format!("{branch} is protected, so it is never pushed. Move the work to another branch.")
            }
            Reason::RemoteBranchNotOwned => format!(
                "The remote has a {branch} that this workspace did not create, so it was left alone. Rename the \
                 branch in a run, or set existingBranch to allow fast-forwards."
            ),
            _ => format!(
                "The remote's {branch} has commits that this workspace lacks. Merge or rebase onto origin/{branch} in a run."
            ),
        };
        State::new(reason, message)
    }
}

fn failed(cause: &impl std::fmt::Display) -> State {
    State::new(
        Reason::PushFailed,
        format!("The push failed: {cause}. The commits are safe here, and Coppice keeps trying."),
    )
}
