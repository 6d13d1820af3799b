//! Makes a worktree by copying an untouched one on all cores, which spares inflating and converting each file.
//!
//! `copy_file_range` shares blocks where the file system has reflinks. Nothing is ever hard-linked.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{
    AtFlags, Mode, OFlags, Timespec, Timestamps, copy_file_range, fstat, futimens, mkdirat, openat, readlinkat, statat,
    symlinkat,
};

use super::bale::Bale;
use super::index::{self, Child, EXECUTABLE, Entry, SUBMODULE, SYMLINK, StatWords};
use super::{Recipe, Result, Worktree, oid, threads_for};
use crate::api::CommitId;

/// With files this large on average, their bytes cost more than their names.
const WORTH_SHARING: u64 = 256 << 10;

/// Fewer small files than this are copied in less time than it takes to wake another thread.
const WORTH_A_THREAD: usize = 32;

/// How urgent a checkout is.
#[derive(Clone, Copy)]
pub enum Pace<'a> {
    /// Someone is waiting.
    Full,
    /// At the lowest priority. The function is called between files, and returns when there is time for more.
    Yielding(&'a (dyn Fn() + Sync)),
}

/// What a checkout takes of a volume.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub bytes: u64,
    pub inodes: u64,
}

impl Worktree {
    /// Of an untouched worktree at `commit` and its submodules, directories aside.
    pub fn footprint(&self, commit: &CommitId) -> Result<Footprint> {
        let submodules =
            self.placements()?.into_iter().map(|placement| (placement.commit.clone(), self.placed(placement)));
        let mut footprint = Footprint::default();
        for (commit, worktree) in submodules.chain([(commit.clone(), self.clone())]) {
            let bytes = fs::read(worktree.index())?;
            footprint.bytes += 2 * bytes.len() as u64;
            for entry in
                index::parse(&bytes, oid(&commit)?.object_format())?.iter().filter(|entry| !entry.skip_worktree)
            {
                footprint.bytes += entry.stat.map_or(0, |stat| u64::from(stat.size).next_multiple_of(4096));
                footprint.inodes += 1;
            }
        }
        Ok(footprint)
    }

    /// `source` is at `commit`, and loses its bale if the copy fails. `seen_at` is where sandboxes will see this slot.
    pub fn copy_from(
        &self,
        source: &Worktree,
        commit: &CommitId,
        recipe: &Recipe,
        seen_at: &Path,
        pace: Pace,
    ) -> Result<()> {
        self.lay_out(commit, recipe, seen_at)?;
        let (commit, mut bytes) = (oid(commit)?, fs::read(source.index())?);
        let mut entries = index::parse(&bytes, commit.object_format())?;
        entries.retain(|entry| !entry.skip_worktree);
        // Git reads again every file that is as young as the index, at each `git status`.
        let before = Timespec { tv_sec: jiff::Timestamp::now().as_second() - 2, tv_nsec: 0 };
        let times = Timestamps { last_access: before, last_modification: before };
        let copier = Copier { pace, times, bale: Bale::if_quicker(source, &entries) };
        let (from, to) = (File::open(source.files())?.into(), File::open(self.files())?.into());
        let copy = || copier.directory(&from, &to, &entries, 0);
        let stats = match pace {
            Pace::Full if is_slight(&entries) => copy(),
            Pace::Full => threads_for(entries.len())?.install(copy),
            Pace::Yielding(_) => lowly_threads()?.install(copy),
        };
        // Whether the bale is damaged or the disk is full, the next try is better off without it.
        let stats = stats.inspect_err(|_| fs::remove_file(source.bale()).unwrap_or_default())?;
        index::restat(&mut bytes, stats, commit.object_format());
        fs::write(self.index(), &bytes)?;
        self.save_baseline(commit, &bytes)
    }
}

pub(super) fn lowly_threads() -> io::Result<rayon::ThreadPool> {
    let lower = |_| rustix::process::setpriority_process(None, 19).unwrap_or_default();
    rayon::ThreadPoolBuilder::new().start_handler(lower).build().map_err(io::Error::other)
}

fn total_size<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> u64 {
    entries.into_iter().filter_map(|entry| entry.stat).map(|stat| u64::from(stat.size)).sum()
}

pub(super) fn is_slight(entries: &[Entry]) -> bool {
    entries.len() < WORTH_A_THREAD && total_size(entries) < WORTH_SHARING
}

struct Copier<'a> {
    pace: Pace<'a>,
    times: Timestamps,
    bale: Option<Bale>,
}

impl Copier<'_> {
    /// As a rule one thread fills one directory, since the kernel locks a directory to add to it.
    fn directory(
        &self,
        from: &OwnedFd,
        to: &OwnedFd,
        entries: &[Entry],
        depth: usize,
    ) -> io::Result<Vec<(usize, StatWords)>> {
        let (subdirs, files): (Vec<_>, Vec<_>) = index::children(entries, depth).partition(|child| child.is_dir);
        for subdir in &subdirs {
            mkdirat(to, subdir.name, Mode::from_raw_mode(0o777))?;
        }
        let file = |file: &Child| Ok((file.entries[0].offset, self.file(from, to, file.name, &file.entries[0])?));
        let subdir = |subdir: &Child| {
            let open =
                |parent| openat(parent, subdir.name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
            self.directory(&open(from)?, &open(to)?, subdir.entries, depth + subdir.name.len() + 1)
        };
        let (here, below): (io::Result<Vec<_>>, io::Result<Vec<_>>) = if is_slight(entries) {
            (files.iter().map(file).collect(), subdirs.iter().map(subdir).collect())
        } else {
            let are_large = total_size(files.iter().flat_map(|file| file.entries)) > WORTH_SHARING * files.len() as u64;
            rayon::join(
                || if are_large { files.par_iter().map(file).collect() } else { files.iter().map(file).collect() },
                || subdirs.par_iter().map(subdir).collect(),
            )
        };
        Ok(here?.into_iter().chain(below?.into_iter().flatten()).collect())
    }

    fn file(&self, from: &OwnedFd, to: &OwnedFd, name: &[u8], entry: &Entry) -> io::Result<StatWords> {
        if let Pace::Yielding(wait) = self.pace {
            wait();
        }
        match entry.mode {
            SUBMODULE => mkdirat(to, name, Mode::from_raw_mode(0o777))?,
            SYMLINK => symlinkat(readlinkat(from, name, Vec::new())?, to, name)?,
            mode => {
                let mode = Mode::from_raw_mode(if mode == EXECUTABLE { 0o777 } else { 0o666 });
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut copy = File::from(openat(to, name, flags, mode)?);
                match self.bale.as_ref().map_or(Ok(None), |bale| bale.frame(entry))? {
                    Some(frame) => frame.unpack(&mut copy)?,
                    None => copy_bytes(from, name, &copy)?,
                }
                futimens(&copy, &self.times)?;
                return Ok(StatWords::of(&fstat(&copy)?));
            }
        }
        Ok(StatWords::of(&statat(to, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}

fn copy_bytes(dir: &OwnedFd, name: &[u8], to: &File) -> io::Result<()> {
    let source = openat(dir, name, OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    let (size, mut copied) = (fstat(&source)?.st_size as usize, 0);
    while copied < size {
        match copy_file_range(&source, None, to, None, size - copied)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            more => copied += more,
        }
    }
    Ok(())
}
