//! The `status` subcommand: who holds a cluster's GPUs, who waits for them, and why.
//!
//! The Kubernetes crate reads the figures. [`overview`] and [`why`] word them as a [`document`], which [`text`] and
//! [`markdown`] lay out. The [`page`] draws them, and takes its words from the same place.

mod document;
mod markdown;
mod overview;
mod page;
mod text;
mod why;

use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use gpufleet_kubernetes::{explain, read_status};
use gpufleet_rules::names;
use jiff::Timestamp;
use serde::Serialize;

use crate::connection::{self, ConnectionArguments};
use crate::printing::{is_unprintable, print};

/// Goes up only when a field of the JSON is removed, or changes its meaning.
const JSON_VERSION: u32 = 1;

const AFTER_HELP: &str = "\
It only reads the cluster. Without --kubeconfig it connects by the provider's KUBE_* variables.
It shows the queues of every scheduler that is installed, unless --scheduler names one.

Examples:
  terraform-provider-gpufleet status --kubeconfig ~/.kube/config
  terraform-provider-gpufleet status --kubeconfig ~/.kube/config --why vision/train
  terraform-provider-gpufleet status --kubeconfig ~/.kube/config --format html > fleet.html

Exit codes:
  0  The cluster was read, whatever it shows
  1  An error";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    connection: ConnectionArguments,
    /// Only these namespaces, and the quotas that they use
    #[arg(long = "project", value_name = "NAMES", value_delimiter = ',', value_parser = connection::namespace)]
    projects: Vec<String>,
    /// Explain why this function, Job or pod waits
    #[arg(long, value_name = "PROJECT/NAME", value_parser = workload, conflicts_with = "projects")]
    why: Option<(String, String)>,
    /// How to write it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For a terminal or a job's log
    Text,
    /// For a job summary or a comment
    Markdown,
    /// For programs
    Json,
    /// One page for a browser, which needs no network
    Html,
}

fn workload(text: &str) -> Result<(String, String), String> {
    let (project, name) =
        text.split_once('/').ok_or("Give the project too, as in vision/train.")?;
    names::dns_subdomain(name)?;
    Ok((connection::namespace(project)?, name.to_owned()))
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { connection, projects, why, format } = arguments;
    let options = connection.options();
    let output = if let Some((project, name)) = why {
        let explanation = Box::pin(explain(&options, &project, &name));
        match format {
            Format::Text => text::render(&why::document(&explanation.await?))?,
            Format::Markdown => markdown::render(&why::document(&explanation.await?))?,
            Format::Json => json(&explanation.await?)?,
            Format::Html => bail!("--why has no page. Use --format text, markdown or json."),
        }
    } else {
        let report = Box::pin(read_status(&options, projects.into_iter().collect())).await?;
        match format {
            Format::Text => text::render(&overview::document(&report))?,
            Format::Markdown => markdown::render(&overview::document(&report))?,
            Format::Json => json(&report)?,
            Format::Html => page::render(&report, Timestamp::now())?,
        }
    };
    print(&output).context("cannot write the status")?;
    Ok(ExitCode::SUCCESS)
}

/// JSON escapes only the lowest controls, and a terminal obeys others too.
fn json(figures: &impl Serialize) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format_version: u32,
        #[serde(flatten)]
        figures: T,
    }
    let json = serde_json::to_string_pretty(&Versioned { format_version: JSON_VERSION, figures })?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars().chain(['\n']) {
        if character != '\n' && is_unprintable(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}
