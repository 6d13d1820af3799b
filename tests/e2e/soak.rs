//! Churn with kills, on real Pods. `make soak` runs it.

use std::time::{Duration, Instant};

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::s3::{self, S3};
use crate::harness::*;

/// Four workspaces, each with two runs and a session, from creation to deletion.
fn cycle(t: &Site, disturb: impl FnOnce()) {
    let names = ["a", "b", "c", "d"];
    for (name, profile) in names.iter().zip([json!("warm"), json!("copy"), Value::Null, Value::Null]) {
        t.apply_workspace(name, json!({"profile": profile}));
        t.apply(SESSION, name, json!({"workspace": name}));
        let first = "echo ran >> count; date > $COPPICE_SESSION/log; git commit -q --allow-empty -m work";
        t.apply_intent(&format!("{name}-1"), name, first, json!({"profile": profile, "session": name}));
        t.apply_intent(&format!("{name}-2"), name, "test $(cat count) = ran", json!({}));
    }
    disturb();
    for intent in names.iter().flat_map(|name| [1, 2].map(|nth| format!("{name}-{nth}"))) {
        let run = t.finished(&intent);
        assert_eq!(run.reason(), "Completed", "{run:?}");
    }

    t.kubectl(&["delete", "sbi,ews", "--all", "--timeout=90s"]);
    eventually(|| {
        let listed = t.coppice(&["rescues", "list", "-o", "json"]);
        let rescues: Vec<Value> = serde_json::from_slice(&listed.stdout).map_err(|_| format!("{listed:?}"))?;
        rescues.iter().for_each(|rescue| drop(t.coppice(&["rescues", "delete", rescue["name"].as_str().unwrap()])));
        if rescues.is_empty() && listed.status.success() { Ok(()) } else { Err("rescues are left".into()) }
    });
}

/// What a process has of the machine.
#[derive(Clone, Copy, Debug)]
struct Held {
    heap_kib: u64,
    descriptors: usize,
}

fn pod_of(t: &Site, role: &str) -> Object {
    if role == "keeper" { t.get(POD, "coppice-app-0-0") } else { crate::availability::leader() }
}

impl Held {
    /// The least over a few seconds, which leaves out a periodic fetch that happens to be under way.
    fn by(t: &Site, role: &str) -> Self {
        // A child has its parent's arguments until it starts its own program.
        let started = |process: &procfs::process::Process| process.stat().map_or(u64::MAX, |stat| stat.starttime);
        let process = processes(&pod_of(t, role), role).into_iter().min_by_key(started).unwrap();
        let samples = std::array::from_fn::<_, 10, _>(|_| {
            std::thread::sleep(Duration::from_millis(300));
            (process.status().unwrap().rssanon.unwrap(), process.fd_count().unwrap())
        });
        Self {
            heap_kib: samples.iter().map(|sample| sample.0).min().unwrap(),
            descriptors: samples.iter().map(|sample| sample.1).min().unwrap(),
        }
    }

    fn is_within(self, before: Self) -> bool {
        self.heap_kib <= before.heap_kib + 2048 && self.descriptors <= before.descriptors + 2
    }
}

/// The disk in KiB and the Leases, once the last round is cleaned up and no Pod of it is left.
fn leftovers(t: &Site) -> (u64, usize) {
    let volume = t.volume("coppice-app-0");
    until("all is quiet", || {
        t.list(POD).len() == 2 && sh(&volume, "ls slots rescues trash | wc -w; ls pool | wc -w") == "3\n3"
    });
    (sh(&volume, "du -sk --exclude=mirror . | cut -f1").parse().unwrap(), t.list(LEASE).len())
}

/// Under churn, the connection pools swing by a dozen descriptors, which would hide as many leaked ones. They drop what
/// has been idle for 90 s, and look every 90 s.
fn at_rest(t: &Site) -> [Held; 2] {
    std::thread::sleep(Duration::from_secs(185));
    ["operator", "keeper"].map(|role| Held::by(t, role))
}

#[test]
#[ignore = "takes 26 minutes"]
fn nothing_grows() {
    let (t, s3) = (Site::alone(), S3::start(HOST));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url), "warm": 1, "interval": "5s"}));
    t.apply(PROFILE, "warm", json!({"warm": {"repository": "app", "count": 1}}));
    t.apply(PROFILE, "copy", json!({"workspaceAccess": "Copy"}));
    let total =
        Duration::from_mins(std::env::var("MINUTES").ok().and_then(|minutes| minutes.parse().ok()).unwrap_or(20));
    let (mut rng, mut rounds, mut kills) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    let mut churn = |time: Duration, disturb: &mut dyn FnMut()| {
        let start = Instant::now();
        while start.elapsed() < time {
            cycle(&t, &mut *disturb);
            rounds.push(leftovers(&t));
        }
    };

    churn(total / 2, &mut || {
        // The moment of the kill is the random input.
        std::thread::sleep(Duration::from_millis(rng.u64(..6000)));
        kills += 1;
        let role = ["operator", "keeper"][kills % 2];
        crash(&pod_of(&t, role), role);
    });
    // A restart would hide a leak, so the second half has none.
    let [early, late] = [total / 8, total * 3 / 8].map(|time| {
        churn(time, &mut || ());
        at_rest(&t)
    });

    let (first, last) = (rounds[0], rounds[rounds.len() - 1]);
    println!("soak: {} runs, {kills} kills. Operator and keeper: {early:?}, then {late:?}", rounds.len() * 8);
    println!("soak: disk KiB and Leases: {first:?}, then {last:?}");
    assert!(late.iter().zip(early).all(|(late, early)| late.is_within(early)));
    let least_disk = rounds.iter().map(|round| round.0).min().unwrap();
    assert!(last.0 <= least_disk + 64 && rounds.iter().all(|round| round.1 == first.1), "{rounds:?}");
}
