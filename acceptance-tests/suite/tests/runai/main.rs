//! The Run:ai types, through the real CLIs against a fake control plane.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod access_rule;
mod bad_input;
mod cluster;
mod department;
mod deviations;
mod examples;
mod inference;
mod node_pool;
mod nvcf_checks;
mod nvcf_stack;
mod project;
mod promises;
mod refusals;
mod site;
mod witness;
