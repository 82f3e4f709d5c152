//! Refusing to destroy a group that functions use, and foreseeing that in a plan.

use gpufleet_plugin::{Context, Plan, Problem, Result};
use gpufleet_rules::fit::listed;
use serde_json::Value;

use super::{GROUP_KEY, NodeGroup, stranded};
use crate::apply::DeletionPolicy;
use crate::client::{Api, ApiError, BRIEF, Json, Kind, Kubernetes, Selection, retry_for};
use crate::view::removals;
use crate::workload::LeaderWorkerSet;

const MOVES_COME_LATE: &str = "Apply will refuse this. Moving them in the same run does not help: the CLI destroys a \
                               group before it updates what referred to it.";

/// The workloads of the functions that name the group, whichever stack they are of.
pub async fn functions(group: &str, api: Api<'_>) -> Result<Vec<Value>, ApiError> {
    let mut all = api.list::<Value>(&Selection::ours(Kind::DEPLOYMENT)).await?;
    if let Some(kind) = api.served(&LeaderWorkerSet::KIND).await? {
        match api.list(&Selection::ours(kind)).await {
            // A role that predates multi-node functions still guards the others.
            Err(error) if error.lacks_right() => {}
            sets => all.extend(sets?),
        }
    }
    all.retain(|it| it["metadata"]["annotations"][GROUP_KEY] == group && !it.is_terminating());
    Ok(all)
}

/// As in `vision/detect`.
pub fn name_of(function: &Value) -> String {
    format!("{}/{}", function["metadata"]["namespace"].text(), function.name())
}

impl NodeGroup {
    pub(super) async fn refuse_if_used(&self, api: Api<'_>) -> Result<()> {
        if self.force_destroy {
            return Ok(());
        }
        // A function that does not refer to this resource may be being destroyed at this moment.
        retry_for(BRIEF, "its functions to go", api.cx, || async {
            match functions(&self.name, api).await {
                Err(error) if error.lacks_right() => {
                    let note = format!(
                        "Node group {:?} goes with no look for functions that use it.",
                        self.name
                    );
                    api.cx.warn(Problem::from(error).note(note));
                    Ok(None)
                }
                functions => Ok(self.in_use(&functions?)),
            }
        })
        .await
    }

    /// Warns of the functions and pods that stay, and need the group.
    pub(super) async fn foresee_destroy(&self, cx: &Context) -> Result<()> {
        removals::note(&self.common, None, cx);
        if !cx.checks_enabled() || self.common.deletion_policy == DeletionPolicy::Abandon {
            return Ok(());
        }
        let Ok(cluster) = cx.service::<Kubernetes>().await else { return Ok(()) };
        let Some(api) = cluster.api(cx).if_reachable().await else { return Ok(()) };
        let Ok(mut functions) = functions(&self.name, api).await else { return Ok(()) };
        Box::pin(stranded::by_destroy(self, &functions, api))
            .await
            .into_iter()
            .for_each(|it| cx.warn(it));
        removals::await_owners(&functions.iter().collect::<Vec<_>>(), cx).await?;
        functions.retain(|function| !removals::includes(function, cx));
        self.foreseen_use(&functions).into_iter().for_each(|problem| cx.warn(problem));
        Ok(())
    }

    fn foreseen_use(&self, functions: &[Value]) -> Option<Problem> {
        let problem = self.in_use(functions)?;
        Some(if self.force_destroy { problem } else { problem.note(MOVES_COME_LATE) })
    }

    fn in_use(&self, functions: &[Value]) -> Option<Problem> {
        let remedy = if self.force_destroy {
            "`force_destroy` lets it go all the same. Give them another `node_group`."
        } else {
            "Give them another `node_group` in an apply before, or apply `force_destroy = true` first."
        };
        let detail = format!(
            "These functions run on it: {}. Without it they could not be updated, and their pods may not start \
             again. {remedy}",
            listed(functions.iter().map(name_of))
        );
        (!functions.is_empty())
            .then(|| Problem::new(format!("Node group {:?} is in use", self.name), detail))
    }
}

/// Another name is another group, and the old one is destroyed.
pub async fn check_rename(plan: &mut Plan<NodeGroup>, api: Api<'_>) {
    let is_deleted = |prior: &&NodeGroup| prior.common.deletion_policy == DeletionPolicy::Delete;
    let Some(prior) = plan.prior().filter(is_deleted).filter(|_| plan.changes(NodeGroup::NAME))
    else {
        return;
    };
    let Ok(functions) = functions(&prior.name, api).await else { return };
    let mut problems = stranded::by_destroy(prior, &functions, api).await;
    problems.extend(prior.foreseen_use(&functions));
    problems.into_iter().for_each(|problem| plan.advise(problem.at(NodeGroup::NAME)));
}
