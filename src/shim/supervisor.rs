//! Runs a command so that nothing it starts outlives it.

use std::io;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// Between asking a command to stop and killing it.
const GRACE: Duration = Duration::from_secs(10);

/// Each carries the command's exit code, if there was a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Exited(i32),
    TimedOut(Option<i32>),
    Stopped(Option<i32>),
}

pub struct Supervisor {
    stop: unix::Signal,
    reaper: Reaper,
}

struct Reaper(unix::Signal);

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // Orphans become this process's children, so no double fork escapes it.
        set_child_subreaper(Some(getpid()))?;
        Ok(Self { stop: unix::signal(SignalKind::terminate())?, reaper: Reaper(unix::signal(SignalKind::child())?) })
    }

    pub async fn idle(&mut self, deadline: Option<Instant>) -> Outcome {
        self.watch(None, deadline).await
    }

    /// Fails only if the command cannot be started.
    pub async fn run(&mut self, command: &mut Command, deadline: Option<Instant>) -> io::Result<Outcome> {
        // A group of its own, so that its `kill 0` does not read as a request to stop.
        let child = Some(Pid::from_child(&std::os::unix::process::CommandExt::process_group(command, 0).spawn()?));
        let outcome = match self.watch(child, deadline).await {
            Outcome::TimedOut(_) => Outcome::TimedOut(Some(self.terminate(child).await)),
            Outcome::Stopped(_) => Outcome::Stopped(Some(self.terminate(child).await)),
            exited => exited,
        };
        while wait(WaitOptions::NOHANG).is_ok() {
            signal_descendants(Signal::KILL);
            sleep(Duration::from_millis(1)).await;
        }
        Ok(outcome)
    }

    async fn watch(&mut self, child: Option<Pid>, deadline: Option<Instant>) -> Outcome {
        tokio::select! {
            biased;
            _ = self.stop.recv() => Outcome::Stopped(None),
            code = self.reaper.until(child) => Outcome::Exited(code),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Outcome::TimedOut(None),
        }
    }

    async fn terminate(&mut self, child: Option<Pid>) -> i32 {
        signal_descendants(Signal::TERM);
        timeout(GRACE, self.reaper.until(child)).await.unwrap_or(128 + Signal::KILL.as_raw())
    }
}

impl Reaper {
    /// Reaps children until `child` is among them, and returns its exit code as a shell would.
    async fn until(&mut self, child: Option<Pid>) -> i32 {
        loop {
            while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                if Some(pid) == child {
                    return status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or_default());
                }
            }
            self.0.recv().await;
        }
    }
}

fn signal_descendants(signal: Signal) {
    let processes = procfs::process::all_processes().into_iter().flatten();
    let family: Vec<_> =
        processes.filter_map(|process| process.ok()?.stat().ok()).map(|stat| (stat.ppid, stat.pid)).collect();
    let mut parents = vec![getpid().as_raw_pid()];
    while let Some(parent) = parents.pop() {
        for &(_, child) in family.iter().filter(|(of, _)| *of == parent) {
            Pid::from_raw(child).map(|child| kill_process(child, signal));
            parents.push(child);
        }
    }
}

/// Signals the processes that `chosen` picks, and says whether there were any.
pub fn signal(signal: Signal, chosen: impl Fn(&procfs::process::Process) -> bool) -> bool {
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    let pids = processes.filter(chosen).filter_map(|process| Pid::from_raw(process.pid));
    pids.filter(|pid| kill_process(*pid, signal).is_ok()).count() > 0
}
