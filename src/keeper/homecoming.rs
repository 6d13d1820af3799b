//! Applies what a copied sandbox sent back: all of it, to a fresh checkout, which then takes the worktree's place.

use std::fs::{self, File};

use tokio::task::block_in_place;

use super::Halt;
use super::tenancy::Tenancy;
use crate::cluster::is_deleting;
use crate::files::is_directory;
use crate::slot::SESSION_DIR;
use crate::snapshot::Snapshot;
use crate::store::{Limits, archive};
use crate::wire::copy::{PARTS, SESSION};

impl Tenancy<'_> {
    /// Only once the run's fence is down, so that nothing more can arrive.
    pub async fn apply_returned(&self) -> Result<(), Halt> {
        let Err(error) = self.replace_worktree().await else { return Ok(()) };
        // A deletion must work on a full disk too.
        if !is_deleting(&*self.pass.workspace) || !self.slot.set_returned_aside()? {
            return Err(error);
        }
        let note =
            format!("The last run's work could not be applied, so the rescue has it as .git/returned.tar.zst. {error}");
        self.pass.keeper.world.cluster.announce(&*self.pass.workspace, true, "CopyNotApplied", &note);
        Ok(())
    }

    async fn replace_worktree(&self) -> Result<(), Halt> {
        let (shard, slot) = (&self.pass.shard, &self.slot);
        if !slot.has_successor() {
            let Some(returned) = slot.last_returned()? else { return Ok(()) };
            let staged = shard.volume.scratch()?;
            block_in_place(|| archive::unpack(File::open(returned)?, staged.dir(), Limits::WORKSPACE))?;
            let snapshot = Snapshot::open(staged.dir())?;
            let fresh = shard.obtain(snapshot.basis(), &self.record().recipe).await?.0.slot;
            self.pass.keeper.refill.wake(shard.key.clone());
            let built = async {
                block_in_place(|| snapshot.apply(&fresh.worktree(), shard.seen_at(slot)))?;
                // Without one of its own, the successor leaves the session as it was.
                fs::remove_dir(fresh.dir().join(SESSION_DIR))?;
                if is_directory(&staged.dir().join(SESSION)) {
                    fs::rename(staged.dir().join(SESSION), fresh.dir().join(SESSION_DIR))?;
                }
                shard.flush().await?;
                Ok::<_, Halt>(slot.name_successor(&fresh)?)
            };
            built.await.inspect_err(|_| drop(shard.volume.discard(fresh.dir())))?;
        }
        block_in_place(|| shard.volume.succeed(slot, &PARTS))?;
        self.pass.keeper.upkeep.wake(shard.key.clone());
        Ok(())
    }
}
