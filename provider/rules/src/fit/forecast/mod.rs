//! What a queue's scheduler will do with a function's replicas, beyond holding them to their quota's own figures:
//! what they can borrow, what others have reserved, which pool they go to, and whose pods are evicted for them.
//!
//! The replicas are played through one after another on a copy of the queues and the nodes. Where the scheduler has a
//! choice, it is made in the function's favour. All of this rests on what runs now, so every finding is advisory.

mod kai;
mod kueue;
mod ledger;
mod neighbour;
mod tree;
mod volcano;

use std::collections::BTreeMap;

pub use neighbour::{Membership, Neighbour};
pub use tree::{Queue, QueueTree};

use self::ledger::Ledger;
use super::{
    Budget, Finding, Place, Running, UseByNode, VolcanoConfiguration, Workload, cards,
    offer::supply,
    pods::{occupy, subtract},
    replica::{Host, Replica},
};
use crate::{
    Amounts, Quantity,
    gpu::{self, Platform},
    inventory::Node,
    quota::Backend,
};

/// Evictions are played through for this many replicas at most, which bounds the time that a plan takes.
const MOST_RECLAIMS: usize = 64;

/// The cluster in which a function's replicas arrive.
pub struct Scene<'a> {
    /// The name of its queue's main object.
    pub queue: &'a str,
    /// All queues.
    pub tree: QueueTree,
    /// All nodes.
    pub cluster: &'a [Node],
    /// Those that the function may use.
    pub nodes: &'a [Node],
    /// One for each of its quota's pools, or none if they are not known.
    pub places: &'a [Place],
    /// What all pods but its own take of the nodes.
    pub used: &'a UseByNode,
    /// Those of them that are in a queue.
    pub neighbours: &'a [Neighbour<'a>],
    /// Its own pods.
    pub running: &'a [Running],
    /// Volcano's configuration, if that is the scheduler and it can be read.
    pub volcano: Option<&'a VolcanoConfiguration>,
}

/// What follows from a function's arrival.
#[derive(Debug, Default)]
pub struct Forecast {
    /// Why a replica will wait, where no other check would tell.
    pub finding: Option<Finding>,
    /// Whether pods are evicted for it, and all of its replicas then start.
    pub starts_by_reclaim: bool,
    /// What others' pods take of the nodes after the evictions for this plan's functions.
    pub used: UseByNode,
}

/// What the functions that a plan has changed so far will do, by their ids.
#[derive(Debug, Default)]
pub struct Arrivals(BTreeMap<String, Arrival>);

#[derive(Debug, Default)]
struct Arrival {
    queue: String,
    /// What its running pods give back to the queue, and to their nodes.
    held: (Amounts, UseByNode),
    /// What its replicas take of the queue, by flavor.
    charged: Vec<(String, Amounts)>,
    placed: UseByNode,
    evictions: Vec<Eviction>,
}

#[derive(Debug)]
struct Eviction {
    neighbour: usize,
    flavor: String,
    /// The node on which the pod starts again, if it is only moved.
    to: Option<String>,
}

/// One function's arrival, while it is played through.
struct Play<'a> {
    scene: Scene<'a>,
    replica: Replica<'a>,
    /// The index of its queue.
    queue: usize,
    /// What one pod counts against that.
    charge: Amounts,
    /// What queues compete for: its GPUs, or else CPUs.
    resource: String,
    /// The ready nodes that would take a replica if they had the room.
    nodes: Vec<&'a Node>,
    /// The pods that have not been evicted, each with the index of its queue.
    neighbours: Vec<(usize, Neighbour<'a>)>,
    /// What others' pods take of the nodes.
    others: UseByNode,
    /// The same with this plan's replicas.
    used: UseByNode,
    /// The pods that have yet to start.
    waiting: u64,
    arrival: Arrival,
}

impl Workload {
    /// Plays its replicas through, after the plan's other `arrivals`, which it joins.
    pub fn forecast(
        &self,
        scene: Scene,
        arrivals: &mut Arrivals,
        platform: Platform,
    ) -> Option<Forecast> {
        arrivals.0.remove(&self.id());
        let mut play = Play::new(self, scene, platform)?;
        arrivals.0.values().for_each(|earlier| play.follow(earlier));
        let finding = match play.scene.tree.backend {
            Backend::Kueue(_) => play.under_kueue(),
            Backend::Volcano => play.under_volcano(),
            Backend::Kai => play.under_kai(),
            Backend::Native => None,
        };
        let starts_by_reclaim = play.waiting == 0 && !play.arrival.evictions.is_empty();
        arrivals.0.insert(self.id(), play.arrival);
        Some(Forecast {
            finding: finding.map(crate::Problem::advisory),
            starts_by_reclaim,
            used: play.others,
        })
    }
}

impl<'a> Play<'a> {
    fn new(function: &'a Workload, mut scene: Scene<'a>, platform: Platform) -> Option<Self> {
        let (queue, replica) = (scene.tree.find(scene.queue)?, Replica::new(function, platform)?);
        let charge = function.pod_charge(platform)?;
        let resource =
            charge.keys().find(|it| gpu::is_device(it)).map_or("cpu", String::as_str).to_owned();
        let mut held = (Budget::default().held(scene.running, platform), UseByNode::new());
        for (node, pod) in scene.running.iter().filter_map(|pod| Some((pod.node.as_ref()?, pod))) {
            occupy(&mut held.1, node, &pod.footprint);
        }
        scene.tree.release(queue, None, &held.0);
        let indices: BTreeMap<_, _> = scene
            .tree
            .queues
            .iter()
            .enumerate()
            .rev()
            .map(|(i, it)| (it.name.as_str(), i))
            .collect();
        let neighbours =
            scene.neighbours.iter().filter_map(|it| Some((*indices.get(it.queue)?, *it)));
        let mut nodes = replica.eligible(scene.nodes).unwrap_or_default();
        nodes.retain(|node| node.is_ready());
        Some(Self {
            neighbours: neighbours.collect(),
            others: scene.used.clone(),
            used: scene.used.clone(),
            waiting: u64::from(function.replicas) * function.pods_per_replica(),
            arrival: Arrival { queue: scene.queue.to_owned(), held, ..Arrival::default() },
            scene,
            replica,
            queue,
            charge,
            resource,
            nodes,
        })
    }

    /// Takes in what an earlier function of the plan will have done.
    fn follow(&mut self, earlier: &Arrival) {
        if let Some(queue) = self.scene.tree.find(&earlier.queue) {
            self.scene.tree.release(queue, None, &earlier.held.0);
            earlier
                .charged
                .iter()
                .for_each(|(flavor, it)| self.scene.tree.charge(queue, flavor, it));
        }
        for (node, held) in &earlier.held.1 {
            subtract(self.used.entry(node.clone()).or_default(), held);
        }
        earlier.evictions.iter().for_each(|eviction| self.carry_out(eviction));
        earlier.placed.iter().for_each(|(node, it)| occupy(&mut self.used, node, it));
    }

    /// The figures of what queues compete for, with what waits in each.
    fn ledger(&self, flavor: &str) -> Ledger {
        let mut ledger = self.scene.tree.ledger(flavor, &self.resource);
        for (queue, pod) in self.neighbours.iter().filter(|(_, it)| it.node.is_none()) {
            let size = self.size_of(pod);
            ledger.revise(*queue, |it| it.waiting += size);
        }
        ledger.revise(self.queue, |it| it.waiting += self.each() * self.waiting);
        ledger
    }

    /// What one pod takes of what queues compete for.
    fn each(&self) -> Quantity {
        self.charge.get(&self.resource).copied().unwrap_or_default()
    }

    /// The same for another's pod.
    fn size_of(&self, pod: &Neighbour) -> Quantity {
        self.charge_of(pod).get(&self.resource).copied().unwrap_or_default()
    }

    fn charge_of(&self, pod: &Neighbour) -> Amounts {
        let mut charge = pod.footprint.clone();
        if self.scene.tree.backend.scheduler().profile().has_fractions {
            let node = || self.scene.cluster.iter().find(|it| Some(it.name.as_str()) == pod.node);
            let whole = gpu::kai_gpus(&charge);
            let by_memory = || node().map(|node| cards::charged(pod.footprint, node));
            let gpus = if whole.is_zero() {
                pod.membership.fraction.or_else(by_memory)
            } else {
                Some(whole)
            };
            charge.insert(gpu::NVIDIA.to_owned(), gpus.unwrap_or_default());
        }
        charge
    }

    /// What the cluster's ready nodes have of a resource.
    fn total(&self, resource: &str) -> Quantity {
        self.scene
            .cluster
            .iter()
            .filter(|it| it.is_ready())
            .map(|node| supply(node, resource))
            .sum()
    }

    fn room_on(&self, node: &Node) -> u64 {
        self.replica.room_on(Host { node, used: self.used.get(&node.name) })
    }

    /// Puts up to `count` pods on these nodes, the fullest first, and returns how many found room.
    fn place(&mut self, nodes: &[&Node], count: u64) -> u64 {
        let mut rooms: Vec<_> = nodes.iter().map(|node| (self.room_on(node), *node)).collect();
        rooms.sort_by_key(|(room, _)| *room);
        let mut placed = 0;
        for (room, node) in rooms {
            let here = room.min(count - placed);
            if here > 0 {
                let taken = self.replica.take(Host { node, used: self.used.get(&node.name) }, here);
                occupy(&mut self.used, &node.name, &taken);
                occupy(&mut self.arrival.placed, &node.name, &taken);
                placed += here;
            }
        }
        placed
    }

    /// Charges so many pods to the queue.
    fn admit(&mut self, flavor: &str, count: u64) {
        let amounts =
            self.charge.iter().map(|(resource, each)| (resource.clone(), *each * count)).collect();
        self.scene.tree.charge(self.queue, flavor, &amounts);
        self.arrival.charged.push((flavor.to_owned(), amounts));
        self.waiting -= count;
    }

    /// Starts as many pods as `allowed` and the nodes let it, for a scheduler that charges a pod as it places it.
    fn start(&mut self, flavor: &str, allowed: u64) {
        let count = self.place(&self.nodes.clone(), self.waiting.min(allowed));
        self.admit(flavor, count);
    }

    /// The pods that run on each node, the largest first.
    fn residents(&self) -> BTreeMap<&'a str, Vec<(usize, Neighbour<'a>)>> {
        let mut residents = BTreeMap::<_, Vec<_>>::new();
        for (node, pod) in self.neighbours.iter().filter_map(|it| Some((it.1.node?, *it))) {
            residents.entry(node).or_default().push(pod);
        }
        residents.values_mut().for_each(|pods| {
            pods.sort_by_cached_key(|(_, it)| std::cmp::Reverse(self.size_of(it)))
        });
        residents
    }

    /// Whether a replica would fit on a node without these pods.
    fn fits_without<'n>(
        &self,
        node: &Node,
        pods: impl IntoIterator<Item = &'n Neighbour<'n>>,
    ) -> bool {
        let mut used = self.used.get(&node.name).cloned().unwrap_or_default();
        let here = pods.into_iter().filter(|pod| pod.node == Some(&node.name));
        here.for_each(|pod| subtract(&mut used, pod.footprint));
        self.replica.room_on(Host { node, used: Some(&used) }) > 0
    }

    fn evict(&mut self, pod: &Neighbour, flavor: &str, to: Option<&Node>) {
        let to = to.map(|node| node.name.clone());
        let eviction = Eviction { neighbour: pod.id, flavor: flavor.to_owned(), to };
        self.carry_out(&eviction);
        self.arrival.evictions.push(eviction);
    }

    fn carry_out(&mut self, Eviction { neighbour, flavor, to }: &Eviction) {
        let Some(index) = self.neighbours.iter().position(|(_, it)| it.id == *neighbour) else {
            return;
        };
        let (queue, pod) = self.neighbours.swap_remove(index);
        if to.is_none() {
            self.scene.tree.release(queue, Some(flavor), &self.charge_of(&pod));
        }
        for used in [&mut self.others, &mut self.used] {
            pod.node
                .and_then(|node| used.get_mut(node))
                .into_iter()
                .for_each(|it| subtract(it, pod.footprint));
            to.iter().for_each(|node| occupy(used, node, pod.footprint));
        }
    }
}
