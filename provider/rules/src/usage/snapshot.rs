//! A cluster at one moment, as far as its reader may see it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Autoscaler, DeviceClaim, Function, GroupSource, LocalQueue, Pod, PodGroup, Queue};
use crate::{
    Scheduler,
    fit::{Referent, VolcanoConfiguration},
    inventory::{Expect, Node},
};

/// All that a [`Report`](super::Report) is made from.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The name that the cluster is enrolled under.
    pub cluster: Option<String>,
    /// The queueing systems that are installed.
    pub schedulers: Vec<Scheduler>,
    /// The one whose queues to report; all when unset.
    pub only_scheduler: Option<Scheduler>,
    /// The projects to report; all when empty.
    pub only_projects: BTreeSet<String>,
    /// The namespaces that could be read.
    pub projects: BTreeMap<String, Project>,
    /// The nodes. Unset unless every pod on them could be read too, since only then is it known what is free.
    pub nodes: Option<Vec<Node>>,
    /// The names of the nodes that an autoscaler is still starting, or already removing.
    pub in_transit: BTreeSet<String>,
    /// A node belongs to the first of these that selects it.
    pub node_groups: Vec<NodeGroup>,
    /// The pods that have not ended.
    pub pods: Vec<Pod>,
    /// The ResourceClaims.
    pub claims: Vec<DeviceClaim>,
    /// The Workloads and PodGroups.
    pub pod_groups: Vec<PodGroup>,
    /// The queues of every scheduler, and the ResourceQuotas.
    pub queues: Vec<Queue>,
    /// The schedulers whose queues could not be read.
    pub unread_queues: BTreeSet<Scheduler>,
    /// Kueue's LocalQueues, if they could be read.
    pub local_queues: Option<Vec<LocalQueue>>,
    /// Volcano's configuration, if it could be read.
    pub volcano: Option<std::sync::Arc<VolcanoConfiguration>>,
    /// The functions that use GPUs or are ours.
    pub functions: Vec<Function>,
    /// The HorizontalPodAutoscalers.
    pub autoscalers: Vec<Autoscaler>,
    /// The namespace and name of each object that exists, for the kinds that functions name and that could be read.
    /// The namespace is empty for a cluster-wide kind.
    pub existing: BTreeMap<Referent, HashSet<(String, String)>>,
    /// A sentence on each thing that could not be read.
    pub not_visible: Vec<String>,
}

/// What is kept of a namespace.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// Whether a `gpufleet_project` made it. Such a one is reported even while it is idle.
    pub is_ours: bool,
    /// The Pod Security level that it enforces.
    pub pod_security: Option<&'static str>,
    /// Whether it has `require_quota`, and no annotation that gives Volcano a default queue.
    pub requires_named_quota: bool,
}

/// A node group, or one of Kueue's flavors.
#[derive(Clone, Debug)]
pub struct NodeGroup {
    /// Its name.
    pub name: String,
    /// What defines it.
    pub source: GroupSource,
    /// Selects its members.
    pub selector: BTreeMap<String, String>,
    /// What each member should have.
    pub expect: Expect,
}

impl Snapshot {
    pub(super) fn shows(&self, project: &str) -> bool {
        self.only_projects.is_empty() || self.only_projects.contains(project)
    }

    /// The installed system that holds the queues of this scheduler, as Run:ai does KAI's.
    pub(super) fn installed(&self, scheduler: Scheduler) -> Option<Scheduler> {
        let holds = |it: &Scheduler| *it == scheduler || it.profile().includes == Some(scheduler);
        self.schedulers.iter().copied().find(holds)
    }

    /// Whether ResourceQuotas stand in for queues. Beside a scheduler they only cap what bypasses it.
    pub(super) fn has_only_resource_quotas(&self) -> bool {
        self.only_scheduler.map_or(self.schedulers.is_empty(), Scheduler::is_built_in)
    }
}
