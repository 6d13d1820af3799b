//! Finds keepers' endpoints, from their reports.

use k8s_openapi::api::coordination::v1::Lease;

use super::connection::Session;
use crate::api::ExecutionWorkspace;
use crate::cluster::{Key, report};
use crate::wire::endpoint::{self, Endpoint};

pub struct Keepers(pub Vec<Endpoint>);

/// The answers of all keepers. One that is away does not hide the others'.
pub struct Answers<T> {
    pub items: Vec<(T, Endpoint)>,
    failures: Vec<(Endpoint, String)>,
}

impl Keepers {
    pub async fn find(session: &Session) -> anyhow::Result<Self> {
        let reports = session.list::<Lease>(&report::selector()).await?;
        Ok(Self(reports.iter().filter_map(|lease| Endpoint::of(&session.cluster, lease)).collect()))
    }

    pub fn of(&self, workspace: &ExecutionWorkspace) -> anyhow::Result<&Endpoint> {
        let (key, shard) = (Key::of(workspace), workspace.status.as_ref().and_then(|status| status.shard));
        let is_its = |endpoint: &&Endpoint| {
            endpoint.repository == key.beside(&workspace.spec.repository) && Some(endpoint.shard) == shard
        };
        self.0.iter().find(is_its).ok_or_else(|| anyhow::anyhow!("the workspace {} has no worktree yet", key.name))
    }

    pub async fn ask<T>(&self, question: impl AsyncFn(&Endpoint) -> Result<Vec<T>, endpoint::Error>) -> Answers<T> {
        let mut answers = Answers { items: Vec::new(), failures: Vec::new() };
        for (answer, endpoint) in
            futures::future::join_all(self.0.iter().map(|endpoint| question(endpoint))).await.into_iter().zip(&self.0)
        {
            match answer {
                Ok(items) => answers.items.extend(items.into_iter().map(|item| (item, endpoint.clone()))),
                Err(error) => answers.failures.push((endpoint.clone(), format!("{}: {error}", endpoint.repository))),
            }
        }
        answers
    }
}

impl<T> Answers<T> {
    fn causes(&self) -> String {
        self.failures.iter().map(|(_, cause)| &**cause).collect::<Vec<_>>().join("; ")
    }

    pub fn require_answer(&self, keeper: &Endpoint) -> anyhow::Result<()> {
        self.failures
            .iter()
            .find(|(failed, _)| failed == keeper)
            .map_or(Ok(()), |(_, cause)| Err(anyhow::anyhow!("{cause}")))
    }

    pub fn require_all(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.failures.is_empty(), "the list is incomplete: {}", self.causes());
        Ok(())
    }

    /// `what` names the item, and `hint` says where to see them all.
    pub fn endpoint(&self, what: &str, hint: &str, is_it: impl Fn(&T) -> bool) -> anyhow::Result<&Endpoint> {
        match self.items.iter().find(|(item, _)| is_it(item)) {
            Some((_, endpoint)) => Ok(endpoint),
            None if self.failures.is_empty() => anyhow::bail!("there is no {what}; see `{hint}`"),
            None => anyhow::bail!("no keeper that answered has the {what}: {}", self.causes()),
        }
    }
}
