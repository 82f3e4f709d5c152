//! Node groups, their nodes and machines, and shapes. No route writes any of them.

use serde_json::{Value, json};

use super::{Reply, WORKSPACE, Workspace, refuse};

/// As GPUd spells it.
pub const H100: &str = "NVIDIA-H100-80GB-HBM3";

#[derive(Clone)]
pub struct Group {
    pub json: Value,
    pub nodes: Vec<Value>,
    pub machines: Vec<Value>,
    pub shapes: Vec<Value>,
}

impl Group {
    /// Registers a machine, which is not a node yet.
    pub fn add_machine(&mut self, host: &str, state: &str) {
        let id = format!("machine-{host}");
        let status = json!({ "machine_id": id, "hostname": host, "status": state });
        self.machines.retain(|it| it["metadata"]["id"] != id);
        self.machines.push(json!({ "metadata": { "id": id }, "status": status }));
    }

    /// Lets a machine join, and returns its node, whose id is `node-HOST`.
    pub fn add_node(&mut self, host: &str, card: &str, gpus: u32, states: &[&str]) -> &mut Value {
        self.add_machine(host, states.last().unwrap());
        self.nodes.push(json!({
            "metadata": { "id": format!("node-{host}") },
            "spec": {
                "unschedulable": false,
                "dedicated_node_group": self.json["metadata"]["id"],
                "machine_id": format!("machine-{host}"),
                "hostname": host,
                "resource": { "gpu": { "product": card, "total": f64::from(gpus), "allocated": 0.0 } },
            },
            "status": { "status": states, "machine_stage": "production" },
        }));
        self.nodes.last_mut().unwrap()
    }

    fn render(&self) -> Value {
        let is_ready = |node: &&Value| node["status"]["status"][0] == "Ready";
        let mut json = self.json.clone();
        json["status"]["ready_nodes"] = self.nodes.iter().filter(is_ready).count().into();
        json
    }
}

fn shape(name: &str, card: Option<(&str, u32)>, purposes: &[&str]) -> Value {
    let size = card.map_or(1, |(_, gpus)| 12 * gpus);
    let mut spec =
        json!({ "name": name, "cpu": size, "memory_in_mb": 4096 * size, "listable_in": purposes });
    if let Some((card, gpus)) = card {
        (spec["accelerator_type"], spec["accelerator_num"]) = (card.into(), gpus.into());
    }
    json!({ "metadata": { "id": name }, "spec": spec })
}

pub(super) fn example_groups() -> Vec<Group> {
    let all = ["deployment", "job", "pod"];
    let group = |json, shapes| Group { json, shapes, nodes: Vec::new(), machines: Vec::new() };
    let mut h100 = group(
        json!({
            "metadata": { "id": "h100-ab12", "name": "h100" },
            "spec": {
                "workspaces": [WORKSPACE],
                "node_mode": "customer-node",
                "gpu_product": H100,
                "infini_band_enabled": true,
                "networking": { "private_net_interfaces": ["eth1"] },
                "volumes": [{ "name": "models", "from": "nfs", "size_in_gb": 2000 }],
            },
            "status": { "quota_enabled": true },
        }),
        vec![
            shape("cpu.small", None, &all),
            shape("gpu.h100-sxm", Some((H100, 1)), &all),
            shape("gpu.8xh100-sxm", Some((H100, 8)), &all),
            shape("gpu.4xh100-batch", Some((H100, 4)), &["job"]),
        ],
    );
    for host in ["h1", "h2"] {
        h100.add_node(host, H100, 8, &["Ready", "Healthy"]);
    }
    let mut a10 = group(
        json!({
            "metadata": { "id": "a10-cd34", "name": "a10" },
            "spec": { "node_mode": "lepton-node", "desired_nodes": 1, "workspaces": null, "networking": null },
        }),
        vec![shape("gpu.a10", Some(("NVIDIA-A10", 1)), &all)],
    );
    a10.add_node("a1", "NVIDIA-A10", 4, &["Ready"]);
    vec![h100, a10]
}

impl Workspace {
    pub fn group(&mut self, id: &str) -> &mut Group {
        self.groups.iter_mut().find(|group| group.json["metadata"]["id"] == id).unwrap()
    }

    pub(super) fn read_groups(&self, path: &[&str]) -> Option<Reply> {
        let [id, rest @ ..] = path else {
            return Some(Ok(self.groups.iter().map(Group::render).collect()));
        };
        let Some(group) = self.groups.iter().find(|group| group.json["metadata"]["id"] == *id)
        else {
            return Some(refuse(404, format!("node group {id} not found")));
        };
        match rest {
            [] => Some(Ok(group.render())),
            ["nodes"] => Some(Ok(json!(group.nodes))),
            ["machines"] => Some(Ok(json!(group.machines))),
            _ => None,
        }
    }

    pub(super) fn shapes(&self, group: Option<&String>, purpose: Option<&String>) -> Value {
        let key = if self.quirks.shapes_by_name { "name" } else { "id" };
        let groups = self
            .groups
            .iter()
            .filter(|it| group.is_none_or(|group| it.json["metadata"][key] == *group));
        let serves = |shape: &&Value| {
            purpose.is_none_or(|purpose| {
                shape["spec"]["listable_in"].as_array().unwrap().contains(&json!(purpose))
            })
        };
        groups.flat_map(|group| &group.shapes).filter(serves).cloned().collect()
    }
}
