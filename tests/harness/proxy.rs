//! A proxy in front of the API server that counts writes, and fails or holds the ones that a test picks.

use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::api::RUNTIME;
use super::weather::{self, Weather};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: Value,
    /// `None` while it is held.
    pub code: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answer with this code, and do not pass the request on.
    Refuse(u16),
    /// Pass it on, and answer with this code all the same.
    FailAfter(u16),
    /// Never pass it on, and never answer.
    HoldRequest,
    /// Pass it on, and never answer.
    HoldReply,
    /// Pass it on once the rule no longer says so.
    Delay,
}

type Rule = Box<dyn Fn(&Call) -> Option<Fault> + Send>;

#[derive(Clone)]
pub struct Proxy {
    client: kube::Client,
    writes: Arc<Mutex<Vec<Call>>>,
    rule: Arc<Mutex<Rule>>,
    weather: Arc<Mutex<Weather>>,
}

impl Proxy {
    /// Writes a kubeconfig that leads to the proxy.
    pub fn start(client: kube::Client, kubeconfig: &Path) -> Self {
        let proxy = Self {
            client,
            writes: Arc::default(),
            weather: Arc::default(),
            rule: Arc::new(Mutex::new(Box::new(|_| None))),
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = json!({
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        });
        std::fs::write(kubeconfig, config.to_string()).unwrap();
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        RUNTIME.spawn(
            axum::serve(listener, axum::Router::new().fallback(forward).with_state(proxy.clone())).into_future(),
        );
        proxy
    }

    pub fn inject(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn weather(&self) -> std::sync::MutexGuard<'_, Weather> {
        self.weather.lock().unwrap()
    }

    pub fn heal(&self) {
        self.inject(|_| None);
    }

    /// Events aside.
    pub fn writes(&self) -> Vec<Call> {
        self.writes.lock().unwrap().iter().filter(|call| !call.path.ends_with("/events")).cloned().collect()
    }

    pub fn forget(&self) {
        self.writes.lock().unwrap().clear();
    }

    #[track_caller]
    pub fn wait_until_holding(&self) {
        super::until("a request is held", || self.writes().iter().any(|call| call.code.is_none()));
    }
}

async fn forward(State(proxy): State<Proxy>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    parts.headers.remove("host");
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let body = serde_json::from_slice(&bytes).unwrap_or_default();
    let mut call = Call { method: parts.method.clone(), path: parts.uri.path().into(), body, code: None };

    let fault = loop {
        let fault = proxy.rule.lock().unwrap()(&call);
        if fault != Some(Fault::Delay) {
            break fault;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    };
    let response = match fault {
        Some(Fault::Refuse(code)) => Some(StatusCode::from_u16(code).unwrap().into_response()),
        Some(Fault::HoldRequest) => None,
        _ => {
            let query = parts.uri.query().unwrap_or_default().to_owned();
            let response = proxy.client.send(Request::from_parts(parts, bytes.into())).await;
            let (parts, body) = response
                .map_or(StatusCode::BAD_GATEWAY.into_response(), |response| response.map(Body::new))
                .into_parts();
            match fault {
                Some(Fault::FailAfter(code)) => Some(StatusCode::from_u16(code).unwrap().into_response()),
                Some(_) => None,
                None if query.contains("watch=true") => {
                    Some(Response::from_parts(parts, weather::watch(proxy.weather.clone(), body)))
                }
                None if query.contains("limit=") && !query.contains("continue=") && parts.status.is_success() => {
                    let current = to_bytes(body, usize::MAX).await.unwrap_or_default();
                    Some(proxy.weather().listing(&format!("{}?{query}", call.path), current).into_response())
                }
                None => Some(Response::from_parts(parts, body)),
            }
        }
    };
    call.code = response.as_ref().map(|response| response.status().as_u16());
    if call.method != Method::GET {
        proxy.writes.lock().unwrap().push(call);
    }
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}
