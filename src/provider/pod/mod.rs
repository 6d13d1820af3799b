//! Sandboxes as Pods. Each has a fixed name and a finalizer, so asking twice is harmless and none vanishes unseen.

mod exec;
mod manifest;
mod progress;
mod volumes;
mod warm;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{CreateError, Error, Identity, Provider, Request, Sandbox, Waker, Warming};
use crate::api::{ProviderKind, SandboxRef, State, names};
use crate::cluster::pods::Installation;
use crate::cluster::{self, Cache, Cluster, Key, World, evidence, is_deleting};
use crate::rules::creation::Guarantees;
use crate::rules::proof;
use crate::wire::copy::Errand;
use crate::wire::pipe::Pipe;

pub struct Pods {
    cluster: Cluster,
    installation: Installation,
    pods: Arc<Cache<Pod>>,
}

fn pod_key(identity: &Identity) -> Key {
    identity.intent.beside(&names::shortened(&identity.intent.name, 54, identity.run.as_str()))
}

impl Pods {
    pub async fn start(world: &World, installation: Installation) -> Self {
        Self { cluster: world.cluster.clone(), pods: installation.watch_sandboxes(world).await, installation }
    }

    fn identity(&self, pod: &Pod) -> Option<Identity> {
        let label = |key| pod.labels().get(key);
        label(names::INSTALLATION).filter(|installation| **installation == self.installation.name)?;
        Some(Identity { intent: Key::of(pod).beside(label(names::INTENT)?), run: label(names::RUN)?.parse().ok()? })
    }

    fn cached(&self, identity: &Identity) -> Option<Arc<Pod>> {
        let pods = self.pods.group(&identity.intent.beside(identity.run.as_str()));
        pods.into_iter().find(|pod| self.identity(pod).as_ref() == Some(identity))
    }

    /// The cache may be behind, so only the API server can say that there is none.
    async fn find(&self, identity: &Identity) -> cluster::Result<Option<Arc<Pod>>> {
        if let Some(pod) = self.cached(identity) {
            return Ok(Some(pod));
        }
        let pod = self.cluster.get::<Pod>(&pod_key(identity)).await?;
        Ok(pod.filter(|pod| self.identity(pod).as_ref() == Some(identity)).map(Arc::new))
    }

    async fn describe(&self, pod: &Pod) -> Sandbox {
        let node = match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
            Some(node) if progress::is_in_doubt(pod) => {
                proof::prove_node(evidence::node_health(&self.cluster, node).await)
            }
            _ => None,
        };
        let reference = SandboxRef { provider: ProviderKind::Pod, id: pod.name_any(), log_path: None };
        Sandbox { reference, progress: progress::of(pod, node) }
    }
}

#[async_trait]
impl Provider for Pods {
    fn kind(&self) -> ProviderKind {
        ProviderKind::Pod
    }

    fn guarantees(&self) -> Guarantees {
        Guarantees { repeatable: true, remembers: true }
    }

    fn notify(&self, waker: Waker) {
        self.pods.subscribe(move |change| {
            if let Some(pod) = change.objects().last().filter(|_| !change.own)
                && let Some(intent) = pod.labels().get(names::INTENT)
            {
                waker(Key::of(pod).beside(intent));
            }
        });
    }

    async fn create(&self, request: &Request) -> Result<Sandbox, CreateError> {
        // A warm Pod has a name of its own, so no conflict would show that this run has one already.
        if let Some(pod) = self.cached(request.identity) {
            return Ok(self.describe(&pod).await);
        }
        if let Some(standby) = self.granted_standby(request) {
            // Never a cold Pod as well: the claim may have landed.
            let claimed = self.claim(&standby, request).await;
            return Ok(self
                .describe(
                    &*claimed
                        .map_err(|error| CreateError::Unknown(format!("The claim of a warm Pod failed: {error}")))?,
                )
                .await);
        }
        let key = pod_key(request.identity);
        let pod = match self.pods.create(&manifest::sandbox(&self.installation, &key, request)?).await {
            Err(cluster::Error::Refused(status)) if status.reason == "AlreadyExists" => {
                let found =
                    self.find(request.identity).await.map_err(|error| CreateError::Unknown(error.to_string()))?;
                found.ok_or_else(|| {
                    CreateError::Failed(format!("A Pod {} exists that is not this intent's", key.name))
                })?
            }
            created => created.map_err(classify)?,
        };
        Ok(self.describe(&pod).await)
    }

    async fn look_up(&self, identity: &Identity) -> Result<Option<Sandbox>, Error> {
        let Some(pod) = self.find(identity).await? else { return Ok(None) };
        Ok(Some(self.describe(&pod).await))
    }

    async fn stop(&self, identity: &Identity) -> Result<(), Error> {
        if let Some(pod) = self.find(identity).await?.filter(|pod| !is_deleting(&**pod)) {
            self.cluster.delete(&*pod).await?;
        }
        Ok(())
    }

    fn has_never_run(&self, identity: &Identity) -> bool {
        self.cached(identity).is_some_and(|pod| progress::cannot_start(&pod))
    }

    /// The kubelet reports a running container up to a second late.
    async fn answers_early(&self, identity: &Identity) -> bool {
        let Some(pod) = self.cached(identity).filter(|pod| progress::is_about_to_start(pod)) else { return false };
        let ask = async || {
            tokio::time::sleep(Duration::from_millis(80)).await;
            let output = exec::shim(&self.cluster, &pod, &["--version".into()], None).await?;
            Ok::<_, Error>(output.try_for_each(async |_| Ok(())).await?)
        };
        tokio::time::timeout(Duration::from_millis(600), async { while ask().await.is_err() {} }).await.is_ok()
    }

    async fn errand(&self, identity: &Identity, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error> {
        let pod = self.find(identity).await?.ok_or_else(|| Error("the Pod is gone".into()))?;
        exec::shim(&self.cluster, &pod, &errand.arguments("/"), input).await
    }

    async fn release(&self, identity: &Identity) -> Result<(), Error> {
        let Some(pod) = self.cached(identity) else { return Ok(()) };
        Ok(self.cluster.remove_finalizer(&*pod).await?)
    }

    async fn remove(&self, identity: &Identity) -> Result<(), Error> {
        self.release(identity).await?;
        self.stop(identity).await
    }

    async fn keep_warm(&self, warming: &Warming) -> Result<Option<State>, Error> {
        Ok(self.warm(warming).await?)
    }

    async fn list(&self) -> Result<Vec<Identity>, Error> {
        Ok(self.pods.all().iter().filter_map(|pod| self.identity(pod)).collect())
    }
}

fn classify(error: cluster::Error) -> CreateError {
    let cause = format!("The Pod was not created: {}", error.to_string().trim_end_matches('.'));
    match &error {
        // The quota's own text has the current use in it, which would change the status at every try.
        cluster::Error::Refused(status) if status.code == 403 && status.message.contains("exceeded quota") => {
            CreateError::NoCapacity(cause.split(", used:").next().unwrap_or(&cause).into())
        }
        // The API server lost the race to charge the Pod to a quota, as it can in a burst.
        cluster::Error::Refused(status) if status.code == 409 => CreateError::NoCapacity(cause),
        cluster::Error::Refused(status) if status.code == 429 || status.code == 401 => CreateError::Unavailable(cause),
        cluster::Error::Refused(status) if (400..500).contains(&status.code) => CreateError::Failed(cause),
        _ if was_never_sent(&error) => CreateError::Unavailable(cause),
        _ => CreateError::Unknown(format!("The request for the Pod failed: {error}")),
    }
}

fn was_never_sent(error: &cluster::Error) -> bool {
    let cluster::Error::Transport(error) = error else { return false };
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.any(|cause| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == std::io::ErrorKind::ConnectionRefused)
    })
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn a_conflict_on_the_quota_is_waited_out() {
        let status = kube::core::Status::failure("the object has been modified", "Conflict").with_code(409);
        assert_matches!(classify(cluster::Error::Refused(status.into())), CreateError::NoCapacity(_));
    }
}
