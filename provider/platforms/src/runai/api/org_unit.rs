//! Projects and departments.

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::{DELETING, Named, Object};
use crate::json::or_default;

/// What a project and a department have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OrgUnit {
    pub id: String,
    pub name: String,
    pub cluster_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    #[serde(default, deserialize_with = "or_default")]
    pub resources: Vec<PoolResources>,
    #[serde(default, deserialize_with = "or_default")]
    pub default_node_pools: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub scheduling_rules: SchedulingRules,
    pub node_types: Option<NodeTypes>,
}

impl OrgUnit {
    /// Whether the server's word is `rank`, and not `priority`.
    pub fn uses_rank(&self) -> bool {
        self.resources.iter().any(|entry| entry.rank.is_some() || entry.priority.is_none())
    }
}

/// The quota on one node pool.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolResources {
    #[serde(default, deserialize_with = "or_default")]
    pub node_pool: PoolRef,
    pub gpu: Option<Amounts>,
    pub cpu: Option<Amounts>,
    pub memory: Option<Amounts>,
    pub rank: Option<String>,
    /// What 2.24 calls the rank.
    pub priority: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct PoolRef {
    pub id: String,
    /// Never sent, since the server would store a wrong name unchecked.
    #[serde(default, skip_serializing)]
    pub name: String,
}

/// -1 is unlimited.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Amounts {
    pub deserved: Option<Number>,
    pub limit: Option<Number>,
    pub over_quota_weight: Option<Number>,
    pub units: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SchedulingRules {
    pub interactive_job_time_limit_seconds: Option<u64>,
    pub interactive_job_max_idle_duration_seconds: Option<u64>,
    pub interactive_job_preempt_idle_duration_seconds: Option<u64>,
    pub training_job_time_limit_seconds: Option<u64>,
    pub training_job_max_idle_duration_seconds: Option<u64>,
}

#[derive(Deserialize, Serialize)]
pub struct NodeTypes {
    training: Option<Vec<String>>,
    workspace: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Department {
    #[serde(flatten)]
    pub unit: OrgUnit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    #[serde(flatten)]
    pub unit: OrgUnit,
    pub parent_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub parent: Parent,
    #[serde(default, deserialize_with = "or_default")]
    pub requested_namespace: String,
    pub enforce_runai_scheduler: Option<bool>,
    #[serde(default, deserialize_with = "or_default")]
    pub effective: Effective,
    #[serde(default, deserialize_with = "or_default")]
    pub status: ProjectStatus,
}

#[derive(Default, Deserialize)]
pub struct Parent {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effective {
    #[serde(default, deserialize_with = "or_default")]
    pub default_node_pools: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectStatus {
    #[serde(default, deserialize_with = "or_default")]
    pub phase: String,
    pub phase_message: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub namespace: String,
    #[serde(default, deserialize_with = "or_default")]
    pub quota_status: QuotaStatus,
    #[serde(default, deserialize_with = "or_default")]
    pub node_pool_quota_statuses: Vec<QuotaStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QuotaStatus {
    pub node_pool_name: String,
    pub allocated: Option<Usage>,
    pub allocated_non_preemptible: Option<Usage>,
    pub requested: Option<Usage>,
}

/// In devices, millicores and megabytes.
#[derive(Default, Deserialize)]
pub struct Usage {
    pub gpu: Option<Number>,
    pub cpu: Option<Number>,
    pub memory: Option<Number>,
}

impl Project {
    /// The cluster reports the namespace only once it has seen the project.
    pub fn namespace(&self) -> String {
        let known = [&self.status.namespace, &self.requested_namespace]
            .into_iter()
            .find(|it| !it.is_empty());
        known.cloned().unwrap_or_else(|| format!("runai-{}", self.unit.name))
    }
}

impl Object for Department {
    const NOUN: &str = "department";
    const PATH: &[&str] = &["v1", "org-unit", "departments"];
    const LIST_KEY: &str = "departments";
}

impl Object for Project {
    const NOUN: &str = "project";
    const PATH: &[&str] = &["v1", "org-unit", "projects"];
    const LIST_KEY: &str = "projects";

    fn is_deleted(&self) -> bool {
        self.status.phase == "Deleted"
    }

    fn is_deleting(&self) -> bool {
        self.status.phase == DELETING
    }
}

impl Named for Department {
    fn id(&self) -> &str {
        &self.unit.id
    }

    fn name(&self) -> &str {
        &self.unit.name
    }

    fn cluster_id(&self) -> &str {
        &self.unit.cluster_id
    }
}

impl Named for Project {
    fn id(&self) -> &str {
        &self.unit.id
    }

    fn name(&self) -> &str {
        &self.unit.name
    }

    fn cluster_id(&self) -> &str {
        &self.unit.cluster_id
    }
}
