//! What every provider must do, whether it mounts the workspace or copies it. The profile `p` chooses the provider.

use super::git::{EVERY_KIND_OF_WORK, commit};
use super::*;

/// As a sandbox sees it. A directory's mode is left out, since a volume's `fsGroup` decides that.
const STATE: &str = r"git status --porcelain --branch; git ls-files -sv; git for-each-ref; git stash list; git reflog; git diff HEAD
    find . -name .git -prune -o -type d -print -o -printf '%p %y %m %l\n' | sort; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 sha1sum";

fn with_profile(mut spec: Value) -> Value {
    spec["profile"] = json!("p");
    spec
}

pub fn log(t: &Namespace, intent: &Object) -> String {
    stdout(t.coppice(&["logs", intent.name()]))
}

/// Returns once `script` has run. The sandbox stays up.
pub fn start(t: &Namespace, name: &str, workspace: &str, script: &str) {
    t.apply_intent(name, workspace, &format!("{script}; echo started; exec sleep 600"), with_profile(json!({})));
    until("the command has started", || {
        String::from_utf8_lossy(&t.coppice(&["logs", name]).stdout).contains("started")
    });
}

pub fn every_kind_of_work_lasts(t: &Namespace) {
    t.workspace("work", json!({}));
    t.apply(SESSION, "s", json!({"workspace": "work"}));
    let session = r#"cd "$COPPICE_SESSION"; mkdir a; echo said > a/log; ln -s /etc/passwd out"#;
    let first = t.run_with(
        "work",
        &format!("git fetch -q; git log -1 v1 >/dev/null; {EVERY_KIND_OF_WORK}; {STATE}; {session}"),
        with_profile(json!({"session": "s"})),
    );
    assert_eq!(first["status"]["result"]["dirty"], true);
    let (left, check) =
        (log(t, &first), r#"test "$(cat "$COPPICE_SESSION/a/log")" = said; test -L "$COPPICE_SESSION/out"; git gc -q"#);
    assert!(left.contains("stash@{0}"), "{left}");
    // In a mounted sandbox, which sees what the keeper has, and then in another like the first.
    for spec in [json!({"session": "s"}), with_profile(json!({"session": "s"}))] {
        assert_eq!(log(t, &t.run_with("work", &format!("{STATE}; {check}"), spec)), left);
    }
}

pub fn verdicts_are_the_branch_tables(t: &Namespace) {
    for (name, script, reason) in [
        ("renamed", format!("{}; git branch -m feat/renamed", commit("work")), "Coherent"),
        ("dirty", "git checkout -qb other; touch new".into(), "WorktreeDirty"),
        ("unregistered", "echo unsaved > file; rm .git".into(), "WorktreeNotRegistered"),
    ] {
        t.workspace(name, json!({"push": "AfterRun"}));
        let run = t.run_with(name, &script, with_profile(json!({})));
        assert_eq!(t.get(WORKSPACE, name).reason(), reason);
        assert_eq!(run["status"]["result"]["pushedCommit"].is_string(), name == "renamed");
    }
    assert_eq!(t.get(WORKSPACE, "renamed").actions(), ["Created", "Adopted", "Pushed"]);
}

pub fn endings_say_what_happened(t: &Namespace) {
    t.workspace("ends", json!({}));
    for (name, spec, reason, code) in [
        (
            "fails",
            json!({"command": ["sh", "-c", "echo $A >> ran; exit 7"], "env": [{"name": "A", "value": "$(a b)"}]}),
            "CommandFailed",
            7,
        ),
        ("missing", json!({"command": ["no-such-program"]}), "CommandNotFound", 127),
        (
            "slow",
            json!({"command": ["sh", "-c", "echo slow >> ran; exec sleep 600"], "timeout": "2s"}),
            "TimedOut",
            143,
        ),
    ] {
        let mut spec = with_profile(spec);
        spec["workspace"] = json!("ends");
        let run = t.finished(t.apply(INTENT, name, spec).name());
        assert_eq!((run.reason(), &run["status"]["exitCode"]), (reason, &json!(code)));
    }
    assert_eq!(log(t, &t.run("ends", "cat ran")), "$(a b)\nslow");
}

pub fn deletion_loses_no_work(t: &Namespace) {
    t.workspace("deleted", json!({}));
    start(
        t,
        "first",
        "deleted",
        "trap 'echo last words >> file; exit' TERM; echo one > file; echo started; sleep 600 & wait",
    );
    t.delete(INTENT, "first");
    start(t, "second", "deleted", "echo two >> file");
    t.delete(WORKSPACE, "deleted");
    assert_eq!(t.finished("second").reason(), "WorkspaceDeleted");
    let (dir, rescues) = (tempfile::tempdir().unwrap(), t.rescues());
    assert_eq!(read(t.export(&rescues[0], dir.path()).join("file")), "one\nlast words\ntwo");
}

/// Makes a test of each, given what sets a namespace up.
#[macro_export]
macro_rules! provider_suite {
    ($set_up:expr) => {
        $crate::provider_suite!($set_up; every_kind_of_work_lasts verdicts_are_the_branch_tables endings_say_what_happened deletion_loses_no_work);
    };
    ($set_up:expr; $($case:ident)+) => {$(
        #[test]
        fn $case() {
            $crate::harness::suite::$case(&$set_up);
        }
    )+};
}
