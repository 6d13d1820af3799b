//! A process in a sandbox, seen as one stream.

use std::io;

use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::ChildStdin;
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::task::AbortOnDropHandle;

use crate::wire::pipe::{CHUNK, Pipe};

pub const MAX_COMPLAINT_BYTES: usize = 1024;

/// Its output, which ends with an error unless the process `succeeded`.
pub fn converse(
    input: Option<(Pipe, ChildStdin)>,
    stdout: impl AsyncRead + Send + 'static,
    mut stderr: impl AsyncRead + Send + Unpin + 'static,
    succeeded: impl Future<Output = bool> + Send + 'static,
) -> Pipe {
    let feeding = AbortOnDropHandle::new(tokio::spawn(async move {
        let Some((input, mut stdin)) = input else { return Ok(()) };
        match tokio::io::copy_buf(&mut StreamReader::new(input), &mut stdin).await {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }));
    let complaint = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut complaint = Vec::new();
        (&mut stderr).take(MAX_COMPLAINT_BYTES as u64).read_to_end(&mut complaint).await.ok();
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.ok();
        complaint
    }));
    let verdict = async move {
        if succeeded.await {
            return Ok(());
        }
        if feeding.is_finished() {
            feeding.await??;
        }
        Err(failure(&complaint.await?))
    };
    ReaderStream::with_capacity(stdout, CHUNK).chain(verdict.into_stream().try_filter_map(async |()| Ok(None))).boxed()
}

pub fn failure(stderr: &[u8]) -> io::Error {
    let said = String::from_utf8_lossy(stderr);
    let said = said.trim().trim_start_matches("error: ");
    io::Error::other(if said.is_empty() {
        "the connection to the sandbox broke".into()
    } else {
        format!("{said:.1000}")
    })
}
