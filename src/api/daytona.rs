//! A profile's settings for sandboxes at Daytona.

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::repository::one_minute;
use super::{Period, SecretRef};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("has(self.image) != has(self.snapshot)").message("give either image or snapshot"),
    validation = Rule::new("!has(self.snapshot) || !(has(self.cores) || has(self.memoryMiB) || has(self.diskMiB))")
        .message("a snapshot has its own size")
)]
#[serde(rename_all = "camelCase")]
pub struct Daytona {
    /// A Secret with an `apiKey`. The operator must be allowed to read it.
    pub secret_ref: SecretRef,
    #[serde(default = "live_service")]
    #[schemars(length(max = 512), pattern(r"^(https://|http://127\.0\.0\.1[:/])[^\s?#@]*$"))]
    pub api_url: String,
    /// Required, since a request can be repeated safely only within one.
    #[schemars(length(max = 63), pattern(r"^[\w.-]+$"))]
    pub region: String,
    /// The name or ID of an image that is registered with Daytona.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub snapshot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 64))]
    pub cores: Option<u16>,
    #[serde(rename = "memoryMiB", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub memory_mib: Option<i32>,
    #[serde(rename = "diskMiB", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub disk_mib: Option<i32>,
    /// A Secret whose keys become the command's environment variables. The operator must be allowed to read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_secret_ref: Option<SecretRef>,
    /// Daytona pauses a sandbox that no operator has looked after for this long, or deletes one that it cannot pause.
    #[serde(default = "one_day")]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub lifetime: Period,
    /// How long Daytona's API may stay silent.
    #[serde(default = "one_minute")]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub timeout: Period,
}

fn live_service() -> String {
    "https://api.daytona.com".into()
}

fn one_day() -> Period {
    Period::seconds(24 * 3600)
}
