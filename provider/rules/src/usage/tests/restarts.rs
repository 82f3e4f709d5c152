use super::*;
use crate::{
    fit::Referent,
    usage::{Function, Owner, Project},
};

/// The function `f` with one pod of 8 GPUs on node `a`, in Volcano's queue `q`. Node `b` is free.
fn serving(spec: Value) -> Snapshot {
    let template = merged(in_volcano("q"), json!({ "spec": merged(pod_spec(8), spec) }));
    let owner = Owner::new("Deployment", "f");
    let mut function = Function::new("team", owner, &template, Scheduler::Volcano, None).unwrap();
    (function.replicas, function.ready) = (1, 1);
    // Admission gave the pod a toleration that the template lacks.
    let admitted =
        json!({ "spec": { "tolerations": [{ "key": "admitted", "operator": "Exists" }] } });
    let more = merged(merged(template, owned_by("Deployment", "f")), admitted);
    Snapshot {
        queues: vec![volcano_queue("q", 8, json!({ "capability": { NVIDIA: 8 } }))],
        pods: vec![pod("f-1", 8, Some("a"), more)],
        functions: vec![function],
        ..cluster(Scheduler::Volcano)
    }
}

#[test]
fn a_function_could_not_restart_only_if_something_would_stop_its_next_pod() {
    let plain = || serving(json!({}));
    let on =
        |a: Value, b: Value| Snapshot { nodes: Some(vec![node("a", a), node("b", b)]), ..plain() };
    let tainted =
        |key: &str| json!({ "spec": { "taints": [{ "key": key, "effect": "NoSchedule" }] } });
    let beside_a_full_node = |a: Value| {
        let mut snapshot = on(a, json!({}));
        snapshot.pods.push(pod("other", 1, Some("b"), json!({})));
        snapshot
    };
    let with_queue = |queue| Snapshot { queues: vec![queue], ..plain() };
    let secret = json!({ "volumes": [{ "name": "v", "secret": { "secretName": "token" } }] });
    let with_secrets = |spec: &Value, names: &[&str]| Snapshot {
        existing: [(
            Referent::Secret,
            names.iter().map(|it| ("team".to_owned(), it.to_string())).collect(),
        )]
        .into(),
        ..serving(spec.clone())
    };
    let baseline = Project { pod_security: Some("baseline"), ..Project::default() };
    let cases = [
        ("a quota that is just full", plain(), None),
        (
            "a cordoned node, and another",
            on(json!({ "spec": { "unschedulable": true } }), json!({})),
            None,
        ),
        (
            "a taint that its pods get a toleration for",
            on(tainted("admitted"), tainted("admitted")),
            None,
        ),
        (
            "a taint on every node",
            on(tainted("new"), tainted("new")),
            Some("keep it out: new:NoSchedule"),
        ),
        (
            "a taint, and no room elsewhere",
            beside_a_full_node(tainted("new")),
            Some("7 GPUs free and it needs 8"),
        ),
        (
            "a node that is not ready",
            beside_a_full_node(json!({ "status": { "conditions": [] } })),
            Some("not ready"),
        ),
        (
            "a label that is gone",
            serving(json!({ "nodeSelector": { "pool": "x" } })),
            Some("No node matches pool=x"),
        ),
        (
            "a queue that is gone",
            Snapshot { queues: Vec::new(), ..plain() },
            Some("There is no quota \"q\""),
        ),
        (
            "a lowered limit",
            with_queue(volcano_queue("q", 8, json!({ "capability": { NVIDIA: 4 } }))),
            Some("holds 8 GPUs, which is beyond its limit of 4"),
        ),
        (
            "a closed queue",
            with_queue(queue(Backend::Volcano, "q", json!({ "status": { "state": "Closing" } }))),
            Some("is closed"),
        ),
        ("a Secret that exists", with_secrets(&secret, &["token"]), None),
        (
            "one that is gone",
            with_secrets(&secret, &["other"]),
            Some("There is no Secret \"token\""),
        ),
        ("one that may not be listed", serving(secret.clone()), None),
        (
            "a pull secret that is gone",
            with_secrets(&json!({ "imagePullSecrets": [{ "name": "x" }] }), &[]),
            None,
        ),
        (
            "a stricter project",
            Snapshot {
                projects: [("team".to_owned(), baseline)].into(),
                ..serving(json!({ "hostNetwork": true }))
            },
            Some("forbids the host's network"),
        ),
    ];
    for (case, snapshot, expected) in cases {
        let found = Report::of(&snapshot).cannot_restart.pop().map(|it| it.reason);
        assert_eq!(found.is_some(), expected.is_some(), "{case}: {found:?}");
        assert!(
            found.iter().zip(expected).all(|(it, words)| it.contains(words)),
            "{case}: {found:?}"
        );
    }
}

#[test]
fn a_function_shows_the_count_that_an_autoscaler_set_and_the_pods_that_were_refused() {
    let autoscaler = |target: &str| {
        let spec =
            json!({ "scaleTargetRef": { "kind": "Deployment", "name": target }, "maxReplicas": 6 });
        read(json!({ "metadata": { "namespace": "team" }, "spec": spec }))
    };
    let mut snapshot =
        Snapshot { autoscalers: vec![autoscaler("f"), autoscaler("web")], ..serving(json!({})) };
    snapshot.functions[0].replicas = 3;
    snapshot.functions[0].refused = Some((2, "Exceeded.".to_owned()));
    let fields = ["name", "replicas", "ready", "min", "max"];
    assert_eq!(rows(&snapshot, "/autoscaled", &fields), json!([["f", 3, 1, 1, 6]]));
    assert_eq!(
        rows(&snapshot, "/waiting", &["name", "pods", "gpus", "reason"]),
        json!([["f", 2, 16, "Exceeded."]])
    );
}

#[test]
fn a_function_that_names_no_quota_could_not_restart_where_its_project_requires_one() {
    let project = Project { requires_named_quota: true, ..Project::default() };
    let queued = Snapshot { projects: [("team".into(), project)].into(), ..serving(json!({})) };
    assert!(Report::of(&queued).cannot_restart.is_empty());
    let pods = vec![pod("f-1", 8, Some("a"), owned_by("Deployment", "f"))];
    assert!(
        Report::of(&Snapshot { pods, ..queued }).cannot_restart[0]
            .reason
            .ends_with("it names none.")
    );
}

#[test]
fn a_gang_waits_for_the_pods_that_it_lacks() {
    let mut snapshot = serving(json!({}));
    snapshot.functions[0].gang_size = Some(3);
    let report = json!(Report::of(&snapshot));
    assert_eq!(
        (&report["waiting"][0]["pods"], &report["waiting"][0]["gpus"]),
        (&json!(2), &json!(16))
    );
}
