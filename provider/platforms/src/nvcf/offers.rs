//! The GPUs and instance types that an account can deploy on.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Context, Result};
use serde::Deserialize;

use super::Nvcf;
use super::cluster::{Record, StoredGpu};

/// One instance type on one ready cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offer {
    pub gpu: String,
    pub instance_type: String,
    pub cluster: String,
    pub cluster_group: String,
    /// Not known for a cluster that is only seen through its group.
    pub region: Option<String>,
    pub gpu_count: Option<u32>,
    pub is_default: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Offers {
    pub ready: Vec<Offer>,
    /// Clusters that are registered, but whose agent has not said what they offer.
    pub waiting: BTreeSet<String>,
    /// By cluster and GPU. Only clusters that the key may list have an entry.
    free_gpus: BTreeMap<(String, String), u32>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    #[serde(default)]
    gpus: Vec<StoredGpu>,
    #[serde(default)]
    clusters: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
}

impl Offers {
    /// Reads the current offers. On NGC, the clusters of other accounts are as NVCF cached them.
    pub async fn read(nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let mut offers = Self::default();
        if nvcf.hosted().is_none() {
            offers.add_clusters(Record::list(nvcf, cx).await?);
            offers.add_clusters(Record::list_authorized(nvcf, cx).await?);
        } else {
            // A key for functions may not list clusters, and the groups are enough for it.
            let own = nvcf.cluster_listing_api()?.get(["clusters"]).send(cx).await;
            offers.add_clusters(own.or_else(|error| {
                if error.status() == Some(403) { Ok(Vec::new()) } else { Err(error) }
            })?);
            offers.add_groups(groups(nvcf, cx).await?);
        }
        offers.ready.sort();
        offers.ready.dedup();
        Ok(offers)
    }

    /// Read once for a whole plan. `None` if it cannot be read, which skips the checks that need it.
    pub async fn at_plan<'a>(nvcf: &'a Nvcf, cx: &Context) -> Option<&'a Self> {
        nvcf.offers_at_plan.get_or_init(|| async { Self::read(nvcf, cx).await.ok() }).await.as_ref()
    }

    /// How many instances of this kind the cluster's free GPUs hold, if NVCF tells.
    pub fn room(&self, offer: &Offer) -> Option<u32> {
        let free = self.free_gpus.get(&(offer.cluster.clone(), offer.gpu.clone()))?;
        free.checked_div(offer.gpu_count?)
    }

    fn add_clusters(&mut self, records: Vec<Record>) {
        for record in records.into_iter().filter(Record::exists) {
            if record.is_ready() {
                self.free_gpus.extend(record.gpu_usage.iter().map(|(gpu, usage)| {
                    let free = usage.available.try_into().unwrap_or_default();
                    ((record.cluster_name.clone(), gpu.clone()), free)
                }));
                self.add(
                    &record.cluster_name,
                    &record.cluster_group_name,
                    Some(&record.region),
                    &record.gpus,
                );
            } else {
                self.waiting.insert(record.cluster_name);
            }
        }
    }

    fn add_groups(&mut self, groups: Vec<Group>) {
        let mut known = self.waiting.clone();
        known.extend(self.ready.iter().map(|offer| offer.cluster.clone()));
        for Group { name, gpus, clusters } in groups {
            for cluster in clusters.iter().filter(|cluster| !known.contains(&cluster.name)) {
                self.add(&cluster.name, &name, None, &gpus);
            }
        }
    }

    fn add(&mut self, cluster: &str, group: &str, region: Option<&str>, gpus: &[StoredGpu]) {
        for gpu in gpus {
            self.ready.extend(gpu.instance_types.iter().map(|it| Offer {
                gpu: gpu.name.clone(),
                instance_type: it.name.clone(),
                cluster: cluster.to_owned(),
                cluster_group: group.to_owned(),
                region: region.map(str::to_owned),
                gpu_count:
                    it.gpu_count.filter(|count| *count > 0).or_else(|| {
                        size_of(&it.name).map(|(gpus, nodes)| gpus.saturating_mul(nodes))
                    }),
                is_default: it.default,
            }));
        }
    }
}

async fn groups(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Group>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        #[serde(default)]
        cluster_groups: Vec<Group>,
    }
    match nvcf.api.get(["clusterGroups"]).expecting(502, NO_READY_CLUSTER).send::<List>(cx).await {
        Err(error) if error.is(502, NO_READY_CLUSTER) => Ok(Vec::new()),
        outcome => Ok(outcome?.cluster_groups),
    }
}

/// The words of the 502 that an account with no ready cluster gets.
pub const NO_READY_CLUSTER: &str = "Missing cluster-groups";

/// The GPUs on each node and the nodes, from a name such as `OCI.GPU.H100_8x` or `OCI.GPU.H100_8x.x2`.
pub fn size_of(instance_type: &str) -> Option<(u32, u32)> {
    let (gpus, nodes) = instance_type.rsplit_once('_')?.1.split_once('x')?;
    let nodes = if nodes.is_empty() { 1 } else { nodes.strip_prefix(".x")?.parse().ok()? };
    Some((gpus.parse().ok()?, nodes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_cluster_is_not_waited_for() {
        let cluster = |name: &str, status: &str| Record {
            cluster_name: name.to_owned(),
            status: status.to_owned(),
            ..Record::default()
        };
        let mut offers = Offers::default();
        offers.add_clusters(vec![cluster("old", "DELETED"), cluster("new", "NOT_READY")]);
        assert_eq!(Vec::from_iter(offers.waiting), ["new"]);
    }

    #[test]
    fn an_instance_types_name_gives_its_size() {
        assert_eq!(size_of("ON-PREM.GPU.H100_8x"), Some((8, 1)));
        assert_eq!(size_of("OCI.GPU.RTX_6000_4x.x2"), Some((4, 2)));
        assert_eq!(size_of("gl40_1.br20_2xlarge"), None);
    }
}
