//! A shard's way to its store: which one it is, whether it can be used now, and who is writing what.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedRwLockWriteGuard, RwLock, Semaphore, watch};
use tokio::task::block_in_place;

use super::Halt;
use super::shard::Shard;
use super::subject::Subject;
use crate::api::{Reason, RepositorySpec, State, names};
use crate::files::{present, write_durably};
use crate::store::{self, Keys, Ledger, Location, Manifest, Store, Tree};

pub struct Target {
    pub store: Arc<Store>,
    pub location: Location,
    /// Changes when the backup does, and so has everything saved again.
    pub id: String,
}

/// Bounds memory, and keeps each upload fast enough to finish.
static SAVES_AT_ONCE: Semaphore = Semaphore::const_new(4);

pub fn open(shard: &Shard, location: &Location, ledger: Option<Ledger>) -> Result<Arc<Store>, State> {
    let owner = [&*shard.key.repository.namespace, &shard.key.repository.name, &shard.key.index.to_string()];
    block_in_place(|| location.open(&owner, ledger)).map(Arc::new).map_err(|why| {
        State::new(
            Reason::SecretInvalid,
            format!("The backup's store cannot be used: {why}. Correct it; no restart is needed."),
        )
    })
}

impl Target {
    /// Hold the series' lock.
    pub async fn save(&self, series: [&str; 2], tree: &Tree, subject: &Subject) -> store::Result<Manifest> {
        let identity = if let Subject::Session { identity, .. } = subject { identity.digest() } else { String::new() };
        let _turn = SAVES_AT_ONCE.acquire().await;
        block_in_place(|| self.store.series(&series).checkpoint(tree, &identity, serde_json::json!(subject)))
    }
}

#[derive(Clone)]
pub struct Standing {
    pub url: String,
    /// For the repository's `BackedUp`.
    pub state: State,
    /// Set once this volume has taken in what the store has. Nothing is written there before.
    pub target: Option<Arc<Target>>,
    /// The store took the last write.
    pub is_reachable: bool,
}

pub fn pending() -> State {
    State::new(Reason::BackupPending, "The backup is being brought up to date. Nothing needs doing.")
}

pub fn backup_ahead() -> State {
    let message = "The backup has later work than this volume, which may be an older copy; both are left as they are. \
                   To go on from the backup, start from an empty volume. To go on from this volume, give spec.backup a \
                   new prefix.";
    State::new(Reason::BackupAhead, message)
}

/// What one round leaves for the next.
#[derive(Default)]
pub struct Round {
    pub last_probe: Option<tokio::time::Instant>,
    /// The mirror's checkpoint that was last taken in.
    pub absorbed: Option<(String, u64)>,
    /// Whoever still has one of these may be writing under an old key.
    pub retired: Vec<Weak<Target>>,
}

#[derive(Default)]
pub struct Vault {
    pub standing: watch::Sender<Option<Standing>>,
    /// Held for a whole round of the shard's backup.
    pub round: Mutex<Round>,
    /// The series that could not be brought back, by ID, each with why. They are left as they are.
    pub unrecovered: parking_lot::Mutex<BTreeMap<String, State>>,
    /// The store, and the mirror as it was last saved there.
    pub mirror_saved: parking_lot::Mutex<Option<String>>,
    on_volume: tokio::sync::OnceCell<Arc<Target>>,
    locks: parking_lot::Mutex<HashMap<String, Weak<RwLock<()>>>>,
}

impl Vault {
    pub fn standing(&self, spec: &RepositorySpec) -> Option<Standing> {
        let url = &spec.backup.as_ref()?.url;
        let known = self.standing.borrow().clone().filter(|standing| standing.url == *url);
        Some(known.unwrap_or(Standing { url: url.clone(), state: pending(), target: None, is_reachable: false }))
    }

    /// `None` without `spec.backup`.
    pub fn backup(&self, spec: &RepositorySpec) -> Result<Option<Arc<Target>>, State> {
        self.standing(spec)
            .map(|standing| standing.target.filter(|_| standing.is_reachable).ok_or(standing.state))
            .transpose()
    }

    /// Why a workspace that is not on the volume may yet appear there by itself, if it may.
    pub fn recovering(&self, spec: &RepositorySpec) -> Option<State> {
        self.backup(spec).err().filter(|state| matches!(state.reason, Reason::BackupPending | Reason::Recovering))
    }

    /// Refuses while the backup may have a series that the volume lacks, which a new one would then replace.
    pub fn require_known(&self, spec: &RepositorySpec, series: [&str; 2]) -> Result<(), State> {
        match self.standing(spec) {
            Some(Standing { target: None, state, .. }) => Err(state),
            Some(_) => self.why_unrecovered(series).map_or(Ok(()), Err),
            None => Ok(()),
        }
    }

    pub fn why_unrecovered(&self, series: [&str; 2]) -> Option<State> {
        self.unrecovered.lock().get(&names::digest(series)).cloned()
    }

    /// Gives a keeper that has just started a moment to reach its store.
    pub async fn backup_soon(&self, spec: &RepositorySpec) -> Result<Option<Arc<Target>>, State> {
        let mut changes = self.standing.subscribe();
        let settled = async { while self.recovering(spec).is_some() && changes.changed().await.is_ok() {} };
        tokio::time::timeout(Duration::from_secs(10), settled).await.ok();
        self.backup(spec)
    }

    /// Whoever reads or changes a session holds this too, with or without a backup.
    pub async fn lock(&self, series: [&str; 2]) -> OwnedRwLockWriteGuard<()> {
        self.lock_by_id(&names::digest(series)).await
    }

    pub async fn lock_by_id(&self, series: &str) -> OwnedRwLockWriteGuard<()> {
        self.lock_named(series).write_owned().await
    }

    pub fn try_lock(&self, series: [&str; 2]) -> Option<OwnedRwLockWriteGuard<()>> {
        self.lock_named(&names::digest(series)).try_write_owned().ok()
    }

    /// Guards a rescue's files. Exports and uploads read; slimming and deleting write.
    pub fn rescue_lock(&self, rescue: &str) -> Arc<RwLock<()>> {
        self.lock_named(&format!("rescues/{rescue}"))
    }

    /// Waits outside the lock's queue. In it, behind a slow export, it would keep the backup from reading.
    pub async fn rescue_alone(&self, rescue: &str) -> OwnedRwLockWriteGuard<()> {
        loop {
            match self.rescue_lock(rescue).try_write_owned() {
                Ok(alone) => return alone,
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    fn lock_named(&self, name: &str) -> Arc<RwLock<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name.into(), Arc::downgrade(&lock));
        lock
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
        let set_up = async || {
            let (dir, key_file) = (self.volume.root().join("checkpoints"), self.volume.root().join("checkpoints.key"));
            if present(key_file.metadata())?.is_none() {
                write_durably(&key_file, Keys::generate()?.as_bytes())?;
            }
            let unusable = || std::io::Error::other("checkpoints.key is damaged");
            let keys = Keys::parse(&fs::read_to_string(key_file)?, "").ok_or_else(unusable)?;
            let url = reqwest::Url::from_file_path(&dir)
                .map_err(|()| std::io::Error::other("the volume's path is relative"))?;
            // A write that was cut off leaves a file that the store neither lists nor removes.
            let files = walkdir::WalkDir::new(dir).into_iter().flatten();
            files
                .filter(|file| file.file_name().as_encoded_bytes().contains(&b'#'))
                .try_for_each(|file| self.volume.discard(file.path()))?;
            let location = Location { url: url.into(), secret: Default::default(), keys };
            Ok::<_, Halt>(Arc::new(Target { store: open(self, &location, None)?, location, id: "volume".into() }))
        };
        self.vault.on_volume.get_or_try_init(set_up).await.cloned()
    }
}
