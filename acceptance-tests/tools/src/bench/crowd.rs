//! A large cluster for `status`: nodes of eight GPUs, and running pods of one GPU each in Volcano's queues.

use std::process::Command;

use anyhow::Result;
use gpufleet_sandbox::{Node, Sandbox, Scheduler, VOLCANO_QUEUES, eventually, tool};
use gpufleet_suite::provider_executable;
use serde_json::{Value, json};

use super::copies::in_parallel;
use super::measure::Measure;

/// Each has a namespace and a queue.
const PODS_PER_TEAM: u32 = 100;

pub fn start(nodes: u32, pods: u32) -> Result<Sandbox> {
    let sandbox = Sandbox::try_start(&[Scheduler::Volcano])?;
    in_parallel(0..nodes, |node| {
        Ok(sandbox.add_node(Node::h100(&format!("node-{node}")).gpu_operator()))
    })?;
    in_parallel(0..pods.div_ceil(PODS_PER_TEAM), |team| {
        let spec = json!({ "capability": { "nvidia.com/gpu": PODS_PER_TEAM.to_string() } });
        let queue =
            json!({ "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "spec": spec });
        let path = format!("{VOLCANO_QUEUES}/team-{team}");
        sandbox.apply(&path, queue);
        sandbox.create_namespace(&format!("team-{team}"));
        Ok(sandbox.wait_for(&path, "/status/state", "Open"))
    })?;
    in_parallel(0..pods, |index| {
        let team = format!("team-{}", index / PODS_PER_TEAM);
        // Volcano would make one for each such pod, and `status` lists them.
        let group = json!({
            "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup",
            "metadata": { "name": format!("train-{index}") }, "spec": { "minMember": 1, "queue": team },
        });
        sandbox.create(
            &format!("/apis/scheduling.volcano.sh/v1beta1/namespaces/{team}/podgroups"),
            group,
        );
        sandbox
            .create(&format!("/api/v1/namespaces/{team}/pods"), pod(index, &team, index % nodes));
        Ok(())
    })?;
    eventually("every pod runs", || {
        sandbox.list("/api/v1/pods?fieldSelector=status.phase%3DPending&limit=1").is_empty()
    });
    Ok(sandbox)
}

fn pod(index: u32, queue: &str, node: u32) -> Value {
    let resources = json!({ "limits": { "cpu": "2", "memory": "8Gi", "nvidia.com/gpu": "1" } });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("train-{index}"),
            "annotations": { "scheduling.volcano.sh/queue-name": queue, "scheduling.k8s.io/group-name": format!("train-{index}") },
        },
        "spec": {
            "schedulerName": "volcano",
            "nodeName": format!("node-{node}"),
            "containers": [{ "name": "train", "image": "example.com/train:1", "resources": resources }],
        },
    })
}

pub fn status(sandbox: &Sandbox) -> Result<Measure> {
    let mut status = Command::new(provider_executable());
    Measure::of_program(
        status.arg("status").arg("--kubeconfig").arg(sandbox.kubeconfig_path()).env_clear(),
    )
}

pub fn kubectl(sandbox: &Sandbox) -> Result<Measure> {
    let mut kubectl = Command::new(tool("cluster", "kubectl")?);
    kubectl
        .args(["get", "nodes,pods", "-A", "-o", "json", "--kubeconfig"])
        .arg(sandbox.kubeconfig_path());
    Measure::of_program(kubectl.env_clear().env("HOME", sandbox.dir()))
}
