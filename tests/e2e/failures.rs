//! Each way in which a Pod can fail has its own reason and next action.

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::*;

fn profile(t: &Site, name: &str, mut container: Value, setup: Value) -> Value {
    (container["name"], container["image"]) = (json!("sandbox"), json!(BUSYBOX));
    t.apply(PROFILE, name, json!({"template": {"spec": {"containers": [container]}}, "setup": setup}));
    json!({"profile": name})
}

#[test]
fn a_bad_image_a_missing_secret_and_a_refused_pod() {
    let t = Site::new();
    t.workspace("w", json!({}));
    t.apply_intent("image", "w", "true", json!({"image": "localhost/Not:An:Image"}));
    assert!(t.wait_for(INTENT, "image", "ImagePullFailed").message().contains("Not:An:Image"));
    t.delete(INTENT, "image");
    t.apply_intent("absent", "w", "true", json!({"image": "localhost/absent:1"}));
    t.wait_for(INTENT, "absent", "ImagePullFailed");
    t.delete(INTENT, "absent");

    t.apply_intent(
        "privileged",
        "w",
        "true",
        profile(&t, "root", json!({"securityContext": {"allowPrivilegeEscalation": true}}), Value::Null),
    );
    let refused = t.finished("privileged");
    assert!(refused.reason() == "SetupFailed" && refused.message().contains("PodSecurity"), "{refused:?}");

    t.apply_intent(
        "secret",
        "w",
        "true",
        profile(&t, "secret", json!({"envFrom": [{"secretRef": {"name": "later"}}]}), Value::Null),
    );
    assert!(t.wait_for(INTENT, "secret", "SandboxMisconfigured").message().contains("later"));
    t.kubectl(&["create", "secret", "generic", "later"]);
    assert_eq!(t.finished("secret").reason(), "Completed");
}

#[test]
fn out_of_memory_eviction_timeout_and_a_failing_setup() {
    let t = Site::new();
    t.workspace("w", json!({}));
    let small = profile(&t, "small", json!({"resources": {"limits": {"memory": "64Mi"}}}), Value::Null);
    t.apply_intent(
        "memory",
        "w",
        "echo before > survives; sleep 1; exec awk 'BEGIN { s = \"x\"; while (1) s = s s }'",
        small,
    );
    assert_eq!(t.finished("memory").reason(), "OutOfMemory");

    let pod = t.start_run("evicted", "w", json!({}));
    assert_eq!(t.get(POD, &pod).text("/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict"), "false");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}).to_string();
    stdout(tool(
        "kubectl",
        &["create", "--raw", &format!("/api/v1/namespaces/{}/pods/{pod}/eviction", t.name), "-f", "-"],
        &eviction,
    ));
    assert_eq!(t.finished("evicted").reason(), "Evicted");
    t.wait_gone(POD, &pod);

    t.apply_intent("slow", "w", "echo logged; sleep 600", json!({"timeout": "1s"}));
    let slow = t.finished("slow");
    assert_eq!((slow.reason(), &*t.kubectl(&["logs", slow.text("/status/sandbox/id")])), ("TimedOut", "logged"));

    t.apply_intent(
        "setup",
        "w",
        "touch never",
        profile(&t, "broken", json!({}), json!({"command": ["sh", "-c", "exit 9"]})),
    );
    let setup = t.finished("setup");
    assert!(setup.reason() == "SetupFailed" && setup.message().contains("code 9"), "{setup:?}");
    t.run("w", "test -f survives -a -f started -a ! -e never");
}

#[test]
fn a_full_quota_is_waited_out_at_no_cost() {
    let t = Site::new();
    t.workspace("w", json!({}));
    t.kubectl(&["create", "quota", "small", "--hard=pods=1"]);
    t.wait(("", "v1", "ResourceQuota"), "small", |quota| quota["status"]["used"]["pods"] == "1");
    t.apply_intent("run", "w", "true", json!({"retry": {"limit": 0}}));
    let waiting = t.wait(INTENT, "run", |intent| {
        intent.reason() == "WaitingForCapacity" && intent["status"]["creation"]["attempt"] != 1
    });
    assert!(waiting.message().contains("exceeded quota"));
    t.kubectl(&["delete", "quota", "small"]);
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn an_unbound_claim_and_a_file_url_are_named() {
    let t = Site::empty();
    t.apply_repository(json!({"storage": {"storageClassName": "nonexistent"}}));
    assert!(t.wait_for(REPOSITORY, "app", "ClaimUnbound").message().contains("storageClassName"));
    t.apply_workspace("w", json!({}));
    t.wait(WORKSPACE, "w", |workspace| {
        workspace.reason() == "KeeperUnavailable" && workspace.message().contains("has no volume")
    });
    t.apply_intent("run", "w", "true", json!({}));
    t.wait_for(INTENT, "run", "KeeperUnavailable");

    t.delete(REPOSITORY, "app");
    t.wait_gone(CLAIM, "coppice-app-0");
    t.apply_repository(json!({"url": "file:///var/lib/coppice/mirror"}));
    t.wait_for(REPOSITORY, "app", "UnsupportedUrl");
    t.apply_repository(json!({}));
    assert_eq!(t.finished("run").reason(), "Completed");
}
