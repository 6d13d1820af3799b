//! Destroys this installation's sandboxes that no intent accounts for: force-deleted ones, and late arrivals.

use std::sync::Arc;
use std::time::Duration;

use super::{Everything, Operator};
use crate::api::SandboxIntent;
use crate::cluster::{self, Next};
use crate::provider::{self, Identity, Progress, Provider};

const PAUSE: Duration = Duration::from_secs(30);

pub(super) async fn sweep(operator: Arc<Operator>, _: Everything) -> cluster::Result<Next> {
    let mut next = Next::After(PAUSE);
    for provider in &operator.providers {
        let listed = provider.list().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "sandboxes cannot be listed");
            next = Next::Backoff;
            Vec::new()
        });
        for identity in listed.iter().filter(|identity| operator.world.watches(&identity.intent.namespace)) {
            let swept = destroy_if_stray(&operator, &**provider, identity).await;
            if !swept
                .inspect_err(|error| tracing::warn!(intent = %identity.intent, %error, "a sandbox was not swept"))
                .unwrap_or(false)
            {
                next = Next::Backoff;
            }
        }
    }
    Ok(next)
}

/// Says whether there is nothing more to do.
async fn destroy_if_stray(
    operator: &Operator,
    provider: &dyn Provider,
    identity: &Identity,
) -> Result<bool, provider::Error> {
    let accounts_for_it = |intent: Option<&SandboxIntent>| {
        intent.is_some_and(|intent| {
            // An intent that lost its stamp gets it back. One that ended without a sandbox will never look again.
            let gave_up = intent
                .status
                .as_ref()
                .is_some_and(|status| status.ending.is_some() && status.creation.is_some() && status.sandbox.is_none());
            intent.run().is_none_or(|run| run == identity.run) && !gave_up
        })
    };
    // The cache may be behind, so only the API server can say that there is no intent.
    if accounts_for_it(operator.world.intents.get(&identity.intent).as_deref())
        || accounts_for_it(operator.world.cluster.get(&identity.intent).await?.as_ref())
    {
        return Ok(true);
    }
    match provider.look_up(identity).await?.map(|sandbox| sandbox.progress) {
        Some(Progress::Pending(_) | Progress::Running) => provider.stop(identity).await.map(|()| false),
        Some(Progress::Ended(_)) | None => {
            tracing::info!(intent = %identity.intent, "removing a sandbox that has no intent");
            provider.remove(identity).await.map(|()| true)
        }
    }
}
