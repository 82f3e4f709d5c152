//! Running the subcommand, and reading what it says.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use gpufleet_suite::{Stack, provider_executable};
use serde_json::{Value, json};

use crate::sandbox;

/// What `show -json` printed.
pub struct PlanJson(pub String);

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(provider_executable());
    command.arg("drift").args(args).env_clear().stdin(Stdio::null());
    command
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn piped(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    run(command.stdin(file))
}

/// Runs it on a plan from standard input.
pub fn drift(input: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    piped(command(options).arg("-"), input)
}

/// Runs it on the stack's state file, against the shared cluster.
pub fn from_state(stack: &Stack, options: &[&str]) -> Outcome {
    let (state, kubeconfig) = (stack.dir().join("terraform.tfstate"), sandbox().kubeconfig_path());
    run(command(options).arg("--state").arg(state).arg("--kubeconfig").arg(kubeconfig))
}

/// What the JSON reports on a state and on a plan must agree in: all but what apply would do.
pub fn comparable(outcome: &Outcome) -> Value {
    let mut report = outcome.json();
    let findings = report["findings"].as_array_mut().unwrap();
    findings.retain(|finding| finding["category"] != "unapplied");
    findings.iter_mut().for_each(|finding| finding["action"] = Value::Null);
    report["counts"]["unapplied"].take();
    let shared = ["findings", "counts", "resources", "accepted", "accepted_changes", "fleet"];
    shared
        .into_iter()
        .map(|name| (name, report[name].take()))
        .chain([("code", json!(outcome.code))])
        .collect()
}

impl PlanJson {
    #[track_caller]
    pub fn of(stack: &Stack, options: &[&str]) -> Self {
        stack.run(&[&["plan", "-no-color", "-out=tfplan"], options].concat()).assert_success();
        Self::saved(stack)
    }

    /// The CLIs save a plan even when planning fails.
    #[track_caller]
    pub fn of_failure(stack: &Stack) -> Self {
        stack.run(&["plan", "-json", "-out=tfplan"]).assert_failure();
        Self::saved(stack)
    }

    #[track_caller]
    fn saved(stack: &Stack) -> Self {
        let json = stack.run(&["show", "-json", "tfplan"]).assert_success().stdout;
        std::fs::remove_file(stack.dir().join("tfplan")).unwrap();
        Self(json)
    }

    pub fn report(&self, options: &[&str]) -> Outcome {
        drift(&self.0, options)
    }

    pub fn json(&self) -> Value {
        self.report(&["--format", "json"]).json()
    }
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_says(&self, fragment: &str) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(fragment), "expected {fragment:?} in\n{all}");
        self
    }

    /// Asserts all the lines under a heading of the text format, whatever their spacing, but for those that
    /// say how to accept a finding.
    #[track_caller]
    pub fn assert_section(&self, title: &str, expected: &[&str]) -> &Self {
        let lines = self.stdout.lines().skip_while(|line| !line.starts_with(&format!("{title}  ")));
        let lines: Vec<_> = lines
            .skip(1)
            .take_while(|line| !line.is_empty())
            .filter(|line| !line.contains("To keep it, add:"))
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        assert_eq!(lines, expected, "under {title} in\n{}", self.stdout);
        self
    }
}
