//! Where bytes enter and leave a volume: a Unix socket in local mode, and otherwise a port on the Pod's loopback.

mod copies;
mod rescues;
mod sessions;
mod stream;
mod workspaces;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;

use super::shard::{Shard, ShardKey};
use super::{Halt, Keeper};
use crate::api::{WorkspaceRepository, names};
use crate::cluster::{Key, repository_of};
use crate::wire::endpoint::{self, PORT};

pub async fn serve(keeper: &Arc<Keeper>) -> io::Result<()> {
    let shard = Router::new()
        .route("/rescues", get(rescues::list))
        .route("/rescues/{name}", get(rescues::export).delete(rescues::delete))
        .route("/workspaces/{name}/diff", get(workspaces::diff))
        .route("/workspaces/{name}/export", get(workspaces::export))
        .route("/workspaces/{name}/copy", get(copies::hand_out).put(copies::take_back).delete(copies::withdraw))
        .route("/logs/{name}", get(copies::log))
        .route("/sessions", get(sessions::list))
        .route("/sessions/{name}", get(sessions::export).put(sessions::import).delete(sessions::delete));
    let router = Router::new().nest("/v1/{namespace}/{repository}/{shard}", shard).with_state(keeper.clone());
    match keeper.socket() {
        Some(socket) => tokio::spawn(axum::serve(endpoint::listen(&socket)?, router).into_future()),
        None => tokio::spawn(
            axum::serve(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, PORT)).await?, router).into_future(),
        ),
    };
    Ok(())
}

#[derive(Deserialize)]
struct Target {
    namespace: String,
    repository: String,
    shard: u16,
    #[serde(default)]
    name: String,
}

impl Target {
    fn key(&self, name: &str) -> Key {
        Key { namespace: self.namespace.clone(), name: name.into() }
    }

    /// Only a shard that has reported, so a request can neither make a volume nor name a path.
    fn open(&self, keeper: &Arc<Keeper>) -> Result<Arc<Shard>, Failure> {
        let repository = self.key(&self.repository);
        let report = keeper.world.reports.get(&self.key(&names::keeper(&self.repository, self.shard)));
        if report.and_then(|report| repository_of(&*report)).as_ref() != Some(&repository) {
            return Err(Failure::absent(format!("there is no shard {} of {repository}", self.shard)));
        }
        if self.name.starts_with('.') || self.name.contains(['/', '\0']) {
            return Err(Failure::absent(format!("{:?} is not a name", self.name)));
        }
        Ok(keeper.shard(&ShardKey { repository, index: self.shard })?)
    }

    fn repository(&self, keeper: &Keeper) -> Result<Arc<WorkspaceRepository>, Failure> {
        let repository = keeper.world.repositories.get(&self.key(&self.repository));
        repository.ok_or_else(|| Failure::absent(format!("there is no repository {}; apply it again", self.repository)))
    }
}

struct Failure(StatusCode, String);

impl Failure {
    fn absent(why: String) -> Self {
        Self(StatusCode::NOT_FOUND, why)
    }

    fn refused(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::CONFLICT, why.to_string())
    }
}

impl<E: Into<Halt>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.into().to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
