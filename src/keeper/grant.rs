//! Gives the workspace to one intent at a time, and takes it back once that intent's sandbox is proven gone.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use tokio::task::block_in_place;

use super::tenancy::Tenancy;
use super::verdict::Judgement;
use super::workspace::Pass;
use super::{Halt, sessions, subject, upstream};
use crate::api::{
    Action, Ending, FinishedRun, Holder, Reason, RunId, RunResult, SESSION_PATH, SandboxIntent, SessionIdentity,
    Variable, WorkspaceStatus, names,
};
use crate::cluster::Next;
use crate::rules::queue;
use crate::slot::Grant;
use crate::wire::run::{Run, RunDir};

/// A remote that is slow or away delays a run this long at most.
pub const REFRESH_PATIENCE: Duration = Duration::from_secs(5);

pub enum Hold {
    None,
    Standing(Next),
    Ended(Ending),
}

impl Tenancy<'_> {
    pub async fn check_holder(&mut self) -> Result<Hold, Halt> {
        let Some(Grant { holder, session, .. }) = self.record().grant.clone() else { return Ok(Hold::None) };
        let run_dir = RunDir::of(self.slot.dir());
        let (world, key) = (&self.pass.keeper.world, self.pass.key.beside(&holder.name));
        let cached = world.intents.get(&key);
        let intent = cached.clone().filter(|intent| intent.is(&holder));

        let ending = match intent.as_deref().map(|intent| (intent, intent.ending())) {
            Some((_, Some(ending))) => Some(ending.clone()),
            Some((intent, None)) => {
                self.offer(intent, &holder.run).await?;
                // A backup restore gives the intent a new UID.
                let uid = intent.uid().unwrap_or_default();
                self.update(|record| record.grant.iter_mut().for_each(|grant| grant.holder.uid.clone_from(&uid)))?;
                return Ok(Hold::Standing(Next::Idle));
            }
            None => world.cluster.confirm(&key, cached.as_deref()).await.map(|()| None)?,
        };
        if !block_in_place(|| run_dir.revoke())? || ending.is_none() && self.has_pod(&holder.run).await? {
            return Ok(Hold::Standing(Next::Backoff));
        }
        if let Err(error) = block_in_place(|| self.worktree.clear_locks()) {
            tracing::debug!(workspace = %self.pass.key, %error, "git's lock files were not cleared");
        }
        self.apply_returned().await?;
        // Nothing says that the run has ended until its work is on the disk.
        self.pass.shard.flush().await?;
        let volume = &self.pass.shard.volume;
        if let Some(session) = session {
            let sandbox = intent.as_ref().and_then(|intent| Some(intent.status.as_ref()?.sandbox.as_ref()?.id.clone()));
            block_in_place(|| volume.session(&session.name).take_back(&self.slot, sandbox))?;
        }
        block_in_place(|| volume.clear_session_dir(&self.slot)).ok();
        let deleted = || Ending::new(Reason::Cancelled, "The intent was deleted. Create a new one to carry on.", None);
        Ok(Hold::Ended(ending.unwrap_or_else(deleted)))
    }

    /// A network file system frees the lock of a node that is merely cut off. The Pod stays until it is proven gone.
    async fn has_pod(&self, run: &RunId) -> Result<bool, Halt> {
        if self.pass.shard.is_local() {
            return Ok(false);
        }
        let cluster = &self.pass.keeper.world.cluster;
        let (pods, of_run) = (cluster.api::<Pod>(&self.pass.key.namespace), format!("{}={run}", names::RUN));
        Ok(!cluster.call(pods.list_metadata(&ListParams::default().labels(&of_run))).await?.items.is_empty())
    }

    /// Checkpoints the session, pushes, records the run's result, and frees the workspace.
    pub async fn finish_run(&mut self, ending: Ending, judgement: &Judgement) -> Result<(), Halt> {
        let Some(Grant { holder, session, .. }) = self.record().grant.clone() else { return Ok(()) };
        if let Some(session) = session {
            let Pass { keeper, shard, repository, key, .. } = self.pass;
            // The session's own status tells of a failure, and its own pass tries again.
            sessions::save(keeper, shard, &repository.spec, &session.name).await.ok();
            keeper.sessions.wake(key.beside(&session.name));
        }
        self.update(|record| record.push_due = true)?;
        let pushed_commit = self.push(judgement).await?;
        let result = RunResult {
            branch: self.record().branch.clone(),
            head: judgement.head.clone(),
            pushed_commit,
            dirty: judgement.head.as_ref().and_then(|head| block_in_place(|| self.worktree.is_dirty(head)).ok()),
        };
        self.update(|record| {
            record
                .runs
                .insert(holder.run.clone(), FinishedRun { name: holder.name, run: holder.run.clone(), ending, result });
            record.standby = None;
            (record.grant, record.last_run, record.last_active) = (None, Some(holder.run), Timestamp::now());
        })
    }

    /// Grants the workspace to the oldest intent that may have it, and says whether there was one.
    pub async fn grant(&mut self, judgement: &mut Judgement) -> Result<bool, Halt> {
        let intents = self.pass.keeper.world.intents.group(&self.pass.key);
        let last_run = &self.record().last_run;
        // Status has room for one result, and the operator has yet to copy this one.
        if last_run.is_some() && intents.iter().any(|intent| intent.run() == *last_run && !intent.is_finished()) {
            return Ok(false);
        }
        let waiting = queue::waiting(intents.iter().map(|intent| &**intent));
        if let Some(repeated) =
            waiting.iter().filter_map(|intent| intent.run()).find(|run| self.record().runs.contains_key(run))
        {
            // The intent lost its status. It gets its result again, and no second run.
            return self.update(|record| record.last_run = Some(repeated)).map(|()| false);
        }

        let may_run = |intent: &&SandboxIntent, judgement: &Judgement| match &judgement.fingerprint {
            None => judgement.state.is_ready(),
            refusal => intent.spec.accept_fingerprint == *refusal,
        };
        // One that waits for its session keeps its place, since those behind it may build on its work.
        let first = waiting.into_iter().find(|intent| may_run(intent, judgement));
        let Some(intent) = first.filter(|intent| self.session_for(intent).is_some()) else { return Ok(false) };
        // Without its stamp and finalizer, the intent could vanish and leave its sandbox unaccounted for.
        let Some(run) = intent.run() else { return Ok(false) };

        let spec = &self.pass.repository.spec;
        // An intent that is already waiting when its workspace is made shares that question to the remote.
        let since = self.pass.asked.unwrap_or_else(|| upstream::ago(spec.max_staleness.get()));
        let refreshed = self.pass.shard.upstream.fresh(&spec.url, since, REFRESH_PATIENCE).await;
        let _waiting = self.pass.shard.pool.user_waits();
        if refreshed.is_ok() && judgement.state.is_ready() {
            self.follow_base().await?;
        }
        // The wait for the remote has aged the verdict.
        *judgement = self.judge().await?;
        let Some(session) = self.session_for(intent).filter(|_| may_run(&intent, judgement)) else { return Ok(false) };
        // A warm Pod's mounts are fixed.
        let warm_sandbox =
            self.warm_sandbox_for(intent).filter(|_| session.as_ref().is_none_or(|it| it.spec.path == SESSION_PATH));
        let session_path = session.as_ref().map(|session| session.spec.path.clone());
        let holder = Holder {
            name: intent.name_any(),
            uid: intent.uid().unwrap_or_default(),
            run: run.clone(),
            warm_sandbox,
            session_path,
        };
        self.update(|record| {
            if judgement.fingerprint.is_some() {
                let reason =
                    format!("Intent {} runs despite {}, by acceptFingerprint.", holder.name, judgement.state.reason);
                record.log(Action::Accepted, None, None, &reason);
            }
            record.standby = record.standby.take().filter(|_| holder.warm_sandbox.is_some());
            let (verdict, fingerprint) = (judgement.state.clone(), judgement.fingerprint.clone());
            record.grant = Some(Grant { holder, verdict, fingerprint, head: judgement.head.clone(), session });
        })?;
        self.watch_for_changes(None);
        self.offer(intent, &run).await.map(|()| true)
    }

    /// Puts the session's state in place, and then the command.
    async fn offer(&self, intent: &SandboxIntent, run: &RunId) -> Result<(), Halt> {
        let shard = &self.pass.shard;
        if let Some(session) = self.record().grant.as_ref().and_then(|grant| grant.session.as_ref()) {
            let _alone = shard.vault.lock(subject::of_session(&session.name)).await;
            block_in_place(|| shard.volume.lend_session(session, &self.slot))?;
        }
        Ok(block_in_place(|| RunDir::of(self.slot.dir()).offer(&self.run_file(intent, run)))?)
    }

    /// `Some(None)` for an intent without a session, and `None` for one that cannot have its session now.
    fn session_for(&self, intent: &SandboxIntent) -> Option<Option<SessionIdentity>> {
        let Some(name) = &intent.spec.session else { return Some(None) };
        let session = self.pass.keeper.world.sessions.get(&self.pass.key.beside(name))?;
        let is_usable = session.spec.workspace == self.pass.key.name
            && sessions::check(&self.pass.shard, &self.pass.repository.spec, &session).is_ok();
        is_usable.then(|| Some(session.identity()))
    }

    /// A warm Pod's environment is fixed, so it cannot serve an intent that brings variables for `kubectl exec`.
    fn warm_sandbox_for(&self, intent: &SandboxIntent) -> Option<String> {
        let profile =
            self.pass.keeper.world.profiles.get(&self.pass.key.beside(intent.spec.profile.as_ref()?))?.revision();
        let fits = self.record().standby.as_ref() == Some(&profile)
            && (!intent.spec.command.is_empty() || intent.spec.env.is_empty());
        (fits && RunDir::of(self.slot.dir()).has_standby()).then(|| names::warm_pod(&profile.name, self.slot.id()))
    }

    pub fn describe_grant(&self, status: &mut WorkspaceStatus) {
        if let Some(grant) = &self.record().grant {
            status.conditions.enter(&grant.verdict);
            status.fingerprint.clone_from(&grant.fingerprint);
            status.head.clone_from(&grant.head);
        }
    }

    fn run_file(&self, intent: &SandboxIntent, run: &RunId) -> Run {
        let ours = [
            ("COPPICE_WORKSPACE", self.record().workspace.as_str()),
            ("COPPICE_BRANCH", self.record().branch.as_str()),
        ];
        let ours = ours.map(|(name, value)| Variable { name: name.into(), value: value.into() });
        Run {
            id: run.clone(),
            sandbox: intent.status.as_ref().and_then(|status| Some(status.sandbox.as_ref()?.id.clone())),
            command: intent.spec.command.clone(),
            env: ours.into_iter().chain(intent.spec.env.clone()).collect(),
            timeout: intent.spec.timeout,
        }
    }
}
