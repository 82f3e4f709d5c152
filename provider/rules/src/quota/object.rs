use serde_json::{Value, json};

use super::native;
use crate::json;

/// An object's part in a quota, which names its field in [`super::Live`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The Queue, ClusterQueue, Cohort or ResourceQuota. Without it the quota is gone.
    Main,
    /// Kueue's LocalQueue.
    LocalQueue,
    /// The ResourceQuota of `cap_namespace`.
    Cap,
    /// The ResourceFlavor [`super::ANY_FLAVOR`]. Quotas share it, so that they can borrow from each
    /// other: create it if it is missing, and delete it only when no ClusterQueue names it.
    SharedFlavor,
}

/// An object to write. Its labels and annotations are the caller's to add.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its part in the quota.
    pub role: Role,
    /// Its `apiVersion`.
    pub api_version: &'static str,
    /// Its `kind`.
    pub kind: &'static str,
    /// Its kind's name in a URL.
    pub plural: &'static str,
    /// Its name.
    pub name: String,
    /// Its namespace, unless it is cluster-scoped.
    pub namespace: Option<String>,
    /// Its `spec`.
    pub spec: Value,
    /// Pointers into `spec` at which absence means something, each with the value that means the same.
    pub(super) optional: Vec<(&'static str, Value)>,
}

impl Object {
    pub(super) fn new(
        [api_version, kind, plural]: [&'static str; 3],
        name: &str,
        mut spec: Value,
    ) -> Self {
        prune(&mut spec);
        let (name, optional) = (name.to_owned(), Vec::new());
        Self { role: Role::Main, api_version, kind, plural, name, namespace: None, spec, optional }
    }

    pub(super) fn optional<const N: usize>(self, fields: [(&'static str, Value); N]) -> Self {
        Self { optional: fields.into(), ..self }
    }

    /// The whole object, for server-side apply.
    pub fn to_json(&self) -> Value {
        let mut metadata = json!({ "name": self.name, "namespace": self.namespace });
        prune(&mut metadata);
        json!({ "apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, "spec": self.spec })
    }

    /// A JSON merge patch to send before applying, if `live` has settings that the quota leaves out.
    ///
    /// Apply never removes what another manager owns, such as a limit added by hand or one that
    /// predates an import, so without this they would show in every plan. The patch also holds the
    /// new values, because webhooks judge a queue's amounts together.
    pub fn removal_patch(&self, live: &Value) -> Option<Value> {
        let mut patch = self.spec.clone();
        // A ResourceQuota's other entries, such as counts of objects, are not ours to remove.
        for (key, found) in json::map::<Value>(live, "/spec/hard") {
            if native::requested_resource(&key).is_some() {
                remove(&mut patch, &["hard", &key], &found);
            }
        }
        for (pointer, same) in &self.optional {
            if let Some(found) = live["spec"].pointer(pointer).filter(|found| *found != same) {
                let path: Vec<_> = pointer.split('/').skip(1).collect();
                remove(&mut patch, &path, found);
            }
        }
        (patch != self.spec).then(|| json!({ "spec": patch }))
    }
}

/// Writes a null wherever `found`, which is at `path`, has something that `patch` lacks.
fn remove(patch: &mut Value, path: &[&str], found: &Value) {
    let Some(fields) = patch.as_object_mut() else { return };
    match path {
        [] => {
            for (key, found) in found.as_object().into_iter().flatten() {
                remove(fields.entry(key).or_insert(Value::Null), &[], found);
            }
        }
        [last] => remove(fields.entry(*last).or_insert(Value::Null), &[], found),
        [first, rest @ ..] => remove(fields.entry(*first).or_insert(json!({})), rest, found),
    }
}

/// Drops nulls and empty maps, so that a translation can list every field and leave some unset.
fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !field.is_null() && field.as_object().is_none_or(|map| !map.is_empty())
        }),
        Value::Array(items) => items.iter_mut().for_each(prune),
        _ => {}
    }
}
