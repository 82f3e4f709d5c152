//! Fakes of the vendors' control planes, on real HTTP.
//!
//! A fake is an axum router behind a [`Server`], which logs every exchange and lets a test inject a [`Fault`].
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

pub mod charts;
pub mod domino;
mod exchange;
mod fault;
pub mod lepton;
pub mod nvcf;
mod random_faults;
pub mod runai;
mod server;

pub use exchange::Exchange;
pub use fault::Fault;
pub use gpufleet_random_faults::{FaultKind, InjectedFault, RandomFaults};
pub use server::Server;

/// A random UUID.
pub fn uuid() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    let part = |start: usize, length: usize| &digits[start..start + length];
    format!("{}-{}-4{}-8{}-{}", part(0, 8), part(8, 4), part(13, 3), part(17, 3), part(20, 12))
}
