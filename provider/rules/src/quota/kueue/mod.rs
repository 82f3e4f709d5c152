mod cohort;
mod groups;
mod local_queue;
mod read;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use groups::covers_to_keep;
pub use local_queue::{DEFAULT_LOCAL_QUEUE, LocalQueue};
pub(super) use read::{caveats, import, read};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Object, ObjectKind, Preemption, Quota, Share, amount, validate::Refusals};
use crate::{Quantity, gpu::NVIDIA};

/// The ResourceFlavor of quotas that name no node group. It selects no nodes, so it means any.
/// They share it, so that they can borrow from each other.
pub const ANY_FLAVOR: &str = "gpufleet-any";

/// Kueue holds back a pod that requests anything its queue does not cover, so these always are.
const ALWAYS_COVERED: [&str; 3] = ["cpu", "memory", NVIDIA];
const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// A version of Kueue's API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KueueVersion {
    /// All that Kueue serves before 0.15.
    V1Beta1,
    /// Preferred wherever it is served.
    #[default]
    V1Beta2,
}

impl KueueVersion {
    /// The `apiVersion` of its objects.
    pub const fn api_version(self) -> &'static str {
        match self {
            Self::V1Beta1 => "kueue.x-k8s.io/v1beta1",
            Self::V1Beta2 => "kueue.x-k8s.io/v1beta2",
        }
    }

    /// The version of an `apiVersion`.
    pub fn of(api_version: &str) -> Self {
        if api_version == Self::V1Beta1.api_version() { Self::V1Beta1 } else { Self::V1Beta2 }
    }

    /// The kind ResourceFlavor.
    pub const fn flavor(self) -> ObjectKind {
        ObjectKind::new(self.api_version(), "ResourceFlavor", "resourceflavors")
    }

    /// The kind LocalQueue.
    pub const fn local_queue(self) -> ObjectKind {
        ObjectKind::new(self.api_version(), "LocalQueue", "localqueues")
    }

    /// The kind ClusterQueue.
    pub const fn cluster_queue(self) -> ObjectKind {
        ObjectKind::new(self.api_version(), "ClusterQueue", "clusterqueues")
    }

    /// The kind Cohort.
    pub const fn cohort(self) -> ObjectKind {
        ObjectKind::new(self.api_version(), "Cohort", "cohorts")
    }

    const fn cohort_field(self) -> &'static str {
        match self {
            Self::V1Beta1 => "cohort",
            Self::V1Beta2 => "cohortName",
        }
    }
}

/// Kueue has no "unlimited". These are beyond any cluster, and a cohort's sum stays within 64 bits.
fn unlimited(resource: &str) -> Quantity {
    match resource {
        "memory" | "ephemeral-storage" => Quantity::whole(4 << 50),
        _ => Quantity::whole(1_000_000_000),
    }
}

impl Quota {
    /// The ResourceFlavors that its ClusterQueue names.
    pub fn flavors(&self) -> Vec<&str> {
        let shares = self.shares().into_iter().filter(|_| self.kind == Kind::Queue);
        shares.map(|share| share.place.unwrap_or(ANY_FLAVOR)).collect()
    }

    /// The resources that its ClusterQueue covers.
    pub(crate) fn covered(&self) -> BTreeSet<&str> {
        if self.has_covers() {
            return self.shares().iter().flat_map(Share::covered).collect();
        }
        self.resources().into_iter().chain(ALWAYS_COVERED).collect()
    }
}

/// What is wrong in the attributes that only Kueue takes.
pub(super) fn validate(quota: &Quota, refuse: &mut Refusals) {
    groups::validate(quota, refuse);
    local_queue::validate(quota, refuse);
}

pub(super) fn check(quota: &Quota, refuse: &mut Refusals) {
    refuse.when(
        quota.priority.is_some(),
        "priority",
        "Kueue ranks workloads, not queues. Use weight, or priority_class on the functions.",
    );
    refuse.when(
        quota.reclaimable == Some(false),
        "reclaimable",
        "Under Kueue the lender decides whether to take back a loan. Raise guaranteed instead.",
    );
    if quota.kind == Kind::Parent {
        let amounts = quota.own_share().maps().map(|(name, amounts)| (name, !amounts.is_empty()));
        let places =
            [("pools", !quota.pools.is_empty()), ("node_group", quota.node_group.is_some())];
        for (name, set) in amounts.into_iter().chain(places) {
            let detail = format!(
                "A parent is a Kueue Cohort, whose quota would add to its children's and not bound \
                 them. Set {name} on the children."
            );
            refuse.when(set, name, &detail);
        }
        return;
    }
    for share in quota.shares() {
        let own = share.resources();
        for device in quota
            .resources()
            .difference(&own)
            .filter(|name| name.contains('/') && share.covers.is_empty())
        {
            let detail = format!(
                "Another pool names {device} and this one does not, so Kueue could send pods that \
                 need it here. Give it a limit in this pool, even 0."
            );
            refuse.add(share.at.name("limit"), detail);
        }
        if quota.parent.is_none() {
            check_lone(&share, refuse);
        }
    }
}

/// Outside a cohort a queue has one figure for each resource, which it neither lends nor exceeds.
fn check_lone(share: &Share, refuse: &mut Refusals) {
    if !share.reserved.is_empty() {
        refuse.add(
            share.at.name("reserved"),
            "A Kueue queue with no parent lends nothing. Remove reserved, or set parent.",
        );
    }
    for resource in share.resources() {
        let guaranteed = amount(share.guaranteed, resource);
        if let Some(figure) = guaranteed.filter(|_| guaranteed != amount(share.limit, resource)) {
            let limit = share.attribute("limit", resource);
            let detail = format!(
                "A Kueue queue can go beyond its guarantee only by borrowing from others under the \
                 same parent. Set parent, or set {limit} to {figure} too."
            );
            refuse.add(share.attribute("guaranteed", resource), detail);
        }
    }
}

pub(super) fn objects(name: &str, quota: &Quota, version: KueueVersion) -> Vec<Object> {
    let fair_sharing = json!({ "weight": quota.weight });
    if quota.kind == Kind::Parent {
        let spec = json!({ "parentName": quota.parent, "fairSharing": fair_sharing });
        return vec![Object::new(version.cohort(), name, spec)];
    }

    let spec = json!({
        version.cohort_field(): quota.parent,
        "resourceGroups": groups::resource_groups(quota),
        "fairSharing": fair_sharing,
        "preemption": {
            // Kueue's default is never to take back what was lent.
            "reclaimWithinCohort": quota.parent.as_ref().map(|_| "Any"),
            "withinClusterQueue": quota.preemption.map(within_cluster_queue),
        },
    });
    let mut queue = Object::new(version.cluster_queue(), name, spec);
    // An empty selector admits every namespace, and none admits no namespace.
    queue.spec["namespaceSelector"] = namespace_selector(quota.project.as_deref());

    let local_queues = quota.all_local_queues(name).into_iter().map(|local| Object {
        namespace: Some(local.project),
        ..Object::new(version.local_queue(), &local.name, json!({ "clusterQueue": name }))
    });
    [queue].into_iter().chain(local_queues).collect()
}

const fn within_cluster_queue(preemption: Preemption) -> &'static str {
    match preemption {
        Preemption::Never => "Never",
        Preemption::LowerPriority => "LowerPriority",
    }
}

fn namespace_selector(project: Option<&str>) -> Value {
    project.map_or(json!({}), |project| json!({ "matchLabels": { NAMESPACE_LABEL: project } }))
}
