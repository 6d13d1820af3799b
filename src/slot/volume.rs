//! One shard's directory: a mirror, slots, rescues, and the lock that makes one keeper their only writer.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Error, Record, Rescue, Result, Slot, VERSION, WORKTREE_PARTS};
use crate::files::{is_directory, present, remove_tree, rename_durably, write_durably};
use crate::git::Mirror;

#[derive(Debug)]
pub struct Volume {
    root: PathBuf,
    mirror: Mirror,
    epoch: String,
    lock: File,
}

pub struct Scratch<'a> {
    volume: &'a Volume,
    slot: Slot,
}

impl std::ops::Deref for Scratch<'_> {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.slot
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        self.volume.discard(self.slot.dir()).ok();
    }
}

impl Volume {
    pub fn open(root: PathBuf) -> Result<Self> {
        fs::create_dir_all(&root)?;
        let lock = File::options().append(true).create(true).open(root.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(root.clone()),
            TryLockError::Error(error) => error.into(),
        })?;
        match present(fs::read_to_string(root.join("version")))? {
            None => write_durably(&root.join("version"), format!("{VERSION}\n").as_bytes())?,
            Some(version) if version.trim() == VERSION.to_string() => {}
            Some(version) => return Err(Error::UnknownVersion(root, version.trim().into())),
        }
        for dir in ["slots", "pool", "rescues", "sessions", "logs", "trash"] {
            fs::create_dir_all(root.join(dir))?;
        }
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let epoch = format!("{}/{}", boot.trim(), lock.metadata()?.dev());
        Ok(Self { mirror: Mirror::open(root.join("mirror"))?, root, epoch, lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    pub fn has_trash(&self) -> bool {
        fs::read_dir(self.root.join("trash")).is_ok_and(|mut entries| entries.next().is_some())
    }

    /// The ID comes from an annotation, so it may be anything.
    pub fn slot(&self, id: &str) -> Result<Option<Slot>> {
        let slot = self.slot_in("slots", id.into());
        Ok((id.len() == 16 && hex::decode(id).is_ok() && slot.dir().try_exists()?).then_some(slot))
    }

    pub fn slots(&self) -> Result<Vec<Slot>> {
        self.list("slots")
    }

    pub fn rescues(&self) -> Result<Vec<Rescue>> {
        Ok(self.list("rescues")?.into_iter().map(Rescue).collect())
    }

    /// A rename, so it needs neither free space nor a readable repository.
    pub fn rescue(&self, slot: &Slot, name: &str) -> Result<()> {
        Ok(rename_durably(slot.dir(), self.slot_in("rescues", name.into()).dir())?)
    }

    /// Rescues the worktree, and leaves the slot with only its record. After a crash, call it again.
    pub fn rescue_worktree(&self, slot: &Slot, record: &Record, name: &str) -> Result<()> {
        if self.slot_in("rescues", name.into()).dir().try_exists()? {
            return Ok(());
        }
        let outgoing = Slot { dir: slot.dir().join("outgoing"), ..slot.clone() };
        fs::create_dir_all(outgoing.dir())?;
        for part in WORKTREE_PARTS {
            present(fs::rename(slot.dir().join(part), outgoing.dir().join(part)))?;
        }
        outgoing.save(record)?;
        self.rescue(&outgoing, name)
    }

    /// Makes a directory that came from a backup a rescue.
    pub fn adopt_rescue(&self, dir: &Path, name: &str) -> Result<()> {
        Ok(rename_durably(dir, self.slot_in("rescues", name.into()).dir())?)
    }

    /// Or the slot that is to become it. That is looked for first, or it could be missed as it moves.
    pub fn has_rescue(&self, name: &str) -> Result<bool> {
        let is_still_a_slot = self.slot(name.rsplit('-').next().unwrap_or(name))?.is_some();
        Ok(is_still_a_slot || self.slot_in("rescues", name.into()).dir().try_exists()?)
    }

    /// An empty directory that goes into the trash when it is dropped, or after a crash.
    pub fn scratch(&self) -> Result<Scratch<'_>> {
        let slot = self.place_in_pool(None);
        fs::create_dir(slot.dir())?;
        Ok(Scratch { volume: self, slot })
    }

    /// Waits until everything that was written to the volume is on its disk.
    pub fn flush(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(&self.lock).map_err(io::Error::from)?)
    }

    /// Changes whenever what was written and not flushed may have been lost.
    pub fn epoch(&self) -> &str {
        &self.epoch
    }

    /// Only for a worktree that nobody has been given.
    pub fn discard_worktree(&self, slot: &Slot) -> Result<()> {
        WORKTREE_PARTS.iter().try_for_each(|part| self.discard(&slot.dir().join(part)))
    }

    /// Takes a directory away at once; [`Self::empty_trash`] frees its space.
    pub fn discard(&self, path: &Path) -> Result<()> {
        crate::fault::point();
        present(fs::rename(path, self.root.join(format!("trash/{:016x}", fastrand::u64(..)))))?;
        Ok(())
    }

    /// One thing that cannot be removed does not keep the others.
    pub fn empty_trash(&self) -> Result<()> {
        let remove = |path: PathBuf| if is_directory(&path) { remove_tree(&path) } else { fs::remove_file(path) };
        let outcomes: Vec<_> = fs::read_dir(self.root.join("trash"))?.map(|entry| remove(entry?.path())).collect();
        Ok(outcomes.into_iter().collect::<io::Result<()>>()?)
    }

    pub(super) fn list(&self, dir: &str) -> Result<Vec<Slot>> {
        let names = fs::read_dir(self.root.join(dir))?.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
        names.map(|name: Result<String>| Ok(self.slot_in(dir, name?))).collect()
    }

    pub(super) fn slot_in(&self, dir: &str, id: String) -> Slot {
        Slot { dir: self.root.join(dir).join(&id), id, mirror: self.mirror.clone() }
    }
}
