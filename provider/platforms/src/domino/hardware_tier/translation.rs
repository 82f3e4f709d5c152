//! A tier to and from the API's form.

use std::collections::BTreeMap;

use gpufleet_plugin::Parsed;
use gpufleet_rules::Quantity;
use serde_json::{Value, json};

use super::{Amount, HardwareTier};
use crate::domino::Domino;
use crate::domino::api::{Memory, TierFields};
use crate::drift::Tracking;
use crate::json::merge;

impl HardwareTier {
    /// Every field that has an attribute, with null for what is not set. Limits are always written out.
    pub(super) fn to_api(&self) -> Value {
        let cores = |amount: Amount| amount.to_number(Quantity::whole(1));
        let memory = |amount: Amount| Memory(amount.0);
        let gpus = |key| json!({ "numberOfGpus": self.gpu_count, "gpuKey": key });
        json!({
            "id": self.id,
            "name": self.name,
            "nodePool": self.node_pool,
            "resources": {
                "cores": cores(self.cores),
                "coresLimit": cores(self.cores_limit.unwrap_or(self.cores)),
                "memory": memory(self.memory),
                "memoryLimit": memory(self.memory_limit.unwrap_or(self.memory)),
                "allowSharedMemoryToExceedDefault": self.allow_shared_memory_to_exceed_default,
                "sharedMemoryLimit": self.shared_memory_limit.map(memory),
            },
            "gpuConfiguration": self.gpu_resource.as_ref().map(gpus),
            "flags": {
                "isVisible": self.visible,
                "isGlobal": self.global,
                "isDefault": self.default,
                "isModelApiTier": self.for_model_apis,
                "isDefaultForModelApi": self.default_for_model_apis,
            },
            "centsPerMinute": self.cents_per_minute,
            "maxSimultaneousExecutions": self.max_simultaneous_executions,
            "podCustomization": {
                "additionalLabels": self.pod_labels,
                "additionalAnnotations": self.pod_annotations,
                "additionalRequests": self.additional_requests,
                "additionalLimits": self.additional_limits,
                "capabilities": self.capabilities,
            },
            "dataPlaneId": self.data_plane_id,
        })
    }

    /// What to merge into a live tier, archived or not, to make it this one.
    pub(super) fn changes_to(&self, live: &TierFields) -> Value {
        let mut changes = self.to_api();
        let data_plane_id = self.data_plane_id.as_ref().or(live.data_plane_id.as_ref());
        merge(
            &mut changes,
            json!({ "flags": { "isArchived": false }, "dataPlaneId": data_plane_id }),
        );
        // A count of zero cannot be taken for "leave as it is", which a missing field could.
        if let Some(gpus) = live.gpu_configuration.as_ref().filter(|_| self.gpu_resource.is_none())
        {
            merge(
                &mut changes,
                json!({ "gpuConfiguration": { "numberOfGpus": 0, "gpuKey": gpus.gpu_key } }),
            );
        }
        let pod = &live.pod_customization;
        for (field, entries) in [
            ("additionalLabels", &pod.additional_labels),
            ("additionalAnnotations", &pod.additional_annotations),
            ("additionalRequests", &pod.additional_requests),
            ("additionalLimits", &pod.additional_limits),
        ] {
            remove_others(changes.pointer_mut(&format!("/podCustomization/{field}")), entries);
        }
        changes
    }

    /// The live tier, with what is optional written as in this one.
    pub(super) fn with(self, live: TierFields) -> Self {
        let live = Self::in_full(live);
        Self {
            cores_limit: live
                .cores_limit
                .filter(|limit| self.cores_limit.is_some() || *limit != live.cores),
            memory_limit: live
                .memory_limit
                .filter(|limit| self.memory_limit.is_some() || *limit != live.memory),
            // With no GPUs the name has no effect, so whatever was written stands.
            gpu_resource: live.gpu_resource.or(self.gpu_resource),
            data_plane_id: self.data_plane_id.and(live.data_plane_id),
            tracking: self.tracking,
            deployment_url: self.deployment_url,
            ..live
        }
    }

    /// A tier that state does not know, written as briefly as it can be.
    pub(super) fn imported(live: TierFields, domino: &Domino) -> Self {
        let brief = Self {
            cores_limit: None,
            memory_limit: None,
            data_plane_id: None,
            deployment_url: domino.url(),
            ..Self::in_full(live.clone())
        };
        brief.with(live)
    }

    /// The live tier with its limits spelled out. Domino makes a missing limit equal to its request.
    pub(super) fn in_full(live: TierFields) -> Self {
        let (resources, flags, pod) = (live.resources, live.flags, live.pod_customization);
        let gpus = live.gpu_configuration.filter(|gpus| gpus.number_of_gpus > 0);
        Self {
            id: live.id,
            name: live.name,
            node_pool: live.node_pool.unwrap_or_default(),
            cores: Parsed(resources.cores),
            cores_limit: Some(Parsed(resources.cores_limit.unwrap_or(resources.cores))),
            memory: Parsed(resources.memory.0),
            memory_limit: Some(Parsed(resources.memory_limit.unwrap_or(resources.memory).0)),
            allow_shared_memory_to_exceed_default: resources.allow_shared_memory_to_exceed_default,
            shared_memory_limit: resources.shared_memory_limit.map(|it| Parsed(it.0)),
            gpu_count: gpus.as_ref().map_or(0, |gpus| gpus.number_of_gpus),
            gpu_resource: gpus.map(|gpus| gpus.gpu_key),
            visible: flags.is_visible,
            global: flags.is_global,
            default: flags.is_default,
            for_model_apis: flags.is_model_api_tier,
            default_for_model_apis: flags.is_default_for_model_api,
            cents_per_minute: live.cents_per_minute,
            max_simultaneous_executions: live.max_simultaneous_executions,
            pod_labels: pod.additional_labels,
            pod_annotations: pod.additional_annotations,
            additional_requests: pod.additional_requests,
            additional_limits: pod.additional_limits,
            capabilities: pod.capabilities,
            data_plane_id: live.data_plane_id,
            tracking: Tracking::default(),
            deployment_url: String::new(),
        }
    }
}

/// Marks for removal the live entries that a map no longer has.
fn remove_others(wanted: Option<&mut Value>, live: &BTreeMap<String, String>) {
    if let Some(Value::Object(wanted)) = wanted {
        for key in live.keys() {
            wanted.entry(key).or_insert(Value::Null);
        }
    }
}
