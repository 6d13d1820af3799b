//! Completes a checkout with what is not in the commit itself: large files and submodules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tokio::task::block_in_place;

use super::Halt;
use super::diagnosis::fetch_failed;
use super::shard::Shard;
use crate::api::{CommitId, Reason, State};
use crate::git::{self, Mirror, Pace, Recipe, Remote, Submodule, Worktree};
use crate::rules::url;

const MAX_SUBMODULE_DEPTH: usize = 8;

/// For each mirror, the last commit that was looked at: whether it uses LFS, and for which paths it was fetched.
#[derive(Default)]
pub struct LargeFiles(HashMap<PathBuf, (CommitId, bool, Vec<String>)>);

impl Shard {
    /// Has the commit's large files in the mirror, and says whether it uses LFS at all.
    pub async fn fetch_large_files(
        &self,
        mirror: &Mirror,
        url: &str,
        commit: &CommitId,
        recipe: &Recipe,
    ) -> Result<bool, Halt> {
        let last = self.large_files.lock().0.get(mirror.path()).cloned();
        let uses_lfs = match last {
            Some((last, uses_lfs, include)) if last == *commit && include == recipe.lfs_include => return Ok(uses_lfs),
            Some((last, uses_lfs, _)) if block_in_place(|| mirror.can_advance(&last, commit))? => uses_lfs,
            _ => block_in_place(|| mirror.uses_lfs(commit))?,
        };
        if uses_lfs {
            let (remote, _alone) = (self.remote_of(mirror, url).await?, self.fetching.lock().await);
            remote
                .fetch_lfs(commit, &recipe.lfs_include)
                .await
                .map_err(|error| failed(Reason::LfsFetchFailed, "The LFS content", &error, &remote))?;
        }
        self.large_files.lock().0.insert(mirror.path().into(), (commit.clone(), uses_lfs, recipe.lfs_include.clone()));
        Ok(uses_lfs)
    }

    pub async fn add_large_files(
        &self,
        worktree: &Worktree,
        url: &str,
        commit: &CommitId,
        recipe: &Recipe,
    ) -> Result<(), Halt> {
        if self.fetch_large_files(worktree.mirror(), url, commit, recipe).await? {
            block_in_place(|| worktree.fill_large_files(commit, &recipe.lfs_include))?;
        }
        Ok(())
    }

    pub async fn add_submodules(
        &self,
        top: &Worktree,
        commit: &CommitId,
        recipe: &Recipe,
        seen_at: &Path,
        pace: Pace<'_>,
    ) -> Result<(), Halt> {
        let mut pending =
            Vec::from_iter(recipe.submodules.then(|| (top.clone(), self.upstream.url(), commit.clone(), 0)));
        // The patterns are about the top repository's paths.
        let whole = Recipe { lfs_include: Vec::new(), ..recipe.clone() };
        while let Some((parent, parent_url, commit, depth)) = pending.pop() {
            // Spares most repositories a look into the mirror. A sparse checkout has the files at the top too.
            if parent.files().join(".gitmodules").symlink_metadata().is_err() {
                continue;
            }
            let submodules = block_in_place(|| parent.mirror().submodules(&commit)).map_err(|error| refused(&error))?;
            // A sparse checkout makes no directory for one that it leaves out.
            for submodule in submodules.iter().filter(|submodule| parent.files().join(&submodule.path).is_dir()) {
                let url = url::of_submodule(&parent_url, &submodule.url);
                let url = url.ok_or_else(|| {
                    refused(&format!("the URL of {} is not a plain https, http or ssh one", submodule.path))
                })?;
                if depth == MAX_SUBMODULE_DEPTH {
                    return Err(refused(&format!("they are nested more than {MAX_SUBMODULE_DEPTH} deep")).into());
                }
                self.fetch_submodule(submodule, &url).await?;
                let child = parent.add_submodule(submodule, &url, seen_at, pace).await?;
                self.add_large_files(&child, &url, &submodule.commit, &whole).await?;
                pending.push((child, url, submodule.commit.clone(), depth + 1));
            }
        }
        Ok(())
    }

    async fn fetch_submodule(&self, submodule: &Submodule, url: &str) -> Result<(), Halt> {
        let mirror = self.mirror().of_submodule(url);
        let is_there = || block_in_place(|| mirror.has(&submodule.commit));
        if is_there()? {
            return Ok(());
        }
        let (remote, _alone) = (self.remote_of(&mirror, url).await?, self.fetching.lock().await);
        let fetched = async {
            if !is_there()? {
                remote.sync(&block_in_place(|| mirror.listing())?).await?;
            }
            if is_there()? { Ok(()) } else { remote.fetch_commit(&submodule.commit).await }
        };
        let what = format!("The submodule {}", submodule.path);
        Ok(fetched.await.map_err(|error| failed(Reason::SubmoduleFetchFailed, &what, &error, &remote))?)
    }

    async fn remote_of(&self, mirror: &Mirror, url: &str) -> Result<Remote, State> {
        Ok(Remote { url: url.into(), mirror: mirror.clone(), ..self.upstream.remote().await? })
    }
}

fn failed(reason: Reason, what: &str, error: &git::Error, remote: &Remote) -> State {
    State::new(reason, format!("{what} cannot be had. {}", fetch_failed(error, remote).message))
}

fn refused(why: &impl std::fmt::Display) -> State {
    let message = format!(
        "The commit's submodules are refused: {why}. Correct .gitmodules, or set the WorkspaceRepository's submodules to None."
    );
    State::new(Reason::CheckoutRefused, message)
}
