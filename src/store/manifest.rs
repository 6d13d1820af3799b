//! What a checkpoint consists of.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::tree::{Kind, Stamp, entry_digest};
use crate::api::names;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub generation: u64,
    /// Whose checkpoint it is. Its records open under no other.
    pub identity: String,
    /// What the writer wants to know on reading it back.
    pub about: serde_json::Value,
    /// The ID of the key that it is under.
    pub(super) key: String,
    /// By name.
    pub(super) batches: BTreeMap<String, Batch>,
    /// Sorted by path.
    pub(super) records: Vec<Record>,
}

/// One object, with the content of some records one after the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Batch {
    pub key: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub path: ByteString,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Content {
    pub sha256: String,
    pub batch: String,
    pub offset: u64,
}

impl Record {
    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path.0).as_ref()
    }
}

impl Manifest {
    pub fn files(&self) -> u64 {
        self.records.iter().filter(|record| record.content.is_some()).count() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.records.iter().map(|record| record.kind.size()).sum()
    }

    /// Of names and contents.
    pub fn digest(&self) -> String {
        let sha256 = |record: &Record| record.content.as_ref().map(|content| content.sha256.clone());
        names::digest(
            self.records.iter().map(|record| entry_digest(record.path(), &record.kind, sha256(record).as_deref())),
        )
    }

    /// Whether restoring either would give the same.
    pub(super) fn restores_like(&self, other: &Self) -> bool {
        let same = |(a, b): (&Record, &Record)| (&a.path, &a.kind, &a.content) == (&b.path, &b.kind, &b.content);
        (&self.identity, &self.about, self.records.len()) == (&other.identity, &other.about, other.records.len())
            && self.records.iter().zip(&other.records).all(same)
    }
}
