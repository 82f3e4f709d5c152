//! A function against the claims that it mounts.

use k8s_openapi::api::core::v1::{NodeSelector, PersistentVolume, PersistentVolumeClaim};
use serde::Deserialize;
use serde_json::Value;

use super::{Finding, Reference, Workload, workload::Occasion};

/// A claim that a pod mounts, as far as it could be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// How the pod names it.
    pub reference: Reference,
    /// Who can hold it at once.
    pub access: Access,
    /// The nodes that can reach its volume, if not all can.
    pub reach: Option<NodeSelector>,
}

/// Who can hold a claim at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Pods on any nodes.
    Shared,
    /// The pods of one node: `ReadWriteOnce`.
    OneNode,
    /// One pod: `ReadWriteOncePod`.
    OnePod,
    /// The claim could not be read.
    Unknown,
}

impl Claim {
    /// From the PersistentVolumeClaim, and the PersistentVolume that it is bound to.
    pub fn new(reference: Reference, claim: Option<&Value>, volume: Option<&Value>) -> Self {
        let claim = claim.and_then(|claim| PersistentVolumeClaim::deserialize(claim).ok());
        let volume = volume.and_then(|volume| PersistentVolume::deserialize(volume).ok());
        let modes = claim.and_then(|claim| claim.spec?.access_modes).unwrap_or_default();
        let has = |wanted: &str| modes.iter().any(|mode| mode == wanted);
        let access = [
            ("ReadWriteMany", Access::Shared),
            ("ReadOnlyMany", Access::Shared),
            ("ReadWriteOnce", Access::OneNode),
            ("ReadWriteOncePod", Access::OnePod),
        ];
        Self {
            reference,
            access: access
                .into_iter()
                .find(|(mode, _)| has(mode))
                .map_or(Access::Unknown, |it| it.1),
            reach: volume.and_then(|volume| volume.spec?.node_affinity?.required),
        }
    }
}

impl Workload {
    /// Whether its claims can serve all of its replicas, of whose pods one node holds at most `per_node`.
    pub(super) fn on_claims(&self, per_node: u64) -> Option<Finding> {
        self.demands().into_iter().find_map(|demand| {
            self.claims.iter().find_map(|claim| {
                let (room, rule) = match claim.access {
                    Access::OnePod => (1, "ReadWriteOncePod, so one pod holds it".to_owned()),
                    Access::OneNode => (
                        per_node,
                        format!("ReadWriteOnce, so its pods must share a node, and none holds more than {per_node}"),
                    ),
                    Access::Shared | Access::Unknown => return None,
                };
                let room = room / self.pods_per_replica();
                let Reference { name, at, .. } = &claim.reference;
                let problem = at.problem(
                    format!("The replicas of function {:?} cannot share claim {name:?}", self.name),
                    format!(
                        "{}It needs {}. The claim is {rule}.\n{}, or use a ReadWriteMany claim.",
                        demand.preamble(),
                        self.counted_replicas(demand.replicas),
                        demand.remedy(room)
                    ),
                );
                let advisory = demand.occasion == Occasion::Peak;
                (demand.replicas > room).then_some(Finding { problem, advisory })
            })
        })
    }
}
