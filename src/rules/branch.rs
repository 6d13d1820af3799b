//! The branch table: whether a workspace may run, given what git shows.

use crate::api::{BranchName, CommitId, Reason, RepairMode, names};

/// A fact, or why it could not be read. An error is never taken for "missing" or "clean".
pub type Fact<T> = Result<T, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum RefState {
    Resolved(CommitId),
    Missing,
    Error(String),
}

impl RefState {
    pub fn commit(&self) -> Option<&CommitId> {
        match self {
            Self::Resolved(commit) => Some(commit),
            Self::Missing | Self::Error(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Head {
    Branch(BranchName, CommitId),
    Unborn(BranchName),
    Detached(CommitId),
}

impl Head {
    pub fn branch(&self) -> Option<&BranchName> {
        match self {
            Self::Branch(name, _) | Self::Unborn(name) => Some(name),
            Self::Detached(_) => None,
        }
    }

    pub fn commit(&self) -> Option<&CommitId> {
        match self {
            Self::Branch(_, commit) | Self::Detached(commit) => Some(commit),
            Self::Unborn(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Facts {
    /// The worktree and its repository no longer point at each other, in the way given.
    Unregistered(String),
    Unreadable(String),
    Registered {
        head: Head,
        recorded: RefState,
        /// Costly, and read only when HEAD is off the recorded branch.
        departure: Fact<Departure>,
    },
}

/// What matters once HEAD has left the recorded branch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Departure {
    pub operation: Option<&'static str>,
    /// Paths that differ from HEAD, sorted.
    pub changes: Vec<String>,
    pub recorded_is_ancestor: bool,
}

impl Facts {
    /// Of a worktree that is on its recorded branch.
    pub fn on(branch: &BranchName, tip: &CommitId) -> Self {
        let (head, recorded) = (Head::Branch(branch.clone(), tip.clone()), RefState::Resolved(tip.clone()));
        Self::Registered { head, recorded, departure: Ok(Departure::default()) }
    }

    pub fn head(&self) -> Option<&Head> {
        match self {
            Self::Registered { head, .. } => Some(head),
            Self::Unregistered(_) | Self::Unreadable(_) => None,
        }
    }

    pub fn recorded_tip(&self) -> Option<&CommitId> {
        match self {
            Self::Registered { recorded, .. } => recorded.commit(),
            Self::Unregistered(_) | Self::Unreadable(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Policy<'a> {
    pub recorded: &'a BranchName,
    pub pinned: Option<&'a BranchName>,
    pub reconcile_forward: bool,
    pub repair: Option<RepairMode>,
    /// Whether the checked-out branch could become this workspace's.
    pub availability: Availability,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    Free,
    Protected,
    HeldBy(String),
    KeptOnShard(u16),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Coherent,
    CheckOutRecorded,
    Adopt(BranchName),
    Refuse(Reason),
}

/// The arms stand in the order of the table in docs/branch-rules.md.
pub fn judge(facts: &Facts, policy: &Policy) -> Verdict {
    use Verdict::{Adopt, CheckOutRecorded, Coherent, Refuse};

    let (head, recorded, departure) = match facts {
        Facts::Unregistered(_) => return Refuse(Reason::WorktreeNotRegistered),
        Facts::Unreadable(_) => return Refuse(Reason::InspectionFailed),
        Facts::Registered { head, recorded, departure } => (head, recorded, departure),
    };
    let on_recorded = head.branch() == Some(policy.recorded);
    let forced = policy.repair == Some(RepairMode::Override);
    let forward = policy.reconcile_forward || forced || policy.repair == Some(RepairMode::Forward);

    match (head, departure) {
        _ if policy.pinned.is_some_and(|pinned| pinned != policy.recorded || !on_recorded) => {
            Refuse(Reason::ExistingBranchMismatch)
        }
        (Head::Unborn(_), _) => Refuse(Reason::BranchUnresolved),
        _ if on_recorded => Coherent,
        // Row 2 again: only the rows below need these facts.
        (_, Err(_)) => Refuse(Reason::InspectionFailed),
        _ if matches!(recorded, RefState::Error(_)) => Refuse(Reason::InspectionFailed),
        (_, Ok(seen)) if seen.operation.is_some() && !forced => Refuse(Reason::OperationInProgress),
        (_, Ok(seen)) if !seen.changes.is_empty() && !forced => Refuse(Reason::WorktreeDirty),
        (Head::Detached(_), _) => Refuse(Reason::DetachedHead),
        (Head::Branch(_, tip), _) if recorded.commit() == Some(tip) && !forced => CheckOutRecorded,
        (_, Ok(seen)) if recorded.commit().is_some() && !seen.recorded_is_ancestor && !forced => {
            Refuse(Reason::BranchDiverged)
        }
        _ if !forward && *recorded == RefState::Missing => Refuse(Reason::RecordedBranchMissing),
        _ if !forward => Refuse(Reason::BranchMismatch),
        (Head::Branch(name, _), _) => match policy.availability {
            Availability::Protected => Refuse(Reason::BranchProtected),
            Availability::HeldBy(_) | Availability::KeptOnShard(_) => Refuse(Reason::BranchBusy),
            Availability::Free => Adopt(name.clone()),
        },
    }
}

/// `epoch` differs between slots and after every repair, so that facts which come back do not revive a spent repair.
pub fn fingerprint(epoch: &str, reason: Reason, recorded: &BranchName, facts: &Facts) -> String {
    let mut parts = vec![epoch, reason.as_str(), recorded.as_str()];
    if let Facts::Registered { head, recorded, departure } = facts {
        parts.push(head.branch().map_or("", BranchName::as_str));
        parts.extend([head.commit(), recorded.commit()].map(|commit| commit.map_or("", CommitId::as_str)));
        if let Ok(departure) = departure {
            parts.push(departure.operation.unwrap_or_default());
            parts.extend(departure.changes.iter().map(String::as_str));
        }
    }
    names::digest(parts)
}

/// `*` and `?` also match `/`, so that `release/*` errs towards protecting.
pub fn is_protected(branch: &BranchName, default: Option<&BranchName>, patterns: &[String]) -> bool {
    let matches = |pattern: &String| {
        gix_glob::wildmatch(pattern.trim().into(), branch.as_str().into(), gix_glob::wildmatch::Mode::empty())
    };
    default == Some(branch) || patterns.iter().any(matches)
}
