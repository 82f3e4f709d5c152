mod checks;
mod destroy;
mod drift;
mod enforcing;
mod family;
mod import;
mod input;
mod kueue_v1beta1;
mod objects;
mod schedulers;
mod shape;
mod usage;

use gpufleet_sandbox::{CLUSTER_QUEUES, KAI_QUEUES, Sandbox, VOLCANO_QUEUES};
use serde_json::{Value, json};

const GPU: &str = "nvidia.com/gpu";
const QUOTA: &str = "gpufleet_quota.q";

/// The resource `gpufleet_quota.LABEL`.
fn labelled(label: &str, name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_quota\" {label:?} {{\n  name = {name:?}\n  {attributes}\n}}\n")
}

fn quota(name: &str, attributes: &str) -> String {
    labelled("q", name, attributes)
}

/// The path of a quota's main object. A ResourceQuota is in the namespace of its own name.
fn path(scheduler: &str, name: &str) -> String {
    match scheduler {
        "volcano" => format!("{VOLCANO_QUEUES}/{name}"),
        "kai" => format!("{KAI_QUEUES}/{name}"),
        "kueue" => format!("{CLUSTER_QUEUES}/{name}"),
        _ => format!("/api/v1/namespaces/{name}/resourcequotas/{name}"),
    }
}

/// Makes a queue as something other than the provider would.
fn make_by_hand(sandbox: &Sandbox, scheduler: &str, name: &str, spec: Value) {
    let (api_version, kind) = match scheduler {
        "volcano" => ("scheduling.volcano.sh/v1beta1", "Queue"),
        "kai" => ("scheduling.run.ai/v2", "Queue"),
        "kueue" => ("kueue.x-k8s.io/v1beta2", "ClusterQueue"),
        _ => ("v1", "ResourceQuota"),
    };
    let object = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec });
    sandbox.create(path(scheduler, name).rsplit_once('/').unwrap().0, object);
}

/// Starts a pod that holds GPUs of the Volcano queue `name`, in the namespace of that name, and returns its path.
fn run_pod(sandbox: &Sandbox, name: &str, gpus: u8) -> String {
    let pods = format!("/api/v1/namespaces/{name}/pods");
    let container = json!({ "name": "c", "image": "c", "resources": { "limits": { GPU: gpus } } });
    let metadata =
        json!({ "name": "work", "annotations": { "scheduling.volcano.sh/queue-name": name } });
    sandbox.create(&pods, json!({ "metadata": metadata, "spec": { "schedulerName": "volcano", "containers": [container] } }));
    sandbox.wait_for(&path("volcano", name), "/status/allocated/nvidia.com~1gpu", gpus.to_string());
    format!("{pods}/work")
}
