//! How a LeaderWorkerSet says that the pods of a replica must stay within one block, and how to read that back.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::leader_worker_set::{GROUP_KEY_LABEL, NAME_LABEL};
use super::template_of;
use crate::apply::FieldPath;
use crate::client::Json;
use crate::view::topology::Confinement;

const KUEUE_LEVEL: &str = "kueue.x-k8s.io/podset-required-topology";
/// Without it, Kueue would choose one block for the leader and another for the workers.
const KUEUE_POD_SETS: &str = "kueue.x-k8s.io/podset-group-name";
const KAI_TOPOLOGY: &str = "kai.scheduler/topology";
const KAI_LEVEL: &str = "kai.scheduler/topology-required-placement";
/// Repeats `same` in the pod template, so that changing it rolls the pods: KAI reads only the set's annotations.
const RESTARTS_PODS: &str = "gpufleet/same";

const TERMS: [&str; 4] =
    ["spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];

/// The pods of each replica must be on nodes with one value of `label`.
pub struct OneBlock<'a> {
    pub label: &'a str,
    pub by: &'a Confinement,
}

impl OneBlock<'_> {
    /// The annotations of the set.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        match self.by {
            Confinement::NamedTopology(name) => {
                [(KAI_TOPOLOGY.into(), name.clone()), (KAI_LEVEL.into(), self.label.into())].into()
            }
            Confinement::PodAffinity | Confinement::FlavorTopology => BTreeMap::new(),
        }
    }

    /// Adds it to a pod template of the set `name`, which `has_two_templates` or this one alone.
    pub fn add_to(&self, template: &mut Value, name: &str, has_two_templates: bool) {
        let annotation = |key| FieldPath::new(&["metadata", "annotations", key]);
        match self.by {
            Confinement::NamedTopology(_) => {
                annotation(RESTARTS_PODS).set(template, self.label.into())
            }
            Confinement::FlavorTopology => {
                annotation(KUEUE_LEVEL).set(template, self.label.into());
                if has_two_templates {
                    annotation(KUEUE_POD_SETS).set(template, "replica".into());
                }
            }
            Confinement::PodAffinity => {
                let own = json!({
                    "topologyKey": self.label,
                    "labelSelector": { "matchLabels": { NAME_LABEL: name } },
                    "matchLabelKeys": [GROUP_KEY_LABEL],
                });
                let all = terms(template).iter().cloned().chain([own]).collect();
                FieldPath::new(&TERMS).set(template, all);
            }
        }
    }
}

/// The label whose value a set's replicas must share, and what keeps them to that.
pub fn read(set: &Value) -> Option<(String, Confinement)> {
    let (own, template) = (&set["metadata"]["annotations"], template_of(set));
    let by_kai =
        own[KAI_LEVEL].string().zip(own[KAI_TOPOLOGY].string().map(Confinement::NamedTopology));
    let by_kueue = template["metadata"]["annotations"][KUEUE_LEVEL].string();
    let term =
        terms(template).iter().rfind(|term| term["matchLabelKeys"] == json!([GROUP_KEY_LABEL]));
    by_kai
        .or(by_kueue.zip(Some(Confinement::FlavorTopology)))
        .or_else(|| Some((term?["topologyKey"].string()?, Confinement::PodAffinity)))
}

fn terms(template: &Value) -> &[Value] {
    FieldPath::new(&TERMS).get(template).map(Json::items).unwrap_or_default()
}
