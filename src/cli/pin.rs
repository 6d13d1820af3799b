//! `coppice pin`

use std::num::NonZeroUsize;

use anyhow::ensure;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::connection::{Connection, Session};
use crate::api::{BranchName, ExecutionWorkspace, names};
use crate::cluster::{self, Key, is_deleting};

#[derive(clap::Args)]
pub struct Pin {
    /// The workspaces to pin, as a label selector
    #[arg(short = 'l', long)]
    selector: String,
    /// Pin at most this many; run it again for the next ones
    #[arg(long, value_name = "N")]
    limit: NonZeroUsize,
    /// Have the API server check each change, and store none
    #[arg(long)]
    dry_run: bool,
}

impl Pin {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let (mut pinned, mut skipped, mut failed, mut left) = (0, 0, 0, 0);
        let (verb, workspaces) = (
            if self.dry_run { "would pin" } else { "pinned" },
            session.list::<ExecutionWorkspace>(&self.selector).await?,
        );
        for workspace in workspaces.iter().filter(|workspace| workspace.spec.existing_branch.is_none()) {
            let key = Key::of(workspace);
            match recorded_branch(workspace) {
                Err(why) => {
                    skipped += 1;
                    println!("skipped {key}: {why}");
                }
                Ok(_) if pinned + failed == self.limit.get() => left += 1,
                Ok(branch) => match self.pin(&session, workspace, branch).await {
                    Ok(()) => {
                        pinned += 1;
                        println!("{verb} {key} to {branch}");
                    }
                    Err(error) => {
                        failed += 1;
                        eprintln!("failed {key}: {error}");
                    }
                },
            }
        }
        println!("{verb} {pinned}, skipped {skipped}, {left} left");
        ensure!(failed == 0, "{failed} could not be pinned; run it again");
        Ok(())
    }

    /// Names the version that was read, since an adoption meanwhile would make this the wrong branch for good.
    async fn pin(&self, session: &Session, workspace: &ExecutionWorkspace, branch: &BranchName) -> cluster::Result<()> {
        let key = Key::of(workspace);
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": workspace.metadata.resource_version},
            "spec": {"existingBranch": branch, "baseRef": null, "branchTemplate": null},
        }));
        let (api, params) = (
            session.cluster.api::<ExecutionWorkspace>(&key.namespace),
            PatchParams { dry_run: self.dry_run, ..Default::default() },
        );
        session.cluster.call(api.patch(&key.name, &params, &patch)).await.map(drop)
    }
}

fn recorded_branch(workspace: &ExecutionWorkspace) -> Result<&BranchName, &'static str> {
    let status =
        workspace.status.as_ref().filter(|status| status.branch.is_some()).ok_or("it has no recorded branch yet")?;
    match &status.branch {
        _ if is_deleting(workspace) => Err("it is being deleted"),
        _ if names::tracked_by_gitops(&workspace.metadata) => {
            Err("Argo CD or Flux tracks it, so set existingBranch in its source")
        }
        _ if status.held_by.is_some() => Err("a run holds it, and may be renaming the branch"),
        Some(branch) if status.conditions.is_true(crate::api::Aspect::Ready) => Ok(branch),
        _ => Err("it is not Ready; mend it first"),
    }
}
