//! `coppice run` and `coppice shell`

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use serde_json::json;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::connection::{Connection, Session};
use super::create::manifest;
use super::follow::state_of;
use super::logs;
use super::style::Style;
use crate::api::{Aspect, ExecutionWorkspace, Posture, ProviderKind, Reason, SandboxIntent, Variable, printable};
use crate::cluster::Key;

/// As `docker run` and `timeout` have it: the command did not get to give a code of its own.
pub const NO_EXIT_CODE: u8 = 125;

#[derive(clap::Args)]
pub struct Sandbox {
    workspace: String,
    /// The container image [default: Coppice's own, with git and a shell]
    #[arg(long, conflicts_with = "profile")]
    image: Option<String>,
    /// The SandboxProfile [default: the workspace's]
    #[arg(long)]
    profile: Option<String>,
    /// The AgentSession whose state the sandbox gets
    #[arg(long)]
    session: Option<String>,
    /// A plain environment variable
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<Variable>,
    /// End the run after this long, such as 90m
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Run despite exactly this refusal of the workspace, to mend it
    #[arg(long, value_name = "FINGERPRINT")]
    accept_fingerprint: Option<String>,
}

fn variable(text: &str) -> Result<Variable, &'static str> {
    text.split_once('=').map(|(name, value)| Variable { name: name.into(), value: value.into() }).ok_or("it has no =")
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    sandbox: Sandbox,
    /// Print the intent's name and return, without following the run
    #[arg(short, long)]
    detach: bool,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Run {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let session = connection.open().await?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let key = self.sandbox.submit(&session, &self.command).await?;
        if self.detach {
            println!("{}", key.name);
            return Ok(ExitCode::SUCCESS);
        }
        let attend = async {
            let started = started(&session, &key).await?;
            // The run goes on without its log, and its exit code is what counts.
            match logs::print(&session, &started, true).await {
                Err(error) if super::is_closed_pipe(&error) => return Err(error),
                Err(error) => eprintln!("warning: the output is incomplete: {}", printable(&format!("{error:#}"))),
                Ok(()) => {}
            }
            session.follow(&key, |intent: &SandboxIntent| intent.is_finished().then(|| Ok(intent.clone()))).await
        };
        let intent = tokio::select! {
            intent = attend => intent.with_context(|| format!("the run is the intent {}", key.name))?,
            _ = interrupt.recv() => return end(&session, &key, &mut interrupt).await.map(|()| ExitCode::from(130)),
        };
        let ending = intent.ending().context("the run has no ending")?;
        if !matches!(ending.state.reason, Reason::Completed | Reason::CommandFailed) {
            eprintln!("{}: {}", Style::of_stderr().reason(ending.state.reason), printable(&ending.state.message));
        }
        warn(&session, &intent.spec.workspace).await;
        let code = ending.exit_code.and_then(|code| u8::try_from(code).ok());
        Ok(code.filter(|code| (*code == 0) == ending.state.is_ready()).unwrap_or(NO_EXIT_CODE).into())
    }
}

impl Sandbox {
    async fn submit(&self, session: &Session, command: &[String]) -> anyhow::Result<Key> {
        let workspace = session.get::<ExecutionWorkspace>(&self.workspace).await?;
        let profile = self.profile.as_ref().or(workspace.spec.profile.as_ref().filter(|_| self.image.is_none()));
        let spec = json!({
            "workspace": self.workspace, "image": self.image, "profile": profile, "session": self.session, "command": command,
            "env": self.env, "timeout": self.timeout, "acceptFingerprint": self.accept_fingerprint,
        });
        let metadata = json!({"generateName": format!("{:.56}-", self.workspace).replace(".-", "-")});
        session.key(&session.create::<SandboxIntent>(&manifest::<SandboxIntent>(metadata, spec)).await?)
    }

    pub async fn shell(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let session = connection.open().await?;
        // From here on an interrupt is the shell's, and no longer ends this process.
        let (mut interrupt, mut hang_up) = (signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?);
        let mut terminate = signal(SignalKind::terminate())?;
        let key = self.submit(&session, &[]).await?;
        let attend = async {
            let intent = tokio::select! {
                intent = started(&session, &key) => intent?,
                _ = interrupt.recv() => bail!("interrupted"),
            };
            let status = self.enter(connection, &session, &intent).await?.kill_on_drop(true).status().await;
            status.context("cannot start the shell; a Pod's takes kubectl")
        };
        let status = tokio::select! {
                    status = attend => status,
                    _ = hang_up.recv() => Err(anyhow!("the terminal is gone")),
        _ = terminate.recv() => Err(anyhow!("terminated")),
                };
        end(&session, &key, &mut interrupt).await?;
        let status = status?;
        Ok((status.code().unwrap_or(128 + status.signal().unwrap_or_default()) as u8).into())
    }

    async fn enter(
        &self,
        connection: &Connection,
        session: &Session,
        intent: &SandboxIntent,
    ) -> anyhow::Result<Command> {
        if let Some(ending) = intent.ending() {
            bail!("{}", ending.state);
        }
        let sandbox =
            intent.status.as_ref().and_then(|status| status.sandbox.as_ref()).context("the run has no sandbox")?;
        let mut command;
        match sandbox.provider {
            ProviderKind::Pod => {
                let flags = if std::io::stdin().is_terminal() { "-it" } else { "-i" };
                command = Command::new("kubectl");
                command.args(connection.flags()).args([
                    "exec",
                    "--quiet",
                    flags,
                    "-n",
                    &session.key("")?.namespace,
                    &sandbox.id,
                    "--",
                ]);
                command.args(["sh", "-c", "command -v bash >/dev/null && exec bash || exec sh"]);
            }
            ProviderKind::Local if !intent.is_copied() => {
                let workspace = session.get::<ExecutionWorkspace>(&self.workspace).await?;
                let files = workspace.status.and_then(|status| status.path).context("the workspace has no worktree")?;
                command = Command::new(std::env::var_os("SHELL").unwrap_or("sh".into()));
                command.env(crate::wire::run::SESSION_VARIABLE, files.with_file_name(crate::slot::SESSION_DIR));
                command.current_dir(files).envs(self.env.iter().map(|variable| (&variable.name, &variable.value)));
            }
            _ => bail!("this kind of sandbox has no shell; use a profile with a Pod"),
        }
        Ok(command)
    }
}

/// Waits until the command runs, or has ended. An intent that only a person could help is withdrawn.
async fn started(session: &Session, key: &Key) -> anyhow::Result<SandboxIntent> {
    const IN_VAIN: [Reason; 4] = [
        Reason::WorkspaceValidationFailed,
        Reason::WorkspaceNotFound,
        Reason::ProfileNotFound,
        Reason::SessionNotFound,
    ];
    let outcome = session.follow(key, |intent: &SandboxIntent| match state_of(intent)? {
        _ if intent.ending().is_some() || intent.status.as_ref()?.started_at.is_some() => Some(Ok(Ok(intent.clone()))),
        state => (state.reason.posture() == Posture::Stalled || IN_VAIN.contains(&state.reason))
            .then_some(Ok(Err((state, intent.spec.workspace.clone())))),
    });
    match outcome.await? {
        Ok(intent) => Ok(intent),
        Err((state, workspace)) => {
            session.cluster.delete(&session.get::<SandboxIntent>(&key.name).await?).await?;
            bail!("it was withdrawn. {state} See `coppice status {workspace}`.")
        }
    }
}

/// Deletes the intent, and waits until the workspace has been judged, or until an interrupt.
async fn end(session: &Session, key: &Key, interrupt: &mut Signal) -> anyhow::Result<()> {
    let Some(intent) = session.find::<SandboxIntent>(&key.name).await? else { return Ok(()) };
    session.cluster.delete(&intent).await?;
    let is_free = |workspace: &ExecutionWorkspace| {
        workspace.holder().is_none_or(|holder| holder.name != key.name).then_some(Ok(()))
    };
    let workspace = key.beside(&intent.spec.workspace);
    tokio::select! {
     freed = session.follow(&workspace, is_free) => freed?,
     _ = interrupt.recv() => eprintln!("The run is still ending. See `coppice status {}`.", workspace.name),
    }
    warn(session, &intent.spec.workspace).await;
    Ok(())
}

/// A command's exit code does not tell that its work was refused, or not pushed.
async fn warn(session: &Session, workspace: &str) {
    let status =
        session.find::<ExecutionWorkspace>(workspace).await.ok().flatten().and_then(|workspace| workspace.status);
    for aspect in [Aspect::Ready, Aspect::Pushed] {
        let condition = status.as_ref().and_then(|status| status.conditions.get(aspect));
        if let Some(condition) = condition.filter(|condition| condition.status == "False") {
            eprintln!(
                "warning: {}",
                printable(&format!("{}: {} See `coppice status {workspace}`.", condition.reason, condition.message))
            );
        }
    }
}
