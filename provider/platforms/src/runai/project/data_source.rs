//! The data source `gpufleet_runai_project`.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Context, DataSource, Draft, Problem, Result};
use gpufleet_rules::Quantity;
use serde_json::Number;

use super::Project;
use crate::drift::Tracking;
use crate::runai::org_unit::{MEGABYTE, MILLICORE};
use crate::runai::workloads::Amounts;
use crate::runai::{Runai, api};

/// A Run:ai project, with its quota and what its workloads use now.
///
/// The usage moves. In an output it makes `plan -detailed-exitcode` answer 2, so prefer a `postcondition`.
#[derive(Clone, Attributes)]
pub struct ProjectData {
    #[attribute(flatten, without = Tracking::DRIFT)]
    project: Project,
    /// What it uses on all node pools together.
    usage: Usage,
    /// The same by node pool.
    usage_by_node_pool: BTreeMap<String, Usage>,
}

#[derive(Clone, Default, Attributes)]
struct Usage {
    /// What its workloads hold.
    allocated: Amounts,
    /// The part of that which cannot be preempted.
    allocated_non_preemptible: Amounts,
    /// What its workloads ask for, pending ones too.
    requested: Amounts,
}

impl From<&api::QuotaStatus> for Usage {
    fn from(status: &api::QuotaStatus) -> Self {
        let amounts = |usage: &Option<api::Usage>| {
            let Some(usage) = usage else { return Amounts::default() };
            let amount = |number: &Option<Number>, unit| {
                number.as_ref().and_then(|it| Quantity::from_number(it, unit)).unwrap_or_default()
            };
            Amounts::new(
                amount(&usage.gpu, Quantity::ONE),
                amount(&usage.cpu, MILLICORE),
                amount(&usage.memory, MEGABYTE),
            )
        };
        Self {
            allocated: amounts(&status.allocated),
            allocated_non_preemptible: amounts(&status.allocated_non_preemptible),
            requested: amounts(&status.requested),
        }
    }
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The project's id. Give this, or `cluster_id` and `name`.
    #[attribute(check = api::check_numeric_id, conflicts_with = Self::NAME)]
    id: Option<String>,
    /// The UUID of its cluster.
    #[attribute(check = api::check_cluster_id, requires = Self::NAME)]
    cluster_id: Option<String>,
    /// Its name.
    #[attribute(non_empty, requires = Self::CLUSTER_ID)]
    name: Option<String>,
}

impl DataSource for ProjectData {
    const TYPE_NAME: &str = "gpufleet_runai_project";
    type Service = Runai;
    type Query = Query;

    fn validate(config: &Draft<Query>) -> Result<()> {
        if config.is_null(Query::ID) && config.is_null(Query::NAME) {
            return Err(Problem::new("Missing attribute", "Set `id`, or `cluster_id` and `name`."));
        }
        Ok(())
    }

    async fn read(query: Query, runai: &Runai, cx: &Context) -> Result<Self> {
        let id = match query.cluster_id.zip(query.name) {
            Some((cluster_id, name)) => {
                runai.get_named::<api::Project>(&cluster_id, &name, cx).await?.unit.id
            }
            None => query.id.unwrap_or_default(),
        };
        let live: api::Project = runai.get(&id, cx).await?;
        let by_pool = live.status.node_pool_quota_statuses.iter();
        Ok(Self {
            project: Project {
                department_id: Some(live.parent_id.clone()),
                ..Project::imported(&live)?
            },
            usage: (&live.status.quota_status).into(),
            usage_by_node_pool: by_pool
                .map(|pool| (pool.node_pool_name.clone(), pool.into()))
                .collect(),
        })
    }
}
