//! Workloads: the listing of all, and the inferences that can be submitted.

use gpufleet_rules::Quantity;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::{DELETING, Object};
use crate::json::or_default;

/// The type of the workloads that stand for the versions of NVCF functions.
pub const NVCF_FUNCTION: &str = "NVCF Function";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub id: String,
    pub name: String,
    pub r#type: String,
    pub cluster_id: String,
    pub project_id: String,
    pub project_name: String,
    pub namespace: String,
    pub phase: String,
    pub phase_message: Option<String>,
    pub phase_reason: Option<String>,
    pub running_pods: u32,
    pub priority_class_name: Option<String>,
    pub preemptible: Option<bool>,
    #[serde(default, deserialize_with = "or_default")]
    pub allocated_resources: Allocated,
    #[serde(default, deserialize_with = "or_default")]
    pub current_node_pools: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub images: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub urls: Vec<String>,
    #[serde(default)]
    pub additional_fields: Value,
    /// Only when it is read by its id.
    #[serde(default, deserialize_with = "or_default")]
    pub pending_scheduling_messages: Vec<PendingMessage>,
    deleted_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Allocated {
    gpu: Option<Number>,
    cpu: Option<Number>,
    cpu_memory: Option<String>,
}

impl Allocated {
    pub fn gpus(&self) -> Quantity {
        self.gpu
            .as_ref()
            .and_then(|gpus| Quantity::from_number(gpus, Quantity::ONE))
            .unwrap_or_default()
    }

    pub fn cores(&self) -> Quantity {
        self.cpu
            .as_ref()
            .and_then(|cores| Quantity::from_number(cores, Quantity::ONE))
            .unwrap_or_default()
    }

    pub fn memory(&self) -> Quantity {
        self.cpu_memory.as_ref().and_then(|memory| memory.parse().ok()).unwrap_or_default()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingMessage {
    pub node_pool: String,
    pub reason: String,
    pub user_message: Option<String>,
}

impl Workload {
    /// One of the details that only some types of workload have.
    pub fn detail(&self, key: &str) -> Option<String> {
        self.additional_fields.get(key)?.as_str().map(str::to_owned)
    }
}

impl Object for Workload {
    const NOUN: &str = "workload";
    const PATH: &[&str] = &["v1", "workloads"];
    const LIST_KEY: &str = "workloads";

    fn is_deleted(&self) -> bool {
        self.deleted_at.is_some()
    }

    fn is_deleting(&self) -> bool {
        [DELETING, "Terminating"].contains(&self.phase.as_str())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inference {
    pub workload_id: String,
    pub name: String,
    pub project_id: String,
    pub cluster_id: String,
    pub desired_phase: String,
    #[serde(default, deserialize_with = "or_default")]
    pub actual_phase: String,
    /// The request, merged with the defaults of templates and policies.
    #[serde(default)]
    pub spec: Value,
    deleted_at: Option<String>,
}

impl Object for Inference {
    const NOUN: &str = "inference";
    const PATH: &[&str] = &["v1", "workloads", "inferences"];

    fn is_deleted(&self) -> bool {
        self.deleted_at.is_some()
    }

    fn is_deleting(&self) -> bool {
        self.desired_phase == "Deleted"
    }
}
