//! The order in which intents get a workspace.

use kube::ResourceExt;

use crate::api::{SandboxIntent, names};

/// Intents that still want to run, oldest first.
pub fn waiting<'a>(intents: impl IntoIterator<Item = &'a SandboxIntent>) -> Vec<&'a SandboxIntent> {
    let wants_to_run = |intent: &&SandboxIntent| {
        intent.ending().is_none() && intent.stamped_outcome().is_none() && intent.metadata.deletion_timestamp.is_none()
    };
    let mut waiting: Vec<_> = intents.into_iter().filter(wants_to_run).collect();
    waiting.sort_by_key(|intent| (&intent.metadata.creation_timestamp, arrival(intent), &intent.metadata.name));
    waiting
}

/// Creation times have whole seconds only. Within one, the resource version that an intent arrived with decides.
fn arrival(intent: &SandboxIntent) -> Option<u64> {
    intent.annotations().get(names::ARRIVAL).or(intent.metadata.resource_version.as_ref())?.parse().ok()
}
