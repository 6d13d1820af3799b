//! A tree as one stream, for sending: a tar archive in a zstd frame with a checksum.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use k8s_openapi::ByteString;
use tar::{EntryType, Header};

use super::tree::Kind;
use super::unpack::{Unpacker, write_file};
use super::{Error, Limits, Result, Tree};

/// What may be read in search of the next entry. The tar crate holds a long name in memory, however long it is.
const MAX_HEADER_BYTES: u64 = 64 << 10;

pub fn write(tree: &Tree, out: impl Write) -> Result<()> {
    let mut frame = zstd::Encoder::new(out, 1)?;
    frame.include_checksum(true)?;
    let mut tar = tar::Builder::new(BufWriter::with_capacity(128 << 10, &mut frame));
    for (path, item) in &tree.items {
        let mut header = Header::new_gnu();
        header.set_size(item.kind.size());
        match &item.kind {
            Kind::Directory { mode } => {
                header.set_entry_type(EntryType::Directory);
                header.set_mode(*mode);
                tar.append_data(&mut header, path, io::empty())?;
            }
            Kind::Link { target } => {
                header.set_entry_type(EntryType::Symlink);
                header.set_mode(0o777);
                // The tar crate tidies a short target, and git would see that as a change.
                if header.set_link_name_literal(&target.0).is_ok() {
                    tar.append_data(&mut header, path, io::empty())?;
                } else {
                    tar.append_link(&mut header, path, OsStr::from_bytes(&target.0))?;
                }
            }
            Kind::File { mode, modified, .. } => {
                header.set_mode(*mode);
                header.set_mtime(modified.cast_unsigned());
                tar.append_data(&mut header, path, item.open()?)?;
            }
        }
    }
    tar.into_inner()?.flush()?;
    Ok(frame.finish()?.flush()?)
}

/// Succeeds only if the whole stream arrived intact. `root` must have no links in it.
pub fn unpack(stream: impl Read, root: &Path, limits: Limits) -> Result<()> {
    let mut frame = zstd::Decoder::new(stream)?.single_frame();
    frame.window_log_max(23)?;
    let allowance = std::cell::Cell::new(MAX_HEADER_BYTES);
    let mut tar = tar::Archive::new(Metered { stream: frame, allowance: &allowance });
    let mut unpacker = Unpacker::new(root, limits)?;
    for entry in tar.entries()? {
        let entry = entry?;
        let (header, path) = (entry.header(), entry.path()?.into_owned());
        let kind = match header.entry_type() {
            EntryType::Directory => Kind::Directory { mode: header.mode()? },
            EntryType::Symlink => Kind::Link { target: ByteString(entry.link_name_bytes().unwrap_or_default().into()) },
            EntryType::Regular => {
                Kind::File { mode: header.mode()?, size: entry.size(), modified: header.mtime()?.cast_signed() }
            }
            other => return Err(Error::Refused(format!("it has an entry of the kind {other:?}"))),
        };
        allowance.set(kind.size());
        write_file(&unpacker.admit(&path, &kind)?, &kind, entry)?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // The checksum is at the very end.
    io::copy(&mut tar.into_inner(), &mut io::sink())?;
    unpacker.finish()
}

struct Metered<'a, R> {
    stream: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance.set(left.ok_or_else(|| Error::Refused("it has an overlong header".into()))?);
        Ok(read)
    }
}
