//! Whose an object is, and the annotation that tells.
//!
//! State learns of a write only when the run survives it. The annotation goes out with the write itself, so the
//! next run can tell its own objects from another stack's, and find what a killed run left.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::FieldPath;
use super::managed_fields;
use super::manifest::{Lifetime, MANAGER};
use crate::client::{Json, Key, MANAGED_BY};

/// All the annotations of an object share 256 KiB.
pub const MOST_LISTED: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// Someone else made the object, and this provider never wrote it as its own.
    Stranger,
    /// This provider wrote the object, but no annotation names its resource.
    Provider,
    /// The main object of the resource with this `owner_mark`.
    MainOf(String),
    /// A child of the resource with this `owner_mark`.
    ChildOf(String),
}

pub fn owner_of(object: &Value) -> Owner {
    let has_our_label = object["metadata"]["labels"][MANAGED_BY.0] == MANAGED_BY.1;
    match OwnerAnnotation::on(object, false) {
        _ if !has_our_label && !managed_fields::has_applied(object, MANAGER) => Owner::Stranger,
        Some(OwnerAnnotation { owner, write: Some(_), .. }) => Owner::MainOf(owner),
        Some(OwnerAnnotation { owner, .. }) => Owner::ChildOf(owner),
        None => Owner::Provider,
    }
}

/// Whether the object is of the resource that borrows our main object, or of the one that we borrow it from.
pub fn is_other_partys(object: &Value, main: &Value, is_main_borrowed: bool) -> bool {
    OwnerAnnotation::on(main, !is_main_borrowed)
        .is_some_and(|theirs| owner_of(object) == Owner::ChildOf(theirs.owner))
}

/// Whether this provider created the object, as opposed to writing to it after an import.
pub fn is_from_a_create(object: &Value) -> bool {
    OwnerAnnotation::on(object, false).is_some_and(|annotation| annotation.is_from_a_create())
}

pub fn random_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The annotation is in users' clusters: add only fields with defaults.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnerAnnotation {
    /// The resource's `owner_mark`.
    pub owner: String,
    /// On a main object, the id of the last create or update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write: Option<String>,
    /// On a main object or a detached child, the resource's children, including those that were to be removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Key>,
    /// On a borrowed object, the owner's values that ours have replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<(FieldPath, Value)>,
    #[serde(skip_serializing_if = "Lifetime::is_declared")]
    pub lifetime: Lifetime,
    /// On a kept child, which has no owner reference to tell, the main object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main: Option<Key>,
    /// On a child, that its main object is being made anew.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detached: bool,
}

impl OwnerAnnotation {
    /// A namespace can be one stack's own and borrowed by another, so each has its annotation.
    pub fn path(is_borrowed: bool) -> FieldPath {
        let name = if is_borrowed { "gpufleet/borrower-receipt" } else { "gpufleet/receipt" };
        FieldPath::new(&["metadata", "annotations", name])
    }

    pub fn on(object: &Value, is_borrowed: bool) -> Option<Self> {
        let annotation: Self =
            serde_json::from_str(Self::path(is_borrowed).get(object)?.text()).ok()?;
        (!annotation.owner.is_empty()).then_some(annotation)
    }

    /// What stands in for the annotation of an object that we never wrote.
    pub fn of_hand_made(object: &Value) -> Self {
        Self { owner: object.uid().to_owned(), ..Self::default() }
    }

    /// Whether a create chose `owner_mark` at random. An import takes the object's UID, which has dashes.
    pub fn is_from_a_create(&self) -> bool {
        !self.owner.contains('-')
    }

    pub fn lists(&self, key: &Key) -> bool {
        self.others.iter().any(|listed| listed.is_same_object(key))
    }

    pub fn attach(&self, body: &mut Value, is_borrowed: bool) {
        Self::path(is_borrowed).set(body, json!(self).to_string().into());
    }
}

/// The owner reference by which Kubernetes removes a child along with this main object.
pub fn reference_to(Key { kind, name, .. }: &Key, main: &Value) -> Value {
    json!({ "apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": main.uid() })
}

/// The object's owner references, split into those to an object of the main one's kind, and the rest.
pub fn references<'a>(object: &'a Value, main: &Key) -> (Vec<&'a Value>, Vec<&'a Value>) {
    let references = object["metadata"]["ownerReferences"].items().iter();
    references.partition(|reference| reference["kind"] == *main.kind.name)
}
