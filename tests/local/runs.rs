//! Granting, running and ending commands.

use crate::harness::git::commit;
use crate::harness::*;

#[test]
fn a_sandbox_commits_and_the_result_says_so() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    let script =
        format!(r#"{}; echo "$GREETING $COPPICE_BRANCH ${{KUBECONFIG:-clean}}"; test -w "$HOME""#, commit("work"));
    let run = t.run_with("w", &script, json!({"image": "ignored", "env": [{"name": "GREETING", "value": "$(id) é"}]}));

    let head = sh(&files, "git rev-parse HEAD");
    assert_eq!(run["status"]["result"], json!({"branch": "coppice/w", "head": head, "dirty": false}));
    assert_eq!((&run["status"]["exitCode"], run.is("Ready")), (&json!(0), true));
    assert_eq!(run.log(), "$(id) é coppice/w clean\n");
    let workspace = t.get(WORKSPACE, "w");
    assert_eq!((workspace.head(), workspace.text("/status/lastRun/name")), (&*head, run.name()));
    assert!(workspace["status"]["heldBy"].is_null());
    t.wait_for_event("Completed");
}

#[test]
fn failures_say_why_and_leave_the_workspace_usable() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    for (index, (command, reason, code)) in [
        (json!(["sh", "-c", "echo half > done; exit 3"]), "CommandFailed", 3),
        (json!(["sh", "-c", "kill -9 $$"]), "CommandFailed", 137),
        (json!(["no-such-program", "x"]), "CommandNotFound", 127),
        (json!(["./README"]), "CommandNotFound", 126),
    ]
    .into_iter()
    .enumerate()
    {
        let run =
            t.finished(t.apply(INTENT, &format!("run{index}"), json!({"workspace": "w", "command": command})).name());
        assert_eq!((run.reason(), &run["status"]["exitCode"], run.is("Stalled")), (reason, &json!(code), true));
        assert_eq!(run["status"]["result"]["dirty"], true);
    }
    assert!(t.get(INTENT, "run2").message().contains("no-such-program"));
    t.run("w", "./run.sh || sh run.sh");
}

#[test]
fn intents_run_one_at_a_time_oldest_first() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent("first", "w", &t.gate("go"), json!({}));
    t.wait_for(INTENT, "first", "Running");
    let names = ["z", "y", "x", "a", "m"];
    for name in names {
        t.apply_intent(name, "w", &format!("mkdir busy; echo {name} >> order; sleep 0.05; rmdir busy"), json!({}));
    }
    assert!(t.wait_for(INTENT, "m", "WorkspaceBusy").message().contains("first"));
    let holder = t.get(WORKSPACE, "w")["status"]["heldBy"].clone();
    assert_eq!((&holder["name"], &holder["uid"]), (&json!("first"), &t.get(INTENT, "first")["metadata"]["uid"]));

    t.open_gate("go");
    for name in names {
        let run = t.finished(name);
        assert_eq!((run.reason(), run.text("/status/result/branch")), ("Completed", "coppice/w"));
    }
    assert_eq!(read(t.get(WORKSPACE, "w").path().join("order")), names.join("\n"));
}

/// Starts a command with a child that has left its session and environment, and returns both PIDs.
fn start_family(t: &Fixture, spec: Value) -> Vec<String> {
    t.workspace("w", json!({}));
    let pids = t.path("pids");
    let script =
        format!("(env -i setsid sleep 600 & echo $! $$ > '{0}.new'; mv '{0}.new' '{0}'); sleep 600", pids.display());
    t.apply_intent("run", "w", &script, spec);
    until("the command has started", || pids.exists());
    read(pids).split(' ').map(Into::into).collect()
}

#[test]
fn a_timeout_ends_the_command_and_its_children() {
    let t = Fixture::new();
    let pids = start_family(&t, json!({"timeout": "2s"}));
    let run = t.finished("run");
    assert_eq!((run.reason(), &run["status"]["exitCode"]), ("TimedOut", &json!(143)));
    assert!(!pids.iter().any(|pid| is_alive(pid)));
}

#[test]
fn deleting_an_intent_ends_the_command_and_its_children() {
    let t = Fixture::new();
    let pids = start_family(&t, json!({}));
    let log = t.wait_for(INTENT, "run", "Running").text("/status/sandbox/logPath").to_owned();
    t.delete(INTENT, "run");
    assert!(!pids.iter().any(|pid| is_alive(pid)) && !std::path::Path::new(&log).exists());
    t.run("w", "true");
}

#[test]
fn deleting_a_workspace_ends_its_run_first() {
    let t = Fixture::new();
    let pids = start_family(&t, json!({}));
    t.delete(WORKSPACE, "w");
    assert!(!pids.iter().any(|pid| is_alive(pid)));
    assert_eq!(t.finished("run").reason(), "WorkspaceDeleted");
}

#[test]
fn a_command_that_ignores_the_request_to_stop_is_killed() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", "trap '' TERM; sleep 600", json!({"timeout": "1s"}));
    let run = t.finished("run");
    assert_eq!((run.reason(), &run["status"]["exitCode"]), ("TimedOut", &json!(137)));
}

#[test]
fn background_processes_end_with_the_command_and_their_locks_are_cleared() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let run = t.run("w", "setsid sleep 600 & echo $!; touch \"$(git rev-parse --git-path index.lock)\"");
    assert!(!is_alive(&run.log()));
    t.run("w", &commit("work"));
}

#[test]
fn a_killed_shim_frees_the_workspace_only_once_its_processes_are_gone() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", &format!("echo $$; {}; kill -9 $PPID; sleep 600", t.gate("go")), json!({}));
    t.wait_for(INTENT, "run", "Running");
    t.open_gate("go");
    let run = t.finished("run");
    assert_eq!(run.reason(), "SandboxLost");
    assert!(!is_alive(&run.log()));
}

#[test]
fn without_a_command_the_sandbox_stays_up() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    t.apply(INTENT, "idle", json!({"workspace": "w"}));
    t.wait_for(INTENT, "idle", "Running");
    t.apply_intent("next", "w", "true", json!({}));
    t.wait_for(INTENT, "next", "WorkspaceBusy");
    t.delete(INTENT, "idle");
    assert_eq!(t.finished("next").reason(), "Completed");
}

#[test]
fn a_sandbox_cannot_push_into_the_mirror_by_mistake() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let run = t.run("w", &format!("{}; ! git push origin HEAD", commit("work")));
    assert!(run.log().contains("spec.push"), "{}", run.log());
}

#[test]
fn ttls_delete_what_is_idle_unless_gitops_tracks_it() {
    let t = Fixture::new();
    let flux = json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}});
    let argo = json!({"annotations": {"argocd.argoproj.io/tracking-id": "app"}});
    t.try_apply(WORKSPACE, "tracked", json!({"metadata": flux, "spec": {"repository": "app", "ttlAfterIdle": "1ms"}}))
        .unwrap();
    let spec = json!({"workspace": "tracked", "command": ["true"], "ttlAfterFinished": "1ms"});
    t.try_apply(INTENT, "tracked", json!({"metadata": argo, "spec": spec})).unwrap();
    t.finished("tracked");

    t.apply_intent("run", "w", &format!("{}; echo unsaved > file", t.gate("go")), json!({"ttlAfterFinished": "1s"}));
    t.wait_for(INTENT, "run", "WorkspaceNotFound");
    t.apply_workspace("w", json!({"ttlAfterIdle": "1ms"}));
    t.wait_for(INTENT, "run", "Running");
    t.open_gate("go");
    t.wait_gone(WORKSPACE, "w");
    t.wait_gone(INTENT, "run");
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");
    assert!(t.find(WORKSPACE, "tracked").is_some() && t.find(INTENT, "tracked").is_some());
}
