//! Repositories of every shape give git's own checkout, and a clean status in the sandbox.

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

/// Creates a workspace, and compares it with a clone that was made with `options` and then had `then` run in it.
#[track_caller]
pub fn assert_equals_clone(t: &Fixture, name: &str, spec: Value, options: &str, then: &str) -> Object {
    let (workspace, reference) = (t.workspace(name, spec), t.path(&format!("reference-{name}")));
    let lfs = "-c filter.lfs.process='git-lfs filter-process' -c filter.lfs.required=true";
    let clone = format!(
        "git {lfs} -c protocol.file.allow=always clone -q --recurse-submodules {options} {} reference-{name}",
        t.remote.url()
    );
    sh(t.dir.path(), &format!("{clone}; cd reference-{name}; {then}"));
    let files = |dir| {
        snapshot(dir, ".git")
            .lines()
            .filter(|line| !line.contains("/.git ") && !line.ends_with("/.git"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_eq!(files(&workspace.path()), files(&reference));
    let run = t.run(name, "git status --porcelain");
    assert_eq!((&*run.log(), &run["status"]["result"]["dirty"]), ("", &json!(false)));
    workspace
}

#[test]
fn the_remote_changes_its_default_branch_is_force_pushed_and_nests_a_name() {
    let t = Fixture::new();
    t.remote.push("a", "on-a");
    let old = t.workspace("old", json!({"baseRef": "a"}));
    t.run("old", &format!("{}; git gc -q", commit("mine")));

    sh(&t.remote.bare, "git branch -qD a; git branch -m main trunk; git branch a/b trunk");
    sh(
        &t.remote.clone,
        "git checkout -q --orphan new; git commit -qm rewritten; git push -qf origin new:trunk; git tag -fam moved v1; git push -qf origin v1",
    );
    assert_equals_clone(&t, "default", json!({}), "", "true");
    assert_equals_clone(&t, "nested", json!({"baseRef": "a/b"}), "-b a/b", "true");
    assert_equals_clone(&t, "tag", json!({"baseRef": "v1"}), "-b v1", "true");
    t.wait(REPOSITORY, "app", |repository| {
        repository["status"]["defaultBranch"] == "trunk" && repository["status"]["diskUsedPercent"].is_u64()
    });

    // Enough fetches for the packs to be merged. The old workspace still borrows what no ref reaches any more.
    for round in 0..52 {
        sh(&t.remote.clone, &format!("git commit -q --allow-empty -m {round}; git push -q origin new:trunk"));
        t.run("tag", "true");
    }
    until("the packs are merged", || {
        sh(&t.volume(), "ls mirror/objects/pack/*.pack | wc -l").parse::<u32>().unwrap() < 20
    });
    t.run("old", &format!("git fsck --no-dangling; git cat-file -e {}:on-a", old.head()));
}

#[test]
fn sha256() {
    let t = Fixture::new();
    t.wait_for(REPOSITORY, "app", "Synced");
    t.delete(REPOSITORY, "app");
    until("its volume is gone", || !t.volume().exists());
    let init = "git init -q -b main --object-format=sha256";
    sh(
        &t.path("remote"),
        &format!(
            "rm -rf bare.git clone/.git; {init} --bare bare.git; cd clone; {init}; git add .; git commit -qm first; git remote add origin ../bare.git; git push -qu origin main"
        ),
    );
    t.apply_repository(json!({}));
    assert_eq!(assert_equals_clone(&t, "w", json!({"push": "AfterRun"}), "", "true").head().len(), 64);
    let renamed = t.after("w", &format!("git branch -m pr; {}", commit("work")));
    assert_eq!(t.remote.tip("pr").unwrap(), renamed.head());
    t.run("w", "echo unsaved > file");
    t.delete(WORKSPACE, "w");
    assert_eq!(sh(&t.export_rescue(), "git status --porcelain; cat work"), "?? file\nwork");
}

#[test]
fn sparse_paths_of_the_repository_or_of_one_workspace() {
    let t = Fixture::new();
    sh(
        &t.remote.clone,
        "for dir in a/b/c a/d 'e f' .github; do mkdir -p \"$dir\"; touch \"$dir/file\" \"$dir/../beside\"; done; git add .; git commit -qm dirs; git push -q",
    );
    t.apply_repository(json!({"sparse": ["a/b/", "a/b/c", ".github"], "warm": 1}));
    t.wait_for(REPOSITORY, "app", "Synced");
    until("a sparse spare is ready", || sh(&t.volume(), "grep -sl github pool/*/spare.json | wc -l") == "2");
    t.remote.push("main", "src/later");
    assert_equals_clone(&t, "warm", json!({}), "", "git sparse-checkout set a/b .github");
    assert_equals_clone(&t, "own", json!({"sparse": ["e f"]}), "", "git sparse-checkout set 'e f'");
    assert_eq!(
        t.after(
            "own",
            &format!("git sparse-checkout add src; test -f src/later; git branch -m pr; {}", commit("work"))
        )
        .branch(),
        "pr"
    );
    t.delete(WORKSPACE, "warm");
    assert!(t.rescues().is_empty());
    for bad in ["../x", "/x", "a/../b", "a/*", "a//b", ""] {
        t.try_patch(REPOSITORY, "app", json!({"spec": {"sparse": [bad]}})).unwrap_err();
    }
}

#[test]
fn an_index_that_cannot_be_read_says_so_and_restore_ends_it() {
    let t = Fixture::new();
    sh(&t.remote.clone, "mkdir other; touch other/file; git add .; git commit -qm other; git push -q");
    for (name, script, says) in [
        ("split", "git update-index --split-index", "split"),
        ("sparse", "git sparse-checkout set --sparse-index src", "sparse"),
    ] {
        t.workspace(name, json!({}));
        let refused = t.after(name, &format!("git branch -m pr-{name}; {script}"));
        assert!(
            refused.reason() == "InspectionFailed" && refused.message().contains(&format!("index is {says}")),
            "{refused:?}"
        );
        assert_eq!(t.repair(name, "Restore", refused.fingerprint()).reason(), "Coherent");
    }
    t.workspace("v4", json!({}));
    assert_eq!(t.after("v4", "git branch -m pr; git update-index --index-version 4").branch(), "pr");
}

#[test]
fn a_tree_that_leads_outside_the_worktree_or_into_git_is_refused() {
    let t = Fixture::new();
    t.workspace("follower", json!({}));
    for (index, name) in ["..", ".git", ".GIT"].iter().enumerate() {
        let tree = format!(r"(git ls-tree v1; printf '040000 tree %s\t{name}\n' $(git rev-parse v1:src)) | git mktree");
        sh(&t.remote.bare, &format!("git update-ref refs/heads/main $(git commit-tree -p main -m bad $({tree}))"));
        t.apply_workspace(&format!("w{index}"), json!({}));
        t.wait_for(WORKSPACE, &format!("w{index}"), "CheckoutRefused");
        assert_eq!(t.after("follower", "true").actions(), ["Created"]);
    }
    assert_eq!(sh(&t.volume(), "find slots -name main.rs | wc -l"), "1");
}

#[test]
fn a_shallow_remote() {
    let mut t = Fixture::stopped();
    t.remote.push("main", "second");
    sh(t.dir.path(), &format!("git clone -q --bare --depth 1 {} shallow.git", t.remote.url()));
    t.start();
    t.apply_repository(json!({"url": format!("file://{}", t.path("shallow.git").display())}));
    t.workspace("w", json!({}));
    let renamed =
        t.after("w", &format!("git checkout -qb pr; {}; test $(git rev-list --count HEAD) = 2", commit("work")));
    t.delete(WORKSPACE, "w");
    assert_eq!(t.workspace("again", json!({"existingBranch": "pr"})).head(), renamed.head());
}
