//! What projects and departments share: their quota, their default pools and their rules.

pub mod checks;
mod quota;
mod request;
mod rules;
mod unmodelled;

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Context, Draft, Plan, Problem, Resource, Result};
use gpufleet_rules::names;

pub use quota::{MEGABYTE, MILLICORE, PoolQuota};
use rules::SchedulingRules;

use super::api::{Named, OrgUnit};

const MOST_DEFAULT_POOLS: usize = 20;

#[derive(Clone, Default, Attributes)]
pub struct OrgUnitSpec {
    /// Its quota, by the name of the node pool. Every cluster has the pool `default`. A pool that is not listed
    /// keeps what it had at the last apply, which at first is no GPUs. One that is taken off the list goes back to that.
    #[attribute(checked, validate = PoolQuota::validate)]
    pub quota: BTreeMap<String, PoolQuota>,
    /// The node pools for a workload that names none, in the order in which they are tried. A project
    /// without any has its department's, or else `default`.
    #[attribute(checked)]
    pub default_node_pools: Vec<String>,
    /// Time limits on workspaces and trainings. A project can only tighten its department's.
    #[attribute(checked)]
    pub scheduling_rules: Option<SchedulingRules>,
}

/// What a plan does to the spec of a project or a department that exists. `None` if that is not known yet.
#[derive(Clone)]
struct Planned(Option<OrgUnitSpec>);

/// The `check` of a project's or a department's name.
pub fn check_name(name: &str) -> Result<(), String> {
    names::dns_label(name)?;
    if !name.contains(|c: char| c.is_ascii_lowercase()) {
        return Err(format!("{name:?} has no letter. Run:ai needs at least one."));
    }
    Ok(())
}

impl OrgUnitSpec {
    pub fn validate<R: Attributes>(config: &Draft<R>) -> Result<()> {
        let pools = config.known(Self::DEFAULT_NODE_POOLS).unwrap_or_default();
        let mut seen = BTreeSet::new();
        let detail = match pools.iter().find(|pool| !seen.insert(*pool)) {
            Some(pool) => format!("{pool:?} is listed twice. Remove one."),
            None if pools.len() > MOST_DEFAULT_POOLS => format!(
                "Run:ai takes at most {MOST_DEFAULT_POOLS} default node pools, not {}.",
                pools.len()
            ),
            None => return Ok(()),
        };
        Err(Problem::invalid(detail).at(Self::DEFAULT_NODE_POOLS))
    }

    /// The spec with every pool, as the server has them.
    fn live(unit: &OrgUnit) -> Self {
        let entries = unit.resources.iter();
        let rules = SchedulingRules::from_api(&unit.scheduling_rules);
        Self {
            quota: entries
                .map(|entry| (entry.node_pool.name.clone(), PoolQuota::from_api(entry)))
                .collect(),
            default_node_pools: unit.default_node_pools.clone(),
            scheduling_rules: Some(rules).filter(|rules| *rules != SchedulingRules::default()),
        }
    }

    /// All that someone has set, for an import.
    pub fn assigned(unit: &OrgUnit) -> Self {
        let mut spec = Self::live(unit);
        let all = spec.quota.clone();
        let certain: Vec<_> = all.values().filter(|quota| quota.deserves_something()).collect();
        spec.quota.retain(|_, quota| !quota.is_unassigned(&certain));
        spec
    }

    /// The server's spec, with the pools that this one declares.
    pub fn refreshed(&self, unit: &OrgUnit) -> Self {
        let live = Self::live(unit);
        let declared = unit.resources.iter().filter_map(|entry| {
            let (pool, quota) = self.quota.get_key_value(&entry.node_pool.name)?;
            Some((pool.clone(), quota.refreshed(entry)))
        });
        Self {
            quota: declared.collect(),
            scheduling_rules: live
                .scheduling_rules
                .or_else(|| self.scheduling_rules.as_ref().map(|_| SchedulingRules::default())),
            ..live
        }
    }

    /// The spec in a plan, if it is known. A pool that is taken off `prior`'s list gets nothing.
    pub fn planned<R: Attributes>(plan: &Draft<R>, prior: Option<&Self>) -> Option<Self> {
        let dropped = prior
            .into_iter()
            .flat_map(|prior| prior.quota.keys())
            .map(|pool| (pool.clone(), PoolQuota::default()));
        Some(Self {
            quota: dropped.chain(plan.known(Self::QUOTA)?).collect(),
            default_node_pools: plan.known(Self::DEFAULT_NODE_POOLS)?,
            scheduling_rules: plan.known(Self::SCHEDULING_RULES)?,
        })
    }

    /// Tells the resources that are planned later what becomes of the unit with this id.
    pub fn remember<T: Named, R: Resource>(plan: &Plan<R>, id: &str, prior: &Self, cx: &Context) {
        cx.remember(format!("{}/{id}", T::NOUN), Planned(Self::planned(plan, Some(prior))));
    }

    /// The spec with every pool once this plan is applied, if it is known.
    pub fn after_plan<T: Named>(unit: &OrgUnit, cx: &Context) -> Option<Self> {
        let live = Self::live(unit);
        let Some(Planned(planned)) = cx.recall(&format!("{}/{}", T::NOUN, unit.id)) else {
            return Some(live);
        };
        planned.map(|planned| Self {
            quota: live.quota.into_iter().chain(planned.quota).collect(),
            ..planned
        })
    }
}
