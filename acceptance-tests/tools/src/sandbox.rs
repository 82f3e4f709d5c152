//! A sandbox for a person or a script to use.

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use gpufleet_sandbox::{Sandbox, Scheduler, tool};
use gpufleet_suite::{configure_cli, provider_executable};
use tokio::signal::unix::{SignalKind, signal};

use crate::vendors::Vendors;

pub fn run(command: &[String]) -> Result<ExitCode> {
    println!(
        "Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback..."
    );
    let sandbox = Sandbox::try_start_with_leader_worker_set(&[Scheduler::Volcano])?;
    sandbox.add_example_fleet();
    let vendors = Vendors::start();
    let mut environment = Environment::of(&sandbox)?;
    environment
        .set
        .extend(vendors.environment().into_iter().map(|(name, value)| (name, value.into())));

    // From here on Ctrl-C does not end this process, so a command can stop cleanly while the cluster is still up.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let code = match command.split_first() {
        Some((program, args)) => environment.run(program, args)?,
        None => {
            println!(
                "\nThe sandbox is running, with Volcano, two 8-GPU H100 nodes and an A10 node."
            );
            println!("Its kubeconfig is {}\n", sandbox.kubeconfig_path().display());
            println!(
                "To use it, paste this into another terminal:\n\n{}",
                environment.shell_lines()
            );
            println!(
                "Then try `kubectl get nodes`, or `tofu apply` in a copy of examples/quick-start. Skip `tofu init`."
            );
            println!("Ctrl-C stops the sandbox and removes all that it holds.");
            runtime.block_on(interrupts.recv());
            ExitCode::SUCCESS
        }
    };
    drop(sandbox);
    println!("\nThe sandbox has stopped, and its files are removed.");
    Ok(code)
}

/// What points `tofu`, `kubectl` and the provider at the sandbox, and at nothing else.
struct Environment {
    unset: Vec<String>,
    set: Vec<(&'static str, OsString)>,
    /// Goes before `PATH`.
    path: OsString,
}

impl Environment {
    fn of(sandbox: &Sandbox) -> Result<Self> {
        let programs =
            [tool("tofu", "tofu")?, tool("cluster", "kubectl")?, provider_executable().to_owned()];
        let redirects = |name: &String| {
            ["KUBE_", "TF_CLI_ARGS", "TF_DATA_DIR", "TF_REATTACH_", "TF_WORKSPACE"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        let no_proxy = ["NO_PROXY", "no_proxy"].into_iter().find_map(|name| env::var(name).ok());
        Ok(Self {
            unset: env::vars_os()
                .filter_map(|(name, _)| name.into_string().ok())
                .filter(redirects)
                .collect(),
            set: vec![
                ("KUBECONFIG", sandbox.kubeconfig_path().into()),
                ("KUBE_CONFIG_PATH", sandbox.kubeconfig_path().into()),
                ("TF_CLI_CONFIG_FILE", configure_cli(sandbox.dir()).into()),
                (
                    "NO_PROXY",
                    no_proxy
                        .map_or("127.0.0.1".into(), |others| format!("127.0.0.1,{others}"))
                        .into(),
                ),
            ],
            path: env::join_paths(programs.iter().filter_map(|program| program.parent()))?,
        })
    }

    fn shell_lines(&self) -> String {
        let quote =
            |value: &OsString| format!("'{}'", value.to_string_lossy().replace('\'', r"'\''"));
        let unset = self.unset.iter().map(|name| format!("  unset {name}\n"));
        let set =
            self.set.iter().map(|(name, value)| format!("  export {name}={}\n", quote(value)));
        unset
            .chain(set)
            .chain([format!("  export PATH={}:\"$PATH\"\n", quote(&self.path))])
            .collect()
    }

    fn run(self, program: &str, args: &[String]) -> Result<ExitCode> {
        let mut command = Command::new(program);
        for name in &self.unset {
            command.env_remove(name);
        }
        let path = [self.path, env::var_os("PATH").unwrap_or_default()].join(":".as_ref());
        let status = command.args(args).envs(self.set).env("PATH", path).status();
        let code = status.with_context(|| format!("cannot run {program}"))?.code();
        Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    }
}
