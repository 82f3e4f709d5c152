//! `require_quota`: the admission policies that keep a project's GPU pods in its quotas, and what they would strand.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Plan, Problem, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::listed;
use gpufleet_rules::quota::{self as rules, Backend, Policy, Requirement};
use gpufleet_rules::scheduler::Scope;
use gpufleet_rules::usage::Owner;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Project;
use crate::apply;
use crate::client::{
    Api, ApiError, INSTALLATION, Json, Key, Kind, Kubernetes, Selection, retry_for,
};
use crate::problems::{diagnostic, report};
use crate::resources::admission::{self, BINDING, POLICY};
use crate::view::project::policy_name;
use crate::view::quota::declared;
use crate::view::{View, scheduler};

impl Project {
    /// The policies and their bindings. The one that [`await_policies`](Self::await_policies) tries comes last.
    pub(super) fn policies(&self, scheduler: Option<Scheduler>) -> Result<Vec<(Key, Value)>> {
        let Some(scheduler) = scheduler.filter(|_| self.require_quota) else {
            return Ok(Vec::new());
        };
        let requirement = Requirement::new(&self.name, scheduler).map_err(diagnostic)?;
        let name = policy_name(&self.name);
        // No project's name has a dot, so this is no other project's policy.
        let ownership = requirement.ownership_policy().map(|it| (format!("{name}.queues"), it));
        let policies = ownership.into_iter().chain([(name, requirement.naming_policy())]);
        Ok(policies.flat_map(|(name, policy)| self.objects_of(&name, policy)).collect())
    }

    fn objects_of(&self, name: &str, policy: Policy) -> [(Key, Value); 2] {
        let Policy { resources, selector, condition, validations, parameters } = policy;
        let policy = json!({
            // While the kind of a policy's parameters is not served, failing would refuse every pod of the project.
            "failurePolicy": if parameters.is_some() { "Ignore" } else { "Fail" },
            "paramKind": parameters.map(|kind| json!({ "apiVersion": kind.api_version, "kind": kind.name })),
            "matchConstraints": {
                "resourceRules": resources, "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": selector,
            },
            "matchConditions": [{ "name": "asks-for-gpus", "expression": condition }],
            "validations": validations,
        });
        let mut binding = admission::binding(name, "In", json!([self.name]));
        binding["paramRef"] = json!(
            parameters.map(|_| json!({ "selector": {}, "parameterNotFoundAction": "Allow" }))
        );
        [
            (POLICY.named(name), json!({ "spec": policy })),
            (BINDING.named(name), json!({ "spec": binding })),
        ]
    }

    /// The scheduler to write the policies for, once it is installed. They stay with the `previous` one until the
    /// provider block names another.
    pub(super) async fn scheduler_to_require(
        &self,
        previous: Option<Scheduler>,
        api: Api<'_>,
    ) -> Result<Option<Scheduler>> {
        if !self.require_quota {
            return Ok(None);
        }
        let scheduler = match scheduler::named(api.cx).or(previous) {
            Some(scheduler) => scheduler,
            None => api.scheduler_at_apply().await?,
        };
        retry_for(
            INSTALLATION,
            &format!("{} to be installed", scheduler.title()),
            api.cx,
            || async {
                let missing = scheduler::missing(scheduler, api).await?;
                if missing.is_some() {
                    api.forget_discovery().await;
                }
                Ok(missing.map(|finding| diagnostic(finding.problem)))
            },
        )
        .await?;
        refuse_unenforceable(&self.name, scheduler, Some(api)).await.map(|()| Some(scheduler))
    }

    /// Waits until the API server refuses a GPU pod that names its node, or without `require_quota` no longer
    /// does. Whatever else stops that pod ends the wait too.
    pub(super) async fn await_policies(&self, api: Api<'_>) -> Result<()> {
        let resources = json!({ "limits": { gpufleet_rules::gpu::NVIDIA: 1 } });
        let container = json!({ "name": "trial", "image": "trial", "resources": resources });
        let spec = json!({ "nodeName": "trial", "containers": [container] });
        let refusal = format!("ValidatingAdmissionPolicy '{}'", policy_name(&self.name));
        let is_behind = |answer: Result<Value, ApiError>| match answer {
            Ok(_) => self.require_quota,
            Err(error) => !self.require_quota && error.message().contains(&refusal),
        };
        admission::await_policy(&self.name, &spec, is_behind, Instant::now(), api).await
    }
}

/// Refuses what the cluster cannot enforce, and names the running workloads that the policies would strand.
pub async fn plan(plan: &mut Plan<Project>, cx: &Context) -> Result<()> {
    let Some(name) =
        plan.known(Project::NAME).filter(|_| plan.known(Project::REQUIRE_QUOTA) == Some(true))
    else {
        return Ok(());
    };
    let previous = plan.prior().and_then(|_| apply::recorded_facts::<Project>(cx)).flatten();
    let settled = scheduler::named(cx).or(previous);
    if previous.is_some() && settled == previous && !plan.changes(Project::NAME) {
        return Ok(());
    }
    plan.set_unknown(Project::STATUS);

    let cluster = cx.service::<Kubernetes>().await.ok();
    let api = match &cluster {
        Some(cluster) => cluster.api(cx).if_reachable().await,
        None => None,
    };
    let scheduler = match (settled, api) {
        (Some(scheduler), _) => scheduler,
        (None, Some(api)) => api.scheduler().await?,
        (None, None) => return Ok(()),
    };
    refuse_unenforceable(&name, scheduler, api).await?;
    let Some(api) = api.filter(|_| cx.checks_enabled()) else { return Ok(()) };
    report(plan, scheduler::missing(scheduler, api).await.ok().flatten());
    if let Some(stranded) = stranded(&name, scheduler, api).await.filter(|it| !it.is_empty()) {
        let detail = format!(
            "The pods of {} run outside the project's quotas. They run on, but the API server would refuse \
             their successors. Put them in one of its quotas, unless this run does.",
            listed(stranded)
        );
        let summary = format!("Project {name:?} would strand running pods");
        plan.advise(Problem::new(summary, detail).at(Project::REQUIRE_QUOTA));
    }
    Ok(())
}

async fn refuse_unenforceable(
    project: &str,
    scheduler: Scheduler,
    api: Option<Api<'_>>,
) -> Result<()> {
    Requirement::new(project, scheduler).map_err(diagnostic)?;
    let Some(api) = api else { return Ok(()) };
    let refusal = |detail: &'static str| {
        Err(Problem::new("This cluster cannot honour require_quota", detail)
            .at(Project::REQUIRE_QUOTA))
    };
    if api.served(&POLICY).await?.as_ref() != Some(&POLICY) {
        return refusal(
            "It needs ValidatingAdmissionPolicies. Upgrade to Kubernetes 1.30 or later.",
        );
    }
    match scheduler {
        Scheduler::Kueue if api.kueue_configuration().await.is_some_and(|it| it.ignores_pods()) => {
            refusal(
                "Kueue does not manage pods here, so one that names a queue would start at once. Add \"pod\" to \
             integrations.frameworks in kueue-manager-config.",
            )
        }
        Scheduler::Kueue
        | Scheduler::Volcano
        | Scheduler::Kai
        | Scheduler::Runai
        | Scheduler::Native => Ok(()),
    }
}

/// The workloads whose next pods would be refused, if that can be told.
async fn stranded(project: &str, scheduler: Scheduler, api: Api<'_>) -> Option<BTreeSet<String>> {
    let requirement = Requirement::new(project, scheduler).ok()?;
    let running = Selection::all(Kind::POD).within(project).with_fields("status.phase=Running");
    let mut pods: Vec<Value> = api.list(&running).await.ok()?;
    pods.retain(|pod| !pod.is_terminating());
    pods.first()?;

    let has_default =
        View::planned(Some(api), api.cx).default_quota(project, scheduler).await.is_some();
    let queues: Vec<Value> = match scheduler.profile().queue_scope {
        Scope::Project => Vec::new(),
        Scope::Cluster => {
            let kind =
                Backend::new(scheduler, Default::default()).ok()?.object_kind(rules::Kind::Queue);
            api.list(&Selection::all(kind.into())).await.ok()?
        }
    };
    let is_open = |name: &str| {
        let queue = queues.iter().find(|queue| queue.name() == name);
        queue.and_then(declared).is_some_and(|quota| quota.is_open_to(project))
    };
    let refused = pods.iter().filter(|pod| requirement.refuses(pod, has_default, is_open));
    let owners = refused
        .map(|pod| Owner::of(&Deserialize::deserialize(&pod["metadata"]).unwrap_or_default()));
    Some(owners.map(|Owner { kind, name }| format!("{kind} {project}/{name}")).collect())
}
