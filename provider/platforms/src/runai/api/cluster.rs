//! Clusters, their node pools and their nodes.

use std::collections::BTreeMap;

use gpufleet_plugin::Secret;
use serde::Deserialize;
use serde_json::Value;

use super::{DELETING, Named, Object};
use crate::json::or_default;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub uuid: String,
    pub name: String,
    pub tenant_id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub domain: String,
    #[serde(default, deserialize_with = "or_default")]
    pub version: String,
    #[serde(default, deserialize_with = "or_default")]
    pub status: ClusterStatus,
    delete_requested_at: Option<String>,
    deleted_at: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct ClusterStatus {
    #[serde(default, deserialize_with = "or_default")]
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub platform: Platform,
    #[serde(default, deserialize_with = "or_default")]
    pub dependencies: Dependencies,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Platform {
    pub r#type: Option<String>,
    pub kube_version: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Dependencies {
    #[serde(default, deserialize_with = "or_default")]
    pub required: BTreeMap<String, Dependency>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub available: bool,
}

impl Cluster {
    /// Whether anything in the cluster answers the control plane. Without that, no phase settles.
    pub fn reports(&self) -> bool {
        !matches!(self.status.state.as_str(), "WaitingToConnect" | "Disconnected")
    }
}

impl Object for Cluster {
    const NOUN: &str = "cluster";
    const PATH: &[&str] = &["v1", "clusters"];

    fn is_deleted(&self) -> bool {
        self.deleted_at.is_some()
    }

    fn is_deleting(&self) -> bool {
        self.delete_requested_at.is_some()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstallInfo {
    pub installation_str: Secret,
    #[serde(rename = "chartRepoURL")]
    pub chart_repo_url: String,
    /// On 2.24.
    pub client_secret: Option<Secret>,
    /// On 3.0.
    pub bootstrap_token: Option<Secret>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePool {
    pub id: String,
    pub name: String,
    pub cluster_id: String,
    pub is_default: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    #[serde(default, deserialize_with = "or_default")]
    pub label_key: String,
    #[serde(default, deserialize_with = "or_default")]
    pub label_value: String,
    #[serde(default, deserialize_with = "or_default")]
    pub scheduling_configuration: Scheduling,
    pub gpu_network_acceleration_detection: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub gpu_network_acceleration_label_key: String,
    pub network_topology_id: Option<String>,
    /// On 2.24.
    #[serde(default)]
    pub gpu_resource_optimization: Value,
    #[serde(default, deserialize_with = "or_default")]
    pub phase: String,
    pub phase_message: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduling {
    #[serde(default, deserialize_with = "or_default")]
    pub placement_strategy: Placement,
    #[serde(default, deserialize_with = "or_default")]
    pub min_guaranteed_runtime: String,
    #[serde(flatten)]
    pub others: Value,
}

#[derive(Clone, Default, Deserialize)]
pub struct Placement {
    pub gpu: Option<String>,
    pub cpu: Option<String>,
}

impl Object for NodePool {
    const NOUN: &str = "node pool";
    const PATH: &[&str] = &["v1", "node-pools"];
    const LIST_KEY: &str = "nodepools";
    const OMITS_EMPTY_LIST: bool = true;

    fn is_deleted(&self) -> bool {
        self.phase == "Deleted"
    }

    fn is_deleting(&self) -> bool {
        self.phase == DELETING
    }
}

impl Named for NodePool {
    fn id(&self) -> &str {
        &self.id
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn cluster_id(&self) -> &str {
        &self.cluster_id
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub status: String,
    pub node_pool: String,
    pub gpu_info: Option<GpuInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GpuInfo {
    pub gpu_type: String,
    pub gpu_count: u32,
}

impl Object for Node {
    const NOUN: &str = "node";
    const PATH: &[&str] = &["v1", "nodes"];
    const LIST_KEY: &str = "nodes";
    const OMITS_EMPTY_LIST: bool = true;
}
