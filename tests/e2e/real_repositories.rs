//! A private repository in Pods, and a volume that is filled to its last block.

use crate::harness::git::commit;
use crate::harness::pods::*;
use crate::harness::secure::{Https, basic};
use crate::harness::*;

#[test]
fn a_private_repository_with_large_files_and_a_submodule() {
    let t = Site::empty();
    let server = Https::start(t.dir.path(), HOST, false);
    server.set(|it| it.wants = Some(basic("me", "first-password")));
    let submodule = "git update-index --add --cacheinfo 160000,$(git rev-parse v1^0),sub; printf '[submodule \"sub\"]\\npath=sub\\nurl=../bare.git\\n' > .gitmodules";
    sh(
        &t.remote.clone,
        &format!(
            "echo '*.bin filter=lfs -text' > .gitattributes; {submodule}; git add .git?*; git commit -qm shapes; git push -q"
        ),
    );
    let secret = |password| {
        t.secret("git", json!({"username": "me", "password": password, "ca.crt": read(t.dir.path().join("ca.crt"))}))
    };
    secret("first-password");
    t.apply_repository(
        json!({"url": format!("{}/remote/bare.git", server.url), "secretRef": {"name": "git"}, "interval": "1s"}),
    );
    t.workspace("w", json!({"push": "AfterRun"}));
    let no_secret = "if grep -rqs first-pass[w]ord /coppice/git /coppice/mirror /coppice/run /run /proc/self/environ; then exit 1; fi";
    t.run("w", &format!("{no_secret}; test -f sub/README; test -z \"$(git status --porcelain)\"; echo large > a.bin; git add .; git commit -qm large"));
    server.set(|it| assert_eq!(it.large_files.len(), 1));

    server.set(|it| it.wants = Some(basic("me", "second-password")));
    t.wait_for(REPOSITORY, "app", "AuthenticationFailed");
    let keeper = t.get(api::POD, "coppice-app-0-0");
    secret("second-password");
    // The kubelet refreshes a Secret within a minute or two, or at once when the Pod changes.
    t.kubectl(&["annotate", "pod", keeper.name(), "refresh=now"]);
    t.wait_for(REPOSITORY, "app", "Synced");
    assert_eq!(t.get(api::POD, keeper.name())["status"]["containerStatuses"], keeper["status"]["containerStatuses"]);
    t.workspace("again", json!({"baseRef": "coppice/w"}));
    t.run("again", "test $(cat a.bin) = large; touch a.bin; test -z \"$(git status --porcelain)\"");
}

struct Mounted(std::path::PathBuf);

impl Drop for Mounted {
    fn drop(&mut self) {
        sh(std::path::Path::new("/"), &format!("umount --lazy '{}'", self.0.display()));
    }
}

/// In local mode, and here only because mounting needs root.
#[test]
fn a_full_volume_corrupts_nothing_allows_deletion_and_recovers() {
    let _installed = Site::empty();
    let mut t = Fixture::stopped();
    sh(
        t.dir.path(),
        "truncate -s 64M disk; mkfs.ext4 -q -m 0 disk; mkdir 'local storage'; mount -o loop disk 'local storage'",
    );
    let _mounted = Mounted(t.storage());
    t.start();
    t.apply_repository(json!({"interval": "1s"}));
    for name in ["doomed", "survivor"] {
        t.workspace(name, json!({}));
        t.run(name, &format!("{}; echo unsaved > file", commit(name)));
    }
    until("the pool and the reserve are there", || {
        t.volume().join("reserve").exists() && sh(&t.volume(), "ls pool/*/spare.json | wc -l") == "5"
    });

    t.kill();
    let fill = |t: &Fixture| {
        sh(
            &t.storage(),
            "cat /dev/zero >> filler 2>/dev/null || true; sync; dd if=/dev/zero bs=1k >> filler 2>/dev/null || true; df --output=avail . | tail -n 1",
        )
    };
    assert_eq!(fill(&t).trim(), "0");
    t.start();
    t.apply_workspace("new", json!({}));
    t.wait_for(WORKSPACE, "new", "DiskPressure");
    t.wait_for(REPOSITORY, "app", "DiskPressure");
    until("the spares are dropped", || sh(&t.volume(), "find pool trash -mindepth 1").is_empty());
    assert_eq!(fill(&t).trim(), "0");
    let pushed = t.remote.push("main", "later");
    t.apply_intent("run", "survivor", "test -f survivor -a -f file", json!({}));
    t.wait_for(WORKSPACE, "survivor", "StorageFailed");
    t.delete(WORKSPACE, "doomed");
    assert_eq!(sh(&t.export_rescue(), "cat doomed file"), "doomed\nunsaved");

    std::fs::remove_file(t.storage().join("filler")).unwrap();
    assert_eq!(t.wait_for(WORKSPACE, "new", "Coherent").head(), pushed);
    assert_eq!(t.finished("run").reason(), "Completed");
    assert!(t.workspace("heir", json!({"existingBranch": "coppice/doomed"})).path().join("doomed").exists());
    sh(&t.volume().join("mirror"), "git fsck --no-dangling");
}
