//! Where sandboxes come from. A provider creates, looks up and destroys; every rule about when stands above it.

mod daytona;
mod local;
mod pod;
mod process;

use std::sync::Arc;

use async_trait::async_trait;
pub use daytona::Daytona;
use futures::TryStreamExt;
pub use local::Local;
pub use pod::Pods;

use crate::api::{
    Ending, ExecutionWorkspace, ProviderKind, RunId, SandboxIntent, SandboxProfile, SandboxRef, State,
    WorkspaceRepository,
};
use crate::cluster::Key;
use crate::cluster::report::Standby;
use crate::rules::creation::Guarantees;
use crate::wire::copy::Errand;
use crate::wire::pipe::Pipe;

/// Whose a sandbox is. One that does not carry all of it is foreign, and is never touched.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub intent: Key,
    pub run: RunId,
}

pub struct Request<'a> {
    pub identity: &'a Identity,
    pub intent: &'a SandboxIntent,
    pub workspace: &'a ExecutionWorkspace,
    pub repository: Option<&'a WorkspaceRepository>,
    pub profile: Option<&'a SandboxProfile>,
}

/// The warm sandboxes that a profile should have, each with its shard.
pub struct Warming<'a> {
    pub profile: &'a SandboxProfile,
    pub repository: Option<&'a WorkspaceRepository>,
    pub standbys: &'a [(u16, Standby)],
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub reference: SandboxRef,
    pub progress: Progress,
}

#[derive(Clone, Debug)]
pub enum Progress {
    /// It exists, and this is why it is not known to be running.
    Pending(State),
    Running,
    /// None of its processes is left.
    Ended(Ending),
}

/// What a failed call says about the sandbox. Only the variant counts, never the text.
#[derive(Debug)]
pub enum CreateError {
    /// Refused before any work began.
    Unavailable(String),
    /// Refused for lack of room, before any work began.
    NoCapacity(String),
    /// The request may have been carried out.
    Unknown(String),
    /// It failed for good, or was refused after work began.
    Failed(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<crate::cluster::Error> for Error {
    fn from(error: crate::cluster::Error) -> Self {
        Self(error.to_string())
    }
}

/// Tells the operator that an intent's sandbox has changed.
pub type Waker = Arc<dyn Fn(Key) + Send + Sync>;

#[async_trait]
pub trait Provider: Send + Sync {
    fn kind(&self) -> ProviderKind;

    fn guarantees(&self) -> Guarantees;

    fn notify(&self, waker: Waker);

    async fn create(&self, request: &Request) -> Result<Sandbox, CreateError>;

    async fn look_up(&self, identity: &Identity) -> Result<Option<Sandbox>, Error>;

    /// Asks the sandbox to end. A later lookup shows whether it has.
    async fn stop(&self, identity: &Identity) -> Result<(), Error>;

    /// Whether a pending sandbox is known never to have started, and so has no work.
    fn has_never_run(&self, _: &Identity) -> bool {
        false
    }

    /// Whether a sandbox that is still pending takes errands already.
    async fn answers_early(&self, _: &Identity) -> bool {
        false
    }

    /// Has the shim do something in a sandbox that has a copy. A failure may also end its output with an error.
    async fn errand(&self, identity: &Identity, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error>;

    /// Ends a sandbox whose work has been copied back, and keeps its log where the provider can.
    async fn dismiss(&self, identity: &Identity) -> Result<(), Error> {
        Ok(self.errand(identity, Errand::Dismiss, None).await?.try_for_each(async |_| Ok(())).await?)
    }

    /// The sandbox's end is recorded, so others may now delete it.
    async fn release(&self, _identity: &Identity) -> Result<(), Error> {
        Ok(())
    }

    /// Removes an ended sandbox, with its logs.
    async fn remove(&self, identity: &Identity) -> Result<(), Error>;

    /// Makes and removes a profile's warm sandboxes, and says what is in the way, if anything is.
    async fn keep_warm(&self, _warming: &Warming) -> Result<Option<State>, Error> {
        Ok(None)
    }

    /// Every sandbox of this installation that belongs to a run.
    async fn list(&self) -> Result<Vec<Identity>, Error>;
}
