use serde_json::json;

use super::*;

const OUTPUT: &str = "token=hunter2";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A pod that was made at second 0.
fn pod(node: Option<&str>, status: Value) -> Pod {
    let metadata =
        json!({ "name": "p", "namespace": "vision", "creationTimestamp": at(0).to_string() });
    let spec = json!({ "nodeName": node, "schedulerName": "volcano", "containers": [] });
    serde_json::from_value(json!({ "metadata": metadata, "spec": spec, "status": status })).unwrap()
}

fn container(state: Value, restarts: i32) -> Value {
    let end = json!({ "exitCode": 137, "reason": "OOMKilled", "message": OUTPUT });
    json!({
        "name": "c", "image": "example.com/a:1", "imageID": "", "ready": false, "state": state,
        "restartCount": restarts, "lastState": { "terminated": (restarts > 0).then_some(end) },
    })
}

fn waiting(reason: &str, message: &str, restarts: i32) -> Value {
    container(json!({ "waiting": { "reason": reason, "message": message } }), restarts)
}

fn running(restarts: i32) -> Value {
    container(json!({ "running": {} }), restarts)
}

fn assert_cause(cause: Option<Cause>, outlook: Outlook, words: &str) {
    let cause = cause.unwrap();
    assert_eq!(cause.outlook, outlook, "{}", cause.text);
    assert!(cause.text.contains(words) && !cause.text.contains(OUTPUT), "{}", cause.text);
}

#[test]
fn a_containers_state_gives_the_cause_and_never_its_output() {
    let logs = "exit code 137 (OOMKilled). See `kubectl logs --previous -n vision p -c c`.";
    let config = "CreateContainerConfigError";
    let cases = [
        (waiting("ContainerCreating", "", 0), Outlook::Starting, "Pod p "),
        (running(0), Outlook::Starting, "has not passed its health check"),
        (running(1), Outlook::Blocked, logs),
        (waiting("CrashLoopBackOff", "", 2), Outlook::Blocked, logs),
        (waiting("CrashLoopBackOff", "", 3), Outlook::HOPELESS, logs),
        (waiting("PostStartHookError", OUTPUT, 0), Outlook::Blocked, "kubectl logs"),
        (waiting("ErrImagePull", "a:1: Not Found", 0), Outlook::HOPELESS, "cannot be pulled"),
        (waiting("InvalidImageName", "", 0), Outlook::HOPELESS, "example.com/a:1"),
        (waiting("ImagePullBackOff", "i/o timeout", 0), Outlook::DOUBTFUL, "i/o timeout"),
        (waiting(config, "has runAsNonRoot", 0), Outlook::HOPELESS, "Set `run_as_user`"),
        (waiting(config, "secret \"hub\" not found", 0), Outlook::Blocked, "\"hub\" not found"),
    ];
    for (container, outlook, words) in cases {
        for list in ["containerStatuses", "initContainerStatuses"] {
            let pod = pod(Some("n"), json!({ "phase": "Running", list: [container] }));
            assert_cause(pod::cause(&pod, at(60)), outlook, words);
        }
    }
}

#[test]
fn the_gravest_container_speaks_for_its_pod() {
    let containers = [running(1), waiting("InvalidImageName", "", 0)];
    let pod = pod(Some("n"), json!({ "containerStatuses": containers }));
    assert_cause(pod::cause(&pod, at(60)), Outlook::HOPELESS, "cannot be pulled");
}

#[test]
fn a_pod_with_no_node_is_blocked_once_the_scheduler_has_had_its_turn() {
    let verdict = |reason: &str| json!([{ "type": "PodScheduled", "status": "False", "reason": reason, "message": "no GPU" }]);
    let cases = [
        (json!([]), 1, Outlook::Starting, "volcano has not looked at it"),
        (json!([]), 60, Outlook::Blocked, "volcano has not looked at it"),
        (verdict("SchedulingGated"), 1, Outlook::Starting, "has no node"),
        (verdict("SchedulingGated"), 60, Outlook::Blocked, "has no node"),
        (verdict("Unschedulable"), 1, Outlook::Blocked, "has no node: no GPU"),
    ];
    for (conditions, age, outlook, words) in cases {
        let pod = pod(None, json!({ "phase": "Pending", "conditions": conditions }));
        assert_cause(pod::cause(&pod, at(age)), outlook, words);
    }
}

#[test]
fn a_ready_pod_has_no_cause_and_an_evicted_one_has_the_kubelets() {
    let ready = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
    assert_eq!(pod::cause(&pod(Some("n"), ready), at(60)), None);
    let evicted = json!({ "phase": "Failed", "reason": "Evicted", "message": "low on disk" });
    assert_cause(pod::cause(&pod(Some("n"), evicted), at(60)), Outlook::Blocked, "low on disk");
}

#[test]
fn a_failed_mount_is_named_until_the_kubelet_gets_further() {
    let with = |container: Value| pod(Some("n"), json!({ "containerStatuses": [container] }));
    let creating = with(waiting("ContainerCreating", "", 0));
    assert!(pod::is_being_set_up(&creating) && !pod::is_being_set_up(&with(running(0))));

    let cases: [(&[(&str, i64)], bool); 6] = [
        (&[], false),
        (&[("FailedMount", 1), ("Scheduled", 1)], true),
        (&[("SuccessfulAttachVolume", 1), ("FailedMount", 9)], true),
        (&[("Pulling", 9), ("FailedMount", 1)], false),
        (&[("Pulling", 1), ("FailedMount", 1)], false),
        (&[("Unhealthy", 1)], false),
    ];
    for (history, is_named) in cases {
        let event = |(reason, second): &(&str, i64)| {
            let event = json!({
                "metadata": {}, "involvedObject": {}, "reason": reason,
                "message": "secret \"hub\" not found", "lastTimestamp": at(*second).to_string(),
            });
            serde_json::from_value(event).unwrap()
        };
        let cause = pod::setup_failure(&creating, &history.iter().map(event).collect::<Vec<_>>());
        assert_eq!(cause.is_some(), is_named, "{history:?}");
        if is_named {
            assert_cause(cause, Outlook::Blocked, "(FailedMount): secret \"hub\" not found");
        }
    }
}

#[test]
fn a_pod_that_is_still_being_set_up_after_half_an_hour_has_a_fault() {
    for (minutes, is_fault) in [(29, false), (31, true)] {
        let waiting =
            json!({ "name": "a", "state": { "waiting": { "reason": "ContainerCreating" } } });
        let started = Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
        let status =
            json!({ "startTime": format!("{started:.0}"), "containerStatuses": [waiting] });
        let pod = serde_json::from_value(json!({ "spec": { "nodeName": "n" }, "status": status }))
            .unwrap();
        assert_eq!(super::fault(&pod).is_some(), is_fault, "{minutes}");
    }
}
