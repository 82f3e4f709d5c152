//! Resources for vendors' control planes, on one HTTP client.

use gpufleet_plugin::Provider;

/// Adds this crate's settings and types to the provider.
pub fn register(provider: Provider) -> Provider {
    provider
}
