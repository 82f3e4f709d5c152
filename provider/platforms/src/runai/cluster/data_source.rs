//! The data source `gpufleet_runai_cluster`.

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_plugin::{Attributes, Context, DataSource, Draft, Problem, Progress, Result};

use super::ClusterStatus;
use crate::runai::{Runai, api};

/// A cluster that is registered with Run:ai, with its node pools and their GPUs. It can wait until the
/// cluster has connected.
#[derive(Clone, Attributes)]
pub struct ClusterData {
    /// The cluster's UUID.
    id: String,
    /// Its name.
    name: String,
    /// The id of the tenant, for an access rule that covers all of it.
    tenant_id: String,
    /// What the cluster last reported.
    status: ClusterStatus,
    /// Its node pools by name.
    node_pools: BTreeMap<String, PoolData>,
}

#[derive(Clone, Default, Attributes)]
struct PoolData {
    /// The pool's id.
    id: String,
    /// Its phase, in Run:ai's words.
    phase: String,
    /// How many of its nodes are ready.
    ready_nodes: u32,
    /// The GPUs of those nodes.
    gpus: u32,
    /// The same, by model.
    gpus_by_model: BTreeMap<String, u32>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The cluster's UUID. Give this or `name`.
    #[attribute(non_empty, conflicts_with = Self::NAME)]
    id: Option<String>,
    /// The cluster's name.
    #[attribute(non_empty)]
    name: Option<String>,
    /// Waits until the cluster is `Connected`. The wait is repeated in every plan.
    #[attribute(default = false)]
    wait_until_ready: bool,
    /// How long to wait.
    #[attribute(default = Duration::from_mins(15))]
    timeout: Duration,
}

impl DataSource for ClusterData {
    const TYPE_NAME: &str = "gpufleet_runai_cluster";
    type Service = Runai;
    type Query = Query;

    fn validate(config: &Draft<Query>) -> Result<()> {
        if config.is_null(Query::ID) && config.is_null(Query::NAME) {
            return Err(Problem::new("Missing attribute", "Set `id` or `name`."));
        }
        Ok(())
    }

    fn timeout(query: &Query) -> Duration {
        query.timeout
    }

    async fn read(query: Query, runai: &Runai, cx: &Context) -> Result<Self> {
        let key = query.id.or(query.name).unwrap_or_default();
        let connected = cx.wait("the cluster to connect", || async {
            let cluster = runai.cluster(&key, cx).await?;
            let status = ClusterStatus::from(&cluster).status;
            Ok(if status.ready || !query.wait_until_ready {
                Progress::Done(cluster)
            } else {
                Progress::Waiting(status.describe())
            })
        });
        let cluster = connected.await?;

        let pools = runai.list::<api::NodePool>(&[("clusterId", &cluster.uuid)], cx).await?;
        let pool_data = |pool: api::NodePool| {
            (pool.name, PoolData { id: pool.id, phase: pool.phase, ..PoolData::default() })
        };
        let mut node_pools: BTreeMap<_, _> = pools.into_iter().map(pool_data).collect();
        for node in runai.list::<api::Node>(&[("clusterUuid", &cluster.uuid)], cx).await? {
            if let Some(pool) =
                node_pools.get_mut(&node.node_pool).filter(|_| node.status == "Ready")
            {
                pool.count(node);
            }
        }
        let (status, tenant_id) = ((&cluster).into(), cluster.tenant_id.to_string());
        Ok(Self { id: cluster.uuid, name: cluster.name, tenant_id, status, node_pools })
    }
}

impl PoolData {
    fn count(&mut self, node: api::Node) {
        self.ready_nodes = self.ready_nodes.saturating_add(1);
        if let Some(cards) = node.gpu_info.filter(|cards| cards.gpu_count > 0) {
            for total in [&mut self.gpus, self.gpus_by_model.entry(cards.gpu_type).or_default()] {
                *total = total.saturating_add(cards.gpu_count);
            }
        }
    }
}
