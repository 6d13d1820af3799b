//! Many workspaces on a small repository: a burst, and the cost of idle ones.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::StreamExt;

use crate::harness::api::RUNTIME;
use crate::harness::*;
use crate::rig::{Rig, Samples, print_figure, print_row, resident_mib};

/// As a GitOps tool would: 16 requests at a time.
fn create_many(namespace: &Namespace, names: &[String]) {
    let api = namespace.api(WORKSPACE);
    let creates = futures::stream::iter(names).for_each_concurrent(16, async |name| {
        let manifest = Namespace::manifest(WORKSPACE, name, json!({"spec": {"repository": "app"}}));
        api.create(&Default::default(), &serde_json::from_value(manifest).unwrap()).await.unwrap();
    });
    RUNTIME.block_on(creates);
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}-{index}")).collect()
}

/// From the first request until the last is Ready.
fn make_ready(rig: &Rig, names: &[String]) -> Duration {
    let (mut pending, mut paths, start) =
        (names.iter().map(String::as_str).collect::<BTreeSet<_>>(), Vec::new(), Instant::now());
    create_many(&rig.namespace, names);
    let (seen, _) = rig.workspaces.until(|workspace, _| {
        paths.extend((workspace.is("Ready") && pending.remove(workspace.name())).then(|| workspace.path()));
        pending.is_empty()
    });
    assert!(paths.iter().all(|path| read(path.join("src/main.rs")) == "fn main() {}"));
    seen - start
}

fn small_rig() -> (Rig, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (Rig::start(json!({"url": Remote::create(dir.path()).url()})), dir)
}

pub fn burst() {
    // Removed only at the end, since some file systems make new files slowly just after many were deleted.
    let (mut ours, mut bare, mut files) = (Samples::default(), Samples::default(), Vec::new());
    for _ in 0..5 {
        let (unserved, (rig, _remote), names) = (Namespace::unwatched(kubeconfig()), small_rig(), names("w", 300));
        rig.wait_for_spares(4);
        let start = Instant::now();
        create_many(&unserved, &names);
        bare.0.push(start.elapsed());
        ours.0.push(make_ready(&rig, &names));
        files.push(rig.dir);
    }
    print_row("300 workspaces at once, until all are Ready", ours.median(), "300 bare creates", bare.median());
}

pub fn idle() {
    const WINDOW: Duration = Duration::from_secs(60);
    let rigs = [small_rig(), small_rig()];
    let [(few, _), (many, _)] = &rigs;
    let operator = many.process();
    many.wait_for_spares(4);
    let empty = resident_mib(&operator);
    make_ready(few, &names("first", 10));
    crate::reading::commands(few, 10, "first-0");
    make_ready(few, &names("w", 490));
    for batch in 0..10 {
        make_ready(many, &names(&format!("w{batch}"), 500));
    }

    // The window is the measure. It opens once the last Events are out.
    many.wait_until_quiet();
    let versions = || {
        [WORKSPACE, REPOSITORY, LEASE].map(|kind| {
            many.namespace
                .list(kind)
                .into_iter()
                .map(|it| it["metadata"]["resourceVersion"].clone())
                .collect::<Vec<_>>()
        })
    };
    let (before, ticks_before) = (versions(), many.ticks());
    std::thread::sleep(WINDOW);
    let busy = (many.ticks() - ticks_before) as f64 / procfs::ticks_per_second() as f64 / WINDOW.as_secs_f64();
    assert!(versions() == before, "idle objects were written to");
    let full = resident_mib(&operator);

    crate::reading::commands(many, 5000, "w0-0");
    let mut latency = <[Samples; 2]>::default();
    for round in 0..40 {
        for (rig, samples) in [few, many].iter().zip(&mut latency) {
            rig.wait_for_spares(4);
            samples.0.push(rig.create(&format!("timed-{round}")).0);
        }
    }
    print_row("Create to Ready beside 5,000 idle workspaces", latency[1].median(), "beside 500", latency[0].median());
    print_figure("CPU with 5,000 idle workspaces, and no writes", &format!("{:.2}% of a core", busy * 100.0));
    print_figure("Resident memory, operator and keeper in one process", &format!("{empty:.1} MiB"));
    print_figure("What 5,000 workspaces add to that", &format!("{:.1} MiB", full - empty));
}
