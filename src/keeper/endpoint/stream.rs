//! Bodies that blocking code writes or reads. A peer that falls silent is given up on, since it holds locks.

use std::io;

use axum::body::Body;
use futures::{StreamExt, TryStreamExt};

use super::Failure;
use crate::store;
use crate::wire::pipe;

/// A failure before the first byte is told in words. A later one can only break the body off.
pub async fn send(
    write: impl FnOnce(&mut (dyn io::Write + Send)) -> io::Result<()> + Send + 'static,
) -> Result<Body, Failure> {
    let mut chunks = pipe::produce(|out| write(out).inspect_err(|error| tracing::warn!(%error, "a transfer failed")));
    let first = chunks.try_next().await.map_err(Failure::refused)?;
    Ok(Body::from_stream(futures::stream::iter(first.map(Ok)).chain(chunks)))
}

/// Reads in a task of its own, since the connection is served by the caller's.
pub async fn receive(
    body: Body,
    read: impl FnOnce(&mut dyn io::Read) -> store::Result<()> + Send + 'static,
) -> Result<(), Failure> {
    let mut body = pipe::consume(body.into_data_stream().map_err(io::Error::other));
    match tokio::task::spawn_blocking(move || read(&mut body)).await.map_err(io::Error::from)? {
        Err(store::Error::Refused(why)) => Err(Failure::refused(why)),
        other => Ok(other?),
    }
}
