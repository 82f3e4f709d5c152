//! The fields of an object, as server-side apply divides it.

use std::fmt;

use gpufleet_rules::Quantity;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{concealing, schema};
use crate::client::Json;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Field(String),
    /// The item of a keyed list that has these fields.
    Item(Map<String, Value>),
}

/// The way to one field of an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldPath(Vec<Step>);

impl FieldPath {
    pub fn new(fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| Step::Field((*field).to_owned())).collect())
    }

    /// A field of this object.
    pub fn field(&self, name: &str) -> Self {
        self.then(Step::Field(name.to_owned()))
    }

    /// The path of an item of this keyed list.
    pub fn to_item(&self, item: &Value) -> Self {
        let fields = self.last_field().and_then(schema::item_keys);
        let entry = |field: &&str| Some((field.to_string(), item.get(field)?.clone()));
        self.then(Step::Item(fields.unwrap_or_default().iter().filter_map(entry).collect()))
    }

    pub fn ends_with(&self, name: &str) -> bool {
        self.0.last().is_some_and(|step| step.is_one_of(&[name]))
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether the path is one of these top-level fields, or lies within one.
    pub fn is_under_any(&self, names: &[&str]) -> bool {
        self.0.first().is_some_and(|step| step.is_one_of(names))
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Whether the path passes through a field of one of these names.
    pub fn crosses(&self, names: &[&str]) -> bool {
        self.0.iter().any(|step| step.is_one_of(names))
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, step| step.get(value))
    }

    /// Sets the field, making whatever leads to it.
    pub fn set(&self, object: &mut Value, value: Value) {
        if let Some(slot) = self.0.iter().try_fold(object, |parent, step| step.slot(parent)) {
            *slot = value;
        }
    }

    /// Sets one of the [`leaves`] of another object. An item that is there already stays as it is.
    pub fn set_leaf(&self, object: &mut Value, value: &Value) {
        match self.0.last() {
            Some(Step::Item(_)) if self.get(object).is_some() => {}
            Some(Step::Item(key)) => self.set(object, key.clone().into()),
            _ => self.set(object, value.clone()),
        }
    }

    /// Removes the field, and each parent that is then empty, unless `kept` has that parent.
    pub fn remove_and_prune(&self, object: &mut Value, kept: &Value) {
        self.remove(object);
        for holder in self.ancestors() {
            let is_empty = match (holder.0.last(), holder.get(object)) {
                (Some(Step::Item(key)), Some(Value::Object(fields))) => fields == key,
                (_, Some(Value::Object(fields))) => fields.is_empty(),
                (_, Some(Value::Array(items))) => items.is_empty(),
                _ => false,
            };
            if !is_empty || holder.get(kept).is_some() {
                break;
            }
            holder.remove(object);
        }
    }

    pub fn remove(&self, object: &mut Value) {
        let Some((last, parents)) = self.0.split_last().filter(|_| self.get(object).is_some())
        else {
            return;
        };
        match (last, parents.iter().try_fold(object, |parent, step| step.slot(parent))) {
            (Step::Field(name), Some(Value::Object(fields))) => drop(fields.remove(name)),
            (Step::Item(key), Some(Value::Array(items))) => {
                items.retain(|item| !has_key(item, key))
            }
            _ => {}
        }
    }

    /// The smallest piece around this field that can be sent, or left alone, by itself.
    pub fn unit(&self) -> Self {
        let end = self.0.iter().position(|step| step.field().is_some_and(schema::is_indivisible));
        self.prefix(end.map_or(self.0.len(), |end| end + 1))
    }

    /// The outermost list item around this field that an object lacks. Such an item can only be left out whole.
    pub fn item_missing_from(&self, object: &Value) -> Option<Self> {
        let items = (1..=self.0.len()).map(|length| self.prefix(length));
        items.filter(|path| path.last_field().is_none()).find(|item| item.get(object).is_none())
    }

    /// What has to go for this field to be gone properly, given that `kept` stays.
    /// Maps and lists that others add to, such as `labels` and `env`, never go whole.
    pub fn removal(&self, kept: &Value) -> Self {
        self.removal_beside(|path| path.get(kept).is_some())
    }

    /// [`removal`](Self::removal), where `is_kept` tells what stays.
    pub fn removal_beside(&self, is_kept: impl Fn(&Self) -> bool) -> Self {
        let goes_whole = |path: &Self| match path.last_field() {
            Some(name) => {
                schema::is_indivisible(name) || schema::is_alternative(name) || path.is_in_volume()
            }
            None => true,
        };
        (1..=self.0.len())
            .map(|length| self.prefix(length))
            .find(|path| goes_whole(path) && !is_kept(path))
            .unwrap_or_else(|| self.clone())
    }

    /// The paths that lead to this one, the longest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (1..self.0.len()).rev().map(|length| self.prefix(length))
    }

    /// Another field of the object that holds this one.
    pub fn sibling(&self, name: &str) -> Option<Self> {
        Some(self.ancestors().next()?.field(name))
    }

    /// The key, if the field is a label or an annotation of the object or of a template.
    pub fn metadata_key(&self) -> Option<&str> {
        let [.., metadata, map, key] = self.0.as_slice() else { return None };
        let is_entry =
            metadata.is_one_of(&["metadata"]) && map.is_one_of(&["labels", "annotations"]);
        key.field().filter(|_| is_entry)
    }

    /// The name of the map or the list that holds the field, and the field's own name.
    pub fn parent_and_name(&self) -> Option<(&str, &str)> {
        let (last, holders) = self.0.split_last()?;
        holders.iter().rev().find_map(Step::field).zip(last.field())
    }

    /// Whether the field lies in a template for pods, such as `template` or `workerTemplate`.
    pub fn is_in_template(&self) -> bool {
        self.0
            .iter()
            .filter_map(Step::field)
            .any(|name| name == "template" || name.ends_with("Template"))
    }

    fn last_field(&self) -> Option<&str> {
        self.0.last()?.field()
    }

    /// Whether the field is directly in a volume, and so is the volume's source.
    fn is_in_volume(&self) -> bool {
        matches!(self.0.as_slice(), [.., list, Step::Item(_), _] if list.is_one_of(&["volumes"]))
    }

    fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl Step {
    fn field(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Item(_) => None,
        }
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        self.field().is_some_and(|name| names.contains(&name))
    }

    fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name).filter(|value| !value.is_null()),
            Self::Item(key) => parent.items().iter().find(|item| has_key(item, key)),
        }
    }

    fn slot<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => {
                if !parent.is_object() {
                    *parent = Map::new().into();
                }
                Some(parent.as_object_mut()?.entry(name).or_insert(Value::Null))
            }
            Self::Item(key) => {
                if !parent.is_array() {
                    *parent = Value::Array(Vec::new());
                }
                let items = parent.as_array_mut()?;
                if !items.iter().any(|item| has_key(item, key)) {
                    items.push(key.clone().into());
                }
                items.iter_mut().find(|item| has_key(item, key))
            }
        }
    }
}

fn has_key(item: &Value, key: &Map<String, Value>) -> bool {
    key.iter().all(|(name, value)| item.get(name) == Some(value))
}

/// As in `spec.template.spec.containers[detect].image`.
impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Field(name) if !name.chars().all(char::is_alphanumeric) => {
                write!(formatter, "[{name:?}]")
            }
            Step::Field(name) => {
                write!(formatter, "{}{name}", if position == 0 { "" } else { "." })
            }
            Step::Item(key) => match key.values().next() {
                Some(Value::String(name)) => write!(formatter, "[{name}]"),
                other => write!(formatter, "[{}]", other.unwrap_or(&Value::Null)),
            },
        })
    }
}

/// Every value in an object that is set, and owned, as a whole. An item with nothing but its key is one too.
pub fn leaves(object: &Value) -> Vec<(FieldPath, &Value)> {
    leaves_where(object, |_, _| true)
}

/// The [`leaves`] that are wanted. Only those cost a path of their own.
pub fn leaves_where(
    object: &Value,
    is_wanted: impl Fn(&FieldPath, &Value) -> bool,
) -> Vec<(FieldPath, &Value)> {
    let mut found = Vec::new();
    visit_leaves(object, &mut FieldPath::default(), &mut |path, value| {
        if is_wanted(path, value) {
            found.push((path.clone(), value));
        }
    });
    found
}

/// Returns whether the object has any leaves.
fn visit_leaves<'a>(
    object: &'a Value,
    path: &mut FieldPath,
    visit: &mut dyn FnMut(&FieldPath, &'a Value),
) -> bool {
    let mut has_leaves = false;
    for (name, value) in object.as_object().into_iter().flatten() {
        if matches!(path.0.last(), Some(Step::Item(key)) if key.contains_key(name)) {
            continue;
        }
        path.0.push(Step::Field(name.clone()));
        match value {
            Value::Object(fields)
                if fields.is_empty()
                    && (schema::has_meaning_when_empty(name) || path.is_in_volume()) =>
            {
                visit(path, value);
                has_leaves = true;
            }
            Value::Object(_) if !schema::is_atomic(name) => {
                has_leaves |= visit_leaves(value, path, visit);
            }
            Value::Array(items) if schema::item_keys(name).is_some() => {
                for item in items {
                    let mut path = path.to_item(item);
                    if !visit_leaves(item, &mut path, visit) {
                        visit(&path, item);
                    }
                    has_leaves = true;
                }
            }
            _ => {
                visit(path, value);
                has_leaves = true;
            }
        }
        path.0.pop();
    }
    has_leaves
}

/// The values that `live` has for the fields that `declared` has.
pub fn project(live: &Value, declared: &Value) -> Value {
    let mut projection = Map::new().into();
    for (path, _) in leaves(declared) {
        match (path.steps().last(), path.get(live)) {
            (Some(Step::Item(key)), Some(_)) => path.set(&mut projection, key.clone().into()),
            (_, Some(value)) => path.set(&mut projection, value.clone()),
            (_, None) => {}
        }
    }
    projection
}

/// Whether `live` still has this value at this path.
pub fn holds(live: &Value, path: &FieldPath, value: &Value) -> bool {
    let is_bare_item = matches!(path.steps().last(), Some(Step::Item(_)));
    // The server fills in a source such as `downwardAPI: {}`.
    let is_bare_map = value.as_object().is_some_and(Map::is_empty)
        && !path.last_field().is_some_and(schema::is_atomic);
    path.get(live).is_some_and(|live| {
        is_bare_item || is_bare_map || same(live, value) || concealing::stands_for(value, live)
    })
}

/// Whether two objects mean the same at this path, or both lack it.
pub fn same_at(path: &FieldPath, left: &Value, right: &Value) -> bool {
    same(path.get(left).unwrap_or(&Value::Null), path.get(right).unwrap_or(&Value::Null))
}

/// Equality, except that `"1Gi"` is `"1024Mi"`. Where such text is not a quantity, an attribute shows it.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(name, left)| right.get(name).is_some_and(|right| same(left, right)))
        }
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        _ => {
            left == right
                || left.quantity().is_some_and(|left: Quantity| right.quantity() == Some(left))
        }
    }
}
