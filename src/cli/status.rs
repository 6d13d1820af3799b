//! `coppice status` and `coppice history`

use std::collections::BTreeMap;
use std::fmt::Write;

use kube::ResourceExt;
use serde::Serialize;

use super::connection::Connection;
use super::follow::state_of;
use super::output::{Output, emit};
use super::style::Style;
use crate::api::*;
use crate::cluster::Key;
use crate::rules::queue::arrival;
use crate::rules::refusal::{Remedy, remedies};

/// Of each workspace, when more than one is shown.
const FINISHED_RUNS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Status {
    /// [default: all]
    #[arg(conflicts_with = "selector")]
    workspace: Option<String>,
    /// Only the workspaces with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Node {
    kind: &'static str,
    namespace: String,
    name: String,
    #[serde(flatten)]
    state: Option<State>,
    #[serde(flatten)]
    facts: BTreeMap<&'static str, serde_json::Value>,
    /// The commands that would end a refusal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remedies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    summary: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

impl Status {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let workspaces = async {
            match &self.workspace {
                Some(name) => Ok(vec![session.get(name).await?]),
                None => session.list::<ExecutionWorkspace>(self.selector.as_deref().unwrap_or_default()).await,
            }
        };
        let (repositories, workspaces, mut intents) =
            tokio::try_join!(session.list::<WorkspaceRepository>(""), workspaces, session.list::<SandboxIntent>(""))?;
        intents.sort_by_cached_key(arrival);
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        intents
            .iter()
            .for_each(|intent| runs.entry(Key::of(intent).beside(&intent.spec.workspace)).or_default().push(intent));

        let mut tree: BTreeMap<_, _> = repositories.iter().map(|it| (Key::of(it), repository(it))).collect();
        for object in &workspaces {
            let (key, mut node) = (Key::of(object), workspace(object, connection));
            let runs = runs.remove(&key).unwrap_or_default();
            let shown =
                if self.workspace.is_some() || !self.output.is_table() { usize::MAX } else { FINISHED_RUNS_SHOWN };
            let older = runs.iter().filter(|intent| intent.is_finished()).count().saturating_sub(shown);
            node.children = runs
                .iter()
                .enumerate()
                .filter(|(at, intent)| *at >= older || !intent.is_finished())
                .map(|(_, intent)| run(intent))
                .collect();
            let Key { namespace, name } = key.beside(&object.spec.repository);
            let missing = || Node {
                kind: "repository",
                namespace,
                name,
                summary: vec!["does not exist".into()],
                ..Node::default()
            };
            tree.entry(key.beside(&object.spec.repository)).or_insert_with(missing).children.push(node);
        }
        let is_narrowed = self.workspace.is_some() || self.selector.is_some();
        let roots: Vec<_> = tree.into_values().filter(|root| !is_narrowed || !root.children.is_empty()).collect();
        self.output.print_or(&roots, || {
            let mut text = String::new();
            roots.iter().try_for_each(|root| {
                root.draw(&mut text, Style::of_stdout(), ["", ""], session.namespaces.len() != 1)
            })?;
            emit(text)
        })
    }
}

impl Node {
    fn of<K: crate::cluster::Object + kube::core::object::HasStatus<Status: Observed>>(
        kind: &'static str,
        object: &K,
    ) -> Self {
        let conditions = object.status().map(Observed::conditions);
        let others = [Aspect::Pushed, Aspect::BackedUp, Aspect::Repaired]
            .into_iter()
            .filter_map(|aspect| conditions?.get(aspect));
        let failed = others
            .filter(|condition| condition.status == "False" && condition.reason != Reason::BackupPending.as_str());
        let warnings = failed.map(|condition| format!("{}: {}", condition.reason, condition.message)).collect();
        let Key { namespace, name } = Key::of(object);
        Self { kind, namespace, name, state: state_of(object), warnings, ..Self::default() }
    }

    /// A fact for programs, and how to say it to people.
    fn note<T: Serialize>(&mut self, name: &'static str, value: Option<T>, say: impl FnOnce(&T) -> String) {
        if let Some(value) = value {
            self.summary.extend(Some(say(&value)).filter(|text| !text.is_empty()));
            self.facts.insert(name, serde_json::json!(value));
        }
    }

    fn draw(
        &self,
        text: &mut String,
        style: Style,
        [first, rest]: [&str; 2],
        with_namespace: bool,
    ) -> std::fmt::Result {
        let name = if with_namespace { format!("{}/{}", self.namespace, self.name) } else { self.name.clone() };
        let reason = self.state.as_ref().map_or("Unknown".into(), |state| style.reason(state.reason));
        writeln!(
            text,
            "{}",
            format!("{first}{} {name}  {reason}  {}", self.kind, printable(&self.summary.join(", "))).trim_end()
        )?;
        let is_plain = |state: &&State| state.is_ready() || state.reason == Reason::CommandFailed;
        let message = self.state.iter().filter(|state| !is_plain(state)).map(|state| state.message.clone());
        let bar = if self.children.is_empty() { ' ' } else { '│' };
        for line in message
            .chain(self.warnings.iter().cloned())
            .chain(self.remedies.iter().map(|command| format!("$ {command}")))
        {
            writeln!(text, "{rest}{bar}   {}", printable(&line))?;
        }
        for (at, child) in self.children.iter().enumerate() {
            let (first, below) =
                if at + 1 == self.children.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
            child.draw(text, style, [&format!("{rest}{first}"), &format!("{rest}{below}")], false)?;
        }
        Ok(())
    }
}

fn repository(object: &WorkspaceRepository) -> Node {
    let mut node = Node::of("repository", object);
    node.note("url", Some(&object.spec.url), |url| (*url).clone());
    node.note("diskUsedPercent", object.status.as_ref().and_then(|status| status.disk_used_percent), |used| {
        format!("disk {used}% full")
    });
    node
}

fn workspace(object: &ExecutionWorkspace, connection: &Connection) -> Node {
    let mut node = Node::of("workspace", object);
    let Some(status) = &object.status else { return node };
    node.note("branch", status.branch.as_ref(), ToString::to_string);
    node.note("ahead", status.ahead, |commits| format!("{commits} ahead"));
    let dirty = status.last_run.as_ref().and_then(|run| run.result.dirty);
    node.note("dirty", dirty, |dirty| if *dirty { "uncommitted changes" } else { "" }.into());
    node.note("heldBy", status.held_by.as_ref().map(|holder| &holder.name), |holder| format!("held by {holder}"));
    node.note("fingerprint", status.fingerprint.as_ref(), |_| String::new());
    if let (Some(fingerprint), Some(state)) = (&status.fingerprint, &node.state) {
        let flags = connection
            .flags()
            .into_iter()
            .map(|flag| format!(" {}", shell_word(&flag.to_string_lossy())))
            .collect::<String>();
        let place = format!("{} -n {}{flags}", object.name_any(), node.namespace);
        let command = |remedy: &Remedy| match remedy {
            Remedy::Mend => format!("kubectl coppice shell {place} --accept-fingerprint {}", shell_word(fingerprint)),
            Remedy::Repair(RepairMode::Override) => {
                format!("kubectl coppice repair {place} --mode override --reason 'checked by hand'")
            }
            Remedy::Repair(mode) => {
                format!("kubectl coppice repair {place} --mode {}", format!("{mode:?}").to_lowercase())
            }
        };
        node.remedies = remedies(state).iter().map(command).collect();
    }
    node
}

fn shell_word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:@".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn run(object: &SandboxIntent) -> Node {
    let mut node = Node::of("run", object);
    let shorten = |command: &&Vec<String>| format!("{:.60}", command.join(" "));
    node.note("command", Some(&object.spec.command), shorten);
    node.note(
        "exitCode",
        object.status.as_ref().and_then(|status| status.exit_code).filter(|code| *code != 0),
        |code| format!("exit code {code}"),
    );
    node
}

#[derive(clap::Args)]
pub struct History {
    workspace: String,
    #[command(flatten)]
    output: Output,
}

impl History {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let workspace = connection.open().await?.get::<ExecutionWorkspace>(&self.workspace).await?;
        let history = workspace.status.unwrap_or_default().history;
        self.output.print(&history, ["TIME", "ACTION", "REASON"], |line| {
            [format!("{:.0}", line.time), format!("{:?}", line.action), line.reason.clone()]
        })
    }
}
