//! A shard's claim. Its volume is set to `Retain` from the start, since a namespace can be deleted at any moment.

use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::api::{Reason, Size, State, WorkspaceRepository, names};
use crate::cluster::pods::{Installation, KEEPER, SANDBOX};
use crate::cluster::{self, Cluster, Key, is_deleting};

/// On the PersistentVolume: its reclaim policy before Coppice changed it.
const ORIGINAL_POLICY: &str = "coppice.dev/original-reclaim-policy";
const STORAGE: &str = "storage";

/// Creates or grows the claim, and says what is wrong with it, if anything is.
pub async fn provide(
    cluster: &Cluster,
    installation: &Installation,
    repository: &WorkspaceRepository,
    shard: u16,
) -> cluster::Result<Option<State>> {
    let key = Key::of(repository).beside(&names::keeper(&repository.name_any(), shard));
    let (name, storage) = (&key.name, &repository.spec.storage);
    let claim: PersistentVolumeClaim = match cluster.get(&key).await? {
        Some(claim) => claim,
        None => {
            let requests = Some([(STORAGE.into(), Quantity(storage.size.0.clone()))].into());
            let spec = PersistentVolumeClaimSpec {
                access_modes: Some(vec![format!("{:?}", storage.access_mode)]),
                storage_class_name: storage.storage_class_name.clone(),
                resources: Some(VolumeResourceRequirements { requests, limits: None }),
                ..Default::default()
            };
            let metadata = super::metadata(installation, KEEPER, repository, name.clone());
            cluster.create(&PersistentVolumeClaim { metadata, spec: Some(spec), status: None }).await?
        }
    };
    if is_deleting(&claim) {
        let message = format!(
            "The claim {name} is being deleted, and waits for the Pods that use it. See `kubectl describe pvc {name}`."
        );
        return Ok(Some(State::new(Reason::ClaimUnbound, message)));
    }
    let Some(volume) = volume(cluster, &claim).await? else {
        let message = format!(
            "The claim {name} has no volume yet. If that lasts, see `kubectl describe pvc {name}`, and check \
             spec.storage.storageClassName or the cluster's default class."
        );
        return Ok(Some(State::new(Reason::ClaimUnbound, message)));
    };

    if let Some(policy) = volume
        .spec
        .as_ref()
        .and_then(|spec| spec.persistent_volume_reclaim_policy.as_ref())
        .filter(|policy| *policy != "Retain")
    {
        set_policy(cluster, &volume, "Retain", json!(policy)).await?;
    }
    let requested =
        claim.spec.and_then(|spec| spec.resources?.requests?.remove(STORAGE)).and_then(|size| Size(size.0).bytes());
    if requested.is_some() && requested < storage.size.bytes() {
        let grown = cluster.merge::<PersistentVolumeClaim>(
            &key,
            json!({"spec": {"resources": {"requests": {STORAGE: storage.size}}}}),
        );
        match grown.await {
            Err(error) if matches!(error.code(), Some(403 | 422)) => {
                let message = format!(
                    "The claim {name} cannot grow: {error}. Workspaces still work. Allow expansion in its storage class."
                );
                return Ok(Some(State::new(Reason::ResizeRefused, message)));
            }
            other => drop(other?),
        }
    }
    Ok(None)
}

pub async fn release(cluster: &Cluster, key: &Key, unique_work: Option<bool>) -> cluster::Result<bool> {
    let Some(claim) = cluster.get::<PersistentVolumeClaim>(key).await? else { return Ok(unique_work == Some(false)) };
    if let Some(volume) = volume(cluster, &claim).await? {
        if unique_work != Some(false) {
            return Ok(false);
        }
        if let Some(original) = volume.annotations().get(ORIGINAL_POLICY) {
            set_policy(cluster, &volume, original, Value::Null).await?;
        }
    }
    // A finished Pod would keep the claim from going for as long as its intent stays.
    let finished = format!("{},{}={}", cluster::selector(SANDBOX), names::VOLUME, key.name);
    cluster.delete_all::<Pod>(&key.namespace, &finished).await?;
    cluster.delete(&claim).await.map(|()| true)
}

/// A claim can name any volume, so this also checks that the volume names the claim.
async fn volume(cluster: &Cluster, claim: &PersistentVolumeClaim) -> cluster::Result<Option<PersistentVolume>> {
    let Some(name) = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_ref()) else { return Ok(None) };
    let volume = cluster.call(Api::<PersistentVolume>::all(cluster.client()).get_opt(name)).await?;
    Ok(volume.filter(|volume| {
        volume
            .spec
            .as_ref()
            .and_then(|spec| spec.claim_ref.as_ref())
            .is_some_and(|bound| bound.uid == claim.metadata.uid)
    }))
}

async fn set_policy(
    cluster: &Cluster,
    volume: &PersistentVolume,
    policy: &str,
    original: Value,
) -> cluster::Result<()> {
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": volume.resource_version(), "annotations": {ORIGINAL_POLICY: original}},
        "spec": {"persistentVolumeReclaimPolicy": policy},
    }));
    let api = Api::<PersistentVolume>::all(cluster.client());
    cluster.call(api.patch(&volume.name_any(), &PatchParams::default(), &patch)).await.map(drop)
}
