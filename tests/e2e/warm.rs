//! Pods that are started ahead.

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::*;

fn apply_profile(t: &Site, setup: &str) {
    t.apply(PROFILE, "p", json!({"warm": {"repository": "app", "count": 1}, "setup": {"command": ["sh", "-ec", setup], "inputs": ["README"]}}));
}

/// The name of the one warm Pod that is ready, once it is none of `others`.
fn ready(t: &Site, others: &[&str]) -> String {
    eventually(|| {
        let pods = t.kubectl(&[
            "get",
            "pods",
            "-l",
            "coppice.dev/slot,!coppice.dev/run",
            "-o",
            "jsonpath={.items[*].metadata.name}",
        ]);
        let pod = pods.split(' ').find(|pod| !pod.is_empty() && !others.contains(pod)).ok_or("there is no new Pod")?;
        let (profile, report) = (t.get(PROFILE, "p"), t.get(LEASE, "coppice-app-0"));
        let report: Value = serde_json::from_str(report.text("/metadata/annotations/coppice.dev~1report")).unwrap();
        let is_it =
            |standby: &Value| standby["phase"] == "Ready" && standby["slot"].as_str().unwrap().starts_with(&pod[2..]);
        let ready = report["standbys"].as_array().unwrap().iter().any(is_it)
            && profile.is("Warm")
            && profile["status"]["warm"] == 1;
        if ready { Ok(pod.into()) } else { Err(format!("{profile:?}")) }
    })
}

#[test]
fn a_warm_pod_serves_one_run_with_its_setup_done() {
    let t = Site::new();
    apply_profile(&t, "cat README >> setups.log");
    let first = ready(&t, &[]);
    t.remote.push("main", "later");
    t.workspace("w", json!({"profile": "p"}));
    let run = t.run_with(
        "w",
        "test -f later; git status --porcelain; cat setups.log; echo $GIVEN",
        json!({"profile": "p", "env": [{"name": "GIVEN", "value": "x"}]}),
    );
    assert_eq!((run.text("/status/sandbox/id"), &*t.kubectl(&["logs", &first])), (&*first, "one\nx"));
    assert_ne!(
        t.run_with("w", "test $(cat setups.log) = one", json!({"profile": "p"})).text("/status/sandbox/id"),
        first
    );
    t.delete(INTENT, run.name());
    t.wait_gone(POD, &first);

    // The base has changed an input since the set-up ran.
    let second = ready(&t, &[]);
    sh(&t.remote.clone, "echo two > README; git commit -qam two; git push -q origin HEAD:main");
    t.workspace("x", json!({"profile": "p"}));
    assert_eq!(
        t.run_with("x", "test \"$(echo $(cat setups.log))\" = 'one two'", json!({"profile": "p"}))
            .text("/status/sandbox/id"),
        second
    );
}

#[test]
fn a_warm_pod_that_does_not_fit_is_dismissed() {
    let t = Site::new();
    apply_profile(&t, "true");
    let unused = ready(&t, &[]);
    t.workspace("other-profile", json!({"profile": "p"}));
    assert_ne!(t.run("other-profile", "true").text("/status/sandbox/id"), unused);
    t.wait_gone(POD, &unused);

    let evicted = ready(&t, &[]);
    assert_eq!(
        t.get(POD, &evicted).text("/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict"),
        "true"
    );
    t.workspace("evicted", json!({"profile": "p"}));
    t.delete(POD, &evicted);
    t.run_with("evicted", "true", json!({"profile": "p"}));

    let outdated = ready(&t, &[]);
    apply_profile(&t, "exit 4");
    t.wait_gone(POD, &outdated);
    let profile = t.wait(PROFILE, "p", |profile| profile.reason_of("Warm") == "SetupFailed");
    assert!(profile.is("Ready"));
    t.workspace("plain", json!({"profile": "p"}));
    t.run("plain", "true");
}

#[test]
fn a_warm_run_takes_five_writes_and_no_conflict() {
    let t = Site::new();
    apply_profile(&t, "true");
    let warm = ready(&t, &[]);
    t.workspace("w", json!({"profile": "p"}));
    let next = ready(&t, &[&warm]);
    // A status update by the kubelet in between would be a conflict that is not Coppice's.
    [&warm, &next].iter().for_each(|pod| drop(t.wait(POD, pod, |pod| pod.is("Ready"))));
    t.apply(INTENT, "run", json!({"workspace": "w", "profile": "p"}));
    assert_eq!(t.wait_for(INTENT, "run", "Running").text("/status/sandbox/id"), warm);

    let writes = eventually(|| {
        let audit = read(dir().join("audit.log"));
        let entries = audit.lines().filter_map(|line| serde_json::from_str(line).ok()).map(Object);
        let here = entries
            .filter(|entry| entry["objectRef"]["namespace"] == t.name && entry["objectRef"]["resource"] != "events");
        let since = here.skip_while(|entry| entry["objectRef"]["resource"] != "sandboxintents");
        let writes: Vec<_> = since.filter(|entry| entry.text("/user/username").contains("coppice")).collect();
        let statuses =
            writes.iter().filter(|entry| entry.text("/requestURI").contains("sandboxintents/run/status")).count();
        if statuses >= 2 { Ok(writes) } else { Err("the audit log is behind".into()) }
    });
    let summary: Vec<_> =
        writes.iter().map(|entry| (entry.text("/requestURI"), entry["responseStatus"]["code"].as_u64())).collect();
    t.patch_status(INTENT, "run", Value::Null);
    assert_eq!(t.wait_for(INTENT, "run", "Running").text("/status/sandbox/id"), warm);
    assert!(summary.len() <= 5 && summary.iter().all(|(_, code)| *code == Some(200)), "{summary:#?}");
}
