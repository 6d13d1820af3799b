//! Prometheus metrics. A label's values come from a fixed set, or name a repository; never a workspace or an intent.

use std::sync::{Arc, LazyLock, OnceLock, atomic::AtomicU64};

use jiff::Timestamp;
use kube::core::object::HasStatus;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{Cache, Key, Object, World};
use crate::api::{Aspect, Conditions, Observed};

type Labels = Vec<(&'static str, String)>;

/// Counts by one label.
#[derive(Clone)]
pub struct Tally(&'static str, Family<Labels, Counter>);

impl Tally {
    fn by(label: &'static str) -> Self {
        Self(label, Family::default())
    }

    /// `value` is a variant of an enum.
    pub fn count(&self, value: impl std::fmt::Debug) {
        self.1.get_or_create(&vec![(self.0, format!("{value:?}"))]).inc();
    }
}

/// Where a new workspace's worktree came from.
#[derive(Debug)]
pub enum Source {
    WarmSandbox,
    Warm,
    Cold,
}

pub struct Metrics {
    pub time_to_ready: Histogram,
    pub verdicts: Tally,
    pub worktrees: Tally,
    pub runs: Tally,
    pub settlements: Tally,
    pub retries: Counter,
    /// Set by the operator that leads, whose gauges describe the objects.
    pub world: OnceLock<Arc<World>>,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    time_to_ready: Histogram::new(exponential_buckets(0.005, 2.0, 16)),
    verdicts: Tally::by("reason"),
    worktrees: Tally::by("source"),
    runs: Tally::by("reason"),
    settlements: Tally::by("proof"),
    retries: Counter::default(),
    world: OnceLock::new(),
});

impl Metrics {
    /// In the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut registry = Registry::with_prefix("coppice");
        registry.register(
            "workspace_ready_seconds",
            "From a keeper's first sight of a workspace until it is Ready",
            self.time_to_ready.clone(),
        );
        registry.register(
            "verdicts",
            "Verdicts on workspaces that followed a run, or changed their state",
            self.verdicts.1.clone(),
        );
        registry.register("worktrees", "New workspaces, by where their worktree came from", self.worktrees.1.clone());
        registry.register("runs", "Runs that ended", self.runs.1.clone());
        registry.register("settlements", "Records whose owner was proven gone", self.settlements.1.clone());
        registry.register("retries", "Attempts that a provider refused before any work", self.retries.clone());
        if let Some(world) = self.world.get() {
            describe(world, &mut registry);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_or_default(|()| text)
    }
}

fn describe(world: &World, registry: &mut Registry) {
    let [objects, disk, backup] = <[Family<Labels, Gauge<f64, AtomicU64>>; 3]>::default();
    census(&world.repositories, &objects);
    census(&world.workspaces, &objects);
    census(&world.intents, &objects);
    census(&world.profiles, &objects);
    census(&world.sessions, &objects);
    for repository in world.repositories.all() {
        let (key, Some(status)) = (Key::of(&*repository), &repository.status) else { continue };
        let labels = vec![("repository", key.to_string())];
        status.disk_used_percent.map(|percent| disk.get_or_create(&labels).set(f64::from(percent) / 100.0));
        if repository.spec.backup.is_some() {
            let mut oldest = unsaved_for(&status.conditions);
            for workspace in world.workspaces.group(&key).iter().filter(|workspace| workspace.holder().is_none()) {
                let sessions = world.sessions.group(&Key::of(&**workspace));
                let sessions = sessions.iter().filter_map(|session| Some(&session.status.as_ref()?.conditions));
                oldest = sessions
                    .chain(workspace.status.as_ref().map(|status| &status.conditions))
                    .map(unsaved_for)
                    .fold(oldest, f64::max);
            }
            backup.get_or_create(&labels).set(oldest);
        }
    }
    registry.register(
        "leader",
        "1 in the operator that leads",
        prometheus_client::metrics::gauge::ConstGauge::new(1i64),
    );
    registry.register("objects", "Objects by kind, state and reason, finished intents aside", objects);
    registry.register("disk_used_ratio", "How full a repository's fullest volume is", disk);
    registry.register(
        "backup_age_seconds",
        "How long a repository's oldest unsaved change has waited, runs in progress aside",
        backup,
    );
}

fn census<K: Object + HasStatus<Status: Observed>>(cache: &Cache<K>, objects: &Family<Labels, Gauge<f64, AtomicU64>>) {
    for object in cache.all() {
        let conditions =
            object.status().map(Observed::conditions).filter(|conditions| !conditions.is_true(Aspect::Finished));
        if let Some(state) = conditions.and_then(Conditions::state) {
            let (posture, reason) = (format!("{:?}", state.reason.posture()), state.reason.to_string());
            objects.get_or_create(&vec![("kind", K::kind(&()).into()), ("state", posture), ("reason", reason)]).inc();
        }
    }
}

fn unsaved_for(conditions: &Conditions) -> f64 {
    let unsaved = conditions.get(Aspect::BackedUp).filter(|_| !conditions.is_true(Aspect::BackedUp));
    unsaved.map_or(0.0, |since| Timestamp::now().duration_since(since.last_transition_time.0).as_secs_f64())
}
