//! A quota against the nodes, and against what already runs on it.

use std::collections::BTreeMap;

use super::{
    Finding, NamedQuota, Siblings, amount_of, listed,
    offer::{missing_resource, published_cards, supply},
    siblings::Claim,
};
use crate::{
    Amounts, Attribute, Quantity,
    gpu::{self, NVIDIA},
    inventory::Node,
    quota::{Backend, Share, VOLCANO_NODE_GROUP_LABEL, amount},
};

impl NamedQuota<'_> {
    /// Whether nodes offer the resources that it names, and as much as it promises, alone and with
    /// its siblings.
    ///
    /// `nodes_of` gives the nodes of a node group or flavor, or for `None` all nodes. Where it gives
    /// none, nothing is checked.
    pub fn on_nodes<'n>(
        self,
        nodes_of: impl Fn(Option<&str>) -> &'n [Node],
        siblings: &Siblings,
        backend: Backend,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for share in self.quota.shares() {
            let nodes = nodes_of(share.place);
            for resource in share.resources().into_iter().filter(|_| !nodes.is_empty()) {
                let counts_cards =
                    resource == NVIDIA && backend.scheduler().profile().has_fractions;
                let offered = |node: &Node| {
                    let cards = counts_cards.then(|| gpu::kai_gpus(&node.allocatable));
                    // A queue can count claimed cards too.
                    let published = (resource == NVIDIA).then(|| published_cards(node));
                    supply(node, resource).max(cards.max(published).unwrap_or_default())
                };
                let hardware: Quantity = nodes.iter().map(offered).sum();
                if !hardware.is_zero() {
                    findings.extend(self.overpromises(&share, resource, hardware, siblings));
                } else if resource.contains('/') && !is_share_of_card(resource) {
                    let wanted =
                        share.entries().find(|(_, name, n)| *name == resource && !n.is_zero());
                    let missing = wanted.and_then(|(at, ..)| missing_resource(nodes, resource, at));
                    findings.extend(missing.map(|problem| problem.certain()));
                }
            }
        }
        findings
    }

    fn overpromises(
        self,
        share: &Share,
        resource: &str,
        hardware: Quantity,
        siblings: &Siblings,
    ) -> Option<Finding> {
        let (map, own) = promise(share, resource)?;
        let here = Claim::OnNodes(share.place.map(str::to_owned));
        let (theirs, others) = siblings.others(self.name, here, resource);
        if own + theirs <= hardware {
            return None;
        }
        let (at, advisory) = (share.attribute(map, resource), own <= hardware);
        let (company, room) = if advisory {
            let names = listed(others);
            (format!(", other quotas ({names}) promise {theirs}"), hardware - theirs)
        } else {
            (String::new(), hardware)
        };
        let problem = at.problem(
            format!("Quota {:?} promises more than the nodes have", self.name),
            format!(
                "It promises {}{company}, and the nodes have {hardware}.\nLower {at} to {room}, or \
                 add nodes.",
                amount_of(own, resource)
            ),
        );
        Some(Finding { problem, advisory })
    }

    /// What it means under Volcano that it names an autoscaled node group whose `selector` lacks Volcano's label.
    pub fn on_unlabelled_nodes(
        self,
        at: &Attribute,
        group: &str,
        selector: &BTreeMap<String, String>,
    ) -> Option<Finding> {
        let problem = at.problem(
            format!("Quota {:?} will not reach the new nodes of node group {group:?}", self.name),
            format!(
                "Volcano knows a group's nodes by the label {VOLCANO_NODE_GROUP_LABEL}={group}, which the provider \
                 cannot give a node that joins between two applies. Have the pool give it, and add it to the \
                 group's node_selector."
            ),
        );
        (!selector.contains_key(VOLCANO_NODE_GROUP_LABEL)).then(|| problem.certain())
    }

    /// What it means that a node group or flavor, which it names `at` an attribute, does not exist.
    pub fn without_place(self, at: &Attribute, place: &str) -> Finding {
        let problem = at.problem(
            format!("Quota {:?} applies to no nodes", self.name),
            format!(
                "There is no node group or flavor {place:?}. Check the name. If a gpufleet_node_group \
                 makes it, refer to that resource's name, so that it is applied first."
            ),
        );
        problem.advisory()
    }

    /// Whether this plan cuts a limit below `used`, the quota's [`crate::quota::Status::used`].
    pub fn over_use(self, prior: Self, used: &Amounts) -> Vec<Finding> {
        let cuts = used.iter().filter_map(|(resource, &used)| {
            let limit = self.quota.total_limit(resource)?;
            let cut = prior.quota.total_limit(resource).is_none_or(|before| limit < before);
            let at = self.quota.shares().first()?.attribute("limit", resource);
            let problem = at.problem(
                format!("Quota {:?} is cut below what it uses", self.name),
                format!(
                    "Its work holds {}, and the new limit is {limit}. Pods that run go on, but none \
                     can start or be replaced.\nScale the work down, or keep the limit at {used}.",
                    amount_of(used, resource)
                ),
            );
            (cut && limit < used).then(|| problem.advisory())
        });
        cuts.collect()
    }
}

/// What the user promised outright, and in which map. A limit promises nothing.
pub(super) fn promise(share: &Share, resource: &str) -> Option<(&'static str, Quantity)> {
    let mut maps = share.maps().into_iter().filter(|(name, _)| *name != "limit");
    let promised = maps.find_map(|(name, amounts)| Some((name, amount(amounts, resource)?)));
    promised.filter(|(_, amount)| !amount.is_zero() && *amount != Quantity::MAX)
}

/// Pods ask for these, but nodes need not advertise them.
fn is_share_of_card(resource: &str) -> bool {
    ["nvidia.com/gpumem", "nvidia.com/gpucores", "volcano.sh/vgpu-", "baidu.com/"]
        .iter()
        .any(|prefix| resource.starts_with(prefix) && !gpu::is_device(resource))
}
