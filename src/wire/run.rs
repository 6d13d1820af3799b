//! The run file, through which a keeper hands a command to the shim, and the fence around it.
//!
//! The shim locks, then reads the command. The keeper removes the command, then tests the lock. So once
//! [`RunDir::revoke`] has succeeded no sandbox is running, and none that starts late can run.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::{Period, RunId, Variable};
use crate::files::present;
use crate::slot::SESSION_DIR;

/// Read-only in a sandbox.
pub const RUN_DIR: &str = "coppice/run";
/// Where the shim notes what it has done.
pub const STATE_DIR: &str = "coppice/state";
/// On the volume, and under `/coppice` in a Pod: a static copy of the keeper's own program.
pub const SHIM: &str = "bin/coppice";
/// Says where a sandbox has its session's state.
pub const SESSION_VARIABLE: &str = "COPPICE_SESSION";
/// In the environment of everything that a run starts.
pub const RUN_VARIABLE: &str = "COPPICE_RUN";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    /// The warm sandbox that is to take it, once the intent has that on record.
    pub sandbox: Option<String>,
    pub command: Vec<String>,
    pub env: Vec<Variable>,
    pub timeout: Option<Period>,
}

pub struct RunDir {
    slot: PathBuf,
}

impl RunDir {
    pub fn of(slot: &Path) -> Self {
        Self { slot: slot.into() }
    }

    pub fn path(&self) -> PathBuf {
        self.slot.join(RUN_DIR)
    }

    /// The version is in the name.
    fn command(&self) -> PathBuf {
        self.path().join("command.v1.json")
    }

    fn lock(&self) -> PathBuf {
        self.path().join("lock")
    }

    fn standby(&self) -> PathBuf {
        self.path().join("standby")
    }

    pub fn prepare(&self) -> io::Result<()> {
        fs::create_dir_all(self.path())?;
        [STATE_DIR, SESSION_DIR].iter().try_for_each(|dir| fs::create_dir_all(self.slot.join(dir)))?;
        [self.lock(), self.standby()]
            .iter()
            .try_for_each(|file| File::options().append(true).create(true).open(file).map(drop))
    }

    /// A warm sandbox holds the result from the end of its set-up.
    pub fn stand_by(&self) -> io::Result<File> {
        let lock = File::open(self.standby())?;
        lock.lock_shared().map(|()| lock)
    }

    pub fn has_standby(&self) -> bool {
        is_free(&self.standby()).is_ok_and(|free| !free)
    }

    pub fn offer(&self, run: &Run) -> io::Result<()> {
        let json = serde_json::to_vec(run)?;
        if present(fs::read(self.command()))?.as_ref() != Some(&json) {
            self.prepare()?;
            let staged = self.path().join("staged");
            fs::write(&staged, json)?;
            fs::rename(staged, self.command())?;
        }
        Ok(())
    }

    /// Withdraws the command, and says whether every process that took it is gone.
    pub fn revoke(&self) -> io::Result<bool> {
        present(fs::remove_file(self.command()))?;
        is_free(&self.lock())
    }

    /// The command, if it is `ours`, with the lock that stands for the run until the last copy of it is closed.
    pub fn accept(&self, ours: impl Fn(&Run) -> bool) -> io::Result<Option<(Run, File)>> {
        let lock = File::open(self.lock())?;
        lock.lock_shared()?;
        Ok(self.offered()?.filter(ours).map(|run| (run, lock)))
    }

    pub fn offered(&self) -> io::Result<Option<Run>> {
        Ok(present(fs::read(self.command()))?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub fn is_offered(&self) -> bool {
        self.command().exists()
    }
}

fn is_free(lock: &Path) -> io::Result<bool> {
    // NFS grants an exclusive lock only on a file that is open for writing.
    let Some(lock) = present(File::options().append(true).open(lock))? else { return Ok(true) };
    let is_free = acquired(lock.try_lock())?;
    lock.unlock().map(|()| is_free)
}

pub fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The next part of a run's output.
pub fn read_log(path: &Path, from: u64) -> io::Result<Vec<u8>> {
    let (mut log, mut part) = (File::open(path)?, Vec::new());
    log.seek(io::SeekFrom::Start(from))?;
    log.take(4 << 20).read_to_end(&mut part).map(|_| part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revoked_command_is_either_running_or_never_will() {
        let slot = tempfile::tempdir().unwrap();
        let dir = RunDir::of(slot.path());
        let run =
            Run { id: "a".repeat(32).parse().unwrap(), sandbox: None, command: vec![], env: vec![], timeout: None };
        dir.offer(&run).unwrap();
        assert!(dir.accept(|_| false).unwrap().is_none());

        let accepted = dir.accept(|_| true).unwrap().unwrap();
        assert!(!dir.revoke().unwrap());
        drop(accepted);
        assert!(dir.revoke().unwrap());
        assert!(dir.accept(|_| true).unwrap().is_none());
    }
}
