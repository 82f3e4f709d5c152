//! The labels and the taint that a group puts on its members.
//!
//! Each group applies labels as a field manager of its own, so Kubernetes keeps track of whose is whose, in
//! whichever order two groups pass a node between them.

use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use gpufleet_plugin::Result;
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::VOLCANO_NODE_GROUP_LABEL;
use serde_json::{Value, json};

use super::claims::{Claim, Rivals};
use super::facts::Facts;
use super::overwritten::{self, Overwritten};
use super::{GROUP_KEY, Labels, NodeGroup};
use crate::apply::{Drift, FieldPath, MANAGER, addressed};
use crate::client::{Api, ApiError, Json, Kind};
use crate::view::node_group;

const NODES_AT_ONCE: usize = 16;

/// Owns the labels that were put back, so that no group's manager removes them.
const RESTORER: &str = "gpufleet-restored";

pub struct Marks {
    group: String,
    claim: Claim,
    labels: Labels,
    is_tainting: bool,
    /// Whether members join between two applies, and so may lack the labels.
    is_autoscaled: bool,
}

fn manager(group: &str) -> String {
    format!("{MANAGER}-node-group-{group}")
}

/// The groups that have put this label on the node.
pub fn groups_with<'a>(label: &str, node: &'a Node) -> Vec<&'a str> {
    let appliers = node.applied_labels.iter().filter(|(_, keys)| keys.contains(label));
    appliers.filter_map(|(by, _)| by.strip_prefix(&manager(""))).collect()
}

impl Marks {
    pub fn of(group: &NodeGroup, facts: &Facts) -> Self {
        let own = [
            (GROUP_KEY, group.nodes.is_some()),
            (VOLCANO_NODE_GROUP_LABEL, facts.layout.serves.volcano),
        ];
        let own = own.into_iter().filter(|(_, is_needed)| *is_needed);
        let mut labels = group.node_labels.clone();
        labels.extend(own.map(|(key, _)| (key.to_owned(), group.name.clone())));
        Self { claim: Claim::of(group), labels, is_tainting: group.exclusive, ..Self::none(group) }
    }

    /// The marks of a group that is going: writing them clears every node.
    pub fn none(group: &NodeGroup) -> Self {
        Self {
            group: group.name.clone(),
            claim: Claim::NOTHING,
            labels: Labels::new(),
            is_tainting: false,
            is_autoscaled: group.autoscaled.is_some(),
        }
    }

    /// Marks the members, and clears the nodes that are no longer members.
    pub async fn write(self, api: Api<'_>) -> Result<()> {
        let nodes = api.nodes_now().await?;
        let writes: Vec<_> = nodes.iter().map(|node| self.write_node(node, api)).collect();
        stream::iter(writes).buffer_unordered(NODES_AT_ONCE).try_collect::<()>().await?;
        api.forget_nodes().await;
        Ok(())
    }

    /// What [`write`](Self::write) would change. A node that another group claims too is not fought over.
    pub async fn drift(&self, nodes: &[Node], rivals: &Rivals, api: Api<'_>) -> Result<Vec<Drift>> {
        let undisputed = nodes.iter().filter(|node| !rivals.contains_key(&node.name));
        let found = try_join_all(undisputed.map(|node| self.drift_of(node, api))).await?;
        Ok(found.into_iter().flatten().collect())
    }

    pub fn are_on_any(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| self.is_on(node))
    }

    fn manager(&self) -> String {
        manager(&self.group)
    }

    fn is_on(&self, node: &Node) -> bool {
        self.has_labelled(node) || self.has_tainted(node)
    }

    fn has_labelled(&self, node: &Node) -> bool {
        node.applied_labels.contains_key(&self.manager())
    }

    /// The keys of the labels that the group has put on a node.
    fn labels_on<'a>(&self, node: &'a Node) -> impl Iterator<Item = &'a String> + use<'a> {
        node.applied_labels.get(&self.manager()).into_iter().flatten()
    }

    fn has_tainted(&self, node: &Node) -> bool {
        node.taints.contains(&node_group::taint(&self.group))
    }

    async fn write_node(&self, node: &Node, api: Api<'_>) -> Result<()> {
        let is_member = self.claim.has(node);
        let labels = if is_member { &self.labels } else { &Labels::new() };
        let has_leftovers = labels.is_empty() && self.has_labelled(node);
        if has_leftovers || !self.labels_on(node).eq(labels.keys()) || !node.matches(labels) {
            self.label(node, labels, api).await?;
        }
        let is_wanted = is_member && self.is_tainting;
        if is_wanted != self.has_tainted(node) {
            self.taint(node, is_wanted, api).await?;
        }
        Ok(())
    }

    async fn label(&self, node: &Node, labels: &Labels, api: Api<'_>) -> Result<()> {
        let key = Kind::NODE.named(&node.name);
        let recorded = loop {
            let Some(live) = api.get(&key).await? else { return Ok(()) };
            let Overwritten { restored, recorded } = Overwritten::of(&live, &self.group, labels);
            match restore(&live, restored, api).await {
                Err(error) if error.is_conflict() => {
                    api.cx.sleep(Duration::from_millis(20)).await?
                }
                outcome => break outcome.map(|()| recorded)?,
            }
        };
        let annotations = json!({ overwritten::ANNOTATION: (!recorded.is_empty()).then(|| json!(recorded).to_string()) });
        // With its UID, apply conflicts if the node has left, instead of creating a phantom.
        let mut body = json!({ "metadata": { "uid": node.uid, "labels": labels, "annotations": annotations } });
        crate::apply::prune(&mut body);
        match api.apply(&key, &self.manager(), &addressed(&key, &body)).await {
            Err(error) if error.is_conflict() => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// A node's taints are one list, so it is edited as it was read, and read again if it changed meanwhile.
    async fn taint(&self, node: &Node, is_wanted: bool, api: Api<'_>) -> Result<()> {
        let (key, ours) = (Kind::NODE.named(&node.name), json!(node_group::taint(&self.group)));
        // The taint of the group that a node comes from has the same key, and must make way.
        let stays = |taint: &&Value| {
            taint["key"] != GROUP_KEY || (!is_wanted && taint["value"] != ours["value"])
        };
        while let Some(live) = api.get(&key).await? {
            let others = live["spec"]["taints"].items().iter().filter(stays);
            let taints: Vec<_> = others.chain(is_wanted.then_some(&ours)).collect();
            let version = &live["metadata"]["resourceVersion"];
            let patch =
                json!({ "metadata": { "resourceVersion": version }, "spec": { "taints": taints } });
            match api.patch(&key, MANAGER, &patch).await {
                Err(error) if error.is_conflict() => {
                    api.cx.sleep(Duration::from_millis(20)).await?
                }
                Err(error) if error.is_absence_of(&node.name) => break,
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        Ok(())
    }

    async fn drift_of(&self, node: &Node, api: Api<'_>) -> Result<Vec<Drift>> {
        let key = Kind::NODE.named(&node.name);
        if !self.claim.has(node) {
            let change = "is no longer a member, but has the group's labels or taint";
            return Ok(Vec::from_iter(self.is_on(node).then(|| Drift::of(&key, change))));
        }
        let at = |path: &FieldPath, change| Drift {
            field: Some(path.to_string()),
            ..Drift::of(&key, change)
        };
        let mut found = Vec::new();
        for (label, value) in &self.labels {
            let path = FieldPath::new(&["metadata", "labels", label]);
            match node.label(label) {
                Some(live) if live == value => {}
                Some(_) => {
                    let live = api.lookup(&key).await?;
                    found.extend(
                        live.map(|live| Drift::of_field(&key, &live, &path, &self.manager())),
                    );
                }
                None if self.is_autoscaled => {}
                None => found.push(at(&path, "is missing")),
            }
        }
        for label in self.labels_on(node).filter(|label| !self.labels.contains_key(*label)) {
            found
                .push(at(&FieldPath::new(&["metadata", "labels", label]), "has yet to be removed"));
        }
        if self.is_tainting != self.has_tainted(node) {
            let change =
                if self.is_tainting { "lacks the group's taint" } else { "has the group's taint" };
            found.push(at(&FieldPath::new(&["spec", "taints"]), change));
        }
        Ok(found)
    }
}

/// Puts earlier values back while the labels are still the group's, so that the node is never without them.
/// It conflicts if the node has changed since it was read.
async fn restore(live: &Value, values: Labels, api: Api<'_>) -> Result<(), ApiError> {
    if values.is_empty() {
        return Ok(());
    }
    let (key, mut node) = (Kind::NODE.named(live.name()), Node::from(live));
    // Apply would remove the labels that were put back before, if it did not name them again.
    let earlier = node.applied_labels.remove(RESTORER).unwrap_or_default();
    node.labels.retain(|label, _| earlier.contains(label));
    node.labels.extend(values);
    let version = &live["metadata"]["resourceVersion"];
    let body = json!({ "metadata": { "uid": node.uid, "resourceVersion": version, "labels": node.labels } });
    api.apply(&key, RESTORER, &addressed(&key, &body)).await.map(drop)
}
