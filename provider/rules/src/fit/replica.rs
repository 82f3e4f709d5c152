//! How many replicas a node has room for.

use std::collections::BTreeMap;

use super::{Workload, cards, offer::supply, pods::add};
use crate::{
    Amounts, Quantity, Scheduler,
    gpu::{GpuRequest, NVIDIA, Platform, PodGpu, Sharing, System},
    inventory::{Node, Taint},
};

/// One replica, as a node sees it.
pub struct Replica<'a> {
    pub function: &'a Workload,
    pub scheduler: Scheduler,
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

impl<'a> Host<'a> {
    pub fn free(self, resource: &str) -> Quantity {
        let used = self.used.and_then(|used| used.get(resource)).copied().unwrap_or_default();
        let shared = if resource == NVIDIA { self.shared_cards().len() } else { 0 };
        supply(self.node, resource) - used - Quantity::whole(shared as u64)
    }

    /// What is free, with what is left of the shared cards.
    pub fn free_with_shares(self, resource: &str) -> Quantity {
        let used = self.used.filter(|_| resource == NVIDIA);
        let left = used.map(|it| {
            Quantity::whole(self.shared_cards().len() as u64) - cards::charged(it, self.node)
        });
        self.free(resource) + left.unwrap_or_default()
    }

    /// How much memory is taken of each card that pods share under KAI.
    fn shared_cards(self) -> BTreeMap<&'a str, Quantity> {
        self.used.map(|used| cards::taken(used, self.node)).unwrap_or_default()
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
        Some(Self { function, scheduler: platform.scheduler, gpu, system, requests })
    }

    /// The taints of a node that keep the replica off it.
    pub fn barriers(&self, node: &Node) -> Vec<Taint> {
        let cordon = Taint {
            key: "node.kubernetes.io/unschedulable".into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        };
        let cordon = Some(&cordon).filter(|it| node.unschedulable && !node.taints.contains(it));
        let taints =
            cordon.into_iter().chain(&node.taints).filter(|t| t.effect != "PreferNoSchedule");
        let tolerations = &self.function.tolerations;
        taints.filter(|taint| !tolerations.iter().any(|it| it.tolerates(taint))).cloned().collect()
    }

    /// How many of its pods one host has room for.
    pub fn room_on(&self, host: Host) -> u64 {
        let resources = self.requests.iter().map(|(name, each)| host.free(name).holds(*each));
        let pods =
            host.node.allocatable.get("pods").map(|_| host.free("pods").holds(Quantity::ONE));
        let ports =
            self.function.host_ports.iter().map(|port| host.free(port).holds(Quantity::ONE));
        let alone = self.function.one_per_node.then_some(1);
        let bounds = resources.chain(pods).chain(ports).chain(alone);
        bounds.chain(self.shares_on(host)).min().unwrap_or(u64::MAX)
    }

    /// What so many replicas would take of a node that has room for them. Shared cards are filled before idle ones.
    pub fn take(&self, host: Host, count: u64) -> Amounts {
        let ones = self
            .function
            .host_ports
            .iter()
            .map(String::as_str)
            .chain(["pods"])
            .map(|it| (it.to_owned(), Quantity::ONE));
        let mut taken: Amounts = self
            .requests
            .clone()
            .into_iter()
            .chain(ones)
            .map(|(name, each)| (name, each * count))
            .collect();
        let Some(request) = self.function.gpu.as_ref().filter(|_| !self.gpu.annotations.is_empty())
        else {
            return taken;
        };
        let Some((card, share)) = cards::sizes(request, host.node) else { return taken };
        let shared =
            host.shared_cards().into_iter().map(|(name, used)| (name.to_owned(), card - used));
        let idle = (0..host.free(NVIDIA).holds(Quantity::ONE))
            .map(|it| (format!("{} {it}", self.function.id()), card));
        let mut left = count.saturating_mul(request.devices().into());
        for (name, free) in shared.chain(idle) {
            let here = free.holds(share).min(left);
            add(
                &mut taken,
                &cards::share_of(&name, None, Some(share * here))
                    .into_iter()
                    .filter(|_| here > 0)
                    .collect(),
            );
            left -= here;
        }
        taken
    }

    /// The room that is sure: each pod that shares a card is taken to have filled one.
    pub fn room_on_idle_cards(&self, host: Host) -> u64 {
        let room = self.room_on(host);
        let Some((request, system)) = self.function.gpu.as_ref().zip(self.system.as_ref()) else {
            return room;
        };
        match system {
            // These count whole cards already.
            System::Plain(_) | System::Fractions | System::Baidu(_) => room,
            System::Hami | System::VolcanoVgpu => {
                let cards = host.node.gpus().into_values().filter(|gpus| !gpus.cards_hidden);
                let shares = host.used.and_then(|used| used.get(system.resource())).copied();
                let idle = cards.map(|gpus| Quantity::whole(gpus.cards)).sum::<Quantity>()
                    - shares.unwrap_or_default();
                room.min(idle.holds(request.devices().into()))
            }
        }
    }

    /// How many replicas that share cards a node's cards can hold; `None` if nothing bounds them.
    fn shares_on(&self, host: Host) -> Option<u64> {
        let (request, system) = self.function.gpu.as_ref().zip(self.system.as_ref())?;
        let is_under_hami =
            host.node.has_hami() && self.scheduler.profile().sharing == Some(Sharing::Hami);
        if matches!(system, System::Plain(_)) && !is_under_hami {
            return None;
        }
        let gpus = host.node.gpus();
        let cards = match system {
            System::Plain(resource) if resource != NVIDIA => return None,
            System::Hami if !host.node.has_hami() => 0,
            System::Fractions => return fractions_on(request, host),
            System::Baidu(_) => host.free(system.resource()).holds(Quantity::ONE),
            _ if gpus.values().any(|gpus| gpus.cards_hidden) => return None,
            _ => gpus.values().fold(0_u64, |cards, gpus| cards.saturating_add(gpus.cards)),
        };
        let card_memory = gpus.values().filter_map(|gpus| gpus.memory).max();
        let per_card = [
            request.fraction.map(|fraction| Quantity::ONE.holds(fraction)),
            request.memory.zip(card_memory).map(|(memory, card)| card.holds(memory)),
            request.compute_percent.and_then(|percent| 100_u64.checked_div(percent.into())),
            // With no amount of memory, a pod gets all of a card's.
            (request.fraction.is_none() && request.memory.is_none()).then_some(1),
        ];
        let per_card = per_card.into_iter().flatten().min().unwrap_or(u64::MAX);
        let devices = u64::from(request.devices());
        // A replica's shares are each on a card of their own.
        if cards < devices { Some(0) } else { cards.saturating_mul(per_card).checked_div(devices) }
    }
}

/// How many replicas KAI can put on a node's idle cards, and on what is left of its shared ones.
fn fractions_on(request: &GpuRequest, host: Host) -> Option<u64> {
    let (idle, shared) = (host.free(NVIDIA).holds(Quantity::ONE), host.shared_cards());
    let Some((card, share)) = cards::sizes(request, host.node) else {
        return (idle == 0 && shared.is_empty()).then_some(0);
    };
    let slots: Vec<_> =
        shared.values().map(|used| (card - *used).holds(share)).filter(|it| *it > 0).collect();
    let total = slots
        .iter()
        .fold(idle.saturating_mul(card.holds(share)), |sum, it| sum.saturating_add(*it));
    // A replica's shares are each on a card of their own.
    let devices = u64::from(request.devices());
    if idle.saturating_add(slots.len() as u64) < devices {
        Some(0)
    } else {
        total.checked_div(devices)
    }
}
