//! Hands out worktrees: a warm one if there is one, else a copy of the pristine one, else a checkout by git.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::block_in_place;

use super::Halt;
use super::shard::Shard;
use crate::api::{CommitId, ProfileRevision};
use crate::cluster::metrics::Source;
use crate::git::{Footprint, Pace, Recipe, Worktree};
use crate::slot::{self, PRISTINE, Slot, Spare};
use crate::wire::run::RunDir;

/// Each checkout already uses every core.
const CHECKOUTS_AT_ONCE: usize = 4;
/// Long enough for a user's next step, such as the run that follows a creation.
const LULL: Duration = Duration::from_millis(150);

pub struct Pool {
    pub pristine: RwLock<Option<Spare>>,
    /// The pristine worktree may need a new bale.
    pub is_bale_due: AtomicBool,
    pub spares: Mutex<Vec<Spare>>,
    /// Of the last spare that was made ahead.
    pub footprint: Mutex<Footprint>,
    checkouts: Semaphore,
    waiting: AtomicUsize,
    last_served: Mutex<Instant>,
}

/// Holds the refill back for as long as it lives, and a moment longer.
pub struct Waiting<'a>(&'a Pool);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        *self.0.last_served.lock() = Instant::now();
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

impl Pool {
    pub fn new(mut spares: Vec<Spare>) -> Self {
        let pristine = spares.extract_if(.., |spare| spare.slot.id() == PRISTINE).next();
        let (checkouts, last_served) = (Semaphore::new(CHECKOUTS_AT_ONCE), Instant::now().into());
        Self {
            pristine: pristine.into(),
            is_bale_due: true.into(),
            spares: spares.into(),
            footprint: Mutex::default(),
            checkouts,
            waiting: 0.into(),
            last_served,
        }
    }

    pub fn user_waits(&self) -> Waiting<'_> {
        self.waiting.fetch_add(1, Relaxed);
        Waiting(self)
    }

    pub fn is_busy(&self) -> bool {
        self.waiting.load(Relaxed) > 0 || self.last_served.lock().elapsed() < LULL
    }

    /// Blocks while users are waiting.
    pub fn give_way(&self) {
        while self.is_busy() {
            std::thread::sleep(LULL / 4);
        }
    }

    /// Takes the spare that `rank` puts lowest, and none that it gives no rank.
    pub fn take<R: Ord>(&self, rank: impl Fn(&Spare) -> Option<R>) -> Option<Spare> {
        let mut spares = self.spares.lock();
        let (_, best) = spares.iter().enumerate().filter_map(|(at, spare)| Some((rank(spare)?, at))).min()?;
        Some(spares.remove(best))
    }
}

impl Shard {
    /// An unsealed spare whose warm sandbox is ready. It may be at another commit, from which it can be moved.
    pub fn take_standby(
        &self,
        commit: &CommitId,
        recipe: &Recipe,
        profile: &ProfileRevision,
    ) -> slot::Result<Option<Spare>> {
        let is_ready = |spare: &Spare| {
            spare.profile.as_ref() == Some(profile)
                && spare.can_reach(commit)
                && RunDir::of(spare.slot.dir()).has_standby()
        };
        self.take_movable(commit, recipe, is_ready).map(|spare| spare.unseal().map(|()| spare)).transpose()
    }

    fn take_movable(&self, commit: &CommitId, recipe: &Recipe, fits: impl Fn(&Spare) -> bool) -> Option<Spare> {
        let spare =
            self.pool.take(|spare| (spare.recipe == *recipe && fits(spare)).then_some(spare.commit != *commit))?;
        if self.mirror().can_advance(&spare.commit, commit).unwrap_or(false) {
            return Some(spare);
        }
        self.pool.spares.lock().push(spare);
        None
    }

    /// An unsealed spare at `commit`.
    pub async fn obtain(&self, commit: &CommitId, recipe: &Recipe) -> Result<(Spare, Source), Halt> {
        if let Some(spare) = block_in_place(|| self.take_movable(commit, recipe, |spare| spare.profile.is_none())) {
            return Ok((self.advance(spare, commit, Pace::Full).await?, Source::Warm));
        }
        let _turn = self.pool.checkouts.acquire().await;
        Ok((self.make_spare(None, commit, recipe, Pace::Full).await?, Source::Cold))
    }

    pub async fn make_spare(
        &self,
        id: Option<&str>,
        commit: &CommitId,
        recipe: &Recipe,
        pace: Pace<'_>,
    ) -> Result<Spare, Halt> {
        let slot = self.volume.place_in_pool(id);
        let filled = self.fill(&slot, commit, recipe, pace).await;
        self.or_discard(Spare { slot, commit: commit.clone(), recipe: recipe.clone(), profile: None }, filled)
    }

    /// Moves a spare that no sandbox has had, and leaves it unsealed.
    pub async fn advance(&self, spare: Spare, commit: &CommitId, pace: Pace<'_>) -> Result<Spare, Halt> {
        let moved = async {
            spare.unseal()?;
            self.move_untouched(&spare.slot.worktree(), &spare.commit, commit, &spare.recipe, pace).await
        };
        let moved = moved.await;
        self.or_discard(Spare { commit: commit.clone(), ..spare }, moved)
    }

    async fn move_untouched(
        &self,
        worktree: &Worktree,
        from: &CommitId,
        to: &CommitId,
        recipe: &Recipe,
        pace: Pace<'_>,
    ) -> Result<(), Halt> {
        if from != to {
            worktree.advance(from, to, pace).await?;
            self.add_large_files(worktree, &self.upstream.url(), to, recipe).await?;
        }
        Ok(())
    }

    /// Checks `commit` out into a slot that has no worktree.
    pub async fn fill(&self, slot: &Slot, commit: &CommitId, recipe: &Recipe, pace: Pace<'_>) -> Result<(), Halt> {
        let (worktree, promoted) = (slot.worktree(), self.volume.promoted(slot));
        let seen_at = self.seen_at(&promoted);
        // A pristine tree that is being moved is nearly ready. One that is being built is not locked.
        let pristine = self.pool.pristine.read().await;
        let copied = block_in_place(|| match &*pristine {
            Some(source) if source.recipe == *recipe && self.mirror().can_advance(&source.commit, commit)? => worktree
                .copy_from(&source.slot.worktree(), &source.commit, recipe, seen_at, pace)
                .inspect_err(|_| self.pool.is_bale_due.store(true, Relaxed))
                .map(|()| Some(source.commit.clone())),
            _ => Ok(None),
        })?;
        drop(pristine);
        if let Some(copied) = copied {
            self.move_untouched(&worktree, &copied, commit, recipe, pace).await?;
        } else {
            worktree.check_out(commit, recipe, seen_at, pace).await?;
            self.add_large_files(&worktree, &self.upstream.url(), commit, recipe).await?;
        }
        // A copy leaves them out.
        if slot.id() != PRISTINE {
            self.add_submodules(&worktree, commit, recipe, seen_at, pace).await?;
        }
        Ok(RunDir::of(slot.dir()).prepare()?)
    }

    fn or_discard(&self, spare: Spare, outcome: Result<(), Halt>) -> Result<Spare, Halt> {
        if outcome.is_err() {
            self.volume.discard(spare.slot.dir()).ok();
        }
        outcome.map(|()| spare)
    }
}
