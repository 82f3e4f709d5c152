//! Lepton's two families of routes, and where each keeps a setting.

use gpufleet_plugin::Choice;

/// Each is spelled as the first segment of its routes.
#[derive(Clone, Copy, Debug, PartialEq, Choice)]
pub enum Family {
    Deployments,
    Endpoints,
}

/// A setting's JSON pointer in each family, or `None` where the family lacks it.
#[derive(Clone, Copy)]
pub struct Place {
    deployments: Option<&'static str>,
    endpoints: Option<&'static str>,
}

impl Place {
    const fn new(deployments: &'static str, endpoints: &'static str) -> Self {
        Self { deployments: Some(deployments), endpoints: Some(endpoints) }
    }

    const fn shared(pointer: &'static str) -> Self {
        Self::new(pointer, pointer)
    }

    pub fn pointer(self, family: Family) -> Option<&'static str> {
        match family {
            Family::Deployments => self.deployments,
            Family::Endpoints => self.endpoints,
        }
    }
}

/// In a [`Document`](super::document::Document), this key holds the front element of `spec.components`.
pub const FRONT: &str = "front";

pub const VISIBILITY: Place =
    Place::new("/metadata/visibility", "/metadata/lepton_metadata/visibility");
pub const LABELS: Place = Place { deployments: Some("/metadata/labels"), endpoints: None };
pub const VERSION: Place = Place::shared("/metadata/semantic_version");
pub const DELETED_AT: Place = Place::shared("/metadata/deleted_at");

pub const IMAGE: Place = Place::new("/spec/container/image", "/front/image");
pub const COMMAND: Place = Place::new("/spec/container/command", "/front/command");
pub const PORTS: Place = Place::new("/spec/container/ports", "/front/ports");
pub const SHAPE: Place =
    Place::new("/spec/resource_requirement/resource_shape", "/front/resource_shape");
pub const MIN_REPLICAS: Place =
    Place::new("/spec/resource_requirement/min_replicas", "/front/min_replicas");
pub const MAX_REPLICAS: Place =
    Place::new("/spec/resource_requirement/max_replicas", "/front/max_replicas");
pub const NODE_GROUPS: Place = Place::new(
    "/spec/resource_requirement/affinity/allowed_dedicated_node_groups",
    "/front/affinity/allowed_dedicated_node_groups",
);
pub const NODES: Place = Place::new(
    "/spec/resource_requirement/affinity/allowed_nodes_in_node_group",
    "/front/affinity/allowed_nodes_in_node_group",
);
pub const SHARED_MEMORY: Place =
    Place::new("/spec/resource_requirement/shared_memory_size", "/front/shared_memory_size");
pub const HOST_NETWORK: Place =
    Place::new("/spec/resource_requirement/host_network", "/front/host_network");
pub const PRIVILEGED: Place =
    Place::new("/spec/user_security_context/privileged", "/front/user_security_context/privileged");
pub const ENVS: Place = Place::new("/spec/envs", "/front/envs");
pub const MOUNTS: Place = Place::new("/spec/mounts", "/front/mounts");
pub const AUTOSCALER: Place = Place::new("/spec/auto_scaler", "/front/autoscaling");
pub const LIVENESS_DELAY: Place = Place::new(
    "/spec/health/liveness/initial_delay_seconds",
    "/front/health/liveness/initial_delay_seconds",
);
pub const LIVENESS_PROBE: Place =
    Place::new("/spec/health/liveness/tcp", "/front/health/liveness/tcp");
pub const QUEUE: Place = Place::new("/spec/queue_config", "/front/queue_config");
pub const SPREAD: Place =
    Place::new("/spec/scheduling_policy/replica_spread", "/front/scheduling_policy/replica_spread");
pub const RESERVATION: Place = Place::new("/spec/reservation_config", "/front/reservation_config");

pub const TOKENS: Place = Place::shared("/spec/api_tokens");
pub const UNAUTHENTICATED: Place = Place::shared("/spec/allow_unauthenticated_access");
pub const IP_ALLOWLIST: Place =
    Place::new("/spec/auth_config/ip_allowlist", "/spec/access_config/ip_allowlist");
pub const LOAD_BALANCING: Place = Place::new("/spec/load_balance_config", "/spec/load_balancing");
pub const PULL_SECRETS: Place = Place::shared("/spec/image_pull_secrets");
pub const INGRESS_TIMEOUT: Place = Place::shared("/spec/ingress_timeout_seconds");
pub const INGRESS_ENABLED: Place =
    Place { deployments: None, endpoints: Some("/spec/ingress_enabled") };
pub const IS_POD: Place = Place { deployments: Some("/spec/is_pod"), endpoints: None };

pub const STATE: Place = Place::shared("/status/state");
pub const PHASE: Place = Place { deployments: Some("/status/phase"), endpoints: None };
pub const URL: Place = Place::new("/status/endpoint/external_endpoint", "/status/external_url");
