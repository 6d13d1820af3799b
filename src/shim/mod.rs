//! The first process of every sandbox: it waits for its command, runs it once, and reports how it ended.

mod supervisor;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use supervisor::{Outcome, Supervisor};

use crate::api::{Ending, Period, Reason, RunId};
use crate::wire::run::{RUN_VARIABLE, Run, RunDir, STATE_DIR};

const POLL: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub struct Shim {
    /// Where this sandbox sees the slot.
    #[arg(long)]
    pub slot: PathBuf,
    #[arg(long)]
    pub run: RunId,
    /// Gets the ending, as JSON.
    #[arg(long)]
    pub report: PathBuf,
}

impl Shim {
    /// Returns the exit code for the sandbox.
    pub async fn main(&self) -> io::Result<u8> {
        let supervisor = Supervisor::new()?;
        let mut report = File::create(&self.report)?;
        let ending = self.serve(supervisor).await.unwrap_or_else(|error| {
            let message = format!("The sandbox could not start the run: {error}. Mend that, and create a new intent.");
            Ending::new(Reason::SetupFailed, message, None)
        });
        report.write_all(&serde_json::to_vec(&ending)?)?;
        Ok(ending.exit_code.map_or(1, |code| code as u8))
    }

    async fn serve(&self, mut supervisor: Supervisor) -> io::Result<Ending> {
        let (run, fence) = loop {
            if let Some(accepted) = RunDir::of(&self.slot).accept(&self.run)? {
                break accepted;
            }
            if supervisor.idle(Some(POLL)).await == Outcome::Stopped(None) {
                return Ok(ending(Outcome::Stopped(None), None));
            }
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

    async fn execute(&self, supervisor: &mut Supervisor, run: &Run) -> io::Result<Ending> {
        let Some((program, args)) = run.command.split_first() else {
            return Ok(ending(supervisor.idle(run.timeout.map(Period::get)).await, run.timeout));
        };
        let files = self.slot.join("workspace");
        std::env::set_current_dir(&files)?;
        let mut command = Command::new(program);
        command.args(args).env("PWD", files).stdin(Stdio::null());
        command
            .envs(run.env.iter().map(|variable| (&variable.name, &variable.value)))
            .env(RUN_VARIABLE, run.id.as_str());
        Ok(match supervisor.run(&mut command, run.timeout.map(Period::get)).await {
            Ok(outcome) => ending(outcome, run.timeout),
            Err(error) => {
                let message = format!(
                    "The command {program:.200} cannot be started: {error}. Check its name, and that the sandbox has \
                     it, then create a new intent."
                );
                Ending::new(
                    Reason::CommandNotFound,
                    message,
                    Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }),
                )
            }
        })
    }
}

/// What a shim wrote to `path`. One that died first wrote nothing.
pub fn read_ending(path: &Path) -> Ending {
    fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_else(Ending::lost)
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
