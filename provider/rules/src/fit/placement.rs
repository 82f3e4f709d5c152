//! A function against the nodes.
//!
//! Whatever is not known is taken in the function's favour, so a finding that is not advisory is
//! one that kube-scheduler would agree with even if no other pod ran.

use std::collections::BTreeSet;

use super::{
    Finding, UseByNode, Workload, amount_of, counted, listed,
    offer::{has_model, missing_gpu, missing_resource},
    replica::{Host, Replica},
    workload::{Demand, Occasion},
};
use crate::{Attribute, Problem, Quantity, gpu::Platform, inventory::Node};

impl Workload {
    /// Whether the nodes can hold the function's replicas.
    ///
    /// `nodes` are those that it may use: all of them, or its node group's members as they will be
    /// after this plan. With no nodes, as in a pool that scales from zero, nothing can be said.
    pub fn on_nodes(
        &self,
        nodes: &[Node],
        used: &UseByNode,
        platform: Platform,
    ) -> Option<Finding> {
        if nodes.is_empty() || self.replicas.max(self.max_replicas.unwrap_or(0)) == 0 {
            return None;
        }
        let replica = Replica::new(self, platform)?;
        let eligible = match replica.eligible(nodes) {
            Ok(eligible) => eligible,
            Err(problem) => return Some(problem.certain()),
        };
        let empty: Vec<_> = eligible.iter().map(|node| Host { node, used: None }).collect();
        let ready = eligible.iter().filter(|node| node.is_ready());
        let now: Vec<_> = ready.map(|node| Host { node, used: used.get(&node.name) }).collect();
        let (at_best, at_present) = (replica.room(&empty), replica.room(&now));
        if at_best == 0 {
            return Some(replica.too_large(&empty).certain());
        }
        self.demands().into_iter().find_map(|demand| {
            if demand.replicas > at_best {
                let problem = replica.too_many(&demand, &empty, "");
                Some(Finding { problem, advisory: demand.occasion == Occasion::Peak })
            } else if demand.replicas > at_present && demand.occasion != Occasion::Peak {
                let unready = empty.len() - now.len();
                let why = match unready {
                    0 => " beside the pods that run there".to_owned(),
                    _ => format!(" beside the pods that run there, with {unready} more not ready"),
                };
                Some(replica.too_many(&demand, &now, &why).advisory())
            } else {
                None
            }
        })
    }
}

impl Replica<'_> {
    /// The nodes that would take a replica if they had the room.
    fn eligible<'n>(&self, nodes: &'n [Node]) -> Result<Vec<&'n Node>, Problem> {
        let function = self.function;
        let gpu = function.gpu.as_ref().zip(self.system.as_ref());
        let mut devices = self.requests.keys().filter(|name| name.contains('/'));
        let missing =
            gpu.and_then(|(request, system)| missing_gpu(nodes, request, system, &self.gpu));
        let missing = missing.or_else(|| {
            devices.find_map(|name| missing_resource(nodes, name, function.attribute_for(name)))
        });
        missing.map_or(Ok(()), Err)?;

        let selected =
            |node: &&Node| node.matches(&function.node_selector) && has_model(node, &self.gpu);
        let (open, closed): (Vec<_>, Vec<_>) =
            nodes.iter().filter(selected).partition(|node| self.barrier(node).is_none());
        // A node that is too small must not hide that the right one is closed.
        let holds = |node: &&Node| self.room_on(Host { node, used: None }) > 0;
        let barriers: BTreeSet<_> = closed
            .iter()
            .copied()
            .filter(|n| open.is_empty() || holds(n))
            .filter_map(|n| self.barrier(n))
            .collect();
        if open.iter().any(holds) || !open.is_empty() && barriers.is_empty() {
            return Ok(open);
        }
        let detail = if barriers.is_empty() {
            let labels = function.node_selector.iter().map(|(key, value)| format!("{key}={value}"));
            let wanted = listed(labels.chain(self.gpu.products.first().cloned()));
            format!("No node matches {wanted}. Add such a node, or choose another node group.")
        } else {
            format!(
                "The nodes that could hold it keep it out: {}. Open them, or set node_group to the \
                 group that they are kept for.",
                listed(barriers)
            )
        };
        let at = function.node_group.as_ref().map(|_| Attribute::new("node_group"));
        Err(at.unwrap_or_default().problem(self.no_node(), detail))
    }

    fn no_node(&self) -> String {
        format!("No node can hold a replica of function {:?}", self.function.name)
    }

    fn needs(&self) -> String {
        let shares = self.function.gpu.iter().flat_map(|gpu| {
            let of_cards =
                |share: String| format!("{share} of {}", counted(gpu.devices().into(), "card"));
            [gpu.fraction, gpu.memory]
                .into_iter()
                .flatten()
                .map(move |share| of_cards(share.to_string()))
        });
        let port = self.function.one_per_node.then(|| "a port of its node".to_owned());
        let requests = self.requests.iter().map(|(name, each)| amount_of(*each, name));
        Some(listed(requests.chain(shares).chain(port)))
            .filter(|needs| !needs.is_empty())
            .unwrap_or_else(|| "1 pod".into())
    }

    fn too_large(&self, hosts: &[Host]) -> Problem {
        let most = |name: &str| hosts.iter().map(|host| host.free(name)).max().unwrap_or_default();
        if let Some((name, each)) = self.requests.iter().find(|(name, each)| **each > most(name)) {
            let detail = format!(
                "A replica needs {}, and the largest node that it may use has {}.\nAsk for less, or \
                 add a larger node.",
                amount_of(*each, name),
                most(name)
            );
            return self.function.attribute_for(name).problem(self.no_node(), detail);
        }
        let cards = hosts.iter().flat_map(|host| host.node.gpus().into_values());
        let asked = self.function.gpu.as_ref().and_then(|gpu| gpu.memory);
        match asked.zip(cards.filter_map(|gpus| gpus.memory).max()) {
            Some((asked, card)) if asked > card => crate::gpu::at("memory").problem(
                self.no_node(),
                format!(
                    "It asks for {asked} of a card, and the largest has {card}.\nAsk for less."
                ),
            ),
            _ => Attribute::default().problem(
                self.no_node(),
                format!(
                    "A replica needs {}, and no one node that it may use has all of that.\nAsk for \
                     less, or add a larger node.",
                    self.needs()
                ),
            ),
        }
    }

    fn too_many(&self, demand: &Demand, hosts: &[Host], circumstances: &str) -> Problem {
        let room = self.room(hosts);
        let total = |name: &str| hosts.iter().map(|host| host.free(name)).sum::<Quantity>();
        let short =
            self.requests.iter().find(|(name, each)| **each * demand.replicas > total(name));
        let split = self.requests.iter().find(|(name, each)| {
            let holds = hosts.iter().map(|host| host.free(name).holds(**each));
            holds.fold(0, u64::saturating_add) < demand.replicas
        });
        let cause = match short.or(split) {
            Some((name, each)) => format!(
                " They have {} free and it needs {}{}.",
                amount_of(total(name), name),
                *each * demand.replicas,
                if short.is_none() { ", but a replica cannot span nodes" } else { "" }
            ),
            None => String::new(),
        };
        let detail = format!(
            "{}It needs {}, each with {}, and the {} that it may use can hold {room}{circumstances}.\
             {cause}\n{}, or make room on the nodes.",
            demand.preamble(),
            counted(demand.replicas, "replica"),
            self.needs(),
            counted(hosts.len() as u64, "node"),
            demand.remedy(room)
        );
        demand
            .at
            .problem(format!("Function {:?} does not fit on its nodes", self.function.name), detail)
    }
}
