//! A profile's set-up, through the Local provider.

use crate::harness::*;

#[test]
fn setup_runs_once_and_again_when_an_input_changes() {
    let t = Fixture::new();
    let setup = json!({"command": ["sh", "-c", "test ! -e broken && echo ran >> setups"], "inputs": ["src", "absent"]});
    t.apply(PROFILE, "p", json!({"provider": "Local", "setup": setup}));
    let files = t.workspace("w", json!({})).path();
    let setups = |script| {
        t.run_with("w", script, json!({"profile": "p"}));
        read(files.join("setups")).lines().count()
    };
    assert_eq!(
        ["true", "echo x >> README", "touch src/new", "touch absent", "touch broken src/other"].map(setups),
        [1, 1, 1, 2, 3]
    );

    t.apply_intent("failing", "w", "touch never", json!({"profile": "p"}));
    assert_eq!((t.finished("failing").reason(), files.join("never").exists()), ("SetupFailed", false));
    t.run("w", "rm broken src/other");
    assert_eq!(setups("true"), 4);
}
