//! A running pod, by what its successor would need in order to start.

use std::collections::BTreeSet;

use gpufleet_rules::fit::{pod_requests, selects_node};
use gpufleet_rules::inventory::{Node, Taint};
use gpufleet_rules::usage::Owner;
use gpufleet_rules::{Amounts, Toleration};
use k8s_openapi::api::core::v1::{NodeSelector, PodSpec};
use serde::Deserialize;
use serde_json::Value;

use super::super::{Labels, shared_name};
use crate::client::Json;

#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Pod {
    /// What a person knows it by, as in `Deployment vision/detect`.
    pub workload: String,
    pub namespace: String,
    pub labels: Labels,
    pub node: String,
    /// Whether it belongs to its node, as a DaemonSet's pod and a static one do.
    pub is_pinned: bool,
    pub is_terminating: bool,
    /// Whether this is the pod that its function's next apply will make, and not the one that runs.
    pub is_changed: bool,
    pub requests: Amounts,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    required_affinity: Option<NodeSelector>,
    pub copies: BTreeSet<SharedCopy>,
}

/// A ConfigMap or a Secret that a node group puts in a project, and without which a pod does not start.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedCopy {
    pub group: String,
    pub is_secret: bool,
    /// The one variable that it takes, if not all.
    pub key: Option<String>,
}

impl Pod {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether the node's labels and taints let it on.
    pub fn may_run_on(&self, node: &Node) -> bool {
        let mut barriers = node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        node.matches(&self.node_selector)
            && barriers.all(|taint| self.tolerates(taint))
            && self.required_affinity.as_ref().is_none_or(|terms| selects_node(terms, node))
    }
}

impl From<Value> for Pod {
    fn from(pod: Value) -> Self {
        let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
        let (namespace, labels) = (metadata["namespace"].text(), metadata["labels"].string_map());
        let Owner { kind, name } =
            Owner::of(&Deserialize::deserialize(metadata).unwrap_or_default());
        let required =
            &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        Self {
            workload: format!("{kind} {namespace}/{name}"),
            namespace: namespace.to_owned(),
            node: spec["nodeName"].text().to_owned(),
            is_pinned: matches!(kind.as_str(), "DaemonSet" | "Node"),
            is_terminating: pod.is_terminating(),
            is_changed: false,
            requests: pod_requests(&PodSpec::deserialize(spec).unwrap_or_default()),
            node_selector: spec["nodeSelector"].string_map(),
            tolerations: Vec::deserialize(&spec["tolerations"]).unwrap_or_default(),
            required_affinity: NodeSelector::deserialize(required).ok(),
            copies: copies(spec),
            labels,
        }
    }
}

fn copies(spec: &Value) -> BTreeSet<SharedCopy> {
    let mut references = Vec::new();
    for container in spec["initContainers"].items().iter().chain(spec["containers"].items()) {
        for source in container["envFrom"].items() {
            references.extend([(&source["configMapRef"], false), (&source["secretRef"], true)]);
        }
        for source in container["env"].items().iter().map(|variable| &variable["valueFrom"]) {
            references
                .extend([(&source["configMapKeyRef"], false), (&source["secretKeyRef"], true)]);
        }
    }
    for volume in spec["volumes"].items() {
        references.extend([(&volume["configMap"], false), (&volume["secret"], true)]);
    }
    let copy = |(reference, is_secret): (&Value, bool)| {
        let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
        let group =
            name.strip_prefix(&shared_name("")).filter(|_| reference["optional"] != true)?;
        Some(SharedCopy { group: group.to_owned(), is_secret, key: reference["key"].string() })
    };
    references.into_iter().filter_map(copy).collect()
}
