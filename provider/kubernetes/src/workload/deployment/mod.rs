//! The Deployment, as a kind of workload.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::{DeploymentCondition, DeploymentStatus, ReplicaSet};
use serde::Deserialize;
use serde_json::Value;

use super::diagnosis::{Cause, Outlook};
use super::kind::Revision;
use super::progress::may_be_unavailable;
use super::{RolloutProgress, Stage, WorkloadKind};
use crate::apply::FieldPath;
use crate::client::{Api, ApiError, Json, Kind, Selection};

const REVISION: &str = "deployment.kubernetes.io/revision";

pub struct Deployment;

impl WorkloadKind for Deployment {
    fn api_kind(&self) -> Kind {
        Kind::DEPLOYMENT
    }

    fn revision_field(&self) -> &'static [&'static str] {
        &["spec", "template"]
    }

    fn template_in<'a>(&self, revision: &'a Value) -> &'a Value {
        revision
    }

    fn bounds_field(&self) -> &'static [&'static str] {
        &["spec", "strategy", "rollingUpdate"]
    }

    fn stored_bounds(&self, bounds: Value) -> Value {
        bounds
    }

    fn selector(&self, deployment: &Value) -> Option<BTreeMap<String, String>> {
        Some(deployment["spec"]["selector"]["matchLabels"].string_map())
    }

    fn serving_labels(&self, _: &str) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn pods(&self, deployment: &Value) -> Selection {
        selected(Kind::POD, deployment)
    }

    fn pods_per_replica(&self, _: &Value) -> u32 {
        1
    }

    fn progress(&self, deployment: &Value) -> RolloutProgress {
        let status = DeploymentStatus::deserialize(&deployment["status"]).unwrap_or_default();
        let count = |count: Option<i32>| count.and_then(|it| it.try_into().ok()).unwrap_or(0);
        let desired = deployment["spec"]["replicas"].integer().unwrap_or(1);
        RolloutProgress {
            desired,
            existing: count(status.replicas),
            updated: count(status.updated_replicas),
            available: count(status.available_replicas),
            may_be_unavailable: may_be_unavailable(
                &deployment["spec"]["strategy"]["rollingUpdate"],
                desired,
            ),
            is_observed: status.observed_generation
                >= deployment["metadata"]["generation"].as_i64(),
            may_count_surge: false,
            stage: stage(deployment, &status),
        }
    }

    fn obstacle<'a>(&self, deployment: &'a Value, _: Api<'a>) -> BoxFuture<'a, Option<Cause>> {
        async { obstacle(deployment) }.boxed()
    }

    fn revisions<'a>(
        &self,
        deployment: &'a Value,
        api: Api<'a>,
    ) -> BoxFuture<'a, Result<Vec<Revision>, ApiError>> {
        async move {
            let sets = api.list(&selected(Kind::of::<ReplicaSet>(), deployment)).await?;
            Ok(revisions(deployment, sets))
        }
        .boxed()
    }
}

/// The objects of a kind that the selector of a Deployment or a ReplicaSet matches.
fn selected(kind: Kind, owner: &Value) -> Selection {
    Selection::all(kind)
        .within(owner["metadata"]["namespace"].text())
        .labelled(&owner["spec"]["selector"]["matchLabels"].string_map())
}

fn revision_number(object: &Value) -> Option<u64> {
    object["metadata"]["annotations"][REVISION].text().parse().ok()
}

fn revisions(deployment: &Value, mut sets: Vec<Value>) -> Vec<Revision> {
    sets.retain(|set| {
        !set["metadata"]["ownerReferences"].item_with("uid", deployment.uid()).is_null()
    });
    sets.sort_by_key(revision_number);
    let revision = |set: &Value| {
        let mut template = set["spec"]["template"].clone();
        FieldPath::new(&["metadata", "labels", "pod-template-hash"]).remove(&mut template);
        Revision {
            is_current: revision_number(set) == revision_number(deployment),
            pods: selected(Kind::POD, set),
            content: template,
            available: set["status"]["availableReplicas"].integer().unwrap_or(0),
        }
    };
    sets.iter().map(revision).collect()
}

fn condition<'a>(status: &'a DeploymentStatus, name: &str) -> Option<&'a DeploymentCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_.as_deref() == Some(name))
}

fn stage(deployment: &Value, status: &DeploymentStatus) -> Stage {
    let progressing = condition(status, "Progressing");
    match progressing.and_then(|condition| condition.reason.as_deref()) {
        Some("ProgressDeadlineExceeded") => {
            let time = progressing.and_then(|condition| condition.last_update_time.as_ref());
            Stage::Overdue(time.map(|time| time.0).unwrap_or_default())
        }
        Some("NewReplicaSetAvailable") => Stage::Finished,
        _ if revision_number(deployment) > Some(1) => Stage::Replacing,
        _ => Stage::Starting,
    }
}

fn obstacle(deployment: &Value) -> Option<Cause> {
    let status = DeploymentStatus::deserialize(&deployment["status"]).ok()?;
    pause(deployment, &status).or_else(|| refusal(&status))
}

/// A paused Deployment still scales, but replaces no replica.
fn pause(deployment: &Value, status: &DeploymentStatus) -> Option<Cause> {
    (deployment["spec"]["paused"] == true && status.updated_replicas < status.replicas).then(|| {
        let (namespace, name) = (deployment["metadata"]["namespace"].text(), deployment.name());
        let text = format!(
            "Someone paused its rollout. Run `kubectl rollout resume -n {namespace} deployment/{name}`."
        );
        Cause::new(Outlook::HOPELESS, text)
    })
}

/// The same apply may yet free the quota, or make the ServiceAccount, for want of which pods are refused.
fn refusal(status: &DeploymentStatus) -> Option<Cause> {
    let failure =
        condition(status, "ReplicaFailure").filter(|it| it.status.as_deref() == Some("True"))?;
    let message = failure.message.as_deref().unwrap_or_default();
    Some(Cause::new(Outlook::DOUBTFUL, format!("Its pods are refused: {message}")))
}
