//! Listing, exporting and deleting rescues.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use tokio::task::block_in_place;

use super::{Failure, Target, stream};
use crate::api::ExecutionWorkspace;
use crate::keeper::shard::Shard;
use crate::keeper::{Keeper, retirement, upkeep};
use crate::slot::Rescue;
use crate::wire::endpoint::RescueInfo;
use crate::wire::run::RunDir;

pub async fn list(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
) -> Result<Json<Vec<RescueInfo>>, Failure> {
    let shard = target.open(&keeper)?;
    // A rescue that is about to turn out empty is not worth showing.
    upkeep::tend_rescues(&shard, None).await?;
    Ok(Json(block_in_place(|| rescues(&keeper, &shard))?.into_iter().map(|(info, _)| info).collect()))
}

pub async fn export(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Body, Failure> {
    let shard = target.open(&keeper)?;
    let unchanged = shard.vault.rescue_lock(&target.name).read_owned().await;
    let (_, rescue) = find(&keeper, &shard, &target.name)?;
    stream::send(move |out| {
        let (_unchanged, _no_repack) = (unchanged, shard.packs.blocking_read());
        rescue.export(out).map_err(std::io::Error::other)
    })
    .await
}

pub async fn delete(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<(), Failure> {
    let shard = target.open(&keeper)?;
    let _alone = shard.vault.rescue_alone(&target.name).await;
    let (info, rescue) = find(&keeper, &shard, &target.name)?;
    if info.orphaned {
        // The cache also lacks a workspace that it cannot decode.
        let back =
            keeper.world.cluster.get::<ExecutionWorkspace>(&shard.key.repository.beside(&info.workspace)).await?;
        if back.is_some() || !RunDir::of(rescue.dir()).revoke()? {
            return Err(Failure(
                StatusCode::CONFLICT,
                format!("{} is in use; delete its workspace or intent instead", info.name),
            ));
        }
    }
    block_in_place(|| shard.forget(rescue.dir(), &info.name))?;
    tracing::info!(rescue = info.name, "deleted a rescue, on request");
    if info.orphaned {
        retirement::vacate(&keeper, &shard, &info.workspace).await?;
    }
    keeper.upkeep.wake(shard.key.clone());
    keeper.backups.wake(shard.key.clone());
    Ok(())
}

fn find(keeper: &Keeper, shard: &Shard, name: &str) -> Result<(RescueInfo, Rescue), Failure> {
    let found = block_in_place(|| rescues(keeper, shard))?.into_iter().find(|(info, _)| info.name == name);
    found.ok_or_else(|| Failure(StatusCode::NOT_FOUND, format!("there is no rescue {name}")))
}

fn rescues(keeper: &Keeper, shard: &Shard) -> Result<Vec<(RescueInfo, Rescue)>, Failure> {
    let repository = &shard.key.repository;
    let mut found: Vec<_> =
        shard.volume.rescues()?.into_iter().map(|rescue| (rescue.name().to_owned(), rescue, false)).collect();
    for (workspace, tenant) in shard.tenants.lock().iter() {
        let object = keeper.world.workspaces.get(&repository.beside(workspace));
        if object.is_none_or(|object| object.spec.repository != repository.name) {
            found.push((
                retirement::rescue_name(workspace, tenant.slot.id()),
                Rescue::orphaned(tenant.slot.clone()),
                true,
            ));
        }
    }
    let describe = |(name, rescue, orphaned): (String, Rescue, bool)| {
        let (workspace, branch) = rescue.record().map(|record| (record.workspace, record.branch)).unzip();
        let info = RescueInfo {
            workspace: workspace.unwrap_or_else(|| name.rsplit_once('-').unwrap_or_default().0.into()),
            name,
            namespace: repository.namespace.clone(),
            repository: repository.name.clone(),
            shard: shard.key.index,
            branch,
            since: rescue.since()?,
            orphaned,
        };
        Ok((info, rescue))
    };
    found.into_iter().map(describe).collect()
}
