//! Gives a run's sandbox a copy of its workspace, and takes the work back. Both hold the run's fence meanwhile.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path as FilePath;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::{Failure, Target, stream, workspaces};
use crate::api::RunId;
use crate::files::{present, read_plain, write_durably};
use crate::git::{Mirror, Worktree};
use crate::keeper::Keeper;
use crate::slot::Slot;
use crate::snapshot::Snapshot;
use crate::store::{Limits, Tree, archive};
use crate::wire::copy::{LOG, PARCEL, PARTS, Parcel, SEQUENCE};
use crate::wire::run::{self, Run, RunDir};

/// In the slot, out of any sandbox's reach: the last copied run, and its sandbox.
const VISITOR: &str = "visitor";

#[derive(Deserialize)]
pub struct Visitor {
    run: RunId,
    sandbox: u64,
}

/// Only the run that holds the workspace, and only the first sandbox that comes for it.
fn admit(slot: &Slot, visitor: &Visitor) -> Result<(Run, File), Failure> {
    let gone = |why: &str| Failure(StatusCode::GONE, why.into());
    let accepted = RunDir::of(slot.dir()).accept(|run| run.id == visitor.run)?;
    let accepted = accepted.ok_or_else(|| Failure::refused("this run does not hold the workspace"))?;
    let (claim, run) = (slot.dir().join(VISITOR), visitor.run.as_str());
    let visitor = format!("{run} {}", visitor.sandbox);
    match present(fs::read_to_string(&claim))?.filter(|first| first.starts_with(run)) {
        None => write_durably(&claim, visitor.as_bytes())?,
        Some(first) if first == visitor => {}
        Some(_) => return Err(gone("another sandbox has had this run")),
    }
    Ok(accepted)
}

pub async fn hand_out(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
    Query(visitor): Query<Visitor>,
) -> Result<Body, Failure> {
    let (shard, slot, _) = workspaces::find(&keeper, &target)?;
    let (run, fence) = block_in_place(|| admit(&slot, &visitor))?;
    stream::send(move |out| {
        let (_fence, _no_repack, mut tree) = (fence, shard.packs.blocking_read(), Tree::new(Limits::WORKSPACE));
        let parcel = Parcel { run, seen_at: shard.seen_at(&slot).into(), deviation: slot.worktree().deviation().ok() };
        tree.add_bytes(PARCEL, serde_json::to_vec(&parcel)?)?;
        // Ignored files would not come back, so they do not go.
        let ignored =
            slot.worktree().ignored().unwrap_or_default().into_iter().map(|path| slot.worktree().files().join(path));
        let ignored: std::collections::HashSet<_> = ignored.collect();
        for (part, dir) in PARTS.map(|part| (part, slot.dir().join(part))) {
            tree.add_where(part, &dir, |path| ignored.is_empty() || !ignored.contains(&dir.join(path)))?;
        }
        // Refs before objects, since a fetch may be under way. Large files are in the worktree already.
        let is_needed = |path: &FilePath| {
            path.extension().is_none_or(|extension| extension != "lock")
                && (path.starts_with("refs") || !path.ends_with("lfs") && !Mirror::is_partial(path))
        };
        let (name, mirror) = (Worktree::mirror_link("".as_ref()), shard.mirror().path());
        tree.add_where(&name, mirror, |path| is_needed(path) && path != "objects")?;
        tree.add_where(name.join("objects"), &mirror.join("objects"), is_needed)?;
        Ok(archive::write(&tree, out)?)
    })
    .await
}

/// Succeeds if no sandbox has had a copy, and then none ever will.
pub async fn withdraw(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
    Query(visitor): Query<Visitor>,
) -> Result<(), Failure> {
    block_in_place(|| admit(&workspaces::find(&keeper, &target)?.1, &visitor).map(drop))
}

/// Answers only once the copy is on the disk, and is known to be one that can be applied.
pub async fn take_back(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
    Query(visitor): Query<Visitor>,
    body: Body,
) -> Result<(), Failure> {
    let (shard, slot, _) = workspaces::find(&keeper, &target)?;
    let (_, _fence) = block_in_place(|| admit(&slot, &visitor))?;
    let (received, staged) = (shard.volume.scratch()?, shard.volume.scratch()?);
    let (file, dir) = (received.dir().join("copy"), staged.dir().to_owned());
    // It is on the volume twice while it is checked.
    let (kept, limits) =
        (File::create_new(&file)?, Limits { bytes: shard.volume.free_bytes()? / 2, ..Limits::WORKSPACE });
    stream::receive(body, move |body| archive::unpack(Tee(body.take(limits.bytes), kept), &dir, limits)).await?;
    keeper.upkeep.wake(shard.key.clone());
    block_in_place(|| {
        if *Snapshot::open(staged.dir()).map_err(Failure::refused)?.basis() != slot.worktree().basis()? {
            return Err(Failure::refused("the snapshot has another basis than the workspace"));
        }
        let sequence =
            read_plain(&staged.dir().join(SEQUENCE), 20)?.and_then(|text| String::from_utf8(text).ok()?.parse().ok());
        if !slot.keep_returned(&file, sequence.ok_or_else(|| Failure::refused("the snapshot has no time"))?)? {
            return Err(Failure::refused("the keeper has a later snapshot"));
        }
        let log = staged.dir().join(LOG);
        if log.symlink_metadata().is_ok_and(|stat| stat.is_file()) {
            fs::set_permissions(&log, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            fs::rename(log, shard.volume.log(&visitor.run))?;
        }
        Ok(())
    })
}

struct Tee<R>(R, File);

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1.write_all(&buffer[..read]).map(|()| read)
    }
}

#[derive(Deserialize)]
pub struct Offset {
    from: u64,
}

pub async fn log(
    State(keeper): State<Arc<Keeper>>,
    Path(target): Path<Target>,
    Query(offset): Query<Offset>,
) -> Result<Vec<u8>, Failure> {
    let log = target.open(&keeper)?.volume.log(&target.name.parse().map_err(Failure::absent)?);
    Ok(present(run::read_log(&log, offset.from))?.unwrap_or_default())
}
