//! The pod's labels and annotations.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Result};
use gpufleet_rules::gpu::PodGpu;
use gpufleet_rules::names;
use serde_json::{Value, json};

use super::{Group, LivePod, Pod, PodContext, Template, host};
use crate::apply::{declared, not_reserved};
use crate::client::{Json, MANAGED_BY};
use crate::workload::leader_worker_set::NAME_LABEL;
use crate::workload::queue;
use crate::workload::secret_revision::MARK_ANNOTATION;

#[derive(Clone, Attributes)]
pub struct Metadata {
    /// Labels on its pods.
    #[attribute(check_keys = names::label_key, check_keys = is_free, check = names::label_value)]
    pub pod_labels: BTreeMap<String, String>,
    /// Annotations on its pods.
    #[attribute(check_keys = names::annotation_key, check_keys = is_free)]
    pod_annotations: BTreeMap<String, String>,
}

/// Refuses the labels and annotations that the provider or another attribute sets.
pub fn is_free(key: &str) -> Result<(), String> {
    not_reserved(key)?;
    match queue::attribute_for(key).or(PodGpu::ANNOTATIONS.contains(&key).then_some("gpu")) {
        Some(attribute) => Err(format!("Set {key:?} with the attribute `{attribute}`.")),
        None => Ok(()),
    }
}

/// Whether kubectl or Kueue wrote this entry by itself.
fn is_automatic(key: &str) -> bool {
    key == "kubectl.kubernetes.io/restartedAt" || key.starts_with("kueue.x-k8s.io/")
}

impl Group for Metadata {
    fn render(&self, _: &Pod, cx: &PodContext, template: &mut Template) -> Result<()> {
        let Self { pod_labels, pod_annotations } = self;
        let secret_revision = cx.inherited.and_then(|inherited| inherited.secret_revision.as_ref());
        let queue = queue::metadata(cx.platform.scheduler, cx.quota, cx.preemptible)?;
        let mut selector = cx.selector.clone();
        // LeaderWorkerSet adds this label itself, and its webhook would refuse a trial pod that has it.
        selector.remove(NAME_LABEL);
        // Each layer wins over those before it.
        for layer in [
            json!({ "labels": { MANAGED_BY.0: MANAGED_BY.1 } }),
            json!({ "labels": pod_labels, "annotations": pod_annotations }),
            json!({ "labels": queue.pod_labels, "annotations": queue.pod_annotations }),
            json!({ "labels": selector, "annotations": { MARK_ANNOTATION: secret_revision } }),
        ] {
            template.add_to_metadata(layer);
        }
        Ok(())
    }

    fn observe(&mut self, _: &Pod, _: &PodContext, live: &LivePod) {
        let Self { pod_labels, pod_annotations } = self;
        *pod_labels = declared(pod_labels, &live.metadata["labels"]);
        *pod_annotations = declared(pod_annotations, &live.metadata["annotations"]);
    }

    fn import(&mut self, _: &Pod, cx: &PodContext, found: &LivePod) -> Result<()> {
        let entries = |map: &Value| {
            let mut entries = map.string_map();
            entries.retain(|key, _| is_free(key).is_ok() && !is_automatic(key));
            entries
        };
        let Self { pod_labels, pod_annotations } = self;
        *pod_labels = entries(&found.metadata["labels"]);
        pod_labels.retain(|key, _| !cx.selector.contains_key(key));
        *pod_annotations = entries(&found.metadata["annotations"]);
        if host::has_rdma(cx, found) {
            pod_annotations.remove(host::NETWORKS_ANNOTATION);
        }
        Ok(())
    }
}
