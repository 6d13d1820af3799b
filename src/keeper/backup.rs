//! Keeps the backup up to date. Workspaces save themselves between runs, and each round here does all the rest.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::subject::{self, Subject};
use super::tenancy::Tenancy;
use super::vault::{self, Round, Standing, Target};
use super::{Halt, Keeper, recovery, sessions, upkeep};
use crate::api::{Backup, Reason, RepositorySpec, State, names};
use crate::cluster::{self, Next};
use crate::files::present;
use crate::slot::{self, Phase, Rescue};
use crate::snapshot;
use crate::store::{Ledger, Limits, Tree};

/// Names the rescues that are deleted, until the store has forgotten them too. A name counts once its rescue is gone.
const FORGOTTEN: &str = "forgotten";

/// A store that takes a probe and refuses something larger must not be asked without a pause.
const BETWEEN_PROBES: Duration = Duration::from_secs(3);
const PROBE: [&str; 2] = ["probe", ""];

pub async fn round(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let (shard, repository) = (keeper.shards.lock().get(&key).cloned(), keeper.world.repositories.get(&key.repository));
    let (Some(shard), Some(repository)) = (shard, repository) else { return Ok(Next::Idle) };
    let Some(backup) = &repository.spec.backup else { return Ok(Next::Idle) };
    let (mut round, news) =
        (shard.vault.round.lock().await, News { keeper: &keeper, shard: &shard, spec: &repository.spec });
    let was_saved = news.standing().is_some_and(|standing| standing.state.is_ready());
    let (is_reachable, outcome) = match reach(&news, backup, &mut round).await {
        Ok((target, is_new)) => (true, catch_up(&news, &target, was_saved && !is_new, &mut round).await),
        Err(error) => (false, Err(error)),
    };
    let state = match outcome {
        Ok(state) | Err(Halt::State(state)) => state,
        Err(Halt::Api(error)) => return Err(error),
    };
    let next = if state.is_ready() { Next::Idle } else { Next::Backoff };
    news.tell(|standing| {
        // A workspace may have found the store away meanwhile.
        if standing.is_reachable || !is_reachable {
            (standing.state, standing.is_reachable) = (state, is_reachable);
        }
    });
    Ok(next)
}

struct News<'a> {
    keeper: &'a Keeper,
    shard: &'a Shard,
    spec: &'a RepositorySpec,
}

impl News<'_> {
    fn standing(&self) -> Option<Standing> {
        self.shard.vault.standing(self.spec)
    }

    /// Wakes whatever waits for the store, if this is news.
    fn tell(&self, change: impl FnOnce(&mut Standing)) {
        let Some(mut standing) = self.standing() else { return };
        let summary = |standing: &Standing| {
            (standing.state.clone(), standing.is_reachable, standing.target.as_ref().map(Arc::as_ptr))
        };
        let before = summary(&standing);
        change(&mut standing);
        let (is_news, repository) = (before != summary(&standing), &self.shard.key.repository);
        self.shard.vault.standing.send_replace(Some(standing));
        if is_news {
            self.keeper.repositories.wake(repository.clone());
            self.keeper.wake_workspaces(repository, |_| true);
            self.keeper.wake_sessions(repository);
        }
    }
}

/// Takes in what the store has, and sees that it takes writes. Also says whether the target is a new one.
async fn reach(news: &News<'_>, backup: &Backup, round: &mut Round) -> Result<(Arc<Target>, bool), Halt> {
    let (shard, location) = (news.shard, news.shard.upstream.keyring().backup(backup).await?);
    let previous = shard.vault.standing.borrow().as_ref().and_then(|standing| standing.target.clone());
    let known = previous.clone().filter(|target| target.location == location);
    let ledger = Some(Ledger(shard.volume.root().join("ledger")));
    let store =
        known.as_ref().map_or_else(|| vault::open(shard, &location, ledger), |known| Ok(known.store.clone()))?;

    let alone = shard.vault.lock(subject::MIRROR).await;
    let manifest = block_in_place(|| store.series(&subject::MIRROR).current())?;
    let was_written = shard.vault.mirror_saved.lock().is_some();
    drop(alone);
    let id = match manifest.as_ref().map(Subject::of).transpose()? {
        Some(Subject::Mirror { backup, .. }) => backup,
        // The store is empty, and perhaps has been emptied.
        _ => known
            .as_ref()
            .filter(|_| !was_written)
            .map_or_else(|| format!("{:032x}", fastrand::u128(..)), |known| known.id.clone()),
    };
    let (target, is_new) = match known.filter(|known| known.id == id) {
        Some(known) => (known, false),
        None => (Arc::new(Target { store, location, id }), true),
    };
    if is_new {
        round.retired.extend(previous.as_ref().map(Arc::downgrade));
        *shard.vault.mirror_saved.lock() = None;
        news.tell(|standing| {
            if standing.target.take().is_some() {
                standing.state = vault::pending();
            }
        });
    }
    let begin = || {
        let message = "The keeper's volume is being rebuilt from the backup. Nothing needs doing.";
        news.tell(|standing| {
            if standing.target.is_none() && standing.state.reason == Reason::BackupPending {
                standing.state = State::new(Reason::Recovering, message);
            }
        });
    };
    if is_new || !shard.vault.unrecovered.lock().is_empty() {
        recovery::absorb(news.keeper, shard, &target, manifest, round, begin).await?;
    }
    if is_new || news.standing().is_some_and(|standing| !standing.is_reachable) {
        if let Some(last) = round.last_probe.filter(|_| !is_new) {
            tokio::time::sleep_until(last + BETWEEN_PROBES).await;
        }
        round.last_probe = Some(tokio::time::Instant::now());
        let remove = || block_in_place(|| target.store.series(&PROBE).remove());
        remove()?;
        target.save(PROBE, &Tree::new(Limits::SESSION), &Subject::Probe).await?;
        remove()?;
        news.tell(|standing| {
            if standing.target.replace(target.clone()).is_none() {
                standing.state = vault::pending();
            }
            standing.is_reachable = true;
        });
    }
    Ok((target, is_new))
}

/// Once the backup `was_saved`, each workspace answers for its own later changes.
async fn catch_up(news: &News<'_>, target: &Target, was_saved: bool, round: &mut Round) -> Result<State, Halt> {
    let shard = news.shard;
    save_mirror(shard, target).await?;
    let mut outcome = save_rescues(shard, target).await;
    for record in block_in_place(|| shard.volume.sessions())? {
        if record.lent_to.is_none() && record.saved_in.as_ref() != Some(&target.id) {
            // A session that is too large says so itself.
            match sessions::checkpoint(shard, target, &record.identity.name).await {
                Err(Halt::State(State { reason: Reason::CheckpointRefused, .. })) | Ok(()) => {}
                Err(error @ Halt::State(State { reason: Reason::StoreUnavailable, .. })) => return Err(error),
                failed => outcome = failed,
            }
        }
    }
    outcome?;
    if let Some(failure) = shard.vault.unrecovered.lock().values().next() {
        return Ok(failure.clone());
    }
    round.retired.retain(|target| target.strong_count() > 0);
    if !was_saved && (!round.retired.is_empty() || block_in_place(|| has_unsaved_workspace(news, target))) {
        return Ok(vault::pending());
    }
    if !was_saved && target.location.keys.is_rotating() {
        for series in block_in_place(|| target.store.all_series())? {
            let _alone = shard.vault.lock_by_id(series.id()).await;
            block_in_place(|| series.reseal())?;
        }
    }
    Ok(State::new(
        Reason::Saved,
        format!("The backup has caught up, and is wholly under the key {}.", target.store.key_id()),
    ))
}

/// Runs in progress aside.
fn has_unsaved_workspace(news: &News, target: &Target) -> bool {
    let workspaces = news.keeper.world.workspaces.group(&news.shard.key.repository);
    let mut records = workspaces
        .iter()
        .filter_map(|workspace| news.shard.slot_of(workspace.metadata.name.as_ref()?)?.record().ok()?);
    records.any(|record| record.grant.is_none() && record.saved_in.as_ref() != Some(&target.id))
}

/// Comes before any snapshot, since a remote may be force-pushed and a snapshot is nothing without its basis.
async fn save_mirror(shard: &Shard, target: &Target) -> Result<(), Halt> {
    let (_alone, mirror) = (shard.vault.lock(subject::MIRROR).await, shard.mirror());
    let Some((refs, files)) = block_in_place(|| mirror.essentials(shard.upstream.listing().default_tip()))? else {
        return Ok(());
    };
    let (mut tree, is_recovered) = (Tree::new(Limits::WORKSPACE), shard.vault.unrecovered.lock().is_empty());
    block_in_place(|| files.iter().try_for_each(|file| tree.add(file, &mirror.path().join(file))))?;
    let signature = Some(names::digest([format!("{} {is_recovered} {refs:?} {files:?} {}", target.id, tree.bytes())]));
    if *shard.vault.mirror_saved.lock() != signature {
        let subject = Subject::Mirror { id: mirror.identify()?, backup: target.id.clone(), is_recovered, refs };
        target.save(subject::MIRROR, &tree, &subject).await?;
        *shard.vault.mirror_saved.lock() = signature;
    }
    Ok(())
}

async fn save_rescues(shard: &Shard, target: &Target) -> Result<(), Halt> {
    let is_due = |rescue: &Rescue| rescue.saved_in() != Some(target.id.clone());
    // What could not be taken in is left as it is, and holds up no other.
    let is_ours = |name: &str| shard.vault.why_unrecovered(subject::of_slot(name)).is_none();
    let mut rescues = block_in_place(|| shard.volume.rescues())?;
    rescues.retain(|rescue| is_due(rescue) && is_ours(rescue.name()));
    // Before any is locked, or a listing would pass over one that is about to turn out empty.
    if !rescues.is_empty() {
        upkeep::tend_rescues(shard, None).await?;
    }
    for rescue in rescues {
        let (name, files) = (subject::of_slot(rescue.name()), shard.vault.rescue_lock(rescue.name()));
        let _alone = shard.vault.lock(name).await;
        // An export may have kept it from being slimmed.
        if !rescue.is_slimmed() {
            let _unread = files.write().await;
            block_in_place(|| upkeep::slim(shard, &rescue))?;
        }
        let _unchanged = files.read().await;
        if rescue.exists() {
            // Its commits may rest on a branch that was kept a moment ago.
            save_mirror(shard, target).await?;

            match block_in_place(|| rescue.essentials())? {
                Some(tree) => drop(target.save(name, &tree, &Subject::Rescue { name: rescue.name().into() }).await?),
                None => block_in_place(|| target.store.series(&name).retire())?,
            }
            rescue.note_saved(&target.id)?;
        }
    }
    let dir = shard.volume.root().join(FORGOTTEN);
    fs::create_dir_all(&dir)?;
    for marker in fs::read_dir(dir)?.collect::<Result<Vec<_>, _>>()? {
        let name = marker.file_name().to_string_lossy().into_owned();
        if !is_ours(&name) || shard.volume.has_rescue(&name)? {
            continue;
        }
        let _alone = shard.vault.lock(subject::of_slot(&name)).await;
        save_mirror(shard, target).await?;
        block_in_place(|| target.store.series(&subject::of_slot(&name)).retire())?;
        present(fs::remove_file(marker.path()))?;
    }
    Ok(())
}

impl Shard {
    /// Discards a rescue, or a slot under its rescue's name. The backup follows, unless the disk is full: only
    /// what is named in this way is ever removed from it.
    pub fn forget(&self, dir: &std::path::Path, name: &str) -> slot::Result<()> {
        // First, or a recovery in between would take it for lost.
        fs::write(self.volume.root().join(FORGOTTEN).join(name), "").ok();
        self.volume.discard(dir)
    }

    pub fn has_forgotten(&self, name: &str) -> bool {
        self.volume.root().join(FORGOTTEN).join(name).exists()
    }
}

impl Tenancy<'_> {
    /// Only while no sandbox has the workspace. A failure stops nothing else.
    pub async fn back_up(&mut self) -> Option<State> {
        let target = self.pass.shard.vault.backup_soon(&self.pass.repository.spec).await.ok()??;
        if self.record().saved_in == Some(target.id.clone()) || self.record().phase != Phase::Live {
            return None;
        }
        let Halt::State(failure) = self.save_to(&target).await.err()? else { return None };
        self.pass.keeper.store_failed(&self.pass.shard, &failure);
        Some(failure)
    }

    async fn save_to(&mut self, target: &Target) -> Result<(), Halt> {
        let (shard, name) = (&self.pass.shard, self.rescue_name());
        // After a restore, the last snapshot is the only copy of what the rescue has.
        if self.record().audit.iter().any(|line| line.action == crate::api::Action::Restored) {
            save_rescues(shard, target).await?;
        }
        let _alone = shard.vault.lock(subject::of_slot(&name)).await;
        save_mirror(shard, target).await?;
        let mut tree = Tree::new(Limits::WORKSPACE);
        block_in_place(|| {
            snapshot::capture(&self.worktree, shard.seen_at(&self.slot), &Default::default(), &mut tree)
        })?;
        tree.add(slot::RECORD, &self.slot.dir().join(slot::RECORD))?;
        let subject = Subject::Slot { name: name.clone(), id: self.slot.id().into() };
        target.save(subject::of_slot(&name), &tree, &subject).await?;
        self.update(|record| record.saved_in = Some(target.id.clone()))
    }

    /// For `BackedUp`.
    pub fn backup_state(&self) -> Option<State> {
        let (vault, spec, saved_in) = (&self.pass.shard.vault, &self.pass.repository.spec, &self.record().saved_in);
        let saved = State::new(Reason::Saved, "The backup has the workspace as its last run left it.");
        let current = vault.standing(spec).and_then(|standing| Some(standing.target?.id.clone()));
        match vault.backup(spec) {
            Ok(None) => None,
            _ if let Some(state) = vault.why_unrecovered(subject::of_slot(&self.rescue_name())) => Some(state),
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
            shard.vault.standing.send_modify(|standing| {
                standing
                    .iter_mut()
                    .for_each(|standing| (standing.state, standing.is_reachable) = (failure.clone(), false))
            });
            self.repositories.wake(shard.key.repository.clone());
            self.backups.wake(shard.key.clone());
        }
    }
}
