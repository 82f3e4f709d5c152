//! What a project or a department has beside its attributes: node types, and quota on the pools that are not listed.

use gpufleet_plugin::Context;
use serde_json::{Value, json};

use super::{OrgUnitSpec, PoolQuota};
use crate::drift::{self, Layout, Unmodelled};
use crate::runai::api::{self, Named, Object, OrgUnit};

impl OrgUnitSpec {
    /// The fields that none of `declarations` shows.
    pub fn unmodelled<T: Named>(
        unit: &OrgUnit,
        declarations: &[&Self],
        cx: &Context,
    ) -> Unmodelled {
        let entries = unit.resources.iter();
        let quota: Value =
            entries.map(|it| (&it.node_pool.name, PoolQuota::from_api(it).to_json())).collect();
        // Run:ai takes a deleted pool out of every quota.
        let baseline = drift::baseline(cx).unwrap_or_default();
        let known = baseline["quota"].as_object().into_iter().flat_map(|pools| pools.keys());
        let deleted: Vec<_> = known.filter(|pool| quota.get(pool).is_none()).collect();
        let listed = declarations.iter().flat_map(|spec| spec.quota.keys());
        // Run:ai gives the department `default` all of each new pool.
        let is_unlimited = T::NOUN == api::Department::NOUN && unit.name == "default";

        let json = json!({ "nodeTypes": unit.node_types, "quota": quota });
        Unmodelled::new(format!("{} {}", T::NOUN, unit.name), json, &Layout::PLAIN)
            .skipping(listed.chain(deleted).map(|pool| format!("quota.{pool}")))
            .skipping(is_unlimited.then_some("quota"))
    }
}
