//! The Daytona provider, against a loopback mock that really runs commands.

use crate::harness::daytona::{AtDaytona, python};
use crate::harness::proxy::Fault;
use crate::harness::suite::{log, start};
use crate::harness::*;

crate::provider_suite!(AtDaytona::new(json!({})));

fn apply(d: &AtDaytona, name: &str, mut spec: Value) {
    spec["profile"] = json!("p");
    d.apply_intent(name, "w", "echo ran >> count", spec);
}

fn check_with_sdk(d: &AtDaytona) {
    std::fs::copy(d.path("daytona/requests.jsonl"), d.path("ours.jsonl")).unwrap();
    stdout(python("sdk_check.py").arg(&d.url).arg(d.path("ours.jsonl")).output().unwrap());
}

#[test]
fn the_makers_sdk_accepts_our_requests_and_drives_the_mock() {
    for settings in
        [json!({"cores": 2, "memoryMiB": 4096, "diskMiB": 10240}), json!({"image": null, "snapshot": "base"})]
    {
        let d = AtDaytona::new(settings);
        d.secret("agent", json!({"TOKEN": "from-secret\n"}));
        d.patch(
            PROFILE,
            "p",
            json!({"daytona": {"envSecretRef": {"name": "agent"}}, "setup": {"command": ["touch", "set-up"]}}),
        );
        d.workspace("w", json!({}));
        assert_eq!(
            log(&d, &d.run_with("w", "ls set-up; echo $TOKEN; ! env | grep test-key", json!({"profile": "p"}))),
            "set-up\nfrom-secret"
        );
        assert_eq!(d.sandboxes(), 0);
        assert!(!format!("{:?}{}", d.versions(), read(d.path("operator.log"))).contains("test-key"));
        check_with_sdk(&d);
    }
}

#[test]
fn a_lost_reply_or_a_hang_with_a_lagging_search_makes_one_sandbox() {
    for fault in ["lose-reply", "hang"] {
        let mut d = AtDaytona::new(json!({"timeout": "2s"}));
        d.workspace("w", json!({}));
        ["lag-search", fault].iter().for_each(|behaviour| d.script.set(behaviour));
        apply(&d, "run", json!({}));
        d.wait_for(INTENT, "run", "AwaitingSettlement");
        d.t.kill();
        assert_eq!(d.sandboxes(), 1);
        d.script.unset(fault);
        d.t.start();
        let run = d.finished("run");
        assert_eq!((run.reason(), &run["status"]["creation"]["attempt"]), ("Completed", &json!(1)));
        let keys: std::collections::HashSet<_> =
            d.requests("POST", "/sandboxes").iter().map(|it| it["headers"]["idempotency-key"].clone()).collect();
        assert_eq!((keys.len(), d.sandboxes(), &*read(d.get(WORKSPACE, "w").path().join("count"))), (1, 0, "ran"));
    }
}

#[test]
fn only_a_refusal_before_any_work_is_retried() {
    let d = AtDaytona::new(json!({}));
    d.workspace("w", json!({}));
    d.script.set("limit-exceeded");
    apply(&d, "over", json!({"retry": {"delay": "1ms"}}));
    assert!(d.finished("over").message().contains("LIMIT_EXCEEDED") && d.requests("POST", "/sandboxes").len() == 1);
    d.script.unset("limit-exceeded");

    let says =
        |text: &str| d.wait(INTENT, "run", |run| run.reason() == "ProviderUnavailable" && run.message().contains(text));
    d.patch(PROFILE, "p", json!({"daytona": {"apiUrl": format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())}}));
    apply(&d, "run", json!({"retry": {"limit": 100, "delay": "20ms"}}));
    says("cannot be reached");
    d.script.set("no-placement");
    d.patch(PROFILE, "p", json!({"daytona": {"apiUrl": d.url}}));
    says("PLACEMENT_UNAVAILABLE");
    d.script.set("rate-limit");
    d.script.unset("no-placement");
    says("429");
    d.script.unset("rate-limit");
    assert_eq!(d.finished("run").reason(), "Completed");

    let creates = d.requests("POST", "/sandboxes");
    let keys: std::collections::HashSet<_> =
        creates.iter().map(|it| it["headers"]["idempotency-key"].clone()).collect();
    let [refused, accepted] = creates.last_chunk().unwrap().each_ref().map(|it| it["time"].as_f64().unwrap());
    assert!(keys.len() == creates.len() && accepted - refused >= 1.0, "{creates:?}");
}

#[test]
fn the_sandbox_outlasts_its_lifetime_until_the_work_is_back_and_then_goes() {
    let d = AtDaytona::new(json!({"lifetime": "20s"}));
    let files = d.workspace("w", json!({})).path();
    ["fail-download", "slow-delete"].iter().for_each(|behaviour| d.script.set(behaviour));
    apply(&d, "run", json!({}));
    assert!(d.wait_for(INTENT, "run", "CopyBackFailed").message().contains("is kept"));
    let renewals = d.requests("PATCH", "lifecycle-policy").len();
    until("the lifetime is renewed", || d.requests("PATCH", "lifecycle-policy").len() > renewals);
    assert!(d.requests("DELETE", "").is_empty() && !files.join("count").exists());

    d.script.unset("fail-download");
    d.wait(INTENT, "run", |run| run.reason() == "Stopping");
    assert_eq!(d.get(WORKSPACE, "w").text("/status/heldBy/name"), "run");
    d.script.unset("slow-delete");
    assert_eq!((d.finished("run").reason(), &*read(files.join("count")), d.sandboxes()), ("Completed", "ran", 0));
}

#[test]
fn a_lifetime_that_ends_while_no_operator_runs_loses_no_work() {
    outlive_the_lifetime(|d| {
        d.t.start();
        assert_eq!(d.finished("run").reason(), "Completed");
    });
}

#[test]
fn deleting_a_run_whose_start_is_not_on_record_still_brings_its_work_back() {
    outlive_the_lifetime(|d| {
        d.patch_status(INTENT, "run", json!({"startedAt": null}));
        d.start_deleting(INTENT, "run");
        d.t.start();
        d.wait_gone(INTENT, "run");
    });
}

/// `come_back` starts the operator again, and waits for the run's end.
fn outlive_the_lifetime(come_back: impl FnOnce(&mut AtDaytona)) {
    let mut d = AtDaytona::new(json!({}));
    let files = d.workspace("w", json!({})).path();
    let script = format!("{}; echo late > file; touch '{}'", d.gate("go"), d.path("done").display());
    d.apply_intent("run", "w", &script, json!({"profile": "p"}));
    d.wait_for(INTENT, "run", "Running");
    d.t.kill();
    d.open_gate("go");
    until("the work is done", || d.path("done").exists());
    d.script.set("expire");
    until("the lifetime has ended", || d.path("daytona/expired").exists());
    d.script.unset("expire");
    come_back(&mut d);
    d.wait(WORKSPACE, "w", |workspace| workspace["status"]["heldBy"].is_null());
    assert_eq!((&*read(files.join("file")), d.sandboxes()), ("late", 0));
    check_with_sdk(&d);
}

#[test]
fn a_lost_sandbox_costs_only_the_work_since_the_last_copy() {
    let d = AtDaytona::new(json!({}));
    let files = d.workspace("w", json!({})).path();
    start(&d, "run", "w", "echo saved > file");
    d.script.set("lose-sandboxes");
    let run = d.finished("run");
    assert!(run.reason() == "SandboxLost" && run.message().contains("what it did since 20"), "{run:?}");
    assert_eq!((&*read(files.join("file")), &*log(&d, &run)), ("saved", "started"));
}

#[test]
fn a_loss_is_reported_though_the_start_is_not_on_record() {
    for (restarts, since) in [(false, "what it did since 20"), (true, "what it did since it started")] {
        let mut d = AtDaytona::new(json!({}));
        d.workspace("w", json!({}));
        d.proxy.inject(|call| {
            let status = &call.body["status"];
            (status["startedAt"].is_string() && status["ending"].is_null()).then_some(Fault::Refuse(500))
        });
        d.apply_intent("run", "w", "sleep 600", json!({"profile": "p"}));
        until("work has come back", || {
            d.proxy.writes().iter().any(|call| call.body["status"]["copy"]["lastCopiedBack"].is_string())
        });
        if restarts {
            d.t.kill();
        }
        d.script.set("lose-sandboxes");
        if restarts {
            d.t.start();
        }
        let run = d.finished("run");
        assert!(run.reason() == "SandboxLost" && run.message().contains(since), "{run:?}");
    }
}

#[test]
fn sandboxes_without_an_intent_are_swept_from_every_page() {
    let mut d = AtDaytona::new(json!({}));
    d.script.set("hang");
    for name in ["a", "b", "c"] {
        d.workspace(name, json!({}));
        d.apply(INTENT, name, json!({"workspace": name, "profile": "p"}));
    }
    until("there are three", || d.sandboxes() == 3);
    d.t.kill();
    d.script.unset("hang");
    ["a", "b", "c"].iter().for_each(|name| d.force_delete(INTENT, name));
    d.t.start();
    until("all are swept", || d.sandboxes() == 0);
    assert!(d.requests("GET", "/search").iter().any(|search| search["query"].to_string().contains("cursor")));
}

/// `make daytona-live`. Nothing else ever calls the live service.
#[test]
#[ignore = "needs a Daytona account, and costs money"]
fn live() {
    let [key, region, image] =
        ["API_KEY", "REGION", "IMAGE"].map(|name| std::env::var(format!("DAYTONA_{name}")).expect(name));
    let mut t = Fixture::stopped();
    let mut operator = std::process::Command::new(std::env::var("COPPICE_STATIC").unwrap());
    operator.args(["operator", "-n", &t.name, "--local-storage"]).arg(t.storage());
    t.operator = Some(t.spawn(operator));
    t.apply_repository(json!({}));
    t.secret("daytona", json!({"apiKey": key}));
    let daytona = json!({"secretRef": {"name": "daytona"}, "region": region, "image": image, "lifetime": "15m"});
    t.apply(PROFILE, "p", json!({"provider": "Daytona", "daytona": daytona, "copyBackInterval": "5s"}));
    suite::every_kind_of_work_lasts(&t);
    suite::verdicts_are_the_branch_tables(&t);
    suite::endings_say_what_happened(&t);
    suite::deletion_loses_no_work(&t);
}

#[test]
fn a_sandbox_that_cannot_be_given_its_copy_can_be_deleted() {
    let d = AtDaytona::new(json!({"envSecretRef": {"name": "missing"}}));
    d.workspace("w", json!({}));
    apply(&d, "run", json!({}));
    assert!(d.wait_for(INTENT, "run", "CopyInFailed").message().contains("no Secret missing"));
    d.delete(INTENT, "run");
    assert_eq!(d.sandboxes(), 0);
}
