//! The connection to a Kubernetes cluster, and the resources that live in one.

mod api;
mod cluster;
mod connection;
mod flavors;
mod function;
mod managed;
mod node_group;
mod patience;
mod problems;
mod project;
mod quota;
mod scheduler;
mod survey;
mod usage;

use gpufleet_plugin::Provider;

pub use crate::api::Kubernetes;

/// Adds this crate's settings and types to the provider.
pub fn register(provider: Provider) -> Provider {
    provider
        .service::<Kubernetes>()
        .resource::<cluster::Cluster>()
        .data_source::<cluster::ClusterData>()
        .resource::<node_group::NodeGroup>()
        .data_source::<node_group::NodeGroupData>()
        .resource::<project::Project>()
        .data_source::<project::ProjectData>()
        .resource::<quota::Quota>()
        .data_source::<quota::QuotaData>()
        .resource::<function::Function>()
        .data_source::<function::FunctionData>()
}
