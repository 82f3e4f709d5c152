//! Telling the generations of the control plane apart. No route reports its version.

use gpufleet_plugin::{AttributePath, Context, Plan, Problem, Resource, Result};

use super::{Runai, api};

impl Runai {
    /// True only if that is certain: the departments that the server made itself have no `rank`.
    pub(super) async fn is_before_3_0(&self, cx: &Context) -> Result<bool> {
        let departments = self.list::<api::Department>(&[("name", "default")], cx).await?;
        Ok(departments.iter().any(|department| !department.unit.uses_rank()))
    }
}

/// Reports an attribute that the plan sets, and that an older control plane would refuse.
pub async fn needs_3_0<R: Resource>(
    plan: &mut Plan<R>,
    attribute: impl Into<AttributePath>,
    remedy: &str,
    cx: &Context,
) {
    if let Some(runai) = plan.service_for_checks::<Runai>(cx).await
        && runai.is_before_3_0(cx).await == Ok(true)
    {
        let detail = format!("This control plane is older, and will refuse it. {remedy}");
        plan.finding(Problem::new("This needs Run:ai 3.0", detail).at(attribute));
    }
}
