//! The one way to run the git program: no shell, no prompt, none of the user's configuration, and a time limit.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use super::{Error, Result};

const INHERITED: [&str; 9] =
    ["PATH", "HOME", "SSH_AUTH_SOCK", "http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY", "TMPDIR"];

const SETTINGS: [&str; 8] = [
    // Sandboxes borrow the mirror's objects, so none may ever be pruned.
    "gc.auto=0",
    "maintenance.auto=false",
    // Objects arrive in whole packs, so a commit that is present is complete.
    "transfer.unpackLimit=1",
    "core.fsync=committed,derived-metadata",
    "core.hooksPath=/dev/null",
    "core.attributesFile=/dev/null",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

pub struct Git {
    command: Command,
    limit: Duration,
    low_priority: bool,
}

impl Git {
    pub fn new(dir: &Path) -> Self {
        let mut command = Command::new("git");
        command
            .current_dir(dir)
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("LC_ALL", "C")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_ALLOW_PROTOCOL", "https:http:ssh:file")
            .env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ServerAliveInterval=20")
            .env("GIT_SSH_VARIANT", "ssh")
            // The volume may lie inside someone's checkout.
            .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        Self { command, limit: Duration::from_hours(2), low_priority: false }
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn stdin(mut self, input: impl Into<Stdio>) -> Self {
        self.command.stdin(input);
        self
    }

    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn low_priority(self, low_priority: bool) -> Self {
        Self { low_priority, ..self }
    }

    /// Standard output, if git succeeded.
    pub async fn run(self) -> Result<String> {
        let output = self.output().await?;
        if output.status.success() { Ok(String::from_utf8_lossy(&output.stdout).into()) } else { Err(failure(&output)) }
    }

    pub async fn output(mut self) -> Result<Output> {
        let child = self.command.spawn().map_err(|error| Error::Program(format!("cannot start git: {error}")))?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        if self.low_priority && group.0.is_some() {
            rustix::process::setpriority_pgrp(group.0, 19).ok();
        }
        let output = tokio::time::timeout(self.limit, child.wait_with_output()).await;
        let output = output.map_err(|_| Error::Program(format!("no answer in {} s", self.limit.as_secs())))?;
        group.0 = None;
        Ok(output?)
    }
}

/// Ends git's helpers along with git, when its caller stops waiting.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            // On SIGTERM git removes its lock files.
            kill_process_group(group, Signal::TERM).ok();
        }
    }
}

/// Git's complaint on one line, without the parts that change from try to try and would cause status writes.
pub fn failure(output: &Output) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let paragraph = stderr.trim().split("\n\n").next().unwrap_or_default();
    let mut words: Vec<_> = paragraph.split_whitespace().filter(|word| !["fatal:", "error:"].contains(word)).collect();
    if let Some(at) = words.windows(3).position(|three| three[0] == "after" && three[2].starts_with("ms")) {
        words.drain(at..at + 3);
    }
    let text = words.join(" ");
    let text = if text.is_empty() { format!("git ended with {}", output.status) } else { format!("{text:.800}") };
    Error::Program(text.trim_end_matches('.').into())
}
