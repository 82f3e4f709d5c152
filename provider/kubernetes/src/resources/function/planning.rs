//! The plan hook: what is known before apply, what an update interrupts, and what other resources' changes mean.

use gpufleet_plugin::{Context, Plan, Problem, Result, Value};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::scheduler::Feature;

use super::facts::{self, Scheduling};
use super::planned::PlannedFunction;
use super::transition::Update;
use super::{Exposure, Facts, Function, checks, multi_node};
use crate::apply;
use crate::client::{Api, Kubernetes};
use crate::problems::diagnostic;
use crate::view::View;
use crate::view::node_group::NodeGroupPolicy;
use crate::view::project::PodSecurity;
use crate::workload::pod::{Devices, Inherited, Volumes};
use crate::workload::queue;

pub async fn plan(plan: &mut Plan<Function>, cx: &Context) -> Result<()> {
    // The CLI plans a replacement again, as a create.
    if multi_node::plan_change_of_kind(plan, cx)? {
        return Ok(());
    }
    let facts = apply::recorded_facts::<Function>(cx).filter(|_| plan.prior().is_some());
    let cluster = cx.service::<Kubernetes>().await.ok();
    let api = match &cluster {
        Some(cluster) => cluster.api(cx).if_reachable().await,
        None => None,
    };
    let platform = Box::pin(platform(plan, facts.as_ref(), api, cx)).await;

    if let Some(facts) = &facts
        && !plan.is_change()
        && Box::pin(is_outdated(plan, facts, platform, api, cx)).await
    {
        plan.set_unknown(Function::INHERITED);
    }
    apply::plan(plan);
    if plan.is_change() {
        Exposure::promise(plan, facts.as_ref());
        platform.map_or(Ok(()), |platform| refuse_inexpressible(plan, platform))?;
        if let Some(api) = api.filter(|_| plan.given(Function::MULTI_NODE).is_some()) {
            Box::pin(multi_node::require_controller(api)).await?;
        }
        if let Some(platform) = platform.filter(|_| plan.is_set(Function::PREEMPTIBLE))
            && plan.changes(Function::PREEMPTIBLE)
            && View::planned(api, cx).lacks(Feature::KAI_PREEMPTIBILITY).await
        {
            return Err(diagnostic(
                Feature::KAI_PREEMPTIBILITY
                    .refusal(Function::PREEMPTIBLE.name(), platform.scheduler),
            ));
        }
    }
    if !plan.is_change() && !cx.checks_enabled() {
        return Ok(());
    }
    let view = View::planned(api, cx);
    let Some(planned) =
        Box::pin(PlannedFunction::new(plan, facts.as_ref(), platform, view)).await?
    else {
        return Ok(());
    };
    if plan.is_change() {
        Box::pin(judge_change(plan, &planned, facts.as_ref(), api, cx)).await?;
    }
    if plan.is_change() && !cx.is_applying() {
        let outage = Box::pin(outage(plan, &planned, facts.as_ref(), view)).await;
        outage.into_iter().for_each(|warning| cx.warn(warning));
    }
    if cx.checks_enabled() {
        Box::pin(checks::run(plan, &planned, platform.is_some(), view)).await;
    }
    Ok(())
}

/// The scheduler that apply will choose, if that can be told.
async fn platform(
    plan: &mut Plan<Function>,
    facts: Option<&Facts>,
    api: Option<Api<'_>>,
    cx: &Context,
) -> Option<Platform> {
    let previous = facts.map(|facts| facts.scheduling);
    let scheduler = match Scheduling::settled(previous, !plan.is_null(Function::QUOTA), cx) {
        Some(scheduler) => scheduler,
        None => {
            api?.schedulers().await.ok()?;
            api?.scheduler().await.map_err(|ambiguity| plan.finding(ambiguity)).ok()?
        }
    };
    let gpu = plan.given(Devices::GPU);
    let cce = match (facts, api) {
        (Some(facts), _) if !plan.changes(Devices::GPU) => facts.cce,
        (_, Some(api)) => facts::is_cce(gpu.as_ref(), scheduler, api).await.ok()?,
        (_, None)
            if scheduler.profile().cce_component.is_some()
                && gpu.is_some_and(|gpu| gpu.names_only_a_model()) =>
        {
            return None;
        }
        (_, None) => false,
    };
    Some(Platform { scheduler, cce })
}

/// Whether something that it depends on changes in this plan, or has changed since its last apply.
/// This decides only whether it is updated. With what, apply finds out from fresh reads.
async fn is_outdated(
    plan: &Plan<Function>,
    facts: &Facts,
    platform: Option<Platform>,
    api: Option<Api<'_>>,
    cx: &Context,
) -> bool {
    let Some(function) = plan.prior() else { return false };
    if platform.is_some_and(|platform| platform.scheduler != facts.scheduler()) {
        return true;
    }
    let view = View::planned(api, cx);
    if let Some(project) = view.planned.project(&function.project) {
        let level_changes = match project.pod_security {
            Value::Value(level) => (level == PodSecurity::Restricted) != facts.restricted,
            Value::Null => false,
            Value::Unknown => true,
        };
        if project.is_new || level_changes {
            return true;
        }
    }
    let Some(group) = &function.node_group else { return false };
    match view.node_group(group).await {
        Value::Value(policy) => Some(Inherited::of(&policy, &function.pod)) != facts.inherited,
        Value::Unknown => view.planned.policy(group).is_some() || is_unreadable(group, api).await,
        Value::Null => false,
    }
}

/// A plan must not look clean for want of an answer. An error would keep a tenant who has lost the right to read
/// the group from leaving it, or from destroying the function.
async fn is_unreadable(group: &str, api: Option<Api<'_>>) -> bool {
    let Some(api) = api else { return false };
    let Err(problem) = NodeGroupPolicy::recorded(group, api).await else { return false };
    api.cx
        .warn(problem.note("The function's node group may have changed, so an update is planned."));
    true
}

/// What apply would refuse of a change whatever `checks` says, and what the plan's own lines do not tell.
async fn judge_change(
    plan: &Plan<Function>,
    planned: &PlannedFunction,
    previous: Option<&Facts>,
    api: Option<Api<'_>>,
    cx: &Context,
) -> Result<()> {
    let PlannedFunction { function, facts, .. } = planned;
    if function.multi_node.is_some() {
        let default =
            View::planned(api, cx).default_quota(&function.project, facts.scheduler()).await;
        function.check_bounds(facts, function.quota.is_some() || default.is_some())?;
    }
    if let Some((prior, previous)) = plan.prior().zip(previous) {
        function.pod.volumes.check_no_claim_shrinks(&prior.pod.volumes)?;
        let remarks = [planned.overridden_change(prior), planned.changed_variables(previous)];
        remarks.into_iter().flatten().filter(|_| !cx.is_applying()).for_each(|it| cx.warn(it));
    }
    match api.filter(|_| plan.changes(Volumes::VOLUMES)) {
        Some(api) => function.pod.volumes.check_claims(&function.pod_context(facts), api).await,
        None => Ok(()),
    }
}

/// The warning for a change that leaves a serving function with no replica for a while.
async fn outage(
    plan: &Plan<Function>,
    planned: &PlannedFunction,
    previous: Option<&Facts>,
    view: View<'_>,
) -> Option<Problem> {
    let PlannedFunction { function: desired, facts, template, .. } = planned;
    let Some((prior, previous)) = plan.prior().zip(previous) else {
        return desired.replacement_of_late_starter(view.api?).await;
    };
    if plan.changes(Function::NAME) || plan.changes(Function::PROJECT) {
        return None;
    }
    let live = &view.object(&prior.workload_key()).await??;
    Update { desired, facts, template, prior, previous, live }.interruption(view).await
}

/// What the scheduler cannot be told is an error, whatever `checks` says: apply could not write it.
fn refuse_inexpressible(plan: &Plan<Function>, platform: Platform) -> Result<()> {
    queue::check(
        platform.scheduler,
        plan.given(Function::QUOTA).as_deref(),
        plan.is_set(Function::PREEMPTIBLE),
    )?;
    plan.given(Devices::GPU).map_or(Ok(()), |gpu| gpu.translate(platform).map(drop))
}
