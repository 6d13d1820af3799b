//! Writing files into a worktree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use git2::Repository;
use git2::build::CheckoutBuilder;
use serde::{Deserialize, Serialize};

use super::facts::{head, operation};
use super::program::Git;
use super::{Pace, Result, Worktree, difference, oid, path_from};
use crate::api::{BranchName, CommitId, RepositorySpec, Submodules, WorkspaceSpec};
use crate::rules::branch::Head;

/// Which parts of a commit a worktree gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub lfs_include: Vec<String>,
    pub submodules: bool,
    pub sparse: Vec<String>,
}

impl Recipe {
    pub fn of(repository: &RepositorySpec, workspace: Option<&WorkspaceSpec>) -> Self {
        let sparse =
            workspace.map(|workspace| &workspace.sparse).filter(|own| !own.is_empty()).unwrap_or(&repository.sparse);
        Self {
            lfs_include: repository.lfs.include.clone(),
            submodules: repository.submodules == Submodules::Recursive,
            sparse: sparse.clone(),
        }
    }

    /// In the form that git's cone mode has.
    pub(super) fn sparse_patterns(&self) -> Option<String> {
        let dirs: BTreeSet<_> = self.sparse.iter().map(|dir| Path::new(dir.trim_end_matches('/'))).collect();
        let whole: BTreeSet<_> =
            dirs.iter().filter(|dir| !dir.ancestors().skip(1).any(|above| dirs.contains(above))).collect();
        let parents: BTreeSet<_> =
            whole.iter().flat_map(|dir| dir.ancestors().skip(1)).filter(|dir| !dir.is_empty()).collect();
        let lines = parents
            .iter()
            .map(|dir| format!("/{0}/\n!/{0}/*/\n", dir.display()))
            .chain(whole.iter().map(|dir| format!("/{}/\n", dir.display())));
        (!dirs.is_empty()).then(|| format!("/*\n!/*/\n{}", lines.collect::<String>()))
    }
}

impl Worktree {
    /// Has git build a fresh worktree at `commit`. `seen_at` is where sandboxes will see the slot.
    pub async fn check_out(&self, commit: &CommitId, recipe: &Recipe, seen_at: &Path, pace: Pace<'_>) -> Result<()> {
        self.lay_out(commit, recipe, seen_at)?;
        self.read_tree(&["--reset", commit.as_str()], commit, pace).await
    }

    /// Moves a worktree that no sandbox has touched, writing only the files that differ.
    pub async fn advance(&self, from: &CommitId, to: &CommitId, pace: Pace<'_>) -> Result<()> {
        fs::write(self.registration().join("HEAD"), format!("{to}\n"))?;
        self.read_tree(&["-m", from.as_str(), to.as_str()], to, pace).await
    }

    pub(super) async fn read_tree(&self, args: &[&str], commit: &CommitId, pace: Pace<'_>) -> Result<()> {
        let git = Git::new(&self.files()).args(["-c", "checkout.workers=0", "read-tree", "-u"]).args(args);
        // Large files are filled in afterwards, from the mirror.
        let git =
            git.setting("filter.lfs.process", "").setting("filter.lfs.smudge", "").setting("filter.lfs.clean", "");
        git.setting("filter.lfs.required", "false").low_priority(matches!(pace, Pace::Yielding(_))).run().await?;
        self.save_baseline(oid(commit)?, &fs::read(self.index())?)
    }

    /// Points HEAD at a branch that is at HEAD's own commit, so no file changes.
    pub fn switch_to(&self, branch: &BranchName) -> Result<()> {
        self.writing(|| {
            self.open()?.reference_symbolic(
                "HEAD",
                &branch.full_ref(),
                true,
                "coppice: back to the recorded branch",
            )?;
            Ok(())
        })
    }

    /// Whether the worktree is clean at `from`, with nothing in the way of the files that `to` adds.
    pub fn can_move(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        self.reading(|| {
            let repository = self.open()?;
            let survey = self.survey(&repository, oid(from)?)?;
            let changes = difference::between(&repository, Some(oid(from)?), oid(to)?)?;
            let touched: Vec<_> = changes.iter().map(|change| path_from(&change.path)).collect();
            let in_the_way =
                |ignored: &Path| touched.iter().any(|path| path.starts_with(ignored) || ignored.starts_with(path));
            Ok(survey.changed.is_empty()
                && !survey.foreign_rules
                && !survey.sparse
                && !changes.iter().any(difference::Change::is_delicate)
                && operation(&self.registration()).is_none()
                && !survey.ignored.iter().any(|ignored| in_the_way(ignored)))
        })
    }

    /// Moves a worktree that passed [`Self::can_move`]. After a crash, calling it again finishes the move.
    /// `lfs_include` is given where the commit has large files.
    /// Says false, and does nothing, if someone has been at the branch since.
    pub fn move_branch(
        &self,
        branch: &BranchName,
        from: &CommitId,
        to: &CommitId,
        tracking: Option<&str>,
        lfs_include: Option<&[String]>,
    ) -> Result<bool> {
        self.writing(|| {
            let mut repository = self.open()?;
            repository.set_workdir(&self.files(), false)?;
            let (name, target) = (branch.full_ref(), oid(to)?);
            if !matches!(head(&repository)?, Head::Branch(on, at) if on == *branch && [from, to].contains(&&at)) {
                return Ok(false);
            }
            let paths = differing_paths(&repository, from, to)?;
            // With no paths, the checkout would cover every file.
            if !paths.is_empty() {
                let mut options = CheckoutBuilder::new();
                options.force().disable_pathspec_match(true);
                paths.iter().try_for_each(|path| options.path(path).map(drop))?;
                repository.checkout_tree(&repository.find_object(target, None)?, Some(&mut options))?;
            }
            lfs_include.map(|include| self.fill_pointers(include)).transpose()?;
            for name in [Some(name.as_str()), tracking].into_iter().flatten() {
                repository.reference(name, target, true, "coppice: follow the base")?;
            }
            Ok(true)
        })
    }
}

fn differing_paths(repository: &Repository, from: &CommitId, to: &CommitId) -> Result<Vec<PathBuf>> {
    Ok(difference::between(repository, Some(oid(from)?), oid(to)?)?
        .iter()
        .map(|change| path_from(&change.path))
        .collect())
}
