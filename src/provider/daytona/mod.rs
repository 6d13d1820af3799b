//! Sandboxes at Daytona. Each has a copy of its workspace, and runs nothing until its ID is on record.

mod client;
mod toolbox;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use client::{Client, Failure, Pauses, Remote};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use toolbox::Toolbox;

use super::{CreateError, Error, Identity, Progress, Provider, Request, Sandbox, Waker};
use crate::api::{Daytona as Settings, Ending, ProviderKind, Reason, SandboxRef, SecretRef, State, names};
use crate::cluster::{Key, World};
use crate::rules::creation::Guarantees;
use crate::wire::copy::Errand;
use crate::wire::pipe::Pipe;

/// The namespace's UID, so that two clusters with one Daytona account never sweep each other's sandboxes.
const HOME: &str = "coppice.dev/namespace-uid";
const NAMESPACE: &str = "coppice.dev/namespace";
const ATTEMPT: &str = "coppice.dev/attempt";

pub struct Daytona {
    world: Arc<World>,
    installation: String,
    /// Made on first use, since it loads the system's certificates.
    http: tokio::sync::OnceCell<reqwest::Client>,
    pauses: Pauses,
    /// Those that the last listing found, for the ones that have no intent.
    listed: Mutex<HashMap<Identity, (Settings, String)>>,
    toolboxes: Mutex<HashMap<Identity, Toolbox>>,
    /// When each sandbox's lifetime was last renewed.
    renewed: Mutex<HashMap<Identity, Instant>>,
}

impl Daytona {
    pub fn new(world: Arc<World>, installation: String) -> Self {
        Self {
            world,
            installation,
            http: Default::default(),
            pauses: Pauses::default(),
            listed: Mutex::default(),
            toolboxes: Mutex::default(),
            renewed: Mutex::default(),
        }
    }

    async fn secret(
        &self,
        namespace: &str,
        SecretRef { name }: &SecretRef,
    ) -> Result<BTreeMap<String, String>, Failure> {
        let secret = self.world.cluster.get::<Secret>(&Key { namespace: namespace.into(), name: name.clone() }).await;
        let secret = secret.map_err(|error| {
            Failure::NeverSent(format!(
                "The Secret {name} cannot be read, which takes its name in the chart's daytona.secretNames: {error}"
            ))
        })?;
        let data =
            secret.ok_or_else(|| Failure::NeverSent(format!("There is no Secret {name}")))?.data.unwrap_or_default();
        Ok(data.into_iter().map(|(key, value)| (key, crate::cluster::secret_text(&value.0))).collect())
    }

    async fn client(&self, namespace: &str, settings: Settings) -> Result<Client<'_>, Failure> {
        let key = self.secret(namespace, &settings.secret_ref).await?.remove("apiKey").filter(|key| !key.is_empty());
        let key =
            key.ok_or_else(|| Failure::NeverSent(format!("The Secret {} has no apiKey", settings.secret_ref.name)))?;
        let build = async || {
            reqwest::Client::builder().user_agent("coppice").redirect(reqwest::redirect::Policy::none()).build()
        };
        Ok(Client { http: self.http.get_or_try_init(build).await?, pauses: &self.pauses, settings, key })
    }

    /// With the sandbox's ID, if that is known. The settings are those on record, whatever became of the profile.
    async fn client_for(&self, identity: &Identity) -> Result<(Client<'_>, Option<String>), Error> {
        let intent =
            self.world.intents.get(&identity.intent).filter(|intent| intent.run().as_ref() == Some(&identity.run));
        let recorded = intent.and_then(|intent| {
            let status = intent.status.as_ref()?;
            Some((
                status.creation.as_ref()?.daytona.clone()?,
                status.sandbox.as_ref().map(|sandbox| sandbox.id.clone()),
            ))
        });
        let known =
            recorded.or_else(|| self.listed.lock().get(identity).cloned().map(|(settings, id)| (settings, Some(id))));
        let (settings, id) = known.ok_or_else(|| Error("nothing says where this sandbox is".into()))?;
        Ok((self.client(&identity.intent.namespace, settings).await?, id))
    }

    fn labels(&self, identity: &Identity) -> serde_json::Value {
        let Key { namespace, name } = &identity.intent;
        json!({names::INSTALLATION: self.installation, NAMESPACE: namespace, names::INTENT: name, names::RUN: identity.run})
    }

    fn identity(&self, remote: &Remote) -> Option<Identity> {
        let label = |key| remote.labels.as_ref()?.get(key).cloned();
        label(names::INSTALLATION).filter(|installation| *installation == self.installation)?;
        Some(Identity {
            intent: Key { namespace: label(NAMESPACE)?, name: label(names::INTENT)? },
            run: label(names::RUN)?.parse().ok()?,
        })
    }

    async fn home(&self, namespace: &str) -> Result<String, Failure> {
        let found = self.world.cluster.call(Api::<Namespace>::all(self.world.cluster.client()).get(namespace)).await;
        Ok(found
            .map_err(|error| Failure::NeverSent(format!("The namespace cannot be read: {error}")))?
            .uid()
            .unwrap_or_default())
    }

    async fn find(&self, identity: &Identity) -> Result<(Client<'_>, Option<Remote>), Error> {
        let (client, id) = self.client_for(identity).await?;
        let id = match id {
            Some(id) => Some(id),
            None => client
                .search(&self.labels(identity))
                .await?
                .into_iter()
                .find(|remote| self.identity(remote).as_ref() == Some(identity))
                .map(|remote| remote.id),
        };
        let remote =
            futures::future::OptionFuture::from(id.as_ref().map(|id| client.get(id))).await.transpose()?.flatten();
        Ok((client, remote))
    }

    async fn connect(&self, identity: &Identity) -> Result<Toolbox, Error> {
        let (client, remote) = self.find(identity).await?;
        let remote = remote.ok_or_else(gone)?;
        let token = client.toolbox_token(&remote.id).await?;
        let toolbox = Toolbox::connect(client.http.clone(), &client.settings.api_url, &remote, token).await?;
        if !toolbox.has_shim().await? {
            // A sandbox whose lifetime cannot be renewed is never given work.
            client.renew_lifetime(&remote).await?;
            let name = self
                .world
                .intents
                .get(&identity.intent)
                .and_then(|intent| intent.spec.profile.clone())
                .unwrap_or_default();
            let profile = self
                .world
                .profiles
                .get(&identity.intent.beside(&name))
                .ok_or_else(|| Error(format!("the profile {name} is gone")))?;
            let env = match &client.settings.env_secret_ref {
                Some(secret) => self.secret(&identity.intent.namespace, secret).await?,
                None => BTreeMap::new(),
            };
            toolbox.start_shim(&identity.run, profile.spec.setup.clone(), env).await?;
        }
        Ok(toolbox)
    }

    /// The lifetime is a backstop for a cluster that is gone, so it is pushed back for as long as anyone comes for the work.
    async fn renew(&self, identity: &Identity) -> Option<()> {
        let lifetime =
            self.world.intents.get(&identity.intent)?.status.as_ref()?.creation.as_ref()?.daytona.as_ref()?.lifetime;
        self.renewed.lock().get(identity).is_none_or(|last| last.elapsed() >= lifetime.get() / 24).then_some(())?;
        let renewed = async {
            let (client, remote) = self.find(identity).await?;
            Ok::<_, Error>(client.renew_lifetime(&remote.ok_or_else(gone)?).await?)
        };
        renewed
            .await
            .inspect_err(|error| tracing::warn!(intent = %identity.intent, %error, "a lifetime was not renewed"))
            .ok()?;
        self.renewed.lock().insert(identity.clone(), Instant::now()).map(drop)
    }

    /// One that its intent will never look at, such as a late twin of the one on record.
    fn is_superfluous(&self, identity: &Identity, id: &str) -> bool {
        let intent =
            self.world.intents.get(&identity.intent).filter(|intent| intent.run().as_ref() == Some(&identity.run));
        intent.is_some_and(|intent| {
            intent.ending().is_some()
                || intent.status.as_ref().and_then(|status| status.sandbox.as_ref()).is_some_and(|it| it.id != id)
        })
    }

    async fn list_at(&self, namespace: &str, settings: &Settings) -> Result<Vec<(Identity, String)>, Error> {
        let (client, mut found) = (self.client(namespace, settings.clone()).await?, Vec::new());
        for remote in
            client.search(&json!({names::INSTALLATION: self.installation, HOME: self.home(namespace).await?})).await?
        {
            match self.identity(&remote).filter(|identity| identity.intent.namespace == namespace) {
                Some(identity) if self.is_superfluous(&identity, &remote.id) => client.delete(&remote.id).await?,
                identity => found.extend(identity.map(|identity| (identity, remote.id))),
            }
        }
        Ok(found)
    }
}

fn gone() -> Error {
    Error("the sandbox is gone".into())
}

fn describe(remote: Remote) -> Sandbox {
    let pending = |reason, message: &str| Progress::Pending(State::new(reason, message));
    let progress = match &*remote.status {
        "running" => Progress::Running,
        "queued" => pending(Reason::WaitingForCapacity, "Daytona has queued the sandbox. It starts by itself."),
        "pending" | "assigned" | "booting" => pending(Reason::Creating, "The sandbox is being created."),
        "pausing" | "paused" => pending(
            Reason::WaitingForCapacity,
            "Daytona has paused the sandbox, and is being asked to resume it. If this lasts, resume it there.",
        ),
        "deleting" => pending(Reason::Stopping, "Daytona is deleting the sandbox."),
        "deleted" | "lost" => Progress::Ended(Ending::lost()),
        "failed" => {
            let why = remote.error.as_deref().unwrap_or("it gave no cause");
            Progress::Ended(Ending::new(
                Reason::SetupFailed,
                format!("Daytona could not start the sandbox: {why}. Mend that, and create a new intent."),
                None,
            ))
        }
        other => pending(
            Reason::SandboxMisconfigured,
            &format!("Daytona says that the sandbox is {other}. Start it again there, so that its work can come back."),
        ),
    };
    Sandbox { reference: SandboxRef { provider: ProviderKind::Daytona, id: remote.id, log_path: None }, progress }
}

#[async_trait]
impl Provider for Daytona {
    fn kind(&self) -> ProviderKind {
        ProviderKind::Daytona
    }

    /// An attempt keeps its idempotency key, and a sandbox that never showed was never given a command.
    fn guarantees(&self) -> Guarantees {
        Guarantees { repeatable: true, remembers: true }
    }

    fn notify(&self, _: Waker) {}

    async fn create(&self, request: &Request) -> Result<Sandbox, CreateError> {
        let (identity, creation) =
            (request.identity, request.intent.status.as_ref().and_then(|status| status.creation.as_ref()));
        let Some((attempt, settings)) =
            creation.and_then(|creation| Some((creation.attempt, creation.daytona.clone()?)))
        else {
            return Err(CreateError::Failed("The profile has no daytona settings".into()));
        };
        let (client, mut labels) = (self.client(&identity.intent.namespace, settings).await?, self.labels(identity));
        // An intent that lost its status in a restore has lost count of its attempts too.
        if let (_, Some(remote)) = self.find(identity).await.map_err(|error| CreateError::Unavailable(error.0))? {
            return Ok(describe(remote));
        }
        (labels[HOME], labels[ATTEMPT]) =
            (json!(self.home(&identity.intent.namespace).await?), json!(attempt.to_string()));
        Ok(describe(client.create(labels, &format!("{}-{attempt}", identity.run)).await?))
    }

    async fn look_up(&self, identity: &Identity) -> Result<Option<Sandbox>, Error> {
        let (client, remote) = self.find(identity).await?;
        if let Some(remote) = remote.as_ref().filter(|remote| ["failed", "lost"].contains(&&*remote.status)) {
            client.delete(&remote.id).await?;
        }
        // A refusal is no failure of the lookup, without which the sandbox could not even be given up.
        if let Some(remote) = remote.as_ref().filter(|remote| remote.status == "paused")
            && let Err(error) = client.resume(&remote.id).await
        {
            tracing::warn!(intent = %identity.intent, %error, "a sandbox was not resumed");
        }
        match remote.as_ref().map(|remote| &*remote.status) {
            // It gets no errands, and still has its work.
            Some("pausing" | "paused" | "stopping" | "stopped") => drop(self.renew(identity).await),
            None | Some("deleting" | "deleted" | "failed" | "lost") => {
                drop((self.toolboxes.lock().remove(identity), self.renewed.lock().remove(identity)))
            }
            Some(_) => {}
        }
        Ok(remote.map(describe))
    }

    async fn stop(&self, identity: &Identity) -> Result<(), Error> {
        match self.find(identity).await? {
            (client, Some(remote)) if !remote.status.starts_with("delet") => Ok(client.delete(&remote.id).await?),
            _ => Ok(()),
        }
    }

    async fn errand(&self, identity: &Identity, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error> {
        let known = self.toolboxes.lock().get(identity).cloned();
        self.renew(identity).await;
        let toolbox = match known {
            Some(toolbox) => toolbox,
            None => self.connect(identity).await?,
        };
        self.toolboxes.lock().insert(identity.clone(), toolbox.clone());
        // The token may have expired, and the next try gets another.
        toolbox.errand(errand, input).await.inspect_err(|_| drop(self.toolboxes.lock().remove(identity)))
    }

    /// The log went back with the work.
    async fn dismiss(&self, identity: &Identity) -> Result<(), Error> {
        self.stop(identity).await
    }

    /// One that has ended is deleted already.
    async fn remove(&self, identity: &Identity) -> Result<(), Error> {
        self.listed.lock().remove(identity);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Identity>, Error> {
        let (mut asked, mut found) = (Vec::new(), HashMap::new());
        for profile in self.world.profiles.all() {
            let (Some(namespace), Some(settings)) = (profile.namespace(), &profile.spec.daytona) else { continue };
            let account =
                (namespace.clone(), settings.api_url.clone(), settings.region.clone(), settings.secret_ref.clone());
            if !asked.contains(&account) {
                asked.push(account);
                // One tenant's bad key does not stop the sweep for the others.
                let listed = self.list_at(&namespace, settings).await;
                let listed = listed.inspect_err(
                    |error| tracing::warn!(profile = %Key::of(&*profile), %error, "sandboxes cannot be listed"),
                );
                found.extend(listed.into_iter().flatten().map(|(identity, id)| (identity, (settings.clone(), id))));
            }
        }
        *self.listed.lock() = found.clone();
        Ok(found.into_keys().collect())
    }
}
