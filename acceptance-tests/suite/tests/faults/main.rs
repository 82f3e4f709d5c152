//! The Kubernetes resources when things go wrong: the promises of the guide to recovery.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod estate;
mod lasting;
mod neighbours;
mod passing;
mod secrets;
mod stopping;
