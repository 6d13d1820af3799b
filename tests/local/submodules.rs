//! Submodules: filled recursively, judged and rescued like the worktree around them.

use crate::credentials::{PASSWORD, behind_tls, set_secret};
use crate::harness::secure::{Https, basic};
use crate::harness::*;
use crate::shapes::assert_equals_clone;

/// `vendor/lib` by a relative URL, with `deep` inside it, at a commit that no branch has.
fn add_submodules(t: &Fixture) {
    let script = r#"g() { git -c protocol.file.allow=always "$@"; }
        for name in deep lib; do git init -q -b main $name; (cd $name; echo $name > file; echo '*.o' > .gitignore; git add .; git commit -qm $name); done
        (cd lib; g submodule -q add ../deep deep; git commit -qm deep)
        for name in deep lib; do git clone -q --bare $name $name.git; done
        git -C deep.git update-ref refs/hidden/old main; git -C deep commit -q --amend -m new; git -C deep push -qf ../deep.git main
        cd clone; g submodule -q add ../lib vendor/lib; git config -f .gitmodules submodule.vendor/lib.url ../lib.git
        git commit -qam lib; git push -q; rm -rf ../deep; mv ../deep.git ../deep"#;
    sh(&t.path("remote"), script);
}

fn declare(t: &Fixture, name: &str, path: &str, url: &str) {
    std::fs::write(
        t.remote.clone.join(".gitmodules"),
        format!("[submodule \"{name}\"]\r\n\tpath = {path}\r\n\turl = {url}\r\n"),
    )
    .unwrap();
    sh(
        &t.remote.clone,
        "git update-index --add --cacheinfo 160000,$(git rev-parse v1^0),sub; git add .gitmodules; git commit -qm declare; git push -q",
    );
}

#[test]
fn they_are_filled_recursively_unless_turned_off() {
    let t = Fixture::new();
    add_submodules(&t);
    assert_equals_clone(&t, "w", json!({}), "", "true");
    let run = t.run("w", "git submodule update --init --recursive; git submodule status --recursive | cut -c1 | tr -d '\\n'; touch vendor/lib/x.o; git branch -m pr");
    assert_eq!((&*run.log(), run.text("/status/result/branch")), ("  ", "pr"));
    assert_equals_clone(&t, "untouched", json!({}), "", "true");
    t.delete(WORKSPACE, "untouched");
    assert!(t.rescues().is_empty());

    sh(
        &t.remote.clone,
        "cd vendor/lib; echo newer > file; git commit -qam newer; git push -q ../../../lib.git HEAD:main; cd ../..; git commit -qam bump; git push -q",
    );
    assert_equals_clone(&t, "bumped", json!({}), "", "grep -q newer vendor/lib/file");
    t.apply_repository(json!({"submodules": "None"}));
    t.wait_for(REPOSITORY, "app", "Synced");
    assert_equals_clone(&t, "none", json!({}), "", "git submodule -q deinit -f --all");
}

#[test]
fn work_in_one_is_dirt_and_is_rescued() {
    let mut t = Fixture::new();
    add_submodules(&t);
    let cases = [
        ("edit", "echo edited > file", "WorktreeDirty", "cat file"),
        ("commit", "echo edited > file; git commit -qam edit", "WorktreeDirty", "git show HEAD:file"),
        ("stash", "echo edited > file; git stash -q", "Coherent", "git show stash:file"),
    ];
    let mut exports = Vec::new();
    for (name, script, reason, recover) in cases {
        t.workspace(name, json!({}));
        assert_eq!(t.after(name, &format!("git branch -m pr-{name}; cd vendor/lib/deep; {script}")).reason(), reason);
        t.delete(WORKSPACE, name);
        let rescue = t.rescues().into_iter().find(|rescue| rescue["workspace"] == name).unwrap();
        exports.push((t.export(&rescue, t.dir.path()), recover));
    }
    t.kill();
    std::fs::remove_dir_all(t.storage()).unwrap();
    for (export, recover) in exports {
        assert_eq!(
            sh(&export, &format!("git status >/dev/null; cd vendor/lib/deep; git fsck --no-dangling; {recover}")),
            "edited"
        );
    }
}

#[test]
fn a_credential_goes_only_to_its_own_host() {
    let (t, server) = behind_tls(false);
    server.set(|it| it.wants = Some(basic("me", PASSWORD)));
    set_secret(&t, json!({"username": "me", "password": PASSWORD}));
    declare(&t, "sub", "sub", "../bare.git");
    assert_eq!(read(t.workspace("same-host", json!({})).path().join("sub/README")), "one");

    let heard = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let (listener, notes) =
        (api::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap(), heard.clone());
    declare(&t, "sub", "sub", &format!("http://{}/lib.git", listener.local_addr().unwrap()));
    let ask = async move |headers: axum::http::HeaderMap| {
        notes.lock().unwrap().push(headers.contains_key("authorization"));
        (axum::http::StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=other")])
    };
    api::RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(ask)).into_future());
    t.apply_workspace("other-host", json!({}));
    t.wait_for(WORKSPACE, "other-host", "SubmoduleFetchFailed");

    server.set(|it| it.wants = Some("Bearer token".into()));
    set_secret(&t, json!({"bearerToken": "token"}));
    t.wait_for(REPOSITORY, "app", "Synced");
    let before = heard.lock().unwrap().len();
    until("it is asked again", || heard.lock().unwrap().len() > before + 1);
    assert!(!heard.lock().unwrap().contains(&true));
}

#[test]
fn options_helpers_local_paths_and_escapes_are_refused() {
    let mut t = Fixture::stopped();
    let server = Https::start(t.dir.path(), "127.0.0.1", false);
    set_secret(&t, json!({}));
    t.start();
    t.apply_repository(json!({"url": format!("{}/remote/bare.git", server.url), "secretRef": {"name": "git"}}));
    let (ran, local) = (t.path("ran").display().to_string(), t.remote.url());
    let (helper, option) = (format!("ext::touch {ran}"), format!("--upload-pack=touch {ran}"));
    for (index, (name, path, url)) in [
        ("sub", "sub", &*helper),
        ("sub", "sub", &*option),
        ("sub", "sub", &*local),
        ("../../hooks", "sub", "../bare.git"),
        ("sub", "../sub", "../bare.git"),
        ("sub", ".git/sub", "../bare.git"),
        ("sub", "-sub", "../bare.git"),
    ]
    .into_iter()
    .enumerate()
    {
        declare(&t, name, path, url);
        t.apply_workspace(&format!("w{index}"), json!({}));
        t.wait_for(WORKSPACE, &format!("w{index}"), "CheckoutRefused");
    }
    assert!(!t.path("ran").exists());
    t.patch(REPOSITORY, "app", json!({"submodules": "None"}));
    t.wait_for(WORKSPACE, "w0", "Coherent");
}

#[test]
fn a_commit_in_one_is_kept_with_the_branch_that_names_it() {
    let t = Fixture::new();
    add_submodules(&t);
    t.workspace("w", json!({}));
    let script = "cd vendor/lib; git checkout -q main; echo mine > file; git commit -qam mine; cd ../..; git commit -qam bump; git checkout -q --detach";
    let restored = t.repair("w", "Restore", t.after("w", script).fingerprint());
    assert_eq!((restored.reason(), &*read(restored.path().join("vendor/lib/file"))), ("Coherent", "mine"));
    t.delete(WORKSPACE, "w");
    assert_eq!(
        read(t.workspace("heir", json!({"existingBranch": "coppice/w"})).path().join("vendor/lib/file")),
        "mine"
    );
}

#[test]
fn a_link_in_a_submodules_place_is_not_followed() {
    let t = Fixture::new();
    declare(&t, "sub", "sub", "../bare.git");
    let outside = t.path("outside");
    std::fs::create_dir(&outside).unwrap();
    let link =
        format!(r"printf '120000 blob %s\tsub\n' $(printf '{}' | git hash-object -w --stdin)", outside.display());
    sh(
        &t.remote.bare,
        &format!(
            "git update-ref refs/heads/main $(git commit-tree -p main -m twice $( (git ls-tree main; {link}) | git mktree))"
        ),
    );
    t.apply_workspace("w", json!({}));
    t.wait(WORKSPACE, "w", |workspace| workspace.condition("Ready").is_some());
    assert_eq!(sh(&outside, "ls -A"), "");
}
