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

const ROUNDS: usize = 3;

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
}

/// One stack's figures, by one route.
struct Row {
    subject: Subject,
    tenants: usize,
    setting: Setting,
    is_delayed: bool,
    apply: Option<Measure>,
    plan: Measure,
    destroy: Option<Measure>,
}

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Alone,
    /// Planned [in turn](in_turn) with the other such rows.
    InTurn,
    /// In a cluster with so many tenants of another stack.
    Among(usize),
}

/// A stack, and the proxy that it goes through, if any.
type Route<'a> = (&'a Tenants, Option<&'a Proxy>);

/// A stack that is applied to a cluster of its own.
struct Apart {
    tenants: Tenants,
    proxy: Proxy,
    sandbox: Sandbox,
}

impl Apart {
    fn start(subject: Subject, count: usize) -> Result<Self> {
        let (sandbox, proxy) = start_cluster()?;
        Ok(Self { tenants: Tenants::applied_in_pieces(subject, count, &sandbox)?, proxy, sandbox })
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let subjects =
        if options.alone { &[Subject::Gpufleet][..] } else { &[Subject::Gpufleet, Subject::Peer] };
    let (sandbox, proxy) = start_cluster()?;
    let stop = time_to_stop(&sandbox)?;
    let mut rows = Vec::new();
    let mut record = |row: Row| {
        eprintln!("{}", report::line(&row));
        rows.push(row);
    };
    for count in &options.tenants {
        for subject in subjects {
            for proxy in [None, Some(&proxy)] {
                record(whole_life(&Tenants::new(*subject, *count, &sandbox), proxy)?);
            }
        }
    }

    // Each in a cluster of its own, or ours would list the others' objects too.
    let ours = Tenants::applied_in_pieces(Subject::Gpufleet, JUDGED, &sandbox)?;
    let peer = (!options.alone).then(|| Apart::start(Subject::Peer, JUDGED)).transpose()?;
    let large = (options.large > 0).then(|| Apart::start(Subject::Gpufleet, options.large));
    let large = large.transpose()?;
    let mut routes = vec![(&ours, None), (&ours, Some(&proxy))];
    routes.extend(peer.iter().chain(&large).map(|apart| (&apart.tenants, None)));
    in_turn(&routes)?.into_iter().for_each(&mut record);

    if let Some(Apart { tenants, proxy, sandbox }) = &large {
        record(planned(tenants, Some(proxy))?);
        let small = Tenants::applied_in_pieces(Subject::Gpufleet, 1, sandbox)?;
        for proxy in [None, Some(proxy)] {
            record(Row { setting: Setting::Among(tenants.count), ..planned(&small, proxy)? });
        }
    }
    Ok(report::print(&rows, stop, options))
}

/// A sandbox, and a slow way to it.
fn start_cluster() -> Result<(Sandbox, Proxy)> {
    let sandbox = Sandbox::try_start(&[Scheduler::Volcano])?;
    sandbox.add_example_fleet();
    let proxy = sandbox.proxy();
    proxy.set_latency(LATENCY);
    Ok((sandbox, proxy))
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

fn whole_life(tenants: &Tenants, proxy: Option<&Proxy>) -> Result<Row> {
    let apply = Some(tenants.measure(&["apply", "-auto-approve"], proxy)?);
    let row = planned(tenants, proxy)?;
    let destroy = Some(tenants.measure(&["destroy", "-auto-approve"], proxy)?);
    Ok(Row { apply, destroy, ..row })
}

fn planned(tenants: &Tenants, proxy: Option<&Proxy>) -> Result<Row> {
    Ok(row((tenants, proxy), Setting::Alone, &plans((tenants, proxy))?))
}

fn plans((tenants, proxy): Route<'_>) -> Result<Vec<Measure>> {
    let repeats = match tenants.subject {
        Subject::Gpufleet if tenants.count <= JUDGED => OUR_PLANS,
        _ => 1,
    };
    // Any exit code but 0 fails the run, so this is a plan with no changes.
    (0..repeats).map(|_| tenants.measure(&["plan", "-detailed-exitcode"], proxy)).collect()
}

/// Plans by each route in turn, round after round. A shared machine's speed wanders by more than these plans
/// may differ, and so they meet the same speeds.
fn in_turn(routes: &[Route<'_>]) -> Result<Vec<Row>> {
    let mut runs: Vec<_> = routes.iter().map(|route| (*route, Vec::new())).collect();
    for _ in 0..ROUNDS {
        for (route, so_far) in &mut runs {
            so_far.extend(plans(*route)?);
        }
    }
    Ok(runs.iter().map(|(route, plans)| row(*route, Setting::InTurn, plans)).collect())
}

fn row((tenants, proxy): Route<'_>, setting: Setting, plans: &[Measure]) -> Row {
    Row {
        subject: tenants.subject,
        tenants: tenants.count,
        setting,
        is_delayed: proxy.is_some(),
        apply: None,
        plan: Measure::median(plans),
        destroy: None,
    }
}
