//! The sandbox's side of a copied workspace. The operator runs these beside the shim.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::{parse_ending, signal};
use crate::api::Ending;
use crate::files::{present, remove_tree};
use crate::git::{Mirror, Worktree};
use crate::slot::SESSION_DIR;
use crate::snapshot;
use crate::store::{Limits, Tree, archive};
use crate::wire::copy::{Errand, LOG, PARCEL, PARTS, Parcel, SEQUENCE, SESSION, Stage, Visit};
use crate::wire::run::{RunDir, SHIM, STATE_DIR, acquired};

/// Shorter than any proxy on the way lets a request stay silent.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);
const ID: &str = "id";
const ENDING: &str = "ending.json";
const PID: &str = "pid";
const DISMISSED: &str = "dismissed";

#[derive(Debug, clap::Args)]
pub struct Errands {
    errand: Errand,
    /// Where this sandbox has its copy of the slot.
    #[arg(long)]
    slot: PathBuf,
}

fn note(slot: &Path, name: &str) -> PathBuf {
    slot.join(STATE_DIR).join(name)
}

/// The shim's first act. The result shows that it lives, for as long as it is held.
pub(super) fn announce(slot: &Path) -> io::Result<[File; 2]> {
    let run_dir = RunDir::of(slot);
    run_dir.prepare()?;
    let only_shim = File::create(note(slot, "shim"))?;
    only_shim.try_lock()?;
    if !note(slot, ID).try_exists()? {
        fs::write(note(slot, ID), fastrand::u64(1..).to_string())?;
    }
    fs::write(note(slot, PID), std::process::id().to_string())?;
    Ok([only_shim, run_dir.stand_by()?])
}

/// The work exists only here until it has been copied back, so not even a request to stop ends this.
pub(super) async fn await_dismissal(slot: &Path, ending: &Ending) {
    while has_arrived(slot) && !note(slot, DISMISSED).exists() {
        // Again and again, in case the disk is full.
        if read_ending(slot).is_none() {
            fs::write(note(slot, ENDING), serde_json::json!(ending).to_string()).ok();
        }
        tokio::time::sleep(POLL).await;
    }
}

fn read_ending(slot: &Path) -> Option<Ending> {
    parse_ending(&fs::read(note(slot, ENDING)).ok()?)
}

fn has_arrived(slot: &Path) -> bool {
    RunDir::of(slot).is_offered()
}

impl Errands {
    pub fn run(&self) -> anyhow::Result<()> {
        match self.errand {
            Errand::Install => self.install(),
            Errand::Look => self.look(Duration::ZERO),
            Errand::Wait => self.look(LONGEST_WAIT),
            Errand::Receive => self.receive(),
            Errand::Send => self.send(),
            Errand::Stop => self.stop(),
            Errand::Dismiss => {
                fs::write(note(&self.slot, DISMISSED), "").map_err(Into::into).and_then(|()| self.stop())
            }
        }
    }

    fn install(&self) -> anyhow::Result<()> {
        let shim = self.slot.join("coppice").join(SHIM);
        PARTS
            .iter()
            .map(|part| self.slot.join(part))
            .chain(shim.parent().map(Into::into))
            .try_for_each(fs::create_dir_all)?;
        // By a rename, since an earlier try may have left one running.
        let staged = shim.with_extension(std::process::id().to_string());
        Ok(fs::copy(std::env::current_exe()?, &staged).and_then(|_| fs::rename(staged, shim))?)
    }

    fn stop(&self) -> anyhow::Result<()> {
        // While it holds its lock, the PID is still the shim's.
        if RunDir::of(&self.slot).has_standby() {
            let pid = Pid::from_raw(fs::read_to_string(note(&self.slot, PID))?.parse()?);
            kill_process(pid.context("the shim has no PID")?, Signal::TERM).ok();
        }
        Ok(())
    }

    fn look(&self, patience: Duration) -> anyhow::Result<()> {
        // A copy that is just arriving must not be taken for none.
        if !has_arrived(&self.slot) {
            drop(self.alone());
        }
        let start = Instant::now();
        let stage = loop {
            match self.stage() {
                Some(Stage::Running) if start.elapsed() < patience => {}
                Some(stage) => break stage,
                None => ensure!(start.elapsed() < LONGEST_WAIT, "the shim has not started"),
            }
            std::thread::sleep(POLL);
        };
        let id = fs::read_to_string(note(&self.slot, ID))?.parse()?;
        Ok(serde_json::to_writer(io::stdout(), &Visit { id, stage })?)
    }

    /// `None` while there is no shim to take a copy.
    fn stage(&self) -> Option<Stage> {
        let is_alive = RunDir::of(&self.slot).has_standby();
        match read_ending(&self.slot) {
            _ if !has_arrived(&self.slot) => is_alive.then_some(Stage::Empty),
            Some(ending) => Some(Stage::Ended(ending)),
            None if is_alive => Some(Stage::Running),
            None => Some(Stage::Ended(Ending::lost())),
        }
    }

    fn worktree(&self) -> anyhow::Result<Worktree> {
        Ok(Worktree::new(self.slot.clone(), Mirror::open(Worktree::mirror_link(&self.slot))?))
    }

    fn parcel(&self) -> anyhow::Result<Parcel> {
        Ok(serde_json::from_slice(&fs::read(self.slot.join(PARCEL))?)?)
    }

    /// Ends any copy that an operator left under way when it died, since nothing else would ever tell that one.
    fn alone(&self) -> io::Result<File> {
        let lock = File::create(note(&self.slot, "errand"))?;
        let copies = [Errand::Receive, Errand::Send].map(|errand| errand.arguments(&self.slot.to_string_lossy()));
        while !acquired(lock.try_lock())? {
            let is_other = |process: &procfs::process::Process| {
                process.pid.cast_unsigned() != std::process::id()
                    && process.cmdline().is_ok_and(|words| copies.iter().any(|copy| words.get(1..) == Some(copy)))
            };
            signal(Signal::KILL, is_other);
            std::thread::sleep(POLL);
        }
        Ok(lock)
    }

    /// The command is offered last, so a copy that breaks off is simply made again.
    fn receive(&self) -> anyhow::Result<()> {
        let _alone = self.alone()?;
        ensure!(!has_arrived(&self.slot), "the sandbox has its copy already");
        present(fs::remove_file(self.slot.join(PARCEL)))?;
        let mounts: Vec<_> =
            procfs::process::Process::myself()?.mountinfo()?.into_iter().map(|mount| mount.mount_point).collect();
        PARTS
            .iter()
            .map(|part| self.slot.join(part))
            .chain([Worktree::mirror_link(&self.slot)])
            .try_for_each(|dir| empty(&dir, &mounts))?;
        archive::unpack(io::stdin().lock(), &self.slot, Limits::WORKSPACE)?;
        let (Parcel { run, seen_at, deviation }, worktree) = (self.parcel()?, self.worktree()?);
        deviation.iter().try_for_each(|deviation| worktree.trust_unchanged(deviation))?;
        worktree.relocate(&seen_at, &self.slot)?;
        Ok(RunDir::of(&self.slot).offer(&run)?)
    }

    fn send(&self) -> anyhow::Result<()> {
        let _alone = self.alone()?;
        let mut tree = Tree::new(Limits::WORKSPACE);
        tree.add_bytes(SEQUENCE, jiff::Timestamp::now().as_microsecond().to_string().into())?;
        // What was work when it came goes back, even if a new rule ignores it.
        let came = self.parcel().ok().and_then(|parcel| parcel.deviation).unwrap_or_default();
        snapshot::capture(&self.worktree()?, &self.slot, &came, &mut tree)?;
        tree.add(SESSION, &self.slot.join(SESSION_DIR))?;
        tree.add(LOG, &note(&self.slot, LOG))?;
        let mut out = io::BufWriter::with_capacity(256 << 10, File::from(rustix::io::dup(io::stdout())?));
        archive::write(&tree, &mut out)?;
        Ok(out.flush()?)
    }
}

/// Other than of the volumes that a profile has mounted below it.
fn empty(dir: &Path, mounts: &[PathBuf]) -> io::Result<()> {
    for entry in present(fs::read_dir(dir))?.into_iter().flatten() {
        let entry = entry?;
        match entry.path() {
            path if mounts.contains(&path) => {}
            path if mounts.iter().any(|mount| mount.starts_with(&path)) => empty(&path, mounts)?,
            path if entry.file_type()?.is_dir() => remove_tree(&path)?,
            path => fs::remove_file(path)?,
        }
    }
    Ok(())
}
