//! What `make sandbox`, `make demo`, `make docs`, `make freeze` and `make bench` run.

mod bench;
mod docs;
mod released;
mod sandbox;
mod vendors;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Tools for working on the gpufleet provider.
#[derive(Parser)]
enum Tool {
    /// Run a local cluster with Volcano and synthetic GPU nodes.
    Sandbox {
        /// Run this against the cluster and then stop, in place of waiting for Ctrl-C.
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Generate schemas/ and the registry pages under docs/.
    Docs,
    /// Store this version's schema, and a state of every resource type, under schemas/released/.
    Freeze {
        /// Replace what is stored for this version. Never for one that has been released.
        #[arg(long)]
        replace: bool,
    },
    /// Measure the provider beside hashicorp/kubernetes, kubectl and 0.1.0, and print the figures as Markdown.
    Bench(bench::Options),
}

fn main() -> Result<ExitCode> {
    match Tool::parse() {
        Tool::Sandbox { command } => sandbox::run(&command),
        Tool::Bench(options) => bench::run(&options),
        Tool::Freeze { replace } => released::freeze(replace).map(|()| ExitCode::SUCCESS),
        Tool::Docs => docs::update().map(|()| ExitCode::SUCCESS),
    }
}
