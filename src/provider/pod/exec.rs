//! Runs the shim's program in a Pod's main container, as `kubectl exec` would.

use std::io;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::AttachParams;
use kube::core::{Request, Status};
use tokio::time::{sleep, timeout};

use super::manifest::shim_path;
use crate::cluster::pods::SANDBOX;
use crate::cluster::{Cluster, Key};
use crate::provider::{Error, process};
use crate::wire::pipe::{CHUNK, PATIENCE, Pipe, UNPACKING_PATIENCE};

/// The first byte of each message names its channel.
const STDIN: u8 = 0;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

/// Returns the program's output. One that is given input has none.
pub async fn shim(cluster: &Cluster, pod: &Pod, arguments: &[String], input: Option<Pipe>) -> Result<Pipe, Error> {
    let main = pod.spec.iter().flat_map(|spec| &spec.containers).next().map_or(SANDBOX, |main| &main.name);
    let params = AttachParams::default().container(main).stdin(input.is_some()).max_stdout_buf_size(CHUNK);
    let (key, command) = (Key::of(pod), [&[shim_path()], arguments].concat());
    if let Some(input) = input {
        let request = Request::new(Pod::url_path(&(), Some(&key.namespace))).exec(&key.name, command, &params);
        let connection = cluster.call(cluster.client().connect(request.map_err(io::Error::other)?)).await?;
        let (sink, messages) = connection.into_stream().split();
        feed(sink, messages.map_ok(Into::into), input).await?;
        return Ok(futures::stream::empty().boxed());
    }
    let mut process = cluster.call(cluster.api::<Pod>(&key.namespace).exec(&key.name, command, &params)).await?;
    let (Some(stdout), Some(stderr), Some(status)) = (process.stdout(), process.stderr(), process.take_status()) else {
        return Err(Error("the Pod gave no output".into()));
    };
    let succeeded = async move {
        let _connection = process;
        status.await.is_some_and(|status| status.status.as_deref() == Some("Success"))
    };
    Ok(process::converse(None, stdout, stderr, succeeded))
}

/// kube would cut the input into messages of 4 KiB, and each one costs every hop on the way to the Pod.
async fn feed<Message: From<Vec<u8>>, E>(
    mut sink: impl Sink<Message> + Unpin,
    mut messages: impl Stream<Item = Result<Bytes, E>> + Unpin,
    mut input: Pipe,
) -> io::Result<()> {
    let feeding = async {
        // Where the process has ended early, its own words say why.
        while let Some(chunk) = input.try_next().await?
            && timeout(PATIENCE, sink.send([&[STDIN], &chunk[..]].concat().into())).await?.is_ok()
        {}
        sleep(UNPACKING_PATIENCE).await;
        Err(io::ErrorKind::TimedOut.into())
    };
    let verdict = async {
        let mut complaint = Vec::new();
        while let Some(Ok(message)) = messages.next().await {
            match &message[..] {
                [STDERR, text @ ..] if complaint.len() < process::MAX_COMPLAINT_BYTES => complaint.extend(text),
                [STATUS, json @ ..] if serde_json::from_slice(json).is_ok_and(|status: Status| status.is_success()) => {
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(process::failure(&complaint))
    };
    tokio::select! {
        failure = feeding => failure,
        verdict = verdict => verdict,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_unpacking_is_waited_for_and_an_endless_one_is_not() {
        for (takes, succeeds) in [(3 * PATIENCE, true), (100 * PATIENCE, false)] {
            let answer = futures::stream::once(async {
                sleep(takes).await;
                io::Result::Ok([&[STATUS][..], br#"{"status":"Success"}"#].concat().into())
            });
            let input = futures::stream::iter([Ok("archive".into())]).boxed();
            assert_eq!(feed(Vec::<Vec<u8>>::new(), answer.boxed(), input).await.is_ok(), succeeds);
        }
    }
}
