//! A WorkspaceRepository: its keepers, a status made from their reports, and its deletion.

use std::sync::Arc;

use kube::ResourceExt;

use super::{Operator, RECHECK};
use crate::api::{Aspect, Reason, State, WorkspaceRepository};
use crate::cluster::report::Report;
use crate::cluster::{self, Key, Next, has_finalizer, is_deleting, repository_of};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(repository) = world.repositories.get(&key) else { return forget(&operator, &key).await };
    if is_deleting(&*repository) {
        return delete(&operator, &repository).await;
    }
    let repository = world.repositories.stamp(&repository, &[]).await?;
    let (obstacle, next) = provide(&operator, &repository).await?;

    let mut status = repository.status.clone().unwrap_or_default();
    let reports: Option<Vec<_>> =
        (0..repository.spec.shards).map(|shard| Report::current(world, &repository, shard)).collect();
    status.disk_used_percent =
        reports.iter().flatten().filter_map(|report| report.disk_used_percent).max().or(status.disk_used_percent);
    if let Some(reports) = &reports {
        let backups: Vec<_> = reports.iter().filter_map(|report| report.backup.clone()).collect();
        status.conditions.report(Aspect::BackedUp, backup_of_all(&backups).as_ref());
    }
    let worst = reports.into_iter().flatten().min_by_key(|report| report.state.is_ready());
    status.default_branch = worst.as_ref().and_then(|report| report.default_branch.clone()).or(status.default_branch);
    // With neither, a keeper's report follows within moments, and wakes this pass.
    if let Some(state) = obstacle.or(worst.map(|report| report.state)) {
        status.conditions.enter(&state);
        world.repositories.write_status(&repository, status).await?;
    }
    Ok(next)
}

/// A keeper that has not seen a new key yet still says that it is saved, under the old one.
fn backup_of_all(shards: &[State]) -> Option<State> {
    let worst = shards.iter().min_by_key(|state| state.is_ready())?;
    let message = "The shards are not yet under the same key. Nothing needs doing.";
    let is_split = worst.is_ready() && shards.iter().any(|state| state != worst);
    Some(if is_split { State::new(Reason::BackupPending, message) } else { worst.clone() })
}

async fn provide(operator: &Operator, repository: &WorkspaceRepository) -> cluster::Result<(Option<State>, Next)> {
    let Some(fleet) = &operator.fleet else { return Ok((None, Next::Idle)) };
    let obstacle = fleet.provide(repository).await?;
    let next = if obstacle.is_some() { Next::Backoff } else { Next::After(RECHECK) };
    Ok((obstacle, next))
}

async fn delete(operator: &Operator, repository: &Arc<WorkspaceRepository>) -> cluster::Result<Next> {
    let (world, key) = (&operator.world, Key::of(&**repository));
    if !has_finalizer(&**repository) {
        return Ok(Next::Idle);
    }
    world.cluster.confirm(&key, Some(&**repository)).await?;
    let workspaces = world.workspaces.group(&key);
    if let Some(first) = workspaces.iter().find(|workspace| has_finalizer(&***workspace)) {
        let message =
            format!("Workspaces such as {} still use this repository. Delete them, and it follows.", first.name_any());
        world.repositories.write_state(repository, &State::new(Reason::WorkspacesRemain, message)).await?;
        return Ok(provide(operator, repository).await?.1);
    }

    let shards = 0..repository.spec.shards;
    let unique_work = |shard| Report::current(world, repository, shard)?.unique_work;
    // A keeper that is away is not waited for. Its volume is retained.
    if shards.clone().any(|shard| unique_work(shard).is_none() && operator.keeper_unavailable(&key, shard).is_none()) {
        let message = "The keepers are checking their volumes for work that exists nowhere else.";
        world.repositories.write_state(repository, &State::new(Reason::Deleting, message)).await?;
        return Ok(Next::Idle);
    }
    let mut retained = Vec::new();
    for shard in shards {
        let released = match &operator.fleet {
            Some(fleet) => fleet.release_claim(&key, shard, unique_work(shard)).await?,
            None => unique_work(shard) == Some(false),
        };
        retained.extend((!released).then_some(shard));
    }
    if !retained.is_empty() {
        let note = "Storage that may have unique work is retained. Apply this repository again to reach it.";
        world.cluster.announce(&**repository, false, "StorageRetained", note);
    }
    // A retained volume brings its holds back itself.
    for lease in world.holds.all().iter().filter(|lease| repository_of(&***lease).as_ref() == Some(&key)) {
        world.cluster.delete(&**lease).await?;
    }
    world.cluster.remove_finalizer(&**repository).await.map(|()| Next::Idle)
}

/// Removes what is left once the repository is gone.
async fn forget(operator: &Operator, key: &Key) -> cluster::Result<Next> {
    let world = &operator.world;
    // The cache also lacks a repository that it cannot decode.
    if world.cluster.get::<WorkspaceRepository>(key).await?.is_some() {
        return Ok(Next::Idle);
    }
    if let Some(fleet) = &operator.fleet {
        fleet.dismiss(key).await?;
    }
    for lease in world.reports.group(key) {
        // In local mode the keeper stays, and its report is how the CLI finds the rescues that are left.
        if operator.fleet.is_some() || Report::from_lease(&lease).is_none_or(|report| report.unique_work == Some(false))
        {
            world.cluster.delete_unchanged(&*lease).await?;
        }
    }
    Ok(Next::Idle)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_is_done_only_when_every_shard_is() {
        let [old, new] = ["old", "new"].map(|key| State::new(Reason::Saved, key));
        let reason = |shards: &[State]| backup_of_all(shards).unwrap().reason;
        assert_eq!(reason(&[new.clone(), old]), Reason::BackupPending);
        assert_eq!(reason(&[new.clone(), State::new(Reason::StoreUnavailable, "")]), Reason::StoreUnavailable);
        assert_eq!(reason(&[new.clone(), new]), Reason::Saved);
    }
}
