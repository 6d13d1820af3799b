//! Random sequences of ordinary git commands, checked against the git program.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::git::{snapshot, try_sh};
use crate::harness::*;

/// `$n` is unique to each step, and `$b` is a prefix for this case's branches.
const COMMANDS: [&str; 26] = [
    "echo $n > README",
    "echo $n > new$n",
    "echo $n > $n.log",
    "rm -f src/main.rs",
    "git add -A",
    "git add -A; git commit -m $n",
    "echo $n > README; git commit -am $n",
    "echo $n > f$n; git add -A; git commit -m $n",
    "git commit --amend -m $n",
    "git branch -m $b-$n",
    "git branch -m $b-$n",
    "git checkout -b $b-$n",
    "git checkout -b $b-$n; echo $n > f$n; git add -A; git commit -m $n",
    "git checkout -b $b-$n HEAD~",
    "git checkout --detach",
    "git checkout --orphan $b-$n",
    "git checkout $COPPICE_BRANCH",
    "git branch -D $COPPICE_BRANCH",
    "git reset --hard HEAD~",
    "git reset --soft HEAD~",
    "git stash -u",
    "git stash pop",
    "git merge --no-edit $COPPICE_BRANCH",
    "git rebase $COPPICE_BRANCH",
    "git gc",
    "git tag -a -m $n t$n",
];

/// The table once more, from the git program's answers. Gives the reason and the recorded branch.
fn expected(dir: &Path, recorded: &str) -> (&'static str, String) {
    let holds = |test: &str| try_sh(dir, test).status.success();
    let current = sh(dir, "git branch --show-current");
    let exists = holds(&format!("git show-ref --verify refs/heads/{recorded}"));
    let reason = if !holds("git rev-parse --verify HEAD") {
        "BranchUnresolved"
    } else if current == recorded {
        "Coherent"
    } else if holds("cd \"$(git rev-parse --git-dir)\"; test -e rebase-merge -o -e MERGE_HEAD") {
        "OperationInProgress"
    } else if !sh(dir, "git --no-optional-locks status --porcelain -uall").is_empty() {
        "WorktreeDirty"
    } else if current.is_empty() {
        "DetachedHead"
    } else if exists && holds(&format!("test $(git rev-parse HEAD) = $(git rev-parse {recorded})")) {
        "Coherent"
    } else if exists && !holds(&format!("git merge-base --is-ancestor {recorded} HEAD")) {
        "BranchDiverged"
    } else {
        return ("Coherent", current);
    };
    (reason, recorded.into())
}

/// The IDs of every commit that a ref or reflog names, and of every file's content, staged or not.
const WORK: &str = "git rev-list --all --reflog; git ls-files -s | cut -d' ' -f2
    find . -path ./.git -prune -o -type f -print | git hash-object --stdin-paths";

#[test]
fn the_verdict_is_gits_and_nothing_becomes_unrecoverable() {
    let t = Fixture::new();
    let runs = prop::collection::vec(prop::collection::vec(prop::sample::select(&COMMANDS[..]), 1..5), 1..4);
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let (cases, reasons) = (std::cell::Cell::new(0), std::cell::RefCell::new(std::collections::BTreeSet::new()));
    proptest!(config, |(runs in runs)| {
        let name = format!("w{}", cases.replace(cases.get() + 1));
        let mut workspace = t.workspace(&name, json!({}));
        let (files, copy) = (workspace.path(), t.path("copy"));
        for (run, commands) in runs.iter().enumerate() {
            let steps: String = commands.iter().enumerate().map(|(step, command)| format!("n={name}{run}{step}; {command}\n")).collect();
            let script = format!(
                "set +e; b={name}\n{steps}rm -rf '{0}'; cp -a .. '{0}'; ln -sfn \"$(realpath ../coppice/mirror)\" '{0}/coppice/mirror'",
                copy.display()
            );
            t.run_with(&name, &script, json!({"acceptFingerprint": workspace.fingerprint()}));
            let (reason, branch) = expected(&copy.join("workspace"), workspace.branch());
            workspace = t.get(WORKSPACE, &name);
            prop_assert_eq!((workspace.reason(), workspace.branch()), (reason, &*branch));
            reasons.borrow_mut().insert(reason);
            prop_assert_eq!(snapshot(&files, "-"), snapshot(&copy.join("workspace"), "-"));
            if !workspace.is("Ready") {
                prop_assert_eq!(snapshot(&files.join("../coppice/git"), "-"), snapshot(&copy.join("coppice/git"), "-"));
            }
        }

        let work = sh(&files, WORK);
        t.delete(WORKSPACE, &name);
        let mut within_reach = sh(&t.volume().join("mirror"), "git rev-list --all --objects");
        for rescue in t.rescues() {
            within_reach += &sh(&t.export(&rescue, t.dir.path()), &format!("git fsck --no-progress >/dev/null; {WORK}"));
            stdout(t.coppice(&["rescues", "delete", rescue["name"].as_str().unwrap()]));
        }
        prop_assert_eq!(work.lines().find(|id| !within_reach.contains(id)), None);
    });
    assert!(reasons.borrow().len() >= 5, "the commands reach too few rows: {reasons:?}");
}
