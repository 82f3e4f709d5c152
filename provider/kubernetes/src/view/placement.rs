//! The nodes that a function may use, and the pods that are its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gpufleet_plugin::Value;
use gpufleet_rules::Toleration;
use gpufleet_rules::fit::{Place, Running, Workload};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::inventory::{Node, Taint};
use gpufleet_rules::quota::{Backend, Quota};
use gpufleet_rules::scheduler::{NodeGroups, Scheduler};
use serde::Deserialize;

use super::node_group::{self, NodeGroupPolicy};
use super::survey::UNFINISHED;
use super::{View, backend};
use crate::client::{Json, Kind, Selection};

/// A node group or flavor by its name, and the taints that a pod must tolerate to be admitted to it.
type Pool<'a> = (&'a str, NodeGroupPolicy, Vec<Taint>);

/// Where a function's pods may land.
pub struct Placement {
    /// All of the cluster's nodes, and those that autoscaled groups can still get for the function.
    pub all: Arc<Vec<Node>>,
    /// The node group or flavor of each of its quota's pools, if all of them are known.
    pub places: Vec<Place>,
    /// The nodes to which its node group or its quota keeps it.
    members: Option<Vec<Node>>,
    /// The names of those among `all` that have yet to come.
    to_come: BTreeSet<String>,
}

impl Placement {
    pub fn nodes(&self) -> &[Node] {
        self.members.as_ref().unwrap_or(&self.all)
    }

    /// Those of its [`nodes`](Self::nodes) that exist, unless all of them do.
    pub fn present_nodes(&self) -> Option<Vec<Node>> {
        let exists = |node: &&Node| !self.to_come.contains(&node.name);
        let nodes = self.nodes().iter();
        (!nodes.clone().all(|node| exists(&node))).then(|| nodes.filter(exists).cloned().collect())
    }
}

impl View<'_> {
    /// Where a function may land, if that can be told. It gets the tolerations that its queue will add to its pods.
    pub async fn placement(
        self,
        function: &mut Workload,
        quota: Option<&Quota>,
        scheduler: Scheduler,
    ) -> Option<Placement> {
        let mut all = self.nodes().await?;
        let pools = self.pools(quota, scheduler).await.unwrap_or_default();
        let groups: Vec<_> =
            pools.iter().map(|(group, ..)| *group).chain(function.node_group.as_deref()).collect();
        let new_nodes = Box::pin(self.nodes_to_come(&groups, &all, function)).await;
        let to_come = new_nodes.iter().map(|node| node.name.clone()).collect();
        if !new_nodes.is_empty() {
            Arc::make_mut(&mut all).extend(new_nodes);
        }
        let place = |(group, policy, taints): &Pool| Place {
            taints: taints.clone(),
            selector: policy.node_selector.clone(),
            members: self.members(group, policy, &all),
        };
        let places: Vec<_> = pools.iter().map(place).collect();
        let members = match &function.node_group {
            Some(group) => {
                Some(self.members(group, &self.node_group(group).await.as_option()?, &all))
            }
            None if places.is_empty() => None,
            None => Some(places.iter().flat_map(|place| place.members.clone()).collect()),
        };
        if scheduler.profile().node_groups == NodeGroups::Flavor {
            for (group, policy, _) in pools {
                // An exclusive group's admission policy allows the flavor's toleration only in its projects.
                let is_let_in = policy.used_by.iter().flatten().any(|it| *it == function.project);
                let own = Toleration::from(&node_group::taint(group));
                function.tolerations.extend((policy.exclusive && is_let_in).then_some(own));
                function.tolerations.extend(policy.tolerations);
            }
        }
        Some(Placement { all, places, members, to_come })
    }

    /// A function's own pods that have not ended, as they are now.
    pub async fn running(
        self,
        project: &str,
        selector: &BTreeMap<String, String>,
        platform: Platform,
    ) -> Option<Vec<Running>> {
        let own = Selection::all(Kind::POD).within(project).labelled(selector);
        let pods = self.api?.list(&own.with_fields(UNFINISHED)).await.ok()?;
        let mut running =
            pods.iter().map(|pod| Running::of(pod, platform)).collect::<Option<Vec<_>>>()?;
        for running in &mut running {
            self.measure_cards(&mut running.pod, platform).await;
        }
        Some(running)
    }

    /// The node groups or flavors to which a quota keeps its work, if it does and all of them are known.
    async fn pools<'q>(
        self,
        quota: Option<&'q Quota>,
        scheduler: Scheduler,
    ) -> Option<Vec<Pool<'q>>> {
        let mut pools = Vec::new();
        for (_, place) in quota?.places() {
            let (policy, taints) = match self.node_group(place?).await {
                Value::Value(policy) => (policy, Vec::new()),
                Value::Null => self.foreign_flavor(place?, scheduler).await?,
                Value::Unknown => return None,
            };
            pools.push((place?, policy, taints));
        }
        let is_ignored = scheduler.profile().node_groups == NodeGroups::NodeLabel
            && self.api?.volcano_configuration().await.is_some_and(|it| it.ignores_node_groups());
        (!is_ignored).then_some(pools)
    }

    /// A ResourceFlavor that something else made, as the node group that it amounts to, with its `nodeTaints`.
    async fn foreign_flavor(
        self,
        name: &str,
        scheduler: Scheduler,
    ) -> Option<(NodeGroupPolicy, Vec<Taint>)> {
        let Backend::Kueue(version) = backend::of_scheduler(scheduler, self.api?).await.ok()?
        else {
            return None;
        };
        let flavor = self.object(&Kind::from(version.flavor()).named(name)).await??;
        let policy = NodeGroupPolicy {
            node_selector: flavor["spec"]["nodeLabels"].string_map(),
            tolerations: Vec::deserialize(&flavor["spec"]["tolerations"]).unwrap_or_default(),
            ..NodeGroupPolicy::default()
        };
        Some((policy, Vec::deserialize(&flavor["spec"]["nodeTaints"]).unwrap_or_default()))
    }
}
