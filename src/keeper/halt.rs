//! Turns the failures of the layers below into a reason and a next action.

use std::io;

use super::vault::backup_ahead;
use crate::api::{Reason, State};
use crate::{cluster, git, slot, store};

/// Why a pass stopped early.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// For the object's `Ready` condition.
    #[error(transparent)]
    State(#[from] State),
    #[error(transparent)]
    Api(#[from] cluster::Error),
}

impl From<slot::Error> for Halt {
    fn from(error: slot::Error) -> Self {
        let message =
            format!("The keeper's volume failed: {error}. Coppice keeps trying; check its free space and health.");
        State::new(Reason::StorageFailed, message).into()
    }
}

impl From<git::Error> for Halt {
    fn from(error: git::Error) -> Self {
        if matches!(&error, git::Error::Program(said) if said.contains("invalid path")) {
            let message =
                format!("The commit has a path outside the worktree or inside .git: {error}. Use another base.");
            return State::new(Reason::CheckoutRefused, message).into();
        }
        slot::Error::from(error).into()
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        slot::Error::from(error).into()
    }
}

impl From<store::Error> for Halt {
    fn from(error: store::Error) -> Self {
        let (reason, message) = match error {
            store::Error::Io(error) => return error.into(),
            store::Error::Unavailable(_) | store::Error::Conflict => (
                Reason::StoreUnavailable,
                format!(
                    "The store cannot be used: {error}. Everything is still on the volume, and Coppice keeps trying; check spec.backup and its Secret."
                ),
            ),
            store::Error::Ahead => return backup_ahead().into(),
            store::Error::WrongKey => (
                Reason::BackupUnreadable,
                format!("The backup cannot be read: {error}. Put that key in the Secret, as key or among oldKeys."),
            ),
            store::Error::Damaged(_) => (
                Reason::BackupUnreadable,
                format!(
                    "The backup cannot be read: {error}. Put the store's objects back, or give spec.backup a new prefix."
                ),
            ),
            store::Error::Refused(_) => (
                Reason::CheckpointRefused,
                format!("No checkpoint was made: {error}. The files are still on the volume; remove some in a run."),
            ),
        };
        State::new(reason, message).into()
    }
}
