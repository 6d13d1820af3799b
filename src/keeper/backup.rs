//! Keeps the backup up to date. Workspaces save themselves between runs, and each round here does all the rest.

use std::fs;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::tenancy::Tenancy;
use super::vault::{self, Standing, Subject, Target};
use super::{Halt, Keeper, recovery, sessions, upkeep};
use crate::api::{Backup, Reason, State};
use crate::cluster::{self, Next};
use crate::git::present;
use crate::slot::{self, Phase, Rescue};
use crate::snapshot;
use crate::store::{Limits, Tree};

/// Names the rescues that are gone, until the store has forgotten them too.
const FORGOTTEN: &str = "forgotten";

pub async fn round(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let shard = keeper.shards.lock().get(&key).cloned();
    let backup = keeper.world.repositories.get(&key.repository).and_then(|repository| repository.spec.backup.clone());
    let (Some(shard), Some(backup)) = (shard, backup) else { return Ok(Next::Idle) };
    let _alone = shard.vault.round.lock().await;
    let state = match catch_up(&keeper, &shard, &backup).await {
        Ok(state) | Err(Halt::State(state)) => state,
        Err(Halt::Api(error)) => return Err(error),
    };
    let next = if state.is_ready() { Next::Idle } else { Next::Backoff };
    stand(&keeper, &shard, &backup, |standing| standing.state = state);
    Ok(next)
}

/// Wakes whatever waits for the store, if this is news.
fn stand(keeper: &Keeper, shard: &Shard, backup: &Backup, change: impl FnOnce(&mut Standing)) {
    let before = shard.vault.standing.borrow().clone().filter(|standing| standing.url == backup.url);
    let mut standing =
        before.clone().unwrap_or(Standing { url: backup.url.clone(), state: vault::pending(), target: None });
    change(&mut standing);
    let summary = |standing: &Standing| (standing.state.clone(), standing.target.as_ref().map(|target| target.id()));
    let is_news = before.as_ref().map(summary) != Some(summary(&standing));
    shard.vault.standing.send_replace(Some(standing));
    if is_news {
        keeper.repositories.wake(shard.key.repository.clone());
        keeper.wake_workspaces(&shard.key.repository, |_| true);
        keeper.wake_sessions(&shard.key.repository);
    }
}

async fn catch_up(keeper: &Keeper, shard: &Shard, backup: &Backup) -> Result<State, Halt> {
    let location = shard.upstream.keyring().backup(backup).await?;
    let standing = shard.vault.standing.borrow().clone();
    let was_saved = standing.as_ref().is_some_and(|standing| standing.state.is_ready());
    let known = standing.and_then(|standing| standing.target).filter(|target| target.location == location);
    let (is_settled, target) = match known {
        Some(target) if was_saved => (true, target),
        Some(target) => (false, target),
        None => {
            stand(keeper, shard, backup, |standing| standing.target = None);
            (false, Arc::new(Target::open(shard, location)?))
        }
    };
    if !is_settled {
        let message = "The keeper's volume is being rebuilt from the backup. Nothing needs doing.";
        let begin =
            || stand(keeper, shard, backup, |standing| standing.state = State::new(Reason::Recovering, message));
        recovery::absorb(keeper, shard, &target, begin).await?;
        let probe = target.store.series(&["probe"]);
        block_in_place(|| probe.remove())?;
        target.save(&probe, &Tree::new(Limits::SESSION), &Subject::Probe)?;
        block_in_place(|| probe.remove())?;
        stand(keeper, shard, backup, |standing| {
            if standing.target.replace(target.clone()).is_none() {
                standing.state = vault::pending();
            }
        });
    }
    save_mirror(shard, &target).await?;
    let rescues = save_rescues(shard, &target).await;
    for record in block_in_place(|| shard.volume.sessions())? {
        if record.lent_to.is_none() && record.saved_in != Some(target.id()) {
            // A session that is too large says so itself.
            match sessions::checkpoint(shard, &target, &record.identity.name).await {
                Err(Halt::State(State { reason: Reason::CheckpointRefused, .. })) | Ok(()) => {}
                Err(error) => return Err(error),
            }
        }
    }
    rescues?;
    if !is_settled && target.location.keys.is_rotating() {
        for series in block_in_place(|| target.store.all_series())? {
            let _alone = shard.vault.writer(series.id()).lock_owned().await;
            block_in_place(|| series.reseal())?;
        }
    }
    Ok(State::new(
        Reason::Saved,
        format!("The backup is up to date, and wholly under the key {}.", target.store.key_id()),
    ))
}

/// Comes before any snapshot, since a remote may be force-pushed and a snapshot is nothing without its basis.
async fn save_mirror(shard: &Shard, target: &Target) -> Result<(), Halt> {
    let (_alone, mirror) = (shard.vault.lock(vault::MIRROR).await, shard.mirror());
    block_in_place(|| {
        let Some((refs, files)) = mirror.essentials(shard.upstream.listing().default_tip())? else { return Ok(()) };
        let mut tree = Tree::new(Limits::WORKSPACE);
        files.iter().try_for_each(|file| tree.add(file, &mirror.path().join(file)))?;
        let signature = Some(crate::api::names::digest([target.id(), format!("{refs:?} {files:?} {}", tree.bytes())]));
        if *shard.vault.mirror_saved.lock() != signature {
            let subject = Subject::Mirror { id: mirror.identify()?, refs };
            target.save(&target.store.series(&vault::MIRROR), &tree, &subject)?;
            *shard.vault.mirror_saved.lock() = signature;
        }
        Ok(())
    })
}

async fn save_rescues(shard: &Shard, target: &Target) -> Result<(), Halt> {
    let is_due = |rescue: &Rescue| rescue.saved_in() != Some(target.id());
    if block_in_place(|| shard.volume.rescues())?.iter().any(is_due) {
        upkeep::slim_rescues(shard).await?;
    }
    for rescue in block_in_place(|| shard.volume.rescues())?.into_iter().filter(is_due) {
        let name = vault::of_slot(rescue.name());
        let (_unchanged, _alone) = (shard.rescues.read().await, shard.vault.lock(name).await);
        if rescue.dir().exists() {
            // Its commits may rest on a branch that was kept a moment ago.
            save_mirror(shard, target).await?;
            let (series, subject) = (target.store.series(&name), Subject::Rescue { name: rescue.name().into() });
            match block_in_place(|| rescue.essentials())? {
                Some(tree) => drop(target.save(&series, &tree, &subject)?),
                None => block_in_place(|| series.remove())?,
            }
            rescue.note_saved(&target.id())?;
        }
    }
    let dir = shard.volume.root().join(FORGOTTEN);
    fs::create_dir_all(&dir)?;
    for marker in fs::read_dir(dir)?.collect::<Result<Vec<_>, _>>()? {
        let name = marker.file_name().to_string_lossy().into_owned();
        let _alone = shard.vault.lock(vault::of_slot(&name)).await;
        save_mirror(shard, target).await?;
        block_in_place(|| target.store.series(&vault::of_slot(&name)).remove())?;
        fs::remove_file(marker.path())?;
    }
    Ok(())
}

impl Shard {
    /// Discards a rescue, or a slot under its rescue's name. The backup follows, unless a crash or a full disk
    /// intervenes: only what is named in this way is ever removed from it.
    pub fn forget(&self, dir: &std::path::Path, name: &str) -> slot::Result<()> {
        self.volume.discard(dir)?;
        present(fs::write(self.volume.root().join(FORGOTTEN).join(name), "")).ok();
        Ok(())
    }

    pub fn has_forgotten(&self, name: &str) -> bool {
        self.volume.root().join(FORGOTTEN).join(name).exists()
    }
}

impl Tenancy<'_> {
    /// Only while no sandbox has the workspace. A failure stops nothing else.
    pub async fn back_up(&mut self) -> Option<State> {
        let target = self.pass.shard.vault.backup_soon(&self.pass.repository.spec).await.ok()??;
        if self.record().saved_in == Some(target.id()) || self.record().phase != Phase::Live {
            return None;
        }
        let Halt::State(failure) = self.save_to(&target).await.err()? else { return None };
        self.pass.keeper.store_failed(&self.pass.shard, &failure);
        Some(failure)
    }

    async fn save_to(&mut self, target: &Target) -> Result<(), Halt> {
        let (shard, name) = (&self.pass.shard, self.rescue_name());
        let _alone = shard.vault.lock(vault::of_slot(&name)).await;
        save_mirror(shard, target).await?;
        let mut tree = Tree::new(Limits::WORKSPACE);
        block_in_place(|| {
            snapshot::capture(&self.worktree, shard.seen_at(&self.slot), &Default::default(), &mut tree)
        })?;
        tree.add(slot::RECORD, &self.slot.dir().join(slot::RECORD))?;
        let subject = Subject::Slot { name: name.clone(), id: self.slot.id().into() };
        target.save(&target.store.series(&vault::of_slot(&name)), &tree, &subject)?;
        self.update(|record| record.saved_in = Some(target.id()))
    }

    /// For `BackedUp`.
    pub fn backup_state(&self) -> Option<State> {
        let (vault, spec, saved_in) = (&self.pass.shard.vault, &self.pass.repository.spec, &self.record().saved_in);
        let saved = State::new(Reason::Saved, "The backup has the workspace as its last run left it.");
        let current = vault.standing.borrow().as_ref().and_then(|standing| Some(standing.target.as_ref()?.id()));
        match vault.backup(spec) {
            Ok(None) => None,
            _ if saved_in.is_some()
                && (*saved_in == current || current.is_none() && vault.recovering(spec).is_some()) =>
            {
                Some(saved)
            }
            Err(state) if self.record().grant.is_none() => Some(state),
            _ => Some(vault::pending()),
        }
    }
}

impl Keeper {
    /// Spares other runs the wait for a store that is away. A round finds out when it is back.
    pub(super) fn store_failed(&self, shard: &Shard, failure: &State) {
        if failure.reason == Reason::StoreUnavailable {
            shard
                .vault
                .standing
                .send_modify(|standing| standing.iter_mut().for_each(|standing| standing.state = failure.clone()));
            self.repositories.wake(shard.key.repository.clone());
            self.backups.wake(shard.key.clone());
        }
    }
}
