//! A keeper is not root, so here, unlike in tests that root runs in local mode, files can resist it.

use std::path::PathBuf;

use crate::harness::api::POD;
use crate::harness::pods::*;
use crate::harness::*;

const CLAIM_NAME: &str = "coppice-app-0";

/// With a profile `copy`, and the workspace `w`, whose files on this machine it also returns.
fn site() -> (Site, PathBuf) {
    let t = Site::new();
    t.apply(PROFILE, "copy", json!({"workspaceAccess": "Copy"}));
    let path = t.workspace("w", json!({})).path();
    let files = t.volume(CLAIM_NAME).join(path.strip_prefix("/var/lib/coppice").unwrap());
    (t, files)
}

#[test]
fn ignored_files_that_are_hard_to_move_outlast_a_copied_run() {
    let (t, files) = site();
    t.run("w", "mkdir -p build/cache; echo kept | tee build/cache/file src/a.log; chmod -R a-w build");
    t.run_with("w", "echo one > README", json!({"profile": "copy"}));

    sh(&files, "chown 0:0 build/cache; chmod 555 build/cache");
    t.apply_intent("run", "w", "echo two > README", json!({"profile": "copy"}));
    t.wait(WORKSPACE, "w", |workspace| workspace.message().contains("not permitted"));
    assert_eq!(read(files.join("build/cache/file")), "kept");
    sh(&files, "chown 65532 build/cache");
    assert_eq!(t.finished("run").reason(), "Completed");
    assert_eq!(sh(&files, "cat README build/cache/file src/a.log"), "two\nkept\nkept");
}

#[test]
fn trash_that_cannot_be_removed_does_not_keep_the_rest() {
    let (t, _) = site();
    let trash = t.volume(CLAIM_NAME).join("trash");
    sh(&trash, "mkdir -p ../stuck-{1..5}/inner; mv ../stuck-* .; touch free-{1..50}");
    t.delete(WORKSPACE, "w");
    until("only what is root's is left", || sh(&trash, "echo *") == "stuck-1 stuck-2 stuck-3 stuck-4 stuck-5");
}

#[test]
fn the_pods_that_share_a_claim_share_an_selinux_level_and_no_others_do() {
    let (t, _) = site();
    t.apply(REPOSITORY, "other", json!({"url": t.url}));
    let level = |pod: &str| t.wait(POD, pod, |_| true).text("/spec/securityContext/seLinuxOptions/level").to_owned();
    let [mounted, copied] = [json!({}), json!({"profile": "copy"})]
        .map(|spec| level(t.run_with("w", "true", spec).text("/status/sandbox/id")));
    assert!(mounted.starts_with("s0:c") && copied.is_empty(), "{mounted} {copied}");
    assert_eq!(level("coppice-app-0-0"), mounted);
    assert_ne!(level("coppice-other-0-0"), mounted);
}
