//! The vendors' own Python clients, as witnesses of the fakes.

use std::process::Command;

use gpufleet_sandbox::tool;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Running, repository_root};

/// Runs `acceptance-tests/witnesses/CLIENT_witness.py` with the packages that `CLIENT.txt` beside it pins.
///
/// The script inherits nothing from the environment, so it can find no real credential and no proxy.
pub struct Witness {
    client: &'static str,
    home: TempDir,
    env: Vec<(String, String)>,
}

impl Witness {
    pub fn new(client: &'static str) -> Self {
        Self { client, home: TempDir::with_prefix("gpufleet-witness-").unwrap(), env: Vec::new() }
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Runs the script, and returns the JSON on the last line that it prints.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Value {
        let client = self.client;
        let python =
            tool(&format!("witness-{client}"), "python").unwrap_or_else(|error| panic!("{error}"));
        let script =
            repository_root().join(format!("acceptance-tests/witnesses/{client}_witness.py"));
        let mut process = Command::new(python);
        process.arg("-I").arg(script).args(args).current_dir(self.home.path());
        process.env_clear().env("HOME", self.home.path()).envs(self.env.clone());

        let command = format!("{client}_witness.py {}", args.join(" "));
        let run = Running::start(process, command, false).wait().assert_success();
        serde_json::from_str(run.stdout.lines().last().unwrap_or_default())
            .unwrap_or_else(|error| panic!("the last line is not JSON: {error}\n{run}"))
    }
}
