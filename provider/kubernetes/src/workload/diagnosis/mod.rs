//! Why a workload's replicas are not ready, in the words of whatever stops them.
//!
//! A container's output can hold secrets that we cannot know. So nothing here quotes a log, a termination
//! message, or what a probe or a hook printed.

mod growth;
mod pod;
mod queue;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
pub use queue::KUEUE_WORKLOAD;
use serde_json::Value;

use super::WorkloadKind;
use crate::client::{Api, ApiError, Kind, Selection};

/// A container may fail a few times while something that it needs comes up.
pub(super) const CRASHES_TOLERATED: i32 = 2;

/// Something that keeps a replica from being ready.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub outlook: Outlook,
    /// Whole sentences.
    pub text: String,
}

/// What waiting can do about a cause. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// Once it has lasted this long, waiting is pointless.
    FailsAfter(Duration),
    /// It needs something that may come at any time, such as a node or a Secret.
    Blocked,
    /// It needs a node, and one can still come. That may take longer than any deadline of the rollout's own.
    AwaitsNode,
    /// Nothing is wrong: it pulls its image, or loads its model.
    Starting,
}

impl Outlook {
    pub const HOPELESS: Self = Self::FailsAfter(Duration::ZERO);
    pub const DOUBTFUL: Self = Self::FailsAfter(Duration::from_mins(2));
}

impl Cause {
    pub fn new(outlook: Outlook, text: String) -> Self {
        Self { outlook, text }
    }
}

/// The gravest thing in the way of the current revision, of which so many replicas are `needed`. What cannot be read is
/// left out of account.
pub async fn diagnose(
    kind: &dyn WorkloadKind,
    workload: &Value,
    needed: u32,
    api: Api<'_>,
) -> Option<Cause> {
    let pods = current_pods(kind, workload, api).await.unwrap_or_default();
    let obstacle = kind.obstacle(workload, api).await;
    let cause = Box::pin(diagnose_pods(&pods, obstacle, needed, api)).await?;
    Some(growth::revise(cause, &pods, workload, api).await)
}

/// The same for the pods of any workload, whose controller reports this `obstacle`.
pub async fn diagnose_pods(
    pods: &[Pod],
    obstacle: Option<Cause>,
    needed: u32,
    api: Api<'_>,
) -> Option<Cause> {
    let now = Timestamp::now();
    let mut causes: Vec<_> = pods.iter().filter_map(|pod| pod::cause(pod, now)).collect();
    causes.extend(obstacle);
    // Replicas are alike to their queue too. What that says goes before what the pods say.
    if let Some((pod, own)) = pods
        .iter()
        .filter(|pod| pod::lacks_node(pod))
        .find_map(|pod| Some((pod, pod::cause(pod, now)?)))
    {
        causes.splice(..0, Box::pin(queue::cause(pod, &own, needed, api)).await);
    }
    // Replicas share their volumes' fate, so one pod's Events stand for all.
    if let Some(pod) = pods.iter().find(|pod| pod::is_being_set_up(pod)) {
        causes.extend(pod::setup_failure(pod, &events(pod, api).await.unwrap_or_default()));
    }
    causes.into_iter().min_by_key(|cause| cause.outlook)
}

/// Whether the current revision waits for a node or for quota, and no autoscaler has promised it a node.
pub async fn lacks_room(kind: &dyn WorkloadKind, workload: &Value, api: Api<'_>) -> bool {
    let Ok(pods) = current_pods(kind, workload, api).await else { return false };
    let is_unplaced = |pod: &&Pod| pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_none());
    match (pods.iter().find(is_unplaced), kind.obstacle(workload, api).await) {
        (Some(pod), _) => !pod::is_promised_a_node(&events(pod, api).await.unwrap_or_default()),
        (None, Some(obstacle)) => obstacle.text.contains("exceeded quota"),
        (None, None) => {
            u32::try_from(pods.len()).is_ok_and(|it| it < kind.pods_per_replica(workload))
        }
    }
}

/// What is wrong with a pod that has a node. One that is only starting has no fault.
pub fn fault(pod: &Pod) -> Option<String> {
    let now = Timestamp::now();
    let cause = pod::cause(pod, now).filter(|_| !pod::lacks_node(pod))?;
    (cause.outlook != Outlook::Starting || pod::is_stuck_in_setup(pod, now)).then_some(cause.text)
}

/// The pods of the current revision. Older ones may be broken in the very way that this rollout mends.
pub async fn current_pods(
    kind: &dyn WorkloadKind,
    workload: &Value,
    api: Api<'_>,
) -> Result<Vec<Pod>, ApiError> {
    let revisions = kind.revisions(workload, api).await?;
    let Some(current) = revisions.iter().find(|revision| revision.is_current) else {
        return Ok(Vec::new());
    };
    let mut pods: Vec<Pod> = api.list(&current.pods).await?;
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    Ok(pods)
}

async fn events(pod: &Pod, api: Api<'_>) -> Result<Vec<Event>, ApiError> {
    let about_pod = Selection::all(Kind::of::<Event>())
        .within(pod::text(&pod.metadata.namespace))
        .with_fields(format!("involvedObject.uid={}", pod::text(&pod.metadata.uid)));
    api.list(&about_pod).await
}
