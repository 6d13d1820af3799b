//! Brings back from the backup what the volume lacks. It only ever adds, so it is safe to repeat.

use std::collections::BTreeMap;

use tokio::task::block_in_place;

use super::shard::{Shard, Tenant};
use super::subject::{self, Subject};
use super::vault::{self, Round, Target};
use super::{Halt, Keeper, sessions};
use crate::api::{Action, Reason};
use crate::git::Pace;
use crate::slot::Record;
use crate::snapshot::Snapshot;
use crate::store::{self, Manifest, Series};

/// Does nothing if this very volume wrote all of the backup. `begin` is called if there is something to bring back.
pub async fn absorb(
    keeper: &Keeper,
    shard: &Shard,
    target: &Target,
    mirror: Option<Manifest>,
    round: &mut Round,
    begin: impl Fn(),
) -> Result<(), Halt> {
    if let Some(manifest) = mirror
        && let Subject::Mirror { id, is_recovered, refs, .. } = Subject::of(&manifest)?
    {
        let (is_ours, version) = (shard.mirror().id()?.as_ref() == Some(&id), Some((id, manifest.generation)));
        if is_ours && is_recovered && !block_in_place(|| target.store.is_ahead())? {
            shard.vault.unrecovered.lock().clear();
            return Ok(());
        }
        begin();
        let series = target.store.series(&subject::MIRROR);
        if (!is_ours || series.is_ahead(manifest.generation)?) && round.absorbed != version {
            let staged = shard.volume.scratch()?;
            block_in_place(|| series.restore(&manifest, staged.dir()))?;
            shard.flush().await?;
            shard.mirror().absorb(staged.dir(), &refs).await?;
            shard.forget_holds().await;
            round.absorbed = version;
        }
        block_in_place(|| series.acknowledge(&manifest))?;
    }
    let mut unrecovered = BTreeMap::new();
    for series in block_in_place(|| target.store.all_series())? {
        match recover(keeper, shard, target, &series).await {
            // It stays in the store, and holds up no other.
            Err(Halt::State(state)) if state.reason != Reason::StoreUnavailable => {
                drop(unrecovered.insert(series.id().into(), state))
            }
            other => other?,
        }
    }
    *shard.vault.unrecovered.lock() = unrecovered;
    Ok(())
}

pub async fn recover(keeper: &Keeper, shard: &Shard, target: &Target, series: &Series<'_>) -> Result<(), Halt> {
    let _alone = shard.vault.lock_by_id(series.id()).await;
    let Some(manifest) = block_in_place(|| series.current())? else { return Ok(()) };
    let is_known = |name: &str| shard.volume.has_rescue(name).map(|has| has || shard.has_forgotten(name));
    match Subject::of(&manifest)? {
        Subject::Slot { name, id } if !is_known(&name)? => {
            block_in_place(|| series.acknowledge(&manifest))?;
            let workspace = rebuild(shard, series, &manifest, &name, &id).await?;
            keeper.workspaces.wake(shard.key.repository.beside(&workspace));
        }
        Subject::Rescue { name } if !is_known(&name)? => {
            let staged = shard.volume.scratch()?;
            block_in_place(|| series.restore(&manifest, staged.dir()))?;
            shard.flush().await?;
            block_in_place(|| series.acknowledge(&manifest))?;
            shard.volume.adopt_rescue(staged.dir(), &name)?;
        }
        Subject::Session { identity, .. } if shard.volume.session(&identity.name).record()?.is_none() => {
            sessions::restore(shard, target, &manifest).await?;
        }
        Subject::Probe | Subject::Mirror { .. } => {}
        _ if series.is_ahead(manifest.generation)? => return Err(vault::backup_ahead().into()),
        _ => {}
    }
    Ok(())
}

/// Returns the name of the slot's workspace.
async fn rebuild(
    shard: &Shard,
    series: &Series<'_>,
    manifest: &Manifest,
    name: &str,
    id: &str,
) -> Result<String, Halt> {
    let staged = shard.volume.scratch()?;
    block_in_place(|| series.restore(manifest, staged.dir()))?;
    let record = staged.record()?.ok_or_else(|| store::Error::Damaged("a slot has no record".into()))?;
    let mut record = Record { grant: None, standby: None, unflushed_in: None, saved_in: None, ..record };
    record.log(Action::Recovered, None, None, "Rebuilt the worktree from the backup, as its last run left it.");

    let (snapshot, slot) = (Snapshot::open(staged.dir())?, shard.volume.place_in_pool(Some(id)));
    shard.volume.discard(slot.dir())?;
    shard
        .fill(&slot, snapshot.basis(), &record.recipe, Pace::Full)
        .await
        .inspect_err(|_| drop(shard.volume.discard(slot.dir())))?;
    block_in_place(|| snapshot.apply(&slot.worktree(), shard.seen_at(&shard.volume.promoted(&slot))))?;
    shard.flush().await?;
    if shard.slot_of(&record.workspace).is_some_and(|other| other.id() != id) {
        // While the store was away, a new workspace took the name.
        slot.save(&record)?;
        shard.volume.rescue(&slot, name)?;
    } else {
        let slot = block_in_place(|| shard.volume.promote(&slot, &record))?;
        shard.tenants.lock().insert(record.workspace.clone(), Tenant::new(slot, &record));
        shard.forget_holds().await;
    }
    Ok(record.workspace)
}
