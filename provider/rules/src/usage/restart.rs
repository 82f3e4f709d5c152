//! The functions that run now, and whose pods would not start again.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::{Function, Gpus, Snapshot, Trouble, tree::Tree, work::Work};
use crate::{
    fit::{UseByNode, Workload, occupy},
    inventory::Node,
};

pub(super) fn troubles(snapshot: &Snapshot, work: &[Work], tree: &Tree) -> Vec<Trouble> {
    let mut running = HashMap::<_, Vec<&Work>>::new();
    for work in work.iter().filter(|it| it.pod.node.is_some() && !it.pod.is_terminating) {
        running.entry((&work.pod.project, &work.pod.owner)).or_default().push(work);
    }
    let used = LazyCell::new(|| {
        let mut used = UseByNode::new();
        for (node, pod) in snapshot.pods.iter().filter_map(|pod| Some((pod.node.as_ref()?, pod))) {
            occupy(&mut used, node, &pod.footprint);
        }
        used
    });
    let trouble = |function: &Function| {
        let pods = running.get(&(&function.pod.project, &function.pod.owner))?;
        let first = pods.first()?;
        let reason = (function.barred.clone())
            .or_else(|| in_project(function, snapshot))
            .or_else(|| in_quotas(first, tree))
            .or_else(|| on_nodes(function, pods, snapshot.nodes.as_ref()?, || &*used))?;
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
fn on_nodes<'a>(
    function: &Function,
    pods: &[&Work],
    nodes: &[Node],
    used: impl FnOnce() -> &'a UseByNode,
) -> Option<String> {
    let (mut workload, platform) = (function.workload.clone(), function.scheduler.into());
    // Admission and Kueue's flavors give pods tolerations that their template lacks.
    workload.tolerations.extend(pods.first()?.pod.tolerations.iter().cloned());
    let takes_it =
        |node: &Node| node.is_ready() && workload.may_land_on(std::slice::from_ref(node), platform);
    let displaced = pods.iter().filter(|it| it.node.is_some_and(|node| !takes_it(node))).count();
    let workload =
        Workload { replicas: displaced.try_into().ok().filter(|it| *it > 0)?, ..workload };
    let problem = workload.on_nodes(nodes, used(), platform)?.problem;
    let numbers = problem.detail.lines().next().unwrap_or_default();
    Some(format!("{displaced} of its pods could not return to the same node. {numbers}"))
}
