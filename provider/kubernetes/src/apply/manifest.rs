//! What we declare of one object.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::FieldPath;
use super::schema;
use crate::client::{Key, Kind};

/// Our field manager. Clusters hold this name, so it never changes.
pub const MANAGER: &str = "gpufleet";

pub(super) const CLAIM: Kind = Kind::of::<PersistentVolumeClaim>();

/// The fields that a resource declares of one object.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub key: Key,
    pub body: Value,
    /// The field manager, if the object is someone else's.
    pub(super) borrower: Option<String>,
    pub(super) lifetime: Lifetime,
    pub(super) released: Vec<FieldPath>,
    alternatives: Vec<(FieldPath, Value)>,
}

/// How long an object stays, from the shortest to the longest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// While the resource declares it.
    #[default]
    Declared,
    /// While the resource declares it, or its pods may need it.
    Revision,
    /// Until a person deletes it.
    Kept,
}

impl Lifetime {
    pub(super) fn is_declared(&self) -> bool {
        *self == Self::Declared
    }
}

impl Manifest {
    /// `body` is the object without its kind and name. Whatever is null or empty in it is not declared,
    /// so an `Option` or a collection can be put in as it is.
    pub fn new(key: Key, mut body: Value) -> Self {
        prune(&mut body);
        schema::complete_keys(&mut body);
        Self {
            key,
            body,
            borrower: None,
            lifetime: Lifetime::Declared,
            released: Vec::new(),
            alternatives: Vec::new(),
        }
    }

    /// The object is someone else's: it must exist, and on destroy it only loses these fields.
    /// Each resource that can share an object needs its own `purpose`, which names its field manager.
    pub fn borrowed(self, purpose: &str) -> Self {
        // A manager's name has at most 128 characters.
        Self { borrower: Some(format!("{MANAGER}-{purpose}").chars().take(128).collect()), ..self }
    }

    /// The object is a ConfigMap or a Secret that is named for its content, and that pods refer to.
    ///
    /// An update writes it before the main object, so that no template ever names something missing. Once it is
    /// no longer declared, it stays while it [is in use](super::Composite::is_in_use). Its data is never stored
    /// in state, and a manifest with no data keeps what the object has.
    pub fn revision(self) -> Self {
        Self { lifetime: Lifetime::Revision, ..self }
    }

    /// The object outlives the resource, and the next resource that declares it takes it up.
    pub fn kept(self) -> Self {
        Self { lifetime: Lifetime::Kept, ..self }
    }

    /// If we declared this field before, it keeps its value and becomes someone else's to set.
    pub fn releasing(mut self, field: &[&str]) -> Self {
        self.released.push(FieldPath::new(field));
        self
    }

    /// The resource itself moves this field between these values, so none of them is drift.
    pub fn alternating(mut self, field: &[&str], values: impl IntoIterator<Item = Value>) -> Self {
        self.alternatives.extend(values.into_iter().map(|value| (FieldPath::new(field), value)));
        self
    }

    /// Whether `path` is within a field that has one of its [alternating](Self::alternating) values.
    pub(super) fn has_alternative_at(&self, path: &FieldPath, object: &Value) -> bool {
        let mut alternatives = self.alternatives.iter();
        alternatives
            .any(|(field, value)| path.starts_with(field) && field.get(object) == Some(value))
    }

    pub(super) fn manager(&self) -> &str {
        self.borrower.as_deref().unwrap_or(MANAGER)
    }

    /// Whether the values of the object's data must stay out of state: they are secret, or may be large.
    pub(super) fn is_opaque(&self) -> bool {
        self.key.kind == Kind::SECRET || self.lifetime == Lifetime::Revision
    }

    /// The body as state may hold it.
    pub(super) fn storable(&self, mut body: Value) -> Value {
        if self.is_opaque() {
            schema::DATA.iter().for_each(|map| FieldPath::new(&[map]).remove(&mut body));
        }
        body
    }
}

/// The body with the kind and name that make it a whole object.
pub fn addressed(key: &Key, body: &Value) -> Value {
    let mut object = body.clone();
    FieldPath::new(&["apiVersion"]).set(&mut object, json!(key.kind.api_version));
    FieldPath::new(&["kind"]).set(&mut object, json!(key.kind.name));
    FieldPath::new(&["metadata", "name"]).set(&mut object, json!(key.name));
    object
}

/// Removes what is null or empty, except where being empty has a meaning, as in `emptyDir: {}`.
pub fn prune(value: &mut Value) {
    prune_within("", value);
}

/// `parent` names the field that holds `value`, or the list of which it is an item.
fn prune_within(parent: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune_within(parent, item)),
        Value::Object(fields) => fields.retain(|name, value| {
            let is_bare_source = parent == "volumes" && *value == json!({});
            prune_within(name, value);
            let is_empty = value.as_array().is_some_and(Vec::is_empty) || *value == json!({});
            !value.is_null()
                && (!is_empty || is_bare_source || schema::has_meaning_when_empty(name))
        }),
        _ => {}
    }
}
