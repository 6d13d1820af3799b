//! A session as a folder, for import and export: a small identity record, and the state beside it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::api::{Checkpoint, SessionIdentity, SessionSpec};
use crate::files::{is_directory, read_plain};
use crate::store::{self, Tree};

pub const RECORD: &str = "session.json";
pub const STATE: &str = "state";
const VERSION: u32 = 1;
const MAX_RECORD_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Folder {
    version: u32,
    namespace: String,
    name: String,
    #[serde(flatten)]
    spec: SessionSpec,
    /// The physical sandbox that wrote the state. It is recorded, and never compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// The digest of the state when it was exported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exported: Option<String>,
}

impl Folder {
    pub fn new(SessionIdentity { namespace, name, spec }: SessionIdentity, checkpoint: Option<Checkpoint>) -> Self {
        let (sandbox, exported) = checkpoint.map(|checkpoint| (checkpoint.sandbox, checkpoint.digest)).unzip();
        Self { version: VERSION, namespace, name, spec, sandbox: sandbox.flatten(), exported }
    }

    pub fn identity(&self) -> SessionIdentity {
        SessionIdentity { namespace: self.namespace.clone(), name: self.name.clone(), spec: self.spec.clone() }
    }

    /// The error says what is wrong with the folder.
    pub fn read(dir: &Path) -> Result<Self, String> {
        let json = read_plain(&dir.join(RECORD), MAX_RECORD_BYTES + 1)
            .map_err(|error| format!("{RECORD} cannot be read: {error}"))?;
        let folder = Self::parse(&json.ok_or(format!("it has no {RECORD}"))?)?;
        let has_state = is_directory(&dir.join(STATE));
        if has_state { Ok(folder) } else { Err(format!("it has no directory named {STATE}")) }
    }

    pub fn parse(json: &[u8]) -> Result<Self, String> {
        if json.len() as u64 > MAX_RECORD_BYTES {
            return Err(format!("{RECORD} has more than {} KiB", MAX_RECORD_BYTES >> 10));
        }
        let (json, _, malformed) = encoding_rs::UTF_8.decode(json);
        let folder: Self = serde_json::from_str(&json).map_err(|error| format!("{RECORD} is not valid: {error}"))?;
        match folder.version {
            _ if malformed => Err(format!("{RECORD} is not in UTF-8")),
            VERSION if folder.sandbox.as_ref().is_some_and(|id| id.len() > 255) => {
                Err("sandbox has more than 255 bytes".into())
            }
            VERSION => Ok(folder),
            other => Err(format!("{RECORD} has version {other}, which this release does not know")),
        }
    }

    /// Makes `tree` the whole folder.
    pub fn fill(&self, tree: &mut Tree, state: &Path) -> store::Result<()> {
        tree.add(STATE, state)?;
        tree.add_bytes(RECORD, format!("{:#}\n", serde_json::json!(self)).into())
    }
}
