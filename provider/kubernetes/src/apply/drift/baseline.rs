//! What the server stored of an object beside what we declared.
//!
//! A baseline is in users' state: add only fields with defaults. Defaults and harmless fields are left out, so that most
//! objects' baseline is empty. A value that may be secret is [concealed](concealing).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::apply::fields::{self, FieldPath};
use crate::apply::{concealing, managed_fields};
use crate::client::Json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The version of the API in which the fields are spelt, unless that is `v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    /// What the server and its admission added to our own writes. No attribute shows these.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(super) admitted: Value,
    /// What the object had when its baseline was first taken.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(super) found: Value,
    /// What we sent for the declared fields that admission changed or dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(in crate::apply) sent: Vec<(FieldPath, Value)>,
    /// What we had applied before an import, and the imported attributes do not declare. The next write removes it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) leftovers: Vec<FieldPath>,
}

/// The undeclared fields of an object that count, with their values as state may hold them.
pub type Undeclared = Vec<(FieldPath, Value)>;

impl Baseline {
    /// The first baseline of an object that exists already.
    pub(super) fn first(
        object: &Value,
        fields: Undeclared,
        is_admitted: impl Fn(&FieldPath) -> bool,
    ) -> Self {
        let mut baseline = Self { version: version_of(object), ..Self::default() };
        for (path, value) in fields {
            let tree =
                if is_admitted(&path) { &mut baseline.admitted } else { &mut baseline.found };
            path.set_leaf(tree, &value);
        }
        baseline
    }

    /// Whether the baseline spells fields as this object does. Another version of an API may have other names and values.
    pub(super) fn is_in_version_of(&self, object: &Value) -> bool {
        self.version == version_of(object)
    }

    pub(super) fn has(&self, path: &FieldPath) -> bool {
        path.get(&self.admitted).is_some()
            || path.get(&self.found).is_some()
            || self.leftovers.iter().any(|leftover| path.starts_with(leftover))
    }

    /// Makes these fields drift, whatever was taken of them so far.
    pub(super) fn set_leftovers(&mut self, leftovers: Vec<FieldPath>) {
        leftovers.iter().for_each(|path| self.forget(path));
        self.leftovers = leftovers;
    }

    /// All its fields, as one object.
    pub(super) fn fields(&self) -> Value {
        let mut all = self.found.clone();
        fields::leaves(&self.admitted).iter().for_each(|(path, it)| path.set_leaf(&mut all, it));
        all
    }

    pub(super) fn forget(&mut self, path: &FieldPath) {
        for tree in [&mut self.admitted, &mut self.found] {
            path.remove_and_prune(tree, &Value::Null);
        }
    }

    /// The baseline after a write.
    ///
    /// A reply also holds what others did before and during the write, so only what the write changed is taken from
    /// the reply. That includes a field that the write tried to put back, and that admission then set again.
    pub(super) fn after(
        &self,
        Written { before, reply, manager, declared, attempted }: Written<'_>,
        undeclared: Undeclared,
    ) -> Self {
        let was_attempted = |path: &FieldPath| attempted.iter().any(|it| path.starts_with(it));
        let is_by_the_write = |path: &FieldPath| {
            (path.get(before) != path.get(reply) || was_attempted(path))
                && !managed_fields::is_newly_written(before, reply, path, manager)
        };
        let mut next = Self { version: version_of(reply), ..Self::default() };
        for (old, new) in [(&self.admitted, &mut next.admitted), (&self.found, &mut next.found)] {
            let stays = |path: &FieldPath, value: &Value| {
                path.get(declared).is_none()
                    && (fields::holds(reply, path, value) || !is_by_the_write(path))
            };
            for (path, value) in fields::leaves_where(old, stays) {
                path.set_leaf(new, value);
            }
        }
        for (path, value) in undeclared {
            // Admission may edit a container that someone else has added, which does not make it ours.
            let unit = path.removal_beside(|it| self.has(it) || it.get(declared).is_some());
            let is_anothers = || {
                !self.has(&unit) && !managed_fields::other_writers(reply, &unit, manager).is_empty()
            };
            if !next.has(&path) && is_by_the_write(&path) && !is_anothers() {
                path.set_leaf(&mut next.admitted, &value);
            }
        }
        next
    }

    /// Notes where the server stored something else than `intended`, and returns the declared fields as stored.
    pub(super) fn note_admission(&mut self, intended: &Value, reply: &Value, ours: &str) -> Value {
        let mut applied = fields::project(reply, intended);
        for (path, sent) in
            fields::leaves_where(intended, |path, it| !fields::holds(reply, path, it))
        {
            if managed_fields::has_others_items(reply, &path, ours) {
                path.set(&mut applied, sent.clone());
                continue;
            }
            if let Some(stored) = path.get(reply) {
                path.set(&mut applied, concealing::concealed(&path, stored));
            }
            self.sent.push((path, sent.clone()));
        }
        applied
    }

    /// Undoes what admission did to our write, wherever that still stands, so that attributes read as configured.
    pub(super) fn hide_admission(&self, applied: &Value, object: &mut Value) {
        let standing =
            fields::leaves_where(&self.admitted, |path, it| fields::holds(object, path, it));
        let added: Vec<_> = standing.into_iter().map(|(path, _)| path).collect();
        for path in &added {
            path.remove_and_prune(object, applied);
        }
        for (path, sent) in &self.sent {
            let is_as_stored = match path.get(applied) {
                Some(stored) => fields::holds(object, path, stored),
                None => path.get(object).is_none(),
            };
            if is_as_stored {
                path.set(object, sent.clone());
            }
        }
    }
}

/// One write of an object.
pub struct Written<'a> {
    /// Null if there was no object.
    pub before: &'a Value,
    pub reply: &'a Value,
    pub manager: &'a str,
    pub declared: &'a Value,
    /// The fields that the write tried to remove or to put back.
    pub attempted: &'a [FieldPath],
}

fn version_of(object: &Value) -> Option<String> {
    let version = object["apiVersion"].text().rsplit('/').next();
    version.filter(|version| *version != "v1").map(str::to_owned)
}
