//! `coppice create`

use anyhow::{Context, anyhow, ensure};
use kube::api::DynamicObject;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::connection::{Connection, Session};
use super::follow::state_of;
use crate::api::{ExecutionWorkspace, Posture, Reason, WorkspaceRepository, names, without_nulls};
use crate::cluster::Object;

#[derive(clap::Args)]
pub struct Create {
    /// The new workspace
    name: String,
    /// The WorkspaceRepository [default: with --url, the URL's last part]
    #[arg(short, long, required_unless_present = "url")]
    repository: Option<String>,
    /// Create the repository too, for this remote, unless it exists
    #[arg(long)]
    url: Option<String>,
    /// The branch, tag, commit or refs/... to start from [default: the remote's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The new branch's name, or a template for it [default: coppice/{{name}}]
    #[arg(long)]
    branch: Option<String>,
    /// Attach to exactly this branch
    #[arg(long, value_name = "BRANCH", conflicts_with_all = ["base", "branch"])]
    existing_branch: Option<String>,
    /// Have the keeper push the branch after each run
    #[arg(long)]
    push: bool,
    /// Take a warm sandbox of this SandboxProfile, which `run` then uses by default
    #[arg(long)]
    profile: Option<String>,
    /// Print the YAML, and create nothing
    #[arg(long)]
    export: bool,
    /// Return at once, and not when the workspace is Ready
    #[arg(long)]
    no_wait: bool,
}

/// Has only what was asked for, and so leaves every default to the API server.
pub fn manifest<K: Object>(metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": without_nulls(metadata), "spec": without_nulls(spec)})
}

impl Session {
    /// Returns the object's name.
    pub async fn create<K: Object>(&self, manifest: &Value) -> anyhow::Result<String> {
        let resource = kube::api::ApiResource::erase::<K>(&());
        let api =
            kube::Api::<DynamicObject>::namespaced_with(self.cluster.client(), &self.key("")?.namespace, &resource);
        let created =
            self.cluster.call(api.create(&Default::default(), &serde_json::from_value(manifest.clone())?)).await;
        Ok(created.map_err(super::connection::explain::<K>)?.name_any())
    }
}

impl Create {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let name = self.repository.clone().or_else(|| name_for(self.url.as_ref()?));
        let name = name.context("the URL gives no name for the repository; add --repository")?;
        let metadata = |name: &str| json!({"name": name, "namespace": connection.namespace.first()});
        let repository =
            self.url.as_ref().map(|url| manifest::<WorkspaceRepository>(metadata(&name), json!({"url": url})));
        let workspace = manifest::<ExecutionWorkspace>(
            metadata(&self.name),
            json!({
                "repository": name, "baseRef": self.base, "branchTemplate": self.branch, "existingBranch": self.existing_branch,
                "push": self.push.then_some("AfterRun"), "profile": self.profile,
            }),
        );
        if self.export {
            return repository
                .iter()
                .chain([&workspace])
                .try_for_each(|object| super::output::emit(format!("---\n{}", serde_saphyr::to_string(object)?)));
        }

        let session = connection.open().await?;
        match (session.find::<WorkspaceRepository>(&name).await?, repository) {
            (Some(known), _) => ensure!(
                self.url.is_none_or(|url| url == known.spec.url),
                "the repository {name} exists, for {}; give --repository another name",
                known.spec.url
            ),
            (None, Some(repository)) => {
                session.create::<WorkspaceRepository>(&repository).await?;
                println!("{}/{name} created", WorkspaceRepository::kind(&()).to_lowercase());
            }
            (None, None) => anyhow::bail!("there is no WorkspaceRepository {name}; add --url to create it"),
        }
        let key = session.key(&session.create::<ExecutionWorkspace>(&workspace).await?)?;
        println!("{}/{} created", ExecutionWorkspace::kind(&()).to_lowercase(), key.name);
        if !self.no_wait {
            println!("{}", session.follow(&key, outcome).await?);
        }
        Ok(())
    }
}

fn outcome(workspace: &ExecutionWorkspace) -> Option<anyhow::Result<String>> {
    let (state, status) = (state_of(workspace)?, workspace.status.as_ref()?);
    let is_in_vain = state.reason.posture() == Posture::Stalled
        || matches!(state.reason, Reason::FetchFailed | Reason::SecretNotFound);
    match (&status.branch, &status.head) {
        (Some(branch), Some(head)) if state.is_ready() => {
            Some(Ok(format!("ready on {} at {:.12}", crate::api::printable(branch.as_str()), head.as_str())))
        }
        _ => is_in_vain.then(|| Err(anyhow!("the workspace is not ready. {state}"))),
    }
}

fn name_for(url: &str) -> Option<String> {
    let last = url.trim_end_matches('/').rsplit(['/', ':']).next()?.trim_end_matches(".git").to_ascii_lowercase();
    let name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned();
    Some(name).filter(|name| names::is_short_name(name))
}
