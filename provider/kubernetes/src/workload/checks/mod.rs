//! Gathers what the rules need to tell whether a function's pods will run. Whatever is unknown skips its check.

mod growth;
mod queue;

use std::sync::Arc;

use gpufleet_plugin::Problem;
use gpufleet_rules::fit::{
    Finding, HostAccess, Occupancy, Referent, Running, Source, UseByNode, Workload, occupy,
};
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::Quota;

use super::trial::{self, Template, Verdict};
use crate::apply::Manifest;
use crate::client::{Api, Kind};
use crate::view::node_group::{NodeGroupPolicy, shared_name};
use crate::view::project::{PodSecurity, policy_name};
use crate::view::references::key_of;
use crate::view::usage::{self, Pod};
use crate::view::{Placement, View};

/// What an autoscaler asks for the CPU and memory that pods use.
const POD_METRICS: Kind = Kind::new("metrics.k8s.io/v1beta1", "PodMetrics", "pods");

/// A function as a plan will leave it.
pub struct PlannedWorkload<'a> {
    pub template: Template<'a>,
    pub source: Source<'a>,
    /// Its workload as it is now, if it is updated and that could be read.
    pub live: Option<&'a serde_json::Value>,
    /// The ConfigMap, Secret and claims that the same apply writes for it.
    pub companions: &'a [Manifest],
    pub max_replicas: Option<u32>,
    /// Whether its autoscaler follows CPU or memory.
    pub needs_pod_metrics: bool,
    /// Whether its pods are replaced, and a new one must start before an old one stops.
    pub must_surge: bool,
    /// If its pods are replaced, how many new ones there can be before one must be ready.
    pub batch: Option<u32>,
    /// Whether it has a quota, even one whose name is not known yet.
    pub has_quota: bool,
    /// Whether the template stands in for values that are not known yet, so that a refusal of it proves nothing.
    pub has_placeholders: bool,
    pub is_new: bool,
    pub is_change: bool,
}

/// What a function's node group forbids of its pod. This holds at apply too, whatever the provider's `checks` says.
pub fn in_node_group(workload: &Workload, policy: &NodeGroupPolicy) -> Vec<Finding> {
    let group = workload.node_group.as_deref().map(|group| policy.rules(group));
    group.map(|group| workload.in_node_group(&group)).unwrap_or_default()
}

/// What its node group and its project forbid, which needs no scheduler.
pub async fn permissions(
    workload: &Workload,
    policy: &NodeGroupPolicy,
    view: View<'_>,
) -> Vec<Finding> {
    let mut findings = in_node_group(workload, policy);
    if workload.host != HostAccess::default() {
        let level = view.pod_security(&workload.project).await;
        findings.extend(workload.in_project(level.map(|level| level.as_str())));
    }
    findings
}

/// All that stands between a function and its running pods. `policy` is its node group's.
pub async fn all(
    function: &PlannedWorkload<'_>,
    policy: &NodeGroupPolicy,
    view: View<'_>,
) -> Vec<Finding> {
    Box::pin(gather(function, policy, view, true)).await
}

/// The same for a workload that exists, whose pods have had the server's and the scheduler's answer. It only reads.
pub async fn of_existing(workload: &PlannedWorkload<'_>, view: View<'_>) -> Vec<Finding> {
    Box::pin(gather(workload, &NodeGroupPolicy::default(), view, false)).await
}

async fn gather(
    function: &PlannedWorkload<'_>,
    policy: &NodeGroupPolicy,
    view: View<'_>,
    is_planned: bool,
) -> Vec<Finding> {
    let Ok(workload) = function.template.workload(function.source) else { return Vec::new() };
    let workload = Workload {
        max_replicas: function.max_replicas,
        must_surge: function.must_surge,
        ..workload
    };
    let findings = permissions(&workload, policy, view).await;
    let mut checks = Checks { function, workload, view, findings };
    // A function that stays as it is has had the cluster's answer, and `status` tells if that no longer holds.
    let Some(api) = view.api.filter(|_| function.is_change) else {
        if let Some(assigned) = Box::pin(checks.assigned()).await {
            Box::pin(checks.in_quota(&assigned)).await;
        }
        return checks.findings;
    };
    let Template { project, selector, platform, .. } = function.template;
    let has_pods = function.template.replicas > 0;
    // An apply plans each function again, and then finds these out for itself.
    let looks_ahead = has_pods && !api.cx.is_applying();
    let mut running = Vec::new();
    if looks_ahead && Box::pin(checks.has_project()).await {
        let unqueued = Box::pin(checks.under_requirement()).await;
        checks.findings.extend(unqueued);
        let pod = Box::pin(checks.what_it_names()).await;
        if is_planned {
            Box::pin(checks.trial(&pod, api)).await;
        }
    }
    if has_pods && !function.is_new {
        running = view.running(project, selector, platform).await.unwrap_or_default();
    }
    view.measure_cards(&mut checks.workload, platform).await;
    let assigned = Box::pin(checks.assigned()).await;
    let (quota, before) = (assigned.as_ref().map(|it| &it.quota), checks.findings.len());
    if let Some(assigned) = &assigned {
        Box::pin(checks.in_quota(assigned)).await;
    }
    let mut nodes = if has_pods { Box::pin(checks.nodes(quota)).await } else { None };
    let in_wrong_pool = quota
        .zip(nodes.as_ref())
        .and_then(|(quota, it)| checks.workload.in_pools(quota, &it.placement.places, platform));
    let (mut of_queues, mut starts_by_reclaim) = (None, false);
    if let Some((assigned, nodes)) = assigned.as_ref().zip(nodes.as_mut())
        && let Some(forecast) = Box::pin(checks.forecast(assigned, nodes, &running, api)).await
        // A workload that waits has not got the room that an eviction would make.
        && (is_planned || !forecast.starts_by_reclaim)
    {
        (of_queues, starts_by_reclaim, nodes.used) =
            (forecast.finding, forecast.starts_by_reclaim, forecast.used);
    }
    if looks_ahead {
        // One finding about its quotas is enough, and the first is the plainest.
        let is_told = checks.findings.len() > before || in_wrong_pool.is_some();
        let of_budgets =
            Box::pin(checks.in_budgets(assigned.as_ref(), &running, starts_by_reclaim)).await;
        checks.findings.extend(of_budgets.or(of_queues).filter(|_| !is_told));
    }
    let of_scheduler = Box::pin(checks.under_scheduler(assigned.as_ref(), api)).await;
    let of_gang = Box::pin(checks.as_gang(assigned.is_some(), api)).await;
    checks.findings.extend([of_scheduler, of_gang].into_iter().flatten().filter(|_| is_planned));
    if function.needs_pod_metrics && matches!(api.served(&POD_METRICS).await, Ok(None)) {
        checks.findings.push(checks.workload.without_pod_metrics());
    }
    if let Some(nodes) = nodes {
        let astray = Box::pin(checks.astray(nodes.placement.nodes())).await;
        let of_cards = checks.workload.on_shared_cards(nodes.placement.nodes(), platform);
        let of_blocks = checks.workload.in_unknown_blocks(nodes.placement.nodes());
        let of_growth = Box::pin(checks.without_new_nodes(&nodes.placement, &nodes.used)).await;
        let of_nodes = match in_wrong_pool.or_else(|| checks.on_nodes(nodes, &running)) {
            Some(finding) => Some(Box::pin(checks.unless_nodes_come(finding)).await),
            None => of_growth,
        };
        checks.findings.extend([astray, of_blocks, of_nodes.or(of_cards)].into_iter().flatten());
    }
    checks.findings
}

struct Checks<'a> {
    function: &'a PlannedWorkload<'a>,
    workload: Workload,
    view: View<'a>,
    findings: Vec<Finding>,
}

/// Where a function may land, and what is there.
struct Nodes {
    placement: Placement,
    pods: Arc<Vec<Pod>>,
    /// What all pods but its own take.
    used: UseByNode,
}

impl Checks<'_> {
    /// Whether its namespace may exist, or this plan makes it.
    async fn has_project(&mut self) -> bool {
        let project = &self.workload.project;
        let is_missing = self.view.planned.project(project).is_none()
            && matches!(self.view.object(&Kind::NAMESPACE.named(project)).await, Some(None));
        self.findings.extend(is_missing.then(|| self.workload.without_project()));
        !is_missing
    }

    /// Looks up what the pod names. Returns the pod less what is missing and would get its trial refused, so that
    /// the server can still say what else is wrong.
    async fn what_it_names(&mut self) -> serde_json::Value {
        let (workload, mut pod) = (&self.workload, self.function.template.pod.clone());
        let of_group = workload.node_group.as_deref().map(shared_name);
        let mut reported = Vec::new();
        for reference in &workload.references {
            let key = key_of(reference, &workload.project);
            let is_ours = self.function.companions.iter().any(|it| it.key == key)
                || of_group.as_ref() == Some(&key.name);
            if is_ours || reported.contains(&key) {
                continue;
            }
            match self.view.data_keys(&key).await {
                Some(Some(keys)) => self.findings.extend(reference.missing_key(&keys, workload)),
                Some(None) => {
                    self.findings.push(reference.missing(workload));
                    reported.push(key);
                    for field in fields_that_name(reference.kind) {
                        pod["spec"][field].take();
                    }
                }
                None => {}
            }
        }
        pod
    }

    async fn trial(&mut self, pod: &serde_json::Value, api: Api<'_>) {
        let PlannedWorkload { template, source, has_placeholders, .. } = *self.function;
        let is_refused_already = self.findings.iter().any(|finding| !finding.advisory);
        if is_refused_already
            || self.view.planned.project(template.project).is_some_and(|it| it.is_new)
        {
            return;
        }
        let pod = &Box::pin(template.queued(pod, self.view)).await;
        let verdict = trial::send(template.name, template.project, pod, api).await;
        template.measure(&mut self.workload, &verdict, source);
        match verdict {
            Verdict::Refused(message) if !has_placeholders && !self.may_be_lifted(&message, api).await => {
                let problem = template.refusal(&message, source);
                // The same apply may make what is missing, or change a ResourceQuota.
                let advisory = ["not found", "was found", "failed quota"].iter().any(|it| message.contains(it));
                self.findings.push(Finding { problem, advisory });
            }
            Verdict::NotAllowed if self.view.planned.is_first_denied_trial() => api.cx.warn(Problem::new(
                "Pods were checked without a dry run",
                "This user may not create pods, so the plan cannot see LimitRanges, admission policies or injected containers.",
            )),
            _ => {}
        }
    }

    /// Whether a refusal is by a rule that this plan changes: the project's Pod Security level or
    /// `require_quota`, or a node group's.
    async fn may_be_lifted(&self, message: &str, api: Api<'_>) -> bool {
        let project = &self.workload.project;
        if message.contains("violates PodSecurity") {
            let live = self.view.object(&Kind::NAMESPACE.named(project)).await.flatten();
            return self.view.planned.project(project).is_some()
                && self.view.pod_security(project).await
                    != live.and_then(|it| PodSecurity::of(&it));
        }
        if message.contains(&format!("ValidatingAdmissionPolicy '{}", policy_name(project))) {
            let planned = self.view.planned;
            let has_planned_quota = match self.function.template.quota {
                Some(quota) => planned.quota(None, quota).is_some(),
                None => !planned.defaults_of(project).is_empty(),
            };
            return has_planned_quota || !self.view.requires_quota(project).await;
        }
        let policy = message.split_once(&format!("ValidatingAdmissionPolicy '{}", shared_name("")));
        let Some((group, _)) = policy.and_then(|(_, rest)| rest.split_once('\'')) else {
            return false;
        };
        let Some(planned) = self.view.planned.policy(group) else { return false };
        planned.as_option() != NodeGroupPolicy::recorded(group, api).await.ok().flatten()
    }

    fn is_own(&self, pod: &Pod) -> bool {
        let Template { project, selector, .. } = self.function.template;
        !self.function.is_new && pod.is_selected(project, selector)
    }

    async fn nodes(&mut self, quota: Option<&Quota>) -> Option<Nodes> {
        let (view, platform) = (self.view, self.function.template.platform);
        self.workload.claims = view.claims(&self.workload, self.function.companions).await;
        let placement = view.placement(&mut self.workload, quota, platform.scheduler).await?;
        let pods = view.pods().await.unwrap_or_default();
        let used = usage::by_node(pods.iter().filter(|pod| !self.is_own(pod)));
        Some(Nodes { placement, pods, used })
    }

    /// Whether it may land, with privileges, on the nodes of a group that would not permit them.
    async fn astray(&self, nodes: &[Node]) -> Option<Finding> {
        let (workload, platform) = (&self.workload, self.function.template.platform);
        if workload.node_group.is_some() || workload.host.privileged.is_none() {
            return None;
        }
        let groups = self.view.node_groups().await;
        let mut reached = groups.iter().filter(|(name, it)| {
            workload.may_land_on(&self.view.members(name, it, nodes), platform)
        });
        reached.find_map(|(name, policy)| workload.astray_in(&policy.rules(name)))
    }

    fn on_nodes(&self, nodes: Nodes, running: &[Running]) -> Option<Finding> {
        let (Nodes { placement, mut used, .. }, workload) = (nodes, &self.workload);
        let (nodes, platform) = (placement.nodes(), self.function.template.platform);
        if let Some(finding) = workload.on_nodes(nodes, &used, platform) {
            return Some(finding);
        }
        let mut held = UseByNode::new();
        for (node, pod) in running.iter().filter_map(|pod| Some((pod.node.as_ref()?, pod))) {
            occupy(&mut held, node, &pod.footprint);
            occupy(&mut used, node, &pod.footprint);
        }
        let cluster = Occupancy { nodes: &placement.all, used: &used };
        self.view
            .planned
            .with_company(|company| workload.in_company(company, nodes, held, cluster, platform))
    }
}

/// The fields of a pod for which admission looks up an object of this kind.
fn fields_that_name(kind: Referent) -> &'static [&'static str] {
    match kind {
        Referent::ServiceAccount => &["serviceAccountName", "serviceAccount"],
        Referent::PriorityClass => &["priorityClassName"],
        Referent::RuntimeClass => &["runtimeClassName"],
        Referent::Secret | Referent::ConfigMap | Referent::PersistentVolumeClaim => &[],
    }
}
