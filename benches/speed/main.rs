//! Times Coppice beside its peer in one run, and checks every result. An argument picks measures by name.

#[path = "../../tests/harness/mod.rs"]
mod harness;

mod copies;
mod fleet;
mod pods;
mod reading;
mod rig;
mod storage;
mod workspaces;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// With fewer, two slow samples would make the median.
pub const ROUNDS: usize = 5;

/// A repository to measure on.
pub struct Corpus {
    pub name: String,
    pub path: PathBuf,
    pub url: String,
}

/// `far` is `go` over HTTP, with each reply 50 ms late. `own` is the repository in `REPO`.
fn corpus(name: &str) -> Corpus {
    let mut script = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("hack/corpus"));
    let path = match name {
        "own" => Path::new(&std::env::var("REPO").unwrap()).canonicalize().unwrap(),
        _ => harness::stdout(script.arg(name.replace("far", "go")).output().unwrap()).into(),
    };
    let url = match name {
        "far" => harness::http::serve(path.parent().unwrap(), "127.0.0.1", Duration::from_millis(50)) + "/go.git",
        _ => format!("file://{}", path.display()),
    };
    Corpus { name: name.into(), path, url }
}

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let own = std::env::var("REPO").is_ok_and(|path| !path.is_empty());

    rig::print_header();
    if std::env::var_os("COPPICE_E2E").is_some() {
        return pods::first_output(&corpus(if own { "own" } else { "go" }));
    }
    for name in if own { &["own"][..] } else { &["go", "linux", "history", "far", "lfs", "submodule"] } {
        if chosen(&format!("warm/{name}")) {
            workspaces::warm(&corpus(name));
        }
        if chosen(&format!("clone/{name}")) && ["own", "go", "history"].contains(name) {
            workspaces::first_clone(&corpus(name));
        }
        if chosen(&format!("cold/{name}")) {
            workspaces::cold(&corpus(name));
        }
        if chosen(&format!("copy/{name}")) && ["own", "go", "history"].contains(name) {
            copies::local(&corpus(name));
        }
        if chosen(&format!("backup/{name}")) && ["own", "go", "linux"].contains(name) {
            storage::backup(&corpus(name));
        }
    }
    for (name, measure) in
        [("burst", fleet::burst as fn()), ("idle", fleet::idle), ("sessions", || storage::sessions(&corpus("go")))]
    {
        if !own && chosen(name) {
            measure();
        }
    }
}
