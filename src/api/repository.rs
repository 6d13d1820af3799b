//! WorkspaceRepository: a remote, and the keepers that mirror it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::observed;
use super::{BranchName, Conditions, OBJECT_NAME, Period, SPARSE_DIRECTORY, Size, embedded, immutable, short_name};

const BACKUP_URL_RULE: &str =
    r"self.matches(r'^((s3|gs|az)://[a-z0-9][a-z0-9._-]*(/|$)|file:///)[^?#\x00-\x1f\x7f]*$')";
const URL_RULE: &str =
    r"self.matches(r'^((https?|ssh)://[^-/\s]|file:///|([\w.][\w.-]*@)?\w[\w.-]*:(/?[^-:/\s]))[^\x00-\x1f\x7f]*$')";

#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "coppice.dev",
    version = "v1alpha1",
    kind = "WorkspaceRepository",
    plural = "workspacerepositories",
    shortname = "wsrepo",
    category = "coppice",
    namespaced,
    doc = "A git remote that workspaces are made from.",
    status = "RepositoryStatus",
    validation = short_name(),
    printcolumn(name = "URL", type_ = "string", json_path = ".spec.url"),
    printcolumn(name = "Disk %", type_ = "integer", json_path = ".status.diskUsedPercent", priority = "1"),
    printcolumn(name = "Default branch", type_ = "string", json_path = ".status.defaultBranch")
)]
#[x_kube(validation = Rule::new("!has(self.proxySecretRef) || self.url.startsWith('http')").message("a proxy needs an https:// or http:// URL"))]
#[serde(rename_all = "camelCase")]
pub struct RepositorySpec {
    /// The remote: https, http, ssh or scp-style. `file://` works in local mode only.
    #[schemars(length(max = 2048))]
    #[x_kube(
        validation = Rule::new(URL_RULE).message("must be an https://, http://, ssh://, file:/// or user@host:path URL"),
        validation = Rule::new("!self.matches('^[a-z]+://[^/@]*:[^/]*@')").message("must not contain a password")
    )]
    pub url: String,

    /// A Secret with the keys of a Flux GitRepository's: basic, bearer, SSH, TLS or GitHub App.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,

    /// A Secret with a proxy's `address`, and its `username` and `password` if it needs them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<SecretRef>,

    /// How long the remote may stay silent.
    #[serde(default = "one_minute")]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub timeout: Period,

    #[serde(default)]
    pub lfs: Lfs,

    /// Whether submodules are checked out.
    #[serde(default)]
    pub submodules: Submodules,

    /// Checks out only these directories, and the files beside them and above them. A workspace may have its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(max = 1024), pattern(SPARSE_DIRECTORY)))]
    pub sparse: Vec<String>,

    /// Each shard's volume.
    #[serde(default)]
    pub storage: Storage,

    /// Each keeper's Pod.
    #[serde(default)]
    pub keeper: KeeperSettings,

    /// How many keepers, each with its own volume, share the workspaces. May only grow.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 256))]
    #[x_kube(validation = Rule::new("self >= oldSelf").message("shards may only grow"))]
    pub shards: u16,

    /// How many worktrees each shard keeps checked out ahead, at the default branch's tip.
    #[serde(default = "four")]
    #[schemars(range(max = 256))]
    pub warm: u16,

    /// How often the mirror is refreshed when nothing asks for it.
    #[serde(default = "one_minute")]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub interval: Period,

    /// How old the mirror may be when a workspace is created or a run starts. By default the remote is always asked.
    #[serde(default = "zero")]
    pub max_staleness: Period,

    /// Branches that are never adopted and never pushed to; `*` matches anything. The default branch always is one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(min = 1, max = 255)))]
    pub protected_branches: Vec<String>,

    /// Deletes rescues, and the work in them, this long after they were made. By default they stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue_retention: Option<Period>,
    /// Keeps an encrypted copy of every workspace, kept branch, rescue and session, from which a lost volume is rebuilt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
}

#[derive(Clone, Debug, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("self.url.startsWith('file:') || has(self.secretRef)").message("this store needs a secretRef"))]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. `file://` works in local mode only.
    #[schemars(length(max = 512))]
    #[x_kube(validation = Rule::new(BACKUP_URL_RULE).message("must be an s3://, gs://, az:// or file:/// URL"))]
    pub url: String,
    /// A Secret with the store's credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
    /// A Secret whose `key` is 32 random bytes in base64. During a rotation, `oldKeys` has the earlier ones.
    pub key_secret_ref: SecretRef,
}

impl RepositorySpec {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let of_backup = self.backup.iter().flat_map(|backup| backup.secret_ref.iter().chain([&backup.key_secret_ref]));
        self.secret_ref.iter().chain(&self.proxy_secret_ref).chain(of_backup)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Lfs {
    /// Patterns, as in `.gitignore`, of the large files to fetch. The others stay pointers. By default, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 255), pattern(r"^[^,!#\x00-\x20][^,\x00-\x1f]*$")))]
    pub include: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Submodules {
    #[default]
    Recursive,
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = immutable("storageClassName"), validation = immutable("accessMode"))]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// May grow, where the storage class allows it.
    #[serde(default = "twenty_gibibytes")]
    pub size: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
    /// With ReadWriteOnce a shard's sandboxes run on its keeper's node; with ReadWriteMany, anywhere.
    #[serde(default)]
    pub access_mode: AccessMode,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: twenty_gibibytes(), storage_class_name: None, access_mode: AccessMode::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum AccessMode {
    #[default]
    ReadWriteOnce,
    ReadWriteMany,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeeperSettings {
    /// By default, requests of 100m and 256Mi, and no limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<ResourceRequirements>")]
    pub resources: Option<ResourceRequirements>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// Sandboxes that must run beside their keeper get these too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<Vec<Toleration>>")]
    pub tolerations: Option<Vec<Toleration>>,
}

fn twenty_gibibytes() -> Size {
    Size("20Gi".into())
}

fn one() -> u16 {
    1
}

fn four() -> u16 {
    4
}

pub(super) fn one_minute() -> Period {
    Period::seconds(60)
}

fn zero() -> Period {
    Period::seconds(0)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryStatus {
    /// The branch that the remote's HEAD names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub default_branch: Option<BranchName>,
    /// How full the fullest shard's volume is. It is brought up to date in steps of five.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_used_percent: Option<u8>,
    #[serde(flatten)]
    pub conditions: Conditions,
}
observed!(RepositoryStatus);
