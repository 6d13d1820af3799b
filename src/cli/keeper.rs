//! `coppice keeper`, which the operator runs in each keeper Pod.

use std::path::PathBuf;

use super::connection::Connection;
use super::operator::until_stopped;
use crate::cluster::{World, health};
use crate::keeper::Scope;

#[derive(clap::Args)]
pub struct Keeper {
    #[arg(long)]
    repository: String,
    #[arg(long)]
    shard: u16,
    #[arg(long)]
    volume: PathBuf,
}

impl Keeper {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let scope = Scope::Pod { repository: session.key(&self.repository)?, shard: self.shard, volume: self.volume };
        until_stopped(async {
            let _keeper =
                crate::keeper::Keeper::start(World::watch(session.cluster, session.namespaces).await, scope).await?;
            health::serve().await?;
            std::future::pending().await
        })
        .await
    }
}
