//! Finding the workload that `--why` names, and what its own pods and controller say.

use std::collections::BTreeMap;

use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::Gang;
use gpufleet_rules::scheduler::Enforcement;
use gpufleet_rules::usage::{self, Owner, Snapshot};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reader::if_allowed;
use crate::apply::FieldPath;
use crate::client::{Api, ApiError, Json, Key, Kind, Selection};
use crate::view::survey::UNFINISHED;
use crate::workload::diagnosis::{diagnose, diagnose_pods};
use crate::workload::leader_worker_set::NAME_LABEL;
use crate::workload::{KINDS, blocks, kind_of, queue};

/// A function, a Job, a pod, or the pods of another kind of workload.
#[derive(Default)]
pub struct Subject {
    /// As it was named.
    pub own: Owner,
    /// The workload that the report counts it under.
    pub owner: Owner,
    /// A sentence on how far it has come, with no text of the cluster's.
    pub state: String,
    /// What holds it back, in the words of its scheduler, its controller or its node.
    pub reason: Option<String>,
    /// Set if some of its pods have no node, or do not exist.
    pub unplaced: Option<Unplaced>,
}

/// What the checks need to judge a subject.
pub struct Unplaced {
    pub template: Value,
    pub replicas: u32,
    pub gang: Option<Gang>,
    /// Selects its pods. Without one, `replicas` counts only those that wait.
    pub selector: Option<BTreeMap<String, String>>,
    pub scheduler: Scheduler,
    pub quota: Option<String>,
    /// Whether its queue counts it already, so that only nodes can be in its way.
    pub is_admitted: bool,
}

impl Subject {
    /// A function goes before a Job of the same name, and that before a pod.
    pub async fn find(
        project: &str,
        name: &str,
        snapshot: &Snapshot,
        api: Api<'_>,
    ) -> Result<Option<Self>, ApiError> {
        let pods: Vec<_> =
            snapshot.pods.iter().filter(|it| it.project == project && !it.is_terminating).collect();
        let owned: Vec<_> = pods.iter().copied().filter(|it| it.owner.name == name).collect();
        for kind in KINDS {
            if let Some(workload) = get(kind.api_kind().within(project, name), api).await? {
                return Ok(Some(Box::pin(Self::of_function(&workload, &owned, api)).await));
            }
        }
        if let Some(job) = get(Kind::of::<Job>().within(project, name), api).await? {
            return Box::pin(Self::of_job(&job, api)).await.map(Some);
        }
        let neediest = owned.iter().min_by_key(|it| (it.node.is_some(), it.fault.is_none()));
        let sample = Kind::POD.within(project, neediest.map_or(name, |it| &it.name));
        let Some(pod) = get(sample, api).await? else { return Ok(None) };
        let (own, owner) = match neediest {
            Some(it) => (it.owner.clone(), it.owner.clone()),
            None => {
                let listed = pods.iter().find(|it| it.name == name);
                (Owner::new("Pod", name), listed.map(|it| it.owner.clone()).unwrap_or_default())
            }
        };
        Ok(Some(Self { own, owner, ..Box::pin(Self::of_pods(&pod, &owned, api)).await }))
    }

    async fn of_function(workload: &Value, pods: &[&usage::Pod], api: Api<'_>) -> Self {
        let kind = kind_of(workload);
        let (own, progress) =
            (Owner::new(&kind.api_kind().name, workload.name()), kind.progress(workload));
        let lacks_pods = progress.updated < progress.desired && !progress.has_old_replicas();
        let of_set = || [(NAME_LABEL.to_owned(), workload.name().to_owned())].into();
        let selector = kind.selector(workload).unwrap_or_else(of_set);
        let unplaced = (lacks_pods || pods.iter().any(|it| it.node.is_none()))
            .then(|| Unplaced::of(workload, progress.desired, Some(selector)));
        Self {
            owner: own.clone(),
            own,
            state: progress.to_string(),
            reason: diagnose(kind, workload, progress.desired, api).await.map(|it| it.text),
            unplaced,
        }
    }

    async fn of_job(job: &Value, api: Api<'_>) -> Result<Self, ApiError> {
        let (project, own) = (job["metadata"]["namespace"].text(), Owner::new("Job", job.name()));
        let subject = Self { owner: own.clone(), own, ..Self::default() };
        if ["Complete", "Failed"].iter().any(|it| job.condition(it)["status"] == "True") {
            return Ok(Self { state: "It has ended.".to_owned(), ..subject });
        }
        let selector = job["spec"]["selector"]["matchLabels"].string_map();
        let own_pods = Selection::all(Kind::POD).within(project).labelled(&selector);
        let pods: Vec<Pod> = api.list(&own_pods.with_fields(UNFINISHED)).await?;
        let count = |number: &Value| number.integer::<u32>();
        let left = count(&job["spec"]["completions"])
            .map(|all| all.saturating_sub(count(&job["status"]["succeeded"]).unwrap_or(0)));
        let wanted = count(&job["spec"]["parallelism"]).unwrap_or(1).min(left.unwrap_or(u32::MAX));
        let placed = pods
            .iter()
            .filter(|pod| pod.spec.as_ref().is_some_and(|it| it.node_name.is_some()))
            .count();
        let is_short = u32::try_from(placed).is_ok_and(|placed| placed < wanted);
        let is_suspended = job["spec"]["suspend"] == true;
        let mut reason = diagnose_pods(&pods, None, wanted, api).await.map(|it| it.text);
        if reason.is_none() && is_short && !is_suspended {
            reason = refusal(job, api).await?;
        }
        Ok(Self {
            state: match is_suspended {
                true => {
                    "It is suspended, so it has no pods until its queue or its owner resumes it."
                        .to_owned()
                }
                false => format!("{placed} of {wanted} pods have a node."),
            },
            reason,
            unplaced: is_short.then(|| Unplaced::of(job, wanted, Some(selector))),
            ..subject
        })
    }

    /// `sample` stands for all the pods of its workload, or for itself if `all` is empty.
    async fn of_pods(sample: &Value, all: &[&usage::Pod], api: Api<'_>) -> Self {
        let has_node = sample["spec"]["nodeName"].is_string();
        let waiting = all.iter().filter(|it| it.node.is_none()).count().max(usize::from(!has_node));
        let replicas = waiting.try_into().unwrap_or(u32::MAX);
        let phase = sample["status"]["phase"].text();
        let typed = Vec::from_iter(Pod::deserialize(sample).ok().filter(|_| phase != "Succeeded"));
        let unplaced = (!has_node).then(|| {
            let (labels, annotations) = (&sample["metadata"]["labels"], &sample["metadata"]["annotations"]);
            let template = json!({ "metadata": { "labels": labels, "annotations": annotations }, "spec": sample["spec"] });
            let unplaced = Unplaced::of(&json!({ "spec": { "template": template } }), replicas, None);
            let admits_by_gate = unplaced.scheduler.profile().enforcement == Enforcement::Admission;
            Unplaced { is_admitted: admits_by_gate && sample["spec"]["schedulingGates"].items().is_empty(), ..unplaced }
        });
        let state = match all.len() {
            _ if ["Succeeded", "Failed"].contains(&phase) => "It has ended.".to_owned(),
            0 | 1 => if has_node { "It has a node." } else { "It has no node." }.to_owned(),
            all => format!("{} of {all} pods have a node.", all - waiting),
        };
        let reason = diagnose_pods(&typed, None, 1, api).await.map(|it| it.text);
        Self { state, reason, unplaced, ..Self::default() }
    }
}

impl Unplaced {
    /// The checks take a pod with no priority for a Deployment's, which KAI never preempts. It does preempt others.
    pub fn rank_as_training(&mut self) {
        let Some(rule) = self.scheduler.profile().preemptibility else { return };
        let label = FieldPath::new(&["metadata", "labels", rule.label]);
        if self.template["spec"]["priorityClassName"].is_null()
            && label.get(&self.template).is_none()
        {
            label.set(&mut self.template, rule.yes.into());
        }
    }

    fn of(workload: &Value, replicas: u32, selector: Option<BTreeMap<String, String>>) -> Self {
        let (kind, scheduler) = (kind_of(workload), queue::scheduler_of(workload));
        let (size, same) =
            (kind.pods_per_replica(workload), blocks::read(workload).map(|(label, _)| label));
        Self {
            template: kind.template(workload).clone(),
            replicas,
            gang: (size > 1).then_some(Gang { size, same }),
            selector,
            scheduler,
            quota: queue::quota_of(scheduler, workload, true),
            is_admitted: false,
        }
    }
}

/// An object that the user may not read is passed over, like one that does not exist.
async fn get(key: Key, api: Api<'_>) -> Result<Option<Value>, ApiError> {
    Ok(if_allowed(Box::pin(api.get(&key)).await)?.flatten())
}

/// Only an Event says that a Job's pods are refused.
async fn refusal(job: &Value, api: Api<'_>) -> Result<Option<String>, ApiError> {
    let about_job = Selection::all(Kind::of::<Event>())
        .within(job["metadata"]["namespace"].text())
        .with_fields(format!("involvedObject.uid={},reason=FailedCreate", job.uid()));
    let events: Vec<Event> = if_allowed(api.list(&about_job).await)?.unwrap_or_default();
    let latest = events.into_iter().max_by_key(|it| it.last_timestamp.clone());
    Ok(latest.and_then(|it| Some(format!("Its pods are refused: {}", it.message?))))
}
