//! The hardware and the add-ons that a sandbox appears to have.

use serde_json::{Value, json};

use crate::object::Object;
use crate::{Node, Sandbox, crds};

pub(crate) const COMMONS_LABEL: &str = "sandbox.test/commons";

impl Sandbox {
    /// Returns the node's name.
    #[track_caller]
    pub fn add_node(&self, node: Node) -> String {
        self.create("/api/v1/nodes", node.into_json()).name().to_owned()
    }

    /// Adds `commons`, a node with room for everything, which the scheduler prefers. It keeps pods
    /// that select no node off the nodes of other tests.
    pub fn add_commons(&self) {
        let node = Node::h100("commons").instance_type("commons").label(COMMONS_LABEL, true);
        let node = node.gpus("NVIDIA-H100-80GB-HBM3", 1024, 81559);
        self.add_node(
            node.capacity("cpu", 100_000).capacity("memory", "1Pi").capacity("pods", 10_000),
        );
    }

    /// Adds what the examples expect: `h100-1`, `h100-2`, `a10-1`, the GPU operator and a file storage driver.
    pub fn add_example_fleet(&self) {
        for node in [Node::h100("h100-1"), Node::h100("h100-2"), Node::a10("a10-1")] {
            self.add_node(node.gpu_operator());
        }
        self.add_gpu_operator();
        self.add_storage_driver("fss.csi.oraclecloud.com");
    }

    /// Adds the GPU operator's ClusterPolicy, reporting ready. See also [`Node::gpu_operator`].
    pub fn add_gpu_operator(&self) {
        crds::install_ours(self, "clusterpolicies.nvidia.com").unwrap();
        let policy = json!({ "apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "spec": {}, "status": { "state": "ready" } });
        self.apply("/apis/nvidia.com/v1/clusterpolicies/cluster-policy", policy);
    }

    /// Adds one of Karpenter's NodePools. Nothing acts on it: a test adds the nodes.
    #[track_caller]
    pub fn add_node_pool(&self, name: &str, spec: Value) {
        crds::install_vendors(self, "nodepools.karpenter.sh").unwrap();
        let pool = json!({ "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "spec": spec });
        self.apply(&format!("/apis/karpenter.sh/v1/nodepools/{name}"), pool);
    }

    #[track_caller]
    pub fn add_storage_driver(&self, name: &str) {
        let driver = json!({ "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "spec": { "attachRequired": false } });
        self.apply(&format!("/apis/storage.k8s.io/v1/csidrivers/{name}"), driver);
    }
}
