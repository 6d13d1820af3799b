//! Every kind of credential, against real servers on loopback. Only GitHub's token call is a mock.

use std::time::Duration;

use crate::harness::api::EVENT;
use crate::harness::git::commit;
use crate::harness::secure::{self, Https, basic};
use crate::harness::*;

pub const PASSWORD: &str = "s3cr3t-p@ss'w%41rd$(id)";

/// An operator, and its repository behind TLS with the Secret `git`, which does not exist yet.
pub fn behind_tls(wants_client_certificate: bool) -> (Fixture, Https) {
    let mut t = Fixture::stopped();
    let server = Https::start(t.dir.path(), "127.0.0.1", wants_client_certificate);
    t.start();
    t.apply_repository(
        json!({"url": format!("{}/remote/bare.git", server.url), "secretRef": {"name": "git"}, "interval": "1s"}),
    );
    (t, server)
}

/// With the CA, and every value as a Windows editor would save it.
pub fn set_secret(t: &Fixture, mut values: Value) {
    values.as_object_mut().unwrap().entry("ca.crt").or_insert(json!(read(t.path("ca.crt"))));
    values
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|value| *value = json!(value.as_str().unwrap().replace('\n', "\r\n") + "\r\n"));
    t.secret("git", values);
}

#[track_caller]
fn assert_fetches_and_pushes(t: &Fixture, name: &str) {
    t.wait_for(REPOSITORY, "app", "Synced");
    let pushed = t.remote.push("main", name);
    assert_eq!(t.workspace(name, json!({"push": "AfterRun"})).head(), pushed);
    let workspace = t.after(name, &commit("work"));
    assert_eq!(t.remote.tip(workspace.branch()).as_deref(), Some(workspace.head()), "{workspace:?}");
}

/// Watches every process's arguments while `work` runs, then searches everything else that Coppice wrote.
pub fn assert_leaks_nowhere(t: &Fixture, secrets: &[&str], work: impl FnOnce()) {
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let watcher = std::thread::spawn(move || {
        let mut arguments = std::collections::BTreeSet::new();
        while stopped.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            let processes = procfs::process::all_processes().unwrap().flatten();
            arguments.extend(processes.filter_map(|process| process.cmdline().ok()).map(|words| words.join(" ")));
            std::thread::sleep(Duration::from_millis(2));
        }
        arguments
    });
    work();
    drop(stop);
    let arguments = watcher.join().unwrap();
    assert!(arguments.iter().any(|words| words.contains("ls-remote")), "no git process was seen");

    let objects: Vec<_> =
        [t.versions(), t.list(EVENT), t.list(LEASE)].concat().into_iter().map(|object| object.0).collect();
    let mut everything = format!("{arguments:?}{}{}", json!(objects), read(t.path("operator.log")));
    for file in walkdir::WalkDir::new(t.storage())
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file() && file.file_name() != "reserve")
    {
        everything += &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default());
    }
    assert_eq!(secrets.iter().find(|secret| everything.contains(*secret)), None);
}

#[test]
fn a_password_recovers_from_each_mistake_rotates_and_leaks_nowhere() {
    let (t, server) = behind_tls(false);
    server.set(|it| it.wants = Some(basic("me", PASSWORD)));
    assert_leaks_nowhere(&t, &["s3cr3t", "wrong-password", "rotated-password", &basic("me", PASSWORD)[6..]], || {
        t.wait_for(REPOSITORY, "app", "SecretNotFound");
        set_secret(&t, json!({"username": "me"}));
        assert!(t.wait_for(REPOSITORY, "app", "SecretInvalid").message().contains("no password"));
        t.secret("git", json!({"username": "me", "password": PASSWORD}));
        t.wait_for(REPOSITORY, "app", "CertificateUntrusted");
        set_secret(&t, json!({"username": "me", "password": "wrong-password"}));
        t.wait_for(REPOSITORY, "app", "AuthenticationFailed");
        t.apply_workspace("waiting", json!({}));
        t.wait_for(WORKSPACE, "waiting", "AuthenticationFailed");

        set_secret(&t, json!({"username": "me", "password": PASSWORD}));
        t.wait_for(WORKSPACE, "waiting", "Coherent");
        assert_fetches_and_pushes(&t, "first");
        server.set(|it| it.wants = Some(basic("me", "rotated-password")));
        t.wait_for(REPOSITORY, "app", "AuthenticationFailed");
        t.delete(WORKSPACE, "first");
        set_secret(&t, json!({"username": "me", "password": "rotated-password"}));
        assert_fetches_and_pushes(&t, "second");
    });
}

#[test]
fn a_bearer_token_and_a_client_certificate() {
    let (t, server) = behind_tls(true);
    server.set(|it| it.wants = Some("Bearer current-token".into()));
    assert_leaks_nowhere(
        &t,
        &["current-token", "expired-token", read(t.path("client.key")).lines().nth(1).unwrap()],
        || {
            set_secret(&t, json!({"tls.crt": read(t.path("client.crt"))}));
            t.wait_for(REPOSITORY, "app", "SecretInvalid");
            let with = |token| {
                set_secret(
                    &t,
                    json!({"bearerToken": token, "tls.crt": read(t.path("client.crt")), "tls.key": read(t.path("client.key"))}),
                )
            };
            with("expired-token");
            t.wait_for(REPOSITORY, "app", "TokenRejected");
            with("current-token");
            assert_fetches_and_pushes(&t, "w");
        },
    );
}

#[test]
fn a_github_apps_token_is_reused_and_renewed_before_it_expires() {
    let (t, server) = behind_tls(false);
    let tokens = || server.behaviour.lock().unwrap().tokens;
    let app = |id| {
        let api = format!("{}/api/", server.url);
        set_secret(
            &t,
            json!({"githubAppID": id, "githubAppInstallationID": "42", "githubAppPrivateKey": read(t.path("app.key")), "githubAppBaseURL": api}),
        );
    };
    server.set(|it| {
        (it.wants, it.token_life) = (Some("a token".into()), Duration::from_mins(20) + Duration::from_secs(2))
    });
    assert_leaks_nowhere(&t, &["ghs_", read(t.path("app.key")).lines().nth(1).unwrap()], || {
        app("8");
        t.wait_for(REPOSITORY, "app", "AuthenticationFailed");
        app("7");
        t.wait_for(REPOSITORY, "app", "Synced");
        server.set(|it| it.token_life = Duration::from_hours(1));
        let before = tokens();
        until("the token is renewed", || tokens() > before);
        assert_fetches_and_pushes(&t, "w");
        assert_eq!(tokens(), before + 1);

        for (owner, reason) in [("stranger", "AuthenticationFailed"), ("../x", "SecretInvalid"), ("octo", "Synced")] {
            let (key, api) = (read(t.path("app.key")), format!("{}/api", server.url));
            set_secret(
                &t,
                json!({"githubAppClientID": "7", "githubAppInstallationOwner": owner, "githubAppPrivateKey": key, "githubAppBaseURL": api}),
            );
            t.wait_for(REPOSITORY, "app", reason);
        }
    });
}

#[test]
fn ssh_with_a_passphrase_and_a_verified_host_key() {
    let mut t = Fixture::stopped();
    let url = secure::sshd(t.dir.path(), "open sesame") + t.remote.bare.to_str().unwrap();
    t.start();
    t.apply_repository(json!({"url": url, "secretRef": {"name": "git"}}));
    let (identity, known_hosts) = (read(t.path("identity")), read(t.path("known_hosts")));
    let with = |known_hosts: &str, password| {
        set_secret(&t, json!({"ca.crt": "", "identity": identity, "known_hosts": known_hosts, "password": password}))
    };
    std::fs::write(t.path("ca.crt"), "").unwrap();
    assert_leaks_nowhere(&t, &["open sesame", identity.lines().nth(3).unwrap()], || {
        with("", "open sesame");
        assert!(t.wait_for(REPOSITORY, "app", "SecretInvalid").message().contains("known_hosts"));
        with(&format!("{} {}", known_hosts.split(' ').next().unwrap(), read(t.path("identity.pub"))), "open sesame");
        t.wait_for(REPOSITORY, "app", "HostKeyUnknown");
        with(&known_hosts, "wrong");
        t.wait_for(REPOSITORY, "app", "AuthenticationFailed");
        with(&known_hosts, "open sesame");
        assert_fetches_and_pushes(&t, "w");
    });
}

#[test]
fn a_proxy_with_a_login() {
    let (t, server) = behind_tls(false);
    let address = secure::proxy(basic("relay", PASSWORD), server.url.replace("https://", ""));
    // This port is the test's, and never answers, so only the proxy leads to the server.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert_leaks_nowhere(&t, &["s3cr3t"], || {
        set_secret(&t, json!({}));
        t.secret("proxy", json!({"address": address, "username": "relay", "password": PASSWORD}));
        let url = format!("https://{}/remote/bare.git", silent.local_addr().unwrap());
        t.apply_repository(json!({"url": url, "secretRef": {"name": "git"}, "proxySecretRef": {"name": "proxy"}}));
        assert_fetches_and_pushes(&t, "w");
    });
}

#[test]
fn a_remote_that_hangs_or_drops_blocks_nothing_else_and_leaves_nothing_behind() {
    let (t, server) = behind_tls(false);
    set_secret(&t, json!({}));
    t.patch(REPOSITORY, "app", json!({"timeout": "2s"}));
    t.workspace("w", json!({}));
    t.run("w", &commit("work"));

    server.set(|it| it.hang = true);
    t.wait_for(REPOSITORY, "app", "RemoteTimedOut");
    t.apply(REPOSITORY, "other", json!({"url": t.remote.url()}));
    t.apply(WORKSPACE, "elsewhere", json!({"repository": "other"}));
    t.wait_for(WORKSPACE, "elsewhere", "Coherent");
    t.delete(WORKSPACE, "w");

    sh(&t.remote.clone, "head -c 900000 /dev/urandom > big; git add big; git commit -qm big; git push -q");
    server.set(|it| (it.hang, it.drop_packs) = (false, true));
    t.wait_for(REPOSITORY, "app", "FetchInterrupted");
    server.set(|it| it.drop_packs = false);
    assert_fetches_and_pushes(&t, "after");
    assert_eq!(sh(&t.volume(), "find mirror -name 'tmp_*'"), "");
}
