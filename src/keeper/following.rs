//! Moves a workspace that has no work of its own to its base's new tip.

use tokio::task::block_in_place;

use super::Halt;
use super::grant::REFRESH_PATIENCE;
use super::tenancy::Tenancy;
use crate::api::{Action, CommitId};
use crate::git::Footprint;
use crate::slot::{Phase, Record, Room};

impl Tenancy<'_> {
    pub async fn follow_base(&mut self) -> Result<(), Halt> {
        let (record, listing) = (self.record(), self.pass.shard.upstream.listing());
        let base = record.base.as_ref().filter(|base| !record.pinned && base.commit == record.tip);
        let target =
            base.and_then(|base| listing.refs.get(base.branch.as_ref()?)).filter(|target| **target != record.tip);
        let Some(target) = target else { return Ok(()) };
        let may_move = block_in_place(|| {
            // Only a branch that Coppice made may lose commits to a force-pushed base.
            let keeps_commits = record.owned || self.pass.shard.mirror().is_ancestor(&record.tip, target)?;
            Ok::<_, crate::git::Error>(keeps_commits && self.worktree.can_move(&record.tip, target)?)
        });
        if !may_move.unwrap_or(false) {
            return Ok(());
        }
        // Without its large files the new tip is no better than the old.
        let fetched = tokio::time::timeout(REFRESH_PATIENCE, self.fetch_large_files(target)).await;
        let Ok(Ok(has_large_files)) = fetched else { return Ok(()) };
        self.update(|record| record.phase = Phase::Following(target.clone()))?;
        self.complete_following(target, has_large_files)
    }

    async fn fetch_large_files(&self, commit: &CommitId) -> Result<bool, Halt> {
        let shard = &self.pass.shard;
        shard.fetch_large_files(shard.mirror(), &self.pass.repository.spec.url, commit, &self.pass.recipe()).await
    }

    /// After a crash. A worktree that cannot be moved on is rebuilt, which is safe because it had no work.
    pub async fn resume_following(&mut self, target: &CommitId) -> Result<(), Halt> {
        block_in_place(|| self.worktree.clear_locks()).ok();
        let has_large_files = self.fetch_large_files(target).await?;
        let Err(error) = self.complete_following(target, has_large_files) else { return Ok(()) };
        if self.pass.shard.volume.room(Footprint::default())? == Room::Short {
            return Err(error);
        }
        let branch = self.record().branch.clone();
        self.start_restoring(branch, target.clone(), &format!("It could not follow its base. {error}"), |record| {
            rebase(record, target)
        })
    }

    fn complete_following(&mut self, target: &CommitId, has_large_files: bool) -> Result<(), Halt> {
        let record = self.record();
        let (from, base) = (record.tip.clone(), record.base.as_ref().and_then(|base| base.branch.as_ref()));
        let tracking = base.map(|base| base.replacen("refs/heads/", "refs/remotes/origin/", 1));
        if !block_in_place(|| {
            self.worktree.move_branch(
                &record.branch,
                &from,
                target,
                tracking.as_deref(),
                has_large_files.then_some(&self.pass.repository.spec.lfs.include),
            )
        })? {
            return self.update(|record| record.phase = Phase::Live);
        }
        self.update(|record| {
            let reason =
                format!("Moved {} to its base's new tip {target}, as it had no work of its own.", record.branch);
            record.log(Action::FollowedBase, Some(from.as_str()), Some(target.as_str()), &reason);
            rebase(record, target);
            record.phase = Phase::Live;
        })
    }
}

fn rebase(record: &mut Record, target: &CommitId) {
    record.base.iter_mut().for_each(|base| base.commit = target.clone());
    record.given.push(target.clone());
    (record.tip, record.mirrored_tip) = (target.clone(), target.clone());
}
