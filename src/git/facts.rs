//! Reads the facts that the branch table decides on.

use std::path::Path;

use git2::Repository;

use super::{Error, Result, Worktree, commit_id, found, is_ancestor, oid};
use crate::api::{BranchName, CommitId};
use crate::rules::branch::{Departure, Facts, Head, RefState};

impl Worktree {
    /// Changes nothing on disk.
    pub fn facts(&self, recorded: &BranchName) -> Facts {
        let facts = self.reading(|| {
            if let Some(why) = self.unregistered()? {
                return Ok(Facts::Unregistered(why.into()));
            }
            let repository = self.open()?;
            let head = head(&repository)?;
            let departed = head.branch() != Some(recorded);
            let recorded = match branch_tip(&repository, recorded) {
                Ok(tip) => tip.map_or(RefState::Missing, RefState::Resolved),
                Err(error) => RefState::Error(error.to_string()),
            };
            let departure = match head.commit().filter(|_| departed) {
                Some(head) => self.departure(&repository, head, &recorded).map_err(|error| error.to_string()),
                None => Ok(Departure::default()),
            };
            Ok(Facts::Registered { head, recorded, departure })
        });
        facts.unwrap_or_else(|error| Facts::Unreadable(error.to_string()))
    }

    pub fn is_dirty(&self, head: &CommitId) -> Result<bool> {
        self.reading(|| Ok(!self.survey(&self.open()?, oid(head)?)?.changed.is_empty()))
    }

    /// How many commits `tip` has that none of `upstreams` has.
    pub fn ahead(&self, tip: &CommitId, upstreams: &[CommitId]) -> Result<u32> {
        self.reading(|| {
            let objects = self.objects()?;
            let mut walk = objects.revwalk()?;
            walk.push(oid(tip)?)?;
            upstreams.iter().try_for_each(|upstream| Ok::<_, Error>(walk.hide(oid(upstream)?)?))?;
            Ok(walk.try_fold(0, |count, commit| commit.map(|_| count + 1))?)
        })
    }

    fn departure(&self, repository: &Repository, head: &CommitId, recorded: &RefState) -> Result<Departure> {
        let changed = self.survey(repository, oid(head)?)?.changed;
        Ok(Departure {
            operation: operation(&self.registration()),
            changes: changed.iter().map(|path| path.to_string_lossy().into()).collect(),
            recorded_is_ancestor: match recorded.commit() {
                Some(recorded) => is_ancestor(&self.objects()?, oid(recorded)?, oid(head)?)?,
                None => false,
            },
        })
    }
}

pub(super) fn head(repository: &Repository) -> Result<Head> {
    let head = repository.find_reference("HEAD")?;
    let Some(name) = head.symbolic_target()?.and_then(|target| target.strip_prefix("refs/heads/")) else {
        return Ok(Head::Detached(commit_id(head.peel_to_commit()?.id())));
    };
    let name: BranchName = name.parse().map_err(|error| Error::Suspect(format!("HEAD: {error}")))?;
    Ok(match branch_tip(repository, &name)? {
        Some(tip) => Head::Branch(name, tip),
        None => Head::Unborn(name),
    })
}

/// `None` only where the branch is confirmed missing.
fn branch_tip(repository: &Repository, branch: &BranchName) -> Result<Option<CommitId>> {
    let Some(reference) = found(repository.find_reference(&branch.full_ref()))? else {
        // A lookup bisects packed-refs and can step over damage. Listing parses all of it.
        repository.references_glob("refs/heads/*")?.try_for_each(|reference| reference.map(drop))?;
        return Ok(None);
    };
    let target = reference.target().ok_or_else(|| Error::Suspect(format!("{branch} is a symbolic ref")))?;
    Ok(Some(commit_id(repository.find_commit(target)?.id())))
}

pub(super) fn operation(registration: &Path) -> Option<&'static str> {
    const MARKERS: [(&str, &str); 7] = [
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("sequencer", "cherry-pick or revert"),
        ("BISECT_LOG", "bisect"),
    ];
    MARKERS.iter().find(|(marker, _)| registration.join(marker).exists()).map(|(_, operation)| *operation)
}
