//! Says what an intent is waiting for.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::{ExecutionWorkspace, Reason, SandboxIntent, SandboxProfile, State};
use crate::cluster::{Key, World, is_deleting};
use crate::rules::queue;

/// A profile whose network policy is in force.
pub fn profile(world: &World, key: &Key) -> Result<Arc<SandboxProfile>, State> {
    let name = &key.name;
    let missing = format!("There is no SandboxProfile {name} in this namespace. Create it, and this intent follows.");
    let profile = world.profiles.get(key).ok_or_else(|| State::new(Reason::ProfileNotFound, missing))?;
    let conditions = profile.status.as_ref().map(|status| &status.conditions);
    match conditions
        .filter(|conditions| Some(conditions.observed_generation) == profile.metadata.generation)
        .and_then(|conditions| conditions.state())
    {
        Some(state) if state.is_ready() => Ok(profile),
        Some(state) => Err(State::new(Reason::ProfileNotReady, format!("The profile {name} says {state}"))),
        None => {
            Err(State::new(Reason::ProfileNotReady, format!("The profile {name} has changed, and is being checked.")))
        }
    }
}

/// Why an intent cannot have its session, if it cannot.
pub fn session(world: &World, intent: &SandboxIntent) -> Option<State> {
    let name = intent.spec.session.as_ref()?;
    let Some(session) = world.sessions.get(&Key::of(intent).beside(name)) else {
        let message = format!("There is no AgentSession {name} in this namespace. Create it, and this intent follows.");
        return Some(State::new(Reason::SessionNotFound, message));
    };
    if session.spec.workspace != intent.spec.workspace {
        let (ours, its) = (&intent.spec.workspace, &session.spec.workspace);
        let message = format!(
            "The session {name} is refused: workspace is {ours:?}, but the session's is {its:?}. Create the intent with a session of its own workspace."
        );
        return Some(State::new(Reason::IdentityMismatch, message));
    }
    let state = session.status.as_ref()?.conditions.state().filter(|state| !state.is_ready())?;
    Some(State::new(Reason::SessionNotReady, format!("The session {name} says {state}")))
}

/// Names the intent at the head of the queue, if that waits for its session.
pub fn older(world: &World, intent: &SandboxIntent) -> Option<State> {
    let intents = world.intents.group(&Key::of(intent).beside(&intent.spec.workspace));
    let first = *queue::waiting(intents.iter().map(AsRef::as_ref)).first()?;
    let message =
        format!("Intent {} is older, and waits for its session. Mend that, or delete that intent.", first.name_any());
    session(world, first).map(|_| State::new(Reason::WorkspaceBusy, message))
}

pub fn explain(name: &str, workspace: Option<&ExecutionWorkspace>) -> Option<State> {
    let Some(workspace) = workspace.filter(|workspace| !is_deleting(*workspace)) else {
        let message =
            format!("There is no ExecutionWorkspace {name} in this namespace. Create it, and this intent follows.");
        return Some(State::new(Reason::WorkspaceNotFound, message));
    };
    let status = workspace.status.as_ref()?;
    match (&status.held_by, status.conditions.state()) {
        (Some(holder), _) => {
            let message =
                format!("Intent {} has the workspace {name}. Intents run one at a time, oldest first.", holder.name);
            Some(State::new(Reason::WorkspaceBusy, message))
        }
        (None, Some(state)) if !state.is_ready() => {
            let reason = if status.fingerprint.is_some() {
                Reason::WorkspaceValidationFailed
            } else {
                Reason::WorkspaceNotReady
            };
            Some(State::new(reason, format!("The workspace {name} says {state}")))
        }
        // The keeper is about to decide, and saying so would only delay the run by a write.
        (None, _) => None,
    }
}
