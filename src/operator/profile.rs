//! Puts a SandboxProfile's network policy in place, and keeps its warm sandboxes. Until the policy is there, no
//! sandbox is made from the profile.

use std::sync::Arc;
use std::time::Duration;

use super::fleet::network;
use super::{Operator, RECHECK};
use crate::api::{Aspect, ProfileStatus, ProviderKind, Reason, SandboxProfile, State};
use crate::cluster::report::{Report, StandbyPhase};
use crate::cluster::{self, Key, Next};
use crate::provider::Warming;

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(profile) = world.profiles.get(&key) else { return Ok(Next::Idle) };
    let mut status = profile.status.clone().unwrap_or_default();
    let (mut state, mut next) = (State::new(Reason::Available, "Intents can use this profile."), Next::Idle);
    if operator.fleet.is_some() && profile.spec.provider == ProviderKind::Pod {
        match world.cluster.ensure(network::of_profile(&profile)).await {
            Err(error) if matches!(error.code(), Some(403 | 422)) => {
                state = State::new(
                    Reason::InvalidObject,
                    format!("The network policy was refused: {error}. Correct spec.networkPolicy."),
                );
                next = Next::After(RECHECK);
            }
            Err(error) => return Err(error),
            Ok(()) => next = keep_warm(&operator, &profile, &mut status).await,
        }
    }
    status.conditions.enter(&state);
    world.profiles.write_status(&profile, status).await.map(|_| next)
}

async fn keep_warm(operator: &Operator, profile: &SandboxProfile, status: &mut ProfileStatus) -> Next {
    let (world, revision) = (&operator.world, profile.revision());
    let key = profile.spec.warm.as_ref().map(|warm| Key::of(profile).beside(&warm.repository));
    let repository = key.as_ref().and_then(|key| world.repositories.get(key));
    let reports = key.iter().flat_map(|key| world.reports.group(key)).filter_map(|lease| Report::from_lease(&lease));
    let standbys = reports.flat_map(|report| report.standbys.into_iter().map(move |standby| (report.shard, standby)));
    // An idle Pod must not tie a keeper that is being moved to its old node.
    let keeper_is_up = |shard| key.as_ref().is_some_and(|key| operator.keeper_unavailable(key, shard).is_none());
    let standbys: Vec<_> =
        standbys.filter(|(shard, standby)| standby.profile == revision && keeper_is_up(*shard)).collect();

    let warming = Warming { profile, repository: repository.as_deref(), standbys: &standbys };
    let obstacle = match operator.provider(Some(profile.spec.provider)) {
        Some(provider) => provider.keep_warm(&warming).await.unwrap_or_else(|error| {
            Some(State::new(
                Reason::ProviderUnavailable,
                format!("A warm sandbox was not made: {error}. Coppice keeps trying."),
            ))
        }),
        None => None,
    };

    let ready = standbys.iter().filter(|(_, standby)| standby.phase == StandbyPhase::Ready).count();
    let wanted = profile
        .spec
        .warm
        .as_ref()
        .map(|warm| usize::from(warm.count) * repository.as_ref().map_or(1, |it| it.spec.shards.into()));
    let state = wanted.map(|wanted| match obstacle {
        Some(obstacle) => obstacle,
        None if ready >= wanted => State::new(Reason::Available, "Every warm sandbox is ready."),
        None if repository.is_none() => State::new(
            Reason::RepositoryNotFound,
            "There is no such WorkspaceRepository. Create it, or correct spec.warm.",
        ),
        None => State::new(Reason::Creating, "Warm sandboxes are being prepared."),
    });
    status.warm = wanted.map(|_| ready as u32);
    status.conditions.report(Aspect::Warm, state.as_ref());
    Next::After(if state.is_some_and(|state| !state.is_ready()) { Duration::from_secs(5) } else { RECHECK })
}
