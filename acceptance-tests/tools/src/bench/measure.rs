//! The cost of one run of the CLI. The provider's share is read from Linux's /proc.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gpufleet_sandbox::Proxy;
use gpufleet_suite::Stack;

const SAMPLE_EVERY: Duration = Duration::from_millis(25);

/// The unit of the CPU times in /proc.
const TICK: Duration = Duration::from_millis(10);

/// Positions in /proc/PID/stat, counted from after the process's name.
const OWN_TIMES: usize = 11;
const ENDED_CHILDRENS_TIMES: usize = 13;

pub struct Measure {
    pub elapsed: Duration,
    /// Counted by the proxy, so not for a direct run.
    pub requests: Option<usize>,
    /// Of all the provider's processes together.
    pub provider_cpu: Duration,
    /// Of the largest of them.
    provider_peak_kibibytes: u32,
}

/// What the CLI's providers have used so far.
#[derive(Clone, Copy, Default)]
struct Sample {
    ticks: u32,
    peak_kibibytes: u32,
}

impl Measure {
    pub fn of(stack: &Stack, command: &[&str], route: Option<&Proxy>) -> Result<Self> {
        route.map(Proxy::take_requests);
        let (started, running) = (Instant::now(), stack.spawn(&[command, &["-no-color"]].concat()));
        let (cli, has_ended, mut used) = (running.id(), AtomicBool::new(false), Sample::default());
        let (run, elapsed) = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !has_ended.load(Ordering::Relaxed) {
                    let now = Sample::of_providers(cli);
                    used.ticks = used.ticks.max(now.ticks);
                    used.peak_kibibytes = used.peak_kibibytes.max(now.peak_kibibytes);
                    std::thread::sleep(SAMPLE_EVERY);
                }
            });
            let ended = (running.wait_without_limit(), started.elapsed());
            has_ended.store(true, Ordering::Relaxed);
            ended
        });
        run.assert_success();
        ensure!(
            used.peak_kibibytes > 0,
            "the provider's process was not found in /proc: the benchmark needs Linux"
        );
        Ok(Self {
            elapsed,
            requests: route.map(|proxy| proxy.take_requests().len()),
            provider_cpu: TICK * used.ticks,
            provider_peak_kibibytes: used.peak_kibibytes,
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

impl Sample {
    /// The CLI's own count covers the providers that have ended, even those that came and went between two samples.
    /// It is read first, so that none counts twice.
    fn of_providers(cli: u32) -> Self {
        let stat = fs::read_to_string(format!("/proc/{cli}/stat")).unwrap_or_default();
        let ended = Self { ticks: ticks(&stat, ENDED_CHILDRENS_TIMES), peak_kibibytes: 0 };
        children(cli).iter().filter_map(|child| Self::of_provider(child)).fold(ended, |all, one| {
            Self {
                ticks: all.ticks + one.ticks,
                peak_kibibytes: all.peak_kibibytes.max(one.peak_kibibytes),
            }
        })
    }

    fn of_provider(process: &str) -> Option<Self> {
        let read = |file| fs::read_to_string(format!("/proc/{process}/{file}")).ok();
        // Between fork and exec, a child is still a copy of the CLI.
        let stat = read("stat").filter(|stat| stat.contains("(terraform-provi) "))?;
        let status = read("status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(Self {
            ticks: ticks(&stat, OWN_TIMES),
            peak_kibibytes: peak.trim().trim_end_matches(" kB").parse().ok()?,
        })
    }
}

/// The sum of a user time and the system time that follows it.
fn ticks(stat: &str, position: usize) -> u32 {
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    fields.skip(position).take(2).filter_map(|ticks| ticks.parse::<u32>().ok()).sum()
}
