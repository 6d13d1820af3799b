//! What keeper Pods and sandbox Pods have in common.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{
    Capabilities, Pod, PodAffinityTerm, PodCondition, PodSecurityContext, SeccompProfile, SecurityContext,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;

use super::{Cache, Key, World};
use crate::api::names;

pub const KEEPER: &str = "keeper";
pub const SANDBOX: &str = "sandbox";
/// The variable that is `json` for logs in JSON.
pub const LOG_FORMAT: &str = "COPPICE_LOG_FORMAT";
/// Keepers and sandboxes share one user, so that each can read and remove what the other wrote.
const USER: i64 = 65532;

/// What the chart tells the operator.
#[derive(Clone, Debug, clap::Args)]
pub struct Installation {
    /// Tells this installation's Pods from those of another
    #[arg(long = "installation", env = "COPPICE_INSTALLATION", default_value = "coppice")]
    pub name: String,
    /// The image of keepers, and of sandboxes that name none
    #[arg(long, env = "COPPICE_IMAGE", default_value = concat!("coppice:", env!("CARGO_PKG_VERSION")))]
    pub image: String,
    /// Secrets, in each repository's namespace, with which to pull that image
    #[arg(long = "image-pull-secret", value_name = "NAME")]
    pub image_pull_secrets: Vec<String>,
    /// The ClusterRole that keepers get in their own namespace
    #[arg(long, default_value = "coppice-keeper")]
    pub keeper_role: String,
}

impl Installation {
    pub fn labels(&self, component: &str, repository: &str) -> BTreeMap<String, String> {
        let mut labels = super::labels(component, repository);
        labels.insert(names::INSTALLATION.into(), self.name.clone());
        labels
    }

    pub async fn watch_keepers(&self, world: &World) -> Arc<Cache<Pod>> {
        Cache::watch(&world.cluster, &world.namespaces, &selector(&self.name, KEEPER), |_| None).await
    }

    /// Grouped by run.
    pub async fn watch_sandboxes(&self, world: &World) -> Arc<Cache<Pod>> {
        Cache::watch(&world.cluster, &world.namespaces, &selector(&self.name, SANDBOX), |pod: &Pod| {
            pod.labels().get(names::RUN)
        })
        .await
    }
}

pub fn selector(installation: &str, component: &str) -> String {
    format!("{},{}={installation}", super::selector(component), names::INSTALLATION)
}

/// Fills in what the `restricted` level asks for, and the user that the volume needs.
pub fn restrict_pod(context: &mut PodSecurityContext) {
    (context.run_as_user, context.run_as_group, context.fs_group) = (Some(USER), Some(USER), Some(USER));
    // Otherwise the kubelet walks the whole volume at each start.
    context.fs_group_change_policy = Some("OnRootMismatch".into());
    context.run_as_non_root.get_or_insert(true);
    context.seccomp_profile.get_or_insert(SeccompProfile { type_: "RuntimeDefault".into(), ..Default::default() });
}

/// Under SELinux a Pod relabels what it mounts, so all that share a claim need one level. The runtime picks levels of two
/// categories, so none of its Pods has these three.
pub fn share_level(context: &mut PodSecurityContext, claim: &Key) {
    let digest = hex::decode(names::digest([claim.to_string()])).unwrap_or_default();
    let categories: Vec<_> =
        digest.iter().zip([0, 256, 512]).map(|(byte, start)| format!("c{}", start + u16::from(*byte))).collect();
    context.se_linux_options.get_or_insert_default().level = Some(format!("s0:{}", categories.join(",")));
}

pub fn restrict_container(context: &mut SecurityContext) {
    context.allow_privilege_escalation.get_or_insert(false);
    context.capabilities.get_or_insert(Capabilities::default()).drop.get_or_insert(vec!["ALL".into()]);
}

pub fn selecting<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> LabelSelector {
    let labels = labels.into_iter().map(|(key, value)| (key.into(), value.into()));
    LabelSelector { match_labels: Some(labels.collect()), ..Default::default() }
}

pub fn same_node_as(selector: LabelSelector) -> PodAffinityTerm {
    PodAffinityTerm {
        label_selector: Some(selector),
        topology_key: "kubernetes.io/hostname".into(),
        ..Default::default()
    }
}

pub fn condition<'a>(pod: &'a Pod, name: &str, status: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|condition| condition.type_ == name && condition.status == status)
}

/// Why a Pod has not started, where the scheduler or the kubelet says.
pub enum Obstacle<'a> {
    Unschedulable(&'a str),
    Image(&'a str),
    Configuration(&'a str),
    Crashing(&'a str),
}

pub fn obstacle(pod: &Pod) -> Option<Obstacle<'_>> {
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        let message = unscheduled.message.as_deref().unwrap_or("no node fits");
        return Some(Obstacle::Unschedulable(
            message.split(". preemption").next().unwrap_or(message).trim_end_matches('.'),
        ));
    }
    let status = pod.status.as_ref()?;
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        match waiting.reason.as_deref()? {
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
                Some(Obstacle::Image(&container.image))
            }
            "CreateContainerConfigError" | "CreateContainerError" => {
                waiting.message.as_deref().map(Obstacle::Configuration)
            }
            "CrashLoopBackOff" => Some(Obstacle::Crashing(&container.name)),
            _ => None,
        }
    })
}
