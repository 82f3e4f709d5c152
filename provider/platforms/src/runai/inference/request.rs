//! A spec as a create, and as an update.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::Parsed;
use gpufleet_rules::Quantity;
use serde_json::{Map, Value, json};

use super::parts::Autoscaling;
use super::spec::Spec;
use crate::json::without_nulls;

/// What a PATCH does not take.
const FIXED: [&str; 4] = ["servingPort", "storage", "labels", "annotations"];

impl Spec {
    /// The `spec` of a create.
    pub fn to_api(&self) -> Value {
        let (port, scaling) =
            (&self.serving_port, self.autoscaling.clone().unwrap_or_else(Autoscaling::single));
        let has_timeouts = self.initialization_timeout.or(self.request_timeout).is_some();
        let claims = self.volumes.iter().map(|(name, volume)| {
            json!({
                "name": name,
                "existingPvc": true,
                "claimName": volume.claim,
                "path": volume.mount_path,
                "readOnly": volume.read_only,
            })
        });
        without_nulls(json!({
            "image": self.image,
            "imagePullPolicy": self.image_pull_policy.map(|policy| policy.as_str()),
            "imagePullSecrets": list(self.image_pull_secrets.iter().map(|name| json!({ "name": name }))),
            "command": self.command,
            "args": self.args,
            "workingDir": self.working_dir,
            "environmentVariables": list(self.variables()),
            "compute": self.compute(),
            "autoscaling": {
                "minReplicas": scaling.min_replicas,
                "maxReplicas": scaling.max_replicas,
                "metric": scaling.metric,
                "metricThreshold": scaling.metric_threshold,
                "concurrencyHardLimit": scaling.concurrency_hard_limit,
                "scaleDownDelaySeconds": seconds(scaling.scale_down_delay),
                "scaleToZeroRetentionSeconds": seconds(scaling.scale_to_zero_retention),
            },
            "servingPort": {
                "container": port.container,
                "protocol": port.protocol.as_str(),
                "authorizationType": port.authorization_type.as_str(),
                "authorizedUsers": list(port.authorized_users.iter().cloned()),
                "authorizedGroups": list(port.authorized_groups.iter().cloned()),
                "clusterLocalAccessOnly": port.cluster_local_access_only,
            },
            "servingConfiguration": has_timeouts.then(|| json!({
                "initializationTimeoutSeconds": seconds(self.initialization_timeout),
                "requestTimeoutSeconds": seconds(self.request_timeout),
            })),
            "probes": self.readiness.as_ref().map(|probe| json!({ "readiness": {
                "periodSeconds": seconds(probe.period),
                "handler": { "httpGet": { "path": probe.path, "port": probe.port.unwrap_or(port.container) } },
            } })),
            "nodePools": list(self.node_pools.iter().cloned()),
            "priorityClass": self.priority_class,
            "preemptibility": if self.preemptible { "preemptible" } else { "non-preemptible" },
            "storage": list(claims).map(|claims| json!({ "pvc": claims })),
            "labels": list(pairs(&self.labels)),
            "annotations": list(pairs(&self.annotations)),
        }))
    }

    fn variables(&self) -> impl Iterator<Item = Value> {
        let sensitive = self.sensitive_env.iter().chain(&self.sensitive_env_wo);
        let from_secrets = self.secret_env.iter().map(
            |(name, it)| json!({ "name": name, "secret": { "name": it.secret, "key": it.key } }),
        );
        pairs(&self.env)
            .chain(sensitive.map(|(name, value)| json!({ "name": name, "value": value })))
            .chain(from_secrets)
    }

    /// With 2.24's names for a fraction, which 3.0 takes too.
    fn compute(&self) -> Value {
        let (gpu, resources) =
            (self.gpu.clone().unwrap_or_default(), self.resources.clone().unwrap_or_default());
        let cores = |amount: Option<Parsed<Quantity>>| amount.map(|it| it.to_number(Quantity::ONE));
        let bytes = |amount: Option<Parsed<Quantity>>| amount.map(|it| it.to_string());
        json!({
            "gpuDevicesRequest": gpu.count,
            "gpuRequestType": gpu.fraction.as_ref().map(|_| "portion").or(gpu.memory.map(|_| "memory")),
            "gpuPortionRequest": gpu.fraction,
            "gpuPortionLimit": gpu.fraction_limit,
            "gpuMemoryRequest": bytes(gpu.memory),
            "gpuMemoryLimit": bytes(gpu.memory_limit),
            "cpuCoreRequest": cores(resources.cpu),
            "cpuCoreLimit": cores(resources.cpu_limit),
            "cpuMemoryRequest": bytes(resources.memory),
            "cpuMemoryLimit": bytes(resources.memory_limit),
            "largeShmRequest": self.large_shared_memory,
        })
    }

    /// The `spec` of an update. A key that is sent replaces the whole stored value, so it carries what a policy or
    /// a person added to `live`. `write_only` names the variables that were sent before, and that `prior` lacks.
    pub fn to_patch(
        &self,
        prior: &Self,
        write_only: &BTreeSet<String>,
        live: &Value,
    ) -> Map<String, Value> {
        let (before, desired) = (prior.to_api(), self.to_api());
        let mut patch = fields(&desired)
            .filter(|(key, _)| !FIXED.contains(&key.as_str()))
            .collect::<Map<_, _>>();
        let is_declared = |key: &str| before.get(key).or(desired.get(key)).is_some();

        for (key, unlisted) in
            [("environmentVariables", write_only), ("imagePullSecrets", &BTreeSet::new())]
        {
            let ours: BTreeSet<_> = items(&before[key])
                .chain(items(&desired[key]))
                .map(name)
                .chain(unlisted.iter().map(String::as_str))
                .collect();
            if !ours.is_empty() {
                let theirs = items(&live[key]).filter(|item| !ours.contains(name(item)));
                patch.insert(key.to_owned(), theirs.chain(items(&desired[key])).cloned().collect());
            }
        }
        for key in
            ["compute", "servingConfiguration", "probes"].into_iter().filter(|key| is_declared(key))
        {
            // All GPU fields are ours. 3.0 returns a second name for a fraction, and refuses a stale one.
            let theirs = fields(&live[key])
                .filter(|(field, _)| !field.starts_with("gpu") && before[key].get(field).is_none());
            patch.insert(key.to_owned(), theirs.chain(fields(&desired[key])).collect());
        }
        let scaling = fields(&live["autoscaling"]).filter(|(field, _)| {
            before["autoscaling"].get(field).is_none() && suits(field, &desired["autoscaling"])
        });
        patch.insert(
            "autoscaling".to_owned(),
            scaling.chain(fields(&desired["autoscaling"])).collect(),
        );
        patch
    }
}

/// Whether a field of `autoscaling` that someone else set is valid beside `ours`. A count of replicas may not be.
fn suits(field: &str, ours: &Value) -> bool {
    match field {
        "concurrencyHardLimit" | "scaleDownDelaySeconds" => true,
        "scaleToZeroRetentionSeconds" => ours["minReplicas"] == 0,
        "metricThresholdPercentage" => !ours["metric"].is_null(),
        _ => false,
    }
}

fn seconds(duration: Option<Duration>) -> Option<u64> {
    duration.map(|it| it.as_secs())
}

/// An empty list is not sent, so that a policy's default can take its place.
fn list(items: impl Iterator<Item: Into<Value>>) -> Option<Vec<Value>> {
    Some(items.map(Into::into).collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

fn pairs(map: &BTreeMap<String, String>) -> impl Iterator<Item = Value> {
    map.iter().map(|(name, value)| json!({ "name": name, "value": value }))
}

fn fields(object: &Value) -> impl Iterator<Item = (String, Value)> {
    object.as_object().cloned().into_iter().flatten()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}
