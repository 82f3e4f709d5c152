//! What an endpoint runs, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::{Attributes, Context, Draft, Parsed, Problem, Result};
use gpufleet_rules::{Quantity, names};

use super::Endpoint;
use super::nested::{
    self, AppProtocol, Autoscaling, LoadBalancing, Mount, Network, Queue, Reservation, ShapeName,
    Spread,
};
use crate::lepton::Lepton;
use crate::lepton::common::{Visibility, check_not_reserved};
use crate::names::check_word;
use crate::seconds;

/// The older family falls back to this port. The newer one has no default, and without a port serves nothing.
pub const DEFAULT_PORT: u16 = 40000;

#[derive(Clone, Attributes)]
pub struct Spec {
    /// The container image.
    #[attribute(non_empty)]
    pub image: String,
    /// The command and its arguments, in place of the image's own.
    pub command: Vec<String>,
    /// The port on which the container serves.
    #[attribute(default = DEFAULT_PORT, range = 1..=65535)]
    pub port: u16,
    /// What the port speaks. `grpc` needs the `endpoints` API family.
    #[attribute(default = AppProtocol::Http, checked)]
    pub app_protocol: AppProtocol,
    /// The names of the registry credentials to pull the image with.
    pub image_pull_secrets: BTreeSet<String>,
    /// Environment variables.
    #[attribute(check_keys = names::env_name, check_keys = check_not_reserved)]
    pub env: BTreeMap<String, String>,
    /// Environment variables that come from secrets: each value is a secret's name.
    #[attribute(check_keys = names::env_name, check_keys = check_not_reserved, check = check_word)]
    pub secret_env: BTreeMap<String, String>,
    /// Storage that the container sees.
    pub mounts: Vec<Mount>,
    /// The size of one replica, such as `gpu.8xh100-sxm`. `gpufleet_lepton_shapes` lists them.
    #[attribute(non_empty, checked)]
    pub resource_shape: Parsed<ShapeName>,
    /// The size of `/dev/shm`, such as `"16Gi"`.
    #[attribute(check = nested::check_mebibytes)]
    pub shared_memory: Option<Parsed<Quantity>>,
    /// The node groups that it may run on, by name or by id.
    #[attribute(checked)]
    pub node_groups: BTreeSet<String>,
    /// Only these nodes of those groups, by id.
    #[attribute(requires = Self::NODE_GROUPS, checked)]
    pub nodes: BTreeSet<String>,
    /// A fixed number of replicas. 0 stops it. Give this or `autoscaling`.
    #[attribute(range = 0..=100_000, conflicts_with = Self::AUTOSCALING)]
    pub replicas: Option<u32>,
    /// Stops the replicas after this long without a request, such as `"1h"`. A request does not start them again.
    #[attribute(check = seconds::within::<60, { seconds::MOST }>, conflicts_with = Self::AUTOSCALING)]
    pub no_traffic_timeout: Option<Duration>,
    /// Lets Lepton choose the number of replicas, by one target.
    #[attribute(validate = Autoscaling::validate, checked)]
    pub autoscaling: Option<Autoscaling>,
    /// Whether replicas must be, or should be, on different nodes.
    pub replica_spread: Option<Spread>,
    /// Its place in the queue of a node group that has quotas.
    #[attribute(checked)]
    pub queue: Option<Queue>,
    /// A reservation of nodes to run in.
    pub reservation: Option<Reservation>,
    /// Whether it uses the node's network.
    #[attribute(default = false)]
    pub host_network: bool,
    /// Whether the container is privileged.
    #[attribute(default = false)]
    pub privileged: bool,
    /// How long a replica has to start before its liveness is probed. Lepton's default is ten minutes.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    pub liveness_initial_delay: Option<Duration>,
    /// The TCP port on which liveness is probed.
    #[attribute(range = 1..=65535)]
    pub liveness_port: Option<u16>,
    /// The addresses and CIDR ranges that may call it. With none, any address may.
    pub ip_allowlist: BTreeSet<Parsed<Network>>,
    /// How requests are spread over the replicas. `maglev` is the console's sticky routing.
    pub load_balancing: Option<LoadBalancing>,
    /// Whether it can be reached from outside the workspace. Turning this off needs the `endpoints` API family.
    #[attribute(default = true, checked)]
    pub ingress_enabled: bool,
    /// How long a request may take, from `"5m"` to `"1h"`.
    #[attribute(check = seconds::within::<300, 3600>)]
    pub ingress_timeout: Option<Duration>,
    /// Who sees it in Lepton: its creator and the administrators, or with `public` every member of the workspace.
    /// This has no bearing on who can call it.
    #[attribute(default = Visibility::Private)]
    pub visibility: Visibility,
    /// Labels. They need the `deployments` API family.
    #[attribute(checked)]
    pub labels: BTreeMap<String, String>,
}

impl Spec {
    pub fn validate(config: &Draft<Endpoint>) -> Result<()> {
        let mut problems = Vec::new();
        if config.is_null(Self::REPLICAS) && config.is_null(Self::AUTOSCALING) {
            problems.push(Problem::new("Missing attribute", "Set `replicas`, or `autoscaling`."));
        }
        let plain = config.known(Self::ENV).unwrap_or_default();
        for name in config
            .known(Self::SECRET_ENV)
            .unwrap_or_default()
            .keys()
            .filter(|name| plain.contains_key(*name))
        {
            let detail = format!("{name} is in both `env` and `secret_env`. Remove it from one.");
            problems.push(Problem::invalid(detail).at(Self::SECRET_ENV.key(name)));
        }
        let mut taken = BTreeSet::new();
        for (index, mount) in config.known(Self::MOUNTS).unwrap_or_default().iter().enumerate() {
            if !taken.insert(mount.mount_path.trim_end_matches('/')) {
                let detail = format!("{:?} is mounted twice. Remove one mount.", mount.mount_path);
                problems.push(Problem::invalid(detail).at(Self::MOUNTS.index(index)));
            }
        }
        Problem::all(problems)
    }

    /// Without the settings that Lepton may fill in by itself, unless one of `declarations` gives them.
    pub fn declared_in(mut self, declarations: &[&Self]) -> Self {
        macro_rules! keep_if_declared {
            ($($field:ident),*) => {$(
                self.$field = self.$field.filter(|_| declarations.iter().any(|spec| spec.$field.is_some()));
            )*};
        }
        keep_if_declared!(
            shared_memory,
            replica_spread,
            queue,
            liveness_initial_delay,
            liveness_port,
            load_balancing,
            ingress_timeout
        );
        self.labels.retain(|key, _| declarations.iter().any(|spec| spec.labels.contains_key(key)));
        self
    }

    /// Turns the groups' ids into names, but for those that `spelling` gives by id.
    pub async fn name_groups(
        &mut self,
        spelling: &BTreeSet<String>,
        lepton: &Lepton,
        cx: &Context,
    ) -> Result<()> {
        if self.node_groups.is_subset(spelling) {
            return Ok(());
        }
        let groups = lepton.groups(cx).await?;
        let mut named = BTreeSet::new();
        for id in &self.node_groups {
            let means_it = |given: &&String| {
                *given == id || groups.with_id(id).is_some_and(|group| group.is_called(given))
            };
            let given: Vec<_> = spelling.iter().filter(means_it).cloned().collect();
            named.extend(if given.is_empty() {
                vec![groups.name_of(id).to_owned()]
            } else {
                given
            });
        }
        self.node_groups = named;
        Ok(())
    }
}
