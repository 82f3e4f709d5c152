//! Keeping values that others wrote, and that may be secret, out of state and out of plans.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::fields::FieldPath;

/// The fields that hold free text, and so may hold a secret.
const FREE_TEXT: [&str; 10] = [
    "annotations",
    "args",
    "binaryData",
    "command",
    "data",
    "httpHeaders",
    "options",
    "repository",
    "value",
    "volumeAttributes",
];

/// Alone, it stands for any value. With a checksum after it, it stands for a value with that checksum.
const PLACEHOLDER: &str = "(concealed)";

/// Whether this value of a field may be a secret, or hold one.
pub fn may_be_secret(path: &FieldPath, value: &Value) -> bool {
    path.crosses(&FREE_TEXT) || holds_free_text(path.ends_with("tolerations"), value)
}

/// A toleration's `value` names a taint. Any URL may carry a password or a token.
fn holds_free_text(is_toleration: bool, value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("://") || text.contains('?'),
        Value::Array(items) => items.iter().any(|item| holds_free_text(is_toleration, item)),
        Value::Object(fields) if !is_toleration => fields.iter().any(|(name, value)| {
            FREE_TEXT.contains(&name.as_str()) || holds_free_text(false, value)
        }),
        _ => false,
    }
}

/// The value as state may hold it.
pub fn concealed(path: &FieldPath, value: &Value) -> Value {
    if may_be_secret(path, value) && !is_concealed(value) {
        checksum(value).into()
    } else {
        value.clone()
    }
}

/// What stands for a value of which state may hold nothing at all.
pub fn withheld() -> Value {
    PLACEHOLDER.into()
}

pub fn is_concealed(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(PLACEHOLDER))
}

/// Whether `stored` is this value in concealed form.
pub fn stands_for(stored: &Value, value: &Value) -> bool {
    is_concealed(stored) && (*stored == PLACEHOLDER || *stored == checksum(value))
}

/// Sixteen bits show an edit, and are too few to single out a guess at a weak secret.
fn checksum(value: &Value) -> String {
    let digest = Sha256::digest(value.to_string());
    digest.iter().take(2).fold(PLACEHOLDER.to_owned(), |text, byte| format!("{text}{byte:02x}"))
}
