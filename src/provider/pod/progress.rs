//! Reads a sandbox's progress from its Pod.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use kube::ResourceExt;

use crate::api::{Ending, Reason, State};
use crate::cluster::is_deleting;
use crate::cluster::pods::{Obstacle, condition, obstacle};
use crate::provider::Progress;
use crate::rules::proof::Proof;
use crate::shim::parse_ending;

fn is_terminal(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

/// The control plane also fails Pods whose kubelet is silent. Only the kubelet reports that containers have stopped.
fn has_stopped(pod: &Pod) -> bool {
    let containers =
        pod.status.iter().flat_map(|status| status.init_container_statuses.iter().chain(&status.container_statuses));
    let running =
        containers.flatten().any(|container| container.state.as_ref().is_some_and(|state| state.running.is_some()));
    let never_placed = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_none());
    is_terminal(pod) && !running || never_placed && is_deleting(pod)
}

/// Whether the Pod's own status may be out of date.
pub fn is_in_doubt(pod: &Pod) -> bool {
    let ran = main_container(pod).is_some_and(|state| state.running.is_some());
    !has_stopped(pod) && (is_deleting(pod) || is_terminal(pod) || ran && condition(pod, "Ready", "False").is_some())
}

/// Its init containers have only just finished. Later than that, it is pulling its image.
pub fn is_about_to_start(pod: &Pod) -> bool {
    let initialized = condition(pod, "Initialized", "True").and_then(|it| it.last_transition_time.as_ref());
    initialized.is_some_and(|since| Timestamp::now() < since.0 + Duration::from_secs(3)) && obstacle(pod).is_none()
}

/// Its main container has not started, and not merely as far as a late status knows.
pub fn cannot_start(pod: &Pod) -> bool {
    main_container(pod).is_none_or(|main| main.waiting.is_some())
        && matches!(obstacle(pod), Some(Obstacle::Unschedulable(_) | Obstacle::Image(_) | Obstacle::Configuration(_)))
}

fn main_container(pod: &Pod) -> Option<&k8s_openapi::api::core::v1::ContainerState> {
    let name = &pod.spec.as_ref()?.containers.first()?.name;
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|container| container.name == *name)?.state.as_ref()
}

/// `node` is what the state of the Pod's node proves.
pub fn of(pod: &Pod, node: Option<Proof>) -> Progress {
    let (name, main) = (pod.name_any(), main_container(pod));
    let pending = |reason, message: String| Progress::Pending(State::new(reason, message));
    match (node, obstacle(pod)) {
        _ if has_stopped(pod) => Progress::Ended(ending(pod, main.and_then(|state| state.terminated.as_ref()))),
        (Some(Proof::Gone(_)), _) => Progress::Ended(Ending::lost()),
        (Some(_), _) => pending(
            Reason::NodeUnreachable,
            format!(
                "The node of Pod {name} does not answer, so the command may still be running. Bring the node back, or \
                 shut it down and then delete it or taint it node.kubernetes.io/out-of-service."
            ),
        ),
        _ if main.is_some_and(|state| state.running.is_some() || state.terminated.is_some()) => Progress::Running,
        (_, Some(Obstacle::Unschedulable(why))) => pending(
            Reason::WaitingForCapacity,
            format!("Pod {name} cannot be placed: {why}. It needs room beside its keeper; free some, or add shards."),
        ),
        (_, Some(Obstacle::Image(image))) => pending(
            Reason::ImagePullFailed,
            format!(
                "The image {image} cannot be pulled. See `kubectl describe pod {name}`; push the image, or create the intent with another."
            ),
        ),
        (_, Some(Obstacle::Configuration(why))) => pending(
            Reason::SandboxMisconfigured,
            format!("Pod {name} cannot start: {why}. Supply what the profile refers to."),
        ),
        (_, Some(Obstacle::Crashing(sidecar))) => pending(
            Reason::SandboxMisconfigured,
            format!(
                "The sidecar {sidecar} keeps crashing. See `kubectl logs {name} -c {sidecar}`, and mend the profile."
            ),
        ),
        (_, None) => pending(Reason::Creating, "The sandbox is being created.".into()),
    }
}

fn ending(pod: &Pod, main: Option<&ContainerStateTerminated>) -> Ending {
    let status = pod.status.clone().unwrap_or_default();
    let reported = main.and_then(|main| parse_ending(main.message.as_ref()?.as_bytes()));
    let exit_code = reported.as_ref().map_or(main.map(|main| main.exit_code), |reported| reported.exit_code);
    let killed_as = |reason| main.is_some_and(|main| main.reason.as_deref() == Some(reason));
    let disruption = condition(pod, "DisruptionTarget", "True").and_then(|disruption| disruption.message.as_deref());
    // The kubelet gives a reason of its own when it evicts a Pod, or turns one away.
    let eviction = status.reason.as_ref().and(status.message.as_deref()).or(disruption);

    match (reported, eviction) {
        (Some(reported), _) if matches!(reported.state.reason, Reason::Completed | Reason::TimedOut) => reported,
        _ if killed_as("OOMKilled") => {
            let message = "The sandbox ran out of memory. Its work is still in the workspace. Raise the memory limit in \
                           the profile, and create a new intent.";
            Ending::new(Reason::OutOfMemory, message, exit_code)
        }
        (Some(reported), _) if reported.state.reason != Reason::Cancelled => reported,
        (_, Some(why)) => {
            let why = why.trim().trim_end_matches('.');
            let message = format!(
                "The Pod was evicted: {why}. Its work is still in the workspace. Create a new intent to carry on."
            );
            Ending::new(Reason::Evicted, message, exit_code)
        }
        (Some(cancelled), None) => cancelled,
        _ if is_deleting(pod) => Ending::cancelled(exit_code),
        _ if main.is_none() || killed_as("StartError") => {
            let why = main.and_then(|main| main.message.as_deref()).unwrap_or("an init container failed");
            let message = format!(
                "The Pod failed before the command: {why}. See `kubectl describe pod {}`, and mend the profile.",
                pod.name_any()
            );
            Ending::new(Reason::SetupFailed, message, None)
        }
        _ => Ending::lost(),
    }
}
