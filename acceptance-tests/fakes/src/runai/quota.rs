//! The `resources` of projects and departments: what is refused, and what comes back.

use serde_json::{Value, json};

use super::call::{Outcome, invalid, items, only, text};
use super::tenant::{Generation, Settings, Tenant, in_cluster, merge};

const KINDS: [&str; 3] = ["gpu", "cpu", "memory"];
const DEFAULT_RANK: &str = "MediumLow";
const RANKS: [&str; 9] = [
    "Highest",
    "VeryHigh",
    "High",
    "MediumHigh",
    "Medium",
    DEFAULT_RANK,
    "Low",
    "VeryLow",
    "Lowest",
];
const UNLIMITED: f64 = -1.0;

impl Tenant {
    /// One entry for every pool of the cluster, in no order.
    pub(super) fn store_quota(&self, cluster_id: &str, sent: &Value) -> Outcome<Value> {
        let sent =
            sent.as_array().ok_or_else(|| invalid("required field 'resources' is zero value."))?;
        let mut pools: Vec<_> = in_cluster(&self.node_pools, cluster_id).collect();
        let mut entries = Vec::new();
        for entry in sent {
            let is_named = |pool: &&Value| match &entry["nodePool"] {
                Value::Null => sent.len() == 1 && pool["isDefault"] == true,
                named => pool["id"] == named["id"],
            };
            let position = pools.iter().position(is_named).ok_or_else(|| {
                invalid(format!("node pool with id {} not found", text(&entry["nodePool"]["id"])))
            })?;
            self.check_entry(entry)?;
            entries.push(stored(
                entry,
                pools.swap_remove(position),
                self.generation,
                &self.settings,
            ));
        }
        for pool in pools {
            let mut entry = unassigned(pool, 0.0, self.generation, &self.settings);
            for kind in KINDS {
                let limits = sent.iter().filter_map(|entry| entry[kind]["limit"].as_f64());
                let highest = limits.fold(UNLIMITED, f64::max);
                if entry[kind].is_object() && highest != UNLIMITED {
                    entry[kind]["limit"] = highest.into();
                }
            }
            entries.push(entry);
        }
        fastrand::shuffle(&mut entries);
        Ok(entries.into())
    }

    fn check_entry(&self, entry: &Value) -> Outcome<()> {
        let rank_key = rank_key(self.generation);
        only(entry, &format!("nodePool gpu cpu memory {rank_key}"))?;
        only(&entry["nodePool"], "id name")?;
        if entry["gpu"]["deserved"].is_null() {
            return Err(invalid("quota is enabled on nodepool. GPU deserved is required"));
        }
        if entry["memory"].is_object()
            && !matches!(text(&entry["memory"]["units"]), "Mib" | "MB" | "GB")
        {
            return Err(invalid("required field 'units' is zero value."));
        }
        if let Some(rank) = entry[rank_key].as_str().filter(|rank| !RANKS.contains(rank)) {
            return Err(invalid(format!("unknown rank {rank}")));
        }
        KINDS.into_iter().try_for_each(|kind| self.check_amounts(kind, &entry[kind]))
    }

    fn check_amounts(&self, kind: &str, block: &Value) -> Outcome<()> {
        let units = if kind == "memory" { "units" } else { "" };
        only(block, &format!("deserved limit overQuotaWeight {units}"))?;
        let [deserved, limit, weight] =
            ["deserved", "limit", "overQuotaWeight"].map(|key| block[key].as_f64());
        if kind != "gpu" && !self.settings.cpu_quota {
            let refusal = "CPU memory feature is off and cpu/memory deserved resources is assigned";
            return deserved
                .filter(|it| *it != UNLIMITED)
                .map_or(Ok(()), |_| Err(invalid(refusal)));
        }
        if let (Some(deserved), Some(weight), false) =
            (deserved, weight, self.settings.adjustable_weights)
            && weight != deserved
            && weight != derived_weight(deserved)
        {
            return Err(invalid(
                "over quota feature is off. OverQuotaWeight should be deserved or empty",
            ));
        }
        if limit.is_some_and(|limit| limit != UNLIMITED && deserved.is_none_or(|it| it > limit)) {
            return Err(invalid("resources invalid: deserved is more than the limit"));
        }
        Ok(())
    }

    /// With the tenant's guard on, a department must cover its projects on every pool.
    pub(super) fn check_subscription(
        &self,
        department: &Value,
        projects: &[&Value],
    ) -> Outcome<()> {
        let over = items(&department["resources"]).find(|entry| {
            let pool = text(&entry["nodePool"]["name"]);
            let (own, theirs) = (
                deserved_gpus(department, pool),
                projects.iter().map(|it| deserved_gpus(it, pool)),
            );
            own != UNLIMITED && theirs.sum::<f64>() > own
        });
        match over.filter(|_| self.settings.limit_over_subscription) {
            Some(entry) => Err(invalid(format!(
                "the projects' quota exceeds the department's in node pool {}",
                text(&entry["nodePool"]["name"])
            ))),
            None => Ok(()),
        }
    }
}

pub fn deserved_gpus(unit: &Value, pool: &str) -> f64 {
    let entry = items(&unit["resources"]).find(|entry| entry["nodePool"]["name"] == pool);
    entry.and_then(|entry| entry["gpu"]["deserved"].as_f64()).unwrap_or_default()
}

/// The entry that the server makes for a pool that nobody gave quota on.
pub fn unassigned(
    pool: &Value,
    deserved: f64,
    generation: Generation,
    settings: &Settings,
) -> Value {
    let weight = if deserved == UNLIMITED { UNLIMITED } else { 2.0 };
    let entry = json!({
        "gpu": { "deserved": deserved, "limit": UNLIMITED, "overQuotaWeight": weight },
        "cpu": {}, "memory": { "units": "Mib" },
    });
    stored(&entry, pool, generation, settings)
}

fn stored(sent: &Value, pool: &Value, generation: Generation, settings: &Settings) -> Value {
    let rank_key = rank_key(generation);
    let mut entry = json!({
        "nodePool": { "id": pool["id"], "name": pool["name"] },
        "gpu": { "limit": null },
        rank_key: sent[rank_key].as_str().unwrap_or(DEFAULT_RANK),
    });
    // A wrong name is stored unchecked.
    merge(&mut entry["nodePool"], &sent["nodePool"]);
    merge(&mut entry["gpu"], &sent["gpu"]);
    if !settings.adjustable_weights {
        entry["gpu"]["overQuotaWeight"] =
            sent["gpu"]["deserved"].as_f64().map(derived_weight).into();
    }
    for kind in
        ["cpu", "memory"].into_iter().filter(|kind| settings.cpu_quota && sent[kind].is_object())
    {
        entry[kind] = json!({ "deserved": UNLIMITED, "limit": UNLIMITED });
        merge(&mut entry[kind], &sent[kind]);
    }
    entry
}

fn derived_weight(deserved: f64) -> f64 {
    if deserved == 0.0 { 0.01 } else { deserved }
}

fn rank_key(generation: Generation) -> &'static str {
    generation.pick("priority", "rank")
}
