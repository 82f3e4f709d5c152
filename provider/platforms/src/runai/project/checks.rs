//! What a plan can tell about a project, and what it tells the plans of its workloads.

use gpufleet_plugin::{Context, Plan, Value};

use super::Project;
use crate::runai::terms::{Terms, checks};
use crate::runai::{Runai, api};

pub async fn check(plan: &mut Plan<Project>, cx: &Context) {
    if let Some(prior) = plan.prior() {
        Terms::remember::<api::Project, _>(plan, &prior.id, &prior.terms, cx);
    }
    if let Some(cluster_id) = plan.known(Project::CLUSTER_ID)
        && let Some(runai) = Runai::for_checks(plan, cx).await
    {
        checks::pools_exist(plan, &cluster_id, &runai, cx).await;
        fits_department(plan, &runai, cx).await;
    }
}

async fn department(plan: &Plan<Project>, runai: &Runai, cx: &Context) -> Option<api::Department> {
    match plan.value(Project::DEPARTMENT_ID) {
        Value::Value(id) => runai.find(&id, cx).await.ok()?,
        Value::Null => {
            runai.find_named(&plan.known(Project::CLUSTER_ID)?, "default", cx).await.ok()?
        }
        Value::Unknown => None,
    }
}

async fn fits_department(plan: &mut Plan<Project>, runai: &Runai, cx: &Context) -> Option<()> {
    let (own, name) = (Terms::planned(plan, None)?, plan.known(Project::NAME)?);
    let department = department(plan, runai, cx).await?.unit;
    let theirs = Terms::after_plan::<api::Department>(&department, cx)?;
    own.looser_rules(&department.name, &theirs)
        .into_iter()
        .for_each(|problem| plan.finding(problem));

    let projects = runai.list::<api::Project>(&[("parentId", &department.id)], cx).await.ok()?;
    let siblings = projects.iter().filter(|project| project.unit.name != name);
    let siblings: Vec<_> =
        siblings.filter_map(|it| Terms::after_plan::<api::Project>(&it.unit, cx)).collect();
    // Only advice: a sibling that this plan lowers may not have been planned yet.
    own.over_subscribed(&siblings, &department.name, &theirs)
        .into_iter()
        .for_each(|problem| plan.advise(problem));
    Some(())
}
