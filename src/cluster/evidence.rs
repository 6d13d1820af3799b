//! Gathers what the owner proof decides on. It only reads.

use std::collections::HashMap;
use std::{env, fs};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use procfs::ProcError;

use super::{Cluster, Key, Result};
use crate::api::{Owner, OwnerPod, Process, names};
use crate::rules::proof::{self, Evidence, NodeHealth, Proof, Seen};

/// This process. Call it once: every record of one process must carry the same identity.
pub fn identify() -> Owner {
    let read =
        |path: &str| fs::read_to_string(path).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let pid = std::process::id().cast_signed();
    Owner {
        // A name alone may be shared by many machines, and would make each look like the other after a reboot.
        host: read("/etc/machine-id").map(|machine| format!("{host}/{}", names::digest([names::MANAGER, &machine]))),
        boot: read("/proc/sys/kernel/random/boot_id"),
        pid_space: fs::read_link("/proc/self/ns/pid").ok().map(|space| space.to_string_lossy().into()),
        process: match start_time(pid) {
            Seen::Present(start_time) => Some(Process { pid, start_time }),
            Seen::Absent | Seen::Unknown => None,
        },
        pod: own_pod(),
    }
}

/// From the downward API.
fn own_pod() -> Option<OwnerPod> {
    let var = |name: &str| env::var(format!("COPPICE_POD_{name}")).ok();
    let (namespace, name, uid) = (var("NAMESPACE")?, var("NAME")?, var("UID")?);
    Some(OwnerPod {
        namespace,
        name,
        uid,
        node: var("NODE")?,
        container: var("CONTAINER")?,
        running_at: Timestamp::now(),
    })
}

pub fn start_time(pid: i32) -> Seen<i64> {
    match procfs::process::Process::new(pid).and_then(|process| process.stat()) {
        // A zombie has exited, unless only its first thread has.
        Ok(stat) if stat.state == 'Z' && stat.num_threads == 1 => Seen::Absent,
        Ok(stat) => Seen::Present(stat.starttime.cast_signed()),
        Err(ProcError::NotFound(_)) if !exists(pid) => Seen::Absent,
        Err(_) => Seen::Unknown,
    }
}

/// `/proc` can be mounted so that it hides other users' processes.
fn exists(pid: i32) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.max(0));
    pid.is_none_or(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

pub async fn node_health(cluster: &Cluster, name: &str) -> Seen<NodeHealth> {
    let node = cluster.call(Api::<Node>::all(cluster.client()).get_opt(name)).await;
    seen(node.map(|node| node.as_ref().map(NodeHealth::of)))
}

fn seen<T>(answer: Result<Option<T>>) -> Seen<T> {
    answer.map_or(Seen::Unknown, |found| found.map_or(Seen::Absent, Seen::Present))
}

/// Proves owners for one pass, and asks about each Pod only once.
pub struct Prover<'a> {
    cluster: &'a Cluster,
    observer: &'a Owner,
    pods: HashMap<String, (Seen<Pod>, Seen<NodeHealth>)>,
}

impl<'a> Prover<'a> {
    pub fn new(cluster: &'a Cluster, observer: &'a Owner) -> Self {
        Self { cluster, observer, pods: HashMap::new() }
    }

    pub async fn prove(&mut self, owner: &Owner) -> Proof {
        if owner == self.observer {
            return Proof::Alive;
        }
        let start_time = owner.process.map_or(Seen::Unknown, |process| start_time(process.pid));
        let mut evidence = Evidence { start_time, ..Default::default() };
        if let Some(pod) = &owner.pod {
            if !self.pods.contains_key(&pod.uid) {
                let key = Key { namespace: pod.namespace.clone(), name: pod.name.clone() };
                let (found, node) = tokio::join!(self.cluster.get(&key), node_health(self.cluster, &pod.node));
                self.pods.insert(pod.uid.clone(), (seen(found), node));
            }
            (evidence.pod, evidence.node) = self.pods[&pod.uid].clone();
        }
        proof::prove(owner, self.observer, &evidence)
    }
}
