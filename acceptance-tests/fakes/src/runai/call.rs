//! A request as the handlers see it, the three shapes of an error, and strict decoding.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub struct Call {
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub token: Option<String>,
    pub body: Value,
}

impl Call {
    /// The first parameter of this name.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

#[derive(Debug)]
pub enum Answer {
    Json(u16, Value),
    Text(u16, String),
    Empty(u16),
}

pub type Outcome<T = Answer> = Result<T, Answer>;

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = |code| StatusCode::from_u16(code).unwrap();
        match self {
            Self::Json(code, body) => (status(code), Json(body)).into_response(),
            Self::Text(code, text) => (status(code), text).into_response(),
            Self::Empty(code) => status(code).into_response(),
        }
    }
}

pub fn error(code: u16, message: impl Into<String>) -> Answer {
    Answer::Json(code, json!({ "code": code, "message": message.into() }))
}

pub fn invalid(message: impl Into<String>) -> Answer {
    error(400, message)
}

pub fn not_found() -> Answer {
    let details = "requested resource does not exist";
    Answer::Json(
        404,
        json!({ "code": 404, "message": "failed to get the resource", "details": details }),
    )
}

/// Some handlers answer with a JSON string.
pub fn bare(code: u16, message: impl Into<String>) -> Answer {
    Answer::Json(code, message.into().into())
}

/// Refuses a field that is not in the space-separated list. Null is as good as absent.
pub fn only(object: &Value, fields: &str) -> Outcome<()> {
    if !object.is_object() && !object.is_null() {
        return Err(invalid(format!("json: cannot unmarshal {object} into a struct")));
    }
    let mut keys = object.as_object().into_iter().flat_map(|object| object.keys());
    match keys.find(|key| fields.split_whitespace().all(|field| field != *key)) {
        Some(key) => Err(invalid(format!("json: unknown field {key:?}"))),
        None => Ok(()),
    }
}

pub fn required<'a>(object: &'a Value, field: &str) -> Outcome<&'a str> {
    let value = object[field].as_str().filter(|text| !text.is_empty());
    value.ok_or_else(|| invalid(format!("required field '{field}' is zero value.")))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
