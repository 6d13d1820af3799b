//! Volumes grow, and work on them outlives every kind of deletion. The steps are those of docs/operations.md.

use crate::harness::api::NAMESPACE;
use crate::harness::git::commit;
use crate::harness::pods::*;
use crate::harness::*;

fn leave_work(t: &Site) {
    t.workspace("w", json!({}));
    t.run(
        "w",
        &format!(
            "{}; echo unsaved > file; mkdir -p shut/in; touch shut/in/file; chmod 0 shut/in/file shut/in shut",
            commit("unpushed")
        ),
    );
}

#[track_caller]
fn assert_work_can_be_exported(t: &Site) {
    t.apply_repository(json!({}));
    t.wait_for(REPOSITORY, "app", "Synced");
    let rescues: Vec<_> = t.rescues().into_iter().filter(|rescue| rescue["workspace"] == "w").collect();
    assert_eq!(rescues.len(), 1);
    assert_eq!(
        sh(&t.export(&rescues[0], t.dir.path()), "git log -1 --format=%s; cat file README shut/in/file"),
        "unpushed\nunsaved\none"
    );
}

#[test]
fn a_claim_grows_where_its_class_allows_and_goes_when_it_has_no_work() {
    let t = Site::new();
    t.apply(REPOSITORY, "fixed", json!({"url": t.url, "storage": {"storageClassName": "fixed"}}));
    for name in ["app", "fixed"] {
        t.wait_for(REPOSITORY, name, "Synced");
        t.patch(REPOSITORY, name, json!({"storage": {"size": "30Gi"}}));
    }
    t.wait(CLAIM, "coppice-app-0", |claim| claim["spec"]["resources"]["requests"]["storage"] == "30Gi");
    t.wait_for(REPOSITORY, "fixed", "ResizeRefused");
    t.try_patch(REPOSITORY, "app", json!({"spec": {"storage": {"size": "25Gi"}}})).unwrap_err();

    let volume = t.get(CLAIM, "coppice-app-0").text("/spec/volumeName").to_owned();
    assert_eq!(t.get(VOLUME, &volume)["spec"]["persistentVolumeReclaimPolicy"], "Retain");
    t.workspace("w", json!({}));
    t.run("w", "true");
    t.kubectl(&["delete", "ews/w", "wsrepo/app", "wsrepo/fixed"]);
    until("everything is gone", || {
        t.kubectl(&["get", "pods,pvc,statefulsets,leases,networkpolicies,rolebindings", "-o", "name"]).is_empty()
    });
    assert_eq!(t.get(VOLUME, &volume)["spec"]["persistentVolumeReclaimPolicy"], "Delete");
}

#[test]
fn work_outlives_kubectl_delete() {
    let t = Site::new();
    leave_work(&t);
    t.start_run("running", "w", json!({}));
    let file = t.dir.path().join("all.json");
    std::fs::write(&file, t.kubectl(&["get", "coppice", "-o", "json"])).unwrap();
    // Foreground is Argo CD's way.
    t.kubectl(&["delete", "-f", file.to_str().unwrap(), "--cascade=foreground", "--timeout=90s"]);
    until("the Pods are gone", || t.kubectl(&["get", "pods", "-o", "name"]).is_empty());
    assert_work_can_be_exported(&t);
    t.workspace("again", json!({"existingBranch": "coppice/w"}));
    t.run("again", "test -f unpushed");
}

#[test]
fn work_outlives_its_namespace() {
    let t = Site::new();
    leave_work(&t);
    t.start_run("running", "w", json!({}));
    let volume = t.get(CLAIM, "coppice-app-0").text("/spec/volumeName").to_owned();
    // A deletion that is still waiting for its sandbox when the keeper goes.
    t.workspace("slow", json!({}));
    t.apply_intent("slow", "slow", "trap '' TERM; sleep 600", json!({}));
    t.wait_for(INTENT, "slow", "Running");
    t.start_deleting(WORKSPACE, "slow");
    t.wait_for(WORKSPACE, "slow", "Deleting");
    t.delete(NAMESPACE, &t.name);

    t.wait(VOLUME, &volume, |volume| volume["status"]["phase"] == "Released");
    t.recreate();
    kubectl(&[
        "patch",
        "pv",
        &volume,
        "--type=merge",
        "-p",
        r#"{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}"#,
    ]);
    assert_work_can_be_exported(&t);
}

#[test]
fn work_outlives_helm_uninstall() {
    let t = Site::alone();
    leave_work(&t);
    t.start_run("running", "w", json!({}));
    stdout(tool("helm", &["uninstall", "coppice", "-n", SYSTEM, "--wait"], ""));
    let deleted = t.try_kubectl(&["delete", "coppice", "--all", "--timeout=30s"]);
    let cleared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        until("the Pods are gone", || t.kubectl(&["get", "pods", "-o", "name"]).is_empty());
    }));
    helm_upgrade(&[]);
    stdout(deleted);
    cleared.unwrap();
    assert_work_can_be_exported(&t);
}
