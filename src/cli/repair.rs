//! `coppice repair`

use std::io::{IsTerminal, stdin};

use anyhow::{Context, anyhow, ensure};
use serde_json::json;

use super::connection::Connection;
use super::follow::state_of;
use crate::api::{Aspect, ExecutionWorkspace, Reason, RepairMode, printable};

#[derive(clap::Args)]
pub struct Repair {
    workspace: String,
    #[arg(long, ignore_case = true)]
    mode: RepairMode,
    /// Why, for the audit log
    #[arg(long, required_if_eq("mode", "override"))]
    reason: Option<String>,
    /// Do not ask first, as it otherwise does on a terminal
    #[arg(short, long)]
    yes: bool,
    /// Only show what would happen
    #[arg(long)]
    dry_run: bool,
}

impl Repair {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let session = connection.open().await?;
        let (key, workspace) =
            (session.key(&self.workspace)?, session.get::<ExecutionWorkspace>(&self.workspace).await?);
        let (state, status) = (
            state_of(&workspace).context("the workspace has not been judged yet")?,
            workspace.status.unwrap_or_default(),
        );
        let fingerprint = status.fingerprint.with_context(|| format!("there is no refusal to repair. {state}"))?;
        ensure!(status.held_by.is_none(), "a run has the workspace; repair it afterwards");
        let branch = workspace.spec.existing_branch.or(status.branch).context("the workspace has no branch")?;
        let effect = match self.mode {
            RepairMode::Forward => {
                format!("record the checked-out branch in place of {branch}, provided that no commit is left behind")
            }
            RepairMode::Override => {
                format!("record the checked-out branch in place of {branch}, whatever it lacks; no file changes")
            }
            RepairMode::Restore => format!("move the whole worktree into a rescue, then build a fresh one on {branch}"),
        };
        println!("{}\n{:?} will {}.", printable(&state.to_string()), self.mode, printable(&effect));
        if self.dry_run {
            return Ok(());
        }
        if !self.yes && stdin().is_terminal() {
            eprint!("Go on? [y/N] ");
            let answer = stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "nothing was done");
        }

        let repair = json!({"mode": self.mode, "fingerprint": fingerprint, "reason": self.reason});
        let generation = session
            .cluster
            .merge::<ExecutionWorkspace>(&key, json!({"spec": {"repair": repair}}))
            .await?
            .metadata
            .generation;
        let outcome = session.follow(&key, |workspace: &ExecutionWorkspace| {
            let (state, conditions) = (state_of(workspace)?, &workspace.status.as_ref()?.conditions);
            let answer =
                conditions.get(Aspect::Repaired).filter(|_| Some(conditions.observed_generation) >= generation)?;
            let is_applied = answer.reason == Reason::RepairApplied.as_str();
            Some(if is_applied { Ok(state) } else { Err(anyhow!("{}: {}", answer.reason, answer.message)) })
        });
        println!("{}", printable(&outcome.await?.to_string()));
        Ok(())
    }
}
