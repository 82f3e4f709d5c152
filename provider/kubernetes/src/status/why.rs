//! Why one workload waits: the diagnosis that apply would give, and the checks that a plan would run.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Context, Parsed, Problem, Result};
use gpufleet_rules::fit::Source;
use gpufleet_rules::names::{did_you_mean, nearest};
use gpufleet_rules::usage::{Holder, Owner, QuotaUsage, Report, Snapshot, WorkloadId};
use serde::Serialize;

use super::snapshot;
use super::subject::{Subject, Unplaced};
use crate::client::{Api, Kubernetes};
use crate::view::View;
use crate::view::options::ConnectionOptions;
use crate::view::settings::Settings;
use crate::workload::checks::{self, PlannedWorkload};
use crate::workload::trial::Template;

/// How one workload is doing. Its JSON is a public interface: change it only by addition.
#[derive(Serialize)]
pub struct Explanation {
    /// Which one.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// Whether some of its pods have no node, or do not exist yet.
    pub waits: bool,
    /// A sentence on how far it has come, with no text of the cluster's.
    pub state: String,
    /// What holds it back, in the words of its scheduler, its controller or its node.
    pub reason: Option<String>,
    /// What the checks find.
    pub obstacles: Vec<Obstacle>,
    /// Its quota, after those above that.
    pub quotas: Vec<QuotaUsage>,
    /// The workloads that hold the GPUs of its quota, largest first.
    pub holders: Vec<Holder>,
    /// A sentence on each thing that the user may not read.
    pub not_visible: Vec<String>,
}

/// One thing that keeps a workload from starting.
#[derive(Serialize)]
pub struct Obstacle {
    /// A headline.
    pub summary: String,
    /// The numbers, and then the remedy.
    pub detail: String,
}

/// Explains the function, Job, pod or other workload of this name.
pub async fn explain(
    options: &ConnectionOptions,
    project: &str,
    name: &str,
) -> Result<Explanation> {
    let (cx, cluster) = &options.connect().await?;
    let api = cluster.api(cx);
    let mut snapshot = Box::pin(snapshot::read([project.to_owned()].into(), api)).await?;
    // Other projects can hold the same quota.
    snapshot.only_projects.clear();
    let report = Report::of(&snapshot);
    let of_project = || report.waiting.iter().filter(|it| it.workload.project == project);
    let subject = match Box::pin(Subject::find(project, name, &snapshot, api)).await? {
        Some(subject) => subject,
        None => {
            let waiting = of_project().find(|it| it.workload.name == name);
            let own = Owner::new(
                &waiting.ok_or_else(|| not_found(project, name, &snapshot))?.workload.kind,
                name,
            );
            Subject {
                owner: own.clone(),
                own,
                state: "It has no pods yet.".to_owned(),
                ..Subject::default()
            }
        }
    };
    let Subject { own, owner, mut state, reason, mut unplaced } = subject;
    let (workload, owner) = (WorkloadId::new(project, &own), WorkloadId::new(project, &owner));
    let waiting = of_project()
        .find(|it| it.workload == owner)
        .filter(|_| unplaced.is_some() || own.kind != "Pod");
    let failing = || Some(report.failing.iter().find(|it| it.workload == workload)?.reason.clone());
    let reason = reason.or_else(|| Some(waiting?.reason.clone())).or_else(failing);
    let waits = unplaced.is_some() || waiting.is_some();
    if !waits && reason.is_none() {
        state += " It waits for nothing.";
    }

    let mut obstacles = Vec::new();
    if let Some(unplaced) = &mut unplaced {
        if let Some((scheduler, quota)) = waiting.and_then(|it| it.queued_in.clone()) {
            (unplaced.scheduler, unplaced.quota) = (scheduler, Some(quota));
        }
        // A cluster can have several schedulers, and the checks ask the provider's settings which one is meant.
        let settings =
            Settings { scheduler: Some(Parsed(unplaced.scheduler)), ..options.settings() };
        let cx = Context::configured::<Kubernetes>(&settings);
        if owner.kind != "Deployment" {
            unplaced.rank_as_training();
        }
        obstacles = Box::pin(check(&workload, unplaced, cluster.api(&cx))).await;
        if obstacles.is_empty() {
            state += " The checks find nothing in its way, in what this user may read.";
        }
    }

    let held_in = || report.holders.iter().find(|it| it.workload == owner)?.quota.as_ref();
    let quota = waiting.and_then(|it| it.quota.as_ref()).or_else(held_in);
    let holders =
        report.holders.iter().filter(|it| waits && quota.is_some() && it.quota.as_ref() == quota);
    Ok(Explanation {
        quotas: quota.map(|name| lineage(name, &report.quotas)).unwrap_or_default(),
        holders: holders.cloned().collect(),
        not_visible: if waits { snapshot.not_visible } else { Vec::new() },
        workload,
        waits,
        state,
        reason,
        obstacles,
    })
}

async fn check(workload: &WorkloadId, unplaced: &Unplaced, api: Api<'_>) -> Vec<Obstacle> {
    let no_selector = BTreeMap::new();
    let template = Template {
        name: &workload.name,
        project: &workload.project,
        pod: &unplaced.template,
        selector: unplaced.selector.as_ref().unwrap_or(&no_selector),
        replicas: unplaced.replicas,
        gang: unplaced.gang.as_ref().map(|it| (it.size, it.same.as_deref())),
        quota: unplaced.quota.as_deref().filter(|_| !unplaced.is_admitted),
        node_group: None,
        platform: unplaced.scheduler.into(),
    };
    let planned = PlannedWorkload {
        template,
        source: Source::default(),
        live: None,
        companions: &[],
        max_replicas: None,
        needs_pod_metrics: false,
        must_surge: false,
        batch: None,
        // A pod that exists has passed `require_quota`.
        has_quota: unplaced.quota.is_some() || unplaced.selector.is_none(),
        has_placeholders: false,
        is_new: unplaced.selector.is_none(),
        is_change: true,
    };
    let findings = checks::of_existing(&planned, View::planned(Some(api), api.cx)).await;
    // The checks call every workload a function.
    let titled = |text: String| {
        let title = format!("{} {:?}", workload.kind, workload.name);
        let names = ["Function", "function"].map(|word| format!("{word} {:?}", workload.name));
        names.iter().fold(text, |text, name| text.replace(name, &title))
    };
    let obstacle = |problem: gpufleet_rules::Problem| Obstacle {
        summary: titled(problem.summary),
        detail: titled(problem.detail),
    };
    findings.into_iter().map(|finding| obstacle(finding.problem)).collect()
}

/// The quota of this name, after those above it. In the report, each of those is the nearest one that is less deep.
fn lineage(name: &str, quotas: &[QuotaUsage]) -> Vec<QuotaUsage> {
    let mut lineage = Vec::<QuotaUsage>::new();
    for quota in quotas.iter().rev().skip_while(|it| it.name != name) {
        if lineage.last().is_none_or(|below| quota.depth < below.depth) {
            lineage.push(quota.clone());
        }
    }
    lineage.reverse();
    lineage
}

fn not_found(project: &str, name: &str, snapshot: &Snapshot) -> Problem {
    let pods = snapshot.pods.iter().filter(|pod| pod.project == project);
    let names: BTreeSet<_> = pods.map(|pod| pod.owner.name.as_str()).collect();
    Problem::new(
        format!("There is no function, Job or pod {name:?} in project {project:?}"),
        format!(
            "`status --project {project}` lists what waits there.{}",
            did_you_mean(nearest(name, names))
        ),
    )
}
