use super::{
    Ancestors, Blocks, Enforcement, Gangs, NodeGroups, Profile, QueueNaming, Scheduler, Scope,
};
use crate::quota::ObjectKind;

pub const PROFILE: Profile = Profile {
    name: "runai",
    title: "Run:ai",
    detected_by: &[
        ObjectKind::new("run.ai/v1", "RunaiConfig", "runaiconfigs"),
        ObjectKind::new("run.ai/v2", "Project", "projects"),
    ],
    includes: Some(Scheduler::Kai),
    configuration: None,
    cce_component: None,

    pod_scheduler_name: Some("runai-scheduler"),
    queue_naming: QueueNaming::Refused(
        "Run:ai charges a function to the Run:ai project of its namespace. Remove `quota`.",
    ),
    default_queue: None,
    queue_is_immutable: false,
    writes_default_queue: false,
    preemptibility: None,

    queue_scope: Scope::Cluster,
    enforcement: Enforcement::ControlPlane,
    ancestors: Ancestors::DoNotBind,
    node_groups: NodeGroups::Unsupported,
    helper_namespaces: &["runai-reservation"],

    gangs: Gangs::Always,
    admits_surge_groups: true,
    blocks: Blocks::Refused("The provider knows no way to give Run:ai a topology."),

    has_fractions: true,
    sharing: None,
};
