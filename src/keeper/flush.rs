//! Gets files onto the disk without making a new workspace wait for that.
//!
//! A slot's record says in which epoch of the volume it has unflushed files. Found in another epoch, they may be torn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::tenancy::Tenancy;
use super::{Halt, Keeper};
use crate::cluster::{self, Next};
use crate::slot;

/// How long new files may stand back for users who are waiting.
const LONGEST_DELAY: Duration = Duration::from_secs(5);

pub async fn flush_new_files(keeper: Arc<Keeper>, key: ShardKey) -> cluster::Result<Next> {
    let Some(shard) = keeper.shards.lock().get(&key).cloned() else { return Ok(Next::Idle) };
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(1) || shard.pool.is_busy() && start.elapsed() < LONGEST_DELAY {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    if let Err(error) = shard.flush().await {
        tracing::warn!(shard = %key, %error, "the volume was not flushed, and that is tried again");
        return Ok(Next::Backoff);
    }
    for (workspace, _) in shard.tenants.lock().iter().filter(|(_, tenant)| tenant.written.is_some()) {
        keeper.workspaces.wake(key.repository.beside(workspace));
    }
    Ok(Next::Idle)
}

impl Shard {
    /// Callers at the same time share one flush.
    pub async fn flush(&self) -> slot::Result<()> {
        let (asked, _alone) = (Instant::now(), self.flushing.lock().await);
        if *self.flushed.lock() < Some(asked) {
            let start = Instant::now();
            block_in_place(|| self.volume.flush())?;
            *self.flushed.lock() = Some(start);
        }
        Ok(())
    }
}

impl Tenancy<'_> {
    /// Only while no sandbox has the workspace.
    pub async fn mend_torn_files(&mut self) -> Result<(), Halt> {
        if self.record().unflushed_in.as_ref().is_some_and(|epoch| epoch != self.pass.shard.volume.epoch()) {
            let (branch, tip) = (self.record().branch.clone(), self.record().mirrored_tip.clone());
            self.start_restoring(branch, tip, "The machine stopped before its files were on the disk.", |_| ())?;
            self.resume().await?;
        }
        Ok(())
    }

    /// Clears the record's mark once a flush has covered the files, and asks for one until then.
    pub fn note_flush(&mut self) -> Result<(), Halt> {
        let shard = &self.pass.shard;
        if self.record().unflushed_in.as_deref() != Some(shard.volume.epoch()) {
            return Ok(());
        }
        let mut tenants = shard.tenants.lock();
        let Some(tenant) = tenants.get_mut(&self.record().workspace) else { return Ok(()) };
        if Some(*tenant.written.get_or_insert_with(Instant::now)) > *shard.flushed.lock() {
            self.pass.keeper.flushes.wake(shard.key.clone());
            return Ok(());
        }
        tenant.written = None;
        drop(tenants);
        self.update(|record| record.unflushed_in = None)
    }
}
