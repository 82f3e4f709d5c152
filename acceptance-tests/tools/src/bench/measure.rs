//! The cost of one run of the CLI. The provider's share is read from Linux's /proc.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gpufleet_sandbox::Proxy;
use gpufleet_suite::Stack;

const SAMPLE_EVERY: Duration = Duration::from_millis(25);

/// The unit of the CPU times in /proc.
const TICK: Duration = Duration::from_millis(10);

pub struct Measure {
    pub elapsed: Duration,
    /// Counted by the proxy, so not for a direct run.
    pub requests: Option<usize>,
    /// Of all the provider's processes together.
    pub provider_cpu: Duration,
    /// Of the largest of them.
    provider_peak_kibibytes: u32,
}

#[derive(Clone, Copy)]
struct Sample {
    ticks: u32,
    peak_kibibytes: u32,
}

impl Measure {
    pub fn of(stack: &Stack, command: &[&str], route: Option<&Proxy>) -> Result<Self> {
        route.map(Proxy::take_requests);
        let (started, running) = (Instant::now(), stack.spawn(&[command, &["-no-color"]].concat()));
        let (cli, has_ended, mut providers) =
            (running.id(), AtomicBool::new(false), BTreeMap::new());
        let (run, elapsed) = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !has_ended.load(Ordering::Relaxed) {
                    providers.extend(
                        children(cli)
                            .into_iter()
                            .filter_map(|child| Some((child.clone(), sample(&child)?))),
                    );
                    std::thread::sleep(SAMPLE_EVERY);
                }
            });
            let ended = (running.wait_without_limit(), started.elapsed());
            has_ended.store(true, Ordering::Relaxed);
            ended
        });
        run.assert_success();
        ensure!(
            !providers.is_empty(),
            "the provider's process was not found in /proc: the benchmark needs Linux"
        );
        let peak = providers.values().map(|sample| sample.peak_kibibytes).max().unwrap_or_default();
        Ok(Self {
            elapsed,
            requests: route.map(|proxy| proxy.take_requests().len()),
            provider_cpu: TICK * providers.values().map(|sample| sample.ticks).sum(),
            provider_peak_kibibytes: peak,
        })
    }

    /// The median of each figure by itself.
    pub fn median(runs: &[Self]) -> Self {
        Self {
            elapsed: middle(runs, |run| run.elapsed),
            requests: middle(runs, |run| run.requests),
            provider_cpu: middle(runs, |run| run.provider_cpu),
            provider_peak_kibibytes: middle(runs, |run| run.provider_peak_kibibytes),
        }
    }

    pub fn provider_peak_megabytes(&self) -> f64 {
        f64::from(self.provider_peak_kibibytes) * 1024.0 / 1e6
    }
}

fn middle<T: Ord + Default>(runs: &[Measure], figure: impl Fn(&Measure) -> T) -> T {
    let mut figures: Vec<_> = runs.iter().map(figure).collect();
    figures.sort();
    figures.into_iter().nth(runs.len() / 2).unwrap_or_default()
}

fn children(process: u32) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<Vec<_>>().join(" ").split_whitespace().map(str::to_owned).collect()
}

fn sample(process: &str) -> Option<Sample> {
    let (stat, status) = (
        fs::read_to_string(format!("/proc/{process}/stat")).ok()?,
        fs::read_to_string(format!("/proc/{process}/status")).ok()?,
    );
    // Between fork and exec, a child is still a copy of the CLI.
    let fields = stat.split_once("(terraform-provi) ")?.1.split(' ');
    let user_and_system = fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u32>().ok());
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(Sample {
        ticks: user_and_system.sum(),
        peak_kibibytes: peak.trim().trim_end_matches(" kB").parse().ok()?,
    })
}
