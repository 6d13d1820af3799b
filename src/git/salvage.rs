//! Finds what exists only in one slot, and takes commits out of it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};

use super::index::{SUBMODULE, id_width};
use super::lfs::Pointer;
use super::mirror::all_reached;
use super::survey::Survey;
use super::worktree::REGISTRATION;
use super::{Error, Result, Worktree, bookkeeping, facts, found, oid, path_from};
use crate::api::CommitId;
use crate::files::present;

/// A worktree's contents, sorted by whether they can be had again.
#[derive(Debug)]
pub struct Contents {
    pub head: CommitId,
    /// Files whose bytes are exactly their blob in `head`. Not listed when the whole slot can go.
    pub tracked: Vec<PathBuf>,
    /// Files that committed rules ignore, other than those of nested repositories.
    pub ignored: Vec<PathBuf>,
    /// Something else, in the files or in the git directory, exists only here.
    pub unique: bool,
}

impl Worktree {
    /// `given` are commits that came from the remote. `held` are commits that need a home, though no ref names them.
    pub fn contents(&self, given: &[CommitId], held: &[CommitId]) -> Result<Contents> {
        self.reading(|| self.take_stock(given, held))
    }

    fn take_stock(&self, given: &[CommitId], held: &[CommitId]) -> Result<Contents> {
        if let Some(why) = self.unregistered()? {
            return Err(Error::Suspect(why.into()));
        }
        let repository = self.open()?;
        let head = facts::head(&repository)?;
        let head = head.commit().ok_or_else(|| Error::Suspect("HEAD has no commit".into()))?;
        let (odb, files, mut tracked) = (repository.odb()?, self.files(), Vec::new());
        let survey = self.survey_with(&repository, oid(head)?, |intact| {
            tracked.extend(
                (intact.mode != SUBMODULE)
                    .then(|| Ok::<_, Error>((path_from(&intact.path), Oid::from_bytes(intact.id)?)))
                    .transpose()?,
            );
            Ok(())
        })?;
        // A file that a checkout converted is not its blob's size, and could not be rebuilt from the blob alone.
        let is_verbatim = |(path, blob): &(PathBuf, Oid)| {
            let sizes = odb.read_header(*blob).ok().zip(files.join(path).symlink_metadata().ok());
            sizes.is_some_and(|((size, _), file)| size as u64 == file.len())
                && matches!(Pointer::in_blob(&repository, *blob), Ok(None))
        };
        let (mut ignored, nested) = self.expand_ignored(&survey)?;
        let mut submodule_has_work = false;
        for submodule in &survey.submodules {
            let (place, inner) = (
                submodule.files(),
                submodule.take_stock(submodule.placement.as_ref().map(|it| it.commit.clone()).as_slice(), &[])?,
            );
            ignored.extend(inner.ignored.iter().map(|path| place.trim_prefix(&files).join(path)));
            submodule_has_work |= inner.unique;
        }
        let unique = !nested.is_empty()
            || submodule_has_work
            || !survey.changed.is_empty()
            || survey.large_files.iter().any(|pointer| !pointer.path_in(self.mirror.path()).exists())
            || self.has_foreign_files(&survey.submodules)?
            || self.has_own_history(&repository, given, held)?;
        tracked.retain(|file| (unique || !ignored.is_empty()) && is_verbatim(file));
        Ok(Contents {
            head: head.clone(),
            tracked: tracked.into_iter().map(|(path, _)| path).collect(),
            ignored,
            unique,
        })
    }

    /// Removes files, and then the directories that this leaves empty.
    pub fn remove_files(&self, paths: &[PathBuf]) -> Result<()> {
        let files = self.files();
        self.writing(|| {
            let mut dirs = BTreeSet::new();
            for path in paths {
                present(fs::remove_file(files.join(path)))?;
                dirs.extend(path.ancestors().skip(1).filter(|dir| !dir.is_empty()));
            }
            for dir in dirs.iter().rev() {
                // Fails where something is left, as it should.
                fs::remove_dir(files.join(dir)).ok();
            }
            Ok(())
        })
    }

    /// Packs what `tip` has beyond the mirror. Needs only the objects, so it works where refs or config are ruined.
    pub(super) fn write_pack(&self, tip: &CommitId, pack: &mut File) -> Result<()> {
        self.reading(|| {
            let (repository, mirror) = (self.objects()?, self.mirror.repository()?);
            let shared = mirror.odb()?;
            let mut walk = repository.revwalk()?;
            walk.push(oid(tip)?)?;
            let (mut pending, mut visited) = (vec![oid(tip)?], BTreeSet::new());
            while let Some(commit) = pending.pop() {
                if shared.exists(commit) {
                    walk.hide(commit)?;
                } else if visited.insert(commit) {
                    pending.extend(repository.find_commit(commit)?.parent_ids());
                }
            }
            let mut builder = repository.packbuilder()?;
            builder.insert_walk(&mut walk)?;
            let mut written = Ok(());
            let packed = builder.foreach(|chunk| {
                written = pack.write_all(chunk);
                written.is_ok()
            });
            written?;
            Ok(packed?)
        })
    }

    /// The mirror, seeing this slot's objects as well.
    pub(super) fn objects(&self) -> Result<Repository> {
        self.vet()?;
        let repository = self.mirror.repository()?;
        repository.odb()?.add_disk_alternate(&self.git_dir().join("objects").to_string_lossy())?;
        Ok(repository)
    }

    /// Lists ignored files one by one, and then the nested repositories that it passed over among them.
    pub(super) fn expand_ignored(&self, survey: &Survey) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let files = self.files();
        let is_repository = |dir: &Path| {
            dir.join(".git").symlink_metadata().is_ok() || dir.join("HEAD").is_file() && dir.join("objects").is_dir()
        };
        let within_one =
            |path: &Path| path.ancestors().skip(1).any(|dir| !dir.is_empty() && is_repository(&files.join(dir)));
        let (mut pending, mut nested): (Vec<_>, Vec<_>) =
            survey.ignored.iter().cloned().partition(|path| !within_one(path));
        let mut ignored = Vec::new();
        while let Some(path) = pending.pop() {
            let full = files.join(&path);
            if !full.symlink_metadata()?.is_dir() {
                ignored.push(path);
            } else if is_repository(&full) {
                nested.push(path);
            } else {
                for entry in fs::read_dir(full)? {
                    pending.push(path.join(entry?.file_name()));
                }
            }
        }
        // No rule ignores a file that was added by force.
        let staged: BTreeSet<_> = survey.changed.iter().collect();
        ignored.retain(|path| !staged.contains(path));
        Ok((ignored, nested))
    }

    /// Whether the git directory has more than plain bookkeeping: hooks, new LFS objects, a paused operation.
    fn has_foreign_files(&self, submodules: &[Self]) -> Result<bool> {
        const PLAIN: [&str; 20] = [
            "HEAD",
            "ORIG_HEAD",
            "FETCH_HEAD",
            "REBASE_HEAD",
            "AUTO_MERGE",
            "COMMIT_EDITMSG",
            "MERGE_RR",
            "config",
            "config.worktree",
            "commondir",
            "gitdir",
            "locked",
            "index",
            "packed-refs",
            "refs",
            "logs",
            "objects",
            "info",
            "gc.log",
            "shallow",
        ];
        let git_dir = self.git_dir();
        let looked_at: Vec<_> = submodules.iter().map(Self::git_dir).collect();
        for entry in bookkeeping(&git_dir) {
            let entry = entry?;
            let path = entry.path().trim_prefix(&git_dir);
            let path = path.trim_prefix(REGISTRATION);
            let is_plain = PLAIN.iter().any(|plain| path.starts_with(plain))
                || looked_at.iter().any(|dir| entry.path().starts_with(dir));
            if !entry.file_type().is_dir() && !is_plain && !self.is_lfs_plumbing(path) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether there is an object that the mirror lacks, or a commit that none of the mirror's refs reaches.
    fn has_own_history(&self, repository: &Repository, given: &[CommitId], held: &[CommitId]) -> Result<bool> {
        let mirror = self.mirror.repository()?;
        let shared = mirror.odb()?;
        let mut objects = self.own_objects(&mirror)?;
        objects.extend(self.logged_objects()?);
        objects.extend(held.iter().map(oid).collect::<Result<Vec<_>>>()?);
        objects.insert(repository.refname_to_id("HEAD")?);
        for reference in repository.references()? {
            let reference = reference?;
            objects.extend(reference.target().filter(|_| !reference.is_remote()));
        }

        let mut commits = Vec::new();
        for object in objects {
            match found(shared.read_header(object))? {
                Some((_, ObjectType::Commit)) => commits.push(object),
                Some(_) => {}
                None => return Ok(true),
            }
        }
        let given = given.iter().map(oid).collect::<Result<Vec<_>>>()?;
        if commits.iter().all(|commit| given.contains(commit)) {
            return Ok(false);
        }
        Ok(!all_reached(&mirror, commits, &["refs/*"], given.into_iter().filter(|commit| shared.exists(*commit)))?)
    }

    /// Reads file names and pack indexes, since git2 would list the mirror's objects along with the slot's.
    fn own_objects(&self, mirror: &Repository) -> Result<BTreeSet<Oid>> {
        const NAMES_START: usize = 8 + 256 * 4;
        let width = id_width(mirror.object_format());
        let root = self.git_dir().join("objects");
        let mut objects = BTreeSet::new();
        for entry in walkdir::WalkDir::new(&root).min_depth(2) {
            let entry = entry?;
            let path = entry.path().trim_prefix(&root).to_string_lossy();
            if let Ok(loose) = CommitId::try_from(path.replace('/', "")) {
                objects.insert(oid(&loose)?);
            } else if path.starts_with("pack/") && path.ends_with(".idx") {
                let index = fs::read(entry.path())?;
                let count =
                    index.get(NAMES_START - 4..).and_then(<[u8]>::first_chunk).map(|count| u32::from_be_bytes(*count));
                let names = count.and_then(|count| index.get(NAMES_START..NAMES_START + count as usize * width));
                let names = names.filter(|_| index.starts_with(b"\xfftOc\0\0\0\x02"));
                for name in names.ok_or_else(|| Error::Suspect(format!("{path} is damaged")))?.chunks(width) {
                    objects.insert(Oid::from_bytes(name)?);
                }
            }
        }
        Ok(objects)
    }

    /// Everything that HEAD, a branch or the stash has ever pointed at.
    fn logged_objects(&self) -> Result<BTreeSet<Oid>> {
        let git_dir = self.git_dir();
        let (remotes, logs) =
            (git_dir.join("logs/refs/remotes"), [git_dir.join("logs"), self.registration().join("logs")]);
        let mut objects = BTreeSet::new();
        for entry in logs.iter().filter(|dir| dir.exists()).flat_map(walkdir::WalkDir::new) {
            let entry = entry?;
            if entry.file_type().is_file() && !entry.path().starts_with(&remotes) {
                let log = fs::read(entry.path())?;
                for id in String::from_utf8_lossy(&log).lines().flat_map(|line| line.split(' ').take(2)) {
                    objects.insert(oid(&id.to_owned().try_into().map_err(Error::Suspect)?)?);
                }
            }
        }
        objects.retain(|object| !object.is_zero());
        Ok(objects)
    }
}
