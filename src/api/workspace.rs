//! ExecutionWorkspace: one task's worktree and branch.

use std::path::PathBuf;

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::observed;
use super::{
    BranchName, CommitId, Conditions, Ending, OBJECT_NAME, Period, RunId, SPARSE_DIRECTORY, immutable, names,
    short_name, unchanged,
};

const TEMPLATE_RULE: &str = r"self.matches(r'^([^{}]|\{\{ *(name|namespace|slug|task\.id) *\}\})+$')";

fn immutable_until_pinned(field: &str) -> kube::core::Rule {
    kube::core::Rule::new(format!("has(self.existingBranch) || {}", unchanged(field)))
        .message(format!("{field} is immutable; create a new workspace instead").as_str())
}

#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "coppice.dev",
    version = "v1alpha1",
    kind = "ExecutionWorkspace",
    shortname = "ews",
    category = "coppice",
    namespaced,
    doc = "An isolated git worktree on its own branch.",
    status = "WorkspaceStatus",
    validation = short_name(),
    printcolumn(name = "Repository", type_ = "string", json_path = ".spec.repository"),
    printcolumn(name = "Branch", type_ = "string", json_path = ".status.branch"),
    printcolumn(name = "Held by", type_ = "string", json_path = ".status.heldBy.name")
)]
#[x_kube(
    validation = immutable("repository"),
    validation = immutable("task"),
    validation = immutable("sparse"),
    validation = immutable_until_pinned("baseRef"),
    validation = immutable_until_pinned("branchTemplate"),
    validation = Rule::new(format!("!has(oldSelf.existingBranch) || {}", unchanged("existingBranch")))
        .message("existingBranch cannot be changed or removed once it is set"),
    validation = Rule::new("!has(self.existingBranch) || !(has(self.baseRef) || has(self.branchTemplate))")
        .message("existingBranch cannot stand beside baseRef or branchTemplate; remove them")
)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceSpec {
    /// The WorkspaceRepository in this namespace.
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub repository: String,

    /// A branch, tag, commit or `refs/...` to start from. By default, the remote's default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BaseRef>")]
    pub base_ref: Option<String>,

    /// What the work is for. It feeds `branchTemplate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,

    /// The branch's name, with `{{name}}`, `{{namespace}}`, `{{task.id}}` and `{{slug}}` filled in.
    /// By default, `coppice/{{name}}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    #[x_kube(validation = Rule::new(TEMPLATE_RULE)
        .message("the variables are {{name}}, {{namespace}}, {{task.id}} and {{slug}}"))]
    pub branch_template: Option<String>,

    /// Attaches to exactly this branch, kept by Coppice or on the remote. May be added once to a live workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing_branch: Option<BranchName>,

    /// Checks out only these directories, in place of the repository's `sparse`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(max = 1024), pattern(SPARSE_DIRECTORY)))]
    pub sparse: Vec<String>,

    /// Adopts the checked-out branch when the recorded one was renamed, or is its ancestor.
    #[serde(default = "yes")]
    pub reconcile_forward: bool,

    /// When the keeper pushes the recorded branch.
    #[serde(default)]
    pub push: PushPolicy,

    /// Takes a worktree that has a warm sandbox of this SandboxProfile, if one is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub profile: Option<String>,

    /// Deletes the workspace after this long without a run. Its work is kept, as on any deletion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_after_idle: Option<Period>,

    /// Ends one refusal. Acts once, and only while the fingerprint matches `status.fingerprint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
}

fn yes() -> bool {
    true
}

/// Only a schema: a ref name that git cannot take for an option or a revision expression.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct BaseRef(
    #[schemars(length(max = 255), pattern(r"^[^-+\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$"))] String,
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub title: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PushPolicy {
    #[default]
    Never,
    AfterRun,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("self.mode != 'Override' || (has(self.reason) && self.reason.trim() != '')")
    .message("Override needs a reason"))]
pub struct Repair {
    pub mode: RepairMode,
    /// The `status.fingerprint` of the refusal to end.
    #[schemars(length(min = 1, max = 128))]
    pub fingerprint: String,
    /// Why, for the audit log.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
pub enum RepairMode {
    Forward,
    Override,
    Restore,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceStatus {
    /// The recorded branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub branch: Option<BranchName>,
    /// Whether Coppice made the branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch_owned: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<CommitId>,
    /// The checked-out commit, when the workspace was last judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<CommitId>,
    /// How many commits the recorded branch had beyond its base, when it last moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<u32>,
    /// The worktree, on the keeper's file system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<u16>,
    /// The intent that may run here now. Only this grant starts a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Box<Holder>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<Box<FinishedRun>>,
    /// A digest of the facts behind a refusal, for `spec.repair` and an intent's `acceptFingerprint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The last 20 lines of the audit log, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<AuditLine>,
    /// The last value of the `coppice.dev/reconcile` annotation that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile: Option<String>,
    #[serde(flatten)]
    pub conditions: Conditions,
}
observed!(WorkspaceStatus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub name: String,
    pub uid: String,
    pub run: RunId,
    /// The warm Pod that this run may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_sandbox: Option<String>,
    /// Where the run is to have its session's state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FinishedRun {
    /// The intent.
    pub name: String,
    pub run: RunId,
    #[serde(flatten)]
    pub ending: Ending,
    pub result: RunResult,
}

/// The workspace as a run left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// The recorded branch, after any adoption.
    #[schemars(with = "String")]
    pub branch: BranchName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<CommitId>,
    /// Set when the remote's branch is at the recorded branch's tip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushed_commit: Option<CommitId>,
    /// Absent when the worktree could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditLine {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Created,
    Attached,
    Adopted,
    CheckedOut,
    Pinned,
    FollowedBase,
    Accepted,
    Restored,
    Pushed,
    BranchKept,
    BranchDeleted,
    Rescued,
    Recovered,
}

impl ExecutionWorkspace {
    pub fn stamped_shard(&self) -> Option<u16> {
        self.annotations().get(names::SHARD)?.parse().ok()
    }

    pub fn stamped_slot(&self) -> Option<&str> {
        self.annotations().get(names::SLOT).map(String::as_str)
    }

    pub fn holder(&self) -> Option<&Holder> {
        self.status.as_ref()?.held_by.as_deref()
    }

    pub fn last_run(&self) -> Option<&FinishedRun> {
        self.status.as_ref()?.last_run.as_deref()
    }
}
