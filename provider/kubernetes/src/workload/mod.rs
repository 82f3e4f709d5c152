//! The pods of a function, and the workload that keeps them running.

pub mod blocks;
pub mod checks;
mod deployment;
pub mod diagnosis;
mod kind;
pub mod leader_worker_set;
pub mod pod;
mod progress;
pub mod queue;
pub mod room;
pub mod secret_revision;
pub mod trial;
mod wait;

pub use deployment::Deployment;
pub use kind::{KINDS, WorkloadKind, kind_of, template_of};
pub use leader_worker_set::LeaderWorkerSet;
pub use progress::{RolloutProgress, Stage};
pub use wait::Waiter;
