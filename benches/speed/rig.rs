//! An operator on a real API server, a stopwatch that reads its watch stream, and the table of results.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::watcher;
use tempfile::TempDir;

use crate::harness::api::{Kind, RUNTIME};
use crate::harness::*;

pub struct Rig {
    pub operator: Process,
    pub namespace: Namespace,
    pub workspaces: Watch,
    pub dir: TempDir,
}

fn start_operator(namespace: &Namespace, dir: &Path) -> Process {
    let mut command = Command::new(COPPICE);
    command.args(["operator", "-n", &namespace.name, "--local-storage"]).arg(dir.join("storage"));
    Process(command.env("KUBECONFIG", kubeconfig()).stderr(Stdio::null()).spawn().unwrap())
}

impl Rig {
    /// Returns once the repository `app` is mirrored.
    pub fn start(spec: Value) -> Self {
        let (dir, namespace) = (tempfile::tempdir().unwrap(), Namespace::unwatched(kubeconfig()));
        let operator = start_operator(&namespace, dir.path());
        namespace.apply(REPOSITORY, "app", spec);
        namespace.wait_for(REPOSITORY, "app", "Synced");
        Self { operator, workspaces: Watch::start(&namespace, WORKSPACE), namespace, dir }
    }

    pub fn stop(&mut self) {
        self.operator.0.kill().and_then(|()| self.operator.0.wait()).unwrap();
    }

    pub fn restart(&mut self) {
        self.operator = start_operator(&self.namespace, self.dir.path());
    }

    pub fn volume(&self) -> PathBuf {
        self.dir.path().join("storage").join(&self.namespace.name).join("app/0")
    }

    /// And for the pristine worktree, and until nothing is left to clean up.
    pub fn wait_for_spares(&self, count: usize) {
        let sealed = || {
            std::fs::read_dir(self.volume().join("pool"))
                .unwrap()
                .flatten()
                .filter(|spare| spare.path().join("spare.json").exists())
                .count()
        };
        until("the pool is full", || {
            sealed() == count + 1 && std::fs::read_dir(self.volume().join("trash")).unwrap().next().is_none()
        });
    }

    pub fn process(&self) -> procfs::process::Process {
        procfs::process::Process::new(self.operator.0.id().cast_signed()).unwrap()
    }

    /// The CPU time of the operator and its children so far.
    pub fn ticks(&self) -> u64 {
        self.process().stat().map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64).unwrap()
    }

    pub fn wait_until_quiet(&self) {
        until("the operator is quiet", || {
            let before = self.ticks();
            std::thread::sleep(Duration::from_secs(1));
            self.ticks() - before < 2
        });
    }

    /// From before the create request until the watch shows Ready.
    pub fn create(&self, name: &str) -> (Duration, Object) {
        let start = Instant::now();
        self.namespace.try_create(WORKSPACE, name, json!({"spec": {"repository": "app"}})).unwrap();
        let (seen, workspace) = self.workspaces.until(|workspace, _| workspace.name() == name && workspace.is("Ready"));
        (seen - start, workspace)
    }
}

/// Notes when each change of one kind arrives.
pub struct Watch(mpsc::Receiver<(Instant, Object, bool)>);

impl Watch {
    pub fn start(namespace: &Namespace, kind: Kind) -> Self {
        let ((sender, changes), (listed, first_listing)) = (mpsc::channel(), mpsc::channel());
        let mut events = watcher(namespace.api(kind), Default::default()).boxed();
        RUNTIME.spawn(async move {
            while let Some(event) = events.next().await {
                match event {
                    Ok(watcher::Event::Apply(object)) => sender.send((Instant::now(), object.into(), false)).ok(),
                    Ok(watcher::Event::Delete(object)) => sender.send((Instant::now(), object.into(), true)).ok(),
                    _ => listed.send(()).ok(),
                };
            }
        });
        first_listing.recv().unwrap();
        Self(changes)
    }

    /// The second argument of `holds` says that the object was deleted.
    pub fn until(&self, mut holds: impl FnMut(&Object, bool) -> bool) -> (Instant, Object) {
        loop {
            let (seen, object, deleted) = self.0.recv_timeout(Duration::from_mins(5)).unwrap();
            if holds(&object, deleted) {
                return (seen, object);
            }
        }
    }
}

/// Runs the git program directly, so that no shell's start-up counts against it.
pub fn time_git(dir: &Path, args: &[&str]) -> Duration {
    let start = Instant::now();
    stdout(Command::new("git").args(args).current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap());
    start.elapsed()
}

/// Keeps one side's dirty pages out of the other side's time.
pub fn flush() {
    rustix::fs::sync();
}

#[derive(Default)]
pub struct Samples(pub Vec<Duration>);

impl Samples {
    pub fn percentile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }
}

pub fn print_header() {
    println!("| Measure | Coppice | Peer | Peer's time | Ratio |\n|---|--:|---|--:|--:|");
}

pub fn print_row(measure: &str, ours: Duration, peer: &str, theirs: Duration) {
    let ms = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
    println!("| {measure} | {} | {peer} | {} | {:.3}x |", ms(ours), ms(theirs), ours.div_duration_f64(theirs));
}

pub fn print_figure(measure: &str, figure: &str) {
    println!("| {measure} | {figure} | | | |");
}

pub fn resident_mib(process: &procfs::process::Process) -> f64 {
    process.status().unwrap().vmrss.unwrap() as f64 / 1024.0
}
