//! Where a new workspace lives, and which commit an existing branch starts it at.

use crate::api::{CommitId, names};

/// A workspace goes where its branch is kept, else where its name hashes to.
pub fn shard(workspace: &str, branch_shard: Option<u16>, shards: u16) -> u16 {
    let hash = u32::from_str_radix(&names::digest([workspace])[..8], 16).unwrap_or_default();
    branch_shard.unwrap_or((hash % u32::from(shards.max(1))) as u16)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tip {
    Absent,
    At(CommitId),
    Diverged,
}

/// The newer of a branch's kept copy and the remote's.
pub fn tip<E>(
    kept: Option<CommitId>,
    remote: Option<CommitId>,
    is_ancestor: impl Fn(&CommitId, &CommitId) -> Result<bool, E>,
) -> Result<Tip, E> {
    Ok(match (kept, remote) {
        (None, None) => Tip::Absent,
        (Some(only), None) | (None, Some(only)) => Tip::At(only),
        (Some(kept), Some(remote)) if is_ancestor(&kept, &remote)? => Tip::At(remote),
        (Some(kept), Some(remote)) if is_ancestor(&remote, &kept)? => Tip::At(kept),
        (Some(_), Some(_)) => Tip::Diverged,
    })
}
