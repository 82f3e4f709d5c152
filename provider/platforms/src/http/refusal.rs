//! Reading a reply that is not a success.

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};

use super::error::Kind;
use super::redact::{redact, sanitize};
use super::retry;

pub(super) const WEB_PAGE: &str =
    "The reply is a web page, so it may come from a gateway or a sign-in, and not from the API.";

/// How to read one vendor's refusals.
pub struct Vendor {
    /// As diagnostics name it, such as `Run:ai`.
    pub name: &'static str,
    /// The vendor's own words in an error body. With `None`, the body is shown as text.
    pub message: fn(&Refusal) -> Option<String>,
    /// Whether a 404 says that the object is gone, and is not about a route, a tenant or a gateway.
    pub is_gone: fn(&Refusal) -> bool,
    /// What to do about a refusal, such as which setting to check after a 401.
    pub advice: fn(&Refusal) -> Option<String>,
}

/// A reply that is not a success, as a [`Vendor`] gets to read it.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    /// The path of the request.
    pub path: String,
    pub text: String,
    /// The body, or null if it is not JSON.
    pub json: serde_json::Value,
}

impl Refusal {
    /// The first of these JSON pointers that holds a string.
    pub fn string_at(&self, pointers: &[&str]) -> Option<String> {
        pointers.iter().find_map(|pointer| Some(self.json.pointer(pointer)?.as_str()?.to_owned()))
    }
}

impl Vendor {
    /// What kind of failure a refusal is, and the end of a sentence that starts with its request.
    pub(super) fn explain(
        &self,
        path: &str,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[String],
    ) -> (Kind, String) {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let refusal = Refusal {
            status: status.as_u16(),
            path: path.to_owned(),
            text: String::from_utf8_lossy(body).into_owned(),
            json: serde_json::from_slice(body).unwrap_or_default(),
        };
        let plain_words = if is_web_page(body) { WEB_PAGE } else { &refusal.text };
        let words = (self.message)(&refusal);
        let message = sanitize(&redact(words.as_deref().unwrap_or(plain_words), secrets));

        let mut paragraphs = vec![format!("was answered with {status}.")];
        paragraphs.extend((!message.is_empty()).then(|| message.clone()));
        paragraphs.extend(
            header(LOCATION.as_str()).filter(|_| status.is_redirection()).map(redirect_advice),
        );
        paragraphs.extend((self.advice)(&refusal));
        let request_id = headers.keys().find(|name| name.as_str().ends_with("request-id"));
        paragraphs.extend(
            request_id.and_then(|name| Some(format!("{name}: {}", header(name.as_str())?))),
        );

        let kind = Kind::Refused {
            status,
            message,
            is_gone: status == StatusCode::NOT_FOUND && (self.is_gone)(&refusal),
            retry_after: header(RETRY_AFTER.as_str())
                .and_then(|header| retry::retry_after(header, jiff::Timestamp::now())),
        };
        (kind, paragraphs.join("\n\n"))
    }
}

pub(super) fn is_web_page(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"<")
}

fn redirect_advice(location: &str) -> String {
    // A sign-in page's query can hold a ticket.
    let target = location.split(['?', '#']).next().unwrap_or_default();
    format!(
        "It redirects to {target}. Redirects are not followed, so that credentials reach only the \
         configured host. Check the address in the provider block."
    )
}
