//! Comparing the unmodelled fields of a vendor's JSON with a baseline, and putting them back.

use std::mem::discriminant;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::path::{Step, holds, put, spellings};

/// In a baseline, an object with this key stands for a value that may be a secret.
const CHECKSUM: &str = "$checksum";

/// How one kind of object is laid out.
pub struct Layout {
    /// The lists whose items are compared one by one, each with the field that names an item.
    pub lists: &'static [(&'static str, &'static str)],
    /// Whether a key's value may be a secret. State then holds only a checksum, so apply cannot put the value back.
    pub is_secret: fn(key: &str) -> bool,
    /// Whether the API can set a field, or with `is_removal` unset it.
    pub is_writable: fn(field: &str, is_removal: bool) -> bool,
    /// Whether apply keeps a change, or with `is_addition` a new field, in place of undoing it. A field that the
    /// vendor's documents lack may have come with a newer server, so it is never removed.
    pub is_accepted: fn(field: &str, is_addition: bool) -> bool,
}

impl Layout {
    /// No named lists and no secrets, and all of it can be written.
    pub const PLAIN: Self = Self {
        lists: &[],
        is_secret: |_| false,
        is_writable: |_, _| true,
        is_accepted: |_, _| false,
    };
}

/// An object's JSON, and which fields of it to pass over.
pub struct Unmodelled {
    /// As a sentence names it, such as `inference detect`.
    pub object: String,
    pub json: Value,
    layout: &'static Layout,
    skipped: Vec<String>,
}

/// A field that differs from the baseline.
pub struct Change {
    pub field: String,
    /// `was added`, `was removed` or `was changed`.
    pub event: &'static str,
    pub remedy: Remedy,
    path: Vec<Step>,
    old: Value,
}

/// What apply does about a change.
#[derive(Clone, Copy, PartialEq)]
pub enum Remedy {
    Undo,
    Accept,
    None,
}

impl Unmodelled {
    pub fn new(object: String, json: Value, layout: &'static Layout) -> Self {
        Self { object, json, layout, skipped: Vec::new() }
    }

    /// Passes over fields that an attribute shows, or that cannot change what runs. Each is spelt as
    /// `a.b[name].c`, or for every item as `a.b[*].c`.
    #[must_use]
    pub fn skipping(mut self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.skipped.extend(fields.into_iter().map(Into::into));
        self
    }

    pub(super) fn to_baseline(&self) -> Value {
        self.storable(&[], &self.json)
    }

    pub(super) fn changes_since(&self, baseline: &Value) -> Vec<Change> {
        let mut changes = Vec::new();
        self.compare(&[], baseline, &self.to_baseline(), &mut changes);
        changes
    }

    /// Without what is skipped, and with checksums in place of secrets.
    fn storable(&self, path: &[Step], value: &Value) -> Value {
        let is_secret = matches!(path.last(), Some(Step::Key(key)) if (self.layout.is_secret)(key));
        if self.skips(path) {
            return Value::Null;
        } else if is_secret && !is_zero(value) {
            return json!({ CHECKSUM: checksum(value) });
        }
        let steps = self.steps(path, value);
        if let (Value::Array(items), true) = (value, steps.is_empty()) {
            return items.iter().map(|item| self.storable(path, item)).collect();
        } else if steps.is_empty() {
            return value.clone();
        }
        let mut stored = Value::Null;
        for step in steps {
            let kept =
                self.storable(&[path, std::slice::from_ref(&step)].concat(), step.get(value));
            put(&mut stored, &[step], kept);
        }
        stored
    }

    fn compare(&self, path: &[Step], old: &Value, new: &Value, changes: &mut Vec<Change>) {
        if self.skips(path) || is_same(old, new) {
            return;
        }
        let mut steps = self.steps(path, old);
        for step in self.steps(path, new) {
            if !steps.contains(&step) {
                steps.push(step);
            }
        }
        // An object that comes or goes is one change, unless a part of it is skipped.
        let is_whole = (is_zero(old) || is_zero(new))
            && !path.is_empty()
            && !matches!(steps.first(), Some(Step::Item { .. }))
            && !self.skips_inside(path);
        let has_other_type =
            !is_zero(old) && !is_zero(new) && discriminant(old) != discriminant(new);
        if steps.is_empty() || is_whole || has_other_type {
            return changes.push(self.change(path, old, new));
        }
        for step in steps {
            let (old, new) = (step.get(old), step.get(new));
            self.compare(&[path, &[step]].concat(), old, new, changes);
        }
    }

    fn change(&self, path: &[Step], old: &Value, new: &Value) -> Change {
        let [field, _] = spellings(path);
        let event = match (old, new) {
            (Value::Null, _) => "was added",
            (_, Value::Null) => "was removed",
            _ => "was changed",
        };
        let remedy = if (self.layout.is_accepted)(&field, old.is_null()) {
            Remedy::Accept
        } else if (self.layout.is_writable)(&field, old.is_null()) && !holds_checksum(old) {
            Remedy::Undo
        } else {
            Remedy::None
        };
        Change { field, event, remedy, path: path.to_vec(), old: old.clone() }
    }

    /// The parts of a value that are compared one by one.
    fn steps(&self, path: &[Step], value: &Value) -> Vec<Step> {
        match (value, path.last()) {
            (Value::Object(fields), _) if !fields.contains_key(CHECKSUM) => {
                fields.keys().cloned().map(Step::Key).collect()
            }
            (Value::Array(items), Some(Step::Key(key))) => {
                let list = self.layout.lists.iter().find(|(list, _)| list == key);
                let step = |item: &Value| {
                    let by = list?.1;
                    Some(Step::Item { by, name: item[by].as_str()?.to_owned() })
                };
                items.iter().map(step).collect::<Option<_>>().unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    fn skips(&self, path: &[Step]) -> bool {
        let fields = spellings(path);
        self.skipped.iter().any(|skipped| fields.iter().any(|field| holds(skipped, field)))
    }

    fn skips_inside(&self, path: &[Step]) -> bool {
        let fields = spellings(path);
        self.skipped.iter().any(|skipped| fields.iter().any(|field| holds(field, skipped)))
    }
}

impl Change {
    pub fn is_addition(&self) -> bool {
        self.old.is_null()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    /// Gives the field its value from the baseline.
    pub fn undo(&self, json: &mut Value) {
        put(json, &self.path, self.old.clone());
    }
}

/// Servers write "unset" in all of these ways, and a newer one may begin to.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_zero),
    }
}

fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| is_same(l, r))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().chain(theirs.keys()).all(|key| is_same(&left[key], &right[key]))
        }
        _ => left == right || (is_zero(left) && is_zero(right)),
    }
}

/// Sixteen bits show an edit, and are too few to single out a guess at a weak secret.
fn checksum(value: &Value) -> String {
    Sha256::digest(value.to_string()).iter().take(2).map(|byte| format!("{byte:02x}")).collect()
}

fn holds_checksum(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.contains_key(CHECKSUM) || fields.values().any(holds_checksum)
        }
        Value::Array(items) => items.iter().any(holds_checksum),
        _ => false,
    }
}
