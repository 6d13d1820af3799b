//! Talking to the remote: list, fetch and push.

use std::collections::BTreeMap;
use std::time::Duration;

use super::mirror::{Listing, Mirror, fetched_ref};
use super::program::{Git, failure};
use super::{Error, Result};
use crate::api::{BranchName, CommitId};

const LISTING_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Remote {
    pub url: String,
    pub mirror: Mirror,
}

#[derive(Debug, PartialEq)]
pub enum PushOutcome {
    Accepted,
    /// The branch was not where the lease said.
    Moved,
    Rejected(String),
}

impl Remote {
    /// Brings the mirror's branches and tags up to date. When `known` is still right, that is one round trip.
    pub async fn sync(&self, known: &Listing) -> Result<Option<Listing>> {
        let advertised = self.list(&["HEAD", "refs/heads/*", "refs/tags/*"]).await?;
        let default_branch = advertised.head.filter(|head| advertised.refs.contains_key(&head.full_ref()));
        if advertised.refs == known.refs && default_branch == known.default_branch {
            return Ok(None);
        }
        if let Some(any) = advertised.refs.values().next() {
            self.mirror.create(any).await?;
        }
        self.fetch(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await?;
        tokio::task::block_in_place(|| {
            self.mirror.set_default_branch(default_branch.as_ref())?;
            self.mirror.listing().map(Some)
        })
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

    /// Moves `branch` to `tip`, provided that it is at `lease`, or absent without one.
    pub async fn push(&self, branch: &BranchName, tip: &CommitId, lease: Option<&CommitId>) -> Result<PushOutcome> {
        let name = branch.full_ref();
        let lease = format!("--force-with-lease={name}:{}", lease.map_or("", CommitId::as_str));
        let push = Git::new(self.mirror.path()).args(["push", "--porcelain", &lease, "--", &self.url]);
        let output = push.args([format!("{tip}:{name}")]).limit(Duration::from_mins(30)).output().await?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        match stdout.lines().find(|line| line.starts_with('!')) {
            _ if output.status.success() => Ok(PushOutcome::Accepted),
            Some(line) if line.ends_with("(stale info)") => Ok(PushOutcome::Moved),
            Some(line) if line.contains("[remote rejected]") => {
                let summary = line.rsplit('\t').next().unwrap_or_default();
                Ok(PushOutcome::Rejected(format!("{summary} {}", failure(&output))))
            }
            _ => Err(failure(&output)),
        }
    }

    async fn fetch(&self, refspecs: &[&str]) -> Result<()> {
        let options = ["fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--", &self.url];
        self.mirror.pack_with(Git::new(self.mirror.path()).args(options).args(refspecs)).await
    }

    async fn list(&self, patterns: &[&str]) -> Result<Advertisement> {
        let list = Git::new(self.mirror.path()).args(["ls-remote", "--symref", "--", &self.url]).args(patterns);
        let mut advertised = Advertisement::default();
        for (value, name) in list.limit(LISTING_LIMIT).run().await?.lines().filter_map(|line| line.split_once('\t')) {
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
