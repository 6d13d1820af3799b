//! Labels, annotations, finalizers, and the names of the objects that Coppice creates.

use kube::api::ObjectMeta;
use sha2::{Digest, Sha256};

pub const FINALIZER: &str = "coppice.dev/finalizer";

/// Set by users: a new value has the workspace judged again.
pub const RECONCILE: &str = "coppice.dev/reconcile";
/// Set by users: a new value grants an intent a new retry budget.
pub const RETRY: &str = "coppice.dev/retry";

/// Set by users to `true`: a copied sandbox is destroyed, though its work has not come back.
pub const ABANDON: &str = "coppice.dev/abandon";

// Stamps live in metadata because that survives a backup restore, which status and UIDs do not.
pub const SHARD: &str = "coppice.dev/shard";
pub const SLOT: &str = "coppice.dev/slot";
pub const RUN: &str = "coppice.dev/run";
pub const OUTCOME: &str = "coppice.dev/outcome";
pub const ARRIVAL: &str = "coppice.dev/arrival";
/// On a session that has state: the repository, shard and name under which that is kept.
pub const KEPT_BY: &str = "coppice.dev/kept-by";
/// On a session, while a process imports into it: that process's identity.
pub const IMPORTER: &str = "coppice.dev/importer";

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const COMPONENT: &str = "app.kubernetes.io/component";
pub const MANAGER: &str = "coppice";
pub const REPOSITORY: &str = "coppice.dev/repository";
pub const INSTALLATION: &str = "coppice.dev/installation";
pub const WORKSPACE: &str = "coppice.dev/workspace";
pub const INTENT: &str = "coppice.dev/intent";
pub const PROFILE: &str = "coppice.dev/profile";
/// On every Pod that mounts a claim: the claim's name.
pub const VOLUME: &str = "coppice.dev/volume";
pub const BRANCH: &str = "coppice.dev/branch";
pub const REPORT: &str = "coppice.dev/report";

/// In a keeper's Pod, each of its Secrets is a directory here.
pub const SECRETS_DIR: &str = "/run/coppice/secrets";

/// Whether one of Coppice's kinds may have this name.
pub fn is_short_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 63
        && name.split('.').all(|label| {
            label.starts_with(is_plain) && label.ends_with(is_plain) && label.chars().all(|c| is_plain(c) || c == '-')
        })
}

/// A short, stable digest of several strings.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    hex::encode(&hash.finalize()[..16])
}

/// Names a shard's keeper and everything that belongs to it, within the 52 characters a StatefulSet may have.
pub fn keeper(repository: &str, shard: u16) -> String {
    if repository.len() <= 40 && !repository.contains('.') {
        format!("coppice-{repository}-{shard}")
    } else {
        format!("coppice-{}-{shard}", shortened(repository, 31, &digest([repository])))
    }
}

pub fn keeper_pod(repository: &str, shard: u16) -> String {
    format!("{}-0", keeper(repository, shard))
}

pub fn warm_pod(profile: &str, slot: &str) -> String {
    shortened(profile, 54, slot)
}

/// A DNS label made of the start of `name` and of `digest`.
pub fn shortened(name: &str, keep: usize, digest: &str) -> String {
    let start: String = name.chars().take(keep).collect();
    let end: String = digest.chars().take(8).collect();
    format!("{}-{end}", start.replace('.', "-"))
}

/// Argo CD and Flux would only create the object again, so a TTL leaves it alone.
pub fn tracked_by_gitops(meta: &ObjectMeta) -> bool {
    const MARKS: [&str; 4] = [
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/instance",
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
    ];
    let mut keys = meta.labels.iter().chain(&meta.annotations).flat_map(|map| map.keys());
    keys.any(|key| MARKS.contains(&key.as_str()))
}
