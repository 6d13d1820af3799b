//! An export is whole whatever the keeper does meanwhile, and a slow one holds up nothing else.

use coppice::wire::pipe::Pipe;
use futures::TryStreamExt;

use crate::backup::with_directory;
use crate::harness::api::RUNTIME;
use crate::harness::proxy::Fault;
use crate::harness::s3::{self, S3};
use crate::harness::*;

/// More than the buffers on the way hold, so an export that nobody reads stays under way.
const LARGE_WORK: &str = "head -c 20000000 /dev/urandom > large";

fn stall(t: &Fixture, path: &str) -> Pipe {
    let keeper = t.keeper();
    RUNTIME.block_on(keeper.get(path)).unwrap()
}

fn finish(export: Pipe) {
    RUNTIME.block_on(export.try_for_each(async |_| Ok(()))).unwrap();
}

/// Returns once a pass of the keeper's upkeep, begun after now, has ended.
fn await_upkeep(t: &Fixture) {
    for name in ["first", "second"] {
        t.workspace(name, json!({}));
        t.delete(WORKSPACE, name);
        let leftovers = format!("find trash -mindepth 1; find rescues -maxdepth 1 -name '{name}-*'");
        until("the space is free", || git::try_sh(&t.volume(), &leftovers).stdout.is_empty());
    }
}

#[test]
fn a_slow_export_of_one_rescue_holds_up_no_other() {
    let t = Fixture::new();
    for (name, script) in [("slow", LARGE_WORK), ("other", "echo mine > file")] {
        t.workspace(name, json!({}));
        t.run(name, script);
        t.delete(WORKSPACE, name);
    }
    let of = |workspace: &str| t.rescues().into_iter().find(|rescue| rescue["workspace"] == workspace).unwrap();
    let slow = stall(&t, &format!("rescues/{}", of("slow")["name"].as_str().unwrap()));

    await_upkeep(&t);
    let other = of("other");
    assert_eq!(read(t.export(&other, t.dir.path()).join("file")), "mine");
    stdout(t.coppice(&["rescues", "delete", other["name"].as_str().unwrap()]));
    assert_eq!(t.rescues().len(), 1);
    finish(slow);
}

#[test]
fn a_slow_export_holds_up_neither_the_backup_nor_deletions() {
    let t = with_directory();
    t.workspace("w", json!({}));
    t.run("w", LARGE_WORK);
    t.delete(WORKSPACE, "w");
    let name = t.rescues()[0]["name"].as_str().unwrap().to_owned();
    let saved_in = || read(t.volume().join("rescues").join(&name).join("saved-in"));
    let (before, slow) = (saved_in(), stall(&t, &format!("rescues/{name}")));

    t.patch(REPOSITORY, "app", json!({"backup": {"url": format!("file://{}", t.path("other").display())}}));
    until("the new store has the rescue", || saved_in() != before);
    await_upkeep(&t);
    finish(slow);
}

#[test]
fn a_deletion_that_waits_for_an_export_does_not_hold_up_the_backup() {
    let t = with_directory();
    t.workspace("w", json!({}));
    t.run("w", LARGE_WORK);
    t.delete(WORKSPACE, "w");
    let name = t.rescues()[0]["name"].as_str().unwrap().to_owned();
    let (rescue, path) = (t.volume().join("rescues").join(&name), format!("rescues/{name}"));
    let (before, slow, keeper) = (read(rescue.join("saved-in")), stall(&t, &path), t.keeper());
    let deletion = RUNTIME.spawn(async move { keeper.delete(&path).await.unwrap() });
    await_upkeep(&t);

    t.patch(REPOSITORY, "app", json!({"backup": {"url": format!("file://{}", t.path("other").display())}}));
    until("the new store has the rescue", || read(rescue.join("saved-in")) != before);
    finish(slow);
    RUNTIME.block_on(deletion).unwrap();
    assert!(!rescue.exists());
}

#[test]
fn a_slow_upload_of_a_rescue_does_not_hold_up_its_export() {
    let (t, s3) = (Fixture::new(), S3::start("127.0.0.1"));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url)}));
    t.workspace("w", json!({}));
    t.run("w", "echo mine > file");
    t.wait(REPOSITORY, "app", |repository| repository.is("BackedUp"));
    s3.forget();
    s3.inject(|upload| upload.map(|_| Fault::HoldRequest));
    t.start_deleting(WORKSPACE, "w");
    until("an upload hangs", || !s3.uploads().is_empty());

    assert_eq!(read(t.export_rescue().join("file")), "mine");
    let paths: Vec<_> = s3.uploads().into_iter().map(|(path, _)| path).collect();
    assert!(!paths[1..].contains(&paths[0]), "the export waited until the upload timed out");
}

#[test]
fn the_mirror_is_not_repacked_under_an_export() {
    let t = Fixture::new();
    let mirror = t.volume().join("mirror");
    let packs = || sh(&mirror, "ls objects/pack/*.pack | wc -l").parse::<usize>().unwrap();
    sh(&t.workspace("w", json!({})).path(), LARGE_WORK);
    for is_rescue in [false, true] {
        let export = if is_rescue {
            t.delete(WORKSPACE, "w");
            stall(&t, &format!("rescues/{}", t.rescues()[0]["name"].as_str().unwrap()))
        } else {
            stall(&t, "workspaces/w/export")
        };
        let pack = format!("echo {is_rescue} $n | git hash-object -w --stdin | git pack-objects -q objects/pack/pack");
        sh(&mirror, &format!("for n in $(seq 51); do {pack}; done"));
        await_upkeep(&t);
        assert!(packs() > 50);
        finish(export);
        await_upkeep(&t);
        assert!(packs() < 50);
    }
}

#[test]
fn a_pack_that_is_still_arriving_is_left_out() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.drain();
    let partial = "find . -name '*tmp*pack*' | wc -l";
    sh(&t.volume(), "touch mirror/objects/pack/tmp_pack_abc mirror/objects/pack/.tmp-1-pack-abc.pack");
    stdout(t.coppice(&["export", "w", t.path("export").to_str().unwrap()]));
    assert_eq!([t.path("export"), t.volume()].map(|dir| sh(&dir, partial)), ["0", "2"]);
}
