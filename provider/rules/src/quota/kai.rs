use serde_json::{Map, Number, Value, json};

use super::{
    Object, ObjectKind, Pool, Preemption, Quota, amount,
    read::{declared, stated},
    validate::Refusals,
};
use crate::{Quantity, gpu::NVIDIA, json};

pub(super) const QUEUE: ObjectKind = ObjectKind::new("scheduling.run.ai/v2", "Queue", "queues");
const DEFAULT_PRIORITY: i32 = 100;
const UNLIMITED: i32 = -1;

/// KAI has no switch for preemption within a queue, but spares work that has run for less than the queue's
/// `preemptMinRuntime`. This is a century, as Go spells it.
const FOR_EVER: &str = "876000h0m0s";

/// KAI's field, the resource, and KAI's unit: devices, millicores and megabytes.
const RESOURCES: [(&str, &str, Quantity); 3] = [
    ("gpu", NVIDIA, Quantity::ONE),
    ("cpu", "cpu", Quantity::from_milli(1)),
    ("memory", "memory", Quantity::whole(1_000_000)),
];

pub(super) fn check(quota: &Quota, refuse: &mut Refusals) {
    for (at, resource, _) in quota.own_share().entries() {
        if !RESOURCES.iter().any(|(_, known, _)| *known == resource) {
            let detail = format!(
                "KAI has quotas only of gpu, cpu and memory, not of {resource}. Use gpu for AMD \
                 cards and MIG slices too; a slice Ng.Mgb counts as N."
            );
            refuse.add(at, detail);
        }
    }
    refuse.when(
        !quota.reserved.is_empty(),
        "reserved",
        "KAI lends whatever is idle. Use guaranteed, which it takes back on demand.",
    );
    refuse.when(
        quota.node_group.is_some(),
        "node_group",
        "A KAI queue applies to all the nodes of its scheduler. Set node_group on the functions.",
    );
    refuse.when(
        quota.reclaimable == Some(false),
        "reclaimable",
        "KAI can always take back what a queue uses beyond its guarantee. Raise guaranteed instead.",
    );
    refuse.when(
        quota.default,
        "default",
        "KAI has one default queue for all namespaces. Remove default, and have work name this quota: \
         require_quota on the project refuses GPU pods that do not. Kueue and Volcano have a default for each project.",
    );
}

/// Writes all nine numbers, because one that is left out is 0 and blocks every pod.
pub(super) fn queue(name: &str, quota: &Quota) -> Object {
    let weight = quota.weight.unwrap_or(Quantity::ONE).to_number(Quantity::ONE);
    let resources = RESOURCES.map(|(field, resource, unit)| {
        let number = |amount: Quantity| match amount {
            Quantity::MAX => UNLIMITED.into(),
            _ => amount.to_number(unit),
        };
        let limit = number(amount(&quota.limit, resource).unwrap_or(Quantity::MAX));
        let guarantee = number(quota.own_share().guarantee(resource));
        (field.to_owned(), json!({ "quota": guarantee, "limit": limit, "overQuotaWeight": weight }))
    });
    let resources = Map::from_iter(resources);
    let spec = json!({
        "parentQueue": quota.parent,
        "priority": quota.priority,
        "preemptMinRuntime": (quota.preemption == Some(Preemption::Never)).then_some(FOR_EVER),
        "resources": resources,
    });
    Object::new(QUEUE, name, spec)
}

pub(super) fn read(queue: &Value, prior: &Quota) -> Quota {
    let mut live = Pool::default();
    let mut weights = Vec::new();
    for (field, resource, unit) in RESOURCES {
        let figure = |name: &str, unit: Quantity, written: Option<Quantity>| {
            let pointer = format!("/spec/resources/{field}/{name}");
            let number = json::get::<Number>(queue, &pointer).unwrap_or_else(|| 0.into());
            // An amount with more digits than a float holds is unchanged if its float is.
            let unchanged = written.filter(|written| close(&written.to_number(unit), &number));
            unchanged.or_else(|| Quantity::from_number(&number, unit))
        };
        let limit = figure("limit", unit, amount(&prior.limit, resource));
        live.limit.extend(limit.map(|limit| (resource.to_owned(), limit)));
        let guarantee = figure("quota", unit, Some(prior.own_share().guarantee(resource)));
        live.guaranteed.insert(resource.to_owned(), guarantee.unwrap_or(Quantity::MAX));
        weights.push(figure("overQuotaWeight", Quantity::ONE, None).unwrap_or_default());
    }
    let parent = json::get(queue, "/spec/parentQueue").filter(|name: &String| !name.is_empty());
    let Pool { limit, guaranteed, .. } =
        declared(live, parent.is_some(), &prior.own_share(), |share, r| share.default_guarantee(r));
    // A hand-made queue may weigh each resource differently, and the GPU's is the one that its owner means.
    let weight = weights.first().copied();
    Quota {
        limit,
        guaranteed,
        parent,
        weight: stated(&prior.weight, weight, Quantity::ONE),
        priority: stated(&prior.priority, json::get(queue, "/spec/priority"), DEFAULT_PRIORITY),
        preemption: prior
            .preemption
            .map(|_| preemption(queue).unwrap_or(Preemption::LowerPriority)),
        ..prior.clone()
    }
}

/// The queue's policy, unless that is KAI's default.
pub(super) fn preemption(queue: &Value) -> Option<Preemption> {
    (queue["spec"]["preemptMinRuntime"] == FOR_EVER).then_some(Preemption::Never)
}

/// Equal but for the last bit, which a trip through JSON can change.
fn close(one: &Number, other: &Number) -> bool {
    one.as_f64().zip(other.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * f64::EPSILON)
}
