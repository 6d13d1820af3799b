//! What Argo CD and Flux rely on.

use crate::harness::pods::*;
use crate::harness::*;

#[test]
fn applying_again_changes_nothing() {
    let t = Site::empty();
    let repository = Namespace::manifest(REPOSITORY, "app", json!({"spec": {"url": t.url}}));
    let file = t.dir.path().join("repository.json");
    std::fs::write(&file, repository.to_string()).unwrap();
    let files =
        ["-f", file.to_str().unwrap(), "-f", "examples/main-job/workspace.yaml", "-f", "examples/main-job/intent.yaml"];
    t.kubectl(&[&["apply"], &files[..]].concat());
    t.wait(INTENT, "fix-login-1", |intent| !intent.text("/metadata/annotations/coppice.dev~1outcome").is_empty());
    t.wait_for(REPOSITORY, "app", "Synced");

    let versions = || {
        t.kubectl(&[
            "get",
            "coppice,statefulsets,networkpolicies,pvc,leases",
            "-o",
            "custom-columns=:.metadata.resourceVersion",
        ])
    };
    let before = versions();
    assert_eq!(t.kubectl(&[&["apply"], &files[..]].concat()).matches("unchanged").count(), 3);
    assert_eq!(t.kubectl(&[&["diff"], &files[..]].concat()), "");
    assert_eq!(t.kubectl(&[&["diff", "--server-side", "--field-manager=gitops"], &files[..]].concat()), "");
    assert_eq!(versions(), before);
}

#[test]
fn the_plain_manifests_are_the_charts() {
    let _installed = Site::empty();
    let rendered =
        stdout(tool("helm", &["template", "coppice", "charts/coppice", "--namespace", SYSTEM, "--no-hooks"], ""));
    assert!(
        read(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/coppice.yaml")).ends_with(&rendered),
        "run `make generate`"
    );
    kubectl(&["apply", "-k", "deploy", "--dry-run=server"]);
    stdout(tool("helm", &["lint", "--strict", "charts/coppice"], ""));
    assert!(stderr(tool("helm", &["template", "charts/coppice", "--set", "replica=3"], "")).contains("replica"));
}

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[====[{text}]====]"),
        Value::Array(items) => format!("{{{}}}", items.iter().map(lua).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(key, value)| format!("[{key:?}]={}", lua(value))).collect::<Vec<_>>().join(",")
        ),
        other => other.to_string(),
    }
}

#[test]
fn argo_cd_reads_every_real_status_as_kstatus_does() {
    let t = Site::new();
    t.apply(PROFILE, "p", json!({}));
    t.workspace("w", json!({}));
    t.run_with("w", "git checkout -q --detach", json!({"profile": "p"}));
    t.apply_intent("waiting", "w", "true", json!({}));
    t.wait_for(INTENT, "waiting", "WorkspaceValidationFailed");

    let checks: Value =
        serde_saphyr::from_str(&read(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/argocd/health.yaml"))).unwrap();
    let mut seen = std::collections::BTreeSet::new();
    for object in t.versions() {
        let check = checks["data"][format!("resource.customizations.health.coppice.dev_{}", object.text("/kind"))]
            .as_str()
            .unwrap();
        let health = stdout(tool(
            "lua5.1",
            &["-"],
            &format!("obj = {}\nprint((function()\n{check}\nend)().status)", lua(&object)),
        ));
        let is = |condition| object.is_current() && object.is(condition);
        assert_eq!(
            health,
            if is("Ready") {
                "Healthy"
            } else if is("Stalled") {
                "Degraded"
            } else {
                "Progressing"
            },
            "{object:?}"
        );
        seen.insert(health);
    }
    assert_eq!(seen.len(), 3);
}
