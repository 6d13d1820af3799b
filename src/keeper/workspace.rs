//! One pass over an ExecutionWorkspace: find its slot, serve it, and write its status once.
//!
//! Rare steps are boxed, so that the hundreds of passes in a burst do not each hold room for them.

use std::sync::Arc;
use std::time::Instant;

use kube::ResourceExt;
use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey, Tenant};
use super::tenancy::Tenancy;
use super::{Halt, Keeper, creation, recovery, retirement, subject};
use crate::api::{Aspect, ExecutionWorkspace, Reason, State, WorkspaceRepository, WorkspaceStatus, names};
use crate::cluster::metrics::METRICS;
use crate::cluster::{self, Key, Next, has_finalizer, is_deleting};
use crate::git::Recipe;
use crate::slot::{Record, Slot};

/// What every step of a pass works from.
pub struct Pass {
    pub keeper: Arc<Keeper>,
    pub shard: Arc<Shard>,
    pub repository: Arc<WorkspaceRepository>,
    pub workspace: Arc<ExecutionWorkspace>,
    pub key: Key,
    /// When the remote was asked, if this pass made the workspace.
    pub asked: Option<Instant>,
}

enum Served {
    Present(Next),
    Deleted,
}

pub async fn reconcile(keeper: Arc<Keeper>, key: Key) -> cluster::Result<Next> {
    let world = keeper.world.clone();
    let Some(mut workspace) = world.workspaces.get(&key) else { return forget(&keeper, &key).await };
    let Some(repository) = world.repositories.get(&key.beside(&workspace.spec.repository)) else {
        return Ok(Next::Idle);
    };
    let shard = ShardKey { repository: Key::of(&*repository), index: world.shard_of(&workspace, &repository) };
    if keeper.root(&shard).is_none() {
        return Ok(Next::Idle);
    }

    let mut status = workspace.status.clone().unwrap_or_default();
    if workspace.stamped_slot().is_none() {
        keeper.first_seen.lock().entry(key.clone()).or_insert_with(Instant::now);
    }
    let served = match keeper.shard(&shard) {
        Ok(shard) => {
            let mut pass = Pass { keeper: keeper.clone(), shard, repository, workspace, key: key.clone(), asked: None };
            let served = pass.serve(&mut status).await;
            workspace = pass.workspace;
            served
        }
        Err(error) => Err(error.into()),
    };
    let next = match served {
        Ok(Served::Present(next)) => next,
        Ok(Served::Deleted) => return world.cluster.remove_finalizer(&*workspace).await.map(|()| Next::Idle),
        Err(Halt::Api(error)) => return Err(error),
        Err(Halt::State(state)) => {
            status.conditions.enter(&state);
            status.fingerprint = None;
            if state.reason == Reason::Fetching { Next::NOW } else { Next::Backoff }
        }
    };

    status.last_handled_reconcile = workspace.annotations().get(names::RECONCILE).cloned();
    let known = workspace.status.as_ref().map_or(&[][..], |status| &status.history);
    let news: Vec<_> = status.history.iter().filter(|line| !known.contains(line)).cloned().collect();
    if super::is_ready(&*world.workspaces.write_status(&workspace, status).await?)
        && let Some(seen) = keeper.first_seen.lock().remove(&key)
    {
        METRICS.time_to_ready.observe(seen.elapsed().as_secs_f64());
    }
    news.iter()
        .for_each(|line| world.cluster.announce(&*workspace, false, &format!("{:?}", line.action), &line.reason));
    Ok(next)
}

/// A workspace that is deleted before its finalizer is in place may have taken a branch already.
async fn forget(keeper: &Arc<Keeper>, workspace: &Key) -> cluster::Result<Next> {
    keeper.first_seen.lock().remove(workspace);
    let shards: Vec<_> = keeper.shards.lock().values().cloned().collect();
    for shard in shards.iter().filter(|shard| shard.key.repository.namespace == workspace.namespace) {
        shard.asking.lock().remove(&workspace.name);
        match retirement::abandon(keeper, shard, &workspace.name).await {
            Ok(()) => {}
            Err(Halt::Api(error)) => return Err(error),
            Err(Halt::State(_)) => return Ok(Next::Backoff),
        }
    }
    Ok(Next::Idle)
}

impl Pass {
    pub fn recipe(&self) -> Recipe {
        Recipe::of(&self.repository.spec, Some(&self.workspace.spec))
    }

    async fn serve(&mut self, status: &mut WorkspaceStatus) -> Result<Served, Halt> {
        self.shard.restore_holds(&self.keeper.world, &self.repository).await?;
        let deleting = is_deleting(&*self.workspace);
        if deleting && !has_finalizer(&*self.workspace) {
            return Ok(Served::Deleted);
        }
        if deleting {
            self.keeper.world.cluster.confirm(&self.key, Some(&*self.workspace)).await?;
        }
        let mut is_new = false;
        let (slot, record) = match self.find_slot().await? {
            Stamped::Slot(slot, record) => (slot, *record),
            Stamped::Lost(slot, _) if deleting => return retirement::bury(self, slot).await.map(|()| Served::Deleted),
            Stamped::Lost(_, state) => return Err(state.into()),
            Stamped::No => match self.orphan().await? {
                Some(orphan) => orphan,
                None if deleting => return retirement::bury(self, None).await.map(|()| Served::Deleted),
                None => {
                    is_new = true;
                    creation::reserve(self).await?
                }
            },
        };
        if !deleting {
            let stamps = [(names::SHARD, self.shard.key.index.to_string()), (names::SLOT, slot.id().into())];
            self.workspace = self.keeper.world.workspaces.stamp(&self.workspace, &stamps).await?;
            self.shard.tenants.lock().entry(self.key.name.clone()).and_modify(|tenant| tenant.unannounced = false);
        }

        self.shard.tenants.lock().entry(self.key.name.clone()).or_insert_with(|| Tenant::new(slot.clone(), &record));

        let mut tenancy = Tenancy::new(self, slot, record);
        // A warm sandbox's set-up may have changed it.
        tenancy.is_as_made = is_new && tenancy.record().standby.is_none();
        let served = if deleting { tenancy.wind_up(status).await } else { tenancy.serve(status).await.map(Some) };
        let served = served.and_then(|served| served.map(|next| tenancy.note_flush().map(|()| next)).transpose());
        tenancy.describe(status);
        if self.workspace.spec.repair.is_none() {
            status.conditions.remove(Aspect::Repaired);
        }
        let served = served?;
        // A store that is away holds up no deletion.
        if served.is_none() && self.shard.vault.backup(&self.repository.spec).is_ok() {
            Box::pin(super::backup::round(self.keeper.clone(), self.shard.key.clone())).await?;
        }
        Ok(served.map_or(Served::Deleted, Served::Present))
    }

    /// What is not on the volume may be in the backup.
    async fn find_slot(&self) -> Result<Stamped, Halt> {
        let (vault, spec) = (&self.shard.vault, &self.repository.spec);
        match (block_in_place(|| self.stamped_slot())?, self.workspace.stamped_slot()) {
            (Stamped::No | Stamped::Lost(None, _), _) if let Some(state) = vault.recovering(spec) => Err(state.into()),
            (Stamped::Lost(None, _), Some(id))
                if !is_deleting(&*self.workspace)
                    && let Some(target) = vault.backup(spec)? =>
            {
                let series = target.store.series(&subject::of_slot(&retirement::rescue_name(&self.key.name, id)));
                Box::pin(recovery::recover(&self.keeper, &self.shard, &target, &series)).await?;
                block_in_place(|| self.stamped_slot())
            }
            (stamped, _) => Ok(stamped),
        }
    }

    fn stamped_slot(&self) -> Result<Stamped, Halt> {
        let Some(id) = self.workspace.stamped_slot() else { return Ok(Stamped::No) };
        let slot = self.shard.volume.slot(id)?;
        let cause = match slot.as_ref().map(|slot| (slot, slot.record())) {
            Some((slot, Ok(Some(record)))) if record.workspace == self.key.name => {
                return Ok(Stamped::Slot(slot.clone(), record.into()));
            }
            // The stamp came along when a manifest was copied from another workspace.
            Some((_, Ok(Some(_)))) => return Ok(Stamped::No),
            Some((_, Err(error))) => format!("cannot be read: {error}"),
            Some((_, Ok(None))) => "has no record".into(),
            None => "is not on the keeper's volume".into(),
        };
        let message = format!(
            "This workspace's slot {id:.40} {cause}. Put the volume back, or delete the workspace, which rescues \
             whatever is left. To start afresh instead, remove the annotation {}.",
            names::SLOT
        );
        Ok(Stamped::Lost(slot, State::new(Reason::SlotLost, message)))
    }

    /// The slot of an earlier object of this name, if this one may take it over. Any other is rescued.
    async fn orphan(&self) -> Result<Option<(Slot, Record)>, Halt> {
        let Some(slot) = self.shard.slot_of(&self.key.name) else { return Ok(None) };
        match block_in_place(|| slot.record()) {
            Ok(Some(record)) if record.fits(&self.workspace.spec) => Ok(Some((slot, record))),
            Ok(Some(record)) => Box::pin(retirement::evict(self, slot, record)).await.map(|()| None),
            Ok(None) | Err(_) => {
                retirement::bury(self, Some(slot).filter(|slot| slot.dir().exists())).await.map(|()| None)
            }
        }
    }
}

enum Stamped {
    No,
    Slot(Slot, Box<Record>),
    Lost(Option<Slot>, State),
}
