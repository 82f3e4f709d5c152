use super::{
    Ancestors, Blocks, ConfigurationFile, Enforcement, Gangs, NodeGroups, Profile, QueueKey,
    QueueNaming, Scope,
};
use crate::{
    gpu::Sharing,
    quota::{DEFAULT_LOCAL_QUEUE, ObjectKind},
};

pub const PROFILE: Profile = Profile {
    name: "kueue",
    title: "Kueue",
    detected_by: &[ObjectKind::new("kueue.x-k8s.io/v1beta2", "ClusterQueue", "clusterqueues")],
    includes: None,
    configuration: Some(ConfigurationFile {
        namespace: "kueue-system",
        config_map: "kueue-manager-config",
        entry: "controller_manager_config.yaml",
    }),
    cce_component: None,

    pod_scheduler_name: None,
    queue_naming: QueueNaming::Key("kueue.x-k8s.io/queue-name", QueueKey::Label),
    default_queue: Some(DEFAULT_LOCAL_QUEUE),
    queue_is_immutable: true,
    writes_default_queue: true,
    preemptibility: None,

    queue_scope: Scope::Project,
    enforcement: Enforcement::Admission,
    ancestors: Ancestors::DoNotBind,
    node_groups: NodeGroups::Flavor,
    helper_namespaces: &[],

    gangs: Gangs::InQueues,
    admits_surge_groups: false,
    blocks: Blocks::FlavorTopology,

    has_fractions: false,
    sharing: Some(Sharing::Hami),
};
