//! Reads a repository's Secrets, which have the keys of a Flux GitRepository's. They are read anew for each use.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;

use super::github::{App, Installation, Tokens};
use crate::api::{Backup, Reason, SecretRef, State, names};
use crate::cluster::{Key, World};
use crate::git::{Access, Credentials, HttpAuth};
use crate::rules::url::{Transport, Url};
use crate::store::{Keys, Location};

pub struct Keyring {
    pub world: Arc<World>,
    pub repository: Key,
    /// In a Pod the Secrets are mounted, so that no keeper needs the right to read any through the API.
    pub mounted: bool,
    pub tokens: Tokens,
}

/// One Secret's values, without the line ends that editors and `echo` add.
struct Values {
    name: String,
    values: BTreeMap<String, String>,
}

impl Values {
    fn line(&self, key: &str) -> Result<Option<String>, State> {
        match self.values.get(key) {
            Some(value) if value.contains(char::is_control) => Err(self.invalid(&format!("{key} must be one line"))),
            value => Ok(value.cloned()),
        }
    }

    fn file(&self, key: &str) -> Option<String> {
        self.values.get(key).map(|value| format!("{value}\n"))
    }

    fn required(&self, key: &str) -> Result<String, State> {
        self.line(key)?.ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, key: &str) -> State {
        self.invalid(&format!("it has no {key}"))
    }

    fn invalid(&self, why: &str) -> State {
        State::new(
            Reason::SecretInvalid,
            format!("The Secret {} cannot be used: {why}. Correct it; no restart is needed.", self.name),
        )
    }
}

impl Keyring {
    pub async fn access(&self) -> Result<Access, State> {
        let missing = || State::new(Reason::RepositoryNotFound, "The WorkspaceRepository is gone. Create it again.");
        let repository = self.world.repositories.get(&self.repository).ok_or_else(missing)?;
        let spec = &repository.spec;
        let over_ssh = Url::parse(&spec.url).is_some_and(|url| url.transport == Transport::Ssh);
        let mut credentials = Credentials::default();
        if let Some(proxy) = self.read_any(spec.proxy_secret_ref.as_ref()).await? {
            credentials.proxy = Some(proxy_url(&proxy)?);
        }
        match self.read_any(spec.secret_ref.as_ref()).await? {
            Some(secret) if over_ssh => {
                credentials.identity = Some(secret.file("identity").ok_or_else(|| secret.lacks("identity"))?);
                credentials.known_hosts = Some(secret.file("known_hosts").ok_or_else(|| secret.lacks("known_hosts"))?);
                credentials.passphrase = secret.line("password")?;
            }
            Some(secret) => self.add_http(&secret, &mut credentials).await?,
            None => {}
        }
        Ok(Access { home: spec.url.clone(), credentials, timeout: spec.timeout.get() })
    }

    pub async fn backup(&self, backup: &Backup) -> Result<Location, State> {
        if backup.url.starts_with("file:") && self.mounted {
            let message =
                "A file:// backup works in local mode only. Set spec.backup.url to an s3://, gs:// or az:// store.";
            return Err(State::new(Reason::UnsupportedUrl, message));
        }
        let keys = self.read(&backup.key_secret_ref).await?;
        let current = keys.values.get("key").ok_or_else(|| keys.lacks("key"))?;
        let parsed = Keys::parse(current, keys.values.get("oldKeys").map_or("", String::as_str));
        let keys = parsed.ok_or_else(|| keys.invalid("key, and each of oldKeys, must be 32 bytes in base64"))?;
        let secret = self.read_any(backup.secret_ref.as_ref()).await?.map_or_default(|secret| secret.values);
        Ok(Location { url: backup.url.clone(), secret, keys })
    }

    async fn add_http(&self, secret: &Values, credentials: &mut Credentials) -> Result<(), State> {
        credentials.ca = secret.file("ca.crt").or(secret.file("caFile"));
        credentials.client = match (secret.file("tls.crt"), secret.file("tls.key")) {
            (Some(_), None) => return Err(secret.lacks("tls.key")),
            (None, Some(_)) => return Err(secret.lacks("tls.crt")),
            (certificate, key) => certificate.zip(key),
        };
        let has = |keys: &[&str]| keys.iter().any(|key| secret.values.contains_key(*key));
        credentials.http = if secret.values.keys().any(|key| key.starts_with("githubApp")) {
            Some(HttpAuth::Basic {
                username: "x-access-token".into(),
                password: self.tokens.get(github_app(secret)?, credentials).await?,
            })
        } else if has(&["username", "password"]) {
            Some(HttpAuth::Basic { username: secret.required("username")?, password: secret.required("password")? })
        } else {
            secret.line("bearerToken")?.map(HttpAuth::Bearer)
        };
        if credentials.http.is_none() && credentials.ca.is_none() && credentials.client.is_none() {
            return Err(secret
                .lacks("username and password, bearerToken, githubAppID, ca.crt or tls.crt, as an HTTP URL needs"));
        }
        Ok(())
    }

    async fn read_any(&self, secret: Option<&SecretRef>) -> Result<Option<Values>, State> {
        futures::future::OptionFuture::from(secret.map(|secret| self.read(secret))).await.transpose()
    }

    async fn read(&self, SecretRef { name }: &SecretRef) -> Result<Values, State> {
        let not_found = |why: &str| {
            State::new(
                Reason::SecretNotFound,
                format!("The Secret {name} {why}. Create it in this namespace; no restart is needed."),
            )
        };
        let data: Vec<(String, Vec<u8>)> = if self.mounted {
            let files = fs::read_dir(Path::new(names::SECRETS_DIR).join(name)).into_iter().flatten().flatten();
            files.filter_map(|file| Some((file.file_name().into_string().ok()?, fs::read(file.path()).ok()?))).collect()
        } else {
            let secret = self.world.cluster.get::<Secret>(&self.repository.beside(name)).await;
            let secret = secret.map_err(|error| not_found(&format!("cannot be read: {error}")))?;
            secret.and_then(|secret| secret.data).into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
        };
        let values: BTreeMap<_, _> = data
            .into_iter()
            .map(|(key, value)| (key, crate::cluster::secret_text(&value)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        if values.is_empty() {
            Err(not_found("does not exist, or is empty"))
        } else {
            Ok(Values { name: name.clone(), values })
        }
    }
}

fn github_app(secret: &Values) -> Result<App, State> {
    let is_login = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let installation = match (secret.line("githubAppInstallationID")?, secret.line("githubAppInstallationOwner")?) {
        (Some(id), None) => {
            Installation::Id(id.parse().map_err(|_| secret.invalid("githubAppInstallationID must be a number"))?)
        }
        (None, Some(owner)) if is_login(&owner) => Installation::Owner(owner),
        (None, Some(_)) => return Err(secret.invalid("githubAppInstallationOwner must be a name on GitHub")),
        _ => return Err(secret.invalid("it needs one of githubAppInstallationID and githubAppInstallationOwner")),
    };
    Ok(App {
        id: secret.line("githubAppClientID")?.map_or_else(|| secret.required("githubAppID"), Ok)?,
        installation,
        key: secret.file("githubAppPrivateKey").ok_or_else(|| secret.lacks("githubAppPrivateKey"))?,
        api: secret.line("githubAppBaseURL")?.unwrap_or("https://api.github.com".into()),
    })
}

fn proxy_url(secret: &Values) -> Result<String, State> {
    let not_a_url = || secret.invalid("address must be an http://, https:// or socks5:// URL");
    let mut url = reqwest::Url::parse(&secret.required("address")?).map_err(|_| not_a_url())?;
    if let Some(username) = secret.line("username")? {
        // The setters encode everything but a percent sign.
        let password = secret.line("password")?.map(|password| password.replace('%', "%25"));
        url.set_username(&username.replace('%', "%25"))
            .and_then(|()| url.set_password(password.as_deref()))
            .map_err(|()| not_a_url())?;
    }
    if ["http", "https", "socks5"].contains(&url.scheme()) { Ok(url.into()) } else { Err(not_a_url()) }
}
