//! One workspace at a time: creation, verdicts and deletion.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::rig::{Rig, Samples, Watch, flush, print_row, time_git};
use crate::{Corpus, ROUNDS};

const PEER: &str = "`git fetch` + `git worktree add`";

/// A clone, used as someone without Coppice would.
struct Peer(PathBuf);

impl Peer {
    fn clone_into(dir: &Path, url: &str) -> Self {
        time_git(dir, &["clone", "--quiet", "--no-checkout", url, "peer"]);
        time_git(&dir.join("peer"), &["config", "filter.lfs.process", "git-lfs filter-process"]);
        Self(dir.join("peer"))
    }

    fn add(&self, name: &str) -> (Duration, PathBuf) {
        let path = self.0.with_file_name(name);
        let add = ["worktree", "add", "--quiet", "-b", name, path.to_str().unwrap(), "origin/HEAD"];
        let mut time = time_git(&self.0, &["fetch", "--quiet"]) + time_git(&self.0, &add);
        if path.join(".gitmodules").exists() {
            time += time_git(
                &path,
                &["-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--recursive"],
            );
        }
        (time, path)
    }
}

fn assert_same_files(ours: &Path, theirs: &Path) {
    let modes = r"find . -name .git -prune -o -printf '%p %y %m %l\n' | sort | sha1sum";
    assert_eq!(sh(ours, modes), sh(theirs, modes));
    sh(ours, &format!("diff -r --no-dereference -x .git . '{}'", theirs.display()));
}

/// From the request for a new verdict until the watch shows it.
fn time_verdict(rig: &Rig, name: &str) -> (Duration, Object) {
    let (token, start) = (fastrand::u64(..).to_string(), Instant::now());
    rig.namespace
        .try_patch(WORKSPACE, name, json!({"metadata": {"annotations": {"coppice.dev/reconcile": token}}}))
        .unwrap();
    let (seen, workspace) =
        rig.workspaces.until(|workspace, _| workspace.text("/status/lastHandledReconcile") == token);
    (seen - start, workspace)
}

/// With default settings. Each batch takes the whole pool, one workspace straight after the other.
pub fn warm(corpus: &Corpus) {
    let rig = Rig::start(json!({"url": corpus.url}));
    let peer = Peer::clone_into(rig.dir.path(), &corpus.url);
    let (mut create, mut add) = (Samples::default(), Samples::default());
    let reference = peer.add("reference").1;
    rig.wait_for_spares(4);
    rig.wait_until_quiet();
    for batch in 0..if corpus.name == "go" { 25 } else { 3 } {
        rig.wait_for_spares(4);
        if batch < ROUNDS {
            flush();
            add.0.push(peer.add(&format!("w{batch}")).0);
        }
        flush();
        let made = [0, 1, 2, 3].map(|index| rig.create(&format!("w{batch}-{index}")));
        create.0.extend(made.iter().map(|(time, _)| time));
        assert_same_files(&made[batch % 4].1.path(), &reference);
        assert!(made.iter().all(|(_, workspace)| sh(&workspace.path(), "git status --porcelain").is_empty()));
    }
    print_row(&format!("Warm workspace, create to Ready ({})", corpus.name), create.median(), PEER, add.median());
    if create.0.len() >= 100 {
        print_row(&format!("The same, 99th percentile ({})", corpus.name), create.percentile(99), PEER, add.median());
    }
}

/// From the repository's creation until it is Ready.
pub fn first_clone(corpus: &Corpus) {
    let rig = Rig::start(json!({"url": corpus.url, "warm": 0}));
    let repositories = Watch::start(&rig.namespace, REPOSITORY);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    rig.wait_for_spares(0);
    for round in 0..3 {
        let name = format!("r{round}");
        flush();
        theirs.0.push(time_git(rig.dir.path(), &["clone", "--quiet", "--mirror", &corpus.url, &name]));
        flush();
        let start = Instant::now();
        rig.namespace.apply(REPOSITORY, &name, json!({"url": corpus.url, "warm": 0}));
        ours.0.push(repositories.until(|repository, _| repository.name() == name && repository.is("Ready")).0 - start);
        let (volume, refs) = (rig.volume().join(format!("../../{name}/0")), "git for-each-ref refs/heads refs/tags");
        assert_eq!(sh(&volume.join("mirror"), refs), sh(&rig.dir.path().join(&name), refs));
        until("the pristine worktree is there", || volume.join("pool/pristine/spare.json").exists());
    }
    print_row(&format!("First clone ({})", corpus.name), ours.median(), "`git clone --mirror`", theirs.median());
}

pub fn cold(corpus: &Corpus) {
    let rig = Rig::start(json!({"url": corpus.url, "warm": 0}));
    let peer = Peer::clone_into(rig.dir.path(), &corpus.url);
    rig.wait_for_spares(0);
    // Or the making of the bale would slow the peer.
    rig.wait_until_quiet();
    let [mut first_status, mut their_first_status] = <[Samples; 2]>::default();
    let [mut create, mut add, mut verdict, mut adopt, mut status, mut delete, mut remove] = <[Samples; 7]>::default();

    let mut made = Vec::new();
    for round in 0..ROUNDS {
        let name = format!("w{round}");
        flush();
        let (time, theirs) = peer.add(&name);
        add.0.push(time);
        flush();
        let (time, workspace) = rig.create(&name);
        create.0.push(time);
        first_status.0.push(time_git(&workspace.path(), &["status", "--porcelain"]));
        their_first_status.0.push(time_git(&theirs, &["status", "--porcelain"]));
        assert_same_files(&workspace.path(), &theirs);
        made.push((name, workspace.path(), theirs));
    }

    flush();
    for (turn, (name, ours, theirs)) in made.iter().cycle().take(12).enumerate() {
        // An earlier status may have left files for the next to read again, which would flatter Coppice.
        time_git(theirs, &["status", "--porcelain"]);
        status.0.push(time_git(theirs, &["status", "--porcelain"]));
        verdict.0.push(time_verdict(&rig, name).0);
        assert_eq!(sh(ours, &format!("git status --porcelain; git branch -m renamed/{turn}")), "");
        let (time, workspace) = time_verdict(&rig, name);
        assert!(workspace.is("Ready") && workspace.branch() == format!("renamed/{turn}"), "{workspace:?}");
        adopt.0.push(time);
    }

    for (name, ours, theirs) in made.iter().take(3) {
        flush();
        remove.0.push(time_git(&peer.0, &["worktree", "remove", "--force", theirs.to_str().unwrap()]));
        flush();
        let start = Instant::now();
        rig.namespace.start_deleting(WORKSPACE, name);
        delete.0.push(rig.workspaces.until(|_, deleted| deleted).0 - start);
        assert!(!ours.exists());
        until("the space is free", || sh(&rig.volume(), "find rescues trash -mindepth 1 -maxdepth 1").is_empty());
    }

    let name = &corpus.name;
    print_row(&format!("Cold workspace, create to Ready ({name})"), create.median(), PEER, add.median());
    print_row(
        &format!("The first `git status` in it ({name})"),
        first_status.median(),
        "in git's own worktree",
        their_first_status.median(),
    );
    print_row(&format!("Verdict on the recorded branch ({name})"), verdict.median(), "`git status`", status.median());
    print_row(&format!("Verdict after a rename ({name})"), adopt.median(), "`git status`", status.median());
    print_row(
        &format!("Deletion, until the object is gone ({name})"),
        delete.median(),
        "`git worktree remove`",
        remove.median(),
    );
}
