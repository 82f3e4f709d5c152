//! What a node group means for the functions and quotas that name it.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Problem, Result, Value};
use gpufleet_rules::Toleration;
use gpufleet_rules::fit::{Autoscaled, GroupRules};
use gpufleet_rules::gpu::product;
use gpufleet_rules::inventory::{Node, Taint};
use serde::{Deserialize, Serialize};

use super::View;
use crate::client::{Api, Json, Key, Kind, Selection};

/// The key of the label on a group's listed members, and of an exclusive group's taint. The value is its name.
pub const GROUP_KEY: &str = "gpufleet/node-group";

/// The label on a group's record, and its value.
pub const RECORD_LABEL: (&str, &str) = ("gpufleet/record", "node-group");

/// The name of a group's record, and of the ConfigMap and Secret that it shares with each project.
pub fn shared_name(group: &str) -> String {
    format!("gpufleet-node-group-{group}")
}

/// The taint of an exclusive group's members.
pub fn taint(group: &str) -> Taint {
    Taint { key: GROUP_KEY.to_owned(), value: group.to_owned(), effect: "NoSchedule".to_owned() }
}

pub fn toleration(group: &str) -> serde_json::Value {
    Toleration::from(&taint(group)).to_json()
}

/// Refuses a configured toleration of an exclusive group's taint, which only that group's `used_by` grants.
pub fn not_a_groups_taint(toleration: &str) -> Result<(), String> {
    if toleration.parse().is_ok_and(|Toleration { key, .. }| key == GROUP_KEY) {
        return Err(format!(
            "The provider adds the toleration of {GROUP_KEY} itself, for the functions of an exclusive node \
             group. Remove it. To run on such a group, have the project added to its `used_by`."
        ));
    }
    Ok(())
}

/// Stored as JSON under `terms` in the group's record, where other stacks read it: add only fields with defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeGroupPolicy {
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
    /// What its functions tolerate, besides the group's own taint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaled: Option<Autoscaled>,
}

/// The nodes that a group asks for.
#[derive(Clone, Debug)]
pub enum Claim {
    Listed(BTreeSet<String>),
    Selected(BTreeMap<String, String>),
}

/// A group's members as this process has planned them.
#[derive(Clone)]
pub struct PlannedMembers {
    pub group: String,
    pub claim: Claim,
    /// Its `node_labels`.
    pub labels: BTreeMap<String, String>,
    pub changes: bool,
}

impl Claim {
    pub fn has(&self, node: &Node) -> bool {
        match self {
            Self::Listed(names) => names.contains(&node.name),
            Self::Selected(selector) => node.matches(selector),
        }
    }

    pub fn members<'a>(&self, nodes: &'a [Node]) -> Vec<&'a Node> {
        nodes.iter().filter(|node| self.has(node)).collect()
    }
}

impl View<'_> {
    /// A group's policy: null if there is no such group, unknown if that cannot be told.
    pub async fn node_group(self, group: &str) -> Value<NodeGroupPolicy> {
        if let Some(planned) = self.planned.policy(group) {
            return planned;
        }
        let Some(api) = self.api else { return Value::Unknown };
        let recorded = if self.is_fresh {
            NodeGroupPolicy::current(group, api).await
        } else {
            NodeGroupPolicy::recorded(group, api).await
        };
        recorded.map_or(Value::Unknown, |policy| policy.map_or(Value::Null, Value::Value))
    }

    /// Every group whose policy can be told, by its name.
    pub async fn node_groups(self) -> BTreeMap<String, NodeGroupPolicy> {
        let mut groups = BTreeMap::new();
        if let Some(api) = self.api {
            let label = [(RECORD_LABEL.0.to_owned(), RECORD_LABEL.1.to_owned())].into();
            let records = Selection::all(Kind::CONFIG_MAP).within(api.system_namespace());
            let records = self.list(records.labelled(&label)).await.unwrap_or_default();
            groups.extend(records.iter().filter_map(|record| {
                let name = record.name().strip_prefix(&shared_name(""))?.to_owned();
                Some((name, Value::Value(NodeGroupPolicy::of_record(record).ok()?)))
            }));
        }
        groups.extend(self.planned.policies());
        groups.into_iter().filter_map(|(name, policy)| Some((name, policy.as_option()?))).collect()
    }

    /// A group's members among `nodes`, with the labels that this plan will put on them.
    pub fn members(self, group: &str, policy: &NodeGroupPolicy, nodes: &[Node]) -> Vec<Node> {
        let selected = || Claim::Selected(policy.node_selector.clone());
        let planned = self.planned.members(group).map(|planned| (planned.claim, planned.labels));
        let (claim, mut labels) = planned.unwrap_or_else(|| (selected(), BTreeMap::new()));
        labels.extend(policy.node_selector.clone());
        let mut members: Vec<_> = claim.members(nodes).into_iter().cloned().collect();
        // A function takes an autoscaled group's word for a card that no label names.
        let card =
            policy.autoscaled.as_ref().and_then(|it| it.model.as_deref()).map(product::label_value);
        for node in &mut members {
            node.labels.extend(labels.clone());
            if let Some(card) = card.clone().filter(|_| node.product().is_none()) {
                node.labels.insert(product::LABEL.to_owned(), card);
            }
        }
        members
    }
}

impl NodeGroupPolicy {
    /// What the group of this name permits.
    pub fn rules(&self, group: &str) -> GroupRules {
        GroupRules {
            name: group.to_owned(),
            used_by: self.used_by.as_ref().map(|projects| projects.iter().cloned().collect()),
            host_network: self.host_network,
            privileged: self.privileged,
            infiniband: self.infiniband,
        }
    }

    pub fn record_key(group: &str, api: Api<'_>) -> Key {
        Kind::CONFIG_MAP.within(api.system_namespace(), &shared_name(group))
    }

    /// The group's policy from a fresh read, for apply.
    pub async fn current(group: &str, api: Api<'_>) -> Result<Option<Self>> {
        api.get(&Self::record_key(group, api)).await?.as_ref().map(Self::of_record).transpose()
    }

    /// The group's policy, read once a run.
    pub async fn recorded(group: &str, api: Api<'_>) -> Result<Option<Self>> {
        api.once(group, Self::current(group, api)).await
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
