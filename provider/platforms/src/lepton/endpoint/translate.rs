//! Between an endpoint's attributes and its JSON. Here `node_groups` holds ids.

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_plugin::{Decimal, Parsed};
use gpufleet_rules::Quantity;
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::Document;
use super::family::{self as at, Family};
use super::nested::{
    AppProtocol, Autoscaling, LoadBalancing, Mount, Queue, Reservation, ShapeName,
};
use super::spec::{DEFAULT_PORT, Spec};
use crate::json::{entry, merge};
use crate::lepton::common::Visibility;

/// A value that is there and is not its type's zero, which is how Lepton writes "unset".
fn given<'a, T: Default + PartialEq + Deserialize<'a>>(value: &'a Value) -> Option<T> {
    T::deserialize(value).ok().filter(|value| *value != T::default())
}

fn seconds(value: &Value) -> Option<Duration> {
    given(value).map(Duration::from_secs)
}

impl Spec {
    pub fn read(document: &Document) -> Self {
        let port = &document.at(at::PORTS)[0];
        let (env, secret_env) = read_env(&document.get::<Vec<Value>>(at::ENVS));
        let (replicas, no_traffic_timeout, autoscaling) = read_scaling(document);
        let is_chosen =
            |method: &LoadBalancing| document.at(at::LOAD_BALANCING)[method.as_str()].is_object();
        Self {
            image: document.get(at::IMAGE),
            command: document.get(at::COMMAND),
            port: given(&port["container_port"])
                .unwrap_or(if document.family == Family::Deployments { DEFAULT_PORT } else { 0 }),
            app_protocol: if port["app_protocol"] == "grpc" {
                AppProtocol::Grpc
            } else {
                AppProtocol::Http
            },
            image_pull_secrets: document.get(at::PULL_SECRETS),
            env,
            secret_env,
            mounts: document.get::<Vec<Value>>(at::MOUNTS).iter().map(read_mount).collect(),
            resource_shape: Parsed(ShapeName(document.get::<String>(at::SHAPE).to_lowercase())),
            shared_memory: given(document.at(at::SHARED_MEMORY))
                .map(Quantity::from_mib)
                .map(Parsed),
            node_groups: document.get(at::NODE_GROUPS),
            nodes: document.get(at::NODES),
            replicas,
            no_traffic_timeout,
            autoscaling,
            replica_spread: document.get(at::SPREAD),
            queue: document
                .get::<Option<Queue>>(at::QUEUE)
                .filter(|queue| !queue.priority_class.is_empty()),
            reservation: document
                .get::<Option<Reservation>>(at::RESERVATION)
                .filter(|it| !it.id.is_empty()),
            host_network: document.get(at::HOST_NETWORK),
            privileged: document.get(at::PRIVILEGED),
            liveness_initial_delay: seconds(document.at(at::LIVENESS_DELAY)),
            liveness_port: given(&document.at(at::LIVENESS_PROBE)["port"]),
            ip_allowlist: document
                .get::<Vec<&str>>(at::IP_ALLOWLIST)
                .iter()
                .filter_map(|it| it.parse().ok())
                .map(Parsed)
                .collect(),
            load_balancing: [LoadBalancing::Maglev, LoadBalancing::LeastRequest]
                .into_iter()
                .find(is_chosen),
            ingress_enabled: document.at(at::INGRESS_ENABLED) != false,
            ingress_timeout: seconds(document.at(at::INGRESS_TIMEOUT)),
            // Lepton shows to all members what was created with no visibility.
            visibility: document.get::<Option<_>>(at::VISIBILITY).unwrap_or(Visibility::Public),
            labels: document.get(at::LABELS),
        }
    }

    pub fn write(&self, family: Family) -> Document {
        let seconds = |duration: Option<Duration>| duration.map(|it| it.as_secs());
        let mut document = Document::new(family);
        document.set(at::IMAGE, &self.image);
        document.set(at::COMMAND, &self.command);
        document.set(at::PORTS, self.ports(Vec::new()));
        document.set(at::PULL_SECRETS, &self.image_pull_secrets);
        document.set(at::ENVS, self.envs());
        document.set(at::MOUNTS, self.mounts(&[]));
        document.set(at::SHAPE, self.resource_shape.to_string());
        document.set(at::SHARED_MEMORY, self.shared_memory.and_then(|size| size.to_mib()));
        document.set(at::NODE_GROUPS, &self.node_groups);
        document.set(at::NODES, &self.nodes);
        self.write_scaling(&mut document);
        document.set(at::SPREAD, self.replica_spread);
        document.set(at::QUEUE, &self.queue);
        document.set(at::RESERVATION, &self.reservation);
        document.set(at::HOST_NETWORK, self.host_network);
        document.set(at::PRIVILEGED, self.privileged);
        document.set(at::LIVENESS_DELAY, seconds(self.liveness_initial_delay));
        document.set(at::LIVENESS_PROBE, self.liveness_port.map(|port| json!({ "port": port })));
        document.set(
            at::IP_ALLOWLIST,
            self.ip_allowlist.iter().map(ToString::to_string).collect::<Vec<_>>(),
        );
        document.set(
            at::LOAD_BALANCING,
            self.load_balancing.map(|method| json!({ method.as_str(): {} })),
        );
        document.set(at::INGRESS_ENABLED, self.ingress_enabled);
        document.set(at::INGRESS_TIMEOUT, seconds(self.ingress_timeout));
        document.set(at::VISIBILITY, self.visibility);
        document.set(at::LABELS, &self.labels);
        document
    }

    /// Only what differs from `current`, which was read from `live`, so that the rest keeps what has no attribute.
    pub fn changes_from(&self, current: &Self, live: &Document) -> Document {
        let mut changes = self.write(live.family).difference_from(&current.write(live.family));
        if !changes.at(at::PORTS).is_null() {
            changes.set(at::PORTS, self.ports(live.get(at::PORTS)));
        }
        if !changes.at(at::MOUNTS).is_null() {
            changes.set(at::MOUNTS, self.mounts(&live.get::<Vec<_>>(at::MOUNTS)));
        }
        if [at::MIN_REPLICAS, at::MAX_REPLICAS, at::AUTOSCALER]
            .iter()
            .any(|place| !changes.at(*place).is_null())
        {
            self.write_scaling(&mut changes);
        }
        changes
    }

    /// The first port is ours, and others stay.
    fn ports(&self, mut ports: Vec<Value>) -> Vec<Value> {
        if ports.is_empty() {
            ports.push(Value::Null);
        }
        if let Some(first) = ports.first_mut() {
            *entry(first, "container_port") = self.port.into();
            if self.app_protocol == AppProtocol::Grpc || first["app_protocol"] == "grpc" {
                *entry(first, "app_protocol") = self.app_protocol.as_str().into();
            }
        }
        ports
    }

    /// A mount that stays at its path keeps the options that have no attribute.
    fn mounts(&self, live: &[Value]) -> Vec<Value> {
        let write = |mount: &Mount| {
            let kept = live.iter().find(|it| it["mount_path"] == mount.mount_path);
            let mut json = kept.cloned().unwrap_or_default();
            let Mount { mount_path, from, path, read_only } = mount;
            let options = json!({ "read_only": read_only });
            merge(
                &mut json,
                json!({ "from": from, "path": path, "mount_path": mount_path, "mount_options": options }),
            );
            json
        };
        self.mounts.iter().map(write).collect()
    }

    fn envs(&self) -> Vec<Value> {
        let plain = self.env.iter().map(|(name, value)| json!({ "name": name, "value": value }));
        let secret = self.secret_env.iter().map(
            |(name, secret)| json!({ "name": name, "value_from": { "secret_name_ref": secret } }),
        );
        plain.chain(secret).collect()
    }

    /// The targets that are not in use get an explicit zero. Left out, one might stay on, or get a default.
    fn write_scaling(&self, document: &mut Document) {
        let scaling = self.autoscaling.as_ref();
        document.set(at::MIN_REPLICAS, scaling.map(|it| it.min).or(self.replicas));
        document.set(at::MAX_REPLICAS, scaling.map(|it| it.max).or(self.replicas));
        document.set(
            at::AUTOSCALER,
            json!({
                "scale_down": { "no_traffic_timeout": self.no_traffic_timeout.unwrap_or_default().as_secs() },
                "target_gpu_utilization_percentage": scaling.and_then(|it| it.gpu_utilization_percent).unwrap_or_default(),
                "target_throughput": {
                    "qpm": scaling.and_then(|it| it.queries_per_minute.clone()).unwrap_or_default(),
                    "paths": scaling.map(|it| it.paths.clone()).unwrap_or_default(),
                    "methods": scaling.map(|it| it.methods.clone()).unwrap_or_default(),
                },
            }),
        );
    }
}

fn read_scaling(document: &Document) -> (Option<u32>, Option<Duration>, Option<Autoscaling>) {
    let min: u32 = document.get(at::MIN_REPLICAS);
    let max = given(document.at(at::MAX_REPLICAS)).unwrap_or(min);
    let scaler = document.at(at::AUTOSCALER);
    let idle = seconds(&scaler["scale_down"]["no_traffic_timeout"]);
    let gpu_utilization_percent = given(&scaler["target_gpu_utilization_percentage"]);
    let queries_per_minute: Option<Decimal> = given(&scaler["target_throughput"]["qpm"]);
    if gpu_utilization_percent.is_none() && queries_per_minute.is_none() {
        // Lepton may stop an idle endpoint by lowering its minimum. That is as configured, and no drift.
        return (Some(if min == 0 && idle.is_some() { max } else { min }), idle, None);
    }
    let filter = |key: &str| {
        given(&scaler["target_throughput"][key])
            .filter(|_| queries_per_minute.is_some())
            .unwrap_or_default()
    };
    let (paths, methods) = (filter("paths"), filter("methods"));
    (
        None,
        idle,
        Some(Autoscaling { min, max, gpu_utilization_percent, queries_per_minute, paths, methods }),
    )
}

fn read_env(envs: &[Value]) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
    let (mut plain, mut secret) = (BTreeMap::new(), BTreeMap::new());
    for variable in envs {
        let name = given(&variable["name"]).unwrap_or_default();
        match given(&variable["value_from"]["secret_name_ref"]) {
            Some(reference) => secret.insert(name, reference),
            None => plain.insert(name, given(&variable["value"]).unwrap_or_default()),
        };
    }
    (plain, secret)
}

fn read_mount(mount: &Value) -> Mount {
    Mount {
        mount_path: given(&mount["mount_path"]).unwrap_or_default(),
        from: given(&mount["from"]).unwrap_or_default(),
        path: given(&mount["path"]),
        read_only: mount["mount_options"]["read_only"] == true,
    }
}
