//! Whether the keeper may move a remote branch.

use serde::{Deserialize, Serialize};

use crate::api::{CommitId, Reason};

/// What this workspace has sent to one remote branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub confirmed: Option<CommitId>,
    /// Recorded before a push, so that after a crash the remote's commit is still known to be ours.
    pub sending: Option<CommitId>,
}

impl Published {
    pub fn includes(&self, commit: &CommitId) -> bool {
        [&self.confirmed, &self.sending].iter().any(|ours| ours.as_ref() == Some(commit))
    }
}

#[derive(Debug)]
pub struct Situation<'a> {
    pub tip: &'a CommitId,
    /// The tip came from the remote.
    pub tip_is_given: bool,
    pub remote: Option<&'a CommitId>,
    pub remote_is_ancestor: bool,
    pub published: &'a Published,
    pub pinned: bool,
    pub protected: bool,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    /// Push, on condition that the remote is still where it was seen.
    Push,
    Leave(Reason),
}

pub fn plan(seen: &Situation) -> Plan {
    let ours = seen.published;
    match seen.remote {
        _ if seen.protected => Plan::Leave(Reason::BranchProtected),
        Some(remote) if remote == seen.tip => Plan::Leave(Reason::UpToDate),
        // Also keeps a merged and deleted branch from coming back.
        None if seen.tip_is_given || Some(seen.tip) == ours.confirmed.as_ref() => Plan::Leave(Reason::NothingToPush),
        None => Plan::Push,
        Some(remote) if ours.includes(remote) && !seen.pinned => Plan::Push,
        Some(_) if !seen.pinned && ours.confirmed.is_none() => Plan::Leave(Reason::RemoteBranchNotOwned),
        Some(_) if seen.remote_is_ancestor => Plan::Push,
        Some(_) => Plan::Leave(Reason::RemoteBranchMoved),
    }
}
