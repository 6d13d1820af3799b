//! Encrypted checkpoints of file trees, in an object store. docs/backup.md has the format.
//!
//! Every call blocks, so make it from a thread that may.

pub mod archive;
mod batch;
mod cipher;
mod ledger;
mod location;
mod manifest;
mod object;
mod series;
mod tree;
mod unpack;

use std::io;
use std::sync::Arc;

pub use cipher::Keys;
use futures::TryStreamExt;
pub use ledger::Ledger;
pub use location::Location;
pub use manifest::Manifest;
use object_store::ObjectStore;
use object_store::path::Path;
pub use series::Series;
use tokio::runtime::Handle;
pub use tree::{Limits, Tree};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unavailable(String),
    #[error("another writer got there first")]
    Conflict,
    #[error("the store has a later checkpoint than this volume has seen")]
    Ahead,
    #[error("it was encrypted with a key that the Secret does not have")]
    WrongKey,
    #[error("an object is damaged: {0}")]
    Damaged(String),
    /// Input that is past a limit, or would lead out of its folder.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Readers and writers carry this module's errors inside their own.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::other(other),
        }
    }
}

impl From<object_store::Error> for Error {
    /// Only the root cause, since the full text has signed URLs in it, and times that differ from try to try.
    fn from(error: object_store::Error) -> Self {
        if matches!(error, object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) {
            return Self::Conflict;
        }
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let cause = causes.last().map_or_default(ToString::to_string);
        let code = cause.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
        let summary = cause.split(['<', '{', '?']).next().unwrap_or_default();
        Self::Unavailable(format!("{summary}{}", code.unwrap_or_default()).trim_end_matches([' ', ':']).into())
    }
}

/// One shard's part of a store.
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The same store, with time for a slow upload.
    uploads: Arc<dyn ObjectStore>,
    root: Path,
    keys: Keys,
    /// A store that is on the volume needs none.
    ledger: Option<Ledger>,
    runtime: Handle,
}

impl Store {
    pub fn key_id(&self) -> String {
        self.keys.current_id()
    }

    /// The store sees only a digest of the name.
    pub fn series(&self, name: &[&str]) -> Series<'_> {
        Series { store: self, id: crate::api::names::digest(name) }
    }

    /// Whether any series is [ahead](Series::is_ahead), by one listing.
    pub fn is_ahead(&self) -> Result<bool> {
        let mut listing = self.objects.list(Some(&self.root));
        while let Some(object) = self.runtime.block_on(listing.try_next())? {
            if let Some([id, name]) = object.location.parts().collect::<Vec<_>>().last_chunk()
                && let Some(generation) = series::latest(&[name.as_ref().into()])
                && (Series { store: self, id: id.as_ref().into() }).is_ahead(generation)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn all_series(&self) -> Result<Vec<Series<'_>>> {
        let listed = self.runtime.block_on(self.objects.list_with_delimiter(Some(&self.root)))?;
        let ids = listed.common_prefixes.iter().filter_map(|prefix| prefix.filename());
        Ok(ids.map(|id| Series { store: self, id: id.into() }).collect())
    }
}
