//! How a scheduler is told a workload's queue, and how to read that back.

use std::collections::BTreeMap;

use gpufleet_plugin::{AttributePath, Problem, Result};
use gpufleet_rules::scheduler::{QueueKey, QueueNaming};
use gpufleet_rules::{Scheduler, names};
use serde_json::Value;

use super::{LeaderWorkerSet, kind_of, template_of};
use crate::apply::{self, FieldPath, MANAGER};
use crate::client::Json;

const QUOTA: &str = "quota";
const PREEMPTIBLE: &str = "preemptible";

/// The labels and annotations of a workload and of its pods.
#[derive(Debug, Default, PartialEq)]
pub struct QueueMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub pod_labels: BTreeMap<String, String>,
    pub pod_annotations: BTreeMap<String, String>,
}

impl QueueMetadata {
    fn insert(&mut self, place: QueueKey, key: &str, value: &str) {
        let entry = || [(key.to_owned(), value.to_owned())];
        match place {
            QueueKey::Annotation => self.annotations.extend(entry()),
            QueueKey::PodAnnotation => self.pod_annotations.extend(entry()),
            QueueKey::Label => self.labels.extend(entry()),
            QueueKey::LabelOnBoth => {
                self.labels.extend(entry());
                self.pod_labels.extend(entry());
            }
        }
    }
}

/// What tells the scheduler a workload's queue, and whether it may be preempted.
pub fn metadata(
    scheduler: Scheduler,
    quota: Option<&str>,
    preemptible: Option<bool>,
) -> Result<QueueMetadata> {
    check(scheduler, quota, preemptible.is_some())?;
    let (profile, mut metadata) = (scheduler.profile(), QueueMetadata::default());
    if let (QueueNaming::Key(key, place), Some(quota)) = (profile.queue_naming, quota) {
        metadata.insert(place, key, quota);
    }
    if let Some((switch, is_on)) = profile.preemptibility.zip(preemptible) {
        let value = if is_on { switch.yes } else { switch.no };
        metadata.insert(QueueKey::LabelOnBoth, switch.label, value);
    }
    Ok(metadata)
}

/// Refuses what this scheduler cannot be told.
pub fn check(scheduler: Scheduler, quota: Option<&str>, sets_preemptible: bool) -> Result<()> {
    let refusal = |at, detail| Problem::invalid(detail).at(AttributePath::root().attribute(at));
    let profile = scheduler.profile();
    if sets_preemptible && profile.preemptibility.is_none() {
        let detail =
            format!("Only KAI has this switch. Under {}, use `priority_class`.", profile.title);
        return Err(refusal(PREEMPTIBLE, detail));
    }
    let verdict = quota.map_or(Ok(()), |quota| match profile.queue_naming {
        QueueNaming::Refused(reason) => Err(reason.to_owned()),
        QueueNaming::Key(_, QueueKey::Label | QueueKey::LabelOnBoth) => names::label_value(quota),
        QueueNaming::Key(_, QueueKey::Annotation | QueueKey::PodAnnotation) => Ok(()),
    });
    verdict.map_err(|detail| refusal(QUOTA, detail))
}

/// The queue that a workload names. Where the scheduler may have written a default there itself, it is read only
/// if the function `is_declared` to have one, as it is in an import.
pub fn quota_of(scheduler: Scheduler, workload: &Value, is_declared: bool) -> Option<String> {
    let profile = scheduler.profile();
    let QueueNaming::Key(key, place) = profile.queue_naming else { return None };
    read(workload, place, key).filter(|_| is_declared || !profile.writes_default_queue)
}

/// Whether this provider gave a workload the label that names its queue.
pub fn has_applied(scheduler: Scheduler, workload: &Value) -> bool {
    let QueueNaming::Key(key, _) = scheduler.profile().queue_naming else { return false };
    apply::has_applied_field(workload, MANAGER, &FieldPath::new(&["metadata", "labels", key]))
}

/// Whether a workload says outright that it may be preempted, or may not.
pub fn preemptible_of(scheduler: Scheduler, workload: &Value) -> Option<bool> {
    let switch = scheduler.profile().preemptibility?;
    read(workload, QueueKey::LabelOnBoth, switch.label).map(|value| value == switch.yes)
}

/// The scheduler that an existing workload is addressed to: by its name, or else by naming a queue of it.
pub fn scheduler_of(workload: &Value) -> Scheduler {
    let name = template_of(workload)["spec"]["schedulerName"].as_str();
    let is_named = |it: &Scheduler| name.is_some() && it.profile().pod_scheduler_name == name;
    let has_its_queue = |it: &Scheduler| {
        it.profile().pod_scheduler_name.is_none() && quota_of(*it, workload, true).is_some()
    };
    let all = || Scheduler::ALL.into_iter();
    all().find(is_named).or_else(|| all().find(has_its_queue)).unwrap_or(Scheduler::Native)
}

/// The attribute that sets this label or annotation of a pod, under any scheduler.
pub fn attribute_for(key: &str) -> Option<&'static str> {
    Scheduler::ALL.map(Scheduler::profile).into_iter().find_map(|profile| {
        let names_queue = matches!(
            profile.queue_naming,
            QueueNaming::Key(own, place) if own == key && place != QueueKey::Annotation
        );
        let is_switch = profile.preemptibility.is_some_and(|switch| switch.label == key);
        names_queue.then_some(QUOTA).or(is_switch.then_some(PREEMPTIBLE))
    })
}

fn read(workload: &Value, place: QueueKey, key: &str) -> Option<String> {
    let (own, pods) = (&workload["metadata"], &template_of(workload)["metadata"]);
    // LeaderWorkerSet gives its PodGroups the queue that the set itself names.
    let is_a_set = kind_of(workload).api_kind() == LeaderWorkerSet::KIND;
    match place {
        QueueKey::Annotation => own["annotations"][key].string(),
        QueueKey::PodAnnotation => own["annotations"][key]
            .string()
            .filter(|_| is_a_set)
            .or_else(|| pods["annotations"][key].string()),
        QueueKey::Label | QueueKey::LabelOnBoth => {
            own["labels"][key].string().or_else(|| pods["labels"][key].string())
        }
    }
}

#[cfg(test)]
mod tests {
    use gpufleet_rules::Scheduler::{Kai, Kueue, Native, Runai, Volcano};
    use serde_json::json;

    use super::*;

    fn deployment(scheduler: Scheduler, metadata: QueueMetadata) -> Value {
        json!({
            "metadata": { "labels": metadata.labels, "annotations": metadata.annotations },
            "spec": { "template": {
                "metadata": { "labels": metadata.pod_labels, "annotations": metadata.pod_annotations },
                "spec": { "schedulerName": scheduler.profile().pod_scheduler_name },
            } },
        })
    }

    #[test]
    fn each_scheduler_finds_the_queue_where_it_looks_and_it_reads_back() {
        for (scheduler, pointer) in [
            (Volcano, "/spec/template/metadata/annotations/scheduling.volcano.sh~1queue-name"),
            (Kai, "/metadata/labels/kai.scheduler~1queue"),
            (Kai, "/spec/template/metadata/labels/kai.scheduler~1queue"),
            (Kueue, "/metadata/labels/kueue.x-k8s.io~1queue-name"),
            (Native, "/metadata/annotations/gpufleet~1quota"),
        ] {
            let written = deployment(scheduler, metadata(scheduler, Some("q"), None).unwrap());
            assert_eq!(written.pointer(pointer), Some(&json!("q")), "{scheduler}");
            assert_eq!(scheduler_of(&written), scheduler);
            assert_eq!(quota_of(scheduler, &written, true).as_deref(), Some("q"));
            assert_eq!(quota_of(scheduler, &written, false).is_none(), scheduler == Kueue);
        }
    }

    #[test]
    fn a_kueue_label_on_the_pod_template_alone_names_the_quota() {
        let pod_labels = [("kueue.x-k8s.io/queue-name".into(), "q".into())].into();
        let written = deployment(Kueue, QueueMetadata { pod_labels, ..QueueMetadata::default() });
        assert_eq!(scheduler_of(&written), Kueue);
        assert_eq!(quota_of(Kueue, &written, true).as_deref(), Some("q"));
    }

    #[test]
    fn what_a_scheduler_cannot_be_told_is_refused() {
        for preemptible in [None, Some(false), Some(true)] {
            let written = deployment(Kai, metadata(Kai, None, preemptible).unwrap());
            assert_eq!(preemptible_of(Kai, &written), preemptible);
        }
        let long = "q".repeat(64);
        assert!(check(Volcano, None, true).is_err() && check(Runai, Some("q"), false).is_err());
        assert!(check(Kueue, Some(&long), false).is_err());
        assert!(check(Volcano, Some(&long), false).is_ok());
    }
}
