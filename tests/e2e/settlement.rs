//! Crash-safe creation on the Pod provider.

use crate::availability::{leader, system};
use crate::harness::api::{NODE, POD};
use crate::harness::pods::*;
use crate::harness::proxy::{Fault, Proxy};
use crate::harness::scripted::Script;
use crate::harness::*;

/// Stops the chart's operator for as long as it lives.
struct Paused;

impl Paused {
    fn new() -> Self {
        kubectl(&["-n", SYSTEM, "scale", "deployment/coppice", "--replicas=0"]);
        until("the operator is gone", || system(&["pods"])["items"] == json!([]));
        Self
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        kubectl(&[
            "-n",
            SYSTEM,
            "patch",
            "deployment/coppice",
            "--field-manager=helm",
            "-p",
            r#"{"spec":{"replicas":2}}"#,
        ]);
    }
}

fn sandboxes(t: &Site, intent: &str) -> usize {
    t.list(POD).iter().filter(|pod| pod["metadata"]["labels"]["coppice.dev/intent"] == intent).count()
}

#[test]
fn a_creator_that_is_killed_at_any_point_leaves_one_run() {
    let t = Site::alone();
    t.workspace("w", json!({}));
    let _paused = Paused::new();
    let (script, config) = (Script::new(t.dir.path()), t.dir.path().join("kubeconfig"));
    let proxy = Proxy::start(t.client(), &config);
    let start = || {
        Process(
            script
                .command(&t.name, None, false)
                .env("KUBECONFIG", &config)
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        )
    };

    for (name, held) in [("before", Some(Fault::HoldRequest)), ("during", Some(Fault::HoldReply)), ("after", None)] {
        proxy.forget();
        proxy.inject(move |call| match held {
            Some(fault) => (call.method == "POST" && call.path.ends_with("/pods")).then_some(fault),
            None => call.body["status"]["sandbox"].is_object().then_some(Fault::HoldRequest),
        });
        let operator = start();
        t.apply_intent(name, "w", &format!("echo {name} >> count"), json!({}));
        proxy.wait_until_holding();
        let deadline = t.get(INTENT, name)["status"]["creation"]["settleDeadline"].clone();
        drop(operator);
        proxy.heal();

        let _successor = start();
        let run = t.finished(name);
        assert_eq!((run.reason(), run.reason_of("CreatorLost")), ("Completed", "ProcessExited"), "{name}");
        assert_eq!((&run["status"]["creation"]["settleDeadline"], sandboxes(&t, name)), (&deadline, 1));
    }
    let _operator = start();
    t.run("w", "test \"$(echo $(cat count))\" = 'before during after'");
}

#[test]
fn a_replaced_operator_pod_is_proven_gone_and_one_on_an_unreachable_node_is_not() {
    let t = Site::alone();
    t.workspace("w", json!({}));
    t.workspace("x", json!({}));
    // The real leader's identity, as it wrote it.
    let creator = t.run("w", "true")["status"]["creation"]["creator"].clone();
    assert_eq!(creator["pod"]["name"], leader().name());
    let mut cut_off = creator.clone();
    (cut_off["pod"]["node"], cut_off["pod"]["uid"], cut_off["boot"]) =
        (json!("silent"), json!("other"), json!("other"));
    t.try_apply(NODE, "silent", json!({"spec": {"unschedulable": true}})).unwrap();

    let paused = Paused::new();
    let deadline = (jiff::Timestamp::now() + std::time::Duration::from_secs(1800)).to_string();
    for (name, workspace, creator) in [("replaced", "w", creator), ("cut-off", "x", cut_off)] {
        t.apply_intent(name, workspace, "true", json!({}));
        t.patch_status(
            INTENT,
            name,
            json!({"creation": {"attempt": 1, "provider": "Pod", "creator": creator, "settleDeadline": deadline}}),
        );
    }
    let owners = stdout(t.coppice(&["owners"]));
    assert!(owners.contains("Gone (PodReplaced)") && owners.contains("Unprovable (NodeUnreachable)"), "{owners}");
    drop(paused);

    // The kernel may give the new Pod the old one's PID namespace, which proves the same thing.
    assert!(["PodReplaced", "PidReused", "ProcessExited"].contains(&t.finished("replaced").reason_of("CreatorLost")));
    assert!(t.wait_for(INTENT, "cut-off", "AwaitingSettlement").condition("CreatorLost").is_none());
    t.delete(NODE, "silent");
    assert_eq!(t.finished("cut-off").reason_of("CreatorLost"), "NodeDeleted");
}

#[test]
fn a_foreign_pod_with_the_same_name_is_left_alone() {
    let t = Site::new();
    t.apply_intent("run", "w", "true", json!({}));
    let intent: coppice::api::SandboxIntent =
        serde_json::from_value(t.wait_for(INTENT, "run", "WorkspaceNotFound").0).unwrap();
    let name = format!("run-{:.8}", intent.run().unwrap());
    let security = json!({"runAsUser": 1, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
                          "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    let spec = json!({"terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": BUSYBOX, "securityContext": security}]});
    eventually(|| t.try_create(POD, &name, json!({"spec": spec})).map_err(|error| error.to_string()));

    t.workspace("w", json!({}));
    assert!(t.finished("run").message().contains("is not this intent's"));
    t.delete(INTENT, "run");
    t.run("w", "true");
    assert!(t.get(POD, &name)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn force_deletion_does_not_free_a_workspace_while_its_process_runs() {
    let t = Site::new();
    t.workspace("w", json!({}));
    for (name, force_intent, force_pod) in [("pod", false, true), ("intent", true, false), ("both", true, true)] {
        t.apply_intent(
            name,
            "w",
            &format!("trap 'sleep 1; echo {name} > ended; exit' TERM; touch ready-{name}; sleep 600 & wait"),
            json!({}),
        );
        let pod = t.wait_for(INTENT, name, "Running").text("/status/sandbox/id").to_owned();
        let files =
            t.volume("coppice-app-0").join(t.get(WORKSPACE, "w").path().strip_prefix("/var/lib/coppice").unwrap());
        until("the command has started", || files.join(format!("ready-{name}")).exists());
        t.apply_intent(&format!("after-{name}"), "w", &format!("test $(cat ended) = {name}"), json!({}));
        if force_pod {
            t.try_patch(POD, &pod, json!({"metadata": {"finalizers": null}})).unwrap();
            t.kubectl(&["delete", "pod", &pod, "--force", "--grace-period=0", "--wait=false"]);
        }
        if force_intent {
            t.force_delete(INTENT, name);
        }
        assert_eq!(t.finished(&format!("after-{name}")).reason(), "Completed");
        t.wait_gone(POD, &pod);
    }
}
