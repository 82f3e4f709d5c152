//! A story's corner of the shared cluster: its names, and what others have there before it starts.

use gpufleet_sandbox::{CLUSTER_QUEUES, Connection, KAI_QUEUES, Node, Sandbox, VOLCANO_QUEUES};
use serde_json::json;

use crate::config::{BORROWED, LABEL, NODES};

pub const THEIR_VALUE: &str = "theirs";
pub const THEIR_TAINT: &str = "example.com/theirs";

pub struct Site {
    /// In the name or the namespace of every object of the story, and of no other.
    pub prefix: String,
    pub scheduler: &'static str,
}

impl Site {
    pub fn new(seed: u64) -> Self {
        let scheduler = ["volcano", "kai", "kueue", "native"][(seed % 4) as usize];
        Self { prefix: format!("seed-{seed}-"), scheduler }
    }

    pub fn name(&self, what: &str, index: usize) -> String {
        format!("{}{what}-{index}", self.prefix)
    }

    /// A cluster has one enrolment in each, so every story takes its own.
    pub fn system_namespace(&self) -> String {
        self.name("system", 0)
    }

    pub fn provider_block(&self, connection: &Connection) -> String {
        let within = format!("kubernetes = {{\nsystem_namespace = {:?}", self.system_namespace());
        let block = connection.provider_block(&format!("scheduler = {:?}", self.scheduler));
        block.replace("kubernetes = {", &within)
    }

    pub fn namespace_path(&self, project: usize) -> String {
        format!("/api/v1/namespaces/{}", self.name("project", project))
    }

    pub fn node_path(&self, node: usize) -> String {
        format!("/api/v1/nodes/{}", self.name("node", node))
    }

    /// The path of an object in a project, for a collection such as `apis/apps/v1/deployments`.
    pub fn path_in(&self, project: usize, collection: &str, name: &str) -> String {
        namespaced(collection, &self.name("project", project), name)
    }

    pub fn deployment_path(&self, index: usize) -> String {
        self.path_in(index, "apis/apps/v1/deployments", &self.name("function", index))
    }

    /// The main object of a quota.
    pub fn quota_path(&self, index: usize) -> String {
        let name = self.name("quota", index);
        match self.scheduler {
            "volcano" => format!("{VOLCANO_QUEUES}/{name}"),
            "kai" => format!("{KAI_QUEUES}/{name}"),
            "kueue" => format!("{CLUSTER_QUEUES}/{name}"),
            _ => self.path_in(index, "api/v1/resourcequotas", &name),
        }
    }

    pub fn prepare(&self) {
        let (sandbox, borrowed) = (Sandbox::shared(), self.name("project", BORROWED));
        sandbox.create_namespace(&self.system_namespace());
        sandbox.create_namespace(&borrowed);
        let labels = json!({ format!("{LABEL}a"): THEIR_VALUE });
        sandbox.patch(&self.namespace_path(BORROWED), json!({ "metadata": { "labels": labels } }));
        sandbox.apply(
            &self.path_in(BORROWED, "api/v1/configmaps", THEIR_VALUE),
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { "key": THEIR_VALUE } }),
        );
        for node in 0..NODES {
            // This taint also keeps other stories' pods on the commons.
            let node = Node::h100(&self.name("node", node));
            sandbox.add_node(node.taint(THEIR_TAINT, THEIR_VALUE, "PreferNoSchedule"));
        }
    }

    /// Keeps the cluster small for the stories to come.
    pub fn clear(&self) {
        let system = format!("/api/v1/namespaces/{}", self.system_namespace());
        let nodes = (0..NODES).map(|node| self.node_path(node));
        for path in nodes.chain([system, self.namespace_path(BORROWED)]) {
            Sandbox::shared().request("DELETE", &path, json!(null));
        }
    }
}

pub fn namespaced(collection: &str, namespace: &str, name: &str) -> String {
    let (api, plural) = collection.rsplit_once('/').unwrap();
    format!("/{}/namespaces/{namespace}/{plural}/{name}", api.trim_start_matches('/'))
}
