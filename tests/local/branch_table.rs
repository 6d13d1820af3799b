//! Every row of the branch table, in states that real git commands made.

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

const LOOSE_REF: &str = "../coppice/git/refs/heads/$recorded";

/// Runs each script in a workspace of its own, and expects a refusal that changes nothing on disk.
#[track_caller]
fn refuses(reason: &str, spec: &Value, scripts: &[&str]) {
    let t = Fixture::new();
    t.apply_repository(json!({"protectedBranches": ["release/*"]}));
    for (index, script) in scripts.iter().enumerate() {
        let name = format!("w{index}");
        let slot = t.workspace(&name, spec.clone()).path().join("..");
        let copy = t.path(&name);
        // Not the whole slot, whose record the keeper may be replacing just then.
        let save = format!("mkdir '{0}'; cd ..; cp -a --parents $(ls -d workspace coppice/git) '{0}'", copy.display());
        t.run(&name, &format!("recorded=$COPPICE_BRANCH; {script}; {save}"));
        let refused = t.rejudge(&name);
        assert_eq!(
            (refused.reason(), refused.branch()),
            (reason, &*format!("coppice/{name}")),
            "{script}: {refused:?}"
        );
        assert!(!refused.fingerprint().is_empty() && refused.actions() == ["Created"], "{script}: {refused:?}");
        for part in ["workspace", "coppice/git"].into_iter().filter(|part| copy.join(part).exists()) {
            assert_eq!(snapshot(&slot.join(part), "-"), snapshot(&copy.join(part), "-"), "{script}");
        }
    }
    t.apply_intent("next", "w0", "true", json!({}));
    assert!(t.wait_for(INTENT, "next", "WorkspaceValidationFailed").message().contains(reason));
}

#[test]
fn row_1_unregistered() {
    let renamed = "git branch -m other; rm -r ../coppice/git/worktrees/workspace";
    let scripts = [
        "rm .git",
        "rm .git; git init -q",
        "echo 'gitdir: /tmp' > .git",
        "mv .git x; ln -s x .git",
        "rm -r ../coppice/git",
        renamed,
    ];
    refuses("WorktreeNotRegistered", &json!({}), &scripts);
}

#[test]
fn row_2_unreadable_is_never_missing_or_clean() {
    let leave = format!("git checkout -qb other; {}; ref={LOOSE_REF}", commit("a"));
    let packed = "git pack-refs --all; git branch -f other-loose; git symbolic-ref HEAD refs/heads/other-loose";
    refuses(
        "InspectionFailed",
        &json!({}),
        &[
            &format!("{leave}; echo garbage > $ref"),
            &format!("{leave}; : > $ref"),
            &format!("{leave}; echo {} > $ref", "1".repeat(40)),
            &format!("{leave}; rm $ref; ln -s nowhere $ref"),
            &format!("{leave}; {packed}; sed -i \"s|.*$recorded|damaged line|\" ../coppice/git/packed-refs"),
            &format!("{leave}; echo garbage > ../coppice/git/worktrees/workspace/index"),
            &format!("{leave}; git update-index --split-index"),
            "echo garbage > ../coppice/git/worktrees/workspace/HEAD",
            "echo '[broken' >> ../coppice/git/config",
        ],
    );
}

#[test]
fn row_3_a_pinned_branch_is_never_exchanged() {
    let t = Fixture::new();
    t.remote.push("feature", "f");
    t.workspace("w", json!({"existingBranch": "feature"}));
    let refused = t.after("w", "git branch -m renamed");
    assert_eq!((refused.reason(), refused.branch()), ("ExistingBranchMismatch", "feature"));
    assert_eq!(t.repair("w", "Override", refused.fingerprint()).reason_of("Repaired"), "RepairRefused");

    t.workspace("other", json!({}));
    t.patch(WORKSPACE, "other", json!({"existingBranch": "elsewhere"}));
    t.wait_for(WORKSPACE, "other", "ExistingBranchMismatch");
}

#[test]
fn row_4_a_name_that_does_not_resolve_is_never_recorded() {
    let ghost = "git symbolic-ref HEAD refs/heads/ghost; git update-ref -d refs/heads/$recorded";
    refuses("BranchUnresolved", &json!({}), &["git checkout -q --orphan fresh", "git update-ref -d HEAD", ghost]);
}

#[test]
fn row_5_the_recorded_branch_may_be_dirty_or_rewritten() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    for script in [
        "git commit -q --amend -m new",
        "echo x >> README; touch new",
        "git update-index --split-index",
        "git pack-refs --all",
    ] {
        assert_eq!(t.after("w", script).reason(), "Coherent", "{script}");
    }
}

#[test]
fn row_6_operation_in_progress() {
    let fork = "git checkout -qb a; echo a > README; git commit -qam a; git checkout -qb b HEAD~; echo b > README; git commit -qam b";
    let scripts = ["rebase a", "rebase --apply a", "merge a", "cherry-pick a", "revert a", "bisect start"];
    let scripts = scripts.map(|operation| format!("{fork}; git {operation} >/dev/null 2>&1 || true"));
    refuses("OperationInProgress", &json!({}), &scripts.each_ref().map(String::as_str));
}

#[test]
fn row_7_dirt_of_every_kind() {
    let scripts = [
        "echo x >> README",
        "touch new",
        "mkdir -p a/b; touch a/b/new",
        "rm README",
        "rm -r src; ln -s /etc src",
        "ln -sfn run.sh link",
        "echo x >> README; git add README; git show HEAD:README > README",
        "git rm -q --cached README",
        "git update-index --assume-unchanged README; echo x >> README",
        "git update-index --skip-worktree README; echo x >> README",
        "touch secret; echo secret >> ../coppice/git/info/exclude",
        "touch secret; git config status.showUntrackedFiles no",
        "mkdir hide; echo '*' > hide/.gitignore; touch hide/secret",
        "git config core.fileMode false; chmod +x README",
        "git config core.autocrlf true; sed -i 's/$/\\r/' README; git add README",
        "git config filter.f.clean 'head -n 1'; echo 'README filter=f' > ../coppice/git/info/attributes; echo x >> README; git add README",
        "cp -p README ../coppice/state/time; echo two > README; touch -r ../coppice/state/time README",
        "git init -q nested",
    ];
    refuses(
        "WorktreeDirty",
        &json!({}),
        &scripts.map(|script| format!("git branch -m other; {script}")).each_ref().map(String::as_str),
    );
}

#[test]
fn row_8_detached_head() {
    refuses("DetachedHead", &json!({}), &["git checkout -q --detach", "git checkout -q v1; git branch -qD $recorded"]);
}

#[test]
fn row_9_the_same_commit_goes_back_to_the_recorded_branch() {
    let t = Fixture::new();
    t.workspace("w", json!({"reconcileForward": false}));
    let workspace = t.after("w", "git checkout -qb twin");
    assert_eq!((workspace.reason(), workspace.actions()), ("Coherent", vec!["Created", "CheckedOut"]));
    assert_eq!(
        sh(&workspace.path(), "git branch --show-current; git status --porcelain; git branch --list twin"),
        "coppice/w\n  twin"
    );
    assert_eq!(workspace["status"]["branchOwned"], true);
}

#[test]
fn row_10_diverged() {
    let behind = format!("{}; git checkout -qb other HEAD~", commit("a"));
    refuses("BranchDiverged", &json!({}), &[&behind, &format!("{behind}; {}", commit("b"))]);
}

#[test]
fn row_11_the_flag_is_off() {
    let off = json!({"reconcileForward": false});
    refuses("RecordedBranchMissing", &off, &["git branch -m other"]);
    refuses("BranchMismatch", &off, &[&format!("git checkout -qb other; {}", commit("a"))]);
}

#[test]
fn row_12_protected_or_held() {
    refuses("BranchProtected", &json!({}), &["git branch -m main", "git branch -m release/1/x"]);

    let t = Fixture::new();
    t.workspace("holder", json!({"branchTemplate": "taken"}));
    t.workspace("w", json!({}));
    let refused = t.after("w", "git branch -m taken");
    assert!(refused.reason() == "BranchBusy" && refused.message().contains("holder"), "{refused:?}");
    t.delete(WORKSPACE, "holder");
    assert_eq!(t.wait_for(WORKSPACE, "w", "Coherent").branch(), "taken");
}

#[test]
fn row_13_adoption_is_audited_and_the_next_run_proceeds() {
    let t = Fixture::new();
    for (index, script) in [
        "git branch -m $new".to_owned(),
        format!("git checkout -qb $new; {}", commit("a")),
        format!("git checkout -qb $new; {}; git branch -qD $COPPICE_BRANCH; git gc -q", commit("a")),
        "git branch -m $new; mkdir build empty; touch build/out src/debug.log README".into(),
        "git branch -m $new; git sparse-checkout set --no-cone /src; test ! -e README".into(),
        "git branch -m $new; git tag $COPPICE_BRANCH".into(),
    ]
    .iter()
    .enumerate()
    {
        let (name, new) = (format!("w{index}"), format!("pr/{index}"));
        t.workspace(&name, json!({}));
        let run = t.run(&name, &format!("new={new}; {script}"));
        let workspace = t.get(WORKSPACE, &name);
        assert_eq!((run.text("/status/result/branch"), workspace.branch()), (&*new, &*new), "{script}: {workspace:?}");
        let line = &workspace["status"]["history"][1];
        assert_eq!([&line["action"], &line["from"], &line["to"]], ["Adopted", &format!("coppice/{name}"), &new]);
        assert_eq!(workspace["status"]["branchOwned"], false);
        t.run(&name, &format!("test $COPPICE_BRANCH = {new}"));
    }
    assert!(t.holds().iter().all(|(branch, _)| branch.starts_with("pr/")));
    t.wait_for_event("Adopted");
}

#[test]
fn an_idle_workspace_is_noticed_and_a_refusal_clears_by_itself() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    sh(&files, "touch src/stray; git branch -m coppice/w/deeper");
    assert!(t.wait_for(WORKSPACE, "w", "WorktreeDirty").message().contains("src/stray"));
    t.apply_intent("run", "w", "true", json!({}));
    t.wait_for(INTENT, "run", "WorkspaceValidationFailed");
    sh(&files, "rm src/stray");
    assert_eq!(t.finished("run").text("/status/result/branch"), "coppice/w/deeper");

    let head = sh(&files, &format!("{}; git rev-parse HEAD", commit("idle")));
    t.wait(WORKSPACE, "w", |workspace| workspace.head() == head);
}

#[test]
fn while_a_sandbox_holds_it_the_keeper_only_observes() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    t.apply_intent("run", "w", &format!("git checkout -qb twin; {}; {}", t.gate("go"), commit("a")), json!({}));
    until("the branch is made", || sh(&files, "git branch --show-current") == "twin");
    assert_eq!(t.rejudge("w").actions(), ["Created"]);
    t.open_gate("go");
    assert_eq!(t.finished("run").text("/status/result/branch"), "twin");
}
