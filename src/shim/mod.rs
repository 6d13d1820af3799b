//! The first process of every sandbox: it waits for its command, runs it once, and reports how it ended.

mod arrivals;
mod errand;
mod setup;
mod supervisor;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use setup::Memo;
use supervisor::{Outcome, Supervisor};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::{Ending, Period, Reason, RunId, Setup};
use crate::wire::run::{RUN_VARIABLE, Run, RunDir, SESSION_VARIABLE, STATE_DIR};

pub use errand::Errands;
pub use supervisor::signal;

/// Inotify sees nothing on a network file system, and a node may have run out of it.
const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub struct Shim {
    /// Where this sandbox sees the slot.
    #[arg(long)]
    pub slot: PathBuf,
    /// The run that this sandbox was made for.
    #[arg(long, required_unless_present = "standby")]
    pub run: Option<RunId>,
    /// The name of this sandbox, if it is a warm one.
    #[arg(long)]
    pub standby: Option<String>,
    /// The slot is a copy, which is yet to arrive and must go back before the sandbox ends.
    #[arg(long)]
    pub copy: bool,
    /// Gets the ending, as JSON.
    #[arg(long)]
    pub report: PathBuf,
    /// The profile's set-up, as JSON.
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Setup>(json))]
    pub setup: Option<Setup>,
}

impl Shim {
    /// The command line that parses to this.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = vec![
            "shim".into(),
            "--slot".into(),
            self.slot.clone().into(),
            "--report".into(),
            self.report.clone().into(),
        ];
        arguments.extend(self.run.iter().map(|run| format!("--run={run}").into()));
        arguments.extend(self.standby.iter().map(|name| format!("--standby={name}").into()));
        arguments.extend(self.setup.iter().map(|setup| format!("--setup={}", serde_json::json!(setup)).into()));
        arguments.extend(self.copy.then(|| "--copy".into()));
        arguments
    }

    /// Returns the exit code for the sandbox.
    pub async fn main(&self) -> io::Result<u8> {
        let supervisor = Supervisor::new()?;
        let _alive = self.copy.then(|| errand::announce(&self.slot)).transpose()?;
        File::create(&self.report)?;
        let ending = self.serve(supervisor).await.unwrap_or_else(|error| {
            let message = format!("The sandbox could not start the run: {error}. Mend that, and create a new intent.");
            Ending::new(Reason::SetupFailed, message, None)
        });
        let reported = fs::write(&self.report, serde_json::to_vec(&ending)?);
        if self.copy {
            errand::await_dismissal(&self.slot, &ending).await;
        }
        reported?;
        Ok(ending.exit_code.map_or(1, |code| code as u8))
    }

    async fn serve(&self, mut supervisor: Supervisor) -> io::Result<Ending> {
        let run_dir = RunDir::of(&self.slot);
        let _standing_by = match self.standby {
            Some(_) => match self.set_up(&mut supervisor, None, None).await? {
                Some(failure) => return Ok(failure),
                None => Some(run_dir.stand_by()?),
            },
            None => None,
        };
        let Some((run, fence)) = self.await_command(&run_dir, &mut supervisor).await? else {
            return Ok(Ending::cancelled(None));
        };
        // Children inherit the lock, so the workspace stays held even if this process alone is killed.
        fcntl_setfd(&fence, FdFlags::empty())?;

        let claim = self.slot.join(STATE_DIR).join(run.id.as_str());
        let mut claim = match File::create_new(&claim) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(read_ending(&claim)),
            other => other?,
        };
        claim.sync_all()?;
        let ending = self.execute(&mut supervisor, &run).await?;
        // The disk may be full by now. The report still goes out.
        claim.write_all(&serde_json::to_vec(&ending)?).ok();
        Ok(ending)
    }

    /// `None` if the sandbox is told to stop first.
    async fn await_command(&self, run_dir: &RunDir, supervisor: &mut Supervisor) -> io::Result<Option<(Run, File)>> {
        let ours =
            |run: &Run| Some(&run.id) == self.run.as_ref() || run.sandbox.is_some() && run.sandbox == self.standby;
        let arrival = Arc::new(Notify::new());
        if self.standby.is_some() || self.copy {
            arrivals::watch(&run_dir.path(), arrival.clone()).ok();
        }
        loop {
            if let Some(accepted) = run_dir.accept(ours)? {
                return Ok(Some(accepted));
            }
            tokio::select! {
                () = arrival.notified() => {}
                outcome = supervisor.idle(Some(Instant::now() + POLL)) => if outcome == Outcome::Stopped(None) { return Ok(None) },
            }
        }
    }

    async fn execute(&self, supervisor: &mut Supervisor, run: &Run) -> io::Result<Ending> {
        let deadline = run.timeout.map(|timeout| Instant::now() + timeout.get());
        if let Some(failure) = self.set_up(supervisor, deadline, Some(run)).await? {
            return Ok(failure);
        }
        let Some(mut command) = self.command(&run.command)? else {
            return Ok(ending(supervisor.idle(deadline).await, run.timeout));
        };
        command.envs(run.env.iter().map(|variable| (&variable.name, &variable.value)));
        Ok(match supervisor.run(command.env(RUN_VARIABLE, run.id.as_str()), deadline).await {
            Ok(outcome) => ending(outcome, run.timeout),
            Err(error) => {
                let message = format!(
                    "The command {:.200} cannot be started: {error}. Check its name, and that the sandbox has it, \
                     then create a new intent.",
                    run.command[0]
                );
                let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                Ending::new(Reason::CommandNotFound, message, Some(code))
            }
        })
    }

    /// Returns the run's ending, if the set-up puts an end to it.
    async fn set_up(
        &self,
        supervisor: &mut Supervisor,
        deadline: Option<Instant>,
        run: Option<&Run>,
    ) -> io::Result<Option<Ending>> {
        let Some(memo) = self.setup.as_ref().map(|setup| Memo { setup, slot: &self.slot }) else { return Ok(None) };
        let Some(mut command) = self.command(&memo.setup.command)? else { return Ok(None) };
        if memo.is_current()? {
            return Ok(None);
        }
        memo.forget()?;
        let cause = match supervisor.run(command.envs(run.map(|run| (RUN_VARIABLE, run.id.as_str()))), deadline).await {
            Ok(Outcome::Exited(0)) => return memo.remember().map(|()| None),
            Ok(Outcome::Exited(code)) => format!("exited with code {code}"),
            Ok(interrupted) => return Ok(Some(ending(interrupted, run.and_then(|run| run.timeout)))),
            Err(error) => format!("cannot be started: {error}"),
        };
        let message = format!(
            "The profile's setup {cause}, so the command did not run. Read the log, mend it, and create a new intent."
        );
        Ok(Some(Ending::new(Reason::SetupFailed, message, None)))
    }

    fn command(&self, words: &[String]) -> io::Result<Option<Command>> {
        let Some((program, args)) = words.split_first() else { return Ok(None) };
        let files = self.slot.join("workspace");
        // Apart from the spawn, so that a missing directory is not taken for a missing program.
        std::env::set_current_dir(&files)?;
        let mut command = Command::new(program);
        let session =
            std::env::var_os(SESSION_VARIABLE).unwrap_or_else(|| self.slot.join(crate::slot::SESSION_DIR).into());
        command.args(args).env("PWD", files).env(SESSION_VARIABLE, session).stdin(Stdio::null());
        Ok(Some(command))
    }
}

/// What a shim wrote to `path`. One that died first wrote nothing.
pub fn read_ending(path: &Path) -> Ending {
    fs::read(path).ok().and_then(|json| parse_ending(&json)).unwrap_or_else(Ending::lost)
}

/// The command could have written this too, so it is held to what a shim can say.
pub fn parse_ending(json: &[u8]) -> Option<Ending> {
    held_to_a_shim(serde_json::from_slice(json).ok()?)
}

pub fn held_to_a_shim(Ending { state, exit_code }: Ending) -> Option<Ending> {
    use Reason::{Cancelled, CommandFailed, CommandNotFound, Completed, SandboxLost, SetupFailed, TimedOut};
    matches!(
        state.reason,
        Completed | CommandFailed | CommandNotFound | TimedOut | Cancelled | SetupFailed | SandboxLost
    )
    .then(|| Ending::new(state.reason, state.message, exit_code))
}

fn ending(outcome: Outcome, timeout: Option<Period>) -> Ending {
    match outcome {
        Outcome::Exited(0) => Ending::new(Reason::Completed, "The command exited with code 0.", Some(0)),
        Outcome::Exited(code) => {
            let message =
                format!("The command exited with code {code}. Read its log, and create a new intent to try again.");
            Ending::new(Reason::CommandFailed, message, Some(code))
        }
        Outcome::TimedOut(code) => Ending::timed_out(timeout.unwrap_or(Period::seconds(0)), code),
        Outcome::Stopped(code) => Ending::cancelled(code),
    }
}
