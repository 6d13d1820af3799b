//! Talking to the remote: list, fetch and push.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::block_in_place;

use super::mirror::{Listing, Mirror, fetched_ref};
use super::program::Git;
use super::{Access, Error, Result};
use crate::api::{BranchName, CommitId};

const PUSH_LIMIT: Duration = Duration::from_mins(30);

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub mirror: Mirror,
    pub access: Access,
}

#[derive(Debug, PartialEq)]
pub enum PushOutcome {
    Accepted,
    /// The branch was not where the lease said.
    Moved,
    Rejected(String),
}

impl Remote {
    /// Brings the mirror's branches and tags up to date. When `known` is still right, that takes one question.
    pub async fn sync(&self, known: &Listing) -> Result<Option<Listing>> {
        let advertised = self.list(&["HEAD", "refs/heads/*", "refs/tags/*"]).await?;
        let default_branch = advertised.head.filter(|head| advertised.refs.contains_key(&head.full_ref()));
        if advertised.refs == known.refs && default_branch == known.default_branch {
            return Ok(None);
        }
        if self.mirror.exists() {
            self.fetch(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await?;
        } else {
            self.clone_first().await?;
        }
        block_in_place(|| {
            self.mirror.set_default_branch(default_branch.as_ref())?;
            self.mirror.listing().map(Some)
        })
    }

    /// A clone writes all refs as one file, and takes the remote's hash function.
    async fn clone_first(&self) -> Result<()> {
        std::fs::create_dir_all(self.mirror.path())?;
        self.mirror
            .pack_with(self.git()?.args(["clone", "--quiet", "--bare", "--template=", "--", &self.url, "."]))
            .await?;
        Git::new(self.mirror.path()).args(["config", "--remove-section", "remote.origin"]).run().await.map(drop)
    }

    /// Fetches a ref that the mirror does not follow, such as a pull request's.
    pub async fn fetch_ref(&self, name: &str) -> Result<Option<CommitId>> {
        let Some(commit) = self.list(&[name]).await?.refs.remove(name) else { return Ok(None) };
        self.fetch(&[&format!("+{name}:{}", fetched_ref(&commit))]).await?;
        self.mirror.resolve(&fetched_ref(&commit))
    }

    /// Fetches a commit that no branch or tag reaches.
    pub async fn fetch_commit(&self, commit: &CommitId) -> Result<()> {
        self.fetch(&[&format!("+{commit}:{}", fetched_ref(commit))]).await
    }

    pub async fn fetch_lfs(&self, commit: &CommitId, include: &[String]) -> Result<()> {
        self.lfs(self.git()?.setting("lfs.fetchInclude", &include.join(",")), &["fetch", "origin", commit.as_str()])
            .await
    }

    /// Comes before the push of `tip`, so that the remote never has a pointer without its object.
    pub async fn push_lfs(&self, tip: &CommitId) -> Result<()> {
        let pointers = block_in_place(|| self.mirror.unpushed_large_files(std::slice::from_ref(tip)))?;
        for some in pointers.chunks(1000) {
            let args: Vec<_> = ["push", "--object-id", "origin"]
                .into_iter()
                .chain(some.iter().map(|pointer| pointer.sha256.as_str()))
                .collect();
            self.lfs(self.git()?.limit(PUSH_LIMIT), &args).await?;
        }
        Ok(())
    }

    /// Moves `branch` to `tip`, provided that it is at `lease`, or absent without one.
    pub async fn push(&self, branch: &BranchName, tip: &CommitId, lease: Option<&CommitId>) -> Result<PushOutcome> {
        let name = branch.full_ref();
        let lease = format!("--force-with-lease={name}:{}", lease.map_or("", CommitId::as_str));
        let push = self.git()?.args(["push", "--porcelain", &lease, "--", &self.url, &format!("{tip}:{name}")]);
        let (stdout, outcome) = push.limit(PUSH_LIMIT).output().await?;
        match (stdout.lines().find(|line| line.starts_with('!')), outcome) {
            (_, Ok(())) => Ok(PushOutcome::Accepted),
            (Some(line), _) if line.ends_with("(stale info)") => Ok(PushOutcome::Moved),
            (Some(line), Err(complaint)) if line.contains("[remote rejected]") => {
                Ok(PushOutcome::Rejected(format!("{} {complaint}", line.rsplit('\t').next().unwrap_or_default())))
            }
            (_, Err(complaint)) => Err(complaint),
        }
    }

    fn git(&self) -> Result<Git> {
        Ok(self.access.grant(Git::new(self.mirror.path()), &self.url)?)
    }

    async fn lfs(&self, git: Git, args: &[&str]) -> Result<()> {
        let git = git.setting("remote.origin.url", &self.url).setting("lfs.locksVerify", "false");
        // It installs its hooks wherever this points. No other command looks there.
        let git = git.setting("core.hooksPath", "lfs/hooks").setting("lfs.transfer.maxRetries", "2");
        let outcome = git.args(["lfs"]).args(args).run().await;
        // Sandboxes can read the mirror, and a remote's words may be in there.
        std::fs::remove_dir_all(self.mirror.path().join("lfs/logs")).ok();
        outcome.map(drop)
    }

    async fn fetch(&self, refspecs: &[&str]) -> Result<()> {
        let options =
            ["fetch", "--quiet", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head", "--", &self.url];
        self.mirror.pack_with(self.git()?.args(options).args(refspecs)).await
    }

    async fn list(&self, patterns: &[&str]) -> Result<Advertisement> {
        std::fs::create_dir_all(self.mirror.path())?;
        // The first version of the protocol lists the refs in its first answer, which saves a round trip.
        let list = self
            .git()?
            .setting("protocol.version", "0")
            .args(["ls-remote", "--symref", "--", &self.url])
            .args(patterns);
        let mut advertised = Advertisement::default();
        for (value, name) in
            list.limit(self.access.timeout).run().await?.lines().filter_map(|line| line.split_once('\t'))
        {
            // Git matches a pattern against the end of a name, which also lets in refs/remotes/origin/HEAD.
            let anchored = |pattern: &&str| name.starts_with(pattern.trim_end_matches('*'));
            match value.strip_prefix("ref: ") {
                Some(target) if name == "HEAD" => {
                    advertised.head = target.strip_prefix("refs/heads/").and_then(|branch| branch.parse().ok());
                }
                None if name.starts_with("refs/") && !name.ends_with("^{}") && patterns.iter().any(anchored) => {
                    advertised.refs.insert(name.into(), value.to_owned().try_into().map_err(Error::Program)?);
                }
                _ => {}
            }
        }
        Ok(advertised)
    }
}

#[derive(Default)]
struct Advertisement {
    head: Option<BranchName>,
    refs: BTreeMap<String, CommitId>,
}
