//! Paths to the fields of a vendor's JSON, and how `drift` spells them.

use serde_json::{Map, Value};

#[derive(Clone, PartialEq)]
pub enum Step {
    Key(String),
    /// The item of a list whose field `by` is `name`.
    Item {
        by: &'static str,
        name: String,
    },
}

impl Step {
    pub fn get<'a>(&self, parent: &'a Value) -> &'a Value {
        match self {
            Self::Key(key) => &parent[key],
            Self::Item { by, name } => {
                let mut items = parent.as_array().into_iter().flatten();
                items.find(|item| item[by] == *name).unwrap_or(&Value::Null)
            }
        }
    }
}

/// Sets a field, making what leads to it. Null removes it.
pub fn put(json: &mut Value, path: &[Step], value: Value) {
    let Some((step, rest)) = path.split_first() else { return *json = value };
    let mut child = step.get(json).clone();
    if child.is_null() && value.is_null() {
        return;
    }
    put(&mut child, rest, value);
    match step {
        Step::Key(key) => {
            let mut fields =
                if let Value::Object(fields) = json.take() { fields } else { Map::new() };
            fields.insert(key.clone(), child);
            fields.retain(|name, field| name != key || !field.is_null());
            *json = fields.into();
        }
        Step::Item { by, name } => {
            let mut items = if let Value::Array(items) = json.take() { items } else { Vec::new() };
            if let Value::Object(fields) = &mut child {
                fields.insert((*by).to_owned(), name.as_str().into());
            }
            match items.iter_mut().find(|item| item[by] == *name) {
                Some(item) => *item = child,
                None => items.push(child),
            }
            items.retain(|item| !item.is_null());
            *json = items.into();
        }
    }
}

/// A path as `drift` prints it, and the same with `*` for each item's name.
pub fn spellings(path: &[Step]) -> [String; 2] {
    [false, true].map(|is_pattern| {
        let steps = path.iter().map(|step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Item { name, .. } => format!("[{}]", if is_pattern { "*" } else { name }),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    })
}

/// Whether a field is none of these keys, at whatever depth, and no item of a list.
pub fn is_none_of(keys: &[&str], field: &str) -> bool {
    !field.ends_with(']') && !field.rsplit('.').next().is_some_and(|key| keys.contains(&key))
}

/// Whether `inner` is the field `outer`, or lies in it.
pub fn holds(outer: &str, inner: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
