//! The keeper: it owns volumes, judges workspaces and grants runs. It cannot create sandboxes.

mod backup;
mod contents;
mod creation;
mod credentials;
mod diagnosis;
mod endpoint;
mod flush;
mod following;
mod github;
mod grant;
mod halt;
mod homecoming;
mod pool;
mod push;
mod recovery;
mod refill;
mod repository;
mod retirement;
mod sessions;
mod shard;
mod subject;
mod tenancy;
mod upkeep;
mod upstream;
mod vault;
mod verdict;
mod workspace;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use credentials::Keyring;
use halt::Halt;
use parking_lot::Mutex;
use shard::{Shard, ShardKey};
use tokio::task::block_in_place;

use crate::api::ExecutionWorkspace;
use crate::cluster::{self, Key, Queue, World, holds};
use crate::slot;

/// Which shards this process keeps.
#[derive(Clone, Debug)]
pub enum Scope {
    /// All of them, each in a directory under `storage`.
    Local { storage: PathBuf },
    /// One, on the Pod's volume.
    Pod { repository: Key, shard: u16, volume: PathBuf },
}

pub struct Keeper {
    world: Arc<World>,
    scope: Scope,
    shards: Mutex<HashMap<ShardKey, Arc<Shard>>>,
    /// Of the workspaces that have not been Ready yet.
    first_seen: Mutex<HashMap<Key, std::time::Instant>>,
    repositories: Arc<Queue>,
    workspaces: Arc<Queue>,
    sessions: Arc<Queue>,
    upkeep: Arc<Queue<ShardKey>>,
    refill: Arc<Queue<ShardKey>>,
    backups: Arc<Queue<ShardKey>>,
    flushes: Arc<Queue<ShardKey>>,
}

impl Keeper {
    /// Works in the background until the process ends.
    pub async fn start(world: Arc<World>, scope: Scope) -> io::Result<Arc<Self>> {
        let keeper = Arc::new_cyclic(|keeper| Self {
            world,
            scope,
            shards: Mutex::default(),
            first_seen: Mutex::default(),
            repositories: Queue::new(keeper, repository::reconcile),
            workspaces: Queue::new(keeper, workspace::reconcile),
            upkeep: Queue::new(keeper, upkeep::tidy),
            refill: Queue::new(keeper, refill::refill),
            sessions: Queue::new(keeper, sessions::reconcile),
            backups: Queue::new(keeper, backup::round),
            flushes: Queue::new(keeper, flush::flush_new_files),
        });
        if let Scope::Pod { volume, .. } = &keeper.scope
            && let Err(error) = block_in_place(|| install_shim(volume))
        {
            // A full volume must not keep the keeper from deleting.
            tracing::warn!(%error, "the shim on the volume was not brought up to date");
        }
        endpoint::serve(&keeper).await?;
        keeper.subscribe();
        tokio::spawn(upkeep::notice_changes(keeper.clone()));
        Ok(keeper)
    }

    fn subscribe(self: &Arc<Self>) {
        let keeper = self.clone();
        self.world.repositories.subscribe(move |change| {
            let version = |repository: &crate::api::WorkspaceRepository| {
                (repository.metadata.uid.clone(), repository.metadata.generation)
            };
            if let Some(repository) = change.objects().next().map(Key::of)
                && change.old.map(version) != change.new.map(version)
            {
                keeper.wake_workspaces(&repository, |_| true);
                keeper.wake_sessions(&repository);
                keeper.repositories.wake(repository);
            }
        });
        let keeper = self.clone();
        self.world.workspaces.subscribe(move |change| {
            for workspace in change.objects().filter(|_| !change.own) {
                let key = Key::of(workspace);
                if change.new.is_none() {
                    keeper.repositories.wake(key.beside(&workspace.spec.repository));
                }
                if change.old.is_none() {
                    keeper.wake_sessions_of(&key);
                }
                keeper.workspaces.wake(key);
            }
        });
        let keeper = self.clone();
        self.world
            .profiles
            .subscribe(move |_| keeper.shards.lock().keys().for_each(|shard| keeper.refill.wake(shard.clone())));
        let keeper = self.clone();
        self.world.intents.subscribe(move |change| {
            change.objects().for_each(|intent| keeper.workspaces.wake(Key::of(intent).beside(&intent.spec.workspace)));
        });
        let keeper = self.clone();
        self.world.sessions.subscribe(move |change| {
            if let Some(session) = change.new {
                let workspace = Key::of(session).beside(&session.spec.workspace);
                if !keeper.world.intents.group(&workspace).is_empty() {
                    keeper.workspaces.wake(workspace);
                }
                if !change.own {
                    keeper.sessions.wake(Key::of(session));
                }
            }
        });

        let keeper = self.clone();
        self.world.holds.subscribe(move |change| {
            for lease in change.objects().filter(|_| !change.own) {
                holds::holder(lease).inspect(|holder| keeper.workspaces.wake(Key::of(lease).beside(holder)));
            }
            if change.new.and_then(holds::holder).is_none()
                && let Some(repository) = change.old.and_then(cluster::repository_of)
            {
                keeper.wake_workspaces(&repository, |workspace| !is_ready(workspace));
            }
        });
        let keeper = self.clone();
        self.world.reports.subscribe(move |change| {
            if let (Some(repository), None) = (change.old.and_then(cluster::repository_of), change.new) {
                keeper.repositories.wake(repository);
            }
        });
    }

    fn wake_workspaces(&self, repository: &Key, chosen: impl Fn(&ExecutionWorkspace) -> bool) {
        let workspaces = self.world.workspaces.group(repository);
        workspaces
            .iter()
            .filter(|workspace| chosen(workspace))
            .for_each(|workspace| self.workspaces.wake(Key::of(&**workspace)));
    }

    fn wake_sessions(&self, repository: &Key) {
        self.world
            .workspaces
            .group(repository)
            .iter()
            .for_each(|workspace| self.wake_sessions_of(&Key::of(&**workspace)));
    }

    fn wake_sessions_of(&self, workspace: &Key) {
        self.world.sessions.group(workspace).iter().for_each(|session| self.sessions.wake(Key::of(&**session)));
    }

    /// Where a shard is stored, if this process keeps it.
    fn root(&self, key: &ShardKey) -> Option<PathBuf> {
        match &self.scope {
            Scope::Local { storage } => Some(storage.join(key.to_string())),
            Scope::Pod { repository, shard, volume } => {
                (*repository == key.repository && *shard == key.index).then(|| volume.clone())
            }
        }
    }

    fn socket(&self) -> Option<PathBuf> {
        match &self.scope {
            Scope::Local { storage } => Some(storage.join(".keeper.sock")),
            Scope::Pod { .. } => None,
        }
    }

    /// Opens the shard's volume on first use.
    fn shard(self: &Arc<Self>, key: &ShardKey) -> slot::Result<Arc<Shard>> {
        let mut shards = self.shards.lock();
        if let Some(shard) = shards.get(key) {
            return Ok(shard.clone());
        }
        let root = self.root(key).ok_or_else(|| io::Error::other(format!("this keeper does not keep {key}")))?;
        let (keeper, repository) = (self.clone(), key.repository.clone());
        let on_news = move || {
            keeper.repositories.wake(repository.clone());
            keeper.wake_workspaces(&repository, |workspace| !is_ready(workspace));
        };
        let mounted = matches!(self.scope, Scope::Pod { .. });
        let keyring = Keyring {
            world: self.world.clone(),
            repository: key.repository.clone(),
            mounted,
            tokens: Default::default(),
        };
        let shard = Arc::new(block_in_place(|| Shard::open(key.clone(), root, keyring, on_news))?);
        shards.insert(key.clone(), shard.clone());
        self.upkeep.wake(key.clone());
        self.backups.wake(key.clone());
        Ok(shard)
    }
}

fn is_ready(workspace: &ExecutionWorkspace) -> bool {
    workspace.status.as_ref().is_some_and(|status| status.conditions.is_true(crate::api::Aspect::Ready))
}

/// Sandboxes run the shim from the volume, which spares each an init container and works with any image.
fn install_shim(volume: &std::path::Path) -> io::Result<()> {
    let (own, shim) = (std::env::current_exe()?, volume.join(crate::wire::run::SHIM));
    let staged = shim.with_extension("new");
    std::fs::create_dir_all(shim.parent().unwrap_or(volume))?;
    std::fs::copy(own, &staged)?;
    std::fs::File::open(&staged)?.sync_all()?;
    std::fs::rename(staged, shim)
}
