//! Large files. The git-lfs program only moves objects between the mirror and the remote; the rest is done here.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::{AttrCheckFlags, ObjectType, Oid, Repository};
use gix_ignore::glob::pattern::Case;
use sha2::{Digest, Sha256};

use super::index::{self, EXECUTABLE, FILE, StatWords};
use super::{Mirror, Result, Worktree, difference, oid, path_from};
use crate::api::CommitId;
use crate::files::present;

const HEADER: &str = "version https://git-lfs.github.com/spec/v1\n";
/// The header, a hash, and a size of 1 to 20 digits, with a little to spare for line ends.
const POINTER_BYTES: RangeInclusive<usize> = 124..=150;

/// What a commit has in place of a large file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pointer {
    pub sha256: String,
    size: u64,
}

impl Pointer {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (sha256, size) =
            str::from_utf8(bytes).ok()?.strip_prefix(HEADER)?.strip_prefix("oid sha256:")?.split_once("\nsize ")?;
        let sha256 = hex::encode(hex::decode(sha256).ok().filter(|hash| hash.len() == 32)?);
        Some(Self { sha256, size: size.trim_end().parse().ok()? })
    }

    pub fn in_blob(repository: &Repository, blob: Oid) -> Result<Option<Self>> {
        if !POINTER_BYTES.contains(&repository.odb()?.read_header(blob)?.0) {
            return Ok(None);
        }
        Ok(Self::parse(repository.find_blob(blob)?.content()))
    }

    pub fn of(mut content: impl Read) -> io::Result<Self> {
        let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
        while let read @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..read]);
            size += read as u64;
        }
        Ok(Self { sha256: hex::encode(hash.finalize()), size })
    }

    pub fn describes(&self, file: &Path) -> io::Result<bool> {
        Ok(file.metadata()?.len() == self.size && Self::of(File::open(file)?)? == *self)
    }

    pub fn path_in(&self, git_dir: &Path) -> PathBuf {
        git_dir.join("lfs/objects").join(&self.sha256[..2]).join(&self.sha256[2..4]).join(&self.sha256)
    }

    fn text(&self) -> String {
        format!("{HEADER}oid sha256:{}\nsize {}\n", self.sha256, self.size)
    }
}

impl Mirror {
    pub fn uses_lfs(&self, commit: &CommitId) -> Result<bool> {
        let repository = self.repository()?;
        for change in
            difference::between(&repository, None, oid(commit)?)?.iter().filter(|change| change.is_attributes())
        {
            let blob = change.now.and_then(|(_, blob)| repository.find_blob(blob).ok());
            if blob.is_some_and(|blob| String::from_utf8_lossy(blob.content()).contains("filter=lfs")) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The objects that the mirror has for those of `tips` and their ancestors that no branch of the remote reaches.
    pub(super) fn unpushed_large_files(&self, tips: &[CommitId]) -> Result<Vec<Pointer>> {
        if !self.path().join("lfs/objects").exists() {
            return Ok(Vec::new());
        }
        let (repository, mut pointers) = (self.repository()?, BTreeSet::new());
        let mut commits = repository.revwalk()?;
        tips.iter().try_for_each(|tip| Ok::<_, super::Error>(commits.push(oid(tip)?)?))?;
        commits.hide_glob("refs/heads/*")?;
        for commit in commits {
            let commit = repository.find_commit(commit?)?;
            let changes = difference::between(&repository, commit.parent_ids().next(), commit.id())?;
            for (_, blob) in
                changes.iter().filter_map(|change| change.now).filter(|(mode, _)| [FILE, EXECUTABLE].contains(mode))
            {
                pointers.extend(Pointer::in_blob(&repository, blob)?);
            }
        }
        Ok(pointers.into_iter().filter(|pointer| pointer.path_in(self.path()).exists()).collect())
    }

    /// Copies in the slot's objects whose pointers the mirror has, and hashes each again.
    pub(super) fn import_lfs(&self, worktree: &Worktree) -> Result<()> {
        let store = worktree.git_dir().join("lfs/objects");
        if !store.exists() {
            return Ok(());
        }
        let repository = self.repository()?;
        let files = worktree.reading(|| {
            let entries = walkdir::WalkDir::new(&store).min_depth(3).max_depth(3).into_iter().flatten();
            Ok(entries
                .filter(|entry| entry.file_type().is_file())
                .map(walkdir::DirEntry::into_path)
                .collect::<Vec<_>>())
        })?;
        for file in files {
            let claimed = Pointer {
                sha256: file.file_name().unwrap_or_default().to_string_lossy().into(),
                size: file.metadata()?.len(),
            };
            let blob = Oid::hash_object_ext(ObjectType::Blob, claimed.text().as_bytes(), repository.object_format())?;
            let Some(claimed) = Pointer::parse(claimed.text().as_bytes()) else { continue };
            let target = claimed.path_in(self.path());
            if !target.exists() && repository.odb()?.exists(blob) {
                let mut copy = tempfile::Builder::new().prefix("tmp_").tempfile_in(self.path().join("objects/pack"))?;
                io::copy(&mut worktree.reading(|| Ok(File::open(&file)?))?, &mut copy)?;
                if claimed.describes(copy.path())? {
                    copy.as_file().sync_all()?;
                    fs::create_dir_all(target.parent().unwrap_or(&target))?;
                    copy.persist(target).map_err(io::Error::from)?;
                }
            }
        }
        Ok(())
    }
}

impl Worktree {
    /// Replaces the pointers that `include` allows with their content, in a worktree that has no work in it.
    /// Returns the new index.
    pub(super) fn fill_pointers(&self, include: &[String]) -> Result<Vec<u8>> {
        let (attributes, index_path) = (self.attributes()?, self.index());
        let (format, mut bytes) = (attributes.object_format(), fs::read(&index_path)?);
        let wanted = gix_ignore::Search::from_overrides(include, Default::default());
        let is_included = |path: &Path| {
            let matches = |part: &Path| {
                wanted.pattern_matching_relative_path(
                    part.as_os_str().as_bytes().into(),
                    Some(part != path),
                    Case::Sensitive,
                )
            };
            include.is_empty() || path.ancestors().filter(|part| !part.is_empty()).any(|part| matches(part).is_some())
        };

        let mut filled = Vec::new();
        for entry in index::parse(&bytes, format)? {
            let size = entry.stat.map_or(0, |stat| stat.size as usize);
            if entry.skip_worktree
                || ![FILE, EXECUTABLE].contains(&entry.mode)
                || size != 0 && !POINTER_BYTES.contains(&size)
            {
                continue;
            }
            let path = path_from(&entry.path);
            let file = self.files().join(&path);
            let mut start = Vec::new();
            File::open(&file)?.take(*POINTER_BYTES.end() as u64).read_to_end(&mut start)?;
            let Some(pointer) = Pointer::parse(&start).filter(|_| is_included(&path)) else { continue };
            if attributes.get_attr(&path, "filter", AttrCheckFlags::FILE_THEN_INDEX)? == Some("lfs")
                && let Some(mut object) = present(File::open(pointer.path_in(self.mirror.path())))?
            {
                let mut content = File::create(&file)?;
                io::copy(&mut object, &mut content)?;
                // Git would run the filter on a file that is as young as the index.
                content.set_modified(SystemTime::now() - Duration::from_secs(2))?;
                filled.push((entry.offset, StatWords::of(&rustix::fs::fstat(&content).map_err(io::Error::from)?)));
            }
        }
        index::restat(&mut bytes, filled, format);
        fs::write(index_path, &bytes)?;
        Ok(bytes)
    }

    /// For a worktree that no sandbox has touched.
    pub fn fill_large_files(&self, commit: &CommitId, include: &[String]) -> Result<()> {
        // Confined all the same, since a malformed tree can leave a link where a file should be.
        self.save_baseline(oid(commit)?, &self.writing(|| self.fill_pointers(include))?)
    }

    /// Whether a file of the git directory is git-lfs's own, or an object that the mirror has too.
    pub(super) fn is_lfs_plumbing(&self, path: &Path) -> bool {
        let file = self.git_dir().join(path);
        let hook = || {
            let is_small = file.symlink_metadata().is_ok_and(|stat| stat.is_file() && stat.len() < 512);
            let script = is_small.then(|| fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
            let call = format!("git lfs {} \"$@\"", path.file_name().unwrap_or_default().display());
            matches!(script.lines().collect::<Vec<_>>()[..], ["#!/bin/sh", check, last] if check.starts_with("command -v git-lfs") && last == call)
        };
        match path.iter().next().and_then(|first| first.to_str()) {
            Some("lfs") => !path.starts_with("lfs/objects") || self.mirror.path().join(path).exists(),
            Some("hooks") => hook(),
            _ => false,
        }
    }
}
