mod nodes;
mod quotas;
mod restarts;
mod work;

use k8s_openapi::api::core::v1 as core;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Pod, Queue, Report, Snapshot};
use crate::{
    Scheduler,
    gpu::NVIDIA,
    inventory::Node,
    quota::{Backend, KueueVersion, Quota},
};

fn read<T: DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).unwrap()
}

/// `base` with the fields of `more`, at every depth.
fn merged(mut base: Value, more: Value) -> Value {
    match more {
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, it)| base[&key] = merged(base[&key].take(), it));
            base
        }
        other => other,
    }
}

/// A ready node with eight cards.
fn node(name: &str, more: Value) -> Node {
    let amounts = json!({ NVIDIA: "8", "pods": "110" });
    let base = json!({
        "metadata": { "name": name, "labels": { "nvidia.com/gpu.product": "H100" } },
        "status": { "capacity": amounts, "allocatable": amounts, "conditions": [{ "type": "Ready", "status": "True" }] },
    });
    read(merged(base, more))
}

fn pod_spec(gpus: u32) -> Value {
    json!({ "containers": [{ "name": "c", "resources": { "limits": { NVIDIA: gpus.to_string() } } }] })
}

/// A pod of the project `team`.
fn pod(name: &str, gpus: u32, node: Option<&str>, more: Value) -> Pod {
    let base = json!({
        "metadata": { "namespace": "team", "name": name, "uid": name },
        "spec": merged(pod_spec(gpus), json!({ "nodeName": node })),
    });
    Pod::from(&read::<core::Pod>(merged(base, more)))
}

fn owned_by(kind: &str, name: &str) -> Value {
    let owner =
        json!({ "apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": true });
    json!({ "metadata": { "ownerReferences": [owner] } })
}

fn in_volcano(queue: &str) -> Value {
    json!({
        "metadata": { "annotations": { "scheduling.volcano.sh/queue-name": queue } },
        "spec": { "schedulerName": "volcano" },
    })
}

fn queue(backend: Backend, name: &str, object: Value) -> Queue {
    let main = merged(json!({ "metadata": { "name": name } }), object);
    Queue::of(&main, &Quota::import(backend, &main, &Quota::default()), backend).unwrap()
}

fn volcano_queue(name: &str, held: u32, spec: Value) -> Queue {
    let status = json!({ "state": "Open", "allocated": { NVIDIA: held } });
    queue(Backend::Volcano, name, json!({ "spec": spec, "status": status }))
}

/// A ClusterQueue with the nominal quota and the use of each of its flavors.
fn cluster_queue(name: &str, cohort: Option<&str>, flavors: &[(&str, u32, u32)]) -> Queue {
    let quotas = flavors.iter().map(|(flavor, nominal, _)| {
        json!({ "name": flavor, "resources": [{ "name": NVIDIA, "nominalQuota": nominal }] })
    });
    let usage = flavors.iter().map(|(flavor, nominal, used)| {
        let borrowed = used.saturating_sub(*nominal);
        json!({ "name": flavor, "resources": [{ "name": NVIDIA, "total": used, "borrowed": borrowed }] })
    });
    let group = json!({ "coveredResources": [NVIDIA], "flavors": Value::from_iter(quotas) });
    let object = json!({
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "ClusterQueue",
        "spec": {
            "cohortName": cohort,
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "team" } },
            "resourceGroups": [group],
        },
        "status": { "conditions": [{ "type": "Active", "status": "True" }], "flavorsUsage": Value::from_iter(usage) },
    });
    queue(Backend::Kueue(KueueVersion::default()), name, object)
}

/// The nodes `a` and `b` under one scheduler.
fn cluster(scheduler: Scheduler) -> Snapshot {
    Snapshot {
        schedulers: Vec::from_iter(Some(scheduler).filter(|it| !it.is_built_in())),
        nodes: Some(vec![node("a", json!({})), node("b", json!({}))]),
        local_queues: Some(Vec::new()),
        ..Snapshot::default()
    }
}

/// Some fields of each row of one list of the report, as the JSON has them.
fn rows(snapshot: &Snapshot, list: &str, fields: &[&str]) -> Value {
    let report = json!(Report::of(snapshot));
    let rows = report.pointer(list).unwrap().as_array().unwrap().iter();
    rows.map(|row| fields.iter().map(|it| row.get(it).unwrap().clone()).collect::<Value>())
        .collect()
}
