//! The flags that choose a cluster and namespaces, as kubectl has them.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Context;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::DeserializeGuard;
use kube::{Api, Config};

use crate::cluster::{Cluster, Key, Object};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    context: Option<String>,
    /// The namespace [default: the context's; for the operator, all]
    #[arg(short, long, global = true, value_delimiter = ',')]
    pub namespace: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
}

pub struct Session {
    pub cluster: Cluster,
    /// Empty means all.
    pub namespaces: Vec<String>,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Session> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await.context("found no cluster; set KUBECONFIG")?,
        };
        bypass_ambient_proxy(&mut config);
        let namespaces = match self.namespace.as_slice() {
            _ if self.all_namespaces => Vec::new(),
            [] => vec![config.default_namespace.clone()],
            given => given.into(),
        };
        Ok(Session { cluster: Cluster::connect(config)?, namespaces })
    }

    /// Those that chose the cluster, for another command.
    pub fn flags(&self) -> Vec<OsString> {
        let kubeconfig = self.kubeconfig.iter().flat_map(|file| ["--kubeconfig".into(), file.into()]);
        kubeconfig.chain(self.context.iter().flat_map(|context| ["--context".into(), context.into()])).collect()
    }
}

/// As with kubectl, only a kubeconfig's own `proxy-url` applies to a server on loopback.
fn bypass_ambient_proxy(config: &mut Config) {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        let ambient = ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).ok()?.parse().ok());
        config.proxy_url.take_if(|proxy| ambient.contains(&Some(proxy.clone())));
    }
}

impl Session {
    /// Sorted by namespace and name.
    pub async fn list<K: Object>(&self, labels: &str) -> anyhow::Result<Vec<K>> {
        let mut apis: Vec<Api<DeserializeGuard<K>>> =
            self.namespaces.iter().map(|namespace| Api::namespaced(self.cluster.client(), namespace)).collect();
        if apis.is_empty() {
            apis.push(Api::all(self.cluster.client()));
        }
        let mut objects = Vec::new();
        for api in apis {
            let listed = self.cluster.call(api.list(&ListParams::default().labels(labels))).await;
            for object in listed.map_err(explain::<K>)? {
                let key = Key::of(&object);
                objects.extend(object.0.inspect_err(|error| eprintln!("warning: skipping {key}: {error}")));
            }
        }
        objects.sort_by_cached_key(Key::of);
        Ok(objects)
    }

    pub async fn find<K: Object>(&self, name: &str) -> anyhow::Result<Option<K>> {
        anyhow::ensure!(crate::api::names::is_short_name(name), "{name:?} is not a valid name");
        self.cluster.get(&self.key(name)?).await.map_err(explain::<K>)
    }

    pub async fn get<K: Object>(&self, name: &str) -> anyhow::Result<K> {
        self.find(name).await?.with_context(|| {
            format!("there is no {} {name} in the namespace {}", K::kind(&()), self.namespaces.concat())
        })
    }

    pub fn key(&self, name: &str) -> anyhow::Result<Key> {
        let [namespace] = self.namespaces.as_slice() else { anyhow::bail!("name exactly one namespace, with -n") };
        Ok(Key { namespace: namespace.clone(), name: name.into() })
    }
}

/// The API server's own words name any permission that is lacking, but not a kind that it does not know.
pub fn explain<K: Object>(error: crate::cluster::Error) -> anyhow::Error {
    if error.code() == Some(404) && !error.to_string().starts_with("namespaces") {
        anyhow::anyhow!("the cluster has no {}; see `coppice doctor`", K::plural(&()))
    } else {
        error.into()
    }
}
