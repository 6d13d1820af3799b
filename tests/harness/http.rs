//! A real git server: `git http-backend` behind a small CGI bridge.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::response::Response;

use super::api::RUNTIME;

/// Serves the repositories under `root` on `address`, each reply `delay` late. Returns the URL of `root`.
pub fn serve(root: &Path, address: &str, delay: Duration) -> String {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind((address, 0))).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
    RUNTIME.spawn(
        axum::serve(listener, axum::Router::new().fallback(backend).with_state((root.into(), delay))).into_future(),
    );
    url
}

pub async fn backend(State((root, delay)): State<(PathBuf, Duration)>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut cgi = Command::new("git");
    cgi.args(["-c", "uploadpack.allowFilter=true", "http-backend"]).env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "test"),
        ("REQUEST_METHOD", parts.method.as_str()),
        ("PATH_INFO", parts.uri.path()),
        ("QUERY_STRING", parts.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let output = tokio::task::spawn_blocking(move || {
        std::thread::sleep(delay);
        let mut child = cgi.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        std::thread::spawn(move || input.write_all(&body));
        child.wait_with_output().unwrap().stdout
    });

    let mut output = output.await.unwrap();
    let body = output.split_off(output.windows(4).position(|end| end == b"\r\n\r\n").map_or(0, |end| end + 4));
    let mut response = Response::builder();
    for (name, value) in String::from_utf8_lossy(&output).lines().filter_map(|line| line.split_once(": ")) {
        response = if name == "Status" { response.status(&value[..3]) } else { response.header(name, value) };
    }
    response.body(body.into()).unwrap()
}
