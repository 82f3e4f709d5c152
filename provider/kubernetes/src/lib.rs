//! The connection to a Kubernetes cluster, and the resources that live in one.

use gpufleet_plugin::Provider;

/// Adds this crate's settings and types to the provider.
pub fn register(provider: Provider) -> Provider {
    provider
}
