//! What Lepton says of its hardware. Nearly every field is optional, and may be null.

use gpufleet_plugin::{Context, Result};
use serde::Deserialize;

use super::Lepton;
use crate::http::Error;
use crate::json::{first_given, or_default};
use crate::names::only_one;

/// Declares replies in which a field that is missing or null has its default.
macro_rules! lenient {
    ($($(#[$meta:meta])* struct $name:ident { $($field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $(#[serde(deserialize_with = "or_default")] pub $field: $type,)*
        }
    )*};
}

lenient! {
    struct Metadata {
        id: String,
        name: String,
    }

    struct Group {
        metadata: Metadata,
        spec: GroupSpec,
        status: GroupStatus,
    }

    struct GroupSpec {
        workspaces: Vec<String>,
        node_mode: String,
        gpu_product: String,
        desired_nodes: Option<u32>,
        infini_band_enabled: bool,
        networking: Networking,
        volumes: Vec<Volume>,
    }

    struct Networking {
        private_net_interfaces: Vec<String>,
        public_net_interfaces: Vec<String>,
    }

    struct Volume {
        name: String,
        from: String,
        size_in_gb: u64,
        default_mount_path: String,
    }

    struct GroupStatus {
        quota_enabled: bool,
    }

    /// A machine that is in the cluster.
    struct Node {
        metadata: Metadata,
        spec: NodeSpec,
        status: NodeStatus,
    }

    struct NodeSpec {
        unschedulable: bool,
        machine_id: String,
        hostname: String,
        local_ip: String,
        provider: String,
        provider_region: String,
        resource: Hardware,
    }

    struct NodeStatus {
        status: Vec<String>,
    }

    struct Hardware {
        gpu: Gpus,
    }

    struct Gpus {
        product: String,
        total: f64,
        allocated: f64,
    }

    /// A host that has registered through GPUd.
    struct Machine {
        metadata: Metadata,
        status: MachineStatus,
    }

    struct MachineStatus {
        machine_id: String,
        hostname: String,
        status: String,
        resource: Hardware,
    }

    struct Workspace {
        resource_quota: Quota,
    }

    struct Quota {
        limit: Amounts,
        used: Amounts,
    }

    struct Amounts {
        accelerator_num: f64,
    }

    struct Shape {
        metadata: Metadata,
        spec: ShapeSpec,
    }

    struct ShapeSpec {
        name: String,
        description: String,
        listable_in: Vec<String>,
        cpu: f64,
        memory_in_mb: u64,
        accelerator_type: String,
        accelerator_num: f64,
        accelerator_fraction: f64,
    }
}

impl Group {
    pub fn is_called(&self, name_or_id: &str) -> bool {
        self.metadata.name == name_or_id || self.metadata.id == name_or_id
    }
}

impl Node {
    pub fn is(&self, word: &str) -> bool {
        self.status.status.iter().any(|it| it == word)
    }

    /// Whether Lepton places work on the node, by the rule of Lepton's own CLI.
    pub fn is_usable(&self) -> bool {
        !self.spec.unschedulable && self.is("Ready") && !self.is("Unhealthy")
    }
}

impl Shape {
    pub fn name(&self) -> String {
        first_given([&self.spec.name, &self.metadata.name, &self.metadata.id]).unwrap_or_default()
    }
}

/// Every node group that the workspace can see.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Groups(Vec<Group>);

impl Groups {
    pub const PATH: &str = "dedicated-node-groups";

    pub fn with_id(&self, id: &str) -> Option<&Group> {
        self.0.iter().find(|group| group.metadata.id == id)
    }

    /// Workspaces share groups, so two may have one name. An id then tells them apart.
    pub fn find(&self, name_or_id: &str) -> Result<&Group> {
        only_one("node group", name_or_id, &self.0, |it| (&it.metadata.id, &it.metadata.name))
            .map_err(|problem| problem.note("Node groups are made and named in Lepton's console."))
    }

    /// The group's name, or its id if it is gone or the name would not find it.
    pub fn name_of<'a>(&'a self, id: &'a str) -> &'a str {
        let name = self.with_id(id).map(|group| group.metadata.name.as_str());
        name.filter(|name| self.find(name).is_ok_and(|group| group.metadata.id == id)).unwrap_or(id)
    }
}

impl Lepton {
    pub(super) async fn quota(&self, cx: &Context) -> Result<Quota> {
        Ok(self.client.get(["workspace"]).send::<Workspace>(cx).await?.resource_quota)
    }

    pub(super) async fn nodes(&self, group: &Group, cx: &Context) -> Result<Vec<Node>> {
        let nodes: Option<_> =
            self.client.get([Groups::PATH, &group.metadata.id, "nodes"]).send(cx).await?;
        Ok(nodes.unwrap_or_default())
    }

    /// The shapes of one node group, or of the workspace.
    pub(super) async fn shapes(
        &self,
        group: Option<&Group>,
        purpose: Option<&str>,
        cx: &Context,
    ) -> Result<Vec<Shape>> {
        let shapes =
            self.list_shapes(group.map(|group| group.metadata.id.as_str()), purpose, cx).await?;
        let Some(group) = group.filter(|_| shapes.is_empty()) else { return Ok(shapes) };
        // Lepton's CLI asks again by name, so some servers may want that. Others may refuse it.
        match self.list_shapes(Some(&group.metadata.name), purpose, cx).await {
            Err(error) if error.status() == Some(400) || error.is_gone() => Ok(shapes),
            outcome => Ok(outcome?),
        }
    }

    async fn list_shapes(
        &self,
        group: Option<&str>,
        purpose: Option<&str>,
        cx: &Context,
    ) -> Result<Vec<Shape>, Error> {
        let mut request = self.client.get(["shapes"]);
        for (name, value) in [("node_groups", group), ("purpose", purpose)] {
            if let Some(value) = value {
                request = request.query(name, value);
            }
        }
        Ok(request.send::<Option<_>>(cx).await?.unwrap_or_default())
    }
}
