//! A real Kubernetes control plane on loopback, with stand-ins for what needs hardware.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod paths;
mod testing;

pub use paths::{repository_root, tool, upstream};
pub use testing::{eventually, unique};
