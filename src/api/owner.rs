//! The identity of a process that owns a record in progress.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Enough about a process for another one to prove, later, that it is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    /// The host name, followed by a digest of the machine ID where the host has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The kernel's boot ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot: Option<String>,
    /// The PID namespace in which `process` means something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid_space: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<OwnerPod>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub pid: i32,
    /// Clock ticks since boot, which tell a reused PID from the original.
    pub start_time: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnerPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
    pub container: String,
    /// A moment at which the container ran, by its node's clock. It tells one start of the container from the next.
    #[schemars(with = "String")]
    pub running_at: Timestamp,
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let host = self.host.as_deref().and_then(|host| host.split('/').next()).unwrap_or("an unknown host");
        match (&self.pod, self.process) {
            (Some(pod), _) => write!(f, "Pod {}/{} on {}", pod.namespace, pod.name, pod.node),
            (None, Some(process)) => write!(f, "PID {} on {host}", process.pid),
            (None, None) => write!(f, "a process on {host}"),
        }
    }
}
