//! Refusals, and reading and writing JSON as the server does.

use jiff::SignedDuration;
use regex::Regex;
use serde_json::{Map, Value};

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub detail: String,
}

/// A null is an empty body.
pub type Reply<T = Value> = Result<T, Refusal>;

pub fn refuse<T>(status: u16, detail: impl Into<String>) -> Reply<T> {
    Err(Refusal { status, detail: detail.into() })
}

pub fn ensure(holds: bool, status: u16, detail: impl Into<String>) -> Reply<()> {
    if holds { Ok(()) } else { refuse(status, detail) }
}

/// A failed bean validation, which quotes the start of the value, even a secret's.
pub fn validate(holds: bool, field: &str, value: &Value) -> Reply<()> {
    let rejected: String =
        value.as_str().map_or_else(|| value.to_string(), str::to_owned).chars().take(256).collect();
    ensure(
        holds,
        400,
        format!(
            "Validation failed: [object=request, field={field}, rejected={rejected}, message=is not valid]"
        ),
    )
}

pub fn validate_pattern(pattern: &str, field: &str, value: &Value) -> Reply<()> {
    let pattern = Regex::new(&format!("^(?:{pattern})$")).unwrap();
    validate(value.as_str().is_some_and(|text| pattern.is_match(text)), field, value)
}

pub fn require(object: &Value, fields: &[&str]) -> Reply<()> {
    fields.iter().try_for_each(|field| validate(!object[field].is_null(), field, &Value::Null))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn has(list: &Value, wanted: &str) -> bool {
    items(list).iter().any(|it| it == wanted)
}

/// These fields of a request, less the nulls and the empty lists, which replies omit.
pub fn pick(request: &Value, fields: &[&str]) -> Value {
    let kept = fields.iter().map(|field| (field.to_string(), request[field].clone()));
    kept.filter(|(_, value)| !value.is_null() && *value != Value::Array(Vec::new()))
        .collect::<Map<_, _>>()
        .into()
}

pub fn remove(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.remove(field)
}

pub fn shuffled<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    fastrand::shuffle(&mut items);
    items
}

/// Loses the order of those of these lists that the object has.
pub fn shuffle_fields(object: &mut Value, fields: &[&str]) {
    for field in fields {
        if let Some(Value::Array(list)) = object.get_mut(field) {
            fastrand::shuffle(list);
        }
    }
}

/// Rewrites a duration as Java prints it, so `PT90S` becomes `PT1M30S`.
pub fn normalize_duration(value: &mut Value) -> Reply<SignedDuration> {
    let Some(duration) =
        text(value).parse::<SignedDuration>().ok().filter(|_| text(value).starts_with("PT"))
    else {
        return refuse(400, "Failed to read request");
    };
    *value = duration.to_string().into();
    Ok(duration)
}
