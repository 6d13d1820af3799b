//! A lost volume costs at most the run in progress.

use std::fs;
use std::path::Path;

use crate::harness::git::{EVERY_KIND_OF_WORK, commit, git_state};
use crate::harness::proxy::Fault;
use crate::harness::s3::{self, KEY, OTHER_KEY, S3};
use crate::harness::*;

/// With a store that the test can look into.
pub fn with_directory() -> Fixture {
    let t = Fixture::new();
    t.secret("backup", json!({"key": KEY}));
    let backup = json!({"url": format!("file://{}", t.path("store").display()), "keySecretRef": {"name": "backup"}});
    t.apply_repository(json!({"backup": backup, "interval": "1s"}));
    t
}

fn wipe(t: &mut Fixture) {
    t.kill();
    fs::remove_dir_all(t.volume()).unwrap();
    t.start();
}

#[track_caller]
fn recovered(t: &Fixture, name: &str, times: usize) -> Object {
    t.wait(WORKSPACE, name, |it| {
        it.actions().iter().filter(|action| **action == "Recovered").count() == times && it.is("BackedUp")
    })
}

fn series(t: &Fixture, name: [&str; 2]) -> String {
    sh(t.dir.path(), &format!("echo $PWD/store/v1/*/{}", coppice::api::names::digest(name)))
}

#[test]
fn everything_returns_after_a_wipe_and_a_force_push() {
    let (mut t, s3) = (Fixture::new(), S3::start("127.0.0.1"));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url)}));
    for name in ["w", "deleted", "ruined"] {
        t.workspace(name, json!({}));
    }
    t.apply(SESSION, "s", json!({"workspace": "w"}));
    let script =
        format!("{EVERY_KIND_OF_WORK}; head -c 12000000 /dev/urandom > large; echo said > \"$COPPICE_SESSION/log\"");
    let first = t.run_with("w", &script, json!({"session": "s"}));
    t.run("ruined", "echo unsaved > file; echo garbage > ../coppice/git/worktrees/workspace/index; rm .git");
    t.run("deleted", &format!("{}; echo unsaved > file", commit("unpushed")));
    let workspace = t.get(WORKSPACE, "w");
    assert!(workspace.is("BackedUp"));
    let before = git_state(&workspace.path());
    t.delete(WORKSPACE, "deleted");

    t.kill();
    sh(&t.remote.clone, "git checkout -q --orphan new; git commit -qm rewritten; git push -qf origin new:main :v1");
    sh(&t.remote.bare, "git gc -q --prune=now");
    wipe(&mut t);
    assert_eq!(recovered(&t, "w", 1).path(), workspace.path());
    assert_eq!(git_state(&workspace.path()), before);
    assert_eq!(
        t.run_with("w", "git fsck >/dev/null 2>&1; cat \"$COPPICE_SESSION/log\"", json!({"session": "s"})).log(),
        "said\n"
    );
    assert_eq!(t.get(INTENT, first.name())["status"], first["status"]);
    let ruined = recovered(&t, "ruined", 1);
    assert_eq!((ruined.reason(), &*read(ruined.path().join("file"))), ("WorktreeNotRegistered", "unsaved"));
    assert_eq!(sh(&t.export_rescue(), "cat file README; git log -1 --format=%s"), "unsaved\none\nunpushed");
    assert!(t.workspace("again", json!({"existingBranch": "coppice/deleted"})).path().join("unpushed").exists());
    assert!(!format!("{:?}{}", t.versions(), read(t.path("operator.log"))).contains(s3::SECRET_KEY));
}

#[test]
fn submodules_sparse_paths_and_a_conflict_return_though_the_remote_is_gone() {
    let mut t = with_directory();
    let library = Remote::create(&t.path("library"));
    sh(
        &t.remote.clone,
        &format!(
            "mkdir docs; echo d > docs/d; git -c protocol.file.allow=always submodule -q add {} lib; git add .; git commit -qm lib; git push -q",
            library.url()
        ),
    );
    let conflict = "git checkout -qb side; echo a > README; git commit -qam a; git checkout -q -; echo b > README; git commit -qam b; ! git merge side";
    let cases = [
        (
            "inner",
            json!({}),
            format!("cd lib; {}; echo edit > README; git rm -q run.sh; echo new > new", commit("inside")),
        ),
        ("emptied", json!({}), "git submodule -q deinit -f lib".into()),
        ("sparse", json!({"sparse": ["src"]}), "git sparse-checkout set docs; echo edit > docs/d".into()),
        ("conflict", json!({}), conflict.into()),
    ];
    let before = cases.clone().map(|(name, spec, script)| {
        t.workspace(name, spec);
        git_state(&t.after(name, &script).path())
    });
    sh(t.dir.path(), "rm -rf remote library");
    wipe(&mut t);
    assert_eq!(cases.map(|(name, ..)| git_state(&recovered(&t, name, 1).path())), before);
}

#[test]
fn with_the_store_down_work_goes_on_and_the_backup_catches_up() {
    let (mut t, s3) = (Fixture::new(), S3::start("127.0.0.1"));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url)}));
    t.workspace("w", json!({}));
    t.apply(SESSION, "s", json!({"workspace": "w"}));
    t.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
    s3.inject(|_| Some(Fault::Refuse(503)));
    for _ in 0..2 {
        t.run_with("w", "echo ran | tee -a count >> \"$COPPICE_SESSION/count\"", json!({"session": "s"}));
    }
    t.workspace("new", json!({}));
    t.delete(WORKSPACE, "new");
    let all = [(WORKSPACE, "w"), (SESSION, "s"), (REPOSITORY, "app")];
    for (kind, name) in all {
        t.wait(kind, name, |object| object.is("Ready") && object.reason_of("BackedUp") == "StoreUnavailable");
    }
    s3.inject(|_| None);
    for (kind, name) in all {
        t.wait(kind, name, |object| object.is("BackedUp"));
    }
    s3.forget();
    t.run("w", "echo edit >> README");
    assert!((1..10_000).contains(&s3.uploads().iter().map(|(_, size)| size).sum::<usize>()), "{:?}", s3.uploads());

    s3.inject(|_| Some(Fault::Refuse(503)));
    wipe(&mut t);
    t.wait_for(WORKSPACE, "w", "StoreUnavailable");
    s3.inject(|_| None);
    recovered(&t, "w", 1);
    assert_eq!(
        t.run_with("w", "cat count \"$COPPICE_SESSION/count\"", json!({"session": "s"})).log(),
        "ran\n".repeat(4)
    );
}

#[test]
fn the_store_sees_no_plaintext_and_every_change_to_it_is_detected() {
    let mut t = with_directory();
    t.workspace("telltale-workspace", json!({}));
    for name in ["telltale-a", "telltale-b"] {
        t.apply(SESSION, name, json!({"workspace": "telltale-workspace"}));
        t.run_with(
            "telltale-workspace",
            "echo telltale | tee telltale > \"$COPPICE_SESSION/telltale\"",
            json!({"session": name}),
        );
        t.wait(SESSION, name, |session| session.is("BackedUp"));
    }
    assert_eq!(
        sh(
            &t.path("store"),
            &format!("find . | grep -e telltale -e {} -e app || grep -rlaE 'telltale|README|refs/' . || true", t.name)
        ),
        ""
    );

    let [a, b] = ["telltale-a", "telltale-b"].map(|name| series(&t, ["session", name]));
    sh(t.dir.path(), &format!("cp -r {a} intact"));
    let batch = |dir: &str| format!("$(ls {dir}/* | grep -v manifest)");
    for damage in [
        format!(
            "f={}; b=$(od -An -tu1 -j60 -N1 $f); printf \"\\\\$(printf %o $((b ^ 1)))\" | dd of=$f bs=1 seek=60 conv=notrunc status=none",
            batch(&a)
        ),
        format!("truncate -s -1 {}", batch(&a)),
        format!("cp {} {}", batch(&b), batch(&a)),
        format!("cp {b}/*.manifest {a}"),
        format!("rm {}", batch(&a)),
    ] {
        t.kill();
        sh(&t.volume(), &format!("rm -r sessions/telltale-a; {damage}"));
        t.start();
        t.wait_for(SESSION, "telltale-a", "BackupUnreadable");
        assert!(!t.volume().join("sessions/telltale-a").exists());
        sh(t.dir.path(), &format!("cp intact/* {a}"));
        t.wait_for(SESSION, "telltale-a", "Available");
    }

    t.kill();
    let intact = crate::harness::git::snapshot(&t.path("store"), "-");
    t.secret("backup", json!({"key": OTHER_KEY}));
    wipe(&mut t);
    assert!(
        t.wait_for(WORKSPACE, "telltale-workspace", "BackupUnreadable")
            .message()
            .contains("a key that the Secret does not have")
    );
    assert_eq!(crate::harness::git::snapshot(&t.path("store"), "-"), intact);
    t.secret("backup", json!({"key": KEY}));
    recovered(&t, "telltale-workspace", 1);
}

#[test]
fn a_key_is_rotated_and_superseded_data_goes() {
    let mut t = with_directory();
    let kib = |t: &Fixture| sh(&t.path("store"), "find . -type f -exec cat {} + | wc -c").parse::<u64>().unwrap() >> 10;
    for name in ["w", "rescued", "dropped"] {
        t.workspace(name, json!({}));
        t.run(name, "head -c 1048576 /dev/urandom > file");
    }
    t.run("w", "head -c 1048576 /dev/urandom > file");
    assert!((3072..3200).contains(&kib(&t)), "{}", kib(&t));
    t.delete(WORKSPACE, "dropped");
    stdout(t.coppice(&["rescues", "delete", t.rescues()[0]["name"].as_str().unwrap()]));
    t.delete(WORKSPACE, "rescued");
    until("the deleted rescue is forgotten", || t.volume().join("forgotten").read_dir().unwrap().next().is_none());
    assert!((2048..2200).contains(&kib(&t)), "{}", kib(&t));

    let (files, under) =
        (t.get(WORKSPACE, "w").path(), |repository: &Object| repository.condition("BackedUp").cloned());
    let (before, content) =
        (under(&t.wait(REPOSITORY, "app", |it| it.is("BackedUp"))), fs::read(files.join("file")).unwrap());
    t.secret("backup", json!({"key": OTHER_KEY, "oldKeys": format!("{KEY}\r\n")}));
    t.wait(REPOSITORY, "app", |it| {
        it.is("BackedUp") && under(it).unwrap()["message"] != before.as_ref().unwrap()["message"]
    });
    t.secret("backup", json!({"key": OTHER_KEY}));
    wipe(&mut t);
    recovered(&t, "w", 1);
    assert!(fs::read(files.join("file")).unwrap() == content && Path::exists(&t.export_rescue().join("file")));
}

#[test]
fn one_lost_slot_and_a_lost_cluster_are_recovered_too() {
    let mut t = with_directory();
    let files = t.workspace("w", json!({})).path();
    t.run("w", "echo unsaved > file");
    t.kill();
    fs::remove_dir_all(files.parent().unwrap()).unwrap();
    t.start();
    recovered(&t, "w", 1);

    t.kill();
    t.force_delete(WORKSPACE, "w");
    t.apply_workspace("w", json!({}));
    wipe(&mut t);
    assert_eq!(read(recovered(&t, "w", 2).path().join("file")), "unsaved");
}

#[test]
fn a_backup_that_cannot_be_used_says_why() {
    let t = Fixture::new();
    t.secret("backup", json!({"key": "c2hvcnQ="}));
    t.secret("empty", json!({"other": "x"}));
    let says = |url: &str, text: &str| {
        t.apply_repository(
            json!({"backup": {"url": url, "secretRef": {"name": "empty"}, "keySecretRef": {"name": "backup"}}}),
        );
        t.wait(REPOSITORY, "app", |it| {
            it.is_current()
                && it.condition("BackedUp").is_some_and(|said| said["message"].as_str().unwrap().contains(text))
        });
    };
    says("s3://bucket", "32 bytes in base64");
    t.secret("backup", json!({"key": KEY}));
    says("s3://bucket/a", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    says("gs://bucket/a", "GOOGLE_SERVICE_ACCOUNT_KEY");
    says("az://container/a", "AZURE_STORAGE_ACCOUNT_KEY, or");
    t.workspace("w", json!({}));
    t.run("w", "true");
}

#[test]
fn an_emptied_store_is_filled_again_and_a_part_that_was_unreadable_returns_later() {
    let mut t = with_directory();
    t.workspace("w", json!({}));
    let refused = t.after("w", "git checkout -q --detach; echo unsaved > file");
    assert!(t.repair("w", "Restore", refused.fingerprint()).is("BackedUp"));
    let rescue = series(&t, ["slot", t.rescues()[0]["name"].as_str().unwrap()]);
    let is_saved = || sh(t.dir.path(), &format!("ls {rescue} 2>/dev/null || true")).contains("manifest");
    assert!(is_saved());
    fs::rename(t.path("store"), t.path("emptied")).unwrap();
    until("it is saved again", is_saved);
    t.wait(REPOSITORY, "app", |it| it.is("BackedUp") && sh(t.dir.path(), "ls store/v1/* | wc -l") == "3");
    t.wait(WORKSPACE, "w", |it| it.is("BackedUp"));

    t.kill();
    sh(t.dir.path(), &format!("mkdir away; mv $(ls {rescue}/* | grep -v manifest) away"));
    wipe(&mut t);
    recovered(&t, "w", 1);
    t.wait(REPOSITORY, "app", |it| it.reason_of("BackedUp") == "BackupUnreadable");
    t.kill();
    sh(t.dir.path(), &format!("mv away/* {rescue}"));
    t.start();
    t.wait(REPOSITORY, "app", |it| it.is("BackedUp"));
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");
}

#[test]
fn a_volume_that_was_rolled_back_does_not_replace_later_work() {
    let mut t = with_directory();
    let write = |t: &Fixture, workspace: &str, text: &str| {
        let script = format!("echo {text} | tee file > \"$COPPICE_SESSION/file\"");
        t.run_with(workspace, &script, json!({"session": workspace}));
    };
    for name in ["w", "same"] {
        t.workspace(name, json!({}));
        t.apply(SESSION, name, json!({"workspace": name}));
        write(&t, name, "early");
        t.wait(SESSION, name, |session| session.is("BackedUp"));
    }
    t.kill();
    sh(t.dir.path(), &format!("cp -a '{}' earlier", t.volume().display()));
    t.start();
    write(&t, "w", "late");
    t.wait(SESSION, "w", |session| session.is("BackedUp"));
    t.workspace("new", json!({}));
    t.run("new", "echo new > file");

    t.kill();
    fs::remove_dir_all(t.volume()).unwrap();
    fs::rename(t.path("earlier"), t.volume()).unwrap();
    t.start();
    assert_eq!(read(recovered(&t, "new", 1).path().join("file")), "new");
    write(&t, "w", "stale");
    write(&t, "same", "later");
    t.wait(SESSION, "same", |session| session.is("BackedUp"));
    for (kind, name) in [(REPOSITORY, "app"), (WORKSPACE, "w"), (SESSION, "w")] {
        t.wait(kind, name, |object| object.reason_of("BackedUp") == "BackupAhead");
    }

    wipe(&mut t);
    for (name, expected) in [("w", "late\n"), ("same", "later\n")] {
        recovered(&t, name, 1);
        let run = t.run_with(name, "cat file \"$COPPICE_SESSION/file\"", json!({"session": name}));
        assert_eq!(run.log(), expected.repeat(2));
    }
}

#[test]
fn one_damaged_session_holds_up_no_other() {
    let mut t = with_directory();
    t.workspace("w", json!({}));
    for name in ["damaged", "whole"] {
        t.apply(SESSION, name, json!({"workspace": "w"}));
        t.run_with("w", "echo said > \"$COPPICE_SESSION/log\"", json!({"session": name}));
    }
    t.kill();
    fs::write(t.volume().join("sessions/damaged/session.json"), "{").unwrap();
    t.start();
    assert!(t.wait_for(SESSION, "damaged", "StorageFailed").message().contains("is damaged"));
    stdout(t.coppice(&["session", "export", t.path("out").to_str().unwrap(), "whole"]));
    assert_eq!(sh(&t.path("out"), "find . -name log -exec cat {} +"), "said");

    for everything in [&["session", "list"][..], &["session", "export", t.path("all").to_str().unwrap()]] {
        assert!(stderr(t.coppice(everything)).contains("the session damaged is damaged"));
    }
    stdout(t.coppice(&["session", "delete", "damaged"]));
    assert_eq!(t.run_with("w", "ls \"$COPPICE_SESSION\"", json!({"session": "damaged"})).log(), "");
}

/// The intent `run` has the session `s`, and waits at the gate `go`.
fn with_session_damaged_under_a_command() -> Fixture {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(SESSION, "s", json!({"workspace": "w"}));
    t.apply_intent("run", "w", &t.gate("go"), json!({"session": "s"}));
    t.wait_for(INTENT, "run", "Running");
    fs::write(t.volume().join("sessions/s/session.json"), "{").unwrap();
    t
}

#[test]
fn a_damaged_session_is_not_deleted_under_its_command() {
    let t = with_session_damaged_under_a_command();
    assert!(stderr(t.coppice(&["session", "delete", "s"])).contains("a run has the session"));

    // The run cannot hand the session back, so it must be possible to delete it now.
    t.open_gate("go");
    t.wait_for(INTENT, "run", "Finishing");
    until("it is deleted", || t.coppice(&["session", "delete", "s"]).status.success());
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn a_damaged_session_is_not_held_by_a_later_intent_of_its_holders_name() {
    let t = with_session_damaged_under_a_command();
    t.delete(INTENT, "run");
    t.apply_intent("run", "w", "true", json!({}));
    t.wait(INTENT, "run", |run| !run.reason().is_empty());

    until("it is deleted", || t.coppice(&["session", "delete", "s"]).status.success());
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn a_rescue_is_named_as_deleted_before_it_goes_and_is_backed_up_until_then() {
    let mut t = with_directory();
    t.workspace("w", json!({}));
    t.run("w", "echo mine > file");
    t.delete(WORKSPACE, "w");
    let name = t.rescues()[0]["name"].as_str().unwrap().to_owned();
    let (rescue, marker) = (t.volume().join("rescues").join(&name), t.volume().join("forgotten").join(&name));
    until("it is saved", || rescue.join("saved-in").exists());
    t.assert_writes_cease();

    fs::write(t.path("crash"), "0").unwrap();
    assert!(!t.coppice(&["rescues", "delete", &name]).status.success());
    assert!(rescue.exists() && marker.exists());
    t.kill();
    fs::remove_file(t.path("crash")).unwrap();

    // The deletion of another rescue shows that the names have been gone through.
    t.start();
    t.workspace("other", json!({}));
    t.delete(WORKSPACE, "other");
    until("only the first is left", || {
        t.rescues().len() == 1 && marker.parent().unwrap().read_dir().unwrap().count() <= 1
    });
    t.assert_writes_cease();
    wipe(&mut t);
    until("it is recovered", || rescue.exists());
    assert_eq!(read(t.export_rescue().join("file")), "mine");
}
