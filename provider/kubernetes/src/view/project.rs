//! What a project means for the functions and node groups that name it.

use gpufleet_plugin::{Choice, Value};

use super::View;
use crate::client::{Json, Kind};

pub const POD_SECURITY_LABEL: &str = "pod-security.kubernetes.io/enforce";

/// Marks the namespace of a project that has `require_quota`. The value is the scheduler that it was written for.
pub const REQUIRE_QUOTA_ANNOTATION: &str = "gpufleet/require-quota";

/// The name of the admission policy for a project's `require_quota`, and the start of any other's.
pub fn policy_name(project: &str) -> String {
    format!("gpufleet-project-{project}")
}

#[derive(Clone, Copy, Debug, PartialEq, Choice)]
pub enum PodSecurity {
    Privileged,
    Baseline,
    Restricted,
}

/// What this plan does to a project, for the functions in it.
#[derive(Clone)]
pub struct PlannedProject {
    /// Whether its namespace will be a new, empty one.
    pub is_new: bool,
    /// Whether that is because this plan destroys the one that it has.
    pub is_replaced: bool,
    /// Whether its admins, editors or viewers change, or may.
    pub members_change: bool,
    pub pod_security: Value<PodSecurity>,
    /// `None` while that is not known.
    pub require_quota: Option<bool>,
}

impl PodSecurity {
    pub fn of(namespace: &serde_json::Value) -> Option<Self> {
        namespace["metadata"]["labels"][POD_SECURITY_LABEL].text().parse().ok()
    }
}

impl View<'_> {
    /// Whether a project surely refuses GPU pods outside its quotas.
    pub async fn requires_quota(self, project: &str) -> bool {
        if let Some(planned) = self.planned.project(project) {
            return planned.require_quota == Some(true);
        }
        let namespace = self.object(&Kind::NAMESPACE.named(project)).await.flatten();
        namespace
            .is_some_and(|it| it["metadata"]["annotations"][REQUIRE_QUOTA_ANNOTATION].is_string())
    }

    /// The level that a project enforces, if it has one and that can be told.
    pub async fn pod_security(self, project: &str) -> Option<PodSecurity> {
        match self.planned.project(project) {
            Some(planned) if !planned.pod_security.is_null() || planned.is_new => {
                planned.pod_security.as_option()
            }
            _ => PodSecurity::of(&*self.object(&Kind::NAMESPACE.named(project)).await??),
        }
    }
}
