//! Carries a workspace into its sandbox, and the work back. It remembers nothing, so any operator can take over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Operator;
use crate::api::{Ending, ProviderKind, Reason, State, names};
use crate::cluster::{Backoff, Key};
use crate::provider::{Identity, Provider};
use crate::shim::held_to_a_shim;
use crate::wire::copy::{Errand, Stage, Visit};
use crate::wire::endpoint::{self, Endpoint};
use crate::wire::pipe;

const NO_SANDBOX: u64 = 0;
const MAX_VISIT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct News {
    pub is_running: bool,
    pub copied_back: Option<Timestamp>,
    /// Set once the sandbox has nothing that the keeper lacks.
    pub ending: Option<Ending>,
    pub failure: Option<State>,
}

pub struct Courier {
    pub news: watch::Receiver<News>,
    pub must_stop: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

pub struct Route {
    pub identity: Identity,
    pub provider: ProviderKind,
    pub workspace: Key,
    pub interval: Duration,
}

struct Trip<'a> {
    operator: &'a Operator,
    provider: &'a dyn Provider,
    route: Route,
    news: watch::Sender<News>,
    must_stop: watch::Receiver<bool>,
    due: Instant,
}

impl Courier {
    pub fn start(operator: Arc<Operator>, route: Route) -> Self {
        let ((report, news), (must_stop, stop)) = (watch::channel(News::default()), watch::channel(false));
        let task = tokio::spawn(async move {
            let Some(provider) = operator.provider(Some(route.provider)) else { return };
            Trip {
                operator: &operator,
                provider,
                due: Instant::now() + route.interval,
                route,
                news: report,
                must_stop: stop,
            }
            .run()
            .await;
        });
        Self { news, must_stop, _task: AbortOnDropHandle::new(task) }
    }
}

impl Trip<'_> {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        while self.news.borrow().ending.is_none() {
            let failure = self.step().await.err().map(|error| self.explain(&error));
            let pause = backoff.after(failure.is_some());
            if failure.is_some() {
                self.tell(|news| news.failure = failure);
                tokio::time::sleep(pause).await;
            }
        }
    }

    fn explain(&self, error: &anyhow::Error) -> State {
        if !self.news.borrow().is_running && !*self.must_stop.borrow() {
            let message = format!("The workspace cannot be copied in: {error:#}. Coppice keeps trying.");
            return State::new(Reason::CopyInFailed, message);
        }
        let message = format!(
            "The work cannot be copied back: {error:#}. The sandbox is kept, and Coppice keeps trying; to give its \
             work up, annotate this intent with {}=true.",
            names::ABANDON
        );
        State::new(Reason::CopyBackFailed, message)
    }

    fn tell(&self, change: impl FnOnce(&mut News)) {
        let before = self.news.borrow().clone();
        self.news.send_modify(change);
        if *self.news.borrow() != before {
            self.operator.intents.wake(self.route.identity.intent.clone());
        }
    }

    async fn step(&mut self) -> anyhow::Result<()> {
        let (must_stop, is_running) = (*self.must_stop.borrow_and_update(), self.news.borrow().is_running);
        if must_stop && is_running {
            self.errand(Errand::Stop, None).await?;
        }
        // Needs nothing of the sandbox, which may be one that cannot be reached at all.
        if must_stop && !is_running && self.keeper()?.delete(&self.path(NO_SANDBOX)).await.is_ok() {
            self.tell(|news| news.ending = Some(Ending::cancelled(None)));
            return Ok(());
        }
        let mut asked = self.must_stop.clone();
        let is_overdue = self.due <= Instant::now();
        let Visit { id, stage } = tokio::select! {
            visit = self.visit(if is_running && !is_overdue { Errand::Wait } else { Errand::Look }) => visit?,
            _ = asked.changed() => return Ok(()),
            () = tokio::time::sleep_until(self.due.into()), if is_running && !is_overdue => return Ok(()),
        };
        let path = self.path(id);
        let ending = match stage {
            Stage::Empty if must_stop => Some(Ending::cancelled(None)),
            Stage::Empty => match self.keeper()?.get(&path).await {
                Err(endpoint::Error::Gone(_)) => Some(Ending::lost()),
                copy => tokio::select! {
                    received = self.errand(Errand::Receive, Some(copy?)) => received.map(|_| None)?,
                    _ = asked.changed() => return Ok(()),
                },
            },
            Stage::Running if !is_running || !is_overdue => None,
            Stage::Running => self.copy_back(&path).await.map(|()| None)?,
            Stage::Ended(ending) => {
                self.tell(|news| news.is_running = true);
                self.copy_back(&path).await?;
                Some(held_to_a_shim(ending).unwrap_or_else(Ending::lost))
            }
        };
        self.tell(|news| (news.is_running, news.ending, news.failure) = (true, ending, None));
        Ok(())
    }

    fn path(&self, sandbox: u64) -> String {
        format!("workspaces/{}/copy?run={}&sandbox={sandbox}", self.route.workspace.name, self.route.identity.run)
    }

    async fn copy_back(&mut self, path: &str) -> anyhow::Result<()> {
        let (keeper, start) = (self.keeper()?, Timestamp::now());
        let (work, cause) = pipe::witnessed(self.provider.errand(&self.route.identity, Errand::Send, None).await?);
        keeper.put(path, pipe::impatient(work)).await.map_err(|error| cause.or(error))?;
        self.due = Instant::now() + self.route.interval;
        self.tell(|news| news.copied_back = Some(start));
        Ok(())
    }

    async fn visit(&self, errand: Errand) -> anyhow::Result<Visit> {
        Ok(serde_json::from_slice(&self.errand(errand, None).await?)?)
    }

    /// Returns the start of what the errand printed.
    async fn errand(&self, errand: Errand, input: Option<pipe::Pipe>) -> anyhow::Result<Vec<u8>> {
        let has_input = input.is_some();
        let output = self.provider.errand(&self.route.identity, errand, input.map(pipe::impatient)).await?;
        // One that is reading a large copy has nothing to say meanwhile.
        let output = if has_input { output } else { pipe::impatient(output) };
        let keep = async |mut kept: Vec<u8>, chunk: bytes::Bytes| {
            kept.extend(chunk.iter().take(MAX_VISIT_BYTES - kept.len()));
            Ok(kept)
        };
        Ok(output.try_fold(Vec::new(), keep).await?)
    }

    fn keeper(&self) -> anyhow::Result<Endpoint> {
        let world = &self.operator.world;
        let keeper = world.workspaces.get(&self.route.workspace).and_then(|workspace| {
            let name = names::keeper(&workspace.spec.repository, workspace.status.as_ref()?.shard?);
            Endpoint::of(&world.cluster, &*world.reports.get(&self.route.workspace.beside(&name))?)
        });
        keeper.ok_or_else(|| anyhow::anyhow!("the workspace has no keeper"))
    }
}
