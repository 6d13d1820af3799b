//! Ways with files that every layer needs: sandboxes may leave links anywhere, and power may fail at any step.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::fault;

/// Turns "no such file" into `None`, and nothing else.
pub fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// And not a link to one.
pub fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|stat| stat.is_dir())
}

/// Whether one of the directories between `root` and `root/path` is a symbolic link.
pub fn is_behind_link(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|dir| !dir.is_empty() && root.join(dir).is_symlink())
}

/// The start of a regular file. Anything else counts as absent.
pub fn read_plain(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if !path.parent().is_some_and(Path::is_dir) || !present(path.symlink_metadata())?.is_some_and(|stat| stat.is_file())
    {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| Some(bytes))
}

/// Replaces a file so that a crash or a power loss leaves either the old or the new one.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_extension("new");
    let mut file = File::create(&staged)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    rename_durably(&staged, path)
}

pub fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    fault::point();
    fs::rename(from, to)?;
    File::open(to.parent().unwrap_or(to))?.sync_all().map(|()| fault::point())
}

/// Moving a directory, or anything in it, takes the right to write to it.
pub fn movable(path: PathBuf) -> io::Result<PathBuf> {
    let stat = path.symlink_metadata()?;
    if stat.is_dir() && stat.permissions().mode() & 0o700 != 0o700 {
        fs::set_permissions(&path, fs::Permissions::from_mode(stat.permissions().mode() | 0o700))?;
    }
    Ok(path)
}

/// Also removes read-only directories, such as those of Go's module cache.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    match present(fs::remove_dir_all(dir)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            for entry in fs::read_dir(movable(dir.into())?)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    remove_tree(&entry.path())?;
                }
            }
            fs::remove_dir_all(dir)
        }
        other => other.map(drop),
    }
}
