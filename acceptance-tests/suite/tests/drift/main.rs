//! The `drift` subcommand, on real plans and states from all three CLIs.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod additions;
mod agreement;
mod findings;
mod incomplete;
mod input;
mod jobs;
mod other_providers;
mod report;
mod state;

use std::sync::LazyLock;

use gpufleet_sandbox::{Sandbox, Scheduler, VOLCANO_QUEUES};
use gpufleet_suite::{Cli, Stack};

/// The cluster that the examples expect, which all of these tests share.
fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
        let sandbox = Sandbox::start(&[Scheduler::Volcano]);
        sandbox.add_example_fleet();
        sandbox
    });
    &SANDBOX
}

fn stack(cli: Cli) -> Stack {
    Stack::new(cli, sandbox().provider_block(""))
}

fn queue(name: &str) -> String {
    format!("{VOLCANO_QUEUES}/{name}")
}

/// Changes a queue as a person would.
fn kubectl_patch(queue: &str, patch: serde_json::Value) {
    let (kind, patch) = ("queues.scheduling.volcano.sh", patch.to_string());
    sandbox().kubectl(&["patch", kind, queue, "--type", "merge", "--patch", &patch]);
}

fn set_gpu_limit(queue: &str, gpus: &str) {
    kubectl_patch(
        queue,
        serde_json::json!({ "spec": { "capability": { "nvidia.com/gpu": gpus } } }),
    );
}
