//! `gpufleet_node_group`: a set of nodes, who may use them, and what runs on them inherits.

mod adoption;
mod autoscaled;
mod checks;
mod claims;
mod data_source;
mod destroy;
mod drift;
mod exclusive;
mod facts;
mod flavor;
mod gpud;
mod lifecycle;
mod marks;
mod objects;
mod overwritten;
mod planning;
mod readers;
mod record;
mod secrets;
mod status;
mod stranded;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use autoscaled::Autoscaled;
pub use data_source::NodeGroupData;
use gpufleet_plugin::{Attributes, Parsed, Secret};
use gpufleet_rules::{Toleration, names};
use serde::{Deserialize, Serialize};
use status::Status;
pub use status::recorded_expectation;

use crate::apply::{Common, not_reserved};
use crate::view::node_group::{GROUP_KEY, NodeGroupPolicy, not_a_groups_taint, shared_name};

type Names = BTreeSet<String>;
type Labels = BTreeMap<String, String>;

/// A set of nodes, who may run on them, and what functions on them inherit.
///
/// It is a record in the provider's `system_namespace`, labels on its nodes and, when it is `exclusive`, a taint
/// and an admission policy. Under Kueue it is a ResourceFlavor too. Destroy leaves the nodes and their pods, and
/// refuses while functions use the group, unless `force_destroy` is set.
#[derive(Clone, Attributes)]
pub struct NodeGroup {
    /// The name by which functions and quotas refer to it.
    #[attribute(forces_replacement, check = names::dns_label)]
    name: String,
    /// The members, by name. A node is in one group only.
    #[attribute(checked, non_empty, conflicts_with = Self::NODE_SELECTOR, check = names::dns_subdomain)]
    nodes: Option<Names>,
    /// The members, by labels that each of them has. A node that joins later is a member at once.
    #[attribute(checked, check_keys = names::label_key, check_keys = not_reserved, check = names::label_value)]
    node_selector: Option<Labels>,
    /// Say that an autoscaler adds and removes its members. Checks then count the nodes that can come, it is healthy
    /// when empty, and functions wait for a node. See [autoscaled nodes](../guides/autoscaled-nodes.md).
    #[attribute(checked)]
    autoscaled: Option<Autoscaled>,
    /// The taints of its members that its functions tolerate, each as `KEY[=VALUE][:EFFECT]`, such as
    /// `sku=gpu:NoSchedule`. A value or an effect that is left out matches any. Under Kueue its flavor has them too.
    #[attribute(check = not_a_groups_taint)]
    tolerations: BTreeSet<Parsed<Toleration>>,
    /// The projects whose functions may run on it. Left out, any project's may.
    #[attribute(check = names::dns_label)]
    used_by: Option<Names>,
    /// The projects whose members may read its record, besides those of `used_by`.
    #[attribute(check = names::dns_label)]
    visible_to: Names,
    /// Taint the members, and have the API server refuse any pod outside `used_by` that could get onto them.
    /// Without this, `used_by` binds only this provider's functions.
    #[attribute(default = false)]
    exclusive: bool,
    /// The namespaces that `exclusive` leaves alone, such as those of DaemonSets that must run on every node.
    /// `kube-system` always is, and so are those in which KAI and Run:ai reserve shared GPUs.
    #[attribute(check = names::dns_label)]
    exempt_namespaces: Names,
    /// The card that each member should have, as `nvidia-smi` prints it. One with another card is unhealthy.
    #[attribute(non_empty)]
    accelerator_type: Option<String>,
    /// Let its functions ask for `rdma`.
    #[attribute(default = false)]
    infiniband: bool,
    /// The resource by which a pod gets an RDMA device, such as `rdma/hca`.
    #[attribute(checked, check = names::resource_name)]
    rdma_resource: Option<String>,
    /// Environment variables for every function on it; a function's own value wins. Each project of `used_by`
    /// gets them as the ConfigMap `gpufleet-node-group-NAME`, for `envFrom`.
    #[attribute(check_keys = names::env_name)]
    default_env: BTreeMap<String, String>,
    /// The same for secret values, as the Secret `gpufleet-node-group-NAME`. It needs `used_by`.
    #[attribute(check_keys = names::env_name)]
    default_secret_env: BTreeMap<String, Secret>,
    /// As `default_secret_env`, but never stored in a plan or in state.
    #[attribute(write_only, requires = Self::DEFAULT_SECRET_ENV_WO_VERSION, check_keys = names::env_name)]
    default_secret_env_wo: Option<BTreeMap<String, Secret>>,
    /// Change it to send `default_secret_env_wo` again.
    #[attribute(requires = Self::DEFAULT_SECRET_ENV_WO)]
    default_secret_env_wo_version: Option<u32>,
    /// The interfaces of the members' private network. Functions get them as `NCCL_SOCKET_IFNAME` and
    /// `GLOO_SOCKET_IFNAME`.
    #[attribute(check = validate::interface_name)]
    private_net_interfaces: Vec<String>,
    /// Run its functions on the host's network, unless one opts out.
    #[attribute(default = false)]
    host_network: bool,
    /// Let its functions ask for a privileged container.
    #[attribute(default = false)]
    privileged: bool,
    /// What each member should have. GPUd is asked where it runs. A member on which something cannot be checked
    /// is unverified, and never healthy.
    expect: Option<Expect>,
    /// More labels for the members, such as that of a Domino or Run:ai node pool. A value that one of them
    /// replaces is put back when the node leaves.
    #[attribute(check_keys = names::label_key, check_keys = not_reserved, check = names::label_value)]
    node_labels: Labels,
    /// Let destroy remove a group that functions use. Apply this before you destroy.
    #[attribute(local, default = false)]
    force_destroy: bool,
    #[attribute(flatten)]
    common: Common,
    /// A random mark that changes whenever a secret value does. Put it in an annotation of a pod template to
    /// restart that workload as functions are. Null without secrets.
    #[attribute(computed)]
    secret_revision: Option<String>,
    /// The members and their health.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Copy, Default, Attributes, Serialize, Deserialize)]
struct Expect {
    /// Exactly this many physical cards.
    gpu_count: Option<u32>,
    /// At least this many InfiniBand ports that are up. Only GPUd can tell.
    #[attribute(range = 1..=1024)]
    infiniband_count: Option<u32>,
    /// The least rate of each such port, in gigabits a second. Only GPUd can tell.
    #[attribute(range = 1..=100_000)]
    infiniband_min_gbps: Option<u32>,
}
