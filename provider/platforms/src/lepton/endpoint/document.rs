//! An endpoint's JSON in either family, and the merge patches (RFC 7386) that change it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::family::{self, FRONT, Family, Place};
use crate::json::{difference, entry};

/// A document may hold tokens, so it has no `Debug`.
pub struct Document {
    pub family: Family,
    pub json: Value,
}

impl Document {
    pub fn new(family: Family) -> Self {
        Self { family, json: json!({}) }
    }

    pub fn at(&self, place: Place) -> &Value {
        place
            .pointer(self.family)
            .and_then(|pointer| self.json.pointer(pointer))
            .unwrap_or(&Value::Null)
    }

    /// What is missing, or of another type, reads as the default.
    pub fn get<'a, T: Default + Deserialize<'a>>(&'a self, place: Place) -> T {
        T::deserialize(self.at(place)).unwrap_or_default()
    }

    /// Sets a value. `None`, and a setting that this family lacks, are left out.
    pub fn set(&mut self, place: Place, value: impl Serialize) {
        let value = json!(value);
        if let Some(pointer) = place.pointer(self.family).filter(|_| !value.is_null()) {
            *pointer.split('/').skip(1).fold(&mut self.json, entry) = value;
        }
    }

    /// The patch that turns `current` into this.
    pub fn difference_from(&self, current: &Self) -> Self {
        let mut patch = Self {
            family: self.family,
            json: difference(&current.json, &self.json).unwrap_or_else(|| json!({})),
        };
        // A null in place of the object around one of these would also remove what has no attribute.
        for place in [family::LIVENESS_DELAY, family::LIVENESS_PROBE, family::SPREAD] {
            if let Some(pointer) = place
                .pointer(self.family)
                .filter(|_| self.at(place).is_null() && !current.at(place).is_null())
            {
                *pointer.split('/').skip(1).fold(&mut patch.json, entry) = Value::Null;
            }
        }
        patch
    }

    /// The body of a create.
    pub fn into_create(mut self, name: &str) -> Value {
        drop_unset(&mut self.json);
        *entry(entry(&mut self.json, "metadata"), "name") = name.into();
        match self.take_front() {
            Some(mut front) => {
                *entry(&mut front, "name") = "default".into();
                *entry(entry(&mut self.json, "spec"), "components") = json!([front]);
            }
            None => *entry(entry(&mut self.json, "metadata"), "id") = name.into(),
        }
        self.json
    }

    pub fn take_front(&mut self) -> Option<Value> {
        self.json.as_object_mut()?.remove(FRONT)
    }
}

/// Leaves out empty lists, and the objects that held nothing else, as Lepton's own client does in a create.
fn drop_unset(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) if !entries.is_empty() => {
            entries.retain(|key, value| key == "api_tokens" || !drop_unset(value));
            entries.is_empty()
        }
        _ => false,
    }
}
