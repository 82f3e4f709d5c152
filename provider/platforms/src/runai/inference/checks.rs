//! What a plan can tell about an inference.

use gpufleet_plugin::{AttributePath, Context, Plan, Problem};

use super::Inference;
use super::parts::Autoscaling;
use super::spec::Spec;
use crate::runai::allowance::Allowance;
use crate::runai::terms::checks::missing_pool;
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
    if plan.known(Spec::PREEMPTIBLE)? {
        return None;
    }
    let each = plan.given(Spec::GPU)?.quota_use()?;
    let replicas = plan.known(Spec::AUTOSCALING)?.unwrap_or_else(Autoscaling::single).max_replicas;
    let share = Allowance::of(&project, &runai, cx).await.share(&node_pools)?;
    let needed = Some(each * replicas.into()).filter(|needed| *needed > share.gpus)?;
    let detail = format!(
        "{replicas} x {each} GPUs = {needed} at its most replicas, and the project {}. Work that cannot be preempted is held \
         to that, whatever the limit.\n\nRaise the project's deserved.gpu to {needed}, ask for less, or set `preemptible = true`.",
        share.describe()
    );
    let summary = format!("The inference does not fit the project {:?}", project.unit.name);
    plan.finding(Problem::new(summary, detail).at(Spec::GPU));
    Some(())
}
