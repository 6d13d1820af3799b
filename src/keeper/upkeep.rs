//! Work that no user waits for: slimming rescues, freeing space, and noticing changes in idle worktrees.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::Keeper;
use super::shard::{Shard, ShardKey};
use crate::api::Period;
use crate::cluster::{self, Next};
use crate::slot::{self, Slimming};

pub async fn tidy(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let Some(shard) = keeper.shards.lock().get(&key).cloned() else { return Ok(Next::Idle) };
    let retention =
        keeper.world.repositories.get(&key.repository).and_then(|repository| repository.spec.rescue_retention);
    let tidied = async {
        block_in_place(|| shard.volume.empty_trash()).ok();
        // To wait behind a long export would also hold up whoever comes next.
        let due: slot::Result<_> = match shard.rescues.try_write() {
            Ok(_alone) => block_in_place(|| {
                let (slimming, expiry) = (slim(&shard), expire(&shard, retention.map(Period::get)));
                Ok(slimming?.into_iter().chain(expiry?).min())
            }),
            Err(_) => Ok(Some(Timestamp::now() + Duration::from_secs(1))),
        };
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
        let backup = shard.vault.writer(&crate::api::names::digest(super::subject::MIRROR));
        if let (Ok(_no_export), Ok(_no_backup)) = (shard.packs.try_write(), backup.try_lock()) {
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

pub async fn slim_rescues(shard: &Shard) -> slot::Result<()> {
    let _alone = shard.rescues.write().await;
    block_in_place(|| slim(shard)).map(drop)
}

/// Returns when there is more to drop.
fn slim(shard: &Shard) -> slot::Result<Option<Timestamp>> {
    let mut next = Vec::new();
    for rescue in shard.volume.rescues()? {
        match rescue.slim(Timestamp::now()) {
            Ok(Slimming::NothingUnique) => shard.forget(rescue.dir(), rescue.name())?,
            Ok(Slimming::Until(due)) => next.push(due),
            Ok(Slimming::Done) => {}
            Err(error) => tracing::warn!(rescue = rescue.name(), %error, "a rescue was not slimmed"),
        }
    }
    Ok(next.into_iter().min())
}

fn expire(shard: &Shard, retention: Option<Duration>) -> slot::Result<Option<Timestamp>> {
    let Some(retention) = retention else { return Ok(None) };
    let mut next = Vec::new();
    for rescue in shard.volume.rescues()? {
        let due = rescue.since()? + retention;
        if due <= Timestamp::now() {
            tracing::info!(rescue = rescue.name(), "deleting a rescue, by rescueRetention");
            shard.forget(rescue.dir(), rescue.name())?;
        } else {
            next.push(due);
        }
    }
    Ok(next.into_iter().min())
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
            let tenants = shard.tenants.lock().clone();
            count += tenants.len() as u32;
            block_in_place(|| {
                for (name, tenant) in tenants {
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
