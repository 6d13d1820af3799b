//! Times Coppice beside its peer in one run, and checks every result. An argument picks measures by name.

#[path = "../../tests/harness/mod.rs"]
mod harness;

mod rig;
mod workspaces;

use std::path::{Path, PathBuf};
use std::process::Command;

/// A repository to measure on.
pub struct Corpus {
    pub name: String,
    pub path: PathBuf,
    pub rounds: usize,
}

fn corpus(name: &str, rounds: usize) -> Corpus {
    let mut script = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("hack/corpus"));
    Corpus { name: name.into(), path: harness::stdout(script.arg(name).output().unwrap()).into(), rounds }
}

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let chosen = |name: &str| filters.iter().all(|filter| name.contains(filter));
    let own = std::env::var("REPO").ok().filter(|path| !path.is_empty());
    let corpora = match &own {
        Some(path) => vec![Corpus { name: "own".into(), path: Path::new(path).canonicalize().unwrap(), rounds: 7 }],
        None => vec![corpus("go", 9), corpus("linux", 5)],
    };
    let measures: [(&str, fn(&Corpus)); 1] = [("cold", workspaces::cold)];

    rig::print_header();
    for corpus in &corpora {
        for (name, measure) in measures {
            if chosen(&format!("{name}/{}", corpus.name)) {
                measure(corpus);
            }
        }
    }
}
