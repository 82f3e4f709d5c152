use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use crate::Exchange;

/// Something that goes wrong with the next request that [matches](Exchange::is).
///
/// ```text
/// server.inject(Fault::reply("GET", "/projects/*", 503, json!("down")).times(2));
/// server.inject(Fault::lose_reply("POST", "/projects"));
/// ```
#[derive(Clone, Debug)]
pub struct Fault {
    method: String,
    path: String,
    pub(crate) effect: Effect,
    pub(crate) times: usize,
    /// The method and the path of a request that must have come first.
    after: Option<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    Reply {
        status: StatusCode,
        headers: HeaderMap,
        body: Value,
    },
    LoseRequest,
    LoseReply,
    /// The fake carries the request out, and a gateway answers 504.
    TimeOut,
    Stall(Duration),
}

impl Fault {
    /// Answers in the fake's place. A string is sent as plain text, and anything else as JSON.
    pub fn reply(method: &str, path: &str, status: u16, body: Value) -> Self {
        let status = StatusCode::from_u16(status).unwrap();
        Self::new(method, path, Effect::Reply { status, headers: HeaderMap::new(), body })
    }

    /// Answers reads with 503 for longer than any one request is tried.
    pub fn outage(path: &str) -> Self {
        Self::reply("GET", path, 503, "down".into()).header("retry-after", "0").times(20)
    }

    /// Lets the fake carry the request out, and then breaks the connection.
    pub fn lose_reply(method: &str, path: &str) -> Self {
        Self::new(method, path, Effect::LoseReply)
    }

    fn new(method: &str, path: &str, effect: Effect) -> Self {
        Self { method: method.to_owned(), path: path.to_owned(), effect, times: 1, after: None }
    }

    /// Adds a header to a [`reply`](Self::reply). `retry-after: 0` spares a test the backoff.
    #[must_use]
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        let Effect::Reply { headers, .. } = &mut self.effect else {
            panic!("only a reply has headers")
        };
        headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    #[must_use]
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Lasts until [`Server::clear_faults`](crate::Server::clear_faults).
    #[must_use]
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Holds back until the server has had such a request.
    #[must_use]
    pub fn after(self, method: &str, path: &str) -> Self {
        Self { after: Some((method.to_owned(), path.to_owned())), ..self }
    }

    pub(crate) fn applies_to(&self, request: &Exchange, earlier: &[Exchange]) -> bool {
        let has_come =
            |(method, path): &(String, String)| earlier.iter().any(|it| it.is(method, path));
        self.times > 0 && request.is(&self.method, &self.path) && self.after.iter().all(has_come)
    }
}

pub(crate) fn injected_reply(status: StatusCode, headers: HeaderMap, body: Value) -> Response {
    match body {
        Value::String(text) => (status, headers, text).into_response(),
        json => (status, [(header::CONTENT_TYPE, "application/json")], headers, json.to_string())
            .into_response(),
    }
}

/// A body that fails makes the server close the connection.
pub(crate) fn broken_connection() -> Response {
    let failure = futures::stream::iter([Err::<Bytes, _>(io::Error::other("injected"))]);
    Body::from_stream(failure).into_response()
}
