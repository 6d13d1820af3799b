//! Keeps the pool full and at the default branch's tip, one step at a time and behind every waiting user.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::{Halt, Keeper};
use crate::api::{CommitId, ProfileRevision, WorkspaceRepository};
use crate::cluster::report::{Standby, StandbyPhase};
use crate::cluster::{self, Next, is_deleting};
use crate::git::{Footprint, Pace, Recipe};
use crate::slot::{PRISTINE, Room, Spare};
use crate::wire::run::RunDir;

pub async fn refill(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let shard = keeper.shards.lock().get(&key).cloned();
    let repository = keeper.world.repositories.get(&key.repository).filter(|repository| !is_deleting(&**repository));
    let (Some(shard), Some(repository)) = (shard, repository) else { return Ok(Next::Idle) };
    let Some(tip) = shard.upstream.listing().default_tip().cloned() else { return Ok(Next::Idle) };

    let stepped = step(&shard, &tip, &Recipe::of(&repository.spec, None), &wanted(&keeper, &shard, &repository)).await;
    let standbys = block_in_place(|| shard.survey_standbys());
    let watching = standbys.iter().any(|standby| standby.phase != StandbyPhase::Claimed);
    if std::mem::replace(&mut *shard.standbys.lock(), standbys.clone()) != standbys {
        keeper.repositories.wake(key.repository.clone());
    }
    if block_in_place(|| shard.volume.has_trash()) {
        keeper.upkeep.wake(key.clone());
    }
    Ok(match stepped {
        Ok(true) => Next::NOW,
        // A warm sandbox shows that it is ready only by a lock on the volume.
        Ok(false) if watching => Next::After(Duration::from_millis(500)),
        Ok(false) => Next::Idle,
        Err(error) => {
            tracing::warn!(shard = %key, %error, "the pool was not refilled, and that is tried again");
            Next::Backoff
        }
    })
}

/// How many spares to keep: plain ones, and ones for each profile.
fn wanted(keeper: &Keeper, shard: &Shard, repository: &WorkspaceRepository) -> Vec<(Option<ProfileRevision>, usize)> {
    let mut wanted = vec![(None, repository.spec.warm.into())];
    for profile in keeper.world.profiles.all().iter().filter(|_| !shard.is_local()) {
        let warm = profile.spec.warm.as_ref().filter(|warm| warm.repository == repository.name_any());
        wanted.extend(warm.map(|warm| (Some(profile.revision()), warm.count.into())));
    }
    wanted
}

/// Does the most useful thing, and says whether there was one.
async fn step(
    shard: &Shard,
    tip: &CommitId,
    recipe: &Recipe,
    wanted: &[(Option<ProfileRevision>, usize)],
) -> Result<bool, Halt> {
    let pool = &shard.pool;
    let room = shard.volume.room(Footprint::default())?;
    let another_fits = shard.volume.room(*pool.footprint.lock())? == Room::Ample;
    let give_way = || pool.give_way();
    let pace = Pace::Yielding(&give_way);
    let spares = pool.spares.lock().clone();
    let count = |profile: &Option<ProfileRevision>| spares.iter().filter(|spare| spare.profile == *profile).count();
    let target =
        |profile: &Option<ProfileRevision>| wanted.iter().find(|(of, _)| of == profile).map_or(0, |(_, count)| *count);

    if let Some(extra) = pool.take(|spare| {
        (room == Room::Short || spare.recipe != *recipe || count(&spare.profile) > target(&spare.profile)).then_some(())
    }) {
        return Ok(shard.volume.discard(extra.slot.dir()).map(|()| true)?);
    }
    if room == Room::Short || pool.pristine.read().await.as_ref().is_some_and(|pristine| pristine.recipe != *recipe) {
        let pristine = pool.pristine.write().await.take();
        return Ok(pristine.map(|pristine| shard.volume.discard(pristine.slot.dir())).transpose()?.is_some());
    }
    // First, and without giving way, since it makes every user's checkout faster.
    let pristine = pool.pristine.read().await.as_ref().map(|pristine| pristine.commit.clone());
    match pristine {
        Some(commit) if commit == *tip => {}
        Some(_) => {
            // Before the lock, which users' checkouts wait for.
            shard.fetch_large_files(shard.mirror(), &shard.upstream.url(), tip, recipe).await?;
            let mut pristine = pool.pristine.write().await;
            *pristine = catch_up(shard, pristine.take(), tip, Pace::Full).await?;
            return Ok(true);
        }
        None if another_fits => {
            let pristine = measured(shard, shard.make_spare(Some(PRISTINE), tip, recipe, pace)).await?;
            pristine.seal(&shard.volume)?;
            *pool.pristine.write().await = Some(pristine);
            return Ok(true);
        }
        None => return Ok(false),
    }

    block_in_place(give_way);
    // A warm sandbox's worktree is moved when it is claimed, unless that cannot be done.
    let is_behind = |spare: &Spare| {
        spare.commit != *tip
            && (spare.profile.is_none()
                || !spare.can_reach(tip)
                || !shard.mirror().can_advance(&spare.commit, tip).unwrap_or(false))
    };
    if let Some(behind) = block_in_place(|| pool.take(|spare| is_behind(spare).then_some(()))) {
        let current = catch_up(shard, Some(behind), tip, pace).await?;
        pool.spares.lock().extend(current);
        return Ok(true);
    }
    let lacking =
        wanted.iter().filter(|(profile, target)| count(profile) < *target).min_by_key(|(profile, _)| count(profile));
    let Some((profile, _)) = lacking.filter(|_| another_fits) else { return Ok(false) };
    let spare = Spare { profile: profile.clone(), ..measured(shard, shard.make_spare(None, tip, recipe, pace)).await? };
    spare.seal(&shard.volume)?;
    pool.spares.lock().push(spare);
    Ok(true)
}

/// Notes what a spare takes, so that one which does not fit is not made again and again.
async fn measured(shard: &Shard, making: impl Future<Output = Result<Spare, Halt>>) -> Result<Spare, Halt> {
    let (free, made) = (shard.volume.free_bytes()?, making.await);
    match &made {
        Ok(spare) => *shard.pool.footprint.lock() = block_in_place(|| spare.slot.worktree().footprint(&spare.commit))?,
        Err(_) if shard.volume.room(Footprint::default())? == Room::Short => shard.pool.footprint.lock().bytes = free,
        Err(_) => {}
    }
    made
}

/// Moves a spare to `tip`, or discards it where that would not equal a fresh checkout.
async fn catch_up(shard: &Shard, spare: Option<Spare>, tip: &CommitId, pace: Pace<'_>) -> Result<Option<Spare>, Halt> {
    let Some(spare) = spare else { return Ok(None) };
    if spare.profile.is_some() || !block_in_place(|| shard.mirror().can_advance(&spare.commit, tip)).unwrap_or(false) {
        return Ok(shard.volume.discard(spare.slot.dir()).map(|()| None)?);
    }
    let spare = shard.advance(spare, tip, pace).await?;
    Ok(spare.seal(&shard.volume).map(|()| Some(spare))?)
}

impl Shard {
    /// Every slot that should have a warm sandbox.
    pub fn survey_standbys(&self) -> Vec<Standby> {
        // A spare that is being claimed is in neither list for a moment, and its Pod must not be deleted for that.
        let _no_claims = self.claiming.blocking_write();
        let unclaimed = self.pool.spares.lock().clone().into_iter().filter_map(|spare| {
            let phase =
                if RunDir::of(spare.slot.dir()).has_standby() { StandbyPhase::Ready } else { StandbyPhase::Preparing };
            Some(Standby { profile: spare.profile?, slot: spare.slot.id().into(), phase })
        });
        let tenants = self.tenants.lock();
        let claimed = tenants.values().filter_map(|tenant| {
            Some(Standby {
                profile: tenant.standby.clone()?,
                slot: tenant.slot.id().into(),
                phase: StandbyPhase::Claimed,
            })
        });
        let mut standbys: Vec<_> = claimed.chain(unclaimed).collect();
        standbys.sort_by(|a, b| a.slot.cmp(&b.slot));
        standbys
    }
}
