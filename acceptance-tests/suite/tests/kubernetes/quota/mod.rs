mod objects;

use gpufleet_sandbox::{CLUSTER_QUEUES, KAI_QUEUES, VOLCANO_QUEUES};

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
