//! Sandboxes that have a copy of their workspace. The Local provider lets a test reach into one.

use std::path::PathBuf;

use coppice::store::{Limits, Tree, archive};
use coppice::wire::pipe;

use crate::harness::api::RUNTIME;
use crate::harness::git::{commit, git_state, snapshot};
use crate::harness::suite::start;
use crate::harness::*;

pub fn with_profile(access: &str) -> Fixture {
    let t = Fixture::new();
    t.apply(PROFILE, "p", json!({"provider": "Local", "workspaceAccess": access}));
    t
}

mod mounted {
    crate::provider_suite!(super::with_profile("Mount"));
}

crate::provider_suite!(with_profile("Copy"));

fn sandbox(t: &Fixture, intent: &str) -> PathBuf {
    PathBuf::from(t.get(INTENT, intent).text("/status/sandbox/logPath")).with_file_name("copy")
}

#[test]
fn submodules_travel_and_ignored_files_stay_where_they_are() {
    let t = with_profile("Copy");
    let library = Remote::create(&t.path("library"));
    sh(
        &t.remote.clone,
        &format!(
            "git -c protocol.file.allow=always submodule -q add {} lib; git commit -qm lib; git push -q",
            library.url()
        ),
    );
    let files = t.workspace("w", json!({})).path();
    t.run("w", "mkdir build; echo kept > build/cache; echo notes > notes");
    let script = format!(
        "echo build/*; mkdir -p build; touch build/new; chmod a-w ../coppice/git/config; echo notes >> .gitignore; git commit -qam ignore; cd lib; git fetch -q; {}; echo edit > README",
        commit("inside")
    );
    assert_eq!(t.run_with("w", &script, json!({"profile": "p"})).log(), "build/*\n");
    assert_eq!(
        sh(&files, "ls build; cat notes; cd lib; git fetch -q; git log -1 --format=%s; git status -s"),
        "cache\nnotes\ninside\n M README"
    );
}

#[test]
fn a_sandbox_whose_work_cannot_come_back_is_kept_until_it_can_or_is_given_up() {
    let t = with_profile("Copy");
    let files = t.workspace("w", json!({})).path();
    for name in ["mended", "abandoned"] {
        t.apply_intent(name, "w", &format!("touch {name}; mv ../baseline ../away"), json!({"profile": "p"}));
        t.wait_for(INTENT, name, "CopyBackFailed");
        let copy = sandbox(&t, name);
        t.start_deleting(INTENT, name);
        t.wait(INTENT, name, |intent| intent.is_current() && intent.reason() == "CopyBackFailed");
        assert!(copy.join("workspace").join(name).exists() && !files.join(name).exists());
        if name == "mended" {
            sh(&copy, "mv away baseline");
        } else {
            t.try_patch(INTENT, name, json!({"metadata": {"annotations": {"coppice.dev/abandon": "true"}}})).unwrap();
        }
        t.wait_gone(INTENT, name);
        t.wait(WORKSPACE, "w", |workspace| workspace["status"]["heldBy"].is_null());
        assert_eq!((files.join(name).exists(), copy.exists()), (name == "mended", false));
    }
}

#[test]
fn what_comes_back_is_not_trusted() {
    let t = with_profile("Copy");
    let workspace = t.workspace("w", json!({}));
    let before = git_state(&workspace.path());
    start(&t, "run", "w", "true");
    let (run, id) = (
        t.get(WORKSPACE, "w").text("/status/heldBy/run").to_owned(),
        read(sandbox(&t, "run").join("coppice/state/id")),
    );
    let keeper = t.keeper();
    let send = |run: &str, id: &str, description: Value, script: &str, cut: usize| {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("snapshot.json"), description.to_string()).unwrap();
        sh(dir.path(), &format!("printf 9000000000000000000 > sequence; {script}"));
        let (mut tree, mut bytes) = (Tree::new(Limits::SESSION), Vec::new());
        tree.add("", dir.path()).and_then(|()| archive::write(&tree, &mut bytes)).unwrap();
        let path = format!("workspaces/w/copy?run={run}&sandbox={id}");
        RUNTIME
            .block_on(async {
                keeper.put(&path, pipe::produce(move |out| out.write_all(&bytes[..bytes.len() - cut]))).await
            })
            .map_err(|error| error.to_string())
    };
    let with_paths = |paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(|path| k8s_openapi::ByteString(path.as_bytes().into())).collect();
        json!({"version": 1, "basis": workspace.head(), "seenAt": "/", "deviation": {"paths": paths, "indexes": [{"of": "", "removed": [], "added": []}]}})
    };
    let other_basis = json!({"version": 1, "basis": "a".repeat(40), "seenAt": "/"});
    for (refusal, says) in [
        (send(&"a".repeat(32), &id, with_paths(&[]), "", 0), "does not hold"),
        (send(&run, "1", with_paths(&[]), "", 0), "another sandbox"),
        (send(&run, &id, with_paths(&["../record.json"]), "", 0), "outside the worktree"),
        (send(&run, &id, with_paths(&[]), "ln -s / files", 0), "not a directory"),
        (send(&run, &id, other_basis, "", 0), "another basis"),
        (send(&run, &id, with_paths(&[]), "", 1), "incomplete"),
    ] {
        assert!(refusal.as_ref().is_err_and(|refusal| refusal.contains(says)), "{says}: {refusal:?}");
    }
    assert_eq!(git_state(&workspace.path()), before);

    // Links that lead out, in the places that applying a snapshot reads from and writes to.
    let outside = t.path("outside");
    sh(t.dir.path(), "mkdir -p outside/workspace; echo mine | tee outside/file outside/workspace/index outside/config");
    let (intact, out) = (snapshot(&outside, "-"), outside.display());
    let links = format!(
        "mkdir files git; ln -s {out} files/out; ln -s {out} git/worktrees; ln -s {out}/config git/config; ln -s {out} session; ln -s {out}/file log"
    );
    send(&run, &id, with_paths(&["out", "out/file"]), &links, 0).unwrap();
    t.start_deleting(INTENT, "run");
    assert!(t.wait_for(INTENT, "run", "CopyBackFailed").message().contains("a later snapshot"));
    t.try_patch(INTENT, "run", json!({"metadata": {"annotations": {"coppice.dev/abandon": "true"}}})).unwrap();
    t.wait_for(WORKSPACE, "w", "WorktreeNotRegistered");
    assert_eq!(snapshot(&outside, "-"), intact);
}

#[test]
fn ignored_files_stay_though_they_are_read_only() {
    let t = with_profile("Copy");
    let files = t.workspace("w", json!({})).path();
    t.run("w", "mkdir -p build/cache; echo kept > build/cache/file; chmod -R a-w build");
    t.run_with("w", "echo edit > README", json!({"profile": "p"}));
    assert_eq!(sh(&files, "cat README build/cache/file; chmod -R u+w build"), "edit\nkept");
}
