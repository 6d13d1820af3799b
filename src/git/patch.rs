//! What a worktree has changed since its base, as a patch that `git apply` takes.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{DiffFormat, DiffOptions, Index, Repository, Tree};

use super::index::{self, EXECUTABLE, FILE, SYMLINK, TREE};
use super::lfs::Pointer;
use super::{Result, Worktree, difference, found, oid, path_from};
use crate::api::CommitId;

/// A file is compared in memory, twice over.
const LARGEST: u64 = 16 << 20;

/// A mode and an object.
type Side = Option<(u32, git2::Oid)>;

impl Worktree {
    /// Starts where HEAD last met one of `upstreams`, so that commits which were pulled in do not show as work.
    pub fn patch(&self, upstreams: &[CommitId], out: &mut (dyn Write + Send)) -> Result<()> {
        self.reading(|| {
            let own = self.open()?;
            let head = own.refname_to_id("HEAD")?;
            let (survey, objects) = (self.survey(&own, head)?, self.attributes()?);
            let odb = objects.odb()?;
            odb.add_disk_alternate(&self.git_dir().join("objects").to_string_lossy())?;
            let scratch = odb.add_new_mempack_backend(1000)?;

            let commits = [Ok(head)].into_iter().chain(upstreams.iter().map(oid)).collect::<Result<Vec<_>>>()?;
            let base = found(objects.merge_base_many(&commits))?;
            let committed =
                difference::between(&objects, base, head)?.into_iter().map(|change| path_from(&change.path));
            let tree = |commit| objects.find_commit(commit)?.tree();
            let (before, at_head) = (base.map(tree).transpose()?, tree(head)?);
            let dirty: BTreeSet<_> = survey.changed.iter().cloned().collect();
            for path in committed.chain(dirty.iter().cloned()).collect::<BTreeSet<_>>() {
                let file = self.files().join(&path);
                let stat =
                    file.symlink_metadata().ok().filter(|_| !file.parent().is_some_and(|dir| self.is_linked(dir)));
                let sides = [entry(before.as_ref(), &path)?, entry(Some(&at_head), &path)?];
                let is_large =
                    |(_, id): &(u32, git2::Oid)| odb.read_header(*id).is_ok_and(|(size, _)| size as u64 > LARGEST);
                if sides.iter().flatten().any(is_large) || stat.as_ref().is_some_and(|stat| stat.len() > LARGEST) {
                    writeln!(out, "Large file {path:?} differs")?;
                    continue;
                }
                let now = match stat {
                    _ if !dirty.contains(&path) => sides[1],
                    Some(stat) if stat.is_dir() && file.join(".git").exists() => {
                        writeln!(out, "Repository {path:?} has changes of its own")?;
                        continue;
                    }
                    Some(stat) if stat.is_symlink() => {
                        Some((SYMLINK, objects.blob(fs::read_link(&file)?.as_os_str().as_bytes())?))
                    }
                    Some(stat) if stat.is_file() => {
                        let is_pointer = sides[1]
                            .map(|(_, id)| Pointer::in_blob(&objects, id))
                            .transpose()
                            .is_ok_and(|it| it.flatten().is_some());
                        let is_raw = survey.foreign_rules || is_pointer;
                        let blob = if is_raw { objects.blob(&fs::read(&file)?)? } else { objects.blob_path(&file)? };
                        Some((if stat.mode() & 0o100 == 0 { FILE } else { EXECUTABLE }, blob))
                    }
                    _ => None,
                };
                print(&objects, &path, [sides[0], now], out)?;
                scratch.reset()?;
            }
            Ok(())
        })
    }
}

fn entry(tree: Option<&Tree>, path: &Path) -> Result<Side> {
    let entry = tree.map(|tree| found(tree.get_path(path))).transpose()?.flatten();
    Ok(entry.map(|entry| (entry.filemode().cast_unsigned(), entry.id())).filter(|(mode, _)| *mode != TREE))
}

fn print(objects: &Repository, path: &Path, sides: [Side; 2], out: &mut dyn Write) -> Result<()> {
    let [before, now] = sides.map(|side| {
        let mut index = Index::new_ext(objects.object_format())?;
        side.map(|(mode, id)| index.add(&index::unstatted(path.as_os_str().as_bytes(), mode, id, (0, 0))))
            .transpose()?;
        Ok::<_, git2::Error>(index)
    });
    let (Ok(before), Ok(now)) = (before, now) else {
        return Ok(writeln!(out, "{path:?} is not a path that git accepts")?);
    };
    let (diff, mut written) =
        (objects.diff_index_to_index(&before, &now, Some(DiffOptions::new().show_binary(true)))?, Ok(()));
    let printed = diff.print(DiffFormat::Patch, |_, _, line| {
        let origin = [line.origin() as u8];
        written = out
            .write_all(if b"+- ".contains(&origin[0]) { &origin } else { &[] })
            .and_then(|()| out.write_all(line.content()));
        written.is_ok()
    });
    written?;
    Ok(printed?)
}
