//! What every test starts from: a namespace on a real API server, a real remote, and a real operator process.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

pub mod api;
pub mod daytona;
pub mod git;
pub mod http;
pub mod invariants;
pub mod pods;
pub mod proxy;
pub mod s3;
pub mod scripted;
pub mod secure;
pub mod server;
pub mod suite;
pub mod weather;

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use api::{INTENT, LEASE, Namespace, Object, PROFILE, REPOSITORY, SESSION, WORKSPACE};
use coppice::cluster::{Cluster, Key};
use coppice::wire::endpoint::Endpoint;
pub use git::{Remote, sh};
use proxy::Proxy;
pub use serde_json::{Value, json};
pub use server::kubeconfig;
use tempfile::TempDir;

pub const COPPICE: &str = env!("CARGO_BIN_EXE_coppice");
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` gives a value. Its last error is the failure message.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(5));
    loop {
        match check() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > PATIENCE => panic!("gave up waiting: {last}"),
            Err(_) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| if holds() { Ok(()) } else { Err(what.into()) });
}

/// Standard output of a command that must have succeeded.
#[track_caller]
pub fn stdout(output: Output) -> String {
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{}\n{text}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    text.trim_end().into()
}

/// Standard error of a command that must have failed.
#[track_caller]
pub fn stderr(output: Output) -> String {
    assert!(!output.status.success(), "succeeded: {}", String::from_utf8_lossy(&output.stdout));
    String::from_utf8_lossy_owned(output.stderr)
}

/// A process that is killed when the test lets go of it.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A local-mode installation.
pub struct Fixture {
    pub operator: Option<Process>,
    pub namespace: Namespace,
    /// Stands between the operator and the API server.
    pub proxy: Proxy,
    pub remote: Remote,
    pub dir: TempDir,
}

impl Deref for Fixture {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Fixture {
    /// With the operator running, and the repository `app` applied.
    pub fn new() -> Self {
        let mut fixture = Self::stopped();
        fixture.start();
        fixture.apply_repository(json!({}));
        fixture
    }

    pub fn stopped() -> Self {
        let dir = tempfile::Builder::new().prefix("coppice-test.").tempdir().unwrap();
        let namespace = Namespace::create(kubeconfig());
        let proxy = Proxy::start(namespace.client(), &dir.path().join("kubeconfig"));
        Self { operator: None, namespace, proxy, remote: Remote::create(&dir.path().join("remote")), dir }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Has a space in its name, as a user's might.
    pub fn storage(&self) -> PathBuf {
        self.path("local storage")
    }

    pub fn volume(&self) -> PathBuf {
        self.storage().join(&self.name).join("app/0")
    }

    pub fn apply_repository(&self, mut spec: Value) -> Object {
        spec.as_object_mut().unwrap().entry("url").or_insert(json!(self.remote.url()));
        self.apply(REPOSITORY, "app", spec)
    }

    pub fn start(&mut self) {
        self.operator = Some(self.operator());
    }

    /// It crashes at a durable step once the test writes a countdown to the file `crash`.
    pub fn operator(&self) -> Process {
        let mut operator = Command::new(COPPICE);
        operator
            .args(["operator", "-n", &self.name, "--local-storage"])
            .arg(self.storage())
            .env("COPPICE_CRASH", self.path("crash"));
        self.spawn(operator)
    }

    pub fn spawn(&self, mut command: Command) -> Process {
        let log = File::options().append(true).create(true).open(self.path("operator.log")).unwrap();
        command.env("KUBECONFIG", self.path("kubeconfig")).env("HOME", self.dir.path()).stdout(Stdio::null());
        Process(command.stderr(log).spawn().unwrap())
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.operator = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Runs `script` in the worktree while no operator is looking, so that only its end state is judged.
    pub fn offline(&mut self, workspace: &str, script: &str) -> Object {
        let files = self.get(WORKSPACE, workspace).path();
        self.kill();
        sh(&files, script);
        self.start();
        self.rejudge(workspace)
    }

    /// A script for `run` that waits until the test creates `name`.
    pub fn gate(&self, name: &str) -> String {
        format!("until [ -e '{}' ]; do sleep 0.02; done", self.path(name).display())
    }

    pub fn open_gate(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    /// For requests that no command would make.
    pub fn keeper(&self) -> Endpoint {
        let cluster = api::RUNTIME.block_on(async { Cluster::connect(api::config(kubeconfig()).await).unwrap() });
        let repository = Key { namespace: self.name.clone(), name: "app".into() };
        Endpoint { cluster, repository, shard: 0, socket: Some(self.storage().join(".keeper.sock")) }
    }

    /// Exports the only rescue.
    #[track_caller]
    pub fn export_rescue(&self) -> PathBuf {
        let rescues = self.rescues();
        assert_eq!(rescues.len(), 1, "{rescues:?}");
        self.export(&rescues[0], self.dir.path())
    }

    #[track_caller]
    pub fn assert_writes_cease(&self) {
        self.drain();
        self.proxy.forget();
        self.drain();
        self.assert_only_drains_wrote();
    }

    #[track_caller]
    pub fn assert_only_drains_wrote(&self) {
        let is_other = |call: &proxy::Call| !format!("{call:?}").contains("canary") && !call.path.contains("/run-");
        let others: Vec<_> = self.proxy.writes().into_iter().filter(is_other).collect();
        assert!(others.is_empty(), "{others:#?}");
    }

    /// Returns once the operator has been through everything that it had to do before now.
    pub fn drain(&self) {
        let name = format!("canary-{}", fastrand::u32(..));
        self.workspace(&name, json!({}));
        self.run(&name, "true");
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.kill();
        // Local sandboxes outlive their operator. They are the processes that work in this test's directory.
        for process in procfs::process::all_processes().unwrap().flatten() {
            if process.cwd().is_ok_and(|cwd| cwd.starts_with(self.dir.path())) {
                rustix::process::kill_process(
                    rustix::process::Pid::from_raw(process.pid).unwrap(),
                    rustix::process::Signal::KILL,
                )
                .ok();
            }
        }
        let log = fs::read_to_string(self.path("operator.log")).unwrap_or_default();
        if std::thread::panicking() {
            eprintln!("--- operator log\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path.as_ref())
        .unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
        .trim_end()
        .into()
}

pub fn is_alive(pid: &str) -> bool {
    procfs::process::Process::new(pid.trim().parse().unwrap())
        .and_then(|process| process.stat())
        .is_ok_and(|stat| stat.state != 'Z')
}
