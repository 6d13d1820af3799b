//! Serves rescues: on a Unix socket in local mode, and otherwise on the Pod's loopback.

use std::io::{self, BufWriter};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde::Deserialize;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tokio_util::io::ReaderStream;

use super::shard::{Shard, ShardKey};
use super::{Halt, Keeper, retirement, upkeep};
use crate::api::{ExecutionWorkspace, names};
use crate::cluster::{Key, repository_of};
use crate::slot::Rescue;
use crate::wire::endpoint::{self, PORT, RESCUES, RescueInfo};
use crate::wire::run::RunDir;

const CHUNK: usize = 256 << 10;

pub async fn serve(keeper: &Arc<Keeper>) -> io::Result<()> {
    let router = Router::new()
        .route(RESCUES, get(list))
        .route(&format!("{RESCUES}/{{rescue}}"), get(export).delete(delete))
        .with_state(keeper.clone());
    match keeper.socket() {
        Some(socket) => tokio::spawn(axum::serve(endpoint::listen(&socket)?, router).into_future()),
        None => tokio::spawn(
            axum::serve(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, PORT)).await?, router).into_future(),
        ),
    };
    Ok(())
}

#[derive(Deserialize)]
struct Target {
    namespace: String,
    repository: String,
    shard: u16,
    #[serde(default)]
    rescue: String,
}

struct Failure(StatusCode, String);

impl<E: Into<Halt>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.into().to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

async fn list(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Json<Vec<RescueInfo>>, Failure> {
    let shard = open(&keeper, &target)?;
    // A rescue that is about to turn out empty is not worth showing.
    upkeep::slim_rescues(&shard).await?;
    Ok(Json(block_in_place(|| rescues(&keeper, &shard))?.into_iter().map(|(info, _)| info).collect()))
}

async fn export(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Body, Failure> {
    let shard = open(&keeper, &target)?;
    let (_, rescue) = find(&keeper, &shard, &target.rescue)?;
    let (writer, reader) = tokio::io::duplex(CHUNK);
    let writer = BufWriter::with_capacity(CHUNK, Impatient(writer, Handle::current()));
    let written = tokio::task::spawn_blocking(move || {
        let _unchanged = shard.rescues.blocking_read();
        rescue.export(writer).inspect_err(|error| tracing::warn!(rescue = rescue.name(), %error, "an export failed"))
    });
    // A failure ends the body with an error, so that a part is never taken for the whole.
    let verdict = written.map(|written| written?.map_err(io::Error::other)).into_stream();
    Ok(Body::from_stream(ReaderStream::with_capacity(reader, CHUNK).chain(verdict.map_ok(|()| Default::default()))))
}

/// Gives up on a client that has stopped reading, since an export holds up the slimming of every rescue.
struct Impatient(DuplexStream, Handle);

impl io::Write for Impatient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.block_on(async { tokio::time::timeout(Duration::from_mins(1), self.0.write(bytes)).await? })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn delete(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<(), Failure> {
    let shard = open(&keeper, &target)?;
    let _alone = shard.rescues.write().await;
    let (info, rescue) = find(&keeper, &shard, &target.rescue)?;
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
    block_in_place(|| shard.volume.discard(rescue.dir()))?;
    tracing::info!(rescue = info.name, "deleted a rescue, on request");
    if info.orphaned {
        retirement::vacate(&keeper, &shard, &info.workspace).await?;
    }
    keeper.upkeep.wake(shard.key.clone());
    Ok(())
}

/// Only a shard that has reported, so a request can neither make a volume nor name a path.
fn open(keeper: &Arc<Keeper>, target: &Target) -> Result<Arc<Shard>, Failure> {
    let repository = Key { namespace: target.namespace.clone(), name: target.repository.clone() };
    let report = keeper.world.reports.get(&repository.beside(&names::keeper(&repository.name, target.shard)));
    if report.and_then(|report| repository_of(&*report)).as_ref() != Some(&repository) {
        return Err(Failure(StatusCode::NOT_FOUND, format!("there is no shard {} of {repository}", target.shard)));
    }
    Ok(keeper.shard(&ShardKey { repository, index: target.shard })?)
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
            found.push((retirement::rescue_name(workspace, &tenant.slot), Rescue::orphaned(tenant.slot.clone()), true));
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
