//! The `drift` subcommand: a report on the JSON of a plan, which needs no cluster.
//!
//! [`input`] reads a [`plan`]. [`coverage`] says what it left out, [`classify`] sorts each [`instance`]'s
//! differences into the [`finding`]s of a [`report`], and [`format`] prints that. No sensitive value enters a report, so no
//! format can show one.

mod classify;
mod coverage;
mod diff;
mod finding;
mod fleet;
mod format;
mod input;
mod instance;
mod plan;
mod report;
mod secrets;
#[cfg(test)]
mod tests;
mod unrefreshed;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Args;
use finding::Category;
use format::Format;
use report::Report;

use crate::printing::print;

const EXIT_FINDING: u8 = 2;

const AFTER_HELP: &str = "\
Example:
  tofu plan -out=tfplan
  tofu show -json tfplan | terraform-provider-gpufleet drift -

Exit codes:
  0  Nothing that --fail-on names was found
  1  An error, or a plan that failed or is incomplete
  2  A finding";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output of `show -json PLANFILE`, or - for standard input
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
    /// How to write the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The findings that make the exit code 2. All are reported either way
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    #[arg(default_value = "drift,unapplied,health")]
    fail_on: Vec<Category>,
    /// Say that the plan was made with -refresh-only, which OpenTofu and Terraform 1.5 do not record
    #[arg(long)]
    refresh_only: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let report = Report::of(&input::read(&arguments.plan)?, arguments.refresh_only);
    print(&arguments.format.render(&report, &arguments.fail_on)?)
        .context("cannot write the report")?;
    if let Some(gap) = report.gaps.first() {
        bail!("the plan is incomplete. {gap}");
    }
    let fails = arguments.fail_on.iter().any(|&category| report.count(category) > 0);
    Ok(if fails { EXIT_FINDING.into() } else { ExitCode::SUCCESS })
}
