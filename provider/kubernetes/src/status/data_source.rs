//! The data source `gpufleet_usage`. Its rows are read from the report's JSON, so a figure has one name in both.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Context, DataSource, Decimal, Problem, Result};
use gpufleet_rules::names;
use gpufleet_rules::usage::{Report, Trouble};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::snapshot;
use crate::client::Kubernetes;

/// Reads who holds the GPUs and who waits for them, as the [`status`](../guides/status.md) command shows it. It works
/// on any cluster, enrolled or not. A GPU is what a pod asks for: a card, a slice or a replica, or under KAI a fraction.
///
/// The figures move, so test them in a `postcondition` or a `check`: in an output, they would make every plan a change.
#[derive(Clone, Attributes)]
pub struct UsageData {
    /// The project that it is limited to.
    project: Option<String>,
    /// The sums over `projects`.
    totals: Totals,
    /// All of the cluster's GPU nodes. Null unless the user may list the nodes and all pods.
    capacity: Option<Capacity>,
    /// The quotas of the provider's scheduler by name, and the ResourceQuotas that limit GPUs by `PROJECT/NAME`.
    /// A Kueue Cohort with the name of a queue is under `cohort:NAME`.
    quotas: BTreeMap<String, QuotaUsage>,
    /// The projects that hold GPUs, wait for them, have a quota or are a `gpufleet_project`, by name.
    projects: BTreeMap<String, ProjectUsage>,
    /// The GPU nodes by node group, or else by Kueue's flavor, or else by their card.
    node_groups: BTreeMap<String, GroupUsage>,
    /// The workloads that wait for GPUs, longest first.
    waiting: Vec<Waiting>,
    /// What is wrong with each unhealthy GPU node, by its name.
    unhealthy_nodes: BTreeMap<String, String>,
    /// What is wrong with each workload that holds GPUs for a pod that cannot run, by `PROJECT/NAME`.
    failing: BTreeMap<String, String>,
    /// Why the pods of a running function would not start again, by `PROJECT/NAME`.
    cannot_restart: BTreeMap<String, String>,
    /// A sentence on each thing that the user may not read.
    not_visible: Vec<String>,
}

#[derive(Clone, Attributes, Deserialize)]
struct Totals {
    /// The GPUs of pods that have a node.
    held: Decimal,
    /// The GPUs that work with no node asks for.
    waiting: Decimal,
    /// The part of `held` that no queue counts.
    outside_queues: Decimal,
}

#[derive(Clone, Attributes, Deserialize)]
struct Capacity {
    /// How many nodes there are.
    nodes: u64,
    /// The healthy nodes of which no GPU is held.
    free_nodes: u64,
    /// Physical cards, as far as the nodes show them.
    cards: u64,
    /// The GPUs that the cards offer: the sum of `held`, `free` and `unavailable`.
    gpus: Decimal,
    /// The GPUs that pods hold.
    held: Decimal,
    /// The GPUs that a pod could get.
    free: Decimal,
    /// The GPUs that are unhealthy, or on a node that is cordoned or not ready.
    unavailable: Decimal,
}

#[derive(Clone, Attributes, Deserialize)]
struct Guarantee {
    /// The GPUs that are guaranteed to it. Null where none are set, or there is no bound.
    guaranteed: Option<Decimal>,
    /// The GPUs that are held beyond that guarantee.
    borrowed: Decimal,
}

#[derive(Clone, Attributes, Deserialize)]
struct QuotaUsage {
    /// The quota above it, whose figures include its own.
    parent: Option<String>,
    /// The GPUs that its scheduler charges to it.
    held: Decimal,
    #[attribute(flatten)]
    #[serde(flatten)]
    guarantee: Guarantee,
    /// Its limit on GPUs, if it has one.
    limit: Option<Decimal>,
    /// The GPUs that its work with no node asks for.
    waiting: Decimal,
    /// Whether it admits no new work.
    closed: bool,
}

#[derive(Clone, Attributes, Deserialize)]
struct ProjectUsage {
    #[attribute(flatten)]
    #[serde(flatten)]
    totals: Totals,
    #[attribute(flatten)]
    #[serde(flatten)]
    guarantee: Guarantee,
}

#[derive(Clone, Attributes, Deserialize)]
struct GroupUsage {
    #[attribute(flatten)]
    #[serde(flatten)]
    capacity: Capacity,
    #[attribute(flatten)]
    #[serde(flatten)]
    guarantee: Guarantee,
    /// The GPUs that wait, and can go to no other group.
    waiting: Decimal,
}

#[derive(Clone, Attributes, Deserialize)]
struct Waiting {
    /// Its namespace.
    project: String,
    /// Its name.
    name: String,
    /// Its kind, such as `Deployment` or `Job`.
    kind: String,
    /// Its quota. Null outside any queue.
    quota: Option<String>,
    /// Its pods that have no node, or do not exist yet.
    pods: u64,
    /// The GPUs that they ask for.
    gpus: Decimal,
    /// Why it waits.
    reason: String,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The only project to report, with its quotas. Left out, it reports all that the user may read.
    #[attribute(check = names::dns_label)]
    project: Option<String>,
}

impl DataSource for UsageData {
    const TYPE_NAME: &'static str = "gpufleet_usage";
    type Service = Kubernetes;
    type Query = Query;

    async fn read(query: Query, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        // Two schedulers can each have a queue of one name, so the provider must know its own.
        api.scheduler().await?;
        let snapshot =
            Box::pin(snapshot::read(query.project.iter().cloned().collect(), api)).await?;
        Self::of(query.project, Report::of(&snapshot))
    }
}

impl UsageData {
    fn of(project: Option<String>, report: Report) -> Result<Self> {
        let (parents, queues): (Vec<_>, Vec<_>) =
            report.quotas.iter().partition(|it| it.kind == "parent");
        let mut quotas = by_name(queues.into_iter().map(|it| (&it.name, it)))?;
        for parent in parents {
            let prefix = if quotas.contains_key(&parent.name) { "cohort:" } else { "" };
            quotas.insert(format!("{prefix}{}", parent.name), converted(parent)?);
        }
        let reasons = |troubles: Vec<Trouble>| {
            troubles.into_iter().map(|it| (it.workload.to_string(), it.reason)).collect()
        };
        Ok(Self {
            project,
            totals: converted(&report.totals)?,
            capacity: converted(&report.capacity)?,
            quotas,
            projects: by_name(report.projects.iter().map(|it| (&it.name, it)))?,
            node_groups: by_name(report.node_groups.iter().map(|it| (&it.name, it)))?,
            waiting: converted(&report.waiting)?,
            unhealthy_nodes: report
                .unhealthy_nodes
                .into_iter()
                .map(|it| (it.name, it.reason))
                .collect(),
            failing: reasons(report.failing),
            cannot_restart: reasons(report.cannot_restart),
            not_visible: report.not_visible,
        })
    }
}

fn converted<T: DeserializeOwned>(figures: &impl Serialize) -> Result<T> {
    serde_json::to_value(figures).and_then(serde_json::from_value).map_err(Problem::bug)
}

fn by_name<'a, T: DeserializeOwned>(
    rows: impl Iterator<Item = (&'a String, &'a (impl Serialize + 'a))>,
) -> Result<BTreeMap<String, T>> {
    rows.map(|(name, row)| Ok((name.clone(), converted(row)?))).collect()
}
