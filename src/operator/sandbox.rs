//! Takes an intent's sandbox from creation to its end, by the steps that `rules::creation` decides.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use super::intent::Pass;
use super::{Everything, settlement, waiting, workspace};
use crate::api::{Creation, Ending, ProviderKind, Reason, State, names};
use crate::cluster::{self, Next, is_deleting};
use crate::provider::{CreateError, Progress, Provider, Request, Sandbox};
use crate::rules::creation::{self, Found, Guarantees, Step, View};

/// The shim keeps the timeout. Past this much more, the operator stops believing in the shim.
const OVERDUE: Duration = Duration::from_secs(30);
const CALL_LIMIT: Duration = Duration::from_mins(2);

impl Pass<'_> {
    pub async fn drive_sandbox(&mut self) -> cluster::Result<Next> {
        let now = Timestamp::now();
        self.take_retry_request(now);
        let provider = self.provider();
        let may_exist = self.status.creation.as_ref().is_some_and(|creation| creation.refusal.is_none());
        let sandbox = match provider.filter(|_| may_exist) {
            Some(provider) => provider.look_up(&self.identity).await,
            None if may_exist => Err(crate::provider::Error("it is not configured".into())),
            None => Ok(None),
        };
        let sandbox = match sandbox {
            Ok(sandbox) => sandbox,
            Err(error) => return Ok(self.provider_failed(&error)),
        };

        let unwanted = self.unwanted(now);
        if unwanted.as_ref().is_some_and(|why| why.state.reason == Reason::WorkspaceDeleted) {
            let key = self.identity.intent.beside(&self.intent.spec.workspace);
            self.operator.world.cluster.confirm(&key, self.workspace.as_deref()).await?;
        }
        let step = creation::next(&View {
            now,
            wanted: unwanted.is_none(),
            granted: self.is_granted(),
            creation: self.status.creation.as_ref(),
            creator_idle: self
                .status
                .creation
                .as_ref()
                .is_some_and(|made| made.creator_gone || made.creator == self.operator.me),
            sandbox_recorded: self.status.sandbox.is_some(),
            found: match sandbox.as_ref().map(|sandbox| &sandbox.progress) {
                None => Found::Nothing,
                Some(Progress::Ended(_)) => Found::Ended,
                Some(_) => Found::Live,
            },
            guarantees: provider.map_or(Guarantees { repeatable: false, remembers: false }, Provider::guarantees),
        });

        if let (Step::Track | Step::Stop, Some(sandbox)) = (step, &sandbox)
            && self.status.sandbox.is_some()
            && let Some(next) = self.tend_copy(&sandbox.progress, unwanted.is_none(), now).await
        {
            return Ok(next);
        }
        Ok(match step {
            Step::AwaitGrant => self.await_grant(),
            Step::Attempt | Step::Repeat => self.create(step, now).await?,
            Step::Track => {
                settlement::settle_before_adoption(self.operator, &mut self.status).await;
                sandbox.map_or(Next::Idle, |sandbox| self.track(sandbox, now))
            }
            Step::Stop => self.stop(sandbox).await,
            Step::AwaitSettlement(deadline) => self.await_settlement(deadline, now),
            Step::AwaitRetry(due) => self.show_refusal(Next::at(due)),
            Step::Exhausted => self.show_refusal(Next::Idle),
            Step::Expire => {
                self.refuse(&CreateError::Unavailable("No sandbox appeared before the settle deadline".into()))
            }
            Step::Unresolved => {
                let message = "No sandbox appeared before the settle deadline, and the provider cannot show that the \
                               command never started. Check the provider, then delete this intent and create a new one.";
                self.say(Reason::CreationUnresolved, message, Next::Backoff)
            }
            Step::End => {
                self.end(unwanted.unwrap_or_else(Ending::lost), now);
                Next::Idle
            }
        })
    }

    /// How the run ends if it is stopped now; `None` while it should go on.
    fn unwanted(&self, now: Timestamp) -> Option<Ending> {
        let begun = self.is_granted() || self.status.creation.is_some();
        if is_deleting(&*self.intent) {
            Some(Ending::cancelled(None))
        } else if begun && self.workspace.as_deref().is_none_or(is_deleting) {
            let message =
                "The workspace was deleted, which ends its runs. See `coppice rescues list` for work that was left.";
            Some(Ending::new(Reason::WorkspaceDeleted, message, None))
        } else {
            let timeout = self.intent.spec.timeout.filter(|_| self.overdue_at().is_some_and(|overdue| overdue <= now));
            timeout.map(|timeout| Ending::timed_out(timeout, None))
        }
    }

    fn overdue_at(&self) -> Option<Timestamp> {
        Some(self.status.started_at? + self.intent.spec.timeout?.get() + OVERDUE)
    }

    fn take_retry_request(&mut self, now: Timestamp) {
        let request = self.intent.annotations().get(names::RETRY);
        if request.is_some() && request != self.status.last_handled_retry.as_ref() {
            self.status.last_handled_retry = request.cloned();
            self.status.creation.iter_mut().for_each(|made| creation::renew_budget(made, now));
        }
    }

    fn await_grant(&mut self) -> Next {
        let name = &self.intent.spec.workspace;
        // What was last said may no longer be true, so once anything was said, something always is.
        let queued =
            || State::new(Reason::WorkspaceNotReady, format!("Waiting for the keeper to grant the workspace {name}."));
        let keeper_away =
            self.workspace.as_deref().and_then(|workspace| workspace::keeper_unavailable(self.operator, workspace));
        let obstacle = keeper_away.or_else(|| waiting::explain(name, self.workspace.as_deref()));
        let (world, intent) = (&self.operator.world, &self.intent);
        match obstacle.or_else(|| waiting::session(world, intent)).or_else(|| waiting::older(world, intent)) {
            Some(state) => self.status.conditions.enter(&state),
            None if self.status.conditions.state().is_some() || self.has_waited() => {
                self.status.conditions.enter(&queued())
            }
            None => return Next::After(Duration::from_secs(1)),
        }
        Next::Idle
    }

    fn has_waited(&self) -> bool {
        self.intent.creation_timestamp().is_none_or(|created| created.0 + Duration::from_secs(2) < Timestamp::now())
    }

    async fn create(&mut self, step: Step, now: Timestamp) -> cluster::Result<Next> {
        let (operator, key) = (self.operator, self.identity.intent.clone());
        let profile = match self
            .intent
            .spec
            .profile
            .as_ref()
            .map(|name| waiting::profile(&operator.world, &key.beside(name)))
            .transpose()
        {
            Ok(profile) => profile,
            Err(state) => return Ok(self.say(state.reason, &state.message, Next::Idle)),
        };
        let me = operator.me.clone();
        match &mut self.status.creation {
            Some(made) if step == Step::Repeat => creation::take_over(made, me),
            made => {
                let default = operator.provider(None).map_or(ProviderKind::Pod, Provider::kind);
                let kind = profile.as_ref().map_or(default, |profile| profile.spec.provider);
                let attempt = creation::attempt(made.as_ref(), kind, me, now + self.intent.spec.settle_timeout.get());
                *made = Some(Creation {
                    daytona: profile.as_ref().and_then(|profile| profile.spec.daytona.clone()),
                    ..attempt
                });
                self.status.copy = profile.as_ref().and_then(|profile| profile.spec.copying());
            }
        }
        // Intent first: unless this write succeeds, the provider is not called.
        self.say(Reason::Creating, "The sandbox is being created.", Next::Idle);
        self.save().await?;

        let created = match (self.provider(), self.workspace.as_deref()) {
            (Some(provider), Some(workspace)) => {
                let repository = operator.world.repositories.get(&key.beside(&workspace.spec.repository));
                let (repository, profile) = (repository.as_deref(), profile.as_deref());
                let request =
                    Request { identity: &self.identity, intent: &self.intent, workspace, repository, profile };
                let created = tokio::time::timeout(CALL_LIMIT, provider.create(&request)).await;
                created.unwrap_or_else(|_| Err(CreateError::Unknown("The provider did not answer".into())))
            }
            _ => Err(CreateError::Unavailable("The provider is not configured in this installation".into())),
        };
        let conclusive = self.status.creation.as_ref().is_some_and(creation::refusal_is_conclusive);
        Ok(match created {
            Ok(sandbox) => self.track(sandbox, Timestamp::now()),
            Err(CreateError::Unavailable(cause) | CreateError::NoCapacity(cause)) if !conclusive => {
                self.refuse(&CreateError::Unknown(cause))
            }
            Err(error) => self.refuse(&error),
        })
    }

    fn refuse(&mut self, error: &CreateError) -> Next {
        let Some(made) = &mut self.status.creation else { return Next::Idle };
        let now = Timestamp::now();
        match error {
            CreateError::Unavailable(cause) => {
                crate::cluster::metrics::METRICS.retries.inc();
                creation::spend_retry(made, cause, self.intent.spec.retry, now, fastrand::f64())
            }
            CreateError::NoCapacity(cause) => creation::await_capacity(made, cause, now),
            CreateError::Unknown(cause) => {
                let message = format!("{cause}, so the sandbox may or may not exist. Coppice keeps looking for it.");
                return self.say(Reason::AwaitingSettlement, &message, Next::Backoff);
            }
            CreateError::Failed(cause) => {
                let message = format!("{cause}. The command did not run. Mend that, and create a new intent.");
                self.status.ending = Some(Ending::new(Reason::SetupFailed, message, None));
                // Work that had begun may have left a sandbox.
                self.operator.sweep.wake(Everything);
            }
        }
        let due = made.refusal.as_ref().and_then(|refusal| refusal.retry_at);
        self.show_refusal(due.map_or(Next::Idle, Next::at))
    }

    fn show_refusal(&mut self, next: Next) -> Next {
        if let Some(refusal) = self.status.creation.as_ref().and_then(|made| made.refusal.as_ref()) {
            self.status.conditions.enter(&refusal.state);
        }
        next
    }

    fn await_settlement(&mut self, deadline: Timestamp, now: Timestamp) -> Next {
        self.operator.settlement.wake(Everything);
        let message = format!(
            "A sandbox was asked for and has not appeared. It still may until {deadline:.0}, so nothing else is tried \
             before then. See `coppice owners` for whether its creator is alive."
        );
        let next = Next::at(deadline.min(now + Duration::from_secs(2)));
        self.say(Reason::AwaitingSettlement, &message, next)
    }

    fn track(&mut self, sandbox: Sandbox, now: Timestamp) -> Next {
        self.status.sandbox = Some(sandbox.reference);
        match sandbox.progress {
            Progress::Ended(ending) => {
                self.end(ending, now);
                Next::Idle
            }
            _ if self.unwanted(now).is_some() => Next::NOW,
            Progress::Pending(state) => self.say(state.reason, &state.message, Next::Backoff),
            Progress::Running if self.status.copy.is_some() => Next::NOW,
            Progress::Running => {
                self.status.started_at.get_or_insert(now);
                self.say_running()
            }
        }
    }

    fn end(&mut self, seen: Ending, now: Timestamp) {
        let ending = self.account_for_copy(seen, now);
        let stopped = self.unwanted(now).filter(|_| ending.state.reason == Reason::Cancelled);
        self.status.ending = Some(Ending { state: stopped.map_or(ending.state, |why| why.state), ..ending });
    }

    pub fn say_running(&mut self) -> Next {
        self.say(Reason::Running, "The sandbox is running.", self.overdue_at().map_or(Next::Idle, Next::at))
    }

    pub async fn stop(&mut self, sandbox: Option<Sandbox>) -> Next {
        let Some(provider) = self.provider() else { return Next::Idle };
        match (provider.stop(&self.identity).await, sandbox.map(|sandbox| sandbox.progress)) {
            (Err(error), _) => self.provider_failed(&error),
            (Ok(()), Some(Progress::Pending(state))) if state.reason == Reason::NodeUnreachable => {
                self.say(state.reason, &state.message, Next::Backoff)
            }
            (Ok(()), _) => self.say(Reason::Stopping, "The sandbox was told to stop.", Next::Backoff),
        }
    }

    pub fn say(&mut self, reason: Reason, message: &str, next: Next) -> Next {
        self.status.conditions.enter(&State::new(reason, message));
        next
    }
}
