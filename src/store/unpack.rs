//! Writes files that came from anywhere, so that none lands outside its folder.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::tree::Kind;
use super::{Error, Limits, Result};
use crate::files::is_behind_link;

const MAX_PATH_BYTES: usize = 4096;

/// Links come last, so that nothing is ever written through one.
pub(super) struct Unpacker<'a> {
    root: &'a Path,
    limits: Limits,
    entries: usize,
    bytes: u64,
    links: Vec<(PathBuf, Vec<u8>)>,
}

impl<'a> Unpacker<'a> {
    /// `root` must have no links in it.
    pub fn new(root: &'a Path, limits: Limits) -> Result<Self> {
        fs::create_dir_all(root)?;
        Ok(Self { root, limits, entries: 0, bytes: 0, links: Vec::new() })
    }

    /// Makes a directory, or notes a link. For a file, says where [`write_file`] is to put it.
    pub fn admit(&mut self, path: &Path, kind: &Kind) -> Result<PathBuf> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(kind.size()));
        self.limits.check(self.entries, self.bytes)?;
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || !(1..MAX_PATH_BYTES).contains(&path.as_os_str().len()) {
            return Err(leads_outside(path));
        }
        let place = self.root.join(path);
        match kind {
            Kind::Directory { mode } => {
                fs::create_dir_all(&place)?;
                // A mount point may be someone else's.
                fs::set_permissions(&place, Permissions::from_mode(mode & 0o777 | 0o700)).ok();
            }
            Kind::Link { target } => self.links.push((path.into(), target.0.clone())),
            Kind::File { .. } => {}
        }
        Ok(place)
    }

    pub fn finish(self) -> Result<()> {
        for (path, target) in self.links {
            if is_behind_link(self.root, &path) {
                return Err(leads_outside(&path));
            }
            with_parent(&self.root.join(path), |place| symlink(OsStr::from_bytes(&target), place))?;
        }
        Ok(())
    }
}

pub(super) fn write_file(place: &Path, kind: &Kind, content: impl Read) -> Result<()> {
    let Kind::File { mode, size, modified } = *kind else { return Ok(()) };
    let mut file = with_parent(place, |place| File::create_new(place))?;
    let mut content = io::BufReader::with_capacity(size.clamp(1, 256 << 10) as usize, content.take(size));
    if io::copy(&mut content, &mut file)? != size {
        return Err(Error::Damaged("it ends in the middle of a file".into()));
    }
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    Ok(file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(modified.clamp(0, 1 << 40) as u64))?)
}

fn with_parent<T>(place: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match make(place) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(place.parent().unwrap_or(place)).and_then(|()| make(place))
        }
        other => other,
    }
}

fn leads_outside(path: &Path) -> Error {
    Error::Refused(format!("the path {:.200} leads outside its folder", format!("{path:?}")))
}
