//! Bodies that blocking code writes or reads. A peer that falls silent is given up on, since it holds locks.

use std::io;

use axum::body::Body;

use super::{Failure, Halt};
use crate::store;
use crate::wire::pipe;

pub fn send(write: impl FnOnce(&mut (dyn io::Write + Send)) -> Result<(), Halt> + Send + 'static) -> Body {
    Body::from_stream(pipe::produce(|out| {
        write(out).inspect_err(|error| tracing::warn!(%error, "a transfer failed")).map_err(io::Error::other)
    }))
}

/// Reads in a task of its own, since the connection is served by the caller's.
pub async fn receive(
    body: Body,
    read: impl FnOnce(&mut dyn io::Read) -> store::Result<()> + Send + 'static,
) -> Result<(), Failure> {
    let mut body = pipe::consume(futures::TryStreamExt::map_err(body.into_data_stream(), io::Error::other));
    match tokio::task::spawn_blocking(move || read(&mut body)).await.map_err(io::Error::from)? {
        Err(store::Error::Refused(why)) => Err(Failure::refused(why)),
        other => Ok(other?),
    }
}
