//! Resources for vendors' control planes, on one HTTP client.

mod domino;
mod drift;
mod http;
mod installation;
mod json;
mod lepton;
mod names;
mod nvcf;
mod private;
mod runai;
mod seconds;
mod secret;

use gpufleet_plugin::Provider;

/// Adds this crate's settings and types to the provider.
pub fn register(provider: Provider) -> Provider {
    runai::register(nvcf::register(lepton::register(domino::register(provider))))
}
