//! From a new workspace's spec to its slot's first record. Whatever is refused here leaves nothing behind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use tokio::task::block_in_place;

use super::diagnosis::fetch_failed;
use super::shard::{Shard, Tenant};
use super::workspace::Pass;
use super::{Halt, upstream};
use crate::api::{Action, BranchName, CommitId, Reason, State};
use crate::cluster::is_deleting;
use crate::cluster::metrics::{METRICS, Source};
use crate::git::{Footprint, KEPT_PREFIX, Listing};
use crate::rules::attach::{self, Tip};
use crate::rules::branch::Availability;
use crate::rules::{refusal, template};
use crate::slot::{Base, Record, Room, Slot};

/// How long a pass waits for the remote before it says `Fetching` and lets others have a turn.
const PATIENCE: Duration = Duration::from_secs(1);

pub async fn reserve(pass: &mut Pass) -> Result<(Slot, Record), Halt> {
    if is_deleting(&*pass.repository) {
        let message = format!(
            "WorkspaceRepository {} is being deleted. Create it again, or use another.",
            pass.repository.name_any()
        );
        return Err(State::new(Reason::RepositoryDeleting, message).into());
    }
    let (name, spec) = (&pass.key.name, &pass.workspace.spec);
    let branch = template::first_branch(&pass.workspace)
        .map_err(|error| State::new(Reason::InvalidObject, format!("{error}. Use another name or branchTemplate.")))?;
    require_free(&branch, pass.shard.holds(&pass.keeper.world).availability(&branch, name))?;
    require_room(&pass.shard).inspect_err(|_| pass.keeper.repositories.wake(pass.shard.key.repository.clone()))?;
    let (listing, asked) = fresh_listing(pass).await?;
    let (_waiting, answered) = (pass.shard.pool.user_waits(), Instant::now());
    let _turn = pass.shard.creating.acquire().await;

    let mut record = match existing_tip(pass, &branch, &listing)? {
        Some(tip) => {
            let mut record = Record::new(name.clone(), spec, pass.recipe(), branch.clone(), tip.clone(), None);
            record.given.extend(listing.branch(&branch).cloned());
            record.log(
                Action::Attached,
                None,
                Some(branch.as_str()),
                &format!("Attached to the branch {branch} at {tip}."),
            );
            record
        }
        None if spec.existing_branch.is_some() => return Err(not_found(&branch).into()),
        None => {
            let base = resolve_base(pass, &listing).await?;
            let tip = base.commit.clone();
            let mut record = Record::new(name.clone(), spec, pass.recipe(), branch.clone(), tip.clone(), Some(base));
            record.log(Action::Created, None, Some(branch.as_str()), &format!("Created the branch {branch} at {tip}."));
            record.given.push(tip);
            record
        }
    };
    if spec.base_ref.as_ref().is_some_and(|base| base.starts_with(KEPT_PREFIX)) {
        record.given.clear();
    }

    take(pass, &branch).await?;
    let settled = settle_in(pass, &mut record, &listing).await;
    pass.keeper.refill.wake(pass.shard.key.clone());
    // After a long checkout the answer is old, and a run asks again.
    pass.asked = (answered.elapsed() < Duration::from_millis(100)).then_some(asked);
    Ok((settled?, record))
}

/// All of this happens in the pool, so a crash before the last rename leaves nothing that needs keeping.
async fn settle_in(pass: &Pass, record: &mut Record, listing: &Listing) -> Result<Slot, Halt> {
    let (shard, recipe) = (&pass.shard, pass.recipe());
    let profile =
        pass.workspace.spec.profile.as_ref().and_then(|name| pass.keeper.world.profiles.get(&pass.key.beside(name)));
    let has_large_files =
        shard.fetch_large_files(shard.mirror(), &pass.repository.spec.url, &record.tip, &recipe).await?;
    let claiming = shard.claiming.read().await;
    let standby = profile
        .map(|profile| block_in_place(|| shard.take_standby(&record.tip, &recipe, &profile.revision())))
        .transpose()?
        .flatten();
    let _claiming = standby.is_some().then_some(claiming);
    let (spare, source) = match standby {
        Some(standby) => (standby, Source::WarmSandbox),
        None => shard.obtain(&record.tip, &recipe).await?,
    };
    METRICS.worktrees.count(source);
    record.standby.clone_from(&spare.profile);
    record.unflushed_in = Some(shard.volume.epoch().into());
    let slot = block_in_place(|| {
        let worktree = spare.slot.worktree();
        let attach = || worktree.attach(&record.branch, &spare.commit, record.upstream().as_deref(), listing);
        if spare.profile.is_some() { worktree.warily(attach) } else { attach() }?;
        if spare.commit != record.tip {
            worktree.move_branch(
                &record.branch,
                &spare.commit,
                &record.tip,
                None,
                has_large_files.then_some(&recipe.lfs_include),
            )?;
        }
        shard.volume.promote(&spare.slot, record)
    });
    let slot = slot.inspect_err(|_| drop(shard.volume.discard(spare.slot.dir())))?;
    shard
        .tenants
        .lock()
        .insert(record.workspace.clone(), Tenant { unannounced: true, ..Tenant::new(slot.clone(), record) });
    Ok(slot)
}

pub fn require_room(shard: &Shard) -> Result<(), Halt> {
    if shard.volume.room(Footprint::default())? == Room::Short {
        let message = "The keeper's volume is nearly full. Delete workspaces or rescues, or raise the WorkspaceRepository's \
                       spec.storage.size; new workspaces then follow by themselves.";
        return Err(State::new(Reason::DiskPressure, message).into());
    }
    Ok(())
}

pub async fn take(pass: &Pass, branch: &BranchName) -> Result<(), Halt> {
    Ok(require_free(branch, pass.shard.holds(&pass.keeper.world).take(branch, &pass.key.name).await?)?)
}

fn require_free(branch: &BranchName, availability: Availability) -> Result<(), State> {
    match availability {
        Availability::Free => Ok(()),
        Availability::HeldBy(holder) => Err(refusal::busy(branch, &holder)),
        _ => Err(State::new(
            Reason::BranchBusy,
            format!("Another shard keeps the branch {branch}. Create this workspace again."),
        )),
    }
}

pub fn not_found(branch: &BranchName) -> State {
    let message = format!(
        "The branch {branch} is neither on the remote nor kept by Coppice. Push it, or create the workspace with \
         branchTemplate to have it made."
    );
    State::new(Reason::ExistingBranchNotFound, message)
}

/// Where the branch is, kept here or on the remote.
pub fn existing_tip(pass: &Pass, branch: &BranchName, listing: &Listing) -> Result<Option<CommitId>, Halt> {
    let mirror = pass.shard.mirror();
    let remote = listing.branch(branch).cloned();
    match block_in_place(|| attach::tip(mirror.kept(branch)?, remote, |older, newer| mirror.is_ancestor(older, newer)))?
    {
        Tip::Absent => Ok(None),
        Tip::At(tip) => Ok(Some(tip)),
        Tip::Diverged => {
            let message = format!(
                "The branch {branch} on the remote and the copy that Coppice kept each have commits that the other \
                 lacks. Merge them in a workspace with baseRef {KEPT_PREFIX}{branch}, and push the result to {branch}."
            );
            Err(State::new(Reason::BranchDiverged, message).into())
        }
    }
}

async fn fresh_listing(pass: &Pass) -> Result<(Arc<Listing>, Instant), State> {
    let (spec, asking) = (&pass.repository.spec, &pass.shard.asking);
    // The first time of asking counts, or a remote slower than `PATIENCE` would never be fresh enough.
    let since = *asking.lock().entry(pass.key.name.clone()).or_insert_with(|| upstream::ago(spec.max_staleness.get()));
    let listing = pass.shard.upstream.fresh(&spec.url, since, PATIENCE).await;
    if !listing.as_ref().is_err_and(|state| state.reason == Reason::Fetching) {
        asking.lock().remove(&pass.key.name);
    }
    Ok((listing?, since))
}

async fn resolve_base(pass: &Pass, listing: &Listing) -> Result<Base, Halt> {
    let mirror = pass.shard.mirror();
    let wanted = pass.workspace.spec.base_ref.as_deref().unwrap_or("HEAD");
    let listed = match wanted {
        "HEAD" | "origin/HEAD" => listing.default_branch.as_ref().map(BranchName::full_ref),
        _ => {
            let short = wanted.trim_prefix("origin/");
            let candidates = [
                wanted.into(),
                format!("refs/heads/{wanted}"),
                format!("refs/tags/{wanted}"),
                format!("refs/heads/{short}"),
            ];
            candidates.into_iter().find(|name| listing.refs.contains_key(name))
        }
    };

    let commit = if let Some(branch) = listed.as_ref().filter(|name| name.starts_with("refs/heads/")) {
        listing.refs.get(branch).cloned()
    } else if let Some(name) = &listed {
        block_in_place(|| mirror.resolve(listing.refs[name].as_str()))?
    } else if let Some(kept) = wanted.strip_prefix(KEPT_PREFIX) {
        kept.parse().ok().map_or(Ok(None), |kept| block_in_place(|| mirror.kept(&kept)))?
    } else if wanted.starts_with("refs/") {
        let remote = pass.shard.upstream.remote().await?;
        remote.fetch_ref(wanted).await.map_err(|error| fetch_failed(&error, &remote))?
    } else {
        if let Ok(commit) = CommitId::try_from(wanted.to_owned())
            && block_in_place(|| mirror.resolve(wanted))?.is_none()
        {
            // A remote that lacks the commit answers with an error.
            pass.shard.upstream.remote().await?.fetch_commit(&commit).await.ok();
        }
        block_in_place(|| mirror.resolve(wanted))?
    };

    let message = match wanted {
        "HEAD" => "The remote has no default branch. Set one there, or create the workspace with a baseRef.".into(),
        _ => format!(
            "The remote has no branch, tag or commit {wanted}. Push it, or create the workspace with another baseRef."
        ),
    };
    let commit = commit.ok_or_else(|| State::new(Reason::BaseRefNotFound, message))?;
    Ok(Base { branch: listed.filter(|name| name.starts_with("refs/heads/")), commit })
}
