//! The functions that run now, and whose pods would not start again.

use std::collections::HashMap;

use super::{Function, Gpus, Snapshot, Trouble, tree::Tree, work::Work};
use crate::{
    fit::{UseByNode, Workload, occupy},
    gpu::Platform,
    inventory::Node,
    quota::DEFAULT_LOCAL_QUEUE,
};

pub(super) fn troubles(snapshot: &Snapshot, work: &[Work], tree: &Tree) -> Vec<Trouble> {
    let mut running = HashMap::<_, Vec<&Work>>::new();
    for work in work.iter().filter(|it| it.pod.node.is_some() && !it.pod.is_terminating) {
        running.entry((&work.pod.project, &work.pod.owner)).or_default().push(work);
    }
    let mut room = Room::new(snapshot);
    let trouble = |function: &Function| {
        let pods = running.get(&(&function.pod.project, &function.pod.owner))?;
        let first = pods.first()?;
        let reason = (function.barred.clone())
            .or_else(|| in_project(function, snapshot))
            .or_else(|| outside_quotas(first, snapshot))
            .or_else(|| in_quotas(first, tree))
            .or_else(|| on_nodes(function, pods, &mut room))?;
        Some(Trouble { workload: first.workload(), reason })
    };
    let shown = snapshot.functions.iter().filter(|it| snapshot.shows(&it.pod.project));
    let mut troubles: Vec<_> = shown.filter_map(trouble).collect();
    troubles.sort_by(|one, other| one.workload.cmp(&other.workload));
    troubles
}

fn in_project(function: &Function, snapshot: &Snapshot) -> Option<String> {
    let project = &function.pod.project;
    let missing = function.needs().find(|reference| {
        let scope = if reference.kind.is_namespaced() { project.clone() } else { String::new() };
        let existing = snapshot.existing.get(&reference.kind);
        existing.is_some_and(|all| !all.contains(&(scope, reference.name.clone())))
    });
    let missing = missing.map(|it| format!("{}.", it.missing(&function.workload).problem.summary));
    missing.or_else(|| {
        let level = snapshot.projects.get(project)?.pod_security;
        Some(function.workload.in_project(level).into_iter().next()?.problem.detail)
    })
}

fn outside_quotas(work: &Work, snapshot: &Snapshot) -> Option<String> {
    let project = &work.pod.project;
    let names_none =
        work.route.named.is_none_or(|(it, name)| it.profile().default_queue == Some(name));
    let mut locals = snapshot.local_queues.iter().flatten();
    let is_refused = snapshot.projects.get(project)?.requires_named_quota
        && work.holds_gpus()
        && names_none
        && !locals.any(|it| it.project == *project && it.name == DEFAULT_LOCAL_QUEUE);
    is_refused
        .then(|| "Its project gives GPUs only through its quotas, and it names none.".to_owned())
}

fn in_quotas(work: &Work, tree: &Tree) -> Option<String> {
    tree.refusal(work.route).or_else(|| {
        let (queue, limit) = (tree.over_limit(work.route, Gpus::ZERO))
            .or_else(|| tree.overdrawn_resource_quota(&work.pod.project))
            .filter(|_| work.holds_gpus())?;
        let held = queue.held.counted();
        Some(format!("Quota {:?} holds {held}, which is beyond its limit of {limit}.", queue.name))
    })
}

/// A pod's own node has room for it, so the other nodes are looked at only for pods that theirs would not take again.
fn on_nodes(function: &Function, pods: &[&Work], room: &mut Room) -> Option<String> {
    let (mut workload, platform) = (function.workload.clone(), function.scheduler.into());
    // Admission and Kueue's flavors give pods tolerations that their template lacks.
    workload.tolerations.extend(pods.first()?.pod.tolerations.iter().cloned());
    let takes_it =
        |node: &Node| node.is_ready() && workload.may_land_on(std::slice::from_ref(node), platform);
    let displaced = pods.iter().filter(|it| it.node.is_some_and(|node| !takes_it(node))).count();
    workload.replicas = displaced.try_into().ok().filter(|it| *it > 0)?;
    let shortage = room.shortage(workload, platform)?;
    Some(format!("{displaced} of its pods could not return to the same node. {shortage}"))
}

/// What the nodes have left. When a zone fails, many functions ask, so each shape of pod is judged once.
struct Room<'a> {
    snapshot: &'a Snapshot,
    used: Option<UseByNode>,
    shortages: HashMap<String, Option<String>>,
}

impl<'a> Room<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, used: None, shortages: HashMap::new() }
    }

    /// The numbers, if the nodes cannot hold these replicas beside the pods that run there.
    fn shortage(&mut self, workload: Workload, platform: Platform) -> Option<String> {
        let Snapshot { nodes, pods, .. } = self.snapshot;
        let used = self.used.get_or_insert_with(|| {
            let mut used = UseByNode::new();
            for (node, pod) in pods.iter().filter_map(|pod| Some((pod.node.as_ref()?, pod))) {
                occupy(&mut used, node, &pod.footprint);
            }
            used
        });
        let shape = Workload {
            name: String::new(),
            project: String::new(),
            references: Vec::new(),
            ..workload
        };
        let judge = || {
            let problem = shape.on_nodes(nodes.as_ref()?, used, platform)?.problem;
            problem.detail.lines().next().map(str::to_owned)
        };
        self.shortages.entry(format!("{shape:?} {platform:?}")).or_insert_with(judge).clone()
    }
}
