use super::{
    Ancestors, Blocks, Enforcement, Gangs, NodeGroups, Profile, QueueKey, QueueNaming, Scope,
};
use crate::gpu::Sharing;

pub const PROFILE: Profile = Profile {
    name: "native",
    title: "Kubernetes' own scheduler",
    detected_by: &[],
    includes: None,
    configuration: None,
    cce_component: None,

    pod_scheduler_name: None,
    // A ResourceQuota binds every pod in its namespace, so only an import reads this annotation.
    queue_naming: QueueNaming::Key("gpufleet/quota", QueueKey::Annotation),
    default_queue: None,
    queue_is_immutable: false,
    writes_default_queue: false,
    preemptibility: None,

    queue_scope: Scope::Project,
    enforcement: Enforcement::ResourceQuota,
    ancestors: Ancestors::DoNotBind,
    node_groups: NodeGroups::Unsupported,
    helper_namespaces: &[],

    gangs: Gangs::Never,
    admits_surge_groups: true,
    blocks: Blocks::PodAffinity,

    has_fractions: false,
    sharing: Some(Sharing::Hami),
};
