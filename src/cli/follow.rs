//! Waits for one object.

use std::pin::pin;

use anyhow::Context;
use futures::TryStreamExt;
use kube::core::object::HasStatus;
use kube::runtime::watcher::watch_object;

use super::connection::Session;
use super::style::Style;
use crate::api::{Observed, Reason, State, printable};
use crate::cluster::{Key, Object};

/// What `Ready` says of this very generation.
pub fn state_of<K: Object + HasStatus<Status: Observed>>(object: &K) -> Option<State> {
    let conditions = object.status()?.conditions();
    conditions.state().filter(|_| Some(conditions.observed_generation) == object.meta().generation)
}

impl Session {
    /// Returns what `decide` first makes of the object. Meanwhile, says on standard error what it waits for.
    pub async fn follow<K: Object + HasStatus<Status: Observed>, T>(
        &self,
        key: &Key,
        mut decide: impl FnMut(&K) -> Option<anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        const ROUTINE: [Reason; 5] =
            [Reason::Creating, Reason::Running, Reason::Finishing, Reason::Stopping, Reason::WorkspaceNotReady];
        let (mut versions, mut said) = (pin!(watch_object(self.cluster.api::<K>(&key.namespace), &key.name)), None);
        let mut failures = 0;
        let gone = || format!("the {} {} is gone", K::kind(&()), key.name);
        loop {
            let object = match versions.try_next().await {
                // The API server may be restarting. The watch starts again when it is asked for more.
                Err(error) if failures < 60 && !error.to_string().contains("orbidden") => {
                    failures += 1;
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                    continue;
                }
                next => next?.flatten().with_context(gone)?,
            };
            failures = 0;
            if let Some(outcome) = decide(&object) {
                return outcome;
            }
            let state = state_of(&object).filter(|state| !ROUTINE.contains(&state.reason));
            if let Some(state) = state.filter(|state| said.replace(state.reason) != Some(state.reason)) {
                eprintln!("{}: {}", Style::of_stderr().reason(state.reason), printable(&state.message));
            }
        }
    }
}
