//! `data.gpufleet_lepton_node_group`.

mod expect;
mod members;

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_plugin::{Attributes, Context, DataSource, Problem, Progress, Result};

use super::Lepton;
use super::api::{self, Groups};
use super::common::Status;
use crate::json::first_given;
use expect::Expect;
use members::{Gpus, Machine, Node};

/// A node group of DGX Cloud Lepton, bring-your-own-compute or managed: its settings, its machines and their
/// health, and its free GPUs. With `expect` it is also a gate, which can wait for machines to join.
///
/// Lepton has no public call that creates or changes a node group. Do that in its console.
#[derive(Clone, Attributes)]
pub struct NodeGroup {
    /// Lepton's id of the group, which differs from its name.
    id: String,
    /// `customer-node` for bring-your-own-compute, and `lepton-node` for machines that Lepton manages.
    node_mode: Option<String>,
    /// The workspaces that use it.
    used_by: Vec<String>,
    /// Its card. If the group names none, the one that all of its nodes have.
    accelerator_type: Option<String>,
    /// Whether InfiniBand is enabled.
    infiniband: bool,
    /// The network interfaces for traffic between its nodes.
    private_net_interfaces: Vec<String>,
    /// The network interfaces for traffic from outside.
    public_net_interfaces: Vec<String>,
    /// How many nodes it is meant to have.
    desired_nodes: Option<u32>,
    /// Whether it has quotas, without which an endpoint cannot have a `queue`.
    quota_enabled: bool,
    /// Its storage, by name.
    volumes: BTreeMap<String, Volume>,
    /// The machines that have joined, in the order of their ids.
    nodes: Vec<Node>,
    /// Every machine that has registered, including those that are still joining or have failed.
    machines: Vec<Machine>,
    /// The GPUs of the usable nodes.
    gpus: Gpus,
    /// `Ready` if it has a usable node, or else `NotReady`.
    status: Status,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The group's name, or its id.
    #[attribute(non_empty)]
    name: String,
    /// What must be true of it. Otherwise reading it fails, and says which machines fall short and why.
    expect: Option<Expect>,
}

#[derive(Clone, Attributes)]
struct Volume {
    /// Where it is: `local`, `remote` or `nfs`.
    from: String,
    /// Its size.
    size_in_gb: u64,
    /// Where the console offers to mount it.
    default_mount_path: Option<String>,
}

impl NodeGroup {
    fn new(group: api::Group, nodes: &[api::Node], machines: &[api::Machine]) -> Self {
        let spec = group.spec;
        let volumes = spec.volumes.into_iter().map(|volume| {
            let api::Volume { name, from, size_in_gb, default_mount_path } = volume;
            (
                name,
                Volume { from, size_in_gb, default_mount_path: first_given([&default_mount_path]) },
            )
        });
        let ready = nodes.iter().any(api::Node::is_usable);
        Self {
            id: group.metadata.id,
            node_mode: first_given([&spec.node_mode]),
            used_by: spec.workspaces,
            accelerator_type: first_given([&spec.gpu_product])
                .or_else(|| members::common_card(nodes)),
            infiniband: spec.infini_band_enabled,
            private_net_interfaces: spec.networking.private_net_interfaces,
            public_net_interfaces: spec.networking.public_net_interfaces,
            desired_nodes: spec.desired_nodes,
            quota_enabled: group.status.quota_enabled,
            volumes: volumes.collect(),
            nodes: nodes.iter().map(Node::new).collect(),
            machines: machines.iter().map(|machine| Machine::new(machine, nodes)).collect(),
            gpus: Gpus::of(nodes),
            status: Status {
                ready,
                phase: if ready { "Ready" } else { "NotReady" }.to_owned(),
                reason: (!ready).then(|| "It has no usable node.".to_owned()),
            },
        }
    }

    async fn look(id: &str, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let group: api::Group = lepton.client.get([Groups::PATH, id]).send(cx).await?;
        let mut nodes = lepton.nodes(&group, cx).await?;
        let listed = lepton
            .client
            .get([Groups::PATH, id, "machines"])
            .send::<Option<Vec<api::Machine>>>(cx)
            .await;
        let mut machines = match listed {
            // A workspace that only uses a group may not be shown its machines.
            Err(error) if error.status() == Some(403) => {
                cx.warn(error.note("So `machines` is empty. `nodes` is complete.").into());
                Vec::new()
            }
            listed => listed?.unwrap_or_default(),
        };
        nodes.sort_by(|a, b| a.metadata.id.cmp(&b.metadata.id));
        machines.sort_by(|a, b| a.status.machine_id.cmp(&b.status.machine_id));
        Ok(Self::new(group, &nodes, &machines))
    }
}

impl DataSource for NodeGroup {
    const TYPE_NAME: &str = "gpufleet_lepton_node_group";
    type Service = Lepton;
    type Query = Query;

    fn timeout(query: &Query) -> Duration {
        query.expect.as_ref().and_then(Expect::wait_limit).unwrap_or(Duration::from_mins(5))
    }

    async fn read(query: Query, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let group = lepton
            .groups(cx)
            .await?
            .find(&query.name)
            .map_err(|problem| problem.at(Query::NAME))?;
        let look = || Self::look(&group.metadata.id, lepton, cx);
        let Some(expect) = &query.expect else { return look().await };

        let unmet = |detail| {
            Problem::new(format!("The node group {:?} is not as expected", query.name), detail)
        };
        let what = format!("the node group {:?}", query.name);
        let met = cx.wait(&what, || async {
            let seen = look().await?;
            expect.check_settings(&seen).map_err(unmet)?;
            match expect.check_nodes(&seen) {
                Ok(()) => Ok(Progress::Done(seen)),
                Err(shortfall) if expect.wait_limit().is_some() => Ok(Progress::Waiting(shortfall)),
                Err(shortfall) => {
                    Err(unmet(shortfall)
                        .note("To wait for machines to join, set `expect.timeout`."))
                }
            }
        });
        met.await.map_err(|problem| problem.at(Query::EXPECT))
    }
}
