//! A slot that was set aside whole, and is slimmed to what cannot be had again.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Record, Result, Slot, read_versioned, write_versioned};
use crate::api::CommitId;
use crate::files::{present, write_durably};
use crate::store::{Limits, Tree};

/// Ignored files are mostly build output, but may be a `.env` that someone wants back.
const IGNORED_FILES_STAY: Duration = Duration::from_hours(1);

const MANIFEST: &str = "rescue.json";
const SAVED_IN: &str = "saved-in";
/// Lists of paths, each ended by a NUL.
const DROPPED: &str = "dropped";
const IGNORED: &str = "ignored";

#[derive(Clone, Debug)]
pub struct Rescue(pub(super) Slot);

/// Written before anything is removed, since a slimmed worktree no longer shows what its agent had deleted.
#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    since: Timestamp,
    /// The commit that has the dropped files. Absent when the slot could not be read, and so stays whole.
    head: Option<CommitId>,
    unique: bool,
    /// The tracked files are gone.
    slimmed: bool,
}

#[derive(Debug, PartialEq)]
pub enum Slimming {
    NothingUnique,
    Until(Timestamp),
    Done,
}

impl Rescue {
    /// Views a slot whose workspace vanished without being deleted.
    pub fn orphaned(slot: Slot) -> Self {
        Self(slot)
    }

    pub fn name(&self) -> &str {
        self.0.id()
    }

    pub fn dir(&self) -> &Path {
        self.0.dir()
    }

    /// It may have been deleted since it was listed.
    pub fn exists(&self) -> bool {
        self.dir().exists()
    }

    /// `None` if the record is damaged. The work can be exported without it.
    pub fn record(&self) -> Option<Record> {
        self.0.record().ok().flatten()
    }

    pub fn since(&self) -> Result<Timestamp> {
        let renamed = || Timestamp::from_second(self.dir().metadata()?.ctime()).map_err(io::Error::other);
        Ok(self.manifest()?.map_or_else(renamed, |manifest| Ok(manifest.since))?)
    }

    /// Its tracked files are gone, or it stays whole for good.
    pub fn is_slimmed(&self) -> bool {
        matches!(self.manifest(), Ok(Some(Manifest { slimmed: true, .. })))
    }

    /// Takes whichever steps are due. Safe to repeat after a crash.
    pub fn slim(&self, now: Timestamp) -> Result<Slimming> {
        let mut manifest = match self.manifest()? {
            Some(manifest) => manifest,
            None => match self.take_stock()? {
                Some(manifest) => manifest,
                None => return Ok(Slimming::NothingUnique),
            },
        };
        let worktree = self.0.worktree();
        if !manifest.slimmed {
            worktree.remove_files(&self.paths(DROPPED)?)?;
            manifest.slimmed = true;
            write_versioned(&self.dir().join(MANIFEST), &manifest)?;
        }
        let due = manifest.since + IGNORED_FILES_STAY;
        if !self.dir().join(IGNORED).try_exists()? {
            Ok(Slimming::Done)
        } else if now < due {
            Ok(Slimming::Until(due))
        } else if manifest.unique {
            worktree.remove_files(&self.paths(IGNORED)?)?;
            fs::remove_file(self.dir().join(IGNORED))?;
            Ok(Slimming::Done)
        } else {
            Ok(Slimming::NothingUnique)
        }
    }

    /// Writes a standalone repository as a tar stream.
    pub fn export(&self, out: impl Write + Send) -> Result<()> {
        let (head, dropped) = (self.manifest()?.and_then(|manifest| manifest.head), self.paths(DROPPED)?);
        let held = self.record().map_or_default(|record| record.displaced);
        Ok(self.0.worktree().export(head.as_ref().map(|head| (head, dropped.as_slice())), &held, out)?)
    }

    /// What a backup needs of it, which is nothing if it has only ignored files.
    pub fn essentials(&self) -> crate::store::Result<Option<Tree>> {
        if self.manifest().ok().flatten().is_some_and(|manifest| !manifest.unique) {
            return Ok(None);
        }
        let files = self.0.worktree().files();
        let files = files.trim_prefix(self.dir());
        let ignored = self.paths(IGNORED).map_err(io::Error::other)?.into_iter().map(|path| files.join(path));
        let left_out: HashSet<_> = ignored.chain([IGNORED, SAVED_IN].map(PathBuf::from)).collect();
        let mut tree = Tree::new(Limits::WORKSPACE);
        tree.add_where("", self.dir(), |path| !left_out.contains(path)).map(|()| Some(tree))
    }

    /// The store that has it.
    pub fn saved_in(&self) -> Option<String> {
        fs::read_to_string(self.dir().join(SAVED_IN)).ok()
    }

    pub fn note_saved(&self, store: &str) -> Result<()> {
        Ok(fs::write(self.dir().join(SAVED_IN), store)?)
    }

    /// `None` when there is nothing to keep, which takes no write and so works on a full disk.
    fn take_stock(&self) -> Result<Option<Manifest>> {
        let mut manifest = Manifest { since: self.since()?, head: None, unique: true, slimmed: true };
        match self.record().map(|record| self.0.worktree().contents(&record.given, &record.displaced)) {
            Some(Ok(contents)) if !contents.unique && contents.ignored.is_empty() => return Ok(None),
            Some(Ok(contents)) => {
                manifest = Manifest { head: Some(contents.head), unique: contents.unique, slimmed: false, ..manifest };
                self.save_paths(DROPPED, &contents.tracked)?;
                if !contents.ignored.is_empty() {
                    self.save_paths(IGNORED, &contents.ignored)?;
                }
            }
            Some(Err(error)) => {
                tracing::warn!(rescue = self.name(), %error, "the rescue cannot be read, and stays whole")
            }
            None => tracing::warn!(rescue = self.name(), "the rescue has no readable record, and stays whole"),
        }
        write_versioned(&self.dir().join(MANIFEST), &manifest)?;
        Ok(Some(manifest))
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        read_versioned(&self.dir().join(MANIFEST))
    }

    fn paths(&self, list: &str) -> Result<Vec<PathBuf>> {
        let bytes = present(fs::read(self.dir().join(list)))?.unwrap_or_default();
        Ok(bytes
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| OsStr::from_bytes(path).into())
            .collect())
    }

    fn save_paths(&self, list: &str, paths: &[PathBuf]) -> Result<()> {
        let bytes: Vec<u8> =
            paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0])).copied().collect();
        Ok(write_durably(&self.dir().join(list), &bytes)?)
    }
}
