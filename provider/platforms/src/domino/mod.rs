//! Domino Data Lab 6: hardware tiers, Model APIs, projects and central configuration.

mod api;
mod environment;
mod hardware_tier;
mod ids;
mod model_api;
mod project;
mod service;
mod setting;

use gpufleet_plugin::Provider;

use service::Domino;

pub(crate) fn register(provider: Provider) -> Provider {
    provider
        .service::<Domino>()
        .listed_resource::<hardware_tier::HardwareTier>()
        .listed_resource::<model_api::ModelApi>()
        .listed_resource::<project::Project>()
        .resource::<setting::Setting>()
        .data_source::<hardware_tier::HardwareTiers>()
        .data_source::<environment::Environment>()
}
