//! `coppice owners`

use super::connection::Connection;
use super::output::Output;
use crate::api::{AgentSession, SandboxIntent};
use crate::cluster::evidence;
use crate::operator::settlement;

#[derive(clap::Args)]
pub struct Owners {
    #[command(flatten)]
    output: Output,
}

impl Owners {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let intents: Vec<_> = session.list::<SandboxIntent>("").await?.into_iter().map(Into::into).collect();
        let sessions = session.list::<AgentSession>("").await?.into_iter().map(Into::into).collect();
        let findings =
            settlement::survey(&session.cluster, &settlement::Records { intents, sessions }, &evidence::identify())
                .await;
        self.output.print(&findings, ["NAMESPACE", "NAME", "RECORD", "OWNER", "VERDICT"], |finding| {
            let (key, kind) = (finding.key.clone(), finding.kind.into());
            [key.namespace, key.name, kind, finding.owner.to_string(), finding.proof.to_string()]
        })
    }
}
