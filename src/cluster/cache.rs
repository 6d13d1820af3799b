//! A watched copy of one kind.
//!
//! Unlike kube's reflector it shows this process's own writes at once, which spares each second write a conflict,
//! and it groups objects by the one they refer to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future};
use kube::core::DeserializeGuard;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{oneshot, watch};

use super::{Cluster, Key, Object, Result};

/// How long the watch waits for the answer to a write that it may be reporting.
const ECHO_PATIENCE: Duration = Duration::from_millis(10);

pub struct Change<'a, K> {
    pub old: Option<&'a K>,
    pub new: Option<&'a K>,
    /// This process made the change.
    pub own: bool,
}

impl<K> Change<'_, K> {
    pub fn objects(&self) -> impl Iterator<Item = &K> {
        self.old.into_iter().chain(self.new)
    }
}

type Subscriber<K> = Box<dyn Fn(&Change<K>) + Send + Sync>;

pub struct Cache<K> {
    pub(super) cluster: Cluster,
    group_of: fn(&K) -> Option<&String>,
    contents: RwLock<Contents<K>>,
    subscribers: RwLock<Vec<Subscriber<K>>>,
    /// Each closes once its write is answered.
    writes: Mutex<HashMap<Key, watch::Receiver<()>>>,
}

struct Contents<K> {
    objects: HashMap<Key, Arc<K>>,
    /// Each group with the name of each member.
    groups: BTreeSet<(Key, String)>,
    /// How far each watch has come, by namespace; "" is the watch on all of them.
    horizons: HashMap<String, u64>,
}

fn version(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

impl<K: Object> Cache<K> {
    /// Returns after the first listing.
    pub async fn watch(
        cluster: &Cluster,
        namespaces: &[String],
        labels: &str,
        group_of: fn(&K) -> Option<&String>,
    ) -> Arc<Self> {
        let contents = Contents { objects: HashMap::new(), groups: BTreeSet::new(), horizons: HashMap::new() };
        let cache = Arc::new(Self {
            cluster: cluster.clone(),
            group_of,
            contents: contents.into(),
            subscribers: RwLock::default(),
            writes: Mutex::default(),
        });
        let scopes = if namespaces.is_empty() { &[String::new()] } else { namespaces };
        future::join_all(scopes.iter().map(|scope| {
            let (listed, first_listing) = oneshot::channel();
            let config = watcher::Config::default().labels(labels);
            tokio::spawn(cache.clone().follow(scope.clone(), config, listed, scopes.len() > 1));
            first_listing
        }))
        .await;
        cache
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.contents.read().objects.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.contents.read().objects.values().cloned().collect()
    }

    pub fn group(&self, group: &Key) -> Vec<Arc<K>> {
        let contents = self.contents.read();
        let members = contents.groups.range((group.clone(), String::new())..).take_while(|(its, _)| its == group);
        members.filter_map(|(_, name)| contents.objects.get(&group.beside(name)).cloned()).collect()
    }

    /// `subscriber` first hears of every object that is already here.
    pub fn subscribe(&self, subscriber: impl Fn(&Change<K>) + Clone + Send + Sync + 'static) {
        self.subscribers.write().push(Box::new(subscriber.clone()));
        for object in self.all() {
            subscriber(&Change { old: None, new: Some(&object), own: false });
        }
    }

    /// Takes in the API server's answer to a write.
    pub async fn write(&self, key: Key, request: impl Future<Output = Result<K>>) -> Result<Arc<K>> {
        let (_unanswered, answer) = watch::channel(());
        self.writes.lock().insert(key.clone(), answer);
        let written = request.await.map(|object| self.wrote(object));
        self.writes.lock().remove(&key);
        written
    }

    /// The watch often reports a write before its answer is read. Taken for another's change, it would cost a pass.
    async fn await_own_write(&self, key: &Key) {
        let Some(mut answer) = self.writes.lock().get(key).cloned() else { return };
        tokio::time::timeout(ECHO_PATIENCE, answer.changed()).await.ok();
    }

    fn wrote(&self, object: K) -> Arc<K> {
        let (key, object) = (Key::of(&object), trimmed(object));
        self.replace(&key, Some(object.clone()), true, |contents, old| {
            // Once the watch has passed this write, it may have passed the object's deletion too.
            let horizon = contents.horizons.get(&key.namespace).or(contents.horizons.get("")).copied();
            Some(version(&*object)) > horizon.max(old.map(version))
        });
        object
    }

    /// Takes in a deletion by this process.
    pub fn deleted(&self, object: &K) {
        self.replace(&Key::of(object), None, true, |_, old| old.is_some_and(|old| old.meta().uid == object.meta().uid));
    }

    async fn follow(
        self: Arc<Self>,
        scope: String,
        config: watcher::Config,
        listed: oneshot::Sender<()>,
        has_others: bool,
    ) {
        let client = self.cluster.client();
        let api: Api<DeserializeGuard<K>> =
            if scope.is_empty() { Api::all(client) } else { Api::namespaced(client, &scope) };
        let mut events = watcher(api, config).default_backoff().boxed();
        let (mut listed, mut unlisted) = (Some(listed), HashSet::new());
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => {
                    let mut contents = self.contents.write();
                    contents.horizons.remove(&scope);
                    unlisted = contents
                        .objects
                        .keys()
                        .filter(|key| scope.is_empty() || key.namespace == scope)
                        .cloned()
                        .collect();
                }
                // A listing overrules versions, which go back when etcd is restored.
                Ok(watcher::Event::InitApply(object)) => {
                    unlisted.remove(&Key::of(&object));
                    self.observe(&scope, object, true, u64::ne);
                }
                Ok(watcher::Event::InitDone) => {
                    unlisted.drain().for_each(|key| self.replace(&key, None, false, |_, _| true));
                    listed.take().map(|listed| listed.send(()));
                }
                Ok(watcher::Event::Apply(object)) => {
                    self.await_own_write(&Key::of(&object)).await;
                    self.observe(&scope, object, true, u64::gt);
                }
                Ok(watcher::Event::Delete(object)) => self.observe(&scope, object, false, u64::ge),
                Err(error) => {
                    tracing::warn!(kind = %K::kind(&()), namespace = scope, %error, "the watch failed, and starts again");
                    // A namespace that was deleted has taken its RoleBinding along, and must not hold up the others.
                    if has_others && is_forbidden(&error) {
                        listed.take().map(|listed| listed.send(()));
                    }
                }
            }
        }
    }

    fn observe(&self, scope: &str, object: DeserializeGuard<K>, exists: bool, supersedes: fn(&u64, &u64) -> bool) {
        let (key, seen) = (Key::of(&object), version(&object));
        let new = match object.0 {
            Ok(object) if exists => Some(trimmed(object)),
            Err(invalid) if exists => {
                tokio::spawn(super::status::report_undecodable::<K>(self.cluster.clone(), invalid));
                None
            }
            _ => None,
        };
        self.replace(&key, new, false, |contents, old| {
            let horizon = contents.horizons.entry(scope.into()).or_default();
            *horizon = seen.max(*horizon);
            old.is_none_or(|old| supersedes(&seen, &version(old)))
        });
    }

    fn replace(
        &self,
        key: &Key,
        new: Option<Arc<K>>,
        own: bool,
        applies: impl FnOnce(&mut Contents<K>, Option<&K>) -> bool,
    ) {
        let mut contents = self.contents.write();
        let old = contents.objects.get(key).cloned();
        if !applies(&mut contents, old.as_deref()) || old.is_none() && new.is_none() {
            return;
        }
        let membership = |object: &Option<Arc<K>>| {
            object.as_deref().and_then(self.group_of).map(|group| (key.beside(group), key.name.clone()))
        };
        let [before, now] = [&old, &new].map(membership);
        if before != now {
            before.map(|before| contents.groups.remove(&before));
            contents.groups.extend(now);
        }
        match &new {
            Some(new) => contents.objects.insert(key.clone(), new.clone()),
            None => contents.objects.remove(key),
        };
        drop(contents);

        self.tell(&Change { old: old.as_deref(), new: new.as_deref(), own });
    }

    pub(super) fn tell(&self, change: &Change<K>) {
        self.subscribers.read().iter().for_each(|subscriber| subscriber(change));
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    matches!(error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403)
}

/// A clone has no spare capacity in its vectors.
fn trimmed<K: Resource + Clone>(mut object: K) -> Arc<K> {
    object.meta_mut().managed_fields = None;
    Arc::new(object.clone())
}
