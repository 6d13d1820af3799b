//! Turns a slot into a standalone repository, as a tar stream.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

use super::confine::confined;
use super::index::{EXECUTABLE, SYMLINK};
use super::worktree::{REGISTRATION, format_config};
use super::{Mirror, Result, Worktree, oid, path_from};
use crate::api::CommitId;

impl Worktree {
    /// `dropped` are files that were slimmed away because `head` has them. `held` commits get a ref each.
    pub fn export(
        &self,
        dropped: Option<(&CommitId, &[PathBuf])>,
        held: &[CommitId],
        out: impl Write + Send,
    ) -> Result<()> {
        let [files, git_dir] =
            [self.files(), self.git_dir()].map(|dir| Some(dir).filter(|dir| !self.is_linked(dir) && dir.is_dir()));
        let submodules = self.placements().unwrap_or_default();
        let readable: Vec<_> =
            [files.as_deref(), git_dir.as_deref(), Some(self.mirror.path())].into_iter().flatten().collect();
        confined(&readable, &[], || files.iter().chain(&git_dir).try_for_each(|dir| make_readable(dir)))?;
        confined(&readable, &[], || {
            let mut tar = Builder::new(out);
            tar.follow_symlinks(false);
            let registered = self.unregistered().is_ok_and(|why| why.is_none());
            append_tree(&mut tar, files.as_deref(), |path, _| match path.strip_prefix(".git") {
                Ok(_) if registered => None,
                Ok(rest) => Some(Path::new(".git.replaced").iter().chain(rest).collect()),
                Err(_) => Some(path.into()),
            })?;
            if let Some((head, paths)) = dropped {
                self.append_dropped(&mut tar, head, paths)?;
            }

            // Later entries replace earlier ones, so these stand in for whatever the slot has lost.
            append_bytes(&mut tar, Path::new(".git/HEAD"), 0o644, b"ref: refs/heads/rescued\n")?;
            tar.append_data(&mut header(EntryType::Directory, 0o755, 0), ".git/refs", std::io::empty())?;
            for commit in held {
                let name = format!(".git/refs/rescued/{commit}");
                append_bytes(&mut tar, Path::new(&name), 0o644, format!("{commit}\n").as_bytes())?;
            }
            let sha256 = self.mirror.repository()?.object_format() == git2::ObjectFormat::Sha256;
            append_bytes(&mut tar, Path::new(".git/config"), 0o644, format_config(sha256, false).as_bytes())?;
            append_tree(&mut tar, Some(&self.mirror.path().join("objects")), |path, _| {
                (!Mirror::is_partial(path)).then(|| Path::new(".git/objects").join(path))
            })?;
            append_tree(&mut tar, git_dir.as_deref(), |path, is_link| place(path).filter(|_| !is_link))?;
            // The slot's own are in its git directory, and the remote has the rest.
            let tips: Vec<_> = self.mirror.kept_tips()?.into_iter().chain(held.iter().cloned()).collect();
            for pointer in self.mirror.unpushed_large_files(&tips)? {
                tar.append_file(
                    pointer.path_in(Path::new(".git")),
                    &mut File::open(pointer.path_in(self.mirror.path()))?,
                )?;
            }
            for submodule in &submodules {
                let objects = Path::new(".git").join(&submodule.git_dir).join("objects");
                append_tree(
                    &mut tar,
                    Some(&self.mirror.of_submodule(&submodule.url).path().join("objects")),
                    |path, _| (!Mirror::is_partial(path)).then(|| objects.join(path)),
                )?;
            }
            tar.into_inner()?.flush()?;
            Ok(())
        })
    }

    fn append_dropped(&self, tar: &mut Builder<impl Write>, head: &CommitId, paths: &[PathBuf]) -> Result<()> {
        let repository = self.objects()?;
        let tree = repository.find_commit(oid(head)?)?.tree()?;
        for path in paths {
            let entry = tree.get_path(path)?;
            let blob = repository.find_blob(entry.id())?;
            match entry.filemode().cast_unsigned() {
                SYMLINK => {
                    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, path_from(blob.content()))?
                }
                EXECUTABLE => append_bytes(tar, path, 0o755, blob.content())?,
                _ => append_bytes(tar, path, 0o644, blob.content())?,
            }
        }
        Ok(())
    }
}

/// One file that an agent left without permissions must not keep all the others from coming back.
fn make_readable(root: &Path) -> Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let stat = path.symlink_metadata()?;
        let needed = if stat.is_dir() { 0o500 } else { 0o400 };
        if !stat.is_symlink() && stat.mode() & needed != needed {
            fs::set_permissions(&path, fs::Permissions::from_mode(stat.mode() | needed))?;
        }
        for entry in stat.is_dir().then(|| fs::read_dir(&path)).transpose()?.into_iter().flatten() {
            pending.push(entry?.path());
        }
    }
    Ok(())
}

/// Where a file of the private git directory goes. What could make git run something is set aside under a new name.
fn place(path: &Path) -> Option<PathBuf> {
    let own = path.strip_prefix(REGISTRATION).ok();
    let mut parts = own.unwrap_or(path).iter();
    let first = parts.next()?;
    let first = match first.to_str() {
        Some("HEAD") if own.is_none() => return None,
        Some("commondir" | "gitdir" | "locked") => return None,
        _ if path.ends_with("objects/info/alternates") => return None,
        Some(name @ ("config" | "config.worktree" | "hooks")) => format!("{name}.rescued").into(),
        _ => first.to_owned(),
    };
    Some(Path::new(".git").join(first).iter().chain(parts).collect())
}

fn append_tree(
    tar: &mut Builder<impl Write>,
    root: Option<&Path>,
    place: impl Fn(&Path, bool) -> Option<PathBuf>,
) -> Result<()> {
    let Some(root) = root else { return Ok(()) };
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        let kind = entry.file_type();
        let Some(name) = place(entry.path().trim_prefix(root), kind.is_symlink()) else {
            continue;
        };
        if kind.is_file() {
            tar.append_file(name, &mut File::open(entry.path())?)?;
        } else if kind.is_dir() || kind.is_symlink() {
            tar.append_path_with_name(entry.path(), name)?;
        }
    }
    Ok(())
}

fn append_bytes(tar: &mut Builder<impl Write>, path: &Path, mode: u32, bytes: &[u8]) -> Result<()> {
    Ok(tar.append_data(&mut header(EntryType::Regular, mode, bytes.len()), path, bytes)?)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_mtime(jiff::Timestamp::now().as_second().cast_unsigned());
    header
}

/// Points the submodules and nested worktrees of an unpacked export at their git directories' new place.
pub fn relink_nested(export: &Path) -> Result<()> {
    let export = export.canonicalize()?;
    let git_dir = export.join(".git");
    for entry in walkdir::WalkDir::new(&export).into_iter().filter_entry(|entry| entry.path() != git_dir) {
        let entry = entry?;
        if entry.file_name() != ".git" || !entry.file_type().is_file() {
            continue;
        }
        let link = fs::read(entry.path())?;
        let link = String::from_utf8_lossy(&link);
        let Some(old) = link.trim_end().split_once("coppice/git/").map(|(_, old)| Path::new(old)) else { continue };
        let new = git_dir.join(old.trim_prefix(REGISTRATION));
        let Some(new) = new.canonicalize().ok().filter(|new| new.starts_with(&git_dir)) else { continue };
        fs::write(entry.path(), format!("gitdir: {}\n", new.display()))?;
        if new.join("gitdir").is_file() {
            fs::write(new.join("gitdir"), format!("{}\n", entry.path().display()))?;
        } else {
            let files = entry.path().parent().unwrap_or(&export);
            git2::Config::open(&new.join("config"))?.set_str("core.worktree", &files.to_string_lossy())?;
        }
    }
    Ok(())
}
