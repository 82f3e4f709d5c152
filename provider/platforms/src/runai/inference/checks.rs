//! What a plan can tell about an inference.

use gpufleet_plugin::{AttributePath, Context, Plan, Problem};
use gpufleet_rules::Quantity;

use super::Inference;
use super::nested::Autoscaling;
use super::spec::Spec;
use crate::drift::Tracking;
use crate::runai::allowance::{Allowance, Share};
use crate::runai::org_unit::checks::missing_pool;
use crate::runai::{Runai, api, node_pool};

/// An update cannot unset a plain value: null keeps it, and an empty one is refused.
pub fn replace_to_unset(plan: &mut Plan<Inference>, cx: &Context) {
    let Some(prior) = plan.prior().map(|prior| &prior.spec) else { return };
    let removed = [
        (Spec::COMMAND.name(), prior.command.is_some() && plan.is_null(Spec::COMMAND)),
        (Spec::ARGS.name(), prior.args.is_some() && plan.is_null(Spec::ARGS)),
        (Spec::WORKING_DIR.name(), prior.working_dir.is_some() && plan.is_null(Spec::WORKING_DIR)),
        (
            Spec::IMAGE_PULL_POLICY.name(),
            prior.image_pull_policy.is_some() && plan.is_null(Spec::IMAGE_PULL_POLICY),
        ),
    ];
    for (name, _) in removed.into_iter().filter(|(_, is_removed)| *is_removed) {
        plan.replace(AttributePath::new(name));
        let detail = format!(
            "Run:ai can change `{name}` in place, but cannot unset it. To keep the workload \
             running, give it a value."
        );
        cx.warn(Problem::new(format!("Removing `{name}` replaces the inference"), detail));
    }
}

pub async fn check(plan: &mut Plan<Inference>, cx: &Context) -> Option<()> {
    let runai = plan.service_for_checks::<Runai>(cx).await?;
    let (project_id, node_pools) =
        (plan.known(Inference::PROJECT_ID)?, plan.known(Spec::NODE_POOLS)?);
    let project: api::Project = runai.find(&project_id, cx).await.ok()??;
    if !node_pools.is_empty() {
        let cluster_id = &project.unit.cluster_id;
        let pools = runai.usable_pools(cluster_id, cx).await.ok()?;
        for (index, name) in node_pools.iter().enumerate() {
            if pools.iter().all(|pool| pool.name != *name)
                && !node_pool::is_planned(cluster_id, name, cx)
            {
                plan.finding(missing_pool(name, &pools).at(Spec::NODE_POOLS.index(index)));
            }
        }
    }
    let gpu = plan.given(Spec::GPU)?;
    let allowance = Allowance::of(&project, &runai, cx).await;
    if let Some(pools) = allowance.pools(&node_pools)
        && let Some(problem) = too_large(gpu.count, &pools, &project, &runai, cx).await
    {
        plan.advise(problem);
    }

    let each = gpu.quota_use()?;
    let scaling = plan.known(Spec::AUTOSCALING)?.unwrap_or_else(Autoscaling::single);
    let (replicas, needed) = (scaling.max_replicas, each * scaling.max_replicas.into());
    let is_preemptible = plan.known(Spec::PREEMPTIBLE)?;
    let bound =
        if is_preemptible { allowance.limit(&node_pools) } else { allowance.share(&node_pools) }?;
    if needed > bound.gpus {
        let remedy = if is_preemptible {
            format!("\n\nRaise the project's limit.gpu to {needed}, or ask for less.")
        } else {
            format!(
                " Work that cannot be preempted is held to that, whatever the limit.\n\nRaise the \
                 project's deserved.gpu to {needed}, ask for less, or set `preemptible = true`."
            )
        };
        let detail = format!(
            "{replicas} x {each} GPUs = {needed} at its most replicas, and the project {}.{remedy}",
            bound.describe()
        );
        let summary = format!("The inference does not fit the project {:?}", project.unit.name);
        plan.finding(Problem::new(summary, detail).at(Spec::GPU));
    } else if plan.prior().is_none() || plan.changed().any(|name| name != Tracking::DRIFT.name()) {
        let starting = each * scaling.min_replicas.max(1).into();
        let problem = crowded(starting, is_preemptible, &bound, &project, plan.prior().is_some())?;
        plan.advise(problem);
    }
    Some(())
}

/// Other work may end, so a quota that is in use is only ever a warning.
fn crowded(
    starting: Quantity,
    is_preemptible: bool,
    bound: &Share,
    project: &api::Project,
    is_update: bool,
) -> Option<Problem> {
    let pools = project.status.node_pool_quota_statuses.iter();
    let held = pools.filter(|it| bound.pools.contains(&it.node_pool_name)).filter_map(|pool| {
        let usage = if is_preemptible { &pool.allocated } else { &pool.allocated_non_preemptible };
        Quantity::from_number(usage.as_ref()?.gpu.as_ref()?, Quantity::ONE)
    });
    let held: Quantity = held.sum();
    let total = held + starting;
    (total > bound.gpus).then(|| {
        let outcome = if is_update {
            format!(
                "A new revision starts beside the one that serves, which counts among those. Without room \
                 the update fails, and the old revision goes on serving. Raise the quota to {total} for \
                 the update, or apply with `-replace`, which stops it first."
            )
        } else {
            format!("It waits until other work ends, or until the quota is {total}.")
        };
        let detail = format!(
            "It needs {starting} GPUs to start. The project {}, and its workloads hold {held} now. {outcome}",
            bound.describe()
        );
        Problem::new(format!("The project {:?} is too full", project.unit.name), detail).at(Spec::GPU)
    })
}

/// Larger nodes may join, so this too is only a warning.
async fn too_large(
    gpus: u32,
    pools: &[String],
    project: &api::Project,
    runai: &Runai,
    cx: &Context,
) -> Option<Problem> {
    if gpus <= 1 {
        return None;
    }
    let nodes =
        runai.list::<api::Node>(&[("clusterUuid", &project.unit.cluster_id)], cx).await.ok()?;
    let nodes = nodes.iter().filter(|node| pools.contains(&node.node_pool));
    let most = nodes.filter_map(|node| Some(node.gpu_info.as_ref()?.gpu_count)).max()?;
    (most < gpus).then(|| {
        let detail = format!(
            "Each replica needs {gpus} GPUs on one node, and the largest node of its pools has {most}."
        );
        Problem::new("No node can hold the inference", detail).at(Spec::GPU)
    })
}
