//! Checkpoints, imports and backups, on a real S3 server.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Corpus;
use crate::harness::s3::{self, S3};
use crate::harness::*;
use crate::rig::{Rig, Samples, flush, print_figure, print_row, time_git};

fn backed_up(url: &str, endpoint: &str) -> (Rig, Object) {
    let rig = Rig::start(json!({"url": url, "warm": 0}));
    rig.namespace.patch(REPOSITORY, "app", json!({"backup": s3::backup(&rig.namespace, endpoint)}));
    let workspace = rig.create("w").1;
    rig.namespace.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
    (rig, workspace)
}

fn folder(rig: &Rig, dir: &Path, name: &str) -> std::path::PathBuf {
    std::fs::create_dir_all(dir.join(name).join("state")).unwrap();
    let record = json!({"version": 1, "namespace": rig.namespace.name, "name": name, "workspace": "w"});
    std::fs::write(dir.join(name).join("session.json"), record.to_string()).unwrap();
    dir.join(name).join("state")
}

/// Returns the time, the importer's peak of heap, and what the keeper's heap grew by at its peak, in MiB.
fn import(rig: &Rig, dir: &Path) -> (Duration, f64, f64) {
    let heap = |pid: u32| {
        procfs::process::Process::new(pid.cast_signed())
            .and_then(|it| it.status())
            .ok()
            .and_then(|it| it.rssanon)
            .unwrap_or(0) as f64
            / 1024.0
    };
    let (keeper, mut importer) = (rig.operator.0.id(), Command::new(COPPICE));
    importer.args(["session", "import", "-n", &rig.namespace.name]).arg(dir).env("KUBECONFIG", kubeconfig());
    let (before, start, mut importer) = (heap(keeper), Instant::now(), importer.stdout(Stdio::null()).spawn().unwrap());
    let (mut own, mut theirs) = (0.0, before);
    while importer.try_wait().unwrap().is_none() {
        (own, theirs) = (heap(importer.id()).max(own), heap(keeper).max(theirs));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(importer.wait().unwrap().success());
    (start.elapsed(), own, theirs - before)
}

fn assert_exports_equal(rig: &Rig, source: &Path) {
    let out = tempfile::tempdir().unwrap();
    stdout(rig.namespace.coppice(&["session", "export", out.path().to_str().unwrap()]));
    sh(out.path(), &format!("diff -r -x session.json . '{}'", source.display()));
}

/// `text` supplies the state: source code compresses about as transcripts do.
pub fn sessions(text: &Corpus) {
    let scratch = tempfile::tempdir().unwrap();
    let (remote, endpoint) = (Remote::create(&scratch.path().join("remote")), &s3::SERVER.0);
    let transcript = |bytes: u64| {
        format!("while :; do git -C '{}' archive HEAD || break; done | head -c {bytes}", text.path.display())
    };
    let report = |what: &str, (time, own, theirs): (Duration, f64, f64)| {
        print_figure(
            &format!("Importing {what}"),
            &format!("{:.1} s; the importer's heap {own:.0} MiB, the keeper's +{theirs:.0} MiB", time.as_secs_f64()),
        );
    };

    let ((rig, _), many) = (backed_up(&remote.url(), endpoint), scratch.path().join("many"));
    sh(scratch.path(), &format!("{} | split -b 100000 -d -a 3 - part", transcript(80_000_000)));
    for index in 0..800 {
        sh(&folder(&rig, &many, &format!("s{index}")), &format!("split -b 20000 ../../../part{index:03}"));
    }
    report("800 sessions of 100 kB", import(&rig, &many));
    assert_exports_equal(&rig, &many);

    let ((rig, _), large) = (backed_up(&remote.url(), endpoint), scratch.path().join("large"));
    let state = folder(&rig, &large, "large");
    sh(&state, &format!("{} > all; tail -c 256M all | split -b 200K -a 3; truncate -s 768M all", transcript(1 << 30)));
    report("one session of 1 GiB", import(&rig, &large));
    assert_exports_equal(&rig, &large);

    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for round in 0..3 {
        let name = format!("s{round}");
        rig.namespace.apply(SESSION, &name, json!({"workspace": "w"}));
        let (ready, go) = (scratch.path().join(format!("ready-{round}")), scratch.path().join(format!("go-{round}")));
        let script = format!(
            "cp -r '{}'/. \"$COPPICE_SESSION\"; touch {}; until [ -e {} ]; do sleep 0.01; done",
            state.display(),
            ready.display(),
            go.display()
        );
        rig.namespace.apply_intent(&name, "w", &script, json!({"session": name}));
        until("the state is written", || ready.exists());
        flush();
        let start = Instant::now();
        std::fs::write(go, "").unwrap();
        rig.workspaces.until(|workspace, _| workspace.text("/status/lastRun/name") == name);
        ours.0.push(start.elapsed());
        rig.namespace.wait(SESSION, &name, |session| {
            session.is("BackedUp") && session["status"]["checkpoint"]["bytes"] == 1 << 30
        });
        flush();
        let start = Instant::now();
        let login = format!(
            "--aws-sigv4 aws:amz:us-east-1:s3 -u test:{} -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD'",
            s3::SECRET_KEY
        );
        sh(
            scratch.path(),
            &format!(
                "tar -C '{}' -c . | zstd -qf -o peer; curl -sf --noproxy '*' {login} -T peer {endpoint}/backups/peer-{round}",
                state.display()
            ),
        );
        theirs.0.push(start.elapsed());
    }
    print_row(
        "Checkpoint of 1 GiB, from the command's end",
        ours.median(),
        "tar and zstd, then an upload",
        theirs.median(),
    );
}

pub fn backup(corpus: &Corpus) {
    let s3 = S3::start("127.0.0.1");
    let (mut rig, workspace) = backed_up(&corpus.url, &s3.url);
    let edit = r#"echo edit >> "$(git ls-tree -rl HEAD | awk -F '[ \t]+' '/^100/ && $4 > 1000 { print $5; exit }')"; git status -s"#;
    let (mut uploaded, mut ours, mut theirs) = (0, Samples::default(), Samples::default());
    for round in 1..=3 {
        rig.namespace.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
        s3.forget();
        let edited = rig.namespace.run("w", edit).log();
        uploaded = uploaded.max(s3.uploads().iter().map(|(_, size)| size).sum());

        rig.wait_for_spares(0);
        rig.stop();
        std::fs::rename(rig.volume(), rig.dir.path().join(format!("lost-{round}"))).unwrap();
        flush();
        let start = Instant::now();
        rig.restart();
        let recoveries = |workspace: &Object| workspace.actions().iter().filter(|it| **it == "Recovered").count();
        ours.0.push(rig.workspaces.until(|workspace, _| recoveries(workspace) == round).0 - start);
        assert_eq!(sh(&workspace.path(), "git status -s"), edited.trim_end());

        // Or the building of the pristine worktree would slow the peer.
        rig.wait_for_spares(0);
        flush();
        theirs.0.push(time_git(rig.dir.path(), &["clone", "--quiet", &corpus.url, &format!("peer-{round}")]));
    }
    let name = &corpus.name;
    print_figure(
        &format!("Uploaded by the backup after a one-file edit, at most ({name})"),
        &format!("{:.1} kB", uploaded as f64 / 1000.0),
    );
    print_row(&format!("Recovery of a lost volume ({name})"), ours.median(), "`git clone`", theirs.median());
}
