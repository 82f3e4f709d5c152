//! One vocabulary for every way to ask for a GPU.
//!
//! [`GpuRequest::validate`] judges the configuration alone, [`GpuRequest::translate`] says what a
//! pod needs on a given cluster, and [`GpuRequest::read`] goes back. Problems are at `gpu.*`.

pub mod baidu;
mod cloud;
mod pod;
pub mod product;
mod read;
mod system;
#[cfg(test)]
mod tests;
mod validate;

pub use cloud::ModelLabel;
pub use pod::PodGpu;
pub(crate) use pod::kai_gpus;
pub use system::System;

use crate::{Attribute, Quantity, Scheduler, names::named_choice};

/// The resource of NVIDIA's device plugin, and what the key `gpu` is short for.
pub const NVIDIA: &str = "nvidia.com/gpu";
/// The resource of AMD's device plugin.
pub const AMD: &str = "amd.com/gpu";
pub(crate) const MIG_PREFIX: &str = "nvidia.com/mig-";
pub(crate) const VGPU_NUMBER: &str = "volcano.sh/vgpu-number";

/// A function's `gpu` attribute. Shares are of each card.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuRequest {
    /// How many cards, slices or replicas; one when unset.
    pub count: Option<u32>,
    /// The card, as `nvidia-smi` prints it. See [`product::selected_by`].
    pub model: Option<String>,
    /// The resource to ask for; `nvidia.com/gpu` when unset.
    pub resource: Option<String>,
    /// A share of the card's memory, above 0 and at most 1.
    pub fraction: Option<Quantity>,
    /// An amount of the card's memory.
    pub memory: Option<Quantity>,
    /// A share of the card's compute.
    pub compute_percent: Option<u32>,
    /// The sharing system, where neither the scheduler nor the resource implies it.
    pub sharing: Option<Sharing>,
    /// The process that Baidu's stop hook signals.
    pub process_name: Option<String>,
}

impl GpuRequest {
    /// How many devices a replica gets.
    pub fn devices(&self) -> u32 {
        self.count.unwrap_or(1)
    }

    /// The first attribute that asks for part of a card.
    fn share(&self) -> Option<&'static str> {
        (self.fraction.map(|_| "fraction"))
            .or(self.memory.map(|_| "memory"))
            .or(self.compute_percent.map(|_| "compute_percent"))
    }
}

/// The values of `gpu.sharing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// `hami`
    Hami,
    /// `volcano-vgpu`
    VolcanoVgpu,
}

impl Sharing {
    /// Every value.
    pub const ALL: [Self; 2] = [Self::Hami, Self::VolcanoVgpu];

    /// The name in a configuration.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Hami => "hami",
            Self::VolcanoVgpu => "volcano-vgpu",
        }
    }
}

named_choice!(Sharing, "a sharing system");

/// The cluster that a request is translated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    /// The scheduler that places the pod.
    pub scheduler: Scheduler,
    /// Whether it is Baidu CCE, where a `model` finds its resource. This matters only under Volcano,
    /// for a request with a `model` and with no `resource` or `sharing`.
    pub cce: bool,
}

impl From<Scheduler> for Platform {
    fn from(scheduler: Scheduler) -> Self {
        Self { scheduler, cce: false }
    }
}

/// Whether a resource counts GPU devices: cards, slices or replicas, but not their memory or cores.
pub fn is_device(resource: &str) -> bool {
    [NVIDIA, "nvidia.com/gpu.shared", AMD, VGPU_NUMBER].contains(&resource)
        || resource.starts_with(MIG_PREFIX)
        || baidu::is_card(resource)
}

pub(crate) fn at(name: &'static str) -> Attribute {
    Attribute::new("gpu").name(name)
}
