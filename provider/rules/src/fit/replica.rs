//! How many replicas a node has room for.

use super::{Workload, offer::supply};
use crate::{
    Amounts, Quantity,
    gpu::{Platform, PodGpu, System},
    inventory::{Node, Taint},
};

/// One replica, as a node sees it.
pub struct Replica<'a> {
    pub function: &'a Workload,
    pub gpu: PodGpu,
    pub system: Option<System>,
    /// What nodes keep count of, which the shares of a card are not.
    pub requests: Amounts,
}

/// A node, and what is taken of it.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub node: &'a Node,
    pub used: Option<&'a Amounts>,
}

impl Host<'_> {
    pub fn free(self, resource: &str) -> Quantity {
        let used = self.used.and_then(|used| used.get(resource)).copied().unwrap_or_default();
        supply(self.node, resource) - used
    }
}

impl<'a> Replica<'a> {
    pub fn new(function: &'a Workload, platform: Platform) -> Option<Self> {
        let mut requests = function.requests.clone();
        let (mut gpu, mut system) = (PodGpu::default(), None);
        if let Some(request) = &function.gpu {
            gpu = request.translate(platform).ok()?;
            let found = system.insert(request.system(platform).ok()?);
            // Under Baidu cGPU, pods that share a card each ask for one.
            if !matches!(found, System::Baidu(_)) || gpu.resources.len() == 1 {
                let devices = gpu.resources.get_key_value(found.resource());
                requests.extend(devices.map(|(name, count)| (name.clone(), *count)));
            }
        }
        requests.retain(|_, amount| !amount.is_zero());
        Some(Self { function, gpu, system, requests })
    }

    /// The first taint of a node that keeps the replica off it.
    pub fn barrier(&self, node: &Node) -> Option<String> {
        let cordon = node.unschedulable.then(|| Taint {
            key: "node.kubernetes.io/unschedulable".into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        });
        let mut taints =
            cordon.iter().chain(&node.taints).filter(|t| t.effect != "PreferNoSchedule");
        let tolerated = |taint: &Taint| {
            self.gpu.tolerated.contains(&taint.key)
                || self.function.tolerations.iter().any(|toleration| toleration.tolerates(taint))
        };
        taints.find(|taint| !tolerated(taint)).map(Taint::to_string)
    }

    pub fn room(&self, hosts: &[Host]) -> u64 {
        hosts.iter().fold(0, |room, host| room.saturating_add(self.room_on(*host)))
    }

    pub fn room_on(&self, host: Host) -> u64 {
        let resources = self.requests.iter().map(|(name, each)| host.free(name).holds(*each));
        let pods =
            host.node.allocatable.get("pods").map(|_| host.free("pods").holds(Quantity::ONE));
        let port = self.function.one_per_node.then_some(1);
        resources.chain(pods).chain(port).chain(self.shares_on(host)).min().unwrap_or(u64::MAX)
    }

    /// How many replicas that share cards a node's cards can hold; `None` if nothing bounds them.
    fn shares_on(&self, host: Host) -> Option<u64> {
        let (request, system) = self.function.gpu.as_ref().zip(self.system.as_ref())?;
        let gpus = host.node.gpus();
        let cards = match system {
            System::Plain(_) => return None,
            System::Hami if !host.node.has_hami() => 0,
            System::Fractions | System::Baidu(_) => {
                host.free(system.resource()).holds(Quantity::ONE)
            }
            _ if gpus.values().any(|gpus| gpus.cards_hidden) => return None,
            _ => gpus.values().fold(0_u64, |cards, gpus| cards.saturating_add(gpus.cards)),
        };
        let card_memory = gpus.values().filter_map(|gpus| gpus.memory).max();
        let per_card = [
            request.fraction.map(|fraction| Quantity::ONE.holds(fraction)),
            request.memory.zip(card_memory).map(|(memory, card)| card.holds(memory)),
            request.compute_percent.and_then(|percent| 100_u64.checked_div(percent.into())),
        ];
        let per_card = per_card.into_iter().flatten().min().unwrap_or(u64::MAX);
        let devices = u64::from(request.devices());
        // A replica's shares are each on a card of their own.
        if cards < devices { Some(0) } else { cards.saturating_mul(per_card).checked_div(devices) }
    }
}
