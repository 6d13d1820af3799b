//! From an applied workspace to a worktree.

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

#[test]
fn a_workspace_is_gits_own_checkout_and_feels_like_a_clone() {
    let t = Fixture::new();
    sh(
        &t.remote.clone,
        r#"printf '*.bat eol=crlf\nid.txt ident\nwide.txt working-tree-encoding=UTF-16LE\n' > .gitattributes
           printf 'a\nb\n' > a.bat; echo '$Id$' > id.txt; printf 'w\0\n\0' > wide.txt; : > empty
           echo x > "$(printf 'latin\351')"; echo y > Case; echo z > case; mkdir -p 'a b/c'; echo d > 'a b/c/-d'
           git add . 2>/dev/null; git commit -qm shapes; git push -q; git clone -q ../bare.git ../reference"#,
    );
    let task = json!({"id": "APP-12", "title": "Fix login"});
    let workspace = t.workspace("w", json!({"task": task, "branchTemplate": "{{task.id}}-{{slug}}"}));

    assert_eq!(snapshot(&workspace.path(), ".git"), snapshot(&t.path("remote/reference"), ".git"));
    assert_eq!((workspace.branch(), &workspace["status"]["branchOwned"]), ("APP-12-fix-login", &json!(true)));
    assert_eq!(Some(workspace.text("/status/baseCommit").into()), t.remote.tip("main"));
    assert_eq!(t.wait_for(REPOSITORY, "app", "Synced").text("/status/defaultBranch"), "main");
    let files = workspace.path();
    assert_eq!(sh(&files, "git status --porcelain --branch"), "## APP-12-fix-login...origin/main");
    assert_eq!(
        sh(&files, "git describe --abbrev=0; git symbolic-ref refs/remotes/origin/HEAD"),
        "v1\nrefs/remotes/origin/main"
    );
    assert!(sh(&files, "git worktree list --porcelain").contains(&format!("worktree {}\n", files.display())));

    // Converted files are clean, also once the keeper can no longer tell by their times.
    let run = t.run("w", "touch a.bat id.txt wide.txt README; git gc -q; git fsck --no-progress; git worktree prune");
    assert_eq!(run["status"]["result"]["dirty"], false);
    assert_eq!(t.run("w", r"printf 'x\0\n\0' > wide.txt")["status"]["result"]["dirty"], true);
}

#[test]
fn base_refs_of_every_kind_resolve() {
    let t = Fixture::new();
    let first = t.remote.tip("main").unwrap();
    let (feature, pull, loose) = (t.remote.push("feature", "f"), t.remote.push("pr", "p"), t.remote.push("gone", "g"));
    sh(&t.remote.bare, "git update-ref refs/pull/7/head pr; git update-ref refs/keep/g gone; git branch -qD pr gone");
    t.remote.push("main", "later");
    for (index, (base, expected)) in [
        ("feature", &feature),
        ("origin/feature", &feature),
        ("refs/heads/feature", &feature),
        ("v1", &first),
        (&first, &first),
        (&first[..10], &first),
        ("refs/pull/7/head", &pull),
        (&loose, &loose),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(t.workspace(&format!("w{index}"), json!({"baseRef": base})).head(), expected, "{base}");
    }
}

#[test]
fn a_commit_pushed_just_before_creation_is_there() {
    let t = Fixture::new();
    for round in 0..3 {
        let pushed = t.remote.push("main", &format!("file{round}"));
        let workspace = t.workspace(&format!("w{round}"), json!({}));
        assert_eq!(workspace.head(), pushed);
        assert!(workspace.path().join(format!("file{round}")).exists());
    }
}

#[test]
fn max_staleness_spares_the_question() {
    let t = Fixture::new();
    t.apply_repository(json!({"maxStaleness": "1h", "interval": "1h"}));
    let before = t.workspace("first", json!({}));
    t.wait_for(REPOSITORY, "app", "Synced");
    t.remote.push("main", "later");
    assert_eq!(t.workspace("second", json!({})).head(), before.head());
}

#[test]
fn objects_converge_in_any_order() {
    let mut t = Fixture::stopped();
    t.start();
    t.apply_intent("run", "w", &commit("work"), json!({}));
    assert!(t.wait_for(INTENT, "run", "WorkspaceNotFound").message().contains("Create it"));
    t.apply_workspace("w", json!({}));
    assert!(t.wait_for(WORKSPACE, "w", "RepositoryNotFound").message().contains("Create it"));
    t.wait(INTENT, "run", |intent| intent.message().contains("RepositoryNotFound"));
    t.apply_repository(json!({}));
    assert_eq!(t.finished("run").reason(), "Completed");
}

#[test]
fn twenty_workspaces_at_once_get_ready_across_shards() {
    let t = Fixture::new();
    t.apply_repository(json!({"shards": 2}));
    t.wait_for(REPOSITORY, "app", "Synced");
    let names: Vec<_> = (0..20).map(|index| format!("w{index}")).collect();
    names.iter().for_each(|name| drop(t.apply_workspace(name, json!({}))));
    let ready: Vec<_> = names.iter().map(|name| t.wait_for(WORKSPACE, name, "Coherent")).collect();
    for workspace in &ready {
        assert_eq!(
            sh(&workspace.path(), "git status --porcelain; git branch --show-current"),
            format!("coppice/{}", workspace.name())
        );
    }
    assert!([0, 1].iter().all(|shard| ready.iter().any(|workspace| workspace["status"]["shard"] == *shard)));
}

#[test]
fn a_wrong_url_is_reported_and_can_be_corrected() {
    let t = Fixture::new();
    t.apply_repository(json!({"url": format!("file://{}", t.path("nowhere").display())}));
    let repository = t.wait_for(REPOSITORY, "app", "FetchFailed");
    assert!(repository.message().contains("does not appear to be a git repository"), "{repository:?}");
    t.apply_workspace("w", json!({}));
    assert!(t.wait_for(WORKSPACE, "w", "FetchFailed").message().contains("Check the WorkspaceRepository's url"));
    t.apply_repository(json!({}));
    t.wait_for(REPOSITORY, "app", "Synced");
    t.wait_for(WORKSPACE, "w", "Coherent");
}

#[test]
fn a_remote_that_hangs_blocks_neither_runs_nor_deletion() {
    let t = Fixture::new();
    t.workspace("old", json!({}));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    t.apply_repository(json!({"url": format!("http://{}/app", silent.local_addr().unwrap())}));
    t.wait_for(REPOSITORY, "app", "Fetching");
    t.apply_workspace("new", json!({}));
    t.wait_for(WORKSPACE, "new", "Fetching");
    t.run("old", &commit("work"));
    t.delete(WORKSPACE, "old");
    t.apply_repository(json!({}));
    t.wait_for(WORKSPACE, "new", "Coherent");
}

#[test]
fn an_unknown_base_and_an_empty_remote_recover_when_mended() {
    let t = Fixture::new();
    sh(t.dir.path(), "git init -q --bare -b trunk empty.git");
    t.apply_repository(json!({"url": format!("file://{}", t.path("empty.git").display())}));
    assert!(t.wait_for(REPOSITORY, "app", "RepositoryEmpty").message().contains("Push a first commit"));
    t.apply_workspace("w", json!({"baseRef": "next"}));
    t.wait_for(WORKSPACE, "w", "RepositoryEmpty");

    sh(&t.remote.clone, "git push -q ../../empty.git main:trunk");
    assert!(t.wait_for(WORKSPACE, "w", "BaseRefNotFound").message().contains("next. Push it"));
    assert_eq!(t.wait_for(REPOSITORY, "app", "Synced").text("/status/defaultBranch"), "trunk");
    assert_eq!(t.holds(), []);
    sh(&t.remote.clone, "git push -q ../../empty.git main:next");
    t.wait_for(WORKSPACE, "w", "Coherent");
}

#[test]
fn an_undecodable_object_does_not_stop_the_others() {
    let mut t = Fixture::stopped();
    t.apply_repository(json!({}));
    t.apply_workspace("bad", json!({}));
    t.patch_status(WORKSPACE, "bad", json!({"head": "not a commit"}));
    t.start();
    t.workspace("good", json!({}));
    assert!(t.wait_for(WORKSPACE, "bad", "InvalidObject").message().contains("not a commit"));
    t.patch_status(WORKSPACE, "bad", json!({"head": null}));
    t.wait_for(WORKSPACE, "bad", "Coherent");
}

#[test]
fn an_untouched_workspace_follows_its_base_before_a_run() {
    let t = Fixture::new();
    for name in ["idle", "dirty", "committed", "ignored"] {
        t.workspace(name, json!({}));
    }
    t.run("dirty", "echo edit >> README");
    t.run("committed", &commit("mine"));
    t.run("ignored", "echo precious > new.log");
    let new = sh(
        &t.remote.clone,
        "git rm -qr src; echo file > src; echo two > README; echo theirs > new.log; git add -f .; git commit -qm next; git push -q; git rev-parse HEAD",
    );

    let followed =
        t.after("idle", r#"test "$(cat README src)" = "$(printf 'two\nfile')"; test -z "$(git status --porcelain)""#);
    assert_eq!((followed.head(), followed.text("/status/baseCommit")), (&*new, &*new));
    assert_eq!(followed.actions(), ["Created", "FollowedBase"]);
    for name in ["dirty", "committed", "ignored"] {
        assert_eq!(t.after(name, "test -d src").actions(), ["Created"], "{name}");
    }
    t.run("committed", "git pull -q --rebase; test -f src; test -f mine");
}
