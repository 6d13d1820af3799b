//! Ending a refusal by hand.

use crate::harness::git::commit;
use crate::harness::*;

#[test]
fn forward_accepts_what_the_flag_refused_and_nothing_more() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({"reconcileForward": false})).path();
    let dirty = t.after("w", "git branch -m pr; touch stray");
    assert_eq!(t.repair("w", "Forward", dirty.fingerprint()).reason_of("Repaired"), "RepairRefused");

    sh(&files, "rm stray");
    let refused = t.rejudge("w");
    assert_eq!((refused.reason(), refused.reason_of("Repaired")), ("RecordedBranchMissing", "StaleFingerprint"));
    let repaired = t.repair("w", "Forward", refused.fingerprint());
    assert_eq!(
        (repaired.reason(), repaired.branch(), repaired.reason_of("Repaired")),
        ("Coherent", "pr", "RepairApplied")
    );
    assert_eq!(repaired.actions(), ["Created", "Adopted"]);
}

#[test]
fn override_records_the_branch_despite_ancestry_and_dirt() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let refused = t.after("w", &format!("{}; git checkout -qb other HEAD~; touch stray", commit("a")));
    let repaired = t.repair("w", "Override", refused.fingerprint());
    assert_eq!((repaired.reason(), repaired.branch()), ("Coherent", "other"));
    assert!(repaired.text("/status/history/1/reason").contains("Override: a test"));
    t.run("w", "test -e stray; git cat-file -e coppice/w:a");

    for script in ["git checkout -q --detach", "git checkout -qb main"] {
        let fingerprint = t.get(WORKSPACE, "w")["status"]["fingerprint"].clone();
        t.run_with("w", script, json!({"acceptFingerprint": fingerprint.as_str().unwrap_or_default()}));
        let refused = t.repair("w", "Override", t.get(WORKSPACE, "w").fingerprint());
        assert_eq!((refused.branch(), refused.reason_of("Repaired")), ("other", "RepairRefused"), "{script}");
    }
}

#[test]
fn restore_rescues_everything_and_a_spent_repair_never_acts_again() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    let tip = t.after("w", &commit("kept")).head().to_owned();
    let refused = t.after("w", "git checkout -q --detach; echo unsaved > file");
    let restored = t.repair("w", "Restore", refused.fingerprint());
    assert_eq!((restored.reason(), restored.head()), ("Coherent", &*tip));
    assert_eq!(restored.actions(), ["Created", "Rescued", "Restored"]);
    assert_eq!(sh(&restored.path(), "git status --porcelain; cat kept"), "kept");
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");

    let again = t.offline("w", "git checkout -q --detach; echo unsaved > file");
    assert_eq!((again.reason(), again.actions().len()), ("WorktreeDirty", 3));
    assert_ne!(again.fingerprint(), refused.fingerprint());
    assert_eq!(t.repair("w", "Restore", again.fingerprint()).reason(), "Coherent");
    assert_eq!(t.rescues().len(), 2);
}

#[test]
fn a_stale_fingerprint_does_nothing_and_says_so() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    let earlier = t.after("w", "git checkout -q --detach");
    t.offline("w", &commit("later"));
    let answer = t.repair("w", "Restore", earlier.fingerprint());
    assert_eq!((answer.reason(), answer.reason_of("Repaired")), ("DetachedHead", "StaleFingerprint"));
    assert!(answer.path().join("later").exists() && t.rescues().is_empty());
    t.patch(WORKSPACE, "w", json!({"repair": null}));
    t.wait(WORKSPACE, "w", |workspace| workspace.condition("Repaired").is_none());
}

#[test]
fn a_workspace_that_git2_cannot_read_is_restored_and_deleted() {
    let t = Fixture::new();
    for (name, ruin, keeps_commit) in [
        ("config", "echo '[broken' >> ../coppice/git/config", true),
        ("unlinked", "rm .git", true),
        ("gone", "rm -rf ../coppice/git", false),
    ] {
        t.workspace(name, json!({}));
        t.run(name, &commit("work"));
        let script = format!("echo unsaved > file; {ruin}");
        let restored = t.repair(name, "Restore", t.after(name, &script).fingerprint());
        assert_eq!((restored.reason(), restored.path().join("work").exists()), ("Coherent", keeps_commit), "{name}");
        t.run(name, &script);
        t.delete(WORKSPACE, name);
    }
    let rescues = t.rescues();
    assert_eq!(rescues.len(), 6);
    for rescue in &rescues {
        assert_eq!(
            sh(&t.export(rescue, t.dir.path()), "git status >/dev/null; cat file README"),
            "unsaved\none",
            "{rescue}"
        );
    }
}

#[test]
fn restore_ends_a_pin_to_another_branch() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let mine = t.after("w", &commit("mine")).head().to_owned();
    t.patch(WORKSPACE, "w", json!({"existingBranch": "feature"}));
    let refused = t.wait_for(WORKSPACE, "w", "ExistingBranchMismatch");
    assert_eq!(t.repair("w", "Restore", refused.fingerprint()).reason_of("Repaired"), "RepairRefused");
    let theirs = t.remote.push("feature", "theirs");
    let restored = t.rejudge("w");
    assert_eq!((restored.reason(), restored.branch(), restored.head()), ("Coherent", "feature", &*theirs));
    assert_eq!(sh(&t.export_rescue(), "git rev-parse coppice/w"), mine);
}

#[test]
fn accept_fingerprint_runs_despite_exactly_one_refusal() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let refused = t.after("w", "git branch -m pr; touch stray");
    t.apply_intent("older", "w", "test -z \"$(git status --porcelain)\"", json!({"acceptFingerprint": "another"}));
    t.wait_for(INTENT, "older", "WorkspaceValidationFailed");
    t.run_with("w", "git add stray; git commit -qm mend", json!({"acceptFingerprint": refused.fingerprint()}));
    assert_eq!(t.finished("older").reason(), "Completed");
    assert_eq!(t.get(WORKSPACE, "w").actions(), ["Created", "Accepted", "Adopted"]);
}
