//! The slot's record. It, not status, is the truth about a workspace: a backup restore drops status.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{
    Action, AuditLine, BranchName, CommitId, FinishedRun, Holder, ProfileRevision, RunId, SessionIdentity, State, Task,
    WorkspaceSpec, printable,
};
use crate::git::{Listing, Recipe};
use crate::rules::push::Published;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub workspace: String,
    pub identity: Identity,
    pub phase: Phase,
    /// What the worktree was checked out with.
    pub recipe: Recipe,
    /// The volume's epoch, while files that the keeper wrote here may not be on the disk yet.
    pub unflushed_in: Option<String>,
    /// The store whose backup has the slot as it is now.
    pub saved_in: Option<String>,

    pub branch: BranchName,
    /// Coppice made the branch.
    pub owned: bool,
    pub pinned: bool,
    /// Where the branch was when it was last seen.
    pub tip: CommitId,
    /// How many commits `tip` has beyond [`Self::upstreams`], if that is known.
    pub ahead: Option<u32>,
    /// The latest position of the branch that the mirror has for certain.
    pub mirrored_tip: CommitId,
    /// Absent when the workspace attached to a branch that already existed.
    pub base: Option<Base>,
    /// Commits that came from the remote, and so are nobody's work here.
    pub given: Vec<CommitId>,
    /// Tips that a kept branch had before this workspace rewrote it. They live on in its rescue.
    pub displaced: Vec<CommitId>,

    /// The profile of the warm sandbox that came with the slot, until the first run.
    pub standby: Option<ProfileRevision>,
    pub grant: Option<Grant>,
    pub runs: BTreeMap<RunId, FinishedRun>,
    pub last_run: Option<RunId>,
    pub last_active: Timestamp,
    /// The fingerprints that a repair has acted on.
    pub spent_repairs: Vec<String>,

    pub published: BTreeMap<BranchName, Published>,
    /// A run has ended since the last push was settled.
    pub push_due: bool,
    pub push_state: Option<State>,

    pub audit: Vec<AuditLine>,
}

/// A step that takes several writes is recorded first, so that a crash is followed by the rest of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// After a restore. Nobody has been given the new worktree, so whatever is there may be thrown away.
    Building,
    Live,
    /// On its way from `tip` to the base's new commit.
    Following(CommitId),
    /// On its way back to the recorded branch, from this one.
    Switching(BranchName),
    /// On its way into the rescue of this name.
    Restoring(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// The full name of the remote's branch, when the base is one.
    pub branch: Option<String>,
    pub commit: CommitId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub holder: Holder,
    /// What the workspace reports while it is held, since nothing is judged then.
    pub verdict: State,
    pub fingerprint: Option<String>,
    pub head: Option<CommitId>,
    pub session: Option<SessionIdentity>,
}

/// The immutable part of the spec that the slot was made for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    base_ref: Option<String>,
    branch_template: Option<String>,
    task: Option<Task>,
    sparse: Vec<String>,
}

impl Identity {
    pub fn of(spec: &WorkspaceSpec) -> Self {
        Self {
            base_ref: spec.base_ref.clone(),
            branch_template: spec.branch_template.clone(),
            task: spec.task.clone(),
            sparse: spec.sparse.clone(),
        }
    }
}

impl Record {
    /// With a base, Coppice is making the branch; without one it attaches to a branch that exists.
    pub fn new(
        workspace: String,
        spec: &WorkspaceSpec,
        recipe: Recipe,
        branch: BranchName,
        tip: CommitId,
        base: Option<Base>,
    ) -> Self {
        Self {
            workspace,
            identity: Identity::of(spec),
            phase: Phase::Live,
            recipe,
            unflushed_in: None,
            saved_in: None,
            branch,
            owned: base.is_some(),
            ahead: base.as_ref().map(|_| 0),
            pinned: spec.existing_branch.is_some(),
            mirrored_tip: tip.clone(),
            tip,
            base,
            given: Vec::new(),
            displaced: Vec::new(),
            standby: None,
            grant: None,
            runs: BTreeMap::new(),
            last_run: None,
            last_active: Timestamp::now(),
            spent_repairs: Vec::new(),
            published: BTreeMap::new(),
            push_due: false,
            push_state: None,
            audit: Vec::new(),
        }
    }

    /// Whether an object of the same name that has no stamp may take this slot over.
    pub fn fits(&self, spec: &WorkspaceSpec) -> bool {
        match &spec.existing_branch {
            Some(pinned) => {
                *pinned == self.branch && spec.task == self.identity.task && spec.sparse == self.identity.sparse
            }
            None => !self.pinned && self.identity == Identity::of(spec),
        }
    }

    /// The remote branch that a plain `git pull` takes from.
    pub fn upstream(&self) -> Option<String> {
        self.base.as_ref().map_or(Some(self.branch.full_ref()), |base| base.branch.clone())
    }

    /// What this workspace's work is compared with: its base, or else the default branch.
    pub fn upstreams(&self, listing: &Listing) -> Vec<CommitId> {
        let tips = match &self.base {
            Some(base) => [Some(&base.commit), base.branch.as_ref().and_then(|branch| listing.refs.get(branch))],
            None => [listing.default_tip(), None],
        };
        tips.into_iter().flatten().cloned().collect()
    }

    pub fn log(&mut self, action: Action, from: Option<&str>, to: Option<&str>, reason: &str) {
        let (from, to) = (from.map(Into::into), to.map(Into::into));
        self.audit.push(AuditLine { time: Timestamp::now(), action, from, to, reason: printable(reason) });
    }
}
