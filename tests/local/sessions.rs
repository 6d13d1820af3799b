//! An agent's state, from sandbox to sandbox and from a local disk into the cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::harness::git::snapshot;
use crate::harness::proxy::Fault;
use crate::harness::s3::{self, S3};
use crate::harness::*;

pub fn spec() -> Value {
    json!({"workspace": "w", "agent": "reviewer", "runner": "claude-code", "protocolLease": "conv-81f2", "providerDigest": "sha256:1"})
}

/// A folder of the session `name`, whose state `script` makes.
pub fn folder(t: &Fixture, name: &str, changes: Value, script: &str) -> PathBuf {
    let (dir, mut record) = (t.path("import").join(name), spec());
    fs::create_dir_all(dir.join("state")).unwrap();
    (record["version"], record["namespace"], record["name"]) = (json!(1), json!(t.name), json!(name));
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(dir.join("session.json"), format!("{record:#}")).unwrap();
    sh(&dir.join("state"), script);
    dir
}

fn import(t: &Fixture, dir: &Path, flags: &[&str]) -> String {
    let output = t.coppice(&[&["session", "import", dir.to_str().unwrap()], flags].concat());
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert_eq!(output.status.success(), text.contains("refused 0"), "{output:?}");
    text
}

fn exported(t: &Fixture, name: &str) -> PathBuf {
    let dir = t.path(&format!("export-{}", fastrand::u32(..)));
    stdout(t.coppice(&["session", "export", dir.to_str().unwrap(), name]));
    dir.join(name)
}

fn run(t: &Fixture, session: &str, script: &str) -> String {
    t.run_with("w", &format!("cd \"$COPPICE_SESSION\"; {script}"), json!({"session": session})).log()
}

fn with_s3() -> (Fixture, S3) {
    let (t, s3) = (Fixture::new(), S3::start("127.0.0.1"));
    t.apply_repository(json!({"backup": s3::backup(&t, &s3.url)}));
    t.workspace("w", json!({}));
    t.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
    s3.forget();
    (t, s3)
}

#[test]
fn state_follows_its_session_and_no_other() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent(
        "early",
        "w",
        "cd \"$COPPICE_SESSION\"; mkdir -p a/b; echo one > a/b/log; chmod 500 a",
        json!({"session": "s"}),
    );
    t.wait_for(INTENT, "early", "SessionNotFound");
    t.apply_intent("later", "w", "true", json!({}));
    assert!(t.wait_for(INTENT, "later", "WorkspaceBusy").message().contains("Intent early is older"));
    t.apply(SESSION, "s", spec());
    t.apply(SESSION, "other", json!({"workspace": "w"}));
    let first = t.finished("early");
    let session = t.wait(SESSION, "s", |session| session["status"]["checkpoint"]["records"] == 1);
    assert_eq!(session["status"]["checkpoint"]["sandbox"], first["status"]["sandbox"]["id"]);

    assert_eq!(t.run("w", "ls -A \"$COPPICE_SESSION\"; touch \"$COPPICE_SESSION/scratch\"").log(), "");
    assert_eq!(run(&t, "other", "ls -A"), "");
    t.delete(SESSION, "s");
    t.delete(WORKSPACE, "w");
    t.apply(SESSION, "s", spec());
    t.wait_for(SESSION, "s", "WorkspaceNotFound");
    t.workspace("w", json!({}));
    assert_eq!(run(&t, "s", "ls; cat a/b/log"), "a\none\n");

    stdout(t.coppice(&["session", "delete", "s"]));
    assert_eq!(run(&t, "s", "ls -A"), "");
}

#[test]
fn a_foreign_workspace_or_another_identity_gets_nothing() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.workspace("foreign", json!({}));
    t.apply(SESSION, "s", spec());
    run(&t, "s", "echo secret > file");
    t.apply_intent("thief", "foreign", "true", json!({"session": "s"}));
    assert!(t.wait_for(INTENT, "thief", "IdentityMismatch").message().contains("workspace is \"foreign\""));
    t.try_patch(SESSION, "s", json!({"spec": {"protocolLease": "new"}})).unwrap_err();

    t.delete(SESSION, "s");
    let mut changed = spec();
    changed["protocolLease"] = json!("new");
    t.apply(SESSION, "s", changed);
    t.apply_intent("waits", "w", "true", json!({"session": "s"}));
    assert!(t.wait_for(SESSION, "s", "IdentityMismatch").message().contains("protocolLease"));
    t.wait_for(INTENT, "waits", "SessionNotReady");
    assert_eq!(read(exported(&t, "s").join("state/file")), "secret");
}

#[test]
fn each_of_the_eight_fields_is_named_before_a_record_is_written() {
    let (t, s3) = with_s3();
    t.workspace("foreign", json!({}));
    t.wait(WORKSPACE, "foreign", |workspace| workspace.is("BackedUp"));
    t.apply(SESSION, "s", spec());
    s3.forget();
    for (field, value) in [
        ("namespace", "elsewhere"),
        ("name", "Not/It"),
        ("workspace", "foreign"),
        ("agent", "x"),
        ("runner", "x"),
        ("protocolLease", "sandbox-42"),
        ("providerDigest", "x"),
        ("path", "/state"),
    ] {
        let said = import(&t, &folder(&t, "s", json!({field: value}), "echo one > file"), &[]);
        assert!(said.contains(&format!(": {field} ")) && said.contains("refused 1"), "{said}");
    }
    assert_eq!(s3.uploads(), []);

    assert!(import(&t, &folder(&t, "s", json!({"sandbox": "sandbox-42"}), "true"), &[]).contains("imported 1"));
    t.wait(SESSION, "s", |session| {
        session["status"]["checkpoint"]["sandbox"] == "sandbox-42" && session.is("BackedUp")
    });
    assert_eq!(run(&t, "s", "cat file"), "one\n");
}

#[test]
fn an_import_can_be_tried_repeated_and_reversed() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let odd = r#"mkdir -p 'a b/empty'; echo x > "$(printf 'l\351\n\033')"; ln -s /etc/passwd out; ln -s ../.. up; ln -s ./a//b untidy; echo y > run; chmod 755 run"#;
    let good = folder(&t, "good", json!({}), odd);
    sh(&good, r"sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' session.json");
    folder(&t, "orphan", json!({"workspace": "nope"}), "true");
    folder(&t, "typo", json!({"protocol_lease": "x"}), "true");
    folder(&t, "invalid", json!({"path": "/workspace/../x"}), "true");
    sh(&folder(&t, "linked", json!({}), "true"), "rmdir state; ln -s /etc state");
    folder(&t, "huge", json!({}), "truncate -s 17G sparse");
    let (source, before) = (t.path("import"), snapshot(&t.path("import"), "huge"));

    let dry = import(&t, &source, &["--dry-run"]);
    for says in [
        "would import 1, unchanged 0, refused 5",
        "\"nope\" does not exist",
        "protocol_lease",
        "plain absolute path",
        "no directory named state",
        "more than 16384 MiB",
    ] {
        assert!(dry.contains(says), "{says}: {dry}");
    }
    assert!(t.list(SESSION).is_empty() && sh(&t.volume(), "ls sessions").is_empty());
    assert!(import(&t, &source, &[]).contains("imported 1, unchanged 0, refused 5"));
    assert!(import(&t, &source, &[]).contains("imported 0, unchanged 1, refused 5"));
    assert_eq!(snapshot(&source, "huge"), before);
    assert_eq!(snapshot(&exported(&t, "good").join("state"), "-"), snapshot(&good.join("state"), "-"));

    // A run's work is replaced only by a folder that was exported after it.
    run(&t, "good", "echo later > file");
    assert!(import(&t, &good, &[]).contains("unchanged 1"));
    sh(&good, "echo stale > state/file");
    assert!(import(&t, &good, &[]).contains("would be lost"));
    let current = exported(&t, "good");
    sh(&current, "echo edited >> state/file");
    assert!(import(&t, &current, &[]).contains("imported 1"));
    assert_eq!(run(&t, "good", "cat file"), "later\nedited\n");
}

#[test]
fn a_checkpoint_goes_in_batches_and_shows_whole_or_not_at_all() {
    let (mut t, s3) = with_s3();
    let dir = folder(&t, "s", json!({}), "echo first > only");
    import(&t, &dir, &[]);
    let first = snapshot(&dir.join("state"), "-");
    // 538 records and 2.2 MB, none of which compresses.
    sh(
        &dir.join("state"),
        "rm only; head -c 600000 /dev/urandom > large; head -c 1000000 /dev/urandom | split -b 100000 - medium; head -c 600000 /dev/urandom | split -b 1139 -a 3 - small",
    );
    assert_eq!(sh(&dir.join("state"), "ls | wc -l; cat * | wc -c"), "538\n2200000");
    let wipe = |t: &mut Fixture| {
        t.kill();
        fs::remove_dir_all(t.volume()).unwrap();
        s3.inject(|_| None);
        t.start();
        t.wait(WORKSPACE, "w", |workspace| workspace.path().exists() && workspace.is("Ready"));
        until("the session is back", || t.volume().join("sessions/s/session.json").exists());
        t.wait(REPOSITORY, "app", |repository| repository.is("BackedUp"));
        snapshot(&exported(t, "s").join("state"), "-")
    };

    s3.forget();
    s3.inject(|nth| (nth >= Some(5)).then_some(Fault::Refuse(412)));
    assert!(import(&t, &dir, &[]).contains("another writer"));
    assert_eq!(snapshot(&exported(&t, "s").join("state"), "-"), first);

    s3.forget();
    s3.inject(|nth| (nth >= Some(5)).then_some(Fault::HoldRequest));
    let mut importer = Command::new(COPPICE);
    importer.args(["session", "import", "-n", &t.name]).arg(&dir).env("KUBECONFIG", kubeconfig());
    let importer = Process(importer.stdout(Stdio::null()).spawn().unwrap());
    until("a later batch is under way", || s3.uploads().len() > 5);
    t.wait_for(SESSION, "s", "Importing");
    assert!(stdout(t.coppice(&["owners"])).contains("import") && import(&t, &dir, &[]).contains("Alive"));
    drop(importer);
    assert!(t.wait_for_event("ImporterLost").text("/message").contains("ProcessExited"));
    assert_eq!(wipe(&mut t), first);

    t.rejudge("w");
    t.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
    s3.forget();
    assert!(import(&t, &dir, &[]).contains("imported 1"));
    let series = coppice::api::names::digest(["session", "s"]);
    let batches = || {
        s3.uploads()
            .into_iter()
            .filter(|(path, _)| path.contains(&series) && !path.ends_with("manifest"))
            .map(|(_, size)| size / 1000)
            .collect::<Vec<_>>()
    };
    let mut sizes = batches();
    sizes.sort();
    // In kB: the last 58 small ones, seven batches of 64, five medium ones, five more with 21 small, the large.
    assert_eq!(sizes, [65, 72, 72, 72, 72, 72, 72, 72, 500, 524, 600]);
    assert_eq!(wipe(&mut t), snapshot(&dir.join("state"), "-"));

    s3.forget();
    run(&t, "s", "touch large; echo more >> smallaaa");
    assert_eq!(batches(), [1]);
}

#[test]
fn a_session_whose_state_is_gone_never_starts_empty() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(SESSION, "s", spec());
    run(&t, "s", "echo one > file");
    t.wait(SESSION, "s", |session| !session.text("/metadata/annotations/coppice.dev~1kept-by").is_empty());
    t.kill();
    sh(&t.volume(), "rm -r sessions/s");
    t.start();
    assert_eq!(run(&t, "s", "cat file"), "one\n");

    t.kill();
    sh(&t.volume(), "rm -r sessions/s checkpoints");
    t.start();
    t.apply_intent("run", "w", "true", json!({"session": "s"}));
    t.wait_for(SESSION, "s", "SessionLost");
    t.wait_for(INTENT, "run", "SessionNotReady");
    stdout(t.coppice(&["session", "delete", "s"]));
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn a_link_in_the_state_directorys_place_is_not_followed() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    t.apply(SESSION, "s", spec());
    run(&t, "s", "echo one > file");
    // A keeper's pass during the run may make the directory again.
    let script = r#"until ln -sT ../workspace "$COPPICE_SESSION"; do rm -r "$COPPICE_SESSION"; done"#;
    for spec in [json!({}), json!({"session": "s"})] {
        t.run_with("w", script, spec);
        assert_eq!((&*sh(&files, "git status -s"), &*run(&t, "s", "ls")), ("", "file\n"));
    }
}

#[test]
fn no_run_starts_a_session_afresh_that_the_backup_may_have() {
    let (mut t, s3) = with_s3();
    t.apply(SESSION, "s", spec());
    run(&t, "s", "echo one > file");
    t.kill();
    fs::remove_dir_all(t.volume()).unwrap();
    [(SESSION, "s"), (WORKSPACE, "w")].iter().for_each(|(kind, name)| t.force_delete(*kind, name));
    s3.inject(|_| Some(Fault::Refuse(503)));
    t.apply(SESSION, "s", spec());
    t.start();
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", "cat \"$COPPICE_SESSION/file\"", json!({"session": "s"}));
    t.wait_for(SESSION, "s", "StoreUnavailable");
    s3.inject(|_| None);
    assert_eq!(t.finished("run").log(), "one\n");
}
