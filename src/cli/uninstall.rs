//! `coppice uninstall`, which the chart runs after the operator is gone.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::connection::{Connection, Session};
use crate::api::{ExecutionWorkspace, SandboxIntent, WorkspaceRepository};
use crate::cluster::pods::{self, KEEPER, SANDBOX};
use crate::cluster::{Object, has_finalizer};
use crate::operator::fleet;

#[derive(clap::Args)]
pub struct Uninstall {
    /// The installation whose Pods these are
    #[arg(long, env = "COPPICE_INSTALLATION", default_value = "coppice")]
    installation: String,
}

impl Uninstall {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = Session { namespaces: connection.namespace.clone(), ..connection.open().await? };
        let keepers = pods::selector(&self.installation, KEEPER);
        let namespaces: BTreeSet<_> =
            session.list::<StatefulSet>(&keepers).await?.iter().filter_map(ResourceExt::namespace).collect();
        for namespace in namespaces {
            fleet::dismiss_keepers(&session.cluster, &namespace, &keepers).await?;
        }
        remove_finalizers::<Pod>(&session, &pods::selector(&self.installation, SANDBOX)).await?;
        remove_finalizers::<SandboxIntent>(&session, "").await?;
        remove_finalizers::<ExecutionWorkspace>(&session, "").await?;
        remove_finalizers::<WorkspaceRepository>(&session, "").await?;
        println!("The keepers and all finalizers are gone. Every claim, and the work on it, is still there.");
        Ok(())
    }
}

async fn remove_finalizers<K: Object>(session: &Session, labels: &str) -> anyhow::Result<()> {
    loop {
        let mut objects = session.list::<K>(labels).await?;
        objects.retain(has_finalizer);
        if objects.is_empty() {
            return Ok(());
        }
        for object in objects {
            session
                .cluster
                .remove_finalizer(&object)
                .await
                .or_else(|error| if error.is_stale() { Ok(()) } else { Err(error) })?;
        }
    }
}
