//! Speaks for a workspace that no keeper can speak for.

use std::sync::Arc;

use super::Operator;
use crate::api::{ExecutionWorkspace, Reason, State};
use crate::cluster::{self, Key, Next, is_deleting};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(workspace) = world.workspaces.get(&key) else { return Ok(Next::Idle) };
    let name = &workspace.spec.repository;
    let has_repository = world.repositories.get(&key.beside(name)).is_some();
    let state = match keeper_unavailable(&operator, &workspace) {
        _ if !has_repository => {
            let message = format!(
                "There is no WorkspaceRepository {name} in this namespace. Create it, and this workspace follows."
            );
            State::new(Reason::RepositoryNotFound, message)
        }
        // A verdict stands while its keeper restarts, which also spares thousands of writes.
        Some(state) if needs_keeper(&workspace) || is_deleting(&*workspace) => state,
        _ => return Ok(Next::Idle),
    };

    if is_deleting(&*workspace) {
        let never_again = match &operator.fleet {
            Some(fleet) if has_repository => fleet.is_terminating(&key.namespace).await?,
            _ => true,
        };
        if never_again {
            world.cluster.confirm(&key.beside(name), world.repositories.get(&key.beside(name)).as_deref()).await?;
            // Its slot stays on the volume, whole, as an orphan.
            return world.cluster.remove_finalizer(&*workspace).await.map(|()| Next::Idle);
        }
    }
    let mut status = workspace.status.clone().unwrap_or_default();
    status.conditions.enter(&state);
    status.fingerprint = None;
    world.workspaces.speak_for(&workspace, status).await?;
    Ok(if is_deleting(&*workspace) { Next::Backoff } else { Next::Idle })
}

pub fn keeper_unavailable(operator: &Operator, workspace: &ExecutionWorkspace) -> Option<State> {
    let key = Key::of(workspace).beside(&workspace.spec.repository);
    let repository = operator.world.repositories.get(&key)?;
    let state = operator.keeper_unavailable(&key, operator.world.shard_of(workspace, &repository))?;
    let unbound = repository
        .status
        .as_ref()
        .and_then(|status| status.conditions.state())
        .filter(|state| state.reason == Reason::ClaimUnbound);
    Some(State { message: unbound.map_or(state.message, |unbound| unbound.message), ..state })
}

fn needs_keeper(workspace: &ExecutionWorkspace) -> bool {
    workspace.status.as_ref().is_none_or(|status| {
        let ours = |state: State| matches!(state.reason, Reason::KeeperUnavailable | Reason::RepositoryNotFound);
        Some(status.conditions.observed_generation) != workspace.metadata.generation
            || status.conditions.state().is_none_or(ours)
    })
}
