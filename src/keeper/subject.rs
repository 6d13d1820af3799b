//! What a shard keeps in its store, and under which names.

use serde::{Deserialize, Serialize};

use crate::api::SessionIdentity;
use crate::git::MirrorRefs;
use crate::store::{self, Manifest};

/// What a series is of. It is in each manifest, so that a new volume can tell.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    /// Written and removed again, to see that the store takes writes.
    Probe,
    Mirror {
        /// Of the mirror that wrote it.
        id: String,
        /// Tells this backup from one that was begun in its place.
        backup: String,
        /// That mirror's volume had taken in all that the backup has.
        is_recovered: bool,
        refs: MirrorRefs,
    },
    /// Under the name that its rescue will have, which carries the series on.
    Slot {
        name: String,
        id: String,
    },
    Rescue {
        name: String,
    },
    Session {
        identity: Box<SessionIdentity>,
        sandbox: Option<String>,
        origin: Origin,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Import,
    /// With the digest of what was last imported.
    Volume(Option<String>),
}

pub const MIRROR: [&str; 2] = ["mirror", ""];

pub fn of_slot(rescue_name: &str) -> [&str; 2] {
    ["slot", rescue_name]
}

pub fn of_session(name: &str) -> [&str; 2] {
    ["session", name]
}

impl Subject {
    pub fn of(manifest: &Manifest) -> store::Result<Self> {
        Self::deserialize(&manifest.about).map_err(|error| store::Error::Damaged(error.to_string()))
    }
}
