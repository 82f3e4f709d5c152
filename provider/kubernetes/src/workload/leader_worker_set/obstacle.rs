//! What keeps a LeaderWorkerSet from its groups. Its status tells of no failure, so Events have to.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Event;
use serde_json::Value;

use super::{belonging_to, history, ready_groups};
use crate::client::{Api, Json, Kind, Selection};
use crate::workload::diagnosis::{CRASHES_TOLERATED, Cause, Outlook};

/// A group whose last crash is longer ago than this may be loading its model at last.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(1);

pub async fn find(set: &Value, api: Api<'_>) -> Option<Cause> {
    let (crash, refusal) = tokio::join!(crash(set, api), refusal(set, api));
    crash.into_iter().chain(refusal).min_by_key(|cause| cause.outlook)
}

async fn events(set: &Value, fields: String, api: Api<'_>) -> Option<Vec<Event>> {
    let all = Selection::all(Kind::of::<Event>()).within(set["metadata"]["namespace"].text());
    api.list(&all.with_fields(fields)).await.ok()
}

/// When one container ends, the controller makes its whole group anew. So no pod ever shows a second crash.
async fn crash(set: &Value, api: Api<'_>) -> Option<Cause> {
    let fields = format!("reason=RecreateGroup,involvedObject.uid={}", set.uid());
    let events = events(set, fields, api).await.filter(|events| !events.is_empty())?;
    let (revisions, pods) = history(set, api).await.ok()?;
    of_recreations(set, revisions.last()?, &pods, &events, Timestamp::now())
}

/// Judges the `events` since the current `revision`, of the groups that are not ready.
pub(super) fn of_recreations(
    set: &Value,
    revision: &Value,
    pods: &[Value],
    events: &[Event],
    now: Timestamp,
) -> Option<Cause> {
    let since: Timestamp = revision["metadata"]["creationTimestamp"].text().parse().ok()?;
    let mut by_leader = BTreeMap::<&str, Vec<Timestamp>>::new();
    for event in events {
        let leader = event.related.as_ref().and_then(|it| it.name.as_deref());
        let time = event.event_time.as_ref().map(|time| time.0).filter(|time| *time >= since);
        leader
            .zip(time)
            .into_iter()
            .for_each(|(it, time)| by_leader.entry(it).or_default().push(time));
    }
    for group in ready_groups(revision, pods) {
        by_leader.remove(format!("{}-{group}", set.name()).as_str());
    }
    let (leader, times) = by_leader.into_iter().max_by_key(|(_, times)| times.len())?;
    let is_hopeless = i32::try_from(times.len()).is_ok_and(|count| count > CRASHES_TOLERATED)
        && times.iter().any(|time| now.duration_since(*time) < JUST_NOW);
    let text = format!(
        "A container of replica {leader} keeps ending, and each time its pods are made anew. See `kubectl logs -f \
         --prefix -n {} -l {}={}`.",
        set["metadata"]["namespace"].text(),
        super::NAME_LABEL,
        set.name()
    );
    Some(Cause::new(if is_hopeless { Outlook::HOPELESS } else { Outlook::Blocked }, text))
}

/// The same apply may yet free the quota, or make the ServiceAccount, for want of which pods are refused.
async fn refusal(set: &Value, api: Api<'_>) -> Option<Cause> {
    let mut short: Vec<Value> =
        api.list(&belonging_to(set, Kind::of::<StatefulSet>(), None)).await.ok()?;
    short.retain(|it| it["status"]["replicas"].as_u64() < it["spec"]["replicas"].as_u64());
    short.first()?;
    let events =
        events(set, "reason=FailedCreate,involvedObject.kind=StatefulSet".into(), api).await?;
    let is_about_one = |event: &&Event| {
        short.iter().any(|it| event.involved_object.uid.as_deref() == Some(it.uid()))
    };
    let latest = events.iter().filter(is_about_one).max_by_key(|it| it.last_timestamp.clone())?;
    Some(Cause::new(
        Outlook::DOUBTFUL,
        format!("Its pods are refused: {}", latest.message.as_ref()?),
    ))
}
