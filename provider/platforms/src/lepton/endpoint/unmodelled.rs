//! The fields of an endpoint's `spec` that no attribute shows, such as other components and ports.
//!
//! The front component is under `front`, apart from the others, and its ports are split into `first` and `others`.

use gpufleet_plugin::Result;
use serde_json::{Value, json};

use super::family::{self as at, FRONT, Family, Place};
use super::live::Live;
use super::spec::Spec;
use crate::drift::{Layout, Unmodelled, is_none_of};
use crate::json::entry;

static LAYOUT: Layout = Layout {
    lists: &[("components", "name"), ("envs", "name"), ("mounts", "mount_path")],
    is_secret: |key| {
        matches!(key, "value" | "command" | "args")
            || ["password", "secret", "token", "_key"].iter().any(|word| key.ends_with(word))
    },
    is_accepted: |field, is_addition| is_addition && is_none_of(DOCUMENTED, field),
    ..Layout::PLAIN
};

/// The keys that Lepton's client knows, and that no attribute always shows.
#[rustfmt::skip]
const DOCUMENTED: &[&str] = &[
    "accelerator_num", "accelerator_type", "allowed_providers", "can_be_preempted", "can_preempt", "choice_count",
    "command", "cpu", "enable_header_based_replica_routing", "enable_load_balancer", "ephemeral_storage_in_gb",
    "expose_strategies", "health", "host_port", "ingress_timeout_seconds", "initial_delay_seconds", "least_request",
    "lepton_workspace_token_auth", "liveness", "load_balance_config", "load_balancing", "local_cache_size_mib",
    "maglev", "memory", "no_specific_user", "not_ready_timeout", "others", "priority_class", "protocol",
    "queue_config", "readiness", "replica_spread", "routing_policy", "scheduling_policy", "shared_memory_size",
    "storage_attachments", "tcp",
];

/// What an attribute always shows: a place, and the fields in it if it is not all of it.
const MODELLED: [(Place, &[&str]); 19] = [
    (at::IMAGE, &[""]),
    (at::COMMAND, &[""]),
    (at::PORTS, &[".first.container_port", ".first.app_protocol"]),
    (at::SHAPE, &[""]),
    (at::MIN_REPLICAS, &[""]),
    (at::MAX_REPLICAS, &[""]),
    (at::NODE_GROUPS, &[""]),
    (at::NODES, &[""]),
    (at::HOST_NETWORK, &[""]),
    (at::PRIVILEGED, &[""]),
    (at::ENVS, &[""]),
    (at::MOUNTS, &["[*].mount_path", "[*].from", "[*].path", "[*].mount_options.read_only"]),
    (
        at::AUTOSCALER,
        &[
            ".scale_down.no_traffic_timeout",
            ".target_gpu_utilization_percentage",
            ".target_throughput",
        ],
    ),
    (at::RESERVATION, &[""]),
    (at::TOKENS, &[""]),
    (at::UNAUTHENTICATED, &[""]),
    (at::IP_ALLOWLIST, &[""]),
    (at::PULL_SECRETS, &[""]),
    (at::INGRESS_ENABLED, &[""]),
];

/// What an attribute shows only while the configuration gives it.
const OPTIONAL: [Place; 7] = [
    at::SHARED_MEMORY,
    at::SPREAD,
    at::QUEUE,
    at::LIVENESS_DELAY,
    at::LIVENESS_PROBE,
    at::LOAD_BALANCING,
    at::INGRESS_TIMEOUT,
];

/// The front component's name and mark, and what only observes the replicas.
const HARMLESS: [&str; 6] =
    ["front.name", "front.frontend", "spec.log", "spec.metrics", "front.log", "front.metrics"];

pub fn of(live: &Live, declarations: &[&Spec]) -> Unmodelled {
    let family = live.family();
    let mut json = json!({ "spec": live.document.json["spec"], FRONT: live.document.json[FRONT] });
    if let Some(Value::Array(components)) = json.pointer_mut("/spec/components") {
        components.retain(|component| *component != live.document.json[FRONT]);
    }
    if let Some(ports) = ports(&mut json, family)
        && let Some([first, others @ ..]) = ports.as_array().map(Vec::as_slice)
    {
        *ports = json!({ "first": first, "others": others });
    }

    let field =
        |place: Place| Some(place.pointer(family)?.trim_start_matches('/').replace('/', "."));
    let modelled = MODELLED
        .into_iter()
        .flat_map(|(place, parts)| parts.iter().filter_map(move |part| Some(field(place)? + part)));
    let written: Vec<_> = declarations.iter().map(|spec| spec.write(family)).collect();
    let is_declared = |place: &Place| written.iter().any(|it| !it.at(*place).is_null());
    Unmodelled::new(format!("endpoint {}", live.name), json, &LAYOUT)
        .skipping(modelled)
        .skipping(OPTIONAL.into_iter().filter(is_declared).filter_map(field))
        .skipping(HARMLESS)
}

/// The endpoint with these fields, which are laid out as by [`of`].
pub fn put_into(live: &Live, mut fields: Value) -> Result<Live> {
    if let Some(ports) = ports(&mut fields, live.family()).filter(|ports| ports.is_object()) {
        let others = ports["others"].as_array().into_iter().flatten();
        *ports = ports.get("first").into_iter().chain(others).cloned().collect();
    }
    let mut front = entry(&mut fields, FRONT).take();
    let mut spec = entry(&mut fields, "spec").take();
    if let (Some(index), Some(Value::Array(others))) = (live.front, spec.get_mut("components")) {
        if !others.is_empty() {
            *entry(&mut front, "frontend") = true.into();
        }
        others.insert(index.min(others.len()), front);
    }
    Live::new(live.family(), json!({ "metadata": live.document.json["metadata"], "spec": spec }))
}

fn ports(json: &mut Value, family: Family) -> Option<&mut Value> {
    json.pointer_mut(at::PORTS.pointer(family)?)
}
