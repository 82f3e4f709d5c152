use serde_json::{Value, json};

use super::{
    Kind, Object, ObjectKind, Pool, Quota, Share, amount,
    model::by_resource,
    read::{declared, stated},
    validate::Refusals,
};
use crate::{Amounts, Quantity, json};

/// The node label by which Volcano knows a node group. Its members need it, with the group's name.
pub const NODE_GROUP_LABEL: &str = "volcano.sh/nodegroup-name";

/// Names the queue of a pod, or on a namespace that of the pods which name none.
pub const QUEUE_ANNOTATION: &str = "scheduling.volcano.sh/queue-name";

pub(super) const QUEUE: ObjectKind =
    ObjectKind::new("scheduling.volcano.sh/v1beta1", "Queue", "queues");
const GROUPS: &str = "/affinity/nodeGroupAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const ROOT: &str = "root";

pub(super) fn check(quota: &Quota, refuse: &mut Refusals) {
    refuse.when(
        quota.weight.is_some_and(|weight| !matches!(weight.to_whole(), Some(1..=65535))),
        "weight",
        "Volcano's weights are whole numbers from 1 to 65535. Scale the weights of all siblings.",
    );
    refuse.when(
        quota.priority.is_some_and(|priority| priority < 0),
        "priority",
        "Volcano's priorities start at 0. Use 0, and raise those of the other quotas.",
    );
    let share = quota.own_share();
    for resource in ["cpu", "memory"] {
        if amount(&quota.limit, resource) == Some(Quantity::ZERO) {
            refuse.add(
                share.attribute("limit", resource),
                format!("Volcano takes a {resource} limit of 0 as no limit. Use a small amount."),
            );
        }
    }
}

/// The webhook wants `deserved` to cover what is reserved, and a parent's to cover its children's.
/// A queue needs no other figure to admit work.
fn default_deserved(kind: Kind) -> impl Fn(&Share, &str) -> Quantity {
    move |share, resource| {
        let limit =
            amount(share.limit, resource).filter(|_| kind == Kind::Parent && !share.has_parent);
        limit.or_else(|| amount(share.reserved, resource)).unwrap_or_default()
    }
}

impl Quota {
    /// What Volcano holds as `deserved`, by resource.
    pub(crate) fn deserved(&self) -> Amounts {
        let share = self.own_share();
        let figures = share.resources().into_iter().filter_map(|resource| {
            let derived = default_deserved(self.kind)(&share, resource);
            let needed = !derived.is_zero() || amount(&self.reserved, resource).is_some();
            let figure = amount(&self.guaranteed, resource).or(needed.then_some(derived))?;
            Some((resource.to_owned(), figure))
        });
        figures.collect()
    }
}

pub(super) fn queue(name: &str, quota: &Quota) -> Object {
    let groups = quota.node_group.as_ref().map(|group| [group]);
    let spec = json!({
        "capability": by_resource(&quota.limit),
        "deserved": quota.deserved(),
        "guarantee": { "resource": by_resource(&quota.reserved) },
        "parent": quota.parent,
        "weight": quota.weight.and_then(Quantity::to_whole),
        "priority": quota.priority,
        "reclaimable": quota.reclaimable,
        "affinity": {
            "nodeGroupAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": groups },
        },
    });
    let mut queue = Object::new(QUEUE, name, spec);
    // The webhook patches its defaults into `spec`, and fails on a Queue that has none.
    if queue.spec == json!({}) {
        queue.spec = json!({ "weight": 1 });
    }
    queue
}

pub(super) fn read(queue: &Value, prior: &Quota) -> Quota {
    let spec = &queue["spec"];
    let mut live = Pool {
        limit: json::map(spec, "/capability"),
        guaranteed: json::map(spec, "/deserved"),
        reserved: json::map(spec, "/guarantee/resource"),
        ..Pool::default()
    };
    live.limit.retain(|name, limit| !(limit.is_zero() && ["cpu", "memory"].contains(&&**name)));
    for resource in live.limit.keys().filter(|name| amount(&prior.guaranteed, name).is_none()) {
        live.guaranteed.entry(resource.clone()).or_default();
    }
    // The scheduler raises `deserved` to the guarantee, which webhooks before 1.13 let it be below.
    for (resource, reserved) in &live.reserved {
        let deserved = live.guaranteed.entry(resource.clone()).or_default();
        *deserved = (*deserved).max(*reserved);
    }
    // The controller writes `root` for no parent.
    let parent = json::get::<String>(spec, "/parent").filter(|parent| parent != ROOT);
    let parent = parent.or_else(|| prior.parent.clone().filter(|parent| parent == ROOT));
    let Pool { limit, guaranteed, reserved, .. } =
        declared(live, parent.is_some(), &prior.own_share(), default_deserved(prior.kind));
    Quota {
        limit,
        guaranteed,
        reserved,
        parent,
        node_group: json::list(spec, GROUPS).into_iter().next(),
        weight: stated(&prior.weight, json::get(spec, "/weight"), Quantity::ONE),
        priority: stated(&prior.priority, json::get(spec, "/priority"), 0),
        reclaimable: stated(&prior.reclaimable, json::get(spec, "/reclaimable"), true),
        ..prior.clone()
    }
}

pub(super) fn caveat(queue: &Value) -> Option<String> {
    let groups: Vec<String> = json::list(&queue["spec"], GROUPS);
    (groups.len() > 1).then(|| {
        format!(
            "It applies to the node groups {}, and node_group shows only the first.",
            groups.join(", ")
        )
    })
}
