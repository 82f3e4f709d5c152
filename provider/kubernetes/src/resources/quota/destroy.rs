//! Destroying a quota without stranding what depends on it.

use gpufleet_plugin::{Context, Plan, Problem, Result};
use gpufleet_rules::fit::listed;
use gpufleet_rules::quota::{self as rules, Backend, short_key};
use gpufleet_rules::scheduler::Scope;

use super::{Model, Quota, default, flavor};
use crate::apply::{self, DeletionPolicy, MANAGER};
use crate::client::{Api, BRIEF, Json, Kind, Kubernetes, retry_for};
use crate::view::backend::queue_key;
use crate::view::quota::families_now;
use crate::view::{View, queues, removals, scheduler};

pub async fn destroy(quota: &Quota, api: Api<'_>) -> Result<()> {
    if quota.common.deletion_policy == DeletionPolicy::Abandon {
        return Ok(());
    }
    let backend = quota.backend(api.cx).ok_or_else(|| Problem::bug("State names no scheduler."))?;
    let unmark = async {
        let Some(mark) = default::Mark::of(quota, Some(backend)) else { return Ok(()) };
        api.identify(quota.common.cluster_uid.as_deref()).await?;
        mark.remove(api).await
    };
    if backend.is_built_in(&quota.name) {
        leave_built_in(quota, api).await?;
        return unmark.await;
    }
    // The status of a queue lags behind a function that this run has just destroyed.
    let guard =
        retry_for(BRIEF, "the queue to be idle", api.cx, || dependants(quota, backend, api));
    apply::delete(quota, api, guard).await?;
    unmark.await?;
    if let Some(shared) = flavor::Shared::to_release(quota, api.cx) {
        shared.release(api).await;
    }
    Ok(())
}

/// Warns if the queue has work or children, and this plan destroys none of them.
pub async fn foresee(quota: &Quota, cx: &Context) -> Result<()> {
    let model = quota.spec.model();
    removals::note(&quota.common, model.parent.as_deref(), cx);
    let local_queues = model.all_local_queues(&quota.name);
    let local_names = local_queues.iter().map(|local| local.name.as_str());
    let names: Vec<_> = local_names.chain([quota.name.as_str()]).collect();
    if let Some(backend) = quota.backend(cx).filter(|backend| !backend.is_built_in(&quota.name))
        && quota.common.deletion_policy == DeletionPolicy::Delete
        && cx.checks_enabled()
        && let Ok(cluster) = cx.service::<Kubernetes>().await
        && let Some(api) = cluster.api(cx).if_reachable().await
        && let Ok(Some(refusal)) = dependants(quota, backend, api).await
        && !removals::vacates(&names, cx).await?
    {
        cx.warn(refusal.note("Apply will refuse, unless this run removes that first."));
    }
    Ok(())
}

/// Terraform destroys a quota that is replaced before it moves the functions and children that refer to it.
pub async fn check_replacement(plan: &mut Plan<Quota>, api: Api<'_>) {
    let Some(prior) = plan.prior() else { return };
    let Some(backend) = prior.backend(api.cx) else { return };
    let moves = scheduler::named(api.cx).is_some_and(|named| named != backend.scheduler());
    // Under Kueue its functions are replaced too, and so go first.
    let empties = matches!(backend, Backend::Kueue(_)) && *prior.spec.kind == rules::Kind::Queue;
    if (moves || plan.changes(Quota::NAME))
        && !empties
        && prior.common.deletion_policy == DeletionPolicy::Delete
        && !backend.is_built_in(&prior.name)
        && let Ok(Some(refusal)) = dependants(prior, backend, api).await
    {
        plan.advise(refusal.at(Quota::NAME).note(
            "This plan replaces the quota. Apply will refuse that, unless the quota has \
             `lifecycle { create_before_destroy = true }`, so that what refers to it moves first.",
        ));
    }
}

/// Warns of the work on each LocalQueue that this change deletes, or whose project it stops admitting.
pub async fn check_local_queues(
    plan: &mut Plan<Quota>,
    model: &Model,
    backend: Backend,
    api: Api<'_>,
) {
    let Backend::Kueue(version) = backend else { return };
    let Some(prior) = plan.prior().filter(|_| !plan.changes(Quota::NAME)) else { return };
    let (name, mut stranded) = (prior.name.clone(), Vec::new());
    for local in &prior.spec.model().all_local_queues(&name) - &model.all_local_queues(&name) {
        let key = Kind::from(version.local_queue()).within(&local.project, &local.name);
        let is_shut_out = model.project.as_ref().is_some_and(|it| *it != local.project);
        if let Ok(Some(object)) = api.lookup(&key).await
            && (is_shut_out || apply::has_applied(&object, MANAGER))
            && rules::Status::read(backend, &object).has_work()
        {
            stranded.push(local);
        }
    }
    if !stranded.is_empty() {
        let detail = format!(
            "Work reaches it through {}, which this change cuts off. That work could not start again. \
             Move it to another quota, or keep its LocalQueue.",
            listed(&stranded)
        );
        plan.advise(Problem::new(format!("Quota {name:?} would strand work"), detail));
    }
}

/// Warns if this change shuts a project that has `require_quota` out of a cluster-wide queue that has work.
pub async fn check_access(plan: &mut Plan<Quota>, model: &Model, backend: Backend, api: Api<'_>) {
    let Some(prior) = plan.prior().filter(|_| !plan.changes(Quota::NAME)) else { return };
    let (name, before) = (prior.name.clone(), prior.spec.model());
    let Some(project) = &before.project else { return };
    let shuts_out = !model.is_open_to(project) || before.default && !model.default;
    if shuts_out
        && backend.scheduler().profile().queue_scope == Scope::Cluster
        && View::planned(Some(api), api.cx).requires_quota(project).await
        && let Ok(Some(queue)) = api.lookup(&queue_key(backend, before.kind, &name)).await
        && rules::Status::read(backend, &queue).has_work()
    {
        let detail = format!(
            "Project {project:?} has `require_quota`, and this change takes the quota from it, or from its work that \
             names none. That work could not start again until it has another quota."
        );
        plan.advise(Problem::new(format!("Quota {name:?} may strand work"), detail));
    }
}

async fn leave_built_in(quota: &Quota, api: Api<'_>) -> Result<()> {
    apply::delete_all_but_main(quota, api).await?;
    api.cx.warn(Problem::new(
        format!("Queue {:?} stays in the cluster", quota.name),
        "Volcano lets nobody delete it. It has left the state, and keeps the amounts that it has now.",
    ));
    Ok(())
}

/// The refusal, if the queue has children or work. A ResourceQuota has neither: pods run on without it.
async fn dependants(quota: &Quota, backend: Backend, api: Api<'_>) -> Result<Option<Problem>> {
    let (name, kind) = (&quota.name, *quota.spec.kind);
    if backend == Backend::Native {
        return Ok(None);
    }
    let Some(queue) = api.get(&queue_key(backend, kind, name)).await? else { return Ok(None) };
    let can_force = backend != Backend::Volcano;
    let may_have_children =
        kind == rules::Kind::Parent || !queue["status"]["childQueues"].items().is_empty();
    if may_have_children && !(quota.force_destroy && can_force) {
        let children = families_now(backend, api).await?.remove(&Some(name.clone()));
        if let Some(children) = children {
            let names = listed(children.iter().map(|child| format!("{:?}", child.name)));
            let force = if can_force { ", or apply `force_destroy = true` first" } else { "" };
            let detail = format!(
                "It is the parent of {names}. Destroy them, or give them another parent{force}."
            );
            return Ok(Some(Problem::new(format!("Quota {name:?} has children"), detail)));
        }
    }
    let status = queues::status_with_work(&queue, backend, api).await?;
    Ok((status.has_work() && !quota.force_destroy).then(|| {
        let held = status
            .used
            .iter()
            .map(|(resource, amount)| format!("{} = {amount}", short_key(resource)));
        let waiting =
            status.pending.filter(|count| *count > 0).map(|count| format!("{count} waiting"));
        let asked = status.is_asked_for.then(|| "pods that ask for it".to_owned());
        let running =
            status.running.filter(|count| *count > 0).map(|count| format!("{count} running"));
        let detail = format!(
            "Its work ({}) could not start again without it. Remove that work, or apply \
             `force_destroy = true` first.",
            listed(
                running
                    .into_iter()
                    .chain(waiting)
                    .chain(held)
                    .chain(asked.filter(|_| status.used.is_empty()))
            )
        );
        Problem::new(format!("Quota {name:?} has work"), detail)
    }))
}
