//! The one proof that a process is gone. Age proves nothing, and what is unprovable releases nothing.

use std::fmt;

use k8s_openapi::api::core::v1::{Node, Pod};
use serde::Serialize;

use crate::api::{Owner, OwnerPod};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", content = "reason")]
pub enum Proof {
    Alive,
    Gone(Gone),
    Unprovable(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Gone {
    ProcessExited,
    PidReused,
    HostRebooted,
    ContainerEnded,
    ContainerRestarted,
    PodReplaced,
    NodeDeleted,
    NodeOutOfService,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Doubt {
    NoIdentity,
    OtherHost,
    OtherPidSpace,
    NodeUnreachable,
    EvidenceUnreadable,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alive => write!(f, "Alive"),
            Self::Gone(how) => write!(f, "Gone ({how:?})"),
            Self::Unprovable(why) => write!(f, "Unprovable ({why:?})"),
        }
    }
}

/// The answer to one lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Seen<T> {
    Present(T),
    Absent,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The start time of whatever has the owner's PID in the observer's PID space.
    pub start_time: Seen<i64>,
    /// Whatever has the name of the owner's Pod.
    pub pod: Seen<Pod>,
    pub node: Seen<NodeHealth>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeHealth {
    Ready,
    Unreachable,
    OutOfService,
}

impl NodeHealth {
    pub fn of(node: &Node) -> Self {
        let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        if taints.any(|taint| taint.key == "node.kubernetes.io/out-of-service") {
            Self::OutOfService
        } else if conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True") {
            Self::Ready
        } else {
            Self::Unreachable
        }
    }
}

pub fn prove(owner: &Owner, observer: &Owner, evidence: &Evidence) -> Proof {
    let same = |theirs: &Option<String>, ours: &Option<String>| theirs.is_some() && theirs == ours;
    let same_boot = same(&owner.boot, &observer.boot);
    match (&owner.process, &owner.pod) {
        (Some(process), _) if same_boot && same(&owner.pid_space, &observer.pid_space) => match evidence.start_time {
            Seen::Present(start_time) if start_time == process.start_time => Proof::Alive,
            Seen::Present(_) => Proof::Gone(Gone::PidReused),
            Seen::Absent => Proof::Gone(Gone::ProcessExited),
            Seen::Unknown => Proof::Unprovable(Doubt::EvidenceUnreadable),
        },
        (_, Some(pod)) => prove_pod(pod, evidence),
        _ if owner.process.is_none() || owner.boot.is_none() || observer.boot.is_none() => {
            Proof::Unprovable(Doubt::NoIdentity)
        }
        _ if same_boot => Proof::Unprovable(Doubt::OtherPidSpace),
        _ if same(&owner.host, &observer.host) => Proof::Gone(Gone::HostRebooted),
        _ => Proof::Unprovable(Doubt::OtherHost),
    }
}

/// What a node's state says of everything that ran on it. `None` when its kubelet can be believed.
pub fn prove_node(node: Seen<NodeHealth>) -> Option<Proof> {
    match node {
        Seen::Present(NodeHealth::Ready) => None,
        Seen::Present(NodeHealth::Unreachable) => Some(Proof::Unprovable(Doubt::NodeUnreachable)),
        Seen::Present(NodeHealth::OutOfService) => Some(Proof::Gone(Gone::NodeOutOfService)),
        Seen::Absent => Some(Proof::Gone(Gone::NodeDeleted)),
        Seen::Unknown => Some(Proof::Unprovable(Doubt::EvidenceUnreadable)),
    }
}

fn prove_pod(owner: &OwnerPod, evidence: &Evidence) -> Proof {
    if let Some(proof) = prove_node(evidence.node) {
        return proof;
    }
    let pod = match &evidence.pod {
        Seen::Present(pod) if pod.metadata.uid.as_ref() == Some(&owner.uid) => pod,
        Seen::Present(_) | Seen::Absent => return Proof::Gone(Gone::PodReplaced),
        Seen::Unknown => return Proof::Unprovable(Doubt::EvidenceUnreadable),
    };
    let mut containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let Some(container) = containers.find(|container| container.name == owner.container) else {
        return Proof::Unprovable(Doubt::EvidenceUnreadable);
    };

    // Status lags, so what it shows may be an earlier start of the container. Only later times count.
    let states = || container.state.iter().chain(&container.last_state);
    let mut starts = states().filter_map(|state| state.running.as_ref()?.started_at.as_ref());
    let mut ends = states().filter_map(|state| state.terminated.as_ref()?.finished_at.as_ref());
    if starts.any(|started| started.0 > owner.running_at) {
        Proof::Gone(Gone::ContainerRestarted)
    } else if ends.any(|finished| finished.0 > owner.running_at) {
        Proof::Gone(Gone::ContainerEnded)
    } else {
        Proof::Alive
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::Process;

    fn process(host: &str, boot: &str, pid_space: &str) -> Owner {
        let process = Some(Process { pid: 7, start_time: 100 });
        Owner {
            host: Some(host.into()),
            boot: Some(boot.into()),
            pid_space: Some(pid_space.into()),
            process,
            pod: None,
        }
    }

    #[test]
    fn processes() {
        let me = process("here", "boot", "space");
        for (owner, start_time, expected) in [
            (me.clone(), Seen::Present(100), Proof::Alive),
            (me.clone(), Seen::Present(101), Proof::Gone(Gone::PidReused)),
            (me.clone(), Seen::Absent, Proof::Gone(Gone::ProcessExited)),
            (me.clone(), Seen::Unknown, Proof::Unprovable(Doubt::EvidenceUnreadable)),
            (process("here", "earlier", "space"), Seen::Present(100), Proof::Gone(Gone::HostRebooted)),
            (process("there", "other", "space"), Seen::Absent, Proof::Unprovable(Doubt::OtherHost)),
            (process("here", "boot", "container"), Seen::Absent, Proof::Unprovable(Doubt::OtherPidSpace)),
            (Owner::default(), Seen::Absent, Proof::Unprovable(Doubt::NoIdentity)),
        ] {
            assert_eq!(prove(&owner, &me, &Evidence { start_time, ..Default::default() }), expected, "{owner:?}");
        }
    }

    #[test]
    fn pods() {
        let pod = json!({"namespace": "n", "name": "p", "uid": "u", "node": "a", "container": "c",
                         "runningAt": "2026-01-01T00:00:10.5Z"});
        let owner = Owner { pod: serde_json::from_value(pod).unwrap(), ..process("p", "boot", "theirs") };
        let pod = |uid: &str, state: Value| {
            let container =
                json!({"name": "c", "image": "", "imageID": "", "ready": true, "restartCount": 0, "state": state});
            let pod = json!({"metadata": {"uid": uid}, "status": {"containerStatuses": [container]}});
            Seen::Present(serde_json::from_value(pod).unwrap())
        };
        let running = |at: u8| json!({"running": {"startedAt": format!("2026-01-01T00:00:{at}Z")}});
        let ended = |at: u8| json!({"terminated": {"exitCode": 1, "finishedAt": format!("2026-01-01T00:00:{at}Z")}});
        let ready = Seen::Present(NodeHealth::Ready);
        for (pod, node, expected) in [
            (pod("u", running(10)), ready, Proof::Alive),
            (pod("u", ended(10)), ready, Proof::Alive),
            (pod("u", ended(11)), ready, Proof::Gone(Gone::ContainerEnded)),
            (pod("u", running(11)), ready, Proof::Gone(Gone::ContainerRestarted)),
            (pod("new", running(10)), ready, Proof::Gone(Gone::PodReplaced)),
            (Seen::Absent, ready, Proof::Gone(Gone::PodReplaced)),
            (Seen::Absent, Seen::Present(NodeHealth::Unreachable), Proof::Unprovable(Doubt::NodeUnreachable)),
            (pod("u", running(10)), Seen::Present(NodeHealth::OutOfService), Proof::Gone(Gone::NodeOutOfService)),
            (pod("u", running(10)), Seen::Absent, Proof::Gone(Gone::NodeDeleted)),
            (Seen::Unknown, ready, Proof::Unprovable(Doubt::EvidenceUnreadable)),
            (Seen::Absent, Seen::Unknown, Proof::Unprovable(Doubt::EvidenceUnreadable)),
        ] {
            let evidence = Evidence { pod, node, ..Default::default() };
            assert_eq!(prove(&owner, &process("me", "boot", "mine"), &evidence), expected, "{evidence:?}");
        }
    }
}
