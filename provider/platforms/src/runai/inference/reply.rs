//! A spec as Run:ai returns it. Anything may be missing or null.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::time::Duration;

use gpufleet_plugin::{Decimal, Parsed};
use gpufleet_rules::Quantity;
use serde_json::Value;

use super::nested::{
    Authorization, Autoscaling, Gpu, Protocol, Readiness, Resources, SecretKey, ServingPort, Volume,
};
use super::request::{items, name};
use super::spec::{DEFAULT_PRIORITY, Spec};

impl Spec {
    /// All that can be read, with what templates and policies added.
    pub fn from_api(spec: &Value) -> Self {
        let (compute, serving, serving_port) =
            (&spec["compute"], &spec["servingConfiguration"], serving_port(&spec["servingPort"]));
        let resources = Resources {
            cpu: quantity(&compute["cpuCoreRequest"]),
            cpu_limit: quantity(&compute["cpuCoreLimit"]),
            memory: quantity(&compute["cpuMemoryRequest"]),
            memory_limit: quantity(&compute["cpuMemoryLimit"]),
        };
        Self {
            image: parse(&spec["image"]).unwrap_or_default(),
            image_pull_policy: parse(&spec["imagePullPolicy"]),
            image_pull_secrets: included(&spec["imagePullSecrets"])
                .map(|item| name(item).to_owned())
                .collect(),
            command: parse(&spec["command"]),
            args: parse(&spec["args"]),
            working_dir: parse(&spec["workingDir"]),
            env: by_name(&spec["environmentVariables"], |item| parse(&item["value"])),
            secret_env: by_name(&spec["environmentVariables"], |item| {
                Some(SecretKey {
                    secret: parse(&item["secret"]["name"])?,
                    key: parse(&item["secret"]["key"])?,
                })
            }),
            sensitive_env: BTreeMap::new(),
            sensitive_env_wo: BTreeMap::new(),
            sensitive_env_wo_version: None,
            gpu: gpu(compute),
            resources: Some(resources).filter(|it| *it != Resources::default()),
            large_shared_memory: compute["largeShmRequest"].as_bool(),
            autoscaling: Some(autoscaling(&spec["autoscaling"]))
                .filter(|it| *it != Autoscaling::single()),
            readiness: readiness(&spec["probes"]["readiness"], serving_port.container),
            serving_port,
            initialization_timeout: duration(&serving["initializationTimeoutSeconds"]),
            request_timeout: duration(&serving["requestTimeoutSeconds"]),
            node_pools: items(&spec["nodePools"]).filter_map(parse).collect(),
            priority_class: parse(&spec["priorityClass"])
                .unwrap_or_else(|| DEFAULT_PRIORITY.to_owned()),
            preemptible: spec["preemptibility"].as_str().is_some_and(|it| it != "non-preemptible"),
            volumes: by_name(&spec["storage"]["pvc"], |item| {
                let volume = Volume {
                    claim: parse(&item["claimName"])?,
                    mount_path: parse(&item["path"])?,
                    read_only: item["readOnly"] == true,
                };
                (item["existingPvc"] == true).then_some(volume)
            }),
            labels: by_name(&spec["labels"], |item| parse(&item["value"]).or(Some(String::new()))),
            annotations: by_name(&spec["annotations"], |item| {
                parse(&item["value"]).or(Some(String::new()))
            }),
        }
    }
}

/// The variables that have a value which the reply leaves out.
pub fn withheld(spec: &Value) -> BTreeSet<String> {
    let sources = ["value", "secret", "configMap", "podFieldRef", "userCredential"];
    let variables = included(&spec["environmentVariables"]);
    variables
        .filter(|item| sources.iter().all(|key| item[key].is_null()))
        .map(|item| name(item).to_owned())
        .collect()
}

fn gpu(compute: &Value) -> Option<Gpu> {
    let by = |kind: &str| compute["gpuRequestType"] == kind;
    let portion =
        |old: &str, new: &str| parse::<Decimal>(&compute[old]).or_else(|| parse(&compute[new]));
    // Run:ai's UI asks for a whole card as a portion of 1.
    let fraction = portion("gpuPortionRequest", "gpuMemoryPortionRequest")
        .filter(|it| by("portion") && *it > Decimal::from(0) && *it < Decimal::from(1));
    let memory = quantity(&compute["gpuMemoryRequest"]).filter(|_| by("memory"));
    let count = parse(&compute["gpuDevicesRequest"])
        .unwrap_or(u32::from(fraction.is_some() || memory.is_some()));
    (count > 0).then(|| Gpu {
        count,
        fraction_limit: fraction.as_ref().and(portion("gpuPortionLimit", "gpuMemoryPortionLimit")),
        memory_limit: memory.and(quantity(&compute["gpuMemoryLimit"])),
        fraction,
        memory,
    })
}

fn autoscaling(scaling: &Value) -> Autoscaling {
    let min_replicas = parse(&scaling["minReplicas"]).unwrap_or(1_u32);
    Autoscaling {
        min_replicas,
        max_replicas: parse(&scaling["maxReplicas"]).unwrap_or(min_replicas.max(1)),
        metric: parse(&scaling["metric"]),
        metric_threshold: parse(&scaling["metricThreshold"]),
        concurrency_hard_limit: parse(&scaling["concurrencyHardLimit"]).filter(|limit| *limit > 0),
        scale_down_delay: duration(&scaling["scaleDownDelaySeconds"]),
        scale_to_zero_retention: duration(&scaling["scaleToZeroRetentionSeconds"]),
    }
}

fn serving_port(port: &Value) -> ServingPort {
    ServingPort {
        container: parse(&port["container"]).unwrap_or_default(),
        protocol: parse(&port["protocol"]).unwrap_or(Protocol::Http),
        authorization_type: parse(&port["authorizationType"]).unwrap_or(Authorization::Public),
        authorized_users: items(&port["authorizedUsers"]).filter_map(parse).collect(),
        authorized_groups: items(&port["authorizedGroups"]).filter_map(parse).collect(),
        cluster_local_access_only: port["clusterLocalAccessOnly"] == true,
    }
}

fn readiness(probe: &Value, serving_port: u16) -> Option<Readiness> {
    let request = &probe["handler"]["httpGet"];
    let port = parse(&request["port"]).filter(|port| *port != serving_port);
    Some(Readiness {
        path: parse(&request["path"])?,
        port,
        period: duration(&probe["periodSeconds"]),
    })
}

/// An item that is marked `exclude` only cancels a policy's default.
fn included(list: &Value) -> impl Iterator<Item = &Value> {
    items(list).filter(|item| item["exclude"] != true && !name(item).is_empty())
}

fn by_name<V>(list: &Value, read: impl Fn(&Value) -> Option<V>) -> BTreeMap<String, V> {
    included(list).filter_map(|item| Some((name(item).to_owned(), read(item)?))).collect()
}

fn parse<T: FromStr>(value: &Value) -> Option<T> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

fn quantity(value: &Value) -> Option<Parsed<Quantity>> {
    parse(value).map(Parsed)
}

/// Zero is what Run:ai has for none.
fn duration(seconds: &Value) -> Option<Duration> {
    seconds.as_u64().filter(|seconds| *seconds > 0).map(Duration::from_secs)
}
