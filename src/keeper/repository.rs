//! The keeper's side of a WorkspaceRepository: refresh each mirror on time, and report on each shard.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::{Halt, Keeper, creation, upkeep, upstream};
use crate::api::{Reason, State, WorkspaceRepository};
use crate::cluster::report::Report;
use crate::cluster::{self, Key, Next, has_finalizer, is_deleting};
use crate::slot;

pub async fn reconcile(keeper: Arc<Keeper>, key: Key) -> cluster::Result<Next> {
    let Some(repository) = keeper.world.repositories.get(&key) else {
        if let Err(error) = block_in_place(|| drop_empty_volumes(&keeper, &key)) {
            tracing::warn!(repository = %key, %error, "an empty volume was not removed");
        }
        return Ok(Next::Idle);
    };
    let mut next = Next::Idle;
    let shards = (0..repository.spec.shards).map(|index| ShardKey { repository: key.clone(), index });
    for shard in shards.filter(|shard| keeper.root(shard).is_some()) {
        let mut report = Report {
            shard: shard.index,
            uid: repository.metadata.uid.clone(),
            generation: repository.metadata.generation,
            state: upstream::fetching(),
            default_branch: None,
            disk_used_percent: Report::current(&keeper.world, &repository, shard.index)
                .and_then(|last| last.disk_used_percent),
            socket: keeper.socket(),
            unique_work: None,
            backup: None,
            standbys: Vec::new(),
        };
        match tend(&keeper, &shard, &repository, &mut report).await {
            Ok(()) => {}
            // What cannot be looked at is retained.
            Err(Halt::State(state)) => {
                (report.state, report.unique_work) = (state, is_deleting(&*repository).then_some(true))
            }
            Err(Halt::Api(error)) => return Err(error),
        }
        if next != Next::Backoff {
            next = if report.state.is_ready() { Next::After(repository.spec.interval.get()) } else { Next::Backoff };
        }
        // After a restart, the last report stands until the remote has answered.
        let undecided = report.state.reason == Reason::Fetching && !is_deleting(&*repository);
        if !undecided
            || Report::current(&keeper.world, &repository, shard.index)
                .is_none_or(|last| last.socket != report.socket || last.state.reason == Reason::Fetching)
        {
            report.publish(&keeper.world, &key).await?;
        }
    }
    Ok(next)
}

async fn tend(
    keeper: &Arc<Keeper>,
    key: &ShardKey,
    repository: &WorkspaceRepository,
    report: &mut Report,
) -> Result<(), Halt> {
    let shard = keeper.shard(key)?;
    if is_deleting(repository) {
        if !keeper.world.workspaces.group(&key.repository).iter().any(|workspace| has_finalizer(&**workspace)) {
            upkeep::tend_rescues(&shard, None).await?;
            report.unique_work = Some(block_in_place(|| shard.has_unique_work())?);
        }
        return Ok(());
    }
    shard.restore_holds(&keeper.world, repository).await?;
    let used = shard.volume.used_percent()?;
    report.disk_used_percent = report.disk_used_percent.filter(|last| last.abs_diff(used) < 5).or(Some(used));
    if let Some(bytes) = shard.mirror().incoming_bytes() {
        report.state = State::new(
            Reason::Fetching,
            format!("The keeper has fetched {} MiB from the remote so far. Nothing needs doing.", bytes >> 20),
        );
    }
    report.standbys = shard.standbys.lock().clone();
    keeper.upkeep.wake(key.clone());
    keeper.refill.wake(key.clone());
    report.backup = shard.vault.standing(&repository.spec).map(|standing| standing.state);
    keeper.backups.wake(key.clone());

    let (url, interval) = (&repository.spec.url, repository.spec.interval.get());
    let latest = shard.upstream.latest(url);
    // The pause keeps a failure, which wakes this pass, from asking again at once.
    let max_age = match latest {
        // A new spec may name another credential.
        Some(Ok(_)) if Report::current(&keeper.world, repository, key.index).is_none() => Duration::ZERO,
        Some(Ok(_)) => interval / 2,
        _ => Duration::from_millis(100),
    };
    shard.upstream.ask(url, upstream::ago(max_age));
    if let Some(listing) = latest.transpose()? {
        report.default_branch.clone_from(&listing.default_branch);
        report.state = State::new(Reason::Synced, "The mirror follows the remote.");
        creation::require_room(&shard)?;
    }
    Ok(())
}

/// In a cluster the operator deletes the claim instead.
fn drop_empty_volumes(keeper: &Keeper, repository: &Key) -> slot::Result<()> {
    let mut shards = keeper.shards.lock();
    let is_ours = |shard: &&Arc<Shard>| shard.is_local() && shard.key.repository == *repository;
    for shard in shards.values().filter(is_ours).cloned().collect::<Vec<_>>() {
        if !shard.has_unique_work()? {
            shards.remove(&shard.key);
            shard.remove_when_unused();
        }
    }
    Ok(())
}
