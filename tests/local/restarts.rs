//! The operator is killed, and the cluster is restored from a backup.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use crate::harness::api::Kind;
use crate::harness::git::commit;
use crate::harness::proxy::Fault;
use crate::harness::*;

#[test]
fn settled_objects_cause_no_writes_also_across_a_restart() {
    let mut t = Fixture::new();
    t.workspace("ready", json!({"push": "AfterRun"}));
    t.run("ready", &commit("work"));
    t.workspace("refused", json!({}));
    t.run("refused", "git checkout -q --detach");
    t.apply_intent("waiting", "refused", "true", json!({}));
    t.wait_for(INTENT, "waiting", "WorkspaceValidationFailed");
    t.workspace("held", json!({}));
    t.apply(INTENT, "running", json!({"workspace": "held"}));
    t.wait_for(INTENT, "running", "Running");
    t.apply_workspace("stalled", json!({"baseRef": "nope"}));
    t.wait_for(WORKSPACE, "stalled", "BaseRefNotFound");
    t.apply(REPOSITORY, "broken", json!({"url": "file:///nonexistent"}));
    t.wait_for(REPOSITORY, "broken", "FetchFailed");
    t.drain();

    t.proxy.forget();
    t.drain();
    t.restart();
    t.drain();
    t.drain();
    t.assert_only_drains_wrote();
}

#[test]
fn a_run_outlives_the_operator() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", &format!("echo started; {}; exit 7", t.gate("go")), json!({}));
    t.wait_for(INTENT, "run", "Running");
    t.restart();
    t.drain();
    assert_eq!(t.get(INTENT, "run").reason(), "Running");
    t.open_gate("go");
    let run = t.finished("run");
    assert_eq!((&run["status"]["exitCode"], &*run.log()), (&json!(7), "started\n"));
}

#[test]
fn a_kill_at_any_api_write_of_the_main_job_changes_nothing() {
    for fault in [Fault::HoldRequest, Fault::HoldReply] {
        let mut t = Fixture::new();
        t.wait_for(REPOSITORY, "app", "Synced");
        for nth in 0.. {
            let (name, count) = (format!("w{nth}"), std::sync::atomic::AtomicUsize::new(0));
            t.proxy.forget();
            t.proxy.inject(move |call| {
                let counts = call.method != "GET" && !call.path.ends_with("/events");
                (counts && count.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == nth).then_some(fault)
            });
            t.apply_workspace(&name, json!({}));
            t.apply_intent(
                &name,
                &name,
                "echo ran >> count; git branch -m $COPPICE_WORKSPACE; git add .; git commit -qm c",
                json!({}),
            );
            let held = || t.proxy.writes().iter().any(|call| call.code.is_none());
            until("a write is held, or all are through", || held() || t.get(INTENT, &name).is("Finished"));
            let was_held = held();
            t.kill();
            t.proxy.heal();
            t.start();

            assert_eq!(t.finished(&name).text("/status/result/branch"), name);
            let workspace = t.wait(WORKSPACE, &name, |workspace| workspace["status"]["heldBy"].is_null());
            assert_eq!(
                (&*read(workspace.path().join("count")), workspace.actions()),
                ("ran", vec!["Created", "Adopted"])
            );
            until("only adopted branches are held", || t.holds().iter().all(|(branch, holder)| branch == holder));
            assert_eq!(std::fs::read_dir(t.volume().join("slots")).unwrap().count(), nth + 1);
            if !was_held {
                assert!(nth >= 9, "only {nth} writes were tried");
                break;
            }
        }
    }
}

/// Recreates objects as a backup tool does: without status, UIDs or Leases.
pub fn restore_from_backup(t: &Fixture, kinds: &[Kind]) {
    t.list(LEASE).iter().for_each(|lease| t.delete(LEASE, lease.name()));
    for kind in kinds {
        for object in t.list(*kind) {
            t.force_delete(*kind, object.name());
            let metadata = json!({"annotations": object["metadata"]["annotations"], "finalizers": object["metadata"]["finalizers"]});
            t.try_create(*kind, object.name(), json!({"metadata": metadata, "spec": object["spec"]})).unwrap();
        }
    }
}

#[test]
fn a_restored_cluster_finds_its_worktrees_and_runs_nothing_again() {
    let mut t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    for name in ["one", "two"] {
        t.finished(t.apply_intent(name, "w", &format!("echo {name} >> count; exit 5"), json!({})).name());
    }
    t.apply_intent("three", "w", &format!("echo three >> count; {}", t.gate("go")), json!({}));
    t.wait_for(INTENT, "three", "Running");
    t.kill();
    restore_from_backup(&t, &[REPOSITORY, WORKSPACE, INTENT]);
    t.apply_workspace("rival", json!({"branchTemplate": "coppice/w"}));
    t.start();

    t.wait_for(WORKSPACE, "rival", "BranchBusy");
    t.wait_for(INTENT, "three", "Running");
    t.open_gate("go");
    assert_eq!(["one", "two", "three"].map(|name| t.finished(name)["status"]["exitCode"].clone()), [5, 5, 0]);
    assert_eq!(t.get(WORKSPACE, "w").path(), files);
    assert_eq!(read(files.join("count")), "one\ntwo\nthree");
}

#[test]
fn a_stamp_without_its_slot_never_gets_a_fresh_worktree() {
    let mut t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    t.kill();
    std::fs::rename(files.parent().unwrap(), t.path("away")).unwrap();
    t.start();
    t.wait_for(WORKSPACE, "w", "SlotLost");
    assert!(!files.exists());
    std::fs::rename(t.path("away"), files.parent().unwrap()).unwrap();
    assert_eq!(t.rejudge("w").reason(), "Coherent");
    assert_eq!(t.holds(), [("coppice/w".into(), "w".into())]);
}

#[test]
fn an_orphaned_slot_is_taken_over_only_by_a_matching_workspace() {
    let mut t = Fixture::new();
    let orphan = |t: &mut Fixture| {
        t.kill();
        t.force_delete(WORKSPACE, "w");
        t.start();
        t.drain();
    };
    let files = t.workspace("w", json!({"baseRef": "main"})).path();
    t.run("w", "echo unsaved > file");
    orphan(&mut t);
    assert_eq!(t.rescues()[0]["orphaned"], true);
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");
    assert_eq!(t.workspace("w", json!({"baseRef": "main"})).path(), files);

    orphan(&mut t);
    assert_ne!(t.workspace("w", json!({"baseRef": "v1"})).path(), files);
    assert_eq!(t.rescues()[0]["orphaned"], false);
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");
}

#[test]
fn a_copied_manifest_is_a_new_workspace_and_a_new_run() {
    let t = Fixture::new();
    let original = t.workspace("w", json!({}));
    let run = t.run("w", "echo ran >> count");
    let copy = |object: &Object| json!({"metadata": {"annotations": object["metadata"]["annotations"]}, "spec": object["spec"]});
    t.try_create(WORKSPACE, "copy", copy(&original)).unwrap();
    assert_ne!(t.wait_for(WORKSPACE, "copy", "Coherent").path(), original.path());
    t.try_create(INTENT, "copy", copy(&run)).unwrap();
    t.finished("copy");
    assert_eq!(read(original.path().join("count")), "ran\nran");
}

#[test]
fn a_second_operator_cannot_use_the_same_storage() {
    let t = Fixture::new();
    t.wait_for(REPOSITORY, "app", "Synced");
    let refusal = stderr(t.coppice(&["operator", "--local-storage", t.storage().to_str().unwrap()]));
    assert!(refusal.contains("another operator"), "{refusal}");
}

#[test]
fn a_restored_intent_does_not_run_again_in_a_new_workspace_of_the_same_name() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", "touch ran; exit 5", json!({}));
    t.wait(INTENT, "run", |intent| !intent.text("/metadata/annotations/coppice.dev~1outcome").is_empty());
    t.delete(WORKSPACE, "w");
    let files = t.workspace("w", json!({})).path();
    t.kill();
    restore_from_backup(&t, &[INTENT]);
    t.start();
    assert_eq!(t.finished("run")["status"]["exitCode"], 5);
    t.run("w", "true");
    assert!(!files.join("ran").exists());
}

#[test]
fn a_crash_while_following_the_base_is_finished_or_rebuilt() {
    let mut t = Fixture::new();
    for (name, left_behind, actions) in [
        ("locked", "touch ../coppice/git/worktrees/workspace/index.lock", vec!["Created", "FollowedBase"]),
        ("ruined", "echo garbage > ../coppice/git/worktrees/workspace/index", vec!["Created", "Rescued", "Restored"]),
    ] {
        t.workspace(name, json!({}));
        let target = t.remote.push("main", name);
        t.drain();
        let crash = format!(
            r#"sed -i 's/"phase":"live"/"phase":{{"following":"{target}"}}/' ../record.json; echo half > {name}; {left_behind}"#
        );
        let workspace = t.offline(name, &crash);
        assert_eq!((workspace.reason(), workspace.head(), workspace.actions()), ("Coherent", &*target, actions));
        assert_eq!(sh(&workspace.path(), &format!("git status --porcelain; cat {name}")), name);
    }
}

#[test]
fn a_namespace_that_is_forbidden_holds_up_no_other() {
    let mut t = Fixture::stopped();
    t.proxy.inject(|call| call.path.contains("/namespaces/gone/").then_some(Fault::Refuse(403)));
    let mut operator = std::process::Command::new(COPPICE);
    operator.args(["operator", "-n", "gone", "-n", &t.name, "--local-storage"]).arg(t.storage());
    // As for kubectl, this does not apply to an API server on loopback.
    operator.env("HTTPS_PROXY", "http://proxy.invalid").env_remove("NO_PROXY").env_remove("no_proxy");
    t.operator = Some(t.spawn(operator));
    t.apply_repository(json!({}));
    assert!(t.workspace("w", json!({})).is("Ready"));
}

#[test]
fn the_operators_word_that_lands_after_its_cause_is_gone_does_not_stand() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(SESSION, "s", json!({"workspace": "w"}));
    t.wait_for(SESSION, "s", "Available");
    // Its pass after the flush would mend the workspace by chance.
    t.run("w", "true");
    let delayed = Arc::new(Mutex::new(HashSet::new()));
    let seen = delayed.clone();
    t.proxy.inject(move |call| {
        (call.body["status"]["conditions"][0]["reason"] == "RepositoryNotFound").then(|| {
            seen.lock().unwrap().insert(call.path.clone());
            Fault::Delay
        })
    });
    t.force_delete(REPOSITORY, "app");
    until("both writes are on their way", || delayed.lock().unwrap().len() == 2);
    t.apply_repository(json!({}));
    t.drain();
    t.proxy.heal();
    for (kind, name, reason) in [(SESSION, "s", "Available"), (WORKSPACE, "w", "Coherent")] {
        until("the write has landed", || {
            t.versions().iter().any(|it| it.name() == name && it.reason() == "RepositoryNotFound")
        });
        t.wait_for(kind, name, reason);
    }
}
