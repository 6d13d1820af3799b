//! `coppice logs`

use std::time::Duration;

use anyhow::Context;
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;

use super::connection::{Connection, Session};
use super::output::emit;
use crate::api::{ProviderKind, SandboxIntent};
use crate::cluster::Key;
use crate::rules::queue::arrival;

#[derive(clap::Args)]
pub struct Logs {
    /// An intent, or a workspace for its latest
    name: String,
    /// Go on until the run ends
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let mut intent = match session.find::<SandboxIntent>(&self.name).await? {
            Some(intent) => intent,
            None => {
                let intents = session
                    .list::<SandboxIntent>("")
                    .await?
                    .into_iter()
                    .filter(|intent| intent.spec.workspace == self.name);
                intents
                    .max_by_key(arrival)
                    .with_context(|| format!("there is no intent {0}, and none on a workspace {0}", self.name))?
            }
        };
        let has_begun = |intent: &SandboxIntent| {
            intent.ending().is_some() || intent.status.as_ref().is_some_and(|status| status.started_at.is_some())
        };
        if self.follow {
            intent = session
                .follow(&Key::of(&intent), |intent: &SandboxIntent| has_begun(intent).then(|| Ok(intent.clone())))
                .await?;
        }
        anyhow::ensure!(has_begun(&intent), "the run has not started; add --follow to wait for it");
        print(&session, &intent, self.follow).await
    }
}

pub async fn print(session: &Session, intent: &SandboxIntent, follow: bool) -> anyhow::Result<()> {
    let Some(sandbox) = intent.status.as_ref().and_then(|status| status.sandbox.as_ref()) else { return Ok(()) };
    let key = Key::of(intent);
    if sandbox.provider == ProviderKind::Pod {
        return of_pod(session, &key.beside(&sandbox.id), follow).await;
    }
    let ended = session.follow(&key, |intent: &SandboxIntent| intent.ending().map(|_| Ok(())));
    let (mut ended, mut is_last, mut printed) = (std::pin::pin!(ended), !follow || intent.ending().is_some(), 0);
    loop {
        let (more, pause) = match &sandbox.log_path {
            Some(path) => (
                crate::wire::run::read_log(path, printed).with_context(|| format!("cannot read {}", path.display()))?,
                20,
            ),
            None => (kept(session, intent, printed).await?, 2000),
        };
        printed += more.len() as u64;
        if !more.is_empty() {
            emit(more)?;
        } else if is_last {
            return Ok(());
        } else if let Ok(ended) = tokio::time::timeout(Duration::from_millis(pause), &mut ended).await {
            is_last = ended.map(|()| true)?;
        }
    }
}

/// A remote sandbox's output comes back along with its work.
async fn kept(session: &Session, intent: &SandboxIntent, from: u64) -> anyhow::Result<Vec<u8>> {
    let (keepers, workspace) =
        (super::keepers::Keepers::find(session).await?, session.get(&intent.spec.workspace).await?);
    let run = intent.run().context("the run has not started")?;
    Ok(keepers.of(&workspace)?.read(&format!("logs/{run}?from={from}")).await?.into())
}

async fn of_pod(session: &Session, pod: &Key, follow: bool) -> anyhow::Result<()> {
    let (api, params) = (session.cluster.api::<Pod>(&pod.namespace), LogParams { follow, ..Default::default() });
    let log = session
        .cluster
        .call(api.log_stream(&pod.name, &params))
        .await
        .with_context(|| format!("cannot read the log of Pod {}", pod.name))?;
    let (mut log, mut buffer) = (std::pin::pin!(log), vec![0; 64 << 10]);
    while let read @ 1.. = log.read(&mut buffer).await? {
        emit(&buffer[..read])?;
    }
    Ok(())
}
