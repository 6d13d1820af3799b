//! A keeper's disk is lost.

use crate::harness::git::{EVERY_KIND_OF_WORK, commit};
use crate::harness::pods::*;
use crate::harness::s3::{self, S3};
use crate::harness::suite::log;
use crate::harness::*;

/// The steps of docs/backup.md.
fn lose_the_volume(t: &Site) {
    let old = t.volume("coppice-app-0");
    t.start_deleting(CLAIM, "coppice-app-0");
    t.kubectl(&["delete", "pod", "-l", "coppice.dev/volume=coppice-app-0", "--wait=false"]);
    t.wait(CLAIM, "coppice-app-0", |claim| {
        claim["status"]["phase"] == "Bound" && !old.ends_with(claim.text("/spec/volumeName"))
    });
    std::fs::remove_dir_all(old).unwrap();
}

#[test]
fn a_workspace_and_its_session_return_on_a_new_volume() {
    let (t, s3) = (Site::empty(), S3::start(HOST));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url)}));
    t.workspace("w", json!({}));
    let folder = t.dir.path().join("s");
    sh(t.dir.path(), "mkdir -p s/state; echo imported > s/state/log");
    std::fs::write(
        folder.join("session.json"),
        json!({"version": 1, "namespace": t.name, "name": "s", "workspace": "w"}).to_string(),
    )
    .unwrap();
    stdout(t.coppice(&["session", "import", folder.to_str().unwrap()]));
    let state = "git status --porcelain; git ls-files -sv; git stash list; git log --format=%H; git diff; cat $COPPICE_SESSION/log";
    let before = log(
        &t,
        &t.run_with(
            "w",
            &format!("{EVERY_KIND_OF_WORK}; echo said >> $COPPICE_SESSION/log; {state}"),
            json!({"session": "s"}),
        ),
    );
    assert!(before.ends_with("imported\nsaid"));

    sh(&t.remote.clone, "git checkout -q --orphan new; git commit -qm rewritten; git push -qf origin new:main :v1");
    sh(&t.remote.bare, "git gc -q --prune=now");
    lose_the_volume(&t);
    t.wait(WORKSPACE, "w", |workspace| workspace.actions().contains(&"Recovered"));
    assert_eq!(log(&t, &t.run_with("w", state, json!({"session": "s"}))), before);
}

#[test]
fn without_a_backup_it_stalls() {
    let t = Site::new();
    t.workspace("w", json!({}));
    t.run("w", &commit("work"));
    lose_the_volume(&t);
    t.wait_for(WORKSPACE, "w", "SlotLost");
}
