//! Who holds a cluster's GPUs, who waits for them, and what is unwell.
//!
//! A [`Snapshot`] keeps the little that matters of each object, and [`Report::of`] gives its figures.

mod function;
mod gpus;
mod nodes;
mod pod;
mod pod_group;
mod queue;
mod report;
mod restart;
mod snapshot;
mod tally;
#[cfg(test)]
mod tests;
mod tree;
mod waiting;
mod work;

pub use function::{Autoscaler, Function};
pub use gpus::Gpus;
pub use pod::{DeviceClaim, Owner, Pod};
pub use pod_group::PodGroup;
pub use queue::{LocalQueue, Queue};
pub use report::{
    Autoscaled, Capacity, Fault, GroupSource, GroupUsage, Holder, NodeUsage, ProjectUsage,
    QuotaUsage, Report, Totals, Trouble, Waiting, WorkloadId,
};
pub use snapshot::{NodeGroup, Project, Snapshot};
