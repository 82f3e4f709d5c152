//! The harness over the real `tofu` and `terraform`.
//!
//! A [`Stack`] is a configuration and its state in a temporary folder. Every call is synchronous,
//! and panics with the CLI's whole output when something other than the expected happens.
//!
//! ```text
//! let stack = Stack::new(Cli::Tofu, Sandbox::shared().provider_block(r#"scheduler = "volcano""#));
//! stack.apply(quota(8)); // also proves that the next plan is empty
//! stack.plan(quota(16)).assert_action("gpufleet_quota.q", Action::Update).apply();
//! stack.validate_error(quota(-1)).assert_error_at("limit", "negative");
//! stack.destroy();
//! ```
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod cli;
mod conformance;
mod diagnostics;
mod files;
mod import;
mod installation;
mod plan;
mod run;
mod stack;
mod state;
mod vendor_checks;
mod witness;

pub use cli::Cli;
pub use conformance::{Conformance, KnownDeviation};
pub use diagnostics::{Diagnostic, Diagnostics, Severity};
pub use files::{example, examples_dir};
pub use gpufleet_sandbox::{eventually, repository_root, unique, upstream};
pub use import::import_block;
pub use installation::{configure_cli, other_provider, provider_executable};
pub use plan::{Action, Plan};
pub use run::{Run, Running};
pub use stack::Stack;
pub use state::State;
pub use witness::Witness;
