//! A function against the nodes.
//!
//! Whatever is not known is taken in the function's favour, so a finding that is not advisory is
//! one that kube-scheduler would agree with even if no other pod ran.

use std::collections::BTreeSet;

use super::{
    Finding, UseByNode, Workload, amount_of, counted, listed,
    offer::{has_model, missing_gpu, missing_resource},
    replica::{Host, Replica},
    selection::{describe, selects_node},
    source::pod_patch,
    workload::{Demand, Occasion},
};
use crate::{
    Attribute, Problem, Quantity, Toleration,
    gpu::Platform,
    inventory::{Node, Taint},
};

impl Workload {
    /// Whether the nodes can hold the function's replicas.
    ///
    /// `nodes` are those that it may use: all of them, or its node group's members as they will be
    /// after this plan. With no nodes, as in a pool that scales from zero, nothing can be said of them.
    /// `used` leaves out its own pods, whose room is its own.
    pub fn on_nodes(
        &self,
        nodes: &[Node],
        used: &UseByNode,
        platform: Platform,
    ) -> Option<Finding> {
        if self.replicas.max(self.max_replicas.unwrap_or(0)) == 0 {
            return None;
        }
        if nodes.is_empty() {
            return self.on_claims(u64::MAX);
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
            let problem =
                replica.too_many_pods(&empty).unwrap_or_else(|| replica.too_large(&empty));
            return Some(problem.certain());
        }
        let per_node = empty.iter().map(|host| replica.room_on(*host)).max().unwrap_or_default();
        let shortage = self.demands().into_iter().find_map(|demand| {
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
        });
        let shortage = shortage.map(|mut finding| {
            finding.problem.detail += &replica.way_past_taints(nodes).unwrap_or_default();
            finding.problem.detail += &replica.rounding_hint().unwrap_or_default();
            finding
        });
        let findings = shortage.into_iter().chain(self.on_claims(per_node));
        findings.min_by_key(|finding| finding.advisory)
    }

    /// Whether any of these nodes would take a replica, if no other pod ran there.
    pub fn may_land_on(&self, nodes: &[Node], platform: Platform) -> bool {
        Replica::new(self, platform).is_some_and(|replica| {
            let eligible = replica.eligible(nodes).unwrap_or_default();
            eligible.into_iter().any(|node| replica.holds(node))
        })
    }
}

impl Replica<'_> {
    /// The nodes that would take a replica if they had the room.
    pub fn eligible<'n>(&self, nodes: &'n [Node]) -> Result<Vec<&'n Node>, Problem> {
        let function = self.function;
        let gpu = function.gpu.as_ref().zip(self.system.as_ref());
        let mut devices = self.requests.keys().filter(|name| name.contains('/'));
        let missing = gpu.and_then(|(request, system)| {
            missing_gpu(
                nodes,
                request,
                system,
                &self.gpu,
                function.attribute_for(system.resource()),
            )
        });
        let missing = missing.or_else(|| {
            devices.find_map(|name| missing_resource(nodes, name, function.attribute_for(name)))
        });
        missing.map_or(Ok(()), Err)?;

        let (suitable, unsuitable): (Vec<_>, Vec<_>) = nodes
            .iter()
            .filter(|it| self.selects(it))
            .partition(|it| self.unsuitable(it).is_none());
        let large_enough = unsuitable.iter().find(|node| suitable.is_empty() || self.holds(node));
        if let Some(reason) = large_enough.and_then(|node| self.unsuitable(node))
            && !suitable.iter().any(|node| self.holds(node))
        {
            let detail = format!("The nodes that could hold it {reason}.");
            return Err(Attribute::new("gpu").problem(self.no_node(), detail));
        }
        let (open, closed): (Vec<_>, Vec<_>) =
            suitable.into_iter().partition(|it| self.barriers(it).is_empty());
        // A node that is too small must not hide that the right one is closed.
        let wanted = closed.into_iter().filter(|node| open.is_empty() || self.holds(node));
        let barriers: BTreeSet<_> =
            wanted.flat_map(|node| self.barriers(node)).map(|it| it.to_string()).collect();
        if open.iter().any(|node| self.holds(node)) || !open.is_empty() && barriers.is_empty() {
            return Ok(open);
        }
        if barriers.is_empty() {
            return Err(self.selects_none(nodes));
        }
        let (remedy, own) = match self.way_past_taints(nodes) {
            Some(remedy) => (remedy, Attribute::new("tolerations")),
            None => (
                " Open them, or set node_group to the group that they are kept for.".to_owned(),
                Attribute::default(),
            ),
        };
        let detail =
            format!("The nodes that could hold it keep it out: {}.{remedy}", listed(barriers));
        let at = function.node_group.as_ref().map_or(own, |_| Attribute::new("node_group"));
        Err(at.problem(self.no_node(), detail))
    }

    fn holds(&self, node: &Node) -> bool {
        self.room_on(Host { node, used: None }) > 0
    }

    /// Whether a node is one that the pod selects, and that reaches its claims.
    fn selects(&self, node: &Node) -> bool {
        let function = self.function;
        let reaches = function.claims.iter().filter_map(|claim| claim.reach.as_ref());
        node.matches(&function.node_selector)
            && has_model(node, &self.gpu)
            && function.node_affinity.iter().chain(reaches).all(|it| selects_node(it, node))
    }

    fn selects_none(&self, nodes: &[Node]) -> Problem {
        let function = self.function;
        let by_labels = |node: &&Node| {
            node.matches(&function.node_selector)
                && function.node_affinity.iter().all(|it| selects_node(it, node))
        };
        let mut bound =
            function.claims.iter().filter_map(|it| Some((&it.reference, it.reach.as_ref()?)));
        if let Some((claim, reach)) = bound.next().filter(|_| nodes.iter().any(|it| by_labels(&it)))
        {
            let detail = format!(
                "The volume of claim {:?} is only on nodes with {}, and it may use none of those. Choose other \
                 nodes, or another claim.",
                claim.name,
                describe(reach)
            );
            return claim.at.problem(self.no_node(), detail);
        }
        let labels = function.node_selector.iter().map(|(key, value)| format!("{key}={value}"));
        let wanted = listed(labels.chain(function.node_affinity.iter().map(describe)));
        let at = if function.selects_by_patch {
            pod_patch()
        } else if nodes.iter().any(|node| node.matches(&function.node_selector)) {
            crate::gpu::at("model")
        } else {
            Attribute::new("node_selector")
        };
        let among = function.node_group.as_ref().map(|group| format!(" of node group {group:?}"));
        let detail = format!(
            "No node{} matches {wanted}. Add such a node, or select others.",
            among.unwrap_or_default()
        );
        at.problem(self.no_node(), detail)
    }

    /// The line that would let the replica onto a node that only taints keep it off. Those of a node's health and
    /// of another's node group are not for a function to tolerate.
    fn way_past_taints(&self, nodes: &[Node]) -> Option<String> {
        let is_off_limits = |taint: &Taint| {
            [
                "node.kubernetes.io/",
                "node.cloudprovider.kubernetes.io/",
                "node-role.kubernetes.io/",
                "gpufleet/",
            ]
            .iter()
            .any(|prefix| taint.key.starts_with(prefix))
        };
        let suitable = nodes.iter().filter(|node| self.selects(node) && self.holds(node));
        let taints = suitable
            .map(|node| self.barriers(node))
            .filter(|taints| !taints.is_empty() && !taints.iter().any(is_off_limits))
            .min_by_key(Vec::len)?;
        let entries =
            taints.iter().map(|taint| format!("{:?}", Toleration::from(taint).to_string()));
        let place = match &self.function.node_group {
            Some(group) => format!("node group {group:?}"),
            None => "the function".to_owned(),
        };
        Some(format!(
            "\nTo let it onto tainted nodes, add this to {place}:\n  tolerations = [{}]",
            entries.collect::<Vec<_>>().join(", ")
        ))
    }

    fn no_node(&self) -> String {
        format!("No node can hold a replica of function {:?}", self.function.name)
    }

    pub fn needs(&self) -> String {
        let shares = self.function.gpu.iter().flat_map(|gpu| {
            let of_cards =
                |share: String| format!("{share} of {}", counted(gpu.devices().into(), "card"));
            [gpu.fraction, gpu.memory]
                .into_iter()
                .flatten()
                .map(move |share| of_cards(share.to_string()))
        });
        let ports = self.function.host_ports.iter().map(|port| format!("{port} of its node"));
        let alone = self.function.one_per_node.then(|| "a node with no other replica".to_owned());
        let requests = self.requests.iter().map(|(name, each)| amount_of(*each, name));
        let of_pod = listed(requests.chain(shares).chain(ports).chain(alone));
        let pods = counted(self.function.pods_per_replica(), "pod");
        match &self.function.gang {
            _ if of_pod.is_empty() => pods,
            Some(_) => format!("{pods} of {of_pod}"),
            None => of_pod,
        }
    }

    fn too_large(&self, hosts: &[Host]) -> Problem {
        let most = |name: &str| hosts.iter().map(|host| host.free(name)).max().unwrap_or_default();
        if let Some((name, each)) = self.requests.iter().find(|(name, each)| **each > most(name)) {
            let detail = format!(
                "{} needs {}, and the largest node that it may use has {}.\nAsk for less, or \
                 add a larger node.",
                if self.function.gang.is_some() { "Each pod" } else { "A replica" },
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
        let (room, pods) = (self.room(hosts), demand.replicas * self.function.pods_per_replica());
        let total = |name: &str| hosts.iter().map(|host| host.free(name)).sum::<Quantity>();
        let short = self.requests.iter().find(|(name, each)| **each * pods > total(name));
        let split = self.requests.iter().find(|(name, each)| {
            let holds = hosts.iter().map(|host| host.free(name).holds(**each));
            holds.fold(0, u64::saturating_add) < pods
        });
        let cause = match short.or(split) {
            Some((name, each)) => format!(
                " They have {} free and it needs {}{}.",
                amount_of(total(name), name),
                *each * pods,
                if short.is_none() { ", but a replica cannot span nodes" } else { "" }
            ),
            None => self
                .function
                .gang
                .as_ref()
                .and_then(|gang| gang.same.as_ref())
                .map_or_else(String::new, |label| {
                    format!(" A replica's nodes must have one value of {label}.")
                }),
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
