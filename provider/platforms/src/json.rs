//! What vendors' JSON has in common.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// For `deserialize_with`: reads null as the type's default.
pub fn or_default<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The first of these that is not empty, since servers have `""` for much that is not set.
pub fn first_given<const N: usize>(texts: [&str; N]) -> Option<String> {
    texts.into_iter().find(|text| !text.is_empty()).map(str::to_owned)
}

/// Leaves out the fields that are not set, at any depth, since most optional ones are not nullable.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// The value at a key, made null if it is missing. A parent that is no object becomes one.
pub fn entry<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Map::new().into();
    }
    &mut parent[key]
}

/// Applies a merge patch (RFC 7386): objects are merged, null removes a field, and all else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        *target = patch;
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (name, change) in patch {
        if change.is_null() {
            fields.remove(&name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), change);
        }
    }
    *target = fields.into();
}

/// The merge patch that turns `from` into `to`, if they differ.
pub fn difference(from: &Value, to: &Value) -> Option<Value> {
    let (Value::Object(from), Value::Object(to)) = (from, to) else {
        return (from != to).then(|| to.clone());
    };
    let removed =
        from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter_map(|(key, to)| {
        Some((key.clone(), difference(from.get(key).unwrap_or(&Value::Null), to)?))
    });
    let patch: Map<_, _> = removed.chain(changed).collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_names_only_what_changes_and_a_merge_keeps_the_rest() {
        let mut from = json!({ "same": 1, "flags": { "a": 1, "b": 1 }, "most": 3, "list": [1] });
        let to = json!({ "same": 1, "flags": { "a": 0, "b": 1 }, "list": [], "gpu": {} });
        let patch = difference(&from, &to).unwrap();
        assert_eq!(patch, json!({ "flags": { "a": 0 }, "most": null, "list": [], "gpu": {} }));
        merge(&mut from, patch);
        assert_eq!((difference(&from, &to), from), (None, to));
    }
}
