//! Puts a refusal by the branch table into words: its cause, then the next action.

use super::branch::{Availability, Facts, Head, Policy, RefState, Verdict, judge};
use crate::api::{BranchName, Reason, RepairMode, State};

const RESTORE: &str = "set spec.repair with mode Restore, which rescues everything here and builds a fresh worktree";
const OVERRIDE: &str = "set spec.repair with mode Override to record the checked-out branch";
const MEND: &str = "an intent whose acceptFingerprint is status.fingerprint";

pub fn explain(reason: Reason, facts: &Facts, policy: &Policy) -> State {
    let recorded = policy.recorded;
    let (head, recorded_ref, departure) = match facts {
        Facts::Unregistered(why) => return State::new(reason, format!("{why}. To go on, {RESTORE}.")),
        Facts::Unreadable(why) => return unreadable(why),
        Facts::Registered { head, recorded, departure } => (head, recorded, departure),
    };
    let place = match head {
        Head::Branch(name, _) | Head::Unborn(name) => format!("HEAD is on {name}"),
        Head::Detached(commit) => format!("HEAD is detached at {commit}"),
    };
    let off = format!("{place}, not on the recorded branch {recorded}");
    let back = format!("Switch back to {recorded} from {MEND}");
    let forced = Policy { repair: Some(RepairMode::Override), availability: policy.availability.clone(), ..*policy };
    let repair = if matches!(judge(facts, &forced), Verdict::Adopt(_)) { OVERRIDE } else { RESTORE };
    let message = match (reason, departure, recorded_ref, &policy.availability) {
        (Reason::ExistingBranchMismatch, ..) => {
            let pinned = policy.pinned.unwrap_or(recorded);
            let cause = format!("existingBranch is {pinned}, the recorded branch is {recorded}, and {place}");
            if pinned == recorded {
                format!("{cause}. {back}, or {RESTORE}.")
            } else {
                format!("{cause}. To move to {pinned}, {RESTORE}.")
            }
        }
        (Reason::BranchUnresolved, ..) => {
            format!("{place}, which has no commit. Commit or switch branches from {MEND}, or {RESTORE}.")
        }
        (_, Err(why), ..) | (_, _, RefState::Error(why), _) => return unreadable(why),
        (Reason::OperationInProgress, Ok(seen), ..) => {
            let operation = seen.operation.unwrap_or("git operation");
            format!("{off}, and a {operation} is under way. Finish or abort it from {MEND}, or {RESTORE}.")
        }
        (Reason::WorktreeDirty, Ok(seen), ..) => {
            let changes = sample(&seen.changes);
            format!("{off}, with uncommitted changes to {changes}. Commit them from {MEND}, or {repair}.")
        }
        (Reason::DetachedHead, ..) => format!("{off}. Create or switch to a branch from {MEND}, or {RESTORE}."),
        (Reason::BranchDiverged, ..) => format!("{off}, which has commits that HEAD lacks. {back}, or {repair}."),
        (Reason::RecordedBranchMissing | Reason::BranchMismatch, ..) => {
            let state = if *recorded_ref == RefState::Missing { "no longer exists" } else { "is behind it" };
            format!(
                "{off}, which {state}, and reconcileForward is false. Set spec.repair with mode Forward to adopt \
                 the checked-out branch."
            )
        }
        (.., Availability::HeldBy(holder)) => {
            format!("{off}, and workspace {holder} holds that branch. Rename it from {MEND}, or delete {holder}.")
        }
        (.., Availability::KeptOnShard(shard)) => {
            format!("{off}, and shard {shard} keeps other work under that name. Rename the branch from {MEND}.")
        }
        (.., Availability::Protected | Availability::Free) => {
            format!("{off}, and that branch is protected. Rename it or switch branches from {MEND}.")
        }
    };
    State::new(reason, message)
}

pub enum Remedy {
    /// A run with `acceptFingerprint`.
    Mend,
    Repair(RepairMode),
}

/// What ends a refusal, the gentlest first.
pub fn remedies(refusal: &State) -> &'static [Remedy] {
    match refusal.reason {
        Reason::RecordedBranchMissing | Reason::BranchMismatch => &[Remedy::Repair(RepairMode::Forward)],
        _ if refusal.message.trim_end_matches('.').ends_with(OVERRIDE) => {
            &[Remedy::Mend, Remedy::Repair(RepairMode::Override)]
        }
        Reason::WorktreeNotRegistered | Reason::InspectionFailed => &[Remedy::Repair(RepairMode::Restore)],
        _ => &[Remedy::Mend, Remedy::Repair(RepairMode::Restore)],
    }
}

pub fn busy(branch: &BranchName, holder: &str) -> State {
    let message =
        format!("Workspace {holder} holds the branch {branch}. Delete that workspace, or use another branch.");
    State::new(Reason::BranchBusy, message)
}

fn unreadable(why: &str) -> State {
    let message = format!("The worktree cannot be read: {why}. Coppice keeps trying; if it lasts, {RESTORE}.");
    State::new(Reason::InspectionFailed, message)
}

fn sample(paths: &[String]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| format!("{path:.200}")).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
