//! Copying a workspace into a sandbox and back, with the Local provider. `pods` does the same on Pods.

use std::time::Instant;

use crate::Corpus;
use crate::harness::*;
use crate::rig::{Rig, Samples, Watch, flush, print_figure, print_row, time_git};

pub fn local(corpus: &Corpus) {
    let rig = Rig::start(json!({"url": corpus.url, "warm": 0}));
    let (t, files) = (&rig.namespace, rig.create("w").1.path());
    t.apply(PROFILE, "p", json!({"provider": "Local", "workspaceAccess": "Copy", "copyBackInterval": "1s"}));
    let (intents, [mut ours, mut theirs], mut sent) = (Watch::start(t, INTENT), <[Samples; 2]>::default(), 0);
    for round in 0..3 {
        let (name, go) = (format!("run-{round}"), rig.dir.path().join(format!("go-{round}")));
        rig.wait_for_spares(0);
        flush();
        theirs.0.push(time_git(rig.dir.path(), &["clone", "--quiet", "--depth=1", &corpus.url, &name]));
        flush();
        let start = Instant::now();
        let script = format!(
            "echo {name} >> edited; touch {0}.ready; until [ -e {0} ]; do sleep 0.1; done; git status -s",
            go.display()
        );
        t.apply_intent(&name, "w", &script, json!({"profile": "p"}));
        ours.0.push(intents.until(|intent, _| intent.name() == name && intent.reason() == "Running").0 - start);
        t.wait(INTENT, &name, |intent| !intent["status"]["copy"]["lastCopiedBack"].is_null());
        sent = eventually(|| sh(&files, "cat ../returned/* | wc -c").parse::<u32>().map_err(|error| error.to_string()));
        std::fs::write(go, "").unwrap();
        assert_eq!(t.finished(&name).log(), "?? edited\n");
        assert!(read(files.join("edited")).ends_with(&name));
    }
    print_row(
        &format!("Copy-in, from the intent to Running ({})", corpus.name),
        ours.median(),
        "a shallow clone",
        theirs.median(),
    );
    print_figure(
        &format!("Sent by the copy-back of a one-file edit ({})", corpus.name),
        &format!("{:.1} kB", f64::from(sent) / 1000.0),
    );
}
