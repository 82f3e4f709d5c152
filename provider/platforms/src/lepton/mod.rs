//! NVIDIA DGX Cloud Lepton. It publishes no API document, so every call here is one that its Python client makes.

mod api;
mod common;
mod endpoint;
mod node_group;
mod secret;
mod service;
mod shapes;

use gpufleet_plugin::Provider;

use service::Lepton;

pub(crate) fn register(provider: Provider) -> Provider {
    provider
        .service::<Lepton>()
        .listed_resource::<endpoint::Endpoint>()
        .listed_resource::<secret::WorkspaceSecret>()
        .data_source::<node_group::NodeGroup>()
        .data_source::<shapes::Shapes>()
}
