//! Runs the shim's program in a Pod's main container, as `kubectl exec` would.

use std::io;

use futures::{SinkExt, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::AttachParams;
use kube::client::Connection;
use kube::core::{Request, Status};
use tokio::time::{sleep, timeout};

use super::manifest::shim_path;
use crate::cluster::pods::SANDBOX;
use crate::cluster::{Cluster, Key};
use crate::provider::{Error, process};
use crate::wire::pipe::{CHUNK, PATIENCE, Pipe};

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
        feed(cluster.call(cluster.client().connect(request.map_err(io::Error::other)?)).await?, input).await?;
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
async fn feed(connection: Connection, mut input: Pipe) -> io::Result<()> {
    let (mut sink, mut messages) = connection.into_stream().split();
    let feeding = async {
        // Where the process has ended early, its own words say why.
        while let Some(chunk) = input.try_next().await?
            && timeout(PATIENCE, sink.send([&[STDIN], &chunk[..]].concat().into())).await?.is_ok()
        {}
        sleep(PATIENCE).await;
        Err(io::ErrorKind::TimedOut.into())
    };
    let verdict = async {
        let mut complaint = Vec::new();
        while let Some(Ok(message)) = messages.next().await {
            match &message.into_data()[..] {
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
