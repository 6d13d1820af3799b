//! The provider suite on Pods, and Pods that have a copy of their workspace.

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::api::POD;
use crate::harness::git::commit;
use crate::harness::pods::*;
use crate::harness::suite::{log, start};
use crate::harness::*;

/// With a profile `p` whose Pods run on the other node than the keeper.
fn elsewhere(t: Site, interval: &str) -> Site {
    let node = t.wait(POD, "coppice-app-0-0", |keeper| keeper.is("Ready"))["spec"]["nodeName"].clone();
    let other = t.list(api::NODE).into_iter().find(|other| other.name() != node).unwrap();
    let template = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": other.name()}, "containers": [{"name": "sandbox"}]}});
    t.apply(PROFILE, "p", json!({"workspaceAccess": "Copy", "copyBackInterval": interval, "template": template}));
    t
}

crate::provider_suite!(elsewhere(Site::new(), "5m"));

mod mounted {
    use super::*;

    fn site() -> Site {
        let t = Site::new();
        t.apply(PROFILE, "p", json!({}));
        t
    }

    crate::provider_suite!(site());
}

#[test]
fn a_copied_pod_on_the_other_node_survives_eviction_and_says_what_a_crash_cost() {
    let t = elsewhere(Site::new(), "1s");
    let files =
        t.volume("coppice-app-0").join(t.workspace("w", json!({})).path().strip_prefix("/var/lib/coppice").unwrap());
    t.apply(SESSION, "s", json!({"workspace": "w", "path": "/coppice/home/.agent"}));
    t.run_with("w", "echo one > ~/.agent/log", json!({"profile": "p", "session": "s"}));
    assert_eq!(log(&t, &t.run_with("w", "cat ~/.agent/log $COPPICE_SESSION/log", json!({"session": "s"}))), "one\none");

    start(&t, "deleted", "w", "trap 'echo last > file; exit' TERM; echo started; sleep 600 & wait");
    let pod = t.get(POD, t.get(INTENT, "deleted").text("/status/sandbox/id"));
    assert_ne!(pod["spec"]["nodeName"], t.get(POD, "coppice-app-0-0")["spec"]["nodeName"]);
    assert!(!pod["spec"].to_string().contains("persistentVolumeClaim"));
    t.start_deleting(POD, pod.name());
    assert_eq!((t.finished("deleted").reason(), &*read(files.join("file"))), ("Cancelled", "last"));

    start(&t, "crashed", "w", "echo saved > file");
    let copied = |intent: &Object| intent.text("/status/copy/lastCopiedBack").parse::<jiff::Timestamp>().ok();
    let now = Some(jiff::Timestamp::now());
    let intent = t.wait(INTENT, "crashed", |intent| copied(intent) > now);
    kill(&t.get(POD, intent.text("/status/sandbox/id")), "shim");
    let run = t.finished("crashed");
    assert!(
        run.reason() == "SandboxLost"
            && run.message().contains("what it did since 20")
            && read(files.join("file")) == "saved",
        "{run:?}"
    );
}

#[test]
fn a_copied_pod_that_never_ran_is_deleted_without_its_keeper() {
    let t = Site::new();
    let template = json!({"spec": {"containers": [{"name": "sandbox", "image": "localhost/Not:An:Image"}]}});
    t.apply(PROFILE, "p", json!({"workspaceAccess": "Copy", "template": template}));
    t.workspace("w", json!({}));
    t.apply_intent("run", "w", "true", json!({"profile": "p"}));
    t.wait_for(INTENT, "run", "ImagePullFailed");
    let keeper = processes(&t.get(POD, "coppice-app-0-0"), "keeper").remove(0);
    let signal = |signal| kill_process(Pid::from_raw(keeper.pid).unwrap(), signal).unwrap();
    signal(Signal::STOP);
    t.delete(INTENT, "run");
    assert_eq!(keeper.stat().unwrap().state, 'T');
    signal(Signal::CONT);
    t.wait(WORKSPACE, "w", |workspace| workspace["status"]["heldBy"].is_null());
}

#[test]
fn killing_the_operator_or_the_keeper_during_either_copy_loses_nothing() {
    let t = elsewhere(Site::alone(), "5m");
    t.workspace("w", json!({}));
    // Large enough for each copy to take a while.
    t.run("w", "head -c 60000000 /dev/urandom > large; sha1sum large > sum");
    for name in ["operator", "keeper"] {
        t.apply_intent(
            name,
            "w",
            &format!("sha1sum -c sum; echo {name} >> count; {}", commit(name)),
            json!({"profile": "p"}),
        );
        let pod = t
            .get(POD, t.wait(INTENT, name, |intent| !intent["status"]["sandbox"].is_null()).text("/status/sandbox/id"));
        for errand in ["receive", "send"] {
            until(errand, || (0..20).any(|_| !processes(&pod, errand).is_empty()));
            // The last victim's Pod may still be there.
            let victim = eventually(|| {
                let pod = if name == "operator" {
                    Some(crate::availability::leader())
                } else {
                    t.find(POD, "coppice-app-0-0")
                };
                pod.filter(|pod| !processes(pod, name).is_empty()).ok_or(format!("no {name} runs"))
            });
            crash(&victim, name);
        }
        assert_eq!(t.finished(name).reason(), "Completed");
    }
    assert_eq!(
        log(&t, &t.run("w", "sha1sum -c sum; cat count; git log -2 --format=%s")),
        "large: OK\noperator\nkeeper\nkeeper\noperator"
    );
}
