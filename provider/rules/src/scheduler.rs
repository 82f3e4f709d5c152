use serde::{Deserialize, Serialize};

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

    /// The name in a configuration, which is also what `Display` prints.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Volcano => "volcano",
            Self::Kai => "kai",
            Self::Kueue => "kueue",
            Self::Runai => "runai",
            Self::Native => "native",
        }
    }

    /// The name in a sentence.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Volcano => "Volcano",
            Self::Kai => "KAI",
            Self::Kueue => "Kueue",
            Self::Runai => "Run:ai",
            Self::Native => "Kubernetes' own scheduler",
        }
    }

    /// A pod's `spec.schedulerName`, or `None` where pods keep the default scheduler.
    pub const fn pod_scheduler_name(self) -> Option<&'static str> {
        match self {
            Self::Volcano => Some("volcano"),
            Self::Kai => Some("kai-scheduler"),
            Self::Runai => Some("runai-scheduler"),
            Self::Kueue | Self::Native => None,
        }
    }
}

named_choice!(Scheduler, "a scheduler");
