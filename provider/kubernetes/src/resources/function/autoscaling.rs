//! The HorizontalPodAutoscaler.

use gpufleet_plugin::{Attributes, Draft, Parsed, Problem, Result};
use gpufleet_rules::Quantity;
use serde_json::{Value, json};

use super::Function;
use crate::apply::{Drift, Live, MANAGER, Manifest};
use crate::client::{Api, Json, Kind};

#[derive(Clone, Attributes)]
pub struct Autoscaling {
    /// The fewest replicas.
    #[attribute(default = 1, range = 1..=100_000)]
    pub min: u32,
    /// The most replicas.
    #[attribute(range = 1..=100_000)]
    pub max: u32,
    /// The CPU use to aim for, as a percentage of `resources.cpu`.
    #[attribute(range = 1..=10_000)]
    pub target_cpu_percent: Option<u32>,
    /// The memory use to aim for, as a percentage of `resources.memory`.
    #[attribute(range = 1..=10_000)]
    pub target_memory_percent: Option<u32>,
    /// A metric of each pod to aim for, such as GPU use. The cluster must serve it by the custom metrics API.
    target_metric: Option<Metric>,
}

#[derive(Clone, Attributes)]
struct Metric {
    /// Its name, such as `DCGM_FI_DEV_GPU_UTIL`.
    #[attribute(non_empty)]
    name: String,
    /// The average over the pods to aim for.
    average_value: Parsed<Quantity>,
}

/// The replicas that must run. An autoscaler's wish is often ahead of the pods, or of what fits, which is no fault.
pub fn floor(replicas: Option<u32>, autoscaling: Option<&Autoscaling>) -> u32 {
    replicas.or(autoscaling.map(|scaling| scaling.min)).unwrap_or(1)
}

/// Why an autoscaler cannot act, in its controller's words.
pub fn fault(autoscaler: &Value) -> Option<String> {
    // `ScalingDisabled` only says that the count is zero, which shows as drift.
    let is_fault = |it: &&Value| it["status"] == "False" && it["reason"] != "ScalingDisabled";
    let conditions = ["AbleToScale", "ScalingActive"].map(|name| autoscaler.condition(name));
    let fault = conditions.into_iter().find(is_fault)?;
    let (reason, message) = (fault["reason"].text(), fault["message"].text());
    Some(format!("Its autoscaler cannot act ({reason}): {message}"))
}

impl Autoscaling {
    pub fn validate(scaling: &Draft<Self>) -> Result<()> {
        if let Some((min, max)) =
            scaling.known(Self::MIN).zip(scaling.known(Self::MAX)).filter(|(min, max)| min > max)
        {
            return Err(Problem::invalid(format!(
                "The maximum, {max}, is below the minimum, {min}. Raise it."
            ))
            .at(Self::MAX));
        }
        if scaling.is_null(Self::TARGET_CPU_PERCENT)
            && scaling.is_null(Self::TARGET_MEMORY_PERCENT)
            && scaling.is_null(Self::TARGET_METRIC)
        {
            let detail = "Autoscaling needs a target: set `target_cpu_percent`, \
                `target_memory_percent` or `target_metric`.";
            return Err(Problem::new("Missing attribute", detail));
        }
        Ok(())
    }

    pub fn of(autoscaler: &Value) -> Self {
        let (spec, metrics) = (&autoscaler["spec"], autoscaler["spec"]["metrics"].items());
        let percent = |name: &str| {
            metrics.iter().find(|metric| metric["resource"]["name"] == name)?["resource"]["target"]
                ["averageUtilization"]
                .integer()
        };
        let of_pods = |metric: &Value| {
            let (name, target) = (&metric["pods"]["metric"]["name"], &metric["pods"]["target"]);
            Some(Metric {
                name: name.string()?,
                average_value: Parsed(target["averageValue"].quantity()?),
            })
        };
        Self {
            min: spec["minReplicas"].integer().unwrap_or(1),
            max: spec["maxReplicas"].integer().unwrap_or(1),
            target_cpu_percent: percent("cpu"),
            target_memory_percent: percent("memory"),
            target_metric: metrics.iter().find_map(of_pods),
        }
    }

    pub fn metrics(&self) -> Vec<Value> {
        let of_resource = |name: &str, percent: Option<u32>| {
            let target = json!({ "type": "Utilization", "averageUtilization": percent? });
            Some(json!({ "type": "Resource", "resource": { "name": name, "target": target } }))
        };
        let of_pods = self.target_metric.as_ref().map(|Metric { name, average_value }| {
            let target = json!({ "type": "AverageValue", "averageValue": **average_value });
            json!({ "type": "Pods", "pods": { "metric": { "name": name }, "target": target } })
        });
        let all = [
            of_resource("cpu", self.target_cpu_percent),
            of_resource("memory", self.target_memory_percent),
            of_pods,
        ];
        all.into_iter().flatten().collect()
    }
}

impl Function {
    pub(super) fn autoscaler(&self) -> Option<Manifest> {
        let scaling = self.autoscaling.as_ref()?;
        let kind = self.workload_kind().api_kind();
        let spec = json!({
            "scaleTargetRef": { "apiVersion": kind.api_version, "kind": kind.name, "name": self.name },
            "minReplicas": scaling.min,
            "maxReplicas": scaling.max,
            "metrics": scaling.metrics(),
        });
        Some(Manifest::new(self.key(&Kind::AUTOSCALER), json!({ "spec": spec })))
    }

    /// What becomes of a `live` count that `replicas` does not set.
    pub(super) fn scaled_count(&self, live: u32) -> u32 {
        self.autoscaling.as_ref().map_or(live, |scaling| live.max(scaling.min))
    }

    /// An autoscaler takes zero replicas to mean that it is switched off.
    pub(super) fn noting_idle_autoscaler(mut self) -> Self {
        if self.autoscaling.is_some() && self.status.progress.desired == 0 {
            let change = "has no replicas, and its autoscaler does not start it from there";
            let drift = Drift::of(&self.workload_key(), change);
            self.common.drift.get_or_insert_default().push(drift);
        }
        self
    }

    /// A new workload has one replica until its autoscaler first acts, and none acts at zero. The count is set by
    /// a patch, so that later applies do not own it.
    pub(super) async fn scale_to_minimum(&self, live: &mut Live, api: Api<'_>) -> Result<()> {
        let desired = self.workload_kind().progress(live.main()).desired;
        if let Some(scaling) = self.autoscaling.as_ref().filter(|scaling| desired < scaling.min) {
            let (key, patch) =
                (self.workload_key(), json!({ "spec": { "replicas": scaling.min } }));
            live.put(&key, api.patch(&key, MANAGER, &patch).await?);
        }
        Ok(())
    }

    pub(super) fn observe_autoscaler(&mut self, live: &Live) {
        if let Some(autoscaler) =
            live.get(&self.key(&Kind::AUTOSCALER)).filter(|_| self.autoscaling.is_some())
        {
            self.autoscaling = Some(Autoscaling::of(autoscaler));
        }
    }
}
