//! Compares a worktree with a commit, trusting neither its config, nor `info/exclude`, nor its index's flags.
//!
//! The commit's files are those of the keeper's baseline, plus the difference since. A file whose stat data is
//! still the baseline's need not be read.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use git2::{Index, ObjectFormat, Oid, Repository};

use super::difference::{self, Change, file_name};
use super::index::{self, Entry};
use super::lfs::Pointer;
use super::walk::{Stray, Walk};
use super::{Error, Result, Worktree, ignore, path_from, threads_for};
use crate::files::present;

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// Modified, missing, staged and untracked paths, sorted.
    pub changed: Vec<PathBuf>,
    /// Untracked paths that committed rules ignore. A directory stands for all that is in it.
    pub ignored: Vec<PathBuf>,
    /// There is a `.gitattributes` or `.gitignore` that the commit does not have.
    pub foreign_rules: bool,
    pub sparse: bool,
    /// The submodules that the keeper checked out, and that are still in their place.
    pub submodules: Vec<Worktree>,
    /// Large files whose content is what their pointer says.
    pub large_files: Vec<Pointer>,
}

impl Worktree {
    /// Records an index that the keeper has just written for `commit`.
    pub(super) fn save_baseline(&self, commit: Oid, index: &[u8]) -> Result<()> {
        Ok(fs::write(self.baseline(), [commit.as_bytes(), index].concat())?)
    }

    /// Call it confined.
    pub(super) fn survey(&self, repository: &Repository, commit: Oid) -> Result<Survey> {
        self.survey_with(repository, commit, |_| Ok(()))
    }

    /// Also shows `intact` each tracked file that is on disk as a checkout would leave it.
    pub(super) fn survey_with(
        &self,
        repository: &Repository,
        commit: Oid,
        mut intact: impl FnMut(&Entry) -> Result<()>,
    ) -> Result<Survey> {
        let format = commit.object_format();
        let baseline = present(fs::read(self.baseline()))?.unwrap_or_default();
        let known = baseline.split_at_checked(index::id_width(format)).and_then(|(commit, index)| {
            // A power loss can leave it damaged, which only makes this slower.
            Some((Oid::from_bytes(commit).ok()?, index::parse(index, format).ok()?))
        });
        let (since, known) = known.unzip();
        let difference = difference::between(repository, since, commit)?;
        let tracked = patched(known.unwrap_or_default(), &difference);

        // A pool of its own: its threads inherit this thread's confinement, and must not outlive it.
        let pool = threads_for(tracked.len())?;
        let written = present(self.baseline().metadata())?.map(|file| (file.mtime() as u32, file.mtime_nsec() as u32));
        let walk = Walk::new(self.files(), format, written.unwrap_or_default())?;
        let (staged, strays) = pool.join(|| self.compare_index(format, &tracked), || walk.visit(&[], &tracked));
        let (Staged { mut changed, skipped }, mut strays) = (staged?, strays?);
        strays.sort_by(|a, b| a.0.cmp(&b.0));
        let is_stray = |entry: &&Entry| strays.binary_search_by(|(path, _)| path[..].cmp(&entry.path)).is_ok();
        tracked.iter().filter(|entry| !is_stray(entry)).try_for_each(&mut intact)?;

        let is_rules = |path: &[u8]| matches!(file_name(path), b".gitattributes" | b".gitignore");
        let foreign_rules = strays.iter().any(|(path, stray)| is_rules(path) && !matches!(stray, Stray::Missing));
        let may_convert = !foreign_rules && tracked.iter().any(|entry| entry.path.ends_with(b".gitattributes"));
        let (mut differing, mut untracked, mut submodules, mut large_files) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (path, stray) in strays {
            match stray {
                Stray::Differs(blob)
                    if let Some(pointer) = Pointer::in_blob(repository, blob)?
                        && pointer.describes(&self.files().join(path_from(&path)))? =>
                {
                    large_files.push(pointer);
                }
                Stray::Submodule(commit) if let Some(submodule) = self.submodule_at(&path_from(&path))? => {
                    let inner = submodule.open()?;
                    if inner.refname_to_id("HEAD")? != commit || !submodule.survey(&inner, commit)?.changed.is_empty() {
                        changed.push(path);
                    }
                    submodules.push(submodule);
                }
                Stray::Differs(blob) if may_convert => differing.push((path, blob)),
                Stray::Missing if skipped.binary_search(&path).is_ok() => {}
                Stray::Differs(_) | Stray::Submodule(_) | Stray::Changed | Stray::Missing => changed.push(path),
                Stray::Untracked { is_dir } => untracked.push((path, is_dir)),
            }
        }
        changed.extend(self.still_differing(differing)?);
        let ignored = ignore::sort_untracked(repository, &self.files(), untracked, &tracked, &mut changed)?;
        changed.sort();
        changed.dedup();
        Ok(Survey {
            changed: changed.iter().map(|path| path_from(path)).collect(),
            ignored,
            foreign_rules,
            sparse: !skipped.is_empty(),
            submodules,
            large_files,
        })
    }

    fn compare_index(&self, format: ObjectFormat, tracked: &[Entry]) -> Result<Staged> {
        let bytes = present(fs::read(self.index()))?.ok_or_else(|| Error::Suspect("the index is gone".into()))?;
        let (mut staged, mut tracked) = (Staged::default(), tracked.iter().peekable());
        index::scan(&bytes, format, |entry| {
            while let Some(unindexed) = tracked.next_if(|next| next.path < entry.path) {
                staged.changed.push(unindexed.path.to_vec());
            }
            let committed = tracked.next_if(|next| next.path == entry.path);
            if entry.conflicted
                || committed.is_none_or(|committed| (committed.id, committed.mode) != (entry.id, entry.mode))
            {
                staged.changed.push(entry.path.into());
            } else if entry.skip_worktree {
                staged.skipped.push(entry.path.into());
            }
        })?;
        staged.changed.extend(tracked.map(|unindexed| unindexed.path.to_vec()));
        Ok(staged)
    }

    /// The mirror, whose settings can be trusted, seeing this worktree's `.gitattributes`.
    pub(super) fn attributes(&self) -> Result<Repository> {
        let mut repository = self.mirror.repository()?;
        repository.set_workdir(&self.files(), false)?;
        repository.set_index(&mut Index::new_ext(repository.object_format())?)?;
        Ok(repository)
    }

    /// Hashes files as `git add` would under the commit's own `.gitattributes`.
    fn still_differing(&self, files: Vec<(Vec<u8>, Oid)>) -> Result<Vec<Vec<u8>>> {
        const LARGEST_TEXT: u64 = 64 << 20;
        let mut differing = Vec::new();
        if files.is_empty() {
            return Ok(differing);
        }
        let converter = self.attributes()?;
        let odb = converter.odb()?;
        let scratch = odb.add_new_mempack_backend(1000)?;
        for (path, blob) in files {
            let file = self.files().join(path_from(&path));
            let is_same =
                || Ok::<_, Error>(converter.blob_path(&file)? == blob || self.is_reencoded(&converter, &path, blob)?);
            if file.metadata()?.len() > LARGEST_TEXT || !is_same()? {
                differing.push(path);
            }
            scratch.reset()?;
        }
        Ok(differing)
    }

    /// Git2 knows nothing of the `working-tree-encoding` attribute.
    fn is_reencoded(&self, converter: &Repository, path: &[u8], blob: Oid) -> Result<bool> {
        let path = path_from(path);
        let attribute = |name| converter.get_attr(&path, name, git2::AttrCheckFlags::FILE_THEN_INDEX);
        let label = attribute("working-tree-encoding")?.map(|label| label.trim_end_matches("-BOM"));
        let Some(encoding) = label.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes())) else {
            return Ok(false);
        };
        let bytes = fs::read(self.files().join(&path))?;
        let (text, _, malformed) = encoding.decode(&bytes);
        let text = if attribute("eol")? == Some("crlf") { text.replace("\r\n", "\n").into() } else { text };
        let objects = self.objects()?;
        Ok(!malformed && objects.find_blob(blob)?.content() == text.as_bytes())
    }
}

#[derive(Default)]
struct Staged {
    changed: Vec<Vec<u8>>,
    /// Left out by a sparse checkout; sorted, as the index is.
    skipped: Vec<Vec<u8>>,
}

fn patched<'a>(mut entries: Vec<Entry<'a>>, difference: &'a [Change]) -> Vec<Entry<'a>> {
    if !difference.is_empty() {
        entries.retain(|entry| difference.binary_search_by(|change| change.path[..].cmp(&entry.path)).is_err());
        entries.extend(difference.iter().filter_map(|Change { path, now, .. }| {
            let (mode, id) = now.as_ref()?;
            Some(Entry {
                path: path.into(),
                mode: *mode,
                id: id.as_bytes(),
                stat: None,
                conflicted: false,
                skip_worktree: false,
                flags: (0, 0),
                offset: 0,
            })
        }));
        entries.sort_by(|a, b| a.path.cmp(&b.path));
    }
    entries
}
