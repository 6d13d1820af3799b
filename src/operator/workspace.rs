//! Speaks for a workspace that no keeper can speak for.

use std::sync::Arc;

use super::Operator;
use crate::api::{Reason, State};
use crate::cluster::{self, Key, Next, is_deleting};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(workspace) = world.workspaces.get(&key) else { return Ok(Next::Idle) };
    let name = &workspace.spec.repository;
    if world.repositories.get(&key.beside(name)).is_some() {
        return Ok(Next::Idle);
    }
    if is_deleting(&*workspace) {
        // Its slot, if it has one, stays on the volume as an orphan.
        world.cluster.remove_finalizer(&*workspace).await?;
    } else {
        let message =
            format!("There is no WorkspaceRepository {name} in this namespace. Create it, and this workspace follows.");
        world.workspaces.write_state(&workspace, &State::new(Reason::RepositoryNotFound, message)).await?;
    }
    Ok(Next::Idle)
}
