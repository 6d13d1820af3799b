//! A local-mode installation, with a profile `p` for the mock of Daytona in tests/daytona.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::scripted::Script;
use super::*;

pub struct AtDaytona {
    pub t: Fixture,
    pub url: String,
    pub script: Script,
    mock: Child,
}

impl Deref for AtDaytona {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.t
    }
}

pub fn python(script: &str) -> Command {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let mut python =
        Command::new(stdout(Command::new(root.join("hack/tools")).arg("daytona").output().unwrap()) + "/python");
    python.arg(root.join("tests/daytona").join(script));
    python
}

impl AtDaytona {
    pub fn new(settings: Value) -> Self {
        let t = Fixture::new();
        let script = Script::new(&t.path("daytona"));
        let mut mock =
            python("mock.py").arg(t.path("daytona")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(mock.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        t.secret("daytona", json!({"apiKey": "test-key\n"}));
        let mut daytona = json!({"secretRef": {"name": "daytona"}, "apiUrl": url, "region": "eu", "image": "agent"});
        daytona.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        daytona.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        t.apply(PROFILE, "p", json!({"provider": "Daytona", "daytona": daytona, "copyBackInterval": "1s"}));
        Self { t, url, script, mock }
    }

    pub fn requests(&self, method: &str, path_ends: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.path("daytona/requests.jsonl")).unwrap_or_default();
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests
            .filter(|request| request["method"] == method && request["path"].as_str().unwrap().ends_with(path_ends))
            .collect()
    }

    pub fn sandboxes(&self) -> usize {
        self.path("daytona/sandboxes").read_dir().unwrap().count()
    }
}

impl Drop for AtDaytona {
    fn drop(&mut self) {
        self.t.kill();
        drop(self.mock.stdin.take());
        self.mock.wait().unwrap();
    }
}
