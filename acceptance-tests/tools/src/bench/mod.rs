//! The benchmark: the same tenants under this provider and under hashicorp/kubernetes, in one run.

mod measure;
mod report;
mod tenants;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpufleet_sandbox::{Answer, Proxy, Request, Sandbox, Scheduler, eventually};
use measure::Measure;
use tenants::{Subject, Tenants};

const LATENCY: Duration = Duration::from_millis(50);

/// A plan is short enough for noise to matter, so the median of several counts.
const OUR_PLANS: usize = 5;

/// The number of tenants at which the targets are set.
const JUDGED: usize = 200;

#[derive(clap::Args)]
pub struct Options {
    /// The numbers of tenants for both providers. The targets are judged at 200.
    #[arg(long, value_delimiter = ',', default_value = "20,200")]
    tenants: Vec<usize>,
    /// The number of tenants that gpufleet alone plans, after applying them in pieces; 0 for none.
    #[arg(long, default_value_t = 2000)]
    large: usize,
    /// Leave out hashicorp/kubernetes.
    #[arg(long)]
    alone: bool,
    /// Measure only what the targets need, in half the time: 200 tenants, and no destroy.
    #[arg(long, conflicts_with = "tenants")]
    targets: bool,
}

/// One stack's figures, by one route.
struct Row {
    subject: Subject,
    tenants: usize,
    is_delayed: bool,
    /// How many tenants of another stack are in the cluster.
    neighbours: usize,
    apply: Option<Measure>,
    plan: Measure,
    destroy: Option<Measure>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let subjects =
        if options.alone { &[Subject::Gpufleet][..] } else { &[Subject::Gpufleet, Subject::Peer] };
    let sandbox = Sandbox::try_start(&[Scheduler::Volcano])?;
    sandbox.add_example_fleet();
    let proxy = sandbox.proxy();
    proxy.set_latency(LATENCY);

    let stop = time_to_stop(&sandbox)?;
    let mut rows = Vec::new();
    let mut record = |row: Row| {
        eprintln!("{}", report::line(&row));
        rows.push(row);
    };
    if options.targets {
        // Ours last, so that the peer's objects are in our way and not the reverse.
        for subject in subjects.iter().rev() {
            let tenants = Tenants::new(*subject, JUDGED, &sandbox);
            record(applied(&tenants, None)?);
            if *subject == Subject::Gpufleet {
                record(planned(&tenants, Some(&proxy))?);
            }
        }
    }
    for count in options.tenants.iter().filter(|_| !options.targets) {
        for subject in subjects {
            for route in [None, Some(&proxy)] {
                record(whole_life(&Tenants::new(*subject, *count, &sandbox), route)?);
            }
        }
    }
    if options.large > 0 {
        let large = Tenants::applied_in_pieces(options.large, &sandbox)?;
        let small = Tenants::applied_in_pieces(1, &sandbox)?;
        for (tenants, neighbours) in [(&large, 0), (&small, options.large)] {
            for route in [None, Some(&proxy)] {
                record(Row { neighbours, ..planned(tenants, route)? });
            }
        }
    }
    Ok(report::print(&rows, stop, options))
}

/// From Ctrl-C to the end of the CLI, at the worst moment: in an apply whose writes get no answer.
fn time_to_stop(sandbox: &Sandbox) -> Result<Duration> {
    let (tenants, proxy) = (Tenants::new(Subject::Gpufleet, 10, sandbox), sandbox.proxy());
    proxy.intercept(|it| if it.is_write() { Answer::ForwardThenHang } else { Answer::Forward });
    let applying = tenants.spawn_apply(&proxy);
    eventually("a write hangs", || proxy.take_requests().iter().any(Request::is_write));
    let started = Instant::now();
    applying.interrupt();
    let elapsed = started.elapsed();
    tenants.measure(&["destroy", "-auto-approve"], None)?;
    Ok(elapsed)
}

fn whole_life(tenants: &Tenants, route: Option<&Proxy>) -> Result<Row> {
    let row = applied(tenants, route)?;
    Ok(Row { destroy: Some(tenants.measure(&["destroy", "-auto-approve"], route)?), ..row })
}

fn applied(tenants: &Tenants, route: Option<&Proxy>) -> Result<Row> {
    let apply = tenants.measure(&["apply", "-auto-approve"], route)?;
    Ok(Row { apply: Some(apply), ..planned(tenants, route)? })
}

fn planned(tenants: &Tenants, route: Option<&Proxy>) -> Result<Row> {
    let repeats = match tenants.subject {
        Subject::Gpufleet if tenants.count <= JUDGED => OUR_PLANS,
        _ => 1,
    };
    // Any exit code but 0 fails the run, so this is a plan with no changes.
    let plans = (0..repeats).map(|_| tenants.measure(&["plan", "-detailed-exitcode"], route));
    let mut plans = plans.collect::<Result<Vec<_>>>()?;
    plans.sort_by_key(|plan| plan.elapsed);
    Ok(Row {
        subject: tenants.subject,
        tenants: tenants.count,
        is_delayed: route.is_some(),
        neighbours: 0,
        apply: None,
        plan: plans.swap_remove(repeats / 2),
        destroy: None,
    })
}
