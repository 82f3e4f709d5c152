//! NVIDIA Run:ai. One tolerant client serves control planes 2.24 and 3.0.

mod access_rule;
mod allowance;
mod api;
mod cluster;
mod deletion;
mod department;
mod duration;
#[cfg(test)]
mod fuzz;
mod generation;
mod inference;
mod node_pool;
mod org_unit;
mod project;
mod service;
mod status;
mod workloads;

use gpufleet_plugin::Provider;

pub(crate) use allowance::{Allowance, Share};
use service::Runai;

pub(crate) fn register(provider: Provider) -> Provider {
    provider
        .service::<Runai>()
        .listed_resource::<cluster::Cluster>()
        .listed_resource::<node_pool::NodePool>()
        .listed_resource::<department::Department>()
        .listed_resource::<project::Project>()
        .listed_resource::<access_rule::AccessRule>()
        .listed_resource::<inference::Inference>()
        .data_source::<cluster::ClusterData>()
        .data_source::<project::ProjectData>()
        .data_source::<workloads::Workloads>()
        .ephemeral::<cluster::Install>()
}
