//! The GPUs that a project deserves, which are all that work that cannot be preempted may use.

use gpufleet_plugin::Context;
use gpufleet_rules::Quantity;

use super::org_unit::{OrgUnitSpec, PoolQuota};
use super::{Runai, api};

/// Where NVCF's agent runs container functions.
const NVCF_NAMESPACE: &str = "nvcf-backend";

/// A project as it will be after this plan.
#[derive(Clone)]
pub struct Allowance {
    pub project: String,
    /// `None` for a project that does not exist yet.
    id: Option<String>,
    /// Each is `None` while it is not known.
    spec: Option<OrgUnitSpec>,
    department: Option<OrgUnitSpec>,
}

/// The GPUs that a project deserves, or is limited to, on some pools together.
pub struct Share {
    pub gpus: Quantity,
    pub pools: Vec<String>,
    verb: &'static str,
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
        format!("{} {}{place}", self.verb, self.gpus)
    }
}

impl Allowance {
    pub(super) fn new(
        project: String,
        spec: Option<OrgUnitSpec>,
        department: Option<OrgUnitSpec>,
    ) -> Self {
        Self { project, id: None, spec, department }
    }

    pub(super) async fn of(live: &api::Project, runai: &Runai, cx: &Context) -> Self {
        let department = runai.find::<api::Department>(&live.parent_id, cx).await.ok().flatten();
        Self {
            project: live.unit.name.clone(),
            id: Some(live.unit.id.clone()),
            spec: OrgUnitSpec::after_plan::<api::Project>(&live.unit, cx),
            department: department
                .and_then(|it| OrgUnitSpec::after_plan::<api::Department>(&it.unit, cx)),
        }
    }

    /// What is deserved on `pools`, or with none on the default ones. `None` if it is unlimited or not known.
    pub fn share(&self, pools: &[String]) -> Option<Share> {
        self.total(pools, "deserves", PoolQuota::deserved_gpus)
    }

    /// As [`share`](Self::share), for the limit, which bounds preemptible work too.
    pub fn limit(&self, pools: &[String]) -> Option<Share> {
        let share = self.total(pools, "is limited to", PoolQuota::gpu_limit)?;
        // A pool that this plan makes has no entry yet, and will have no limit.
        let quota = &self.spec.as_ref()?.quota;
        share.pools.iter().all(|pool| quota.contains_key(pool)).then_some(share)
    }

    fn total(
        &self,
        pools: &[String],
        verb: &'static str,
        gpus: fn(&PoolQuota) -> Option<Quantity>,
    ) -> Option<Share> {
        let (spec, pools) = (self.spec.as_ref()?, self.pools(pools)?);
        let quotas = pools.iter().filter_map(|pool| spec.quota.get(pool));
        Some(Share { gpus: quotas.map(gpus).sum::<Option<_>>()?, pools, verb })
    }

    /// The pools that a workload which names these may run on.
    pub fn pools(&self, pools: &[String]) -> Option<Vec<String>> {
        let spec = self.spec.as_ref()?;
        Some(match (pools, spec.default_node_pools.as_slice(), &self.department) {
            ([], [], Some(department)) if department.default_node_pools.is_empty() => {
                vec!["default".to_owned()]
            }
            ([], [], Some(department)) => department.default_node_pools.clone(),
            // Counting every pool can miss a misfit, but cannot make one up.
            ([], [], None) => spec.quota.keys().cloned().collect(),
            ([], pools, _) | (pools, ..) => pools.to_vec(),
        })
    }

    pub(super) fn remember_for_nvcf(self, nvcf_cluster: &str, cx: &Context) {
        cx.remember(nvcf_cluster, Some(self));
    }

    /// The project that runs the functions of an NVCF cluster. Neither API links the two, so it is the project
    /// that names the cluster in `nvcf_cluster`, or else the one on `nvcf-backend` in a Run:ai cluster of that name.
    pub async fn for_nvcf(nvcf_cluster: &str, cx: &Context) -> Option<Self> {
        if let Some(known) = cx.recall(nvcf_cluster) {
            return known;
        }
        let found = Self::in_cluster_named(nvcf_cluster, cx).await;
        // The project may have been planned meanwhile, and knows better.
        cx.revise(nvcf_cluster, |known: &mut Option<Self>| {
            *known = known.take().or(found);
            known.clone()
        })
    }

    async fn in_cluster_named(name: &str, cx: &Context) -> Option<Self> {
        let runai = cx.service::<Runai>().await.ok()?;
        let cluster = runai.cluster(name, cx).await.ok()?;
        let projects =
            runai.list::<api::Project>(&[("clusterId", &cluster.uuid)], cx).await.ok()?;
        let project = projects.iter().find(|project| project.namespace() == NVCF_NAMESPACE)?;
        Some(Self::of(project, &runai, cx).await)
    }

    /// The NVCF functions that run in the project now: the name of each, and the GPUs that it holds.
    pub async fn running_functions(&self, cx: &Context) -> Option<Vec<(String, Quantity)>> {
        let filters = [("projectId", self.id.as_deref()?), ("type", api::NVCF_FUNCTION)];
        let workloads =
            cx.service::<Runai>().await.ok()?.list::<api::Workload>(&filters, cx).await.ok()?;
        let function = |workload: &api::Workload| {
            let name =
                workload.name.strip_suffix(&workload.id).and_then(|name| name.strip_suffix('-'));
            (name.unwrap_or(&workload.name).to_owned(), workload.allocated_resources.gpus())
        };
        Some(workloads.iter().map(function).collect())
    }
}
