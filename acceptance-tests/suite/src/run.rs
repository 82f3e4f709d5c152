//! One process of a CLI.

use std::fmt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{Diagnostic, Diagnostics, files};

/// Only there to turn a hang into a failure with output.
const TIMEOUT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(10);

/// A finished run. `Display` gives its whole output in readable form.
#[derive(Clone, Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Run {
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(self.code == Some(0), "expected success\n{self}");
        self
    }

    /// Asserts that it failed with an error and no crash.
    #[track_caller]
    pub fn assert_failure(self) -> Diagnostics {
        assert!(self.code == Some(1), "expected an error\n{self}");
        let diagnostics = self.diagnostics();
        let crashed = diagnostics.iter().any(|it| it.summary == "Plugin did not respond");
        assert!(!crashed, "the provider crashed\n{self}");
        diagnostics
    }

    /// Standard output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("the output is not JSON: {error}\n{self}"))
    }

    /// The messages of one type (`planned_change`, `apply_start`, ...) from a run with `-json`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let messages =
            self.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["type"] == kind).collect()
    }

    /// The errors and warnings of a run with `-json`.
    pub fn diagnostics(&self) -> Diagnostics {
        let all = match serde_json::from_str::<Value>(&self.stdout)
            .map(|mut it| it["diagnostics"].take())
        {
            Ok(Value::Array(from_validate)) => from_validate,
            _ => self
                .events("diagnostic")
                .iter_mut()
                .map(|event| event["diagnostic"].take())
                .collect(),
        };
        Diagnostics::new(all.iter().map(Diagnostic::parse), self.to_string())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {} (exit code {:?})", self.command, self.code)?;
        for line in self.stdout.lines() {
            let event = serde_json::from_str::<Value>(line).unwrap_or_default();
            match event.get("diagnostic") {
                Some(diagnostic) => write!(f, "{}", Diagnostic::parse(diagnostic))?,
                None => writeln!(f, "{}", event["@message"].as_str().unwrap_or(line))?,
            }
        }
        f.write_str(&self.stderr)
    }
}

/// A run in progress. Dropping it kills it.
pub struct Running {
    child: Child,
    leads_group: bool,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    command: String,
}

impl Running {
    /// Without a process group of its own, a Ctrl-C that stops the tests stops the CLI too.
    pub(crate) fn start(mut process: Command, command: String, leads_group: bool) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        process
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        if leads_group {
            process.process_group(0);
        }
        let child =
            process.spawn().unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        Self { child, leads_group, stdout, stderr, command }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until standard output contains `fragment`.
    #[track_caller]
    pub fn wait_for_output(&mut self, fragment: &str) {
        self.wait_until(|it| it.has_ended() || files::read(it.stdout.path()).contains(fragment));
        let run = self.so_far();
        assert!(run.stdout.contains(fragment), "it ended without printing {fragment:?}\n{run}");
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        self.wait_until(Self::has_ended);
        self.so_far()
    }

    /// For a benchmark, whose runs are long and whose end must be seen at once.
    pub fn wait_without_limit(mut self) -> Run {
        self.child.wait().unwrap();
        self.so_far()
    }

    /// Sends SIGINT to the CLI and its providers, as Ctrl-C in a terminal does, and waits for the end.
    #[track_caller]
    pub fn interrupt(self) -> Run {
        self.end_with("INT")
    }

    /// Sends SIGKILL to the CLI and its providers.
    #[track_caller]
    pub fn kill(self) -> Run {
        self.end_with("KILL")
    }

    /// Sends SIGKILL to the providers alone, as when memory runs out, and waits for the CLI to give up.
    #[track_caller]
    pub fn kill_providers(self) -> Run {
        let children = Command::new("pgrep").args(["-P", &self.id().to_string()]).output().unwrap();
        let children = String::from_utf8_lossy(&children.stdout).into_owned();
        let killed = children.split_whitespace().filter(|child| signal("KILL", child)).count();
        assert!(killed > 0, "{} has no provider to kill", self.command);
        self.wait()
    }

    #[track_caller]
    fn end_with(mut self, signal: &str) -> Run {
        assert!(
            !self.has_ended() && self.signal(signal),
            "it ended before SIG{signal}\n{}",
            self.so_far()
        );
        self.wait()
    }

    fn signal(&self, name: &str) -> bool {
        signal(name, &format!("{}{}", if self.leads_group { "-" } else { "" }, self.id()))
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    fn wait_until(&mut self, done: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(
                start.elapsed() < TIMEOUT,
                "still waiting after {TIMEOUT:?}\n{}",
                self.so_far()
            );
            sleep(POLL);
        }
    }

    fn so_far(&mut self) -> Run {
        Run {
            code: self.child.try_wait().unwrap().and_then(|status| status.code()),
            stdout: files::read(self.stdout.path()),
            stderr: files::read(self.stderr.path()),
            command: self.command.clone(),
        }
    }
}

fn signal(name: &str, target: &str) -> bool {
    Command::new("sh")
        .args(["-c", r#"kill -s "$0" -- "$1""#, name, target])
        .status()
        .is_ok_and(|it| it.success())
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() && self.signal("KILL") {
            let _ = self.child.wait();
        }
    }
}
