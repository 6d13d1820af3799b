//! How a worktree differs from the checkout that the keeper made, and how to make another checkout differ likewise.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Index, ObjectFormat, Oid};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::index::{self, Entry, StatWords};
use super::worktree::quoted;
use super::{Error, Result, Worktree, commit_id, facts, oid, path_from};
use crate::api::CommitId;
use crate::files::present;

/// Leaves room, within the kernel's 4,096 bytes, for the way to the slot.
const LONGEST_PATH: usize = 3500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    /// Files and directories that were added, changed or removed, from the worktree's top. None is below another.
    paths: Vec<ByteString>,
    /// Of the worktree, and of each submodule that could be read.
    indexes: Vec<IndexChanges>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct IndexChanges {
    /// The submodule's path, or nothing.
    of: PathBuf,
    removed: Vec<ByteString>,
    added: Vec<Staged>,
}

/// An index entry, without what only fits one file on one disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Staged {
    path: ByteString,
    mode: u32,
    id: CommitId,
    flags: (u16, u16),
}

impl Deviation {
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().map(|path| path_from(&path.0))
    }

    /// For one that came from a sandbox. What passes can be applied.
    pub fn check(&self, basis: &CommitId) -> Result<()> {
        let is_below = |path: &ByteString| {
            path.0 != b".git"
                && path.0.len() <= LONGEST_PATH
                && !path.0.contains(&0)
                && path
                    .0
                    .split(|&byte| byte == b'/')
                    .all(|part| !matches!(part, b"" | b"." | b"..") && part.len() < 256)
        };
        if !self.paths.iter().all(is_below) {
            return Err(Error::Suspect("a path leads outside the worktree, or is too long".into()));
        }
        let format = oid(basis)?.object_format();
        self.indexes.iter().try_for_each(|changes| changes.apply(&mut Index::new_ext(format)?))
    }
}

impl IndexChanges {
    fn between(of: PathBuf, before: &[Entry], now: &[Entry]) -> Self {
        let lacks = |entries: &[Entry], entry: &Entry| {
            let same_path = entries[entries.partition_point(|other| other.path < entry.path)..]
                .iter()
                .take_while(|other| other.path == entry.path);
            !same_path
                .into_iter()
                .any(|other| (other.mode, other.id, other.flags) == (entry.mode, entry.id, entry.flags))
        };
        let path = |entry: &Entry| ByteString(entry.path.to_vec());
        let staged = |entry: &Entry| Staged {
            path: path(entry),
            mode: entry.mode,
            id: CommitId::from_bytes(entry.id),
            flags: entry.flags,
        };
        let removed = before.iter().filter(|entry| lacks(now, entry)).map(path).collect();
        Self { of, removed, added: now.iter().filter(|entry| lacks(before, entry)).map(staged).collect() }
    }

    fn apply(&self, index: &mut Index) -> Result<()> {
        for path in &self.removed {
            // It fails where there is nothing to remove.
            index.remove(&path_from(&path.0), 0).ok();
        }
        self.added.iter().try_for_each(|staged| {
            Ok(index.add(&index::unstatted(&staged.path.0, staged.mode, oid(&staged.id)?, staged.flags))?)
        })
    }
}

impl Worktree {
    /// The commit that the keeper checked out here.
    pub fn basis(&self) -> Result<CommitId> {
        let width = index::id_width(self.format()?);
        let mut id = vec![0; width];
        std::io::Read::read_exact(&mut fs::File::open(self.baseline())?, &mut id)?;
        Ok(commit_id(Oid::from_bytes(&id)?))
    }

    fn format(&self) -> Result<ObjectFormat> {
        Ok(self.mirror.repository()?.object_format())
    }

    /// Files that committed rules ignore are left out, other than nested repositories.
    pub fn deviation(&self) -> Result<Deviation> {
        self.deviation_with(&Deviation::default())
    }

    /// Also has the paths of `earlier`, whatever has become of them.
    pub fn deviation_with(&self, earlier: &Deviation) -> Result<Deviation> {
        let (mut paths, mut indexes) = (earlier.paths().collect(), Vec::new());
        self.reading(|| self.gather(&mut paths, &mut indexes))?;
        for placement in self.placements()? {
            if indexes.iter().any(|changes| changes.of == placement.path) {
                paths.remove(&placement.path);
            } else {
                paths.insert(placement.path);
            }
        }
        let topmost = paths.iter().filter(|path| !path.ancestors().skip(1).any(|above| paths.contains(above)));
        Ok(Deviation { paths: topmost.map(|path| ByteString(path.as_os_str().as_bytes().into())).collect(), indexes })
    }

    fn gather(&self, paths: &mut BTreeSet<PathBuf>, indexes: &mut Vec<IndexChanges>) -> Result<()> {
        if let Some(why) = self.unregistered()? {
            return Err(Error::Suspect(why.into()));
        }
        let (repository, basis) = (self.open()?, self.basis()?);
        let survey = self.survey(&repository, oid(facts::head(&repository)?.commit().unwrap_or(&basis))?)?;
        let (format, before, now) = (self.format()?, fs::read(self.baseline())?, fs::read(self.index())?);
        let before = index::parse(&before[index::id_width(format)..], format)?;
        let changes = IndexChanges::between(self.place(), &before, &index::parse(&now, format)?);
        let restaged = changes.removed.iter().chain(changes.added.iter().map(|staged| &staged.path));
        let own = restaged.map(|path| path_from(&path.0)).chain(self.expand_ignored(&survey)?.1).chain(survey.changed);
        paths.extend(own.map(|path| self.place().join(path)));
        indexes.push(changes);
        for submodule in &survey.submodules {
            // One that cannot be read is taken whole.
            submodule.gather(paths, indexes).ok();
        }
        Ok(())
    }

    /// The files that committed rules ignore, other than those of nested repositories.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        self.reading(|| {
            let repository = self.open()?;
            let survey = self.survey(&repository, repository.refname_to_id("HEAD")?)?;
            let inner = survey.submodules.iter().flat_map(Self::ignored).flatten();
            Ok(self.expand_ignored(&survey)?.0.iter().map(|path| self.place().join(path)).chain(inner).collect())
        })
    }

    /// The index files that `deviation` stands in for, within the git directory.
    pub fn described_indexes(&self, deviation: &Deviation) -> Result<Vec<PathBuf>> {
        Ok(self
            .described(deviation)?
            .iter()
            .filter_map(|(part, _)| Some(part.index().strip_prefix(self.git_dir()).ok()?.into()))
            .collect())
    }

    fn described<'a>(&self, deviation: &'a Deviation) -> Result<Vec<(Self, &'a IndexChanges)>> {
        let changes = |part: Self| {
            deviation.indexes.iter().find(|changes| changes.of == part.place()).map(|changes| (part, changes))
        };
        Ok(self.with_submodules()?.into_iter().filter_map(changes).collect())
    }

    /// For a worktree that no sandbox has touched.
    pub fn restage(&self, deviation: &Deviation) -> Result<()> {
        for (part, changes) in self.described(deviation)? {
            if !changes.added.is_empty() || !changes.removed.is_empty() {
                let mut index = Index::open_ext(&part.index(), part.format()?)?;
                changes.apply(&mut index)?;
                index.write()?;
            }
        }
        Ok(())
    }

    /// For a copy of a worktree that had this deviation: spares git and the survey reading every other file.
    pub fn trust_unchanged(&self, deviation: &Deviation) -> Result<()> {
        let changed: BTreeSet<_> = deviation.paths().collect();
        for (part, _) in self.described(deviation)? {
            let (format, files, place) = (part.format()?, part.files(), part.place());
            let refreshed = |mut bytes: Vec<u8>| -> Result<_> {
                let stat = |entry: &Entry| {
                    let path = path_from(&entry.path);
                    let is_unchanged = !place.join(&path).ancestors().any(|path| changed.contains(path));
                    Some((
                        entry.offset,
                        StatWords::of(&rustix::fs::lstat(files.join(path)).ok().filter(|_| is_unchanged)?),
                    ))
                };
                let stats: Vec<_> = index::parse(&bytes, format)?.iter().filter_map(stat).collect();
                index::restat(&mut bytes, stats, format);
                Ok(bytes)
            };
            let (before, now) =
                (fs::read(part.baseline())?.split_off(index::id_width(format)), fs::read(part.index())?);
            let is_untouched = before == now;
            let before = refreshed(before)?;
            part.save_baseline(oid(&part.basis()?)?, &before)?;
            fs::write(part.index(), if is_untouched { before } else { refreshed(now)? })?;
        }
        Ok(())
    }

    /// Corrects the two absolute paths in a git directory, for sandboxes that see the slot elsewhere.
    pub fn relocate(&self, from: &Path, to: &Path) -> Result<()> {
        let url =
            |slot: &Path| format!("url = {}", quoted(&Self::mirror_link(slot).to_string_lossy()).trim_end_matches('"'));
        let link =
            |slot: &Path| format!("{}\n", Self::new(slot.into(), self.mirror.clone()).files().join(".git").display());
        let configs =
            self.with_submodules()?.into_iter().map(|part| (part.git_dir().join("config"), url(from), url(to)));
        for (file, old, new) in configs.chain([(self.registration().join("gitdir"), link(from), link(to))]) {
            if from != to
                && !self.is_linked(&file)
                && let Ok(Some(text)) = present(fs::read_to_string(&file))
            {
                // It may be read-only.
                fs::remove_file(&file).and_then(|()| fs::write(file, text.replacen(&old, &new, 1)))?;
            }
        }
        Ok(())
    }
}
