//! Events, published off to the side so that no pass waits for them.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::sync::mpsc;

use super::{Cluster, Object};
use crate::api::names;

const BACKLOG: usize = 2048;
/// How long an Event stands back for the writes that users are waiting for.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// The API server's limit.
const MAX_NOTE_BYTES: usize = 1024;

/// An Event that is waiting for its turn, in less space.
struct Notice {
    regarding: ObjectReference,
    warning: bool,
    reason: String,
    note: String,
    time: Timestamp,
}

impl From<Notice> for Event {
    fn from(Notice { regarding, warning, reason, note, time }: Notice) -> Self {
        let generate_name = regarding.name.as_ref().map(|name| format!("{name}.").replace('.', "-"));
        Self {
            metadata: ObjectMeta { namespace: regarding.namespace.clone(), generate_name, ..Default::default() },
            regarding: Some(regarding),
            type_: Some(if warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason),
            note: Some(note),
            action: Some("Reconcile".into()),
            event_time: Some(MicroTime(time)),
            reporting_controller: Some(names::MANAGER.into()),
            reporting_instance: Some(rustix::system::uname().nodename().to_string_lossy().into()),
            ..Default::default()
        }
    }
}

#[derive(Clone)]
pub(super) struct Events(mpsc::Sender<Notice>);

impl Events {
    pub fn start(client: Client, is_busy: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let (sender, mut backlog) = mpsc::channel::<Notice>(BACKLOG);
        tokio::spawn(async move {
            while let Some(notice) = backlog.recv().await {
                while is_busy() && Timestamp::now() < notice.time + LONGEST_DELAY {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                let event = Event::from(notice);
                let api = Api::<Event>::namespaced(client.clone(), &event.namespace().unwrap_or_default());
                let created =
                    tokio::time::timeout(Duration::from_secs(5), api.create(&PostParams::default(), &event)).await;
                if let Ok(Err(error)) = created {
                    tracing::debug!(%error, "an Event was not published");
                }
            }
        });
        Self(sender)
    }
}

impl Cluster {
    /// Also logs it. Status and the audit log are the record, so under overload an Event is dropped.
    pub fn announce<K: Object>(&self, object: &K, warning: bool, reason: &str, note: &str) {
        tracing::info!(kind = %K::kind(&()), object = %super::Key::of(object), reason, "{note}");
        let (regarding, note) = (object.object_ref(&()), note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into());
        self.events.0.try_send(Notice { regarding, warning, reason: reason.into(), note, time: Timestamp::now() }).ok();
    }
}
