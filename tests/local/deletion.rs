//! Deleting loses nothing, and keeps nothing that can be had again.

use crate::harness::git::{commit, snapshot};
use crate::harness::*;

fn kept(t: &Fixture) -> String {
    sh(&t.volume().join("mirror"), "git for-each-ref --format='%(refname:lstrip=4)' refs/coppice/kept")
}

/// Makes the only rescue two hours old.
fn age_rescue(t: &mut Fixture) -> std::path::PathBuf {
    let rescue = t.volume().join("rescues").join(t.rescues()[0]["name"].as_str().unwrap());
    t.kill();
    let mut manifest: Value = serde_json::from_str(&read(rescue.join("rescue.json"))).unwrap();
    manifest["since"] = json!(jiff::Timestamp::now() - std::time::Duration::from_secs(7200));
    std::fs::write(rescue.join("rescue.json"), manifest.to_string()).unwrap();
    t.start();
    t.drain();
    rescue
}

#[test]
fn an_untouched_workspace_leaves_no_rescue_and_no_branch() {
    let t = Fixture::new();
    t.workspace("unused", json!({}));
    t.workspace("read", json!({}));
    t.remote.push("main", "later");
    t.run("read", "git status; git log; git fetch -q; git gc -q");
    t.delete(WORKSPACE, "unused");
    t.delete(WORKSPACE, "read");
    assert_eq!((t.rescues(), t.holds(), &*kept(&t)), (vec![], vec![], ""));
    until("the space is free", || sh(&t.volume(), "find slots rescues trash -mindepth 1").is_empty());
    t.delete(REPOSITORY, "app");
    until("nothing is left", || !t.volume().exists() && t.list(LEASE).is_empty());
}

#[test]
fn everything_in_the_kept_list_comes_back() {
    let mut t = Fixture::new();
    let files = t.workspace("w", json!({})).path();
    let script = format!(
        r#"git -c protocol.file.allow=always submodule -q add '{remote}' sub; git commit -qm sub
           (cd sub; echo in-submodule > s; git add s; git -c user.name=a -c user.email=a@b commit -qm in-submodule; git checkout -q HEAD~)
           {lost}; git reset -q --hard HEAD~
           echo stashed > README; git stash -q; echo dropped > README; git stash -q; git stash drop -q
           git worktree add -q -b side build/tree; echo in-worktree > build/tree/w
           git init -q build/deep/nested; echo in-nested > build/deep/nested/n.log
           lfs=../coppice/git/lfs/objects/aa; mkdir -p $lfs; echo large > $lfs/object
           echo autostashed > README; ! git rebase -q --autostash --exec false HEAD~ 2>/dev/null
           echo staged > staged; git add staged; echo unstaged > staged
           git update-index --assume-unchanged run.sh; echo hidden >> run.sh
           rm link; echo untracked > "$(printf 'odd\351 name')"; ln -s /nowhere dangling
           echo excluded > excluded; echo excluded >> ../coppice/git/info/exclude
           echo forced > build/forced; git add -Nf build/forced
           echo output > build/output; echo recent > debug.log"#,
        remote = t.remote.url(),
        lost = commit("only-in-reflog"),
    );
    t.run("w", &script);
    let without_links =
        |snapshot: String| snapshot.lines().filter(|line| !line.ends_with("/.git")).collect::<Vec<_>>().join("\n");
    let before = without_links(snapshot(&files, ".git"));
    t.delete(WORKSPACE, "w");
    assert_eq!(without_links(snapshot(&t.export_rescue(), ".git")), before);

    let rescue = age_rescue(&mut t);
    let export = t.export_rescue();
    assert!(
        !rescue.join("workspace/src").exists()
            && !export.join("build/output").exists()
            && !export.join("debug.log").exists()
    );
    t.kill();
    std::fs::remove_dir_all(t.storage()).unwrap();
    for (command, expected) in [
        ("git fsck --no-progress --no-dangling && cat src/main.rs", "fn main() {}"),
        ("git show $(git log -g --format=%H --grep only-in-reflog | head -n 1):only-in-reflog", "only-in-reflog"),
        ("git show stash:README", "stashed"),
        ("git cat-file --batch-all-objects --batch | grep -ax dropped", "dropped"),
        ("git show $(cat .git/rebase-merge/autostash):README", "autostashed"),
        ("git show :staged; cat staged excluded; tail -n 1 run.sh", "staged\nunstaged\nexcluded\nhidden"),
        ("cat .git/lfs/objects/aa/object build/deep/nested/n.log build/forced", "large\nin-nested\nforced"),
        ("cd sub; git status --porcelain; git show HEAD@{1}:s", "in-submodule"),
        ("cd build/tree; git branch --show-current; git status --porcelain", "side\n?? w"),
    ] {
        assert_eq!(sh(&export, command), expected, "{command}");
    }
}

#[test]
fn each_kind_of_unique_work_keeps_a_rescue_by_itself() {
    let t = Fixture::new();
    let scripts = [
        "echo x >> README; git stash -q".to_owned(),
        "echo x >> README; git add README; git show HEAD:README > README".into(),
        "echo x > f; git add f; git rm -qf f".into(),
        format!("{}; git reset -q --hard HEAD~; git gc -q", commit("a")),
        format!("git checkout -qb side; {}; git checkout -q -", commit("a")),
        "git tag -a -m note mine".into(),
        "git init -q build/nested".into(),
        "echo x > ../coppice/git/hooks/pre-commit".into(),
        "rm README".into(),
    ];
    for (index, script) in scripts.iter().enumerate() {
        t.workspace(&format!("w{index}"), json!({}));
        t.run(&format!("w{index}"), script);
        t.delete(WORKSPACE, &format!("w{index}"));
        assert_eq!(t.rescues().len(), index + 1, "{script}");
    }
}

#[test]
fn ignored_files_alone_keep_a_rescue_for_an_hour() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    t.run("w", "mkdir build; echo output > build/out");
    t.delete(WORKSPACE, "w");
    assert_eq!(read(t.export_rescue().join("build/out")), "output");
    age_rescue(&mut t);
    assert!(t.rescues().is_empty());
}

#[test]
fn an_owned_branch_goes_only_when_the_remote_has_its_changes() {
    let t = Fixture::new();
    for name in ["pushed", "squashed", "partly", "withdrawn"] {
        t.workspace(name, json!({"branchTemplate": name, "push": "AfterRun"}));
        t.run(name, &format!("{}; {}", commit(&format!("{name}1")), commit(&format!("{name}2"))));
    }
    sh(
        &t.remote.clone,
        "git fetch -q; git merge -q --squash origin/squashed; git commit -qm squash; git cherry-pick origin/partly~
         git push -q origin main :squashed :partly :withdrawn",
    );
    ["pushed", "squashed", "partly", "withdrawn"].iter().for_each(|name| t.delete(WORKSPACE, name));
    let mut branches: Vec<_> = kept(&t).lines().map(String::from).collect();
    branches.sort();
    assert_eq!(branches, ["partly", "withdrawn"]);
    assert!(t.remote.tip("pushed").is_some());
    // The squashed commits themselves are nowhere else.
    assert_eq!(t.rescues().iter().map(|rescue| &rescue["workspace"]).collect::<Vec<_>>(), ["squashed"]);
}

#[test]
fn a_damaged_record_stops_runs_and_not_deletion() {
    let mut t = Fixture::new();
    t.workspace("w", json!({}));
    assert_eq!(t.offline("w", "echo unsaved > file; echo '{' > ../record.json").reason(), "SlotLost");
    t.delete(WORKSPACE, "w");
    assert_eq!((&*read(t.export_rescue().join("file")), t.holds()), ("unsaved", vec![]));
}

#[test]
fn a_repository_waits_for_its_workspaces_and_unique_work_outlives_it() {
    let t = Fixture::new();
    t.workspace("w", json!({"branchTemplate": "feat"}));
    t.run("w", &format!("{}; echo unsaved > file", commit("work")));
    t.start_deleting(REPOSITORY, "app");
    t.wait_for(REPOSITORY, "app", "WorkspacesRemain");
    t.apply_workspace("late", json!({"existingBranch": "feat"}));
    t.wait_for(WORKSPACE, "late", "RepositoryDeleting");
    t.delete(WORKSPACE, "w");
    t.wait_gone(REPOSITORY, "app");
    assert_eq!(read(t.export_rescue().join("file")), "unsaved");

    t.apply_repository(json!({}));
    assert!(t.wait_for(WORKSPACE, "late", "Coherent").path().join("work").exists());
}

#[test]
fn rescues_go_only_on_request_or_by_retention() {
    let t = Fixture::new();
    for name in ["a", "b"] {
        t.workspace(name, json!({}));
        t.run(name, "touch file");
        t.delete(WORKSPACE, name);
    }
    let first = t.rescues()[0]["name"].as_str().unwrap().to_owned();
    assert!(stdout(t.coppice(&["rescues", "list"])).contains(&first));
    assert!(stderr(t.coppice(&["rescues", "export", &first, t.dir.path().to_str().unwrap()])).contains("not empty"));
    assert!(stderr(t.coppice(&["rescues", "delete", "../slots"])).contains("there is no rescue"));
    stdout(t.coppice(&["rescues", "delete", &first]));
    assert_eq!(t.rescues().len(), 1);
    t.apply_repository(json!({"rescueRetention": "1s"}));
    until("the rescue has expired", || t.rescues().is_empty());
}

#[test]
fn a_volume_of_an_unknown_version_is_refused_and_retained() {
    let mut t = Fixture::new();
    t.wait_for(REPOSITORY, "app", "Synced");
    t.kill();
    std::fs::write(t.volume().join("version"), "99\n").unwrap();
    t.start();
    assert!(t.wait_for(REPOSITORY, "app", "StorageFailed").message().contains("version 99"));
    t.delete(REPOSITORY, "app");
    assert!(t.volume().join("mirror/HEAD").exists());
}

#[test]
fn a_branch_that_cannot_enter_the_mirror_says_so_and_stays_in_the_rescue() {
    let t = Fixture::new();
    t.workspace("w", json!({}));
    let malformed = r"printf 'tree %s\nparent %s\nauthor A <a@b> 01 +0000\ncommitter A <a@b> 01 +0000\n\nodd\n' $(git rev-parse HEAD: HEAD)";
    let tip = t
        .after("w", &format!("git update-ref HEAD $({malformed} | git hash-object -w -t commit --literally --stdin)"))
        .head()
        .to_owned();
    t.delete(WORKSPACE, "w");
    t.wait_for_event("BranchNotKept");
    assert_eq!(sh(&t.export_rescue(), "git rev-parse HEAD"), tip);
    assert_eq!(sh(&t.volume(), "find mirror -name 'tmp_*'"), "");
}
