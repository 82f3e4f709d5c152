//! What a pod depends on besides its attributes.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_rules::gpu::{ModelLabel, Platform};
use serde::{Deserialize, Serialize};

use super::placement::Foreign;
use super::{Defaults, Inherited, Pod};
use crate::workload::secret_revision::SecretRevision;

/// The function that a pod belongs to, and what its last write found in the cluster.
#[derive(Clone, Copy)]
pub struct PodContext<'a> {
    pub project: &'a str,
    pub function: &'a str,
    /// The name of the main container.
    pub container: &'a str,
    pub selector: &'a BTreeMap<String, String>,
    pub platform: Platform,
    pub quota: Option<&'a str>,
    pub preemptible: Option<bool>,
    /// Whether the project enforces the Pod Security level `restricted`.
    pub is_restricted: bool,
    pub node_group: Option<&'a str>,
    pub inherited: Option<&'a Inherited>,
    pub drain_seconds: Option<u64>,
    pub facts: &'a PodFacts,
}

/// Stored in private state: add only fields with defaults.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodFacts {
    #[serde(skip_serializing_if = "Defaults::is_deferred")]
    pub defaults: Defaults,
    /// The placement that 0.1.0 imported without an attribute.
    pub foreign: Foreign,
    /// The other ways than feature discovery's label by which it selects `gpu.model`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub model_labels: BTreeSet<ModelLabel>,
    /// An imported pod's name for the volume at `/dev/shm`.
    pub shared_memory_volume: Option<String>,
    /// Those of `command` and `args` that import left out of state, since they may hold a secret.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub withheld: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<SecretRevision>,
    /// The `values_wo_version` that `secrets` was written for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets_version: Option<u32>,
}

impl PodFacts {
    /// Lets go of what an import left undeclared and `pod` declares, so that the configuration governs it from now on.
    pub fn hand_over_to(&mut self, pod: &Pod) {
        self.foreign.hand_over_to(&pod.placement);
        for (name, _) in pod.container.command_line().iter().filter(|(_, words)| !words.is_empty())
        {
            self.withheld.remove(*name);
        }
    }
}
