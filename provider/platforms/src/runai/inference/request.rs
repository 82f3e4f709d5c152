//! A spec as a create, and as an update.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::Parsed;
use gpufleet_rules::Quantity;
use serde_json::{Map, Value, json};

use super::nested::Autoscaling;
use super::spec::Spec;
use crate::json::{difference, merge, without_nulls};

/// What a PATCH does not take.
const FIXED: [&str; 4] = ["servingPort", "storage", "labels", "annotations"];

pub(super) const NAMED_LISTS: [&str; 2] = ["environmentVariables", "imagePullSecrets"];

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

    /// The `spec` of an update from `live`. A key that is sent replaces the whole stored value, so it carries what
    /// has no attribute as `kept` has it. `write_only` names the variables that were sent before, and that `prior` lacks.
    pub fn to_patch(
        &self,
        prior: &Self,
        write_only: &BTreeSet<String>,
        live: &Value,
        kept: &Value,
    ) -> Map<String, Value> {
        let (before, desired) = (prior.to_api(), self.to_api());
        let restored = fields(live).chain(fields(kept)).filter(|(key, _)| live[key] != kept[key]);
        let mut patch: Map<_, _> = restored
            .map(|(key, value)| {
                let value = kept.get(&key).cloned().unwrap_or_else(|| emptied(&value));
                (key, value)
            })
            .chain(fields(&desired).filter(|(key, _)| !FIXED.contains(&key.as_str())))
            .collect();
        let is_declared = |key: &str| before.get(key).or(desired.get(key)).is_some();

        for (key, unlisted) in NAMED_LISTS.into_iter().zip([write_only, &BTreeSet::new()]) {
            let ours: BTreeSet<_> = items(&before[key])
                .chain(items(&desired[key]))
                .map(name)
                .chain(unlisted.iter().map(String::as_str))
                .collect();
            if !ours.is_empty() {
                let theirs = items(&kept[key]).filter(|item| !ours.contains(name(item))).cloned();
                let ours = items(&desired[key]).map(|item| described(item, &kept[key]));
                patch.insert(key.to_owned(), theirs.chain(ours).collect());
            }
        }
        for key in ["compute", "autoscaling", "servingConfiguration", "probes"] {
            if !is_declared(key) {
                continue;
            }
            // All GPU fields are ours. 3.0 returns a second name for a fraction, and refuses a stale one.
            let theirs = fields(&kept[key]).filter(|(field, _)| !field.starts_with("gpu"));
            let mut object = match key {
                "autoscaling" => theirs.filter_map(|it| adapted(it, kept, &desired)).collect(),
                _ => Value::Object(theirs.collect()),
            };
            let [before, desired] =
                [&before, &desired].map(|it| Value::from_iter(fields(&it[key])));
            difference(&before, &desired).into_iter().for_each(|it| merge(&mut object, it));
            merge(&mut object, desired);
            if object["metric"].is_null() {
                merge(&mut object, json!({ "metricThresholdPercentage": null }));
            }
            patch.insert(key.to_owned(), object);
        }
        if is_declared("nodePools") {
            patch.entry("nodePools").or_insert(json!([]));
        }
        patch
    }
}

/// What unsets a value, since null would keep it.
fn emptied(value: &Value) -> Value {
    match value {
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        _ => false.into(),
    }
}

/// An item of ours, with the description that it has in `list`.
fn described(item: &Value, list: &Value) -> Value {
    let mut item = item.clone();
    let stored = items(list).find(|stored| name(stored) == name(&item));
    merge(&mut item, json!({ "description": stored.map(|it| &it["description"]) }));
    item
}

/// A stored field of `autoscaling`, made valid beside the `desired` spec. `None` if it cannot be.
fn adapted(
    (field, value): (String, Value),
    kept: &Value,
    desired: &Value,
) -> Option<(String, Value)> {
    let (theirs, ours) = (&kept["autoscaling"], &desired["autoscaling"]);
    let least = |scaling: &Value| scaling["minReplicas"].as_u64().unwrap_or(1).max(1);
    let stays_up = !matches!(theirs["metric"].as_str(), Some("throughput" | "concurrency"));
    let loses_metric = ours["metric"].is_null() && stays_up && ours["minReplicas"] == 0;
    let value = match field.as_str() {
        "initialReplicas" | "activationReplicas" => {
            // A count that equals the minimum is Run:ai's default, and follows the minimum.
            let count = value.as_u64().filter(|it| *it != least(theirs) || *it == least(ours))?;
            let floor = if field == "activationReplicas" { least(ours) } else { 0 };
            count.min(ours["maxReplicas"].as_u64()?).max(floor).into()
        }
        "scaleToZeroRetentionSeconds" if ours["minReplicas"] != 0 => return None,
        "metric" | "metricThreshold" | "metricThresholdPercentage" if loses_metric => return None,
        // The older place of `initialization_timeout`, which must not contradict it.
        "initializationTimeoutSeconds" if !desired["servingConfiguration"][&field].is_null() => {
            return None;
        }
        _ => value,
    };
    Some((field, value))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(autoscaling: Value) -> Spec {
        Spec::from_api(&json!({ "image": "a", "autoscaling": autoscaling }))
    }

    #[test]
    fn scaling_fields_with_no_attribute_stay_as_far_as_they_are_valid() {
        let range = |min: u32, max: u32| json!({ "minReplicas": min, "maxReplicas": max });
        let latency =
            json!({ "metric": "latency", "metricThreshold": 9, "metricThresholdPercentage": 50 });
        let counts = |count: u32| json!({ "initialReplicas": count, "activationReplicas": count });
        for (theirs, (min, max), expected) in [
            (counts(3), (2, 6), counts(3)),
            (counts(3), (1, 2), counts(2)),
            (counts(3), (4, 4), json!({ "initialReplicas": 3, "activationReplicas": 4 })),
            (counts(2), (1, 4), json!({})),
            (latency.clone(), (1, 1), latency.clone()),
            (latency, (0, 1), json!({})),
            (
                json!({ "scaleToZeroRetentionSeconds": 5, "novel": 1 }),
                (1, 1),
                json!({ "novel": 1 }),
            ),
        ] {
            let mut live = json!({ "autoscaling": range(2, 4) });
            merge(&mut live, json!({ "autoscaling": theirs }));
            let patch =
                spec(range(min, max)).to_patch(&spec(range(2, 4)), &BTreeSet::new(), &live, &live);
            let mut all = range(min, max);
            merge(&mut all, expected);
            assert_eq!(patch["autoscaling"], all, "{live}");
        }
    }
}
