//! Runs one pass at a time for each key. Unlike kube's controller, it also runs one for an object that is gone.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};

use super::{Backoff, Key, Result};

/// When to look at an object again, if nothing wakes it earlier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Idle,
    After(Duration),
    /// Soon at first, and less often for as long as passes keep asking for it.
    Backoff,
}

impl Next {
    pub const NOW: Self = Self::After(Duration::ZERO);

    pub fn at(time: Timestamp) -> Self {
        Self::After(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }
}

const PASSES_AT_ONCE: usize = 256;

type Pass<K> = Box<dyn Fn(K) -> BoxFuture<'static, Result<Next>> + Send + Sync>;

pub struct Queue<K = Key> {
    pass: Pass<K>,
    /// Only keys that have a pass running or planned.
    active: Mutex<HashMap<K, Arc<Notify>>>,
    turns: Semaphore,
    /// So that any thread can wake a key.
    runtime: Handle,
}

impl<K: Clone + Display + Eq + Hash + Send + Sync + 'static> Queue<K> {
    /// `context` is weak so that it can own the queue, and be built around it.
    pub fn new<C: Send + Sync + 'static, F: Future<Output = Result<Next>> + Send + 'static>(
        context: &std::sync::Weak<C>,
        pass: fn(Arc<C>, K) -> F,
    ) -> Arc<Self> {
        let context = context.clone();
        let pass = move |key| match context.upgrade() {
            Some(context) => pass(context, key).boxed(),
            None => async { Ok(Next::Idle) }.boxed(),
        };
        Arc::new(Self {
            pass: Box::new(pass),
            active: Mutex::default(),
            turns: Semaphore::new(PASSES_AT_ONCE),
            runtime: Handle::current(),
        })
    }

    pub fn wake(self: &Arc<Self>, key: K) {
        let mut active = self.active.lock();
        if let Some(woken) = active.get(&key) {
            woken.notify_one();
        } else {
            let woken = Arc::new(Notify::new());
            active.insert(key.clone(), woken.clone());
            self.runtime.spawn(self.clone().serve(key, woken));
        }
    }

    async fn serve(self: Arc<Self>, key: K, woken: Arc<Notify>) {
        let mut backoff = Backoff::default();
        loop {
            let turn = self.turns.acquire().await;
            woken.notified().now_or_never();
            let next = (self.pass)(key.clone()).await.unwrap_or_else(|error| {
                if !error.is_stale() {
                    tracing::warn!(object = %key, %error, "a pass failed, and is tried again");
                }
                Next::Backoff
            });
            drop(turn);

            let pause = backoff.after(next == Next::Backoff);
            let wait = match next {
                Next::Backoff => pause,
                Next::After(wait) => wait,
                Next::Idle => {
                    // Under the lock, so that no wake-up falls between the check and the removal.
                    let mut active = self.active.lock();
                    if woken.notified().now_or_never().is_none() {
                        active.remove(&key);
                        return;
                    }
                    Duration::ZERO
                }
            };
            if !wait.is_zero() {
                tokio::time::timeout(wait, woken.notified()).await.ok();
            }
        }
    }
}
