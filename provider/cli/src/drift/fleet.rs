//! The hardware and the quotas on it, as the refresh found them.

use std::collections::BTreeMap;

use gpufleet_rules::{Quantity, gpu, quota};
use serde::Serialize;
use serde_json::Value;

use super::diff::{Path, Step};
use super::finding::Shown;
use super::instance::Instance;
use super::secrets::MASK;

/// The clusters, by their UIDs.
#[derive(Default)]
pub struct Fleet(BTreeMap<Option<String>, Cluster>);

/// What the plan has of one Kubernetes cluster.
#[derive(Default, Serialize)]
pub struct Cluster {
    /// Known if the plan has its `gpufleet_cluster`, like `gpus`.
    pub name: Option<String>,
    /// Cards by model.
    pub gpus: BTreeMap<String, u64>,
    pub node_groups: Vec<NodeGroup>,
    pub quotas: Vec<Quota>,
}

#[derive(Serialize)]
pub struct NodeGroup {
    pub address: String,
    pub name: String,
    pub nodes: u64,
    pub gpus: u64,
    pub accelerator_type: Option<String>,
    pub unhealthy_nodes: Vec<String>,
}

#[derive(Serialize)]
pub struct Quota {
    pub address: String,
    pub name: String,
    pub parent: Option<String>,
    /// One for each pool, or a single one.
    pub shares: Vec<Share>,
}

/// A quota's GPUs in one place.
#[derive(Serialize)]
pub struct Share {
    /// The node group or flavor.
    pub place: Option<String>,
    pub guaranteed: Option<Amount>,
    pub limit: Option<Amount>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Amount {
    Known(f64),
    Sensitive,
}

impl Fleet {
    pub fn add(&mut self, it: &Instance<'_>) {
        let add = match it.identity.type_name {
            _ if !it.is_ours() || it.live.is_null() => return,
            "gpufleet_cluster" => Cluster::describe,
            "gpufleet_node_group" => Cluster::add_node_group,
            "gpufleet_quota" => Cluster::add_quota,
            _ => return,
        };
        add(self.0.entry(it.live["cluster_uid"].as_str().map(str::to_owned)).or_default(), it);
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.0.values()
    }
}

impl Cluster {
    /// The GPUs in a node group, or in the whole cluster. `None` if the plan does not know them.
    pub fn hardware(&self, place: Option<&str>) -> Option<u64> {
        match place {
            Some(MASK) => None,
            Some(place) => self.node_groups.iter().find(|it| it.name == place).map(|it| it.gpus),
            None => self.gpus.values().copied().reduce(u64::saturating_add),
        }
    }

    fn describe(&mut self, it: &Instance<'_>) {
        self.name = text(it, &Path::of(&["name"]));
        let models = it.live["status"]["gpus"].as_object().into_iter().flatten();
        self.gpus = models
            .map(|(model, gpus)| (it.secrets.mask(model), gpus["cards"].as_u64().unwrap_or(0)))
            .collect();
    }

    fn add_node_group(&mut self, it: &Instance<'_>) {
        let status = &it.live["status"];
        let unhealthy = status["unhealthy_nodes"].as_object().into_iter().flatten();
        self.node_groups.push(NodeGroup {
            address: it.identity.address.to_owned(),
            name: text(it, &Path::of(&["name"])).unwrap_or_default(),
            nodes: status["nodes"].as_array().map_or(0, Vec::len) as u64,
            gpus: status["gpus"].as_u64().unwrap_or(0),
            accelerator_type: text(it, &Path::of(&["status", "accelerator_type"])),
            unhealthy_nodes: unhealthy.map(|(node, _)| it.secrets.mask(node)).collect(),
        });
    }

    fn add_quota(&mut self, it: &Instance<'_>) {
        let pools = (0..it.live["pools"].as_array().map_or(0, Vec::len))
            .map(|index| Path::of(&["pools"]).then(Step::Index(index)));
        let mut shares: Vec<_> = pools.map(|pool| Share::at(it, &pool)).collect();
        if shares.is_empty() {
            shares.push(Share::at(it, &Path::default()));
        }
        self.quotas.push(Quota {
            address: it.identity.address.to_owned(),
            name: text(it, &Path::of(&["name"])).unwrap_or_default(),
            parent: text(it, &Path::of(&["parent"])),
            shares,
        });
    }
}

impl Share {
    fn at(it: &Instance<'_>, base: &Path<'_>) -> Self {
        let path = |name| base.then(Step::Name(name));
        Self {
            place: text(it, &path("node_group")).or_else(|| text(it, &path("flavor"))),
            guaranteed: gpus(it, &path("guaranteed")).or_else(|| gpus(it, &path("reserved"))),
            limit: gpus(it, &path("limit")),
        }
    }
}

fn text(it: &Instance<'_>, path: &Path<'_>) -> Option<String> {
    match it.show(&it.live, path) {
        Shown::Known(value) => value.as_str().map(str::to_owned),
        Shown::Sensitive | Shown::Unknown => Some(MASK.to_owned()),
    }
}

/// The whole cards in a map of amounts.
fn gpus(it: &Instance<'_>, amounts: &Path<'_>) -> Option<Amount> {
    let mut keys = [quota::short_key(gpu::NVIDIA), gpu::NVIDIA, gpu::AMD].into_iter();
    keys.find_map(|key| match it.show(&it.live, &amounts.then(Step::Name(key))) {
        Shown::Known(Value::String(amount)) => {
            Some(Amount::Known(amount.parse::<Quantity>().ok()?.to_milli() as f64 / 1000.0))
        }
        Shown::Known(_) => None,
        Shown::Sensitive | Shown::Unknown => Some(Amount::Sensitive),
    })
}
