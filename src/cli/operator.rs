//! `coppice operator`

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use super::connection::Connection;
use crate::cluster::leader::Leadership;
use crate::cluster::pods::Installation;
use crate::cluster::{Cluster, Key, World, health};
use crate::keeper::{Keeper, Scope};
use crate::operator::fleet::Fleet;
use crate::provider::{Daytona, Local, Pods};

#[derive(clap::Args)]
pub struct Operator {
    /// Local mode: keep mirrors and worktrees in this directory, and run commands as unisolated child processes
    #[arg(long, value_name = "DIR")]
    local_storage: Option<PathBuf>,
    /// In local mode, serve /metrics on this address. In a cluster it is on port 8081
    #[arg(long, value_name = "IP:PORT", requires = "local_storage")]
    metrics_address: Option<std::net::SocketAddr>,
    /// The namespace of the Lease that elects a leader
    #[arg(long, env = "COPPICE_POD_NAMESPACE", value_name = "NAMESPACE", required_unless_present = "local_storage")]
    leader_namespace: Option<String>,
    #[command(flatten, next_help_heading = "Options for a cluster")]
    installation: Installation,
}

impl Operator {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (cluster, namespaces) = (connection.open().await?.cluster, connection.namespace.clone());
        if let Some(address) = self.metrics_address {
            health::serve_on(&[address]).await.context("cannot serve metrics")?;
        }
        match (self.local_storage, self.leader_namespace) {
            (Some(storage), _) => until_stopped(local(cluster, namespaces, &storage, self.installation.name)).await,
            (None, namespace) => {
                let lease = Key {
                    namespace: namespace.unwrap_or_default(),
                    name: format!("{}-leader", self.installation.name),
                };
                clustered(cluster, namespaces, &lease, self.installation).await
            }
        }
    }
}

async fn local(cluster: Cluster, namespaces: Vec<String>, storage: &Path, installation: String) -> anyhow::Result<()> {
    let (storage, _lock) = claim(storage).with_context(|| format!("cannot use {}", storage.display()))?;
    let world = World::watch(cluster, namespaces).await;
    let _keeper = Keeper::start(world.clone(), Scope::Local { storage: storage.clone() }).await?;
    let (local, daytona) = (Local::new(&storage, "/proc/self/exe".into()), Daytona::new(world.clone(), installation));
    let _operator = crate::operator::Operator::start(world, vec![Arc::new(local), Arc::new(daytona)], None);
    tracing::info!(storage = %storage.display(), "the operator is running in local mode");
    std::future::pending().await
}

fn claim(storage: &Path) -> anyhow::Result<(PathBuf, File)> {
    fs::create_dir_all(storage)?;
    let lock = File::create(storage.join(".lock"))?;
    if lock.try_lock().is_err() {
        bail!("another operator is using it");
    }
    Ok((storage.canonicalize()?, lock))
}

async fn clustered(
    cluster: Cluster,
    namespaces: Vec<String>,
    lease: &Key,
    installation: Installation,
) -> anyhow::Result<()> {
    health::serve().await.context("cannot serve the health probes")?;
    let mut leadership = None;
    until_stopped(async {
        let leadership = leadership.insert(Leadership::acquire(&cluster, lease).await);
        tracing::info!("this replica leads");
        let serve = async {
            let world = World::watch(cluster.clone(), namespaces).await;
            let daytona = Daytona::new(world.clone(), installation.name.clone());
            let (pods, fleet) =
                tokio::join!(Pods::start(&world, installation.clone()), Fleet::watch(&world, installation));
            let _operator =
                crate::operator::Operator::start(world, vec![Arc::new(pods), Arc::new(daytona)], Some(fleet));
            std::future::pending().await
        };
        tokio::select! {
            () = leadership.keep() => bail!("this replica lost the lead, and stops before another starts"),
            never = serve => never,
        }
    })
    .await?;
    if let Some(leadership) = leadership
        && cluster.fall_silent().await
    {
        leadership.release().await;
    }
    Ok(())
}

pub async fn until_stopped(serve: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        result = serve => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
