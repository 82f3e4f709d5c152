//! What is kept of a function, and of an autoscaler.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde::Deserialize;
use serde_json::Value;

use super::{Owner, Pod};
use crate::{
    Attribute, Scheduler,
    fit::{Reference, Source, Workload},
    json,
};

/// A workload that keeps replicas running, whoever made it.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its template as the checks see it.
    pub workload: Workload,
    /// The replicas that it should have.
    pub replicas: u32,
    /// Those that serve.
    pub ready: u32,
    /// How many pods make one replica, where its controller does not tell of pods that it could not create.
    pub gang_size: Option<u32>,
    /// How many pods its controller could not create, and why.
    pub refused: Option<(u32, String)>,
    /// Why a new pod of it would be refused, where the caller knows a reason.
    pub barred: Option<String>,
    pub(super) scheduler: Scheduler,
    /// Its template as a pod, with the function for its owner.
    pub(super) pod: Pod,
}

impl Function {
    /// A function with this pod `template` and no replicas. `None` if the template is no valid one.
    pub fn new(
        project: &str,
        owner: Owner,
        template: &Value,
        scheduler: Scheduler,
        queue: Option<String>,
    ) -> Option<Self> {
        let typed = PodTemplateSpec::deserialize(template).ok()?;
        let pod = Pod::of(&typed.metadata.unwrap_or_default(), &typed.spec?);
        let workload = Workload {
            name: owner.name.clone(),
            project: project.to_owned(),
            ..Workload::of_pod(template, Source::default(), scheduler.into()).ok()?
        };
        // A ResourceQuota binds pods whether or not they name it.
        let named = queue.filter(|_| !scheduler.is_built_in()).map(|queue| (scheduler, queue));
        let pod = Pod { project: project.to_owned(), owner, queue: named.or(pod.queue), ..pod };
        Some(Self {
            workload,
            replicas: 0,
            ready: 0,
            gang_size: None,
            refused: None,
            barred: None,
            scheduler,
            pod,
        })
    }

    /// The objects without which its pod cannot start. A pull secret is none: the image may be public, or cached.
    pub fn needs(&self) -> impl Iterator<Item = &Reference> {
        let pull_secrets = Attribute::new("image_pull_secrets");
        self.workload.references.iter().filter(move |it| it.at != pull_secrets)
    }
}

/// What is kept of a HorizontalPodAutoscaler. It deserializes from the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Autoscaler {
    pub(super) project: String,
    pub(super) target: Owner,
    pub(super) min: u32,
    pub(super) max: u32,
}

impl From<Value> for Autoscaler {
    fn from(autoscaler: Value) -> Self {
        Self {
            project: json::text(&autoscaler, "/metadata/namespace"),
            target: json::get(&autoscaler, "/spec/scaleTargetRef").unwrap_or_default(),
            min: json::get(&autoscaler, "/spec/minReplicas").unwrap_or(1),
            max: json::get(&autoscaler, "/spec/maxReplicas").unwrap_or(1),
        }
    }
}
