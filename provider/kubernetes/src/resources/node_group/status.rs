//! A group's members and their health.

use std::collections::BTreeMap;

use gpufleet_plugin::Attributes;
use gpufleet_rules::fit::listed;
use gpufleet_rules::inventory::{self, HealthState, Node, UNKNOWN_MODEL, gpus_by_model};
use serde_json::Value;

use super::claims::{Claim, Rivals};
use super::record::Settings;
use super::{Expect, Names, NodeGroup, gpud};
use crate::client::Api;

/// Why, by the name of the node.
type Reasons = BTreeMap<String, String>;

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether all of its members are healthy, and it has some or is `autoscaled`.
    ready: bool,
    /// `Ready`; `Degraded` with an unhealthy member; `Unverified` with an unverified one; `Empty`; or `Unknown`
    /// when the nodes cannot be read.
    phase: String,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// The members that are in the cluster.
    nodes: Names,
    /// Their physical cards.
    gpus: u64,
    /// The card that they have, such as `NVIDIA-H100-80GB-HBM3`. Null unless there is exactly one model.
    accelerator_type: Option<String>,
    /// What is wrong with each member that is unhealthy, by its name.
    unhealthy_nodes: Reasons,
    /// What could not be checked on each member that has no known fault, by its name.
    unverified_nodes: Reasons,
}

impl Status {
    pub async fn of(group: &NodeGroup, nodes: &[Node], rivals: &Rivals, api: Api<'_>) -> Self {
        let claim = Claim::of(group);
        let (members, expect) =
            (claim.members(nodes), expectation(group.expect, group.accelerator_type.clone()));
        let answers =
            if group.expect.is_some() { gpud::ask(&members, api).await } else { BTreeMap::new() };

        let absent = claim.absent(nodes).into_iter();
        let mut unhealthy: Reasons =
            absent.map(|name| (name, "not in the cluster".to_owned())).collect();
        let mut unverified = Reasons::new();
        for node in members.iter().filter(|node| !group.is_in_transit(node)) {
            let mut health = node.health(&expect, answers.get(&node.name));
            health.faults.extend(
                rivals.get(&node.name).map(|other| format!("also in node group {other:?}")),
            );
            match health.state() {
                HealthState::Healthy => None,
                HealthState::Unverified => {
                    unverified.insert(node.name.clone(), health.unverified.join("; "))
                }
                HealthState::Unhealthy => {
                    unhealthy.insert(node.name.clone(), health.faults.join("; "))
                }
            };
        }

        let (phase, reason) = if !unhealthy.is_empty() {
            ("Degraded", Some(summary("Unhealthy", &unhealthy)))
        } else if !unverified.is_empty() {
            ("Unverified", Some(summary("Unverified", &unverified)))
        } else if members.is_empty() {
            (
                "Empty",
                group.autoscaled.is_none().then(|| "No node matches its selector.".to_owned()),
            )
        } else {
            ("Ready", None)
        };
        let models = gpus_by_model(members.iter().copied());
        let only_model =
            models.keys().next().filter(|model| models.len() == 1 && *model != UNKNOWN_MODEL);
        Self {
            ready: reason.is_none(),
            phase: phase.to_owned(),
            reason,
            nodes: members.iter().map(|node| node.name.clone()).collect(),
            gpus: models.values().map(|gpus| gpus.cards).fold(0, u64::saturating_add),
            accelerator_type: only_model.cloned(),
            unhealthy_nodes: unhealthy,
            unverified_nodes: unverified,
        }
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self { phase: "Unknown".to_owned(), reason: Some(reason.into()), ..Self::default() }
    }
}

/// What the group of this record expects of each member.
pub fn recorded_expectation(record: &Value) -> inventory::Expect {
    let settings = Settings::of_record(record).unwrap_or_default();
    expectation(settings.expect, settings.accelerator_type)
}

fn expectation(expect: Option<Expect>, accelerator_type: Option<String>) -> inventory::Expect {
    let Expect { gpu_count, infiniband_count, infiniband_min_gbps } = expect.unwrap_or_default();
    inventory::Expect { accelerator_type, gpu_count, infiniband_count, infiniband_min_gbps }
}

fn summary(verdict: &str, reasons: &Reasons) -> String {
    format!(
        "{verdict}: {}.",
        listed(reasons.iter().map(|(node, reason)| format!("{node} ({reason})")))
    )
}
