//! From applying a workspace and an intent together to the command's first output, on real Pods.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::*;
use crate::rig::{Samples, flush, print_figure, print_row, resident_mib};
use crate::{Corpus, ROUNDS};

const IMAGE: &str = "localhost/coppice:e2e";
const PEER: &str = "a Pod with a shallow clone in an init container";

pub fn first_output(corpus: &Corpus) {
    let t = Site::empty();
    let url = format!(
        "{}/{}",
        http::serve(corpus.path.parent().unwrap(), HOST, Duration::ZERO),
        corpus.path.file_name().unwrap().display()
    );
    t.apply_repository(json!({"url": url, "warm": 1}));
    t.apply(PROFILE, "warm", json!({"warm": {"repository": "app", "count": 1}}));
    let head = sh(&corpus.path, "git rev-parse HEAD");

    // The output goes to a socket, since following a log would add the kubelet's polling to both sides.
    let listener = TcpListener::bind((HOST, 0)).unwrap();
    let script = format!(
        "exec >/dev/tcp/{HOST}/{}; echo started; git rev-parse HEAD; git status --porcelain; echo end",
        listener.local_addr().unwrap().port()
    );
    let command = json!(["bash", "-ec", script]);
    let time = |apply: &dyn Fn()| {
        t.wait(PROFILE, "warm", |profile| profile.is("Warm"));
        until("the pool is full", || sh(&t.volume("coppice-app-0"), "ls pool/*/spare.json | wc -l") == "3");
        flush();
        let start = Instant::now();
        apply();
        let mut lines = BufReader::new(listener.accept().unwrap().0).lines().map(Result::unwrap);
        let (first, time) = (lines.next(), start.elapsed());
        assert_eq!(first.into_iter().chain(lines).collect::<Vec<_>>(), ["started", &head, "end"]);
        time
    };

    t.apply(PROFILE, "copy", json!({"workspaceAccess": "Copy"}));
    t.wait(PROFILE, "warm", |profile| profile.is("Warm"));
    print_memory("before any run");
    let [mut warm, mut cold, mut copied, mut peer] = <[Samples; 4]>::default();
    for round in 0..ROUNDS {
        for (kind, profile, samples) in
            [("warm", json!("warm"), &mut warm), ("cold", Value::Null, &mut cold), ("copy", json!("copy"), &mut copied)]
        {
            let name = format!("{kind}-{round}");
            samples.0.push(time(&|| {
                t.try_create(WORKSPACE, &name, json!({"spec": {"repository": "app", "profile": profile}})).unwrap();
                t.try_create(
                    INTENT,
                    &name,
                    json!({"spec": {"workspace": name, "profile": profile, "command": command}}),
                )
                .unwrap();
            }));
            assert_eq!(t.finished(&name).text("/status/sandbox/id").starts_with(&format!("{name}-")), kind != "warm");
        }
        let name = format!("peer-{round}");
        peer.0.push(time(&|| drop(t.try_create(POD, &name, peer_pod(&url, &command)).unwrap())));
        t.wait(POD, &name, |pod| pod["status"]["phase"] == "Succeeded");
        let files =
            dir().join(format!("node-*/kubelet/pods/{}/volumes/*/work", t.get(POD, &name).text("/metadata/uid")));
        until("the peer's files are removed", || {
            sh(&dir(), &format!("ls -d {} 2>/dev/null || true", files.display())).is_empty()
        });
    }
    print_row(&format!("Apply to first output, warm Pod ({})", corpus.name), warm.median(), PEER, peer.median());
    print_row(&format!("Apply to first output, cold Pod ({})", corpus.name), cold.median(), PEER, peer.median());

    print_row(&format!("Apply to first output, copied Pod ({})", corpus.name), copied.median(), PEER, peer.median());
    print_memory("after the runs");
}

/// When idle, and so after freed memory has had its time to go back.
fn print_memory(when: &str) {
    std::thread::sleep(Duration::from_secs(20));
    for role in ["operator", "keeper"] {
        let processes = procfs::process::all_processes().unwrap().flatten();
        let ours = processes
            .filter(|process| process.cmdline().is_ok_and(|words| words.starts_with(&["coppice".into(), role.into()])));
        let largest = ours.max_by(|a, b| resident_mib(a).total_cmp(&resident_mib(b))).unwrap();
        let (largest, heap) = (resident_mib(&largest), largest.status().unwrap().rssanon.unwrap() as f64 / 1024.0);
        print_figure(
            &format!("Resident memory of the idle {role}, {when}"),
            &format!("{largest:.1} MiB, of which {heap:.1} are not mapped from its program"),
        );
    }
}

fn peer_pod(url: &str, command: &Value) -> Value {
    let container = |name: &str, command: &Value| {
        json!({"name": name, "image": IMAGE, "command": command, "workingDir": "/work",
               "env": [{"name": "GIT_CONFIG_PARAMETERS", "value": "'safe.directory=*'"}],
               "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
               "volumeMounts": [{"name": "work", "mountPath": "/work"}],
               "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}})
    };
    json!({"spec": {
        "restartPolicy": "Never", "automountServiceAccountToken": false, "volumes": [{"name": "work", "emptyDir": {}}],
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "initContainers": [container("clone", &json!(["git", "clone", "--quiet", "--depth=1", url, "."]))],
        "containers": [container("main", command)],
    }})
}
