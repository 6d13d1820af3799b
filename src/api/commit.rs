//! Commit IDs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A full SHA-1 or SHA-256 object ID, in lower-case hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl CommitId {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(hex::encode(bytes))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_sha256(&self) -> bool {
        self.0.len() == 64
    }
}

impl TryFrom<String> for CommitId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        match hex::decode(&id) {
            Ok(bytes) if matches!(bytes.len(), 20 | 32) => Ok(Self::from_bytes(&bytes)),
            _ => Err(format!("{id:?} is not a full commit ID")),
        }
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
