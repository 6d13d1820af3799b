//! From `kubectl apply` to a pushed commit, and what a sandbox can and cannot do.

use crate::harness::api::POD;
use crate::harness::git::commit;
use crate::harness::pods::*;
use crate::harness::*;

#[test]
fn the_demos_yaml_goes_from_apply_to_a_pushed_commit() {
    let t = Site::new();
    t.kubectl(&["apply", "-f", "examples/main-job/workspace.yaml"]);
    t.patch(WORKSPACE, "fix-login", json!({"push": "AfterRun"}));
    t.kubectl(&["apply", "-f", "examples/main-job/intent.yaml"]);
    t.kubectl(&["wait", "--for=condition=Finished", "--timeout=90s", "sbi/fix-login-1"]);
    let run = t.get(INTENT, "fix-login-1");
    assert_eq!(t.remote.tip("APP-12-fix-login").unwrap(), run.text("/status/result/pushedCommit"), "{run:?}");
    assert!(t.kubectl(&["logs", "-l", "coppice.dev/intent=fix-login-1"]).contains("Add notes"));

    t.run("fix-login", "git branch -m pr/login");
    assert_eq!(t.run("fix-login", "test $COPPICE_BRANCH = pr/login").text("/status/result/branch"), "pr/login");

    t.apply(INTENT, "shell", json!({"workspace": "fix-login", "env": [{"name": "TEXT", "value": "$(HOME) $$"}]}));
    let pod = t.wait_for(INTENT, "shell", "Running").text("/status/sandbox/id").to_owned();
    assert_eq!(
        t.kubectl(&["exec", &pod, "--", "sh", "-c", "git branch --show-current; echo \"$TEXT\""]),
        "pr/login\n$(HOME) $$"
    );
    t.delete(INTENT, "shell");
    t.wait_gone(POD, &pod);
}

#[test]
fn git_works_in_a_sandbox_and_nothing_else_is_within_reach() {
    let t = Site::new();
    t.workspace("other", json!({}));
    t.run("other", "echo private > others-file");
    t.workspace("w", json!({}));
    t.run("w", &commit("mine"));
    t.remote.push("main", "theirs");
    t.run(
        "w",
        "git fetch; git pull --rebase; test -f theirs; echo edit >> README; git stash; git stash pop; git commit -qam edit
         git gc; git worktree prune; git fsck; git describe; touch ~/writable; test -z \"$(git status --porcelain)\"",
    );

    let keeper = t.get(POD, "coppice-app-0-0").text("/status/podIP").to_owned();
    let script = format!(
        r#"refused() {{ if "$@" 2>/dev/null; then echo "allowed: $*"; exit 1; fi; }}
           refused sh -c 'find / -name others-file -o -name record.json | grep .'
           for dir in mirror mirror/objects run bin; do refused touch /coppice/$dir/x; done
           refused test -e /var/run/secrets/kubernetes.io
           refused nc -w 3 {keeper} 7447; refused nc -w 3 127.0.0.1 7447
           wget -qO- http://{keeper}:8081/healthz; test "$(id -u)" = 65532; refused which git; cat README"#
    );
    let run = t.run_with("w", &script, json!({"image": BUSYBOX}));
    assert_eq!(t.kubectl(&["logs", run.text("/status/sandbox/id")]), "ok\none\nedit");
}

#[test]
fn a_profile_brings_secrets_sidecars_setup_and_a_network_policy() {
    let t = Site::new();
    t.kubectl(&["create", "secret", "generic", "agent", "--from-literal=TOKEN=granted"]);
    t.workspace("w", json!({}));
    t.apply_intent(
        "early",
        "w",
        "test $TOKEN = granted; until wget -qO- http://127.0.0.1:8080/ >/dev/null; do sleep 0.1; done",
        json!({"profile": "p"}),
    );
    t.wait_for(INTENT, "early", "ProfileNotFound");
    let sidecar = json!({"name": "web", "image": BUSYBOX, "command": ["sh", "-c", "trap exit TERM; cd /tmp; touch index.html; httpd -p 8080; sleep 600 & wait"]});
    let main = json!({"name": "sandbox", "image": BUSYBOX, "envFrom": [{"secretRef": {"name": "agent"}}], "resources": {"limits": {"cpu": 1}}});
    let setup = json!({"command": ["sh", "-c", "echo $(cat README) >> setups"], "inputs": ["README"]});
    let egress = json!([{"ports": [{"port": 443}]}]);
    t.apply(PROFILE, "p", json!({"template": {"spec": {"containers": [sidecar, main]}}, "setup": setup, "networkPolicy": {"egress": egress}}));
    assert_eq!(t.finished("early").reason(), "Completed");
    t.run_with("w", "echo two > README", json!({"profile": "p"}));
    t.run_with("w", "test \"$(echo $(cat setups))\" = 'one two'", json!({"profile": "p"}));
    t.run("w", "test -z \"$TOKEN\"");

    let policy = |name| t.get(("networking.k8s.io", "v1", "NetworkPolicy"), name)["spec"].clone();
    assert_eq!(policy("coppice-p-profile")["egress"], json!([{"ports": [{"port": 443, "protocol": "TCP"}]}]));
    assert_eq!(policy("coppice-app-deny")["policyTypes"], json!(["Ingress", "Egress"]));
    assert!(policy("coppice-app-public")["egress"].to_string().contains("169.254.0.0/16"));
}

#[test]
fn roles_grant_no_more_than_each_party_needs() {
    let t = Site::new();
    t.workspace("w", json!({}));
    for role in ["coppice-user", "view", "edit"] {
        t.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
    }
    let keeper = format!("system:serviceaccount:{}:coppice-app-keeper", t.name);
    let operator = format!("system:serviceaccount:{SYSTEM}:coppice");
    for (who, what, allowed) in [
        ("coppice-user", "create sandboxintents", true),
        ("coppice-user", "get secrets", false),
        ("coppice-user", "create sandboxprofiles", false),
        ("coppice-user", "patch workspacerepositories", false),
        ("edit", "create sandboxprofiles", true),
        ("edit", "update executionworkspaces --subresource=status", false),
        ("view", "list executionworkspaces", true),
        ("view", "create sandboxintents", false),
        (&keeper, "create pods", false),
        (&keeper, "list secrets", false),
        (&operator, "get secrets", false),
    ] {
        let question = [&["auth", "can-i", "--as", who], &*what.split(' ').collect::<Vec<_>>()].concat();
        until(&format!("{who}: {what}"), || t.try_kubectl(&question).status.success() == allowed);
    }
    let from_secret = json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]);
    let intent = Namespace::manifest(INTENT, "sly", json!({"spec": {"workspace": "w", "env": from_secret}}));
    assert!(stderr(tool("kubectl", &["-n", &t.name, "create", "-f", "-"], &intent.to_string())).contains("valueFrom"));
}

#[test]
fn two_shards_use_both_nodes_and_share_branches() {
    let t = Site::empty();
    t.apply_repository(json!({"shards": 2}));
    t.wait_for(REPOSITORY, "app", "Synced");
    let workspaces: Vec<_> = (0..8).map(|index| t.workspace(&format!("w{index}"), json!({}))).collect();
    let [first, second] =
        [0, 1].map(|shard| workspaces.iter().find(|workspace| workspace["status"]["shard"] == shard).unwrap());
    let nodes = [first, second].map(|workspace| {
        let pod = t.run(workspace.name(), &commit(workspace.name())).text("/status/sandbox/id").to_owned();
        t.get(POD, &pod).text("/spec/nodeName").to_owned()
    });
    assert_ne!(nodes[0], nodes[1]);

    let refused = t.after(second.name(), &format!("git branch -m {}", first.branch()));
    assert!(refused.reason() == "BranchBusy" && refused.message().contains(first.name()), "{refused:?}");
    // By its name, this one belongs on the second shard.
    let heir = second.name();
    t.delete(WORKSPACE, heir);
    t.apply_workspace(heir, json!({"existingBranch": first.branch()}));
    t.wait_for(WORKSPACE, heir, "BranchBusy");
    t.delete(WORKSPACE, first.name());
    assert_eq!(t.wait_for(WORKSPACE, heir, "Coherent")["status"]["shard"], 0);
    t.run(heir, &format!("test -f {}", first.name()));
}
