//! The data source `gpufleet_function`.

use gpufleet_plugin::{Attributes, Context, DataSource, Result};
use gpufleet_rules::names;

use super::Function;
use crate::apply;
use crate::client::Kubernetes;
use crate::resources::adoption::Purpose;
use crate::view::usage::Usage;
use crate::workload::RolloutProgress;
use crate::workload::pod::Secrets;

/// Reads any Deployment or LeaderWorkerSet as a function, with its replicas and what they use now.
///
/// `usage` moves, so test it in a `postcondition`: in an output, it would make every plan a change.
#[derive(Clone, Attributes)]
pub struct FunctionData {
    #[attribute(flatten, without = Function::SMOKE_TEST, without = Secrets::SECRETS)]
    function: Function,
    /// Its replicas, and what they use now.
    usage: FunctionUsage,
}

#[derive(Clone, Attributes)]
struct FunctionUsage {
    /// How many replicas should run, as an autoscaler may have set it.
    desired_replicas: u32,
    /// How many are ready.
    ready_replicas: u32,
    /// How many are of the latest revision.
    updated_replicas: u32,
    #[attribute(flatten)]
    pods: Usage,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The name of the Deployment or LeaderWorkerSet.
    #[attribute(check = names::dns_subdomain)]
    name: String,
    /// Its namespace.
    #[attribute(check = names::dns_label)]
    project: String,
}

impl DataSource for FunctionData {
    const TYPE_NAME: &'static str = "gpufleet_function";
    type Service = Kubernetes;
    type Query = Query;

    async fn read(query: Query, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        let function =
            Box::pin(Function::find(&query.project, &query.name, Purpose::Lookup, api)).await?;
        let workload = apply::existing(&function.workload_key(), api).await?;
        let kind = function.workload_kind();
        let pods = api.pods(kind.pods(&workload)).await?;
        let RolloutProgress { desired, updated, available, .. } = kind.progress(&workload);
        let usage = FunctionUsage {
            desired_replicas: desired,
            ready_replicas: available,
            updated_replicas: updated,
            pods: Usage::of(&pods),
        };
        Ok(Self { function, usage })
    }
}
