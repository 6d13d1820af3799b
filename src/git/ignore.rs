//! Sorts untracked paths by the ignore rules that are committed, and by no others.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Oid, Repository};
use gix_ignore::glob::pattern::Case;

use super::difference::file_name;
use super::index::{EXECUTABLE, Entry, FILE};
use super::{Result, path_from};

/// Takes paths with whether each is a directory. Returns the ignored ones, and adds the others to `changed`.
/// An empty directory is neither.
pub fn sort_untracked(
    repository: &Repository,
    root: &Path,
    mut pending: Vec<(Vec<u8>, bool)>,
    tracked: &[Entry],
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
        if file_name(&path) == b".git" {
            changed.push(path);
        } else if parents.any(|parent| excluded(parent, true)) || excluded(&path, is_dir) {
            ignored.push(path_from(&path));
        } else if is_dir && root.join(path_from(&path)).join(".git").symlink_metadata().is_err() {
            for entry in fs::read_dir(root.join(path_from(&path)))? {
                let entry = entry?;
                pending.push(([&path[..], b"/", entry.file_name().as_bytes()].concat(), entry.file_type()?.is_dir()));
            }
        } else {
            changed.push(path);
        }
    }
    Ok(ignored)
}

fn committed_rules(repository: &Repository, tracked: &[Entry]) -> Result<gix_ignore::Search> {
    let is_rules = |entry: &&Entry| file_name(&entry.path) == b".gitignore" && [FILE, EXECUTABLE].contains(&entry.mode);
    let mut files: Vec<_> = tracked.iter().filter(is_rules).collect();
    // Later lists win, and so must deeper ones.
    files.sort_by_key(|entry| entry.path.len());
    let mut rules = gix_ignore::Search::default();
    for entry in files {
        let blob = repository.find_blob(Oid::from_bytes(entry.id)?)?;
        rules.add_patterns_buffer(blob.content(), path_from(&entry.path), Some(Path::new("")), Default::default())?;
    }
    Ok(rules)
}
