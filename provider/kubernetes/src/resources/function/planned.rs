//! A function as a plan knows it, with the pod that apply will write.

use gpufleet_plugin::{Plan, Problem, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::listed;
use gpufleet_rules::gpu::Platform;
use serde_json::Value;

use super::facts::Scheduling;
use super::node_group::no_such_group;
use super::{Facts, Function, multi_node};
use crate::view::View;
use crate::view::node_group::NodeGroupPolicy;
use crate::view::project::PodSecurity;
use crate::workload::pod::{Compute, Devices, Host, Inherited, Placement, Pod, Secrets};

/// The attributes without which nothing can be said of where a pod fits.
const NEEDED: [&str; 16] = [
    Function::NAME.name(),
    Function::PROJECT.name(),
    Function::CONTAINER_NAME.name(),
    Function::MULTI_NODE.name(),
    Function::REPLICAS.name(),
    Function::AUTOSCALING.name(),
    Function::PREEMPTIBLE.name(),
    Function::ROLLOUT.name(),
    Compute::RESOURCES.name(),
    Devices::GPU.name(),
    Host::RDMA.name(),
    Host::HOST_NETWORK.name(),
    Host::PRIVILEGED.name(),
    Placement::NODE_SELECTOR.name(),
    Placement::TOLERATIONS.name(),
    Pod::POD_PATCH.name(),
];

pub struct PlannedFunction {
    /// Without the attributes that are not known yet.
    pub function: Function,
    pub facts: Facts,
    /// That of its node group.
    pub policy: Option<NodeGroupPolicy>,
    /// The pod template, with `pod_patch` applied.
    pub template: Value,
    /// Whether all that it rests on is known, so that `template` has no gap and no placeholder.
    pub is_exact: bool,
}

impl PlannedFunction {
    /// `None` while too much is unknown. Fails for a pod that apply could not render either.
    pub async fn new(
        plan: &mut Plan<Function>,
        previous: Option<&Facts>,
        platform: Option<Platform>,
        view: View<'_>,
    ) -> Result<Option<Self>> {
        let policy = match plan.known(Function::NODE_GROUP) {
            None => return Ok(None),
            Some(None) => None,
            Some(Some(group)) => match view.node_group(&group).await {
                gpufleet_plugin::Value::Value(policy) => Some(policy),
                gpufleet_plugin::Value::Unknown => return Ok(None),
                gpufleet_plugin::Value::Null => {
                    plan.finding(no_such_group(&group));
                    return Ok(None);
                }
            },
        };
        let Some(mut function) = plan.known_part(&NEEDED) else { return Ok(None) };
        let is_exact = platform.is_some() && plan.whole().is_some();
        if function.pod.container.image.is_empty() {
            "known-after-apply".clone_into(&mut function.pod.container.image);
        }

        let Platform { scheduler, cce } = platform.unwrap_or(Scheduler::Native.into());
        let named = previous.and_then(|facts| facts.scheduling.named);
        let scheduling = Scheduling { scheduler, named, has_quota: function.quota.is_some() };
        let mut facts = Facts::carried_over(&function, previous, scheduling);
        facts.cce = cce;
        facts.inherited = policy.as_ref().map(|policy| Inherited::of(policy, &function.pod));
        if plan.is_change() {
            facts.restricted =
                view.pod_security(&function.project).await == Some(PodSecurity::Restricted);
        }
        if plan.is_change() && platform.is_some() {
            Box::pin(multi_node::confine(&function, &mut facts, view)).await?;
        }
        if plan.changes(Secrets::SECRETS) {
            facts.pod.secrets = function.pod.secrets.planned_revision();
        }
        if let Some((prior, previous)) = plan.prior().zip(previous).filter(|_| plan.is_change()) {
            facts.note_restart(&function, prior, previous);
        }
        if plan.is_change() {
            facts.note_model_labels(&function, plan.prior(), view).await;
        }
        match function.template(&facts) {
            Ok(template) => Ok(Some(Self { function, facts, policy, template, is_exact })),
            Err(problem) if is_exact && plan.is_change() => Err(problem),
            Err(_) => Ok(None),
        }
    }

    /// The values are hidden in `inherited`, so the plan itself cannot show which of them change.
    pub fn changed_variables(&self, previous: &Facts) -> Option<Problem> {
        let (before, after) = previous.inherited.as_ref().zip(self.facts.inherited.as_ref())?;
        let mut names = before.changed_variables(after);
        names.retain(|name| !self.function.pod.environment.env.contains_key(*name));
        let detail = format!("Its node group's default environment changes {}.", listed(&names));
        (!names.is_empty()).then(|| {
            Problem::new("A node group restarts a function", detail).at(Function::NODE_GROUP)
        })
    }

    /// An update that changes attributes, and no pod, because `pod_patch` sets the same fields.
    pub fn overridden_change(&self, prior: &Function) -> Option<Problem> {
        let cx = &self.function.pod_context(&self.facts);
        let detail = "The attributes that change set fields which `pod_patch` sets too, and the patch wins. Take \
                      those fields out of the patch.";
        (self.is_exact && self.function.pod.differs_only_under_patch(&prior.pod, cx))
            .then(|| Problem::new("This change does not reach the pods", detail).at(Pod::POD_PATCH))
    }
}
