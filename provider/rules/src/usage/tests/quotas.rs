use super::*;

const FIGURES: [&str; 6] = ["name", "depth", "held", "guaranteed", "borrowed", "limit"];

fn kai_queue(name: &str, parent: Option<&str>, quota: f64, limit: f64, held: Value) -> Queue {
    let spec = json!({ "parentQueue": parent, "resources": { "gpu": { "quota": quota, "limit": limit } } });
    queue(Backend::Kai, name, json!({ "spec": spec, "status": { "allocated": held } }))
}

#[test]
fn each_schedulers_queues_give_their_own_figures() {
    let deserving =
        |parent: &str, gpus: u32| json!({ "parent": parent, "deserved": { NVIDIA: gpus } });
    let hard = json!({ "requests.nvidia.com/gpu": "4" });
    let cases = [
        (
            "Volcano's, with a parent whose status leaves its children out",
            Scheduler::Volcano,
            vec![
                volcano_queue("b", 1, deserving("org", 4)),
                volcano_queue("a", 6, deserving("org", 4)),
                volcano_queue("org", 0, deserving("root", 8)),
                volcano_queue("alone", 2, json!({ "capability": { NVIDIA: 16 } })),
                volcano_queue("default", 0, json!({})),
            ],
            json!([
                ["alone", 0, 2, null, 0, 16],
                ["org", 0, 7, 8, 0, null],
                ["a", 1, 6, 4, 2, null],
                ["b", 1, 1, 4, 0, null]
            ]),
        ),
        (
            "KAI's, with a parent whose status has them, fractions, slices and no bounds",
            Scheduler::Kai,
            vec![
                kai_queue(
                    "org",
                    None,
                    -1.0,
                    -1.0,
                    json!({ NVIDIA: "1500m", "nvidia.com/mig-3g.40gb": "1" }),
                ),
                kai_queue("a", Some("org"), 0.5, 2.0, json!({ NVIDIA: "1500m" })),
                kai_queue("b", Some("org"), 4.0, -1.0, json!({ "nvidia.com/mig-3g.40gb": "1" })),
                kai_queue("default-parent-queue", None, 0.0, -1.0, json!({})),
                kai_queue("default-queue", Some("default-parent-queue"), 0.0, -1.0, json!({})),
            ],
            json!([
                ["org", 0, 4.5, null, 0, null],
                ["a", 1, 1.5, 0.5, 1, 2],
                ["b", 1, 3, 4, 0, null]
            ]),
        ),
        (
            "Kueue's, which borrow by flavor, in a cohort that has no object and the name of a queue",
            Scheduler::Kueue,
            vec![
                cluster_queue("a", Some("a"), &[("h100", 2, 5), ("l4", 8, 0)]),
                cluster_queue("b", Some("a"), &[("h100", 6, 1)]),
                cluster_queue("alone", None, &[("h100", 3, 3)]),
            ],
            json!([
                ["a", 0, 6, 16, 0, null],
                ["a", 1, 5, 10, 3, null],
                ["b", 1, 1, 6, 0, null],
                ["alone", 0, 3, 3, 0, 3]
            ]),
        ),
        (
            "a ResourceQuota",
            Scheduler::Native,
            vec![queue(
                Backend::Native,
                "cap",
                json!({
                    "metadata": { "namespace": "team" },
                    "spec": { "hard": hard },
                    "status": { "hard": hard, "used": { "requests.nvidia.com/gpu": "3" } },
                }),
            )],
            json!([["team/cap", 0, 3, null, 0, 4]]),
        ),
        (
            "a cycle of parents, and a parent that is missing",
            Scheduler::Kai,
            vec![
                kai_queue("a", Some("b"), 1.0, 1.0, json!({})),
                kai_queue("b", Some("a"), 1.0, 1.0, json!({})),
                kai_queue("orphan", Some("gone"), 1.0, 1.0, json!({})),
            ],
            json!([["orphan", 0, 0, 1, 0, 1], ["a", 0, 0, 1, 0, 1], ["b", 1, 0, 1, 0, 1]]),
        ),
    ];
    for (case, scheduler, queues, expected) in cases {
        assert_eq!(
            rows(&Snapshot { queues, ..cluster(scheduler) }, "/quotas", &FIGURES),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_project_has_the_guarantees_of_its_own_quotas_and_a_group_those_on_its_flavor() {
    let flavor = |name: &str| crate::usage::NodeGroup {
        name: name.to_owned(),
        source: crate::usage::GroupSource::Flavor,
        selector: [("nvidia.com/gpu.product".to_owned(), name.to_uppercase())].into(),
        expect: Default::default(),
    };
    let snapshot = Snapshot {
        queues: vec![
            cluster_queue("a", Some("org"), &[("h100", 2, 5), ("l4", 8, 0)]),
            cluster_queue("b", Some("org"), &[("h100", 6, 1)]),
        ],
        node_groups: vec![flavor("h100"), flavor("l4")],
        ..cluster(Scheduler::Kueue)
    };
    let fields = ["name", "guaranteed", "borrowed"];
    assert_eq!(rows(&snapshot, "/projects", &fields), json!([["team", 16, 3]]));
    assert_eq!(rows(&snapshot, "/node_groups", &fields), json!([["h100", 8, 3]]));
}

#[test]
fn one_project_gets_the_quotas_that_it_uses_and_those_above_them() {
    let elsewhere = merged(in_volcano("theirs"), json!({ "metadata": { "namespace": "other" } }));
    let snapshot = Snapshot {
        only_projects: ["team".to_owned()].into(),
        queues: vec![
            volcano_queue("org", 3, json!({})),
            volcano_queue("ours", 1, json!({ "parent": "org" })),
            volcano_queue("theirs", 2, json!({ "parent": "org" })),
        ],
        pods: vec![pod("p", 1, Some("a"), in_volcano("ours")), pod("q", 2, Some("a"), elsewhere)],
        ..cluster(Scheduler::Volcano)
    };
    assert_eq!(rows(&snapshot, "/quotas", &["name", "held"]), json!([["org", 3], ["ours", 1]]));
    assert_eq!(rows(&snapshot, "/projects", &["name", "held"]), json!([["team", 1]]));
    let nodes = rows(&snapshot, "/node_groups/0/members", &["held", "held_by"]);
    assert_eq!(nodes, json!([[3, ["team/p"]], [0, []]]));
}

#[test]
fn a_queue_that_may_not_be_read_is_counted_from_its_pods_and_never_called_missing() {
    let snapshot = Snapshot {
        unread_queues: [Scheduler::Volcano].into(),
        pods: vec![pod("p", 3, Some("a"), in_volcano("q")), pod("w", 2, None, in_volcano("q"))],
        ..cluster(Scheduler::Volcano)
    };
    assert_eq!(
        rows(&snapshot, "/quotas", &["name", "held", "waiting", "limit"]),
        json!([["q", 3, 2, null]])
    );
    assert_eq!(
        rows(&snapshot, "/waiting", &["reason"]),
        json!([["Volcano has not admitted it yet."]])
    );
}

#[test]
fn closed_queues_and_held_local_queues_are_named() {
    let local = json!({
        "metadata": { "namespace": "team", "name": "local" },
        "spec": { "clusterQueue": "open", "stopPolicy": "Hold" },
    });
    let snapshot = Snapshot {
        schedulers: vec![Scheduler::Volcano, Scheduler::Kueue],
        queues: vec![
            queue(Backend::Volcano, "shut", json!({ "status": { "state": "Closed" } })),
            cluster_queue("open", None, &[("h100", 1, 0)]),
        ],
        local_queues: Some(vec![read(local)]),
        ..Snapshot::default()
    };
    let held = "Its LocalQueue team/local has stopPolicy Hold, and admits no new work.";
    assert_eq!(
        rows(&snapshot, "/closed_quotas", &["name", "reason"]),
        json!([["open", held], ["shut", "The queue is Closed, and admits no new work."]])
    );
    let only_kueue = Snapshot { only_scheduler: Some(Scheduler::Kueue), ..snapshot };
    assert_eq!(rows(&only_kueue, "/quotas", &["name", "closed"]), json!([["open", false]]));
}

#[test]
fn a_queue_that_names_no_project_is_that_of_its_only_user() {
    let elsewhere = merged(in_volcano("shared"), json!({ "metadata": { "namespace": "other" } }));
    let deserving = json!({ "deserved": { NVIDIA: 1 } });
    let snapshot = Snapshot {
        queues: vec![
            volcano_queue("own", 3, deserving.clone()),
            volcano_queue("shared", 2, deserving),
        ],
        pods: vec![
            pod("p", 3, Some("a"), in_volcano("own")),
            pod("q", 1, Some("a"), in_volcano("shared")),
            pod("r", 1, Some("a"), elsewhere),
        ],
        ..cluster(Scheduler::Volcano)
    };
    let projects = rows(&snapshot, "/projects", &["name", "held", "guaranteed", "borrowed"]);
    assert_eq!(projects, json!([["other", 1, null, 0], ["team", 4, 1, 2]]));
}
