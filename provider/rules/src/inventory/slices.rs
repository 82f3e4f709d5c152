use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Node;
use crate::{Quantity, gpu::product, json};

/// A card or MIG slice that NVIDIA's driver for dynamic resource allocation publishes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// The card, spelled as the product label would be.
    pub model: String,
    /// Whether this is a MIG slice.
    pub is_slice: bool,
    /// Its memory.
    pub memory: Option<Quantity>,
}

/// The GPUs in a ResourceSlice. It deserializes from the object; another driver's has none.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub struct ResourceSlice {
    node: String,
    /// The driver and the pool's name.
    pool: (String, String),
    generation: i64,
    devices: Vec<Device>,
}

impl From<Value> for ResourceSlice {
    fn from(slice: Value) -> Self {
        let driver = json::text(&slice, "/spec/driver");
        let devices = json::items(&slice, "/spec/devices").filter(|_| driver == "gpu.nvidia.com");
        Self {
            node: json::text(&slice, "/spec/nodeName"),
            generation: json::get(&slice, "/spec/pool/generation").unwrap_or_default(),
            devices: devices.filter_map(device).collect(),
            pool: (driver, json::text(&slice, "/spec/pool/name")),
        }
    }
}

fn device(device: &Value) -> Option<Device> {
    // v1beta1 nests what later versions hold directly.
    let device = device.get("basic").unwrap_or(device);
    let is_slice = match json::get(device, "/attributes/type/string")? {
        "gpu" => false,
        "mig" => true,
        _ => return None,
    };
    let model = product::label_value(&json::text(device, "/attributes/productName/string"));
    Some(Device { model, is_slice, memory: json::get(device, "/capacity/memory/value") })
}

/// Gives each node the devices that the newest generation of each pool lists for it.
pub fn attach_slices(nodes: &mut [Node], slices: &[ResourceSlice]) {
    let mut newest = BTreeMap::new();
    for slice in slices {
        let generation = newest.entry(&slice.pool).or_insert(slice.generation);
        *generation = slice.generation.max(*generation);
    }
    let mut devices = BTreeMap::<_, Vec<_>>::new();
    for slice in slices.iter().filter(|slice| newest.get(&slice.pool) == Some(&slice.generation)) {
        devices.entry(&slice.node).or_default().extend(slice.devices.iter().cloned());
    }
    for node in nodes {
        node.devices = devices.get(&node.name).cloned().unwrap_or_default();
    }
}
