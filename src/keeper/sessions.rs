//! AgentSessions: whether one can be given to a run, its checkpoints, and its status.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::task::block_in_place;

use super::shard::{Shard, ShardKey};
use super::subject::{self, Origin, Subject};
use super::vault::{self, Target};
use super::{Halt, Keeper};
use crate::api::{AgentSession, Aspect, Checkpoint, Reason, RepositorySpec, SessionStatus, State, names};
use crate::cluster::{self, Key, Next};
use crate::rules::session::mismatch;
use crate::slot::SessionRecord;
use crate::store::{Limits, Manifest, Tree};

pub async fn reconcile(keeper: Arc<Keeper>, key: Key) -> cluster::Result<Next> {
    let world = &keeper.world;
    let home = |session: Arc<AgentSession>| {
        let workspace = world.workspaces.get(&key.beside(&session.spec.workspace))?;
        let repository = world.repositories.get(&key.beside(&workspace.spec.repository))?;
        let shard = ShardKey { repository: Key::of(&*repository), index: world.shard_of(&workspace, &repository) };
        keeper.root(&shard).map(|_| (session, repository, shard))
    };
    let Some((mut session, repository, shard)) = world.sessions.get(&key).and_then(home) else { return Ok(Next::Idle) };
    let mut status = session.status.clone().unwrap_or_default();
    let state = match serve(&keeper, &shard, &repository.spec, &mut session, &mut status).await {
        Ok(()) => State::new(Reason::Available, "Intents can use this session."),
        Err(Halt::State(state)) => state,
        Err(Halt::Api(error)) => return Err(error),
    };
    status.conditions.enter(&state);
    let unsaved = status.conditions.get(Aspect::BackedUp).is_some_and(|saved| {
        [Reason::StorageFailed, Reason::StoreUnavailable].iter().any(|reason| reason.as_str() == saved.reason)
    });
    world.sessions.write_status(&session, status).await?;
    Ok(if (state.is_ready() || state.reason == Reason::Importing) && !unsaved { Next::Idle } else { Next::Backoff })
}

async fn serve(
    keeper: &Arc<Keeper>,
    key: &ShardKey,
    spec: &RepositorySpec,
    session: &mut Arc<AgentSession>,
    status: &mut SessionStatus,
) -> Result<(), Halt> {
    let (shard, name) = (keeper.shard(key)?, session.name_any());
    if session.importer().is_none() {
        bring_home(&shard, spec, session).await?;
    }
    let Some(_) = check(&shard, spec, session)? else {
        status.checkpoint = None;
        status.conditions.remove(Aspect::BackedUp);
        return Ok(());
    };
    *session = match session.annotations().get(names::KEPT_BY) {
        Some(stamp) if *stamp == kept_by(&shard, &name) => Arc::clone(session),
        _ => keeper.world.sessions.annotate(session, names::KEPT_BY, Some(kept_by(&shard, &name))).await?,
    };
    let saved = save(keeper, &shard, spec, &name).await;
    let record = shard.volume.session(&name).record()?;
    let is_saved = record.as_ref().is_some_and(|record| record.saved_in.is_some());
    status.checkpoint = record.and_then(|record| record.checkpoint);
    let state = match saved {
        // A keeper that has just started is about to find that nothing changed.
        Err(Halt::State(state)) if !is_saved || state.reason != Reason::BackupPending => Some(state),
        Err(error @ Halt::Api(_)) => return Err(error),
        _ if spec.backup.is_none() => None,
        _ if is_saved => Some(State::new(Reason::Saved, "The backup has the session's last checkpoint.")),
        _ => Some(vault::pending()),
    };
    status.conditions.report(Aspect::BackedUp, state.as_ref());
    Ok(())
}

fn kept_by(shard: &Shard, session: &str) -> String {
    format!("{}/{}/{session}", shard.key.repository.name, shard.key.index)
}

/// Refuses unless a run may have the session. A new one has no record yet.
pub fn check(shard: &Shard, spec: &RepositorySpec, session: &AgentSession) -> Result<Option<SessionRecord>, Halt> {
    let name = session.name_any();
    if let Some(importer) = session.importer() {
        let message = format!(
            "An import by {importer} is under way. If that process died, see `coppice owners`; import again, or remove the annotation {}.",
            names::IMPORTER
        );
        return Err(State::new(Reason::Importing, message).into());
    }
    let record = block_in_place(|| shard.volume.session(&name).record())?;
    // A stamp under another name came along with a copied manifest.
    let stamp = session.annotations().get(names::KEPT_BY).filter(|stamp| stamp.ends_with(&format!("/{name}")));
    let state = match (&record, stamp) {
        (Some(record), _) if let Some(why) = mismatch(&record.identity, &session.identity()) => {
            let message = format!(
                "State is kept under this name for another identity: {why}. Create the session as it was, use another name, or run `coppice session delete`."
            );
            State::new(Reason::IdentityMismatch, message)
        }
        (Some(record), _) if is_stranded(shard, record) => lost("was in a worktree that is gone"),
        (None, _) if let Err(state) = shard.vault.require_known(spec, subject::of_session(&name)) => state,
        (None, Some(stamp)) => lost(&format!("was kept by {stamp:.200}, and is not on this workspace's volume")),
        _ => return Ok(record),
    };
    Err(state.into())
}

fn lost(how: &str) -> State {
    let message = format!(
        "The session's state {how}. Put the volume back, import the session, or run `coppice session delete` to start afresh."
    );
    State::new(Reason::SessionLost, message)
}

/// Its files were lent to a slot that is no longer its workspace's.
pub fn is_stranded(shard: &Shard, record: &SessionRecord) -> bool {
    record
        .lent_to
        .as_ref()
        .is_some_and(|id| shard.slot_of(&record.identity.spec.workspace).is_none_or(|slot| slot.id() != id))
}

/// Falls back on the last checkpoint, where the working copy is gone.
async fn bring_home(shard: &Shard, spec: &RepositorySpec, session: &AgentSession) -> Result<(), Halt> {
    let name = session.name_any();
    let _alone = shard.vault.lock(subject::of_session(&name)).await;
    let is_missing = match shard.volume.session(&name).record()? {
        Some(record) => is_stranded(shard, &record),
        None => session.annotations().contains_key(names::KEPT_BY),
    };
    if is_missing {
        let target = shard.session_store(spec).await?;
        if let Some(manifest) = block_in_place(|| target.store.series(&subject::of_session(&name)).current())? {
            restore(shard, &target, &manifest).await?;
        }
    }
    Ok(())
}

/// Hold the session's lock.
pub async fn restore(shard: &Shard, target: &Target, manifest: &Manifest) -> Result<(), Halt> {
    let Subject::Session { identity, sandbox, origin } = Subject::of(manifest)? else { return Ok(()) };
    let (staged, series) = (shard.volume.scratch()?, target.store.series(&subject::of_session(&identity.name)));
    block_in_place(|| series.restore(manifest, staged.dir()))?;
    shard.flush().await?;
    block_in_place(|| series.acknowledge(manifest))?;
    let record = saved(SessionRecord { sandbox, ..SessionRecord::new(*identity) }, origin, target, manifest);
    Ok(block_in_place(|| shard.volume.install_session(&record, staged.dir()))?)
}

/// Checkpoints the session, unless its store has it already.
pub async fn save(keeper: &Keeper, shard: &Shard, spec: &RepositorySpec, name: &str) -> Result<(), Halt> {
    let target = shard.session_store(spec).await?;
    let saved = checkpoint(shard, &target, name).await;
    if let Err(Halt::State(failure)) = &saved {
        keeper.store_failed(shard, failure);
    }
    saved
}

pub async fn checkpoint(shard: &Shard, target: &Target, name: &str) -> Result<(), Halt> {
    let (_alone, session) = (shard.vault.lock(subject::of_session(name)).await, shard.volume.session(name));
    let is_due = |record: &SessionRecord| record.lent_to.is_none() && record.saved_in != Some(target.id.clone());
    let Some(record) = session.record()?.filter(is_due) else { return Ok(()) };
    let origin = Origin::Volume(record.last_imported.clone());
    let record = write_checkpoint(target, &session.files(&record), origin, record).await?;
    Ok(block_in_place(|| session.save(&record))?)
}

/// Hold the session's lock.
pub async fn write_checkpoint(
    target: &Target,
    files: &std::path::Path,
    origin: Origin,
    record: SessionRecord,
) -> Result<SessionRecord, Halt> {
    let mut tree = Tree::new(Limits::SESSION);
    block_in_place(|| tree.add("", files))?;
    let SessionRecord { identity, sandbox, .. } = record.clone();
    let subject = Subject::Session { identity: identity.into(), sandbox, origin: origin.clone() };
    let manifest = target.save(subject::of_session(&record.identity.name), &tree, &subject).await?;
    Ok(saved(record, origin, target, &manifest))
}

fn saved(record: SessionRecord, origin: Origin, target: &Target, manifest: &Manifest) -> SessionRecord {
    let [generation, records, bytes] = [manifest.generation, manifest.files(), manifest.bytes()].map(u64::cast_signed);
    let (time, digest, sandbox) = (Timestamp::now(), manifest.digest(), record.sandbox.clone());
    let last_imported = match origin {
        Origin::Import => Some(digest.clone()),
        Origin::Volume(earlier) => earlier,
    };
    let checkpoint = Some(Checkpoint { generation, time, records, bytes, digest, sandbox });
    SessionRecord { checkpoint, last_imported, saved_in: Some(target.id.clone()), ..record }
}
