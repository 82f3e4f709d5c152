//! What is kept of a pod.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{self as core, NodeSelector, PodSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use serde_json::Value;

use super::Gpus;
use crate::{
    Amounts, Quantity, Scheduler, Toleration,
    fit::{Membership, footprint_with_shares, portion_of_card},
    gpu::{GpuRequest, PodGpu, kai_gpus},
    inventory::Node,
    json,
};

/// Labels that name the workload above a pod's own controller, with that workload's kind.
const SET_LABELS: [(&str, &str); 2] = [
    ("leaderworkerset.sigs.k8s.io/name", "LeaderWorkerSet"),
    ("jobset.sigs.k8s.io/jobset-name", "JobSet"),
];

/// Labels by which the controllers of Kueue and of Volcano's Jobs tell a pod the queue of its owner.
const INHERITED_QUEUE_LABELS: [(&str, Scheduler); 2] = [
    ("kueue.x-k8s.io/local-queue-name", Scheduler::Kueue),
    ("volcano.sh/queue-name", Scheduler::Volcano),
];

/// The annotations in which Volcano and KAI name a pod's PodGroup.
const GROUP_ANNOTATIONS: [&str; 2] = ["scheduling.k8s.io/group-name", "pod-group-name"];

/// The workload that a pod belongs to, as its user knows it. A pod with no controller is its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Owner {
    /// Its name.
    pub name: String,
    /// Its kind, such as `Deployment`.
    pub kind: String,
}

/// A pod that has not ended.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// Its namespace.
    pub project: String,
    /// Its name.
    pub name: String,
    /// Its workload.
    pub owner: Owner,
    /// Its node, once it is placed.
    pub node: Option<String>,
    /// Why it does not run on that node, where something is wrong.
    pub fault: Option<String>,
    /// Whether it has been told to go.
    pub is_terminating: bool,
    pub(super) uid: String,
    pub(super) created: Option<String>,
    pub(super) footprint: Amounts,
    /// The parts of cards that it asks of KAI or Run:ai.
    pub(super) share: Option<Box<GpuRequest>>,
    pub(super) has_claims: bool,
    /// The queue that the pod itself names.
    pub(super) queue: Option<(Scheduler, String)>,
    /// Its PodGroup.
    pub(super) group: Option<String>,
    pub(super) is_gated: bool,
    /// What its scheduler says of it while it has no node.
    pub(super) verdict: Option<String>,
    pub(super) node_selector: BTreeMap<String, String>,
    pub(super) node_affinity: Option<NodeSelector>,
    pub(super) tolerations: Vec<Toleration>,
}

impl From<&core::Pod> for Pod {
    fn from(pod: &core::Pod) -> Self {
        let mut conditions = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
        let scheduled = conditions.find(|it| it.type_ == "PodScheduled");
        let no_spec = PodSpec::default();
        Self {
            verdict: scheduled.and_then(|it| it.message.clone()),
            ..Self::of(&pod.metadata, pod.spec.as_ref().unwrap_or(&no_spec))
        }
    }
}

impl Pod {
    /// A pod, or a pod's template.
    pub(super) fn of(metadata: &ObjectMeta, spec: &PodSpec) -> Self {
        let annotation = |key: &str| metadata.annotations.as_ref()?.get(key).cloned();
        let addressed = Scheduler::ALL.into_iter().find(|it| {
            spec.scheduler_name.is_some()
                && it.profile().pod_scheduler_name == spec.scheduler_name.as_deref()
        });
        let share = addressed.filter(|it| it.profile().has_fractions).and_then(|scheduler| {
            let asked = PodGpu::ANNOTATIONS.map(|key| Some((key.to_owned(), annotation(key)?)));
            let annotations = asked.into_iter().flatten().collect();
            GpuRequest::read(&PodGpu { annotations, ..PodGpu::default() }, None, scheduler)
        });
        let inherited = INHERITED_QUEUE_LABELS
            .iter()
            .find_map(|(key, scheduler)| Some((*scheduler, label(metadata, key)?.to_owned())));
        let named = || Membership::of(metadata, spec).map(|it| (it.scheduler, it.queue));
        let mut pod = Self {
            project: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            owner: Owner::of(metadata),
            node: spec.node_name.clone(),
            is_terminating: metadata.deletion_timestamp.is_some(),
            uid: metadata.uid.clone().unwrap_or_default(),
            created: metadata.creation_timestamp.as_ref().map(|time| time.0.to_string()),
            footprint: footprint_with_shares(metadata, spec),
            share: share.map(Box::new),
            has_claims: spec.resource_claims.as_ref().is_some_and(|it| !it.is_empty()),
            queue: inherited.or_else(named),
            group: GROUP_ANNOTATIONS.into_iter().find_map(annotation),
            is_gated: spec.scheduling_gates.as_ref().is_some_and(|it| !it.is_empty()),
            ..Self::default()
        };
        if pod.node.is_none() {
            let affinity = spec.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
            pod.node_selector = spec.node_selector.clone().unwrap_or_default();
            pod.node_affinity = affinity
                .and_then(|it| it.required_during_scheduling_ignored_during_execution.clone());
        } else {
            let tolerations = serde_json::to_value(&spec.tolerations).unwrap_or_default();
            pod.tolerations = json::list(&tolerations, "");
        }
        pod
    }

    /// Whether it asks for a GPU, or for devices that may be GPUs.
    pub(super) fn may_use_gpus(&self) -> bool {
        self.share.is_some() || self.has_claims || !Gpus::among(&self.footprint).is_zero()
    }

    /// Whether it only keeps a card, or asks for a node, on behalf of other pods.
    pub(super) fn is_helper(&self) -> bool {
        Scheduler::ALL.iter().any(|it| it.profile().helper_namespaces.contains(&&*self.project))
    }

    /// The GPUs that it asks for. A share that is given as memory is measured against the cards of `node`.
    pub(super) fn gpus(&self, node: Option<&Node>) -> Gpus {
        Gpus::among(&self.footprint) + self.shares(node)
    }

    /// The same as its queue counts them.
    pub(super) fn charge(&self, scheduler: Scheduler, node: Option<&Node>) -> Gpus {
        if scheduler.profile().has_fractions {
            Gpus(kai_gpus(&self.footprint)) + self.shares(node)
        } else {
            self.gpus(node)
        }
    }

    fn shares(&self, node: Option<&Node>) -> Gpus {
        let Some(request) = &self.share else { return Gpus::ZERO };
        let by_memory = || Some(portion_of_card(request.memory?, node?));
        let each = request.fraction.or_else(by_memory).unwrap_or(Quantity::ZERO);
        Gpus(each * request.devices().into())
    }
}

impl Owner {
    /// A workload of this kind and name.
    pub fn new(kind: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), name: name.to_owned() }
    }

    /// The workload of the pod that has this metadata.
    pub fn of(pod: &ObjectMeta) -> Self {
        let set = SET_LABELS.iter().find_map(|(key, kind)| Some(Self::new(kind, label(pod, key)?)));
        let controller =
            pod.owner_references.iter().flatten().find(|it| it.controller == Some(true));
        set.unwrap_or_else(|| match controller {
            Some(controller) => {
                // A Deployment names each ReplicaSet after itself and the hash of that template.
                let deployment = label(pod, "pod-template-hash")
                    .and_then(|hash| controller.name.strip_suffix(hash)?.strip_suffix('-'));
                deployment.map_or_else(
                    || Self::new(&controller.kind, &controller.name),
                    |name| Self::new("Deployment", name),
                )
            }
            None => Self::new("Pod", pod.name.as_deref().unwrap_or_default()),
        })
    }
}

fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}

/// The GPUs that a ResourceClaim holds. It deserializes from the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct DeviceClaim {
    /// The UID of the first pod that uses it, so that a claim that pods share counts once.
    pub(super) pod: String,
    pub(super) gpus: Gpus,
}

impl From<Value> for DeviceClaim {
    fn from(claim: Value) -> Self {
        let devices = json::items(&claim, "/status/allocation/devices/results");
        // A monitor's access to a card keeps nobody from it.
        let gpus =
            devices.filter(|it| it["driver"] == "gpu.nvidia.com" && it["adminAccess"] != true);
        Self {
            pod: json::text(&claim, "/status/reservedFor/0/uid"),
            gpus: Gpus::whole(gpus.count() as u64),
        }
    }
}
