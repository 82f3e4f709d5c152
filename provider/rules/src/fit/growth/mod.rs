//! The nodes that an autoscaled node group can still get. The other checks take them for nodes like any other.

mod autoscalers;

use std::collections::BTreeMap;

pub use autoscalers::{Autoscalers, Prospect};
use k8s_openapi::{
    api::core::v1::NodeSelectorRequirement,
    jiff::{SignedDuration, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::{Workload, selection::meets, sharing::KAI_POOL};
use crate::{
    Amounts, Quantity,
    gpu::{self, product},
    inventory::{Condition, Node, Taint},
    quota::resource_of,
};

/// How long a new node may take to get ready, and to install its driver and offer its GPUs.
const START_UP: SignedDuration = SignedDuration::from_mins(15);

/// The cluster autoscaler and Karpenter put these on a node that they are removing.
const LEAVING: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// How a node group grows. Its record holds this as JSON: add only fields with defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Autoscaled {
    /// The most members that it can have.
    pub max_nodes: u32,
    /// What a new member offers, under keys as in a quota's `limit`.
    pub node: Amounts,
    /// The group's `accelerator_type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// An autoscaled node group, with what else is known of its members.
#[derive(Clone, Copy, Debug)]
pub struct GrowingGroup<'a> {
    /// Its name.
    pub name: &'a str,
    /// How it grows.
    pub autoscaled: &'a Autoscaled,
    /// The labels that select its members.
    pub selector: &'a BTreeMap<String, String>,
    /// The taint of an exclusive group.
    pub taint: Option<&'a Taint>,
    /// Its `rdma_resource`.
    pub rdma_resource: Option<&'a str>,
}

impl Autoscaled {
    /// Whether an autoscaler is still starting this member, or already removing it. Neither is a fault.
    pub fn is_in_transit(&self, node: &Node, now: Timestamp) -> bool {
        let is_young = node.created.is_some_and(|created| now.duration_since(created) < START_UP);
        let is_awaited =
            |resource: &str| gpu::is_device(resource) && node.offers(resource).is_zero();
        let lacks_gpus =
            node.devices.is_empty() && self.node.keys().any(|key| is_awaited(resource_of(key)));
        is_young && (!node.is_ready() || lacks_gpus)
            || node.taints.iter().any(|it| LEAVING.contains(&it.key.as_str()))
    }

    /// How many more members can come, in place of those in transit too.
    pub fn room<'n>(&self, members: impl IntoIterator<Item = &'n Node>, now: Timestamp) -> usize {
        let settled = members.into_iter().filter(|node| !self.is_in_transit(node, now));
        (self.max_nodes as usize).saturating_sub(settled.count())
    }
}

impl GrowingGroup<'_> {
    /// The members that it can get beside those among `nodes`. What is not known of them is taken in favour of
    /// `function`.
    pub fn nodes_to_come(&self, nodes: &[Node], function: &Workload, now: Timestamp) -> Vec<Node> {
        let members = nodes.iter().filter(|node| node.matches(self.selector));
        let room = self.autoscaled.room(members.clone(), now);
        let healthy: Vec<_> =
            members.filter(|it| it.is_ready() && !self.autoscaled.is_in_transit(it, now)).collect();
        // What a card-sharing add-on offers on a node follows from its configuration, which only a member shows.
        if healthy.is_empty() && function.gpu.as_ref().is_some_and(|gpu| gpu.sharing.is_some()) {
            return Vec::new();
        }
        let mut node = self.new_member(&healthy, function);
        assume_labels(&mut node, healthy.first().copied(), function);
        (1..=room)
            .map(|n| Node { name: format!("new node {n} of {}", self.name), ..node.clone() })
            .collect()
    }

    /// A member like the `healthy` ones that it has, and at least as large as declared.
    fn new_member(&self, healthy: &[&Node], function: &Workload) -> Node {
        let mut node = healthy.first().map_or_else(Node::default, |node| (*node).clone());
        let is_lasting = |taint: &Taint| {
            !taint.key.starts_with("node.kubernetes.io/")
                && healthy.iter().all(|it| it.taints.contains(taint))
        };
        node.taints.retain(is_lasting);
        node.taints.extend(self.taint.filter(|it| !node.taints.contains(it)).cloned());
        node.unschedulable = false;
        node.conditions =
            vec![Condition { name: "Ready".into(), status: "True".into(), ..Condition::default() }];

        let card = node.product().map(str::to_owned);
        node.labels.retain(|key, _| key.starts_with("nvidia.com/") || key == KAI_POOL);
        node.labels.extend(self.selector.clone());
        let declared = self.autoscaled.model.as_deref().map(product::label_value);
        let card = card.or(declared).or(node.product().map(str::to_owned));
        node.labels.extend(card.map(|card| (product::LABEL.to_owned(), card)));

        for (key, amount) in &self.autoscaled.node {
            let offered = node.allocatable.entry(resource_of(key).to_owned()).or_default();
            *offered = (*offered).max(*amount);
        }
        let requested =
            function.requests.keys().map(String::as_str).filter(|name| !name.contains('/'));
        for resource in requested.chain(["cpu", "memory"]).chain(self.rdma_resource) {
            node.allocatable.entry(resource.to_owned()).or_insert(Quantity::MAX);
        }
        Node { capacity: node.allocatable.clone(), ..node }
    }
}

/// Gives a new node the labels that the function requires and that nothing rules out. A `member` shows which labels
/// the pool's nodes have, though not which values: the next may be in another zone.
fn assume_labels(node: &mut Node, member: Option<&Node>, function: &Workload) {
    let wanted =
        function.gpu.as_ref().and_then(|gpu| gpu.model.as_deref()).map(product::label_value);
    let is_possible =
        |wanted: &String| node.product().is_none_or(|card| product::same_card(card, wanted));
    if let Some(wanted) = wanted.filter(|it| member.is_none() && is_possible(it)) {
        node.labels.insert(product::LABEL.to_owned(), wanted);
    }
    let selected = function.node_selector.clone().into_iter();
    let pool = function.kai_pool.clone().map(|pool| (KAI_POOL.to_owned(), pool));
    // New nodes may all land in one block, and that may be the member's.
    let block = function.gang.as_ref().and_then(|gang| gang.same.clone()).map(|label| {
        let value = member.and_then(|member| member.label(&label)).unwrap_or("new").to_owned();
        (label, value)
    });
    let reaches = function.claims.iter().filter_map(|claim| claim.reach.as_ref());
    let terms = function
        .node_affinity
        .iter()
        .chain(reaches)
        .filter_map(|it| it.node_selector_terms.first());
    let rules = terms.flat_map(|term| term.match_expressions.iter().flatten());
    let required = rules.filter_map(|rule| Some((rule.key.clone(), value_for(rule)?)));
    for (key, value) in selected.chain(pool).chain(block).chain(required) {
        if member.is_none_or(|member| member.labels.contains_key(&key)) {
            node.labels.entry(key).or_insert(value);
        }
    }
}

/// A value that meets a rule, unless the label's absence does.
fn value_for(rule: &NodeSelectorRequirement) -> Option<String> {
    let values = rule.values.as_deref();
    let holds = |value: Option<&str>| meets(value, &rule.operator, values);
    let candidates =
        values.into_iter().flatten().cloned().chain([i64::MIN, i64::MAX].map(|it| it.to_string()));
    candidates.into_iter().find(|value| !holds(None) && holds(Some(value)))
}
