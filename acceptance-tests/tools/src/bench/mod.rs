//! The benchmark. Each target is a count, or a ratio between programs that take turns within one run.

mod copies;
mod crowd;
mod large_plan;
mod measure;
mod table;
mod tenants;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpufleet_sandbox::{Answer, Request, eventually};
use measure::{Measure, Run, in_turn};
use table::{Bound, Table};
use tenants::{Route, Site, Subject, Tenants};

/// The sizes at which the targets are set.
const JUDGED: Sizes = Sizes { tenants: 200, large: 2000, nodes: 1000, pods: 5000, plan_mib: 200 };

#[derive(clap::Args)]
pub struct Options {
    /// A release build of 0.1.0, whose plan the present one is held to.
    #[arg(long, value_name = "EXECUTABLE")]
    previous: PathBuf,
    /// Measure only these parts.
    #[arg(long, value_delimiter = ',', default_value = "tenants,status,large-plan,stop")]
    only: Vec<Part>,
    /// Leave out hashicorp/kubernetes.
    #[arg(long)]
    alone: bool,
    /// Also time the destroy of the tenants, which takes six minutes more.
    #[arg(long)]
    destroy: bool,
    #[command(flatten, next_help_heading = "Sizes. The targets are judged only at the defaults")]
    sizes: Sizes,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Apply, plan and `drift --state`
    Tenants,
    /// `status` beside kubectl
    Status,
    /// The memory of `drift` on a large plan
    LargePlan,
    /// The time that Ctrl-C takes
    Stop,
}

#[derive(Clone, Copy, PartialEq, clap::Args)]
struct Sizes {
    /// The tenants of each provider.
    #[arg(long, default_value_t = JUDGED.tenants, value_parser = clap::value_parser!(u32).range(1..))]
    tenants: u32,
    /// The tenants of the large stack.
    #[arg(long, default_value_t = JUDGED.large, value_parser = clap::value_parser!(u32).range(1..))]
    large: u32,
    /// The nodes that `status` reads.
    #[arg(long, default_value_t = JUDGED.nodes, value_parser = clap::value_parser!(u32).range(1..))]
    nodes: u32,
    /// The pods that `status` reads.
    #[arg(long, default_value_t = JUDGED.pods)]
    pods: u32,
    /// The size of the large plan, in MiB.
    #[arg(long, default_value_t = JUDGED.plan_mib)]
    plan_mib: u32,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let previous = Subject::Previous(options.previous.canonicalize()?);
    let mut table = Table::new(options.sizes == JUDGED);
    for part in &options.only {
        match part {
            Part::Tenants => tenants(options, previous.clone(), &mut table)?,
            Part::Status => status(options.sizes, &mut table)?,
            Part::LargePlan => large_plan(options.sizes, &mut table)?,
            Part::Stop => stop(&mut table)?,
        }
    }
    Ok(table.print())
}

/// Each stack has a cluster of its own, or ours would list the others' objects too.
fn tenants(options: &Options, previous: Subject, table: &mut Table) -> Result<()> {
    let Sizes { tenants: count, large: many, .. } = options.sizes;
    let growth = f64::from(many) / f64::from(count);

    let ours = Tenants::new(Subject::Gpufleet, count, &Site::start()?);
    let apply = ours.cli(&["apply", "-auto-approve"], Route::Direct)?;
    table.figure(format!("Apply of {count} tenants"), &apply);
    let peer =
        (!options.alone).then(|| anyhow::Ok(Tenants::new(Subject::Peer, count, &Site::start()?)));
    let peer = peer.transpose()?;
    if let Some(peer) = &peer {
        let theirs = peer.cli(&["apply", "-auto-approve"], Route::Direct)?;
        table.figure("The same with hashicorp/kubernetes", &theirs);
        table.target(
            "Apply, times faster than hashicorp/kubernetes",
            theirs.over(&apply),
            Bound::AtLeast(4.0),
        );
    }
    let previous = Tenants::copied(previous, count, &Site::start()?)?;
    let large_site = Site::start()?;
    let large = Tenants::copied(Subject::Gpufleet, many, &large_site)?;

    let peers_plan = || peer.as_ref().map_or(Ok(Measure::default()), |it| it.plan(Route::Direct));
    let [plan, delayed, old_plan, peers_plan, drift, large_drift] = in_turn([
        (2, &|| ours.plan(Route::Direct)),
        (2, &|| ours.plan(Route::Delayed)),
        (2, &|| previous.plan(Route::Direct)),
        (1, &peers_plan),
        (3, &|| ours.drift(Route::Direct)),
        (1, &|| large.drift(Route::Direct)),
    ])?;

    table.figure(format!("No-change plan of {count} tenants"), &plan);
    table.figure("The same with 0.1.0", &old_plan);
    if peer.is_some() {
        table.figure("The same with hashicorp/kubernetes", &peers_plan);
        table.target(
            "Plan, times faster than hashicorp/kubernetes",
            peers_plan.over(&plan),
            Bound::None,
        );
    }
    table.target("Plan, times the time of 0.1.0", plan.over(&old_plan), Bound::AtMost(1.3));
    table.target("Plan, requests", delayed.requests as f64, Bound::AtMost(30.0));
    let added = delayed.elapsed.as_secs_f64() - plan.elapsed.as_secs_f64();
    table.target("Plan, seconds that 50 ms on each request add", added, Bound::AtMost(1.0));
    let peak = apply.megabytes().max(plan.megabytes());
    table.target("Apply and plan, peak memory in MB", peak, Bound::AtMost(50.0));

    let large_plan = large.plan(Route::Direct)?;
    table.figure(format!("No-change plan of {many} tenants"), &large_plan);
    let memory = large_plan.megabytes() / plan.megabytes();
    table.target(format!("Plan, times the memory at {count}"), memory, Bound::AtMost(growth));
    let one = Tenants::copied(Subject::Gpufleet, 1, &large_site)?.plan(Route::Delayed)?;
    table.target(
        format!("Plan of one tenant among {many}, requests"),
        one.requests as f64,
        Bound::AtMost(15.0),
    );

    table.figure(format!("`drift --state` of {count} tenants"), &drift);
    table.figure(format!("`drift --state` of {many} tenants"), &large_drift);
    if peer.is_some() {
        let what = "`drift --state`, times faster than hashicorp/kubernetes' plan";
        table.target(what, peers_plan.over(&drift), Bound::AtLeast(100.0));
    }
    let requests = ours.drift(Route::Delayed)?.requests;
    table.target("`drift --state`, requests", requests as f64, Bound::AtMost(30.0));
    let what = format!("`drift --state` of {many}, times the time of {count}");
    table.target(what, large_drift.over(&drift), Bound::AtMost(growth * 12.0 / 10.0));

    let stacks = [("gpufleet", Some(&ours)), ("hashicorp/kubernetes", peer.as_ref())];
    for (name, stack) in stacks.into_iter().filter(|_| options.destroy) {
        let Some(stack) = stack else { continue };
        let destroy = stack.cli(&["destroy", "-auto-approve"], Route::Direct)?;
        table.figure(format!("Destroy of {count} tenants with {name}"), &destroy);
    }
    Ok(())
}

fn status(Sizes { nodes, pods, .. }: Sizes, table: &mut Table) -> Result<()> {
    let sandbox = crowd::start(nodes, pods)?;
    let runs: [Run<'_>; 2] = [(2, &|| crowd::status(&sandbox)), (2, &|| crowd::kubectl(&sandbox))];
    let [status, kubectl] = in_turn(runs)?;
    table.figure(format!("`status` of {nodes} nodes and {pods} pods"), &status);
    table.figure("`kubectl get nodes,pods -A -o json`", &kubectl);
    table.target("`status`, times the time of kubectl", status.over(&kubectl), Bound::AtMost(1.0));
    table.target("`status`, peak memory in MB", status.megabytes(), Bound::AtMost(100.0));
    Ok(())
}

fn large_plan(Sizes { plan_mib, .. }: Sizes, table: &mut Table) -> Result<()> {
    let tenant = Tenants::copied(Subject::Gpufleet, 1, &Site::start()?)?;
    let (drift, bytes) = large_plan::measure(&tenant, plan_mib)?;
    table.figure(format!("`drift` on a plan of {plan_mib} MiB"), &drift);
    let memory = drift.megabytes() * 1e6 / bytes as f64;
    table.target("`drift`, peak memory over the plan's size", memory, Bound::AtMost(2.0));
    Ok(())
}

/// From Ctrl-C to the end of the CLI, at the worst moment: in an apply whose writes get no answer.
fn stop(table: &mut Table) -> Result<()> {
    let site = Site::start()?;
    site.proxy.set_latency(Duration::ZERO);
    site.proxy
        .intercept(|it| if it.is_write() { Answer::ForwardThenHang } else { Answer::Forward });
    let tenants = Tenants::new(Subject::Gpufleet, 10, &site);
    let applying = tenants.spawn_apply();
    eventually("a write hangs", || site.proxy.take_requests().iter().any(Request::is_write));
    let started = Instant::now();
    applying.interrupt();
    let what = "Seconds from Ctrl-C to the end, while writes hang";
    table.target(what, started.elapsed().as_secs_f64(), Bound::AtMost(2.0));
    Ok(())
}
