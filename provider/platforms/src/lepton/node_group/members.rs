//! A group's nodes and machines.

use gpufleet_plugin::{Attributes, Decimal};
use gpufleet_rules::gpu::product::same_card;

use crate::json::first_given;
use crate::lepton::api;

#[derive(Clone, Attributes)]
pub struct Node {
    /// The id that an endpoint's `nodes` takes.
    pub id: String,
    /// The id of its machine.
    machine_id: Option<String>,
    /// Its host name.
    hostname: Option<String>,
    /// Its address on the private network.
    private_ip: Option<String>,
    /// The cloud that it is in.
    provider: Option<String>,
    /// Its region there.
    region: Option<String>,
    /// Lepton's words for its state, such as `Ready` and `Healthy`.
    pub states: Vec<String>,
    /// False if it has been paused.
    pub schedulable: bool,
    /// Whether Lepton will place work on it: it is schedulable and `Ready`, and not `Unhealthy`.
    usable: bool,
    /// Whether it is usable and not `Degraded`.
    pub healthy: bool,
    /// Its card.
    pub accelerator_type: Option<String>,
    /// Its GPUs.
    pub gpus: Gpus,
}

#[derive(Clone, Attributes)]
pub struct Machine {
    /// The machine's id.
    pub id: String,
    /// Its host name.
    pub hostname: Option<String>,
    /// The id of its node, once it has joined.
    pub node_id: Option<String>,
    /// Lepton's word for its state, such as `Bootstrapping`, `Healthy` or `Failed`.
    pub state: String,
    /// Its card.
    accelerator_type: Option<String>,
}

#[derive(Clone, Attributes)]
pub struct Gpus {
    /// How many there are.
    pub total: Decimal,
    /// How many are given to workloads. Shares of a card count as fractions.
    allocated: Decimal,
    /// How many are left.
    free: Decimal,
}

impl Node {
    pub fn new(node: &api::Node) -> Self {
        let spec = &node.spec;
        Self {
            id: node.metadata.id.clone(),
            machine_id: first_given([&spec.machine_id]),
            hostname: first_given([&spec.hostname]),
            private_ip: first_given([&spec.local_ip]),
            provider: first_given([&spec.provider]),
            region: first_given([&spec.provider_region]),
            states: node.status.status.clone(),
            schedulable: !spec.unschedulable,
            usable: node.is_usable(),
            healthy: node.is_usable() && !node.is("Degraded"),
            accelerator_type: first_given([&spec.resource.gpu.product]),
            gpus: Gpus::sum(&[&spec.resource.gpu]),
        }
    }
}

impl Machine {
    pub fn new(machine: &api::Machine, nodes: &[api::Node]) -> Self {
        let status = &machine.status;
        let id = first_given([&status.machine_id, &machine.metadata.id]);
        let node = nodes.iter().find(|node| Some(&node.spec.machine_id) == id.as_ref());
        Self {
            id: id.unwrap_or_default(),
            hostname: first_given([&status.hostname]),
            node_id: node.map(|node| node.metadata.id.clone()),
            state: status.status.clone(),
            accelerator_type: first_given([&status.resource.gpu.product]),
        }
    }
}

impl Gpus {
    /// The GPUs of the usable nodes.
    pub fn of(nodes: &[api::Node]) -> Self {
        let usable = nodes.iter().filter(|node| node.is_usable());
        Self::sum(&usable.map(|node| &node.spec.resource.gpu).collect::<Vec<_>>())
    }

    fn sum(each: &[&api::Gpus]) -> Self {
        // Lepton counts in floats, whose sums are off in the last digits.
        let sum = |count: fn(&api::Gpus) -> f64| {
            let thousandths: f64 = each.iter().map(|gpus| (count(gpus) * 1000.0).round()).sum();
            Decimal::from_f64(thousandths / 1000.0).unwrap_or_default()
        };
        Self {
            total: sum(|gpus| gpus.total),
            allocated: sum(|gpus| gpus.allocated),
            free: sum(|gpus| (gpus.total - gpus.allocated).max(0.0)),
        }
    }
}

/// The card, if all nodes that have one have the same.
pub fn common_card(nodes: &[api::Node]) -> Option<String> {
    let mut cards =
        nodes.iter().map(|node| &node.spec.resource.gpu.product).filter(|card| !card.is_empty());
    let first = cards.next()?;
    cards.all(|card| same_card(card, first)).then(|| first.clone())
}
