//! Everything that talks to the API server on behalf of both the keeper and the operator.

mod backoff;
mod cache;
mod client;
mod events;
pub mod evidence;
pub mod health;
pub mod holds;
pub mod leader;
pub mod metrics;
pub mod pods;
mod queue;
pub mod report;
mod status;

use std::fmt;
use std::sync::Arc;

pub use backoff::Backoff;
pub use cache::{Cache, Change};
pub use client::{Cluster, Error, Object, Result};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
pub use queue::{Next, Queue};
pub use status::has_finalizer;

use crate::api::{AgentSession, ExecutionWorkspace, SandboxIntent, SandboxProfile, WorkspaceRepository, names};
use crate::git::KEPT_PREFIX;
use crate::rules::{attach, template};

/// Names an object of a known kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(object: &impl ResourceExt) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }

    /// Another name in the same namespace.
    pub fn beside(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn is_deleting(object: &impl kube::Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The watched objects. In local mode the keeper and the operator share one.
pub struct World {
    pub cluster: Cluster,
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub repositories: Arc<Cache<WorkspaceRepository>>,
    pub profiles: Arc<Cache<SandboxProfile>>,
    /// Grouped by repository.
    pub workspaces: Arc<Cache<ExecutionWorkspace>>,
    /// Grouped by workspace.
    pub intents: Arc<Cache<SandboxIntent>>,
    /// Grouped by workspace.
    pub sessions: Arc<Cache<AgentSession>>,
    /// Grouped by the workspace that holds the branch.
    pub holds: Arc<Cache<Lease>>,
    /// Grouped by repository.
    pub reports: Arc<Cache<Lease>>,
}

impl World {
    /// Returns once every cache has had its first listing.
    pub async fn watch(cluster: Cluster, namespaces: Vec<String>) -> Arc<Self> {
        let (holds, reports) = (holds::selector(), report::selector());
        let (repositories, profiles, workspaces, intents, sessions, holds, reports) = tokio::join!(
            Cache::watch(&cluster, &namespaces, "", |_| None),
            Cache::watch(&cluster, &namespaces, "", |_| None),
            Cache::watch(&cluster, &namespaces, "", |workspace: &ExecutionWorkspace| Some(&workspace.spec.repository)),
            Cache::watch(&cluster, &namespaces, "", |intent: &SandboxIntent| Some(&intent.spec.workspace)),
            Cache::watch(&cluster, &namespaces, "", |session: &AgentSession| Some(&session.spec.workspace)),
            Cache::watch(&cluster, &namespaces, &holds, holds::holder),
            Cache::watch(&cluster, &namespaces, &reports, |lease: &Lease| lease.labels().get(names::REPOSITORY)),
        );
        Arc::new(Self { cluster, namespaces, repositories, profiles, workspaces, intents, sessions, holds, reports })
    }

    pub fn shard_of(&self, workspace: &ExecutionWorkspace, repository: &WorkspaceRepository) -> u16 {
        let (key, shards) = (Key::of(repository), repository.spec.shards);
        workspace.stamped_shard().filter(|stamped| *stamped < shards).unwrap_or_else(|| {
            let kept_base =
                workspace.spec.base_ref.as_deref().and_then(|base| base.strip_prefix(KEPT_PREFIX)?.parse().ok());
            let branches = [template::first_branch(workspace).ok(), kept_base];
            let kept_on = branches.iter().flatten().find_map(|branch| holds::shard_of(self, &key, branch));
            attach::shard(&workspace.name_any(), kept_on.filter(|index| *index < shards), shards)
        })
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|watched| watched == namespace)
    }
}

/// The labels of an object that Coppice makes for a repository.
pub fn labels(component: &str, repository: &str) -> std::collections::BTreeMap<String, String> {
    [(names::MANAGED_BY, names::MANAGER), (names::COMPONENT, component), (names::REPOSITORY, repository)]
        .map(|(key, value)| (key.into(), value.into()))
        .into()
}

/// Selects what Coppice made of one component.
pub fn selector(component: &str) -> String {
    format!("{}={},{}={component}", names::MANAGED_BY, names::MANAGER, names::COMPONENT)
}

/// The repository that an object was made for.
pub fn repository_of(object: &impl ResourceExt) -> Option<Key> {
    Some(Key::of(object).beside(object.labels().get(names::REPOSITORY)?))
}

/// A Secret's value, without the line ends that editors and `echo` add.
pub fn secret_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .replace("\r\n", "\n")
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\n', '\r'])
        .to_owned()
}
