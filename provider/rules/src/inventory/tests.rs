use serde_json::{Value, json};

use super::{HealthState::*, *};
use crate::gpu::NVIDIA;

/// A ready node. Labels with no prefix are those of feature discovery.
pub fn node(name: &str, labels: &[(&str, &str)], resources: &[(&str, &str)]) -> Node {
    let resources = crate::testing::amounts(resources);
    let mut node = Node::from(json!({
        "metadata": { "name": name },
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{ "type": "Ready", "status": "True" }],
        },
    }));
    for (key, value) in labels {
        let key = if key.contains('/') { key.to_string() } else { format!("{NVIDIA}.{key}") };
        node.labels.insert(key, value.to_string());
    }
    node
}

/// The model, and its cards, slices and replicas.
fn census(node: &Node) -> (String, [u64; 3]) {
    let mut gpus = node.gpus();
    assert_eq!(gpus.len(), 1);
    let (model, gpus) = gpus.pop_first().unwrap();
    (model, [gpus.cards, gpus.slices, gpus.replicas])
}

#[test]
fn cards_are_told_apart_from_slices_and_replicas() {
    let (shared, mig) = ("nvidia.com/gpu.shared", "nvidia.com/mig-1g.5gb");
    for (labels, resource, model, counts) in [
        (&[][..], (NVIDIA, "4"), "unknown", [4, 0, 0]),
        (&[], ("amd.com/gpu", "8"), "unknown", [8, 0, 0]),
        (&[], ("baidu.com/t4_16g_cgpu", "2"), "Tesla-T4", [2, 0, 0]),
        (&[("product", "T4"), ("count", "8")], (NVIDIA, "7"), "T4", [7, 0, 0]),
        (&[("product", "T4-SHARED"), ("replicas", "4")], (NVIDIA, "8"), "T4", [2, 0, 8]),
        (&[("product", "T4"), ("count", "2"), ("replicas", "4")], (shared, "8"), "T4", [2, 0, 8]),
        (&[("product", "A100-MIG-1g.5gb"), ("count", "7")], (NVIDIA, "7"), "A100", [0, 7, 0]),
        (&[("product", "A100"), ("count", "1"), ("replicas", "0")], (mig, "7"), "A100", [1, 7, 0]),
    ] {
        assert_eq!(census(&node("a", labels, &[resource])), (model.into(), counts));
    }
    assert!(Node::from(json!({ "status": null })).gpus().is_empty());
}

#[test]
fn hamis_inflated_count_is_not_taken_for_cards() {
    for register in [
        "GPU-1,10,15360,100,NVIDIA-Tesla T4,0,true:",
        r#"[{"id":"GPU-1","count":10,"devmem":15360,"type":"NVIDIA-Tesla T4","health":true}]"#,
    ] {
        let mut node = node("a", &[], &[(NVIDIA, "10")]);
        node.annotations.insert("hami.io/node-nvidia-register".into(), register.into());
        assert_eq!(census(&node), ("Tesla-T4".into(), [1, 0, 10]));
    }
}

#[test]
fn resource_slices_count_once() {
    let card = json!({ "attributes": { "type": { "string": "gpu" }, "productName": { "string": "NVIDIA L4" } } });
    let slice = |node: &str, generation: u32| {
        let pool = json!({ "name": node, "generation": generation });
        let spec = json!({ "driver": "gpu.nvidia.com", "nodeName": node, "pool": pool, "devices": [card, card] });
        ResourceSlice::from(json!({ "spec": spec }))
    };
    let mut nodes = [node("a", &[], &[]), node("b", &[("product", "NVIDIA-L4")], &[(NVIDIA, "2")])];
    attach_slices(&mut nodes, &[slice("a", 1), slice("a", 2), slice("b", 1)]);
    assert_eq!(gpus_by_model(&nodes)["NVIDIA-L4"].usable_cards, 4);
}

#[test]
fn rke2_is_recognised_on_a_clouds_machines() {
    let mut node = node("a", &[("oke.oraclecloud.com/pool.name", "gpu")], &[]);
    assert_eq!(Distribution::of([&node]), Distribution::Oke);
    node.kubelet_version = "v1.31.2+rke2r1".into();
    assert_eq!(Distribution::of([&node]), Distribution::Rke2);
    assert_eq!((cni([&node]), has_gpu_operator([&node])), (None, false));
}

#[test]
fn each_fault_is_named() {
    let mut node = node("a", &[("product", "Tesla-T4")], &[(NVIDIA, "4")]);
    node.allocatable.insert(NVIDIA.into(), 3.into());
    node.conditions =
        vec![Condition { name: "GpuEcc".into(), status: "True".into(), ..Default::default() }];
    let accelerator_type = Some("NVIDIA A10".into());
    let expect = Expect { accelerator_type, gpu_count: Some(8), ..Expect::default() };
    assert_eq!(
        node.health(&expect, None).faults,
        [
            "not ready",
            "condition GpuEcc",
            "only 3 of 4 nvidia.com/gpu are healthy",
            "has Tesla-T4, expected NVIDIA A10",
            "has 4 GPUs, expected 8"
        ]
    );
}

#[test]
fn what_cannot_be_checked_is_never_healthy() {
    let sliced = node("a", &[("product", "A100-MIG-1g.5gb")], &[(NVIDIA, "7")]);
    let expect = Expect { gpu_count: Some(1), ..Expect::default() };
    assert_eq!(sliced.health(&expect, None).state(), Unverified);

    let expect = Expect { infiniband_count: Some(8), infiniband_min_gbps: Some(400), ..expect };
    let info = json!({ "gpuInfo": { "gpus": [{}] } });
    let (strict, lax) = (
        r#"{"at_least_ports": 8, "at_least_rate": 400}"#,
        r#"{"at_least_ports":1,"at_least_rate":400}"#,
    );
    for (health, reason, flags, verdict) in [
        ("Healthy", "ok; no infiniband port issue", strict, Healthy),
        ("Healthy", "ok; no infiniband port issue", lax, Unverified),
        ("Healthy", "ok; no infiniband port issue", "", Unverified),
        ("Healthy", "ports or rate threshold not set (skipped evaluation)", strict, Unverified),
        ("Healthy", "no infiniband port data (skipped evaluation)", strict, Unhealthy),
        ("Unhealthy", "only 7 port(s) are active", "", Unhealthy),
    ] {
        let states = json!([
            { "component": Gpud::COMPONENTS[0], "states": [{ "health": "Healthy" }] },
            { "component": Gpud::COMPONENTS[1], "states": [{ "health": health, "reason": reason }] },
        ]);
        let gpud = Gpud::new(&info, &states, flags);
        assert_eq!(sliced.health(&expect, Some(&gpud)).state(), verdict, "{reason} {flags}");
    }
    let broken_driver = Gpud::new(&info, &Value::Null, strict);
    assert_eq!(sliced.health(&expect, Some(&broken_driver)).state(), Unhealthy);
}

/// The recordings are not ours to publish, so this has nodes only where `GPUFLEET_UPSTREAM` does.
#[test]
fn recorded_nodes_are_counted_and_healthy() {
    let Ok(upstream) = std::env::var("GPUFLEET_UPSTREAM") else { return };
    for (name, model, counts) in [
        ("t4-whole", "Tesla-T4", [2, 0, 0]),
        ("a100-mig-7g", "NVIDIA-A100-SXM4-40GB", [1, 1, 0]),
        ("a100-mig-mixed", "NVIDIA-A100-SXM4-40GB", [1, 4, 0]),
    ] {
        let yaml = std::fs::read_to_string(format!("{upstream}/kubernetes/nodes/{name}.yaml"));
        let node: Node = serde_saphyr::from_str(&yaml.unwrap()).unwrap();
        assert_eq!(census(&node), (model.into(), counts));
        assert_eq!(node.health(&Expect::default(), None), Health::default());
        assert_eq!((cni([&node]), has_gpu_operator([&node])), (Some("flannel"), true));
    }
}
