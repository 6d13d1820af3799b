//! The cluster that `hack/e2e` starts: the chart, a storage provisioner, and a namespace with a git server for each test.

use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, RwLock};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tempfile::TempDir;

use super::api::{Kind, RUNTIME, connect};
use super::*;

pub const CLAIM: Kind = ("", "v1", "PersistentVolumeClaim");
pub const VOLUME: Kind = ("", "v1", "PersistentVolume");
pub const BUSYBOX: &str = "localhost/busybox:e2e";
pub const SYSTEM: &str = "coppice-system";
pub const HOST: &str = "10.200.0.1";

pub fn dir() -> PathBuf {
    std::env::var_os("COPPICE_E2E").expect("run this through `make e2e`").into()
}

pub fn admin_config() -> PathBuf {
    dir().join("kubeconfig")
}

/// Runs a tool from the project's root, as the cluster's admin.
pub fn tool(program: &str, args: &[&str], input: &str) -> Output {
    let mut command = Command::new(program);
    command.args(args).current_dir(env!("CARGO_MANIFEST_DIR")).env("KUBECONFIG", admin_config());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
pub fn kubectl(args: &[&str]) -> String {
    stdout(tool("kubectl", args, ""))
}

/// Those of a Pod's containers whose arguments include `word`.
pub fn processes(pod: &Object, word: &str) -> Vec<procfs::process::Process> {
    let uid = pod.text("/metadata/uid");
    let is_its = |process: &procfs::process::Process| {
        let mounts = || std::fs::read_to_string(format!("/proc/{}/mountinfo", process.pid)).unwrap_or_default();
        let is_coppice =
            |words: Vec<String>| words.iter().take(3).any(|its| its == word) && words[0].ends_with("coppice");
        process.cmdline().is_ok_and(is_coppice) && mounts().contains(uid)
    };
    procfs::process::all_processes().unwrap().flatten().filter(is_its).collect()
}

/// With SIGKILL.
#[track_caller]
pub fn kill(pod: &Object, word: &str) {
    let pid = eventually(|| {
        processes(pod, word).first().map(|process| process.pid).ok_or(format!("no {word} in {}", pod.name()))
    });
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), rustix::process::Signal::KILL).unwrap();
}

/// Kills a keeper or an operator, and has its Pod replaced, which spares the kubelet's back-off.
#[track_caller]
pub fn crash(pod: &Object, role: &str) {
    kill(pod, role);
    kubectl(&["-n", pod.text("/metadata/namespace"), "delete", "pod", pod.name(), "--wait=false"]);
}

/// Installs or upgrades the chart, with these values and no others.
pub fn helm_upgrade(values: &[&str]) {
    let mut args = vec!["upgrade", "--install", "coppice", "charts/coppice", "-n", SYSTEM, "--wait", "--reset-values"];
    args.extend(
        ["image.repository=localhost/coppice", "image.tag=e2e"].iter().chain(values).flat_map(|value| ["--set", value]),
    );
    stdout(tool("helm", &args, ""));
}

/// Tests that disturb the operator or a node hold this alone.
static INSTALLATION: LazyLock<RwLock<()>> = LazyLock::new(|| {
    let class = |name, expands| {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": (name == "growing").to_string()});
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name, "annotations": annotations},
               "provisioner": "coppice.dev/test", "volumeBindingMode": "WaitForFirstConsumer", "allowVolumeExpansion": expands})
    };
    stdout(tool("kubectl", &["apply", "-f", "-"], &format!("{}{}", class("growing", true), class("fixed", false))));
    kubectl(&["apply", "-f", "deploy/namespace.yaml"]);
    RUNTIME.spawn(provision(connect(&admin_config())));
    helm_upgrade(&[]);
    RwLock::new(())
});

/// Makes a local volume on whichever node the scheduler picks.
async fn provision(client: kube::Client) {
    let claims = watcher(Api::<PersistentVolumeClaim>::all(client.clone()), Default::default());
    let mut claims = claims.default_backoff().applied_objects().boxed();
    while let Some(claim) = claims.next().await {
        let Ok(claim) = claim else { continue };
        let (spec, name) = (claim.spec.clone().unwrap(), format!("pv-{}", claim.uid().unwrap()));
        let Some(node) =
            claim.annotations().get("volume.kubernetes.io/selected-node").filter(|_| spec.volume_name.is_none())
        else {
            continue;
        };
        let path = dir().join(&name);
        std::fs::create_dir_all(&path).unwrap();
        let pinned =
            json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
        let volume = json!({"metadata": {"name": name}, "spec": {
            "capacity": spec.resources.unwrap().requests, "accessModes": spec.access_modes, "local": {"path": path},
            "storageClassName": spec.storage_class_name, "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": kube::Resource::object_ref(&claim, &()), "nodeAffinity": {"required": {"nodeSelectorTerms": [pinned]}},
        }});
        Api::<PersistentVolume>::all(client.clone())
            .create(&Default::default(), &serde_json::from_value(volume).unwrap())
            .await
            .ok();
    }
}

pub struct Site {
    pub namespace: Namespace,
    pub remote: Remote,
    pub url: String,
    pub dir: TempDir,
    _turn: Box<dyn std::any::Any>,
}

impl Deref for Site {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Site {
    /// With the repository `app` applied.
    pub fn new() -> Self {
        let site = Self::empty();
        site.apply_repository(json!({}));
        site
    }

    pub fn empty() -> Self {
        Self::with(Box::new(INSTALLATION.read().unwrap_or_else(|poisoned| poisoned.into_inner())))
    }

    /// No other test runs meanwhile.
    pub fn alone() -> Self {
        let site = Self::with(Box::new(INSTALLATION.write().unwrap_or_else(|poisoned| poisoned.into_inner())));
        site.apply_repository(json!({}));
        site
    }

    fn with(turn: Box<dyn std::any::Any>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (remote, url) = (Remote::create(&dir.path().join("remote")), http::serve(dir.path(), HOST, Duration::ZERO));
        Self {
            namespace: Namespace::create(&admin_config()),
            remote,
            url: format!("{url}/remote/bare.git"),
            dir,
            _turn: turn,
        }
    }

    pub fn apply_repository(&self, mut spec: Value) -> Object {
        spec.as_object_mut().unwrap().entry("url").or_insert(json!(self.url));
        self.apply(REPOSITORY, "app", spec)
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Output {
        tool("kubectl", &[&["-n", &self.name], args].concat(), "")
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        stdout(self.try_kubectl(args))
    }

    /// Starts a run that goes on until `finish`, and returns its Pod's name.
    pub fn start_run(&self, name: &str, workspace: &str, spec: Value) -> String {
        self.apply_intent(
            name,
            workspace,
            &format!("echo {name} >> started; until [ -e ~/go ]; do sleep 0.1; done"),
            spec,
        );
        let pod = self.wait_for(INTENT, name, "Running").text("/status/sandbox/id").to_owned();
        self.kubectl(&["exec", &pod, "--", "sh", "-c", &format!("until grep -qsx {name} started; do sleep 0.1; done")]);
        pod
    }

    pub fn finish(&self, name: &str) -> Object {
        // The Pod may end before the reply is out.
        self.try_kubectl(&[
            "exec",
            self.get(INTENT, name).text("/status/sandbox/id"),
            "--",
            "touch",
            "/coppice/home/go",
        ]);
        self.finished(name)
    }

    /// The keeper's volume, on this machine.
    pub fn volume(&self, claim: &str) -> PathBuf {
        Path::new(self.get(VOLUME, self.get(CLAIM, claim).text("/spec/volumeName")).text("/spec/local/path")).into()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for args in [
                &["get", "coppice,pods,pvc", "-o", "wide"][..],
                &["logs", "-l", "coppice.dev/volume", "--prefix", "--tail=30"],
            ] {
                eprintln!("{}", String::from_utf8_lossy(&self.try_kubectl(args).stdout));
            }
            let operator =
                tool("kubectl", &["-n", SYSTEM, "logs", "-l", "app.kubernetes.io/name=coppice", "--tail=20"], "");
            eprintln!("{}", String::from_utf8_lossy(&operator.stdout));
        }
        self.try_kubectl(&["delete", "namespace", &self.name, "--wait=false"]);
    }
}
