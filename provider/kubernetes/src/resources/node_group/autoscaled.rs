//! `autoscaled`: a group whose members an autoscaler adds and removes.
//!
//! The provider is not there when a node joins, so all that a member must have has to come from its pool.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Parsed, Plan, Problem};
use gpufleet_rules::fit::{self, listed};
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::resource_of;
use gpufleet_rules::{Quantity, gpu, names};
use jiff::Timestamp;

use super::NodeGroup;
use crate::client::Api;
use crate::problems::report;
use crate::view::{View, node_group};

#[derive(Clone, Attributes)]
pub struct Autoscaled {
    /// The most members that its pool can have.
    #[attribute(range = 1..=1000)]
    max_nodes: u32,
    /// What each offers to pods, such as `{ gpu = 8, cpu = 112, memory = "2Ti" }`. Keys are as in a quota's `limit`.
    /// CPU and memory that are left out are not checked.
    #[attribute(key_meaning = resource_of, check_keys = resource_key)]
    pub node: BTreeMap<String, Parsed<Quantity>>,
}

fn resource_key(key: &str) -> Result<(), String> {
    if key == "pods" { Ok(()) } else { names::resource_name(resource_of(key)) }
}

impl Autoscaled {
    /// As other resources learn of it. `model` is the group's `accelerator_type`.
    pub fn model(&self, model: Option<String>) -> fit::Autoscaled {
        let node = self.node.iter().map(|(key, amount)| (key.clone(), **amount)).collect();
        fit::Autoscaled { max_nodes: self.max_nodes, node, model }
    }
}

impl From<fit::Autoscaled> for Autoscaled {
    fn from(model: fit::Autoscaled) -> Self {
        let node = model.node.into_iter().map(|(key, amount)| (key, Parsed(amount))).collect();
        Self { max_nodes: model.max_nodes, node }
    }
}

impl NodeGroup {
    /// Whether an autoscaler is still starting this member, or already removing it.
    pub(super) fn is_in_transit(&self, node: &Node) -> bool {
        self.autoscaled
            .as_ref()
            .is_some_and(|it| it.model(None).is_in_transit(node, Timestamp::now()))
    }
}

/// Advises where the members belie what the group declares, and at a change where Karpenter's NodePools do.
pub async fn check(plan: &mut Plan<NodeGroup>, members: &[&Node], api: Api<'_>) {
    let Some(group) = plan.whole() else { return };
    let Some(autoscaled) = &group.autoscaled else { return };
    let taint = group.exclusive.then(|| node_group::taint(&group.name));
    let settled: Vec<_> = members.iter().filter(|node| !group.is_in_transit(node)).collect();
    if let Some(taint) = &taint {
        let open = listed(
            settled.iter().filter(|node| !node.taints.contains(taint)).map(|node| &node.name),
        );
        if !open.is_empty() {
            let detail = format!(
                "{open} joined without the taint {taint}. Apply adds it, but a node that joins later is open to \
                 every project until the next apply. Have the pool give its nodes that taint."
            );
            let summary = format!("New nodes of node group {:?} may lack its taint", group.name);
            plan.advise(Problem::new(summary, detail).at(NodeGroup::EXCLUSIVE));
        }
    }
    if !plan.is_change() {
        return;
    }
    for (key, declared) in
        autoscaled.node.iter().filter(|(key, _)| gpu::is_device(resource_of(key)))
    {
        let most = settled.iter().map(|node| node.offers(resource_of(key))).max();
        if let Some(most) = most.filter(|most| most < declared) {
            let detail = format!(
                "autoscaled.node has {key} = {}, and the largest member offers {most}. Checks count on the first.",
                **declared
            );
            let summary =
                format!("The members of node group {:?} are smaller than declared", group.name);
            plan.advise(Problem::new(summary, detail).at(NodeGroup::AUTOSCALED));
        }
    }
    let autoscalers = View::planned(Some(api), api.cx).autoscalers().await.unwrap_or_default();
    report(plan, autoscalers.of_group(&group.name, &group.selector(), taint.as_ref()));
}
