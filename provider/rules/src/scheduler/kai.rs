use super::{
    Ancestors, Blocks, Enforcement, Gangs, NodeGroups, Preemptibility, Profile, QueueKey,
    QueueNaming, Scope,
};
use crate::quota::{Backend, Kind};

pub const PROFILE: Profile = Profile {
    name: "kai",
    title: "KAI",
    detected_by: &[Backend::Kai.object_kind(Kind::Queue)],
    includes: None,
    configuration: None,
    cce_component: None,

    pod_scheduler_name: Some("kai-scheduler"),
    queue_naming: QueueNaming::Key("kai.scheduler/queue", QueueKey::LabelOnBoth),
    default_queue: Some("default-queue"),
    queue_is_immutable: false,
    writes_default_queue: false,
    preemptibility: Some(Preemptibility {
        label: "kai.scheduler/preemptibility",
        yes: "preemptible",
        no: "non-preemptible",
        below_priority: 100,
        classes: &["train", "build-preemptible"],
    }),

    queue_scope: Scope::Cluster,
    enforcement: Enforcement::Scheduling,
    ancestors: Ancestors::Bind,
    node_groups: NodeGroups::Unsupported,
    helper_namespaces: &["kai-resource-reservation", "kai-scale-adjust"],

    gangs: Gangs::Always,
    admits_surge_groups: true,
    blocks: Blocks::NamedTopology,

    has_fractions: true,
    sharing: None,
};
