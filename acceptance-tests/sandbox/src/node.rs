use serde_json::{Value, json};

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// A synthetic Node object, for [`Sandbox::add_node`](crate::Sandbox::add_node).
#[derive(Clone, Debug)]
#[must_use]
pub struct Node(Value);

impl Node {
    /// A ready node with 64 CPUs, 512Gi of memory and no GPU.
    pub fn cpu_only(name: &str) -> Self {
        let node_info = json!({
            "kubeletVersion": "v1.34.3",
            "osImage": "Ubuntu 24.04 LTS",
            "operatingSystem": "linux",
            "architecture": "amd64",
        });
        Self(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": { "name": name },
            "status": { "nodeInfo": node_info, "conditions": [] },
        }))
        .label("kubernetes.io/hostname", name)
        .label("kubernetes.io/os", "linux")
        .label("kubernetes.io/arch", "amd64")
        .capacity("cpu", 64)
        .capacity("memory", "512Gi")
        .capacity("ephemeral-storage", "1Ti")
        .capacity("pods", 110)
        .condition("Ready", "True", "KubeletReady")
    }

    /// Eight `NVIDIA H100 80GB HBM3`, 224 CPUs and 2Ti, as instance type `BM.GPU.H100.8`.
    pub fn h100(name: &str) -> Self {
        Self::cpu_only(name)
            .gpus("NVIDIA-H100-80GB-HBM3", 8, 81559)
            .label("nvidia.com/gpu.family", "hopper")
            .label(INSTANCE_TYPE, "BM.GPU.H100.8")
            .capacity("cpu", 224)
            .capacity("memory", "2Ti")
    }

    /// One `NVIDIA A10`, 30 CPUs and 240Gi, as instance type `VM.GPU.A10.1`.
    pub fn a10(name: &str) -> Self {
        Self::cpu_only(name)
            .gpus("NVIDIA-A10", 1, 23028)
            .label("nvidia.com/gpu.family", "ampere")
            .label(INSTANCE_TYPE, "VM.GPU.A10.1")
            .capacity("cpu", 30)
            .capacity("memory", "240Gi")
    }

    /// Whole cards, as the device plugin and GPU feature discovery show them.
    pub fn gpus(self, product_label: &str, count: u32, memory_mib: u32) -> Self {
        self.capacity("nvidia.com/gpu", count)
            .label("nvidia.com/gpu.product", product_label)
            .label("nvidia.com/gpu.count", count)
            .label("nvidia.com/gpu.memory", memory_mib)
            .label("nvidia.com/gpu.replicas", 1)
            .label("nvidia.com/gpu.sharing-strategy", "none")
    }

    /// The labels that the GPU operator adds.
    pub fn gpu_operator(self) -> Self {
        self.label("nvidia.com/gpu.present", true)
            .label("nvidia.com/gpu.deploy.device-plugin", true)
            .label("nvidia.com/gpu.deploy.gpu-feature-discovery", true)
            .label("nvidia.com/mig.strategy", "single")
    }

    pub fn instance_type(self, name: &str) -> Self {
        self.label(INSTANCE_TYPE, name)
    }

    pub fn label(self, key: &str, value: impl ToString) -> Self {
        self.edit(|node| node["metadata"]["labels"][key] = value.to_string().into())
    }

    pub fn annotation(self, key: &str, value: impl ToString) -> Self {
        self.edit(|node| node["metadata"]["annotations"][key] = value.to_string().into())
    }

    /// Sets the capacity, and makes all of it allocatable.
    pub fn capacity(self, resource: &str, amount: impl ToString) -> Self {
        self.edit(|node| node["status"]["capacity"][resource] = amount.to_string().into())
            .allocatable(resource, amount)
    }

    pub fn allocatable(self, resource: &str, amount: impl ToString) -> Self {
        self.edit(|node| node["status"]["allocatable"][resource] = amount.to_string().into())
    }

    /// Adds or replaces a condition. No controller turns it into a taint.
    pub fn condition(self, kind: &str, status: &str, reason: &str) -> Self {
        self.edit(|node| {
            let conditions =
                node["status"]["conditions"].as_array_mut().expect("conditions are a list");
            conditions.retain(|condition| condition["type"] != kind);
            conditions.push(json!({ "type": kind, "status": status, "reason": reason }));
        })
    }

    pub fn taint(self, key: &str, value: &str, effect: &str) -> Self {
        self.edit(|node| {
            let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
            taints.push(json!({ "key": key, "value": value, "effect": effect }));
            node["spec"]["taints"] = taints.into();
        })
    }

    /// Changes anything else in the object.
    pub fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        change(&mut self.0);
        self
    }

    pub fn into_json(self) -> Value {
        self.0
    }
}
