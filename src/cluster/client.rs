//! API calls with a time limit, a cap on how many are under way, and no hidden retries.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, Preconditions};
use kube::client::ConfigExt;
use kube::{Api, Client, Config, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tower::{BoxError, ServiceBuilder};

use super::Key;
use super::events::Events;

const TIME_LIMIT: Duration = Duration::from_secs(15);
const CALLS_AT_ONCE: usize = 16;

/// A namespaced kind.
pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("cannot reach the API server: {0}")]
    Transport(Box<kube::Error>),
    #[error("the API server did not answer in {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("the cache is behind the API server")]
    Behind,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::Transport(_) | Self::TimedOut | Self::Behind => None,
        }
    }

    /// The object changed or went away since it was read, which the next pass will see.
    pub fn is_stale(&self) -> bool {
        matches!(self.code(), Some(404 | 409)) || matches!(self, Self::Behind)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Transport(other.into()),
        }
    }
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    calls: Arc<Semaphore>,
    pub(super) events: Events,
}

/// kube's own client leaves Nagle's algorithm on, which costs the first request of each connection 40 ms.
fn without_delay(config: Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

impl Cluster {
    pub fn connect(mut config: Config) -> Result<Self> {
        // After a hidden retry, a refusal would no longer show that nothing was done.
        config.default_retry = false;
        let client = if config.proxy_url.is_some() { Client::try_from(config) } else { without_delay(config) }?;
        let calls = Arc::new(Semaphore::new(CALLS_AT_ONCE));
        let turns = calls.clone();
        Ok(Self {
            events: Events::start(client.clone(), move || turns.available_permits() < CALLS_AT_ONCE),
            client,
            calls,
        })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn api<K: Object>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client(), namespace)
    }

    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let _turn = self.calls.acquire().await;
        Ok(tokio::time::timeout(TIME_LIMIT, request).await.map_err(|_| Error::TimedOut)??)
    }

    /// Lets the calls under way finish, and allows no more. Says whether that happened in good time.
    pub async fn fall_silent(&self) -> bool {
        let all = tokio::time::timeout(Duration::from_secs(3), self.calls.acquire_many(CALLS_AT_ONCE as u32)).await;
        all.map(|all| all.map(tokio::sync::SemaphorePermit::forget)).is_ok()
    }

    /// Reads past every cache.
    pub async fn get<K: Object>(&self, key: &Key) -> Result<Option<K>> {
        self.call(self.api(&key.namespace).get_opt(&key.name)).await
    }

    /// Comes before acting on an object's absence or deletion in any way but a compare-and-swap. A cache can be behind,
    /// and can even go back to an earlier object of the same name.
    pub async fn confirm<K: Object>(&self, key: &Key, cached: Option<&K>) -> Result<()> {
        let fate = |meta: &kube::api::ObjectMeta| (meta.uid.clone(), meta.deletion_timestamp.is_some());
        let live = self.call(self.api::<K>(&key.namespace).get_metadata_opt(&key.name)).await?;
        if live.map(|live| fate(&live.metadata)) == cached.map(|cached| fate(cached.meta())) {
            Ok(())
        } else {
            Err(Error::Behind)
        }
    }

    /// Deletes this object and never a successor of the same name.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<()> {
        self.delete_if(object, None).await
    }

    /// Deletes this object unless it has changed since it was read.
    pub async fn delete_unchanged<K: Object>(&self, object: &K) -> Result<()> {
        self.delete_if(object, object.meta().resource_version.clone()).await
    }

    pub async fn delete_all<K: Object>(&self, namespace: &str, labels: &str) -> Result<()> {
        let (api, chosen) = (self.api::<K>(namespace), kube::api::ListParams::default().labels(labels));
        self.call(api.delete_collection(&DeleteParams::background(), &chosen)).await.map(drop)
    }

    async fn delete_if<K: Object>(&self, object: &K, resource_version: Option<String>) -> Result<()> {
        let key = Key::of(object);
        let params = DeleteParams::background()
            .preconditions(Preconditions { uid: object.meta().uid.clone(), resource_version });
        match self.call(self.api::<K>(&key.namespace).delete(&key.name, &params)).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}
