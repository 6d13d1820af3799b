//! A bale holds the files of an untouched worktree again, compressed, in one file.
//!
//! Once a large tree has left the page cache, copying it takes a seek for each file. For source code, its bale is a fifth
//! of the bytes, all in a row. It is only a shortcut: a tree that is still cached is copied, as is a file that it lacks.
//!
//! The format is one zstd frame for each file, the rows in order of their keys, their number, and their SHA-256.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, IoSliceMut, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::{ReadWriteFlags, preadv2};
use sha2::{Digest, Sha256};
use zstd::stream::read::{Decoder, Encoder};
use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use super::copy::{is_slight, lowly_threads};
use super::index::{self, EXECUTABLE, Entry, FILE};
use super::{Result, Worktree, oid, path_from};
use crate::api::CommitId;
use crate::files::present;

/// A file that takes more is worth a seek of its own.
const LARGEST_FRAME: u64 = 1 << 20;
/// A bale is made again once it knows nothing of one file in this many.
const STALE_SHARE: usize = 8;

/// A key, where the frame starts, and its length. That is zero for a file that was left out on purpose.
type Row = [[u8; 8]; 6];

thread_local! {
    /// Making one takes longer than unpacking a small file.
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::default();
}

/// Names one state of one file. Its blob would not, since attributes and Git LFS make different files of it.
fn key(entry: &Entry) -> [u8; 32] {
    let (seconds, nanos) = entry.stat.map_or_default(|stat| stat.ctime);
    let changed = [seconds, nanos].map(u32::to_le_bytes);
    Sha256::new()
        .chain_update(entry.id)
        .chain_update(changed.as_flattened())
        .chain_update(&entry.path)
        .finalize()
        .into()
}

pub struct Bale {
    file: File,
    rows: Vec<Row>,
}

/// One file's bytes, still compressed.
pub struct Frame {
    bytes: Vec<u8>,
    size: u32,
}

/// Going by a sample, three quarters of the files are in the page cache. The sample is random because asking reads them.
fn is_cached(root: &Path, entries: &[Entry]) -> bool {
    let has = |entry: &Entry| {
        let file =
            rustix::fs::open(root.join(path_from(&entry.path)), OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
        file.and_then(|file| preadv2(file, &mut [IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT)).is_ok()
    };
    let sample = fastrand::choose_multiple(entries.iter().filter(|entry| is_file(entry)), 24);
    sample.iter().filter(|entry| has(entry)).count() * 4 >= sample.len() * 3
}

fn is_file(entry: &Entry) -> bool {
    [FILE, EXECUTABLE].contains(&entry.mode)
}

impl Bale {
    /// `None` unless the worktree has one that is quicker to read than its `entries` are.
    pub fn if_quicker(worktree: &Worktree, entries: &[Entry]) -> Option<Self> {
        let path = worktree.bale();
        (path.exists() && !is_cached(&worktree.files(), entries)).then(|| Self::open(&path))?
    }

    /// `None` unless there is one that can be used.
    fn open(path: &Path) -> Option<Self> {
        let (file, mut tail) = (File::open(path).ok()?, [[0; 8]; 5]);
        let end = file.metadata().ok()?.len().checked_sub(size_of_val(&tail) as u64)?;
        file.read_exact_at(tail.as_flattened_mut(), end).ok()?;
        let [count, digest @ ..] = tail;
        let count = u64::from_le_bytes(count);
        let start = end.checked_sub(count.checked_mul(size_of::<Row>() as u64)?)?;
        let mut rows = vec![Row::default(); count as usize];
        let table = rows.as_flattened_mut().as_flattened_mut();
        file.read_exact_at(table, start).ok()?;
        (Sha256::digest(table)[..] == *digest.as_flattened()).then_some(Self { file, rows })
    }

    fn row(&self, entry: &Entry) -> Option<&Row> {
        let key = key(entry);
        Some(&self.rows[self.rows.binary_search_by(|row| row[..4].as_flattened().cmp(&key)).ok()?])
    }

    pub fn frame(&self, entry: &Entry) -> io::Result<Option<Frame>> {
        let Some(&[.., start, length]) = self.row(entry) else { return Ok(None) };
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        self.file.read_exact_at(&mut bytes, u64::from_le_bytes(start))?;
        Ok((!bytes.is_empty()).then_some(Frame { bytes, size: entry.stat.map_or(0, |stat| stat.size) }))
    }
}

impl Frame {
    pub fn unpack(&self, to: &mut File) -> io::Result<()> {
        CONTEXT.with_borrow_mut(|context| {
            let capacity = (self.size as usize).clamp(8 << 10, 256 << 10);
            io::copy(&mut BufReader::with_capacity(capacity, Decoder::with_context(&*self.bytes, context)), to)
                .map(drop)
        })
    }
}

impl Worktree {
    /// Gives this untouched worktree at `commit` a bale, if it would gain by a new one. `go_on` is asked between files.
    /// Says false if that had it give up.
    pub fn renew_bale(&self, commit: &CommitId, go_on: &(dyn Fn() -> bool + Sync)) -> Result<bool> {
        let bytes = fs::read(self.index())?;
        let mut files = index::parse(&bytes, oid(commit)?.object_format())?;
        files.retain(|entry| !entry.skip_worktree && is_file(entry));
        let is_fresh =
            |bale: Bale| files.iter().filter(|file| bale.row(file).is_none()).count() * STALE_SHARE <= files.len();
        // Other file systems may share a copy's blocks, or copy them on their server, and then nothing is read.
        let reads_to_copy = rustix::fs::statfs(self.files()).map_err(io::Error::from)?.f_type == libc::EXT4_SUPER_MAGIC;
        if !reads_to_copy || is_slight(&files) || Bale::open(&self.bale()).is_some_and(is_fresh) {
            return Ok(true);
        }
        let staged = self.bale().with_added_extension("new");
        let written = lowly_threads()?.install(|| write(&staged, &self.files(), &files, go_on));
        let placed = written.and_then(|is_whole| is_whole.then(|| fs::rename(&staged, self.bale())).transpose());
        present(fs::remove_file(staged))?;
        Ok(placed?.is_some())
    }
}

fn write(path: &Path, root: &Path, files: &[Entry], go_on: &dyn Fn() -> bool) -> io::Result<bool> {
    let (mut out, mut context) = (BufWriter::with_capacity(1 << 20, File::create(path)?), CCtx::create());
    let (mut rows, mut start) = (Vec::new(), 0u64);
    for file in files {
        if !go_on() {
            return Ok(false);
        }
        let frame = compress(File::open(root.join(path_from(&file.path)))?, &mut context)?;
        out.write_all(&frame)?;
        rows.push([&key(file)[..], &start.to_le_bytes(), &(frame.len() as u64).to_le_bytes()].concat());
        start += frame.len() as u64;
    }
    rows.sort_unstable();
    let table = rows.concat();
    out.write_all(&[&table[..], &(rows.len() as u64).to_le_bytes(), &Sha256::digest(&table)].concat())?;
    out.flush().map(|()| true)
}

/// Empty where it would take too much.
fn compress(file: File, context: &mut CCtx<'static>) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let mut encoder = Encoder::with_context(BufReader::with_capacity(128 << 10, file), context);
    encoder.set_parameter(CParameter::CompressionLevel(1))?;
    encoder.set_pledged_src_size(Some(size))?;
    encoder.include_checksum(true)?;
    let mut frame = Vec::new();
    let length = encoder.take(LARGEST_FRAME + 1).read_to_end(&mut frame)?;
    Ok(if length as u64 > LARGEST_FRAME { Vec::new() } else { frame })
}
