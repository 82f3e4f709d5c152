//! The schedulers, and all that differs between them.
//!
//! Code elsewhere asks a scheduler's [`Profile`], or matches on every variant. It never compares with one variant,
//! since a new scheduler would silently take the `else`.

mod kai;
mod kueue;
mod native;
mod profile;
mod runai;
mod versions;
mod volcano;

pub use profile::{
    Ancestors, Blocks, ConfigurationFile, Enforcement, Gangs, NodeGroups, Preemptibility, Profile,
    QueueKey, QueueNaming, Scope,
};
use serde::{Deserialize, Serialize};
pub use versions::Feature;

use crate::names::named_choice;

/// The system that queues pods and enforces quotas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    /// Volcano, or Baidu's CCE AI Job Scheduler, which answers to the same name.
    Volcano,
    /// NVIDIA's KAI Scheduler.
    Kai,
    /// Kueue, which gates pods and leaves their placement to kube-scheduler.
    Kueue,
    /// Run:ai, whose control plane owns the queues.
    Runai,
    /// kube-scheduler, with ResourceQuotas.
    Native,
}

impl Scheduler {
    /// Every scheduler.
    pub const ALL: [Self; 5] = [Self::Volcano, Self::Kai, Self::Kueue, Self::Runai, Self::Native];

    /// What it does its own way.
    pub const fn profile(self) -> &'static Profile {
        match self {
            Self::Volcano => &volcano::PROFILE,
            Self::Kai => &kai::PROFILE,
            Self::Kueue => &kueue::PROFILE,
            Self::Runai => &runai::PROFILE,
            Self::Native => &native::PROFILE,
        }
    }

    /// The name in a configuration, which is also what `Display` prints.
    pub const fn as_str(self) -> &'static str {
        self.profile().name
    }

    /// The name in a sentence.
    pub const fn title(self) -> &'static str {
        self.profile().title
    }

    /// Whether every cluster has it.
    pub const fn is_built_in(self) -> bool {
        self.profile().detected_by.is_empty()
    }
}

named_choice!(Scheduler, "a scheduler");
