//! The data source `gpufleet_quota`.

use gpufleet_plugin::{Attributes, Context, DataSource, Decimal, Parsed, Problem, Result};
use gpufleet_rules::quota::{Backend, Status, short_key};
use gpufleet_rules::{Quantity, gpu, names};
use serde_json::Value;

use super::spec::Amounts;
use super::{Quota, lookup};
use crate::client::{Api, Kubernetes, Selection};
use crate::view::{backend, queues};

/// Reads any queue or ResourceQuota as a quota, with what its work uses now.
///
/// `usage` moves, so test it in a `postcondition`: in an output, it would make every plan a change.
#[derive(Clone, Attributes)]
pub struct QuotaData {
    #[attribute(flatten)]
    quota: Quota,
    /// What its work uses now, as the scheduler counts it. A ResourceQuota counts only what it limits, and a
    /// Kueue Cohort all the queues below it.
    usage: Usage,
}

#[derive(Clone, Attributes)]
struct Usage {
    /// The GPUs that its work holds: cards, slices or replicas, and under KAI fractions too.
    gpus: Decimal,
    /// All that its work holds, under the same keys as `limit`. A resource that it does not use has no entry.
    resources: Amounts,
    /// The workloads that run. Null under `kai` and `native`, which do not count them.
    running_workloads: Option<u64>,
    /// The workloads that wait. Null under `kai` and `native`.
    pending_workloads: Option<u64>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The name of the queue, Cohort or ResourceQuota.
    #[attribute(check = names::dns_subdomain)]
    name: String,
    /// The namespace of the ResourceQuota. Required under the scheduler `native`.
    #[attribute(check = names::dns_label)]
    project: Option<String>,
}

impl DataSource for QuotaData {
    const TYPE_NAME: &'static str = "gpufleet_quota";
    type Service = Kubernetes;
    type Query = Query;

    async fn read(query: Query, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let (api, project) = (cluster.api(cx), query.project.as_deref());
        let backend = backend::of_cluster(api).await?;
        let live = lookup::existing(&query.name, project, backend, api).await?;
        let usage = Usage::of(status_of(live.main(), backend, api).await?)?;
        Ok(Self { quota: Quota::adopt(&query.name, project, backend, live, api).await?, usage })
    }
}

async fn status_of(main: &Value, backend: Backend, api: Api<'_>) -> Result<Status> {
    match backend {
        Backend::Kueue(version) if main["kind"] == "Cohort" => {
            let [cohorts, queues] =
                [version.cohort(), version.cluster_queue()].map(|kind| Selection::all(kind.into()));
            let (cohorts, queues) =
                tokio::try_join!(api.list::<Value>(&cohorts), api.list::<Value>(&queues))?;
            Ok(Status::of_cohort(main, &cohorts, &queues))
        }
        _ => Ok(queues::status_with_work(main, backend, api).await?),
    }
}

impl Usage {
    fn of(Status { used, running, pending, .. }: Status) -> Result<Self> {
        let devices = used.iter().filter(|(resource, _)| gpu::is_device(resource));
        let gpus: Quantity = devices.map(|(_, amount)| *amount).sum();
        Ok(Self {
            gpus: gpus.to_number(Quantity::ONE).to_string().parse().map_err(Problem::bug)?,
            resources: used
                .iter()
                .map(|(name, n)| (short_key(name).to_owned(), Parsed(*n)))
                .collect(),
            running_workloads: running,
            pending_workloads: pending,
        })
    }
}
