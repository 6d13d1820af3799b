//! Hands credentials to the git program: never as an argument, never through a disk, and only for their own host.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use super::program::{Git, SSH};
use super::worktree::quoted;
use crate::rules::url::Url;

/// Deliberately not `Debug`.
#[derive(Clone, Default)]
pub struct Credentials {
    pub http: Option<HttpAuth>,
    pub ca: Option<String>,
    /// The certificate and its key.
    pub client: Option<(String, String)>,
    pub identity: Option<String>,
    pub passphrase: Option<String>,
    pub known_hosts: Option<String>,
    /// A URL, which may have a password in it.
    pub proxy: Option<String>,
}

#[derive(Clone)]
pub enum HttpAuth {
    Basic { username: String, password: String },
    Bearer(String),
}

#[derive(Clone)]
pub struct Access {
    /// The repository's own URL, whose host the credentials are for.
    pub home: String,
    pub credentials: Credentials,
    /// How long the remote may stay silent.
    pub timeout: Duration,
}

impl Access {
    /// Lets `git` reach `url`.
    pub(super) fn grant(&self, mut git: Git, url: &str) -> io::Result<Git> {
        let (given, seconds) = (&self.credentials, self.timeout.as_secs().max(1));
        git = git.setting("http.lowSpeedLimit", "1").setting("http.lowSpeedTime", &seconds.to_string());
        git = git.setting("lfs.activityTimeout", &seconds.to_string());
        // In a file, because git-lfs copies every `GIT_*` variable into its error logs.
        let mut private = String::new();
        if let Some(proxy) = &given.proxy {
            // Git decodes the login, and then curl decodes it again.
            private += &format!("[http]\n\tproxy = {}\n", quoted(&proxy.replace("%25", "%2525")));
            git = git.env("no_proxy", "").env("NO_PROXY", "");
            if let Some((login, _)) = proxy.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')) {
                git = git.secret(login);
            }
        }
        let mut ssh = format!("{SSH} -o ConnectTimeout={seconds} -o ServerAliveInterval={}", seconds.div_ceil(3));
        if let Some(known_hosts) = &given.known_hosts {
            ssh += &format!(
                " -F /dev/null -o UserKnownHostsFile={} -o GlobalKnownHostsFile=/dev/null",
                git.file(known_hosts)?
            );
        }
        let Some(home) = Url::parse(&self.home) else { return Ok(git) };
        if let Some(identity) =
            given.identity.as_ref().filter(|_| Url::parse(url).is_some_and(|url| url.host() == home.host()))
        {
            let askpass = git.file("#!/bin/sh\nprintf '%s\\n' \"$COPPICE_PASSWORD\"\n")?;
            ssh += &format!(" -o IdentitiesOnly=yes -o IdentityAgent=none -i {}", git.file(identity)?);
            git = git
                .env("SSH_ASKPASS", &askpass)
                .env("COPPICE_PASSWORD", given.passphrase.as_deref().unwrap_or_default());
        }
        let mut git = self.grant_http(git.env("GIT_SSH_COMMAND", &ssh), &home.site(), &mut private)?;
        let private = git.file(&private)?;
        Ok(git.env("GIT_CONFIG_GLOBAL", &private))
    }

    /// Git applies a setting with a URL in its name to that site alone.
    fn grant_http(&self, mut git: Git, site: &str, private: &mut String) -> io::Result<Git> {
        let (given, http) = (&self.credentials, |name| format!("http.{site}.{name}"));
        let (certificate, key) = given.client.as_ref().map(|(certificate, key)| (certificate, key)).unzip();
        for (name, content) in [("sslCAInfo", given.ca.as_ref()), ("sslCert", certificate), ("sslKey", key)] {
            if let Some(path) = content.map(|content| git.file(content)).transpose()? {
                git = git.setting(&http(name), &path);
            }
        }
        Ok(match &given.http {
            Some(HttpAuth::Basic { username, password }) => {
                let helper =
                    r#"!f() { printf 'username=%s\npassword=%s\n' "$COPPICE_USERNAME" "$COPPICE_PASSWORD"; }; f"#;
                git.setting(&format!("credential.{site}.helper"), helper)
                    .env("COPPICE_USERNAME", username)
                    .env("COPPICE_PASSWORD", password)
                    .secret(password)
            }
            // After a redirect, git would send the header to the new host too.
            Some(HttpAuth::Bearer(token)) => {
                *private += &format!(
                    "[http {}]\n\textraHeader = {}\n",
                    quoted(site),
                    quoted(&format!("Authorization: Bearer {token}"))
                );
                git.setting(&http("followRedirects"), "false").secret(token)
            }
            None => git,
        })
    }
}

/// A file that is only in memory, with a path by which this process's children can open it.
pub(super) fn memory_file(content: &str) -> io::Result<(File, String)> {
    let mut file = File::from(memfd_create("coppice", MemfdFlags::CLOEXEC)?);
    file.set_permissions(Permissions::from_mode(0o700))?;
    file.write_all(content.as_bytes())?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    Ok((file, path))
}
