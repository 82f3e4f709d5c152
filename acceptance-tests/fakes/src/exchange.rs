use std::collections::BTreeMap;

use serde_json::Value;

/// A request and its reply. A body is its JSON, or a string if it is not JSON, or null if it is empty.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: String,
    /// As it was sent, so still percent-encoded.
    pub path: String,
    /// Decoded, in the order in which it was sent.
    pub query: Vec<(String, String)>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub status: u16,
    pub reply: Value,
    /// Whether the reply came from a [`Fault`](crate::Fault), and not from the fake.
    pub injected: bool,
}

impl Exchange {
    /// Whether it has this method, and a path that ends with `path`. A `*` stands for any method or segment.
    pub fn is(&self, method: &str, path: &str) -> bool {
        let mut segments = self.path.rsplit('/');
        let mut wanted = path.rsplit('/').filter(|segment| !segment.is_empty());
        (method == "*" || method == self.method)
            && wanted.all(|wanted| segments.next().is_some_and(|it| wanted == "*" || wanted == it))
    }
}

pub(crate) fn body_value(bytes: &[u8]) -> Value {
    if bytes.is_empty() {
        return Value::Null;
    }
    serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}
