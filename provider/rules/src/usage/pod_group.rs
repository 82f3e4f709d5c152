//! A scheduler's own record of some pods: Kueue's Workload, or the PodGroup of Volcano or KAI.
//!
//! It has the last word on their queue, and it is all there is of a Job that gets no pods until it is admitted.

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::Value;

use super::{Gpus, Owner};
use crate::{Scheduler, fit::pod_requests, json};

/// What is kept of a Workload or a PodGroup. It deserializes from the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct PodGroup {
    pub(super) scheduler: Scheduler,
    pub(super) project: String,
    pub(super) name: String,
    pub(super) owners: Vec<Owner>,
    pub(super) queue: String,
    pub(super) created: Option<String>,
    /// Set while its scheduler has not admitted it.
    pub(super) pending: Option<Pending>,
}

/// What a group waits for.
#[derive(Clone, Debug)]
pub(super) struct Pending {
    pub pods: u64,
    pub gpus: Gpus,
    pub reason: Option<String>,
}

impl From<Value> for PodGroup {
    fn from(object: Value) -> Self {
        let api_version = json::text(&object, "/apiVersion");
        let (scheduler, queue, pending) = match api_version.split('/').next() {
            Some("kueue.x-k8s.io") => (Scheduler::Kueue, "/spec/queueName", kueue(&object)),
            Some("scheduling.volcano.sh") => (Scheduler::Volcano, "/spec/queue", volcano(&object)),
            // KAI makes a group only for pods that exist, and gives them its reasons.
            _ => (Scheduler::Kai, "/spec/queue", None),
        };
        Self {
            scheduler,
            project: json::text(&object, "/metadata/namespace"),
            name: json::text(&object, "/metadata/name"),
            owners: json::list(&object, "/metadata/ownerReferences"),
            queue: json::text(&object, queue),
            created: json::get(&object, "/metadata/creationTimestamp"),
            pending,
        }
    }
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    json::items(object, "/status/conditions").find(|it| it["type"] == name).unwrap_or(&Value::Null)
}

fn kueue(workload: &Value) -> Option<Pending> {
    let is = |name| condition(workload, name)["status"] == "True";
    if is("Admitted") || is("Finished") || workload["spec"]["active"] == false {
        return None;
    }
    let (mut pods, mut gpus) = (0_u64, Gpus::ZERO);
    for set in json::items(workload, "/spec/podSets") {
        let count = json::get(set, "/count").unwrap_or(1);
        let pod: PodSpec = json::get(set, "/template/spec").unwrap_or_default();
        pods = pods.saturating_add(count);
        gpus += Gpus(Gpus::among(&pod_requests(&pod)).0 * count);
    }
    let reason = if is("QuotaReserved") {
        let check =
            json::items(workload, "/status/admissionChecks").find(|it| it["state"] != "Ready");
        check.map(|it| {
            format!("It has its quota, and waits for the admission check {}.", it["name"])
        })
    } else {
        json::get(condition(workload, "QuotaReserved"), "/message")
    };
    Some(Pending { pods, gpus, reason })
}

/// The group's condition only counts its pods. Volcano's reason is in an Event.
fn volcano(group: &Value) -> Option<Pending> {
    (group["status"]["phase"] == "Pending").then(|| Pending {
        pods: json::get(group, "/spec/minMember").unwrap_or(1),
        gpus: Gpus::among(&json::map(group, "/spec/minResources")),
        reason: None,
    })
}
