use super::*;
use crate::usage::PodGroup;

fn pod_group(api_version: &str, owner: (&str, &str), more: Value) -> PodGroup {
    let base =
        json!({ "apiVersion": api_version, "metadata": { "namespace": "team", "name": "group" } });
    read(merged(merged(base, owned_by(owner.0, owner.1)), more))
}

/// One of Kueue's Workloads in the LocalQueue `local`, for two pods of four GPUs.
fn workload(owner: (&str, &str), condition: Value) -> PodGroup {
    let sets = json!([{ "count": 2, "template": { "spec": pod_spec(4) } }]);
    let more = json!({ "spec": { "queueName": "local", "podSets": sets }, "status": { "conditions": [condition] } });
    pod_group("kueue.x-k8s.io/v1beta2", owner, more)
}

/// Every scheduler, each with a queue of its name that holds 2 GPUs. Volcano's has a limit of 4.
fn everything(pods: Vec<Pod>, pod_groups: Vec<PodGroup>) -> Snapshot {
    let local = json!({ "metadata": { "namespace": "team", "name": "local" }, "spec": { "clusterQueue": "kueue" } });
    let large_cards = json!({ "metadata": { "labels": { "nvidia.com/gpu.memory": "80000" } } });
    Snapshot {
        schedulers: vec![Scheduler::Volcano, Scheduler::Kai, Scheduler::Kueue],
        nodes: Some(vec![node("a", large_cards)]),
        queues: vec![
            volcano_queue("volcano", 2, json!({ "capability": { NVIDIA: 4 } })),
            queue(Backend::Volcano, "shut", json!({ "status": { "state": "Closed" } })),
            queue(
                Backend::Kai,
                "kai",
                json!({ "spec": { "resources": { "gpu": { "limit": -1 } } } }),
            ),
            cluster_queue("kueue", Some("org"), &[("h100", 2, 2)]),
        ],
        local_queues: Some(vec![read(local)]),
        pods,
        pod_groups,
        ..Snapshot::default()
    }
}

fn labelled(labels: Value) -> Value {
    json!({ "metadata": { "labels": labels } })
}

fn in_kai(annotations: Value) -> Value {
    json!({
        "metadata": { "labels": { "kai.scheduler/queue": "kai" }, "annotations": annotations },
        "spec": { "schedulerName": "kai-scheduler" },
    })
}

#[test]
fn a_placed_pod_counts_under_its_workload_and_its_queue() {
    let hashed = merged(
        owned_by("ReplicaSet", "chat-5d8f"),
        labelled(json!({ "pod-template-hash": "5d8f" })),
    );
    let worker = merged(
        owned_by("StatefulSet", "big-0"),
        labelled(json!({ "leaderworkerset.sigs.k8s.io/name": "big" })),
    );
    let grouped = json!({
        "metadata": { "annotations": { "scheduling.k8s.io/group-name": "group" } },
        "spec": { "schedulerName": "volcano" },
    });
    let admitted = json!({ "type": "Admitted", "status": "True" });
    let of_volcano = pod_group(
        "scheduling.volcano.sh/v1beta1",
        ("Job", "j"),
        json!({ "spec": { "queue": "volcano" } }),
    );
    let cases = [
        ("a bare pod", 2, json!({}), None, json!([["Pod", "p", null, 2]])),
        ("a Deployment's", 2, hashed, None, json!([["Deployment", "chat", null, 2]])),
        (
            "a LeaderWorkerSet's worker",
            8,
            worker,
            None,
            json!([["LeaderWorkerSet", "big", null, 8]]),
        ),
        ("one with no GPU", 0, json!({}), None, json!([])),
        (
            "one that names Volcano's queue",
            1,
            in_volcano("volcano"),
            None,
            json!([["Pod", "p", "volcano", 1]]),
        ),
        ("one whose queue is gone", 1, in_volcano("gone"), None, json!([["Pod", "p", null, 1]])),
        (
            "one whose PodGroup names it",
            1,
            grouped,
            Some(of_volcano),
            json!([["Pod", "p", "volcano", 1]]),
        ),
        (
            "a Job's, whose Workload names it",
            1,
            owned_by("Job", "train"),
            Some(workload(("Job", "train"), admitted)),
            json!([["Job", "train", "kueue", 1]]),
        ),
        (
            "one that Kueue labelled",
            1,
            labelled(json!({ "kueue.x-k8s.io/local-queue-name": "local" })),
            None,
            json!([["Pod", "p", "kueue", 1]]),
        ),
        (
            "fractions of two cards",
            0,
            in_kai(json!({ "gpu-fraction": "0.25", "gpu-fraction-num-devices": "2" })),
            None,
            json!([["Pod", "p", "kai", 0.5]]),
        ),
        (
            "some of a card's memory",
            0,
            in_kai(json!({ "gpu-memory": "8000" })),
            None,
            json!([["Pod", "p", "kai", 0.1]]),
        ),
        (
            "a fraction that no scheduler reads",
            0,
            json!({ "metadata": { "annotations": { "gpu-fraction": "0.5" } } }),
            None,
            json!([]),
        ),
        (
            "KAI's reservation of a shared card",
            1,
            json!({ "metadata": { "namespace": "kai-resource-reservation" } }),
            None,
            json!([]),
        ),
    ];
    for (case, gpus, more, group, expected) in cases {
        let snapshot = everything(vec![pod("p", gpus, Some("a"), more)], Vec::from_iter(group));
        assert_eq!(
            rows(&snapshot, "/holders", &["kind", "name", "quota", "gpus"]),
            expected,
            "{case}"
        );
        let (totals, holder) = (json!(Report::of(&snapshot).totals), &expected[0]);
        let outside =
            if holder.is_null() || holder[2].is_string() { &json!(0) } else { &holder[3] };
        assert_eq!(&totals["outside_queues"], outside, "{case}");
    }
}

#[test]
fn a_claims_gpus_count_once() {
    let results = json!([{ "driver": "gpu.nvidia.com" }, { "driver": "gpu.nvidia.com" }, { "driver": "net" }]);
    let claim = json!({ "status": {
        "allocation": { "devices": { "results": results } },
        "reservedFor": [{ "uid": "p" }, { "uid": "q" }],
    } });
    for requested in [0, 2] {
        let pods =
            vec![pod("p", requested, Some("a"), json!({})), pod("q", 0, Some("a"), json!({}))];
        let snapshot =
            Snapshot { claims: vec![read(claim.clone())], ..everything(pods, Vec::new()) };
        assert_eq!(rows(&snapshot, "/holders", &["name", "gpus"]), json!([["p", 2]]));
    }
}

#[test]
fn what_waits_gets_the_plainest_reason() {
    let said = |message: &str| json!({ "status": { "conditions": [{ "type": "PodScheduled", "status": "False", "message": message }] } });
    let in_kueue = labelled(json!({ "kueue.x-k8s.io/queue-name": "local" }));
    let gated =
        merged(in_kueue.clone(), json!({ "spec": { "schedulingGates": [{ "name": "g" }] } }));
    let pending = json!({ "type": "QuotaReserved", "status": "False", "message": "6 more needed" });
    let finished = json!({ "type": "Finished", "status": "True" });
    let unstarted = |owner| {
        let spec = json!({ "queue": "volcano", "minMember": 3, "minResources": { NVIDIA: "3" } });
        pod_group(
            "scheduling.volcano.sh/v1beta1",
            owner,
            json!({ "spec": spec, "status": { "phase": "Pending" } }),
        )
    };
    let waits = |gpus, more| vec![pod("p", gpus, None, more)];
    let no_room = "Quota \"volcano\" holds 2 of its limit of 4 GPUs, and has no room for 3 more.";
    let cases = [
        ("no GPU", waits(0, json!({})), None, json!([])),
        (
            "no node",
            waits(1, said("0/2 nodes. preemption: no")),
            None,
            json!([["p", 1, 1, "0/2 nodes."]]),
        ),
        (
            "no room in the limit",
            waits(3, merged(in_volcano("volcano"), said("?"))),
            None,
            json!([["p", 1, 3, no_room]]),
        ),
        (
            "just room in it",
            waits(2, merged(in_volcano("volcano"), said("Full."))),
            None,
            json!([["p", 1, 2, "Full."]]),
        ),
        (
            "no queue",
            waits(1, in_volcano("gone")),
            None,
            json!([["p", 1, 1, "There is no quota \"gone\"."]]),
        ),
        (
            "a closed queue",
            waits(1, in_volcano("shut")),
            None,
            json!([[
                "p",
                1,
                1,
                "Quota \"shut\" is closed. The queue is Closed, and admits no new work."
            ]]),
        ),
        (
            "Kueue's gate",
            waits(4, merged(gated, said("gated"))),
            Some(workload(("Pod", "p"), pending.clone())),
            json!([["p", 1, 4, "6 more needed"]]),
        ),
        (
            "admitted by Kueue",
            waits(4, merged(in_kueue, said("No node."))),
            None,
            json!([["p", 1, 4, "No node."]]),
        ),
        (
            "a suspended Job",
            vec![],
            Some(workload(("Job", "j"), pending)),
            json!([["j", 2, 8, "6 more needed"]]),
        ),
        ("a finished Job", vec![], Some(workload(("Job", "j"), finished)), json!([])),
        (
            "Volcano's Job with no pods",
            vec![],
            Some(unstarted(("Job", "j"))),
            json!([["j", 3, 3, no_room]]),
        ),
        ("the group of an old ReplicaSet", vec![], Some(unstarted(("ReplicaSet", "r"))), json!([])),
    ];
    for (case, pods, group, expected) in cases {
        let snapshot = everything(pods, Vec::from_iter(group));
        assert_eq!(
            rows(&snapshot, "/waiting", &["name", "pods", "gpus", "reason"]),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_workloads_pods_wait_as_one_and_count_in_every_quota_above() {
    let job = |name: &str, time: &str| {
        let more = json!({ "metadata": { "creationTimestamp": time, "labels": { "kueue.x-k8s.io/queue-name": "local" } } });
        pod(time, 2, None, merged(owned_by("Job", name), more))
    };
    let pods = vec![
        job("a", "2026-01-02T00:00:00Z"),
        job("b", "2026-01-03T00:00:00Z"),
        job("b", "2026-01-01T00:00:00Z"),
    ];
    let snapshot =
        Snapshot { only_scheduler: Some(Scheduler::Kueue), ..everything(pods, Vec::new()) };
    assert_eq!(
        rows(&snapshot, "/waiting", &["name", "pods", "gpus"]),
        json!([["b", 2, 4], ["a", 1, 2]])
    );
    assert_eq!(rows(&snapshot, "/quotas", &["name", "waiting"]), json!([["org", 6], ["kueue", 6]]));
}
