//! Whatever is planted in a slot, the keeper runs nothing, and neither reads nor writes outside that slot.

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

/// Takes a slot with `plant` in it through a verdict, a push, following its base, a restore, deletion and export.
fn withstands(plant: &str) -> Object {
    let mut t = Fixture::new();
    let outside = t.path("outside");
    std::fs::create_dir(&outside).unwrap();
    sh(
        &outside,
        &format!(
            "git init -q; mkdir src; echo 'fn main() {{}}' > src/main.rs; {}; touch index.lock",
            commit("classified")
        ),
    );
    sh(t.dir.path(), "printf '#!/bin/sh\ntouch \"%s/ran\"\n' \"$PWD\" > trap; chmod +x trap");
    let before = snapshot(&outside, "-");
    let variables =
        format!("outside='{}' trap='{}' git=$(realpath ../coppice/git)", outside.display(), t.path("trap").display());

    let mut first = None;
    for (name, work) in [
        ("follow", "true".into()),
        ("back", "git checkout -qb twin".into()),
        ("push", format!("git branch -m pr; {}", commit("a"))),
    ] {
        t.workspace(name, json!({"push": "AfterRun"}));
        t.run(name, "true");
        let verdict = t.offline(name, &format!("{work}; {variables}; {plant}"));
        first.get_or_insert(verdict.clone());
        sh(&t.remote.clone, &format!("echo {name} > src/main.rs; git commit -qam {name}; git push -q"));
        if verdict.is("Ready") {
            t.run(name, "true");
        } else if name != "push" {
            assert_eq!(t.repair(name, "Restore", verdict.fingerprint()).reason(), "Coherent");
        }
        t.delete(WORKSPACE, name);
    }
    for rescue in t.rescues() {
        let export = t.export(&rescue, t.dir.path());
        assert_eq!(sh(&export, "git status >/dev/null 2>&1 || true; grep -rl classified . || true"), "");
    }
    assert!(!t.path("ran").exists(), "something planted was run");
    assert_eq!(snapshot(&outside, "-"), before);
    let secret = sh(&outside, "git rev-parse HEAD:classified");
    sh(&t.volume().join("mirror"), &format!("! git cat-file -e {secret}"));
    first.unwrap()
}

#[test]
fn hooks_filters_and_fsmonitor() {
    let plant = r#"for hook in pre-push post-checkout reference-transaction post-index-change; do ln -s "$trap" "$git/hooks/$hook"; done
        echo '* filter=f diff=f merge=f' > "$git/info/attributes"
        for key in filter.f.clean filter.f.smudge filter.f.process diff.f.command core.fsmonitor core.sshCommand \
            remote.origin.receivepack uploadpack.packObjectsHook; do git config $key "'$trap'"; done"#;
    assert_eq!(withstands(plant).reason(), "Coherent");
}

#[test]
fn core_worktree() {
    assert_eq!(withstands(r#"git config core.bare false; git config core.worktree "$outside""#).reason(), "Coherent");
}

#[test]
fn alternates() {
    let plant = r#"echo "$outside/.git/objects" >> "$git/objects/info/alternates"
        git update-ref HEAD $(git -C "$outside" rev-parse HEAD) -m x; rm -rf "$git/logs" "$git"/worktrees/*/logs"#;
    assert_eq!(withstands(plant).reason(), "InspectionFailed");
}

#[test]
fn links_in_the_git_directory() {
    for plant in [
        r#"rm -r "$git/objects"; ln -s "$outside/.git/objects" "$git/objects""#,
        r#"rm -rf "$git"/worktrees/workspace/logs; ln -s "$outside" "$git/worktrees/workspace/logs""#,
    ] {
        assert_eq!(withstands(plant).reason(), "InspectionFailed");
    }
    let plant = r#"echo "$outside/.git" > "$git/worktrees/workspace/commondir""#;
    assert_eq!(withstands(plant).reason(), "WorktreeNotRegistered");
}

#[test]
fn links_in_and_instead_of_the_worktree() {
    assert_eq!(withstands(r#"rm -r src; ln -s "$outside/src" src; ln -s "$outside" build"#).reason(), "Coherent");
    assert_eq!(withstands(r#"cd ..; rm -r workspace; ln -s "$outside" workspace"#).reason(), "InspectionFailed");
}

#[test]
fn pipes_do_not_hang_the_keeper() {
    let mut t = Fixture::new();
    sh(&t.remote.clone, "echo '* text' > .gitattributes; git add .; git commit -qm attributes; git push -q");
    for (name, plant, reason) in [
        ("refs", "rm ../coppice/git/packed-refs; mkfifo ../coppice/git/packed-refs", "InspectionFailed"),
        ("include", "mkfifo pipe; git config include.path \"$PWD/pipe\"", "InspectionFailed"),
        ("hook", "mkfifo pipe.log; ln -s \"$PWD/pipe.log\" ../coppice/git/hooks/x", "Coherent"),
        ("rules", "git branch -m pr; echo x >> src/main.rs; mkfifo src/.gitattributes src/.gitignore", "WorktreeDirty"),
    ] {
        t.workspace(name, json!({}));
        assert_eq!(t.offline(name, plant).reason(), reason);
        t.delete(WORKSPACE, name);
    }
    assert_eq!(t.rescues().len(), 4);
}
