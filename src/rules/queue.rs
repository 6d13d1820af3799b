//! The order in which intents get a workspace.

use kube::ResourceExt;

use crate::api::{SandboxIntent, names};

/// Intents that still want to run, oldest first.
pub fn waiting<'a>(intents: impl IntoIterator<Item = &'a SandboxIntent>) -> Vec<&'a SandboxIntent> {
    let wants_to_run = |intent: &&SandboxIntent| {
        intent.ending().is_none() && intent.stamped_outcome().is_none() && intent.metadata.deletion_timestamp.is_none()
    };
    let mut waiting: Vec<_> = intents.into_iter().filter(wants_to_run).collect();
    waiting.sort_by_cached_key(|intent| arrival(intent));
    waiting
}

/// Creation times have whole seconds only. Within one, the resource version that an intent arrived with decides.
pub fn arrival(intent: &SandboxIntent) -> impl Ord + use<> {
    let version = intent.annotations().get(names::ARRIVAL).or(intent.metadata.resource_version.as_ref());
    (intent.creation_timestamp(), version.and_then(|version| version.parse::<u64>().ok()), intent.name_any())
}
