//! Runs each scenario once for every point at which it can fail, and compares the end with that of a run without faults.
//!
//! `make faults` tries every point. Otherwise a seeded few are picked.

mod scenarios;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use scenarios::Scenario;

use crate::harness::git::try_sh;
use crate::harness::proxy::Fault;
use crate::harness::*;

const NEVER: usize = 1_000_000;
const STORMS: u64 = 4;
const WRITE_FAULTS: [Fault; 6] = [
    Fault::HoldRequest,
    Fault::HoldReply,
    Fault::Refuse(409),
    Fault::Refuse(429),
    Fault::FailAfter(500),
    Fault::FailAfter(504),
];

#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    /// A crash before or after a durable step on the disk or in the store.
    Disk(usize),
    /// At an API write. One that is held is a crash.
    Write(usize, Fault),
    Storm(u64),
}

struct Trial {
    end: String,
    disk_points: usize,
    writes: usize,
    struck: bool,
}

struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Starts the operator again whenever it has died, or hangs on a write that the proxy holds.
fn supervise(t: &Fixture, mut operator: Option<Process>, done: &AtomicBool, crashes: &AtomicUsize) {
    while !done.load(SeqCst) {
        let is_held = t.proxy.writes().iter().any(|call| call.code.is_none());
        if is_held || operator.as_mut().is_none_or(|operator| operator.0.try_wait().unwrap().is_some()) {
            if operator.take().is_some() {
                crashes.fetch_add(1, SeqCst);
                fs::remove_file(t.path("crash")).ok();
                t.proxy.forget();
            }
            operator = Some(t.operator());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn try_out(scenario: &Scenario, trouble: Trouble, expected: Option<&str>) -> Trial {
    let mut t = (scenario.set_up)();
    let (operator, t) = (t.operator.take(), &t);
    t.proxy.forget();
    let (writes, first) =
        (std::sync::Arc::new(AtomicUsize::new(0)), if let Trouble::Disk(nth) = trouble { nth } else { NEVER });
    fs::write(t.path("crash"), first.to_string()).unwrap();
    let counted = writes.clone();
    t.proxy.inject(move |call| {
        let nth = (call.method != "GET" && !call.path.ends_with("/events")).then(|| counted.fetch_add(1, SeqCst));
        if let Trouble::Write(at, fault) = trouble { (nth == Some(at)).then_some(fault) } else { None }
    });
    if let Trouble::Storm(seed) = trouble {
        t.proxy.weather().storm(seed);
    }

    let (done, crashes) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let _done = Raise(&done);
        scope.spawn(|| supervise(t, operator, &done, &crashes));
        (scenario.act)(t);
        t.proxy.weather().calm();
        let end = eventually(|| {
            let (before, end) = (writes.load(SeqCst), end_state(t)?);
            let is_as_expected = expected.map_or_else(|| end_state(t).as_ref() == Ok(&end), |expected| expected == end);
            if is_as_expected && writes.load(SeqCst) == before {
                Ok(end)
            } else {
                Err(format!("{end}\n--- expected\n{}", expected.unwrap_or_default()))
            }
        });
        let left = fs::read_to_string(t.path("crash")).ok().and_then(|left| left.parse().ok()).unwrap_or(NEVER);
        let (writes, struck) = (writes.load(SeqCst), crashes.load(SeqCst) + t.proxy.weather().injected > 0);
        if matches!(trouble, Trouble::Storm(_)) {
            t.assert_writes_cease();
        }
        Trial {
            end,
            disk_points: NEVER.saturating_sub(left),
            writes,
            struck: struck || matches!(trouble, Trouble::Write(at, _) if at < writes),
        }
    })
}

/// All that a user could tell two runs apart by, other than times and IDs. An error while anything is under way.
fn end_state(t: &Fixture) -> Result<String, String> {
    let mut state = format!("{:?}\n", t.holds());
    for object in [REPOSITORY, WORKSPACE, INTENT, SESSION].into_iter().flat_map(|kind| t.list(kind)) {
        if !object.is_current()
            || object.is("Reconciling")
            || object.condition("BackedUp").is_some() && !object.is("BackedUp")
        {
            return Err(format!("{object:?}"));
        }
        let (status, others) =
            (&object["status"], ["Pushed", "Repaired", "Finished"].map(|name| object.reason_of(name)));
        let facts = [
            "/branch",
            "/branchOwned",
            "/ahead",
            "/heldBy/name",
            "/exitCode",
            "/result/branch",
            "/result/dirty",
            "/checkpoint/digest",
        ];
        let facts = json!(facts.map(|pointer| status.pointer(pointer)));
        state += &format!("{} {} {others:?} {:?} {facts}\n", object.name(), object.reason(), object.actions());
    }
    let rescues = t.coppice(&["rescues", "list"]);
    let on_disk = try_sh(
        t.dir.path(),
        &format!(
            r#"cat commands 2>/dev/null || true; git -C remote/bare.git log --branches --format='%D %s'
        cd 'local storage'; ls .sandboxes 2>/dev/null | wc -l; cd {}/app/0
        git -C mirror for-each-ref --format='%(refname:lstrip=4) %(subject)' refs/coppice/kept
        shopt -s nullglob; for dir in slots/* rescues/*; do (
          echo "${{dir%%/*}}"; cd "$dir"; ls; cd workspace; git --no-optional-locks status -sb; git log --format=%s; grep -r '' --exclude=.git . | sort
        ); done; for dir in sessions/*/*/; do cat "$dir"* | sha1sum; done"#,
            t.name
        ),
    );
    if !rescues.status.success() || !on_disk.status.success() {
        return Err(format!("{rescues:?} {on_disk:?}"));
    }
    Ok(state + &String::from_utf8_lossy(&on_disk.stdout))
}

#[test]
fn every_fault_is_survived() {
    let only = std::env::var("COPPICE_FAULTS").ok();
    let (mut rng, mut trials) = (fastrand::Rng::with_seed(1), Vec::new());
    for scenario in
        scenarios::ALL.iter().filter(|scenario| only.as_ref().is_none_or(|only| scenario.name.contains(only)))
    {
        let clean = try_out(scenario, Trouble::None, None);
        let writes = (0..clean.writes).flat_map(|nth| WRITE_FAULTS.map(|fault| Trouble::Write(nth, fault)));
        let kinds: [Vec<_>; 3] = [
            (0..clean.disk_points).map(Trouble::Disk).collect(),
            writes.collect(),
            (0..STORMS).map(|_| Trouble::Storm(rng.u64(..))).collect(),
        ];
        let troubles = if only.is_some() {
            kinds.concat()
        } else {
            kinds.into_iter().filter_map(|kind| rng.choice(kind)).collect()
        };
        trials.extend(troubles.into_iter().map(|trouble| (scenario, trouble, clean.end.clone())));
    }

    let (total, trials, failed) = (trials.len(), Mutex::new(trials), Mutex::new(Vec::new()));
    let struck = <[AtomicUsize; 4]>::default();
    let next = || trials.lock().unwrap().pop();
    let work = || {
        while let Some((scenario, trouble, expected)) = next() {
            let kind = match trouble {
                Trouble::None | Trouble::Disk(_) => 0,
                Trouble::Write(_, Fault::HoldRequest | Fault::HoldReply) => 1,
                Trouble::Write(..) => 2,
                Trouble::Storm(_) => 3,
            };
            match catch_unwind(AssertUnwindSafe(|| try_out(scenario, trouble, Some(&expected)))) {
                Ok(trial) => drop(struck[kind].fetch_add(trial.struck.into(), SeqCst)),
                Err(_) => {
                    eprintln!("not survived: {} {trouble:?}", scenario.name);
                    failed.lock().unwrap().push((scenario.name, trouble));
                }
            }
        }
    };
    std::thread::scope(|scope| (0..if only.is_some() { 5 } else { 2 }).for_each(|_| drop(scope.spawn(work))));
    let ([disk, write, error, storm], failed) = (struck.map(AtomicUsize::into_inner), failed.into_inner().unwrap());
    println!(
        "faults: {total} trials; survived {disk} crashes at disk steps, {write} at API writes, {error} API errors, {storm} watch storms; {} failed",
        failed.len()
    );
    assert!(failed.is_empty(), "{failed:?}");
    // One scenario alone may have no step on the disk.
    assert!((disk > 0 || only.is_some_and(|only| !only.is_empty())) && write + error > 0, "no fault struck");
}
