//! Pods that are started ahead, on slots that keepers set aside for a profile, and are claimed by one write.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::{Pods, manifest, progress};
use crate::api::{Reason, State, names};
use crate::cluster::report::StandbyPhase;
use crate::cluster::{self, Key, is_deleting};
use crate::provider::{Progress, Request, Warming};

/// A failed one stays this long, so that its log can be read and a broken set-up does not loop.
const FAILURE_STAYS: Duration = Duration::from_mins(2);

fn is_unclaimed(pod: &Pod) -> bool {
    pod.labels().contains_key(names::SLOT) && !pod.labels().contains_key(names::RUN) && !is_deleting(pod)
}

impl Pods {
    /// Returns why a Pod that should be warm is not.
    pub(super) async fn warm(&self, warming: &Warming<'_>) -> cluster::Result<Option<State>> {
        let profile = Key::of(warming.profile);
        let name = |slot: &str| names::warm_pod(&profile.name, slot);
        for pod in self
            .pods
            .all()
            .iter()
            .filter(|pod| is_unclaimed(pod) && pod.namespace().as_ref() == Some(&profile.namespace))
        {
            let wanted = warming.standbys.iter().any(|(_, standby)| name(&standby.slot) == pod.name_any());
            if pod.labels().get(names::PROFILE) == Some(&profile.name) && (!wanted || has_failed_long_ago(pod)) {
                // The precondition spares one that has just been claimed.
                self.cluster.delete_unchanged(&**pod).await?;
            }
        }

        let mut obstacle = None;
        for (shard, standby) in warming.standbys.iter().filter(|(_, standby)| standby.phase == StandbyPhase::Preparing)
        {
            let key = profile.beside(&name(&standby.slot));
            match (self.pods.get(&key).map(|pod| progress::of(&pod, None)), warming.repository) {
                (None, Some(repository)) => {
                    let pod =
                        manifest::standby(&self.installation, &key, warming.profile, repository, *shard, &standby.slot);
                    self.pods.create(&pod).await?;
                }
                (Some(Progress::Ended(ending)), _) => {
                    obstacle = Some(State::new(
                        ending.state.reason,
                        format!("The warm Pod {} ended. {}", key.name, ending.state.message),
                    ));
                }
                (Some(Progress::Pending(state)), _) if state.reason != Reason::Creating => obstacle = Some(state),
                _ => {}
            }
        }
        Ok(obstacle)
    }

    /// The warm Pod that the keeper granted along with the workspace, if it is still there to be had.
    pub(super) fn granted_standby(&self, request: &Request) -> Option<Arc<Pod>> {
        let pod = self.pods.get(&request.identity.intent.beside(request.workspace.holder()?.warm_sandbox.as_ref()?))?;
        // The keeper has seen its shim, which the Pod's status may take another second to show.
        (is_unclaimed(&pod) && !matches!(progress::of(&pod, None), Progress::Ended(_))).then_some(pod)
    }

    pub(super) async fn claim(&self, pod: &Pod, request: &Request<'_>) -> cluster::Result<Arc<Pod>> {
        let mut metadata = manifest::run_metadata(request);
        metadata.resource_version = pod.resource_version();
        metadata.finalizers.get_or_insert_default().extend_from_slice(pod.finalizers());
        self.pods.write(Key::of(pod), self.cluster.merge(&Key::of(pod), json!({"metadata": metadata}))).await
    }
}

fn has_failed_long_ago(pod: &Pod) -> bool {
    let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let last_change =
        conditions.filter_map(|condition| condition.last_transition_time.as_ref()).map(|time| time.0).max();
    matches!(progress::of(pod, None), Progress::Ended(_))
        && last_change.is_none_or(|time| time + FAILURE_STAYS < Timestamp::now())
}
