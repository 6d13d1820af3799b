//! SandboxIntent: one run of one command, like a Job.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::observed;
use super::{
    Aspect, Conditions, FinishedRun, Holder, OBJECT_NAME, Owner, Period, Reason, RunResult, State, immutable, names,
    short_name,
};

#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "coppice.dev",
    version = "v1alpha1",
    kind = "SandboxIntent",
    shortname = "sbi",
    category = "coppice",
    namespaced,
    doc = "One run of a command in a workspace.",
    status = "IntentStatus",
    validation = short_name(),
    printcolumn(name = "Workspace", type_ = "string", json_path = ".spec.workspace"),
    printcolumn(name = "Exit code", type_ = "integer", json_path = ".status.exitCode"),
    printcolumn(name = "Sandbox", type_ = "string", json_path = ".status.sandbox.id", priority = "1")
)]
#[x_kube(
    validation = immutable("workspace"),
    validation = immutable("image"),
    validation = immutable("profile"),
    validation = Rule::new("!(has(self.image) && has(self.profile))").message("give either image or profile"),
    validation = immutable("command"),
    validation = immutable("env"),
    validation = immutable("session"),
    validation = immutable("timeout")
)]
#[serde(rename_all = "camelCase")]
pub struct IntentSpec {
    /// The ExecutionWorkspace in this namespace.
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub workspace: String,

    /// The SandboxProfile in this namespace. Secrets reach a sandbox only through one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub profile: Option<String>,

    /// The container image, for a sandbox without a profile. By default Coppice's own. Local mode ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), pattern(r"^\S+$"))]
    pub image: Option<String>,

    /// The program and its arguments; no shell is involved. Without one the sandbox stays up for `kubectl exec`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 131_071), pattern(r"^[^\x00]*$")))]
    pub command: Vec<String>,

    /// Plain environment variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub env: Vec<Variable>,

    /// The AgentSession in this namespace whose state the command gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub session: Option<String>,
    /// Ends the run this long after it reached Running.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = Rule::new("duration(self) > duration('0s')").message("must be positive; omit it for no limit"))]
    pub timeout: Option<Period>,

    /// How long a sandbox may still appear after a creation whose outcome is unknown.
    #[serde(default = "half_an_hour")]
    pub settle_timeout: Period,

    /// The budget for a provider that refuses before doing any work. A command is never run again.
    #[serde(default)]
    pub retry: RetryPolicy,

    /// Runs despite exactly this refusal of the workspace, in order to mend it. Audited.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub accept_fingerprint: Option<String>,

    /// Deletes the intent, and its logs, this long after it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_after_finished: Option<Period>,
}

fn half_an_hour() -> Period {
    Period::seconds(1800)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variable {
    #[schemars(length(max = 255), pattern(r"^[-._a-zA-Z][-._a-zA-Z0-9]*$"))]
    pub name: String,
    #[serde(default)]
    #[schemars(length(max = 130_000), pattern(r"^[^\x00]*$"))]
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RetryPolicy {
    /// Retries after the first attempt.
    #[schemars(range(max = 100))]
    pub limit: u16,
    /// The wait before the first retry. It doubles each time, with 20% jitter.
    pub delay: Period,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { limit: 2, delay: Period::seconds(30) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IntentStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
    /// Set for a sandbox that has a copy of the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Copying>,
    /// When the sandbox was first seen running.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    /// Set once the sandbox is proven gone, or will never exist. The keeper then takes the workspace back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// The command's exit code, or 128 plus the signal that ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<RunResult>,
    /// The last value of the `coppice.dev/retry` annotation that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_retry: Option<String>,
    #[serde(flatten)]
    pub conditions: Conditions,
}
observed!(IntentStatus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Copying {
    pub interval: Period,
    /// The keeper has the work as it was then.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_copied_back: Option<Timestamp>,
    /// Set once the keeper has all of the work. Only then is the sandbox ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ProviderKind {
    Pod,
    Local,
    Daytona,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxRef {
    pub provider: ProviderKind,
    /// For the Pod provider, the Pod's name.
    pub id: String,
    /// For the Local provider, the file with the command's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_path: Option<PathBuf>,
}

/// Written before the provider is called, so that a crash never leaves a sandbox that nobody knows about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    pub attempt: u32,
    pub provider: ProviderKind,
    /// The profile's settings at the time, which say where to look for the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daytona: Option<super::Daytona>,
    #[serde(default)]
    pub creator: Owner,
    /// The creator is proven gone, so none of its calls is still to come.
    #[serde(default)]
    pub creator_gone: bool,
    /// The provider was asked more than once in this attempt.
    #[serde(default)]
    pub repeated: bool,
    /// Until then, finding no sandbox does not show that there will be none.
    #[schemars(with = "String")]
    pub settle_deadline: Timestamp,
    /// How much of `spec.retry.limit` is spent.
    #[serde(default)]
    pub retries: u16,
    /// Set when this attempt is known to have made no sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    #[serde(flatten)]
    pub state: State,
    /// Absent when the budget is spent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub retry_at: Option<Timestamp>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    #[serde(flatten)]
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl Ending {
    pub fn new(reason: Reason, message: impl AsRef<str>, exit_code: Option<i32>) -> Self {
        Self { state: State::new(reason, message), exit_code }
    }

    pub fn timed_out(timeout: Period, exit_code: Option<i32>) -> Self {
        let message = format!(
            "The run was stopped at its timeout of {timeout}. Its work is still in the workspace. Create a new intent \
             with a longer timeout to carry on."
        );
        Self::new(Reason::TimedOut, message, exit_code)
    }

    pub fn cancelled(exit_code: Option<i32>) -> Self {
        let message =
            "The sandbox was told to stop. Its work is still in the workspace. Create a new intent to carry on.";
        Self::new(Reason::Cancelled, message, exit_code)
    }

    pub fn lost() -> Self {
        let message = "The sandbox vanished without reporting how the command ended. Its work is still in the \
                       workspace. Check it, and create a new intent to carry on.";
        Self::new(Reason::SandboxLost, message, None)
    }
}

/// Names one intent's run for good, also across a backup restore that gives the intent a new UID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RunId(String);

impl RunId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let valid = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if valid { Ok(Self(id)) } else { Err(format!("{id:?} is not a run ID")) }
    }
}

impl std::str::FromStr for RunId {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        id.to_owned().try_into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl SandboxIntent {
    /// `None` until the operator has stamped the intent. Its names go in, so a renamed copy is a new run.
    pub fn run(&self) -> Option<RunId> {
        let stamp = self.annotations().get(names::RUN)?;
        let (namespace, name) = (self.metadata.namespace.as_ref()?, self.metadata.name.as_ref()?);
        Some(RunId(names::digest([namespace, name, &self.spec.workspace, stamp])))
    }

    /// And not a later intent of the same name. A backup restore keeps the run and changes the UID.
    pub fn is(&self, holder: &Holder) -> bool {
        self.run().as_ref() == Some(&holder.run) || self.metadata.uid.as_ref() == Some(&holder.uid)
    }

    /// How this run ended, as stamped on the intent. That outlives both its status and its workspace's record.
    pub fn stamped_outcome(&self) -> Option<FinishedRun> {
        let outcome: FinishedRun = serde_json::from_str(self.annotations().get(names::OUTCOME)?).ok()?;
        (Some(&outcome.run) == self.run().as_ref()).then_some(outcome)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.status.as_ref()?.ending.as_ref()
    }

    pub fn is_copied(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.copy.is_some())
    }

    pub fn is_finished(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.conditions.is_true(Aspect::Finished))
    }
}
