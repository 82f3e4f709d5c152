//! The connection to a Kubernetes cluster, and the resources that live in one.

mod adoption;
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

pub use crate::adoption::{Export, Exported, LeftOut, Options as ExportOptions};
pub use crate::api::Kubernetes;

/// Adds this crate's settings and types to the provider.
pub fn register(provider: Provider) -> Provider {
    provider
        .service::<Kubernetes>()
        .listed_resource::<cluster::Cluster>()
        .data_source::<cluster::ClusterData>()
        .listed_resource::<node_group::NodeGroup>()
        .data_source::<node_group::NodeGroupData>()
        .listed_resource::<project::Project>()
        .data_source::<project::ProjectData>()
        .listed_resource::<quota::Quota>()
        .data_source::<quota::QuotaData>()
        .listed_resource::<function::Function>()
        .data_source::<function::FunctionData>()
}
