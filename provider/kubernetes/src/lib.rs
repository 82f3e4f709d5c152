//! The connection to a Kubernetes cluster, and the resources that live in one.
//!
//! Each module uses only those after it: `status`, `export`, `resources`, `workload`, `view`, `apply`, `client`.

mod apply;
mod client;
mod export;
mod problems;
mod resources;
mod status;
#[cfg(test)]
mod testing;
mod view;
mod workload;

use gpufleet_plugin::Provider;

pub use crate::client::Kubernetes;
pub use crate::export::{Export, Exported, Options as ExportOptions};
pub use crate::resources::adoption::LeftOut;
use crate::resources::{cluster, function, node_group, project, quota};
pub use crate::status::{Explanation, explain, read_status};
pub use crate::view::options::ConnectionOptions;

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
        .data_source::<status::UsageData>()
}

#[cfg(test)]
mod layers;
