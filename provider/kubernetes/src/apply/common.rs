//! The attributes that every Kubernetes resource has.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Choice, Context};
use gpufleet_rules::names;
use serde_json::{Value, json};

use super::drift::{Drift, IgnoreDrift};
use super::fields::FieldPath;
use super::managed_fields;
use super::manifest::Manifest;
use super::owner::OwnerAnnotation;
use crate::client::{Json, Kubernetes, MANAGED_BY};

/// The prefix of our own labels and annotations.
pub const PREFIX: &str = "gpufleet/";

const CLUSTER_ANNOTATION: &str = "gpufleet/cluster";

/// What Kubernetes, kubectl and the queue controllers write by themselves, and import leaves out.
const AUTOMATIC_KEYS: [&str; 5] = [
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/metadata.name",
    "volcano.sh/closed-by-parent",
];

#[derive(Clone, Default, Attributes)]
pub struct Common {
    /// The name of a `gpufleet_cluster`. It orders this resource after that one's gate, and apply verifies that
    /// the provider points at the cluster enrolled under that name.
    #[attribute(check = names::dns_subdomain)]
    pub cluster: Option<String>,
    /// Labels on the objects that it is made of. Labels that others add are left alone.
    #[attribute(check_keys = names::label_key, check_keys = not_reserved, check = names::label_value)]
    pub labels: BTreeMap<String, String>,
    /// Annotations on the objects that it is made of. Annotations that others add are left alone.
    #[attribute(check_keys = names::annotation_key, check_keys = not_reserved)]
    pub annotations: BTreeMap<String, String>,
    /// What destroy does: `abandon` leaves everything in the cluster.
    #[attribute(local, default = DeletionPolicy::Delete)]
    pub deletion_policy: DeletionPolicy,
    /// What others may change without it being drift, beside what the provider's `ignore_drift` names. Apply keeps
    /// these changes.
    #[attribute(local)]
    pub ignore_drift: Option<IgnoreDrift>,

    /// The import id.
    #[attribute(computed, stable)]
    pub id: String,
    /// The UID of the cluster's `kube-system` namespace, by which a plan notices that it points at another
    /// cluster. Null for a user who may not read that namespace.
    #[attribute(computed, stable)]
    pub cluster_uid: Option<String>,
    /// The mark by which it tells its objects from another stack's. It is in their annotation `gpufleet/receipt`.
    #[attribute(computed, stable)]
    pub owner_mark: Option<String>,
    /// What has changed outside since the last apply, and who changed it. Apply undoes it. Null when nothing has.
    #[attribute(computed)]
    pub drift: Option<Vec<Drift>>,
    /// What has changed outside, and stays: what `ignore_drift` names, and what others had added before the upgrade
    /// from 0.1.0. Null when there is none.
    #[attribute(computed)]
    pub accepted_drift: Option<Vec<Drift>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Choice)]
pub enum DeletionPolicy {
    #[default]
    Delete,
    Abandon,
}

/// Refuses the label and annotation keys that the provider sets itself.
pub fn not_reserved(key: &str) -> Result<(), String> {
    if key == MANAGED_BY.0 || key.starts_with(PREFIX) {
        return Err(format!("The provider sets {key:?} itself. Remove it."));
    }
    Ok(())
}

impl Common {
    /// Whether a refresh found that the last write had failed or was stopped.
    pub fn is_unfinished(&self) -> bool {
        self.drift.iter().flatten().any(Drift::is_unfinished)
    }

    /// Whether the resource came into state by a create, and not by an import.
    pub fn is_from_a_create(&self) -> bool {
        let annotation =
            |owner: &String| OwnerAnnotation { owner: owner.clone(), ..OwnerAnnotation::default() };
        self.owner_mark.iter().any(|owner| annotation(owner).is_from_a_create())
    }

    /// The resource's `ignore_drift`, joined with the provider's, which has the same name and shape.
    pub fn ignored(&self, cx: &Context) -> IgnoreDrift {
        let of_provider = cx.settings::<Kubernetes>().given(Self::IGNORE_DRIFT);
        of_provider.unwrap_or_default().joined(self.ignore_drift.as_ref())
    }

    /// Adds each entry to `drift`, or to `accepted_drift` if it is [ignored](Self::ignored).
    pub fn add_drift(&mut self, found: impl IntoIterator<Item = Drift>, ignore: &IgnoreDrift) {
        for entry in found {
            let list =
                if ignore.covers(&entry) { &mut self.accepted_drift } else { &mut self.drift };
            list.get_or_insert_default().push(entry);
        }
    }

    /// The drift of this refreshed resource that an update to `desired` undoes.
    pub fn drift_undone_by(&self, desired: &Self) -> Vec<Drift> {
        self.sorted_under(desired.ignore_drift.as_ref()).1
    }

    /// The value of `accepted_drift` once the resource's `ignore_drift` is `ignore`.
    pub(super) fn accepted_under(&self, ignore: Option<&IgnoreDrift>) -> Option<Vec<Drift>> {
        Some(self.sorted_under(ignore).0).filter(|accepted| !accepted.is_empty())
    }

    /// Splits the drift into accepted and undone entries. A refresh knows only the `ignore_drift` of the last apply.
    fn sorted_under(&self, ignore: Option<&IgnoreDrift>) -> (Vec<Drift>, Vec<Drift>) {
        let covers =
            |ignore: Option<&IgnoreDrift>, entry: &Drift| ignore.is_some_and(|it| it.covers(entry));
        let (mut accepted, mut undone): (Vec<_>, Vec<_>) =
            self.accepted_drift.iter().flatten().cloned().partition(|entry| {
                covers(ignore, entry) || !covers(self.ignore_drift.as_ref(), entry)
            });
        for entry in self.drift.iter().flatten() {
            if covers(ignore, entry) { &mut accepted } else { &mut undone }.push(entry.clone());
        }
        (accepted, undone)
    }

    /// Adds the labels and annotations. Of other people's objects, only the main one gets the user's.
    pub(super) fn stamp(&self, manifest: &mut Manifest, is_main: bool) {
        let is_ours = manifest.borrower.is_none();
        let mut set = |map: &str, key: &str, value: &str| {
            let path = FieldPath::new(&["metadata", map, key]);
            if path.get(&manifest.body).is_none() {
                path.set(&mut manifest.body, json!(value));
            }
        };
        if is_ours {
            set("labels", MANAGED_BY.0, MANAGED_BY.1);
        }
        if is_ours || is_main {
            self.labels.iter().for_each(|(key, value)| set("labels", key, value));
            self.annotations.iter().for_each(|(key, value)| set("annotations", key, value));
        }
        if let Some(cluster) = self.cluster.as_ref().filter(|_| is_main) {
            set("annotations", CLUSTER_ANNOTATION, cluster);
        }
    }

    pub(super) fn observe(&mut self, main: &Value) {
        let metadata = &main["metadata"];
        self.labels = declared(&self.labels, &metadata["labels"]);
        self.annotations = declared(&self.annotations, &metadata["annotations"]);
        self.cluster = self
            .cluster
            .as_ref()
            .and_then(|_| metadata["annotations"][CLUSTER_ANNOTATION].string());
    }

    /// Takes the main object's labels and annotations, less those that `rendered` has for other attributes.
    pub(super) fn adopt(&mut self, main: &Value, rendered: &Manifest) {
        let adopt = |map: &str| {
            let mut entries = adoptable(main, rendered.manager(), &["metadata", map]);
            entries.retain(|key, _| rendered.body["metadata"][map].get(key).is_none());
            entries
        };
        (self.labels, self.annotations) = (adopt("labels"), adopt("annotations"));
        self.cluster = main["metadata"]["annotations"][CLUSTER_ANNOTATION].string();
    }
}

/// The live entries under the keys that the user declared. What others added is theirs.
pub fn declared(keys: &BTreeMap<String, String>, live: &Value) -> BTreeMap<String, String> {
    keys.keys().filter_map(|key| Some((key.clone(), live[key].as_str()?.to_owned()))).collect()
}

/// The entries of a map of labels or annotations that an import takes as the user's: those that we applied,
/// or on an object that we never wrote, all that are not automatic.
pub fn adoptable(object: &Value, manager: &str, map: &[&str]) -> BTreeMap<String, String> {
    let mut entries = FieldPath::new(map).get(object).map(Json::string_map).unwrap_or_default();
    entries.retain(|key, _| {
        let path = FieldPath::new(&[map, &[key]].concat());
        is_adoptable(object, manager, &path)
            && not_reserved(key).is_ok()
            && !AUTOMATIC_KEYS.contains(&key.as_str())
    });
    entries
}

/// Whether an import takes this field as the user's, rather than as a default or someone else's addition.
pub fn is_adoptable(object: &Value, manager: &str, path: &FieldPath) -> bool {
    let is_hand_made = manager == super::MANAGER && !managed_fields::has_applied(object, manager);
    is_hand_made || managed_fields::has_applied_field(object, manager, path)
}
