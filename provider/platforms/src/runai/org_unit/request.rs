//! A spec as a request. A write replaces the whole spec, so it carries what others have set too.

use gpufleet_plugin::{Context, Problem, Result};
use serde_json::{Value, json};

use super::{OrgUnitSpec, PoolQuota};
use crate::json::merge;
use crate::runai::Runai;
use crate::runai::api::{self, Object, OrgUnit, PoolResources};

impl OrgUnitSpec {
    /// The fields of a create.
    pub async fn to_create(&self, cluster_id: &str, runai: &Runai, cx: &Context) -> Result<Value> {
        let uses_rank =
            self.quota.values().any(PoolQuota::has_rank) && !runai.is_before_3_0(cx).await?;
        let pools = runai.usable_pools(cluster_id, cx).await?;
        let listed = pools.iter().filter_map(|pool| Some((pool, self.quota.get(&pool.name)?)));
        let resources = listed.map(|(pool, quota)| quota.to_api(&pool.id, uses_rank)).collect();
        self.body(&pools, uses_rank, resources)
    }

    /// The fields of an update from `prior`, for a unit that is now as `live`. `kept` has its unmodelled fields.
    pub async fn to_update(
        &self,
        prior: &Self,
        live: &OrgUnit,
        kept: &Value,
        runai: &Runai,
        cx: &Context,
    ) -> Result<Value> {
        let pools = runai.usable_pools(&live.cluster_id, cx).await?;
        let uses_rank = live.uses_rank();
        let entry_for = |pool: &api::NodePool| {
            let (wanted, before) = (self.quota.get(&pool.name), prior.quota.get(&pool.name));
            let Some(entry) = live.resources.iter().find(|it| it.node_pool.id == pool.id) else {
                return Some(wanted?.to_api(&pool.id, uses_rank));
            };
            let kept = &kept["quota"][&pool.name];
            let quota = match (wanted, before) {
                (Some(quota), Some(before)) if before.has_weight() => quota.clone(),
                (Some(quota), _) => quota.clone().with_weight_of(entry),
                (None, Some(_)) => return None,
                (None, None) if *kept == PoolQuota::from_api(entry).to_json() => {
                    let priority = entry.priority.clone().filter(|_| entry.rank.is_none());
                    return Some(PoolResources { priority, ..entry.clone() });
                }
                (None, None) => PoolQuota::from_json(kept).with_weight_of(entry),
            };
            Some(quota.to_api_over(entry, uses_rank))
        };
        let mut body =
            self.body(&pools, uses_rank, pools.iter().filter_map(entry_for).collect())?;
        merge(&mut body, json!({ "nodeTypes": kept["nodeTypes"] }));
        Ok(body)
    }

    fn body(
        &self,
        pools: &[api::NodePool],
        uses_rank: bool,
        mut resources: Vec<PoolResources>,
    ) -> Result<Value> {
        Problem::all(self.missing_pools(pools, |_| false))?;
        if resources.is_empty() {
            let default = pools.iter().find(|pool| pool.is_default);
            resources.extend(default.map(|pool| PoolQuota::default().to_api(&pool.id, uses_rank)));
        }
        Ok(json!({
            "resources": resources,
            "defaultNodePools": Some(&self.default_node_pools).filter(|pools| !pools.is_empty()),
            "schedulingRules": self.scheduling_rules.as_ref().map(|rules| rules.to_api()),
        }))
    }

    /// Run:ai accepts a limit on CPU or memory while its CPU quota is off, and does not keep it.
    pub fn warn_of_dropped_limits(&self, stored: &OrgUnit, cx: &Context) {
        for entry in
            stored.resources.iter().filter(|entry| entry.cpu.is_none() && entry.memory.is_none())
        {
            let pool = &entry.node_pool.name;
            if self.quota.get(pool).is_some_and(PoolQuota::limits_more_than_gpus) {
                let detail = format!(
                    "CPU quota is turned off for the node pool {pool:?}, so nothing enforces limit.cpu or limit.memory. \
                     Turn on CPU resources in Run:ai's settings, or remove those limits."
                );
                cx.warn(Problem::new("Run:ai dropped a limit", detail).at(Self::QUOTA.key(pool)));
            }
        }
    }
}

impl Runai {
    /// The pools that can be given quota.
    pub(in crate::runai) async fn usable_pools(
        &self,
        cluster_id: &str,
        cx: &Context,
    ) -> Result<Vec<api::NodePool>> {
        let mut pools = self.list::<api::NodePool>(&[("clusterId", cluster_id)], cx).await?;
        if pools.is_empty() {
            // Every cluster has a pool, so this is the better error if it applies.
            self.get::<api::Cluster>(cluster_id, cx).await?;
        }
        pools.retain(|pool| !pool.is_deleting());
        Ok(pools)
    }
}
