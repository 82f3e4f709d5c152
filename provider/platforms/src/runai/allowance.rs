//! The GPUs that a project deserves, which are all that work that cannot be preempted may use.

use gpufleet_plugin::Context;
use gpufleet_rules::Quantity;

use super::terms::Terms;
use super::{Runai, api};

/// A project as it will be after this plan.
#[derive(Clone)]
pub struct Allowance {
    /// Each is `None` while it is not known.
    terms: Option<Terms>,
    department: Option<Terms>,
}

/// GPUs that are deserved on some pools together.
pub struct Share {
    pub gpus: Quantity,
    pools: Vec<String>,
}

impl Share {
    /// Completes "the project …".
    pub fn describe(&self) -> String {
        let quoted: Vec<_> = self.pools.iter().map(|pool| format!("{pool:?}")).collect();
        let place = match quoted.as_slice() {
            [] => String::new(),
            [pool] => format!(" on the node pool {pool}"),
            pools => format!(" on the node pools {}", pools.join(", ")),
        };
        format!("deserves {}{place}", self.gpus)
    }
}

impl Allowance {
    pub(super) async fn of(live: &api::Project, runai: &Runai, cx: &Context) -> Self {
        let department = runai.find::<api::Department>(&live.parent_id, cx).await.ok().flatten();
        Self {
            terms: Terms::after_plan::<api::Project>(&live.unit, cx),
            department: department
                .and_then(|it| Terms::after_plan::<api::Department>(&it.unit, cx)),
        }
    }

    /// What is deserved on `pools`, or with none on the default ones. `None` if it is unlimited or not known.
    pub fn share(&self, pools: &[String]) -> Option<Share> {
        let terms = self.terms.as_ref()?;
        let pools = match (pools, terms.default_node_pools.as_slice(), &self.department) {
            ([], [], Some(department)) if department.default_node_pools.is_empty() => {
                vec!["default".to_owned()]
            }
            ([], [], Some(department)) => department.default_node_pools.clone(),
            // Counting every pool can miss a misfit, but cannot make one up.
            ([], [], None) => terms.quota.keys().cloned().collect(),
            ([], pools, _) | (pools, ..) => pools.to_vec(),
        };
        let quotas = pools.iter().filter_map(|pool| terms.quota.get(pool));
        Some(Share { gpus: quotas.map(|quota| quota.deserved_gpus()).sum::<Option<_>>()?, pools })
    }
}
