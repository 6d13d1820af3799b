//! A real operator process whose provider can be made late, forgetful or absent, by files that the test writes.
//!
//! The process is this test binary, running [`operator`]. The product has no such hooks.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;
use coppice::api::ProviderKind;
use coppice::cluster::pods::Installation;
use coppice::cluster::{Cluster, World};
use coppice::keeper::{Keeper, Scope};
use coppice::operator::Operator;
use coppice::provider::{CreateError, Error, Identity, Local, Pods, Provider, Request, Sandbox, Waker};
use coppice::rules::creation::Guarantees;
use coppice::wire::{copy::Errand, pipe::Pipe};

/// A directory of files, each of which turns one behaviour on.
#[derive(Clone)]
pub struct Script(pub PathBuf);

impl Script {
    pub fn new(dir: &Path) -> Self {
        fs::create_dir_all(dir.join("script")).unwrap();
        Self(dir.join("script"))
    }

    pub fn set(&self, behaviour: &str) {
        fs::write(self.0.join(behaviour), "").unwrap();
    }

    pub fn unset(&self, behaviour: &str) {
        fs::remove_file(self.0.join(behaviour)).unwrap();
    }

    fn has(&self, behaviour: &str) -> bool {
        self.0.join(behaviour).exists()
    }

    /// How often the provider has come to this point.
    pub fn count(&self, point: &str) -> usize {
        fs::read_to_string(self.0.join("log")).unwrap_or_default().lines().filter(|line| *line == point).count()
    }

    #[track_caller]
    pub fn wait_for(&self, point: &str, times: usize) {
        super::until(point, || self.count(point) >= times);
    }

    /// Notes the point, and stays there while `pause-<point>` is set.
    async fn reach(&self, point: &str) {
        fs::File::options()
            .append(true)
            .create(true)
            .open(self.0.join("log"))
            .unwrap()
            .write_all(format!("{point}\n").as_bytes())
            .unwrap();
        while self.has(&format!("pause-{point}")) {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// With `storage` the provider is Local, and otherwise Pod.
    pub fn command(&self, namespace: &str, storage: Option<&Path>, keeper: bool) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "harness::scripted::operator", "--ignored", "--nocapture"]);
        command.env("SCRIPT", &self.0).env("NAMESPACE", namespace).envs(storage.map(|storage| ("STORAGE", storage)));
        command.envs(keeper.then_some(("KEEPER", "1")));
        command
    }
}

struct Scripted {
    real: Box<dyn Provider>,
    script: Script,
}

#[async_trait]
impl Provider for Scripted {
    fn kind(&self) -> ProviderKind {
        self.real.kind()
    }

    fn guarantees(&self) -> Guarantees {
        Guarantees { repeatable: !self.script.has("unrepeatable"), remembers: !self.script.has("forgetful") }
    }

    fn notify(&self, waker: Waker) {
        self.real.notify(waker);
    }

    async fn create(&self, request: &Request) -> Result<Sandbox, CreateError> {
        const TEXT: &str = "The provider is unavailable";
        self.script.reach("call").await;
        match ["stopped", "fail-untyped", "lose-request"].into_iter().find(|behaviour| self.script.has(behaviour)) {
            Some("stopped") => return Err(CreateError::Unavailable(TEXT.into())),
            Some("fail-untyped") => return Err(CreateError::Failed(TEXT.into())),
            Some(_) => return Err(CreateError::Unknown("The request timed out".into())),
            None => {}
        }
        let sandbox = self.real.create(request).await;
        self.script.reach("created").await;
        match sandbox {
            _ if self.script.has("lose-reply") => Err(CreateError::Unknown("The request timed out".into())),
            _ if self.script.has("stop-midway") => Err(CreateError::Failed(TEXT.into())),
            sandbox => sandbox,
        }
    }

    async fn look_up(&self, identity: &Identity) -> Result<Option<Sandbox>, Error> {
        let lagging = self.script.has("lag");
        self.script.reach("look").await;
        if lagging { Ok(None) } else { self.real.look_up(identity).await }
    }

    async fn stop(&self, identity: &Identity) -> Result<(), Error> {
        self.script.reach("stop").await;
        if self.script.has("fail-stop") { Err(Error("it is busy".into())) } else { self.real.stop(identity).await }
    }

    async fn errand(&self, identity: &Identity, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error> {
        self.real.errand(identity, errand, input).await
    }

    async fn release(&self, identity: &Identity) -> Result<(), Error> {
        self.real.release(identity).await
    }

    async fn remove(&self, identity: &Identity) -> Result<(), Error> {
        self.script.reach("remove").await;
        if self.script.has("fail-remove") { Err(Error("it is busy".into())) } else { self.real.remove(identity).await }
    }

    async fn list(&self) -> Result<Vec<Identity>, Error> {
        self.real.list().await
    }
}

#[test]
#[ignore = "not a test: other tests start it as their operator"]
fn operator() {
    let (Some(script), Ok(namespace)) = (std::env::var_os("SCRIPT"), std::env::var("NAMESPACE")) else { return };
    coppice::git::isolate().unwrap();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    super::api::RUNTIME.block_on(async {
        let world =
            World::watch(Cluster::connect(kube::Config::infer().await.unwrap()).unwrap(), vec![namespace]).await;
        let storage = std::env::var_os("STORAGE").map(PathBuf::from);
        let real: Box<dyn Provider> = match &storage {
            Some(storage) => Box::new(Local::new(storage, super::COPPICE.into())),
            None => {
                let (name, image) = ("coppice".into(), "localhost/coppice:e2e".into());
                Box::new(
                    Pods::start(
                        &world,
                        Installation { name, image, image_pull_secrets: vec![], keeper_role: String::new() },
                    )
                    .await,
                )
            }
        };
        let _keeper = match storage.filter(|_| std::env::var_os("KEEPER").is_some()) {
            Some(storage) => {
                fs::create_dir_all(&storage).unwrap();
                Some(Keeper::start(world.clone(), Scope::Local { storage }).await.unwrap())
            }
            None => None,
        };
        let script = Script(script.into());
        let _operator = Operator::start(world, vec![Arc::new(Scripted { real, script: script.clone() })], None);
        script.reach("started").await;
        std::future::pending::<()>().await;
    });
}
