use serde_json::{Value, json};

use super::{Kind, Object, ObjectKind, Quota, read::spelled_like, validate::Refusals};
use crate::{Amounts, Quantity, json};

pub(super) const RESOURCE_QUOTA: ObjectKind =
    ObjectKind::new("v1", "ResourceQuota", "resourcequotas");

pub(super) fn check(quota: &Quota, refuse: &mut Refusals) {
    refuse.when(
        quota.project.is_none(),
        "project",
        "A ResourceQuota is in a namespace. Set project.",
    );
    for (name, set, able) in [
        ("guaranteed", !quota.guaranteed.is_empty(), "Volcano, KAI or Kueue"),
        ("reserved", !quota.reserved.is_empty(), "Volcano or Kueue"),
        ("node_group", quota.node_group.is_some(), "Volcano or Kueue"),
        ("kind", quota.kind == Kind::Parent, "Volcano, KAI or Kueue"),
        ("parent", quota.parent.is_some(), "Volcano, KAI or Kueue"),
        ("weight", quota.weight.is_some(), "Volcano, KAI or Kueue"),
        ("priority", quota.priority.is_some(), "Volcano or KAI"),
        ("reclaimable", quota.reclaimable.is_some(), "Volcano"),
        ("preemption", quota.preemption.is_some(), "Volcano, KAI or Kueue"),
    ] {
        let detail = format!(
            "A ResourceQuota is only a ceiling on one namespace. Remove {name} and use limit alone, \
             or install {able}."
        );
        refuse.when(set, name, &detail);
    }
}

pub(super) fn resource_quota(name: &str, quota: &Quota) -> Object {
    // Kubernetes accepts other keys for devices, but enforces only these.
    let hard = ceilings(quota).into_iter().map(|(resource, limit)| match resource.as_str() {
        "pods" => (resource, limit),
        _ => (format!("requests.{resource}"), limit),
    });
    let object = Object::new(RESOURCE_QUOTA, name, json!({ "hard": hard.collect::<Amounts>() }));
    Object { namespace: quota.project.clone(), ..object }
}

/// A ResourceQuota counts whole devices, where KAI's limit may be a fraction.
fn ceilings(quota: &Quota) -> Amounts {
    let limits = quota.resources().into_iter().filter_map(|resource| {
        let step = if resource.contains('/') { Quantity::ONE } else { Quantity::ZERO };
        Some((resource.to_owned(), quota.total_limit(resource)?.round_up_to(step)))
    });
    limits.collect()
}

/// The entries of `hard` or `used` that are about requests, by resource.
pub(super) fn requests(resource_quota: &Value, pointer: &str) -> Amounts {
    let mut found = Amounts::new();
    for (key, amount) in json::map::<Quantity>(resource_quota, pointer) {
        if let Some(resource) = requested_resource(&key) {
            let least = found.entry(resource.to_owned()).or_insert(amount);
            *least = amount.min(*least);
        }
    }
    found
}

fn requested_resource(key: &str) -> Option<&str> {
    let bare = ["cpu", "memory", "ephemeral-storage", "pods"].contains(&key)
        || key.starts_with("hugepages-");
    key.strip_prefix("requests.").filter(|name| *name != "storage").or(bare.then_some(key))
}

pub(super) fn read(resource_quota: &Value, prior: &Quota) -> Quota {
    Quota {
        limit: spelled_like(&prior.limit, requests(resource_quota, "/spec/hard")),
        project: json::get(resource_quota, "/metadata/namespace"),
        ..prior.clone()
    }
}

pub(super) fn caveat(resource_quota: &Value) -> Option<String> {
    let pointers = ["/spec/scopes", "/spec/scopeSelector/matchExpressions"];
    let is_scoped = pointers.iter().any(|at| json::items(resource_quota, at).next().is_some());
    is_scoped.then(|| "It has scopes, so its limits count only some pods.".to_owned())
}

impl Quota {
    /// The keys of a ResourceQuota's `hard` that must go for it to mean this quota. Kubernetes takes `cpu`
    /// for `requests.cpu` and enforces both, so writing the one does not change the other.
    pub fn superseded_keys(&self, resource_quota: &Value) -> Vec<String> {
        let hard = json::map::<Value>(resource_quota, "/spec/hard");
        let is_alias = |key: &&String| *key != "pods" && requested_resource(key) == Some(key);
        let is_superseded = |key: &&String| {
            self.total_limit(key).is_none() || hard.contains_key(&format!("requests.{key}"))
        };
        hard.keys().filter(is_alias).filter(is_superseded).cloned().collect()
    }
}
