//! Every reason that a condition can carry.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a reason means for `Ready`, `Reconciling` and `Stalled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posture {
    Ready,
    /// Coppice is working, or waiting for something that needs nobody.
    Reconciling,
    /// A person must act.
    Stalled,
}

macro_rules! reasons {
    ($($posture:ident: $($reason:ident),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Reason { $($($reason),+),+ }

        impl Reason {
            pub const ALL: &[Self] = &[$($(Self::$reason),+),+];

            pub fn posture(self) -> Posture {
                match self { $($(Self::$reason)|+ => Posture::$posture),+ }
            }

            pub fn as_str(self) -> &'static str {
                match self { $($(Self::$reason => stringify!($reason)),+),+ }
            }
        }
    };
}

reasons! {
    // Any kind.
    Reconciling: Deleting, StorageFailed, KeeperUnavailable;
    Stalled: InvalidObject;

    // Repositories and profiles.
    Ready: Synced, Available;
    Reconciling: Fetching, FetchFailed, WorkspacesRemain, ClaimUnbound, SecretNotFound, RemoteTimedOut,
        FetchInterrupted;
    Stalled: RepositoryEmpty, UnsupportedUrl, ResizeRefused, SecretInvalid, AuthenticationFailed, TokenRejected,
        HostKeyUnknown, CertificateUntrusted;

    // Creating a workspace.
    Reconciling: RepositoryNotFound, RepositoryDeleting, LfsFetchFailed, SubmoduleFetchFailed;
    Stalled: DiskPressure, BaseRefNotFound, ExistingBranchNotFound, SlotLost, CheckoutRefused;

    // The branch table.
    Ready: Coherent;
    Reconciling: InspectionFailed;
    Stalled: WorktreeNotRegistered, ExistingBranchMismatch, BranchUnresolved, OperationInProgress, WorktreeDirty,
        DetachedHead, BranchDiverged, RecordedBranchMissing, BranchMismatch, BranchProtected, BranchBusy;

    // Repair and push.
    Ready: RepairApplied, UpToDate, NothingToPush;
    Reconciling: PushFailed;
    Stalled: StaleFingerprint, RepairRefused, PushRejected, RemoteBranchNotOwned, RemoteBranchMoved;

    // Sessions and backups.
    Ready: Saved;
    Reconciling: Importing, BackupPending, StoreUnavailable, Recovering, SessionNotFound, SessionNotReady;
    Stalled: IdentityMismatch, SessionLost, BackupUnreadable, BackupAhead, CheckpointRefused;

    // An intent on its way to a sandbox.
    Ready: Running;
    Reconciling: WorkspaceNotFound, WorkspaceNotReady, WorkspaceBusy, WorkspaceValidationFailed, Creating,
        AwaitingSettlement, ProviderUnavailable, WaitingForCapacity, Stopping, Finishing, ProfileNotFound, ProfileNotReady;
    Stalled: RetryBudgetExhausted, CreationUnresolved, NodeUnreachable, ImagePullFailed, SandboxMisconfigured;

    // A sandbox with a copy.
    Reconciling: CopyInFailed, CopyBackFailed;

    // How a run ended.
    Ready: Completed;
    Stalled: CommandFailed, CommandNotFound, TimedOut, SetupFailed, Cancelled, WorkspaceDeleted, SandboxLost,
        OutOfMemory, Evicted;
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
