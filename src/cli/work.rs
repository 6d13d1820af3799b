//! `coppice diff` and `coppice export`, which get work out without a push.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::styling::AnsiColor;

use super::connection::Connection;
use super::download;
use super::keepers::Keepers;
use super::style::Style;
use crate::api::is_printable;
use crate::wire::endpoint::Endpoint;
use crate::wire::pipe;

#[derive(clap::Args)]
pub struct Diff {
    workspace: String,
}

#[derive(clap::Args)]
pub struct Export {
    workspace: String,
    /// A new or empty directory
    dir: PathBuf,
}

async fn keeper_of(connection: &Connection, workspace: &str) -> anyhow::Result<Endpoint> {
    let session = connection.open().await?;
    let (workspace, keepers) = tokio::try_join!(session.get(workspace), Keepers::find(&session))?;
    keepers.of(&workspace).cloned()
}

impl Diff {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let keeper = keeper_of(connection, &self.workspace).await?;
        let mut patch =
            io::BufReader::new(pipe::consume(keeper.get(&format!("workspaces/{}/diff", self.workspace)).await?));
        let printed = tokio::task::block_in_place(|| {
            let (mut out, style) = (io::stdout().lock(), Style::of_stdout());
            if !out.is_terminal() {
                return io::copy(&mut patch, &mut out).map(drop);
            }
            patch
                .split(b'\n')
                .try_for_each(|line| writeln!(out, "{}", for_terminal(&String::from_utf8_lossy(&line?), style)))
        });
        printed.context("the diff is incomplete")
    }
}

fn for_terminal(line: &str, style: Style) -> String {
    let line = line.replace(|c| c != '\t' && !is_printable(c), "\u{fffd}");
    match line.as_bytes().first() {
        Some(b'+') => style.paint(AnsiColor::Green, line),
        Some(b'-') => style.paint(AnsiColor::Red, line),
        Some(b'@') => style.paint(AnsiColor::Cyan, line),
        _ => line,
    }
}

impl Export {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let keeper = keeper_of(connection, &self.workspace).await?;
        download::repository(&self.dir, keeper.get(&format!("workspaces/{}/export", self.workspace))).await?;
        println!("exported {} to {}", self.workspace, self.dir.display());
        Ok(())
    }
}
