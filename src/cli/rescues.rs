//! `coppice rescues`

use std::path::PathBuf;

use super::connection::Connection;
use super::download;
use super::keepers::Keepers;
use super::output::Output;
use crate::wire::endpoint::{Endpoint, RescueInfo};

#[derive(clap::Subcommand)]
pub enum Rescues {
    /// List the rescues.
    List(Output),
    /// Write a rescue as a standalone repository, with its files in place.
    Export {
        name: String,
        /// A new or empty directory
        dir: PathBuf,
    },
    /// Delete rescues, and the work in them, for good.
    Delete {
        #[arg(required = true)]
        names: Vec<String>,
    },
}

impl Rescues {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let found = Keepers::find(&connection.open().await?).await?.ask(Endpoint::rescues).await;
        let keeper_of = |name: &str| {
            found.endpoint(&format!("rescue {name}"), "coppice rescues list -A", |rescue| rescue.name == name)
        };
        match self {
            Self::List(output) => {
                let mut rescues: Vec<_> = found.items.iter().map(|(rescue, _)| rescue).collect();
                rescues.sort_by_key(|rescue| (rescue.since, &rescue.name));
                output.print(
                    &rescues,
                    ["NAMESPACE", "NAME", "WORKSPACE", "BRANCH", "SINCE", "ORPHANED"],
                    |rescue| {
                        let RescueInfo { namespace, name, workspace, branch, since, orphaned, .. } = (*rescue).clone();
                        let branch = branch.map_or_default(|branch| branch.to_string());
                        [namespace, name, workspace, branch, format!("{since:.0}"), orphaned.to_string()]
                    },
                )?;
                found.require_all()?;
            }
            Self::Export { name, dir } => {
                download::repository(&dir, keeper_of(&name)?.get(&format!("rescues/{name}"))).await?;
                println!("exported {name} to {}", dir.display());
            }
            Self::Delete { names } => {
                for name in names {
                    keeper_of(&name)?.delete(&format!("rescues/{name}")).await?;
                    println!("deleted {name}");
                }
            }
        }
        Ok(())
    }
}
