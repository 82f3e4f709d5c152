//! One request, from its parts to its decoded reply.

use gpufleet_plugin::{Context, Problem, Result, Secret};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::error::{Error, Kind, causes};
use super::redact::without_values;
use super::refusal::{WEB_PAGE, is_web_page};
use super::{Client, retry};

const JSON: &str = "application/json";
const MIB: usize = 1024 * 1024;
pub(super) const LARGEST_REPLY: usize = if cfg!(test) { MIB } else { 64 * MIB };

/// The reply of a request whose body does not matter. It may be empty.
pub type Ignored = serde::de::IgnoredAny;

/// A request that has not been sent. An invalid path or body is reported on sending.
#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    url: Result<Url>,
    body: Result<Option<Vec<u8>>>,
    is_repeatable: bool,
    expected: Option<(u16, &'static str)>,
    secrets: Vec<String>,
}

impl<'a> Request<'a> {
    pub(super) fn new(client: &'a Client, method: Method, url: Result<Url>) -> Self {
        let is_repeatable = method.is_idempotent();
        Self {
            client,
            method,
            url,
            body: Ok(None),
            is_repeatable,
            expected: None,
            secrets: Vec::new(),
        }
    }

    /// Adds a query parameter, escaped. It is shown in diagnostics, so it must not be a secret.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        if let Ok(url) = &mut self.url {
            url.query_pairs_mut().append_pair(name, &value.to_string());
        }
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).map(Some).map_err(Problem::bug), ..self }
    }

    /// Says whether sending the request twice is the same as sending it once. GET, PUT and DELETE are taken to be.
    pub fn repeatable(self, is_repeatable: bool) -> Self {
        Self { is_repeatable, ..self }
    }

    /// Names a refusal that is an answer and no passing failure, whatever its status, so that it is not retried.
    pub fn expecting(self, status: u16, fragment: &'static str) -> Self {
        Self { expected: Some((status, fragment)), ..self }
    }

    /// Names a secret in the body, as it is sent, so that a refusal which quotes it does not show it.
    pub fn hiding(mut self, secret: &str) -> Self {
        self.secrets.push(secret.to_owned());
        self
    }

    /// Sends the request, again where that is safe, and decodes the reply. A write's empty reply decodes as `null`.
    pub async fn send<T: DeserializeOwned>(&self, cx: &Context) -> Result<T, Error> {
        let url = self.url.as_ref().map_err(Problem::clone)?;
        let body = self.send_until_answered(url, cx).await?;
        // No API answers a read with nothing, and `null` could pass for an empty list.
        let is_null = body.trim_ascii().is_empty() && self.method != Method::GET;
        serde_json::from_slice(if is_null { b"null" } else { &body }).map_err(|error| {
            let what = format!("got a reply that is not the API's: {}.", without_values(&error));
            let error = self.failure(Kind::Unreadable, url, &what);
            if is_web_page(&body) { error.note(WEB_PAGE) } else { error }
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
            let is_expected = self.expected.is_some_and(|(status, words)| error.is(status, words));
            let pause = retry::pause(&error, attempts, self.is_repeatable);
            let Some(pause) = pause.filter(|_| !is_expected) else {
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
        request = request.header(ACCEPT, JSON).headers(self.client.headers.clone());
        if let Some((credentials, token)) = self.client.credentials.as_ref().zip(token) {
            request = request.header(credentials.header, credentials.header_value(token)?);
        }
        if let Some(bytes) = self.body.clone()? {
            request = request.header(CONTENT_TYPE, JSON).body(bytes);
        }

        let mut response = request.send().await.map_err(|error| self.broken(url, error))?;
        let status = response.status();
        tracing::debug!(method = %self.method, %url, status = status.as_u16(), "request answered");
        let body = self.read(url, &mut response).await?;
        if status.is_success() {
            return Ok(body);
        }
        let mut secrets = self.secrets.clone();
        secrets.extend(token.map(|token| token.expose().to_owned()));
        let (kind, what) =
            self.client.vendor.explain(url.path(), status, response.headers(), &body, &secrets);
        Err(self.failure(kind, url, &what))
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
