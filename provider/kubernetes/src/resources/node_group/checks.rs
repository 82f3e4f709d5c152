//! A planned group against the cluster, and against the other groups.

use std::time::Duration;

use gpufleet_plugin::{Plan, Problem, Result};
use gpufleet_rules::Toleration;
use gpufleet_rules::fit::listed;
use gpufleet_rules::inventory::{Node, Taint};
use gpufleet_rules::names::{did_you_mean, nearest};
use k8s_openapi::api::apps;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::claims::{Claim, Claims, Rivals, overlap};
use super::facts::{Serves, no_such_node, no_such_project};
use super::{Labels, NodeGroup as Group, Status, autoscaled, destroy, flavor, marks, stranded};
use crate::client::{Api, Json, Kind, Selection};
use crate::problems::report;
use crate::view::Planned;
use crate::view::node_group;
use crate::view::scheduler;

/// How long a plan waits to learn whether a group that has one of our nodes is letting go of it.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Fails only for what apply is sure to refuse. What cannot be read is skipped.
pub async fn check(plan: &mut Plan<Group>, api: Api<'_>) -> Result<()> {
    let (Some(name), Some(claim)) = (plan.known(Group::NAME), Claim::planned(plan)) else {
        return Ok(());
    };
    let Ok(nodes) = api.nodes().await else { return Ok(()) };
    let members = claim.members(&nodes);
    check_overlap(plan, &name, &claim, &members, api).await?;
    // What Kueue cannot be told is an error, whatever `checks` says: apply could not write it.
    let changes_flavor =
        changes_members(plan) || plan.changes(Group::TOLERATIONS) || plan.changes(Group::EXCLUSIVE);
    if let Some(group) = plan.whole().filter(|_| changes_flavor)
        && Serves::find(api).await.is_ok_and(|serves| serves.kueue.is_some())
    {
        flavor::spec(&group)?;
    }
    if !api.cx.checks_enabled() {
        return Ok(());
    }
    check_members(plan, &claim, &nodes);
    check_rdma(plan, &members);
    Box::pin(autoscaled::check(plan, &members, api)).await;
    let Some(group) = plan.whole().filter(|_| plan.is_change()) else { return Ok(()) };
    let group = group.exempting(&Serves::find(api).await.unwrap_or_default());
    check_projects(plan, &group, api).await;
    check_labels(plan, &group, &members);
    Box::pin(destroy::check_rename(plan, api)).await;
    Box::pin(stranded::check(plan, &group, &nodes, api)).await;
    if let Some(scheduler) = flavor::wanted_by(api.cx) {
        report(plan, scheduler::missing(scheduler, api).await.ok().flatten());
    }
    let expects_anew = changes_members(plan)
        || plan.changes(Group::EXPECT)
        || plan.changes(Group::ACCELERATOR_TYPE);
    if expects_anew && !members.is_empty() && claim.absent(&nodes).is_empty() {
        let reason = Status::of(&group, &nodes, &Rivals::new(), api).await.reason;
        if let Some(reason) = reason {
            plan.advise(
                Problem::new(format!("Node group {name:?} will not be ready"), reason)
                    .at(claim.attribute()),
            );
        }
    }
    if group.exclusive {
        check_daemon_sets(plan, &group, &members, api).await;
    }
    Ok(())
}

pub fn changes_members(plan: &Plan<Group>) -> bool {
    plan.changes(Group::NODES) || plan.changes(Group::NODE_SELECTOR)
}

async fn check_overlap(
    plan: &mut Plan<Group>,
    name: &str,
    claim: &Claim,
    members: &[&Node],
    api: Api<'_>,
) -> Result<()> {
    let Ok(recorded) = Claims::recorded(api).await else { return Ok(()) };
    let started = Instant::now();
    loop {
        let planned = Planned::of(api.cx).all_members();
        let rivals = recorded.as_planned(&planned).rivals(name, members);
        if rivals.is_empty() {
            return Ok(());
        }
        let mut planned =
            planned.iter().filter(|it| rivals.values().any(|other| *other == it.group));
        let problem = overlap(&rivals).at(claim.attribute());
        // An overlap that came about in the cluster must not stop a plan that has no part in it.
        if planned.any(|other| other.changes || changes_members(plan)) {
            return Err(problem);
        }
        if !changes_members(plan) {
            plan.advise(problem);
            return Ok(());
        }
        if started.elapsed() >= TIMEOUT {
            plan.advise(
                problem.note(
                    "Apply will refuse this, unless it takes the node out of the other group.",
                ),
            );
            return Ok(());
        }
        api.cx.sleep(Duration::from_millis(20)).await?;
    }
}

fn check_members(plan: &mut Plan<Group>, claim: &Claim, nodes: &[Node]) {
    let earlier = plan.prior().and_then(|prior| prior.nodes.clone()).unwrap_or_default();
    for name in claim.absent(nodes) {
        if earlier.contains(&name) {
            let detail = "Take it out of `nodes`, unless it is coming back.";
            plan.advise(
                Problem::new(format!("Node {name:?} has left the cluster"), detail)
                    .at(Group::NODES),
            );
        } else {
            plan.finding(no_such_node(&name, nodes));
        }
    }
    // Only advice: the same apply may make the nodes.
    if let Claim::Selected(selector) = claim
        && plan.is_null(Group::AUTOSCALED)
        && changes_members(plan)
        && claim.members(nodes).is_empty()
    {
        let problem = Problem::new("No node matches the selector", why_none_match(selector, nodes))
            .note("If its pool scales from zero, set `autoscaled`.");
        plan.advise(problem.at(Group::NODE_SELECTOR));
    }
}

fn why_none_match(selector: &Labels, nodes: &[Node]) -> String {
    let unmet = selector
        .iter()
        .find(|(key, value)| nodes.iter().all(|node| node.label(key) != Some(value)));
    let Some((key, value)) = unmet else {
        return "No node has all of these labels at once.".to_owned();
    };
    let values: Vec<_> = nodes.iter().filter_map(|node| node.label(key)).collect();
    if values.is_empty() {
        let keys = nodes.iter().flat_map(|node| node.labels.keys()).map(String::as_str);
        return format!("No node has the label {key}.{}", did_you_mean(nearest(key, keys)));
    }
    format!("No node has the label {key}={value}.{}", did_you_mean(nearest(value, values)))
}

fn check_rdma(plan: &mut Plan<Group>, members: &[&Node]) {
    let Some(resource) = plan.given(Group::RDMA_RESOURCE) else { return };
    if members.is_empty() || members.iter().any(|node| !node.offers(&resource).is_zero()) {
        return;
    }
    let offered =
        members.iter().flat_map(|node| &node.allocatable).filter(|(_, amount)| !amount.is_zero());
    let hint = did_you_mean(nearest(&resource, offered.map(|(name, _)| name.as_str())));
    let detail = format!(
        "A function that asks for `rdma` would wait for ever. Check the RDMA device plugin.{hint}"
    );
    plan.finding(
        Problem::new(format!("No member offers {resource}"), detail).at(Group::RDMA_RESOURCE),
    );
}

/// Values are not quoted, since a node's label can hold a token.
fn check_labels(plan: &mut Plan<Group>, group: &Group, members: &[&Node]) {
    let is_new = |label: &String| {
        changes_members(plan)
            || plan.prior().is_none_or(|prior| !prior.node_labels.contains_key(label))
    };
    let new: Vec<_> = group.node_labels.iter().filter(|(label, _)| is_new(label)).collect();
    for (label, value) in new {
        let overridden = members.iter().filter(|node| {
            node.label(label).is_some_and(|live| live != value)
                && marks::groups_with(label, node).is_empty()
        });
        let names = listed(overridden.map(|node| &node.name));
        if !names.is_empty() {
            let detail = format!(
                "It has another value on {names}. That is put back when a node leaves the group, or the label \
                 leaves `node_labels`."
            );
            let problem = Problem::new(format!("The label {label} will be overwritten"), detail);
            plan.advise(problem.at(Group::NODE_LABELS.key(label)));
        }
    }
}

async fn check_projects(plan: &mut Plan<Group>, group: &Group, api: Api<'_>) {
    for project in group.projects_with_copies() {
        let is_planned = Planned::of(api.cx).project(project).is_some();
        if !is_planned && matches!(api.lookup(&Kind::NAMESPACE.named(project)).await, Ok(None)) {
            plan.advise(no_such_project(project));
        }
    }
}

/// Names the DaemonSets that `exclusive` would break, such as a device plugin's.
async fn check_daemon_sets(plan: &mut Plan<Group>, group: &Group, members: &[&Node], api: Api<'_>) {
    let all = Selection::all(Kind::of::<apps::v1::DaemonSet>());
    let (taint, admitted) = (node_group::taint(&group.name), group.admitted());
    let (mut refused, mut kept_off) = (Vec::new(), Vec::new());
    for daemon_set in api.list::<Value>(&all).await.unwrap_or_default() {
        let (namespace, pod) =
            (daemon_set["metadata"]["namespace"].text(), &daemon_set["spec"]["template"]["spec"]);
        let tolerations = Vec::<Toleration>::deserialize(&pod["tolerations"]).unwrap_or_default();
        let tolerates =
            |taint: &Taint| tolerations.iter().any(|toleration| toleration.tolerates(taint));
        let selector = pod["nodeSelector"].string_map();
        let runs_on = |node: &&Node| {
            let mut barriers =
                node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
            node.matches(&selector) && barriers.all(tolerates)
        };
        let name = format!("{namespace}/{}", daemon_set.name());
        match tolerates(&taint) {
            true if !admitted.contains(namespace) => refused.push(name),
            false if members.iter().any(runs_on) => kept_off.push(name),
            _ => {}
        }
    }
    if !refused.is_empty() {
        let detail = format!(
            "{} can tolerate the group's taint, so the API server would refuse their new pods, on every node. \
             Add their namespaces to `exempt_namespaces`.",
            listed(refused)
        );
        plan.advise(Problem::new("`exclusive` would stop DaemonSets", detail).at(Group::EXCLUSIVE));
    }
    if !kept_off.is_empty() {
        let detail = format!(
            "{} would start no new pod on the members. If they are needed there, as a GPU driver or a device \
             plugin is, let them tolerate {taint} and add their namespaces to `exempt_namespaces`.",
            listed(kept_off)
        );
        plan.advise(
            Problem::new("`exclusive` would keep DaemonSets off its nodes", detail)
                .at(Group::EXCLUSIVE),
        );
    }
}
