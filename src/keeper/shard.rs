//! An open volume, and what the keeper remembers about it between passes. All of that can be rebuilt from disk.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::block_in_place;

use super::Halt;
use super::contents::LargeFiles;
use super::credentials::Keyring;
use super::pool::Pool;
use super::upstream::Upstream;
use super::vault::Vault;
use crate::api::{BranchName, ProfileRevision, WorkspaceRepository};
use crate::cluster::holds::{self, Holds};
use crate::cluster::report::Standby;
use crate::cluster::{Key, World};
use crate::files::remove_tree;
use crate::git::Mirror;
use crate::slot::{self, Record, Slot, Volume};

const CREATIONS_AT_ONCE: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShardKey {
    pub repository: Key,
    pub index: u16,
}

impl fmt::Display for ShardKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.repository, self.index)
    }
}

pub struct Shard {
    pub key: ShardKey,
    pub volume: Volume,
    pub upstream: Upstream,
    pub pool: Pool,
    pub vault: Vault,
    pub flushing: tokio::sync::Mutex<()>,
    /// When the last flush began.
    pub flushed: Mutex<Option<Instant>>,
    pub large_files: Mutex<LargeFiles>,
    /// Held while large files or a submodule are fetched, so that each comes only once.
    pub fetching: tokio::sync::Mutex<()>,
    /// As last surveyed, for the report.
    pub standbys: Mutex<Vec<Standby>>,
    /// Shared by whoever is moving a warm sandbox's slot from the pool to a workspace.
    pub claiming: RwLock<()>,
    /// One answer from the remote releases a whole burst, and each of its workspaces would take a thread.
    pub creating: Semaphore,
    /// Held while all rescues are gone through, so that a listing shows none that is about to turn out empty.
    pub slimming: tokio::sync::Mutex<()>,
    /// Shared by whoever sends the mirror's files. A repack takes it only if it is free.
    pub packs: RwLock<()>,
    /// By workspace name.
    pub tenants: Mutex<HashMap<String, Tenant>>,
    /// When each new workspace that still waits for the remote first asked.
    pub asking: Mutex<HashMap<String, Instant>>,
    local: bool,
    doomed: AtomicBool,
    /// The UID of the repository for which this volume's holds are known to be in the cluster.
    holds_restored: tokio::sync::Mutex<Option<String>>,
}

#[derive(Clone)]
pub struct Tenant {
    pub slot: Slot,
    pub branch: BranchName,
    /// The worktree's signature when it was last judged; `None` while a sandbox has it.
    pub judged: Option<u64>,
    pub standby: Option<ProfileRevision>,
    /// Its workspace has not been stamped yet, so nobody knows of the slot.
    pub unannounced: bool,
    /// A moment by which the keeper had written the files that are not flushed yet.
    pub written: Option<Instant>,
}

impl Tenant {
    pub fn new(slot: Slot, record: &Record) -> Self {
        Self {
            slot,
            branch: record.branch.clone(),
            judged: None,
            standby: record.standby.clone(),
            unannounced: false,
            written: None,
        }
    }
}

impl Shard {
    pub fn open(
        key: ShardKey,
        root: PathBuf,
        keyring: Keyring,
        on_news: impl Fn() + Send + 'static,
    ) -> slot::Result<Self> {
        let (volume, local) = (Volume::open(root)?, !keyring.mounted);
        let mut tenants = HashMap::new();
        for slot in volume.slots()? {
            match slot.record() {
                Ok(Some(record)) => drop(tenants.insert(record.workspace.clone(), Tenant::new(slot, &record))),
                Ok(None) => tracing::warn!(slot = slot.id(), "a slot has no record"),
                Err(error) => tracing::warn!(%error, "a slot's record cannot be read"),
            }
        }
        let shard = Self {
            key,
            pool: Pool::new(volume.spares()?),
            vault: Vault::default(),
            flushing: tokio::sync::Mutex::default(),
            flushed: Mutex::default(),
            large_files: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            standbys: Mutex::default(),
            claiming: RwLock::default(),
            upstream: Upstream::start(volume.mirror().clone(), keyring, on_news)?,
            volume,
            creating: Semaphore::new(CREATIONS_AT_ONCE),
            slimming: tokio::sync::Mutex::default(),
            packs: RwLock::default(),
            tenants: tenants.into(),
            asking: Mutex::default(),
            local,
            doomed: false.into(),
            holds_restored: tokio::sync::Mutex::default(),
        };
        *shard.standbys.lock() = shard.survey_standbys();
        Ok(shard)
    }

    pub fn mirror(&self) -> &Mirror {
        self.volume.mirror()
    }

    pub fn is_local(&self) -> bool {
        self.local
    }

    /// Where sandboxes see a slot.
    pub fn seen_at<'a>(&self, slot: &'a Slot) -> &'a Path {
        if self.local { slot.dir() } else { Path::new("/") }
    }

    pub fn slot_of(&self, workspace: &str) -> Option<Slot> {
        self.tenants.lock().get(workspace).map(|tenant| tenant.slot.clone())
    }

    pub fn holds<'a>(&'a self, world: &'a World) -> Holds<'a> {
        Holds { world, repository: &self.key.repository, shard: self.key.index }
    }

    /// Comes before any new hold, since a cluster that was restored from backup has no Leases.
    pub async fn restore_holds(&self, world: &World, repository: &WorkspaceRepository) -> Result<(), Halt> {
        let mut restored = self.holds_restored.lock().await;
        if *restored != repository.metadata.uid {
            let tenants: Vec<_> =
                self.tenants.lock().iter().map(|(name, tenant)| (tenant.branch.clone(), Some(name.clone()))).collect();
            let kept = block_in_place(|| self.mirror().kept_branches())?;
            for (branch, workspace) in tenants.into_iter().chain(kept.into_iter().map(|branch| (branch, None))) {
                self.holds(world).restore(&branch, workspace.as_deref()).await?;
            }
            restored.clone_from(&repository.metadata.uid);
        }
        Ok(())
    }

    /// For when the volume has gained branches or slots.
    pub async fn forget_holds(&self) {
        *self.holds_restored.lock().await = None;
    }

    /// Gives up every branch that `workspace` holds, other than the one that its slot records.
    pub async fn release_stray_holds(&self, world: &World, workspace: &str) -> Result<(), Halt> {
        let recorded = self.tenants.lock().get(workspace).map(|tenant| tenant.branch.clone());
        for lease in self.holds(world).held_by(workspace) {
            if let Some(branch) = holds::branch(&lease).filter(|branch| Some(branch) != recorded.as_ref()) {
                let kept = block_in_place(|| self.mirror().kept(&branch))?.is_some();
                self.holds(world).release(&lease, kept).await?;
            }
        }
        Ok(())
    }

    /// Not at once, or a refill that is under way would bring directories back.
    pub fn remove_when_unused(&self) {
        self.doomed.store(true, Relaxed);
    }

    pub fn has_unique_work(&self) -> slot::Result<bool> {
        Ok(!(self.volume.slots()?.is_empty()
            && self.volume.rescues()?.is_empty()
            && !self.volume.has_sessions()?
            && self.mirror().kept_branches()?.is_empty()))
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        if self.doomed.load(Relaxed) && self.has_unique_work().is_ok_and(|unique| !unique) {
            let root = self.volume.root();
            match remove_tree(root) {
                Ok(()) => drop(root.parent().map(std::fs::remove_dir)),
                Err(error) => tracing::warn!(shard = %self.key, %error, "an empty volume was not removed"),
            }
        }
    }
}
