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

#[test]
#[ignore = "takes 20 minutes"]
fn nothing_grows() {
    let (t, s3) = (Site::alone(), S3::start(HOST));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url), "warm": 1, "interval": "5s"}));
    t.apply(PROFILE, "warm", json!({"warm": {"repository": "app", "count": 1}}));
    t.apply(PROFILE, "copy", json!({"workspaceAccess": "Copy"}));
    let pod_of = |role| if role == "keeper" { t.get(POD, "coppice-app-0-0") } else { crate::availability::leader() };
    let measure = || {
        until("all is quiet", || {
            t.list(POD).len() == 2
                && sh(&t.volume("coppice-app-0"), "ls slots rescues trash | wc -w; ls pool | wc -w") == "3\n3"
        });
        let largest = |role, of: fn(&procfs::process::Process) -> Option<u64>| {
            processes(&pod_of(role), role).iter().filter_map(of).max().unwrap()
        };
        let [memory, descriptors] = [(|it| it.status().ok()?.rssanon) as fn(&procfs::process::Process) -> _, |it| {
            it.fd_count().ok().map(|count| count as u64)
        }];
        let disk = sh(&t.volume("coppice-app-0"), "du -sk --exclude=mirror . | cut -f1").parse().unwrap();
        [
            largest("operator", memory),
            largest("keeper", memory),
            largest("operator", descriptors),
            largest("keeper", descriptors),
            disk,
            t.list(LEASE).len() as u64,
        ]
    };
    let total =
        Duration::from_mins(std::env::var("MINUTES").ok().and_then(|minutes| minutes.parse().ok()).unwrap_or(20));
    let (start, mut rng, mut samples, mut kills) = (Instant::now(), fastrand::Rng::with_seed(1), Vec::new(), 0);
    while start.elapsed() < total {
        // A restart would hide a leak in memory, so the second half has none.
        let is_rough = start.elapsed() < total / 2;
        cycle(&t, || {
            if is_rough {
                // The moment of the kill is the random input.
                std::thread::sleep(Duration::from_millis(rng.u64(..6000)));
                kills += 1;
                let role = ["operator", "keeper"][kills % 2];
                crash(&pod_of(role), role);
            }
        });
        samples.push((is_rough, measure()));
    }
    let calm: Vec<_> = samples.iter().filter(|(is_rough, _)| !is_rough).map(|(_, sample)| sample).collect();
    let lowest = |samples: &[&[u64; 6]]| {
        std::array::from_fn::<_, 6, _>(|at| samples.iter().map(|sample| sample[at]).min().unwrap())
    };
    let (early, late) = (lowest(&calm[calm.len() / 4..calm.len() / 2]), lowest(&calm[calm.len() * 3 / 4..]));
    println!(
        "soak: {} runs, {kills} kills. Heap KiB and descriptors of operator and keeper, disk KiB, Leases: {early:?}, then {late:?}",
        samples.len() * 8
    );
    assert!((0..6).all(|at| late[at] <= early[at] + [2048, 2048, 2, 2, 64, 0][at]), "{samples:?}");
    assert!(samples.iter().all(|(_, sample)| sample[5] == late[5]) && late[4] <= samples[0].1[4] + 64, "{samples:?}");
}
