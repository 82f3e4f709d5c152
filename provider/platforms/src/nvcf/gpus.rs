//! The data source `gpufleet_nvcf_gpus`.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Context, DataSource, Result};

use super::Nvcf;
use super::offers::{Offer, Offers};

/// The GPUs and instance types that the account's ready clusters offer.
#[derive(Clone, Attributes)]
pub struct Gpus {
    /// The GPUs' names, for a specification's `gpu`.
    names: BTreeSet<String>,
    /// The instance types, by the name that a specification's `instance_type` takes.
    instance_types: BTreeMap<String, InstanceType>,
}

#[derive(Clone, Default, Attributes)]
struct InstanceType {
    /// Its GPU.
    gpu: String,
    /// How many GPUs one instance has, if that is known.
    gpu_count: Option<u32>,
    /// Whether it is the default for its GPU on any cluster.
    default: bool,
    /// The clusters that offer it.
    clusters: BTreeSet<String>,
    /// Their regions, as far as they are known.
    regions: BTreeSet<String>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// Only this GPU, such as `H100`.
    #[attribute(non_empty)]
    gpu: Option<String>,
    /// Only what the cluster of this name offers.
    #[attribute(non_empty)]
    cluster: Option<String>,
}

impl DataSource for Gpus {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_gpus";
    type Service = Nvcf;
    type Query = Query;

    async fn read(query: Query, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let is_wanted = |offer: &Offer| {
            query.gpu.as_ref().is_none_or(|gpu| gpu.eq_ignore_ascii_case(&offer.gpu))
                && query.cluster.as_ref().is_none_or(|cluster| *cluster == offer.cluster)
        };
        let mut instance_types = BTreeMap::<_, InstanceType>::new();
        for offer in Offers::read(nvcf, cx).await?.ready.into_iter().filter(is_wanted) {
            let entry = instance_types.entry(offer.instance_type).or_default();
            entry.gpu = offer.gpu;
            entry.gpu_count = entry.gpu_count.or(offer.gpu_count);
            entry.default |= offer.is_default;
            entry.clusters.insert(offer.cluster);
            entry.regions.extend(offer.region);
        }
        Ok(Self {
            names: instance_types.values().map(|it| it.gpu.clone()).collect(),
            instance_types,
        })
    }
}
