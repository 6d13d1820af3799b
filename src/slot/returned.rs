//! The work that a copied sandbox has sent back, from its arrival until it has replaced the worktree.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Result, Slot, Volume};
use crate::api::RunId;
use crate::files::{is_behind_link, movable, present, rename_durably};

/// Archives, each under the time at which it was taken.
const RETURNED: &str = "returned";
/// A complete worktree that is about to take the old one's place.
const SUCCESSOR: &str = "successor";

impl Slot {
    /// Oldest first.
    fn all_returned(&self) -> Result<Vec<PathBuf>> {
        let entries = present(fs::read_dir(self.dir().join(RETURNED)))?.into_iter().flatten();
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        Ok(files)
    }

    pub fn last_returned(&self) -> Result<Option<PathBuf>> {
        Ok(self.all_returned()?.pop())
    }

    /// Says whether it is the latest.
    pub fn keep_returned(&self, archive: &Path, sequence: u64) -> Result<bool> {
        let kept = self.dir().join(RETURNED).join(format!("{sequence:020}"));
        fs::create_dir_all(self.dir().join(RETURNED))?;
        [archive, self.dir()].iter().try_for_each(|path| File::open(path)?.sync_all())?;
        rename_durably(archive, &kept)?;
        let mut superseded = self.all_returned()?;
        let is_latest = superseded.pop() == Some(kept);
        superseded.iter().try_for_each(|file| present(fs::remove_file(file)).map(drop))?;
        Ok(is_latest)
    }

    /// For a slot that must go though its copy cannot be applied. A rescue keeps, and exports, what is in the git directory.
    pub fn set_returned_aside(&self) -> Result<bool> {
        let git_dir = self.worktree().git_dir();
        let returned = self.last_returned()?.filter(|_| !self.has_successor() && !self.worktree().is_linked(&git_dir));
        Ok(returned.map(|archive| rename_durably(&archive, &git_dir.join("returned.tar.zst"))).transpose()?.is_some())
    }

    pub fn has_successor(&self) -> bool {
        self.dir().join(SUCCESSOR).exists()
    }

    /// The one step at which the returned work takes effect. `built` must be on the disk.
    pub fn name_successor(&self, built: &Slot) -> Result<()> {
        Ok(rename_durably(built.dir(), &self.dir().join(SUCCESSOR))?)
    }
}

impl Volume {
    /// Moves the successor's `parts` into place. After a crash, call it again.
    pub fn succeed(&self, slot: &Slot, parts: &[&str]) -> Result<()> {
        let successor = Slot { dir: slot.dir().join(SUCCESSOR), ..slot.clone() };
        let (old, new) = (slot.worktree().files(), successor.worktree().files());
        // Ignored files do not travel, so those that were here stay.
        for path in new.exists().then(|| slot.worktree().ignored().ok()).flatten().unwrap_or_default() {
            let (from, to) = (old.join(&path), new.join(&path));
            // Unless the run has put something in the way.
            if !is_behind_link(&new, &path) && present(to.symlink_metadata()).is_ok_and(|found| found.is_none()) {
                let (source, target) = (from.parent().unwrap_or(&old), to.parent().unwrap_or(&new));
                fs::create_dir_all(target)?;
                [source, target, &from].into_iter().try_for_each(|path| movable(path.into()).map(drop))?;
                fs::rename(from, to)?;
            }
        }
        for part in parts.iter().filter(|part| successor.dir().join(part).exists()) {
            self.discard(&slot.dir().join(part))?;
            rename_durably(&successor.dir().join(part), &slot.dir().join(part))?;
        }
        self.discard(&slot.dir().join(RETURNED))?;
        self.discard(successor.dir())
    }

    /// Where a remote sandbox's output is kept.
    pub fn log(&self, run: &RunId) -> PathBuf {
        self.root().join("logs").join(run.as_str())
    }

    pub fn logged_runs(&self) -> Result<Vec<RunId>> {
        Ok(self.list("logs")?.iter().filter_map(|log| log.id().parse().ok()).collect())
    }
}
