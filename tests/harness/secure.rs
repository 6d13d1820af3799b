//! Servers that want credentials: `git http-backend` and LFS behind TLS, OpenSSH's sshd, and a proxy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use futures::StreamExt;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls;

use super::api::RUNTIME;
use super::{Process, Value, json, read, sh};

pub fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

#[derive(Default)]
pub struct Behaviour {
    /// The Authorization header that it wants.
    pub wants: Option<String>,
    pub hang: bool,
    pub drop_packs: bool,
    pub lfs_is_down: bool,
    /// The life of the GitHub App tokens that it hands out, each of which becomes the one that it wants.
    pub token_life: Duration,
    pub tokens: usize,
    /// Each request's method and path, and its Authorization header.
    pub seen: Vec<(String, String)>,
    pub large_files: BTreeMap<String, Bytes>,
}

#[derive(Clone)]
pub struct Https {
    pub url: String,
    pub behaviour: Arc<Mutex<Behaviour>>,
    root: PathBuf,
}

impl Https {
    /// Serves the repositories under `root`, where it also leaves ca.crt, client.crt, client.key and app.key.
    pub fn start(root: &Path, address: &str, wants_client_certificate: bool) -> Self {
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
        sh(
            root,
            &format!(
                "[ -e ca.crt ] && exit; {new} -subj /CN=ca -keyout ca.key -out ca.crt
                 {new} {leaf} -subj /CN=server -addext subjectAltName=IP:{address} -keyout server.key -out server.crt
                 {new} {leaf} -subj /CN=client -keyout client.key -out client.crt; openssl genrsa -traditional -out app.key"
            ),
        );
        let certificate = |name: &str| CertificateDer::from_pem_file(root.join(name)).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate("ca.crt")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let clients = if wants_client_certificate { clients } else { clients.allow_unauthenticated() };
        let config =
            rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(clients.build().unwrap());
        let config = config.with_single_cert(
            vec![certificate("server.crt")],
            PrivateKeyDer::from_pem_file(root.join("server.key")).unwrap(),
        );

        let listener = RUNTIME.block_on(TcpListener::bind((address, 0))).unwrap();
        let this = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            behaviour: Arc::default(),
            root: root.into(),
        };
        let listener = Tls(listener, Arc::new(config.unwrap()).into());
        RUNTIME
            .spawn(axum::serve(listener, axum::Router::new().fallback(answer).with_state(this.clone())).into_future());
        this
    }

    pub fn set(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut self.behaviour.lock().unwrap());
    }

    pub fn count(&self, request: &str) -> usize {
        self.behaviour.lock().unwrap().seen.iter().filter(|(seen, _)| seen.contains(request)).count()
    }

    /// A mock of GitHub's token call. OpenSSL checks the signature.
    fn app_token(&self, authorization: &str) -> Response {
        let (signed, signature) = authorization.trim_start_matches("Bearer ").rsplit_once('.').unwrap();
        std::fs::write(self.root.join("signature"), BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
        let verified = super::git::try_sh(
            &self.root,
            &format!("printf %s {signed} | openssl dgst -sha256 -prverify app.key -signature signature"),
        );
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap()).unwrap();
        let (now, mut behaviour) = (jiff::Timestamp::now(), self.behaviour.lock().unwrap());
        if !verified.status.success()
            || claims["iss"] != "7"
            || !(1..=600).contains(&(claims["exp"].as_i64().unwrap() - now.as_second()))
        {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        behaviour.tokens += 1;
        let token = format!("ghs_{}", behaviour.tokens);
        behaviour.wants = Some(basic("x-access-token", &token));
        (StatusCode::CREATED, axum::Json(json!({"token": token, "expires_at": now + behaviour.token_life})))
            .into_response()
    }

    /// The batch API and basic transfers of Git LFS.
    fn large_files(&self, path: &str, authorization: &str, body: Bytes) -> Response {
        let (mut behaviour, (base, name)) = (self.behaviour.lock().unwrap(), path.rsplit_once('/').unwrap());
        if behaviour.lfs_is_down {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        } else if name != "batch" && body.is_empty() {
            return behaviour.large_files.get(name).cloned().ok_or(StatusCode::NOT_FOUND).into_response();
        } else if name != "batch" {
            behaviour.large_files.insert(name.into(), body);
            return StatusCode::OK.into_response();
        }
        let mut batch: Value = serde_json::from_slice(&body).unwrap();
        let operation = batch["operation"].as_str().unwrap().to_owned();
        for object in batch["objects"].as_array_mut().unwrap() {
            let oid = object["oid"].as_str().unwrap().to_owned();
            match (operation == "download", behaviour.large_files.contains_key(&oid)) {
                (true, false) => object["error"] = json!({"code": 404, "message": "no such object"}),
                (false, true) => {}
                _ => {
                    object["actions"] = json!({&operation: {"href": format!("{}{base}/{oid}", self.url), "header": {"Authorization": authorization}}})
                }
            }
        }
        ([("content-type", "application/vnd.git-lfs+json")], json!({"objects": batch["objects"]}).to_string())
            .into_response()
    }
}

async fn answer(State(server): State<Https>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let authorization = request.headers().get("authorization").map_or("", |value| value.to_str().unwrap()).to_owned();
    let (refused, hang, drop_packs) = {
        let mut behaviour = server.behaviour.lock().unwrap();
        behaviour.seen.push((format!("{} {path}", request.method()), authorization.clone()));
        (behaviour.wants.as_ref().is_some_and(|wanted| *wanted != authorization), behaviour.hang, behaviour.drop_packs)
    };
    if hang {
        return std::future::pending().await;
    } else if path == "/api/app/installations/42/access_tokens" {
        return server.app_token(&authorization);
    } else if path.ends_with("/installation") {
        let found = (path == "/api/users/octo/installation").then_some(r#"{"id": 42}"#);
        return found.ok_or(StatusCode::NOT_FOUND).into_response();
    } else if refused {
        // As a careless server might, it repeats what it was sent.
        let sent =
            BASE64_STANDARD.decode(authorization.trim_start_matches("Basic ")).unwrap_or(authorization.into_bytes());
        return (
            StatusCode::UNAUTHORIZED,
            [("www-authenticate", "Basic realm=test"), ("content-type", "text/plain")],
            sent,
        )
            .into_response();
    } else if path.contains("/info/lfs/") {
        return server.large_files(&path, &authorization, to_bytes(request.into_body(), usize::MAX).await.unwrap());
    }
    let (parts, body) = super::http::backend(State((server.root, Duration::ZERO)), request).await.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    if !(drop_packs && body.windows(4).any(|bytes| bytes == b"PACK")) {
        return Response::from_parts(parts, body.into());
    }
    let cut =
        async { Err(std::io::Error::other(format!("{:?}", tokio::time::sleep(Duration::from_millis(100)).await))) };
    Response::from_parts(
        parts,
        Body::from_stream(futures::stream::iter([Ok(body.slice(..body.len() / 2))]).chain(futures::stream::once(cut))),
    )
}

struct Tls(TcpListener, tokio_rustls::TlsAcceptor);

impl axum::serve::Listener for Tls {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = std::net::SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            match self.1.accept(stream).into_fallible().await {
                Ok(stream) => return (stream, address),
                // Reading on lets the client get the alert, and not a reset.
                Err((_, mut stream)) => {
                    drop(tokio::spawn(async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await }))
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.0.local_addr()
    }
}

/// Runs `sshd -i` for each connection to a port of its own. Leaves the key `identity`, whose passphrase is
/// `passphrase`, and `known_hosts` in `dir`. Returns the URL of `/`.
pub fn sshd(dir: &Path, passphrase: &str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let user = sh(
        dir,
        &format!(
            r#"ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -a 1 -N '{passphrase}' -f identity
               echo "[127.0.0.1]:{port} $(cat host.pub)" > known_hosts
               printf '%s\n' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/identity.pub" 'StrictModes no' 'UsePAM no' \
                   'PasswordAuthentication no' 'KbdInteractiveAuthentication no' 'AcceptEnv GIT_PROTOCOL' "SetEnv HOME=$PWD" > sshd_config
               [ "$(id -u)" != 0 ] || mkdir -p /run/sshd; id -un"#
        ),
    );
    let config = dir.join("sshd_config");
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let [input, output] = [stream.try_clone().unwrap(), stream].map(std::os::fd::OwnedFd::from);
            let mut sshd = Command::new("/usr/sbin/sshd");
            let mut session = sshd
                .args(["-i", "-e", "-f"])
                .arg(&config)
                .stdin(input)
                .stdout(output)
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::spawn(move || session.wait());
        }
    });
    format!("ssh://{user}@127.0.0.1:{port}")
}

/// A proxy that wants this login, and tunnels every request to `target` whatever host was asked for.
pub fn proxy(login: String, target: String) -> String {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (login, target, mut stream) = (login.clone(), target.clone(), tokio::io::BufReader::new(stream));
            tokio::spawn(async move {
                let mut head = String::new();
                while !head.contains(&login) {
                    head.clear();
                    while !head.ends_with("\r\n\r\n") {
                        if stream.read_line(&mut head).await? == 0 {
                            return Ok((0, 0));
                        }
                    }
                    let status = if head.contains(&login) {
                        "200 OK"
                    } else {
                        "407 No\r\nProxy-Authenticate: Basic realm=\"p\"\r\nContent-Length: 0"
                    };
                    stream.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await?;
                }
                tokio::io::copy_bidirectional(&mut stream, &mut TcpStream::connect(target).await?).await
            });
        }
    });
    url
}
