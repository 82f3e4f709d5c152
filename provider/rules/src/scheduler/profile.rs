//! The table that each scheduler fills in. It has no defaults, so that a new scheduler answers every question.

use super::Scheduler;
use crate::{gpu::Sharing, quota::ObjectKind};

/// What one scheduler does its own way.
#[derive(Debug)]
pub struct Profile {
    /// The name in a configuration.
    pub name: &'static str,
    /// The name in a sentence.
    pub title: &'static str,
    /// It is installed if the cluster serves any of these. Empty for what every cluster has.
    pub detected_by: &'static [ObjectKind],
    /// Another scheduler whose kinds it installs, and whose queues it then owns.
    pub includes: Option<Scheduler>,
    /// Where its chart puts its configuration.
    pub configuration: Option<ConfigurationFile>,
    /// The component that supplies it on Baidu CCE, where it also hands out cGPU.
    pub cce_component: Option<&'static str>,

    /// A pod's `spec.schedulerName`, or `None` where pods keep the default scheduler.
    pub pod_scheduler_name: Option<&'static str>,
    /// How a workload names its queue.
    pub queue_naming: QueueNaming,
    /// The queue of work that names none. Where queues are a project's, only if the project has one of that name.
    pub default_queue: Option<&'static str>,
    /// Whether it refuses to add, remove or change the queue of a Deployment that has ready pods.
    pub queue_is_immutable: bool,
    /// Whether it writes a default queue's name into a workload that names none.
    pub writes_default_queue: bool,
    /// How it tells work that may be preempted, if all other work must stay within its queue's guarantee.
    pub preemptibility: Option<Preemptibility>,

    /// Where the name that a workload gives for its queue is looked up.
    pub queue_scope: Scope,
    /// What holds pods to a quota.
    pub enforcement: Enforcement,
    /// Whether the limits of the quotas above a queue bind its work.
    pub ancestors: Ancestors,
    /// How a queue is tied to a node group.
    pub node_groups: NodeGroups,
    /// The namespaces in which it starts pods of its own for a workload's, with that one's node or tolerations.
    pub helper_namespaces: &'static [&'static str],

    /// Whether it starts a replica of several pods whole or not at all.
    pub gangs: Gangs,
    /// Whether the extra group of a LeaderWorkerSet's rollout gets to run for as long as it is needed.
    pub admits_surge_groups: bool,
    /// How it keeps such a replica on nodes that share a label's value.
    pub blocks: Blocks,

    /// Whether it hands out parts of a card itself, and so counts every kind of GPU as cards of one resource.
    pub has_fractions: bool,
    /// The add-on that shares cards under it.
    pub sharing: Option<Sharing>,
}

/// An entry of a ConfigMap.
#[derive(Clone, Copy, Debug)]
pub struct ConfigurationFile {
    /// The ConfigMap's namespace.
    pub namespace: &'static str,
    /// The ConfigMap's name.
    pub config_map: &'static str,
    /// The entry's key.
    pub entry: &'static str,
}

/// How a workload names its queue.
#[derive(Clone, Copy, Debug)]
pub enum QueueNaming {
    /// By a label or an annotation.
    Key(&'static str, QueueKey),
    /// It cannot. The sentences say why, and what to do.
    Refused(&'static str),
}

/// Where the key that names a queue goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKey {
    /// An annotation of the workload.
    Annotation,
    /// An annotation of its pods.
    PodAnnotation,
    /// A label of the workload, which the scheduler copies to its pods. One on the pods alone counts too.
    Label,
    /// A label of both. The workload's wins.
    LabelOnBoth,
}

/// How a scheduler tells the work that it may preempt.
#[derive(Clone, Copy, Debug)]
pub struct Preemptibility {
    /// The label that says so outright, on the workload and its pods.
    pub label: &'static str,
    /// The label's value for work that may be preempted.
    pub yes: &'static str,
    /// Its value for work that may not.
    pub no: &'static str,
    /// Without the label, work may be preempted below this priority.
    pub below_priority: i32,
    /// The scheduler's own PriorityClasses that are below it.
    pub classes: &'static [&'static str],
}

/// Whether a scheduler starts the pods of a LeaderWorkerSet's replica together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gangs {
    /// It does.
    Always,
    /// Only those of a workload that is in a queue.
    InQueues,
    /// Only if LeaderWorkerSet's own configuration names it, by this name.
    IfProvider(&'static str),
    /// It places each pod by itself.
    Never,
}

/// How a scheduler keeps a replica's pods on nodes that share a label's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    /// By the pods' affinity to each other.
    PodAffinity,
    /// By the Topology of its queue's flavors, and without one by the pods' affinity.
    FlavorTopology,
    /// By a Topology that the workload names.
    NamedTopology,
    /// It cannot. The sentence says why.
    Refused(&'static str),
}

/// Where a name is unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In the cluster.
    Cluster,
    /// In one namespace.
    Project,
}

/// What holds pods to a quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// The API server refuses any pod of the namespace that is beyond it.
    ResourceQuota,
    /// The scheduler leaves a pod pending. A resource that the queue does not name is unlimited.
    Scheduling,
    /// A gate holds a pod back until the queue admits it. The queue must name every resource that the pod requests,
    /// and what is beyond its guarantee must be borrowed from its cohort.
    Admission,
    /// A control plane outside the cluster, whose queues are no `gpufleet_quota`.
    ControlPlane,
}

/// Whether the limits of the quotas above a queue bind its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ancestors {
    /// They do.
    Bind,
    /// Only if the scheduler's configuration turns the hierarchy on.
    MayBind,
    /// They do not, or there are none.
    DoNotBind,
}

/// How a queue is tied to a node group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeGroups {
    /// By a label on the group's nodes, which a plugin of the scheduler reads.
    NodeLabel,
    /// By a ResourceFlavor, whose labels and tolerations are added to the pods.
    Flavor,
    /// It cannot be.
    Unsupported,
}
