//! One quota model, and its translation for each scheduler.
//!
//! [`Quota::validate`] judges the configuration alone, and [`Quota::refusals`] adds what a [`Backend`]
//! cannot express. [`Quota::objects`] gives what to write, [`Quota::read`] goes back, and [`Status`]
//! says how the queue is doing.

mod kai;
mod kueue;
mod model;
mod native;
mod object;
mod read;
mod requirement;
mod status;
#[cfg(test)]
pub(crate) mod tests;
mod validate;
mod volcano;

pub use kueue::{ANY_FLAVOR, DEFAULT_LOCAL_QUEUE, KueueVersion, LocalQueue, covers_to_keep};
pub use model::{DECLARED_ANNOTATION, Kind, Pool, Preemption, Quota, resource_of, short_key};
pub(crate) use model::{Share, amount};
pub use object::{Object, ObjectKind};
pub use requirement::{Policy, Requirement};
use serde::{Deserialize, Serialize};
pub use status::Status;
pub use volcano::{
    NODE_GROUP_LABEL as VOLCANO_NODE_GROUP_LABEL, QUEUE_ANNOTATION as VOLCANO_QUEUE_ANNOTATION,
};

use crate::{Attribute, Problem, Scheduler};

/// What holds a quota in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// A Volcano Queue.
    Volcano,
    /// A KAI Queue.
    Kai,
    /// A Kueue ClusterQueue with its LocalQueue, or a Cohort.
    Kueue(KueueVersion),
    /// A ResourceQuota.
    Native,
}

impl Backend {
    /// The backend of a scheduler. Run:ai has none, since its control plane owns its queues.
    pub fn new(scheduler: Scheduler, kueue: KueueVersion) -> Result<Self, Problem> {
        match scheduler {
            Scheduler::Volcano => Ok(Self::Volcano),
            Scheduler::Kai => Ok(Self::Kai),
            Scheduler::Kueue => Ok(Self::Kueue(kueue)),
            Scheduler::Native => Ok(Self::Native),
            Scheduler::Runai => Err(Attribute::default().problem(
                "Run:ai manages this cluster's quotas",
                "Its control plane owns the queues. Set quota on a gpufleet_runai_project instead.",
            )),
        }
    }

    /// The scheduler that enforces it.
    pub const fn scheduler(self) -> Scheduler {
        match self {
            Self::Volcano => Scheduler::Volcano,
            Self::Kai => Scheduler::Kai,
            Self::Kueue(_) => Scheduler::Kueue,
            Self::Native => Scheduler::Native,
        }
    }

    /// The kind of a quota's main object.
    pub const fn object_kind(self, kind: Kind) -> ObjectKind {
        match (self, kind) {
            (Self::Volcano, _) => volcano::QUEUE,
            (Self::Kai, _) => kai::QUEUE,
            (Self::Kueue(version), Kind::Queue) => version.cluster_queue(),
            (Self::Kueue(version), Kind::Parent) => version.cohort(),
            (Self::Native, _) => native::RESOURCE_QUOTA,
        }
    }

    /// Whether the scheduler makes this queue itself, and lets nobody delete it.
    pub fn is_built_in(self, name: &str) -> bool {
        self == Self::Volcano && [volcano::ROOT, "default"].contains(&name)
    }

    /// Whether this names the top of the hierarchy, which bounds nothing and is the same as no parent.
    pub fn is_root(self, name: &str) -> bool {
        self == Self::Volcano && name == volcano::ROOT
    }
}

impl Quota {
    /// The objects to write, the main one first. They mean the quota only if it has no [`Self::refusals`].
    pub fn objects(&self, name: &str, backend: Backend) -> Vec<Object> {
        let cap = || native::resource_quota(name, self);
        let mut objects = match backend {
            Backend::Volcano => vec![volcano::queue(name, self)],
            Backend::Kai => vec![kai::queue(name, self)],
            Backend::Kueue(version) => kueue::objects(name, self, version),
            Backend::Native => return vec![cap()],
        };
        objects.extend(self.cap_namespace.then(cap));
        objects
    }
}
