use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use super::{Device, gpus::REGISTERS, signs::ANNOTATION_PREFIXES};
use crate::{Amounts, Quantity, json};

/// What we need of a Node. It deserializes from the object, and nothing in that is required.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub struct Node {
    /// `metadata.name`
    pub name: String,
    /// `metadata.uid`
    pub uid: String,
    /// `metadata.creationTimestamp`
    pub created: Option<Timestamp>,
    /// The keys of the labels that each field manager has put on it by server-side apply.
    pub applied_labels: BTreeMap<String, BTreeSet<String>>,
    /// All labels. GPUd's chart can keep a token in one, so never copy them into state or logs.
    pub labels: BTreeMap<String, String>,
    /// Only the annotations that this module reads.
    pub annotations: BTreeMap<String, String>,
    /// `spec.taints`
    pub taints: Vec<Taint>,
    /// Whether the node is cordoned.
    pub unschedulable: bool,
    /// `spec.providerID`
    pub provider_id: String,
    /// `status.capacity`
    pub capacity: Amounts,
    /// `status.allocatable`
    pub allocatable: Amounts,
    /// `status.conditions`
    pub conditions: Vec<Condition>,
    /// `status.nodeInfo.kubeletVersion`
    pub kubelet_version: String,
    /// `status.nodeInfo.osImage`
    pub os_image: String,
    /// GPUs published through dynamic resource allocation; see [`super::attach_slices`].
    pub devices: Vec<Device>,
    /// Whether only a claim gets a pod one of those, since no DeviceClass makes them answer to `nvidia.com/gpu`.
    pub devices_need_claims: bool,
}

/// A node's taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value, often empty.
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
}

/// A node's condition, without its times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Condition {
    /// Its `type`.
    #[serde(rename = "type")]
    pub name: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in a word.
    pub reason: String,
}

impl From<&Value> for Node {
    fn from(node: &Value) -> Self {
        let mut annotations = json::map(node, "/metadata/annotations");
        annotations.retain(|key: &String, _| {
            REGISTERS.iter().chain(&ANNOTATION_PREFIXES).any(|prefix| key.starts_with(prefix))
        });
        let appliers = json::items(node, "/metadata/managedFields")
            .filter(|entry| entry["operation"] == "Apply");
        let applied_labels = appliers.map(|entry| {
            let fields = json::map::<IgnoredAny>(entry, "/fieldsV1/f:metadata/f:labels");
            let keys = fields.keys().filter_map(|field| field.strip_prefix("f:"));
            (json::text(entry, "/manager"), keys.map(str::to_owned).collect())
        });
        Self {
            name: json::text(node, "/metadata/name"),
            uid: json::text(node, "/metadata/uid"),
            created: json::get(node, "/metadata/creationTimestamp").map(|Time(time)| time),
            applied_labels: applied_labels.collect(),
            labels: json::map(node, "/metadata/labels"),
            annotations,
            taints: json::list(node, "/spec/taints"),
            unschedulable: json::get(node, "/spec/unschedulable").unwrap_or_default(),
            provider_id: json::text(node, "/spec/providerID"),
            capacity: json::map(node, "/status/capacity"),
            allocatable: json::map(node, "/status/allocatable"),
            conditions: json::list(node, "/status/conditions"),
            kubelet_version: json::text(node, "/status/nodeInfo/kubeletVersion"),
            os_image: json::text(node, "/status/nodeInfo/osImage"),
            devices: Vec::new(),
            devices_need_claims: false,
        }
    }
}

impl From<Value> for Node {
    fn from(node: Value) -> Self {
        Self::from(&node)
    }
}

impl Node {
    /// Whether the condition `Ready` is true.
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().any(|c| c.name == "Ready" && c.status == "True")
    }

    /// Whether the node has every one of these labels.
    pub fn matches(&self, selector: &BTreeMap<String, String>) -> bool {
        selector.iter().all(|(key, value)| self.label(key) == Some(value))
    }

    /// Whether the operating system's name holds `os` in any case, as `Ubuntu 22.04.4 LTS` does `ubuntu`.
    pub fn runs_os(&self, os: &str) -> bool {
        self.os_image.to_lowercase().contains(&os.to_lowercase())
    }

    /// A label's value.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// How much of a resource the node offers to pods, in use or not.
    pub fn offers(&self, resource: &str) -> Quantity {
        self.allocatable.get(resource).copied().unwrap_or_default()
    }
}

/// Leaves out the labels and annotations, which can hold secrets.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut node = f.debug_struct("Node");
        node.field("name", &self.name).field("allocatable", &self.allocatable);
        node.finish_non_exhaustive()
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
