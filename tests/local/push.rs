//! The keeper's pushes, against a real remote.

use crate::harness::git::commit;
use crate::harness::*;

fn pushing() -> Fixture {
    let t = Fixture::new();
    t.workspace("w", json!({"branchTemplate": "feat", "push": "AfterRun"}));
    t
}

fn hook(t: &Fixture, name: &str, script: &str) {
    let path = t.remote.bare.join("hooks").join(name);
    std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    sh(t.dir.path(), &format!("chmod +x '{}'", path.display()));
}

#[test]
fn a_branch_is_created_and_follows_amends_and_renames() {
    let t = pushing();
    assert_eq!((t.after("w", "true").reason_of("Pushed"), t.remote.tip("feat")), ("NothingToPush", None));
    for script in [&*commit("a"), "git commit -q --amend -m better"] {
        let run = t.run("w", script);
        assert_eq!(t.remote.tip("feat").unwrap(), run.text("/status/result/head"));
        assert_eq!(run["status"]["result"]["pushedCommit"], run["status"]["result"]["head"]);
    }
    let before = t.remote.tip("feat");
    let renamed = t.after("w", &format!("git branch -m pr/feat; {}", commit("b")));
    assert_eq!((t.remote.tip("pr/feat").unwrap(), t.remote.tip("feat")), (renamed.head().into(), before));
    assert!(renamed.is("Pushed"));
    assert_eq!(renamed.actions(), ["Created", "Pushed", "Pushed", "Adopted", "Pushed"]);
}

#[test]
fn nothing_is_pushed_by_default() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    assert!(t.after("w", &commit("a")).condition("Pushed").is_none());
    assert_eq!(t.remote.tip("coppice/w"), None);
}

#[test]
fn a_name_that_someone_else_created_meanwhile_is_left_alone() {
    let t = pushing();
    t.run("w", "true");
    // Even where a fast-forward would be possible.
    sh(&t.remote.bare, "git branch feat main");
    let run = t.run("w", &commit("a"));
    assert!(run["status"]["result"]["pushedCommit"].is_null());
    assert_eq!(
        (t.get(WORKSPACE, "w").reason_of("Pushed"), t.remote.tip("feat")),
        ("RemoteBranchNotOwned", t.remote.tip("main"))
    );
}

#[test]
fn someone_elses_commit_on_our_branch_is_never_overwritten() {
    let t = pushing();
    t.run("w", &commit("a"));
    let theirs = t.remote.push("feat", "theirs");
    assert_eq!(t.after("w", "git commit -q --amend -m mine").reason_of("Pushed"), "RemoteBranchMoved");
    assert_eq!(t.remote.tip("feat"), Some(theirs));
    let merged = t.after("w", "git fetch -q; git merge -q --no-edit origin/feat");
    assert_eq!(t.remote.tip("feat").unwrap(), merged.head());
}

#[test]
fn a_pinned_branch_only_fast_forwards() {
    let t = Fixture::new();
    t.remote.push("feat", "theirs");
    t.workspace("w", json!({"existingBranch": "feat", "push": "AfterRun"}));
    let pushed = t.after("w", &commit("a"));
    assert_eq!(t.after("w", "git commit -q --amend -m better").reason_of("Pushed"), "RemoteBranchMoved");
    assert_eq!(t.remote.tip("feat").unwrap(), pushed.head());
}

#[test]
fn a_protected_branch_is_never_pushed() {
    let t = Fixture::new();
    t.apply_repository(json!({"protectedBranches": ["release/*"]}));
    let before = t.remote.tip("main");
    for (name, spec) in [
        ("a", json!({"existingBranch": "main", "push": "AfterRun"})),
        ("b", json!({"branchTemplate": "release/2", "push": "AfterRun"})),
    ] {
        t.workspace(name, spec);
        assert_eq!(t.after(name, &commit("work")).reason_of("Pushed"), "BranchProtected");
    }
    assert_eq!((t.remote.tip("main"), t.remote.tip("release/2")), (before, None));
}

#[test]
fn a_rejecting_hook_is_quoted_and_the_push_can_be_asked_for_again() {
    let t = pushing();
    hook(&t, "pre-receive", r"printf 'sign your \033[31mcommits\n'; exit 1");
    let workspace = t.after("w", &commit("a"));
    let pushed = workspace.condition("Pushed").unwrap();
    assert!(
        pushed["reason"] == "PushRejected" && pushed["message"].as_str().unwrap().contains("sign your"),
        "{pushed}"
    );
    assert!(workspace.is("Ready"));
    hook(&t, "pre-receive", "true");
    assert!(t.rejudge("w").is("Pushed"));
}

#[test]
fn a_remote_that_is_away_is_tried_again() {
    let t = pushing();
    t.wait_for(REPOSITORY, "app", "Synced");
    std::fs::rename(&t.remote.bare, t.path("away")).unwrap();
    let workspace = t.after("w", &commit("a"));
    assert_eq!(workspace.reason_of("Pushed"), "PushFailed");
    std::fs::rename(t.path("away"), &t.remote.bare).unwrap();
    t.wait(WORKSPACE, "w", |workspace| workspace.is("Pushed"));
    assert_eq!(t.remote.tip("feat").unwrap(), workspace.head());
}

#[test]
fn a_crash_between_push_and_record_leaves_the_branch_ours() {
    let mut t = pushing();
    hook(&t, "post-receive", &t.gate("go"));
    t.apply_intent("run", "w", &commit("a"), json!({}));
    until("the push has landed", || t.remote.tip("feat").is_some());
    t.kill();
    t.open_gate("go");
    t.start();
    assert_eq!(t.finished("run").text("/status/result/pushedCommit"), t.remote.tip("feat").unwrap());
    let amended = t.after("w", "git commit -q --amend -m better");
    assert_eq!(t.remote.tip("feat").unwrap(), amended.head());
    assert_eq!(amended.actions(), ["Created", "Pushed", "Pushed"]);
}

#[test]
fn a_merged_and_deleted_branch_does_not_come_back() {
    let t = pushing();
    t.run("w", &commit("a"));
    sh(&t.remote.bare, "git branch -f main feat; git branch -qD feat");
    assert_eq!((t.after("w", "true").reason_of("Pushed"), t.remote.tip("feat")), ("NothingToPush", None));

    t.remote.push("theirs", "f");
    t.workspace("pinned", json!({"existingBranch": "theirs", "push": "AfterRun"}));
    sh(&t.remote.bare, "git branch -qD theirs");
    assert_eq!((t.after("pinned", "true").reason_of("Pushed"), t.remote.tip("theirs")), ("NothingToPush", None));
}

#[test]
fn a_request_to_push_again_outlasts_a_pass_that_cannot_serve_it() {
    let t = pushing();
    hook(&t, "pre-receive", "exit 1");
    assert_eq!(t.after("w", &commit("a")).reason_of("Pushed"), "PushRejected");
    let hold = t.list(LEASE).into_iter().find(|lease| lease["spec"]["holderIdentity"] == "w").unwrap();
    let keep_on = |shard| {
        t.try_patch(LEASE, hold.name(), json!({"metadata": {"annotations": {"coppice.dev/shard": shard}}})).unwrap()
    };
    keep_on("1");
    t.wait_for(WORKSPACE, "w", "BranchBusy");
    hook(&t, "pre-receive", "true");
    assert!(!t.rejudge("w").is("Pushed"));
    keep_on("0");
    t.wait(WORKSPACE, "w", |workspace| workspace.is("Pushed"));
}
