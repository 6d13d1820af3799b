//! What passes between a keeper and a sandbox that has a copy of the workspace. The operator only carries it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::run::Run;
use crate::api::Ending;
use crate::git::Deviation;

/// A copy on its way in has these of a slot's directories, the mirror, and a [`Parcel`].
pub const PARTS: [&str; 4] = ["workspace", "coppice/git", crate::slot::SESSION_DIR, "baseline"];
pub const PARCEL: &str = "coppice/state/parcel.v1.json";

/// A copy on its way back is a snapshot, with these beside it.
pub const SESSION: &str = "session";
/// When it was taken, by the sandbox's clock, so that one which arrives late replaces no later one.
pub const SEQUENCE: &str = "sequence";
/// The command's output, where the provider does not keep that.
pub const LOG: &str = "log";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parcel {
    pub run: Run,
    pub seen_at: PathBuf,
    pub deviation: Option<Deviation>,
}

/// What the operator can have done inside a sandbox. Each is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Errand {
    /// Put the shim and the empty directories in place
    Install,
    /// Print a [`Visit`]
    Look,
    /// The same, once the command has ended or after some seconds
    Wait,
    /// Take a copy from standard input, and start its command
    Receive,
    /// Write the work to standard output
    Send,
    /// End the command
    Stop,
    /// Let the shim exit, and so the sandbox end
    Dismiss,
}

impl Errand {
    /// The shim's arguments.
    pub fn arguments(self, slot: &str) -> [String; 3] {
        ["errand".into(), format!("{self:?}").to_lowercase(), format!("--slot={slot}")]
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Visit {
    /// Tells this sandbox from another one for the same run.
    pub id: u64,
    pub stage: Stage,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Empty,
    Running,
    Ended(Ending),
}
