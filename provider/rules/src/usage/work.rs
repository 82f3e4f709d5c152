//! Each GPU pod with what it amounts to, and where that is counted.

use std::collections::HashMap;

use super::{
    Gpus, Pod, PodGroup, Snapshot, WorkloadId,
    tree::{Route, Tree},
};
use crate::inventory::Node;

pub(super) struct Work<'a> {
    pub pod: &'a Pod,
    pub node: Option<&'a Node>,
    pub gpus: Gpus,
    /// The same as its queue counts them.
    pub charge: Gpus,
    /// Its Workload or PodGroup, by its place in the snapshot.
    pub pod_group: Option<usize>,
    pub route: Route<'a>,
}

impl<'a> Work<'a> {
    pub fn all(snapshot: &'a Snapshot, tree: &mut Tree<'a>) -> Vec<Self> {
        let all_nodes = || snapshot.nodes.iter().flatten();
        let nodes: HashMap<_, _> = all_nodes().map(|node| (&node.name, node)).collect();
        let with_largest_cards = all_nodes()
            .max_by_key(|node| node.gpus().into_values().filter_map(|it| it.memory).max());
        let mut claimed = HashMap::<_, Gpus>::new();
        for claim in &snapshot.claims {
            *claimed.entry(&claim.pod).or_default() += claim.gpus;
        }
        let pod_groups = PodGroups::new(&snapshot.pod_groups);
        let pods = snapshot.pods.iter().filter(|pod| !pod.is_helper());
        let work = pods.map(|pod| {
            let node = pod.node.as_ref().and_then(|name| nodes.get(name)).copied();
            let (pod_group, cards) = (pod_groups.of(pod), node.or(with_largest_cards));
            let of_pod_group =
                pod_group.map(|it| &snapshot.pod_groups[it]).filter(|it| !it.queue.is_empty());
            let named = of_pod_group.map(|it| (it.scheduler, &*it.queue));
            let named = named.or(pod.queue.as_ref().map(|(scheduler, name)| (*scheduler, &**name)));
            // A request for `nvidia.com/gpu` can be met by a claim, which must not count a second time.
            let claimed = claimed.get(&pod.uid).copied().unwrap_or_default();
            let gpus = pod.gpus(cards).max(claimed);
            let charge = named.map_or(gpus, |(it, _)| pod.charge(it, cards).max(claimed));
            Self { pod, node, gpus, charge, pod_group, route: tree.route(&pod.project, named) }
        });
        work.collect()
    }

    pub fn workload(&self) -> WorkloadId {
        WorkloadId::new(&self.pod.project, &self.pod.owner)
    }

    pub fn holds_gpus(&self) -> bool {
        self.pod.node.is_some() && !self.gpus.is_zero()
    }
}

/// Finds a pod's group: a PodGroup by the name that the pod has for it, and a Workload by its owner.
struct PodGroups<'a> {
    by_name: HashMap<(&'a str, &'a str), usize>,
    by_owner: HashMap<(&'a str, &'a str, &'a str), usize>,
}

impl<'a> PodGroups<'a> {
    fn new(pod_groups: &'a [PodGroup]) -> Self {
        let (mut by_name, mut by_owner) = (HashMap::new(), HashMap::new());
        for (index, pod_group) in pod_groups.iter().enumerate() {
            if pod_group.scheduler.profile().pod_scheduler_name.is_some() {
                by_name.insert((&*pod_group.project, &*pod_group.name), index);
                continue;
            }
            for owner in &pod_group.owners {
                let found = by_owner
                    .entry((&*pod_group.project, &*owner.kind, &*owner.name))
                    .or_insert(index);
                // A LeaderWorkerSet has a Workload for each replica, and only one that waits has a reason.
                if pod_group.pending.is_some() {
                    *found = index;
                }
            }
        }
        Self { by_name, by_owner }
    }

    /// Kueue can admit pods that another scheduler then places. Its quota is the one that they wait for.
    fn of(&self, pod: &'a Pod) -> Option<usize> {
        let project = pod.project.as_str();
        let owned = |kind, name| self.by_owner.get(&(project, kind, name));
        let named = || self.by_name.get(&(project, pod.group.as_deref()?));
        let workload = owned("Pod", &pod.name).or_else(|| owned(&pod.owner.kind, &pod.owner.name));
        workload.or_else(named).copied()
    }
}
