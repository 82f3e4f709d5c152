//! The Kubernetes resources, through the real CLIs against a real API server.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod adoption;
mod apply_role;
mod cluster;
mod connection;
mod function;
mod node_group;
mod ownership;
mod project;
mod proxies;
mod quick_start;
mod quota;
mod removals;
mod schedulers;

use std::sync::LazyLock;

use gpufleet_sandbox::{Sandbox, Scheduler};
use gpufleet_suite::{Cli, Stack, unique};
use serde_json::json;

/// An OpenTofu stack on the shared sandbox.
fn stack(scheduler: &str) -> Stack {
    Stack::new(Cli::Tofu, Sandbox::shared().provider_block(&format!("scheduler = {scheduler:?}")))
}

/// The sandbox that the tests of multi-node functions share. It has every scheduler, and no node but a test's own.
fn with_leader_worker_set() -> &'static Sandbox {
    static SHARED: LazyLock<Sandbox> = LazyLock::new(|| {
        Sandbox::with_leader_worker_set(&[Scheduler::Volcano, Scheduler::Kai, Scheduler::Kueue])
    });
    &SHARED
}

/// Makes a namespace by hand, and returns its name.
fn namespace(sandbox: &Sandbox, prefix: &str) -> String {
    let name = unique(prefix);
    sandbox.create("/api/v1/namespaces", json!({ "metadata": { "name": name } }));
    name
}
