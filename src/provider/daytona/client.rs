//! Daytona's HTTP API, and what each of its failures says about whether anything was done.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::{Daytona, without_nulls};
use crate::provider::{CreateError, Error};

/// A longer pause than this is not sat out within one call.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NeverSent(String),
    #[error("Daytona gave no answer: {0}")]
    NoAnswer(String),
    #[error("Daytona said {status} {}: {:.500}", .body.code, .body.message.trim_end_matches('.'))]
    Refused { status: u16, body: Refusal },
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    code: String,
    message: String,
    retry_after_seconds: Option<f64>,
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect() || error.is_builder();
        let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
        if is_unsent { Self::NeverSent(format!("Daytona cannot be reached: {cause}")) } else { Self::NoAnswer(cause) }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(failure.to_string())
    }
}

impl From<Failure> for CreateError {
    fn from(failure: Failure) -> Self {
        let kind = match &failure {
            Failure::NeverSent(_) => Self::Unavailable,
            Failure::NoAnswer(_) => Self::Unknown,
            Failure::Refused { status, body } => match (status, &*body.code) {
                (429, "LIMIT_EXCEEDED") => Self::Failed,
                // Without a code it is a proxy's word, and the request may have gone through.
                (503, "") | (409, "IDEMPOTENCY_KEY_REUSED") | (408, _) => Self::Unknown,
                (401 | 429 | 503, _) | (409, "IMAGE_NOT_READY" | "SNAPSHOT_NOT_READY") => Self::Unavailable,
                (400..500, _) => Self::Failed,
                _ => Self::Unknown,
            },
        };
        kind(failure.to_string())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Remote {
    pub id: String,
    pub status: String,
    pub labels: Option<HashMap<String, String>>,
    pub error: Option<String>,
    pub toolbox_proxy_url: Option<String>,
    /// Only such a one can be paused.
    pub persistent: Option<bool>,
}

/// By API, when it last said that it could be asked again.
pub type Pauses = Mutex<HashMap<String, Instant>>;

/// Deliberately not `Debug`.
pub struct Client<'a> {
    pub http: &'a reqwest::Client,
    pub pauses: &'a Pauses,
    pub settings: Daytona,
    pub key: String,
}

impl Client<'_> {
    pub async fn create(&self, labels: Value, idempotency_key: &str) -> Result<Remote, Failure> {
        let settings = &self.settings;
        // It has no work yet.
        let lifecycle = json!({"timeout_seconds": self.lifetime(), "on_timeout": "delete", "idle_expiry_seconds": -1});
        let body = json!({
            "labels": labels, "region_id": settings.region, "lifecycle_policy": lifecycle, "image": settings.image,
            "snapshot": settings.snapshot, "cpu": settings.cores, "memory_mib": settings.memory_mib, "disk_mib": settings.disk_mib,
            "persistent": settings.image.is_some().then_some(true),
        });

        let path = if settings.snapshot.is_some() { "sandboxes/from-snapshot" } else { "sandboxes" };
        self.json(
            self.request(Method::POST, path).header("idempotency-key", idempotency_key).json(&without_nulls(body)),
        )
        .await
    }

    /// Unlike a search, this knows of every write.
    pub async fn get(&self, id: &str) -> Result<Option<Remote>, Failure> {
        absent_as_none(self.json(self.request(Method::GET, &format!("sandboxes/{id}"))).await)
    }

    /// It lags, so what it leaves out may exist all the same. A deployment may have no search at all.
    pub async fn search(&self, labels: &Value) -> Result<Vec<Remote>, Failure> {
        #[derive(Deserialize)]
        struct Page {
            sandboxes: Vec<Remote>,
            next_cursor: Option<String>,
        }
        let (mut found, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let query: Vec<_> = [("labels", labels.to_string()), ("limit", "200".into())]
                .into_iter()
                .chain(cursor.map(|cursor| ("cursor", cursor)))
                .collect();
            let page: Page = match self.json(self.request(Method::GET, "sandboxes/search").query(&query)).await {
                Err(failure) if matches!(failure.status(), Some(404 | 501)) => break,
                page => page?,
            };
            found.extend(page.sandboxes.into_iter().filter(|remote| remote.status != "deleted"));
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                break;
            }
        }
        Ok(found)
    }

    /// Only starts it.
    pub async fn delete(&self, id: &str) -> Result<(), Failure> {
        absent_as_none(self.send(self.request(Method::DELETE, &format!("sandboxes/{id}"))).await).map(drop)
    }

    /// Also has its end pause the sandbox where it can, since from here on there may be work in it.
    pub async fn renew_lifetime(&self, remote: &Remote) -> Result<(), Failure> {
        let action = if remote.persistent == Some(true) { "pause" } else { "delete" };
        let request = self.request(Method::PATCH, &format!("sandboxes/{}/lifecycle-policy", remote.id));
        self.send(request.json(&json!({"timeout_seconds": self.lifetime(), "on_timeout": action}))).await.map(drop)
    }

    /// Only starts it.
    pub async fn resume(&self, id: &str) -> Result<(), Failure> {
        self.send(self.request(Method::POST, &format!("sandboxes/{id}/resume")).json(&json!({}))).await.map(drop)
    }

    pub async fn toolbox_token(&self, id: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Token {
            access_token: String,
        }
        let request = self.request(Method::POST, &format!("sandboxes/{id}/access-token")).json(&json!({}));
        self.json(request).await.map(|token: Token| token.access_token)
    }

    fn lifetime(&self) -> u64 {
        self.settings.lifetime.get().as_secs()
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/{path}", self.settings.api_url.trim_end_matches('/')));
        request
            .bearer_auth(&self.key)
            .header("x-daytona-region", &self.settings.region)
            .timeout(self.settings.timeout.get())
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        Ok(self.send(request).await?.json().await?)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let paused_until = self.pauses.lock().get(&self.settings.api_url).copied().unwrap_or_else(Instant::now);
        if paused_until > Instant::now() + LONGEST_PAUSE {
            return Err(Failure::NeverSent("Daytona has asked for a pause".into()));
        }
        tokio::time::sleep_until(paused_until).await;
        let mut answer = checked(request.send().await?).await;
        if let Err(Failure::Refused { body, .. }) = &mut answer {
            body.message = body.message.replace(&self.key, "***");
            let pause =
                body.retry_after_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(3600.0)).ok());
            self.pauses.lock().extend(pause.map(|pause| (self.settings.api_url.clone(), Instant::now() + pause)));
        }
        answer
    }
}

pub async fn checked(response: Response) -> Result<Response, Failure> {
    if response.status().is_success() {
        return Ok(response);
    }
    let header = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let (status, body) = (response.status().as_u16(), response.json::<Refusal>().await.unwrap_or_default());
    Err(Failure::Refused { status, body: Refusal { retry_after_seconds: body.retry_after_seconds.or(header), ..body } })
}

fn absent_as_none<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        // Without a code it may be a proxy's, which proves nothing.
        Err(Failure::Refused { status: 404, body }) if !body.code.is_empty() => Ok(None),
        other => other.map(Some),
    }
}
