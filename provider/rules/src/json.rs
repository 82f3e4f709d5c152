//! Tolerant readers for Kubernetes objects: what is missing or of another type reads as absent.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

pub fn get<'a, T: Deserialize<'a>>(object: &'a Value, pointer: &str) -> Option<T> {
    T::deserialize(object.pointer(pointer)?).ok()
}

pub fn text(object: &Value, pointer: &str) -> String {
    get(object, pointer).unwrap_or_default()
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

pub fn map<'a, T: Deserialize<'a>>(object: &'a Value, pointer: &str) -> BTreeMap<String, T> {
    let entries = object.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), T::deserialize(value).ok()?))).collect()
}

pub fn list<'a, T: Deserialize<'a>>(object: &'a Value, pointer: &str) -> Vec<T> {
    items(object, pointer).filter_map(|item| T::deserialize(item).ok()).collect()
}
