//! The plugin against real Pods, and the metrics against a real Prometheus.

use std::process::{Command, Output, Stdio};

use crate::harness::api::{POD, RUNTIME};
use crate::harness::pods::*;
use crate::harness::*;

/// Through kubectl, which finds the plugin by its name.
fn plugin(t: &Site, kubeconfig: &std::path::Path, input: &str, args: &[&str]) -> Output {
    std::os::unix::fs::symlink(COPPICE, t.dir.path().join("kubectl-coppice")).ok();
    let path = format!("PATH={}:{}", t.dir.path().display(), std::env::var("PATH").unwrap());
    tool(
        "env",
        &[&[&*path, "kubectl", "coppice", "-n", &t.name, "--kubeconfig", kubeconfig.to_str().unwrap()], args].concat(),
        input,
    )
}

#[test]
fn each_command_works_for_an_admin_and_works_or_names_a_permission_for_a_user() {
    let t = Site::empty();
    let admin = |input: &str, args: &[&str]| plugin(&t, &admin_config(), input, args);
    stdout(admin("", &["create", "w", "-r", "app", "--url", &t.url]));
    let run = admin("", &["run", "w", "--image", BUSYBOX, "--", "sh", "-c", "echo out; echo edit >> README; exit 3"]);
    assert_eq!((run.status.code(), &*run.stdout), (Some(3), &b"out\n"[..]), "{run:?}");
    assert_eq!(stdout(admin("", &["logs", "w"])), "out");
    assert_eq!(admin("touch from-shell; exit 4", &["shell", "w"]).status.code(), Some(4));
    assert!(["+edit", "b/from-shell"].iter().all(|text| stdout(admin("", &["diff", "w"])).contains(text)));
    let out = t.dir.path().join("out");
    stdout(admin("", &["export", "w", out.to_str().unwrap()]));
    assert_eq!(sh(&out, "git status -s"), " M README\n?? from-shell");
    assert!(stdout(admin("", &["doctor"])).lines().all(|line| line.starts_with("ok")));

    t.kubectl(&["create", "rolebinding", "user", "--clusterrole", "coppice-user", "--user", "user"]);
    let mut config: Value =
        serde_json::from_str(&kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"])).unwrap();
    config["users"][0]["user"]["as"] = json!("user");
    std::fs::write(t.dir.path().join("user"), config.to_string()).unwrap();
    let user = |args: &str| plugin(&t, &t.dir.path().join("user"), "", &args.split(' ').collect::<Vec<_>>());
    until("the binding holds", || user("status").status.success());
    for args in [
        "create mine -r app",
        "run mine -- git checkout -q --detach",
        "logs mine -f",
        "status mine",
        "repair mine --mode restore",
        "history mine",
        "doctor",
    ] {
        stdout(user(args));
    }
    for (args, lacks) in [
        ("create x --url https://git.invalid/x", "cannot create resource \"workspacerepositories\""),
        ("shell mine", "pods/exec"),
        ("diff mine", "cannot list resource \"leases\""),
        ("rescues list", "cannot list resource \"leases\""),
    ] {
        assert!(stderr(user(args)).contains(lacks), "{args}");
    }
    t.kubectl(&["create", "role", "leases", "--verb", "list", "--resource", "leases"]);
    t.kubectl(&["create", "rolebinding", "leases", "--role", "leases", "--user", "user"]);
    until("the next permission is named", || stderr(user("diff mine")).contains("pods/portforward"));
}

#[test]
fn prometheus_scrapes_both_and_takes_every_query_and_alert() {
    let t = Site::new();
    t.workspace("w", json!({}));
    t.run("w", "true");
    stdout(tool("promtool", &["test", "rules", "tests/e2e/alerts.yaml"], ""));
    let values =
        "monitoring.monitors=true,monitoring.alerts=true,monitoring.dashboard=true,monitoring.labels.release=p";
    let rendered: Vec<Value> = serde_saphyr::from_multiple(&stdout(tool(
        "helm",
        &["template", "charts/coppice", "--set", values, "-s", "templates/monitoring.yaml"],
        "",
    )))
    .unwrap();
    let of_kind = |kind: &str| rendered.iter().find(|object| object["kind"] == kind).unwrap();
    let dashboard: Value =
        serde_json::from_str(of_kind("ConfigMap")["data"]["coppice.json"].as_str().unwrap()).unwrap();

    // The Pods that the chart's monitors select, on the port that they name.
    let keeper = t.get(POD, "coppice-app-0-0");
    let selector = of_kind("PodMonitor")["spec"]["selector"]["matchLabels"].as_object().unwrap();
    assert!(
        selector
            .iter()
            .all(|(label, value)| label.ends_with("installation") || keeper["metadata"]["labels"][label] == *value)
    );
    let operators: Value = serde_json::from_str(&kubectl(&[
        "-n",
        SYSTEM,
        "get",
        "pods",
        "-l",
        "app.kubernetes.io/name=coppice",
        "--field-selector=status.phase=Running",
        "-o",
        "json",
    ]))
    .unwrap();
    let address = |pod: &Value| {
        let port = pod["spec"]["containers"][0]["ports"]
            .as_array()
            .unwrap()
            .iter()
            .find(|port| port["name"] == "metrics")
            .unwrap();
        format!("{}:{}", pod["status"]["podIP"].as_str().unwrap(), port["containerPort"])
    };
    let targets: Vec<_> = operators["items"].as_array().unwrap().iter().chain([&keeper.0]).map(address).collect();
    let config = json!({"global": {"scrape_interval": "1s"}, "rule_files": ["rules"], "scrape_configs": [{"job_name": "coppice", "static_configs": [{"targets": targets}]}]});
    std::fs::write(t.dir.path().join("rules"), of_kind("PrometheusRule")["spec"].to_string()).unwrap();
    std::fs::write(t.dir.path().join("prometheus.yml"), config.to_string()).unwrap();
    let listen = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={listen}"),
    ]);
    let _prometheus = Process(prometheus.current_dir(t.dir.path()).stderr(Stdio::null()).spawn().unwrap());

    let series = |query: &str| {
        let request = reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .get(format!("http://{listen}/api/v1/query"))
            .query(&[("query", query)]);
        RUNTIME
            .block_on(async { request.send().await?.json::<Value>().await })
            .ok()
            .and_then(|answer| Some(answer["data"]["result"].as_array()?.len()))
    };
    for query in [
        "sum(coppice_leader) == 1",
        "coppice_runs_total",
        "coppice_disk_used_ratio",
        "coppice_workspace_ready_seconds_count == 1",
        "coppice_verdicts_total",
    ] {
        until(query, || series(query) > Some(0));
    }
    for target in dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        assert!(series(&target["expr"].as_str().unwrap().replace("$__rate_interval", "1m")).is_some(), "{target}");
    }
    assert!(t.kubectl(&["logs", keeper.name()]).lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}
