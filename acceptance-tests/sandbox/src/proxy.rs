//! A proxy in front of the API server that records, delays and intercepts requests.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Result, bail};
use axum::body::{Body, to_bytes};
use futures::{StreamExt, stream};
use gpufleet_random_faults::{FaultInjector, GATEWAY_PAGE, InjectedFault, RandomFaults};
use hyper::Response;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use serde_json::{Value, json};

use crate::tls::{Authority, Server};
use crate::{Api, Connection, random_faults};

/// A request as the proxy received it.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Without the `?`, and still percent-encoded.
    pub query: String,
    /// The bearer token, or empty.
    pub token: String,
    pub body: String,
}

impl Request {
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|parameter| matches!(parameter, "watch=true" | "watch=1"))
    }

    /// Whether it can change something, which a dry run cannot.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.query.contains("dryRun=")
    }

    /// The body, or null if that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}{}{}",
            self.method,
            self.path,
            if self.query.is_empty() { "" } else { "?" },
            self.query
        )
    }
}

/// What the proxy does with a request.
#[derive(Clone, Debug)]
pub enum Answer {
    Forward,
    ForwardAfter(Duration),
    /// Passes on the reply for this long, then closes the connection: a watch is cut.
    ForwardFor(Duration),
    /// Answers without asking the API server.
    Reply {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// Closes the connection without asking the API server.
    Drop,
    /// Lets the API server act, then closes the connection in place of its reply.
    ForwardThenDrop,
    /// Lets the API server act, then answers as a gateway that has timed out.
    ForwardThenTimeOut,
    /// Lets the API server act, and never answers.
    ForwardThenHang,
    /// Never answers.
    Hang,
}

impl Answer {
    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, &body.to_string()).header(CONTENT_TYPE.as_str(), "application/json")
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self::Reply { status, headers: Vec::new(), body: body.to_owned() }
    }

    /// A web page from something in front of the API server.
    pub fn gateway_page(status: u16) -> Self {
        Self::text(status, GATEWAY_PAGE).header(CONTENT_TYPE.as_str(), "text/html")
    }

    /// A refusal in the API server's own form, with a `reason` such as `Forbidden`.
    pub fn failure(code: u16, reason: &str, message: &str) -> Self {
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
        });
        Self::json(code, status)
    }

    /// Adds a header to a [`Reply`](Self::Reply).
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let Self::Reply { headers, .. } = &mut self else { panic!("only a reply has headers") };
        headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

type Interceptor = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

#[derive(Default)]
struct Shared {
    requests: Vec<Request>,
    latency: Duration,
    interceptor: Option<Interceptor>,
    injector: FaultInjector,
}

/// Passes on the client's token, so the client's own rights apply. Dropping it closes its port.
pub struct Proxy {
    connection: Connection,
    shared: Arc<Mutex<Shared>>,
    _server: Server,
}

impl Proxy {
    pub(crate) fn start(api: &Api, upstream: &Connection, authority: &Authority) -> Result<Self> {
        let shared = Arc::<Mutex<Shared>>::default();
        let server = Server::start(authority, {
            let (api, shared) = (api.clone(), shared.clone());
            move |request| handle(api.clone(), shared.clone(), request)
        })?;
        Ok(Self {
            connection: Connection { host: server.url.clone(), ..upstream.clone() },
            shared,
            _server: server,
        })
    }

    /// The administrator's connection through this proxy.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Short for [`Connection::provider_block`].
    pub fn provider_block(&self, settings: &str) -> String {
        self.connection.provider_block(settings)
    }

    /// The requests since the last call, in the order of their arrival.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().unwrap().requests)
    }

    /// Delays each request.
    pub fn set_latency(&self, latency: Duration) {
        self.shared.lock().unwrap().latency = latency;
    }

    /// Makes requests fail at random. It meets those that the closure of `intercept` forwards.
    pub fn set_random_faults(&self, faults: RandomFaults) {
        self.shared.lock().unwrap().injector.set(faults);
    }

    pub fn clear_random_faults(&self) {
        self.shared.lock().unwrap().injector.clear();
    }

    /// The random faults so far, in order.
    pub fn injected(&self) -> Vec<InjectedFault> {
        self.shared.lock().unwrap().injector.injected().to_vec()
    }

    /// Decides each later request, in place of any earlier closure. It may block, and may use the sandbox.
    pub fn intercept(&self, decide: impl Fn(&Request) -> Answer + Send + Sync + 'static) {
        self.shared.lock().unwrap().interceptor = Some(Arc::new(decide));
    }

    /// Gives `answer` to the next `times` requests that match, and forwards all others.
    pub fn intercept_times(
        &self,
        times: usize,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        answer: Answer,
    ) {
        let answers = Mutex::new(std::iter::repeat_n(answer, times));
        self.intercept(move |request| {
            matches(request)
                .then(|| answers.lock().unwrap().next())
                .flatten()
                .unwrap_or(Answer::Forward)
        });
    }

    pub fn stop_intercepting(&self) {
        self.shared.lock().unwrap().interceptor = None;
    }
}

async fn handle(
    api: Api,
    shared: Arc<Mutex<Shared>>,
    incoming: hyper::Request<Incoming>,
) -> Result<Response<Body>> {
    let (mut head, body) = incoming.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await?.to_vec();
    let authorization = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        token: authorization
            .and_then(|value| value.strip_prefix("Bearer "))
            .unwrap_or_default()
            .to_owned(),
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    let (latency, interceptor) = {
        let mut shared = shared.lock().unwrap();
        shared.requests.push(request.clone());
        (shared.latency, shared.interceptor.clone())
    };
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    let answer = match interceptor {
        Some(decide) => {
            let request = request.clone();
            tokio::task::spawn_blocking(move || decide(&request)).await?
        }
        None => Answer::Forward,
    };
    let answer = match answer {
        Answer::Forward => random_faults::answer(&mut shared.lock().unwrap().injector, &request),
        chosen => chosen,
    };

    head.headers.remove(HOST);
    let forward =
        async { Ok(api.forward(hyper::Request::from_parts(head, body)).await?.map(Body::new)) };
    carry_out(answer, forward).await
}

async fn carry_out(
    answer: Answer,
    forward: impl Future<Output = Result<Response<Body>>>,
) -> Result<Response<Body>> {
    match answer {
        Answer::Forward => forward.await,
        Answer::ForwardAfter(delay) => {
            tokio::time::sleep(delay).await;
            forward.await
        }
        Answer::ForwardFor(time) => Ok(forward.await?.map(|body| {
            let passed = body.into_data_stream().take_until(tokio::time::sleep(time));
            let cut = stream::iter([Err(axum::Error::new(io::Error::other("cut on request")))]);
            Body::from_stream(passed.chain(cut))
        })),
        Answer::Reply { status, headers, body } => {
            let response = Response::builder().status(status);
            Ok(headers
                .into_iter()
                .fold(response, |it, (name, value)| it.header(name, value))
                .body(body.into())?)
        }
        Answer::Drop => bail!("dropped on request"),
        Answer::ForwardThenDrop => {
            forward.await?;
            bail!("dropped on request")
        }
        Answer::ForwardThenTimeOut => {
            forward.await?;
            Ok(Response::builder().status(504).body(GATEWAY_PAGE.into())?)
        }
        Answer::ForwardThenHang => {
            forward.await?;
            std::future::pending().await
        }
        Answer::Hang => std::future::pending().await,
    }
}
