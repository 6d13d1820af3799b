//! The plugin's read commands, beside `kubectl get` on the same objects.

use std::process::Command;
use std::time::Instant;

use crate::harness::*;
use crate::rig::{Rig, Samples, print_row};

/// `rig` has `count` workspaces, among them `name`.
pub fn commands(rig: &Rig, count: usize, name: &str) {
    let tools = stdout(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hack/tools")).output().unwrap());
    let time = |program: &str, args: &str, lines: usize| {
        let mut command = Command::new(program);
        command.args(args.split(' ')).args(["-n", &rig.namespace.name]).env("KUBECONFIG", kubeconfig());
        let start = Instant::now();
        let output = command.env("KUBECACHEDIR", rig.dir.path().join("cache")).output().unwrap();
        let time = start.elapsed();
        assert!(stdout(output).lines().count() >= lines);
        time
    };
    let one = format!("get ews {name}");
    for (ours, theirs, lines) in [
        ("status", "get wsrepo,ews,sbi", count),
        (&format!("status {name}"), &one, 2),
        (&format!("history {name}"), &one, 2),
    ] {
        let [mut our_times, mut their_times] = <[Samples; 2]>::default();
        for _ in 0..7 {
            our_times.0.push(time(COPPICE, ours, lines));
            their_times.0.push(time(&format!("{tools}/kubectl"), theirs, lines));
        }
        print_row(
            &format!("`{ours}` with {count} workspaces"),
            our_times.median(),
            &format!("`kubectl {theirs}`"),
            their_times.median(),
        );
    }
}
