//! `coppice rescues`

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use tokio_util::io::SyncIoBridge;

use super::connection::{Connection, Session};
use super::output::Output;
use crate::cluster::report::{self, Report};
use crate::cluster::repository_of;
use crate::git::{self, present};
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
        let found = Found::gather(&connection.open().await?).await?;
        match self {
            Self::List(output) => {
                let rescues: Vec<_> = found.rescues.iter().map(|(rescue, _)| rescue).collect();
                output.print(
                    &rescues,
                    ["NAMESPACE", "NAME", "WORKSPACE", "BRANCH", "SINCE", "ORPHANED"],
                    |rescue| {
                        let RescueInfo { namespace, name, workspace, branch, since, orphaned, .. } = (*rescue).clone();
                        let branch = branch.map(|branch| branch.to_string()).unwrap_or_default();
                        [namespace, name, workspace, branch, format!("{since:.0}"), orphaned.to_string()]
                    },
                )?;
                ensure!(found.failures.is_empty(), "the list is incomplete: {}", found.failures.join("; "));
            }
            Self::Export { name, dir } => {
                export(found.endpoint(&name)?, &name, &dir)
                    .await
                    .with_context(|| format!("cannot export to {}", dir.display()))?;
                println!("exported {name} to {}", dir.display());
            }
            Self::Delete { names } => {
                for name in names {
                    found.endpoint(&name)?.delete(&name).await?;
                    println!("deleted {name}");
                }
            }
        }
        Ok(())
    }
}

/// The answers of all keepers. One that is away does not hide the others' rescues.
#[derive(Default)]
struct Found {
    rescues: Vec<(RescueInfo, Endpoint)>,
    failures: Vec<String>,
}

impl Found {
    async fn gather(session: &Session) -> anyhow::Result<Self> {
        let reports = session.list::<Lease>(&report::selector()).await?;
        let endpoints = reports.iter().filter_map(|lease| {
            let Report { shard, socket, .. } = Report::from_lease(lease)?;
            Some(Endpoint { cluster: session.cluster.clone(), repository: repository_of(lease)?, shard, socket })
        });
        let mut found = Self::default();
        for (answer, endpoint) in
            futures::future::join_all(endpoints.map(async |endpoint| (endpoint.rescues().await, endpoint))).await
        {
            match answer {
                Ok(rescues) => found.rescues.extend(rescues.into_iter().map(|rescue| (rescue, endpoint.clone()))),
                Err(error) => found.failures.push(format!("{}: {error}", endpoint.repository)),
            }
        }
        found.rescues.sort_by_key(|(rescue, _)| (rescue.since, rescue.name.clone()));
        Ok(found)
    }

    fn endpoint(&self, name: &str) -> anyhow::Result<&Endpoint> {
        match self.rescues.iter().find(|(rescue, _)| rescue.name == name) {
            Some((_, endpoint)) => Ok(endpoint),
            None if self.failures.is_empty() => bail!("there is no rescue {name}; see `coppice rescues list -A`"),
            None => bail!("no keeper that answered has the rescue {name}: {}", self.failures.join("; ")),
        }
    }
}

/// Unpacks to the side and renames, so that a broken transfer leaves nothing that looks whole.
async fn export(endpoint: &Endpoint, name: &str, dir: &Path) -> anyhow::Result<()> {
    ensure!(present(fs::read_dir(dir))?.is_none_or(|mut entries| entries.next().is_none()), "it is not empty");
    fs::create_dir_all(dir)?;
    let staging = tempfile::tempdir_in(dir)?;
    let mut archive = tar::Archive::new(SyncIoBridge::new(endpoint.export(name).await?));
    tokio::task::block_in_place(|| {
        archive
            .unpack(staging.path())
            // The keeper reports a late failure after the archive's end.
            .and_then(|()| io::copy(&mut archive.into_inner(), &mut io::sink()))
            .context("the transfer failed; if the cause is not on this side, the keeper's log has it")?;
        for entry in fs::read_dir(staging.path())? {
            let entry = entry?;
            fs::rename(entry.path(), dir.join(entry.file_name()))?;
        }
        Ok(git::relink_nested(dir)?)
    })
}
