//! Git LFS, with the real git-lfs program on both sides of an LFS server behind TLS.

use crate::credentials::{PASSWORD, assert_leaks_nowhere, behind_tls, set_secret};
use crate::harness::secure::{Https, basic};
use crate::harness::*;
use crate::shapes::assert_equals_clone;

/// Someone else commits a large file. The server gets it, and so does the bare repository, for reference clones.
fn push_large(t: &Fixture, server: &Https, path: &str) -> String {
    let script = format!(
        "git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; mkdir -p $(dirname {path}); head -c 200000 /dev/urandom > {path}
         git add .; git commit -qm {path}; git push -q >&2; sha256sum {path} | cut -c-64"
    );
    let oid = sh(&t.remote.clone, &script);
    server.set(|it| drop(it.large_files.insert(oid.clone(), std::fs::read(t.remote.clone.join(path)).unwrap().into())));
    oid
}

fn start() -> (Fixture, Https) {
    let (t, server) = behind_tls(false);
    server.set(|it| it.wants = Some(basic("me", PASSWORD)));
    push_large(&t, &server, "art/a.bin");
    push_large(&t, &server, "data/b.bin");
    set_secret(&t, json!({"username": "me", "password": PASSWORD}));
    (t, server)
}

#[test]
fn workspaces_have_real_content_that_was_fetched_once() {
    let (t, server) = start();
    // A file that looks like a pointer, and that no attribute makes one.
    sh(&t.remote.clone, "git show HEAD:art/a.bin > pointer.txt; git add .; git commit -qm lookalike; git push -q");
    let downloads = || server.count("GET /remote/bare.git/info/lfs/objects/");
    for name in ["a", "b", "c", "d", "e", "f"] {
        assert_equals_clone(&t, name, json!({}), "", "true");
    }
    assert_eq!(downloads(), 2);

    let later = push_large(&t, &server, "art/a.bin");
    assert_equals_clone(&t, "moved", json!({}), "", "true");
    let followed = t.after("a", &format!("sha256sum art/a.bin | grep {later}; touch data/b.bin; test -z \"$(git status --porcelain)\"; git branch -m pr"));
    assert_eq!((followed.actions(), downloads()), (vec!["Created", "FollowedBase", "Adopted"], 3));
    t.run("b", "git checkout -q HEAD~; test $(wc -c < art/a.bin) = 200000; git checkout -q -");
    t.delete(WORKSPACE, "b");
    assert!(t.rescues().is_empty());
}

#[test]
fn include_narrows_it_and_a_missing_object_is_named() {
    let (t, server) = start();
    let lost = push_large(&t, &server, "data/lost.bin");
    server.set(|it| drop(it.large_files.remove(&lost)));
    t.apply_workspace("w", json!({}));
    t.wait_for(WORKSPACE, "w", "LfsFetchFailed");
    t.patch(REPOSITORY, "app", json!({"lfs": {"include": ["art"]}}));
    let files = t.wait_for(WORKSPACE, "w", "Coherent").path();
    assert_eq!(sh(&files, "wc -c < art/a.bin; head -c 7 data/b.bin"), "200000\nversion");
    assert_eq!(t.run("w", "git status --porcelain").log(), "");
}

#[test]
fn new_objects_are_pushed_kept_and_rescued() {
    let (t, server) = start();
    let add = |name: &str| format!("head -c 5000 /dev/urandom > {name}; git add {name}; sha256sum {name} | cut -c-64");
    // An object of old history that nobody has any more must not stand in the way of a push.
    let lost = push_large(&t, &server, "lost.bin");
    sh(&t.remote.clone, "git rm -q lost.bin; git commit -qm gone; git push -q");
    server.set(|it| drop(it.large_files.remove(&lost)));
    t.workspace("first", json!({"branchTemplate": "feat"}));
    let kept = t.run("first", &format!("{}; git commit -qm kept", add("kept.bin"))).log();
    let staged = t.run("first", &format!("{}; rm staged.bin", add("staged.bin"))).log();
    t.delete(WORKSPACE, "first");
    assert_eq!(sh(&t.export_rescue(), &format!("cat .git/lfs/objects/*/*/{} | wc -c", staged.trim())), "5000");

    t.workspace("second", json!({"existingBranch": "feat", "push": "AfterRun"}));
    let new =
        t.run("second", &format!("test $(wc -c < kept.bin) = 5000; {}; git commit -qm new", add("new.bin"))).log();
    assert!(t.get(WORKSPACE, "second").is("Pushed"));
    server.set(|it| {
        assert_eq!([kept, new, staged].map(|oid| it.large_files.contains_key(oid.trim())), [true, true, false])
    });
}

#[test]
fn a_failing_lfs_server_leaks_no_token_and_holds_up_no_run() {
    let (t, server) = start();
    server.set(|it| it.wants = Some("Bearer lfs-token".into()));
    set_secret(&t, json!({"bearerToken": "lfs-token"}));
    t.workspace("old", json!({}));
    assert_leaks_nowhere(&t, &["lfs-token"], || {
        server.set(|it| it.lfs_is_down = true);
        push_large(&t, &server, "later.bin");
        t.apply_workspace("new", json!({}));
        assert!(!t.wait_for(WORKSPACE, "new", "LfsFetchFailed").message().contains("logs"));
        t.run("old", "test ! -e later.bin");
    });
    server.set(|it| it.lfs_is_down = false);
    t.wait_for(WORKSPACE, "new", "Coherent");
}

#[test]
fn an_export_has_the_large_files_that_no_remote_has() {
    let (t, _server) = start();
    t.workspace("first", json!({"branchTemplate": "feat"}));
    // The second is as long as its own pointer.
    t.run("first", "for size in 5000 128; do head -c $size /dev/zero > a.bin; git add .; git commit -qm $size; done");
    t.delete(WORKSPACE, "first");
    t.workspace("second", json!({"existingBranch": "feat"}));
    t.run("second", "printf '#!/bin/sh\\ngit lfs pre-push \"$@\"; make test\\n' > ../coppice/git/hooks/pre-push");
    t.delete(WORKSPACE, "second");
    let rescue = t.rescues().into_iter().find(|rescue| rescue["workspace"] == "second").unwrap();
    let export = t.export(&rescue, t.dir.path());
    assert_eq!(std::fs::read(export.join("a.bin")).unwrap(), [0; 128]);
    assert_eq!(
        sh(&export, "cat .git/lfs/objects/*/*/$(git show HEAD~:a.bin | grep -o '[0-9a-f]\\{64\\}') | wc -c"),
        "5000"
    );
}
