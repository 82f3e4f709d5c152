//! What a rollout must know before its first write: whether it can surge, and whether its pod can run at all.

use gpufleet_plugin::{Problem, Value};
pub use gpufleet_rules::fit::Room;
use gpufleet_rules::fit::{Finding, Load, NamedQuota, Running, Source, UseByNode, Workload};
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::Quota;
use serde_json::Value as Object;

use super::trial::{self, Template, Verdict};
use crate::problems::diagnostic;
use crate::view::{View, usage};

/// Whether each new replica can start beside the running ones, with no preemption.
pub async fn for_one_more(template: Template<'_>, view: View<'_>) -> Room {
    let profile = template.platform.scheduler.profile();
    let default = profile.default_queue.filter(|_| profile.writes_default_queue);
    let template = Template { quota: template.quota.or(default), ..template };
    Box::pin(async move {
        let Some((mut workload, verdict)) = tried(template, view).await else {
            return unknown("the cluster");
        };
        let Template { project, selector, platform, .. } = template;
        let Some(running) = view.running(project, selector, platform).await else {
            return unknown("its pods");
        };
        let quota = quota_of(template, view).await;
        let in_quotas =
            Box::pin(in_quotas(template, &workload, &verdict, quota.as_ref(), &running, view))
                .await;
        if let Room::Taken(_) = in_quotas {
            return in_quotas;
        }
        in_quotas
            .and(Box::pin(on_nodes(template, &mut workload, quota.as_ref(), &running, view)).await)
    })
    .await
}

/// Why no pod of this template can run, if that is certain. `running` is the template of the pods that serve.
pub async fn obstacle(template: Template<'_>, running: &Object, view: View<'_>) -> Option<Problem> {
    let one = Template { replicas: template.replicas.min(1), ..template };
    let found = Box::pin(async move {
        let (api, old) = (view.api.filter(|_| one.replicas > 0)?, Template { pod: running, ..one });
        let (workload, verdict) = tried(one, view).await?;
        // A policy that refuses the running template too judges by who asks, and the real pods come from a controller.
        if let Verdict::Refused(message) = &verdict
            && let Verdict::Admitted(_) | Verdict::OverQuota(_) =
                trial::send(old.name, old.project, old.pod, api).await
        {
            return Some(one.refusal(message, Source::default()));
        }
        let quota = quota_of(one, view).await;
        let beyond_quota = Box::pin(beyond_quotas(one, &workload, quota.as_ref(), view)).await;
        match beyond_quota {
            None => Box::pin(beyond_nodes(workload, old, quota.as_ref(), view)).await,
            found => found,
        }
    });
    found.await.map(diagnostic)
}

/// The function as the server would admit it, with its claims.
async fn tried(template: Template<'_>, view: View<'_>) -> Option<(Workload, Verdict)> {
    let mut workload = template.workload(Source::default()).ok()?;
    let pod = Box::pin(template.queued(template.pod, view)).await;
    let verdict = trial::send(template.name, template.project, &pod, view.api?).await;
    template.measure(&mut workload, &verdict, Source::default());
    view.measure_cards(&mut workload, template.platform).await;
    workload.claims = Box::pin(view.claims(&workload, &[])).await;
    Some((workload, verdict))
}

async fn quota_of(template: Template<'_>, view: View<'_>) -> Option<Quota> {
    Box::pin(view.quota(template.quota?, template.project)).await.as_option()
}

async fn in_quotas(
    template: Template<'_>,
    workload: &Workload,
    verdict: &Verdict,
    quota: Option<&Quota>,
    running: &[Running],
    view: View<'_>,
) -> Room {
    let platform = template.platform;
    let (mut budgets, mut room) = match (view.resource_quotas(workload, platform).await, verdict) {
        (Some(budgets), _) => (budgets, Room::Free),
        (None, Verdict::Admitted(_)) => (Vec::new(), Room::Free),
        (None, Verdict::OverQuota(message)) => {
            return Room::Taken(format!("The server said of one more pod: {message}."));
        }
        (None, _) => (Vec::new(), unknown("its project's ResourceQuotas")),
    };
    if let Some(name) = template.quota {
        match (view.live_queue(name, template.project, platform).await, quota) {
            (Value::Null, _) => {}
            (Value::Value(queue), Some(quota)) => {
                if let Some(hold) = &queue.hold {
                    return Room::Taken(format!("Quota {name:?} admits no new work. {hold}"));
                }
                budgets
                    .extend(Box::pin(view.queue_budgets(&queue, quota, workload, platform)).await);
                match Box::pin(view.cohort_budget(&queue, quota, workload, platform)).await {
                    Value::Value(cohort) => budgets.push(cohort),
                    Value::Null => {}
                    Value::Unknown => {
                        room = room.and(unknown("the quotas that its own borrows from"))
                    }
                }
            }
            _ => room = room.and(unknown("its quota")),
        }
    }
    budgets.iter().map(|budget| workload.surge_in(budget, running, platform)).fold(room, Room::and)
}

async fn on_nodes(
    template: Template<'_>,
    workload: &mut Workload,
    quota: Option<&Quota>,
    running: &[Running],
    view: View<'_>,
) -> Room {
    let placement = view.placement(workload, quota, template.platform.scheduler).await;
    let Some((placement, pods)) = placement.zip(view.pods().await) else {
        return workload.surge_on_claims(running).and(unknown("the nodes and the pods on them"));
    };
    let others = pods
        .iter()
        .filter(|pod| !pod.is_terminating && !pod.is_selected(template.project, template.selector));
    match workload.surge_on_nodes(
        placement.nodes(),
        &usage::by_node(others),
        running,
        template.platform,
    ) {
        Room::Taken(reason) if view.may_grow(template.node_group).await => workload
            .surge_on_claims(running)
            .and(Room::Unknown(format!("{reason} An autoscaler may add a node."))),
        room => room,
    }
}

/// Why a quota would refuse one replica even if nothing else ran.
async fn beyond_quotas(
    template: Template<'_>,
    workload: &Workload,
    quota: Option<&Quota>,
    view: View<'_>,
) -> Option<gpufleet_rules::Problem> {
    let named = template.quota.zip(quota).map(|(name, quota)| NamedQuota { name, quota });
    let findings = named.map(|quota| workload.in_quota(quota, &Load::default(), template.platform));
    if let Some(problem) = findings.into_iter().flatten().find_map(certain) {
        return Some(problem);
    }
    let budgets = view.resource_quotas(workload, template.platform).await?;
    budgets.iter().find_map(|budget| workload.beyond(budget, template.platform))
}

/// Why no node would take one replica even if nothing else ran.
async fn beyond_nodes(
    mut workload: Workload,
    old: Template<'_>,
    quota: Option<&Quota>,
    view: View<'_>,
) -> Option<gpufleet_rules::Problem> {
    let platform = old.platform;
    let placement = view.placement(&mut workload, quota, platform.scheduler).await?;
    let problem =
        workload.on_nodes(placement.nodes(), &UseByNode::new(), platform).and_then(certain)?;
    // If the pod that serves would seem to fit nowhere either, taints aside, the cluster knows what these rules do not.
    let untainted = |node: &Node| Node { taints: Vec::new(), unschedulable: false, ..node.clone() };
    let nodes: Vec<_> = placement.all.iter().map(untainted).collect();
    let is_understood = old.workload(Source::default()).ok()?.may_land_on(&nodes, platform);
    (is_understood && !view.may_grow(old.node_group).await).then_some(problem)
}

fn certain(finding: Finding) -> Option<gpufleet_rules::Problem> {
    (!finding.advisory).then_some(finding.problem)
}

fn unknown(what: &str) -> Room {
    Room::Unknown(format!("The provider could not read {what}."))
}
