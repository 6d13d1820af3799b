//! Speaks for a session that no keeper can speak for.

use std::sync::Arc;

use super::Operator;
use crate::api::{Reason, State};
use crate::cluster::{self, Key, Next};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(session) = world.sessions.get(&key) else { return Ok(Next::Idle) };
    let name = &session.spec.workspace;
    let workspace = world.workspaces.get(&key.beside(name));
    let state = match workspace.map(|workspace| world.repositories.get(&key.beside(&workspace.spec.repository))) {
        Some(Some(_)) => return Ok(Next::Idle),
        Some(None) => State::new(
            Reason::RepositoryNotFound,
            format!("The workspace {name} has no repository. Create it, and this session follows."),
        ),
        None => State::new(
            Reason::WorkspaceNotFound,
            format!(
                "There is no ExecutionWorkspace {name} in this namespace. Create it, and this session follows with any state that it had."
            ),
        ),
    };
    let mut status = session.status.clone().unwrap_or_default();
    status.conditions.enter(&state);
    world.sessions.speak_for(&session, status).await.map(|()| Next::Idle)
}
