//! A WorkspaceRepository's status, from its keepers' reports, and its deletion.

use std::sync::Arc;

use kube::ResourceExt;

use super::Operator;
use crate::api::{Reason, State, WorkspaceRepository};
use crate::cluster::report::Report;
use crate::cluster::{self, Key, Next, has_finalizer, holds, is_deleting};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(repository) = world.repositories.get(&key) else { return Ok(Next::Idle) };
    if is_deleting(&*repository) {
        return delete(&operator, &repository).await;
    }
    let repository = world.repositories.stamp(&repository, &[]).await?;

    let reports: Option<Vec<_>> =
        (0..repository.spec.shards).map(|shard| Report::current(world, &repository, shard)).collect();
    // A keeper's report follows within moments, and wakes this pass.
    let Some(reports) = reports else { return Ok(Next::Idle) };
    let mut status = repository.status.clone().unwrap_or_default();
    if let Some(worst) = reports.iter().min_by_key(|report| report.state.is_ready()) {
        status.conditions.enter(&worst.state);
        status.default_branch = worst.default_branch.clone().or(status.default_branch);
    }
    world.repositories.write_status(&repository, status).await?;
    Ok(Next::Idle)
}

async fn delete(operator: &Operator, repository: &Arc<WorkspaceRepository>) -> cluster::Result<Next> {
    let (world, key) = (&operator.world, Key::of(&**repository));
    if !has_finalizer(&**repository) {
        return Ok(Next::Idle);
    }
    let workspaces = world.workspaces.group(&key);
    if let Some(first) = workspaces.iter().find(|workspace| has_finalizer(&***workspace)) {
        let message =
            format!("Workspaces such as {} still use this repository. Delete them, and it follows.", first.name_any());
        world.repositories.write_state(repository, &State::new(Reason::WorkspacesRemain, message)).await?;
        return Ok(Next::Idle);
    }

    let unique_work = |shard| Report::current(world, repository, shard)?.unique_work;
    let Some(unique_work) = (0..repository.spec.shards).map(unique_work).collect::<Option<Vec<_>>>() else {
        let message = "The keepers are checking their volumes for work that exists nowhere else.";
        world.repositories.write_state(repository, &State::new(Reason::Deleting, message)).await?;
        return Ok(Next::Idle);
    };
    if unique_work.contains(&true) {
        let note = "Storage with unique work is retained. Apply this repository again to use it, or see `coppice rescues list`.";
        world.cluster.announce(&**repository, false, "StorageRetained", note);
    }
    // A retained shard's report stays, so that its rescues can still be found. Its holds come back from the volume.
    let retained = |lease: &_| {
        Report::from_lease(lease).is_some_and(|report| unique_work.get(usize::from(report.shard)) == Some(&true))
    };
    for lease in world.holds.all().iter().filter(|lease| holds::repository(lease).as_ref() == Some(&key)) {
        world.cluster.delete(&**lease).await?;
    }
    // Last, or a keeper would publish its report again.
    world.cluster.remove_finalizer(&**repository).await?;
    for lease in world.reports.group(&key).iter().filter(|lease| !retained(lease)) {
        world.cluster.delete(&**lease).await?;
    }
    Ok(Next::Idle)
}
