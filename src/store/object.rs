//! One object: compressed, then encrypted, and streamed in either direction in bounded memory.

use std::io::{self, Read, Write};

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode, WriteMultipart};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::cipher::{Opener, Sealer};
use super::{Error, Result, Store};
use crate::fault;

/// S3's smallest. It allows 10,000 parts.
const PART: usize = 5 << 20;
const PARTS_AT_ONCE: usize = 3;

impl Store {
    /// Never replaces an object. `bytes` is about how many `fill` writes; without it the object goes in one request.
    pub(super) fn create(
        &self,
        path: &Path,
        binding: &str,
        bytes: Option<u64>,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let part = bytes.map_or(usize::MAX, |bytes| PART.max((bytes / 9000) as usize));
        let mut upload = Upload { store: self, path, part, pending: Vec::new(), parts: None };
        fault::point();
        let written: Result<()> = (|| {
            let mut plain = zstd::Encoder::new(Sealer::new(&mut upload, &self.keys, binding)?, 1)?;
            fill(&mut plain)?;
            Ok(plain.finish()?.finish().map(drop)?)
        })();
        self.runtime.block_on(async {
            match (written, upload.parts) {
                (Ok(()), Some(parts)) => Ok(parts.finish().await.map(drop)?),
                (Ok(()), None) => {
                    Ok(self.uploads.put_opts(path, upload.pending.into(), PutMode::Create.into()).await.map(drop)?)
                }
                (Err(error), Some(parts)) => {
                    parts.abort().await.ok();
                    Err(error)
                }
                (Err(error), None) => Err(error),
            }
        })?;
        fault::point();
        Ok(())
    }

    pub(super) fn open(&self, path: &Path, binding: &str) -> Result<impl Read + use<>> {
        let object = match self.runtime.block_on(self.objects.get(path)) {
            Err(object_store::Error::NotFound { .. }) => return Err(Error::Damaged("it is missing".into())),
            other => other?,
        };
        let bytes = StreamReader::new(object.into_stream().map_err(|error| io::Error::from(Error::from(error))));
        let sealed = SyncIoBridge::new_with_handle(bytes, self.runtime.clone());
        Ok(zstd::Decoder::new(Opener::new(sealed, &self.keys, binding)?)?)
    }
}

/// Turns into a multipart upload once it outgrows one part.
struct Upload<'a> {
    store: &'a Store,
    path: &'a Path,
    part: usize,
    pending: Vec<u8>,
    parts: Option<WriteMultipart>,
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.parts.is_some() || self.pending.len() > self.part {
            self.store.runtime.block_on(async {
                let parts = match &mut self.parts {
                    Some(parts) => parts,
                    none => {
                        let upload = self.store.uploads.put_multipart(self.path).await?;
                        none.insert(WriteMultipart::new_with_chunk_size(upload, self.part))
                    }
                };
                parts.wait_for_capacity(PARTS_AT_ONCE).await?;
                parts.put(std::mem::take(&mut self.pending).into());
                Result::Ok(())
            })?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
