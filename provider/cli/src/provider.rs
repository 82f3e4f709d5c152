//! What the provider serves.

use gpufleet_plugin::Provider;

/// The full source address under each CLI's default registry.
pub const SOURCES: [&str; 2] =
    ["registry.terraform.io/gpufleet/gpufleet", "registry.opentofu.org/gpufleet/gpufleet"];

const DESCRIPTION: &str = "Runs GPU clusters as code: who may use which GPUs, how many, and what runs on them. \
    A plan tells you when a function will not fit its quota or its nodes, and shows what was changed outside.\n\n\
    Each system has its own optional settings, and is connected on first use. There is no default connection. \
    One provider block reaches one cluster; use aliases for more.";

pub fn build() -> Provider {
    let provider = Provider::new(DESCRIPTION);
    gpufleet_platforms::register(gpufleet_kubernetes::register(provider))
}
