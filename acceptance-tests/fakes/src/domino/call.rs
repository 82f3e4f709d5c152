//! Requests and replies as the handlers see them.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use crate::uuid;

pub struct Call {
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Value,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find_map(|(key, value)| (key == name).then_some(value.as_str()))
    }

    /// Refuses a body that lacks one of these space-separated JSON pointers.
    pub fn require(&self, pointers: &str) -> Outcome<()> {
        let is_missing = |pointer: &&str| self.body.pointer(pointer).is_none_or(Value::is_null);
        match pointers.split_whitespace().find(is_missing) {
            Some(pointer) => Err(self.refuse(400, format!("{pointer}: error.path.missing"))),
            None => Ok(()),
        }
    }

    /// A refusal in the form that this route's document declares.
    pub fn refuse(&self, status: u16, message: impl Into<String>) -> Reply {
        if self.path.starts_with("/v4/") {
            return Reply { status, body: json!({ "message": message.into() }) };
        }
        if self.path.contains("/modelServing/") {
            return refuse(status, message);
        }
        Reply { status, body: json!({ "error": message.into() }) }
    }
}

/// A null body is sent as nothing, and a string as a web page.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

pub type Outcome<T = Reply> = Result<T, Reply>;

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap();
        match self.body {
            Value::Null => status.into_response(),
            Value::String(page) => (status, Html(page)).into_response(),
            body => (status, Json(body)).into_response(),
        }
    }
}

pub fn ok(body: Value) -> Outcome {
    Ok(Reply { status: 200, body })
}

pub fn refuse(status: u16, message: impl Into<String>) -> Reply {
    Reply { status, body: json!({ "errors": [message.into()], "requestId": uuid() }) }
}

pub fn no_route() -> Outcome {
    Err(Reply { status: 404, body: "<html><body>Page not found</body></html>".into() })
}

pub fn envelope(key: &str, value: Value) -> Value {
    json!({ key: value, "metadata": { "requestId": uuid(), "notices": [] } })
}

pub fn new_id() -> String {
    format!("{:024x}", fastrand::u128(..1 << 96))
}

/// The defaults, with each top-level field of `given` in place of its own.
pub fn over(mut defaults: Value, given: &Value) -> Value {
    for (name, value) in given.as_object().into_iter().flatten() {
        defaults[name] = value.clone();
    }
    defaults
}
