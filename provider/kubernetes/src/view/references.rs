//! The objects that a function's pod names.

use std::sync::Arc;

use gpufleet_rules::fit::{Claim, Reference, Referent, Workload};
use k8s_openapi::api::{core, node, scheduling};
use serde_json::Value;

use super::View;
use crate::apply::Manifest;
use crate::client::{Json, Key, Kind};

/// The address of what a pod in `project` names.
pub fn key_of(reference: &Reference, project: &str) -> Key {
    let kind = kind_of_referent(reference.kind);
    if reference.kind.is_namespaced() {
        kind.within(project, &reference.name)
    } else {
        kind.named(&reference.name)
    }
}

pub const fn kind_of_referent(referent: Referent) -> Kind {
    match referent {
        Referent::PriorityClass => Kind::of::<scheduling::v1::PriorityClass>(),
        Referent::RuntimeClass => Kind::of::<node::v1::RuntimeClass>(),
        Referent::ServiceAccount => Kind::of::<core::v1::ServiceAccount>(),
        Referent::Secret => Kind::SECRET,
        Referent::ConfigMap => Kind::CONFIG_MAP,
        Referent::PersistentVolumeClaim => Kind::of::<core::v1::PersistentVolumeClaim>(),
    }
}

impl View<'_> {
    /// The keys of an object's data, with its values dropped at once. `None` if that cannot be told, and
    /// `Some(None)` if the object does not exist.
    pub async fn data_keys(self, key: &Key) -> Option<Option<Arc<Vec<String>>>> {
        let api = self.api?;
        let keys = |object: Value| {
            let maps = ["data", "binaryData"].into_iter().filter_map(|it| object[it].as_object());
            Arc::new(maps.flat_map(|map| map.keys().cloned()).collect())
        };
        self.read(&key.path(), async { api.get(key).await.ok().map(|object| object.map(keys)) })
            .await
    }

    /// The claims that a function mounts. One that does not exist yet is as its own `companions` declare it.
    pub async fn claims(self, function: &Workload, companions: &[Manifest]) -> Vec<Claim> {
        let mut claims = Vec::new();
        for reference in &function.references {
            if reference.kind != Referent::PersistentVolumeClaim {
                continue;
            }
            let key = key_of(reference, &function.project);
            let live = self.object(&key).await.flatten();
            let volume = match live.as_ref().and_then(|claim| claim["spec"]["volumeName"].string())
            {
                Some(name) => {
                    self.object(&Kind::of::<core::v1::PersistentVolume>().named(&name)).await
                }
                None => None,
            };
            let declared = companions.iter().find(|it| it.key == key).map(|it| &it.body);
            claims.push(Claim::new(
                reference.clone(),
                live.as_deref().or(declared),
                volume.flatten().as_deref(),
            ));
        }
        claims
    }
}
