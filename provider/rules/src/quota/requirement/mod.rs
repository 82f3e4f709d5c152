//! A project's `require_quota`: which pods would take GPUs outside its quotas.
//!
//! The API server decides, by the rules in [`policy`]. [`Requirement::refuses`] says the same of a pod that runs
//! already, for a plan.

mod policy;
#[cfg(test)]
mod tests;

pub use policy::Policy;
use serde_json::Value;

use super::{Kind, Quota};
use crate::{
    Attribute, Problem, Quantity, Scheduler,
    gpu::PodGpu,
    json,
    scheduler::{QueueKey, QueueNaming},
};

/// A resource is a GPU, or part of one, if its name holds any of these.
const GPU_RESOURCES: [&str; 7] = [
    "nvidia.com/gpu",
    "nvidia.com/mig-",
    "amd.com/gpu",
    "volcano.sh/vgpu-",
    "volcano.sh/gpu-",
    "_cgpu",
    "deviceclass.resource.kubernetes.io/",
];

/// The pods of a Volcano Job name their queue by the first annotation, and their PodGroup by the second.
const VOLCANO_JOB_QUEUE: &str = "volcano.sh/queue-name";
const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";

/// Kueue admits a Job as a whole. Its pods then have this label, and not the one that names the queue.
const KUEUE_POD_SET: &str = "kueue.x-k8s.io/podset";

/// The schedulers whose queues a pod can bypass, and be kept from bypassing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Queues {
    Volcano,
    Kai,
    Kueue,
}

/// That a project's GPU pods be in one of its quotas.
#[derive(Clone, Copy, Debug)]
pub struct Requirement<'a> {
    project: &'a str,
    scheduler: Scheduler,
    queues: Queues,
    /// The label or annotation by which a pod names its queue.
    key: &'static str,
    is_annotation: bool,
}

impl<'a> Requirement<'a> {
    /// Fails for a scheduler that has no queues for a pod to name.
    pub fn new(project: &'a str, scheduler: Scheduler) -> Result<Self, Problem> {
        let refusal = |detail| {
            let summary = format!("{} cannot honour require_quota", scheduler.title());
            Attribute::new("require_quota").problem(summary, detail)
        };
        let queues = match scheduler {
            Scheduler::Volcano => Ok(Queues::Volcano),
            Scheduler::Kai => Ok(Queues::Kai),
            Scheduler::Kueue => Ok(Queues::Kueue),
            Scheduler::Runai => Err(
                "Run:ai charges work to the project of its namespace. Remove require_quota, and set \
                 enforce_runai_scheduler on the gpufleet_runai_project.",
            ),
            Scheduler::Native => Err(
                "It has no queues, and a ResourceQuota binds every pod of its namespace already. Remove \
                 require_quota, or install Volcano, KAI or Kueue. If this apply installs one, set `scheduler` in \
                 the provider block.",
            ),
        };
        let queues = queues.map_err(refusal)?;
        match scheduler.profile().queue_naming {
            QueueNaming::Key(key, place) => {
                let is_annotation = place == QueueKey::PodAnnotation;
                Ok(Self { project, scheduler, queues, key, is_annotation })
            }
            QueueNaming::Refused(reason) => Err(refusal(reason)),
        }
    }

    /// Whether the API server would refuse a successor of this running pod. `has_default` tells whether the project
    /// has a default quota, and `is_open` whether it may use the cluster-wide queue of a name.
    pub fn refuses(&self, pod: &Value, has_default: bool, is_open: impl Fn(&str) -> bool) -> bool {
        let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
        let named = if self.is_annotation { &annotations[self.key] } else { &labels[self.key] };
        let is_queued = match self.queues {
            Queues::Volcano => match named.as_str().or(annotations[VOLCANO_JOB_QUEUE].as_str()) {
                None | Some("default") if has_default => true,
                queue => queue.is_some_and(is_open),
            },
            Queues::Kai => named.as_str().is_some_and(is_open),
            Queues::Kueue => has_default || named.is_string() || labels[KUEUE_POD_SET].is_string(),
        };
        let scheduler = self.scheduler.profile().pod_scheduler_name;
        let is_addressed = scheduler.is_none_or(|name| pod["spec"]["schedulerName"] == name);
        // Under KAI the policy judges a pod's owners by their label alone, with or without GPUs.
        let has_refused_owner = self.queues == Queues::Kai
            && named.is_string()
            && !is_queued
            && pod["metadata"]["ownerReferences"].is_array();
        has_refused_owner || Self::binds(pod) && !(is_queued && is_addressed)
    }

    /// Whether a pod or a template asks for a GPU. A resource claim counts, since the pod does not say of what.
    pub fn binds(pod: &Value) -> bool {
        let lists = ["/spec/containers", "/spec/initContainers"];
        let containers = lists.into_iter().flat_map(|list| json::items(pod, list));
        let mut limits = containers.flat_map(|it| json::map::<Quantity>(it, "/resources/limits"));
        let is_gpu = |name: &str| GPU_RESOURCES.iter().any(|part| name.contains(part));
        limits.any(|(name, amount)| is_gpu(&name) && !amount.is_zero())
            || PodGpu::ANNOTATIONS.iter().any(|key| pod["metadata"]["annotations"][key].is_string())
            || json::items(pod, "/spec/resourceClaims").next().is_some()
    }
}

impl Quota {
    /// Whether work of this project may use it: it is that project's, or no project's.
    pub fn is_open_to(&self, project: &str) -> bool {
        self.kind == Kind::Queue && self.project.as_ref().is_none_or(|own| own == project)
    }
}
