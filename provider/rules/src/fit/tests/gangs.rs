use super::*;
use crate::{
    Scheduler::{self, Kai, Kueue, Native, Volcano},
    inventory::Node,
    quota::tests::quota,
};

const BLOCK: &str = "example.com/block";

/// Each pod takes a whole node.
fn gang(replicas: u32, size: u32, same: Option<&str>) -> Workload {
    Workload { gang: Some(Gang { size, same: same.map(Into::into) }), ..function(replicas, 8) }
}

/// One node for each letter, which names its block.
fn nodes(blocks: &str) -> Vec<Node> {
    let node = |(index, block): (usize, char)| {
        let json = serde_json::json!({
            "metadata": { "name": format!("n{index}"), "labels": { BLOCK: block.to_string() } },
            "status": {
                "allocatable": { "nvidia.com/gpu": "8" },
                "conditions": [{ "type": "Ready", "status": "True" }],
            },
        });
        serde_json::from_value(json).unwrap()
    };
    blocks.chars().enumerate().map(node).collect()
}

#[test]
fn the_nodes_are_counted_in_whole_replicas_and_block_by_block() {
    let on = |function: Workload, blocks| {
        function.on_nodes(&nodes(blocks), &UseByNode::new(), Native.into())
    };
    assert_eq!(on(gang(2, 2, None), "abcd"), None);
    assert_eq!(on(gang(2, 2, Some(BLOCK)), "aabb"), None);
    finds(
        on(gang(2, 2, None), "abc"),
        "replicas",
        "each with 2 pods of 8 GPUs, and the 3 nodes that it may use can hold 1",
    );
    finds(on(gang(2, 2, Some(BLOCK)), "aaab"), "replicas", "can hold 1");
    finds(on(gang(1, 4, None), "abc"), "multi_node.nodes", "can hold 3 of the 4");
    finds(
        on(gang(1, 3, Some(BLOCK)), "aabc"),
        "multi_node.same",
        "The largest block, \"a\", can hold 2",
    );
    finds(on(gang(1, 2, Some("typo")), "aa"), "multi_node.same", "has the label typo");
    finds(
        on(Workload { gang: gang(1, 2, None).gang, ..function(1, 9) }, "aa"),
        "gpu",
        "the largest node",
    );
}

#[test]
fn a_quota_is_charged_for_every_pod_of_a_replica() {
    let quota = quota("limit.gpu=24");
    let quota = NamedQuota { name: "q", quota: &quota };
    let within = |function: Workload| function.in_quota(quota, &Load::default(), Volcano.into());
    assert_eq!(within(gang(1, 3, None)), []);
    finds(within(gang(2, 2, None)), "replicas", "2 replicas x 16 GPUs = 32");
}

#[test]
fn a_surge_needs_room_for_one_more_whole_replica_in_one_block() {
    let running = ["n0", "n1"].map(|node| Running {
        footprint: [("nvidia.com/gpu".into(), crate::testing::q("8"))].into(),
        node: Some(node.into()),
        is_ready: true,
        ..Running::default()
    });
    for (blocks, same, is_free) in [
        ("aab", None, false),
        ("aabc", None, true),
        ("aabc", Some(BLOCK), false),
        ("aabb", Some(BLOCK), true),
    ] {
        let room = gang(1, 2, same).surge_on_nodes(
            &nodes(blocks),
            &UseByNode::new(),
            &running,
            Native.into(),
        );
        assert_eq!(room == Room::Free, is_free, "{blocks} {same:?}: {room:?}");
    }
}

#[test]
fn a_scheduler_that_places_pods_one_by_one_is_named_with_its_remedy() {
    let configured =
        |text: &str| LeaderWorkerSetConfiguration::parse(&format!("kind: Configuration\n{text}"));
    let (off, on) =
        (configured(""), configured("gangSchedulingManagement: { schedulerProvider: volcano }"));
    let judge = |scheduler: Scheduler, is_queued, leader_worker_set| {
        gang(1, 2, None).as_gang(scheduler, GangSupport { is_queued, leader_worker_set })
    };
    finds(judge(Native, true, None), "multi_node.nodes?", "Kueue, Volcano and KAI can");
    finds(judge(Kueue, false, None), "multi_node.nodes?", "Set quota");
    finds(judge(Volcano, true, off.as_ref()), "multi_node.nodes?", "schedulerProvider");
    let silent =
        [judge(Kueue, true, None), judge(Kai, false, None), judge(Volcano, true, on.as_ref())];
    assert_eq!(silent, [None, None, None]);

    let kueue = KueueConfiguration::parse(
        "kind: Configuration\nintegrations: { frameworks: [deployment] }",
    );
    finds(
        gang(1, 2, None).under_kueue(&kueue.unwrap()),
        "quota",
        "leaderworkerset.x-k8s.io/leaderworkerset",
    );
}

#[test]
fn nodes_whose_block_is_not_known_are_no_block() {
    let (function, mut nodes) = (gang(1, 2, Some(BLOCK)), nodes("aa"));
    assert_eq!(function.in_unknown_blocks(&nodes), None);
    nodes.iter_mut().for_each(|node| _ = node.labels.insert(BLOCK.into(), "no-imds-data".into()));
    finds(function.in_unknown_blocks(&nodes), "multi_node.same?", "2 nodes have");
}
