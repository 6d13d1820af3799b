//! A shard's way to its store: which one it is, whether it can be used now, and who is writing what.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::task::block_in_place;

use super::Halt;
use super::shard::Shard;
use crate::api::{Reason, RepositorySpec, SessionIdentity, State, names};
use crate::git::{MirrorRefs, present};
use crate::slot::write_durably;
use crate::store::{self, Keys, Location, Manifest, Series, Store, Tree};

/// What a series is of. It is in each manifest, so that a new volume can tell.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    /// Written and removed again, to see that the store takes writes.
    Probe,
    Mirror {
        id: String,
        refs: MirrorRefs,
    },
    /// Under the name that its rescue will have, which carries the series on.
    Slot {
        name: String,
        id: String,
    },
    Rescue {
        name: String,
    },
    Session {
        identity: Box<SessionIdentity>,
        sandbox: Option<String>,
        origin: Origin,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Import,
    /// With the digest of what was last imported.
    Volume(Option<String>),
}

pub const MIRROR: [&str; 2] = ["mirror", ""];

pub fn of_slot(rescue_name: &str) -> [&str; 2] {
    ["slot", rescue_name]
}

pub fn of_session(name: &str) -> [&str; 2] {
    ["session", name]
}

impl Subject {
    pub fn of(manifest: &Manifest) -> store::Result<Self> {
        Self::deserialize(&manifest.about).map_err(|error| store::Error::Damaged(error.to_string()))
    }
}

pub struct Target {
    pub store: Store,
    pub location: Location,
}

impl Target {
    pub fn open(shard: &Shard, location: Location) -> Result<Self, State> {
        let owner = [&*shard.key.repository.namespace, &shard.key.repository.name, &shard.key.index.to_string()];
        let store = block_in_place(|| location.open(&owner)).map_err(|why| {
            State::new(
                Reason::SecretInvalid,
                format!("The backup's store cannot be used: {why}. Correct it; no restart is needed."),
            )
        })?;
        Ok(Self { store, location })
    }

    /// Changes when the store does, and so has everything saved again.
    pub fn id(&self) -> String {
        names::digest([&self.location.url, self.location.secret.get("AWS_ENDPOINT_URL").unwrap_or(&String::new())])
    }

    /// Hold the series' lock.
    pub fn save(&self, series: &Series, tree: &Tree, subject: &Subject) -> store::Result<Manifest> {
        let identity = if let Subject::Session { identity, .. } = subject { identity.digest() } else { String::new() };
        block_in_place(|| series.checkpoint(tree, &identity, serde_json::json!(subject)))
    }
}

#[derive(Clone)]
pub struct Standing {
    pub url: String,
    /// For the repository's `BackedUp`.
    pub state: State,
    /// Set once this volume has all that the store has. Nothing is written there before.
    pub target: Option<Arc<Target>>,
}

pub fn pending() -> State {
    State::new(Reason::BackupPending, "The backup is being brought up to date. Nothing needs doing.")
}

#[derive(Default)]
pub struct Vault {
    pub standing: watch::Sender<Option<Standing>>,
    /// Held for a whole round of the shard's backup.
    pub round: Mutex<()>,
    /// The store, and the mirror as it was last saved there.
    pub mirror_saved: parking_lot::Mutex<Option<String>>,
    on_volume: tokio::sync::OnceCell<Arc<Target>>,
    writers: parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>,
}

impl Vault {
    /// `None` without `spec.backup`.
    pub fn backup(&self, spec: &RepositorySpec) -> Result<Option<Arc<Target>>, State> {
        let Some(backup) = &spec.backup else { return Ok(None) };
        match self.standing.borrow().clone().filter(|standing| standing.url == backup.url) {
            Some(Standing { target: Some(target), state, .. }) if state.reason != Reason::StoreUnavailable => {
                Ok(Some(target))
            }
            Some(Standing { state, .. }) => Err(state),
            None => Err(pending()),
        }
    }

    /// Why a workspace that is not on the volume may yet appear there by itself, if it may.
    pub fn recovering(&self, spec: &RepositorySpec) -> Option<State> {
        self.backup(spec).err().filter(|state| matches!(state.reason, Reason::BackupPending | Reason::Recovering))
    }

    /// Gives a keeper that has just started a moment to reach its store.
    pub async fn backup_soon(&self, spec: &RepositorySpec) -> Result<Option<Arc<Target>>, State> {
        let mut changes = self.standing.subscribe();
        let settled = async { while self.recovering(spec).is_some() && changes.changed().await.is_ok() {} };
        tokio::time::timeout(Duration::from_secs(10), settled).await.ok();
        self.backup(spec)
    }

    pub async fn lock(&self, series: [&str; 2]) -> OwnedMutexGuard<()> {
        self.writer(&names::digest(series)).lock_owned().await
    }

    pub fn writer(&self, series_id: &str) -> Arc<Mutex<()>> {
        let mut writers = self.writers.lock();
        writers.retain(|_, writer| writer.strong_count() > 0);
        let writer = writers.get(series_id).and_then(Weak::upgrade).unwrap_or_default();
        writers.insert(series_id.into(), Arc::downgrade(&writer));
        writer
    }
}

impl Shard {
    /// The backup, or else a directory and a key on the volume.
    pub async fn session_store(&self, spec: &RepositorySpec) -> Result<Arc<Target>, Halt> {
        match self.vault.backup_soon(spec).await? {
            Some(backup) => Ok(backup),
            None => self.store_on_volume().await,
        }
    }

    pub async fn store_on_volume(&self) -> Result<Arc<Target>, Halt> {
        let open = async || {
            let (dir, key_file) = (self.volume.root().join("checkpoints"), self.volume.root().join("checkpoints.key"));
            if present(key_file.metadata())?.is_none() {
                write_durably(&key_file, Keys::generate()?.as_bytes())?;
            }
            let unusable = || std::io::Error::other("checkpoints.key is damaged");
            let keys = Keys::parse(&fs::read_to_string(key_file)?, "").ok_or_else(unusable)?;
            let url = reqwest::Url::from_file_path(dir)
                .map_err(|()| std::io::Error::other("the volume's path is relative"))?;
            Ok::<_, Halt>(Arc::new(Target::open(self, Location { url: url.into(), secret: Default::default(), keys })?))
        };
        self.vault.on_volume.get_or_try_init(open).await.cloned()
    }
}

impl From<store::Error> for Halt {
    fn from(error: store::Error) -> Self {
        let (reason, message) = match error {
            store::Error::Io(error) => return error.into(),
            store::Error::Unavailable(_) | store::Error::Conflict => (
                Reason::StoreUnavailable,
                format!(
                    "The store cannot be used: {error}. Everything is still on the volume, and Coppice keeps trying; check spec.backup and its Secret."
                ),
            ),
            store::Error::WrongKey => (
                Reason::BackupUnreadable,
                format!("The backup cannot be read: {error}. Put that key in the Secret, as key or among oldKeys."),
            ),
            store::Error::Damaged(_) => (
                Reason::BackupUnreadable,
                format!(
                    "The backup cannot be read: {error}. Put the store's objects back, or give spec.backup a new prefix."
                ),
            ),
            store::Error::Refused(_) => (
                Reason::CheckpointRefused,
                format!("No checkpoint was made: {error}. The files are still on the volume; remove some in a run."),
            ),
        };
        State::new(reason, message).into()
    }
}
