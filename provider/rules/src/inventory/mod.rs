//! What a cluster's nodes say of it: their GPUs, their health, and who built them.

mod gpud;
mod gpus;
mod health;
mod node;
mod signs;
mod slices;
#[cfg(test)]
pub(crate) mod tests;

pub use gpud::Gpud;
pub use gpus::{Gpus, UNKNOWN_MODEL, gpus_by_model};
pub use health::{Expect, Health, HealthState};
pub use node::{Condition, Node, Taint};
pub use signs::{Distribution, cni, has_gpu_operator};
pub use slices::{Device, ResourceSlice, attach_slices};
