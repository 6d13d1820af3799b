//! What the API server itself refuses.

use std::path::Path;
use std::process::Command;

use coppice::api::{BranchName, Reason, Task};
use coppice::rules::template::branch_name;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::api::Kind;
use crate::harness::*;

#[track_caller]
fn assert_invalid(result: kube::Result<Object>, says: &str) {
    match result {
        Err(kube::Error::Api(status)) => assert!(status.code == 422 && status.message.contains(says), "{status:?}"),
        other => panic!("expected a 422 about {says}: {other:?}"),
    }
}

fn git_accepts(branch: &str) -> bool {
    let mut git = Command::new("git");
    let output = git.args(["check-ref-format", "--branch", branch]).env("GIT_DIR", "/dev/null").output();
    output.is_ok_and(|output| output.status.success())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

const AWKWARD: &str = r"(a|b|é|日|\.|\.\.|/|-|@|\{|\}|\.lock|HEAD| |~|\^|:|\?|\*|\[|\\|\t|\x7f|\x{85}|a|b|c){0,5}";

#[test]
fn any_task_gives_a_branch_name_that_git_accepts() {
    let text = || prop_oneof![AWKWARD, any::<String>(), ".{500}", Just("a..b".into()), Just("x.lock".into())];
    let template = r"(\{\{slug\}\}|\{\{task\.id\}\}|\{\{name\}\}|/|-|\.|\.lock|@|x){1,5}";
    proptest!(seeded(400), |(title in text(), id in text(), template in template, name in "[a-z](\\.lock|[a-z]{0,61})")| {
        let task = Task { id: Some(id), title: Some(title) };
        let branch = branch_name(Some(&template), "team", &name, Some(&task)).unwrap();
        prop_assert!(git_accepts(branch.as_str()) && branch.as_str().len() <= 250, "{branch:?}");
    });
}

#[test]
fn existing_branch_follows_exactly_gits_rule() {
    let namespace = Namespace::create(kubeconfig());
    proptest!(seeded(300), |(branch in AWKWARD)| {
        let spec = json!({"spec": {"repository": "app", "existingBranch": branch}});
        let accepted = namespace.try_create(WORKSPACE, &format!("w{}", fastrand::u64(..)), spec).is_ok();
        prop_assert_eq!(accepted, git_accepts(&branch), "the API server on {:?}", branch);
        prop_assert_eq!(accepted, branch.parse::<BranchName>().is_ok(), "the operator on {:?}", branch);
    });
}

#[test]
fn a_bad_existing_branch_is_refused_by_every_verb() {
    let namespace = Namespace::create(kubeconfig());
    let live = namespace.apply_workspace("live", json!({}));
    for (bad, says) in [
        (json!({"existingBranch": "a..b"}), "valid branch name"),
        (json!({"existingBranch": "a", "baseRef": "main"}), "cannot stand beside"),
        (json!({"existingBranch": "a", "branchTemplate": "b"}), "cannot stand beside"),
    ] {
        let (mut body, mut updated) = (json!({"spec": bad}), live.0.clone());
        body["spec"]["repository"] = json!("app");
        updated["spec"] = body["spec"].clone();
        assert_invalid(namespace.try_create(WORKSPACE, "new", body.clone()), says);
        assert_invalid(namespace.try_replace(WORKSPACE, updated), says);
        assert_invalid(namespace.try_patch(WORKSPACE, "live", body.clone()), says);
        assert_invalid(namespace.try_apply(WORKSPACE, "live", body), says);
    }
}

#[test]
fn invalid_specs_are_refused_with_their_cause() {
    let namespace = Namespace::create(kubeconfig());
    let refused =
        |kind: Kind, spec: Value, says| assert_invalid(namespace.try_create(kind, "x", json!({"spec": spec})), says);
    for url in [
        "ext::sh -c id",
        "--upload-pack=id",
        "ssh://-oProxyCommand=id/x",
        "/srv/git",
        "ftp://host/x",
        "",
        "https://h/x\n",
    ] {
        refused(REPOSITORY, json!({"url": url}), "URL");
    }
    refused(REPOSITORY, json!({"url": "https://me:secret@host/app"}), "password");
    refused(REPOSITORY, json!({"url": "https://host/app", "interval": "0s"}), "at least 1s");
    for template in ["{{nope}}", "{{name}", "x/{name}", ""] {
        refused(WORKSPACE, json!({"repository": "app", "branchTemplate": template}), "the variables are");
    }
    for base in ["--all", "main~1", "a:b", "a b"] {
        refused(WORKSPACE, json!({"repository": "app", "baseRef": base}), "baseRef");
    }
    refused(
        WORKSPACE,
        json!({"repository": "app", "repair": {"mode": "Override", "fingerprint": "f"}}),
        "needs a reason",
    );
    for timeout in ["soon", "-1s", "1d", "0s", "9999999999h"] {
        refused(INTENT, json!({"workspace": "w", "timeout": timeout}), "timeout");
    }
    refused(INTENT, json!({"workspace": "w", "env": [{"name": "A=B"}]}), "env[0].name");
    assert_invalid(namespace.try_create(INTENT, &"x".repeat(64), json!({"spec": {"workspace": "w"}})), "63 characters");

    for (index, url) in
        ["git@host:acme/app.git", "host:/srv/app", "ssh://git@host:22/app", "http://user@host:80/a"].iter().enumerate()
    {
        namespace.apply(REPOSITORY, &format!("good-{index}"), json!({"url": url}));
    }
}

#[test]
fn identity_fields_are_immutable_and_pinning_happens_once() {
    let namespace = Namespace::create(kubeconfig());
    let refused =
        |kind: Kind, spec: Value, says| assert_invalid(namespace.try_patch(kind, "x", json!({"spec": spec})), says);
    let created = namespace.apply_workspace("x", json!({"baseRef": "main"}));
    assert_eq!(created["status"], json!({"observedGeneration": -1}));
    for change in [
        json!({"repository": "b"}),
        json!({"baseRef": null}),
        json!({"branchTemplate": "b"}),
        json!({"task": {"id": "1"}}),
    ] {
        refused(WORKSPACE, change, "immutable");
    }
    namespace.patch(WORKSPACE, "x", json!({"existingBranch": "a", "baseRef": null}));
    refused(WORKSPACE, json!({"existingBranch": "b"}), "cannot be changed");
    refused(WORKSPACE, json!({"existingBranch": null}), "cannot be changed");

    namespace.apply_intent("x", "x", "true", json!({}));
    refused(INTENT, json!({"command": ["false"]}), "immutable");
    refused(INTENT, json!({"workspace": "y"}), "immutable");
    namespace.apply(REPOSITORY, "x", json!({"url": "https://host/app", "shards": 2}));
    refused(REPOSITORY, json!({"shards": 1}), "only grow");
}

fn project_files(dir: &str, extension: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(dir))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    files
        .filter(|file| file.path().extension().is_some_and(|its| its == extension))
        .map(|file| read(file.path()))
        .collect()
}

#[test]
fn every_example_applies() {
    let namespace = Namespace::create(kubeconfig());
    let script = format!(
        "$(hack/tools)/kubectl --kubeconfig \"$0\" --cache-dir \"$0.cache\" -n {} apply -Rf examples",
        namespace.name
    );
    let output =
        Command::new("sh").args(["-c", &script]).arg(kubeconfig()).current_dir(env!("CARGO_MANIFEST_DIR")).output();
    let objects = project_files("examples", "yaml").concat().matches("apiVersion: coppice.dev").count();
    assert_eq!(stdout(output.unwrap()).matches("coppice.dev/").count(), objects);
}

#[test]
fn generated_crds_are_current() {
    let printed = stdout(Command::new(COPPICE).arg("crds").output().unwrap());
    let files = project_files("crds", "yaml");
    assert_eq!(files.len(), coppice::api::crds().len());
    assert_eq!(files, project_files("charts/coppice/files", "yaml"), "run `make generate`");
    assert!(files.iter().all(|file| printed.contains(file)), "run `make generate`");
}

#[test]
fn every_reason_is_documented() {
    let page = doc("troubleshooting");
    let has_action = |reason: &Reason| {
        page.lines()
            .filter_map(|row| row.split_once(" | "))
            .any(|(reasons, action)| reasons.contains(&format!("`{reason}`")) && action.len() > 8)
    };
    let missing: Vec<_> = Reason::ALL.iter().filter(|reason| !has_action(reason)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

fn doc(page: &str) -> String {
    read(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR")))
}

/// Those of a spec at any depth, and those of a status, but not what is inside Kubernetes' own types.
fn fields(schema: &Value, depth: usize) -> Vec<String> {
    let properties = schema["properties"].as_object().filter(|_| depth > 0).into_iter().flatten();
    let is_foreign = |name: &str| ["template", "networkPolicy", "resources", "tolerations"].contains(&name);
    properties
        .flat_map(|(name, inner)| {
            fields(inner, if is_foreign(name) { 0 } else { depth - 1 }).into_iter().chain([name.clone()])
        })
        .collect()
}

#[test]
fn every_field_and_command_is_documented() {
    let shared = ["architecture", "backup", "branch-rules", "copied-sandboxes"].map(doc).concat();
    for crd in coppice::api::crds() {
        let page = doc(&crd.spec.names.kind.to_lowercase());
        let schema = &json!(crd.spec.versions[0].schema)["openAPIV3Schema"]["properties"];
        let words = |text: &str| {
            text.split('`')
                .skip(1)
                .step_by(2)
                .flat_map(|code| code.split(|c: char| !c.is_alphanumeric()))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let (own, anywhere) = (words(&page), words(&(page.clone() + &shared)));
        let mut missing = [fields(&schema["spec"], 1), fields(&schema["status"], 1)].concat();
        missing.retain(|field| !own.contains(field) && !["conditions", "observedGeneration"].contains(&&**field));
        missing.extend(fields(&schema["spec"], 9).into_iter().filter(|field| !anywhere.contains(field)));
        assert!(missing.is_empty(), "{}: {missing:?}", crd.spec.names.kind);
    }
    let (help, page) = (stdout(Command::new(COPPICE).arg("--help").output().unwrap()), doc("cli"));
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let missing: Vec<_> = commands
        .filter(|command| {
            *command != "help"
                && !page.contains(&format!("`{command}"))
                && !page.contains(&format!("coppice {command}"))
        })
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
