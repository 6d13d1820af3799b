//! SandboxProfile: what a sandbox looks like. Whoever may write one decides which Secrets sandboxes get.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::api::networking::v1::NetworkPolicySpec;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::condition::observed;
use super::{Conditions, Copying, OBJECT_NAME, Period, ProviderKind, embedded, names, short_name};

#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "coppice.dev",
    version = "v1alpha1",
    kind = "SandboxProfile",
    shortname = "sbp",
    category = "coppice",
    namespaced,
    doc = "The Pod template, set-up command and network policy of sandboxes.",
    status = "ProfileStatus",
    validation = short_name(),
    printcolumn(name = "Provider", type_ = "string", json_path = ".spec.provider"),
    printcolumn(name = "Warm", type_ = "integer", json_path = ".status.warm"),
    printcolumn(name = "Image", type_ = "string", json_path = ".spec.template.spec.containers[0].image")
)]
#[x_kube(validation = Rule::new("(self.provider == 'Daytona') == has(self.daytona)").message("the provider Daytona and the daytona settings go together"))]
#[x_kube(validation = Rule::new("self.provider == 'Pod' || !(has(self.template) || has(self.networkPolicy))").message("template and networkPolicy are for Pods, and would have no effect with another provider"))]
#[x_kube(validation = Rule::new("!has(self.warm) || self.workspaceAccess == 'Mount' && self.provider == 'Pod'").message("only a Pod that mounts its workspace can be warm"))]
#[serde(rename_all = "camelCase")]
pub struct ProfileSpec {
    #[serde(default = "pod")]
    pub provider: ProviderKind,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub daytona: Option<super::Daytona>,
    /// With Copy the sandbox runs on any node: the workspace is copied in, and the work is copied back.
    /// A sandbox at Daytona always has a copy.
    #[serde(default)]
    pub workspace_access: WorkspaceAccess,
    /// How often a copy's work goes back during a run, and so how much a lost sandbox can cost.
    #[serde(default = "five_minutes")]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub copy_back_interval: Period,
    /// A PodTemplateSpec. The command runs in the container named `sandbox`, or else in the first; the others are
    /// sidecars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<PodTemplateSpec>")]
    pub template: Option<PodTemplateSpec>,

    /// Runs before the command: once in each workspace, and again when an input changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,

    /// A NetworkPolicySpec, whose podSelector Coppice fills in. By default: no ingress, and egress to DNS and to
    /// public addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "network_policy")]
    pub network_policy: Option<NetworkPolicySpec>,

    /// Keeps Pods started, with `setup` done, for workspaces whose `profile` is this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<Warm>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WorkspaceAccess {
    #[default]
    Mount,
    Copy,
}

fn five_minutes() -> Period {
    Period::seconds(300)
}

impl ProfileSpec {
    pub fn copying(&self) -> Option<Copying> {
        let is_copied = self.workspace_access == WorkspaceAccess::Copy || self.provider == ProviderKind::Daytona;
        is_copied.then_some(Copying { interval: self.copy_back_interval, last_copied_back: None, ending: None })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Warm {
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub repository: String,
    /// On each of its shards.
    #[schemars(range(max = 256))]
    pub count: u16,
}

/// A profile with one particular spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileRevision {
    pub name: String,
    digest: String,
}

impl SandboxProfile {
    /// A change to `warm` alone leaves the warm sandboxes as they are.
    pub fn revision(&self) -> ProfileRevision {
        let spec = serde_json::json!([self.metadata.uid, self.spec.template, self.spec.setup]);
        ProfileRevision {
            name: self.metadata.name.clone().unwrap_or_default(),
            digest: names::digest([spec.to_string()]),
        }
    }
}

fn pod() -> ProviderKind {
    ProviderKind::Pod
}

fn network_policy(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = embedded::<NetworkPolicySpec>(generator);
    schema.remove("required");
    schema
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    #[schemars(length(min = 1, max = 256), inner(length(max = 16384), pattern(r"^[^\x00]*$")))]
    pub command: Vec<String>,
    /// Files or directories, relative to the workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 1024), pattern(r"^[^/\x00][^\x00]*$")))]
    pub inputs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileStatus {
    /// How many warm sandboxes are ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<u32>,
    #[serde(flatten)]
    pub conditions: Conditions,
}
observed!(ProfileStatus);
