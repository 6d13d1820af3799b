//! Keepers in a cluster: their Pods, their claims, and the network policies of their sandboxes.
//!
//! None of these has an owner reference. A foreground deletion of the repository would otherwise take the keeper
//! away while workspaces still need it, and the claim while it has work on it.

mod claim;
mod keeper;
pub mod network;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Namespace, Pod, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, ResourceExt};

use crate::api::{Reason, State, WorkspaceRepository, names};
use crate::cluster::pods::{self, Installation, KEEPER, Obstacle, SANDBOX};
use crate::cluster::{self, Cache, Cluster, Key, World, is_deleting};

pub struct Fleet {
    cluster: Cluster,
    pub(super) installation: Installation,
    pub(super) keepers: Arc<Cache<Pod>>,
}

impl Fleet {
    pub async fn watch(world: &World, installation: Installation) -> Self {
        Self { cluster: world.cluster.clone(), keepers: installation.watch_keepers(world).await, installation }
    }

    /// Makes what the repository needs, and says what keeps its keepers from working, if anything does.
    pub(super) async fn provide(&self, repository: &WorkspaceRepository) -> cluster::Result<Option<State>> {
        match self.try_provide(repository).await {
            Err(error) if matches!(error.code(), Some(403 | 422)) => {
                let message = format!("The keeper cannot be created: {error}. Mend that; Coppice keeps trying.");
                Ok(Some(State::new(Reason::KeeperUnavailable, message)))
            }
            other => other,
        }
    }

    async fn try_provide(&self, repository: &WorkspaceRepository) -> cluster::Result<Option<State>> {
        // First, so that no sandbox ever runs without them.
        for policy in network::defaults(&self.installation, repository) {
            self.cluster.ensure(policy).await?;
        }
        self.cluster.ensure(keeper::account(&self.installation, repository)).await?;
        self.cluster.ensure(keeper::binding(&self.installation, repository)).await?;
        let mut obstacle = None;
        for shard in 0..repository.spec.shards {
            let claim = claim::provide(&self.cluster, &self.installation, repository, shard).await?;
            self.cluster.ensure(keeper::stateful_set(&self.installation, repository, shard)).await?;
            obstacle = obstacle.or(claim).or_else(|| self.unavailable(&Key::of(repository), shard));
        }
        Ok(obstacle)
    }

    pub(super) fn unavailable(&self, repository: &Key, shard: u16) -> Option<State> {
        let name = names::keeper_pod(&repository.name, shard);
        let cause = match self.keepers.get(&repository.beside(&name)).as_deref() {
            None => format!(
                "does not exist yet. If that lasts, see `kubectl describe statefulset {}`",
                names::keeper(&repository.name, shard)
            ),
            Some(pod) if pods::condition(pod, "Ready", "True").is_some() && !is_deleting(pod) => return None,
            Some(pod) => match pods::obstacle(pod) {
                Some(Obstacle::Unschedulable(why)) => {
                    format!("cannot be placed: {why}. Make room, or change spec.keeper")
                }
                Some(Obstacle::Image(image)) => {
                    format!("cannot pull {image}. Check the chart's image and imagePullSecrets")
                }
                Some(Obstacle::Crashing(_)) => format!("keeps crashing. See `kubectl logs {name}`"),
                _ => format!("is not ready yet. If that lasts, see `kubectl describe pod {name}`"),
            },
        };
        Some(State::new(Reason::KeeperUnavailable, format!("The keeper Pod {name} {cause}.")))
    }

    /// No keeper can be started in a namespace that is being deleted.
    pub(super) async fn is_terminating(&self, namespace: &str) -> cluster::Result<bool> {
        let namespace = self.cluster.call(Api::<Namespace>::all(self.cluster.client()).get_opt(namespace)).await?;
        Ok(namespace.as_ref().is_none_or(is_deleting))
    }

    /// Deletes a shard's claim if its keeper found no unique work, or if it never had a volume. Says whether it did.
    pub(super) async fn release_claim(
        &self,
        repository: &Key,
        shard: u16,
        unique_work: Option<bool>,
    ) -> cluster::Result<bool> {
        claim::release(&self.cluster, &repository.beside(&names::keeper(&repository.name, shard)), unique_work).await
    }

    /// Deletes everything but the claims.
    pub(super) async fn dismiss(&self, repository: &Key) -> cluster::Result<()> {
        let of = |component| {
            format!("{},{}={}", pods::selector(&self.installation.name, component), names::REPOSITORY, repository.name)
        };
        dismiss_keepers(&self.cluster, &repository.namespace, &of(KEEPER)).await?;
        self.cluster.delete_all::<NetworkPolicy>(&repository.namespace, &of(SANDBOX)).await
    }
}

pub async fn dismiss_keepers(cluster: &Cluster, namespace: &str, labels: &str) -> cluster::Result<()> {
    cluster.delete_all::<RoleBinding>(namespace, labels).await?;
    cluster.delete_all::<ServiceAccount>(namespace, labels).await?;
    // Last, because a keeper's Pod is what leads a restarted operator back here.
    cluster.delete_all::<StatefulSet>(namespace, labels).await
}

fn metadata(
    installation: &Installation,
    component: &str,
    repository: &WorkspaceRepository,
    name: String,
) -> kube::api::ObjectMeta {
    let labels = Some(installation.labels(component, &repository.name_any()));
    kube::api::ObjectMeta { namespace: repository.namespace(), name: Some(name), labels, ..Default::default() }
}
