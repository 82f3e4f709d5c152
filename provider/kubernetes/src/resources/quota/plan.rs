//! What a plan makes of a quota: whether its scheduler can express it, and when it has to be replaced.

use gpufleet_plugin::{Context, Plan, Problem, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::NamedQuota;
use gpufleet_rules::quota::{Backend, KueueVersion, covers_to_keep};

use super::checks::Checks;
use super::spec::Spec;
use super::{Model, Quota, default, destroy};
use crate::client::{Api, Json, Kubernetes};
use crate::problems::{self, diagnostic};
use crate::view::{Planned, View, backend, scheduler};

pub async fn plan(plan: &mut Plan<Quota>, cx: &Context) -> Result<()> {
    let (name, model) = (plan.known(Quota::NAME), Spec::known(plan).map(|spec| spec.model()));
    if let Some(name) = &name {
        Planned::of(cx).set_quota(plan.given(Spec::PROJECT).as_deref(), name, model.clone());
    }
    let cluster = cx.service::<Kubernetes>().await.ok();
    let api = match &cluster {
        Some(cluster) => cluster.api(cx).if_reachable().await,
        None => None,
    };
    if let Some(api) = api.filter(|_| cx.checks_enabled()) {
        Box::pin(destroy::check_replacement(plan, api)).await;
    }
    let backend = match plan.prior().and_then(|prior| prior.backend(cx)) {
        Some(recorded) if moves_from(recorded, plan, api, cx).await => return Ok(()),
        Some(recorded) => Some(recorded),
        None => backend_of_new(api, cx).await?,
    };
    match backend {
        Some(Backend::Native) if plan.prior().is_some() && plan.changes(Spec::PROJECT) => {
            plan.replace(Spec::PROJECT);
        }
        Some(Backend::Kueue(_)) if plan.prior().is_some() && plan.changes(Spec::KIND) => {
            plan.replace(Spec::KIND);
        }
        _ => {}
    }
    if plan.prior().zip(backend).is_some_and(|(prior, backend)| loses_objects(prior, backend, cx)) {
        plan.set_unknown(Quota::STATUS);
        // A ResourceQuota has to go first, or the project would refuse to delete it with the namespace.
        let project = plan.given(Spec::PROJECT).and_then(|name| Planned::of(cx).project(&name));
        if backend == Some(Backend::Native)
            && project.is_some_and(|it| it.is_replaced)
            && !cx.is_applying()
        {
            plan.replace(Quota::STATUS);
        }
    }
    let (Some(name), Some(model), Some(backend)) = (name, model, backend) else { return Ok(()) };
    if plan.is_change() {
        problems::refuse(model.refusals(&name, backend)).map_err(|refusal| {
            if backend == Backend::Native && scheduler::named(cx).is_none() {
                refusal.note(
                    "If this apply installs a scheduler, set `scheduler` in the provider block.",
                )
            } else {
                refusal
            }
        })?;
        for (attribute, feature) in model.features(backend) {
            if View::planned(api, cx).lacks(feature).await {
                return Err(diagnostic(feature.refusal(attribute, backend.scheduler())));
            }
        }
    }
    Box::pin(default::check(plan, &name, &model, backend, api, Planned::of(cx))).await?;
    if let Some(api) = api {
        if !plan.is_change() && Box::pin(is_shut_to_its_project(&name, &model, backend, api)).await
        {
            plan.set_unknown(Quota::STATUS);
        }
        Box::pin(keep_resource_groups(plan, &model, backend, api)).await?;
        if cx.checks_enabled() {
            Box::pin(destroy::check_local_queues(plan, &model, backend, api)).await;
            Box::pin(destroy::check_access(plan, &model, backend, api)).await;
        }
    }
    if cx.checks_enabled() {
        let quota = NamedQuota { name: &name, quota: &model };
        Box::pin(Checks { quota, backend, view: View::planned(api, cx) }.run(plan)).await;
    }
    Ok(())
}

/// An imported queue of a project that has `require_quota` needs one write, or that project may not use it.
async fn is_shut_to_its_project(name: &str, model: &Model, backend: Backend, api: Api<'_>) -> bool {
    let (view, Some(project)) = (View::planned(Some(api), api.cx), &model.project) else {
        return false;
    };
    view.lacks_declaration(name, backend.scheduler()).await && view.requires_quota(project).await
}

/// State from 0.1.0 has a ClusterQueue's several resource groups as pools with no `covers`. Writing those would
/// make one group, in which no flavor has all that a pod needs.
async fn keep_resource_groups(
    plan: &Plan<Quota>,
    model: &Model,
    backend: Backend,
    api: Api<'_>,
) -> Result<()> {
    let Some(prior) = plan.prior().filter(|_| !plan.changes(Quota::NAME)) else { return Ok(()) };
    let before = prior.spec.model();
    let rewrites = plan.changes(Spec::POOLS) || before.parent != model.parent;
    if !rewrites
        || before.pools.len() < 2
        || model.pools.len() < 2
        || before.has_covers()
        || model.has_covers()
    {
        return Ok(());
    }
    let queue = api.lookup(&backend::queue_key(backend, model.kind, &prior.name)).await?;
    // In a queue that we made, several groups are someone's edit, which apply is to undo.
    let imported = queue.filter(|queue| prior.common.owner_mark.as_deref() == Some(queue.uid()));
    let Some(covers) = imported.as_ref().and_then(covers_to_keep) else { return Ok(()) };
    let detail = format!(
        "Its ClusterQueue has several resource groups, and these pools would make one of them, so that work \
         may no longer be admitted. Say what each pool covers, and remove its other amounts: {covers}."
    );
    Err(Problem::new(format!("Quota {:?} would lose its resource groups", prior.name), detail)
        .at(Spec::POOLS))
}

/// Whether this plan replaces a project, and with it the ResourceQuota or LocalQueue that the quota has there.
fn loses_objects(quota: &Quota, backend: Backend, cx: &Context) -> bool {
    let is_new =
        |project: &String| Planned::of(cx).project(project).is_some_and(|planned| planned.is_new);
    let marked = quota.spec.project.iter().filter(|_| quota.spec.default);
    quota.projects_with_objects(backend).iter().chain(marked).any(is_new)
}

/// The backend that a new quota will have, or `None` if the cluster cannot be asked.
async fn backend_of_new(api: Option<Api<'_>>, cx: &Context) -> Result<Option<Backend>> {
    match api {
        Some(api) if api.schedulers().await.is_ok() => backend::of_cluster(api).await.map(Some),
        _ => scheduler::named(cx)
            .map(|scheduler| Backend::new(scheduler, KueueVersion::default()).map_err(diagnostic))
            .transpose(),
    }
}

/// Replaces the quota if the provider block now names another scheduler. One that was merely installed since
/// is nobody's decision to move, and only gets a warning.
async fn moves_from(
    recorded: Backend,
    plan: &mut Plan<Quota>,
    api: Option<Api<'_>>,
    cx: &Context,
) -> bool {
    let (from, named) = (recorded.scheduler(), scheduler::named(cx));
    let current: Option<Scheduler> = match (named, api) {
        (None, Some(api)) => api.scheduler().await.ok(),
        _ => named,
    };
    let Some(to) = current.filter(|current| *current != from) else { return false };
    let detail = if named.is_some() {
        plan.set_unknown(Quota::STATUS);
        plan.replace(Quota::STATUS);
        format!("The provider block now names \"{to}\", so the quota is replaced by one there.")
    } else {
        format!(
            "The provider now detects \"{to}\", where it does not count. Set `scheduler` in the provider \
             block: \"{from}\" keeps the quota, and \"{to}\" replaces it."
        )
    };
    let name = plan.prior().map(|prior| prior.name.as_str()).unwrap_or_default();
    cx.warn(Problem::new(
        format!("Quota {name:?} was written for the scheduler \"{from}\""),
        detail,
    ));
    named.is_some()
}
