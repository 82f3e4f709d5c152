//! The `export` subcommand: configuration and `import` blocks for what a cluster has.
//!
//! The Kubernetes crate reads the cluster. [`module`] gives its resources their addresses and references,
//! [`hcl`] lays them out, and [`folder`] stores them.

mod folder;
mod hcl;
mod module;

use std::fmt::Write as _;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use folder::{CONFIGURATION, Folder, IMPORTS};
use gpufleet_kubernetes::{Export, ExportOptions};
use module::Module;

use crate::connection::{ConnectionArguments, namespace};

const AFTER_HELP: &str = "\
It only reads the cluster. Without --kubeconfig it connects by the provider's KUBE_* variables.

Example:
  terraform-provider-gpufleet export --kubeconfig ~/.kube/config fleet
  tofu -chdir=fleet init
  tofu -chdir=fleet plan

Exit codes:
  0  The cluster was read, even if some of it was left out
  1  An error";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Where to write gpufleet.tf and gpufleet-imports.tf, and provider.tf if it has no configuration yet
    folder: PathBuf,
    #[command(flatten)]
    connection: ConnectionArguments,
    /// Only these namespaces, and the queues that they use
    #[arg(long = "project", value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    projects: Vec<String>,
    /// Also take what a stack, Helm, Argo CD or Flux has, with the cluster's enrolment and its node groups
    #[arg(long)]
    include_managed: bool,
    /// Overwrite gpufleet.tf and gpufleet-imports.tf
    #[arg(long)]
    force: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let folder = Folder::check(arguments.folder, arguments.force)?;
    let mut connection = arguments.connection.options();
    connection.kubeconfig = connection.kubeconfig.map(from_anywhere).transpose()?;
    let options = ExportOptions {
        connection,
        projects: arguments.projects.into_iter().collect(),
        include_managed: arguments.include_managed,
    };
    let export = Box::pin(Export::read(&options)).await?;
    let module = Module::of(&export);
    if !export.resources.is_empty() {
        folder.write(&module)?;
    }
    match std::io::stdout().write_all(summary(&export, &module, &folder)?.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the summary")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// The path goes into the provider block, which the CLI reads in another folder.
fn from_anywhere(path: String) -> std::io::Result<String> {
    if path.starts_with('~') {
        return Ok(path);
    }
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}

fn summary(export: &Export, module: &Module, folder: &Folder) -> anyhow::Result<String> {
    let mut text = String::new();
    let left_out: Vec<_> = export.left_out.iter().map(ToString::to_string).collect();
    for (title, lines) in [
        ("Left out", &left_out),
        ("Exported in part", &module.notes),
        ("Secrets, for you to give as variables", &module.secrets),
    ] {
        if !lines.is_empty() {
            let lines: String =
                lines.iter().map(|it| format!("  {}\n", hcl::one_line(it))).collect();
            writeln!(text, "{title}:\n{lines}")?;
        }
    }
    if export.resources.is_empty() {
        writeln!(text, "There is nothing to export, so no file was written.")?;
        return Ok(text);
    }
    let counts = export.resources.chunk_by(|one, next| one.type_name == next.type_name);
    let count = |all: &[gpufleet_kubernetes::Exported]| {
        Some(format!("{} {}", all.len(), all.first()?.type_name))
    };
    let counts: Vec<_> = counts.filter_map(count).collect();
    writeln!(text, "Wrote {} to {}.", counts.join(", "), folder.file(CONFIGURATION).display())?;
    if folder.has_configuration {
        writeln!(
            text,
            "The folder's own provider block must reach the same cluster and scheduler."
        )?;
    }
    writeln!(text, "Next, plan and apply there. After that, {IMPORTS} can go.")?;
    Ok(text)
}
