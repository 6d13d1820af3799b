//! A GitHub App's installation tokens, renewed before they expire.

use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::api::{Reason, State};
use crate::git::Credentials;

/// A token lasts an hour, and a fetch that it starts should not outlast it.
const RENEW_BEFORE: Duration = Duration::from_mins(20);

#[derive(PartialEq)]
pub struct App {
    pub id: String,
    pub installation: Installation,
    pub key: String,
    pub api: String,
}

#[derive(PartialEq)]
pub enum Installation {
    Id(u64),
    /// The organization or user that has installed the App.
    Owner(String),
}

#[derive(Deserialize)]
struct Installed {
    id: u64,
}

#[derive(Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

#[derive(Default)]
pub struct Tokens(Mutex<Option<(App, Token)>>);

impl Tokens {
    /// `route` has the CA and the proxy.
    pub async fn get(&self, app: App, route: &Credentials) -> Result<String, State> {
        let mut last = self.0.lock().await;
        if let Some((_, token)) =
            last.as_ref().filter(|(of, token)| *of == app && Timestamp::now() + RENEW_BEFORE < token.expires_at)
        {
            return Ok(token.token.clone());
        }
        let message = "githubAppPrivateKey is not an RSA key in PEM form. Correct the Secret; no restart is needed.";
        let assertion = app.assertion().ok_or_else(|| State::new(Reason::SecretInvalid, message))?;
        let token = app.exchange(&assertion, route).await.map_err(|error| {
            let refused = error.status().is_some_and(|status| status.is_client_error());
            let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
            let message = format!(
                "GitHub gave no token for the App: {cause}. Check its ID, installation, key and base URL in the Secret."
            );
            State::new(if refused { Reason::AuthenticationFailed } else { Reason::FetchFailed }, message)
        })?;
        Ok(last.insert((app, token)).1.token.clone())
    }
}

impl App {
    /// A JSON Web Token. GitHub allows ten minutes, and advises a minute's allowance for clocks.
    fn assertion(&self) -> Option<String> {
        let key = match PrivateKeyDer::from_pem_slice(self.key.as_bytes()).ok()? {
            PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
            key => RsaKeyPair::from_pkcs8(key.secret_der()),
        };
        let (key, now) = (key.ok()?, Timestamp::now().as_second());
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iat": now - 60, "exp": now + 480, "iss": self.id})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).ok()?;
        Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    async fn exchange(&self, assertion: &str, route: &Credentials) -> reqwest::Result<Token> {
        let mut client = reqwest::Client::builder().user_agent("coppice").timeout(Duration::from_secs(30));
        if let Some(ca) = &route.ca {
            client = client.tls_certs_merge(reqwest::Certificate::from_pem_bundle(ca.as_bytes())?);
        }
        if let Some(proxy) = &route.proxy {
            client = client.proxy(reqwest::Proxy::all(proxy)?);
        }
        let client = client.build()?;
        let ask = |method, path: String| {
            let request = client.request(method, format!("{}/{path}", self.api.trim_end_matches('/')));
            request.bearer_auth(assertion).header("accept", "application/vnd.github+json").send()
        };
        let id = match &self.installation {
            Installation::Id(id) => *id,
            Installation::Owner(owner) => {
                let mut found = ask(Method::GET, format!("orgs/{owner}/installation")).await?;
                if found.status() == StatusCode::NOT_FOUND {
                    found = ask(Method::GET, format!("users/{owner}/installation")).await?;
                }
                found.error_for_status()?.json::<Installed>().await?.id
            }
        };
        ask(Method::POST, format!("app/installations/{id}/access_tokens")).await?.error_for_status()?.json().await
    }
}
