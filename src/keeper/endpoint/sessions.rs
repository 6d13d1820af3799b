//! Listing, importing, exporting and deleting the state of sessions.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use tokio::task::block_in_place;

use super::{Failure, Target, stream};
use crate::api::AgentSession;
use crate::keeper::shard::Shard;
use crate::keeper::{Keeper, sessions, subject};
use crate::rules::session::{Admission, admit, mismatch};
use crate::slot::{self, ListedSession, SessionRecord};
use crate::store::{Limits, Tree, archive};
use crate::wire::session::{Folder, STATE};

pub async fn list(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
) -> Result<Json<Vec<ListedSession>>, Failure> {
    let shard = target.open(&keeper)?;
    Ok(Json(block_in_place(|| shard.volume.list_sessions())?))
}

pub async fn export(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<Body, Failure> {
    let shard = target.open(&keeper)?;
    let (alone, session) =
        (shard.vault.lock(subject::of_session(&target.name)).await, shard.volume.session(&target.name));
    let record = session.record()?.ok_or_else(|| Failure::absent(format!("there is no session {}", target.name)))?;
    if record.lent_to.is_some() {
        return Err(Failure::refused("a run has the session; export it afterwards"));
    }
    stream::send(move |out| {
        let (_alone, files, mut tree) = (alone, session.files(&record), Tree::new(Limits::WORKSPACE));
        Folder::new(record.identity, record.checkpoint).fill(&mut tree, &files)?;
        Ok(archive::write(&tree, out)?)
    })
    .await
}

/// The working copy changes only after the checkpoint is committed, and then in one step.
pub async fn import(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>, body: Body) -> Result<(), Failure> {
    let (shard, name) = (target.open(&keeper)?, &target.name);
    crate::keeper::creation::require_room(&shard)?;
    // First, since a sender that is cut off hears of a broken connection and not of why it was refused.
    let staged = shard.volume.scratch()?;
    let dir = staged.dir().to_owned();
    stream::receive(body, move |body| archive::unpack(body, &dir, Limits::SESSION)).await?;
    let repository = target.repository(&keeper)?;
    let store = shard.session_store(&repository.spec).await?;
    shard.vault.require_known(&repository.spec, subject::of_session(name))?;
    let object = keeper.world.cluster.get::<AgentSession>(&target.key(name)).await?;
    let identity = object.ok_or_else(|| Failure::absent(format!("there is no AgentSession {name}")))?.identity();
    let (folder, files) = (Folder::read(staged.dir()).map_err(Failure::refused)?, staged.dir().join(STATE));
    if let Some(why) = mismatch(&identity, &folder.identity()) {
        return Err(Failure::refused(why));
    }
    let _alone = shard.vault.lock(subject::of_session(name)).await;
    if let Some(known) = shard.volume.session(name).record()? {
        let (mut tree, mut existing) = (Tree::new(Limits::SESSION), known.existing());
        existing.in_use &= !sessions::is_stranded(&shard, &known);
        let content = block_in_place(|| tree.add("", &files).and_then(|()| tree.digest()))?;
        if admit(&existing, &identity, &content, folder.exported.as_deref()).map_err(Failure::refused)?
            == Admission::Unchanged
        {
            return Ok(());
        }
    }
    let record = SessionRecord { sandbox: folder.sandbox, ..SessionRecord::new(identity) };
    let record = sessions::write_checkpoint(&store, &files, subject::Origin::Import, record).await?;
    shard.flush().await?;

    Ok(block_in_place(|| shard.volume.install_session(&record, &files))?)
}

pub async fn delete(State(keeper): State<Arc<Keeper>>, Path(target): Path<Target>) -> Result<(), Failure> {
    let (shard, name) = (target.open(&keeper)?, subject::of_session(&target.name));
    let stores = [shard.session_store(&target.repository(&keeper)?.spec).await?, shard.store_on_volume().await?];
    let (_alone, session) = (shard.vault.lock(name).await, shard.volume.session(&target.name));
    let is_in_use = match session.record() {
        Err(slot::Error::Damaged(..)) => block_in_place(|| is_with_a_command(&keeper, &shard, &target.name))?,
        record => record?.is_some_and(|record| record.lent_to.is_some() && !sessions::is_stranded(&shard, &record)),
    };
    if is_in_use {
        return Err(Failure::refused("a run has the session; delete it afterwards"));
    }
    block_in_place(|| stores.iter().try_for_each(|target| target.store.series(&name).remove()))?;
    shard.volume.discard(session.dir())?;
    keeper.backups.wake(shard.key.clone());
    keeper.upkeep.wake(shard.key.clone());
    Ok(())
}

/// By the slots' word. A run that has ended does not count, since it cannot hand a damaged session back.
fn is_with_a_command(keeper: &Keeper, shard: &Shard, session: &str) -> slot::Result<bool> {
    let grants = shard.volume.slots()?.into_iter().filter_map(|slot| slot.record().ok()??.grant);
    Ok(grants.filter(|grant| grant.session.as_ref().is_some_and(|lent| lent.name == session)).any(|grant| {
        let intent = keeper.world.intents.get(&shard.key.repository.beside(&grant.holder.name));
        intent.is_some_and(|intent| intent.is(&grant.holder) && intent.ending().is_none())
    }))
}
