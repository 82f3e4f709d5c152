//! Which namespaces are projects.

use gpufleet_plugin::Result;
use gpufleet_rules::quota::VOLCANO_QUEUE_ANNOTATION;
use serde_json::Value;

use super::{BORROWED_ANNOTATION, Project};
use crate::client::{Api, Json, Kind};
use crate::resources::adoption::{Adoptable, Candidate, Scope, Standing};

impl Project {
    /// The namespaces that were asked for. In the whole cluster, those of `users`, which are functions and
    /// quotas, those that name a queue, and those that are projects already.
    pub async fn candidates(
        scope: &Scope,
        users: Vec<&Candidate>,
        api: Api<'_>,
    ) -> Result<Vec<Candidate>> {
        let candidate = |namespace: &Value| {
            let (name, annotations) = (namespace.name(), &namespace["metadata"]["annotations"]);
            let mut candidate = Candidate::new(&Kind::NAMESPACE, namespace);
            if annotations[BORROWED_ANNOTATION] == "true" {
                candidate.standing = Standing::Ours;
            } else if name == "default" || name.starts_with("kube-") {
                candidate.standing = Standing::BuiltIn("Kubernetes");
            }
            let is_project = !scope.is_whole_cluster()
                || candidate.standing == Standing::Ours
                || !annotations[VOLCANO_QUEUE_ANNOTATION].is_null()
                || users.iter().any(|user| user.is_fit() && user.projects.contains(name));
            is_project.then_some(candidate)
        };
        Ok(scope.namespaces(api).await?.iter().filter_map(candidate).collect())
    }
}

impl Adoptable for Project {}
