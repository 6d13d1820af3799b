//! Sandboxes as unisolated child processes, for local mode. They outlive the operator.
//!
//! Each has a directory. Its shim holds a lock on the `alive` file there from the moment it is forked.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::task::block_in_place;

use super::{CreateError, Error, Identity, Progress, Provider, Request, Sandbox, Waker};
use crate::api::{ProviderKind, Reason, SandboxRef, State};
use crate::cluster::Key;
use crate::files::{present, remove_tree};
use crate::rules::creation::Guarantees;
use crate::shim::{Shim, read_ending, signal};
use crate::wire::copy::Errand;
use crate::wire::pipe::Pipe;
use crate::wire::run::{RUN_VARIABLE, acquired};

/// The rest of the operator's environment, with its credentials, stays behind.
const INHERITED: [&str; 5] = ["PATH", "LANG", "LC_ALL", "TZ", "USER"];
const ALIVE: &str = "alive";
/// The slot of a sandbox that has a copy of its workspace.
const COPY: &str = "copy";
/// Made by the shim as its first act, and filled in as its last.
const ENDING: &str = "ending.json";

pub struct Local {
    root: PathBuf,
    /// The `coppice` binary.
    shim: PathBuf,
    waker: OnceLock<Waker>,
    awaited: Arc<Mutex<HashSet<Identity>>>,
}

impl Local {
    pub fn new(storage: &Path, shim: PathBuf) -> Self {
        Self { root: storage.join(".sandboxes"), shim, waker: OnceLock::new(), awaited: Arc::default() }
    }

    fn dir(&self, identity: &Identity) -> PathBuf {
        self.root.join(format!("{}_{}_{}", identity.intent.namespace, identity.intent.name, identity.run))
    }

    fn sandbox(&self, identity: &Identity, progress: Progress) -> Sandbox {
        let log_path = Some(self.dir(identity).join("log"));
        Sandbox {
            reference: SandboxRef { provider: ProviderKind::Local, id: identity.run.to_string(), log_path },
            progress,
        }
    }

    /// Does nothing if a shim was started before.
    fn start(&self, request: &Request, slot: &Path) -> io::Result<()> {
        let dir = self.dir(request.identity);
        fs::create_dir_all(dir.join("home"))?;
        let alive = File::options().append(true).create(true).open(dir.join(ALIVE))?;
        if !acquired(alive.try_lock())? || dir.join(ENDING).try_exists()? {
            return Ok(());
        }
        let log = File::options().append(true).create(true).open(dir.join("log"))?;
        let mut shim = tokio::process::Command::new(&self.shim);
        let (run, standby) = (Some(request.identity.run.clone()), None);
        shim.arg0("coppice").args(
            Shim {
                slot: if request.intent.is_copied() { dir.join(COPY) } else { slot.into() },
                copy: request.intent.is_copied(),
                run,
                standby,
                report: dir.join(ENDING),
                setup: request.profile.and_then(|profile| profile.spec.setup.clone()),
            }
            .arguments(),
        );
        shim.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        shim.env("HOME", dir.join("home")).current_dir(&dir).process_group(0);
        shim.stdin(alive).stdout(log.as_fd().try_clone_to_owned()?).stderr(log).spawn().map(drop)
    }

    fn progress(&self, identity: &Identity) -> io::Result<Option<Progress>> {
        let dir = self.dir(identity);
        let Some(alive) = present(File::open(dir.join(ALIVE)))? else { return Ok(None) };
        if !acquired(alive.try_lock_shared())? {
            self.wake_on_exit(identity, alive)?;
            return Ok(Some(Progress::Running));
        }
        alive.unlock()?;
        Ok(match present(dir.join(ENDING).metadata())? {
            None => None,
            Some(ending) if ending.len() == 0 && kill_strays(identity) => {
                let message = "The shim died, and the processes that it left are being killed.";
                Some(Progress::Pending(State::new(Reason::Stopping, message)))
            }
            Some(_) => Some(Progress::Ended(read_ending(&dir.join(ENDING)))),
        })
    }

    fn wake_on_exit(&self, identity: &Identity, alive: File) -> io::Result<()> {
        if let Some(waker) = self.waker.get().cloned()
            && self.awaited.lock().insert(identity.clone())
        {
            let (awaited, identity) = (self.awaited.clone(), identity.clone());
            std::thread::Builder::new().stack_size(256 << 10).spawn(move || {
                alive.lock_shared().and_then(|()| alive.unlock()).ok();
                awaited.lock().remove(&identity);
                waker(identity.intent);
            })?;
        }
        Ok(())
    }
}

fn kill_strays(identity: &Identity) -> bool {
    signal(Signal::KILL, |process| {
        let environment = process.environ().unwrap_or_default();
        environment.get(std::ffi::OsStr::new(RUN_VARIABLE)).is_some_and(|run| run == identity.run.as_str())
    })
}

#[async_trait]
impl Provider for Local {
    fn kind(&self) -> ProviderKind {
        ProviderKind::Local
    }

    fn guarantees(&self) -> Guarantees {
        Guarantees { repeatable: true, remembers: true }
    }

    fn notify(&self, waker: Waker) {
        self.waker.get_or_init(|| waker);
    }

    async fn create(&self, request: &Request) -> Result<Sandbox, CreateError> {
        let files = request.workspace.status.as_ref().and_then(|status| status.path.as_deref());
        let slot =
            files.and_then(Path::parent).ok_or_else(|| CreateError::Unavailable("The workspace has no path".into()))?;
        block_in_place(|| self.start(request, slot))
            .map_err(|error| CreateError::Unavailable(format!("The shim cannot be started: {error}")))?;
        match self.look_up(request.identity).await {
            Ok(Some(sandbox)) => Ok(sandbox),
            Ok(None) => Err(CreateError::Failed(format!("The shim {} exited at once", self.shim.display()))),
            Err(error) => Err(CreateError::Unknown(error.0)),
        }
    }

    async fn look_up(&self, identity: &Identity) -> Result<Option<Sandbox>, Error> {
        Ok(block_in_place(|| self.progress(identity))?.map(|progress| self.sandbox(identity, progress)))
    }

    async fn stop(&self, identity: &Identity) -> Result<(), Error> {
        let alive = self.dir(identity).join(ALIVE).metadata()?;
        if self.dir(identity).join(COPY).exists() {
            return self.dismiss(identity).await;
        }
        // The shim is the process whose standard input is that file, so a reused PID is never hit.
        let is_shim = |process: &procfs::process::Process| {
            let input = fs::metadata(format!("/proc/{}/fd/0", process.pid));
            input.is_ok_and(|input| (input.dev(), input.ino()) == (alive.dev(), alive.ino()))
        };
        block_in_place(|| signal(Signal::TERM, is_shim));
        Ok(())
    }

    async fn errand(&self, identity: &Identity, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error> {
        let mut shim = tokio::process::Command::new(&self.shim);
        shim.arg0("coppice").args(errand.arguments(&self.dir(identity).join(COPY).to_string_lossy())).env_clear();
        let mut shim =
            shim.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (stdin, outputs) = (shim.stdin.take(), shim.stdout.take().zip(shim.stderr.take()));
        let (stdout, stderr) = outputs.ok_or_else(|| Error("the shim has no output".into()))?;
        Ok(super::process::converse(input.zip(stdin), stdout, stderr, async move {
            shim.wait().await.is_ok_and(|status| status.success())
        }))
    }

    async fn remove(&self, identity: &Identity) -> Result<(), Error> {
        Ok(block_in_place(|| remove_tree(&self.dir(identity)))?)
    }

    async fn list(&self) -> Result<Vec<Identity>, Error> {
        let parse = |name: &str| {
            let (namespace, rest) = name.split_once('_')?;
            let (name, run) = rest.split_once('_')?;
            Some(Identity { intent: Key { namespace: namespace.into(), name: name.into() }, run: run.parse().ok()? })
        };
        let entries = present(fs::read_dir(&self.root))?.into_iter().flatten().flatten();
        Ok(entries.filter_map(|entry| parse(entry.file_name().to_str()?)).collect())
    }
}
