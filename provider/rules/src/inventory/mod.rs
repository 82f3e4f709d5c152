//! What a cluster's nodes say of it: their GPUs, their health, and who built them.

mod gpud;
mod gpus;
mod health;
mod node;
mod require;
mod signs;
mod slices;
#[cfg(test)]
pub(crate) mod tests;

pub use gpud::Gpud;
pub use gpus::{Gpus, UNKNOWN_MODEL, gpus_by_model};
pub use health::{Expect, Health, HealthState};
pub use node::{Condition, Node, Taint};
pub use require::{Fleet, GpuOperator, Require};
pub use signs::{CNIS, Distribution, VCN_NATIVE, cni, has_gpu_operator};
pub use slices::{Device, ResourceSlice, attach_slices};
