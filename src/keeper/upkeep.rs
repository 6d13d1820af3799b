//! Work that no user waits for: slimming rescues, freeing space, and noticing changes in idle worktrees.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::{Keeper, subject};
use crate::api::Period;
use crate::cluster::{self, Next};
use crate::slot::{self, Rescue, Slimming};

pub async fn tidy(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let Some(shard) = keeper.shards.lock().get(&key).cloned() else { return Ok(Next::Idle) };
    let retention =
        keeper.world.repositories.get(&key.repository).and_then(|repository| repository.spec.rescue_retention);
    let tidied = async {
        block_in_place(|| shard.volume.empty_trash()).ok();
        let due = tend_rescues(&shard, retention.map(Period::get)).await;
        let logged = block_in_place(|| shard.volume.logged_runs())?;
        if !logged.is_empty() {
            let wanted: std::collections::HashSet<_> =
                keeper.world.intents.all().iter().filter_map(|intent| intent.run()).collect();
            logged
                .iter()
                .filter(|run| !wanted.contains(run))
                .try_for_each(|run| shard.volume.discard(&shard.volume.log(run)))?;
        }
        // Whatever failed above, this frees space.
        block_in_place(|| shard.volume.empty_trash())?;
        block_in_place(|| shard.volume.fill_reserve())?;
        if let (Ok(_no_export), Some(_no_backup)) = (shard.packs.try_write(), shard.vault.try_lock(subject::MIRROR)) {
            shard.mirror().consolidate().await?;
        }
        due
    };
    Ok(match tidied.await {
        Ok(due) => due.map_or(Next::Idle, Next::at),
        Err(error) => {
            tracing::warn!(shard = %key, %error, "upkeep failed, and is tried again");
            Next::Backoff
        }
    })
}

/// Slims each rescue, or deletes it after `retention`. Returns when there is more to do.
pub async fn tend_rescues(shard: &Shard, retention: Option<Duration>) -> slot::Result<Option<Timestamp>> {
    let _turn = shard.slimming.lock().await;
    let tend = |rescue: &Rescue| {
        // To wait behind a long export or upload would hold up the others.
        let Ok(_alone) = shard.vault.rescue_lock(rescue.name()).try_write_owned() else {
            return Ok(Some(Timestamp::now() + Duration::from_secs(1)));
        };
        Ok([slim(shard, rescue)?, expire(shard, rescue, retention)?].into_iter().flatten().min())
    };
    let outcomes: Vec<_> = block_in_place(|| shard.volume.rescues().map(|all| all.iter().map(tend).collect()))?;
    Ok(outcomes.into_iter().collect::<slot::Result<Vec<_>>>()?.into_iter().flatten().min())
}

/// Hold the rescue's lock. Returns when there is more to drop.
pub fn slim(shard: &Shard, rescue: &Rescue) -> slot::Result<Option<Timestamp>> {
    match rescue.exists().then(|| rescue.slim(Timestamp::now())) {
        Some(Ok(Slimming::Until(due))) => return Ok(Some(due)),
        Some(Ok(Slimming::NothingUnique)) => shard.forget(rescue.dir(), rescue.name())?,
        Some(Err(error)) => tracing::warn!(rescue = rescue.name(), %error, "a rescue was not slimmed"),
        Some(Ok(Slimming::Done)) | None => {}
    }
    Ok(None)
}

fn expire(shard: &Shard, rescue: &Rescue, retention: Option<Duration>) -> slot::Result<Option<Timestamp>> {
    let Some(retention) = retention.filter(|_| rescue.exists()) else { return Ok(None) };
    let due = rescue.since()? + retention;
    if Timestamp::now() < due {
        return Ok(Some(due));
    }
    tracing::info!(rescue = rescue.name(), "deleting a rescue, by rescueRetention");
    shard.forget(rescue.dir(), rescue.name()).map(|()| None)
}

/// Polls, because inotify has per-user limits and misses changes on network file systems.
pub async fn notice_changes(keeper: Arc<Keeper>) {
    const SHORTEST_ROUND: Duration = Duration::from_secs(1);
    /// Holds the cost to a fraction of a percent of one core, however many workspaces there are.
    const PER_WORKSPACE: Duration = Duration::from_millis(5);
    /// Lets a series of git commands finish, so that it is not judged halfway.
    const QUIET: Duration = Duration::from_millis(500);

    loop {
        let shards: Vec<_> = keeper.shards.lock().values().cloned().collect();
        let (mut count, mut changed) = (0, Vec::new());
        for shard in shards {
            // Only the names, since a copy of thousands of tenants would stay in the heap.
            let names: Vec<_> = shard.tenants.lock().keys().cloned().collect();
            count += names.len() as u32;
            block_in_place(|| {
                for name in names {
                    let Some(tenant) = shard.tenants.lock().get(&name).cloned() else { continue };
                    let now = tenant.judged.map(|_| tenant.slot.worktree().signature(&tenant.branch));
                    if now != tenant.judged {
                        changed.push((shard.key.repository.beside(&name), tenant, now));
                    }
                }
            });
        }
        tokio::time::sleep(QUIET).await;
        for (workspace, tenant, before) in changed {
            if before == Some(tenant.slot.worktree().signature(&tenant.branch)) {
                keeper.workspaces.wake(workspace);
            }
        }
        tokio::time::sleep(SHORTEST_ROUND.max(PER_WORKSPACE * count) - QUIET).await;
    }
}
