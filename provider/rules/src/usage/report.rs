//! The figures. Their JSON is a public interface: change it only by addition.

use std::fmt;

use serde::Serialize;

use super::{Gpus, Owner};
use crate::Scheduler;

/// Who holds the GPUs, who waits, and what is unwell.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The name that the cluster is enrolled under.
    pub cluster: Option<String>,
    /// The queueing systems that are installed.
    pub schedulers: Vec<Scheduler>,
    /// The projects that it is limited to; empty for the whole cluster.
    pub only_projects: Vec<String>,
    /// The sums over `projects`.
    pub totals: Totals,
    /// The whole cluster's GPU nodes, if they and all pods could be read.
    pub capacity: Option<Capacity>,
    /// Each quota comes before those below it.
    pub quotas: Vec<QuotaUsage>,
    /// By name.
    pub projects: Vec<ProjectUsage>,
    /// Every GPU node is in one.
    pub node_groups: Vec<GroupUsage>,
    /// The workloads that hold GPUs, largest first.
    pub holders: Vec<Holder>,
    /// The workloads that wait for GPUs, longest first.
    pub waiting: Vec<Waiting>,
    /// The quotas that admit no new work.
    pub closed_quotas: Vec<Fault>,
    /// The nodes with a fault.
    pub unhealthy_nodes: Vec<Fault>,
    /// The workloads that hold GPUs for a pod that cannot run.
    pub failing: Vec<Trouble>,
    /// The functions that run, and whose pods would not start again.
    pub cannot_restart: Vec<Trouble>,
    /// The functions whose replica count an autoscaler sets.
    pub autoscaled: Vec<Autoscaled>,
    /// Sentences on how to read the figures of this cluster.
    pub notes: Vec<String>,
    /// A sentence on each thing that the user may not read.
    pub not_visible: Vec<String>,
}

/// What pods hold and wait for.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    /// What pods that have a node hold.
    pub held: Gpus,
    /// What work that has no node yet asks for.
    pub waiting: Gpus,
    /// The part of `held` that no queue counts.
    pub outside_queues: Gpus,
}

/// What some nodes have. `gpus` is the sum of `held`, `free` and `unavailable`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Capacity {
    /// How many nodes there are.
    pub nodes: u64,
    /// The healthy ones of which no GPU is held.
    pub free_nodes: u64,
    /// Physical cards, as far as the nodes show them.
    pub cards: u64,
    /// What the cards offer to pods.
    pub gpus: Gpus,
    /// What pods hold.
    pub held: Gpus,
    /// What a pod could get.
    pub free: Gpus,
    /// The rest: unhealthy, or on a node that is cordoned or not ready.
    pub unavailable: Gpus,
}

/// One quota. A parent's figures include those of the quotas below it.
#[derive(Clone, Debug, Serialize)]
pub struct QuotaUsage {
    /// Its name; `PROJECT/NAME` for a ResourceQuota.
    pub name: String,
    /// `queue`, `parent` or `resource_quota`.
    pub kind: &'static str,
    /// The system that enforces it.
    pub scheduler: Scheduler,
    /// The quota above it.
    pub parent: Option<String>,
    /// How many quotas are above it.
    pub depth: usize,
    /// What its scheduler charges to it.
    pub held: Gpus,
    /// Unset where it has no guarantee, or one without bound.
    pub guaranteed: Option<Gpus>,
    /// The part of `held` that is beyond the guarantee.
    pub borrowed: Gpus,
    /// Unset where it has none.
    pub limit: Option<Gpus>,
    /// What its work that has no node asks for.
    pub waiting: Gpus,
    /// Whether it admits no new work.
    pub closed: bool,
}

/// One project.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ProjectUsage {
    /// Its namespace.
    pub name: String,
    /// What its pods hold and wait for.
    #[serde(flatten)]
    pub totals: Totals,
    /// The guarantees of the quotas that are declared for it, or that only its work is in.
    pub guaranteed: Option<Gpus>,
    /// What those quotas borrow.
    pub borrowed: Gpus,
}

/// What makes some nodes a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupSource {
    /// A `gpufleet_node_group`.
    NodeGroup,
    /// One of Kueue's ResourceFlavors.
    Flavor,
    /// They are in neither, and have the same card.
    Model,
}

/// One group of nodes.
#[derive(Clone, Debug, Serialize)]
pub struct GroupUsage {
    /// The name of the node group, the flavor or the card.
    pub name: String,
    /// Which of those it is.
    pub source: GroupSource,
    /// The sums over `members`.
    #[serde(flatten)]
    pub capacity: Capacity,
    /// What quotas are guaranteed on this very group.
    pub guaranteed: Option<Gpus>,
    /// What they borrow there.
    pub borrowed: Gpus,
    /// What waits, and can go to no other group.
    pub waiting: Gpus,
    /// By name.
    pub members: Vec<NodeUsage>,
}

/// One node. The figures are as in [`Capacity`].
#[derive(Clone, Debug, Serialize)]
pub struct NodeUsage {
    /// Its name.
    pub name: String,
    /// Its card.
    pub model: String,
    /// Physical cards.
    pub cards: u64,
    /// What the cards offer to pods.
    pub gpus: Gpus,
    /// What pods hold.
    pub held: Gpus,
    /// What a pod could get.
    pub free: Gpus,
    /// The rest.
    pub unavailable: Gpus,
    /// What is wrong with it.
    pub faults: Vec<String>,
    /// The workloads that hold its GPUs, each as `PROJECT/NAME`.
    pub held_by: Vec<String>,
}

/// A function, a Job, a pod, or any other workload. It prints as `PROJECT/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkloadId {
    /// Its namespace.
    pub project: String,
    /// Its name.
    pub name: String,
    /// Its kind, such as `Deployment`.
    pub kind: String,
}

/// A workload that holds GPUs.
#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    /// Which one.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// Unset outside any queue.
    pub quota: Option<String>,
    /// Its pods that hold GPUs.
    pub pods: u64,
    /// What they hold.
    pub gpus: Gpus,
}

/// A workload that waits for GPUs.
#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// Which one.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// Unset outside any queue.
    pub quota: Option<String>,
    /// Its pods that have no node, or do not exist yet.
    pub pods: u64,
    /// What they ask for.
    pub gpus: Gpus,
    /// When the first of them was created, in RFC 3339.
    pub since: Option<String>,
    /// Why it waits.
    pub reason: String,
    /// The scheduler and the name by which the workload knows its queue, while that has yet to admit it.
    #[serde(skip)]
    pub queued_in: Option<(Scheduler, String)>,
}

/// What is wrong with a node or a quota.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fault {
    /// Its name.
    pub name: String,
    /// What is wrong.
    pub reason: String,
}

/// What is wrong with a workload.
#[derive(Clone, Debug, Serialize)]
pub struct Trouble {
    /// Which one.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// What is wrong.
    pub reason: String,
}

/// A function whose replica count an autoscaler sets.
#[derive(Clone, Debug, Serialize)]
pub struct Autoscaled {
    /// Which one.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// The count now.
    pub replicas: u32,
    /// How many of those serve.
    pub ready: u32,
    /// The autoscaler's minimum.
    pub min: u32,
    /// Its maximum.
    pub max: u32,
}

impl WorkloadId {
    /// The workload of this name and kind in a project.
    pub fn new(project: &str, owner: &Owner) -> Self {
        Self { project: project.to_owned(), name: owner.name.clone(), kind: owner.kind.clone() }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.project, self.name)
    }
}
