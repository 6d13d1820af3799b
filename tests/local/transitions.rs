//! What a spec comes to does not depend on the specs before it.

use crate::harness::git::snapshot;
use crate::harness::*;

/// What a new workspace is like, once the pool has caught up with the repository's spec.
fn outcome(t: &Fixture, spares: usize) -> String {
    let repository = t.wait_for(REPOSITORY, "app", "Synced");
    until("the pool is as the spec says", || t.volume().join("pool").read_dir().unwrap().count() == spares + 1);
    let name = format!("w{}", fastrand::u32(..));
    let workspace = t.workspace(&name, json!({}));
    let verdict = t.after(&name, "git branch -m release/$COPPICE_WORKSPACE");
    let has_backup =
        t.wait(REPOSITORY, "app", |it| it.condition("BackedUp").is_none() || it.is("BackedUp")).is("BackedUp");
    format!(
        "{} {} {has_backup} {}",
        repository["status"]["defaultBranch"],
        verdict.reason(),
        snapshot(&workspace.path(), ".git")
    )
}

#[test]
fn a_repository_is_what_its_last_spec_says_also_after_bad_ones() {
    let specs = |t: &Fixture| {
        t.secret("backup", json!({"key": s3::KEY}));
        let backup =
            json!({"url": format!("file://{}", t.path("store").display()), "keySecretRef": {"name": "backup"}});
        [
            json!({"warm": 2}),
            json!({"warm": 1, "sparse": ["none"], "protectedBranches": ["release/*"], "backup": backup}),
            json!({"warm": 0, "submodules": "None"}),
        ]
    };
    let reach = |t: &Fixture, index: usize| {
        outcome(t, t.apply_repository(specs(t)[index].clone())["spec"]["warm"].as_u64().unwrap() as usize)
    };
    let fresh = [0, 1, 2].map(|index| {
        let mut t = Fixture::stopped();
        t.start();
        reach(&t, index)
    });
    assert_ne!(fresh[0], fresh[1]);

    let t = Fixture::new();
    for index in [0, 1, 2, 0, 2, 1, 0] {
        assert_eq!(reach(&t, index), fresh[index]);
    }
    for (bad, reason) in [
        (json!({"url": "file:///nonexistent"}), "FetchFailed"),
        (json!({"secretRef": {"name": "none"}}), "SecretNotFound"),
    ] {
        t.apply_repository(bad);
        t.wait_for(REPOSITORY, "app", reason);
        assert_eq!(reach(&t, 1), fresh[1]);
    }
}

#[test]
fn a_workspace_and_a_profile_are_what_their_last_specs_say() {
    let t = Fixture::new();
    let summary = |name: &str| {
        let workspace = t.after(name, "git commit -q --allow-empty -m work");
        (
            workspace.reason().to_owned(),
            workspace.reason_of("Pushed").to_owned(),
            workspace.condition("Repaired").is_some(),
        )
    };
    let specs = [
        json!({"push": "AfterRun"}),
        json!({"reconcileForward": false, "repair": {"mode": "Restore", "fingerprint": "stale"}}),
        json!({}),
    ];
    for (step, index) in [0, 1, 2, 1, 0, 2].into_iter().enumerate() {
        let fresh = format!("fresh-{step}");
        [&fresh, "changed"].iter().for_each(|name| drop(t.workspace(name, specs[index].clone())));
        assert_eq!(summary("changed"), summary(&fresh));
    }
    for (step, (setup, reason)) in
        [("true", "Completed"), ("false", "SetupFailed"), ("true", "Completed")].into_iter().enumerate()
    {
        t.apply(PROFILE, "p", json!({"provider": "Local", "setup": {"command": [setup]}}));
        t.wait_for(PROFILE, "p", "Available");
        assert_eq!(
            t.finished(t.apply_intent(&format!("run-{step}"), "changed", "true", json!({"profile": "p"})).name())
                .reason(),
            reason
        );
    }
}
