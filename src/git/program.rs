//! The one way to run the git program: no shell, no prompt, none of the user's configuration, and a time limit.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use super::access::memory_file;
use super::{Error, Result};

pub const SSH: &str =
    "ssh -o StrictHostKeyChecking=yes -o PreferredAuthentications=publickey -o NumberOfPasswordPrompts=1";

const INHERITED: [&str; 9] =
    ["PATH", "HOME", "SSH_AUTH_SOCK", "http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY", "TMPDIR"];

const SETTINGS: [(&str, &str); 6] = [
    // Sandboxes borrow the mirror's objects, so none may ever be pruned.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // Objects arrive in whole packs, so a commit that is present is complete.
    ("transfer.unpackLimit", "1"),
    ("core.fsync", "committed,reference,derived-metadata"),
    ("core.attributesFile", "/dev/null"),
    ("core.hooksPath", "/dev/null"),
];

pub struct Git {
    command: Command,
    limit: Duration,
    low_priority: bool,
    settings: usize,
    secrets: Vec<String>,
    files: Vec<File>,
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
            .env("GIT_ASKPASS", "")
            .env("GIT_ALLOW_PROTOCOL", "https:http:ssh:file")
            .env("GIT_SSH_VARIANT", "ssh")
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            // The volume may lie inside someone's checkout.
            .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let git = Self {
            command,
            limit: Duration::from_hours(2),
            low_priority: false,
            settings: 0,
            secrets: Vec::new(),
            files: Vec::new(),
        };
        SETTINGS.iter().fold(git, |git, (key, value)| git.setting(key, value))
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Goes through the environment, which other users cannot read.
    pub fn setting(mut self, key: &str, value: &str) -> Self {
        let at = self.settings;
        self.settings += 1;
        self.env(&format!("GIT_CONFIG_KEY_{at}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{at}"), value)
            .env("GIT_CONFIG_COUNT", &(at + 1).to_string())
    }

    /// Keeps `secret` out of errors, even if the remote sends it back.
    pub fn secret(mut self, secret: &str) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// The path of a file in memory that lasts as long as the command.
    pub fn file(&mut self, content: &str) -> io::Result<String> {
        let (file, path) = memory_file(content)?;
        self.files.push(file);
        Ok(path)
    }

    pub fn stdin(mut self, input: impl Into<Stdio>) -> Self {
        self.command.stdin(input);
        self
    }

    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub fn low_priority(self, low_priority: bool) -> Self {
        Self { low_priority, ..self }
    }

    /// Standard output, if git succeeded.
    pub async fn run(self) -> Result<String> {
        let (stdout, outcome) = self.output().await?;
        outcome.map(|()| stdout)
    }

    /// Standard output, and whether git succeeded.
    pub async fn output(mut self) -> Result<(String, Result<()>)> {
        let child = self.command.spawn().map_err(|error| Error::Program(format!("cannot start git: {error}")))?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        if self.low_priority && group.0.is_some() {
            rustix::process::setpriority_pgrp(group.0, 19).ok();
        }
        let output = tokio::time::timeout(self.limit, child.wait_with_output()).await;
        let output = output.map_err(|_| Error::Program(format!("no answer in {} s", self.limit.as_secs())))??;
        group.0 = None;
        let outcome = output.status.success().ok_or_else(|| self.complaint(&output));
        Ok((String::from_utf8_lossy_owned(output.stdout), outcome))
    }

    /// On one line, without the parts that change from try to try and would cause status writes.
    fn complaint(&self, output: &Output) -> Error {
        let stderr = self
            .secrets
            .iter()
            .fold(String::from_utf8_lossy(&output.stderr).into_owned(), |text, secret| text.replace(secret, "***"));
        let paragraph = stderr.trim().split("\n\nPlease make sure").next().unwrap_or_default();
        let lines = paragraph.lines().filter(|line| !line.contains("logged to") && !line.contains("git lfs logs"));
        let lines = lines.map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: "));
        let mut words: Vec<_> = lines.flat_map(str::split_whitespace).filter(|word| !word.contains("/proc/")).collect();
        if let Some(at) = words.windows(3).position(|three| three[0] == "after" && three[2].starts_with("ms")) {
            words.drain(at..at + 3);
        }
        let text = if words.is_empty() {
            format!("git ended with {}", output.status)
        } else {
            format!("{:.1500}", words.join(" "))
        };
        Error::Program(text.trim_end_matches('.').into())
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
