use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::installation::{configure_cli, required_providers};
use crate::{Cli, Diagnostics, Plan, Run, Running, State, examples_dir, files};

const WORK: &str = "work";
const LOG: &str = "trace.log";
const APPLY: [&str; 3] = ["apply", "-json", "-auto-approve"];
const DESTROY: [&str; 3] = ["destroy", "-json", "-auto-approve"];

/// A configuration and its state in a temporary folder, driven by one CLI.
///
/// A method that takes `hcl` first replaces the resources under test with it. The CLI inherits
/// nothing from the environment but `PATH`.
pub struct Stack {
    cli: Cli,
    home: TempDir,
    /// The root module, relative to `home`.
    root_module: PathBuf,
    cli_config: PathBuf,
    env: BTreeMap<String, OsString>,
}

impl Stack {
    pub fn new(cli: Cli, provider_block: impl AsRef<str>) -> Self {
        let stack = Self::empty(cli, WORK.into());
        stack.write("versions.tf", required_providers());
        stack.set_provider(provider_block);
        stack
    }

    /// A copy of a complete stack under `examples/`. Pass `""` as `hcl` to run it as it is.
    pub fn from_example(cli: Cli, folder: &str) -> Self {
        let stack = Self::empty(cli, Path::new(WORK).join(folder));
        // All of them, since one may use another as a module.
        files::copy_configuration(&examples_dir(), &stack.home().join(WORK));
        assert!(stack.dir().is_dir(), "there is no examples/{folder}");
        stack
    }

    /// The same files and environment with an empty state.
    pub fn without_state(&self) -> Self {
        let stack =
            Self { env: self.env.clone(), ..Self::empty(self.cli, self.root_module.clone()) };
        files::copy_configuration(&self.home().join(WORK), &stack.home().join(WORK));
        stack
    }

    fn empty(cli: Cli, root_module: PathBuf) -> Self {
        let home = TempDir::with_prefix("gpufleet-stack-").unwrap();
        Self {
            cli,
            cli_config: configure_cli(home.path()),
            home,
            root_module,
            env: BTreeMap::new(),
        }
    }

    /// Adds a variable to the environment of every run.
    #[must_use]
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Turns on trace logs, for [`logs`](Self::logs).
    #[must_use]
    pub fn capture_logs(self) -> Self {
        let file = self.home().join(LOG);
        self.env("TF_LOG", "trace").env("TF_LOG_PATH", file)
    }

    /// What the CLI and the provider have logged in all runs so far.
    #[track_caller]
    pub fn logs(&self) -> String {
        files::read(&self.home().join(LOG))
    }

    pub fn cli(&self) -> Cli {
        self.cli
    }

    /// The folder that the CLI runs in.
    pub fn dir(&self) -> PathBuf {
        self.home().join(&self.root_module)
    }

    /// What the CLI and the provider see as `HOME`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes a file under [`dir`](Self::dir), and returns its path.
    pub fn write(&self, file: &str, text: impl AsRef<str>) -> PathBuf {
        let path = self.dir().join(file);
        files::write(&path, text.as_ref());
        path
    }

    pub fn set_provider(&self, provider_block: impl AsRef<str>) {
        self.write("provider.tf", provider_block);
    }

    /// Replaces the resources under test, and links the local modules that the root module calls.
    #[track_caller]
    pub fn configure(&self, hcl: impl AsRef<str>) {
        self.write("under_test.tf", hcl);
        let calls_modules = std::fs::read_dir(self.dir())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|it| it == "tf"))
            .any(|path| files::read(&path).contains("module \""));
        if calls_modules {
            self.run(&["get", "-no-color"]).assert_success();
        }
    }

    /// Asserts that `hcl` is valid, and returns its warnings.
    #[track_caller]
    pub fn validate(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.run_on(hcl, &["validate", "-json"]).assert_success().diagnostics()
    }

    #[track_caller]
    pub fn validate_error(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.run_on(hcl, &["validate", "-json"]).assert_failure()
    }

    #[track_caller]
    pub fn plan(&self, hcl: impl AsRef<str>) -> Plan<'_> {
        self.configure(hcl);
        self.replan(&[])
    }

    /// Plans the configuration as last written, with options such as `-refresh-only` or `-destroy`.
    #[track_caller]
    pub fn replan(&self, options: &[&str]) -> Plan<'_> {
        Plan::make(self, options)
    }

    #[track_caller]
    pub fn plan_error(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.run_on(hcl, &["plan", "-json"]).assert_failure()
    }

    /// Applies, proves that the next plan is empty, and returns the apply's warnings.
    #[track_caller]
    pub fn apply(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.assert_converged(self.run_on(hcl, &APPLY))
    }

    /// Applies without looking at the next plan, for an apply that is meant to leave work undone.
    #[track_caller]
    pub fn apply_only(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.run_on(hcl, &APPLY).assert_success().diagnostics()
    }

    #[track_caller]
    pub fn apply_error(&self, hcl: impl AsRef<str>) -> Diagnostics {
        self.run_on(hcl, &APPLY).assert_failure()
    }

    /// Starts an apply that the test can interrupt or kill.
    #[track_caller]
    pub fn spawn_apply(&self, hcl: impl AsRef<str>) -> Running {
        self.configure(hcl);
        self.spawn(&APPLY)
    }

    /// Asserts that `plan -refresh-only -detailed-exitcode` answers 0.
    #[track_caller]
    pub fn assert_refresh_is_quiet(&self) {
        self.replan(&["-refresh-only"]).assert_empty();
    }

    /// Destroys everything, proves that the state is empty, and returns the warnings.
    #[track_caller]
    pub fn destroy(&self) -> Diagnostics {
        let run = self.run(&DESTROY).assert_success();
        let left = self.state().addresses();
        assert!(left.is_empty(), "{left:?} remain in the state\n{run}");
        run.diagnostics()
    }

    #[track_caller]
    pub fn destroy_error(&self) -> Diagnostics {
        self.run(&DESTROY).assert_failure()
    }

    pub fn state(&self) -> State {
        let text =
            std::fs::read_to_string(self.dir().join("terraform.tfstate")).unwrap_or_default();
        State {
            json: if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() },
        }
    }

    /// Short for [`State::get`].
    #[track_caller]
    pub fn get(&self, address: &str, pointer: &str) -> Value {
        self.state().get(address, pointer)
    }

    /// Short for [`State::output`].
    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        self.state().output(name)
    }

    /// Runs the CLI to its end, whatever its exit code.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.start(args, false).wait()
    }

    /// Starts the CLI in a process group of its own.
    pub fn spawn(&self, args: &[&str]) -> Running {
        self.start(args, true)
    }

    #[track_caller]
    pub(crate) fn assert_converged(&self, apply: Run) -> Diagnostics {
        let apply = apply.assert_success();
        let next = self.replan(&[]);
        assert!(next.is_empty(), "the plan after an apply is not empty\n{apply}{next}");
        apply.diagnostics()
    }

    #[track_caller]
    fn run_on(&self, hcl: impl AsRef<str>, args: &[&str]) -> Run {
        self.configure(hcl);
        self.run(args)
    }

    fn start(&self, args: &[&str], leads_group: bool) -> Running {
        let mut process = Command::new(self.cli.executable());
        process.args(args).current_dir(self.dir()).env_clear();
        process.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.home());
        process.env("TF_CLI_CONFIG_FILE", &self.cli_config);
        // A process this short gains nothing from collecting its garbage often.
        process.envs([
            ("CHECKPOINT_DISABLE", "1"),
            ("TF_IN_AUTOMATION", "1"),
            ("TF_INPUT", "0"),
            ("GOGC", "400"),
        ]);
        process.envs(&self.env);
        Running::start(process, format!("{} {}", self.cli, args.join(" ")), leads_group)
    }
}
