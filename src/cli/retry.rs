//! `coppice retry`

use anyhow::{Context, ensure};
use serde_json::json;

use super::connection::Connection;
use crate::api::{SandboxIntent, names};

#[derive(clap::Args)]
pub struct Retry {
    /// The SandboxIntent
    intent: String,
}

impl Retry {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let key = session.key(&self.intent)?;
        let intent: SandboxIntent =
            session.find(&key.name).await?.with_context(|| format!("there is no intent {key}"))?;
        let started = intent.status.as_ref().is_some_and(|status| status.sandbox.is_some() || status.ending.is_some());
        ensure!(!started, "{key} has already started or ended, and a command never runs twice; create a new intent");

        let metadata = json!({"uid": intent.metadata.uid, "annotations": {names::RETRY: jiff::Timestamp::now()}});
        session.cluster.merge::<SandboxIntent>(&key, json!({"metadata": metadata})).await?;
        println!("{key} has a new retry budget");
        Ok(())
    }
}
