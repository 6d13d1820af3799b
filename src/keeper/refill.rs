//! Keeps the pool full and at the default branch's tip, one step at a time and behind every waiting user.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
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

    let (recipe, wanted) = (Recipe::of(&repository.spec, None), wanted(&keeper, &shard, &repository));
    let stepped = Goal { shard: &shard, tip, recipe, wanted }.step().await;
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

/// What the pool should be like. Each step does one thing, and says whether there was one to do.
struct Goal<'a> {
    shard: &'a Shard,
    tip: CommitId,
    recipe: Recipe,
    wanted: Vec<(Option<ProfileRevision>, usize)>,
}

impl Goal<'_> {
    /// The pristine tree comes before the spares, since it makes every user's checkout faster.
    async fn step(&self) -> Result<bool, Halt> {
        if self.drop_surplus().await? || self.tend_pristine().await? {
            return Ok(true);
        }
        if self.shard.pool.pristine.read().await.is_none() {
            return Ok(false);
        }
        block_in_place(|| self.shard.pool.give_way());
        Ok(self.update_a_spare().await? || self.add_a_spare().await? || self.renew_bale().await?)
    }

    /// For each kind of spare, how many there are and how many there should be.
    fn stock(&self) -> Vec<(&Option<ProfileRevision>, usize, usize)> {
        let spares = self.shard.pool.spares.lock();
        self.wanted
            .iter()
            .map(|(profile, wanted)| {
                (profile, spares.iter().filter(|spare| spare.profile == *profile).count(), *wanted)
            })
            .collect()
    }

    async fn drop_surplus(&self) -> Result<bool, Halt> {
        let (Shard { pool, volume, .. }, stock) = (self.shard, self.stock());
        let is_short = volume.room(Footprint::default())? == Room::Short;
        let is_useless = |spare: &Spare| is_short || spare.recipe != self.recipe;
        let is_wanted =
            |spare: &Spare| stock.iter().any(|(profile, count, wanted)| **profile == spare.profile && count <= wanted);
        let mut surplus = pool.take(|spare| (is_useless(spare) || !is_wanted(spare)).then_some(()));
        if surplus.is_none() && pool.pristine.read().await.as_ref().is_some_and(is_useless) {
            surplus = pool.pristine.write().await.take();
        }
        Ok(surplus.map(|spare| volume.discard(spare.slot.dir())).transpose()?.is_some())
    }

    async fn tend_pristine(&self) -> Result<bool, Halt> {
        let shard = self.shard;
        let commit = shard.pool.pristine.read().await.as_ref().map(|pristine| pristine.commit.clone());
        match commit {
            Some(commit) if commit == self.tip => return Ok(false),
            Some(_) => {
                // Before the lock, which users' checkouts wait for.
                shard.fetch_large_files(shard.mirror(), &shard.upstream.url(), &self.tip, &self.recipe).await?;
                let mut pristine = shard.pool.pristine.write().await;
                *pristine = catch_up(shard, pristine.take(), &self.tip, Pace::Full).await?;
            }
            None => {
                let Some(pristine) = self.make(Some(PRISTINE), None).await? else { return Ok(false) };
                *shard.pool.pristine.write().await = Some(pristine);
            }
        }
        shard.pool.is_bale_due.store(true, Relaxed);
        Ok(true)
    }

    /// Gives up as soon as a spare is taken, since replacing that matters more.
    async fn renew_bale(&self) -> Result<bool, Halt> {
        let Shard { pool, volume, .. } = self.shard;
        let pristine = pool.pristine.read().await;
        let Some(pristine) = pristine.as_ref().filter(|_| pool.is_bale_due.load(Relaxed)) else { return Ok(false) };
        let (worktree, stocked) = (pristine.slot.worktree(), pool.spares.lock().len());
        let go_on = || {
            pool.give_way();
            pool.spares.lock().len() >= stocked
        };
        let has_room = volume.room(block_in_place(|| worktree.footprint(&pristine.commit))?)? == Room::Ample;
        let is_settled = !has_room || block_in_place(|| worktree.renew_bale(&pristine.commit, &go_on))?;
        pool.is_bale_due.store(!is_settled, Relaxed);
        Ok(true)
    }

    async fn update_a_spare(&self) -> Result<bool, Halt> {
        let (shard, tip) = (self.shard, &self.tip);
        // A warm sandbox's worktree is moved when it is claimed, unless that cannot be done.
        let can_wait = |spare: &Spare| {
            spare.profile.is_some()
                && spare.can_reach(tip)
                && shard.mirror().can_advance(&spare.commit, tip).unwrap_or(false)
        };
        let behind =
            block_in_place(|| shard.pool.take(|spare| (spare.commit != *tip && !can_wait(spare)).then_some(())));
        let is_any = behind.is_some();
        let current = catch_up(shard, behind, tip, Pace::Yielding(&|| shard.pool.give_way())).await?;
        shard.pool.spares.lock().extend(current);
        Ok(is_any)
    }

    async fn add_a_spare(&self) -> Result<bool, Halt> {
        let scarcest =
            self.stock().into_iter().filter(|(_, count, wanted)| count < wanted).min_by_key(|(_, count, _)| *count);
        let Some((profile, ..)) = scarcest else { return Ok(false) };
        Ok(self.make(None, profile.clone()).await?.map(|spare| self.shard.pool.spares.lock().push(spare)).is_some())
    }

    /// `None` if there is no room for another.
    async fn make(&self, id: Option<&str>, profile: Option<ProfileRevision>) -> Result<Option<Spare>, Halt> {
        let (shard, give_way) = (self.shard, || self.shard.pool.give_way());
        if shard.volume.room(*shard.pool.footprint.lock())? != Room::Ample {
            return Ok(None);
        }
        let spare = Spare {
            profile,
            ..measured(shard, shard.make_spare(id, &self.tip, &self.recipe, Pace::Yielding(&give_way))).await?
        };
        Ok(spare.seal(&shard.volume).map(|()| Some(spare))?)
    }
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
