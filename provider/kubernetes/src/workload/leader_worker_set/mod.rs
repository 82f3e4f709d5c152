//! The LeaderWorkerSet, as a kind of workload. A replica is a group: a leader, which takes the requests, and workers.
//!
//! One StatefulSet holds the leaders, `NAME-GROUP`. Each leader owns a StatefulSet of workers, `NAME-GROUP-WORKER`.

mod obstacle;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::ControllerRevision;
use serde_json::{Value, json};

use super::diagnosis::Cause;
use super::kind::Revision;
use super::progress::may_be_unavailable;
use super::{RolloutProgress, Stage, WorkloadKind};
use crate::apply::FieldPath;
use crate::client::{Api, ApiError, Json, Kind, Selection};

/// On every pod of a set, with the set's name.
pub const NAME_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
/// Has one value on the pods of one group.
pub const GROUP_KEY_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-key";
/// On every pod of a set, with the number of pods in a group.
pub const SIZE_ANNOTATION: &str = "leaderworkerset.sigs.k8s.io/size";
const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
const WORKER_LABEL: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const REVISION_LABEL: &str = "leaderworkerset.sigs.k8s.io/template-revision-hash";

pub struct LeaderWorkerSet;

impl LeaderWorkerSet {
    pub const KIND: Kind =
        Kind::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets");
}

impl WorkloadKind for LeaderWorkerSet {
    fn api_kind(&self) -> Kind {
        Self::KIND
    }

    fn revision_field(&self) -> &'static [&'static str] {
        &["spec", "leaderWorkerTemplate"]
    }

    /// With no template of their own, leaders are made from the workers'.
    fn template_in<'a>(&self, revision: &'a Value) -> &'a Value {
        revision.get("leaderTemplate").unwrap_or(&revision["workerTemplate"])
    }

    fn bounds_field(&self) -> &'static [&'static str] {
        &["spec", "rolloutStrategy", "rollingUpdateConfiguration"]
    }

    /// Groups below the `partition` would never be updated.
    fn stored_bounds(&self, mut bounds: Value) -> Value {
        FieldPath::new(&["partition"]).set(&mut bounds, json!(0));
        bounds
    }

    fn selector(&self, _: &Value) -> Option<BTreeMap<String, String>> {
        None
    }

    fn serving_labels(&self, name: &str) -> BTreeMap<String, String> {
        [(NAME_LABEL, name), (WORKER_LABEL, "0")].map(|(key, it)| (key.into(), it.into())).into()
    }

    fn pods(&self, set: &Value) -> Selection {
        belonging_to(set, Kind::POD, None)
    }

    fn pods_per_replica(&self, set: &Value) -> u32 {
        self.revision(set)["size"].integer().unwrap_or(1)
    }

    fn progress(&self, set: &Value) -> RolloutProgress {
        let count = |name: &str| set["status"][name].integer().unwrap_or(0);
        let holds = |condition: &str| set.condition(condition)["status"] == "True";
        let desired = set["spec"]["replicas"].integer().unwrap_or(1);
        let bounds = &set["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"];
        let may_surge = bounds["maxSurge"] != 0 && bounds["maxSurge"] != "0%";
        let stage = match set.condition("Available") {
            _ if holds("UpdateInProgress") => Stage::Replacing,
            // A condition that has held once stays in the list.
            Value::Null => Stage::Starting,
            _ => Stage::Finished,
        };
        RolloutProgress {
            desired,
            existing: count("replicas"),
            updated: count("updatedReplicas"),
            available: count("readyReplicas"),
            may_be_unavailable: may_be_unavailable(bounds, desired),
            is_observed: set["status"]["observedGeneration"].as_i64()
                >= set["metadata"]["generation"].as_i64(),
            // An extra group is counted while the one that it covers for is being made anew.
            may_count_surge: may_surge && !holds("Available"),
            stage,
        }
    }

    fn obstacle<'a>(&self, set: &'a Value, api: Api<'a>) -> BoxFuture<'a, Option<Cause>> {
        obstacle::find(set, api).boxed()
    }

    fn revisions<'a>(
        &self,
        set: &'a Value,
        api: Api<'a>,
    ) -> BoxFuture<'a, Result<Vec<Revision>, ApiError>> {
        async move {
            let (stored, pods) = history(set, api).await?;
            Ok(revisions(set, &stored, &pods))
        }
        .boxed()
    }
}

/// A set's objects of one kind, and of one revision if that is given.
fn belonging_to(set: &Value, kind: Kind, revision: Option<&str>) -> Selection {
    let labels =
        [(NAME_LABEL, set.name())].into_iter().chain(revision.map(|it| (REVISION_LABEL, it)));
    Selection::all(kind)
        .within(set["metadata"]["namespace"].text())
        .labelled(&labels.map(|(key, value)| (key.into(), value.into())).collect())
}

/// A set's ControllerRevisions, oldest first, and its pods.
async fn history(set: &Value, api: Api<'_>) -> Result<(Vec<Value>, Vec<Value>), ApiError> {
    let [stored, pods] =
        [Kind::of::<ControllerRevision>(), Kind::POD].map(|kind| belonging_to(set, kind, None));
    let (mut stored, pods) = tokio::try_join!(api.list::<Value>(&stored), api.list(&pods))?;
    // The StatefulSets' own revisions bear the same label.
    stored.retain(|it| !it["metadata"]["ownerReferences"].item_with("uid", set.uid()).is_null());
    stored.sort_by_key(|it| it["revision"].as_i64());
    Ok((stored, pods))
}

fn revisions(set: &Value, stored: &[Value], pods: &[Value]) -> Vec<Revision> {
    let revision = |object: &Value| {
        let mut content = LeaderWorkerSet.revision(&object["data"]).clone();
        FieldPath::new(&["$patch"]).remove(&mut content);
        Revision {
            is_current: stored.last().is_some_and(|last| last.uid() == object.uid()),
            pods: belonging_to(set, Kind::POD, Some(hash_of(object))),
            available: ready_groups(object, pods).len().try_into().unwrap_or(u32::MAX),
            content,
        }
    };
    stored.iter().map(revision).collect()
}

fn hash_of(object: &Value) -> &str {
    object["metadata"]["labels"][REVISION_LABEL].text()
}

/// The indices of the groups that have all of their pods at this ControllerRevision, and ready.
fn ready_groups<'a>(revision: &Value, pods: &'a [Value]) -> Vec<&'a str> {
    let mut ready = BTreeMap::<_, u32>::new();
    for pod in pods.iter().filter(|pod| hash_of(pod) == hash_of(revision) && !pod.is_terminating())
    {
        *ready.entry(pod["metadata"]["labels"][GROUP_LABEL].text()).or_default() +=
            u32::from(pod.condition("Ready")["status"] == "True");
    }
    let size = LeaderWorkerSet.pods_per_replica(&revision["data"]);
    ready.into_iter().filter(|(_, count)| *count >= size).map(|(group, _)| group).collect()
}
