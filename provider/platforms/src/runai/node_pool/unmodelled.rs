//! The scheduling settings of a node pool that no attribute shows.

use serde_json::{Value, json};

use crate::drift::{Layout, Unmodelled};
use crate::json::{merge, without_nulls};
use crate::runai::api;

const TOPOLOGY: &str = "networkTopologyId";
const DEVICE: &str = "/schedulingConfiguration/gpuPodsPlacementStrategy/device";

/// The fields are named one by one, since most of a reply is status, and Run:ai refuses a field that it does not know.
pub fn of(live: &api::NodePool) -> Unmodelled {
    let (scheduling, swap) =
        (&live.scheduling_configuration.others, &live.gpu_resource_optimization);
    let placement = &scheduling["gpuPodsPlacementStrategy"];
    // Run:ai refuses the sizes while swap is off.
    let size = |key: &str| swap.get(key).filter(|_| swap["swapEnabled"] == true);
    let json = without_nulls(json!({
        TOPOLOGY: live.network_topology_id,
        "gpuResourceOptimization": {
            "swapEnabled": swap["swapEnabled"],
            "cpuSwapMemorySize": size("cpuSwapMemorySize"),
            "reservedGpuMemoryForSwapOperations": size("reservedGpuMemoryForSwapOperations"),
            "nodeLevelSchedulerEnabled": swap["nodeLevelSchedulerEnabled"],
        },
        "schedulingConfiguration": {
            "timeBasedFairShare": scheduling["timeBasedFairShare"],
            "numaAwareScheduling": scheduling["numaAwareScheduling"],
            // `gpu_placement` stands for the devices too, unless they were given another strategy.
            "gpuPodsPlacementStrategy": {
                "device": placement.get("device").filter(|device| **device != placement["node"]),
            },
        },
    }));
    Unmodelled::new(format!("node pool {}", live.name), json, &Layout::PLAIN)
}

/// Adds to a PATCH what gives the pool the settings in `kept`. A setting that is not sent stays as it is.
pub fn add_to(patch: &mut Value, live: &api::NodePool, kept: &Value, gpu_placement: &str) {
    let live = of(live).json;
    let differs = |pointer: &str| live.pointer(pointer) != kept.pointer(pointer);
    // The older form of the placement overwrites the devices' strategy.
    let overwrites_device =
        patch.pointer("/schedulingConfiguration/placementStrategy/gpu").is_some()
            && kept.pointer(DEVICE).is_some();
    for (pointer, mut value) in [
        (
            "/gpuResourceOptimization",
            json!({ "swapEnabled": false, "nodeLevelSchedulerEnabled": false }),
        ),
        ("/schedulingConfiguration/timeBasedFairShare", json!({ "enabled": false })),
        ("/schedulingConfiguration/numaAwareScheduling", false.into()),
        (DEVICE, gpu_placement.into()),
    ] {
        if differs(pointer) || (pointer == DEVICE && overwrites_device) {
            kept.pointer(pointer).into_iter().for_each(|it| merge(&mut value, it.clone()));
            let keys = pointer.rsplit('/').filter(|key| !key.is_empty());
            merge(patch, keys.fold(value, |value, key| json!({ key: value })));
        }
    }
    if let Some(fields) = patch.as_object_mut().filter(|_| live[TOPOLOGY] != kept[TOPOLOGY]) {
        fields.insert(TOPOLOGY.to_owned(), kept[TOPOLOGY].clone());
    }
}
