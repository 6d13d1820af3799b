//! The only user of git2 and of the git program.
//!
//! The git program serves the mirror, and worktrees that no sandbox has touched. Everything else is read with git2,
//! which runs no hooks or filters, on threads that are confined to one slot.

mod access;
mod backup;
mod bale;
mod checkout;
mod confine;
mod copy;
mod deviation;
mod difference;
mod export;
mod facts;
mod ignore;
mod index;
mod lfs;
mod mirror;
mod patch;
mod program;
mod remote;
mod salvage;
mod submodule;
mod survey;
mod walk;
mod worktree;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use access::{Access, Credentials, HttpAuth};
pub use backup::MirrorRefs;
pub use checkout::Recipe;
pub use copy::{Footprint, Pace};
pub use deviation::Deviation;
pub use export::relink_nested;
pub use mirror::{KEPT_PREFIX, Listing, Mirror};
pub use remote::{PushOutcome, Remote};
pub use salvage::Contents;
pub use submodule::Submodule;
pub use worktree::Worktree;

use crate::api::CommitId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message())]
    Library(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The git program failed, and said this.
    #[error("{0}")]
    Program(String),
    /// A slot holds something that git itself would not have put there.
    #[error("{0}")]
    Suspect(String),
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::Io(error.into())
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Keeps git2 away from the user's and the system's configuration. Call it before any other thread starts.
#[expect(unsafe_code)]
pub fn isolate() -> Result<()> {
    for level in [git2::ConfigLevel::System, git2::ConfigLevel::XDG, git2::ConfigLevel::Global] {
        // SAFETY: no other thread uses git2 yet.
        unsafe { git2::opts::set_search_path(level, "") }?;
    }
    // SAFETY: as above. A restored volume may have another owner, and the only repository opened so is the mirror.
    Ok(unsafe { git2::opts::set_verify_owner_validation(false) }?)
}

fn oid(commit: &CommitId) -> Result<git2::Oid> {
    let format = if commit.is_sha256() { git2::ObjectFormat::Sha256 } else { git2::ObjectFormat::Sha1 };
    Ok(git2::Oid::from_str_ext(commit.as_str(), format)?)
}

fn commit_id(oid: git2::Oid) -> CommitId {
    CommitId::from_bytes(oid.as_bytes())
}

fn is_ancestor(repository: &git2::Repository, older: git2::Oid, newer: git2::Oid) -> Result<bool> {
    Ok(older == newer || repository.graph_descendant_of(newer, older)?)
}

/// Turns git2's "not found" into `None`, and nothing else.
fn found<T>(result: std::result::Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Walks a git directory, leaving out the loose objects, of which there can be very many.
fn bookkeeping(git_dir: &Path) -> impl Iterator<Item = std::result::Result<walkdir::DirEntry, walkdir::Error>> {
    let objects = git_dir.join("objects");
    let loose =
        move |entry: &walkdir::DirEntry| entry.file_name().len() == 2 && entry.path().parent() == Some(&objects);
    walkdir::WalkDir::new(git_dir).min_depth(1).into_iter().filter_entry(move |entry| !loose(entry))
}

/// Removes the lock files of git processes that are known to be gone.
fn remove_locks(git_dir: &Path) -> Result<()> {
    for entry in bookkeeping(git_dir) {
        let entry = entry?;
        if entry.file_type().is_file() && entry.path().extension().is_some_and(|extension| extension == "lock") {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// For going through this many files. They may have left the page cache, and then each thread mostly waits for the disk.
fn threads_for(files: usize) -> io::Result<rayon::ThreadPool> {
    let threads = std::thread::available_parallelism()?.get().max((files / 500).min(8));
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(io::Error::other)
}

fn path_from(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}
