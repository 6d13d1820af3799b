//! What a keeper stores: a volume of slots and rescues. No API calls happen here.

mod record;
mod rescue;
mod returned;
mod room;
mod session;
mod spare;
mod volume;

use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};

pub use record::{Base, Grant, Identity, Phase, Record};
pub use rescue::{Rescue, Slimming};
pub use room::Room;
pub use session::{ListedSession, SESSION_DIR, Session, SessionRecord};
pub use spare::{PRISTINE, Spare};
pub use volume::Volume;

use crate::files::{present, write_durably};
use crate::git::{self, Mirror, Worktree};

pub const RECORD: &str = "record.json";
/// Everything in a slot but its record.
const WORKTREE_PARTS: [&str; 3] = ["workspace", "coppice", "baseline"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error("{0} is damaged: {1}")]
    Damaged(PathBuf, serde_json::Error),
    #[error("{0} has format version {1}, which this release does not know; upgrade Coppice")]
    UnknownVersion(PathBuf, String),
    #[error("another keeper is using {0}")]
    Locked(PathBuf),
}

pub type Result<T> = std::result::Result<T, Error>;

/// One workspace's directory. Its ID is never used again.
#[derive(Clone, Debug)]
pub struct Slot {
    id: String,
    dir: PathBuf,
    mirror: Mirror,
}

impl Slot {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn worktree(&self) -> Worktree {
        Worktree::new(self.dir.clone(), self.mirror.clone())
    }

    pub fn record(&self) -> Result<Option<Record>> {
        read_versioned(&self.dir.join(RECORD))
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        write_versioned(&self.dir.join(RECORD), record)
    }
}

const VERSION: u32 = 1;

#[derive(serde::Serialize, serde::Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

fn write_versioned(path: &Path, content: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_vec(&Versioned { version: VERSION, content }).map_err(io::Error::other)?;
    Ok(write_durably(path, &json)?)
}

fn read_versioned<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(json) = present(fs::read(path))? else { return Ok(None) };
    let damaged = |error| Error::Damaged(path.into(), error);
    match serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&json).map_err(damaged)?.version {
        VERSION => serde_json::from_slice(&json).map_err(damaged),
        other => Err(Error::UnknownVersion(path.into(), other.to_string())),
    }
}
