//! A busy fleet under KAI, served by a cluster that stands still. It takes names that no API server would.

use std::collections::BTreeMap;

use gpufleet_sandbox::{KAI_QUEUES, Node, StillCluster};
use serde_json::{Value, json};

use crate::{GPU, deployment, pod_template};

/// What would be markup, a link, a mention, a new cell or a terminal's command, if it did not stay text.
pub const HOSTILE: &str =
    "\"'><img src=x><script>document.title=1</script>|`[a](b) @all\u{1b}[31m\u{9b}\u{202e}";

/// Each team, its parent, and its guarantee and limit.
const TEAMS: [(&str, &str, u32, u32); 4] = [
    ("pretraining", "research", 24, 40),
    ("vision", "research", 16, 24),
    ("chat", "product", 16, 24),
    ("speech", "product", 8, 12),
];

/// Each workload's team, name and kind, the GPUs of a pod, and the nodes of its pods. Nodes 1 to 8 have eight cards,
/// 9 and 10 have four, and 0 is none.
const WORK: [(&str, &str, &str, u32, &[usize]); 9] = [
    ("pretraining", "llama-70b", "Job", 8, &[1, 2, 3, 4]),
    ("pretraining", "ablation-12", "Job", 8, &[0, 0]),
    ("vision", "segment", "Job", 2, &[5, 5, 6]),
    ("vision", "finetune", "Job", 8, &[0]),
    ("chat", "assistant", "Deployment", 2, &[5, 6, 6, 7, 7]),
    ("chat", "rerank", "Deployment", 1, &[9, 9]),
    ("speech", "transcribe", "Deployment", 1, &[9, 10, 10]),
    ("speech", "voices", "Deployment", 1, &[6]),
    ("sandbox", "notebook", "Pod", 1, &[7]),
];

#[derive(Default)]
pub struct Fleet(BTreeMap<String, Value>);

impl Fleet {
    /// So many blocks of ten nodes, each block with teams and work of its own.
    pub fn of(blocks: usize) -> Self {
        let mut fleet = Self::default();
        fleet.add_record("gpufleet-cluster", json!({ "data": { "name": "oke-prod" } }));
        for group in ["h100", "l40s"] {
            let terms = json!({ "node_selector": { "pool": group } }).to_string();
            let record = json!({ "metadata": { "labels": { "gpufleet/record": "node-group" } }, "data": { "terms": terms } });
            fleet.add_record(&format!("gpufleet-node-group-{group}"), record);
        }
        for (parent, guarantee) in [("research", 40), ("product", 24)] {
            fleet.add_queue(parent, None, json!({ "quota": guarantee * blocks, "limit": -1 }), 0);
        }
        (0..blocks).for_each(|block| fleet.add_block(block, blocks));
        fleet
    }

    /// Adds a queue, a node, and a pod that holds GPUs and one that waits, with [`HOSTILE`] for all of their text.
    pub fn with_hostile_names(mut self) -> Self {
        self.add_record("gpufleet-cluster", json!({ "data": { "name": HOSTILE } }));
        self.add_queue(HOSTILE, None, json!({ "quota": 1, "limit": -1 }), 1);
        self.add_node(
            Node::cpu_only(HOSTILE).gpus(HOSTILE, 2, 1000).condition("GpuXid", "True", HOSTILE),
        );
        for node in [Some(HOSTILE), None] {
            let mut pod = queued(pod_template(HOSTILE, 1), HOSTILE);
            pod["status"]["conditions"] =
                json!([{ "type": "PodScheduled", "status": "False", "message": HOSTILE }]);
            self.add_pod(HOSTILE, HOSTILE, HOSTILE, node, pod);
        }
        self
    }

    pub fn serve(self) -> StillCluster {
        StillCluster::start(&[KAI_QUEUES], self.0)
    }

    fn add_block(&mut self, block: usize, blocks: usize) {
        let own =
            |name: &str| if blocks == 1 { name.to_owned() } else { format!("{name}-{block:02}") };
        let node_name = |number: usize| match number {
            1..=8 => format!("h100-{:02}", block * 8 + number),
            _ => format!("l40s-{:02}", block * 2 + number - 8),
        };
        for number in 1..=10 {
            let node = match number {
                1..=8 => Node::h100(&node_name(number)).label("pool", "h100"),
                _ => Node::cpu_only(&node_name(number))
                    .gpus("NVIDIA-L40S", 4, 46068)
                    .label("pool", "l40s"),
            };
            self.add_node(match (number, block % 16) {
                (8, 0) => node.allocatable(GPU, 6).condition("GpuXid", "True", "Xid79"),
                _ => node,
            });
        }
        let mut held = BTreeMap::<_, u32>::new();
        // Blocks differ in which of the workloads they have.
        let work = WORK
            .iter()
            .enumerate()
            .filter(|(it, _)| block == 0 || !(block + it).is_multiple_of(it + 3));
        for (_, &(team, name, kind, gpus, nodes)) in work {
            let mut template = pod_template(name, gpus);
            if kind != "Pod" {
                template = queued(template, &own(team));
            }
            for &node in nodes {
                *held.entry(team).or_default() += if node > 0 { gpus } else { 0 };
                let mut pod = template.clone();
                let message = "No node with enough resources: 10 node(s) didn't have enough GPUs.";
                pod["status"]["conditions"] =
                    json!([{ "type": "PodScheduled", "status": "False", "message": message }]);
                self.add_pod(
                    &own(team),
                    kind,
                    name,
                    (node > 0).then(|| node_name(node)).as_deref(),
                    pod,
                );
            }
            if kind == "Deployment" {
                self.add_function(&own(team), name, nodes.len(), template);
            }
        }
        for (team, parent, quota, limit) in TEAMS {
            let held = held.get(team).copied().unwrap_or_default();
            self.add_queue(
                &own(team),
                Some(parent),
                json!({ "quota": quota, "limit": limit }),
                held,
            );
        }
    }

    /// `voices` names a Secret that is gone, and `assistant` has an autoscaler.
    fn add_function(&mut self, project: &str, name: &str, replicas: usize, mut template: Value) {
        if name == "voices" && !project.ends_with(|it: char| ('1'..='9').contains(&it)) {
            template["spec"]["containers"][0]["envFrom"] =
                json!([{ "secretRef": { "name": "hf-token" } }]);
        }
        let mut function = deployment(name, replicas.try_into().unwrap(), &template);
        function["status"] = json!({ "replicas": replicas, "availableReplicas": replicas });
        self.add("/apis/apps/v1", "deployments", project, name, function);
        if name == "assistant" {
            let spec = json!({ "scaleTargetRef": { "kind": "Deployment", "name": name }, "minReplicas": 2, "maxReplicas": 12 });
            self.add(
                "/apis/autoscaling/v2",
                "horizontalpodautoscalers",
                project,
                name,
                json!({ "spec": spec }),
            );
        }
    }

    fn add_pod(
        &mut self,
        project: &str,
        kind: &str,
        owner: &str,
        node: Option<&str>,
        mut pod: Value,
    ) {
        pod["spec"]["nodeName"] = json!(node);
        let mut name = owner.to_owned();
        if kind != "Pod" {
            pod["metadata"]["ownerReferences"] = json!([{ "apiVersion": "v1", "kind": kind, "name": owner, "uid": "1", "controller": true }]);
            name += &format!("-{}", self.0.len());
        }
        self.add("/api/v1", "pods", project, &name, pod);
    }

    fn add_queue(&mut self, name: &str, parent: Option<&str>, gpu: Value, held: u32) {
        let spec = json!({ "parentQueue": parent, "resources": { "gpu": gpu } });
        let queue = json!({ "metadata": { "name": name }, "spec": spec, "status": { "allocated": { GPU: held } } });
        self.0.insert(format!("{KAI_QUEUES}/{}", step(name)), queue);
    }

    fn add_node(&mut self, node: Node) {
        let node = node.into_json();
        self.0.insert(
            format!("/api/v1/nodes/{}", step(node["metadata"]["name"].as_str().unwrap())),
            node,
        );
    }

    fn add_record(&mut self, name: &str, record: Value) {
        self.add("/api/v1", "configmaps", "kube-system", name, record);
    }

    fn add(&mut self, version: &str, plural: &str, project: &str, name: &str, mut object: Value) {
        let namespace = json!({ "metadata": { "name": project } });
        self.0.insert(format!("/api/v1/namespaces/{}", step(project)), namespace);
        object["metadata"]["namespace"] = project.into();
        object["metadata"]["name"] = name.into();
        self.0.insert(format!("{version}/namespaces/{project}/{plural}/{}", step(name)), object);
    }
}

fn step(name: &str) -> String {
    name.replace('/', "%2F")
}

fn queued(mut template: Value, queue: &str) -> Value {
    template["metadata"]["labels"]["kai.scheduler/queue"] = queue.into();
    template["spec"]["schedulerName"] = "kai-scheduler".into();
    template
}
