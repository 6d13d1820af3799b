//! The retry budget.

use crate::crashes::Scripted;
use crate::harness::*;

#[test]
fn a_stopped_provider_is_retried_until_it_is_back() {
    let s = Scripted::new(&["stopped"]);
    s.apply(json!({"retry": {"limit": 20, "delay": "100ms"}}));
    assert!(s.t.wait_for(INTENT, "run", "ProviderUnavailable").message().contains("of 20"));
    s.script.wait_for("call", 2);
    assert_eq!((s.script.count("created"), s.t.get(WORKSPACE, "w").text("/status/heldBy/name")), (0, "run"));
    s.script.unset("stopped");
    assert_eq!((s.t.finished("run").reason(), s.runs()), ("Completed", 1));
}

#[test]
fn the_budget_survives_a_restart_and_can_be_renewed() {
    let mut s = Scripted::new(&["stopped"]);
    s.apply(json!({"retry": {"limit": 2, "delay": "1s"}}));
    s.t.wait_for(INTENT, "run", "ProviderUnavailable");
    s.start();
    assert!(s.t.wait_for(INTENT, "run", "RetryBudgetExhausted").message().contains("coppice retry"));
    s.script.unset("stopped");
    s.start();
    s.t.drain();
    assert_eq!((&s.t.get(INTENT, "run")["status"]["creation"]["attempt"], s.runs()), (&json!(3), 0));

    stdout(s.t.coppice(&["retry", "run"]));
    assert_eq!((s.t.finished("run").reason(), s.runs()), ("Completed", 1));
    assert!(stderr(s.t.coppice(&["retry", "run"])).contains("never runs twice"));
    assert!(stderr(s.t.coppice(&["retry", "nope"])).contains("there is no intent"));
}

#[test]
fn a_provider_that_is_not_configured_is_unavailable() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(PROFILE, "p", json!({}));
    t.apply_intent("run", "w", "true", json!({"profile": "p", "retry": {"limit": 20, "delay": "100ms"}}));
    assert!(t.wait_for(INTENT, "run", "ProviderUnavailable").message().contains("not configured"));
    t.patch(PROFILE, "p", json!({"provider": "Local"}));
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn the_same_text_untyped_or_after_work_began_is_not_retried() {
    for behaviour in ["fail-untyped", "stop-midway"] {
        let s = Scripted::new(&[behaviour]);
        s.t.apply(INTENT, "run", json!({"workspace": "w", "retry": {"delay": "1ms"}}));
        let run = s.t.finished("run");
        assert!(run.reason() == "SetupFailed" && run.message().contains("The provider is unavailable"), "{run:?}");
        assert_eq!(s.script.count("call"), 1);
        until("what was begun is swept", || sh(&s.t.storage(), "ls .sandboxes 2>/dev/null || true").is_empty());
    }
}
