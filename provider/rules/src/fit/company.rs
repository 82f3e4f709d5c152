//! The functions of one plan together, on the nodes.
//!
//! No placement is tried, since the scheduler may find another. A finding rests on a count that no placement escapes.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Finding, UseByNode, Workload, amount_of, listed,
    pods::{is_host_port, occupy, subtract},
    replica::{Host, Replica},
};
use crate::{
    Amounts, Attribute, Quantity,
    gpu::{NVIDIA, Platform},
    inventory::Node,
};

/// The functions that a plan has changed so far, by the names of the nodes that they may use, and then by id.
#[derive(Debug, Default)]
pub struct Company(BTreeMap<BTreeSet<String>, BTreeMap<String, Member>>);

#[derive(Debug)]
struct Member {
    pods: u64,
    each: Amounts,
    /// What its running pods take, and so give back.
    held: UseByNode,
}

/// The whole cluster as it is now.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy<'a> {
    /// All nodes.
    pub nodes: &'a [Node],
    /// What all pods take of them.
    pub used: &'a UseByNode,
}

impl Workload {
    /// Joins the `company`, and tells whether that still fits. `nodes` are as for [`Self::on_nodes`], and `held` is
    /// what its own pods take now.
    pub fn in_company(
        &self,
        company: &mut Company,
        nodes: &[Node],
        held: UseByNode,
        cluster: Occupancy,
        platform: Platform,
    ) -> Option<Finding> {
        let (id, replica) = (self.id(), Replica::new(self, platform)?);
        company.0.values_mut().for_each(|members| _ = members.remove(&id));
        let own: BTreeSet<_> =
            replica.eligible(nodes).ok()?.iter().map(|it| it.name.clone()).collect();
        let ports = self.host_ports.iter().map(|port| (port.clone(), Quantity::ONE));
        let mut each: Amounts = replica.requests.clone().into_iter().chain(ports).collect();
        if let Some(request) = self.gpu.as_ref().filter(|_| self.has_fraction(platform)) {
            let exact = request.fraction.map(|it| it * request.devices().into());
            each.extend(
                exact
                    .or(self.pod_charge(platform)?.remove(NVIDIA))
                    .map(|it| (NVIDIA.to_owned(), it)),
            );
        }
        let pods = u64::from(self.replicas) * self.pods_per_replica();
        let member = Member { pods, each: each.clone(), held };
        company.0.entry(own.clone()).or_default().insert(id.clone(), member);

        let pools =
            company.0.iter().filter(|(pool, members)| !members.is_empty() && own.is_subset(pool));
        let detail = pools.into_iter().find_map(|(pool, _)| {
            let confined = company.0.iter().filter(|(nodes, _)| nodes.is_subset(pool));
            let members: Vec<_> = confined.flat_map(|(_, members)| members).collect();
            each.keys().find_map(|resource| shortage(&id, &members, pool, resource, cluster))
        })?;
        let summary =
            format!("Function {:?} does not fit beside this plan's other functions", self.name);
        Some(Attribute::new("replicas").problem(summary, detail).advisory())
    }
}

/// Why `members`, which must all land in `pool`, cannot all have their share of a resource.
fn shortage(
    id: &str,
    members: &[(&String, &Member)],
    pool: &BTreeSet<String>,
    resource: &str,
    cluster: Occupancy,
) -> Option<String> {
    let askers =
        members.iter().filter_map(|(id, it)| Some((*id, it.pods, *it.each.get(resource)?)));
    let askers: Vec<_> = askers.filter(|(_, pods, _)| *pods > 0).collect();
    if askers.len() < 2 {
        return None;
    }
    let mut returned = UseByNode::new();
    for (node, held) in members.iter().flat_map(|(_, member)| &member.held) {
        occupy(&mut returned, node, held);
    }
    let free = cluster.nodes.iter().filter(|node| pool.contains(&node.name)).map(|node| {
        let used = cluster.used.get(&node.name);
        let Some((used, returned)) = used.zip(returned.get(&node.name)) else {
            return Host { node, used }.free_with_shares(resource);
        };
        let mut used = used.clone();
        subtract(&mut used, returned);
        Host { node, used: Some(&used) }.free_with_shares(resource)
    });
    let free: Vec<_> = free.collect();
    let needed: Quantity = askers.iter().map(|(_, pods, each)| *each * *pods).sum();
    let total: Quantity = free.iter().copied().sum();
    // A replica uses up at least as many slots of any size as it could hold itself.
    let lacks_slots = |size: Quantity| {
        let wanted = askers.iter().map(|(_, pods, each)| each.holds(size).saturating_mul(*pods));
        let slots = free.iter().map(|free| free.holds(size));
        wanted.fold(0, u64::saturating_add) > slots.fold(0, u64::saturating_add)
    };
    let sizes: BTreeSet<_> = askers.iter().map(|(.., each)| *each).collect();
    if needed <= total && !sizes.into_iter().any(lacks_slots) {
        return None;
    }
    let others = listed(askers.iter().map(|(other, ..)| other).filter(|other| **other != id));
    Some(if is_host_port(resource) {
        format!(
            "With {others}, {needed} replicas need {resource} of their node, and it is free on {total} of the nodes \
             that they may use.\nChoose another port, or other nodes."
        )
    } else {
        format!(
            "With {others} it needs {}, and the nodes that they may use have {total} free{}.\nRun fewer replicas, \
             or add nodes.",
            amount_of(needed, resource),
            if needed <= total { ", but a replica cannot span nodes" } else { "" }
        )
    })
}
