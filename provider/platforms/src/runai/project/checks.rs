//! What a plan can tell about a project, and what it tells the plans of its workloads.

use gpufleet_plugin::{Context, Plan, Value};

use super::Project;
use crate::runai::allowance::Allowance;
use crate::runai::org_unit::{OrgUnitSpec, checks};
use crate::runai::{Runai, api};

pub async fn check(plan: &mut Plan<Project>, cx: &Context) {
    if let Some(prior) = plan.prior() {
        OrgUnitSpec::remember::<api::Project, _>(plan, &prior.id, &prior.spec, cx);
    }
    if let Some(nvcf_cluster) = plan.given(Project::NVCF_CLUSTER).filter(|_| cx.checks_enabled()) {
        allowance(plan, cx).await.remember_for_nvcf(&nvcf_cluster, cx);
    }
    if let Some(cluster_id) = plan.known(Project::CLUSTER_ID)
        && let Some(runai) = plan.service_for_checks::<Runai>(cx).await
    {
        checks::pools_exist(plan, &cluster_id, &runai, cx).await;
        fits_department(plan, &runai, cx).await;
    }
}

async fn department(plan: &Plan<Project>, runai: &Runai, cx: &Context) -> Option<api::Department> {
    match plan.value(Project::DEPARTMENT_ID) {
        Value::Value(id) => runai.find(&id, cx).await.ok()?,
        Value::Null => {
            runai.read_named(&plan.known(Project::CLUSTER_ID)?, "default", cx).await.ok()?
        }
        Value::Unknown => None,
    }
}

async fn fits_department(plan: &mut Plan<Project>, runai: &Runai, cx: &Context) -> Option<()> {
    let (own, name) = (OrgUnitSpec::planned(plan, None)?, plan.known(Project::NAME)?);
    let department = department(plan, runai, cx).await?.unit;
    let theirs = OrgUnitSpec::after_plan::<api::Department>(&department, cx)?;
    own.looser_rules(&department.name, &theirs)
        .into_iter()
        .for_each(|problem| plan.finding(problem));

    let projects = runai.list::<api::Project>(&[("parentId", &department.id)], cx).await.ok()?;
    let siblings = projects.iter().filter(|project| project.unit.name != name);
    let siblings: Vec<_> =
        siblings.filter_map(|it| OrgUnitSpec::after_plan::<api::Project>(&it.unit, cx)).collect();
    // Only advice: a sibling that this plan lowers may not have been planned yet.
    own.over_subscribed(&siblings, &department.name, &theirs)
        .into_iter()
        .for_each(|problem| plan.advise(problem));
    Some(())
}

async fn allowance(plan: &Plan<Project>, cx: &Context) -> Allowance {
    let name = plan.known(Project::NAME).unwrap_or_default();
    let Ok(runai) = cx.service::<Runai>().await else {
        return Allowance::new(name, OrgUnitSpec::planned(plan, None), None);
    };
    if let Some(prior) = plan.prior()
        && let Ok(Some(live)) = runai.find(&prior.id, cx).await
    {
        return Allowance::of(&live, &runai, cx).await;
    }
    let is_in_new_cluster =
        plan.is_null(Project::DEPARTMENT_ID) && plan.known(Project::CLUSTER_ID).is_none();
    let department = match department(plan, &runai, cx).await {
        Some(department) => OrgUnitSpec::after_plan::<api::Department>(&department.unit, cx),
        None => is_in_new_cluster.then(OrgUnitSpec::default),
    };
    Allowance::new(name, OrgUnitSpec::planned(plan, None), department)
}
