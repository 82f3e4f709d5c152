//! The `drift` subcommand: a report on the JSON of a plan, which needs no cluster, or on a state, which needs no CLI.
//!
//! [`input`] reads a [`plan`] or a [`state`]. An [`instance`] comes from a plan's [`mentions`] of it, or from the
//! [`refresh`] of a state. [`coverage`] says what a plan left out, [`classify`] sorts each instance's differences into
//! the [`finding`]s of a [`report`], and [`format`] prints that. No sensitive value enters a report, so no format can
//! show one.

mod classify;
mod coverage;
mod diff;
mod finding;
mod fleet;
mod format;
mod identity;
mod input;
mod instance;
mod mentions;
mod plan;
mod refresh;
mod report;
mod secrets;
mod state;
#[cfg(test)]
mod tests;
mod unrefreshed;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::Args;
use finding::Category;
use format::Format;
use input::Input;
use refresh::Refresh;
use report::Report;

use crate::connection::ConnectionArguments;
use crate::printing::print;

const EXIT_FINDING: u8 = 2;

const AFTER_HELP: &str = "\
With --state it only reads the cluster. Without --kubeconfig it connects by the provider's KUBE_* variables.

Examples:
  tofu state pull | terraform-provider-gpufleet drift --state - --kubeconfig ~/.kube/config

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
    #[arg(value_name = "PLAN.json", required_unless_present = "state")]
    #[arg(conflicts_with_all = ["StateArguments", "ConnectionArguments"])]
    plan: Option<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The findings that make the exit code 2. All are reported either way
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    #[arg(default_value = "drift,unapplied,health")]
    fail_on: Vec<Category>,
    /// Say that the plan was made with -refresh-only, which OpenTofu and Terraform 1.5 do not record
    #[arg(long, conflicts_with = "state")]
    refresh_only: bool,
    #[command(flatten, next_help_heading = "From a state, in place of a plan")]
    state: StateArguments,
    #[command(flatten)]
    connection: ConnectionArguments,
}

#[derive(Args)]
struct StateArguments {
    /// A state file or the output of `state pull`, or - for standard input
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Check only the resources of this provider block, such as gpufleet or gpufleet.ALIAS. May be repeated
    #[arg(long = "provider", value_name = "BLOCK")]
    providers: Vec<String>,
    /// One of the `managers` in the provider block's ignore_drift. May be repeated
    #[arg(long = "ignore-manager", value_name = "NAME")]
    ignored_managers: Vec<String>,
    /// One of the `fields` in the provider block's ignore_drift. May be repeated
    #[arg(long = "ignore-field", value_name = "FIELD")]
    ignored_fields: Vec<String>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let report = match &arguments.plan {
        Some(plan) => report_on_plan(plan, arguments.refresh_only)?,
        None => {
            ensure!(
                arguments.fail_on.iter().any(|&category| category != Category::Unapplied),
                "a state does not show what is unapplied. Give a plan, or add drift or health to --fail-on"
            );
            report_on_state(arguments.state, arguments.connection).await?
        }
    };
    print(&arguments.format.render(&report, &arguments.fail_on)?)
        .context("cannot write the report")?;
    if let Some(gap) = report.gaps.first() {
        bail!("the plan is incomplete. {gap}");
    }
    let fails = arguments.fail_on.iter().any(|&category| report.count(category) > 0);
    Ok(if fails { EXIT_FINDING.into() } else { ExitCode::SUCCESS })
}

fn report_on_plan(path: &Path, is_refresh_only: bool) -> anyhow::Result<Report> {
    let input = Input::read(path, &input::PLAN)?;
    Report::of_plan(&input.plan()?, is_refresh_only).map_err(|flaw| input.mistake(flaw))
}

async fn report_on_state(
    arguments: StateArguments,
    connection: ConnectionArguments,
) -> anyhow::Result<Report> {
    let StateArguments { state, providers, ignored_managers, ignored_fields } = arguments;
    let (managers, fields) =
        (ignored_managers.into_iter().collect(), ignored_fields.into_iter().collect());
    let run = connection.options().run_ignoring(managers, fields)?;
    let input = Input::read(&state.context("give a plan, or --state")?, &input::STATE)?;
    let state = input.state()?;
    let entries =
        state.entries().ok_or_else(|| input.mistake("has a resource with no provider"))?;
    Ok(Report::of_state(Refresh::of(&entries, &providers, &run).await?))
}
