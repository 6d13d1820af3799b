//! Reads an index without copying it, and rewrites its stat data in place.
//!
//! Git2 takes longer to load a large index than a whole verdict may take. The format is gitformat-index(5).

use std::borrow::Cow;

use git2::ObjectFormat;
use sha1::Digest;

use super::{Error, Result};

pub const TREE: u32 = 0o040_000;
pub const FILE: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
pub const SYMLINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;

const STAT_WORDS: usize = 10;
const MODE_WORD: usize = 6;

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub path: Cow<'a, [u8]>,
    pub mode: u32,
    pub id: &'a [u8],
    /// Absent for an entry that comes from a tree.
    pub stat: Option<Stat>,
    pub conflicted: bool,
    pub skip_worktree: bool,
    /// The stage and `assume-unchanged`, then `skip-worktree` and `intent-to-add`.
    pub flags: (u16, u16),
    /// Where it starts in the file.
    pub offset: usize,
}

/// A process can set every time of a file but its ctime, so an edit cannot hide behind this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    pub ctime: (u32, u32),
    inode: u32,
    pub size: u32,
}

impl Stat {
    pub fn of(file: &rustix::fs::Stat) -> Self {
        Self {
            ctime: (file.st_ctime as u32, file.st_ctime_nsec as u32),
            inode: file.st_ino as u32,
            size: file.st_size as u32,
        }
    }
}

pub fn id_width(format: ObjectFormat) -> usize {
    if format == ObjectFormat::Sha256 { 32 } else { 20 }
}

/// The entries, sorted by path. The bytes may be anything.
pub fn parse(bytes: &[u8], format: ObjectFormat) -> Result<Vec<Entry<'_>>> {
    // No entry is shorter, and memory that stays untouched costs nothing.
    let mut entries = Vec::with_capacity(bytes.len() / 64);
    scan(bytes, format, |entry| entries.push(entry)).map(|()| entries)
}

/// Shows `visit` each entry in turn. After an error, what it saw means nothing.
pub fn scan<'a>(bytes: &'a [u8], format: ObjectFormat, visit: impl FnMut(Entry<'a>)) -> Result<()> {
    let mut reader = Reader { bytes, at: 0 };
    let damaged = || Error::Suspect("the index is damaged".into());
    let is_sorted = reader.entries(id_width(format), visit).ok_or_else(damaged)?;
    while reader.at + id_width(format) < bytes.len() {
        match reader.extension().ok_or_else(damaged)? {
            b"link" => return Err(Error::Suspect("the index is split, which Coppice cannot read".into())),
            b"sdir" => return Err(Error::Suspect("the index is sparse, which Coppice cannot read".into())),
            [b'A'..=b'Z', ..] => {}
            _ => return Err(damaged()),
        }
    }
    (is_sorted && reader.at + id_width(format) == bytes.len()).ok_or_else(damaged)
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..self.at.checked_add(length)?)?;
        self.at += length;
        Some(taken)
    }

    fn word(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(*self.take(4)?.first_chunk()?))
    }

    fn flags(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(*self.take(2)?.first_chunk()?))
    }

    fn until_nul(&mut self) -> Option<&'a [u8]> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.bytes.get(self.at..)?).ok()?.to_bytes();
        self.at += text.len() + 1;
        Some(text)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0usize;
        loop {
            let byte = *self.take(1)?.first()?;
            value = value.checked_add(usize::from(byte & 0x7f))?;
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    fn extension(&mut self) -> Option<&'a [u8]> {
        let (name, length) = (self.take(4)?, self.word()?);
        self.take(length as usize).map(|_| name)
    }

    /// Says whether they were in order.
    fn entries(&mut self, id_width: usize, mut visit: impl FnMut(Entry<'a>)) -> Option<bool> {
        let (version, count) =
            (self.take(4).filter(|magic| magic == b"DIRC").and_then(|_| self.word())?, self.word()? as usize);
        (2..=4).contains(&version).then_some(())?;
        let (mut previous, mut is_sorted) = (Cow::Borrowed(&[][..]), true);
        for _ in 0..count {
            let (offset, mut words) = (self.at, [0; STAT_WORDS]);
            for word in &mut words {
                *word = self.word()?;
            }
            let (id, flags) = (self.take(id_width)?, self.flags()?);
            let extended = if flags & 0x4000 == 0 { 0 } else { self.flags()? };
            let path = if version == 4 {
                let shared = previous
                    .get(..previous.len().checked_sub(self.varint()?)?)
                    .filter(|shared| shared.len() <= 4096)?;
                Cow::Owned([shared, self.until_nul()?].concat())
            } else {
                let path = self.until_nul()?;
                self.at = offset + (self.at - offset).next_multiple_of(8);
                Cow::Borrowed(path)
            };
            let stat = Some(Stat { ctime: (words[0], words[1]), inode: words[5], size: words[9] });
            let (conflicted, skip_worktree) = (flags & 0x3000 != 0, extended & 0x4000 != 0);
            let flags = (flags & 0xb000, extended & 0x6000);
            is_sorted &= previous <= path;
            previous = path.clone();
            visit(Entry { path, mode: words[MODE_WORD], id, stat, conflicted, skip_worktree, flags, offset });
        }
        Some(is_sorted)
    }
}

/// An entry for git2 whose file git will have to read.
pub fn unstatted(path: &[u8], mode: u32, id: git2::Oid, (flags, flags_extended): (u16, u16)) -> git2::IndexEntry {
    let (never, path) = (git2::IndexTime::new(0, 0), path.into());
    git2::IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        uid: 0,
        gid: 0,
        file_size: 0,
        path,
        mode,
        id,
        flags,
        flags_extended,
    }
}

/// A file's stat data as an entry has it, the mode aside.
pub struct StatWords([u32; STAT_WORDS]);

impl StatWords {
    pub fn of(file: &rustix::fs::Stat) -> Self {
        let times = [file.st_ctime as u32, file.st_ctime_nsec as u32, file.st_mtime as u32, file.st_mtime_nsec as u32];
        let [ctime, ctime_nsec, mtime, mtime_nsec] = times;
        Self([
            ctime,
            ctime_nsec,
            mtime,
            mtime_nsec,
            file.st_dev as u32,
            file.st_ino as u32,
            0,
            file.st_uid,
            file.st_gid,
            file.st_size as u32,
        ])
    }
}

/// Makes a parsed index describe other copies of its files. Each comes with its entry's offset.
pub fn restat(bytes: &mut [u8], files: impl IntoIterator<Item = (usize, StatWords)>, format: ObjectFormat) {
    for (offset, StatWords(words)) in files {
        for (at, word) in words.iter().enumerate().filter(|(at, _)| *at != MODE_WORD) {
            bytes[offset + at * 4..][..4].copy_from_slice(&word.to_be_bytes());
        }
    }
    let (content, checksum) = bytes.split_at_mut(bytes.len() - id_width(format));
    if format == ObjectFormat::Sha256 {
        checksum.copy_from_slice(&sha2::Sha256::digest(content));
    } else {
        checksum.copy_from_slice(&sha1::Sha1::digest(content));
    }
}

/// One name in a directory: a file with its entry, or a directory with all entries below it.
pub struct Child<'a, 'b> {
    pub name: &'a [u8],
    pub is_dir: bool,
    pub entries: &'a [Entry<'b>],
}

/// Splits the sorted entries of one directory, whose paths all start with the same `depth` bytes.
pub fn children<'a, 'b>(mut entries: &'a [Entry<'b>], depth: usize) -> impl Iterator<Item = Child<'a, 'b>> {
    std::iter::from_fn(move || {
        let rest = &entries.first()?.path[depth..];
        let slash = rest.iter().position(|&byte| byte == b'/');
        let count =
            slash.map_or(1, |slash| entries.partition_point(|entry| entry.path[depth..].starts_with(&rest[..=slash])));
        Some(Child {
            name: &rest[..slash.unwrap_or(rest.len())],
            is_dir: slash.is_some(),
            entries: entries.split_off(..count)?,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_git2_writes_and_survives_any_damage() {
        let dir = tempfile::tempdir().unwrap();
        let paths = ["a", "a.b/c", "dir/long-name-one", "dir/long-name-two"];
        for version in [2, 4] {
            let file = dir.path().join(version.to_string());
            let mut index = git2::Index::open(&file).unwrap();
            index.set_version(version).unwrap();
            for path in paths {
                let (time, id) = (git2::IndexTime::new(1, 2), git2::Oid::from_bytes(&[7; 20]).unwrap());
                #[rustfmt::skip]
                let entry = git2::IndexEntry {
                    ctime: time, mtime: time, dev: 0, ino: 3, mode: FILE, uid: 0, gid: 0, file_size: 4, id,
                    flags: 0, flags_extended: 0, path: path.into(),
                };
                index.add(&entry).unwrap();
            }
            index.write().unwrap();

            let bytes = std::fs::read(file).unwrap();
            let entries = parse(&bytes, ObjectFormat::Sha1).unwrap();
            assert!(entries.iter().map(|entry| &*entry.path).eq(paths.map(str::as_bytes)));
            assert!(
                entries
                    .iter()
                    .all(|entry| entry.stat == Some(Stat { ctime: (1, 2), inode: 3, size: 4 }) && entry.id == [7; 20])
            );
            let names: Vec<_> = children(&entries, 0).map(|child| (child.name, child.entries.len())).collect();
            assert_eq!(names, [(&b"a"[..], 1), (b"a.b", 1), (b"dir", 2)]);

            for at in 0..bytes.len() {
                parse(&bytes[..at], ObjectFormat::Sha1).unwrap_err();
                let mut flipped = bytes.clone();
                flipped[at] ^= 0xff;
                drop(parse(&flipped, ObjectFormat::Sha1));
            }
        }
    }
}
