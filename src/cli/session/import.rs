//! `coppice session import`

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use futures::StreamExt;
use indicatif::ProgressBar;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::task::block_in_place;

use crate::api::{AgentSession, ExecutionWorkspace, Owner, names, printable};
use crate::cli::connection::Session;
use crate::cli::keepers::{Answers, Keepers};
use crate::cluster::Key;
use crate::cluster::evidence::{self, Prover};
use crate::rules::proof::Proof;
use crate::rules::session::{Admission, admit, mismatch};
use crate::slot::ListedSession;
use crate::store::{Limits, Tree, archive};
use crate::wire::pipe;
use crate::wire::session::{Folder, RECORD, STATE};

const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Import {
    /// A session's folder, with session.json and state/ in it, or a directory of such folders
    dir: PathBuf,
    /// Make every check, and write nothing
    #[arg(long)]
    dry_run: bool,
}

struct Importer<'a> {
    session: &'a Session,
    keepers: &'a Keepers,
    found: &'a Answers<ListedSession>,
    workspaces: HashMap<Key, ExecutionWorkspace>,
    seen: parking_lot::Mutex<BTreeSet<Key>>,
    me: Owner,
    dry_run: bool,
}

impl Import {
    pub async fn run(self, session: &Session, keepers: &Keepers, found: &Answers<ListedSession>) -> anyhow::Result<()> {
        let folders = folders(&self.dir).with_context(|| format!("cannot read {}", self.dir.display()))?;
        ensure!(!folders.is_empty(), "{} has neither a {RECORD} nor any folder", self.dir.display());
        let workspaces =
            session.list::<ExecutionWorkspace>("").await?.into_iter().map(|it| (Key::of(&it), it)).collect();
        let (me, dry_run) = (evidence::identify(), self.dry_run);
        let importer = Importer { session, keepers, found, workspaces, seen: Default::default(), me, dry_run };

        let (progress, verb) =
            (ProgressBar::new(folders.len() as u64), if dry_run { "would import" } else { "imported" });
        let [mut imported, mut unchanged, mut refused] = [0; 3];
        let mut outcomes = futures::stream::iter(&folders)
            .map(async |dir| (dir, importer.import(dir).await))
            .buffer_unordered(AT_ONCE);
        while let Some((dir, outcome)) = outcomes.next().await {
            let (count, line) = match outcome {
                Ok(Admission::Import) => (&mut imported, format!("{verb} {}", dir.display())),
                Ok(Admission::Unchanged) => (&mut unchanged, format!("unchanged {}", dir.display())),
                Err(error) => (&mut refused, format!("refused {}: {error:#}", dir.display())),
            };
            *count += 1;
            progress.suspend(|| println!("{}", printable(&line)));
            progress.inc(1);
        }
        progress.finish_and_clear();
        println!("{verb} {imported}, unchanged {unchanged}, refused {refused}");
        ensure!(refused == 0, "{refused} could not be imported");
        Ok(())
    }
}

fn folders(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    if dir.join(RECORD).exists() {
        return Ok(vec![dir.into()]);
    }
    let mut folders = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    folders.retain(|folder| {
        folder.is_dir() && !folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    folders.sort();
    Ok(folders)
}

impl Importer<'_> {
    async fn import(&self, dir: &Path) -> anyhow::Result<Admission> {
        ensure!(!dir.is_symlink(), "it is a symbolic link");
        let folder = Folder::read(dir).map_err(anyhow::Error::msg)?;
        let identity = folder.identity();
        let key = Key { namespace: identity.namespace.clone(), name: identity.name.clone() };
        let is_here = self.session.namespaces.is_empty() || self.session.namespaces.contains(&key.namespace);
        ensure!(is_here, "namespace is {:?}, which is not the one being imported into; give -n or -A", key.namespace);
        ensure!(names::is_short_name(&key.name), "name {:?} is not one that an AgentSession may have", key.name);
        ensure!(self.seen.lock().insert(key.clone()), "another folder has the session {} too", key.name);
        let object = self.session.cluster.get::<AgentSession>(&key).await?;
        if let Some(why) = object.as_ref().and_then(|object| mismatch(&object.identity(), &identity)) {
            bail!(why);
        }
        let workspace = self.workspaces.get(&key.beside(&identity.spec.workspace));
        let keeper = self.keepers.of(workspace
            .ok_or_else(|| anyhow!("workspace {:?} does not exist; create it first", identity.spec.workspace))?)?;
        self.found.require_answer(keeper)?;

        let mut tree = Tree::read_only(Limits::SESSION);
        block_in_place(|| tree.add("", &dir.join(STATE)))?;
        let is_it = |(listed, at): &&(ListedSession, _)| listed.name() == key.name && at == keeper;
        let admission = match self.found.items.iter().find(is_it) {
            Some((known, _)) => {
                let known = super::record_of(known)?;
                let content = block_in_place(|| tree.digest())?;
                admit(&known.existing(), &identity, &content, folder.exported.as_deref()).map_err(anyhow::Error::msg)?
            }
            // The dry run reads every file too.
            None if self.dry_run => block_in_place(|| tree.digest()).map(|_| Admission::Import)?,
            None => Admission::Import,
        };
        if admission == Admission::Unchanged && object.as_ref().is_some_and(|object| object.importer().is_none()) {
            return Ok(admission);
        }

        self.claim(&key, object, &folder).await?;
        if self.dry_run {
            return Ok(admission);
        }
        let state = dir.join(STATE);
        let folder = move |out: &mut (dyn std::io::Write + Send)| {
            let mut tree = Tree::read_only(Limits::WORKSPACE);
            Ok(folder.fill(&mut tree, &state).and_then(|()| archive::write(&tree, out))?)
        };
        let sent = match admission {
            Admission::Import => {
                let (folder, cause) = pipe::witnessed(pipe::produce(folder));
                keeper.put(&format!("sessions/{}", key.name), folder).await.map_err(|error| cause.or(error))
            }
            Admission::Unchanged => Ok(()),
        };
        let release = json!({"metadata": {"annotations": {names::IMPORTER: null}}});
        let released = self.session.cluster.merge::<AgentSession>(&key, release).await;
        sent?;
        Ok(released.map(|_| admission)?)
    }

    /// Keeps runs and other imports away, for as long as this process is not proven gone.
    async fn claim(&self, key: &Key, object: Option<AgentSession>, folder: &Folder) -> anyhow::Result<()> {
        let (cluster, me, dry_run) = (&self.session.cluster, json!(self.me).to_string(), self.dry_run);
        let api = cluster.api::<AgentSession>(&key.namespace);
        let Some(mut object) = object else {
            let mut object = AgentSession::new(&key.name, folder.identity().spec);
            object.annotations_mut().insert(names::IMPORTER.into(), me);
            return Ok(cluster
                .call(api.create(&PostParams { dry_run, ..Default::default() }, &object))
                .await
                .map(drop)?);
        };
        loop {
            if let Some(other) = object.importer() {
                let proof = Prover::new(cluster, &self.me).prove(&other).await;
                ensure!(
                    matches!(proof, Proof::Gone(_)),
                    "an import by {other} is under way, and that process is {proof}"
                );
            }
            let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "annotations": {names::IMPORTER: me}}});
            match cluster
                .call(api.patch(&key.name, &PatchParams { dry_run, ..Default::default() }, &Patch::Merge(patch)))
                .await
            {
                Err(error) if error.code() == Some(409) => object = cluster.call(api.get(&key.name)).await?,
                other => return Ok(other.map(drop)?),
            }
        }
    }
}
