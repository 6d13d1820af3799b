//! The throwaway API server that a test binary shares.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::{COPPICE, stdout};

pub fn kubeconfig() -> &'static Path {
    static SERVER: OnceLock<(PathBuf, Child)> = OnceLock::new();
    &SERVER.get_or_init(start_api_server).0
}

/// The server stops when its standard input closes, however this process ends.
pub fn start_api_server() -> (PathBuf, Child) {
    let hack = Path::new(env!("CARGO_MANIFEST_DIR")).join("hack");
    let mut server =
        Command::new(hack.join("api-server")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let kubeconfig = PathBuf::from(line.expect("the API server did not start").unwrap());

    let install = r#"PATH=$("$1/tools"):$PATH; "$0" crds | kubectl apply -f - && "$1/await-crds""#;
    let mut command = Command::new("sh");
    command.args(["-c", install, COPPICE]).arg(&hack).env("KUBECONFIG", &kubeconfig);
    stdout(command.env("KUBECACHEDIR", kubeconfig.with_file_name("cache")).output().unwrap());
    (kubeconfig, server)
}
