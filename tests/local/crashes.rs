//! Creators that are killed, and replies that are late or lost.

use std::assert_matches;
use std::time::Duration;

use coppice::cluster::evidence::identify;
use jiff::Timestamp;

use crate::harness::proxy::Fault;
use crate::harness::scripted::Script;
use crate::harness::*;

pub struct Scripted {
    pub t: Fixture,
    pub script: Script,
}

impl Scripted {
    /// With the workspace `w` ready.
    pub fn new(behaviours: &[&str]) -> Self {
        let t = Fixture::stopped();
        let mut this = Self { script: Script::new(t.dir.path()), t };
        behaviours.iter().for_each(|behaviour| this.script.set(behaviour));
        this.start();
        this.t.apply_repository(json!({}));
        this.t.workspace("w", json!({}));
        this
    }

    pub fn start(&mut self) {
        self.t.kill();
        self.t.operator = Some(self.t.spawn(self.script.command(&self.t.name, Some(&self.t.storage()), true)));
    }

    pub fn apply(&self, spec: Value) {
        self.t.apply_intent("run", "w", "echo ran >> count", spec);
    }

    pub fn runs(&self) -> usize {
        std::fs::read_to_string(self.t.get(WORKSPACE, "w").path().join("count")).unwrap_or_default().lines().count()
    }

    /// Returns once the operator has looked twice more, and so has acted on what it saw the first time.
    fn let_it_look(&self) {
        self.script.wait_for("look", self.script.count("look") + 2);
    }
}

fn in_half_an_hour() -> String {
    (Timestamp::now() + Duration::from_mins(30)).to_string()
}

/// An intent whose creation is under way, by `creator`. No operator may be running.
fn in_flight(t: &Fixture, name: &str, workspace: &str, creator: &Value, deadline: &str) {
    t.apply_intent(name, workspace, "true", json!({}));
    t.patch_status(
        INTENT,
        name,
        json!({"creation": {"attempt": 1, "provider": "Local", "creator": creator, "settleDeadline": deadline}}),
    );
}

fn me_but(changes: Value) -> Value {
    let mut owner = json!(identify());
    owner.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    owner
}

fn reused_pid() -> Value {
    me_but(json!({"process": {"pid": std::process::id(), "startTime": 1}}))
}

#[test]
fn when_the_intent_write_fails_the_provider_is_never_called() {
    let s = Scripted::new(&[]);
    for code in [409, 500] {
        s.t.proxy.forget();
        s.t.proxy.inject(move |call| call.body["status"]["creation"].is_object().then_some(Fault::Refuse(code)));
        s.apply(json!({}));
        until("the write has failed thrice", || {
            s.t.proxy.writes().iter().filter(|call| call.code == Some(code)).count() >= 3
        });
        assert_eq!(s.script.count("call"), 0);
    }
    s.t.proxy.heal();
    s.t.finished("run");
    assert_eq!((s.script.count("call"), s.runs()), (1, 1));
}

#[test]
fn two_operators_that_race_make_one_sandbox() {
    let s = Scripted::new(&["unrepeatable"]);
    let _rival = s.t.spawn(s.script.command(&s.t.name, Some(&s.t.storage()), false));
    s.script.wait_for("started", 2);
    for _ in 0..15 {
        s.t.run("w", "echo ran >> count");
    }
    assert!(s.t.proxy.writes().iter().any(|call| call.code == Some(409)), "they never raced");
    assert_eq!((s.script.count("call"), s.runs()), (15, 15));
}

#[test]
fn a_creator_that_is_killed_at_any_point_leaves_one_run() {
    for point in ["call", "created", "reply"] {
        let mut s = Scripted::new(&[&format!("pause-{point}")]);
        s.t.proxy.inject(|call| call.body["status"]["sandbox"].is_object().then_some(Fault::HoldRequest));
        s.apply(json!({}));
        if point == "reply" {
            s.t.proxy.wait_until_holding()
        } else {
            s.script.wait_for(point, 1)
        }
        let before = s.t.get(INTENT, "run")["status"]["creation"].clone();
        s.t.kill();
        assert!(stdout(s.t.coppice(&["owners"])).contains("Gone (ProcessExited)"));
        s.t.proxy.heal();
        s.script.unset(&format!("pause-{point}"));
        s.start();

        let run = s.t.finished("run");
        assert_eq!(
            (run.reason(), run.reason_of("CreatorLost"), s.runs()),
            ("Completed", "ProcessExited", 1),
            "{point}"
        );
        let after = &run["status"]["creation"];
        assert_eq!((&after["attempt"], &after["settleDeadline"]), (&before["attempt"], &before["settleDeadline"]));
    }
}

#[test]
fn only_a_creator_that_is_proven_gone_is_settled() {
    let mut t = Fixture::new();
    let other = Process(std::process::Command::new("sleep").arg("600").spawn().unwrap());
    let start_time = procfs::process::Process::new(other.0.id() as i32).unwrap().stat().unwrap().starttime;
    let kept = [
        ("this-process", me_but(json!({})), "Alive"),
        ("another-process", me_but(json!({"process": {"pid": other.0.id(), "startTime": start_time}})), "Alive"),
        ("another-host", me_but(json!({"host": "elsewhere", "boot": "b"})), "Unprovable (OtherHost)"),
        ("another-pid-space", me_but(json!({"pidSpace": "pid:[1]"})), "Unprovable (OtherPidSpace)"),
        ("no-identity", json!({}), "Unprovable (NoIdentity)"),
    ];
    let deadline = in_half_an_hour();
    t.kill();
    for (name, creator, _) in kept.iter().chain([&("reused-pid", reused_pid(), "")]) {
        t.apply_workspace(name, json!({}));
        in_flight(&t, name, name, creator, &deadline);
    }

    t.proxy.forget();
    let mut owners = std::process::Command::new(COPPICE);
    let owners =
        stdout(owners.args(["owners", "-n", &t.name]).env("KUBECONFIG", t.path("kubeconfig")).output().unwrap());
    assert!(t.proxy.writes().is_empty());
    for (name, _, verdict) in &kept {
        assert!(owners.lines().any(|line| line.contains(name) && line.ends_with(verdict)), "{name}: {owners}");
    }

    t.start();
    assert_eq!(t.finished("reused-pid").reason_of("CreatorLost"), "PidReused");
    drop(other);
    assert_eq!(t.finished("another-process").reason_of("CreatorLost"), "ProcessExited");
    for (name, ..) in kept.iter().filter(|(name, ..)| *name != "another-process") {
        let intent = t.wait_for(INTENT, name, "AwaitingSettlement");
        assert!(
            intent.condition("CreatorLost").is_none() && intent.text("/status/creation/settleDeadline") == deadline,
            "{intent:?}"
        );
    }
}

#[test]
fn a_creator_that_changed_since_the_proof_is_not_settled() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.kill();
    in_flight(&t, "run", "w", &reused_pid(), &in_half_an_hour());
    t.proxy.inject(|call| (call.body["status"]["creation"]["creatorGone"] == true).then_some(Fault::HoldRequest));
    t.start();
    t.proxy.wait_until_holding();
    t.patch_status(INTENT, "run", json!({"creation": {"creator": identify()}}));

    // The held write arrives now.
    let settlement = t.proxy.writes().into_iter().find(|call| call.code.is_none()).unwrap().body;
    let (api, params) = (t.api(INTENT), Default::default());
    let late = api::RUNTIME.block_on(api.replace_status("run", &params, &serde_json::from_value(settlement).unwrap()));
    assert_matches!(late, Err(kube::Error::Api(status)) if status.is_conflict());
    t.proxy.heal();
    t.restart();
    t.drain();
    assert!(t.wait_for(INTENT, "run", "AwaitingSettlement").condition("CreatorLost").is_none());
}

#[test]
fn an_intent_with_a_recorded_sandbox_is_not_settled() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(INTENT, "run", json!({"workspace": "w"}));
    let before = t.wait_for(INTENT, "run", "Running");
    t.restart();
    t.drain();
    assert_eq!((t.get(INTENT, "run"), &*stdout(t.coppice(&["owners", "-o", "json"]))), (before, "[]"));
}

#[test]
fn a_dead_creator_behind_500_unprovable_ones_is_found() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.kill();
    let deadline = in_half_an_hour();
    (0..500).for_each(|index| in_flight(&t, &format!("a{index}"), "absent", &json!({}), &deadline));
    in_flight(&t, "z", "w", &reused_pid(), &deadline);
    t.start();
    assert_eq!(t.finished("z").reason_of("CreatorLost"), "PidReused");
}

#[test]
fn a_sandbox_that_appears_late_is_adopted() {
    let s = Scripted::new(&["unrepeatable", "lose-reply", "lag"]);
    s.apply(json!({}));
    s.t.wait_for(INTENT, "run", "AwaitingSettlement");
    s.let_it_look();
    s.script.unset("lag");
    assert_eq!((s.t.finished("run").reason(), s.script.count("call"), s.runs()), ("Completed", 1, 1));
}

#[test]
fn a_sandbox_that_appears_after_its_intent_was_deleted_is_destroyed_however_long_that_takes() {
    let s = Scripted::new(&["unrepeatable", "lose-reply", "lag", "fail-stop", "fail-remove"]);
    s.t.apply_intent("run", "w", "echo $$ > pid.new; mv pid.new pid; sleep 600", json!({}));
    let pid = s.t.get(WORKSPACE, "w").path().join("pid");
    until("the command has started", || pid.exists());
    s.t.start_deleting(INTENT, "run");
    s.t.wait_for(INTENT, "run", "AwaitingSettlement");
    s.let_it_look();
    assert_eq!(s.t.get(WORKSPACE, "w").text("/status/heldBy/name"), "run");

    s.script.unset("lag");
    s.script.wait_for("stop", 3);
    assert!(is_alive(&read(&pid)));
    s.script.unset("fail-stop");
    s.script.wait_for("remove", 3);
    assert!(!is_alive(&read(&pid)) && s.t.find(INTENT, "run").is_some());
    s.script.unset("fail-remove");
    s.t.wait_gone(INTENT, "run");
    assert_eq!(sh(&s.t.storage(), "ls .sandboxes"), "");
}

#[test]
fn after_the_deadline_a_new_attempt_needs_proof_that_the_command_never_started() {
    let quick = json!({"settleTimeout": "1s", "retry": {"delay": "1ms"}});
    let s = Scripted::new(&["unrepeatable", "lose-request"]);
    s.apply(quick.clone());
    let first = s.t.wait_for(INTENT, "run", "AwaitingSettlement");
    s.script.unset("lose-request");
    let run = s.t.finished("run");
    assert_eq!((&run["status"]["creation"]["attempt"], s.runs()), (&json!(2), 1));
    let deadline = |intent: &Object| intent.text("/status/creation/settleDeadline").parse::<Timestamp>().unwrap();
    assert!(deadline(&run) >= deadline(&first) + Duration::from_secs(1));

    let s = Scripted::new(&["unrepeatable", "lose-request", "forgetful"]);
    s.apply(quick);
    s.t.wait_for(INTENT, "run", "CreationUnresolved");
    s.let_it_look();
    assert_eq!(s.script.count("call"), 1);
    s.t.delete(INTENT, "run");
}

#[test]
fn a_force_deleted_intent_holds_its_workspace_until_the_sweep_has_ended_its_sandbox() {
    let mut s = Scripted::new(&["fail-stop"]);
    s.t.apply_intent("run", "w", "echo $$ > pid.new; mv pid.new pid; sleep 600", json!({}));
    until("the command has started", || s.t.get(WORKSPACE, "w").path().join("pid").exists());
    s.t.kill();
    s.t.force_delete(INTENT, "run");
    s.start();
    s.t.apply_intent("next", "w", "! kill -0 $(cat pid)", json!({}));
    s.script.wait_for("stop", 4);
    s.t.wait_for(INTENT, "next", "WorkspaceBusy");
    s.script.unset("fail-stop");
    assert_eq!(s.t.finished("next").reason(), "Completed");
    until("only the next run's log is left", || sh(&s.t.storage(), "ls .sandboxes | wc -l") == "1");
}

#[test]
fn a_sandbox_that_starts_after_its_workspace_was_taken_back_never_runs() {
    let s = Scripted::new(&["pause-call"]);
    s.apply(json!({}));
    s.script.wait_for("call", 1);
    s.t.force_delete(INTENT, "run");
    s.t.wait(WORKSPACE, "w", |workspace| workspace["status"]["heldBy"].is_null());
    s.script.unset("pause-call");
    s.script.wait_for("remove", 1);
    assert_eq!((s.script.count("created"), s.runs()), (1, 0));
}
