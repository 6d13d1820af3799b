//! Says why an intent does not have its workspace yet.

use crate::api::{ExecutionWorkspace, Reason, State};
use crate::cluster::is_deleting;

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
