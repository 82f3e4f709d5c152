use super::{
    Ancestors, Blocks, ConfigurationFile, Enforcement, Gangs, NodeGroups, Profile, QueueKey,
    QueueNaming, Scope,
};
use crate::{
    gpu::Sharing,
    quota::{Backend, Kind, VOLCANO_QUEUE_ANNOTATION},
};

pub const PROFILE: Profile = Profile {
    name: "volcano",
    title: "Volcano",
    detected_by: &[Backend::Volcano.object_kind(Kind::Queue)],
    includes: None,
    configuration: Some(ConfigurationFile {
        namespace: "volcano-system",
        config_map: "volcano-scheduler-configmap",
        entry: "volcano-scheduler.conf",
    }),
    cce_component: Some("CCE AI Job Scheduler"),

    pod_scheduler_name: Some("volcano"),
    queue_naming: QueueNaming::Key(VOLCANO_QUEUE_ANNOTATION, QueueKey::PodAnnotation),
    default_queue: Some("default"),
    queue_is_immutable: false,
    writes_default_queue: false,
    preemptibility: None,

    queue_scope: Scope::Cluster,
    enforcement: Enforcement::Scheduling,
    ancestors: Ancestors::MayBind,
    node_groups: NodeGroups::NodeLabel,
    helper_namespaces: &[],

    gangs: Gangs::IfProvider("volcano"),
    admits_surge_groups: true,
    blocks: Blocks::Refused(
        "Volcano takes a topology only from a PodGroup, and LeaderWorkerSet gives its PodGroups none.",
    ),

    has_fractions: false,
    sharing: Some(Sharing::VolcanoVgpu),
};
