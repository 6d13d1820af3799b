//! AgentSession: an agent's state directory, kept across sandboxes and volumes.

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::observed;
use super::{Conditions, OBJECT_NAME, Owner, immutable, names, short_name};

pub const SESSION_PATH: &str = "/coppice/session";

const ONE_LINE: &str = r"^[^\x00-\x1f\x7f]+$";
const PATH_RULE: &str = r"self.matches(r'^(/\.?[\w@+-][\w.@+-]*)+$') && (self == '/coppice/session' || self.startsWith('/coppice/home/') || !self.matches('^/(workspace|coppice|baseline|proc|sys|dev)(/|$)'))";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "coppice.dev",
    version = "v1alpha1",
    kind = "AgentSession",
    shortname = "asn",
    category = "coppice",
    namespaced,
    doc = "An agent's state directory, kept across sandboxes and volumes.",
    status = "SessionStatus",
    validation = short_name(),
    printcolumn(name = "Workspace", type_ = "string", json_path = ".spec.workspace"),
    printcolumn(name = "Checkpoint", type_ = "integer", json_path = ".status.checkpoint.generation")
)]
#[x_kube(
    validation = immutable("workspace"),
    validation = immutable("agent"),
    validation = immutable("runner"),
    validation = immutable("protocolLease"),
    validation = immutable("providerDigest"),
    validation = immutable("path")
)]
#[serde(rename_all = "camelCase")]
pub struct SessionSpec {
    /// The ExecutionWorkspace in this namespace.
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub workspace: String,
    /// Who the agent is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(ONE_LINE))]
    pub agent: Option<String>,
    /// The program that wrote the state.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(ONE_LINE))]
    pub runner: Option<String>,
    /// The logical lease, which stays the same from sandbox to sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(ONE_LINE))]
    pub protocol_lease: Option<String>,
    /// The agent toolchain that can read the state.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(ONE_LINE))]
    pub provider_digest: Option<String>,
    /// Where a Pod has the state. `$COPPICE_SESSION` names the place in every sandbox.
    #[serde(default = "default_path")]
    #[schemars(length(max = 255))]
    #[x_kube(validation = Rule::new(PATH_RULE)
        .message("must be a plain absolute path, outside /workspace; within /coppice, only below /coppice/home"))]
    pub path: String,
}

fn default_path() -> String {
    SESSION_PATH.into()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    #[serde(flatten)]
    pub conditions: Conditions,
}

observed!(SessionStatus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub generation: i64,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// How many files it has.
    pub records: i64,
    pub bytes: i64,
    /// Of the files' names and contents.
    pub digest: String,
    /// The physical sandbox that wrote the state. It is recorded, and never compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}

/// The eight fields that say whose a session's state is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionIdentity {
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub spec: SessionSpec,
}

impl SessionIdentity {
    pub fn fields(&self) -> [(&'static str, Option<&str>); 8] {
        let spec = &self.spec;
        [
            ("namespace", Some(&self.namespace)),
            ("name", Some(&self.name)),
            ("workspace", Some(&spec.workspace)),
            ("agent", spec.agent.as_deref()),
            ("runner", spec.runner.as_deref()),
            ("protocolLease", spec.protocol_lease.as_deref()),
            ("providerDigest", spec.provider_digest.as_deref()),
            ("path", Some(&spec.path)),
        ]
    }

    pub fn digest(&self) -> String {
        names::digest(self.fields().map(|(_, value)| value.unwrap_or_default()))
    }
}

impl AgentSession {
    pub fn identity(&self) -> SessionIdentity {
        SessionIdentity {
            namespace: self.namespace().unwrap_or_default(),
            name: self.name_any(),
            spec: self.spec.clone(),
        }
    }

    /// The process that is importing into it. One that cannot be read has no identity, and so is never proven gone.
    pub fn importer(&self) -> Option<Owner> {
        self.annotations().get(names::IMPORTER).map(|json| serde_json::from_str(json).unwrap_or_default())
    }
}
