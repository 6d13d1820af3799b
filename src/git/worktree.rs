//! A slot's git layout: a locked, linked worktree of a private repository that borrows the mirror's objects.

use std::fmt::Write as _;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use git2::{Config, Repository};

use super::confine::confined;
use super::submodule::Placement;
use super::{Error, Listing, Mirror, Recipe, Result, bookkeeping, remove_locks};
use crate::api::{BranchName, CommitId, names};
use crate::files::{present, read_plain};

pub(super) const FILES: &str = "workspace";
pub(super) const GIT_DIR: &str = "coppice/git";
/// Within the git directory.
pub(super) const REGISTRATION: &str = "worktrees/workspace";
const ALTERNATES: &str = "../../mirror/objects";

/// A slot's worktree, or one of the submodules in it.
#[derive(Clone, Debug)]
pub struct Worktree {
    root: PathBuf,
    /// The shard's, within which those of submodules lie.
    top_mirror: Mirror,
    pub(super) mirror: Mirror,
    pub(super) placement: Option<Placement>,
}

impl Worktree {
    pub fn new(root: PathBuf, mirror: Mirror) -> Self {
        Self { root, top_mirror: mirror.clone(), mirror, placement: None }
    }

    pub(super) fn placed(&self, placement: Placement) -> Self {
        Self { mirror: self.top_mirror.of_submodule(&placement.url), placement: Some(placement), ..self.clone() }
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    pub fn files(&self) -> PathBuf {
        let top = self.root.join(FILES);
        self.placement.as_ref().map_or(top.clone(), |placement| top.join(&placement.path))
    }

    pub fn git_dir(&self) -> PathBuf {
        if self.placement.is_some() { self.registration() } else { self.root.join(GIT_DIR) }
    }

    /// Where HEAD and the index are.
    pub(super) fn registration(&self) -> PathBuf {
        let top = self.root.join(GIT_DIR).join(REGISTRATION);
        self.placement.as_ref().map_or(top.clone(), |placement| top.join(&placement.git_dir))
    }

    pub(super) fn index(&self) -> PathBuf {
        self.registration().join("index")
    }

    /// From the top worktree.
    pub(super) fn place(&self) -> PathBuf {
        self.placement.as_ref().map_or_default(|placement| placement.path.clone())
    }

    pub(super) fn with_submodules(&self) -> Result<Vec<Self>> {
        Ok([self.clone()]
            .into_iter()
            .chain(self.placements()?.into_iter().map(|placement| self.placed(placement)))
            .collect())
    }

    /// Where a slot has its mirror.
    pub fn mirror_link(slot: &Path) -> PathBuf {
        slot.join("coppice/mirror")
    }

    /// What the keeper knows of the checkout, where no sandbox can reach it.
    pub(super) fn baselines(&self) -> PathBuf {
        self.root.join("baseline")
    }

    /// The commit that was checked out, and the index that this left.
    pub(super) fn baseline(&self) -> PathBuf {
        self.baselines().join(
            self.placement
                .as_ref()
                .map_or("top".into(), |placement| names::digest([placement.path.as_os_str().as_encoded_bytes()])),
        )
    }

    /// Only the pristine worktree has one.
    pub(super) fn bale(&self) -> PathBuf {
        self.root.join("bale.v1")
    }

    fn alternates(&self) -> PathBuf {
        self.placement.as_ref().map_or(ALTERNATES.into(), Placement::alternates)
    }

    /// Lays out an empty worktree with HEAD detached at `commit`. `seen_at` is where sandboxes see the slot.
    pub(super) fn lay_out(&self, commit: &CommitId, recipe: &Recipe, seen_at: &Path) -> Result<()> {
        let (git_dir, registration) = (self.git_dir(), self.registration());
        for dir in [&self.files(), &self.baselines(), &registration, &git_dir.join("hooks"), &git_dir.join("info")] {
            fs::create_dir_all(dir)?;
        }
        let mut config = format_config(commit.is_sha256(), true)
            + &identity_config(&quoted(&Self::mirror_link(seen_at).to_string_lossy()));
        if let Some(patterns) = recipe.sparse_patterns() {
            fs::create_dir(registration.join("info"))?;
            fs::write(registration.join("info/sparse-checkout"), patterns)?;
            config += "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = true\n";
        }
        self.lay_out_repository(&config)?;
        symlink("../../../mirror", Self::mirror_link(&self.root))?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/coppice-unused\n")?;
        fs::write(registration.join("HEAD"), format!("{commit}\n"))?;
        fs::write(registration.join("commondir"), "../..\n")?;
        fs::write(registration.join("gitdir"), format!("{}\n", seen_at.join(FILES).join(".git").display()))?;
        fs::write(registration.join("locked"), "in use by Coppice\n")?;
        fs::write(self.files().join(".git"), format!("gitdir: ../{GIT_DIR}/{REGISTRATION}\n"))?;
        Ok(())
    }

    pub(super) fn lay_out_repository(&self, config: &str) -> Result<()> {
        let git_dir = self.git_dir();
        fs::create_dir_all(git_dir.join("objects/info"))?;
        fs::create_dir_all(git_dir.join("refs/remotes/origin"))?;
        fs::write(git_dir.join("objects/info/alternates"), format!("{}\n", self.alternates().display()))?;
        // Without it, git would look for the parents that a shallow remote never sent.
        present(fs::copy(self.mirror.path().join("shallow"), git_dir.join("shallow")))?;
        Ok(fs::write(git_dir.join("config"), config)?)
    }

    /// Runs a step that is meant for an untouched worktree on one that a warm sandbox's set-up may have been at.
    pub fn warily(&self, step: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        self.writing(|| self.vet().and_then(|()| step()))
    }

    pub(super) fn write_remote_refs(&self, listing: &Listing) -> Result<()> {
        let git_dir = self.git_dir();
        let mut packed = String::new();
        for (name, target) in &listing.refs {
            match name.strip_prefix("refs/heads/") {
                Some("HEAD") => Ok(()),
                Some(branch) => writeln!(packed, "{target} refs/remotes/origin/{branch}"),
                None => writeln!(packed, "{target} {name}"),
            }
            .ok();
        }
        fs::write(git_dir.join("packed-refs"), packed)?;
        if let Some(default) = &listing.default_branch {
            fs::write(git_dir.join("refs/remotes/origin/HEAD"), format!("ref: refs/remotes/origin/{default}\n"))?;
        }
        Ok(())
    }

    /// Puts a worktree that no sandbox has touched on `branch`, with the refs that a clone would have.
    pub fn attach(&self, branch: &BranchName, tip: &CommitId, upstream: Option<&str>, listing: &Listing) -> Result<()> {
        let git_dir = self.git_dir();
        self.write_remote_refs(listing)?;
        if let Some(upstream) = upstream.filter(|upstream| listing.refs.contains_key(*upstream)) {
            let (branch, upstream) = (quoted(branch.as_str()), quoted(upstream));
            let section = format!("[branch {branch}]\n\tremote = origin\n\tmerge = {upstream}\n");
            fs::File::options().append(true).open(git_dir.join("config"))?.write_all(section.as_bytes())?;
        }
        let loose = git_dir.join(branch.full_ref());
        fs::create_dir_all(loose.parent().unwrap_or(&git_dir))?;
        fs::write(loose, format!("{tip}\n"))?;
        fs::write(self.registration().join("HEAD"), format!("ref: {}\n", branch.full_ref()))?;
        Ok(())
    }

    /// Changes whenever HEAD, the recorded branch or the registration does. Cheap enough to poll.
    pub fn signature(&self, recorded: &BranchName) -> u64 {
        let git_dir = self.git_dir();
        let mut hash = DefaultHasher::new();
        for path in [
            self.files().join(".git"),
            self.registration().join("HEAD"),
            self.registration().join("gitdir"),
            git_dir.join("packed-refs"),
            git_dir.join(recorded.full_ref()),
        ] {
            let stat = path.symlink_metadata().ok();
            stat.map(|stat| (stat.ino(), stat.ctime(), stat.ctime_nsec(), stat.size())).hash(&mut hash);
        }
        hash.finish()
    }

    /// Only once the sandbox is proven gone.
    pub fn clear_locks(&self) -> Result<()> {
        let git_dir = self.git_dir();
        self.writing(|| remove_locks(&git_dir))
    }

    pub(super) fn reading<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.refuse_linked_roots()?;
        confined(&[&self.files(), &self.git_dir(), &self.baselines(), self.mirror.path()], &[], work)
    }

    pub(super) fn writing<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.refuse_linked_roots()?;
        confined(&[&self.baselines(), self.mirror.path()], &[&self.files(), &self.git_dir()], work)
    }

    pub(super) fn refuse_linked_roots(&self) -> Result<()> {
        match [self.files(), self.git_dir()].iter().find(|dir| self.is_linked(dir)) {
            Some(dir) => Err(Error::Suspect(format!("{} is behind a symbolic link", dir.display()))),
            None => Ok(()),
        }
    }

    /// Confinement follows links, so it would let in whatever this one names.
    pub fn is_linked(&self, dir: &Path) -> bool {
        dir.ancestors().take_while(|dir| *dir != self.root).any(Path::is_symlink)
    }

    /// Says how the worktree and its repository have come apart, if they have.
    pub(super) fn unregistered(&self) -> Result<Option<&'static str>> {
        if let Some(placement) = &self.placement {
            let linked =
                small_file(&self.files().join(".git"))? == Some(format!("gitdir: {}", placement.link().display()));
            return Ok((!linked).then_some("A submodule's .git is gone, replaced or points elsewhere"));
        }
        let names = |file: PathBuf, expected: &str| -> Result<bool> {
            // A Pod sees the slot at the root, and `git worktree repair` writes absolute paths.
            let allowed = [Path::new("..").join(expected), Path::new("/").join(expected), self.root.join(expected)];
            let text = small_file(&file)?;
            let target = text.as_deref().and_then(|text| text.strip_prefix("gitdir: "));
            Ok(target.is_some_and(|target| allowed.iter().any(|allowed| allowed == Path::new(target))))
        };
        let registration = self.registration();
        Ok(if !names(self.files().join(".git"), &format!("{GIT_DIR}/{REGISTRATION}"))? {
            Some("The worktree's .git is gone, replaced or points elsewhere")
        } else if small_file(&registration.join("commondir"))?.as_deref() != Some("../..")
            || !small_file(&registration.join("gitdir"))?.is_some_and(|path| path.ends_with("/workspace/.git"))
        {
            Some("The repository no longer has this worktree registered")
        } else {
            None
        })
    }

    /// The private repository, with none of its own settings in force and no working directory.
    pub(super) fn open(&self) -> Result<Repository> {
        let git_dir = self.git_dir();
        // The worktree is out of reach here, so `include.path` cannot name a pipe in it and block for good.
        confined(&[&git_dir, self.mirror.path()], &[], || {
            self.vet()?;
            let repository = Repository::open_bare(self.registration())?;
            repository.set_config(&Config::new()?)?;
            Ok(repository)
        })
    }

    /// Git2 would follow a link, and wait on a pipe.
    pub(super) fn vet(&self) -> Result<()> {
        let git_dir = self.git_dir();
        for entry in bookkeeping(&git_dir) {
            let entry = entry?;
            let (kind, path) = (entry.file_type(), entry.path().trim_prefix(&git_dir));
            let linked_hook = kind.is_symlink() && path.iter().any(|part| part == "hooks") && !path.starts_with("refs");
            if !(kind.is_file() || kind.is_dir() || linked_hook) {
                return Err(Error::Suspect(format!("{} in the git directory is not a plain file", path.display())));
            }
        }
        if small_file(&git_dir.join("objects/info/alternates"))?.map(PathBuf::from) != Some(self.alternates()) {
            return Err(Error::Suspect("objects/info/alternates was changed".into()));
        }
        Ok(())
    }
}

fn small_file(path: &Path) -> Result<Option<String>> {
    Ok(read_plain(path, 8192)?.map(|bytes| String::from_utf8_lossy(&bytes).trim_end().into()))
}

/// The least that git needs in a repository's config.
pub(super) fn format_config(is_sha256: bool, bare: bool) -> String {
    let (version, extensions) = if is_sha256 { (1, "[extensions]\n\tobjectformat = sha256\n") } else { (0, "") };
    format!("[core]\n\trepositoryformatversion = {version}\n\tbare = {bare}\n\tlogAllRefUpdates = true\n{extensions}")
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

/// Who commits, and where `origin` is.
pub(super) fn identity_config(quoted_mirror: &str) -> String {
    format!(
        r#"[remote "origin"]
	url = {quoted_mirror}
	pushurl = /dev/null/Coppice-does-the-pushing/set-spec.push-on-the-workspace
	fetch = +refs/heads/*:refs/remotes/origin/*
[user]
	name = Coppice agent
	email = agent@coppice.invalid
[filter "lfs"]
	clean = git-lfs clean -- %f
	smudge = git-lfs smudge -- %f
	process = git-lfs filter-process
	required = true
"#
    )
}
