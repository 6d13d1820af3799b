//! Submodules. Each is a worktree of its own within the slot, and borrows objects from a mirror of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use git2::Config;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::index::SUBMODULE;
use super::worktree::{FILES, GIT_DIR, REGISTRATION, format_config, quoted};
use super::{Error, Mirror, Pace, Result, Worktree, commit_id, difference, found, oid};
use crate::api::CommitId;
use crate::files::present;

/// As `.gitmodules` and a commit have it.
#[derive(Clone, Debug)]
pub struct Submodule {
    pub name: String,
    pub path: String,
    pub url: String,
    pub commit: CommitId,
}

/// Where the keeper put one. This is kept beside the baseline, out of any sandbox's reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Placement {
    /// From the top of the worktree.
    pub path: PathBuf,
    /// From the top worktree's registration.
    pub git_dir: PathBuf,
    pub url: String,
    pub commit: CommitId,
}

impl Mirror {
    /// Refuses names and paths that could lead out of their place.
    pub fn submodules(&self, commit: &CommitId) -> Result<Vec<Submodule>> {
        let repository = self.repository()?;
        let tree = repository.find_commit(oid(commit)?)?.tree()?;
        let Some(declarations) = tree.get_name(".gitmodules") else { return Ok(Vec::new()) };
        // A configuration in memory follows no includes.
        let config =
            Config::create_from_str(&String::from_utf8_lossy(repository.find_blob(declarations.id())?.content()))?;
        let mut declared = BTreeMap::<String, BTreeMap<String, String>>::new();
        config.entries(None)?.for_each(|entry| {
            let name = String::from_utf8_lossy(entry.name_bytes());
            if let Some((name, key)) =
                name.strip_prefix("submodule.").and_then(|rest| rest.rsplit_once('.')).filter(|_| entry.has_value())
            {
                declared
                    .entry(name.into())
                    .or_default()
                    .insert(key.into(), String::from_utf8_lossy(entry.value_bytes()).into());
            }
        })?;

        let mut submodules: Vec<Submodule> = Vec::new();
        for (name, mut keys) in declared {
            let (Some(path), Some(url)) = (keys.remove("path"), keys.remove("url")) else { continue };
            let path = path.trim_end_matches('/').to_owned();
            let plain = |text: &str| {
                !text.starts_with('-') && !text.contains(char::is_control) && difference::is_plain(text.as_bytes())
            };
            let overlaps = |other: &Submodule| Path::new(&name).starts_with(&other.name) || path == other.path;
            if !plain(&name) || !plain(&path) || submodules.iter().any(overlaps) {
                return Err(Error::Suspect(format!(
                    "the submodule {name:?} at {path:?} would lie outside its own place"
                )));
            }
            let link =
                found(tree.get_path(Path::new(&path)))?.filter(|entry| entry.filemode().cast_unsigned() == SUBMODULE);
            if let Some(link) = link.filter(|_| keys.get("update").is_none_or(|update| update != "none")) {
                submodules.push(Submodule { name, path, url, commit: commit_id(link.id()) });
            }
        }
        Ok(submodules)
    }

    /// Copies in the commits that `tip` has for its submodules, without which it could not be checked out again.
    pub(super) async fn import_submodules(&self, worktree: &Worktree, tip: &CommitId) {
        // An agent may have left a `.gitmodules` that makes no sense. Its commit is still worth having.
        for submodule in block_in_place(|| self.submodules(tip)).unwrap_or_default() {
            if let Some(child) =
                block_in_place(|| worktree.reading(|| worktree.submodule_at(Path::new(&submodule.path)))).ok().flatten()
                && let Err(error) = Box::pin(child.mirror.import(&child, &submodule.commit)).await
            {
                tracing::warn!(submodule = submodule.path, %error, "a submodule's commit stays in its slot alone");
            }
        }
    }
}

impl Worktree {
    /// Checks a submodule out, into a worktree that no sandbox has touched. `url` is its URL in full.
    pub async fn add_submodule(
        &self,
        submodule: &Submodule,
        url: &str,
        seen_at: &Path,
        pace: Pace<'_>,
    ) -> Result<Self> {
        let (path, git_dir) =
            self.placement.as_ref().map_or_default(|parent| (parent.path.clone(), parent.git_dir.clone()));
        let (path, git_dir) = (path.join(&submodule.path), git_dir.join("modules").join(&submodule.name));
        let placement = Placement { path, git_dir, url: url.into(), commit: submodule.commit.clone() };
        let placements: Vec<_> = self.placements()?.into_iter().chain([placement.clone()]).collect();
        fs::write(self.baselines().join("submodules.json"), serde_json::json!(placements).to_string())?;

        let child = self.placed(placement.clone());
        // A malformed tree can leave a link where the directory should be.
        child.refuse_linked_roots()?;
        let origin = quoted(&Self::mirror_link(seen_at).join(Mirror::place_of(url)).to_string_lossy());
        let files = quoted(&up(&placement.git_dir_in_slot()).join(FILES).join(&placement.path).to_string_lossy());
        let config = format_config(submodule.commit.is_sha256(), false)
            + &format!("[core]\n\tworktree = {files}\n")
            + &super::worktree::identity_config(&origin);
        child.lay_out_repository(&config)?;
        child.write_remote_refs(&child.mirror.listing()?)?;
        fs::write(child.git_dir().join("HEAD"), format!("{}\n", submodule.commit))?;
        fs::write(child.files().join(".git"), format!("gitdir: {}\n", placement.link().display()))?;
        let section = format!("[submodule {}]\n\tactive = true\n\turl = {}\n", quoted(&submodule.name), quoted(url));
        fs::File::options().append(true).open(self.git_dir().join("config"))?.write_all(section.as_bytes())?;
        child.read_tree(&["--reset", submodule.commit.as_str()], &submodule.commit, pace).await?;
        Ok(child)
    }

    /// All submodules in the slot, at any depth.
    pub(super) fn placements(&self) -> Result<Vec<Placement>> {
        let json = present(fs::read(self.baselines().join("submodules.json")))?;
        Ok(json
            .map(|json| serde_json::from_slice(&json))
            .transpose()
            .map_err(std::io::Error::from)?
            .unwrap_or_default())
    }

    /// The submodule that the keeper put at `path` in this worktree, if it is still hooked up as it was.
    pub(super) fn submodule_at(&self, path: &Path) -> Result<Option<Self>> {
        let path = self.placement.as_ref().map_or(path.into(), |own| own.path.join(path));
        let child = self
            .placements()?
            .into_iter()
            .find(|placement| placement.path == path)
            .map(|placement| self.placed(placement));
        Ok(child
            .filter(|child| child.refuse_linked_roots().is_ok() && child.unregistered().is_ok_and(|why| why.is_none())))
    }
}

impl Placement {
    fn git_dir_in_slot(&self) -> PathBuf {
        Path::new(GIT_DIR).join(REGISTRATION).join(&self.git_dir)
    }

    /// What its `.git` file names. Every link is relative, since a Pod sees the slot elsewhere.
    pub fn link(&self) -> PathBuf {
        up(&Path::new(FILES).join(&self.path)).join(self.git_dir_in_slot())
    }

    pub fn alternates(&self) -> PathBuf {
        up(&self.git_dir_in_slot()).join("mirror").join(Mirror::place_of(&self.url)).join("objects")
    }
}

fn up(from: &Path) -> PathBuf {
    from.iter().map(|_| "..").collect()
}
