//! The plan hook: what other resources learn of a project, and what a change means for those who use it.

use gpufleet_plugin::{Context, Plan, Problem, Result};
use http::Method;
use serde_json::{Value, json};

use super::{Project, requirement};
use crate::apply;
use crate::client::{Json, Kind, Kubernetes, Request};
use crate::view::Planned;
use crate::view::project::{POD_SECURITY_LABEL, PlannedProject};

pub async fn plan(plan: &mut Plan<Project>, cx: &Context) -> Result<()> {
    Box::pin(requirement::plan(plan, cx)).await?;
    apply::plan(plan);
    announce(plan, cx);
    warn_of_taking_over(plan, cx);
    Box::pin(check_pod_security(plan, cx)).await;
    Box::pin(Project::foresee_replacement(plan, cx)).await?;
    Box::pin(Project::foresee_rename(plan, cx)).await
}

fn announce(plan: &Plan<Project>, cx: &Context) {
    let Some(name) = plan.known(Project::NAME) else { return };
    let is_new = plan
        .prior()
        .map_or(plan.known(Project::EXISTING) == Some(false), |prior| !prior.status.ready);
    let members = [Project::ADMINS, Project::EDITORS, Project::VIEWERS];
    let project = PlannedProject {
        is_new,
        // The CLI plans a replacement twice: with its prior state, and then as a create.
        is_replaced: is_new && plan.prior().is_none() && Planned::of(cx).project(&name).is_some(),
        members_change: members.into_iter().any(|members| plan.changes(members)),
        pod_security: plan.value(Project::POD_SECURITY),
        require_quota: plan.known(Project::REQUIRE_QUOTA),
    };
    Planned::of(cx).set_project(name, project);
}

fn warn_of_taking_over(plan: &Plan<Project>, cx: &Context) {
    let was_borrowed = plan.prior().filter(|prior| prior.existing && !plan.changes(Project::NAME));
    if let Some(prior) = was_borrowed.filter(|_| plan.known(Project::EXISTING) == Some(false)) {
        let summary =
            format!("Project {:?} takes over a namespace that it only borrowed", prior.name);
        let detail = "Without `existing = true`, a destroy deletes the namespace. If something else still makes \
                      it, put that line back.";
        cx.warn(Problem::new(summary, detail).at(Project::NAME));
    }
}

/// Sends a new level as a dry run. The server answers with a warning for each running pod that the level would
/// refuse at its next start, and the client passes those on.
async fn check_pod_security(plan: &Plan<Project>, cx: &Context) -> Option<()> {
    let (name, level) = (plan.known(Project::NAME)?, plan.known(Project::POD_SECURITY)?);
    let applies =
        if plan.known(Project::EXISTING)? { level.is_some() } else { !plan.changes(Project::NAME) };
    let cluster = plan.service_for_checks::<Kubernetes>(cx).await;
    let cluster = cluster.filter(|_| applies && plan.changes(Project::POD_SECURITY))?;
    let key = Kind::NAMESPACE.named(&name);
    let patch =
        json!({ "metadata": { "labels": { POD_SECURITY_LABEL: level.map(|it| it.as_str()) } } });
    let request = Request::new(
        Method::PATCH,
        format!("{}?dryRun=All", key.path()),
        format!("try a level on {key}"),
    )
    .body("application/merge-patch+json", patch.to_string());
    let api = cluster.api(cx).if_reachable().await?;
    api.call(&request, |namespace: &Value| namespace.name() == name).await.ok().map(drop)
}
