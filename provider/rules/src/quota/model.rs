use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::LocalQueue;
use crate::{Amounts, Attribute, Quantity, gpu::NVIDIA, names::named_choice};

/// The annotation of a quota's main object that has its attributes as they were declared, for import: the objects
/// cannot show them all, nor tell a default from a value.
pub const DECLARED_ANNOTATION: &str = "gpufleet/declared";

/// A quota as it is configured. An empty map is an unset one, and keys are as the user wrote them.
///
/// Clusters hold it as JSON: add only fields with defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    /// The ceiling. A missing key means none.
    pub limit: Amounts,
    /// Lent while idle, and taken back on demand. Where a scheduler needs a figure, a missing key
    /// means the limit, except for a device under a `parent`, of which nothing is then guaranteed.
    pub guaranteed: Amounts,
    /// Never lent.
    pub reserved: Amounts,
    /// Where the amounts above apply.
    pub node_group: Option<String>,
    /// Amounts by place, in order of preference, instead of all the above.
    pub pools: Vec<Pool>,
    /// Whether it takes work or has children.
    pub kind: Kind,
    /// The quota above it.
    pub parent: Option<String>,
    /// The namespace that uses it.
    pub project: Option<String>,
    /// Under Kueue its LocalQueues, in place of the one of its own name in `project`.
    pub local_queues: BTreeSet<LocalQueue>,
    /// Its share of what is idle, relative to its siblings.
    pub weight: Option<Quantity>,
    /// Higher is served first.
    pub priority: Option<i32>,
    /// Whether others may take back what it uses beyond its share.
    pub reclaimable: Option<bool>,
    /// Whether to write a ResourceQuota as well, for pods that bypass the queue.
    pub cap_namespace: bool,
    /// Whether it takes the work of its project that names no queue.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub default: bool,
    /// Whether its work may evict its own work of a lower priority.
    pub preemption: Option<Preemption>,
}

/// The amounts of a quota in one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    /// A node group, whose ResourceFlavor has its name.
    pub node_group: Option<String>,
    /// A ResourceFlavor that something else made.
    pub flavor: Option<String>,
    /// The only resources that it gives, under keys as in `limit`. Empty for all that the quota covers.
    pub covers: Vec<String>,
    /// As [`Quota::limit`].
    pub limit: Amounts,
    /// As [`Quota::guaranteed`].
    pub guaranteed: Amounts,
    /// As [`Quota::reserved`].
    pub reserved: Amounts,
}

/// A quota's place in the hierarchy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It takes work.
    #[default]
    Queue,
    /// It has other quotas below it.
    Parent,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 2] = [Self::Queue, Self::Parent];

    /// The name in a configuration.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Parent => "parent",
        }
    }
}

named_choice!(Kind, "a kind of quota");

/// What a quota's waiting work may do to its running work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preemption {
    /// Nothing: it waits.
    Never,
    /// It evicts what has a lower priority.
    LowerPriority,
}

impl Preemption {
    /// Every policy.
    pub const ALL: [Self; 2] = [Self::Never, Self::LowerPriority];

    /// The name in a configuration.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Never => "never",
            Self::LowerPriority => "lower_priority",
        }
    }
}

named_choice!(Preemption, "a preemption policy");

/// The resource that a key of a quota's map stands for.
pub fn resource_of(key: &str) -> &str {
    if key == "gpu" { NVIDIA } else { key }
}

/// The shortest key for a resource.
pub fn short_key(resource: &str) -> &str {
    if resource == NVIDIA { "gpu" } else { resource }
}

/// A resource's amount, under either spelling of its key.
pub(crate) fn amount(amounts: &Amounts, resource: &str) -> Option<Quantity> {
    amounts.get(resource).or_else(|| amounts.get(short_key(resource))).copied()
}

/// The key that a map has, or would have, for a resource.
pub(super) fn key_in<'a>(amounts: &Amounts, resource: &'a str) -> &'a str {
    if amounts.contains_key(resource) { resource } else { short_key(resource) }
}

pub(super) fn by_resource(amounts: &Amounts) -> Amounts {
    amounts.iter().map(|(key, amount)| (resource_of(key).to_owned(), *amount)).collect()
}

/// One set of amounts, whether it is a pool's or the quota's own.
#[derive(Clone, Debug)]
pub(crate) struct Share<'a> {
    pub at: Attribute,
    /// The node group or flavor.
    pub place: Option<&'a str>,
    pub limit: &'a Amounts,
    pub guaranteed: &'a Amounts,
    pub reserved: &'a Amounts,
    pub has_parent: bool,
    /// As [`Pool::covers`].
    pub covers: &'a [String],
}

impl Quota {
    pub(crate) fn own_share(&self) -> Share<'_> {
        Share {
            at: Attribute::default(),
            place: self.node_group.as_deref(),
            limit: &self.limit,
            guaranteed: &self.guaranteed,
            reserved: &self.reserved,
            covers: &[],
            has_parent: self.parent.is_some(),
        }
    }

    /// The pools, or else the quota's own amounts.
    pub(crate) fn shares(&self) -> Vec<Share<'_>> {
        if self.pools.is_empty() {
            return vec![self.own_share()];
        }
        let pools = self.pools.iter().enumerate().map(|(index, pool)| Share {
            at: Attribute::new("pools").index(index),
            place: pool.node_group.as_deref().or(pool.flavor.as_deref()),
            limit: &pool.limit,
            guaranteed: &pool.guaranteed,
            reserved: &pool.reserved,
            covers: &pool.covers,
            has_parent: self.parent.is_some(),
        });
        pools.collect()
    }

    /// The node group or flavor of each set of amounts, with the attribute that names it. `None` is anywhere.
    pub fn places(&self) -> Vec<(Attribute, Option<&str>)> {
        let is_flavor =
            |index| self.pools.get(index).is_some_and(|pool: &Pool| pool.flavor.is_some());
        let shares = self.shares().into_iter().enumerate();
        shares
            .map(|(i, s)| (s.at.name(if is_flavor(i) { "flavor" } else { "node_group" }), s.place))
            .collect()
    }

    /// Every resource that the quota names.
    pub fn resources(&self) -> BTreeSet<&str> {
        self.shares().iter().flat_map(Share::resources).collect()
    }

    /// The ceiling on a resource over all pools, if there is one.
    pub fn total_limit(&self, resource: &str) -> Option<Quantity> {
        let shares = self.shares().into_iter().filter(|share| share.gives(resource));
        shares.map(|share| amount(share.limit, resource)).sum()
    }
}

impl<'a> Share<'a> {
    pub fn maps(&self) -> [(&'static str, &'a Amounts); 3] {
        [("limit", self.limit), ("guaranteed", self.guaranteed), ("reserved", self.reserved)]
    }

    /// The resources of `covers`, in its order.
    pub fn covered(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.covers.iter().map(|key| resource_of(key))
    }

    /// Whether work can get this resource here, and not only from other pools.
    pub fn gives(&self, resource: &str) -> bool {
        self.covers.is_empty() || self.covered().any(|covered| covered == resource)
    }

    /// Every amount, with its attribute and its resource.
    pub fn entries(&self) -> impl Iterator<Item = (Attribute, &'a str, Quantity)> {
        self.maps().into_iter().flat_map(move |(name, amounts)| {
            amounts.iter().map(move |(key, n)| (self.at.name(name).key(key), resource_of(key), *n))
        })
    }

    pub fn resources(&self) -> BTreeSet<&'a str> {
        self.entries().map(|(_, resource, _)| resource).collect()
    }

    /// The attribute that holds, or would hold, a resource in one of the three maps.
    pub fn attribute(&self, map: &'static str, resource: &str) -> Attribute {
        let amounts = self.maps().into_iter().find(|(name, _)| *name == map);
        self.at.name(map).key(amounts.map_or(resource, |(_, amounts)| key_in(amounts, resource)))
    }

    /// The guarantee for a scheduler that needs a figure; [`Quantity::MAX`] is unlimited.
    pub fn guarantee(&self, resource: &str) -> Quantity {
        amount(self.guaranteed, resource).unwrap_or_else(|| self.default_guarantee(resource))
    }

    /// Siblings compete for their parent's devices, so none is guaranteed unasked. CPU and memory
    /// stay guaranteed, since otherwise they would hold back work that its GPUs allow.
    pub fn default_guarantee(&self, resource: &str) -> Quantity {
        if self.has_parent && resource.contains('/') {
            amount(self.reserved, resource).unwrap_or_default()
        } else {
            amount(self.limit, resource).unwrap_or(Quantity::MAX)
        }
    }
}
