//! The attributes that say what a quota is, and the rules' model of them.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Draft, Parsed, Result};
use gpufleet_rules::quota::{self as rules, Kind, LocalQueue, Preemption, resource_of};
use gpufleet_rules::{Quantity, names};

use super::Model;
use crate::problems;

pub type Amounts = BTreeMap<String, Parsed<Quantity>>;

#[derive(Clone, Attributes)]
pub struct Spec {
    /// The project that uses it. Under `native` it is required, and changing it replaces the quota. Under Kueue
    /// it gets the LocalQueue, and no other namespace is admitted. Volcano and KAI let any namespace name any queue,
    /// unless that namespace's project has `require_quota`.
    #[attribute(check = names::dns_label)]
    pub project: Option<String>,
    /// Under Kueue, its LocalQueues, each as `PROJECT/NAME`. A function gives that `NAME` as its `quota`. Left out,
    /// `project` gets one with the quota's own name.
    pub local_queues: BTreeSet<Parsed<LocalQueue>>,
    #[attribute(flatten)]
    share: Share,
    /// Under Kueue, amounts for each of several places in order of preference, such as a quota for each GPU model.
    /// It takes the place of `limit`, `guaranteed`, `reserved` and `node_group`.
    #[attribute(checked, validate = Share::validate::<Pool>)]
    pub pools: Vec<Pool>,
    /// `queue` takes work, and `parent` has other quotas below it. Under Kueue a parent is a Cohort, so changing
    /// this replaces the quota.
    #[attribute(default = Parsed(Kind::Queue))]
    pub kind: Parsed<Kind>,
    /// The name of the quota above it.
    #[attribute(checked, check = names::dns_subdomain)]
    parent: Option<String>,
    /// Its share of what is idle, relative to its siblings. The schedulers' default is 1.
    #[attribute(checked)]
    weight: Option<Parsed<Quantity>>,
    /// Under Volcano and KAI, a queue with a higher priority is served first. Their defaults are 0 and 100.
    priority: Option<i32>,
    /// Under Volcano, whether other queues may take back what it uses beyond its share. Volcano's default is true.
    reclaimable: Option<bool>,
    /// Also write `limit` as a ResourceQuota in `project`, which holds for pods that bypass the queue.
    #[attribute(default = false)]
    cap_namespace: bool,
    /// Take the work in `project` that names no quota. A project has one default. KAI has no such thing.
    #[attribute(default = false)]
    pub default: bool,
    /// `lower_priority` lets work that waits evict this quota's work of a lower priority, and `never` does not. Left
    /// out, the scheduler's default applies. See [enforcing quotas](../guides/enforcing-quotas.md).
    preemption: Option<Parsed<Preemption>>,
}

#[derive(Clone, Attributes)]
struct Share {
    /// The ceiling on each resource; a missing key means none. Keys are `gpu` (short for `nvidia.com/gpu`), `cpu`,
    /// `memory` or any resource name. Amounts are in Kubernetes' units, such as `8`, `"500m"` or `"2Ti"`.
    #[attribute(checked, key_meaning = resource_of)]
    limit: Amounts,
    /// What it can always get: lent while idle, and taken back on demand. Where the scheduler needs a figure,
    /// a missing key means the limit, except that under a `parent` no device is guaranteed unasked.
    #[attribute(checked, key_meaning = resource_of)]
    guaranteed: Amounts,
    /// What is never lent, even while idle.
    #[attribute(checked, key_meaning = resource_of)]
    reserved: Amounts,
    /// The `gpufleet_node_group` where these amounts apply.
    #[attribute(checked, check = names::dns_subdomain)]
    node_group: Option<String>,
}

#[derive(Clone, Attributes)]
pub struct Pool {
    #[attribute(flatten)]
    share: Share,
    /// A ResourceFlavor that something else made, in place of `node_group`.
    #[attribute(check = names::dns_subdomain)]
    flavor: Option<String>,
    /// The only resources that this pool gives, such as `["gpu"]`, for a queue that keeps GPUs and CPUs apart.
    /// Pools that cover the same resources are one of Kueue's resource groups, and a pod takes one pool from each.
    covers: Vec<String>,
}

impl Share {
    /// Checks the maps that are known against each other, whatever else is not.
    fn validate<T: Attributes>(config: &Draft<T>) -> Result<()> {
        let known = |field| plain(&config.known(field).unwrap_or_default());
        let amounts = Model {
            limit: known(Self::LIMIT),
            guaranteed: known(Self::GUARANTEED),
            reserved: known(Self::RESERVED),
            ..Model::default()
        };
        problems::refuse(amounts.validate())
    }

    fn model(&self) -> rules::Pool {
        rules::Pool {
            limit: plain(&self.limit),
            guaranteed: plain(&self.guaranteed),
            reserved: plain(&self.reserved),
            node_group: self.node_group.clone(),
            ..rules::Pool::default()
        }
    }

    fn new(maps: [gpufleet_rules::Amounts; 3], node_group: Option<String>) -> Self {
        let [limit, guaranteed, reserved] =
            maps.map(|map| map.into_iter().map(|(key, amount)| (key, Parsed(amount))).collect());
        Self { limit, guaranteed, reserved, node_group }
    }
}

impl Spec {
    /// These attributes of a configuration or a plan, if all of them are known.
    pub fn known<T: Attributes>(draft: &Draft<T>) -> Option<Self> {
        Some(Self {
            project: draft.known(Self::PROJECT)?,
            local_queues: draft.known(Self::LOCAL_QUEUES)?,
            share: Share {
                limit: draft.known(Share::LIMIT)?,
                guaranteed: draft.known(Share::GUARANTEED)?,
                reserved: draft.known(Share::RESERVED)?,
                node_group: draft.known(Share::NODE_GROUP)?,
            },
            pools: draft.known(Self::POOLS)?,
            kind: draft.known(Self::KIND)?,
            parent: draft.known(Self::PARENT)?,
            weight: draft.known(Self::WEIGHT)?,
            priority: draft.known(Self::PRIORITY)?,
            reclaimable: draft.known(Self::RECLAIMABLE)?,
            cap_namespace: draft.known(Self::CAP_NAMESPACE)?,
            default: draft.known(Self::DEFAULT)?,
            preemption: draft.known(Self::PREEMPTION)?,
        })
    }

    pub fn validate<T: Attributes>(config: &Draft<T>) -> Result<()> {
        match Self::known(config) {
            Some(spec) => problems::refuse(spec.model().validate()),
            None => Share::validate(config),
        }
    }

    pub fn model(&self) -> Model {
        let rules::Pool { limit, guaranteed, reserved, node_group, .. } = self.share.model();
        let pool = |Pool { share, flavor, covers }: &Pool| rules::Pool {
            flavor: flavor.clone(),
            covers: covers.clone(),
            ..share.model()
        };
        Model {
            limit,
            guaranteed,
            reserved,
            node_group,
            pools: self.pools.iter().map(pool).collect(),
            local_queues: self.local_queues.iter().map(|local| local.0.clone()).collect(),
            kind: *self.kind,
            parent: self.parent.clone(),
            project: self.project.clone(),
            weight: self.weight.map(|weight| *weight),
            priority: self.priority,
            reclaimable: self.reclaimable,
            cap_namespace: self.cap_namespace,
            default: self.default,
            preemption: self.preemption.map(|policy| *policy),
        }
    }
}

impl From<Model> for Spec {
    fn from(model: Model) -> Self {
        let pool = |pool: rules::Pool| Pool {
            share: Share::new([pool.limit, pool.guaranteed, pool.reserved], pool.node_group),
            flavor: pool.flavor,
            covers: pool.covers,
        };
        Self {
            project: model.project,
            local_queues: model.local_queues.into_iter().map(Parsed).collect(),
            share: Share::new([model.limit, model.guaranteed, model.reserved], model.node_group),
            pools: model.pools.into_iter().map(pool).collect(),
            kind: Parsed(model.kind),
            parent: model.parent,
            weight: model.weight.map(Parsed),
            priority: model.priority,
            reclaimable: model.reclaimable,
            cap_namespace: model.cap_namespace,
            default: model.default,
            preemption: model.preemption.map(Parsed),
        }
    }
}

fn plain(amounts: &Amounts) -> gpufleet_rules::Amounts {
    amounts.iter().map(|(key, amount)| (key.clone(), **amount)).collect()
}
