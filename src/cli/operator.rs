//! `coppice operator`

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use super::connection::Connection;
use crate::cluster::World;
use crate::keeper::{Keeper, Scope};
use crate::provider::Local;

#[derive(clap::Args)]
pub struct Operator {
    /// Keep mirrors and worktrees in this directory, and run commands as unisolated child processes
    #[arg(long, value_name = "DIR")]
    local_storage: PathBuf,
}

impl Operator {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let cluster = connection.open().await?.cluster;
        let (storage, _lock) =
            claim(&self.local_storage).with_context(|| format!("cannot use {}", self.local_storage.display()))?;
        let serve = async {
            let world = World::watch(cluster, connection.namespace.clone()).await;
            let _keeper = Keeper::start(world.clone(), Scope::Local { storage: storage.clone() }).await?;
            let _operator =
                crate::operator::Operator::start(world, vec![Arc::new(Local::new(&storage, "/proc/self/exe".into()))]);
            tracing::info!(storage = %storage.display(), "the operator is running in local mode");
            std::future::pending().await
        };
        until_stopped(serve).await
    }
}

fn claim(storage: &std::path::Path) -> anyhow::Result<(PathBuf, File)> {
    fs::create_dir_all(storage)?;
    let lock = File::create(storage.join(".lock"))?;
    if lock.try_lock().is_err() {
        bail!("another operator is using it");
    }
    Ok((storage.canonicalize()?, lock))
}

pub async fn until_stopped(serve: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        result = serve => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
