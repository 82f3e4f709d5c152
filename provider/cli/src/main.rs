//! The executable: the provider when a CLI starts it, and its subcommands when a person does.

mod connection;
mod drift;
mod export;
mod install;
mod printing;
mod provider;
mod status;

use std::io::Write;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{CommandFactory, Parser, Subcommand};

/// A plan makes and drops millions of small values, at which the C libraries' allocators are slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Terraform and OpenTofu provider that runs GPU clusters as code.
///
/// This is a plugin: `terraform` or `tofu` starts it for a configuration that requires the provider
/// gpufleet/gpufleet. Run it yourself only for what is listed below.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// Stay up and print the TF_REATTACH_PROVIDERS that makes a CLI use this process (also spelled -debug)
    #[arg(long)]
    debug: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Copy this executable to where Terraform and OpenTofu find it
    Install(install::Arguments),
    /// Report drift, unapplied changes and ill health, from a plan or straight from a state
    Drift(drift::Arguments),
    /// Write configuration and import blocks for a cluster's queues, namespaces and GPU Deployments
    Export(export::Arguments),
    /// Show who holds a cluster's GPUs, who waits for them, and why
    Status(status::Arguments),
}

// Calls are short and mostly wait. More workers only wake each other, and take cores from the CLI.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    // Go's spelling is the one that every provider's documentation gives.
    let words =
        std::env::args_os().map(|word| if word == "-debug" { "--debug".into() } else { word });
    let outcome = match Arguments::try_parse_from(words) {
        Ok(arguments) => Box::pin(run(arguments)).await,
        // Not clap's own exit code, 2, which means a finding here.
        Err(error) => {
            error.print().map(|()| u8::from(error.use_stderr()).into()).map_err(Into::into)
        }
    };
    outcome.unwrap_or_else(|error| {
        // Not `eprintln!`, which panics on a closed pipe.
        let _ = writeln!(std::io::stderr(), "Error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    match arguments.command {
        Some(Command::Install(arguments)) => install::run(&arguments),
        Some(Command::Drift(arguments)) => Box::pin(drift::run(arguments)).await,
        Some(Command::Export(arguments)) => Box::pin(export::run(arguments)).await,
        Some(Command::Status(arguments)) => Box::pin(status::run(arguments)).await,
        None => serve(arguments.debug).await,
    }
}

async fn serve(debug: bool) -> anyhow::Result<ExitCode> {
    let served = if debug {
        gpufleet_plugin::serve_for_debugging(provider::build(), &provider::SOURCES).await
    } else if gpufleet_plugin::launched_by_cli() {
        gpufleet_plugin::serve(provider::build()).await
    } else {
        Arguments::command().print_long_help()?;
        return Ok(ExitCode::FAILURE);
    };
    served.map(|()| ExitCode::SUCCESS).map_err(|error| anyhow!(error))
}
