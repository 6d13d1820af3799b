//! The command line. The binary also works under the name `kubectl-coppice`.

mod connection;
mod crds;
mod download;
mod keeper;
mod keepers;
mod memory;
mod operator;
mod output;
mod owners;
mod pin;
mod rescues;
mod retry;
mod session;
mod uninstall;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use connection::Connection;
use tracing_subscriber::EnvFilter;

use crate::shim::Shim;

/// Gives each agent task its own git worktree, and a sandbox to work in.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator.
    Operator(operator::Operator),
    /// Print the CustomResourceDefinitions.
    Crds(crds::Crds),
    /// List, export or delete the work that deleted and restored workspaces left.
    #[command(subcommand)]
    Rescues(rescues::Rescues),
    /// List, import, export or delete the state of agent sessions.
    #[command(subcommand)]
    Session(session::Sessions),
    /// Pin workspaces to their recorded branch, by setting existingBranch.
    Pin(pin::Pin),
    /// Show who owns each record in progress, and whether that process is proven gone. Changes nothing.
    Owners(owners::Owners),
    /// Grant an intent a new retry budget.
    Retry(retry::Retry),
    /// Remove the keepers and all finalizers, once the operator is gone. Claims and their data stay.
    Uninstall(uninstall::Uninstall),
    #[command(hide = true)]
    Keeper(keeper::Keeper),
    #[command(hide = true)]
    Shim(Shim),
}

pub fn main() -> ExitCode {
    // A restart is safe at any point, while a task that died quietly would leave its object stuck.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    run(Cli::parse()).unwrap_or_else(|error| {
        let closed_pipe =
            error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
        if !closed_pipe {
            eprintln!("error: {}", crate::api::printable(&format!("{error:#}")));
        }
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    if let Command::Shim(shim) = &cli.command {
        return Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(shim.main())?.into());
    }
    crate::git::isolate()?;
    memory::return_when_idle();
    start_logging(if matches!(cli.command, Command::Operator(_) | Command::Keeper(_)) { "info" } else { "warn" });
    let runtime = tokio::runtime::Runtime::new()?;
    let connection = &cli.connection;
    let result = runtime.block_on(async {
        match cli.command {
            Command::Operator(command) => command.run(connection).await,
            Command::Crds(command) => command.run(),
            Command::Rescues(command) => command.run(connection).await,
            Command::Session(command) => command.run(connection).await,
            Command::Pin(command) => command.run(connection).await,
            Command::Owners(command) => command.run(connection).await,
            Command::Retry(command) => command.run(connection).await,
            Command::Uninstall(command) => command.run(connection).await,
            Command::Keeper(command) => command.run(connection).await,
            Command::Shim(_) => Ok(()),
        }
    });
    // Every step is safe to interrupt, so nothing is waited for.
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

fn start_logging(default_level: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default_level));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
}
