//! Finds where the files on disk stray from a list of tracked ones. It takes one system call for each that does not.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use git2::{ObjectFormat, ObjectType, Oid};
use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, openat, statat};

use super::index::{self, EXECUTABLE, Entry, FILE, SUBMODULE, SYMLINK, Stat};
use super::{Result, path_from};

const LISTING_BYTES: usize = 32 << 10;

/// A path that is not simply the commit's.
pub enum Stray {
    /// A tracked file with other bytes, which may still be this blob once line endings are converted.
    Differs(Oid),
    /// A directory with something in it, where the commit has a submodule at this commit.
    Submodule(Oid),
    Changed,
    Missing,
    Untracked {
        is_dir: bool,
    },
}

type Strays = Vec<(Vec<u8>, Stray)>;

pub struct Walk {
    root: PathBuf,
    handle: File,
    format: ObjectFormat,
    /// When the tracked files' stat data was written down.
    recorded: (u32, u32),
}

impl Walk {
    pub fn new(root: PathBuf, format: ObjectFormat, recorded: (u32, u32)) -> io::Result<Self> {
        Ok(Self { handle: File::open(&root)?, root, format, recorded })
    }

    /// Visits every directory that the commit has, and follows no link. `dir` is empty, or ends with a slash.
    pub fn visit(&self, dir: &[u8], tracked: &[Entry]) -> Result<Strays> {
        let mut expected: Vec<_> = index::children(tracked, dir.len()).map(|child| (child, false)).collect();
        expected.sort_by_key(|(child, _)| child.name);
        let (mut strays, mut subdirs) = (Vec::new(), Vec::new());
        self.list(dir, |handle, name, is_dir| {
            let path = || [dir, name.to_bytes()].concat();
            match expected.binary_search_by_key(&name.to_bytes(), |(child, _)| child.name).map(|at| &mut expected[at]) {
                _ if dir.is_empty() && name == c".git" => {}
                Ok((child, seen)) if is_dir || !child.is_dir => {
                    *seen = true;
                    if child.is_dir {
                        subdirs.push(([dir, child.name, b"/"].concat(), child.entries));
                    } else if let Some(stray) = self.compare(&lstat(handle, name)?, &child.entries[0])? {
                        strays.push((path(), stray));
                    }
                }
                _ => strays.push((path(), Stray::Untracked { is_dir })),
            }
            Ok(())
        })?;
        let missing = expected.iter().filter(|(_, seen)| !seen).flat_map(|(child, _)| child.entries);
        strays.extend(missing.map(|entry| (entry.path.to_vec(), Stray::Missing)));
        let below: Result<Vec<_>> = subdirs.par_iter().map(|(subdir, tracked)| self.visit(subdir, tracked)).collect();
        strays.extend(below?.into_iter().flatten());
        Ok(strays)
    }

    /// Shows `each` the directory, a name in it, and whether that is a directory too. `read_dir` would allocate for each.
    fn list(&self, dir: &[u8], mut each: impl FnMut(&OwnedFd, &CStr, bool) -> Result<()>) -> Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = openat(&self.handle, [b"./", dir].concat(), flags, Mode::empty()).map_err(io::Error::from)?;
        let mut buffer = Vec::with_capacity(LISTING_BYTES);
        let mut entries = RawDir::new(&handle, buffer.spare_capacity_mut());
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(io::Error::from)?;
            let kind = match entry.file_type() {
                _ if [c".", c".."].contains(&entry.file_name()) => continue,
                FileType::Unknown => FileType::from_raw_mode(lstat(&handle, entry.file_name())?.st_mode),
                kind => kind,
            };
            each(&handle, entry.file_name(), kind.is_dir())?;
        }
        Ok(())
    }

    fn compare(&self, stat: &rustix::fs::Stat, tracked: &Entry) -> Result<Option<Stray>> {
        let (kind, path) = (FileType::from_raw_mode(stat.st_mode), || self.root.join(path_from(&tracked.path)));
        let mode = if stat.st_mode & 0o100 == 0 { FILE } else { EXECUTABLE };
        // Within one tick of the clock, a second write would leave the same ctime.
        let baseline = tracked.stat.filter(|baseline| baseline.ctime < self.recorded);
        let matches = match tracked.mode {
            SUBMODULE if kind.is_dir() => match fs::read_dir(path())?.next() {
                None => true,
                Some(_) => return Ok(Some(Stray::Submodule(Oid::from_bytes(tracked.id)?))),
            },
            SYMLINK if kind.is_symlink() => {
                let target = fs::read_link(path())?;
                Oid::hash_object_ext(ObjectType::Blob, target.as_os_str().as_bytes(), self.format)?.as_bytes()
                    == tracked.id
            }
            _ if !kind.is_file() || mode != tracked.mode => false,
            _ if baseline == Some(Stat::of(stat)) => true,
            _ if Oid::hash_file_ext(ObjectType::Blob, path(), self.format)?.as_bytes() == tracked.id => true,
            _ => return Ok(Some(Stray::Differs(Oid::from_bytes(tracked.id)?))),
        };
        Ok((!matches).then_some(Stray::Changed))
    }
}

fn lstat(dir: &OwnedFd, name: &CStr) -> io::Result<rustix::fs::Stat> {
    Ok(statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?)
}
