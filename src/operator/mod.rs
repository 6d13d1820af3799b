//! The operator: it turns granted intents into sandboxes, and speaks where no keeper can. It never reads a repository.

mod intent;
mod repository;
mod sandbox;
pub mod settlement;
mod sweep;
mod waiting;
mod workspace;

use std::fmt;
use std::sync::Arc;

use crate::api::{Owner, ProviderKind};
use crate::cluster::{Key, Queue, World, evidence, holds};
use crate::provider::Provider;

pub struct Operator {
    world: Arc<World>,
    me: Owner,
    /// The first is the default.
    providers: Vec<Arc<dyn Provider>>,
    repositories: Arc<Queue>,
    workspaces: Arc<Queue>,
    intents: Arc<Queue>,
    settlement: Arc<Queue<Everything>>,
    sweep: Arc<Queue<Everything>>,
}

/// The key of a pass that is not about one object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Everything;

impl fmt::Display for Everything {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("*")
    }
}

impl Operator {
    /// Works in the background for as long as the result lives.
    pub fn start(world: Arc<World>, providers: Vec<Arc<dyn Provider>>) -> Arc<Self> {
        let operator = Arc::new_cyclic(|operator| Self {
            world,
            me: evidence::identify(),
            providers,
            repositories: Queue::new(operator, repository::reconcile),
            workspaces: Queue::new(operator, workspace::reconcile),
            intents: Queue::new(operator, intent::reconcile),
            settlement: Queue::new(operator, settlement::settle),
            sweep: Queue::new(operator, sweep::sweep),
        });
        for provider in &operator.providers {
            let intents = operator.intents.clone();
            provider.notify(Arc::new(move |intent| intents.wake(intent)));
        }
        operator.subscribe();
        operator.sweep.wake(Everything);
        operator
    }

    fn subscribe(self: &Arc<Self>) {
        let operator = self.clone();
        self.world.repositories.subscribe(move |change| {
            let Some(key) = change.objects().next().map(Key::of) else { return };
            operator
                .world
                .workspaces
                .group(&key)
                .iter()
                .for_each(|workspace| operator.workspaces.wake(Key::of(&**workspace)));
            operator.repositories.wake(key);
        });
        let operator = self.clone();
        self.world.reports.subscribe(move |change| {
            change.objects().filter_map(holds::repository).for_each(|key| operator.repositories.wake(key));
        });
        let operator = self.clone();
        self.world.workspaces.subscribe(move |change| {
            let Some(workspace) = change.objects().last() else { return };
            let key = Key::of(workspace);
            let intents = operator.world.intents.group(&key);
            intents
                .iter()
                .filter(|intent| !intent.is_finished())
                .for_each(|intent| operator.intents.wake(Key::of(&**intent)));
            if change.old.is_none() || change.new.is_none() {
                operator.repositories.wake(key.beside(&workspace.spec.repository));
            }
            operator.workspaces.wake(key);
        });
        let operator = self.clone();
        self.world.intents.subscribe(move |change| match change.new {
            Some(_) if change.own => {}
            Some(intent) => operator.intents.wake(Key::of(intent)),
            None => operator.sweep.wake(Everything),
        });
    }

    fn provider(&self, kind: Option<ProviderKind>) -> Option<&dyn Provider> {
        self.providers
            .iter()
            .find(|provider| kind.is_none_or(|kind| provider.kind() == kind))
            .map(|provider| &**provider)
    }
}
