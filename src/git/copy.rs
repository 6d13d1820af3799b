//! Makes a worktree by copying an untouched one on all cores, which spares inflating and converting each file.
//!
//! `copy_file_range` shares blocks where the file system has reflinks. Nothing is ever hard-linked.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{
    Advice, AtFlags, Mode, OFlags, Timespec, Timestamps, copy_file_range, fadvise, fstat, fstatfs, futimens, mkdirat,
    openat, readlinkat, statat, symlinkat,
};

use super::index::{self, Child, EXECUTABLE, Entry, SUBMODULE, SYMLINK, StatWords};
use super::{Recipe, Result, Worktree, oid, threads_for};
use crate::api::CommitId;

/// With files this large on average, their bytes cost more than their names.
const WORTH_SHARING: u64 = 256 << 10;

/// Fewer small files than this are copied in less time than it takes to wake another thread.
const WORTH_A_THREAD: usize = 32;

/// How many files one checkout has the disk read ahead, over all its threads. Each takes a descriptor.
const READ_AHEAD: usize = 96;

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

    /// `source` is at `commit`. `seen_at` is where sandboxes will see this slot.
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
        let (from, to) = (File::open(source.files())?.into(), File::open(self.files())?.into());
        let threads = match pace {
            Pace::Full if is_slight(&entries) => None,
            Pace::Full => Some(threads_for(entries.len())?),
            Pace::Yielding(_) => {
                let lower = |_| rustix::process::setpriority_process(None, 19).unwrap_or_default();
                Some(rayon::ThreadPoolBuilder::new().start_handler(lower).build().map_err(io::Error::other)?)
            }
        };
        let batch = READ_AHEAD.div_ceil(threads.as_ref().map_or(1, rayon::ThreadPool::current_num_threads));
        let copier = Copier { pace, times, reads_ahead: copies_every_byte(&from)?, batch };
        let copy = || copier.directory(&from, &to, &entries, 0);
        let stats = threads.map_or_else(copy, |threads| threads.install(copy))?;
        index::restat(&mut bytes, stats, commit.object_format());
        fs::write(self.index(), &bytes)?;
        self.save_baseline(commit, &bytes)
    }
}

fn total_size<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> u64 {
    entries.into_iter().filter_map(|entry| entry.stat).map(|stat| u64::from(stat.size)).sum()
}

fn is_slight(entries: &[Entry]) -> bool {
    entries.len() < WORTH_A_THREAD && total_size(entries) < WORTH_SHARING
}

/// Other file systems may share blocks, or copy them on their server, and then nothing needs reading.
fn copies_every_byte(dir: &OwnedFd) -> io::Result<bool> {
    Ok(fstatfs(dir)?.f_type == libc::EXT4_SUPER_MAGIC)
}

enum Source {
    Submodule,
    Link(CString),
    File(OwnedFd, Mode),
}

struct Copier<'a> {
    pace: Pace<'a>,
    times: Timestamps,
    reads_ahead: bool,
    /// How many files a thread opens at once.
    batch: usize,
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
        let batch = |files: &[Child]| self.files(from, to, files);
        let subdir = |subdir: &Child| {
            let open =
                |parent| openat(parent, subdir.name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
            self.directory(&open(from)?, &open(to)?, subdir.entries, depth + subdir.name.len() + 1)
        };
        let (here, below): (io::Result<Vec<_>>, io::Result<Vec<_>>) = if is_slight(entries) {
            (files.chunks(self.batch).map(batch).collect(), subdirs.iter().map(subdir).collect())
        } else {
            let are_large = total_size(files.iter().flat_map(|file| file.entries)) > WORTH_SHARING * files.len() as u64;
            rayon::join(
                || {
                    if are_large {
                        files.par_chunks(1).map(batch).collect()
                    } else {
                        files.chunks(self.batch).map(batch).collect()
                    }
                },
                || subdirs.par_iter().map(subdir).collect(),
            )
        };
        Ok(here?.into_iter().chain(below?).flatten().collect())
    }

    /// Opens them all first, so that the disk has several to read at once if they have left the page cache.
    fn files(&self, from: &OwnedFd, to: &OwnedFd, files: &[Child]) -> io::Result<Vec<(usize, StatWords)>> {
        let sources = files.iter().map(|file| self.open(from, file)).collect::<io::Result<Vec<_>>>()?;
        let copy = |(file, source): (&Child, Source)| Ok((file.entries[0].offset, self.write(source, to, file.name)?));
        files.iter().zip(sources).map(copy).collect()
    }

    fn open(&self, from: &OwnedFd, file: &Child) -> io::Result<Source> {
        Ok(match file.entries[0].mode {
            SUBMODULE => Source::Submodule,
            SYMLINK => Source::Link(readlinkat(from, file.name, Vec::new())?),
            mode => {
                let source =
                    openat(from, file.name, OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
                if self.reads_ahead {
                    fadvise(&source, 0, None, Advice::WillNeed)?;
                }
                Source::File(source, Mode::from_raw_mode(if mode == EXECUTABLE { 0o777 } else { 0o666 }))
            }
        })
    }

    fn write(&self, source: Source, to: &OwnedFd, name: &[u8]) -> io::Result<StatWords> {
        if let Pace::Yielding(wait) = self.pace {
            wait();
        }
        match source {
            Source::Submodule => mkdirat(to, name, Mode::from_raw_mode(0o777))?,
            Source::Link(target) => symlinkat(target, to, name)?,
            Source::File(source, mode) => {
                let copy = openat(to, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, mode)?;
                let (size, mut copied) = (fstat(&source)?.st_size as usize, 0);
                while copied < size {
                    match copy_file_range(&source, None, &copy, None, size - copied)? {
                        0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                        more => copied += more,
                    }
                }
                futimens(&copy, &self.times)?;
                return Ok(StatWords::of(&fstat(&copy)?));
            }
        }
        Ok(StatWords::of(&statat(to, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}
