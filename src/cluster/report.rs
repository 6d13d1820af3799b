//! What a keeper tells the operator and the CLI about its shard. It rides on a Lease, written only when it changes.

use std::path::PathBuf;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::{Key, Result, World};
use crate::api::{BranchName, ProfileRevision, State, WorkspaceRepository, names};

const COMPONENT: &str = "report";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub shard: u16,
    /// The repository object that this is about.
    pub uid: Option<String>,
    pub generation: Option<i64>,
    pub state: State,
    pub default_branch: Option<BranchName>,
    pub disk_used_percent: Option<u8>,
    /// The endpoint in local mode. Otherwise it is a port of the keeper's Pod.
    pub socket: Option<PathBuf>,
    /// Set once the repository is being deleted and has no workspaces left.
    pub unique_work: Option<bool>,
    pub backup: Option<State>,
    pub standbys: Vec<Standby>,
}

/// A slot that should have a warm sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standby {
    pub slot: String,
    pub profile: ProfileRevision,
    pub phase: StandbyPhase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum StandbyPhase {
    Preparing,
    Ready,
    /// A workspace has the slot, and has not run yet.
    Claimed,
}

pub fn selector() -> String {
    super::selector(COMPONENT)
}

impl Report {
    pub fn from_lease(lease: &Lease) -> Option<Self> {
        serde_json::from_str(lease.annotations().get(names::REPORT)?).ok()
    }

    /// A shard's report, if it is about this very version of the repository.
    pub fn current(world: &World, repository: &WorkspaceRepository, shard: u16) -> Option<Self> {
        let report = Self::from_lease(&*world.reports.get(&key(&Key::of(repository), shard))?)?;
        (report.uid == repository.metadata.uid && report.generation == repository.metadata.generation).then_some(report)
    }

    pub async fn publish(&self, world: &World, repository: &Key) -> Result<()> {
        let key = key(repository, self.shard);
        let old = world.reports.get(&key);
        if old.as_deref().and_then(Self::from_lease).as_ref() == Some(self) {
            return Ok(());
        }
        let metadata = ObjectMeta {
            namespace: Some(key.namespace),
            name: Some(key.name),
            resource_version: old.as_ref().and_then(|old| old.resource_version()),
            labels: Some(super::labels(COMPONENT, &repository.name)),
            annotations: Some([(names::REPORT.into(), serde_json::json!(self).to_string())].into()),
            ..Default::default()
        };
        let lease = Lease { metadata, spec: None };
        if old.is_some() { world.reports.update(&lease).await } else { world.reports.create(&lease).await }.map(drop)
    }
}

fn key(repository: &Key, shard: u16) -> Key {
    repository.beside(&names::keeper(&repository.name, shard))
}
