//! Hands a planned function to the checks, which judge its pod and not its attributes.

use gpufleet_plugin::{Plan, Problem};
use gpufleet_rules::fit::Source;
use gpufleet_rules::gpu::GpuRequest;
use gpufleet_rules::scheduler::Blocks;
use serde_json::Value;

use super::planned::PlannedFunction;
use super::{Facts, Function, MultiNode, autoscaling};
use crate::client::Json;
use crate::problems::report;
use crate::view::View;
use crate::view::topology::Confinement;
use crate::workload::checks::{self, PlannedWorkload};
use crate::workload::pod::Gpu;
use crate::workload::trial::Template;

/// While the scheduler cannot be told, only permissions are checked.
pub async fn run(
    plan: &mut Plan<Function>,
    planned: &PlannedFunction,
    knows_scheduler: bool,
    view: View<'_>,
) {
    let PlannedFunction { function, facts, policy, template, is_exact } = planned;
    let policy = policy.clone().unwrap_or_default();
    if let Err(problem) = function.pod.host.check_rdma_route(&policy) {
        plan.finding(problem);
    }
    let gpu = function.pod.devices.gpu.as_ref().map(Gpu::request);
    let (mut template, source) = function.for_checks(template, gpu.as_ref(), facts);
    if !knows_scheduler {
        let Ok(workload) = template.workload(source) else { return };
        return report(plan, checks::permissions(&workload, &policy, view).await);
    }
    let is_update = plan.prior().is_some() && plan.is_change();
    let has_free_count = function.replicas.is_none() && function.autoscaling.is_none();
    // An apply's own plan is outside the resource's `timeouts`, so it does not wait for the workload.
    let reads_workload = is_update && view.api.is_some_and(|api| !api.cx.is_applying());
    let live = view.offline_unless(reads_workload).object(&function.workload_key()).await.flatten();
    if let Some(live) = live.as_ref().filter(|_| has_free_count) {
        template.replicas = live["spec"]["replicas"].integer().unwrap_or(template.replicas);
    }
    let restarts = is_update && (facts.restarts || !is_exact);
    let scaling = function.autoscaling.as_ref();
    let workload = PlannedWorkload {
        template,
        source,
        live: live.as_deref(),
        companions: &function.pod.objects(&function.pod_context(facts)),
        max_replicas: scaling.map(|scaling| scaling.max),
        needs_pod_metrics: scaling
            .is_some_and(|it| it.target_cpu_percent.or(it.target_memory_percent).is_some()),
        must_surge: restarts
            && function.rollout.as_ref().is_some_and(|it| it.must_surge(template.replicas)),
        batch: restarts.then(|| function.rollout_or_default().batch(template.replicas).max(1)),
        has_quota: plan.is_set(Function::QUOTA),
        has_placeholders: !is_exact,
        is_new: plan.prior().is_none(),
        is_change: plan.is_change(),
    };
    report(plan, Box::pin(checks::all(&workload, &policy, view)).await);
    if let Some(problem) =
        blind_to_blocks(function, facts).filter(|_| plan.is_change() && *is_exact)
    {
        plan.advise(problem);
    }
}

/// A queue that admits a replica whole may still let its first pod choose a block that is too small for the rest.
fn blind_to_blocks(function: &Function, facts: &Facts) -> Option<Problem> {
    let (label, scheduler) = (function.multi_node.as_ref()?.same.as_ref()?, facts.scheduler());
    let is_blind = scheduler.profile().blocks == Blocks::FlavorTopology
        && facts.multi_node.confinement == Confinement::PodAffinity;
    let problem = Problem::new(
        format!("{} will not choose a block for function {:?}", scheduler.title(), function.name),
        format!(
            "No flavor of its quota has a Topology. So the first pod of a replica chooses the block, and the others \
             wait if that is full. Give the quota a `flavor` whose Topology has the level {label}."
        ),
    );
    is_blind.then(|| problem.at(Function::MULTI_NODE.child(MultiNode::SAME)))
}

impl Function {
    /// Its rendered `pod`, and where the parts of that come from.
    pub(super) fn for_checks<'a>(
        &'a self,
        pod: &'a Value,
        gpu: Option<&'a GpuRequest>,
        facts: &'a Facts,
    ) -> (Template<'a>, Source<'a>) {
        let template = Template {
            name: &self.name,
            project: &self.project,
            pod,
            selector: &facts.selector,
            replicas: autoscaling::floor(self.replicas, self.autoscaling.as_ref()),
            gang: self.multi_node.as_ref().map(|it| (it.nodes, it.same.as_deref())),
            quota: self.quota.as_deref(),
            node_group: self.node_group.as_deref(),
            platform: facts.platform(),
        };
        let source = Source {
            container: Some(&facts.container),
            gpu,
            patch: self.pod.pod_patch.as_ref().map(|patch| patch.document()),
            rdma_resource: facts.inherited.as_ref().and_then(|it| it.rdma_resource.as_deref()),
        };
        (template, source)
    }
}
