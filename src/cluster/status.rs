//! The one writer of status, finalizers and stamps. Every write names the version that it was decided on.

use std::sync::Arc;

use kube::api::{Patch, PatchParams, PostParams};
use kube::core::error_boundary::InvalidObject;
use kube::core::object::HasStatus;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::{Cache, Change, Cluster, Key, Object, Result};
use crate::api::{Aspect, Conditions, Observed, Posture, Reason, State, names};

impl<K: Object + HasStatus<Status: Observed>> Cache<K> {
    /// Writes nothing when nothing changed. Should the copy be stale, the watch brings the newer one and a new pass.
    pub async fn write_status(&self, object: &Arc<K>, mut status: K::Status) -> Result<Arc<K>> {
        status.conditions_mut().observe(object.meta().generation.unwrap_or_default());
        // To kstatus, an observed generation without `Ready` would mean that all is well.
        if object.status() == Some(&status) || status.conditions().get(Aspect::Ready).is_none() {
            return Ok(object.clone());
        }
        let before = object.status().and_then(|status| status.conditions().state());
        let news = status
            .conditions()
            .state()
            .filter(|now| before.map_or(Reason::Coherent, |before| before.reason) != now.reason);

        let (key, mut updated) = (Key::of(&**object), K::clone(object));
        *updated.status_mut() = Some(status);
        let (api, params) = (self.cluster.api::<K>(&key.namespace), post());
        let written =
            self.write(key.clone(), self.cluster.call(api.replace_status(&key.name, &params, &updated))).await?;

        let routine = [
            Reason::Creating,
            Reason::Fetching,
            Reason::Finishing,
            Reason::WorkspaceNotReady,
            Reason::BackupPending,
            Reason::Importing,
        ];
        if let Some(state) = news.filter(|state| !routine.contains(&state.reason)) {
            self.cluster.announce(
                &*written,
                state.reason.posture() == Posture::Stalled,
                state.reason.as_str(),
                &state.message,
            );
        }
        Ok(written)
    }

    /// For an object that a keeper looks after. It hears of this as of anyone's change, even within this process,
    /// since the write may land after its cause is gone.
    pub async fn speak_for(&self, object: &Arc<K>, status: K::Status) -> Result<()> {
        let written = self.write_status(object, status).await?;
        if !Arc::ptr_eq(&written, object) {
            self.tell(&Change { old: Some(object), new: Some(&written), own: false });
        }
        Ok(())
    }

    /// Changes only what `Ready` says.
    pub async fn write_state(&self, object: &Arc<K>, state: &State) -> Result<Arc<K>> {
        let mut status = object.status().cloned().unwrap_or_default();
        status.conditions_mut().enter(state);
        self.write_status(object, status).await
    }
}

impl<K: Object> Cache<K> {
    /// Adds the finalizer and `stamps` in one write, unless the object has them.
    pub async fn stamp(&self, object: &Arc<K>, stamps: &[(&str, String)]) -> Result<Arc<K>> {
        let mut finalizers = object.finalizers().to_vec();
        if !has_finalizer(&**object) {
            finalizers.push(names::FINALIZER.into());
        } else if stamps.iter().all(|(key, value)| object.annotations().get(*key) == Some(value)) {
            return Ok(object.clone());
        }
        let annotations: serde_json::Map<_, _> =
            stamps.iter().map(|(key, value)| ((*key).into(), json!(value))).collect();
        let metadata = json!({"finalizers": finalizers, "annotations": annotations});
        self.write(Key::of(&**object), self.cluster.patch_metadata(&**object, metadata)).await
    }

    /// Sets or removes one annotation.
    pub async fn annotate(&self, object: &K, name: &str, value: Option<String>) -> Result<Arc<K>> {
        self.write(Key::of(object), self.cluster.annotate(object, name, value)).await
    }

    pub async fn create(&self, object: &K) -> Result<Arc<K>> {
        self.write(Key::of(object), self.cluster.create(object)).await
    }

    /// A compare-and-swap on the object's resource version.
    pub async fn update(&self, object: &K) -> Result<Arc<K>> {
        let key = Key::of(object);
        let api = self.cluster.api::<K>(&key.namespace);
        self.write(key.clone(), self.cluster.call(api.replace(&key.name, &post(), object))).await
    }
}

impl Cluster {
    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        self.call(self.api::<K>(&Key::of(object).namespace).create(&post(), object)).await
    }

    /// Applies a child object, unless this very manifest was the last one applied.
    pub async fn ensure<K: Object>(&self, mut object: K) -> Result<()> {
        const APPLIED: &str = "coppice.dev/applied";
        let (key, digest) = (Key::of(&object), names::digest([json!(object).to_string()]));
        if self.get::<K>(&key).await?.is_none_or(|live| live.annotations().get(APPLIED) != Some(&digest)) {
            object.annotations_mut().insert(APPLIED.into(), digest);
            let params = PatchParams::apply(names::MANAGER).force();
            self.call(self.api::<K>(&key.namespace).patch(&key.name, &params, &Patch::Apply(object))).await?;
        }
        Ok(())
    }

    pub async fn remove_finalizer<K: Object>(&self, object: &K) -> Result<()> {
        if has_finalizer(object) {
            let others: Vec<_> = object.finalizers().iter().filter(|name| *name != names::FINALIZER).collect();
            self.patch_metadata(object, json!({"finalizers": others})).await?;
        }
        Ok(())
    }

    /// A compare-and-swap that sets or removes one annotation.
    pub async fn annotate<K: Object>(&self, object: &K, name: &str, value: Option<String>) -> Result<K> {
        self.patch_metadata(object, json!({"annotations": {name: value}})).await
    }

    async fn patch_metadata<K: Object>(&self, object: &K, mut metadata: Value) -> Result<K> {
        metadata["resourceVersion"] = json!(object.resource_version());
        self.merge(&Key::of(object), json!({"metadata": metadata})).await
    }

    pub async fn merge<K: Object>(&self, key: &Key, patch: Value) -> Result<K> {
        self.call(self.api::<K>(&key.namespace).patch(&key.name, &patch_params(), &Patch::Merge(patch))).await
    }
}

pub fn has_finalizer(object: &impl ResourceExt) -> bool {
    object.finalizers().iter().any(|name| name == names::FINALIZER)
}

fn post() -> PostParams {
    PostParams { field_manager: Some(names::MANAGER.into()), ..Default::default() }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(names::MANAGER.into()), ..Default::default() }
}

/// Says on an object why it is being ignored, as can happen when the CRDs are of another release than the operator.
pub(super) async fn report_undecodable<K: Object>(cluster: Cluster, invalid: InvalidObject) {
    let key = Key {
        namespace: invalid.metadata.namespace.unwrap_or_default(),
        name: invalid.metadata.name.unwrap_or_default(),
    };
    tracing::warn!(kind = %K::kind(&()), object = %key, error = invalid.error, "the object cannot be decoded, and is ignored");
    let message =
        format!("Coppice cannot read this object: {}. Correct it, or install this release's CRDs.", invalid.error);
    let state = State::new(Reason::InvalidObject, message);

    let api = Api::<kube::api::DynamicObject>::namespaced_with(
        cluster.client(),
        &key.namespace,
        &kube::api::ApiResource::erase::<K>(&()),
    );
    let Ok(current) = cluster.call(api.get(&key.name)).await else { return };
    let mut conditions: Conditions = serde_json::from_value(current.data["status"].clone()).unwrap_or_default();
    let before = conditions.clone();
    conditions.enter(&state);
    conditions.observe(invalid.metadata.generation.unwrap_or_default());
    if conditions != before && K::group(&()) == "coppice.dev" {
        let patch = json!({"metadata": {"resourceVersion": invalid.metadata.resource_version}, "status": conditions});
        cluster.call(api.patch_status(&key.name, &patch_params(), &Patch::Merge(patch))).await.ok();
    }
}
