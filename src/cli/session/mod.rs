//! `coppice session`

mod import;

use std::path::PathBuf;

use anyhow::Context;

use super::connection::Connection;
use super::download;
use super::keepers::Keepers;
use super::output::Output;
use crate::api::{AgentSession, names};
use crate::slot::{ListedSession, SessionRecord};
use crate::store::{Limits, archive};
use crate::wire::endpoint::Endpoint;

#[derive(clap::Subcommand)]
pub enum Sessions {
    /// List the sessions that have state, including those whose AgentSession was deleted.
    List(Output),
    /// Bring in sessions from a local disk. It never changes the source, and can be run again.
    Import(import::Import),
    /// Write sessions as folders that `import` reads.
    Export {
        /// Gets a folder for each session
        dir: PathBuf,
        /// [default: all]
        names: Vec<String>,
    },
    /// Delete the state of sessions for good, in the backup too. An AgentSession then starts afresh.
    Delete {
        #[arg(required = true)]
        names: Vec<String>,
    },
}

impl Sessions {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let keepers = Keepers::find(&session).await?;
        let mut found = keepers.ask(Endpoint::sessions).await;
        found.items.sort_by_key(|(listed, keeper)| (keeper.repository.namespace.clone(), listed.name().to_owned()));
        let keeper_of = |name: &str| {
            found.endpoint(&format!("state of a session {name}"), "coppice session list -A", |listed| {
                listed.name() == name
            })
        };
        let require_all = || {
            found
                .require_all()
                .and_then(|()| found.items.iter().try_for_each(|(listed, _)| record_of(listed).map(drop)))
        };
        match self {
            Self::Import(import) => import.run(&session, &keepers, &found).await?,
            Self::List(output) => {
                let records: Vec<_> = found.items.iter().filter_map(|(listed, _)| listed.record()).collect();
                output.print(
                    &records,
                    ["NAMESPACE", "NAME", "WORKSPACE", "RECORDS", "BYTES", "CHECKPOINTED"],
                    |record| {
                        let SessionRecord { identity, checkpoint, .. } = (*record).clone();
                        let [records, bytes, time] = checkpoint.map_or_default(|last| {
                            [last.records.to_string(), last.bytes.to_string(), format!("{:.0}", last.time)]
                        });
                        [identity.namespace, identity.name, identity.spec.workspace, records, bytes, time]
                    },
                )?;
                require_all()?;
            }
            Self::Export { dir, mut names } => {
                session.key("")?;
                if names.is_empty() {
                    require_all()?;
                    names.extend(found.items.iter().map(|(listed, _)| listed.name().into()));
                }
                for name in names {
                    let (path, folder) = (format!("sessions/{name}"), dir.join(&name));
                    let unpack = |stream: &mut dyn std::io::Read, staging: &_| {
                        Ok(archive::unpack(stream, staging, Limits::WORKSPACE)?)
                    };
                    download::into(&folder, keeper_of(&name)?.get(&path), unpack).await?;
                    println!("exported {name} to {}", folder.display());
                }
            }
            Self::Delete { names } => {
                for name in names {
                    let object = session.cluster.get::<AgentSession>(&session.key(&name)?).await?;
                    let keeper = match (keeper_of(&name), &object) {
                        // The backup may have what the volume lacks.
                        (Err(_), Some(object)) => keepers.of(&session.get(&object.spec.workspace).await?),
                        (keeper, _) => keeper,
                    };
                    keeper?.delete(&format!("sessions/{name}")).await?;
                    if object.is_some() {
                        let unstamp = serde_json::json!({"metadata": {"annotations": {names::KEPT_BY: null}}});
                        session.cluster.merge::<AgentSession>(&session.key(&name)?, unstamp).await?;
                    }
                    println!("deleted the state of {name}");
                }
            }
        }
        Ok(())
    }
}

fn record_of(listed: &ListedSession) -> anyhow::Result<&SessionRecord> {
    listed.record().with_context(|| {
        let name = listed.name();
        format!(
            "the record of the session {name} is damaged. Its files are still on the keeper's volume, in \
             sessions/{name} or, if a run had it, in that slot's coppice/session. Save them, and then run \
             `coppice session delete {name}`"
        )
    })
}
