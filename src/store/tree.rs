//! A list of files to be stored or sent. It follows no link, whoever made the files.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::api::names;
use crate::files::present;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub entries: usize,
    pub bytes: u64,
}

impl Limits {
    pub const SESSION: Self = Self { entries: 100_000, bytes: 16 << 30 };
    pub const WORKSPACE: Self = Self { entries: 2_000_000, bytes: 1 << 40 };

    pub(super) fn check(self, entries: usize, bytes: u64) -> Result<()> {
        if entries > self.entries {
            Err(Error::Refused(format!("it has more than {} files and directories", self.entries)))
        } else if bytes > self.bytes {
            Err(Error::Refused(format!("it has more than {} MiB", self.bytes >> 20)))
        } else {
            Ok(())
        }
    }
}

/// All that is kept of a directory entry, other than its name and a file's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Kind {
    Directory { mode: u32 },
    Link { target: ByteString },
    File { mode: u32, size: u64, modified: i64 },
}

impl Kind {
    pub fn size(&self) -> u64 {
        if let Self::File { size, .. } = self { *size } else { 0 }
    }
}

/// While its inode and ctime stay the same, so does a file's content.
pub(super) type Stamp = (u64, i64, i64);

fn stamp(stat: &Metadata) -> Stamp {
    (stat.ino(), stat.ctime(), stat.ctime_nsec())
}

pub(super) struct Item {
    pub kind: Kind,
    source: Source,
}

enum Source {
    Disk(PathBuf, Stamp),
    Memory(Vec<u8>),
}

impl Item {
    pub fn stamp(&self) -> Option<Stamp> {
        match self.source {
            // Within one tick of the file system's clock, a second write would leave the same ctime.
            Source::Disk(_, stamp) => {
                Some(stamp).filter(|(_, ctime, _)| ctime + 1 < jiff::Timestamp::now().as_second())
            }
            Source::Memory(_) => None,
        }
    }

    /// Exactly the bytes that were listed, or an error. A file may have grown since.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send + '_>> {
        let (path, (inode, ..)) = match &self.source {
            Source::Disk(path, stamp) => (path, stamp),
            Source::Memory(bytes) => return Ok(Box::new(&bytes[..])),
        };
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        let file = file.map_err(|error| about(path, &error))?;
        if file.metadata()?.ino() != *inode {
            return Err(about(path, &"it was replaced while it was read"));
        }
        Ok(Box::new(file.chain(Shrunk(path)).take(self.kind.size())))
    }

    /// Returns the content's SHA-256.
    pub fn copy_to(&self, out: &mut dyn Write) -> io::Result<String> {
        let (mut content, mut hash) = (self.open()?, Context::new(&SHA256));
        let mut buffer = vec![0; self.kind.size().min(128 << 10) as usize];
        while let read @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..read]);
            out.write_all(&buffer[..read])?;
        }
        Ok(hex::encode(hash.finish()))
    }
}

struct Shrunk<'a>(&'a Path);

impl Read for Shrunk<'_> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(about(self.0, &"it shrank while it was read"))
    }
}

fn about(path: &Path, cause: &impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}

pub struct Tree {
    pub(super) items: BTreeMap<PathBuf, Item>,
    limits: Limits,
    bytes: u64,
    read_only: bool,
}

impl Tree {
    /// Gives the owner back the right to read, since one file without it must not keep the others from being saved.
    pub fn new(limits: Limits) -> Self {
        Self { items: BTreeMap::new(), limits, bytes: 0, read_only: false }
    }

    /// Changes nothing that it lists.
    pub fn read_only(limits: Limits) -> Self {
        Self { read_only: true, ..Self::new(limits) }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn add_bytes(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let kind = Kind::File { mode: 0o644, size: bytes.len() as u64, modified: 0 };
        self.insert(name.into(), Item { kind, source: Source::Memory(bytes) })
    }

    /// Adds whatever is at `source`, if anything is, and all below it. Pipes and sockets are left out.
    pub fn add(&mut self, name: impl AsRef<Path>, source: &Path) -> Result<()> {
        self.add_where(name, source, |_| true)
    }

    /// `wanted` is asked about each path below `source`, relative to it.
    pub fn add_where(&mut self, name: impl AsRef<Path>, source: &Path, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        let mut pending = vec![PathBuf::new()];
        while let Some(below) = pending.pop() {
            // Collected, because joining an empty path would add a slash, and so follow a link.
            let [name, path] = [name.as_ref(), source].map(|start| start.iter().chain(&below).collect::<PathBuf>());
            let Some((kind, stamp)) = self.look_at(&path).map_err(|error| about(&path, &error))? else { continue };
            if let Kind::Directory { .. } = kind {
                for entry in fs::read_dir(&path).map_err(|error| about(&path, &error))? {
                    pending.extend(Some(below.join(entry?.file_name())).filter(|below| wanted(below)));
                    self.limits.check(self.items.len() + pending.len(), self.bytes)?;
                }
            }
            if !name.is_empty() {
                self.insert(name, Item { kind, source: Source::Disk(path, stamp) })?;
            }
        }
        Ok(())
    }

    fn look_at(&self, path: &Path) -> io::Result<Option<(Kind, Stamp)>> {
        let stat = match present(path.symlink_metadata()) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => None,
            other => other?,
        };
        let Some(stat) = stat else { return Ok(None) };
        let mode = stat.mode() & 0o777;
        let (kind, needed) = if stat.is_dir() {
            (Kind::Directory { mode }, 0o500)
        } else if stat.is_file() {
            (Kind::File { mode, size: stat.len(), modified: stat.mtime().max(0) }, 0o400)
        } else if stat.is_symlink() {
            (Kind::Link { target: ByteString(fs::read_link(path)?.as_os_str().as_bytes().into()) }, 0)
        } else {
            return Ok(None);
        };
        if mode & needed != needed && !self.read_only {
            fs::set_permissions(path, Permissions::from_mode(mode | needed))?;
        }
        Ok(Some((kind, stamp(&stat))))
    }

    fn insert(&mut self, name: PathBuf, item: Item) -> Result<()> {
        self.bytes = self.bytes.saturating_add(item.kind.size());
        if let Some(replaced) = self.items.insert(name, item) {
            self.bytes -= replaced.kind.size();
        }
        self.limits.check(self.items.len(), self.bytes)
    }

    /// Reads every file. It equals the digest of a checkpoint of the same files.
    pub fn digest(&self) -> Result<String> {
        let describe = |(path, item): (&PathBuf, &Item)| {
            let sha256 = matches!(item.kind, Kind::File { .. }).then(|| item.copy_to(&mut io::sink())).transpose()?;
            Ok(entry_digest(path, &item.kind, sha256.as_deref()))
        };
        Ok(names::digest(self.items.iter().map(describe).collect::<Result<Vec<_>>>()?))
    }
}

/// Times and modes are left out, since copying a folder changes them.
pub(super) fn entry_digest(path: &Path, kind: &Kind, sha256: Option<&str>) -> String {
    let target = if let Kind::Link { target } = kind { &target.0[..] } else { &[] };
    names::digest([path.as_os_str().as_bytes(), target, sha256.unwrap_or_default().as_bytes()])
}
