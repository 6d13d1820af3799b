//! A worktree and its private repository, as the difference from a checkout of a stated basis.
//!
//! One format serves backups and copied sandboxes. docs/backup.md has it.

use std::fs;
use std::io::{self};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::CommitId;
use crate::files::{is_behind_link, present, read_plain};
use crate::git::{self, Deviation, Worktree};
use crate::store::{Error, Result, Tree};

const VERSION: u32 = 1;
const DESCRIPTION: &str = "snapshot.json";
const MAX_DESCRIPTION_BYTES: u64 = 256 << 20;
const FILES: &str = "files";
const GIT_DIR: &str = "git";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    version: u32,
    basis: CommitId,
    /// Where sandboxes saw the slot.
    seen_at: PathBuf,
    /// Absent when the repository could not be read, and so every file was taken as it was.
    deviation: Option<Deviation>,
}

fn refused(error: git::Error) -> Error {
    match error {
        git::Error::Io(error) => error.into(),
        other => Error::Refused(other.to_string()),
    }
}

/// Adds a snapshot of `worktree` to `tree`. It covers the paths of `earlier` too.
pub fn capture(worktree: &Worktree, seen_at: &Path, earlier: &Deviation, tree: &mut Tree) -> Result<()> {
    let (files, git_dir) = (worktree.files(), worktree.git_dir());
    // Refs before objects, so that a commit made meanwhile is either whole or not named.
    let is_object = |path: &Path| path.starts_with("objects");
    let basis = worktree.basis().map_err(refused)?;
    let deviation = worktree.deviation_with(earlier).ok();
    let indexes =
        deviation.iter().flat_map(|deviation| worktree.described_indexes(deviation)).flatten().collect::<Vec<_>>();
    if !worktree.is_linked(&git_dir) {
        tree.add_where(GIT_DIR, &git_dir, |path| !is_object(path) && !indexes.iter().any(|index| index == path))?;
        tree.add_where(GIT_DIR, &git_dir, is_object)?;
    }
    match &deviation {
        Some(deviation) => {
            let mut paths = deviation.paths().filter(|path| !is_behind_link(&files, path));
            paths.try_for_each(|path| tree.add(Path::new(FILES).join(&path), &files.join(&path)))?;
        }
        None => tree.add(FILES, &files)?,
    }
    let description = Description { version: VERSION, basis, seen_at: seen_at.into(), deviation };
    tree.add_bytes(DESCRIPTION, serde_json::to_vec(&description).map_err(io::Error::from)?)
}

/// A snapshot in a directory. It may have come from a sandbox, so nothing in it is trusted.
pub struct Snapshot<'a> {
    dir: &'a Path,
    description: Description,
}

impl<'a> Snapshot<'a> {
    /// One that opens can be applied.
    pub fn open(dir: &'a Path) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| Error::Refused(format!("the snapshot is not valid: {why}"));
        let json = read_plain(&dir.join(DESCRIPTION), MAX_DESCRIPTION_BYTES)?
            .ok_or_else(|| invalid(&"it has no description"))?;
        let description: Description = serde_json::from_slice(&json).map_err(|error| invalid(&error))?;
        if description.version != VERSION {
            return Err(invalid(&format!("this release does not know version {}", description.version)));
        }
        if [FILES, GIT_DIR].iter().any(|part| dir.join(part).symlink_metadata().is_ok_and(|stat| !stat.is_dir())) {
            return Err(invalid(&"its worktree or its repository is not a directory"));
        }
        description
            .deviation
            .iter()
            .try_for_each(|deviation| deviation.check(&description.basis))
            .map_err(|error| invalid(&error))?;
        Ok(Self { dir, description })
    }

    pub fn basis(&self) -> &CommitId {
        &self.description.basis
    }

    /// Moves the snapshot's files into a fresh checkout of its basis.
    pub fn apply(self, fresh: &Worktree, seen_at: &Path) -> Result<()> {
        let (files, git_dir) = (self.dir.join(FILES), self.dir.join(GIT_DIR));
        [&files, &git_dir].iter().try_for_each(fs::create_dir_all)?;
        if let Some(deviation) = &self.description.deviation {
            fresh.restage(deviation).map_err(refused)?;
            for index in fresh.described_indexes(deviation).map_err(refused)? {
                replace(&git_dir, &index, Some(&fresh.git_dir().join(&index)))?;
            }
            for path in deviation.paths() {
                let staged = Some(files.join(&path))
                    .filter(|staged| !is_behind_link(&files, &path) && staged.symlink_metadata().is_ok());
                replace(&fresh.files(), &path, staged.as_deref())?;
            }
        } else {
            fs::remove_dir_all(fresh.files()).and_then(|()| fs::rename(files, fresh.files()))?;
        }
        fs::remove_dir_all(fresh.git_dir()).and_then(|()| fs::rename(git_dir, fresh.git_dir()))?;
        fresh.relocate(&self.description.seen_at, seen_at).map_err(refused)
    }
}

/// Makes `root/path` be `with`, or be absent. Whatever is in the way goes, and no link is followed.
fn replace(root: &Path, path: &Path, with: Option<&Path>) -> io::Result<()> {
    let mut place = root.to_owned();
    for part in path {
        place.push(part);
        match present(place.symlink_metadata())? {
            Some(stat) if !stat.is_dir() => fs::remove_file(&place)?,
            Some(_) if place == root.join(path) => fs::remove_dir_all(&place)?,
            _ => {}
        }
    }
    match with {
        Some(with) => fs::create_dir_all(place.parent().unwrap_or(root)).and_then(|()| fs::rename(with, place)),
        // As git does, take away the directories that this leaves empty.
        None => place.ancestors().skip(1).take_while(|dir| *dir != root).try_for_each(fs::remove_dir).or(Ok(())),
    }
}
