//! Joins blocking readers and writers to streams of bytes.

use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};

pub const CHUNK: usize = 256 << 10;
/// How long the other end may stay silent.
pub const PATIENCE: Duration = Duration::from_mins(2);
/// The same once it has been sent an archive, which it may have to unpack, flush and checkpoint.
pub const UNPACKING_PATIENCE: Duration = Duration::from_mins(20);

pub type Pipe = BoxStream<'static, io::Result<Bytes>>;

/// A failure ends the stream with an error, so that a part is never taken for the whole.
pub fn produce(write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()> + Send + 'static) -> Pipe {
    let (sender, mut chunks) = mpsc::channel(2);
    let mut out = BufWriter::with_capacity(CHUNK, Sender(sender, Handle::current()));
    let written = tokio::task::spawn_blocking(move || write(&mut out).and_then(|()| out.flush()));
    let verdict = written.map(|written| written?).into_stream().try_filter_map(async |()| Ok(None));
    stream::poll_fn(move |context| chunks.poll_recv(context)).map(Ok).chain(verdict).fuse().boxed()
}

struct Sender(mpsc::Sender<Bytes>, Handle);

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.1.block_on(async { timeout(PATIENCE, self.0.send(Bytes::copy_from_slice(bytes))).await })?;
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ends with an error if the next chunk is too long in coming.
pub fn impatient(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Pipe {
    let next = async |mut chunks: Pipe| Ok(timeout(PATIENCE, chunks.try_next()).await??.map(|chunk| (chunk, chunks)));
    stream::try_unfold(chunks.boxed(), next).fuse().boxed()
}

/// Read it from a thread that may block.
pub fn consume(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> impl Read + Send {
    SyncIoBridge::new(StreamReader::new(impatient(chunks)))
}

/// Keeps the error that a stream ended with, which its reader can only report as a broken connection.
#[derive(Clone, Default)]
pub struct Witness(std::sync::Arc<std::sync::OnceLock<String>>);

impl Witness {
    pub fn or(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        self.0.get().cloned().map_or_else(|| error.into(), anyhow::Error::msg)
    }
}

pub fn witnessed(chunks: Pipe) -> (Pipe, Witness) {
    let (witness, seen) =
        (Witness::default(), |witness: Witness| move |error: &io::Error| drop(witness.0.set(error.to_string())));
    (chunks.inspect_err(seen(witness.clone())).boxed(), witness)
}
