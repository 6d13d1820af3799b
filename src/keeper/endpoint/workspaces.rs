//! Getting work out of a live workspace.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};

use super::{Failure, Target, stream};
use crate::keeper::Keeper;
use crate::keeper::shard::Shard;
use crate::slot::{Record, Rescue, Slot};

pub fn find(keeper: &Arc<Keeper>, target: &Target) -> Result<(Arc<Shard>, Slot, Record), Failure> {
    let (shard, absent) =
        (target.open(keeper)?, || Failure::absent(format!("the workspace {} has no worktree", target.name)));
    let slot = shard.slot_of(&target.name).ok_or_else(absent)?;
    let record = slot.record()?.ok_or_else(absent)?;
    Ok((shard, slot, record))
}

pub async fn diff(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Body, Failure> {
    let (shard, slot, record) = find(&keeper, &target)?;
    let upstreams = record.upstreams(&shard.upstream.listing());
    stream::send(move |out| {
        let unreadable = |error| {
            std::io::Error::other(format!("the worktree cannot be read: {error}; `coppice export` takes it as it is"))
        };
        slot.worktree().patch(&upstreams, out).map_err(unreadable)
    })
    .await
}

/// Not during a run, since a part of what it changes would be missing.
pub async fn export(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Body, Failure> {
    let (shard, slot, record) = find(&keeper, &target)?;
    if let Some(grant) = record.grant {
        return Err(Failure::refused(format!(
            "the intent {} is running there; export it afterwards",
            grant.holder.name
        )));
    }
    stream::send(move |out| {
        let _no_repack = shard.packs.blocking_read();
        Rescue::orphaned(slot.clone()).export(out).map_err(std::io::Error::other)?;
        let now = slot.record().map_err(std::io::Error::other)?;
        let is_unchanged =
            now.is_some_and(|now| now.grant.is_none() && (now.last_run, now.audit) == (record.last_run, record.audit));
        is_unchanged.ok_or_else(|| std::io::Error::other("the workspace changed meanwhile"))
    })
    .await
}
