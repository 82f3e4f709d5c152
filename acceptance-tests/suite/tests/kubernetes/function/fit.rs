//! The fit check against the real kube-scheduler, on seeded random fleets. `make fit` runs many more.

use fastrand::Rng;
use gpufleet_sandbox::{Node, Sandbox, eventually};
use gpufleet_suite::unique;
use serde_json::{Value, json};

use crate::{namespace, stack};

const FLEETS_IN_CI: u64 = 10;
const FLEETS_AT_ONCE: usize = 25;
const MODELS: [&str; 2] = ["NVIDIA-H100-80GB-HBM3", "NVIDIA-A10"];

/// Adds a few nodes, some of them unusable or partly taken, and returns a node group of them with a function on it.
fn fleet(seed: u64, name: &str, project: &str) -> String {
    let (sandbox, mut random) = (Sandbox::shared(), Rng::with_seed(seed));
    for index in 0..random.u32(1..=5) {
        let (node_name, cards) = (format!("{name}-{index}"), [2, 4, 8, 8][random.usize(..4)]);
        let node = Node::cpu_only(&node_name)
            .gpus(MODELS[usize::from(random.u8(..5) == 0)], cards, 81_559)
            .capacity("cpu", [16, 32, 64][random.usize(..3)])
            .capacity("memory", ["64Gi", "256Gi"][random.usize(..2)])
            .label("fleet", name);
        sandbox.add_node(match random.u8(..12) {
            0 => node.taint("maintenance", "", "NoSchedule"),
            1 => node.edit(|node| node["spec"]["unschedulable"] = true.into()),
            2 => node.condition("Ready", "False", "KubeletNotReady").taint(
                "node.kubernetes.io/not-ready",
                "",
                "NoSchedule",
            ),
            3 | 4 => node.taint("nvidia.com/gpu", "present", "NoSchedule"),
            _ => node,
        });
        if random.u8(..3) == 0 {
            let limits =
                json!({ "nvidia.com/gpu": random.u32(1..=cards), "cpu": random.u32(1..=12) });
            let spec = json!({ "nodeName": node_name, "containers": [{ "name": "a", "image": "a", "resources": { "limits": limits } }] });
            sandbox.create(
                &format!("/api/v1/namespaces/{project}/pods"),
                json!({ "metadata": { "name": node_name }, "spec": spec }),
            );
        }
    }
    let model = if random.u8(..4) == 0 { json!(MODELS[0]) } else { Value::Null };
    let (replicas, cards, cpu, memory) = (
        random.u32(1..=5),
        [1, 1, 2, 3, 4, 8][random.usize(..6)],
        random.u32(1..=12),
        random.u32(1..=48),
    );
    format!(
        r#"resource "gpufleet_node_group" "{name}" {{
             name          = "{name}"
             node_selector = {{ fleet = "{name}" }}
           }}
           resource "gpufleet_function" "{name}" {{
             name       = "{name}"
             project    = "{project}"
             node_group = gpufleet_node_group.{name}.name
             image      = "a"
             wait       = false
             replicas   = {replicas}
             resources  = {{ cpu = {cpu}, memory = "{memory}Gi" }}
             gpu        = {{ count = {cards}, model = {model} }}
           }}
        "#
    )
}

/// Waits for the scheduler's verdict on every replica.
fn is_placed(name: &str, project: &str) -> bool {
    let sandbox = Sandbox::shared();
    let replicas = sandbox.get(&format!("/apis/apps/v1/namespaces/{project}/deployments/{name}"))["spec"]["replicas"].clone();
    let verdicts = || -> Vec<_> {
        let pods = sandbox.list(&format!(
            "/api/v1/namespaces/{project}/pods?labelSelector=gpufleet%2Ffunction%3D{name}"
        ));
        let verdict = |pod: &Value| match () {
            () if pod["spec"]["nodeName"].is_string() => Some(true),
            () => {
                pod["status"]["conditions"].to_string().contains("Unschedulable").then_some(false)
            }
        };
        pods.iter().filter_map(verdict).collect()
    };
    eventually("the scheduler's verdicts", || replicas == verdicts().len());
    !verdicts().contains(&false)
}

#[test]
fn it_never_calls_impossible_what_the_scheduler_places() {
    let sandbox = Sandbox::shared();
    let count =
        std::env::var("GPUFLEET_FLEETS").map_or(FLEETS_IN_CI, |count| count.parse().unwrap());
    let (mut failures, mut foreseen) = (0, 0);
    for seeds in Vec::from_iter(0..count).chunks(FLEETS_AT_ONCE) {
        let (stack, project) = (stack("native"), namespace(sandbox, "fit"));
        eventually("the default account", || {
            sandbox.exists(&format!("/api/v1/namespaces/{project}/serviceaccounts/default"))
        });
        let fleets: Vec<_> = seeds.iter().map(|seed| (*seed, unique("fleet"))).collect();
        let hcl: String = fleets.iter().map(|(seed, name)| fleet(*seed, name, &project)).collect();
        let warnings = stack.plan(&hcl).diagnostics();
        stack.apply_only(&hcl);
        for (seed, name) in &fleets {
            let warning = warnings
                .iter()
                .find(|warning| warning.address == format!("gpufleet_function.{name}"));
            let placed = is_placed(name, &project);
            assert!(!placed || warning.is_none(), "seed {seed} was placed, despite: {warning:?}");
            failures += u64::from(!placed);
            foreseen += u64::from(warning.is_some());
        }
    }
    println!(
        "Of {count} fleets the scheduler could not place {failures}, and the plan foresaw {foreseen} of those."
    );
    assert!(foreseen > 0 && failures < count, "the fleets must show both outcomes");
}
