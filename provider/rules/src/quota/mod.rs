//! One quota model, and its translation for each scheduler.
//!
//! [`Quota::validate`] judges the configuration alone. [`Quota::objects`] gives what to write for a
//! [`Backend`], or what that cannot express. [`Quota::read`] goes back, and [`Status`] says how the
//! queue is doing.

mod kai;
mod kueue;
mod model;
mod native;
mod object;
mod read;
mod status;
#[cfg(test)]
pub(crate) mod tests;
mod validate;
mod volcano;

pub use kueue::{ANY_FLAVOR, KueueVersion};
pub use model::{Kind, Pool, Quota, resource_of, short_key};
pub(crate) use model::{Share, amount};
pub use object::{Object, Role};
pub use read::{Live, Reading};
pub use status::Status;
pub use volcano::NODE_GROUP_LABEL as VOLCANO_NODE_GROUP_LABEL;

use crate::{Attribute, Problem, Scheduler};

/// What holds a quota in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

impl Quota {
    /// The objects to write, in order; delete them in reverse. It fails with what is wrong in the
    /// quota, or else with what the backend cannot express and the nearest thing that it can.
    pub fn objects(&self, name: &str, backend: Backend) -> Result<Vec<Object>, Vec<Problem>> {
        let mut problems = self.validate();
        if problems.is_empty() {
            problems = self.refusals(name, backend);
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let mut objects = match backend {
            Backend::Volcano => vec![volcano::queue(name, self)],
            Backend::Kai => vec![kai::queue(name, self)],
            Backend::Kueue(version) => kueue::objects(name, self, version),
            Backend::Native => return Ok(vec![native::resource_quota(name, self, Role::Main)]),
        };
        objects.extend(self.cap_namespace.then(|| native::resource_quota(name, self, Role::Cap)));
        Ok(objects)
    }
}
