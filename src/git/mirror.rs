//! A shard's bare copy of the remote, which also keeps the branches of deleted workspaces. It never loses an object.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags};
use tokio::sync::RwLock;
use tokio::task::block_in_place;

use super::program::Git;
use super::{Result, Worktree, commit_id, difference, found, is_ancestor, oid, remove_locks};
use crate::api::{BranchName, CommitId, names};
use crate::files::present;

/// How a `baseRef` names a kept branch.
pub const KEPT_PREFIX: &str = "refs/coppice/kept/";
const NO_DEFAULT_BRANCH: &str = "refs/heads/coppice/no-default-branch";
const MAX_PACKS: usize = 50;

#[derive(Clone, Debug)]
pub struct Mirror {
    path: PathBuf,
    /// Shared by every git that is writing a pack.
    pub(super) packing: Arc<RwLock<()>>,
}

/// The remote's branches and tags, as the mirror has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub default_branch: Option<BranchName>,
    pub refs: BTreeMap<String, CommitId>,
}

impl Listing {
    pub fn branch(&self, branch: &BranchName) -> Option<&CommitId> {
        self.refs.get(&branch.full_ref())
    }

    pub fn default_tip(&self) -> Option<&CommitId> {
        self.branch(self.default_branch.as_ref()?)
    }
}

/// The digest lets `a` and `a/b` be kept side by side.
fn kept_ref(branch: &BranchName) -> String {
    format!("{KEPT_PREFIX}{}/{branch}", names::digest([branch.as_str()]))
}

pub(super) fn fetched_ref(commit: &CommitId) -> String {
    format!("refs/coppice/fetched/{commit}")
}

impl Mirror {
    /// Only for the holder of the volume's lock, since it mends what a crash or a power loss left behind.
    pub fn open(path: PathBuf) -> Result<Self> {
        fs::create_dir_all(&path)?;
        remove_locks(&path)?;
        let mirror = Self { path, packing: Arc::default() };
        mirror.remove_partial_packs()?;
        for dir in super::backup::git_dirs(&mirror.path)? {
            Self { path: mirror.path.join(dir), ..mirror.clone() }.mend_torn_basics()?;
        }
        Ok(mirror)
    }

    /// Git flushes objects and refs but not these two, so a power loss can leave them empty.
    fn mend_torn_basics(&self) -> Result<()> {
        let is_torn = |name| {
            self.exists() && fs::read(self.path.join(name)).unwrap_or_default().first().is_none_or(|byte| *byte == 0)
        };
        if is_torn("HEAD") {
            fs::write(self.path.join("HEAD"), format!("ref: {NO_DEFAULT_BRANCH}\n"))?;
        }
        if is_torn("config") {
            let is_sha256 = self.pack_files()?.any(|pack| pack.file_name().len() > "pack-".len() + 64);
            fs::write(self.path.join("config"), super::worktree::format_config(is_sha256, true))?;
        }
        Ok(())
    }

    /// The mirror of a submodule's remote. It lies within this one, which sandboxes have mounted.
    pub fn of_submodule(&self, url: &str) -> Self {
        Self { path: self.path.join(Self::place_of(url)), packing: self.packing.clone() }
    }

    pub(super) fn place_of(submodule_url: &str) -> PathBuf {
        Path::new("modules").join(names::digest([submodule_url]))
    }

    /// Whether a file among the objects is one that git is still writing, and may take away at any moment.
    pub fn is_partial(file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with(b"tmp_") || name.starts_with(b".tmp")
    }

    /// The size of the pack that is arriving, if one is.
    pub fn incoming_bytes(&self) -> Option<u64> {
        let partial =
            self.pack_files().ok()?.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"tmp_pack"));
        partial.filter_map(|file| Some(file.metadata().ok()?.len())).max()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs a git that writes a pack. One that fails leaves its part behind, and nothing else would ever remove that.
    pub(super) async fn pack_with(&self, git: Git) -> Result<()> {
        let packing = self.packing.read().await;
        let outcome = git.run().await;
        drop(packing);
        if let Ok(_alone) = self.packing.try_write() {
            block_in_place(|| self.remove_partial_packs())?;
        }
        outcome.map(drop)
    }

    fn pack_files(&self) -> Result<impl Iterator<Item = fs::DirEntry>> {
        Ok(present(fs::read_dir(self.path.join("objects/pack")))?.into_iter().flatten().flatten())
    }

    fn remove_partial_packs(&self) -> Result<()> {
        let mut partial = self.pack_files()?.filter(|file| Self::is_partial(&file.path()));
        Ok(partial.try_for_each(|file| present(fs::remove_file(file.path())).map(drop))?)
    }

    /// Git writes `objects` last.
    pub(super) fn exists(&self) -> bool {
        self.path.join("objects/info").exists()
    }

    pub(super) fn repository(&self) -> Result<Repository> {
        // Unlike `open_bare`, this reads where a shallow remote's history ends.
        let exactly_here = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Ok(Repository::open_ext(&self.path, exactly_here, std::iter::empty::<&str>())?)
    }

    pub(super) fn set_default_branch(&self, branch: Option<&BranchName>) -> Result<()> {
        let target = branch.map_or(NO_DEFAULT_BRANCH.into(), BranchName::full_ref);
        self.repository()?.reference_symbolic("HEAD", &target, true, "")?;
        Ok(())
    }

    pub fn listing(&self) -> Result<Listing> {
        if !self.exists() {
            return Ok(Listing::default());
        }
        let mut refs = self.refs("refs/heads/*")?;
        refs.append(&mut self.refs("refs/tags/*")?);
        let repository = self.repository()?;
        let head = repository.find_reference("HEAD")?;
        let head = head.symbolic_target()?.filter(|target| refs.contains_key(*target));
        let default_branch = head.and_then(|target| target.strip_prefix("refs/heads/")?.parse().ok());
        Ok(Listing { default_branch, refs })
    }

    fn refs(&self, glob: &str) -> Result<BTreeMap<String, CommitId>> {
        let mut refs = BTreeMap::new();
        if self.exists() {
            for reference in self.repository()?.references_glob(glob)? {
                let reference = reference?;
                let name = String::from_utf8_lossy(reference.name_bytes());
                refs.extend(reference.target().map(|target| (name.into(), commit_id(target))));
            }
        }
        Ok(refs)
    }

    /// The commit behind a full ref name, or behind a full or abbreviated object ID.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        let repository = self.repository()?;
        let object = if name.starts_with("refs/") {
            repository.find_reference(name).and_then(|reference| reference.peel(ObjectType::Commit))
        } else if name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            repository.find_object_by_prefix(name, None).and_then(|object| object.peel(ObjectType::Commit))
        } else {
            return Ok(None);
        };
        match object {
            Err(error) if matches!(error.code(), ErrorCode::Ambiguous | ErrorCode::InvalidSpec | ErrorCode::Peel) => {
                Ok(None)
            }
            other => Ok(found(other)?.map(|object| commit_id(object.id()))),
        }
    }

    pub fn has(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.exists() && self.repository()?.odb()?.exists(oid(commit)?))
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        is_ancestor(&self.repository()?, oid(older)?, oid(newer)?)
    }

    /// Whether moving a worktree from one commit to the other leaves the same bytes as a fresh checkout would.
    pub fn can_advance(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        Ok(from == to
            || !difference::between(&self.repository()?, Some(oid(from)?), oid(to)?)?
                .iter()
                .any(|change| change.is_attributes() || change.is_delicate()))
    }

    /// Whether the remote has `tip` itself, or has its changes on one of `targets`, as after a squash merge.
    pub fn remote_has_changes(&self, tip: &CommitId, targets: &[&CommitId]) -> Result<bool> {
        let repository = self.repository()?;
        if targets.contains(&tip) || all_reached(&repository, [oid(tip)?], &["refs/heads/*", "refs/tags/*"], [])? {
            return Ok(true);
        }
        // The trial merges write their trees to memory only.
        let odb = repository.odb()?;
        odb.add_new_mempack_backend(1000)?;
        let tip = repository.find_commit(oid(tip)?)?;
        for target in targets {
            let target = repository.find_commit(oid(target)?)?;
            // A branch whose commits cancel out merges into anything, yet nobody has those commits.
            let Some(base) = found(repository.merge_base(tip.id(), target.id()))? else { continue };
            if repository.find_commit(base)?.tree_id() == tip.tree_id() {
                continue;
            }
            let mut merged = repository.merge_commits(&target, &tip, None)?;
            if !merged.has_conflicts() && merged.write_tree_to(&repository)? == target.tree_id() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn kept(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        if self.exists() { self.resolve(&kept_ref(branch)) } else { Ok(None) }
    }

    pub(super) fn kept_tips(&self) -> Result<Vec<CommitId>> {
        Ok(self.refs(&format!("{KEPT_PREFIX}*"))?.into_values().collect())
    }

    pub fn kept_branches(&self) -> Result<Vec<BranchName>> {
        let refs = self.refs(&format!("{KEPT_PREFIX}*"))?;
        Ok(refs.keys().filter_map(|name| name.strip_prefix(KEPT_PREFIX)?.split_once('/')?.1.parse().ok()).collect())
    }

    /// Goes through the git program, which makes the ref durable.
    pub async fn keep(&self, branch: &BranchName, tip: &CommitId) -> Result<()> {
        crate::fault::point();
        Git::new(&self.path)
            .args(["update-ref", &kept_ref(branch), tip.as_str()])
            .run()
            .await
            .map(|_| crate::fault::point())
    }

    /// Copies `tip` and its history out of a slot. Git hashes and checks every object again.
    pub async fn import(&self, worktree: &Worktree, tip: &CommitId) -> Result<()> {
        let pack = block_in_place(|| -> Result<Option<File>> {
            if self.has(tip)? {
                return Ok(None);
            }
            let mut pack = tempfile::tempfile_in(&self.path)?;
            worktree.write_pack(tip, &mut pack)?;
            pack.rewind()?;
            Ok(Some(pack))
        })?;
        if let Some(pack) = pack {
            self.pack_with(Git::new(&self.path).args(["index-pack", "--stdin", "--strict"]).stdin(pack)).await?;
        }
        self.import_submodules(worktree, tip).await;
        let _packing = self.packing.read().await;
        block_in_place(|| self.import_lfs(worktree))
    }

    /// Merges small packs once there are many. A geometric repack ignores reachability, so it drops nothing.
    pub async fn consolidate(&self) -> Result<()> {
        for module in present(fs::read_dir(self.path.join("modules")))?.into_iter().flatten() {
            Box::pin(Self { path: module?.path(), packing: self.packing.clone() }.consolidate()).await?;
        }
        if self
            .pack_files()?
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "pack"))
            .count()
            > MAX_PACKS
        {
            self.pack_with(
                Git::new(&self.path).args(["repack", "--quiet", "--geometric=2", "-d", "-n"]).low_priority(true),
            )
            .await?;
            Git::new(&self.path).args(["pack-refs", "--all"]).run().await?;
        }
        Ok(())
    }
}

/// Whether every one of `commits` is reachable from a ref that matches `globs`, or from one of `others`.
pub(super) fn all_reached(
    repository: &Repository,
    commits: impl IntoIterator<Item = Oid>,
    globs: &[&str],
    others: impl IntoIterator<Item = Oid>,
) -> Result<bool> {
    let mut walk = repository.revwalk()?;
    commits.into_iter().try_for_each(|commit| walk.push(commit))?;
    globs.iter().try_for_each(|glob| walk.hide_glob(glob))?;
    others.into_iter().try_for_each(|commit| walk.hide(commit))?;
    Ok(walk.next().transpose()?.is_none())
}
