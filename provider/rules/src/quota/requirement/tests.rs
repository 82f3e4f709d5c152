use serde_json::{Value, json};

use super::Requirement;
use crate::Scheduler::{Kai, Kueue, Native, Runai, Volcano};

fn pod(scheduler: &str, metadata: Value) -> Value {
    let container = json!({ "resources": { "limits": { "nvidia.com/gpu": "1" } } });
    json!({ "metadata": metadata, "spec": { "schedulerName": scheduler, "containers": [container] } })
}

#[test]
fn a_running_pod_is_refused_unless_its_scheduler_has_it_in_an_open_queue() {
    let label = |key: &str, value: &str| json!({ "labels": { key: value } });
    let volcano = |key: &str, value: &str| pod("volcano", json!({ "annotations": { key: value } }));
    let queue = "scheduling.volcano.sh/queue-name";
    // The last two columns: refused in a project with no default quota, and in one that has one.
    for (scheduler, pod, refused) in [
        (Volcano, volcano(queue, "ours"), [false, false]),
        (Volcano, volcano("volcano.sh/queue-name", "ours"), [false, false]),
        (Volcano, volcano(queue, "theirs"), [true, true]),
        (Volcano, volcano(queue, "default"), [true, false]),
        (Volcano, pod("volcano", json!({})), [true, false]),
        (Volcano, pod("other", json!({ "annotations": { queue: "ours" } })), [true, true]),
        (Kai, pod("kai-scheduler", label("kai.scheduler/queue", "ours")), [false, false]),
        (Kai, pod("kai-scheduler", label("kai.scheduler/queue", "theirs")), [true, true]),
        (Kueue, pod("any", label("kueue.x-k8s.io/queue-name", "any")), [false, false]),
        (Kueue, pod("any", label("kueue.x-k8s.io/podset", "main")), [false, false]),
        (Kueue, pod("any", json!({})), [true, false]),
        (
            Kai,
            json!({ "metadata": { "labels": { "kai.scheduler/queue": "theirs" }, "ownerReferences": [{}] } }),
            [true, true],
        ),
        (Kueue, json!({ "spec": { "containers": [{}] } }), [false, false]),
    ] {
        let requirement = Requirement::new("p", scheduler).unwrap();
        let found = [false, true].map(|it| requirement.refuses(&pod, it, |name| name == "ours"));
        assert_eq!(found, refused, "{scheduler} {pod}");
    }
}

#[test]
fn a_scheduler_with_no_queues_to_name_says_what_to_do_instead() {
    for (scheduler, remedy) in [(Native, "install Volcano"), (Runai, "enforce_runai_scheduler")] {
        assert!(Requirement::new("p", scheduler).unwrap_err().detail.contains(remedy));
    }
}
