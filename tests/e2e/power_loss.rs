//! A volume on a loop device is copied without a flush, which leaves what a power loss would.

use crate::harness::git::{EVERY_KIND_OF_WORK, commit, git_state, snapshot};
use crate::harness::*;

struct Machine {
    t: Fixture,
    boots: usize,
}

impl Machine {
    fn new() -> Self {
        let mut t = Fixture::stopped();
        sh(
            t.dir.path(),
            "truncate -s 256M disk-0; mkfs.ext4 -q disk-0; mkdir 'local storage'; mount -o loop disk-0 'local storage'",
        );
        t.start();
        t.apply_repository(json!({}));
        Self { t, boots: 0 }
    }

    /// The old device stays attached, so the volume comes back on another, as it would come back in another boot.
    fn lose_power(&mut self) {
        self.t.kill();
        let (old, new) = (self.boots, self.boots + 1);
        sh(self.t.dir.path(), &format!("cp disk-{old} disk-{new}; mount -o loop disk-{new} 'local storage'"));
        self.boots = new;
        self.t.start();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.t.kill();
        git::try_sh(self.t.dir.path(), "while umount -l 'local storage'; do :; done");
    }
}

#[test]
fn what_was_acknowledged_is_whole_and_no_torn_checkout_is_ready() {
    let mut m = Machine::new();
    let expected = snapshot(&m.t.remote.clone, ".git");
    // First with a new mirror and a cold checkout, then with a warm one.
    for name in ["cold", "warm"] {
        let files = m.t.workspace(name, json!({})).path();
        m.lose_power();
        assert_eq!((m.t.rejudge(name).reason(), snapshot(&files, ".git")), ("Coherent", expected.clone()));
        until("there are spares", || {
            m.t.volume()
                .join("pool")
                .read_dir()
                .unwrap()
                .flatten()
                .filter(|it| it.path().join("spare.json").exists())
                .count()
                > 1
        });
    }
    assert!(m.t.get(WORKSPACE, "cold").actions().contains(&"Restored"), "nothing was torn, so nothing was tested");

    m.t.apply(SESSION, "s", json!({"workspace": "warm"}));
    m.t.run_with(
        "warm",
        &format!("{EVERY_KIND_OF_WORK}; echo said > \"$COPPICE_SESSION/log\""),
        json!({"session": "s"}),
    );
    let before = m.t.get(WORKSPACE, "warm");
    let state = git_state(&before.path());
    m.lose_power();
    assert_eq!(
        (&m.t.rejudge("warm")["status"]["history"], git_state(&before.path())),
        (&before["status"]["history"], state)
    );
    assert_eq!(m.t.run_with("warm", "cat \"$COPPICE_SESSION/log\"", json!({"session": "s"})).log(), "said\n");

    m.t.workspace("deleted", json!({}));
    m.t.run("deleted", &format!("{}; echo unsaved > file", commit("unpushed")));
    m.t.delete(WORKSPACE, "deleted");
    m.lose_power();
    assert_eq!(
        read(m.t.workspace("again", json!({"existingBranch": "coppice/deleted"})).path().join("unpushed")),
        "unpushed"
    );
    let rescue = m.t.rescues().into_iter().find(|rescue| rescue["workspace"] == "deleted").unwrap();
    assert_eq!(
        sh(&m.t.export(&rescue, m.t.dir.path()), "git fsck --no-dangling --no-progress; cat file README"),
        "unsaved\none"
    );
}
