//! What a cluster has for keeping the pods of a replica within one block of nodes.

use gpufleet_plugin::Value;
use gpufleet_rules::Scheduler;
use gpufleet_rules::scheduler::Blocks;
use serde::{Deserialize, Serialize};

use super::View;
use crate::client::{Json, Kind, Selection};

const KUEUE_FLAVOR: Kind = Kind::new("kueue.x-k8s.io/v1beta2", "ResourceFlavor", "resourceflavors");
const KUEUE_TOPOLOGY: Kind = Kind::new("kueue.x-k8s.io/v1beta2", "Topology", "topologies");
const KAI_TOPOLOGY: Kind = Kind::new("kai.scheduler/v1alpha1", "Topology", "topologies");

/// What keeps the pods of a replica within one block. Stored in private state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    /// The first pod to be placed chooses the block, and the others follow it.
    #[default]
    PodAffinity,
    /// Kueue chooses a block with room for all, by the Topology of a flavor.
    FlavorTopology,
    /// KAI does, by the Topology of this name.
    NamedTopology(String),
}

impl View<'_> {
    /// How a function's replicas can be kept on nodes with one value of `label`, or why they cannot. `None` if that
    /// cannot be told.
    pub async fn confinement(
        self,
        label: &str,
        scheduler: Scheduler,
        quota: Option<&str>,
        project: &str,
    ) -> Option<Result<Confinement, String>> {
        match scheduler.profile().blocks {
            Blocks::PodAffinity => Some(Ok(Confinement::PodAffinity)),
            Blocks::Refused(reason) => Some(Err(format!(
                "{reason} Remove `same`, and give the function a node group within one block."
            ))),
            Blocks::NamedTopology => Box::pin(self.named_topology(label)).await,
            Blocks::FlavorTopology => {
                let quota = quota.or(scheduler.profile().default_queue)?;
                Box::pin(self.flavor_topology(label, quota, project)).await
            }
        }
    }

    async fn named_topology(self, label: &str) -> Option<Result<Confinement, String>> {
        let Some(kind) = self.api?.served(&KAI_TOPOLOGY).await.ok()? else {
            return Some(Err("This KAI has no topologies. Upgrade it, or remove `same`.".into()));
        };
        let topologies = self.list(Selection::all(kind)).await?;
        let found = topologies.iter().find(|topology| has_level(topology, label));
        Some(found.map(|it| Confinement::NamedTopology(it.name().to_owned())).ok_or_else(|| {
            format!("KAI needs a Topology (kai.scheduler/v1alpha1) that has {label} among its levels. Create one.")
        }))
    }

    async fn flavor_topology(
        self,
        label: &str,
        quota: &str,
        project: &str,
    ) -> Option<Result<Confinement, String>> {
        let quota = match self.quota(quota, project).await {
            Value::Value(quota) => quota,
            Value::Null => return Some(Ok(Confinement::PodAffinity)),
            Value::Unknown => return None,
        };
        let mut verdict = Ok(Confinement::PodAffinity);
        for flavor in quota.places().into_iter().filter_map(|(_, place)| place) {
            let flavor = self.object(&KUEUE_FLAVOR.named(flavor)).await?;
            let Some(name) = flavor.and_then(|it| it["spec"]["topologyName"].string()) else {
                continue;
            };
            if self
                .object(&KUEUE_TOPOLOGY.named(&name))
                .await?
                .is_some_and(|it| has_level(&it, label))
            {
                return Some(Ok(Confinement::FlavorTopology));
            }
            // Kueue picks the nodes of such a flavor itself, with no regard to the pods' affinity.
            verdict = Err(format!(
                "Its quota's flavor has Kueue's Topology {name:?}, which lacks the level {label}. Choose one of its \
                 levels, or give the flavor a Topology that has this one."
            ));
        }
        Some(verdict)
    }
}

fn has_level(topology: &serde_json::Value, label: &str) -> bool {
    !topology["spec"]["levels"].item_with("nodeLabel", label).is_null()
}
