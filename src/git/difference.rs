//! The files in which two commits differ, at a cost that depends on the difference and not on the tree.

use std::collections::{BTreeMap, BTreeSet};

use git2::{Oid, Repository};

use super::index::{SUBMODULE, TREE};
use super::{Error, Result};

/// A few nested trees can name more paths than fit in memory.
const MAX_PATHS: usize = 5_000_000;
const MAX_PATH_BYTES: usize = 4096;

pub struct Change {
    pub path: Vec<u8>,
    /// The mode and ID in the newer commit, if it has the file.
    pub now: Option<(u32, Oid)>,
    is_submodule: bool,
}

impl Change {
    /// Other files might have to be converted anew.
    pub fn is_attributes(&self) -> bool {
        file_name(&self.path) == b".gitattributes"
    }

    /// Only a fresh checkout by git gets this right: it is about submodules, or is a path that git would refuse.
    pub fn is_delicate(&self) -> bool {
        self.is_submodule || self.path == b".gitmodules" || !is_plain(&self.path)
    }
}

/// Whether a relative path stays below where it starts, and out of `.git`.
pub fn is_plain(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/')
        .all(|part| !matches!(part, b"" | b"." | b"..") && !part.eq_ignore_ascii_case(b".git"))
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Sorted by path. Without `from`, every file of `to`.
pub fn between(repository: &Repository, from: Option<Oid>, to: Oid) -> Result<Vec<Change>> {
    let tree = |commit| repository.find_commit(commit).map(|commit| commit.tree_id());
    let (mut changes, mut budget) = (Vec::new(), MAX_PATHS);
    compare(repository, [from.map(tree).transpose()?, Some(tree(to)?)], &[], &mut changes, &mut budget)?;
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

fn compare(
    repository: &Repository,
    trees: [Option<Oid>; 2],
    dir: &[u8],
    changes: &mut Vec<Change>,
    budget: &mut usize,
) -> Result<()> {
    if trees[0] == trees[1] {
        return Ok(());
    }
    let list = |tree: Option<Oid>| -> Result<BTreeMap<_, _>> {
        let Some(tree) = tree.map(|tree| repository.find_tree(tree)).transpose()? else { return Ok(BTreeMap::new()) };
        Ok(tree
            .iter()
            .map(|entry| (entry.name_bytes().to_vec(), (entry.filemode().cast_unsigned(), entry.id())))
            .collect())
    };
    let sides = [list(trees[0])?, list(trees[1])?];
    for name in sides.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let too_large =
            || Error::Suspect(format!("a commit has over {MAX_PATHS} paths, or one over {MAX_PATH_BYTES} bytes"));
        *budget = budget.checked_sub(1).filter(|_| dir.len() < MAX_PATH_BYTES).ok_or_else(too_large)?;
        let entries = sides.each_ref().map(|side| side.get(name).copied());
        if entries[0] != entries[1] {
            let [before, now] = entries.map(|entry| entry.filter(|(mode, _)| *mode != TREE));
            let is_submodule = entries.iter().flatten().any(|(mode, _)| *mode == SUBMODULE);
            changes.extend((before != now).then(|| Change { path: [dir, name].concat(), now, is_submodule }));
            let subtrees = entries.map(|entry| entry.filter(|(mode, _)| *mode == TREE).map(|(_, id)| id));
            compare(repository, subtrees, &[dir, name, b"/"].concat(), changes, budget)?;
        }
    }
    Ok(())
}
