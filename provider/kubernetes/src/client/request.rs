//! Sending one request: credentials, deadline, size limit and retries.

use std::sync::atomic::Ordering;
use std::time::Duration;

use gpufleet_plugin::Problem;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT, WARNING};
use http::{HeaderMap, Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::Api;
use super::error::{ApiError, Cause};
use super::retry::{Retries, asked_pause};
use crate::client::connection::Login;

/// The API server gives up on a request after a minute.
const DEADLINE: Duration = Duration::from_secs(70);
const LARGEST_REPLY: usize = 256 << 20;

/// Enough for a passing fault on the way to a pod, and little for a pod that is down.
const RELAY_RETRY_WINDOW: Duration = Duration::from_secs(3);

/// A request that is safe to repeat, as all of ours are.
pub struct Request {
    method: Method,
    path: String,
    /// Completes "could not …".
    action: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Reply {
    /// Whether a relayed request may have failed on the way, before it reached its pod.
    fn may_be_from_the_way(&self) -> bool {
        let is_the_api_servers =
            matches!(Cause::of_reply(self.status, &self.body), Cause::Refused(_));
        matches!(self.status.as_u16(), 429 | 502..=504)
            || (self.status.is_server_error() && is_the_api_servers)
    }
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>, action: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            action: action.into(),
            accept: "application/json",
            body: None,
        }
    }

    pub fn body(self, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some((content_type, body.into())), ..self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Sends it once, and returns as soon as the headers are in.
    pub(super) async fn open(&self, login: &Login) -> Result<Response<Body>, Cause> {
        let mut builder = http::Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header(ACCEPT, self.accept)
            .header(USER_AGENT, concat!("terraform-provider-gpufleet/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = &self.body {
            builder = builder.header(CONTENT_TYPE, *content_type);
        }
        let body = self.body.as_ref().map_or_else(Body::empty, |(_, bytes)| bytes.clone().into());
        let request =
            builder.body(body).map_err(|error| Cause::Interrupted(Problem::bug(error)))?;
        login.client.send(request).await.map_err(|error| transport_failure(&error))
    }

    async fn exchange(&self, login: &Login) -> Result<Reply, Cause> {
        let exchange = async {
            let (head, body) = self.open(login).await?.into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await;
            let body = body.map_err(|error| Cause::Broken(error.to_string()))?.to_bytes().into();
            Ok(Reply { status: head.status, headers: head.headers, body })
        };
        let started = Instant::now();
        let outcome = timeout(DEADLINE, exchange)
            .await
            .unwrap_or_else(|_| Err(Cause::Broken("timed out".to_owned())));
        let status = outcome.as_ref().ok().map(|reply| reply.status.as_u16());
        // Without the query, which for a proxied request is the user's text.
        let path = self.path.split('?').next();
        let failure = outcome.as_ref().err().map(Cause::describe);
        tracing::debug!(method = %self.method, path, status, failure, elapsed = ?started.elapsed(), "kubernetes request");
        outcome
    }
}

impl Api<'_> {
    /// Sends a request and reads its JSON answer, which `is_genuine` must recognise as the API's.
    pub async fn call<T: DeserializeOwned>(
        self,
        request: &Request,
        is_genuine: impl Fn(&T) -> bool,
    ) -> Result<T, ApiError> {
        Box::pin(self.send(request, |reply| {
            if !reply.status.is_success() {
                return Err(Cause::of_reply(reply.status, &reply.body).met_at(&request.path));
            }
            serde_json::from_slice(&reply.body)
                .ok()
                .filter(&is_genuine)
                .ok_or(Cause::Foreign(reply.status))
        }))
        .await
    }

    /// Sends a request for the API server to pass on to a pod or a service. Any answer that lasts is returned
    /// as it is, except a refusal of our own credentials.
    pub async fn relay(self, request: &Request) -> Result<Reply, ApiError> {
        let read = |reply: Reply| match Cause::of_reply(reply.status, &reply.body) {
            refusal @ Cause::Refused(_) if matches!(reply.status.as_u16(), 401 | 403) => {
                Err(refusal)
            }
            _ => Ok(reply),
        };
        let mut retries = Retries::default();
        loop {
            let reply = Box::pin(self.send(request, read)).await?;
            let window =
                if reply.may_be_from_the_way() { RELAY_RETRY_WINDOW } else { Duration::ZERO };
            match retries.pause(Instant::now(), window, asked_pause(&reply.headers)) {
                Some(pause) if self.cx.sleep(pause).await.is_ok() => {}
                _ => return Ok(reply),
            }
        }
    }

    /// Callers box this future, or it would be multiplied into every one above it.
    async fn send<T>(
        self,
        request: &Request,
        read: impl Fn(Reply) -> Result<T, Cause>,
    ) -> Result<T, ApiError> {
        let (connection, has_answered) = (&self.cluster.connection, &self.cluster.has_answered);
        let (mut retries, mut renewed, mut after_doubt) = (Retries::default(), false, false);
        let cause = loop {
            let login = match self.cx.interruptible(connection.login()).await {
                Ok(Ok(login)) => login,
                Ok(Err(reason)) => break Cause::Credentials(reason),
                Err(problem) => break Cause::Interrupted(problem),
            };
            let reply = request.exchange(&login).await;
            has_answered.fetch_or(reply.is_ok(), Ordering::Relaxed);
            let asked = reply.as_ref().ok().and_then(|reply| asked_pause(&reply.headers));
            if let Some(reply) = reply.as_ref().ok().filter(|_| request.method == Method::PATCH) {
                self.pass_on_warnings(&reply.headers);
            }
            let cause = match reply.and_then(&read) {
                Ok(value) => return Ok(value),
                Err(cause) => cause.without(login.token.as_ref()),
            };

            let was_renewed = std::mem::replace(&mut renewed, cause.code() == Some(401));
            if renewed && !was_renewed && connection.reject(&login).await {
                continue;
            }
            let window = cause.retry_window(has_answered.load(Ordering::Relaxed));
            let Some(pause) = retries.pause(Instant::now(), window, asked) else { break cause };
            after_doubt |= cause.leaves_doubt();
            if let Err(problem) = self.cx.sleep(pause).await {
                let last_try = format!("Could not {}. {}", request.action, cause.describe());
                break Cause::Interrupted(problem.note(last_try));
            }
        };
        let (action, server) = (request.action.clone(), connection.description.clone());
        Err(ApiError { action, server, cause: Box::new(cause), after_doubt })
    }

    fn pass_on_warnings(self, headers: &HeaderMap) {
        for header in headers.get_all(WARNING) {
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.trim_start_matches("299 - ");
            let text = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
            self.cx.warn(Problem::new("Warning from the API server", text));
        }
    }
}

fn transport_failure(error: &kube::Error) -> Cause {
    let chain: Vec<_> =
        std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
            .collect();
    let reason = chain.last().map(ToString::to_string).unwrap_or_default();
    let mut client_errors =
        chain.iter().filter_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>());
    if client_errors.any(hyper_util::client::legacy::Error::is_connect) {
        Cause::Unreachable(reason)
    } else {
        Cause::Broken(reason)
    }
}
