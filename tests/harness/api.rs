//! A test's own namespace, seen as JSON, as a user would see it. Every version of every object is checked.

use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, LazyLock, Mutex};

use futures::StreamExt;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{COPPICE, eventually, invariants, stdout};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Group, version and kind.
pub type Kind = (&'static str, &'static str, &'static str);
pub const REPOSITORY: Kind = ("coppice.dev", "v1alpha1", "WorkspaceRepository");
pub const WORKSPACE: Kind = ("coppice.dev", "v1alpha1", "ExecutionWorkspace");
pub const INTENT: Kind = ("coppice.dev", "v1alpha1", "SandboxIntent");
pub const PROFILE: Kind = ("coppice.dev", "v1alpha1", "SandboxProfile");
pub const SESSION: Kind = ("coppice.dev", "v1alpha1", "AgentSession");
pub const LEASE: Kind = ("coordination.k8s.io", "v1", "Lease");
pub const EVENT: Kind = ("", "v1", "Event");
pub const SECRET: Kind = ("", "v1", "Secret");
pub const POD: Kind = ("", "v1", "Pod");
pub const NODE: Kind = ("", "v1", "Node");
pub const NAMESPACE: Kind = ("", "v1", "Namespace");

#[derive(Clone, PartialEq)]
pub struct Object(pub Value);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {:#}", self["kind"], self.name(), self["status"])
    }
}

impl From<DynamicObject> for Object {
    fn from(object: DynamicObject) -> Self {
        Self(json!(object))
    }
}

impl Object {
    /// The string at a JSON pointer, or "".
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn condition(&self, name: &str) -> Option<&Value> {
        self["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
    }

    pub fn is(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition["status"] == "True")
    }

    pub fn reason_of(&self, name: &str) -> &str {
        self.condition(name).and_then(|condition| condition["reason"].as_str()).unwrap_or_default()
    }

    pub fn reason(&self) -> &str {
        self.reason_of("Ready")
    }

    pub fn message(&self) -> &str {
        self.condition("Ready").and_then(|condition| condition["message"].as_str()).unwrap_or_default()
    }

    pub fn is_current(&self) -> bool {
        self["status"]["observedGeneration"] == self["metadata"]["generation"]
    }

    pub fn path(&self) -> PathBuf {
        self.text("/status/path").into()
    }

    pub fn branch(&self) -> &str {
        self.text("/status/branch")
    }

    pub fn head(&self) -> &str {
        self.text("/status/head")
    }

    pub fn fingerprint(&self) -> &str {
        self.text("/status/fingerprint")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.text("/status/sandbox/logPath")).unwrap_or_default()
    }

    pub fn actions(&self) -> Vec<&str> {
        self["status"]["history"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|line| line["action"].as_str().unwrap())
            .collect()
    }
}

pub struct Namespace {
    pub name: String,
    pub kubeconfig: PathBuf,
    client: Client,
    versions: Arc<Mutex<Vec<Object>>>,
    watches: Vec<tokio::task::JoinHandle<()>>,
}

pub async fn config(kubeconfig: &Path) -> Config {
    Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig).unwrap(), &Default::default()).await.unwrap()
}

pub fn connect(kubeconfig: &Path) -> Client {
    RUNTIME.block_on(async { Client::try_from(config(kubeconfig).await).unwrap() })
}

impl Namespace {
    pub fn create(kubeconfig: &Path) -> Self {
        let mut namespace = Self::unwatched(kubeconfig);
        for kind in [REPOSITORY, WORKSPACE, INTENT, PROFILE, SESSION] {
            let (versions, api) = (namespace.versions.clone(), namespace.api(kind));
            namespace.watches.push(RUNTIME.spawn(async move {
                let mut objects = watcher(api, Default::default()).default_backoff().applied_objects().boxed();
                while let Some(object) = objects.next().await {
                    versions.lock().unwrap().extend(object.map(Object::from));
                }
            }));
        }
        namespace
    }

    /// For benchmarks, which should not pay for the checks.
    pub fn unwatched(kubeconfig: &Path) -> Self {
        let name = format!("test-{:08x}", fastrand::u32(..));
        let namespace = Self {
            name,
            kubeconfig: kubeconfig.into(),
            client: connect(kubeconfig),
            versions: Arc::default(),
            watches: Vec::new(),
        };
        namespace.recreate();
        namespace
    }

    pub fn recreate(&self) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        self.try_apply(NAMESPACE, &self.name, json!({"metadata": {"labels": labels}})).unwrap();
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn api(&self, (group, version, kind): Kind) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match kind {
            "Namespace" | "Node" | "PersistentVolume" | "CustomResourceDefinition" => {
                Api::all_with(self.client(), &resource)
            }
            _ => Api::namespaced_with(self.client(), &self.name, &resource),
        }
    }

    pub fn manifest(kind: Kind, name: &str, mut body: Value) -> Value {
        body["apiVersion"] = json!(format!("{}/{}", kind.0, kind.1).trim_start_matches('/'));
        (body["kind"], body["metadata"]["name"]) = (json!(kind.2), json!(name));
        body
    }

    /// By server-side apply.
    pub fn try_apply(&self, kind: Kind, name: &str, body: Value) -> kube::Result<Object> {
        let (manifest, params) = (Self::manifest(kind, name, body), PatchParams::apply("test").force());
        RUNTIME.block_on(self.api(kind).patch(name, &params, &Patch::Apply(manifest))).map(Into::into)
    }

    #[track_caller]
    pub fn apply(&self, kind: Kind, name: &str, spec: Value) -> Object {
        self.try_apply(kind, name, json!({"spec": spec})).unwrap()
    }

    pub fn try_create(&self, kind: Kind, name: &str, body: Value) -> kube::Result<Object> {
        let object = serde_json::from_value(Self::manifest(kind, name, body)).unwrap();
        RUNTIME.block_on(self.api(kind).create(&Default::default(), &object)).map(Into::into)
    }

    pub fn try_replace(&self, kind: Kind, object: Value) -> kube::Result<Object> {
        let object: DynamicObject = serde_json::from_value(object).unwrap();
        RUNTIME
            .block_on(self.api(kind).replace(object.metadata.name.as_ref().unwrap(), &Default::default(), &object))
            .map(Into::into)
    }

    pub fn try_patch(&self, kind: Kind, name: &str, patch: Value) -> kube::Result<Object> {
        RUNTIME.block_on(self.api(kind).patch(name, &Default::default(), &Patch::Merge(patch))).map(Into::into)
    }

    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, spec: Value) -> Object {
        self.try_patch(kind, name, json!({"spec": spec})).unwrap()
    }

    pub fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Object {
        let patch = Patch::Merge(json!({"status": status}));
        RUNTIME.block_on(self.api(kind).patch_status(name, &Default::default(), &patch)).unwrap().into()
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<Object> {
        RUNTIME.block_on(self.api(kind).get_opt(name)).unwrap().map(Into::into)
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Object {
        self.find(kind, name).unwrap_or_else(|| panic!("there is no {} {name}", kind.2))
    }

    pub fn list(&self, kind: Kind) -> Vec<Object> {
        RUNTIME.block_on(self.api(kind).list(&Default::default())).unwrap().into_iter().map(Into::into).collect()
    }

    pub fn start_deleting(&self, kind: Kind, name: &str) {
        RUNTIME.block_on(self.api(kind).delete(name, &DeleteParams::background())).unwrap();
    }

    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.start_deleting(kind, name);
        self.wait_gone(kind, name);
    }

    /// As an impatient admin would: no finalizer gets its turn.
    pub fn force_delete(&self, kind: Kind, name: &str) {
        self.start_deleting(kind, name);
        self.try_patch(kind, name, json!({"metadata": {"finalizers": null}})).ok();
        self.wait_gone(kind, name);
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: Kind, name: &str) {
        eventually(|| self.find(kind, name).map_or(Ok(()), |object| Err(format!("still there: {object:?}"))));
    }

    #[track_caller]
    pub fn wait(&self, kind: Kind, name: &str, holds: impl Fn(&Object) -> bool) -> Object {
        eventually(|| match self.find(kind, name) {
            Some(object) if holds(&object) => Ok(object),
            other => Err(format!("{other:?}")),
        })
    }

    #[track_caller]
    pub fn wait_for(&self, kind: Kind, name: &str, reason: &str) -> Object {
        self.wait(kind, name, |object| object.is_current() && object.reason() == reason)
    }

    /// Every version of every object so far.
    pub fn versions(&self) -> Vec<Object> {
        self.versions.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_event(&self, reason: &str) -> Object {
        eventually(|| {
            self.list(EVENT).into_iter().find(|event| event["reason"] == reason).ok_or(format!("no Event {reason}"))
        })
    }

    pub fn secret(&self, name: &str, values: Value) {
        let encode = |(key, value): (&String, &Value)| {
            (key.clone(), json!(k8s_openapi::ByteString(value.as_str().unwrap().into())))
        };
        self.try_apply(
            SECRET,
            name,
            json!({"data": values.as_object().unwrap().iter().map(encode).collect::<serde_json::Map<_, _>>()}),
        )
        .unwrap();
    }

    pub fn apply_workspace(&self, name: &str, mut spec: Value) -> Object {
        spec["repository"] = json!("app");
        self.apply(WORKSPACE, name, spec)
    }

    #[track_caller]
    pub fn workspace(&self, name: &str, spec: Value) -> Object {
        self.apply_workspace(name, spec);
        self.wait_for(WORKSPACE, name, "Coherent")
    }

    pub fn apply_intent(&self, name: &str, workspace: &str, script: &str, mut spec: Value) -> Object {
        (spec["workspace"], spec["command"]) = (json!(workspace), json!(["sh", "-ec", script]));
        self.apply(INTENT, name, spec)
    }

    #[track_caller]
    pub fn finished(&self, intent: &str) -> Object {
        self.wait(INTENT, intent, |intent| intent.is("Finished"))
    }

    /// Runs a script that must succeed, and returns the finished intent.
    #[track_caller]
    pub fn run(&self, workspace: &str, script: &str) -> Object {
        self.run_with(workspace, script, json!({}))
    }

    #[track_caller]
    pub fn run_with(&self, workspace: &str, script: &str, spec: Value) -> Object {
        let intent = self.apply_intent(&format!("run-{:08x}", fastrand::u32(..)), workspace, script, spec);
        let intent = self.finished(intent.name());
        assert_eq!(intent.reason(), "Completed", "{}\n{intent:?}", intent.log());
        intent
    }

    /// Runs a script, and returns the workspace as it was judged afterwards.
    #[track_caller]
    pub fn after(&self, workspace: &str, script: &str) -> Object {
        self.run(workspace, script);
        self.get(WORKSPACE, workspace)
    }

    #[track_caller]
    pub fn rejudge(&self, workspace: &str) -> Object {
        let token = fastrand::u64(..).to_string();
        self.try_patch(WORKSPACE, workspace, json!({"metadata": {"annotations": {"coppice.dev/reconcile": token}}}))
            .unwrap();
        self.wait(WORKSPACE, workspace, |workspace| workspace.text("/status/lastHandledReconcile") == token)
    }

    #[track_caller]
    pub fn repair(&self, workspace: &str, mode: &str, fingerprint: &str) -> Object {
        self.patch(
            WORKSPACE,
            workspace,
            json!({"repair": {"mode": mode, "fingerprint": fingerprint, "reason": "a test"}}),
        );
        self.wait(WORKSPACE, workspace, Object::is_current)
    }

    pub fn coppice(&self, args: &[&str]) -> Output {
        Command::new(COPPICE).args(["-n", &self.name]).args(args).env("KUBECONFIG", &self.kubeconfig).output().unwrap()
    }

    #[track_caller]
    pub fn rescues(&self) -> Vec<Value> {
        serde_json::from_str(&stdout(self.coppice(&["rescues", "list", "-o", "json"]))).unwrap()
    }

    #[track_caller]
    pub fn export(&self, rescue: &Value, under: &Path) -> PathBuf {
        let dir = under.join(format!("export-{}", fastrand::u32(..)));
        stdout(self.coppice(&["rescues", "export", rescue["name"].as_str().unwrap(), dir.to_str().unwrap()]));
        dir
    }

    /// The holder of each branch that has a Lease.
    pub fn holds(&self) -> Vec<(String, String)> {
        let hold = |lease: &Object| {
            (lease.text("/metadata/annotations/coppice.dev~1branch").into(), lease.text("/spec/holderIdentity").into())
        };
        let mut holds: Vec<(String, String)> = self.list(LEASE).iter().map(hold).collect();
        holds.retain(|(branch, _)| !branch.is_empty());
        holds.sort();
        holds
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.watches.iter().for_each(tokio::task::JoinHandle::abort);
        if !std::thread::panicking() && !self.watches.is_empty() {
            let mut versions = self.versions();
            versions
                .extend([REPOSITORY, WORKSPACE, INTENT, PROFILE, SESSION].into_iter().flat_map(|kind| self.list(kind)));
            for object in versions {
                invariants::check(&object).unwrap_or_else(|rule| panic!("broken invariant: {rule}\n{object:?}"));
            }
        }
    }
}
