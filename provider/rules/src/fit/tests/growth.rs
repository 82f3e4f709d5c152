use std::collections::BTreeMap;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::{
    Scheduler::Native,
    gpu::NVIDIA,
    inventory::{Node, Taint, tests::node},
    testing::amounts,
};

const POOL: (&str, &str) = ("example.com/pool", "burst");
const ZONE: &str = "topology.kubernetes.io/zone";
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn two_of_four_l4s() -> Autoscaled {
    Autoscaled {
        max_nodes: 2,
        node: amounts(&[("gpu", "4"), ("cpu", "48")]),
        model: Some("NVIDIA L4".into()),
    }
}

fn check(function: &Workload, members: &[Node]) -> Option<Finding> {
    let (autoscaled, selector) = (&two_of_four_l4s(), &labels(&[POOL]));
    let group =
        GrowingGroup { name: "burst", autoscaled, selector, taint: None, rdma_resource: None };
    let nodes = [members, &group.nodes_to_come(members, function, NOW)].concat();
    function.on_nodes(&nodes, &UseByNode::new(), Native.into())
}

fn selecting(pairs: &[(&str, &str)]) -> Workload {
    Workload { node_selector: labels(pairs), ..function(2, 4) }
}

#[test]
fn an_empty_group_holds_what_its_nodes_to_come_would_hold() {
    let of_model = |model: &str| {
        with_gpu(1, GpuRequest { model: Some(model.into()), ..GpuRequest::default() })
    };
    let needing =
        |resource, amount| Workload { requests: amounts(&[(resource, amount)]), ..function(1, 1) };
    let rules = json!([{ "key": "a", "operator": "Gt", "values": ["3"] }, { "key": "b", "operator": "NotIn", "values": ["x"] }]);
    let node_affinity =
        serde_json::from_value(json!({ "nodeSelectorTerms": [{ "matchExpressions": rules }] }))
            .unwrap();
    for fitting in [
        function(2, 4),
        of_model("NVIDIA L4"),
        needing("memory", "9Ti"),
        selecting(&[(ZONE, "b")]),
        Workload { node_affinity, ..function(1, 1) },
        Workload { gang: Some(Gang { size: 2, same: Some("block".into()) }), ..function(1, 4) },
    ] {
        assert_eq!(check(&fitting, &[]), None, "{fitting:?}");
    }
    finds(check(&function(3, 4), &[]), "replicas", "the 2 nodes that it may use can hold 2");
    finds(check(&function(1, 8), &[]), "gpu", "the largest node that it may use has 4");
    finds(check(&needing("cpu", "64"), &[]), "resources.cpu", "has 48");
    finds(check(&of_model("NVIDIA H200"), &[]), "gpu.model", "The nodes have NVIDIA-L4");
    finds(check(&selecting(&[(POOL.0, "other")]), &[]), "node_selector", "No node matches");
}

#[test]
fn a_member_counts_against_the_maximum_and_shows_the_labels_and_taints_to_come() {
    let member = node("a", &[POOL, (ZONE, "a")], &[(NVIDIA, "4")]);
    let members = std::slice::from_ref(&member);
    finds(check(&function(3, 4), members), "replicas", "can hold 2");
    assert_eq!(check(&Workload { replicas: 1, ..selecting(&[(ZONE, "b")]) }, members), None);
    finds(check(&selecting(&[("typo", "b")]), members), "node_selector", "No node matches");

    let tainted = |key: &str| Node {
        taints: vec![Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() }],
        ..member.clone()
    };
    finds(check(&function(1, 1), &[tainted("spot")]), "tolerations", "spot");
    assert_eq!(check(&function(2, 4), &[tainted("karpenter.sh/disrupted")]), None);
}

#[test]
fn a_node_with_no_gpus_yet_is_starting_for_a_quarter_of_an_hour() {
    for (minutes, gpus, is_in_transit) in [(14, "0", true), (16, "0", false), (1, "4", false)] {
        let created = Some(NOW - SignedDuration::from_mins(minutes));
        let node = Node { created, ..node("a", &[], &[(NVIDIA, gpus)]) };
        assert_eq!(two_of_four_l4s().is_in_transit(&node, NOW), is_in_transit);
    }
}

fn node_pool(spec: Value) -> Autoscalers {
    let mut pool = json!({
        "metadata": { "name": "gpu" },
        "spec": { "template": { "metadata": { "labels": { POOL.0: POOL.1 } }, "spec": spec }, "limits": { NVIDIA: "16" } },
    });
    pool["status"] = json!({ "resources": { NVIDIA: "12" } });
    Autoscalers::new(Some(&[pool]), None)
}

#[test]
fn karpenter_rules_a_node_out_by_label_taint_or_limit() {
    let name = "karpenter.k8s.aws/instance-gpu-name";
    let requirements = json!([
        { "key": name, "operator": "In", "values": ["l4", "a10g"] },
        { "key": "karpenter.k8s.aws/instance-generation", "operator": "Gte", "values": ["5"] },
    ]);
    let pool = node_pool(json!({ "requirements": requirements }));
    let affine = |terms: Value| Workload {
        node_affinity: serde_json::from_value(json!({ "nodeSelectorTerms": terms })).unwrap(),
        ..function(1, 1)
    };
    let by_product = json!({ "matchExpressions": [{ "key": "nvidia.com/gpu.product", "operator": "In", "values": ["NVIDIA-L4"] }] });
    let by_cloud =
        json!({ "matchExpressions": crate::gpu::ModelLabel::Karpenter.term("NVIDIA-L4") });
    let tainted =
        node_pool(json!({ "taints": [{ "key": "sku", "value": "gpu", "effect": "NoSchedule" }] }));
    for (pool, function, objection) in [
        (
            &pool,
            selecting(&[
                POOL,
                (ZONE, "any"),
                (name, "l4"),
                ("karpenter.k8s.aws/instance-generation", "5"),
            ]),
            None,
        ),
        (
            &pool,
            selecting(&[("karpenter.k8s.aws/instance-generation", "4")]),
            Some("instance-generation"),
        ),
        (&pool, selecting(&[(name, "h100")]), Some(name)),
        (&pool, selecting(&[("team", "a")]), Some("label team")),
        (&pool, affine(json!([by_product])), Some("label nvidia.com/gpu.product")),
        (&pool, affine(json!([by_product, by_cloud])), None),
        (&pool, function(1, 8), Some("at its limit of nvidia.com/gpu")),
        (&tainted, function(1, 1), Some("\"sku=gpu:NoSchedule\"")),
    ] {
        match (pool.prospect(&function, Native.into()).unwrap(), objection) {
            (Prospect::Possible(_), None) => {}
            (Prospect::RuledOut(reason), Some(words)) if reason.contains(words) => {}
            other => panic!("{other:?}"),
        }
    }
    let taint = Taint { key: "kept".into(), ..Taint::default() };
    assert_eq!(pool.of_group("g", &labels(&[POOL]), None), None);
    finds(pool.of_group("g", &labels(&[POOL]), Some(&taint)), "exclusive?", "NodePools: gpu");
    finds(pool.of_group("g", &labels(&[("team", "a")]), None), "node_selector?", "No NodePool");
}

#[test]
fn the_cluster_autoscaler_rules_a_node_out_only_when_every_group_is_full() {
    let group = |ready: u8, scale_up: Value| {
        let health = json!({ "maxSize": 2, "cloudProviderTarget": 2, "nodeCounts": { "registered": { "ready": ready } } });
        json!({ "name": "zones/a/gpu", "health": health, "scaleUp": scale_up })
    };
    let prospect = |status: &str| {
        Autoscalers::new(None, Some(status)).prospect(&function(1, 1), Native.into()).unwrap()
    };
    let of = |groups: Value| prospect(&json!({ "nodeGroups": groups }).to_string());
    assert!(matches!(of(json!([group(2, json!({}))])), Prospect::RuledOut(_)));
    assert!(matches!(
        prospect("Cluster-autoscaler status at noon:\nCluster-wide:"),
        Prospect::Possible(_)
    ));
    let backoff = json!({ "status": "Backoff", "backoffInfo": { "errorCode": "QUOTA_EXCEEDED" } });
    let failing = of(json!([group(2, json!({})), group(1, backoff)]));
    assert!(matches!(failing, Prospect::Possible(text) if text.contains("gpu (QUOTA_EXCEEDED)")));
    assert_eq!(Autoscalers::default().prospect(&function(1, 1), Native.into()), None);
}
