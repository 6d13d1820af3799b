//! The main scenarios. Each acts as a user would, and so copes with an operator that dies at any point.

use std::fs;

use crate::harness::git::commit;
use crate::harness::*;
use crate::{backup, copies, sessions};

pub struct Scenario {
    pub name: &'static str,
    /// Free of faults.
    pub set_up: fn() -> Fixture,
    pub act: fn(&Fixture),
}

/// Notes outside the workspace that the command ran.
fn run(t: &Fixture, name: &str, script: &str, spec: Value) {
    t.apply_intent(name, "w", &format!("echo {name} >> '{}'; {script}", t.path("commands").display()), spec);
    assert_eq!(t.finished(name).reason(), "Completed");
}

fn until_it_works(t: &Fixture, args: &[&str]) {
    eventually(|| {
        Some(t.coppice(args))
            .filter(|output| !output.status.success())
            .map_or(Ok(()), |output| Err(format!("{output:?}")))
    });
}

fn with_workspace(t: Fixture, spec: Value) -> Fixture {
    t.workspace("w", spec);
    t
}

fn plain() -> Fixture {
    with_workspace(Fixture::new(), json!({}))
}

fn with_work(t: Fixture) -> Fixture {
    run(&t, "earlier", &format!("{}; echo unsaved > file", commit("work")), json!({}));
    t
}

fn with_session(t: Fixture) -> Fixture {
    t.apply(SESSION, "s", sessions::spec());
    run(&t, "first", "echo one > \"$COPPICE_SESSION/log\"", json!({"session": "s"}));
    t
}

fn backed_up() -> Fixture {
    with_workspace(backup::with_directory(), json!({}))
}

pub const ALL: [Scenario; 14] = [
    Scenario {
        name: "create",
        set_up: || {
            let mut t = Fixture::stopped();
            t.start();
            t
        },
        act: |t| {
            t.apply_repository(json!({"warm": 1}));
            t.workspace("w", json!({}));
        },
    },
    Scenario { name: "run", set_up: plain, act: |t| run(t, "run", &commit("work"), json!({})) },
    Scenario {
        name: "follow",
        set_up: || {
            let t = plain();
            t.remote.push("main", "later");
            t
        },
        act: |t| run(t, "run", "git checkout -qb same-commit", json!({})),
    },
    Scenario {
        name: "adopt",
        set_up: plain,
        act: |t| run(t, "run", &format!("{}; git branch -m feat/x", commit("work")), json!({})),
    },
    Scenario {
        name: "repair",
        set_up: || {
            let t = with_work(plain());
            run(&t, "ruin", "git checkout -q --detach", json!({}));
            t
        },
        act: |t| {
            t.patch(
                WORKSPACE,
                "w",
                json!({"repair": {"mode": "Restore", "fingerprint": t.get(WORKSPACE, "w").fingerprint()}}),
            );
            t.wait_for(WORKSPACE, "w", "Coherent");
        },
    },
    Scenario {
        name: "pin",
        set_up: || with_work(plain()),
        act: |t| {
            until_it_works(t, &["pin", "--selector", "!none", "--limit", "1"]);
            t.wait(WORKSPACE, "w", |workspace| workspace.actions().contains(&"Pinned"));
        },
    },
    Scenario {
        name: "push",
        set_up: || with_workspace(Fixture::new(), json!({"push": "AfterRun"})),
        act: |t| run(t, "run", &commit("work"), json!({})),
    },
    Scenario { name: "delete", set_up: || with_work(backed_up()), act: |t| t.delete(WORKSPACE, "w") },
    Scenario {
        name: "recreate",
        set_up: || with_work(plain()),
        act: |t| {
            t.delete(INTENT, "earlier");
            t.delete(WORKSPACE, "w");
            t.workspace("w", json!({}));
            run(t, "earlier", "test -f work; test ! -e file", json!({}));
        },
    },
    Scenario {
        name: "checkpoint",
        set_up: || with_session(backed_up()),
        act: |t| run(t, "run", "echo two | tee file >> \"$COPPICE_SESSION/log\"", json!({"session": "s"})),
    },
    Scenario {
        name: "import",
        set_up: plain,
        act: |t| {
            let folder = sessions::folder(t, "s", json!({}), "seq 70 | split -l 1");
            until_it_works(t, &["session", "import", folder.to_str().unwrap()]);
        },
    },
    Scenario {
        name: "restore-volume",
        set_up: || {
            let mut t = with_session(with_work(backed_up()));
            t.wait(WORKSPACE, "w", |workspace| workspace.is("BackedUp"));
            t.kill();
            fs::remove_dir_all(t.volume()).unwrap();
            t
        },
        act: |t| {
            t.wait(WORKSPACE, "w", |workspace| workspace.actions().contains(&"Recovered"));
            t.wait(SESSION, "s", |session| session.is("Ready") && t.volume().join("sessions/s/session.json").exists());
        },
    },
    Scenario {
        name: "restore-cluster",
        set_up: || {
            let mut t = with_session(with_work(plain()));
            run(&t, "ruin", "git checkout -q --detach", json!({}));
            t.repair("w", "Restore", t.get(WORKSPACE, "w").fingerprint());
            t.kill();
            crate::restarts::restore_from_backup(&t, &[REPOSITORY, WORKSPACE, INTENT, SESSION]);
            t
        },
        act: |t| ["earlier", "first", "ruin"].iter().for_each(|name| drop(t.finished(name))),
    },
    Scenario {
        name: "copy-back",
        set_up: || with_session(with_work(with_workspace(copies::with_profile("Copy"), json!({})))),
        act: |t| {
            let script = format!("{}; rm README; echo two >> \"$COPPICE_SESSION/log\"", commit("more"));
            run(t, "run", &script, json!({"profile": "p", "session": "s"}));
        },
    },
];
