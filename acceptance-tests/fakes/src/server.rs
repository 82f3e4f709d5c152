use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use gpufleet_random_faults::{FaultInjector, GATEWAY_PAGE, InjectedFault, RandomFaults};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::exchange::body_value;
use crate::fault::{Effect, broken_connection, injected_reply};
use crate::{Exchange, Fault, random_faults};

/// Serves a router on a free loopback port, on a thread of its own, until it is dropped.
pub struct Server {
    url: String,
    shared: Arc<Mutex<Shared>>,
    _stop_on_drop: oneshot::Sender<()>,
}

#[derive(Default)]
struct Shared {
    log: Vec<Exchange>,
    faults: Vec<Fault>,
    injector: FaultInjector,
}

impl Server {
    pub fn start(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::<Mutex<Shared>>::default();
        let router = router.layer(from_fn_with_state(Arc::clone(&shared), observe));
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::select! {
                    outcome = axum::serve(listener, router).tcp_nodelay(true) => outcome.unwrap(),
                    _ = stopped => {}
                }
            });
        });
        Self { url, shared, _stop_on_drop: stop }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every exchange so far, in the order of the replies.
    pub fn log(&self) -> Vec<Exchange> {
        self.shared.lock().unwrap().log.clone()
    }

    /// The exchanges that [match](Exchange::is).
    pub fn requests(&self, method: &str, path: &str) -> Vec<Exchange> {
        self.log().into_iter().filter(|exchange| exchange.is(method, path)).collect()
    }

    /// The exchanges that happen while `action` runs.
    pub fn during<T>(&self, action: impl FnOnce() -> T) -> Vec<Exchange> {
        let before = self.log().len();
        action();
        self.log().split_off(before)
    }

    pub fn inject(&self, fault: Fault) {
        self.shared.lock().unwrap().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.shared.lock().unwrap().faults.clear();
    }

    /// Makes requests fail at random. An injected fault comes first.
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

    /// Proves that the injected faults did happen, so that a mistyped path cannot pass a test.
    #[track_caller]
    pub fn assert_faults_happened(&self) {
        let faults = self.shared.lock().unwrap().faults.clone();
        let unspent: Vec<_> = faults.iter().filter(|fault| fault.times > 0).collect();
        assert!(unspent.is_empty(), "no request ran into {unspent:#?}");
    }
}

impl Shared {
    fn take_effect(&mut self, request: &Exchange) -> Option<Effect> {
        let Some(fault) = self.faults.iter_mut().find(|fault| fault.applies_to(request, &self.log))
        else {
            return random_faults::effect(&mut self.injector, request);
        };
        fault.times -= 1;
        Some(fault.effect.clone())
    }
}

async fn observe(
    State(shared): State<Arc<Mutex<Shared>>>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let headers = head.headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let mut exchange = Exchange {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: Query::try_from_uri(&head.uri).map(|Query(pairs)| pairs).unwrap_or_default(),
        headers: headers.collect(),
        body: body_value(&body),
        status: 0,
        reply: Value::Null,
        injected: true,
    };

    let effect = shared.lock().unwrap().take_effect(&exchange);
    if let Some(Effect::Stall(delay)) = effect {
        tokio::time::sleep(delay).await;
    }
    let response = match effect.clone() {
        Some(Effect::Reply { status, headers, body }) => injected_reply(status, headers, body),
        Some(Effect::LoseRequest) => Response::default(),
        Some(Effect::LoseReply | Effect::TimeOut | Effect::Stall(_)) | None => {
            exchange.injected = false;
            next.run(Request::from_parts(head, body.into())).await
        }
    };

    let (head, reply) = response.into_parts();
    let reply = to_bytes(reply, usize::MAX).await.unwrap_or_default();
    (exchange.status, exchange.reply) = (head.status.as_u16(), body_value(&reply));
    shared.lock().unwrap().log.push(exchange);
    match effect {
        Some(Effect::LoseRequest | Effect::LoseReply) => broken_connection(),
        Some(Effect::TimeOut) => (StatusCode::GATEWAY_TIMEOUT, Html(GATEWAY_PAGE)).into_response(),
        _ => Response::from_parts(head, Body::from(reply)),
    }
}
