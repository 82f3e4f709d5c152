//! The cost of one run of a program. Memory and CPU time are read from Linux's /proc.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gpufleet_suite::Stack;

const ROUNDS: usize = 3;

/// A CLI's providers take many files to find, and a program of our own only one.
const SAMPLE_PROVIDERS_EVERY: Duration = Duration::from_millis(25);
const SAMPLE_PROGRAM_EVERY: Duration = Duration::from_millis(5);

/// The unit of the CPU times in /proc.
const TICK: Duration = Duration::from_millis(10);

/// Positions in /proc/PID/stat, counted from after the process's name.
const OWN_TIMES: usize = 11;
const ENDED_CHILDRENS_TIMES: usize = 13;

#[derive(Default)]
pub struct Measure {
    pub elapsed: Duration,
    /// Those that went through the proxy.
    pub requests: usize,
    /// In a run of the CLI, of all the provider's processes together.
    pub provider_cpu: Option<Duration>,
    /// Of the program, or in a run of the CLI, of the provider's largest process.
    peak_kibibytes: u32,
}

/// How often to run something in each round, and how.
pub type Run<'a> = (usize, &'a dyn Fn() -> Result<Measure>);

/// What a process, or a CLI's providers, have used so far.
#[derive(Clone, Copy, Default)]
struct Sample {
    ticks: u32,
    peak_kibibytes: u32,
}

/// The medians of several kinds of run. They are interleaved, so that changes in the machine's speed affect all alike.
pub fn in_turn<const N: usize>(runs: [Run<'_>; N]) -> Result<[Measure; N]> {
    let mut measures = runs.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((times, run), so_far) in runs.iter().zip(&mut measures) {
            for _ in 0..*times {
                so_far.push(run()?);
            }
        }
    }
    Ok(measures.map(|measures| Measure::median(&measures)))
}

impl Measure {
    pub fn of_cli(stack: &Stack, command: &[&str]) -> Result<Self> {
        let (started, running) = (Instant::now(), stack.spawn(&[command, &["-no-color"]].concat()));
        let cli = running.id();
        let ((run, elapsed), used) = sampled(
            SAMPLE_PROVIDERS_EVERY,
            || Sample::of_providers(cli),
            || (running.wait_without_limit(), started.elapsed()),
        );
        run.assert_success();
        Ok(Self { provider_cpu: Some(TICK * used.ticks), ..Self::new(elapsed, used)? })
    }

    /// Fails unless the program's exit code is 0. What it prints goes to /dev/null.
    pub fn of_program(program: &mut Command) -> Result<Self> {
        let (started, mut child) = (Instant::now(), program.stdout(Stdio::null()).spawn()?);
        let process = child.id().to_string();
        let sample = || Sample::of_process(&process).unwrap_or_default();
        let ((status, elapsed), used) =
            sampled(SAMPLE_PROGRAM_EVERY, sample, || (child.wait(), started.elapsed()));
        let status = status?;
        ensure!(status.success(), "{program:?} ended with {status}");
        Self::new(elapsed, used)
    }

    fn new(elapsed: Duration, Sample { peak_kibibytes, .. }: Sample) -> Result<Self> {
        ensure!(
            peak_kibibytes > 0,
            "the process was not found in /proc: the benchmark needs Linux"
        );
        Ok(Self { elapsed, peak_kibibytes, ..Self::default() })
    }

    /// The median of each figure by itself.
    fn median(runs: &[Self]) -> Self {
        Self {
            elapsed: middle(runs, |run| run.elapsed),
            requests: middle(runs, |run| run.requests),
            provider_cpu: middle(runs, |run| run.provider_cpu),
            peak_kibibytes: middle(runs, |run| run.peak_kibibytes),
        }
    }

    pub fn megabytes(&self) -> f64 {
        f64::from(self.peak_kibibytes) * 1024.0 / 1e6
    }

    /// How many times as long it took as the other.
    pub fn over(&self, other: &Self) -> f64 {
        self.elapsed.div_duration_f64(other.elapsed)
    }
}

/// What `wait` returns, and the most that was used meanwhile.
fn sampled<T>(
    every: Duration,
    sample: impl Fn() -> Sample + Sync,
    wait: impl FnOnce() -> T,
) -> (T, Sample) {
    let (has_ended, mut used) = (AtomicBool::new(false), Sample::default());
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Ordering::Relaxed) {
                let now = sample();
                used.ticks = used.ticks.max(now.ticks);
                used.peak_kibibytes = used.peak_kibibytes.max(now.peak_kibibytes);
                std::thread::sleep(every);
            }
        });
        let outcome = wait();
        has_ended.store(true, Ordering::Relaxed);
        outcome
    });
    (outcome, used)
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
        // Between fork and exec, a child is still a copy of the CLI.
        let name = fs::read_to_string(format!("/proc/{process}/comm")).ok()?;
        Self::of_process(process).filter(|_| name.starts_with("terraform-provi"))
    }

    fn of_process(process: &str) -> Option<Self> {
        let read = |file| fs::read_to_string(format!("/proc/{process}/{file}")).ok();
        let (stat, status) = (read("stat")?, read("status")?);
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
