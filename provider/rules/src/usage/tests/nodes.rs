use proptest::prelude::*;

use super::*;
use crate::{
    inventory::Expect,
    testing::seeded,
    usage::{Gpus, GroupSource, NodeGroup},
};

#[test]
fn a_nodes_gpus_are_held_free_or_unavailable() {
    let offering = |capacity: u32, allocatable: u32| json!({ "status": { "capacity": { NVIDIA: capacity }, "allocatable": { NVIDIA: allocatable } } });
    let labelled = |labels: Value, more| merged(json!({ "metadata": { "labels": labels } }), more);
    let sliced = labelled(
        json!({ "nvidia.com/gpu.count": "8", "nvidia.com/gpu.replicas": "4" }),
        offering(32, 32),
    );
    let no_plugin = labelled(json!({ "nvidia.com/gpu.count": "8" }), offering(0, 0));
    // The cards, the GPUs, those held, free and unavailable, and the free nodes; then the fault.
    let cases = [
        (json!({}), 0, [8, 8, 0, 8, 0, 1], ""),
        (json!({}), 3, [8, 8, 3, 5, 0, 0], ""),
        (json!({ "spec": { "unschedulable": true } }), 3, [8, 8, 3, 0, 5, 0], "cordoned"),
        (json!({ "status": { "conditions": [] } }), 0, [8, 8, 0, 0, 8, 0], "not ready"),
        (offering(8, 6), 0, [8, 8, 0, 6, 2, 0], "only 6 of 8 nvidia.com/gpu are healthy"),
        (offering(8, 6), 7, [8, 8, 7, 0, 1, 0], "only 6 of 8 nvidia.com/gpu are healthy"),
        (sliced, 5, [8, 32, 5, 27, 0, 0], ""),
        (
            no_plugin,
            0,
            [8, 8, 0, 0, 8, 0],
            "offers none of its GPUs: is the device plugin running?",
        ),
    ];
    for (more, held, expected, fault) in cases {
        let snapshot = Snapshot {
            nodes: Some(vec![node("a", more.clone())]),
            pods: vec![pod("p", held, Some("a"), json!({}))],
            ..Snapshot::default()
        };
        let fields = ["cards", "gpus", "held", "free", "unavailable", "free_nodes"];
        assert_eq!(rows(&snapshot, "/node_groups", &fields), json!([expected]), "{more}");
        let report = Report::of(&snapshot);
        assert_eq!(report.unhealthy_nodes.first().map_or("", |it| &it.reason), fault);
        assert_eq!(report.notes.is_empty(), expected[0] == expected[1], "{more}");
    }
}

#[test]
fn nodes_go_by_node_group_or_else_by_card_and_what_waits_by_where_it_may_go() {
    let with = |key: &str, value: &str| json!({ "metadata": { "labels": { key: value } } });
    let selecting = |key: &str, value: &str| json!({ "spec": { "nodeSelector": { key: value } } });
    let group = |name: &str, gpu_count| NodeGroup {
        name: name.to_owned(),
        source: GroupSource::NodeGroup,
        selector: [("pool".to_owned(), name.to_owned())].into(),
        expect: Expect { gpu_count, ..Expect::default() },
    };
    let snapshot = Snapshot {
        nodes: Some(vec![
            node("a", with("pool", "train")),
            node("b", json!({})),
            node("c", with("nvidia.com/gpu.product", "L4")),
            read(json!({ "metadata": { "name": "no-gpu" } })),
        ]),
        node_groups: vec![group("train", Some(4)), group("empty", None)],
        pods: vec![
            pod("to-empty", 1, None, selecting("pool", "empty")),
            pod("to-l4", 2, None, selecting("nvidia.com/gpu.product", "L4")),
            pod("anywhere", 4, None, json!({})),
        ],
        ..Snapshot::default()
    };
    assert_eq!(
        rows(&snapshot, "/node_groups", &["name", "nodes", "waiting"]),
        json!([["train", 1, 0], ["empty", 0, 1], ["H100", 1, 0], ["L4", 1, 2]])
    );
    assert_eq!(
        rows(&snapshot, "/unhealthy_nodes", &["name", "reason"]),
        json!([["a", "has 8 GPUs, expected 4"]])
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_view_counts_each_gpu_once(
        pods in prop::collection::vec((0..9_u32, 0..3_usize, 0..3_usize, any::<bool>()), 0..12),
        is_cordoned: bool,
    ) {
        let placed = |is_placed| pods.iter().filter(move |it| (it.1 < 2) == is_placed);
        let [held, waiting] = [true, false].map(|it| Gpus::whole(placed(it).map(|it| u64::from(it.0)).sum()));
        let pods = pods.iter().enumerate().map(|(number, (gpus, node, project, is_queued))| {
            let queue = if *is_queued { in_volcano("q") } else { json!({}) };
            let more = merged(queue, json!({ "metadata": { "namespace": project.to_string() } }));
            pod(&number.to_string(), *gpus, ["a", "b"].get(*node).copied(), more)
        });
        let report = Report::of(&Snapshot {
            nodes: Some(vec![node("a", json!({})), node("b", json!({ "spec": { "unschedulable": is_cordoned } }))]),
            unread_queues: [Scheduler::Volcano].into(),
            pods: pods.collect(),
            ..cluster(Scheduler::Volcano)
        });
        let all = report.capacity.unwrap();
        let in_quotas: Gpus = report.quotas.iter().map(|it| it.held).sum();
        prop_assert_eq!([report.totals.held, all.held, in_quotas + report.totals.outside_queues], [held; 3]);
        prop_assert_eq!(report.totals.waiting, waiting);
        prop_assert_eq!(all.held + all.free + all.unavailable, all.gpus);
    }
}

#[test]
fn a_node_that_an_autoscaler_is_starting_is_neither_unhealthy_nor_free() {
    let nodes =
        Some(vec![node("a", json!({ "status": { "conditions": [] } })), node("b", json!({}))]);
    let snapshot =
        Snapshot { nodes, in_transit: ["a".into(), "b".into()].into(), ..Snapshot::default() };
    let report = json!(Report::of(&snapshot));
    for member in report["node_groups"][0]["members"].as_array().unwrap() {
        assert_eq!((&member["faults"], &member["unavailable"]), (&json!([]), &json!(8)));
    }
}
