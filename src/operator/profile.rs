//! Puts a SandboxProfile's network policy in place. No sandbox is made from a profile until that is done.

use std::sync::Arc;

use super::fleet::network;
use super::{Operator, RECHECK};
use crate::api::{ProviderKind, Reason, State};
use crate::cluster::{self, Key, Next};

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(profile) = world.profiles.get(&key) else { return Ok(Next::Idle) };
    let (mut state, mut next) = (State::new(Reason::Available, "Intents can use this profile."), Next::Idle);
    if operator.fleet.is_some() && profile.spec.provider == ProviderKind::Pod {
        next = Next::After(RECHECK);
        match world.cluster.ensure(network::of_profile(&profile)).await {
            Err(error) if matches!(error.code(), Some(403 | 422)) => {
                state = State::new(
                    Reason::InvalidObject,
                    format!("The network policy was refused: {error}. Correct spec.networkPolicy."),
                );
            }
            other => other?,
        }
    }
    world.profiles.write_state(&profile, &state).await.map(|_| next)
}
