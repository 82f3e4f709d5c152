//! One request, from its parts to its decoded reply.

use gpufleet_plugin::{Context, Problem, Result, Secret};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::error::{Error, Kind, Refusal, causes};
use super::redact::{redact, tidy, without_values};
use super::{Client, retry};

const MIB: usize = 1024 * 1024;
pub(super) const LARGEST_REPLY: usize = if cfg!(test) { MIB } else { 64 * MIB };

/// The reply of a request whose body does not matter. It may be empty.
pub type Ignored = serde::de::IgnoredAny;

/// A request that has not been sent. Whatever is wrong with its parts is reported when it is.
#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    url: Result<Url>,
    body: Result<Option<Body>>,
    is_repeatable: bool,
    secrets: Vec<String>,
}

#[derive(Clone)]
struct Body {
    content_type: &'static str,
    bytes: Vec<u8>,
}

impl<'a> Request<'a> {
    pub(super) fn new(client: &'a Client, method: Method, url: Result<Url>) -> Self {
        let is_repeatable = method.is_idempotent();
        Self { client, method, url, body: Ok(None), is_repeatable, secrets: Vec::new() }
    }

    /// Adds a query parameter, escaped. It is shown in diagnostics, so it must not be a secret.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        if let Ok(url) = &mut self.url {
            url.query_pairs_mut().append_pair(name, &value.to_string());
        }
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).map_err(Problem::bug);
        Self {
            body: body.map(|bytes| Some(Body { content_type: "application/json", bytes })),
            ..self
        }
    }

    /// Says whether sending it twice is the same as sending it once. GET, PUT and DELETE are taken to be.
    pub fn repeatable(self, is_repeatable: bool) -> Self {
        Self { is_repeatable, ..self }
    }

    /// Names a secret in the body, as it is sent, so that a refusal which quotes it does not show it.
    pub fn hiding(mut self, secret: &str) -> Self {
        self.secrets.push(secret.to_owned());
        self
    }

    /// Sends it, again where that is safe, and decodes the reply. An empty body decodes as `null`.
    pub async fn send<T: DeserializeOwned>(&self, cx: &Context) -> Result<T, Error> {
        let url = self.url.as_ref().map_err(Problem::clone)?;
        let body = self.send_until_answered(url, cx).await?;
        let body = if body.trim_ascii().is_empty() { b"null" } else { body.as_slice() };
        serde_json::from_slice(body).map_err(|error| {
            let reason = without_values(&error);
            self.failure(
                Kind::Unreadable,
                url,
                &format!("got a reply that is not the API's: {reason}."),
            )
        })
    }

    /// As [`send`](Self::send), with `None` when the vendor says that the object does not exist.
    pub async fn find<T: DeserializeOwned>(&self, cx: &Context) -> Result<Option<T>, Error> {
        match self.send(cx).await {
            Err(error) if error.is_gone() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn send_until_answered(&self, url: &Url, cx: &Context) -> Result<Vec<u8>, Error> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.send_authenticated(url, cx).await {
                Ok(body) if attempts > 1 => return Ok(cx.done_waiting(body)),
                Ok(body) => return Ok(body),
                Err(error) => error,
            };
            let Some(pause) = retry::pause(&error, attempts, self.is_repeatable) else {
                return Err(error);
            };
            cx.waiting_for(self.client.vendor.name, &Problem::from(error).to_string());
            cx.sleep(pause).await?;
        }
    }

    async fn send_authenticated(&self, url: &Url, cx: &Context) -> Result<Vec<u8>, Error> {
        let Some(credentials) = &self.client.credentials else {
            return self.send_once(url, None).await;
        };
        let token = credentials.current(None, cx).await?;
        cx.hide(token.expose());
        match self.send_once(url, Some(&token)).await {
            Err(error) if error.status() == Some(401) && credentials.is_renewable() => {
                let renewed = credentials.current(Some(&token), cx).await?;
                cx.hide(renewed.expose());
                self.send_once(url, Some(&renewed)).await
            }
            outcome => outcome,
        }
    }

    async fn send_once(&self, url: &Url, token: Option<&Secret>) -> Result<Vec<u8>, Error> {
        let mut request = self.client.http.request(self.method.clone(), url.clone());
        request = request.header(ACCEPT, "application/json").headers(self.client.headers.clone());
        if let Some((credentials, token)) = self.client.credentials.as_ref().zip(token) {
            request = request.header(credentials.header, credentials.header_value(token)?);
        }
        if let Some(Body { content_type, bytes }) = self.body.clone()? {
            request = request.header(CONTENT_TYPE, content_type).body(bytes);
        }

        let mut response = request.send().await.map_err(|error| self.broken(url, error))?;
        let status = response.status();
        tracing::debug!(method = %self.method, %url, status = status.as_u16(), "request answered");
        let body = self.read(url, &mut response).await?;
        if status.is_success() {
            return Ok(body);
        }
        Err(self.refused(url, status, response.headers(), &body, token))
    }

    async fn read(&self, url: &Url, response: &mut Response) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(url, error))? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_REPLY {
                let what = format!("got a reply of more than {} MiB.", LARGEST_REPLY / MIB);
                return Err(self.failure(Kind::Unreadable, url, &what));
            }
        }
        Ok(body)
    }

    fn broken(&self, url: &Url, error: reqwest::Error) -> Error {
        let (is_connect, reason) = (error.is_connect(), causes(error));
        tracing::debug!(method = %self.method, %url, reason, "request failed");
        if !is_connect {
            return self.failure(Kind::Lost, url, &format!("got no whole reply: {reason}."));
        }
        let what = format!("could not connect: {reason}.");
        if reason.contains("certificate") {
            let advice =
                "If the service has a private CA, set `ca_certificate` in the provider block.";
            return self.failure(Kind::Unsent, url, &what).note(advice);
        }
        self.failure(Kind::Unreachable, url, &what)
    }

    fn refused(
        &self,
        url: &Url,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        token: Option<&Secret>,
    ) -> Error {
        let vendor = self.client.vendor;
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let refusal = Refusal {
            status: status.as_u16(),
            path: url.path().to_owned(),
            text: String::from_utf8_lossy(body).into_owned(),
            json: serde_json::from_slice(body).unwrap_or_default(),
        };
        let mut secrets = self.secrets.clone();
        secrets.extend(token.map(|token| token.expose().to_owned()));
        let words = (vendor.message)(&refusal).unwrap_or_else(|| plain_words(&refusal.text));
        let message = tidy(&redact(&words, &secrets));

        let mut paragraphs = vec![format!("was answered with {status}.")];
        paragraphs.extend((!message.is_empty()).then(|| message.clone()));
        paragraphs.extend(
            header(LOCATION.as_str()).filter(|_| status.is_redirection()).map(redirect_advice),
        );
        paragraphs.extend((vendor.advice)(&refusal));
        let request_id = headers.keys().find(|name| name.as_str().ends_with("request-id"));
        paragraphs.extend(
            request_id.and_then(|name| Some(format!("{name}: {}", header(name.as_str())?))),
        );

        let kind = Kind::Refused {
            status,
            message,
            is_gone: status == StatusCode::NOT_FOUND && (vendor.is_gone)(&refusal),
            retry_after: header(RETRY_AFTER.as_str())
                .and_then(|header| retry::retry_after(header, jiff::Timestamp::now())),
        };
        self.failure(kind, url, &paragraphs.join("\n\n"))
    }

    /// `what` completes a sentence that starts with the request.
    fn failure(&self, kind: Kind, url: &Url, what: &str) -> Error {
        let vendor = self.client.vendor.name;
        let summary = match &kind {
            Kind::Unsent | Kind::Unreachable => format!("Cannot reach {vendor}"),
            Kind::Lost => format!("No reply from {vendor}"),
            Kind::Unreadable => format!("Unexpected reply from {vendor}"),
            Kind::Refused { status, .. } if status.is_server_error() => format!("{vendor} failed"),
            Kind::Refused { .. } => format!("{vendor} refused the request"),
        };
        Error::new(kind, Problem::new(summary, format!("{} {url} {what}", self.method)))
    }
}

fn plain_words(body: &str) -> String {
    if body.trim_start().starts_with('<') {
        return "The reply is a web page, so it may come from a gateway and not from the API."
            .to_owned();
    }
    body.to_owned()
}

fn redirect_advice(location: &str) -> String {
    // A sign-in page's query can hold a ticket.
    let target = location.split(['?', '#']).next().unwrap_or_default();
    format!(
        "It redirects to {target}. Redirects are not followed, so that credentials reach only the \
         configured host. Check the address in the provider block."
    )
}
