//! The command line. The binary also works under the name `kubectl-coppice`.

mod connection;
mod crds;
mod create;
mod doctor;
mod download;
mod follow;
mod keeper;
mod keepers;
mod logs;
mod memory;
mod operator;
mod output;
mod owners;
mod pin;
mod repair;
mod rescues;
mod retry;
mod run;
mod session;
mod status;
mod style;
mod uninstall;
mod work;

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
    /// Create a workspace, and wait until it is Ready.
    Create(create::Create),
    /// Run a command in a workspace, stream its output, and exit with its code.
    Run(run::Run),
    /// Open a shell in a workspace.
    Shell(run::Sandbox),
    /// Print a run's output.
    Logs(logs::Logs),
    /// Show repositories, workspaces and runs as a tree, and how to mend what is refused.
    Status(status::Status),
    /// Show the end of a workspace's audit log.
    History(status::History),
    /// Print what a workspace has changed since its base, untracked files included.
    Diff(work::Diff),
    /// Write a workspace as a standalone repository, with its files in place.
    Export(work::Export),
    /// End a workspace's refusal.
    Repair(repair::Repair),
    /// Check the installation, and say how to fix what is wrong.
    Doctor(doctor::Doctor),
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
    /// Print the completions for a shell.
    Completion { shell: clap_complete::Shell },
    /// Run the operator.
    Operator(operator::Operator),
    /// Print the CustomResourceDefinitions.
    Crds(crds::Crds),
    /// Remove the keepers and all finalizers, once the operator is gone. Claims and their data stay.
    Uninstall(uninstall::Uninstall),
    #[command(hide = true)]
    Keeper(keeper::Keeper),
    #[command(hide = true)]
    Shim(Shim),
    #[command(hide = true)]
    Errand(crate::shim::Errands),
}

pub fn main() -> ExitCode {
    // A restart is safe at any point, while a task that died quietly would leave its object stuck.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let cli = Cli::parse();
    let failure = if matches!(cli.command, Command::Run(_) | Command::Shell(_)) { run::NO_EXIT_CODE } else { 1 };
    run(cli).unwrap_or_else(|error| {
        if !is_closed_pipe(&error) {
            eprintln!("error: {}", crate::api::printable(&format!("{error:#}")));
        }
        failure.into()
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    if let Command::Shim(shim) = &cli.command {
        return Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(shim.main())?.into());
    }
    crate::git::isolate()?;
    let is_server = matches!(cli.command, Command::Operator(_) | Command::Keeper(_));
    match &cli.command {
        Command::Errand(errands) => return errands.run().map(|()| ExitCode::SUCCESS),
        _ if is_server => memory::return_when_idle(),
        _ => {}
    }
    start_logging(if is_server { "info" } else { "warn,kube=off" });
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_keep_alive(memory::IDLE_THREAD_LIFE).build()?;
    let result = runtime.block_on(dispatch(cli.command, &cli.connection));
    // Every step is safe to interrupt, so nothing is waited for.
    runtime.shutdown_background();
    result
}

async fn dispatch(command: Command, connection: &Connection) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(command) => return command.run(connection).await,
        Command::Shell(command) => return command.shell(connection).await,
        Command::Create(command) => command.run(connection).await,
        Command::Logs(command) => command.run(connection).await,
        Command::Status(command) => command.run(connection).await,
        Command::History(command) => command.run(connection).await,
        Command::Diff(command) => command.run(connection).await,
        Command::Export(command) => command.run(connection).await,
        Command::Repair(command) => command.run(connection).await,
        Command::Doctor(command) => command.run(connection).await,
        Command::Rescues(command) => command.run(connection).await,
        Command::Session(command) => command.run(connection).await,
        Command::Pin(command) => command.run(connection).await,
        Command::Owners(command) => command.run(connection).await,
        Command::Retry(command) => command.run(connection).await,
        Command::Operator(command) => command.run(connection).await,
        Command::Uninstall(command) => command.run(connection).await,
        Command::Keeper(command) => command.run(connection).await,
        Command::Crds(command) => command.run(),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "coppice", &mut script);
            output::emit(script)
        }
        Command::Shim(_) | Command::Errand(_) => Ok(()),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn start_logging(default_level: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default_level));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if std::env::var_os(crate::cluster::pods::LOG_FORMAT).is_some_and(|format| format == "json") {
        return logs.json().flatten_event(true).init();
    }
    logs.with_ansi(std::io::stderr().is_terminal()).init();
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
