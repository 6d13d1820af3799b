//! Attaching, holding, keeping and pinning branches.

use crate::harness::git::commit;
use crate::harness::*;

fn slots(t: &Fixture) -> usize {
    std::fs::read_dir(t.volume().join("slots")).unwrap().count()
}

#[test]
fn a_missing_branch_is_refused_with_nothing_created() {
    let t = Fixture::new();
    t.apply_workspace("w", json!({"existingBranch": "v1"}));
    t.wait_for(WORKSPACE, "w", "ExistingBranchNotFound");
    assert_eq!((slots(&t), t.holds()), (0, vec![]));
    let tip = t.remote.push("v1", "f");
    let attached = t.wait_for(WORKSPACE, "w", "Coherent");
    assert_eq!((attached.head(), &attached["status"]["branchOwned"]), (&*tip, &json!(false)));
}

#[test]
fn of_ten_racing_workspaces_exactly_one_gets_the_branch() {
    let mut t = Fixture::stopped();
    t.remote.push("feature", "f");
    t.apply_repository(json!({"shards": 3}));
    let names: Vec<_> = (0..10).map(|index| format!("w{index}")).collect();
    names.iter().for_each(|name| drop(t.apply_workspace(name, json!({"existingBranch": "feature"}))));
    t.start();

    let settled = |workspace: &Object| ["Coherent", "BranchBusy"].contains(&workspace.reason());
    let (winners, losers): (Vec<_>, Vec<_>) =
        names.iter().map(|name| t.wait(WORKSPACE, name, settled)).partition(|it| it.is("Ready"));
    assert_eq!(winners.len(), 1);
    assert!(
        losers.iter().all(|loser| loser.message().contains(winners[0].name()) && loser["status"]["path"].is_null())
    );
    assert_eq!(sh(&t.storage(), "ls -d */app/*/slots/* | wc -l"), "1");

    t.delete(WORKSPACE, winners[0].name());
    until("another has the branch", || t.list(WORKSPACE).iter().filter(|workspace| workspace.is("Ready")).count() == 1);
}

#[test]
fn a_second_workspace_finds_the_first_ones_commits_with_no_push() {
    let t = Fixture::new();
    t.apply_repository(json!({"shards": 4}));
    t.wait_for(REPOSITORY, "app", "Synced");
    t.workspace("first", json!({"branchTemplate": "feat"}));
    let mut last = t.after("first", &commit("first"));
    for name in ["second", "third", "fourth"] {
        t.delete(WORKSPACE, last.name());
        let next = t.workspace(name, json!({"existingBranch": "feat"}));
        assert_eq!((next.head(), &next["status"]["shard"]), (last.head(), &last["status"]["shard"]));
        last = t.after(name, &commit(name));
    }
    assert_eq!(sh(&last.path(), "cat first second third fourth | wc -l"), "4");
    assert_eq!((t.remote.tip("feat"), t.rescues()), (None, vec![]));
}

#[test]
fn a_template_that_names_an_existing_branch_attaches_unowned() {
    let t = Fixture::new();
    let tip = t.remote.push("feature", "f");
    let attached = t.workspace("w", json!({"branchTemplate": "feature"}));
    assert_eq!((attached.head(), &attached["status"]["branchOwned"]), (&*tip, &json!(false)));
    t.remote.push("main", "later");
    assert_eq!(t.after("w", "true").head(), tip);
    t.delete(WORKSPACE, "w");
    assert_eq!(t.remote.tip("feature"), Some(tip));
}

#[test]
fn a_diverged_kept_copy_is_refused_and_can_be_merged() {
    let t = Fixture::new();
    t.workspace("first", json!({"branchTemplate": "feat"}));
    t.run("first", &commit("mine"));
    t.delete(WORKSPACE, "first");
    t.remote.push("feat", "theirs");
    t.apply_workspace("second", json!({"existingBranch": "feat"}));
    assert!(t.wait_for(WORKSPACE, "second", "BranchDiverged").message().contains("refs/coppice/kept/feat"));
    assert_eq!(slots(&t), 0);

    t.workspace("merge", json!({"baseRef": "refs/coppice/kept/feat", "push": "AfterRun"}));
    t.run("merge", "git merge -q --no-edit origin/feat");
    sh(&t.remote.bare, "git branch -f feat coppice/merge");
    assert_eq!(sh(&t.wait_for(WORKSPACE, "second", "Coherent").path(), "cat mine theirs"), "mine\ntheirs");
}

#[test]
fn an_unowned_branch_keeps_every_commit_whatever_its_agent_does() {
    let t = Fixture::new();
    t.workspace("first", json!({"branchTemplate": "feat"}));
    let original = t.after("first", &commit("work")).head().to_owned();
    t.delete(WORKSPACE, "first");
    for script in ["git reset -q --hard HEAD~", "git checkout -q --detach HEAD~; git branch -qD feat"] {
        assert_eq!(t.workspace("w", json!({"existingBranch": "feat"})).head(), original);
        t.run("w", script);
        t.delete(WORKSPACE, "w");
    }

    // A rewrite is what the next workspace should see, and the old commit must still be within reach.
    t.workspace("w", json!({"existingBranch": "feat"}));
    let amended = t.after("w", "git commit -q --amend -m better; git reflog expire --expire=now --all");
    t.delete(WORKSPACE, "w");
    assert_eq!(t.workspace("w", json!({"existingBranch": "feat"})).head(), amended.head());
    assert!(sh(&t.export_rescue(), "git rev-list --all").contains(&original));
}

#[test]
fn kept_branches_may_be_each_others_prefix() {
    let t = Fixture::new();
    for branch in ["a", "a/b"] {
        t.workspace("w", json!({"branchTemplate": branch}));
        t.run("w", &format!("git commit -q --allow-empty -m {branch}"));
        t.delete(WORKSPACE, "w");
    }
    for (name, branch) in [("x", "a"), ("y", "a/b")] {
        assert_eq!(sh(&t.workspace(name, json!({"existingBranch": branch})).path(), "git log -1 --format=%s"), branch);
    }
}

#[test]
fn pin_is_bounded_repeatable_and_gives_up_ownership() {
    let t = Fixture::new();
    for name in ["a", "b", "c", "refused"] {
        let spec = json!({"repository": "app", "baseRef": "main", "branchTemplate": "task/{{name}}"});
        t.try_apply(WORKSPACE, name, json!({"metadata": {"labels": {"team": "x"}}, "spec": spec})).unwrap();
        t.wait_for(WORKSPACE, name, "Coherent");
    }
    t.workspace("unselected", json!({}));
    t.run("refused", "git checkout -q --detach");
    let pin = |more: &[&str]| stdout(t.coppice(&[&["pin", "--selector", "team=x", "--limit", "2"], more].concat()));
    let pinned = || {
        t.list(WORKSPACE).iter().map(|workspace| workspace.text("/spec/existingBranch").to_owned()).collect::<Vec<_>>()
    };

    assert!(pin(&["--dry-run"]).ends_with("would pin 2, skipped 1, 1 left"));
    assert_eq!(pinned(), ["", "", "", "", ""]);
    assert!(pin(&[]).ends_with("pinned 2, skipped 1, 1 left"));
    assert!(pin(&[]).ends_with("pinned 1, skipped 1, 0 left"));
    assert!(pin(&[]).ends_with("pinned 0, skipped 1, 0 left"));
    assert_eq!(pinned(), ["task/a", "task/b", "task/c", "", ""]);
    let workspace = t.wait_for(WORKSPACE, "a", "Coherent");
    assert_eq!((&workspace["status"]["branchOwned"], workspace.actions()), (&json!(false), vec!["Created", "Pinned"]));
}
