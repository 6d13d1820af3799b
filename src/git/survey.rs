//! Compares a worktree with a commit, trusting neither its config, nor `info/exclude`, nor its index's flags.

use std::collections::HashMap;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use git2::{Index, IndexEntry, IndexEntryExtendedFlag, ObjectType, Oid, Repository};
use gix_ignore::glob::pattern::Case;
use rayon::prelude::*;

use super::{Result, Worktree, path_from, present};

const TREE: u32 = 0o040_000;
const FILE: u32 = 0o100_644;
pub(super) const EXECUTABLE: u32 = 0o100_755;
pub(super) const SYMLINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// Modified, missing, staged and untracked paths, sorted.
    pub changed: Vec<PathBuf>,
    /// Untracked paths that committed rules ignore. A directory stands for all that is in it.
    pub ignored: Vec<PathBuf>,
    /// There is a `.gitattributes` or `.gitignore` that the commit does not have.
    pub foreign_rules: bool,
    pub sparse: bool,
    pub tracked: HashMap<Vec<u8>, Tracked>,
}

#[derive(Debug)]
pub(super) struct Tracked {
    pub id: Oid,
    pub mode: u32,
    /// How the file looked when the keeper checked this very blob out.
    baseline: Option<Stat>,
    seen: AtomicBool,
    matches: AtomicBool,
}

impl Tracked {
    pub fn matches(&self) -> bool {
        self.matches.load(Relaxed)
    }
}

/// A process can set every time of a file but its ctime, so an edit cannot hide behind this.
#[derive(Debug, PartialEq)]
struct Stat {
    ctime: (u32, u32),
    inode: u32,
    size: u32,
}

impl Stat {
    fn on_disk(stat: &Metadata) -> Self {
        Self {
            ctime: (stat.ctime() as u32, stat.ctime_nsec() as u32),
            inode: stat.ino() as u32,
            size: stat.size() as u32,
        }
    }

    fn in_index(entry: &IndexEntry) -> Self {
        let ctime = (entry.ctime.seconds().cast_unsigned(), entry.ctime.nanoseconds());
        Self { ctime, inode: entry.ino, size: entry.file_size }
    }
}

/// A path that is not simply the commit's.
enum Stray {
    /// A tracked file with other bytes, which may still be its blob once line endings are converted.
    Differs(Vec<u8>),
    Changed(Vec<u8>),
    Untracked {
        path: Vec<u8>,
        is_dir: bool,
    },
}

impl Worktree {
    /// Call it confined.
    pub(super) fn survey(&self, repository: &Repository, commit: Oid) -> Result<Survey> {
        let mut survey = Survey::default();
        flatten(repository, repository.find_commit(commit)?.tree_id(), &[], &mut survey.tracked)?;
        self.load_baseline(commit, &mut survey.tracked)?;

        // A pool of its own: its threads inherit this thread's confinement, and must not outlive it.
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(io::Error::other)?;
        let (files, tracked) = (self.files(), &survey.tracked);
        let (staged, strays) = pool.join(|| self.compare_index(commit, tracked), || walk(&files, &[], tracked));
        let (Staged { mut changed, skipped }, strays) = (staged?, strays?);

        let is_rules =
            |path: &[u8]| matches!(path.rsplit(|&byte| byte == b'/').next(), Some(b".gitattributes" | b".gitignore"));
        survey.foreign_rules = strays.iter().any(|stray| match stray {
            Stray::Differs(path) | Stray::Changed(path) | Stray::Untracked { path, .. } => is_rules(path),
        });
        let (mut differing, mut untracked) = (Vec::new(), Vec::new());
        for stray in strays {
            match stray {
                Stray::Differs(path) if !survey.foreign_rules => differing.push(path),
                Stray::Differs(path) | Stray::Changed(path) => changed.push(path),
                Stray::Untracked { path, is_dir } => untracked.push((path, is_dir)),
            }
        }
        changed.extend(self.still_differing(commit, differing, tracked)?);
        survey.ignored = sort_untracked(repository, &files, untracked, tracked, &mut changed)?;

        let missing = tracked.iter().filter(|(_, entry)| entry.mode != TREE && !entry.seen.load(Relaxed));
        changed.extend(missing.map(|(path, _)| path).filter(|path| skipped.binary_search(path).is_err()).cloned());
        changed.sort();
        changed.dedup();
        survey.changed = changed.iter().map(|path| path_from(path)).collect();
        survey.sparse = !skipped.is_empty();
        Ok(survey)
    }

    fn load_baseline(&self, commit: Oid, tracked: &mut HashMap<Vec<u8>, Tracked>) -> Result<()> {
        let Some(written) = present(self.baseline().metadata())? else { return Ok(()) };
        let written = (written.mtime() as u32, written.mtime_nsec() as u32);
        for entry in Index::open_ext(&self.baseline(), commit.object_format())?.iter() {
            let stat = Stat::in_index(&entry);
            // Within one tick of the clock, a second write would leave the same ctime.
            if let Some(same) = tracked.get_mut(&entry.path).filter(|same| same.id == entry.id && stat.ctime < written)
            {
                same.baseline = Some(stat);
            }
        }
        Ok(())
    }

    fn compare_index(&self, commit: Oid, tracked: &HashMap<Vec<u8>, Tracked>) -> Result<Staged> {
        let index = Index::open_ext(&self.registration().join("index"), commit.object_format())?;
        let mut staged = Staged::default();
        let mut agreeing = 0;
        for entry in index.iter() {
            let conflicted = entry.flags & 0x3000 != 0;
            if conflicted
                || !tracked.get(&entry.path).is_some_and(|same| (same.id, same.mode) == (entry.id, entry.mode))
            {
                staged.changed.push(entry.path);
                continue;
            }
            agreeing += 1;
            if IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree() {
                staged.skipped.push(entry.path);
            }
        }
        let files = || tracked.iter().filter(|(_, entry)| entry.mode != TREE).map(|(path, _)| path);
        if agreeing != files().count() {
            let indexed: std::collections::HashSet<_> = index.iter().map(|entry| entry.path).collect();
            staged.changed.extend(files().filter(|path| !indexed.contains(*path)).cloned());
        }
        Ok(staged)
    }

    /// Hashes files as `git add` would under the commit's own `.gitattributes`, through the mirror's settings.
    fn still_differing(
        &self,
        commit: Oid,
        paths: Vec<Vec<u8>>,
        tracked: &HashMap<Vec<u8>, Tracked>,
    ) -> Result<Vec<Vec<u8>>> {
        const LARGEST_TEXT: u64 = 64 << 20;
        if paths.is_empty() || !tracked.keys().any(|path| path.ends_with(b".gitattributes")) {
            return Ok(paths);
        }
        let mut converter = self.mirror.repository()?;
        converter.set_workdir(&self.files(), false)?;
        converter.set_index(&mut Index::new_ext(commit.object_format())?)?;
        let odb = converter.odb()?;
        let scratch = odb.add_new_mempack_backend(1000)?;
        let mut differing = Vec::new();
        for path in paths {
            let file = self.files().join(path_from(&path));
            if file.metadata()?.len() > LARGEST_TEXT || converter.blob_path(&file)? != tracked[&path].id {
                differing.push(path);
            }
            scratch.reset()?;
        }
        Ok(differing)
    }
}

#[derive(Default)]
struct Staged {
    changed: Vec<Vec<u8>>,
    /// Left out by a sparse checkout; sorted, as the index is.
    skipped: Vec<Vec<u8>>,
}

fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    if dir.is_empty() { name.into() } else { [dir, b"/", name].concat() }
}

fn flatten(repository: &Repository, tree: Oid, dir: &[u8], tracked: &mut HashMap<Vec<u8>, Tracked>) -> Result<()> {
    // A few nested trees can name more paths than fit in memory.
    if dir.len() > 4096 || tracked.len() > 5_000_000 {
        return Err(super::Error::Suspect("HEAD has over 5,000,000 paths, or one over 4,096 bytes".into()));
    }
    for entry in &repository.find_tree(tree)? {
        let (path, id, mode) = (join(dir, entry.name_bytes()), entry.id(), entry.filemode().cast_unsigned());
        if mode == TREE {
            flatten(repository, id, &path, tracked)?;
        }
        tracked.insert(path, Tracked { id, mode, baseline: None, seen: false.into(), matches: false.into() });
    }
    Ok(())
}

/// Visits every directory that the commit has, and follows no link.
fn walk(root: &Path, dir: &[u8], tracked: &HashMap<Vec<u8>, Tracked>) -> Result<Vec<Stray>> {
    let (mut strays, mut subdirs) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(root.join(path_from(dir)))? {
        let entry = entry?;
        let (path, is_dir) = (join(dir, entry.file_name().as_bytes()), entry.file_type()?.is_dir());
        match tracked.get(&path) {
            _ if path == b".git" => {}
            Some(known) if known.mode == TREE && is_dir => subdirs.push(path),
            Some(known) if known.mode != TREE => {
                known.seen.store(true, Relaxed);
                strays.extend(compare(&entry, path, known)?);
            }
            _ => strays.push(Stray::Untracked { path, is_dir }),
        }
    }
    let below: Result<Vec<_>> = subdirs.par_iter().map(|subdir| walk(root, subdir, tracked)).collect();
    strays.extend(below?.into_iter().flatten());
    Ok(strays)
}

fn compare(entry: &DirEntry, path: Vec<u8>, known: &Tracked) -> Result<Option<Stray>> {
    let stat = entry.metadata()?;
    let format = known.id.object_format();
    let mode = if stat.mode() & 0o100 == 0 { FILE } else { EXECUTABLE };
    let matches = match known.mode {
        SUBMODULE if stat.is_dir() => fs::read_dir(entry.path())?.next().is_none(),
        SYMLINK if stat.is_symlink() => {
            let target = fs::read_link(entry.path())?;
            Oid::hash_object_ext(ObjectType::Blob, target.as_os_str().as_bytes(), format)? == known.id
        }
        _ if !stat.is_file() || mode != known.mode => false,
        _ if known.baseline == Some(Stat::on_disk(&stat)) => true,
        _ if Oid::hash_file_ext(ObjectType::Blob, entry.path(), format)? == known.id => true,
        _ => return Ok(Some(Stray::Differs(path))),
    };
    known.matches.store(matches, Relaxed);
    Ok((!matches).then_some(Stray::Changed(path)))
}

/// Returns the ignored paths, and adds the others to `changed`. Empty directories are neither.
fn sort_untracked(
    repository: &Repository,
    root: &Path,
    mut pending: Vec<(Vec<u8>, bool)>,
    tracked: &HashMap<Vec<u8>, Tracked>,
    changed: &mut Vec<Vec<u8>>,
) -> Result<Vec<PathBuf>> {
    let mut ignored = Vec::new();
    if pending.is_empty() {
        return Ok(ignored);
    }
    let rules = committed_rules(repository, tracked)?;
    let excluded = |path: &[u8], is_dir| {
        let last = rules.pattern_matching_relative_path(path.into(), Some(is_dir), Case::Sensitive);
        last.is_some_and(|last| !last.pattern.is_negative())
    };
    while let Some((path, is_dir)) = pending.pop() {
        let mut parents = (0..path.len()).filter(|&end| path[end] == b'/').map(|end| &path[..end]);
        if path.ends_with(b"/.git") {
            changed.push(path);
        } else if parents.any(|parent| excluded(parent, true)) || excluded(&path, is_dir) {
            ignored.push(path_from(&path));
        } else if is_dir && root.join(path_from(&path)).join(".git").symlink_metadata().is_err() {
            for entry in fs::read_dir(root.join(path_from(&path)))? {
                let entry = entry?;
                pending.push((join(&path, entry.file_name().as_bytes()), entry.file_type()?.is_dir()));
            }
        } else {
            changed.push(path);
        }
    }
    Ok(ignored)
}

fn committed_rules(repository: &Repository, tracked: &HashMap<Vec<u8>, Tracked>) -> Result<gix_ignore::Search> {
    let is_rules = |path: &[u8]| path == b".gitignore" || path.ends_with(b"/.gitignore");
    let mut files: Vec<_> =
        tracked.iter().filter(|(path, entry)| is_rules(path) && [FILE, EXECUTABLE].contains(&entry.mode)).collect();
    // Later lists win, and so must deeper ones.
    files.sort_by_key(|(path, _)| path.len());
    let mut rules = gix_ignore::Search::default();
    for (path, entry) in files {
        let blob = repository.find_blob(entry.id)?;
        rules.add_patterns_buffer(blob.content(), path_from(path), Some(Path::new("")), Default::default())?;
    }
    Ok(rules)
}
