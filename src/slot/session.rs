//! An agent session's working copy. It lives beside the slots, and is lent to one for each run.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Error, Result, Slot, Volume, read_versioned, write_versioned};
use crate::api::{Checkpoint, SessionIdentity};
use crate::files::{is_directory, movable, rename_durably};
use crate::rules::session::Existing;

/// Within a slot.
pub const SESSION_DIR: &str = "coppice/session";
const RECORD: &str = "session.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRecord {
    pub identity: SessionIdentity,
    /// The directory with the files. An import fills another, and switches to it by writing this record.
    pub files: String,
    /// The ID of the slot that has the files.
    pub lent_to: Option<String>,
    pub sandbox: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    /// The store whose checkpoint has the files as they are now.
    pub saved_in: Option<String>,
    pub last_imported: Option<String>,
}

impl SessionRecord {
    pub fn new(identity: SessionIdentity) -> Self {
        let files = format!("{:016x}", fastrand::u64(..));
        Self { identity, files, lent_to: None, sandbox: None, checkpoint: None, saved_in: None, last_imported: None }
    }

    pub fn existing(&self) -> Existing<'_> {
        let current =
            self.checkpoint.as_ref().filter(|_| self.saved_in.is_some()).map(|checkpoint| &*checkpoint.digest);
        Existing {
            identity: &self.identity,
            current,
            last_imported: self.last_imported.as_deref(),
            in_use: self.lent_to.is_some(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ListedSession {
    Whole(Box<SessionRecord>),
    /// Its record cannot be read, so only its name is known.
    Damaged {
        damaged: String,
    },
}

impl ListedSession {
    pub fn name(&self) -> &str {
        match self {
            Self::Whole(record) => &record.identity.name,
            Self::Damaged { damaged } => damaged,
        }
    }

    pub fn record(&self) -> Option<&SessionRecord> {
        if let Self::Whole(record) = self { Some(record) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Session {
    dir: PathBuf,
}

impl Volume {
    /// The name is an object's, so it is one plain part of a path.
    pub fn session(&self, name: &str) -> Session {
        Session { dir: self.root().join("sessions").join(name) }
    }

    pub fn list_sessions(&self) -> Result<Vec<ListedSession>> {
        let listed = |dir: &Slot| match self.session(dir.id()).record() {
            Err(Error::Damaged(..)) => Ok(Some(ListedSession::Damaged { damaged: dir.id().into() })),
            record => Ok(record?.map(|record| ListedSession::Whole(record.into()))),
        };
        self.list("sessions")?.iter().filter_map(|dir| listed(dir).transpose()).collect()
    }

    /// Leaves out one whose record is damaged. It says so itself, and must not hold up the others.
    pub fn sessions(&self) -> Result<Vec<SessionRecord>> {
        Ok(self.list_sessions()?.iter().filter_map(ListedSession::record).cloned().collect())
    }

    pub fn has_sessions(&self) -> Result<bool> {
        Ok(!self.list("sessions")?.is_empty())
    }

    /// Makes `staged` a session's files, in one step. `record` must be a new one.
    pub fn install_session(&self, record: &SessionRecord, staged: &Path) -> Result<()> {
        let session = self.session(&record.identity.name);
        fs::create_dir_all(&session.dir)?;
        rename_durably(staged, &session.files(record))?;
        session.save(record)?;
        for entry in fs::read_dir(&session.dir)? {
            let entry = entry?;
            if entry.file_name() != RECORD && entry.file_name() != *record.files {
                self.discard(&entry.path())?;
            }
        }
        Ok(())
    }

    /// What a run without a session left there is scratch.
    pub fn clear_session_dir(&self, slot: &Slot) -> Result<()> {
        let dir = slot.dir().join(SESSION_DIR);
        if !is_directory(&dir) {
            self.discard(&dir)?;
            fs::create_dir_all(&dir)?;
        }
        for entry in fs::read_dir(movable(dir)?)? {
            self.discard(&movable(entry?.path())?)?;
        }
        Ok(())
    }

    /// After a crash, call it again.
    pub fn lend_session(&self, identity: &SessionIdentity, slot: &Slot) -> Result<()> {
        let session = self.session(&identity.name);
        let mut record = session.record()?.unwrap_or_else(|| SessionRecord::new(identity.clone()));
        if record.lent_to.as_deref() != Some(slot.id()) {
            self.clear_session_dir(slot)?;
            fs::create_dir_all(session.files(&record))?;
            (record.lent_to, record.saved_in) = (Some(slot.id().into()), None);
            session.save(&record)?;
        }
        Ok(move_entries(&session.files(&record), &slot.dir().join(SESSION_DIR))?)
    }
}

impl Session {
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn files(&self, record: &SessionRecord) -> PathBuf {
        self.dir.join(&record.files)
    }

    pub fn record(&self) -> Result<Option<SessionRecord>> {
        read_versioned(&self.dir.join(RECORD))
    }

    pub fn save(&self, record: &SessionRecord) -> Result<()> {
        write_versioned(&self.dir.join(RECORD), record)
    }

    /// Only once the sandbox is proven gone. After a crash, call it again.
    pub fn take_back(&self, slot: &Slot, sandbox: Option<String>) -> Result<()> {
        if let Some(record) = self.record()?.filter(|record| record.lent_to.as_deref() == Some(slot.id())) {
            let dir = slot.dir().join(SESSION_DIR);
            move_entries(&dir, &self.files(&record))?;
            // Where the directory itself was taken away, the files are with no slot, and the last checkpoint stands.
            self.save(&SessionRecord {
                lent_to: (!is_directory(&dir)).then(String::new),
                sandbox: sandbox.or(record.sandbox),
                ..record
            })?;
        }
        Ok(())
    }
}

/// Not the directory itself, which a warm Pod has mounted already.
fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    if !is_directory(from) {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(movable(from.into())?)? {
        let entry = entry?;
        fs::rename(movable(entry.path())?, to.join(entry.file_name()))?;
    }
    fs::File::open(to)?.sync_all()
}
