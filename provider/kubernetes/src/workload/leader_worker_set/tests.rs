use jiff::Timestamp;

use super::*;
use crate::workload::diagnosis::Outlook;

fn set(surge: u32, [replicas, updated, ready]: [u32; 3], conditions: &[(&str, &str)]) -> Value {
    let conditions: Value =
        conditions.iter().map(|(name, status)| json!({ "type": name, "status": status })).collect();
    let bounds = json!({ "maxSurge": surge, "maxUnavailable": 1 - surge });
    json!({
        "metadata": { "name": "large", "namespace": "vision", "generation": 2 },
        "spec": { "replicas": 1, "rolloutStrategy": { "rollingUpdateConfiguration": bounds } },
        "status": {
            "observedGeneration": 2, "replicas": replicas, "updatedReplicas": updated, "readyReplicas": ready,
            "conditions": conditions,
        },
    })
}

fn stored(hash: &str) -> Value {
    json!({
        "metadata": { "uid": hash, "labels": { REVISION_LABEL: hash }, "creationTimestamp": "2026-01-01T00:10:00Z" },
        "data": { "spec": { "leaderWorkerTemplate": { "$patch": "replace", "size": 2 } } },
    })
}

fn pod(hash: &str, group: &str, ready: &str) -> Value {
    json!({
        "metadata": { "labels": { REVISION_LABEL: hash, GROUP_LABEL: group } },
        "status": { "conditions": [{ "type": "Ready", "status": ready }] },
    })
}

#[test]
fn a_rollout_is_not_over_while_the_extra_group_covers_for_another() {
    let (available, was_available) = (("Available", "True"), ("Available", "False"));
    let updating = ("UpdateInProgress", "True");
    let cases = [
        ("first start", set(0, [1, 1, 0], &[]), Stage::Starting, false),
        (
            "the extra group is up",
            set(1, [2, 1, 2], &[was_available, updating]),
            Stage::Replacing,
            false,
        ),
        ("the old group is gone", set(1, [1, 1, 1], &[was_available]), Stage::Finished, false),
        ("its successor is up", set(1, [2, 2, 2], &[available]), Stage::Finished, false),
        ("the extra group is gone", set(1, [1, 1, 1], &[available]), Stage::Finished, true),
    ];
    for (moment, set, stage, is_complete) in cases {
        let progress = LeaderWorkerSet.progress(&set);
        assert_eq!((progress.stage, progress.is_complete(1)), (stage, is_complete), "{moment}");
    }
}

#[test]
fn a_revision_serves_with_the_groups_that_are_ready_in_all_their_pods() {
    let pods =
        [("old", "0", "True"), ("old", "0", "True"), ("new", "1", "True"), ("new", "1", "False")];
    let pods = pods.map(|(hash, group, ready)| pod(hash, group, ready));
    let found = revisions(&set(0, [0; 3], &[]), &[stored("old"), stored("new")], &pods);
    let summary: Vec<_> = found.iter().map(|it| (it.is_current, it.available)).collect();
    assert_eq!(summary, [(false, 1), (true, 0)]);
    assert_eq!(found[0].content, json!({ "size": 2 }));
}

#[test]
fn a_group_that_was_made_anew_three_times_has_failed_unless_it_has_recovered() {
    let at = |minute: u32| format!("2026-01-01T00:{minute:02}:00.000000Z");
    let ready = [pod("new", "0", "True"), pod("new", "0", "True")];
    // The revision dates from minute 10, and it is minute 20.
    let cases: [(&[u32], &[Value], _); 5] = [
        (&[18, 19, 20], &[], Some(Outlook::HOPELESS)),
        (&[19, 20], &[], Some(Outlook::Blocked)),
        (&[11, 12, 13], &[], Some(Outlook::Blocked)),
        (&[7, 8, 9], &[], None),
        (&[18, 19, 20], &ready, None),
    ];
    for (minutes, pods, outlook) in cases {
        let event = |minute: &u32| {
            let event = json!({ "eventTime": at(*minute), "related": { "name": "large-0" } });
            serde_json::from_value(event).unwrap()
        };
        let (events, now) =
            (Vec::from_iter(minutes.iter().map(event)), at(20).parse::<Timestamp>().unwrap());
        let cause =
            obstacle::of_recreations(&set(0, [0; 3], &[]), &stored("new"), pods, &events, now);
        assert_eq!(cause.map(|cause| cause.outlook), outlook, "{minutes:?}");
    }
}
