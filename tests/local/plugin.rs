//! The commands that people type.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

fn spawn(t: &Fixture, args: &[&str]) -> Process {
    let mut command = Command::new(COPPICE);
    command.args(["-n", &t.name]).args(args).env("KUBECONFIG", kubeconfig()).env("SHELL", "sh");
    Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
}

#[test]
fn create_makes_the_repository_too_or_only_prints() {
    let mut t = Fixture::stopped();
    t.start();
    let url = t.remote.url();
    let printed = stdout(t.coppice(&["create", "w", "--url", &url, "--base", "v1", "--push", "--export"]));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed).unwrap();
    assert_eq!(
        (&objects[1]["spec"], t.list(REPOSITORY).len()),
        (&json!({"repository": "bare", "baseRef": "v1", "push": "AfterRun"}), 0)
    );

    assert!(stdout(t.coppice(&["create", "w", "--url", &url, "--branch", "feat/x"])).contains("ready on feat/x at"));
    stdout(t.coppice(&["create", "second", "--url", &url]));
    for (args, says) in [
        (&["w", "-r", "bare"][..], "already exists"),
        (&["x", "-r", "nope"], "add --url"),
        (&["x", "-r", "bare", "--url", "https://elsewhere.invalid/a"], "another name"),
        (&["x", "-r", "bare", "--existing-branch", "a..b"], "valid branch name"),
        (&["x", "-r", "bare", "--base", "nope"], "BaseRefNotFound"),
    ] {
        let said = stderr(t.coppice(&[&["create"], args].concat()));
        assert!(said.contains(says), "{said}");
    }
}

#[test]
fn run_streams_and_exits_as_the_command_does() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let mut run = spawn(
        &t,
        &["run", "w", "-e", "A=b=c", "--", "sh", "-c", &format!("echo $A; {}; printf end; exit 7", t.gate("go"))],
    );
    let mut lines = BufReader::new(run.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "b=c");
    let mut follower = spawn(&t, &["logs", "w", "-f"]);
    t.open_gate("go");
    assert_eq!((lines.collect::<String>(), run.0.wait().unwrap().code()), ("end".into(), Some(7)));
    assert_eq!(std::io::read_to_string(follower.0.stdout.take().unwrap()).unwrap(), "b=c\nend");

    let name = stdout(t.coppice(&["run", "w", "--detach", "--", "echo", "later"]));
    t.finished(&name);
    assert_eq!([&*name, "w"].map(|name| stdout(t.coppice(&["logs", name]))), ["later", "later"]);
    for (args, code, says) in [
        (&["w", "--", "no-such-program"][..], 127, "CommandNotFound"),
        (&["nope", "--", "true"], 125, "there is no ExecutionWorkspace nope"),
        (&["w", "--profile", "nope", "--", "true"], 125, "ProfileNotFound"),
        (&["w", "--", "git", "checkout", "-q", "--detach"], 0, "warning: DetachedHead"),
        (&["w", "--", "true"], 125, "coppice status w"),
    ] {
        let output = t.coppice(&[&["run"], args].concat());
        assert!(
            output.status.code() == Some(code) && String::from_utf8_lossy(&output.stderr).contains(says),
            "{output:?}"
        );
    }
    until("no intent is left waiting", || t.list(INTENT).iter().all(|intent| intent.is("Finished")));
}

#[test]
fn an_interrupt_ends_the_run_and_a_shell_gives_the_workspace_back() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let mut run = spawn(&t, &["run", "w", "--", "sh", "-c", "echo $$; exec sleep 600"]);
    let pid = BufReader::new(run.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_child(&run.0), rustix::process::Signal::INT).unwrap();
    assert!(run.0.wait().unwrap().code() == Some(130) && !is_alive(&pid));

    let mut shell = spawn(&t, &["shell", "w"]);
    shell.0.stdin.take().unwrap().write_all(b"git branch -m from-shell; exit 3\n").unwrap();
    assert_eq!((shell.0.wait().unwrap().code(), t.get(WORKSPACE, "w").branch()), (Some(3), "from-shell"));
}

#[test]
fn status_shows_a_tree_and_commands_that_mend_each_refusal() {
    let t = Fixture::new();
    t.workspace("fine", json!({}));
    t.try_patch(WORKSPACE, "fine", json!({"metadata": {"labels": {"team": "web"}}})).unwrap();
    t.finished(
        t.apply_intent("two", "fine", "git commit -q --allow-empty -m a; git commit -q --allow-empty -m b", json!({}))
            .name(),
    );
    t.wait_for(INTENT, t.apply(INTENT, "held", json!({"workspace": "fine"})).name(), "Running");
    let tree = stdout(t.coppice(&["status", "-l", "team=web"]));
    let lines: Vec<_> = tree.lines().collect();
    assert!(lines[0].starts_with("repository app  Synced  file://"), "{tree}");
    assert_eq!(
        lines[1..],
        [
            "└── workspace fine  Coherent  coppice/fine, 2 ahead, held by held",
            "    ├── run two  Completed  sh -ec git commit -q --allow-empty -m a; git commit -q --all",
            "    └── run held  Running",
        ]
    );

    let evil = r#"git checkout -qb "$(printf 'x\302\233\342\200\256')"; touch "$(printf 'a\033]0;b\007')""#;
    for (name, spec, script) in [
        ("dirty", json!({}), evil),
        ("detached", json!({}), "git checkout -q --detach"),
        // Override ends neither of these.
        ("dirty-detached", json!({}), "git checkout -q --detach; touch new"),
        ("dirty-protected", json!({}), "git checkout -qB main; touch new"),
        ("renamed", json!({"reconcileForward": false}), "git branch -m other"),
    ] {
        t.workspace(name, spec);
        let refused = t.after(name, script);
        let json: Value = serde_json::from_str(&stdout(t.coppice(&["status", name, "-o", "json"]))).unwrap();
        let node = &json[0]["children"][0];
        let (tree, mend) = (
            stdout(t.coppice(&["status", name])),
            node["remedies"].as_array().unwrap().last().unwrap().as_str().unwrap(),
        );
        assert!(
            node["reason"] == refused.reason() && tree.contains(refused.message()) && tree.contains(mend),
            "{tree}"
        );
        let mend = mend.replace("kubectl coppice", &format!("KUBECONFIG={} {COPPICE}", kubeconfig().display()));
        assert!(sh(t.dir.path(), &format!("{mend} --dry-run")).contains(" will ") && !t.rejudge(name).is("Ready"));
        assert!(sh(t.dir.path(), &mend).lines().last().unwrap().starts_with("Coherent"));
        assert!(stdout(t.coppice(&["history", name])).contains("Repair"));
        for format in ["table", "json", "yaml"] {
            let shown =
                ["status", "history"].map(|command| stdout(t.coppice(&[command, name, "-o", format]))).concat() + &tree;
            assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
        }
    }
    assert!(stderr(t.coppice(&["repair", "dirty", "--mode", "restore"])).contains("no refusal"));
    t.after("detached", "git checkout -q --detach");
    assert!(stderr(t.coppice(&["repair", "detached", "--mode", "forward"])).contains("RepairRefused"));
}

#[test]
fn diff_and_export_get_work_out_without_a_push() {
    let t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    assert_eq!(stdout(t.coppice(&["diff", "w"])), "");
    t.run("w", &commit("committed"));
    t.remote.push("main", "upstream");
    t.run(
        "w",
        r"git pull -q --rebase; echo edit >> README; chmod -x run.sh; rm -r src; ln -sf run.sh link; echo x > x.log
        mkdir 'a b'; printf 'no newline' > 'a b/new'; printf '\0\1\2' > binary",
    );
    let patch = t.coppice(&["diff", "w"]).stdout;
    assert!(!String::from_utf8_lossy(&patch).contains("upstream"));
    std::fs::write(t.path("patch"), patch).unwrap();
    sh(t.dir.path(), "git clone -q remote/bare.git applied; cd applied; git apply ../patch; echo x > x.log");
    assert_eq!(snapshot(&t.path("applied"), ".git"), snapshot(&files, ".git"));

    let out = t.path("out");
    stdout(t.coppice(&["export", "w", out.to_str().unwrap()]));
    let state = |dir| sh(dir, "git log --format=%s; git status -s") + &snapshot(dir, ".git");
    assert_eq!(state(&out), state(&files));
    assert!(stderr(t.coppice(&["export", "w", out.to_str().unwrap()])).contains("not empty"));
    t.wait_for(INTENT, t.apply(INTENT, "held", json!({"workspace": "w"})).name(), "Running");
    assert!(stderr(t.coppice(&["export", "w", t.path("other").to_str().unwrap()])).contains("held is running"));
}

#[test]
fn doctor_names_what_is_wrong() {
    let mut t = Fixture::stopped();
    t.apply_repository(json!({}));
    let findings = |t: &Fixture| String::from_utf8(t.coppice(&["doctor"]).stdout).unwrap();
    let said = findings(&t);
    assert!(
        said.contains("ok    CRDs") && said.contains("FAIL  operator") && said.contains("no default class"),
        "{said}"
    );
    t.start();
    t.wait_for(REPOSITORY, "app", "Synced");
    assert!(stdout(t.coppice(&["doctor"])).lines().all(|line| line.starts_with("ok")));
    t.apply_repository(json!({"url": "file:///nonexistent"}));
    t.wait_for(REPOSITORY, "app", "FetchFailed");
    t.kill();
    let said = findings(&t);
    assert!(
        said.contains("FAIL  remote of") && said.contains("FAIL  keeper") && !t.coppice(&["doctor"]).status.success(),
        "{said}"
    );
    assert!(stdout(t.coppice(&["completion", "bash"])).contains("--accept-fingerprint"));
}

#[test]
fn metrics_count_what_happened_and_the_chart_names_no_others() {
    let mut t = Fixture::stopped();
    let mut operator = Command::new(COPPICE);
    operator
        .args(["operator", "-n", &t.name, "--metrics-address=127.0.0.1:0", "--local-storage"])
        .arg(t.storage())
        .env("COPPICE_LOG_FORMAT", "json");
    t.operator = Some(t.spawn(operator));
    t.secret("backup", json!({"key": s3::KEY}));
    t.apply_repository(
        json!({"backup": {"url": format!("file://{}", t.path("store").display()), "keySecretRef": {"name": "backup"}}}),
    );
    t.workspace("w", json!({}));
    t.run("w", "git checkout -q --detach");
    let logs: Vec<Value> =
        read(t.path("operator.log")).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let url = format!("http://{}/metrics", logs[0]["address"].as_str().unwrap());
    let scrape = || {
        api::RUNTIME
            .block_on(async { reqwest::Client::builder().no_proxy().build()?.get(&url).send().await?.text().await })
            .unwrap()
    };
    for sample in [
        "coppice_workspace_ready_seconds_count 1",
        r#"coppice_verdicts_total{reason="DetachedHead"} 1"#,
        r#"coppice_runs_total{reason="Completed"} 1"#,
        r#"coppice_objects{kind="ExecutionWorkspace",state="Stalled",reason="DetachedHead"} 1"#,
        "coppice_worktrees_total{source=",
        "coppice_backup_age_seconds{",
    ] {
        eventually(|| Some(scrape()).filter(|text| !text.contains(sample)).map_or(Ok(()), Err));
    }

    // A family has no samples, and so no name, until it has counted something.
    let served = scrape() + "coppice_settlements_total";
    let chart = sh(
        env!("CARGO_MANIFEST_DIR").as_ref(),
        "grep -ohE 'coppice_[a-z_]+' charts/coppice/monitoring/* docs/operations.md | sort -u",
    );
    let unknown: Vec<_> = chart.lines().filter(|name| !served.contains(name)).collect();
    assert!(unknown.is_empty() && chart.lines().count() >= 10, "{unknown:?}");
}

#[test]
fn the_fan_out_example_runs_fifty_tasks() {
    let t = Fixture::new();
    let tasks: String = (0..50).map(|index| format!("task '{index}' $(x)\r\n")).collect();
    std::fs::write(t.path("tasks"), tasks).unwrap();
    let (root, config) = (env!("CARGO_MANIFEST_DIR"), kubeconfig().display());
    let tools = stdout(Command::new(format!("{root}/hack/tools")).output().unwrap());
    let tree = sh(
        t.dir.path(),
        &format!(
            r#"ln -s {COPPICE} kubectl-coppice; cp {config} mine; export PATH=$PWD:{tools}:$PATH KUBECONFIG=$PWD/mine HOME=$PWD
  kubectl config set-context --current --namespace {}; {root}/examples/fan-out.sh tasks -- git commit -q --allow-empty -m"#,
            t.name
        ),
    );
    assert_eq!(tree.matches(", 1 ahead").count(), 50, "{tree}");
    assert_eq!(sh(&t.remote.bare, "git log --branches --format=%s | grep -c \"^task '[0-9]*' \\$(x)$\""), "50");
}
