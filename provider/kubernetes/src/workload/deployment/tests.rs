use serde_json::json;

use super::*;

fn deployment(revision: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({
        "name": "detect", "namespace": "vision", "uid": "ours", "generation": 2,
        "annotations": { REVISION: revision },
    });
    json!({ "metadata": metadata, "spec": spec, "status": status })
}

fn with_condition(name: &str, status: &str, reason: &str) -> Value {
    let condition = json!({
        "type": name, "status": status, "reason": reason, "message": "exceeded quota: cap",
        "lastUpdateTime": "1970-01-01T00:01:00Z",
    });
    json!({ "conditions": [condition] })
}

#[test]
fn counts_are_read_and_are_stale_until_the_controller_has_seen_the_spec() {
    let progress = |observed: i64| {
        let status = json!({
            "observedGeneration": observed, "replicas": 5, "updatedReplicas": 2,
            "readyReplicas": 4, "availableReplicas": 3,
        });
        Deployment.progress(&deployment("2", json!({ "replicas": 4 }), status))
    };
    let RolloutProgress { desired, existing, updated, available, is_observed, .. } = progress(2);
    assert_eq!((desired, existing, updated, available, is_observed), (4, 5, 2, 3, true));
    assert!(!progress(1).is_observed);
    assert!(!Deployment.progress(&deployment("", json!({}), Value::Null)).is_complete(1));
}

#[test]
fn the_stage_follows_the_progressing_condition_and_the_revision() {
    let overdue = Stage::Overdue("1970-01-01T00:01:00Z".parse().unwrap());
    let cases = [
        ("", Value::Null, Stage::Starting),
        ("1", with_condition("Progressing", "True", "ReplicaSetUpdated"), Stage::Starting),
        ("10", with_condition("Progressing", "True", "ReplicaSetUpdated"), Stage::Replacing),
        ("2", with_condition("Progressing", "True", "NewReplicaSetAvailable"), Stage::Finished),
        ("2", with_condition("Progressing", "False", "ProgressDeadlineExceeded"), overdue),
    ];
    for (revision, status, stage) in cases {
        let deployment = deployment(revision, json!({}), status);
        assert_eq!(Deployment.progress(&deployment).stage, stage, "{deployment}");
    }
}

#[test]
fn the_strategy_says_how_many_replicas_a_rollout_may_take_away() {
    let bounded = |bound: Value| json!({ "rollingUpdate": { "maxUnavailable": bound } });
    let cases = [
        (bounded(json!(0)), 0),
        (bounded(json!(2)), 2),
        (bounded(json!("25%")), 1),
        (json!({ "type": "Recreate" }), 7),
    ];
    for (strategy, expected) in cases {
        let deployment = json!({ "spec": { "replicas": 7, "strategy": strategy } });
        assert_eq!(Deployment.progress(&deployment).may_be_unavailable, expected, "{strategy}");
    }
}

#[test]
fn a_pause_and_a_refusal_are_obstacles() {
    let paused = || json!({ "paused": true });
    let cases = [
        (paused(), json!({ "replicas": 2 }), Some((Outlook::HOPELESS, "rollout resume -n vision"))),
        (paused(), json!({ "replicas": 2, "updatedReplicas": 2 }), None),
        (
            json!({}),
            with_condition("ReplicaFailure", "True", "FailedCreate"),
            Some((Outlook::DOUBTFUL, "exceeded quota: cap")),
        ),
        (json!({}), with_condition("ReplicaFailure", "False", "FailedCreate"), None),
    ];
    for (spec, status, expected) in cases {
        let obstacle = obstacle(&deployment("2", spec, status));
        assert_eq!(obstacle.as_ref().map(|it| it.outlook), expected.map(|(outlook, _)| outlook));
        assert!(obstacle.zip(expected).is_none_or(|(it, (_, words))| it.text.contains(words)));
    }
}

#[test]
fn revisions_are_its_own_replica_sets_oldest_first() {
    let set = |revision: &str, owner: &str| {
        let metadata =
            json!({ "annotations": { REVISION: revision }, "ownerReferences": [{ "uid": owner }] });
        json!({ "metadata": metadata })
    };
    let sets = vec![set("10", "ours"), set("10", "a predecessor's"), set("9", "ours")];
    let found = revisions(&deployment("10", json!({}), Value::Null), sets);
    assert_eq!(found.iter().map(|it| it.is_current).collect::<Vec<_>>(), [false, true]);
}
