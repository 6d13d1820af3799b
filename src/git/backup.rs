//! The part of a mirror that a backup needs, and how it goes back in. Going back only ever adds.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::mirror::fetched_ref;
use super::program::Git;
use super::{Mirror, Result};
use crate::api::{BranchName, CommitId};
use crate::files::present;

const ID: &str = "coppice-id";

/// The remote has all other refs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MirrorRefs {
    kept: Vec<(BranchName, CommitId)>,
    /// Spares the next fetch sending everything again.
    tip: Option<CommitId>,
}

impl Mirror {
    /// Tells this mirror from one that was made in its place. `None` until it has been backed up.
    pub fn id(&self) -> Result<Option<String>> {
        Ok(present(fs::read_to_string(self.path().join(ID)))?)
    }

    pub fn identify(&self) -> Result<String> {
        if self.id()?.is_none_or(|id| id.is_empty()) {
            fs::write(self.path().join(ID), format!("{:032x}", fastrand::u128(..)))?;
        }
        Ok(self.id()?.unwrap_or_default())
    }

    /// Refs are read first, so every commit that they name is in the files. `None` if there is nothing yet.
    pub fn essentials(&self, tip: Option<&CommitId>) -> Result<Option<(MirrorRefs, Vec<PathBuf>)>> {
        let kept = self
            .kept_branches()?
            .into_iter()
            .filter_map(|branch| self.kept(&branch).transpose().map(|tip| Ok((branch, tip?))));
        let refs = MirrorRefs { kept: kept.collect::<Result<_>>()?, tip: tip.cloned() };
        let mut files = Vec::new();
        for dir in git_dirs(self.path())? {
            let packs = present(fs::read_dir(self.path().join(&dir).join("objects/pack")))?.into_iter().flatten();
            let before = files.len();
            for pack in packs {
                // Git puts a pack's index in place last.
                let pack = dir.join("objects/pack").join(pack?.file_name());
                if pack.extension().is_some_and(|extension| extension == "idx") {
                    files.extend([pack.with_extension("pack"), pack]);
                }
            }
            if files.len() > before {
                files.extend(["config", "HEAD", "shallow", "lfs/objects"].map(|name| dir.join(name)));
            }
        }
        Ok((!files.is_empty()).then_some((refs, files)))
    }

    /// Takes in the essentials of an earlier mirror, which are in `staged` and on disk for good.
    pub async fn absorb(&self, staged: &Path, refs: &MirrorRefs) -> Result<()> {
        let no_clone = self.packing.write().await;
        block_in_place(|| self.move_in(staged))?;
        drop(no_clone);
        if let Some(tip) = &refs.tip {
            Git::new(self.path()).args(["update-ref", &fetched_ref(tip), tip.as_str()]).run().await?;
        }
        for (branch, tip) in &refs.kept {
            match block_in_place(|| self.kept(branch))? {
                Some(here) if block_in_place(|| self.is_ancestor(tip, &here))? => {}
                Some(here) if !block_in_place(|| self.is_ancestor(&here, tip))? => {
                    let beside = format!("recovered/{tip}").parse().unwrap_or_else(|_| branch.clone());
                    self.keep(&beside, tip).await?;
                }
                _ => self.keep(branch, tip).await?,
            }
        }
        Ok(())
    }

    fn move_in(&self, staged: &Path) -> Result<()> {
        let dirs = git_dirs(staged)?;
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(staged) {
            files.extend(Some(entry?).filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path));
        }
        files.sort_by_key(|file| file.extension().is_some_and(|extension| extension == "idx"));
        for file in files {
            let place = self.path().join(file.trim_prefix(staged));
            if !place.try_exists()? {
                fs::create_dir_all(place.parent().unwrap_or(&place))?;
                fs::rename(file, place)?;
            }
        }
        let mut missing =
            dirs.iter().flat_map(|dir| ["refs", "objects/info"].map(|name| self.path().join(dir).join(name)));
        Ok(missing.try_for_each(fs::create_dir_all)?)
    }
}

/// A mirror's own, and those of its submodules.
pub(super) fn git_dirs(mirror: &Path) -> Result<Vec<PathBuf>> {
    let modules = present(fs::read_dir(mirror.join("modules")))?.into_iter().flatten();
    modules.map(|module| Ok(Path::new("modules").join(module?.file_name()))).chain([Ok(PathBuf::new())]).collect()
}
