//! Warm worktrees, and copies of the pristine one.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::harness::git::snapshot;
use crate::harness::*;

/// Waits for `count` spares and the pristine worktree, all at the remote's tip. Returns the spares' IDs.
fn spares(t: &Fixture, count: usize) -> BTreeSet<String> {
    let sealed = format!("grep -sl {} pool/*/spare.json | cut -d/ -f2", t.remote.tip("main").unwrap());
    t.wait_for(REPOSITORY, "app", "Synced");
    eventually(|| {
        let mut ids: BTreeSet<_> = sh(&t.volume(), &sealed).lines().map(String::from).collect();
        let complete = ids.remove("pristine")
            && ids.len() == count
            && sh(&t.volume(), "ls pool | wc -l") == (count + 1).to_string();
        if complete { Ok(ids) } else { Err(format!("{ids:?}")) }
    })
}

fn slot(workspace: &Object) -> String {
    workspace.text("/metadata/annotations/coppice.dev~1slot").into()
}

#[track_caller]
fn assert_is_gits_checkout(t: &Fixture, workspace: &Object) {
    let reference = t.path(&format!("reference-{}", workspace.name()));
    sh(
        t.dir.path(),
        &format!(
            "git clone -qn remote/bare.git '{0}'; git -C '{0}' checkout -q {1}",
            reference.display(),
            workspace.head()
        ),
    );
    assert_eq!(snapshot(&workspace.path(), ".git"), snapshot(&reference, ".git"));
    // Without a refresh, this lists every file whose stat data the index has wrong.
    assert_eq!(
        sh(
            &workspace.path(),
            "git diff-files --name-only; git diff-index --cached --name-only HEAD; git fsck --no-dangling"
        ),
        ""
    );
    assert_eq!(sh(&workspace.path(), "find . -type f -links +1"), "");
}

#[test]
fn spares_follow_the_tip_and_none_is_handed_out_twice() {
    let mut t = Fixture::new();
    t.apply_repository(json!({"warm": 2, "interval": "1s"}));
    let before = spares(&t, 2);
    t.remote.push("main", "later");
    assert_eq!(spares(&t, 2), before);
    t.restart();
    t.wait_for(REPOSITORY, "app", "Synced");

    let mut used = BTreeSet::new();
    for round in 0..4 {
        let ready = spares(&t, 2);
        let workspace = t.workspace(&format!("w{round}"), json!({}));
        assert!(ready.contains(&slot(&workspace)) && (round > 0 || before == ready) && used.insert(slot(&workspace)));
        assert_is_gits_checkout(&t, &workspace);
        t.run(workspace.name(), "echo used >> README");
        t.delete(WORKSPACE, workspace.name());
    }
    t.apply_repository(json!({"warm": 0}));
    spares(&t, 0);
}

#[test]
fn any_base_equals_gits_own_checkout_warm_or_cold() {
    let t = Fixture::new();
    sh(
        &t.remote.clone,
        r#"branch() { git checkout -q -B $1 $2; eval "$3"; git add -A; git commit -qm $1; }
           branch main main 'mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; : > empty; echo x > src.txt'
           branch types main 'rm -r src link README; echo f > src; mkdir link; echo d > link/d; ln -s src README; chmod -x run.sh'
           branch attributes main "echo '* text eol=crlf' > .gitattributes"
           git push -q --all"#,
    );
    for warm in [1, 0] {
        t.apply_repository(json!({"warm": warm, "interval": "1s"}));
        for base in ["main", "types", "attributes", "v1"] {
            let ready = spares(&t, warm);
            let workspace = t.workspace(&format!("{base}-{warm}"), json!({"baseRef": base}));
            // The other two differ from the spares in attributes or in a submodule.
            assert_eq!(ready.contains(&slot(&workspace)), warm == 1 && ["main", "types"].contains(&base), "{base}");
            assert_is_gits_checkout(&t, &workspace);
            assert_eq!(t.run(workspace.name(), "true")["status"]["result"]["dirty"], false);
        }
    }

    sh(&t.remote.bare, "git branch -f main attributes");
    t.apply_repository(json!({"warm": 1, "interval": "1s"}));
    spares(&t, 1);
    assert_is_gits_checkout(&t, &t.workspace("converted", json!({})));
}

/// A repository that is worth a bale, once it has one. `None` where the tests' file system gets none.
fn baled(script: &str, sparse: &[&str]) -> Option<(Fixture, PathBuf)> {
    let t = Fixture::new();
    if rustix::fs::statfs(t.dir.path()).unwrap().f_type != libc::EXT4_SUPER_MAGIC {
        eprintln!("skipped: TMPDIR is not on ext4");
        return None;
    }
    change(&t, &format!("mkdir many; for n in $(seq 80); do seq $n 300 > many/$n; done; {script}"));
    t.apply_repository(json!({"warm": 0, "interval": "1s", "sparse": sparse}));
    spares(&t, 0);
    let bale = t.volume().join("pool/pristine/bale.v1");
    until("there is a bale", || bale.exists());
    Some((t, bale))
}

/// Takes the pristine worktree out of the page cache, so that the next copy is made from the bale.
fn evict(t: &Fixture) {
    for path in sh(&t.volume(), "find pool/pristine/workspace -type f").lines() {
        let file = fs::File::open(t.volume().join(path)).unwrap();
        file.sync_data().unwrap();
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    }
}

fn change(t: &Fixture, script: &str) {
    sh(
        &t.remote.clone,
        &format!("git checkout -q main; {script}; git add -A; git commit -qm change; git push -q origin main"),
    );
}

#[test]
fn a_copy_from_a_bale_equals_gits_own_checkout_as_the_tip_moves() {
    let files = ": > empty; seq 200000 > long; head -c 2000000 /dev/urandom > dense
                 echo '*.crlf text eol=crlf' > .gitattributes; cp many/1 same.crlf";
    let Some((t, bale)) = baled(files, &[]) else { return };
    let first = fs::read(&bale).unwrap();
    assert!(first.len() < 2_000_000, "what does not compress is left out");

    change(&t, "tr 1 2 < many/1 > many/2; tr 1 3 < many/3 > new; mv new many/3; mv many/4 moved.crlf; chmod +x many/5");
    spares(&t, 0);
    evict(&t);
    assert_is_gits_checkout(&t, &t.workspace("few-changes", json!({})));
    assert!(fs::read(&bale).unwrap() == first);

    change(&t, "for n in $(seq 40 80); do echo more >> many/$n; done");
    until("there is a new bale", || fs::read(&bale).unwrap() != first);
    // Only the bale can supply these now.
    sh(&t.volume(), "cd pool/pristine/workspace; truncate -s 0 many/80 long same.crlf");
    evict(&t);
    assert_is_gits_checkout(&t, &t.workspace("many-changes", json!({})));
}

#[test]
fn a_damaged_bale_never_yields_a_wrong_file() {
    let Some((t, bale)) = baled("for n in $(seq 100 400); do printf $n > many/$n; done", &[]) else { return };
    let whole = fs::read(&bale).unwrap();
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        bytes
    };
    // A frame's header and its middle, the key, start and length of late rows, their number, and their digest.
    let places = [4, 100].into_iter().chain([72, 56, 48, 104, 40, 33, 1].map(|back| whole.len() - back));
    for (nth, damaged) in places.map(flipped).chain([whole[..1000].into(), Vec::new()]).enumerate() {
        fs::write(&bale, damaged).unwrap();
        evict(&t);
        let name = format!("w{nth}");
        t.apply_workspace(&name, json!({}));
        assert_is_gits_checkout(&t, &t.wait(WORKSPACE, &name, |workspace| workspace.is("Ready")));
        until("a bale that failed is made again", || bale.exists());
    }
}

#[test]
fn a_bale_has_large_files_filled_in_and_nothing_outside_the_cone() {
    let files = "git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; seq 5000 > many/large.bin";
    let Some((t, _)) = baled(files, &["many"]) else { return };
    sh(&t.volume(), "truncate -s 0 pool/pristine/workspace/many/large.bin");
    evict(&t);
    let path = t.workspace("w", json!({})).path();
    assert_eq!(snapshot(&path.join("many"), ".git"), snapshot(&t.remote.clone.join("many"), ".git"));
    assert!(!path.join("src").exists());
}

#[test]
fn spares_from_before_a_reboot_or_half_made_are_not_trusted() {
    let mut t = Fixture::new();
    let before = spares(&t, 4);
    t.kill();
    sh(
        &t.volume(),
        &format!(
            r#"sed -i 's/"epoch":"/&x/' pool/*/spare.json; rm pool/{}/spare.json; truncate -s 0 pool/*/workspace/README"#,
            before.first().unwrap()
        ),
    );
    t.start();
    assert_is_gits_checkout(&t, &t.workspace("w", json!({})));
    assert!(spares(&t, 4).is_disjoint(&before));
}

#[test]
fn a_workspace_deleted_while_it_is_made_leaves_nothing() {
    let t = Fixture::new();
    t.proxy.inject(|call| (call.method == "PATCH" && call.path.ends_with("/w")).then_some(proxy::Fault::Refuse(500)));
    t.apply_workspace("w", json!({}));
    until("the stamp has failed", || t.proxy.writes().iter().any(|call| call.code == Some(500)));
    t.delete(WORKSPACE, "w");
    until("nothing is left", || t.holds().is_empty() && sh(&t.volume(), "ls slots").is_empty());
    assert!(t.rescues().is_empty());
}
