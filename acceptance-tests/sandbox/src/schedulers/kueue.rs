//! Kueue's default installation and its controllers. Every pod of a queue that has no gate counts as admitted.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::{kueue_gangs, kueue_webhooks, seed_config_map};
use crate::object::{Object, now};
use crate::quantity;
use crate::stand_ins::kubelet::{PODS, is_live, requests};
use crate::stand_ins::{Snapshot, StandIns, Write};
use crate::{LEADER_WORKER_SETS, crds};

pub const CLUSTER_QUEUES: &str = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues";
pub const COHORTS: &str = "/apis/kueue.x-k8s.io/v1beta2/cohorts";
pub const RESOURCE_FLAVORS: &str = "/apis/kueue.x-k8s.io/v1beta2/resourceflavors";
pub(super) const LOCAL_QUEUES: &str = "/apis/kueue.x-k8s.io/v1beta2/localqueues";
pub(crate) const KUEUE_CONFIG: &str =
    "/api/v1/namespaces/kueue-system/configmaps/kueue-manager-config";

pub(super) const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub(super) const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
const MANAGER: &str = "kueue";
const DEFAULT_CONFIG: &str = "apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
integrations:
  frameworks: [batch/job, pod, deployment, statefulset, leaderworkerset.x-k8s.io/leaderworkerset]
";

/// The path of a namespace's LocalQueues.
pub fn local_queues(namespace: &str) -> String {
    format!("/apis/kueue.x-k8s.io/v1beta2/namespaces/{namespace}/localqueues")
}

pub(super) fn install(stand_ins: &StandIns) -> Result<()> {
    let api = &stand_ins.api;
    for plural in ["clusterqueues", "localqueues", "resourceflavors", "cohorts"] {
        crds::install_vendors(api, &format!("{plural}.kueue.x-k8s.io"))?;
    }
    seed_config_map(api, KUEUE_CONFIG, "controller_manager_config.yaml", DEFAULT_CONFIG)?;

    let probe =
        json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue", "spec": {} });
    stand_ins.admission.register("kueue", kueue_webhooks::all(), CLUSTER_QUEUES, probe)?;
    stand_ins.add_controller(&[CLUSTER_QUEUES, LOCAL_QUEUES, RESOURCE_FLAVORS, PODS], reconcile);
    if api.exists(LEADER_WORKER_SETS) { kueue_gangs::install(stand_ins) } else { Ok(()) }
}

pub(super) fn is_gated(pod: &Value) -> bool {
    !pod.items("/spec/schedulingGates").is_empty()
}

fn reconcile(cluster: &Snapshot) -> Vec<Write> {
    let mut by_cluster_queue = HashMap::<&str, Vec<&Value>>::new();
    for pod in cluster.all(PODS).filter(|pod| is_live(pod) && !is_gated(pod)) {
        if let Some(local) = pod
            .label(QUEUE_LABEL)
            .and_then(|name| cluster.find(LOCAL_QUEUES, pod.namespace(), name))
        {
            by_cluster_queue.entry(local.text("/spec/clusterQueue")).or_default().push(pod);
        }
    }
    let pods_of =
        |cluster_queue: &str| by_cluster_queue.get(cluster_queue).map_or(&[][..], Vec::as_slice);

    let cluster_queues = cluster.all(CLUSTER_QUEUES).filter_map(|queue| {
        let pods = pods_of(queue.name());
        if queue.is_deleted() && pods.is_empty() {
            return release(CLUSTER_QUEUES, queue);
        }
        let status = status(
            queue,
            cluster_queue_state(cluster, queue),
            usage(queue, pods, true),
            pods.len(),
        );
        Write::status(CLUSTER_QUEUES, queue, MANAGER, status)
    });
    let local_queues = cluster.all(LOCAL_QUEUES).filter_map(|queue| {
        let name = queue.text("/spec/clusterQueue");
        let is_own = |pod: &&Value| {
            pod.namespace() == queue.namespace() && pod.label(QUEUE_LABEL) == Some(queue.name())
        };
        let pods: Vec<_> = pods_of(name).iter().copied().filter(is_own).collect();
        let cluster_queue = cluster.find(CLUSTER_QUEUES, "", name);
        let usage = usage(cluster_queue.unwrap_or(&Value::Null), &pods, false);
        let status =
            status(queue, local_queue_state(cluster, queue, cluster_queue), usage, pods.len());
        Write::status(LOCAL_QUEUES, queue, MANAGER, status)
    });
    let named: HashSet<_> = cluster.all(CLUSTER_QUEUES).flat_map(flavor_names).collect();
    let flavors = cluster
        .all(RESOURCE_FLAVORS)
        .filter(|flavor| flavor.is_deleted() && !named.contains(flavor.name()));
    cluster_queues
        .chain(local_queues)
        .chain(flavors.filter_map(|it| release(RESOURCE_FLAVORS, it)))
        .collect()
}

fn release(collection: &str, object: &Value) -> Option<Write> {
    let finalizers = object.items("/metadata/finalizers");
    let others: Vec<_> = finalizers.iter().filter(|finalizer| *finalizer != IN_USE).collect();
    let patch = json!({ "metadata": { "finalizers": others } });
    Write::patch(collection, object, MANAGER, patch).filter(|_| others.len() < finalizers.len())
}

fn flavor_names(queue: &Value) -> impl Iterator<Item = &str> {
    queue
        .items("/spec/resourceGroups")
        .iter()
        .flat_map(|group| group.items("/flavors"))
        .map(|it| it.text("/name"))
}

/// The reason and the message of the condition `Active`.
type State = (&'static str, String);

fn is_stopped(queue: &Value) -> bool {
    queue.text("/spec/stopPolicy").starts_with("Hold")
}

fn cluster_queue_state(cluster: &Snapshot, queue: &Value) -> State {
    let missing: Vec<_> = flavor_names(queue)
        .filter(|name| cluster.find(RESOURCE_FLAVORS, "", name).is_none())
        .collect();
    if queue.is_deleted() {
        ("Terminating", "Can't admit new workloads; clusterQueue is terminating".into())
    } else if is_stopped(queue) {
        ("Stopped", "Can't admit new workloads: is stopped.".into())
    } else if missing.is_empty() {
        ("Ready", "Can admit new workloads".into())
    } else {
        (
            "FlavorNotFound",
            format!(
                "Can't admit new workloads: references missing ResourceFlavor(s): {}.",
                missing.join(",")
            ),
        )
    }
}

fn local_queue_state(cluster: &Snapshot, queue: &Value, cluster_queue: Option<&Value>) -> State {
    let refusal = || "Can't submit new workloads to clusterQueue".into();
    match cluster_queue.map(|it| cluster_queue_state(cluster, it)) {
        _ if is_stopped(queue) => ("Stopped", "LocalQueue is stopped".into()),
        None => ("ClusterQueueDoesNotExist", refusal()),
        Some(("Ready", _)) => ("Ready", "Can submit new workloads to localQueue".into()),
        Some(_) => ("ClusterQueueIsInactive", refusal()),
    }
}

fn status(queue: &Value, (reason, message): State, usage: Vec<Value>, workloads: usize) -> Value {
    let (before, active) =
        (&queue["status"]["conditions"][0], if reason == "Ready" { "True" } else { "False" });
    json!({
        "conditions": [{
            "type": "Active",
            "status": active,
            "reason": reason,
            "message": message,
            "observedGeneration": queue["metadata"]["generation"],
            "lastTransitionTime": if before["status"] == active { before.text("/lastTransitionTime").into() } else { now() },
        }],
        "flavorsUsage": usage,
        "flavorsReservation": usage,
        "pendingWorkloads": 0,
        "reservingWorkloads": workloads,
        "admittedWorkloads": workloads,
    })
}

/// Charges each resource to the first flavor that covers it.
fn usage(cluster_queue: &Value, pods: &[&Value], with_borrowed: bool) -> Vec<Value> {
    let mut uncharged = quantity::sum(pods.iter().map(|pod| requests(pod)));
    let mut charge = |quota: &Value| {
        let total = uncharged.remove(quota.text("/name")).unwrap_or_default();
        let mut usage = json!({ "name": quota["name"], "total": quantity::format(total) });
        if with_borrowed {
            let nominal = quantity::parse(&quota["nominalQuota"]).unwrap_or_default();
            usage["borrowed"] = quantity::format((total - nominal).max(0)).into();
        }
        usage
    };
    let flavors = cluster_queue
        .items("/spec/resourceGroups")
        .iter()
        .flat_map(|group| group.items("/flavors"));
    flavors
        .map(|it| json!({ "name": it["name"], "resources": it.items("/resources").iter().map(&mut charge).collect::<Value>() }))
        .collect()
}
