//! The nodes that a cluster does not have yet: those of autoscaled node groups, and what its autoscalers say.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::Value;
use gpufleet_rules::fit::{Autoscalers, GrowingGroup, Workload};
use gpufleet_rules::gpu::{ModelLabel, product};
use gpufleet_rules::inventory::Node;
use jiff::Timestamp;

use super::node_group::{self, GROUP_KEY, NodeGroupPolicy};
use super::{View, removals};
use crate::client::{Json, Kind, Selection};

const NODE_POOL: Kind = Kind::new("karpenter.sh/v1", "NodePool", "nodepools");

impl View<'_> {
    /// `None` if that cannot be told.
    pub async fn autoscalers(self) -> Option<Autoscalers> {
        let status = self
            .object(&Kind::CONFIG_MAP.within("kube-system", "cluster-autoscaler-status"))
            .await?;
        let pools = match self.api?.served(&NODE_POOL).await.ok()? {
            Some(kind) => Some(self.list(Selection::all(kind)).await?),
            None => None,
        };
        let status = status.as_ref().map(|it| it["data"]["status"].text());
        Some(Autoscalers::new(pools.as_deref().map(Vec::as_slice), status))
    }

    /// Whether an autoscaler may add nodes for a function. Only a group that lists its nodes, or has its `max_nodes`,
    /// surely gets none.
    pub async fn may_grow(self, node_group: Option<&str>) -> bool {
        if let Some(group) = node_group
            && let Value::Value(NodeGroupPolicy { node_selector, autoscaled, .. }) =
                self.node_group(group).await
        {
            if node_selector.contains_key(GROUP_KEY) {
                return false;
            }
            if let Some(autoscaled) = autoscaled {
                let nodes = self.nodes().await.unwrap_or_default();
                return autoscaled
                    .room(nodes.iter().filter(|it| it.matches(&node_selector)), Timestamp::now())
                    > 0;
            }
        }
        self.autoscalers().await.is_none_or(|autoscalers| autoscalers.exist())
    }

    /// The nodes that these groups can get beside `nodes`, or with no names given, all groups.
    pub async fn nodes_to_come(
        self,
        groups: &[&str],
        nodes: &[Node],
        function: &Workload,
    ) -> Vec<Node> {
        let mut policies =
            if groups.is_empty() { self.node_groups().await } else { BTreeMap::new() };
        for group in groups {
            policies.extend(
                self.node_group(group)
                    .await
                    .as_option()
                    .map(|policy| ((*group).to_owned(), policy)),
            );
        }
        let of_group = |(name, policy): (&String, &NodeGroupPolicy)| {
            let taint = policy.exclusive.then(|| node_group::taint(name));
            let group = GrowingGroup {
                name,
                autoscaled: policy.autoscaled.as_ref()?,
                selector: &policy.node_selector,
                taint: taint.as_ref(),
                rdma_resource: policy.rdma_resource.as_deref(),
            };
            Some(group.nodes_to_come(nodes, function, Timestamp::now()))
        };
        policies.iter().filter_map(of_group).flatten().collect()
    }

    /// Gives an autoscaled group a moment to be planned, once a run, for a resource that does not refer to it.
    pub async fn await_autoscaled_group(self) {
        let Some(api) = self.api else { return };
        let is_planned = || {
            let mut policies = self.planned.policies().into_values().filter_map(Value::as_option);
            policies.any(|policy| policy.autoscaled.is_some())
        };
        api.once("autoscaled group", async { removals::soon(is_planned, api.cx).await.is_ok() })
            .await;
    }

    /// The ways besides feature discovery's label by which a pod must select this product: none where that label
    /// does, and no node can come.
    pub async fn model_labels(
        self,
        product: &str,
        node_group: Option<&str>,
    ) -> BTreeSet<ModelLabel> {
        let policy = match node_group {
            Some(group) => self.node_group(group).await.as_option().unwrap_or_default(),
            None => NodeGroupPolicy::default(),
        };
        let nodes = self.nodes().await.unwrap_or_default();
        let mut samples = self.autoscalers().await.map(|it| it.samples()).unwrap_or_default();
        samples.push(Node { labels: policy.node_selector, ..Node::default() });
        let mut labels = ModelLabel::in_use(product, nodes.iter().chain(&samples));

        if let Some(autoscaled) = policy.autoscaled {
            let is_declared =
                autoscaled.model.is_some_and(|model| product::label_value(&model) == product);
            labels.extend((labels.is_empty() && is_declared).then_some(ModelLabel::NodeGroup));
            return labels;
        }
        let with_card: Vec<_> = nodes
            .iter()
            .filter(|node| node.product().map(product::card) == Some(product))
            .collect();
        let are_labelled = !with_card.is_empty()
            && with_card.iter().all(|node| node.label(product::LABEL).is_some());
        if are_labelled && !labels.is_empty() && !self.may_grow(node_group).await {
            labels.clear();
        }
        labels
    }
}
