//! One pass over a SandboxIntent: stamp it, drive its sandbox to an end, then hand the result back.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use super::Operator;
use crate::api::{Aspect, Ending, ExecutionWorkspace, FinishedRun, IntentStatus, Reason, SandboxIntent, State, names};
use crate::cluster::metrics::METRICS;
use crate::cluster::{self, Key, Next, has_finalizer, is_deleting};
use crate::provider::{self, Identity, Provider};

/// What every step of a pass works from.
pub struct Pass<'a> {
    pub operator: &'a Arc<Operator>,
    pub identity: Identity,
    pub intent: Arc<SandboxIntent>,
    pub workspace: Option<Arc<ExecutionWorkspace>>,
    /// The next status, built up by the steps.
    pub status: IntentStatus,
}

pub async fn reconcile(operator: Arc<Operator>, key: Key) -> cluster::Result<Next> {
    let world = &operator.world;
    let Some(mut intent) = world.intents.get(&key) else { return Ok(Next::Idle) };
    if !is_deleting(&*intent) {
        let stamp =
            |name, first: Option<String>| (name, intent.annotations().get(name).cloned().or(first).unwrap_or_default());
        let stamps = [stamp(names::RUN, intent.uid()), stamp(names::ARRIVAL, intent.resource_version())];
        intent = world.intents.stamp(&intent, &stamps).await?;
    } else if has_finalizer(&*intent) {
        world.cluster.confirm(&key, Some(&*intent)).await?;
    }
    let Some(run) = intent.run().filter(|_| has_finalizer(&*intent)) else {
        return world.cluster.remove_finalizer(&*intent).await.map(|()| Next::Idle);
    };

    let workspace = world.workspaces.get(&key.beside(&intent.spec.workspace));
    let status = intent.status.clone().unwrap_or_default();
    let mut pass = Pass { operator: &operator, identity: Identity { intent: key, run }, intent, workspace, status };
    let next = pass.advance().await?;
    let was_finished = pass.intent.is_finished();
    pass.save().await?;
    if let Some(ending) = pass.intent.ending() {
        operator.couriers.lock().remove(&pass.identity.intent);
        if pass.intent.is_finished() && !was_finished {
            METRICS.runs.count(ending.state.reason);
        }
    }
    if pass.status.ending.is_some() { pass.clean_up().await } else { Ok(next) }
}

impl<'a> Pass<'a> {
    /// A compare-and-swap on the intent as this pass read it.
    pub async fn save(&mut self) -> cluster::Result<()> {
        self.intent = self.operator.world.intents.write_status(&self.intent, self.status.clone()).await?;
        self.status = self.intent.status.clone().unwrap_or_default();
        Ok(())
    }

    pub fn provider(&self) -> Option<&'a dyn Provider> {
        self.operator.provider(self.status.creation.as_ref().map(|creation| creation.provider))
    }

    pub fn is_granted(&self) -> bool {
        let holder = self.workspace.as_deref().and_then(ExecutionWorkspace::holder);
        holder.is_some_and(|holder| {
            holder.run == self.identity.run && Some(&holder.uid) == self.intent.metadata.uid.as_ref()
        })
    }

    async fn advance(&mut self) -> cluster::Result<Next> {
        if self.intent.is_finished() {
            return Ok(Next::Idle);
        }
        let finished = self.workspace.as_deref().and_then(ExecutionWorkspace::last_run);
        let finished = finished.filter(|finished| finished.run == self.identity.run).cloned();
        let finished = finished.or_else(|| self.intent.stamped_outcome().filter(|_| self.status.creation.is_none()));
        let mut next = Next::Idle;
        if let Some(finished) = finished {
            // Also how an intent that lost its status learns that it has run.
            self.status.ending.get_or_insert(finished.ending);
            self.status.result = Some(finished.result);
        } else if self.status.ending.is_none() {
            next = self.drive_sandbox().await?;
        }

        if let Some(Ending { state, exit_code }) = self.status.ending.clone() {
            self.status.exit_code = exit_code;
            if self.is_granted() {
                self.status.conditions.enter(&State::new(
                    Reason::Finishing,
                    "The run has ended, and the keeper is judging the workspace.",
                ));
            } else {
                self.status.conditions.enter(&state);
                self.status.conditions.set(Aspect::Finished, true, state.reason.as_str(), &state.message);
            }
        }
        Ok(next)
    }

    async fn clean_up(&mut self) -> cluster::Result<Next> {
        let cluster = &self.operator.world.cluster;
        if !is_deleting(&*self.intent) {
            if let Some((ending, result)) = self.status.ending.clone().zip(self.status.result.clone()) {
                let outcome =
                    FinishedRun { name: self.intent.name_any(), run: self.identity.run.clone(), ending, result };
                let stamp = (names::OUTCOME, serde_json::json!(outcome).to_string());
                self.intent = self.operator.world.intents.stamp(&self.intent, &[stamp]).await?;
            }
            let released = match self.provider().filter(|_| self.status.sandbox.is_some()) {
                Some(provider) => provider.release(&self.identity).await,
                None => Ok(()),
            };
            return if released.is_ok() { self.expire().await } else { Ok(Next::Backoff) };
        }
        if let Some(provider) = self.provider().filter(|_| self.status.sandbox.is_some())
            && let Err(error) = provider.remove(&self.identity).await
        {
            tracing::warn!(intent = %self.identity.intent, %error, "the sandbox was not removed, and that is tried again");
            return Ok(Next::Backoff);
        }
        cluster.remove_finalizer(&*self.intent).await.map(|()| Next::Idle)
    }

    /// Applies `ttlAfterFinished`.
    async fn expire(&self) -> cluster::Result<Next> {
        let ttl = self.intent.spec.ttl_after_finished.filter(|_| !names::tracked_by_gitops(&self.intent.metadata));
        let Some((finished, ttl)) = self.status.conditions.get(Aspect::Finished).zip(ttl) else {
            return Ok(Next::Idle);
        };
        // The condition's time was rounded down.
        let due = finished.last_transition_time.0 + ttl.get() + Duration::from_secs(1);
        if Timestamp::now() < due {
            return Ok(Next::at(due));
        }
        self.operator.world.cluster.delete_unchanged(&*self.intent).await.map(|()| Next::Idle)
    }

    /// For a lookup or a destroy, which are tried until they work and cost no budget.
    pub fn provider_failed(&mut self, error: &provider::Error) -> Next {
        let message = format!("The provider does not answer about this sandbox: {error}. Coppice keeps trying.");
        self.status.conditions.enter(&State::new(Reason::ProviderUnavailable, message));
        Next::Backoff
    }
}
