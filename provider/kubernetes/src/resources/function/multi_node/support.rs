//! What `multi_node` needs of a cluster, and what it means for a function to gain or lose it.

use gpufleet_plugin::{Context, Plan, Problem, Result};
use gpufleet_rules::scheduler::Blocks;

use super::MultiNode;
use crate::apply::{self, MANAGER};
use crate::client::Api;
use crate::resources::function::{Facts, Function};
use crate::view::View;
use crate::view::topology::Confinement;
use crate::workload::{KINDS, LeaderWorkerSet};

/// Fails unless the cluster has a LeaderWorkerSet that tells which spec its status is about. Without that, a wait
/// would take the end of the last rollout for the end of this one.
pub async fn require_controller(api: Api<'_>) -> Result<()> {
    let refusal = |summary, detail| Err(Problem::new(summary, detail).at(Function::MULTI_NODE));
    let kind = &LeaderWorkerSet::KIND;
    if api.served(kind).await?.is_none() && api.served_now(kind).await?.is_none() {
        return refusal(
            "LeaderWorkerSet is not installed",
            "Install LeaderWorkerSet (kubernetes-sigs/lws) 0.9 or later, or remove `multi_node`. If this \
             configuration installs it, apply that first, or let `nodes` come from a resource that depends on it.",
        );
    }
    match api.fields_of(kind, "status").await {
        Some(fields) if !fields.contains("observedGeneration") => refusal(
            "multi_node needs LeaderWorkerSet 0.9 or later",
            "This cluster's does not report status.observedGeneration, so no apply could tell when a rollout is \
             over. Upgrade it.",
        ),
        _ => Ok(()),
    }
}

/// Finds out what can keep the function's replicas within one block. While that cannot be read, `facts` keep what
/// did so far, if the scheduler can go by that.
pub async fn confine(function: &Function, facts: &mut Facts, view: View<'_>) -> Result<()> {
    let Some(label) = function.multi_node.as_ref().and_then(|it| it.same.as_ref()) else {
        return Ok(());
    };
    let (scheduler, known) = (facts.scheduler(), &mut facts.multi_node.confinement);
    let needs_name = scheduler.profile().blocks == Blocks::NamedTopology
        && !matches!(known, Confinement::NamedTopology(_))
        && view.api.is_some();
    let detail = match view
        .confinement(label, scheduler, function.quota.as_deref(), &function.project)
        .await
    {
        Some(Ok(found)) => {
            *known = found;
            return Ok(());
        }
        Some(Err(detail)) => detail,
        None if needs_name => "Its Topologies could not be read. Grant `list` on them.".to_owned(),
        None => return Ok(()),
    };
    let summary = format!("{} cannot keep a replica within one block", scheduler.title());
    Err(Problem::new(summary, detail).at(Function::MULTI_NODE.child(MultiNode::SAME)))
}

/// Plans a replacement if the workload becomes one of another kind, and tells whether it does.
pub fn plan_change_of_kind(plan: &mut Plan<Function>, cx: &Context) -> Result<bool> {
    let changes = plan.prior().is_some_and(|prior| match prior.multi_node {
        Some(_) => plan.is_null(Function::MULTI_NODE),
        None => plan.nested(Function::MULTI_NODE).is_some(),
    });
    if changes && cx.is_applying() {
        let detail = "That replaces the function, and the plan could not know it. Nothing was changed. Plan again.";
        return Err(Problem::new("`multi_node` comes or goes", detail).at(Function::MULTI_NODE));
    }
    if changes {
        plan.replace(Function::MULTI_NODE);
    }
    Ok(changes)
}

/// Two functions of one name and different kinds would select each other's pods.
pub async fn refuse_namesake(function: &Function, api: Api<'_>) -> Result<()> {
    let own = function.workload_kind().api_kind();
    for kind in KINDS.map(|kind| kind.api_kind()).into_iter().filter(|kind| *kind != own) {
        let key = function.key(&kind);
        let found = match api.served(&kind).await? {
            Some(_) => api.get(&key).await,
            None => Ok(None),
        };
        match found {
            Ok(Some(other)) if apply::has_applied(&other, MANAGER) => {
                let detail = format!(
                    "{key} is another function's. Choose another name, or destroy that one first."
                );
                return Err(Problem::new("The name is taken", detail).at(Function::NAME));
            }
            Err(error) if !error.lacks_right() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
