//! A real S3 server, behind a front for each test that notes uploads, and fails or holds the ones that the test picks.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::api::RUNTIME;
use super::proxy::Fault;
use super::*;

pub const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
pub const OTHER_KEY: &str = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=";
pub const SECRET_KEY: &str = "test-secret-key";

pub static SERVER: LazyLock<(String, Child)> = LazyLock::new(|| {
    let mut server = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hack/s3-server"));
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    (BufReader::new(server.stdout.take().unwrap()).lines().next().expect("no S3 server").unwrap(), server)
});

/// Is given the number of uploads so far, if the request is one.
type Rule = Box<dyn Fn(Option<usize>) -> Option<Fault> + Send>;

#[derive(Clone)]
pub struct S3 {
    pub url: String,
    /// The path and size of each.
    uploads: Arc<Mutex<Vec<(String, usize)>>>,
    rule: Arc<Mutex<Rule>>,
    client: reqwest::Client,
}

impl S3 {
    pub fn start(address: &str) -> Self {
        LazyLock::force(&SERVER);
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind((address, 0))).unwrap();
        let (url, client) = (
            format!("http://{}", listener.local_addr().unwrap()),
            reqwest::Client::builder().no_proxy().build().unwrap(),
        );
        let s3 = Self { url, uploads: Arc::default(), rule: Arc::new(Mutex::new(Box::new(|_| None))), client };
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        RUNTIME
            .spawn(axum::serve(listener, axum::Router::new().fallback(forward).with_state(s3.clone())).into_future());
        s3
    }

    pub fn inject(&self, rule: impl Fn(Option<usize>) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn uploads(&self) -> Vec<(String, usize)> {
        self.uploads.lock().unwrap().clone()
    }

    pub fn forget(&self) {
        self.uploads.lock().unwrap().clear();
    }
}

/// Makes the Secrets, with the line ends that `echo` adds, and returns a `spec.backup`.
pub fn backup(namespace: &Namespace, endpoint: &str) -> Value {
    namespace.secret("s3", json!({"AWS_ACCESS_KEY_ID": "test\n", "AWS_SECRET_ACCESS_KEY": format!("{SECRET_KEY}\r\n"), "AWS_ENDPOINT_URL": endpoint}));
    namespace.secret("backup", json!({"key": format!("{KEY}\n")}));
    json!({"url": "s3://backups/a prefix", "secretRef": {"name": "s3"}, "keySecretRef": {"name": "backup"}})
}

async fn forward(State(s3): State<S3>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let nth = (parts.method == "PUT").then(|| {
        let mut uploads = s3.uploads.lock().unwrap();
        uploads.push((parts.uri.path().into(), body.len()));
        uploads.len() - 1
    });
    let fault = s3.rule.lock().unwrap()(nth);
    match fault {
        Some(Fault::Refuse(code)) => return StatusCode::from_u16(code).unwrap().into_response(),
        Some(_) => return std::future::pending().await,
        None => {}
    }
    let request =
        s3.client.request(parts.method, format!("{}{}", SERVER.0, parts.uri)).headers(parts.headers).body(body);
    axum::http::Response::from(request.send().await.unwrap()).map(Body::new)
}
