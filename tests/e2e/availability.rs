//! Running sandboxes are not disturbed by what happens to Coppice itself.

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::*;

pub fn system(args: &[&str]) -> Object {
    Object(serde_json::from_str(&kubectl(&[&["-n", SYSTEM, "get", "-o", "json"], args].concat())).unwrap())
}

/// The leading Pod, once there is one.
pub fn leader() -> Object {
    eventually(|| {
        let lease = system(&["lease", "coppice-leader"]);
        let pods = system(&["pods"])["items"].as_array().unwrap().clone().into_iter().map(Object);
        let mut leading = pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        leading.find(|pod| lease.text("/spec/holderIdentity").starts_with(pod.name())).ok_or("no leader".into())
    })
}

#[test]
fn a_run_outlives_the_leader_its_keeper_and_an_upgrade() {
    let t = Site::alone();
    t.workspace("w", json!({}));
    let pod = t.start_run("run", "w", json!({}));
    let before = t.get(POD, &pod);

    kubectl(&["-n", SYSTEM, "delete", "pod", leader().name(), "--grace-period=0", "--force"]);
    // Every process in the keeper's own container. That can take the reply with it.
    t.try_kubectl(&["exec", "coppice-app-0-0", "--", "sh", "-c", "kill -9 -1"]);
    t.wait(POD, "coppice-app-0-0", |keeper| keeper["status"]["containerStatuses"][0]["restartCount"] == 1);
    helm_upgrade(&["imagePullSecrets={rolls-the-keepers}"]);
    let keeper =
        t.wait(POD, "coppice-app-0-0", |keeper| keeper.is("Ready") && !keeper["spec"]["imagePullSecrets"].is_null());
    helm_upgrade(&[]);

    let after = t.get(POD, &pod);
    assert_eq!(
        (&after["metadata"]["uid"], &after["status"]["containerStatuses"]),
        (&before["metadata"]["uid"], &before["status"]["containerStatuses"])
    );
    assert_eq!(keeper["spec"]["nodeName"], after["spec"]["nodeName"]);
    assert_eq!(t.finish("run").reason(), "Completed");
    t.run("w", "test $(cat started) = run");
}

#[test]
fn a_leader_that_is_cut_off_stops_before_its_successor_starts() {
    let t = Site::alone();
    let old = leader();
    let rule = |action| {
        stdout(tool(
            "iptables",
            &[action, "INPUT", "-s", old.text("/status/podIP"), "-p", "tcp", "--dport", "6443", "-j", "DROP"],
            "",
        ))
    };
    rule("-I");
    until("another leads", || leader().name() != old.name());
    let began: jiff::Timestamp = system(&["lease", "coppice-leader"]).text("/spec/acquireTime").parse().unwrap();
    let restarted = system(&["pod", old.name()]);
    rule("-D");

    let ended = Object(restarted["status"]["containerStatuses"][0]["lastState"]["terminated"].clone());
    assert!(ended.text("/message").contains("lost the lead"), "{:?}", restarted.0);
    assert!(ended.text("/finishedAt").parse::<jiff::Timestamp>().unwrap() + std::time::Duration::from_secs(1) < began);
    t.workspace("w", json!({}));
    t.run("w", "true");
}

#[test]
fn watched_namespaces_bound_the_operators_rights_and_uninstall_frees_a_deleted_one() {
    let t = Site::alone();
    helm_upgrade(&[&format!("watchNamespaces={{{}}}", t.name)]);
    let operator = format!("system:serviceaccount:{SYSTEM}:coppice");
    let elsewhere = tool("kubectl", &["auth", "can-i", "create", "pods", "-n", "default", "--as", &operator], "");
    let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        t.workspace("w", json!({}));
        t.run("w", "true");
        // Deleting the namespace may take the rights first, and here it surely has.
        t.kubectl(&["delete", "rolebindings", "--all"]);
        t.start_deleting(api::NAMESPACE, &t.name);
        t.wait(WORKSPACE, "w", |workspace| workspace["metadata"]["deletionTimestamp"].is_string());
        stdout(t.coppice(&["uninstall"]));
        t.wait_gone(api::NAMESPACE, &t.name);
    }));
    helm_upgrade(&[]);
    assert!(!elsewhere.status.success());
    worked.unwrap();
}

#[test]
fn draining_a_node_evicts_its_runs_and_keeps_their_work() {
    let t = Site::alone();
    t.workspace("w", json!({}));
    let pod = t.get(POD, &t.start_run("run", "w", json!({})));
    let node = pod.text("/spec/nodeName");
    let ours = "--pod-selector=coppice.dev/volume";
    let drained = t.try_kubectl(&["drain", node, "--delete-emptydir-data", ours, "--timeout=80s"]);
    kubectl(&["uncordon", node]);
    stdout(drained);
    assert_eq!(t.finished("run").reason(), "Evicted");
    t.run("w", "grep -qx run started");
}
