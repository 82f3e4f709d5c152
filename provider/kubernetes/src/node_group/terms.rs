//! What a node group means for the functions and quotas that name it.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Context, Problem, Result, Value};
use serde::{Deserialize, Serialize};

use crate::Kubernetes;
use crate::api::{Api, Json, Key, Kind};

/// The key of the label on a group's listed members, and of an exclusive group's taint. The value is its name.
pub const GROUP_KEY: &str = "gpufleet/node-group";

/// The name of a group's record, and of the ConfigMap and Secret that it shares with each project.
pub fn shared_name(group: &str) -> String {
    format!("gpufleet-node-group-{group}")
}

/// Stored as JSON under `terms` in the group's record, where other stacks read it: add only fields with defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Selects the members.
    pub node_selector: BTreeMap<String, String>,
    /// The projects that may run on it; any project when unset.
    pub used_by: Option<BTreeSet<String>>,
    /// Whether the members have the taint [`GROUP_KEY`].
    pub exclusive: bool,
    /// The default environment, with the variables that name the private interfaces.
    pub env: BTreeMap<String, String>,
    /// The keys of the Secret [`shared_name`] in each project.
    pub secret_env: BTreeSet<String>,
    /// Changes whenever a secret value does, so that functions restart. It reveals nothing of the values.
    pub secret_revision: Option<String>,
    pub host_network: bool,
    pub privileged: bool,
    pub infiniband: bool,
    pub rdma_resource: Option<String>,
}

/// A group as this plan leaves it: unknown if any of its terms are.
#[derive(Clone)]
struct Planned(Value<Terms>);

impl Terms {
    pub fn record_key(group: &str, api: Api<'_>) -> Key {
        Kind::CONFIG_MAP.within(api.system_namespace(), &shared_name(group))
    }

    /// The group's terms from a fresh read, for apply.
    pub async fn current(group: &str, api: Api<'_>) -> Result<Option<Self>> {
        api.get(&Self::record_key(group, api)).await?.as_ref().map(Self::of_record).transpose()
    }

    /// The group's terms once this plan is applied: null if there is no such group, unknown if that cannot be told.
    pub async fn planned(group: &str, cx: &Context) -> Value<Self> {
        if let Some(planned) = Self::remembered(group, cx) {
            return planned;
        }
        let Ok(cluster) = cx.service::<Kubernetes>().await else { return Value::Unknown };
        let recorded = Self::recorded(group, cluster.api(cx)).await;
        recorded.map_or(Value::Unknown, |terms| terms.map_or(Value::Null, Value::Value))
    }

    /// The group's terms, read once a run.
    pub async fn recorded(group: &str, api: Api<'_>) -> Result<Option<Self>> {
        api.once(group, Self::current(group, api)).await
    }

    /// The terms that this plan gives the group, if the group is in this plan.
    pub fn remembered(group: &str, cx: &Context) -> Option<Value<Self>> {
        cx.recall(group).map(|Planned(terms)| terms)
    }

    /// Tells the resources that are planned later what the group will be.
    pub fn remember(group: &str, terms: Value<Self>, cx: &Context) {
        cx.remember(group, Planned(terms));
    }

    pub fn of_record(record: &serde_json::Value) -> Result<Self> {
        serde_json::from_str(record["data"]["terms"].text()).map_err(|error| {
            let detail = format!(
                "The ConfigMap {} is damaged ({error}). Apply its node group to mend it.",
                record.name()
            );
            Problem::new("Unreadable node group", detail)
        })
    }
}
