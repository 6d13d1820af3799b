//! The keeper's endpoint, through which bytes enter and leave a volume: its requests, and a client.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use axum::body::Body;
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::time::timeout;

use super::pipe::{PATIENCE, Pipe, UNPACKING_PATIENCE};
use crate::api::{BranchName, names};
use crate::cluster::report::Report;
use crate::cluster::{self, Cluster, Key};
use crate::files::present;
use crate::slot::ListedSession;

/// On the keeper's loopback only, so that reaching it takes `pods/portforward`.
pub const PORT: u16 = 7447;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RescueInfo {
    pub name: String,
    pub workspace: String,
    pub namespace: String,
    pub repository: String,
    pub shard: u16,
    pub branch: Option<BranchName>,
    pub since: Timestamp,
    /// A whole slot whose workspace vanished without being deleted. Applying the workspace again takes it over.
    pub orphaned: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the keeper's socket {0}: {1}. Start the operator on this machine, as this user")]
    Socket(PathBuf, io::Error),
    #[error(
        "cannot forward a port to the keeper Pod {0}: {1}. It must be running, and you need `create` on pods/portforward"
    )]
    PortForward(Key, cluster::Error),
    #[error("the connection to the keeper broke")]
    Http(#[from] hyper::Error),
    #[error("the keeper does not answer")]
    Silent,
    #[error("{0}")]
    Refused(String),
    /// Refused for good.
    #[error("{0}")]
    Gone(String),
}

impl Error {
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::PortForward(_, error) if error.to_string().contains("403"))
    }
}

/// One shard's keeper.
#[derive(Clone)]
pub struct Endpoint {
    pub cluster: Cluster,
    pub repository: Key,
    pub shard: u16,
    pub socket: Option<PathBuf>,
}

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        (&self.repository, self.shard) == (&other.repository, other.shard)
    }
}

impl Endpoint {
    /// From a keeper's report.
    pub fn of(cluster: &Cluster, report: &Lease) -> Option<Self> {
        let Report { shard, socket, .. } = Report::from_lease(report)?;
        Some(Self { cluster: cluster.clone(), repository: cluster::repository_of(report)?, shard, socket })
    }

    pub async fn rescues(&self) -> Result<Vec<RescueInfo>, Error> {
        self.list("rescues").await
    }

    pub async fn sessions(&self) -> Result<Vec<ListedSession>, Error> {
        self.list("sessions").await
    }

    async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let json = self.read(path).await?;
        serde_json::from_slice(&json)
            .map_err(|error| Error::Refused(format!("the keeper's answer is not understood: {error}")))
    }

    pub async fn read(&self, path: &str) -> Result<bytes::Bytes, Error> {
        collect(self.request(Method::GET, path, None).await?).await
    }

    /// `path` is below the shard's own.
    pub async fn get(&self, path: &str) -> Result<Pipe, Error> {
        Ok(self.request(Method::GET, path, None).await?.into_data_stream().map_err(io::Error::other).boxed())
    }

    pub async fn put(&self, path: &str, body: Pipe) -> Result<(), Error> {
        self.request(Method::PUT, path, Some(body)).await.map(drop)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.request(Method::DELETE, path, None).await.map(drop)
    }

    async fn request(&self, method: Method, path: &str, body: Option<Pipe>) -> Result<Incoming, Error> {
        let uri = format!("/v1/{}/{}/{path}", self.repository, self.shard);
        let patience = if body.is_some() { UNPACKING_PATIENCE } else { PATIENCE };
        let (progress, mut progressed) = watch::channel(());
        let report = progress.clone();
        let body =
            body.map_or_else(Body::empty, |body| Body::from_stream(body.inspect(move |_| report.send_replace(()))));
        let request = Request::builder().method(method).uri(uri).header("host", "keeper").body(body);
        let request = request.map_err(|error| Error::Refused(error.to_string()))?;
        let response = tokio::select! {
            response = self.exchange(request) => response?,
            () = async { while timeout(patience, progressed.changed()).await.is_ok() {} } => return Err(Error::Silent),
        };
        let refusal = match response.status() {
            StatusCode::OK => return Ok(response.into_body()),
            StatusCode::GONE => Error::Gone,
            _ => Error::Refused,
        };
        Err(refusal(String::from_utf8_lossy(&collect(response.into_body()).await?).into()))
    }

    async fn exchange(&self, request: Request<Body>) -> Result<hyper::Response<Incoming>, Error> {
        let Some(socket) = &self.socket else { return Ok(send(self.forward().await?, request).await?) };
        Ok(send(connect(socket).await.map_err(|error| Error::Socket(socket.clone(), error))?, request).await?)
    }

    async fn forward(&self) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>, Error> {
        let pod = self.repository.beside(&names::keeper_pod(&self.repository.name, self.shard));
        let api = self.cluster.api::<Pod>(&pod.namespace);
        let forwarded = self.cluster.call(api.portforward(&pod.name, &[PORT])).await;
        let stream = forwarded.map_err(|error| Error::PortForward(pod, error))?.take_stream(PORT);
        stream.ok_or_else(|| Error::Refused("the port was not forwarded".into()))
    }
}

async fn collect(body: Incoming) -> Result<bytes::Bytes, Error> {
    Ok(timeout(PATIENCE, body.collect()).await.map_err(|_| Error::Silent)??.to_bytes())
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Body>,
) -> hyper::Result<hyper::Response<Incoming>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

pub fn listen(socket: &Path) -> io::Result<UnixListener> {
    present(std::fs::remove_file(socket))?;
    let (_dir, short) = shortcut(socket)?;
    let listener = UnixListener::bind(short)?;
    std::fs::set_permissions(socket, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

async fn connect(socket: &Path) -> io::Result<UnixStream> {
    let (_dir, short) = shortcut(socket)?;
    UnixStream::connect(short).await
}

/// A socket's address holds only 108 bytes, so it goes through a descriptor of its directory.
fn shortcut(socket: &Path) -> io::Result<(File, PathBuf)> {
    let dir = File::open(socket.parent().unwrap_or(socket))?;
    let short =
        Path::new("/proc/self/fd").join(dir.as_raw_fd().to_string()).join(socket.file_name().unwrap_or_default());
    Ok((dir, short))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_keeper_that_falls_silent_is_given_up_on() {
        // More than a socket holds, so the client is reading the body by the time that it is written.
        let half_an_answer =
            |status| format!("HTTP/1.1 {status}\r\ncontent-length: 8000000\r\n\r\n") + &" ".repeat(4_000_000);
        let dir = tempfile::tempdir().unwrap();
        let socket = dir.path().join("socket");
        let listener = listen(&socket).unwrap();
        let cluster = Cluster::connect(kube::Config::new("http://unused.invalid".parse().unwrap())).unwrap();
        let repository = Key { namespace: "team".into(), name: "app".into() };
        let keeper = Endpoint { cluster, repository, shard: 0, socket: Some(socket) };

        for (said, is_upload) in
            [(String::new(), false), (String::new(), true), (half_an_answer(200), false), (half_an_answer(500), false)]
        {
            let fall_silent = async {
                let mut connection = listener.accept().await.unwrap().0;
                connection.read_u8().await.unwrap();
                connection.write_all(said.as_bytes()).await.unwrap();
                tokio::time::pause();
                tokio::time::sleep(100 * PATIENCE).await;
            };
            let ask = async {
                if is_upload {
                    keeper.put("copy", futures::stream::pending().boxed()).await
                } else {
                    keeper.read("rescues").await.map(drop)
                }
            };
            tokio::select! {
                () = fall_silent => panic!("still waiting after {said:.12}"),
                outcome = ask => assert_matches!(outcome, Err(Error::Silent)),
            }
            tokio::time::resume();
        }
    }
}
