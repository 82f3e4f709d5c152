//! The nodes' GPUs, by group.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Capacity, Gpus, GroupSource, GroupUsage, NodeUsage, Pod, Snapshot, gpus::sum_of_set,
    tree::Tree, waiting::Demand, work::Work,
};
use crate::{
    fit::selects_node,
    gpu::{self, MIG_PREFIX},
    inventory::{Expect, Node, UNKNOWN_MODEL},
};

/// A group, with what tells whether a pod may go there.
struct Group<'a> {
    usage: GroupUsage,
    selector: Option<&'a BTreeMap<String, String>>,
    /// A member, which stands for all.
    sample: Option<&'a Node>,
}

pub(super) fn groups(
    snapshot: &Snapshot,
    work: &[Work],
    demands: &[Demand],
    tree: &Tree,
) -> Vec<GroupUsage> {
    let Some(nodes) = &snapshot.nodes else { return Vec::new() };
    let mut groups = with_members(snapshot, nodes, work);
    for demand in demands {
        if let Some(group) = demand.pod.and_then(|pod| only_group_for(pod, &groups)) {
            groups[group].usage.waiting += demand.gpus;
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|group| group.usage).collect();
    let mut by_name: HashMap<_, _> = groups.iter_mut().map(|it| (it.name.clone(), it)).collect();
    for pool in tree.leaves().flat_map(|(queue, _)| &queue.pools) {
        if let Some(group) = pool.place.as_ref().and_then(|place| by_name.get_mut(place)) {
            group.guaranteed = sum_of_set([group.guaranteed, pool.guaranteed]);
            group.borrowed += pool.borrowed;
        }
    }
    groups
}

fn with_members<'a>(snapshot: &'a Snapshot, nodes: &'a [Node], work: &[Work]) -> Vec<Group<'a>> {
    let mut use_by_node = HashMap::<_, (Gpus, BTreeSet<String>)>::new();
    for (node, work) in
        work.iter().filter(|it| it.holds_gpus()).filter_map(|it| Some((it.node?, it)))
    {
        let (held, holders) = use_by_node.entry(&node.name).or_default();
        *held += work.gpus;
        holders.extend(snapshot.shows(&work.pod.project).then(|| work.workload().to_string()));
    }
    let defined = snapshot.node_groups.iter();
    let mut defined: Vec<_> =
        defined.map(|it| Group::new(&it.name, it.source, Some(&it.selector))).collect();
    let mut by_model = BTreeMap::new();
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|node| &node.name);
    for node in nodes {
        let position = snapshot.node_groups.iter().position(|it| node.matches(&it.selector));
        let definition = position.map(|it| &snapshot.node_groups[it]);
        let (held, holders) = use_by_node.remove(&node.name).unwrap_or_default();
        let expect = definition.map(|it| it.expect.clone()).unwrap_or_default();
        let mut usage =
            NodeUsage { held_by: Vec::from_iter(holders), ..usage_of(node, held, &expect) };
        if snapshot.in_transit.contains(&node.name) {
            usage.faults.clear();
            usage.unavailable += std::mem::take(&mut usage.free);
        }
        // A node group's member counts even with no GPU, since it may have lost them.
        if usage.gpus.is_zero() && definition.is_none_or(|it| it.source != GroupSource::NodeGroup) {
            continue;
        }
        let group = match position {
            Some(position) => &mut defined[position],
            None => by_model
                .entry(usage.model.clone())
                .or_insert_with(|| Group::new(&usage.model, GroupSource::Model, None)),
        };
        group.sample.get_or_insert(node);
        group.usage.capacity.include(&usage);
        group.usage.members.push(usage);
    }
    defined.retain(|it| it.usage.source == GroupSource::NodeGroup || it.sample.is_some());
    defined.into_iter().chain(by_model.into_values()).collect()
}

fn usage_of(node: &Node, held: Gpus, expect: &Expect) -> NodeUsage {
    let models = node.gpus();
    let cards = models.values().fold(0_u64, |sum, it| sum.saturating_add(it.cards));
    let mut present = node.capacity.clone();
    // A MIG profile that was just removed lingers in the capacity.
    present.retain(|name, _| !(name.starts_with(MIG_PREFIX) && node.offers(name).is_zero()));
    let published = Gpus::whole(node.devices.len() as u64);
    let (present, offered) =
        if node.capacity.iter().any(|(it, n)| gpu::is_device(it) && !n.is_zero()) {
            (Gpus::among(&present), Gpus::among(&node.allocatable))
        } else {
            // With no device plugin, or one that is down, only a label may tell of the cards.
            (published.max(Gpus::whole(cards)), published)
        };
    let gpus = present.max(offered).max(held);
    let free = if node.is_ready() && !node.unschedulable { offered - held } else { Gpus::ZERO };
    let mut faults = node.health(expect, None).faults;
    if faults.is_empty() && offered.is_zero() && !gpus.is_zero() {
        faults.push("offers none of its GPUs: is the device plugin running?".to_owned());
    }
    let names = models.keys().map(|it| if it == UNKNOWN_MODEL { "unknown model" } else { it });
    NodeUsage {
        name: node.name.clone(),
        model: names.collect::<Vec<_>>().join(", "),
        cards,
        gpus,
        held,
        free,
        unavailable: gpus - held - free,
        faults,
        held_by: Vec::new(),
    }
}

/// The group that a pod is kept to, if there is just one that it may go to.
fn only_group_for(pod: &Pod, groups: &[Group]) -> Option<usize> {
    let is_named = |group: &Group| {
        let has = |(key, value)| pod.node_selector.get(key) == Some(value);
        group.selector.is_some_and(|it| !it.is_empty() && it.iter().all(has))
    };
    let takes_it = |node: &Node| {
        node.matches(&pod.node_selector)
            && pod.node_affinity.iter().all(|it| selects_node(it, node))
    };
    groups.iter().position(is_named).or_else(|| {
        let with_gpus =
            groups.iter().enumerate().filter(|(_, it)| !it.usage.capacity.gpus.is_zero());
        let mut open = with_gpus.filter(|(_, it)| it.sample.is_some_and(takes_it));
        open.next().filter(|_| open.next().is_none()).map(|(position, _)| position)
    })
}

impl<'a> Group<'a> {
    fn new(
        name: &str,
        source: GroupSource,
        selector: Option<&'a BTreeMap<String, String>>,
    ) -> Self {
        let usage = GroupUsage {
            name: name.to_owned(),
            source,
            capacity: Capacity::default(),
            guaranteed: None,
            borrowed: Gpus::ZERO,
            waiting: Gpus::ZERO,
            members: Vec::new(),
        };
        Self { usage, selector, sample: None }
    }
}

impl Capacity {
    pub(super) fn include(&mut self, node: &NodeUsage) {
        self.nodes += 1;
        self.free_nodes += u64::from(node.is_free());
        self.cards = self.cards.saturating_add(node.cards);
        self.gpus += node.gpus;
        self.held += node.held;
        self.free += node.free;
        self.unavailable += node.unavailable;
    }
}

impl NodeUsage {
    /// Whether it is healthy, and one pod could have all of its GPUs.
    pub fn is_free(&self) -> bool {
        self.faults.is_empty() && self.held.is_zero() && !self.free.is_zero()
    }
}
