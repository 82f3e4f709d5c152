//! The cluster's hardware and what runs on it, for statuses, checks and data sources.

use std::sync::Arc;

use gpufleet_rules::gpu::NVIDIA;
use gpufleet_rules::inventory::{Node, ResourceSlice, attach_slices};
use serde_json::Value;

use crate::client::{Api, ApiError, Kind, Selection};
use crate::view::usage::Pod;

const DEVICE_CLASS: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
const RESOURCE_SLICE: Kind = Kind::new("resource.k8s.io/v1", "ResourceSlice", "resourceslices");

/// Selects the pods that have not ended.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

impl Api<'_> {
    /// The nodes, listed once a run.
    pub async fn nodes(self) -> Result<Arc<Vec<Node>>, ApiError> {
        self.cached("nodes", Box::pin(self.nodes_now())).await
    }

    /// Makes the next [`nodes`](Self::nodes) list them again.
    pub async fn forget_nodes(self) {
        self.forget_all::<Result<Arc<Vec<Node>>, ApiError>>().await;
    }

    /// The nodes as they are now, with the GPUs that dynamic resource allocation publishes for them.
    pub async fn nodes_now(self) -> Result<Arc<Vec<Node>>, ApiError> {
        let all = Selection::all(Kind::NODE);
        let (mut nodes, slices) =
            tokio::try_join!(self.list::<Node>(&all), self.resource_slices())?;
        attach_slices(&mut nodes, &slices);
        if nodes.iter().any(|node| !node.devices.is_empty()) && self.devices_need_claims().await {
            nodes.iter_mut().for_each(|node| node.devices_need_claims = true);
        }
        Ok(Arc::new(nodes))
    }

    /// The pods that have not ended, as they are now.
    pub async fn pods(self, selection: Selection) -> Result<Vec<Pod>, ApiError> {
        self.list(&selection.with_fields(UNFINISHED)).await
    }

    /// All pods that have not ended, listed once a run. This is the one large list: ask only when it is needed.
    pub async fn all_pods(self) -> Result<Arc<Vec<Pod>>, ApiError> {
        self.once("pods", async { self.pods(Selection::all(Kind::POD)).await.map(Arc::new) }).await
    }

    /// Whether it is sure that no DeviceClass hands out cards to pods that ask for NVIDIA's resource. Where the API
    /// server lacks that feature, it drops the field.
    async fn devices_need_claims(self) -> bool {
        let Ok(Some(kind)) = self.served(&DEVICE_CLASS).await else { return false };
        let classes = Box::pin(self.list::<Value>(&Selection::all(kind))).await;
        classes.is_ok_and(|classes| {
            classes.iter().all(|it| it["spec"]["extendedResourceName"] != NVIDIA)
        })
    }

    async fn resource_slices(self) -> Result<Vec<ResourceSlice>, ApiError> {
        match self.served(&RESOURCE_SLICE).await? {
            Some(kind) => self.list(&Selection::all(kind)).await,
            None => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use gpufleet_plugin::Context;
    use gpufleet_sandbox::StillCluster;
    use serde_json::json;

    use super::*;
    use crate::client::Kubernetes;
    use crate::testing::settings;

    #[test]
    fn published_cards_need_claims_unless_a_device_class_has_the_resources_name() {
        for (name, need_claims) in [(Value::Null, true), (json!(NVIDIA), false)] {
            let devices = json!([{ "attributes": { "type": { "string": "gpu" } } }]);
            let slice = json!({ "spec": { "driver": "gpu.nvidia.com", "nodeName": "a", "devices": devices } });
            let objects = [
                (Kind::NODE.named("a").path(), json!({ "metadata": { "name": "a" } })),
                (RESOURCE_SLICE.named("a").path(), slice),
                (
                    DEVICE_CLASS.named("a").path(),
                    json!({ "spec": { "extendedResourceName": name } }),
                ),
            ];
            let cluster = StillCluster::start(
                &[&RESOURCE_SLICE.path(None), &DEVICE_CLASS.path(None)],
                objects.into(),
            );
            let cx = Context::configured::<Kubernetes>(&settings(&cluster.connection, "native"));
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let nodes = runtime.block_on(async {
                cx.service::<Kubernetes>().await.unwrap().api(&cx).nodes_now().await
            });
            assert_eq!(nodes.unwrap()[0].devices_need_claims, need_claims);
        }
    }
}
