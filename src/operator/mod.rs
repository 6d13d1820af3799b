//! The operator: it turns granted intents into sandboxes, and speaks where no keeper can. It never reads a repository.

mod copy;
mod courier;
pub mod fleet;
mod intent;
mod profile;
mod repository;
mod sandbox;
mod session;
pub mod settlement;
mod sweep;
mod waiting;
mod workspace;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fleet::Fleet;

use crate::api::{Owner, ProviderKind, State};
use crate::cluster::{Key, Queue, World, evidence, is_deleting, repository_of};
use crate::provider::Provider;

/// How soon a child object that someone deleted is made again.
const RECHECK: Duration = Duration::from_mins(2);

pub struct Operator {
    world: Arc<World>,
    me: Owner,
    /// The first is the default.
    providers: Vec<Arc<dyn Provider>>,
    /// Absent in local mode.
    fleet: Option<Fleet>,
    /// By intent.
    couriers: parking_lot::Mutex<HashMap<Key, courier::Courier>>,
    repositories: Arc<Queue>,
    profiles: Arc<Queue>,
    workspaces: Arc<Queue>,
    intents: Arc<Queue>,
    sessions: Arc<Queue>,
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
    /// Works in the background until the process ends.
    pub fn start(world: Arc<World>, providers: Vec<Arc<dyn Provider>>, fleet: Option<Fleet>) -> Arc<Self> {
        let operator = Arc::new_cyclic(|operator| Self {
            world,
            me: evidence::identify(),
            providers,
            fleet,
            couriers: Default::default(),
            profiles: Queue::new(operator, profile::reconcile),
            repositories: Queue::new(operator, repository::reconcile),
            workspaces: Queue::new(operator, workspace::reconcile),
            intents: Queue::new(operator, intent::reconcile),
            sessions: Queue::new(operator, session::reconcile),
            settlement: Queue::new(operator, settlement::settle),
            sweep: Queue::new(operator, sweep::sweep),
        });
        for provider in &operator.providers {
            let intents = operator.intents.clone();
            provider.notify(Arc::new(move |intent| intents.wake(intent)));
        }
        crate::cluster::metrics::METRICS.world.get_or_init(|| operator.world.clone());
        operator.subscribe();
        operator.sweep.wake(Everything);
        operator
    }

    fn subscribe(self: &Arc<Self>) {
        let operator = self.clone();
        self.world.repositories.subscribe(move |change| {
            change.objects().take(1).for_each(|repository| operator.wake_all_of(Key::of(repository)))
        });
        if let Some(fleet) = &self.fleet {
            let operator = self.clone();
            fleet.keepers.subscribe(move |change| {
                change.objects().take(1).filter_map(repository_of).for_each(|key| operator.wake_all_of(key))
            });
        }
        let operator = self.clone();
        self.world.reports.subscribe(move |change| {
            change.objects().take(1).filter_map(repository_of).for_each(|key| operator.wake_repository(key));
        });
        let operator = self.clone();
        self.world.profiles.subscribe(move |change| {
            let Some(key) = change.objects().next().map(Key::of) else { return };
            let intents = operator.world.intents.all();
            let users = intents
                .iter()
                .filter(|intent| intent.spec.profile.as_ref() == Some(&key.name) && !intent.is_finished());
            users.for_each(|intent| operator.intents.wake(Key::of(&**intent)));
            if !change.own {
                operator.profiles.wake(key);
            }
        });
        let operator = self.clone();
        self.world.workspaces.subscribe(move |change| {
            let Some(workspace) = change.objects().last() else { return };
            let repository = Key::of(workspace).beside(&workspace.spec.repository);
            if operator.world.repositories.get(&repository).is_some_and(|repository| is_deleting(&*repository)) {
                operator.repositories.wake(repository);
            }
            operator.wake_workspace(Key::of(workspace));
        });
        let operator = self.clone();
        self.world.sessions.subscribe(move |change| {
            let Some(session) = change.objects().last() else { return };
            if session.importer().is_some() {
                operator.settlement.wake(Everything);
            }
            operator.sessions.wake(Key::of(session));
            operator.wake_intents(&Key::of(session).beside(&session.spec.workspace));
        });

        let operator = self.clone();
        self.world.intents.subscribe(move |change| {
            if let Some(old) =
                change.old.filter(|old| change.new.is_none_or(|new| new.metadata.uid != old.metadata.uid))
            {
                operator.couriers.lock().remove(&Key::of(old));
                operator.sweep.wake(Everything);
                operator.wake_intents(&Key::of(old).beside(&old.spec.workspace));
            }
            change.new.filter(|_| !change.own).inspect(|intent| operator.intents.wake(Key::of(*intent)));
        });
    }

    fn wake_all_of(&self, repository: Key) {
        self.world
            .workspaces
            .group(&repository)
            .iter()
            .for_each(|workspace| self.wake_workspace(Key::of(&**workspace)));
        self.wake_repository(repository);
    }

    fn wake_repository(&self, repository: Key) {
        for profile in self.world.profiles.all() {
            if profile.spec.warm.as_ref().is_some_and(|warm| Key::of(&*profile).beside(&warm.repository) == repository)
            {
                self.profiles.wake(Key::of(&*profile));
            }
        }
        self.repositories.wake(repository);
    }

    fn wake_workspace(&self, workspace: Key) {
        self.wake_intents(&workspace);
        self.world.sessions.group(&workspace).iter().for_each(|session| self.sessions.wake(Key::of(&**session)));
        self.workspaces.wake(workspace);
    }

    fn wake_intents(&self, workspace: &Key) {
        let intents = self.world.intents.group(workspace);
        intents.iter().filter(|intent| !intent.is_finished()).for_each(|intent| self.intents.wake(Key::of(&**intent)));
    }

    /// In local mode the keeper is always there.
    fn keeper_unavailable(&self, repository: &Key, shard: u16) -> Option<State> {
        self.fleet.as_ref()?.unavailable(repository, shard)
    }

    fn provider(&self, kind: Option<ProviderKind>) -> Option<&dyn Provider> {
        self.providers
            .iter()
            .find(|provider| kind.is_none_or(|kind| provider.kind() == kind))
            .map(|provider| &**provider)
    }
}
