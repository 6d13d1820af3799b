//! Runs the shim's errands in a Daytona sandbox. A process there has no pipes, so input and output go through files.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::time::Instant;
use tokio_util::io::{ReaderStream, StreamReader};

use super::client::{Failure, Remote, checked};
use crate::api::{RunId, Setup};
use crate::provider::{Error, process};
use crate::shim::Shim;
use crate::wire::copy::{Errand, LOG};
use crate::wire::pipe::{CHUNK, Pipe};
use crate::wire::run::{SHIM, STATE_DIR};

/// In the sandbox's home directory.
const SLOT: &str = "coppice-slot";
/// An upload must state its length, so a stream goes in parts.
const PART_BYTES: u64 = 8 << 20;
const WAIT_MS: &str = "30000";
const REQUEST_LIMIT: Duration = Duration::from_mins(2);
const ERRAND_LIMIT: Duration = Duration::from_mins(30);
/// Feeds the parts of the upload `$0` to a command, and removes them.
const FEED: &str = r#"cat "$0".* | "$@"; code=$?; rm -f "$0".*; exit $code"#;

/// Deliberately not `Debug`.
#[derive(Clone)]
pub struct Toolbox {
    http: reqwest::Client,
    url: String,
    token: String,
    home: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Process {
    id: String,
    cwd: Option<String>,
    state: String,
    exit_code: Option<i32>,
    logs: Option<Logs>,
}

#[derive(Deserialize)]
struct Logs {
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    channel: String,
    data: String,
}

impl Toolbox {
    pub async fn connect(http: reqwest::Client, api_url: &str, remote: &Remote, token: String) -> Result<Self, Error> {
        let is_private = |url: &&str| url.starts_with("https://") || api_url.starts_with("http://");
        let base = remote
            .toolbox_proxy_url
            .as_deref()
            .filter(is_private)
            .ok_or_else(|| Error("the sandbox has no https toolbox".into()))?;
        let filled = base.replace("{sandbox_id}", &remote.id).replace("{sandboxId}", &remote.id);
        let url = if filled == base {
            format!("{}/{}", base.trim_end_matches('/'), remote.id)
        } else {
            filled.trim_end_matches('/').into()
        };
        let toolbox = Self { http, url, token, home: String::new() };
        let home =
            toolbox.finish(&["true"]).await?.cwd.ok_or_else(|| Error("the sandbox has no home directory".into()))?;
        Ok(Self { home: home.trim_end_matches('/').into(), ..toolbox })
    }

    fn slot(&self) -> String {
        format!("{}/{SLOT}", self.home)
    }

    fn shim(&self) -> String {
        format!("{}/coppice/{SHIM}", self.slot())
    }

    fn note(&self, name: &str) -> String {
        format!("{}/{STATE_DIR}/{name}", self.slot())
    }

    pub async fn has_shim(&self) -> Result<bool, Error> {
        Ok(self.finish(&["test", "-e", &self.note("ending-report")]).await?.exit_code == Some(0))
    }

    /// Uploads this very program, and leaves it running. A second one would exit at once.
    pub async fn start_shim(
        &self,
        run: &RunId,
        setup: Option<Setup>,
        env: BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let program = self
            .upload(ReaderStream::with_capacity(tokio::fs::File::open("/proc/self/exe").await?, CHUNK).boxed())
            .await?;
        let install = r#"cat "$0".* >"$0" && chmod +x "$0" && "$0" "$@"; code=$?; rm -f "$0" "$0".*; exit $code"#;
        let errand = Errand::Install.arguments(&self.slot());
        self.run(&[&["sh", "-c", install, &program][..], &errand.each_ref().map(String::as_str)].concat()).await?;

        let shim = Shim {
            slot: self.slot().into(),
            run: Some(run.clone()),
            standby: None,
            copy: true,
            report: self.note("ending-report").into(),
            setup,
        };
        let logged = ["sh", "-c", r#"mkdir -p "${0%/*}" && exec "$@" >>"$0" 2>&1"#, &self.note(LOG), &self.shim()]
            .map(String::from);
        let argv: Vec<_> =
            logged.into_iter().chain(shim.arguments().iter().map(|word| word.to_string_lossy().into())).collect();
        Ok(self
            .send(self.request(Method::POST, "processes").json(&json!({"argv": argv, "env": env})))
            .await
            .map(drop)?)
    }

    pub async fn errand(&self, errand: Errand, input: Option<Pipe>) -> Result<Pipe, Error> {
        let (shim, arguments) = (self.shim(), errand.arguments(&self.slot()));
        let command = [&[&*shim][..], &arguments.each_ref().map(String::as_str)].concat();
        let printed = match input {
            Some(input) => self.run(&[&["sh", "-c", FEED, &self.upload(input).await?][..], &command].concat()).await?,
            None if errand == Errand::Send => {
                let file = self.note("outgoing");
                self.run(
                    &[
                        &["sh", "-c", r#""$@" >"$0.$$" && mv "$0.$$" "$0" || { rm -f "$0.$$"; exit 1; }"#, &file][..],
                        &command,
                    ]
                    .concat(),
                )
                .await?;
                let download = self
                    .http
                    .get(format!("{}/files/download", self.url))
                    .bearer_auth(&self.token)
                    .query(&[("path", file)]);
                let download =
                    tokio::time::timeout(REQUEST_LIMIT, self.send(download)).await.map_err(io::Error::from)??;
                return Ok(download.bytes_stream().map_err(|error| io::Error::other(Failure::from(error))).boxed());
            }
            None => self.run(&command).await?,
        };
        Ok(futures::stream::iter([Ok(printed.into())]).boxed())
    }

    /// Returns the name that the parts have in common.
    async fn upload(&self, content: Pipe) -> Result<String, Error> {
        let (name, mut content) =
            (format!("{}/.coppice-{:016x}", self.home, fastrand::u64(..)), StreamReader::new(content));
        for index in 0.. {
            let mut part = Vec::new();
            if (&mut content).take(PART_BYTES).read_to_end(&mut part).await? == 0 {
                break;
            }
            let request = self.request(Method::POST, "files/upload").query(&[("path", format!("{name}.{index:08}"))]);
            self.send(request.multipart(Form::new().part("file", Part::bytes(part).file_name("part")))).await?;
        }
        Ok(name)
    }

    /// The standard output of a command that must succeed.
    async fn run(&self, argv: &[&str]) -> Result<String, Error> {
        let process = self.finish(argv).await?;
        let logs = match process.logs {
            Some(logs) => logs,
            None => {
                self.json(
                    self.request(Method::GET, &format!("processes/{}/logs", process.id)).query(&[("encoding", "text")]),
                )
                .await?
            }
        };
        let text = |channel| {
            logs.frames.iter().filter(|frame| frame.channel == channel).map(|frame| &*frame.data).collect::<String>()
        };
        if process.exit_code == Some(0) {
            Ok(text("stdout"))
        } else {
            Err(process::failure(text("stderr").as_bytes()).into())
        }
    }

    async fn finish(&self, argv: &[&str]) -> Result<Process, Failure> {
        let start = self.request(Method::POST, "processes").query(&[("waitMs", WAIT_MS), ("logs", "text")]);
        let mut process: Process = self.json(start.json(&json!({"argv": argv}))).await?;
        let started = Instant::now();
        while process.state != "terminal" {
            if started.elapsed() > ERRAND_LIMIT {
                return Err(Failure::NoAnswer("a command of Coppice's does not end".into()));
            }
            let path = format!("processes/{}", process.id);
            self.send(self.request(Method::GET, &format!("{path}/wait")).query(&[("timeoutMs", WAIT_MS)])).await?;
            process = self.json(self.request(Method::GET, &path)).await?;
        }
        Ok(process)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/{path}", self.url)).bearer_auth(&self.token).timeout(REQUEST_LIMIT)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        checked(request.send().await?).await
    }

    async fn json<T: serde::de::DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        Ok(self.send(request).await?.json().await?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    #[tokio::test]
    async fn a_command_that_never_ends_is_given_up_on() {
        const WAIT: Duration = Duration::from_secs(30);
        let requests = Arc::new(AtomicU32::new(0));
        let answer = move || async move {
            assert!(WAIT * requests.fetch_add(1, Relaxed) < 2 * ERRAND_LIMIT, "still asking");
            tokio::time::pause();
            tokio::time::advance(WAIT).await;
            tokio::time::resume();
            axum::Json(json!({"id": "1", "state": "running"}))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let toolbox = Toolbox { http, url, token: String::new(), home: String::new() };
        let error = toolbox.errand(Errand::Look, None).await.map(drop).unwrap_err();
        assert!(error.0.contains("does not end"), "{error}");
    }
}
