//! What a plan can tell about a spec from the cluster's pools and from the department.

use gpufleet_plugin::{Context, Plan, Problem, Resource, format_duration};
use gpufleet_rules::Quantity;

use super::OrgUnitSpec;
use crate::names::no_such;
use crate::runai::{Runai, api, node_pool};

/// Finds the pools that neither exist nor are planned.
pub async fn pools_exist<R: Resource>(
    plan: &mut Plan<R>,
    cluster_id: &str,
    runai: &Runai,
    cx: &Context,
) {
    let Some(spec) = OrgUnitSpec::planned(plan, None) else { return };
    let Ok(pools) = runai.usable_pools(cluster_id, cx).await else { return };
    for problem in spec.missing_pools(&pools, |name| node_pool::is_planned(cluster_id, name, cx)) {
        plan.finding(problem);
    }
}

pub fn missing_pool(name: &str, pools: &[api::NodePool]) -> Problem {
    no_such("node pool", name, &Vec::from_iter(pools.iter().map(|pool| &pool.name)))
        .note("If this configuration creates it, refer to that resource's `name`, so that it is made first.")
}

impl OrgUnitSpec {
    pub(super) fn missing_pools(
        &self,
        pools: &[api::NodePool],
        is_coming: impl Fn(&str) -> bool,
    ) -> Vec<Problem> {
        let with_quota = self.quota.keys().map(|name| (name, Self::QUOTA.key(name)));
        let defaults = self
            .default_node_pools
            .iter()
            .enumerate()
            .map(|(index, name)| (name, Self::DEFAULT_NODE_POOLS.index(index)));
        let missing = with_quota
            .chain(defaults)
            .filter(|(name, _)| !is_coming(name) && pools.iter().all(|pool| pool.name != **name));
        missing.map(|(name, path)| missing_pool(name, pools).at(path)).collect()
    }

    /// The rules of a project that are looser than its department's, which Run:ai refuses.
    pub fn looser_rules(&self, department: &str, theirs: &Self) -> Vec<Problem> {
        let [own, theirs] =
            [self, theirs].map(|spec| spec.scheduling_rules.clone().unwrap_or_default().each());
        let looser = own.into_iter().zip(theirs).filter_map(|((field, own), (_, theirs))| {
            let (own, theirs) = own.zip(theirs).filter(|(own, theirs)| own > theirs)?;
            let (own, theirs) = (format_duration(own), format_duration(theirs));
            let detail = format!(
                "{} is {own}, and the department {department:?} allows {theirs}. \
                Lower it to that, or raise the department's.",
                field.name()
            );
            Some(
                Problem::new("A project cannot loosen its department's rule", detail)
                    .at(Self::SCHEDULING_RULES.child(field)),
            )
        });
        looser.collect()
    }

    /// The pools on which a project and its siblings deserve more GPUs than their department.
    pub fn over_subscribed(
        &self,
        siblings: &[Self],
        department: &str,
        theirs: &Self,
    ) -> Vec<Problem> {
        let over = self.quota.iter().filter_map(|(pool, own)| {
            let own = own.deserved_gpus().filter(|gpus| !gpus.is_zero())?;
            let available = theirs.quota.get(pool)?.deserved_gpus()?;
            let others: Quantity = siblings.iter().filter_map(|it| it.quota.get(pool)?.deserved_gpus()).sum();
            let total = Some(own + others).filter(|total| *total > available)?;
            let detail = format!(
                "On the node pool {pool:?}, this project's {own} GPUs and the other projects' {others} make {total}, and the \
                 department deserves {available}. Run:ai cannot guarantee them all, and refuses this where the tenant limits \
                 over-subscription. Raise the department's deserved.gpu to {total}, or lower a project's."
            );
            Some(Problem::new(format!("The department {department:?} is over-subscribed"), detail).at(Self::QUOTA.key(pool)))
        });
        over.collect()
    }
}
