//! A fake of the NVIDIA Run:ai control plane, with the clusters that report to it.
//!
//! It decodes strictly, injects the server's defaults, returns quota entries in any order, and settles a phase
//! only a few requests after the change. It schedules nothing.

mod access_rules;
mod call;
mod clusters;
mod inferences;
mod listing;
mod node_pools;
mod org_units;
mod quota;
mod reports;
mod routes;
mod tenant;
mod workloads;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, Uri, header};
use serde_json::Value;

pub use reports::FAILING_IMAGE;
pub use tenant::{Generation, Settings, Table, Tenant};

use self::call::{Answer, Call, Outcome};
use crate::Server;
use crate::exchange::body_value;

pub const CLIENT_ID: &str = "terraform";
pub const CLIENT_SECRET: &str = "fake-runai-client-secret";

pub struct FakeRunai {
    server: Server,
    tenant: Arc<Mutex<Tenant>>,
}

impl FakeRunai {
    pub fn start(generation: Generation) -> Self {
        let tenant = Arc::new(Mutex::new(Tenant::new(generation)));
        let server = Server::start(Router::new().fallback(handle).with_state(Arc::clone(&tenant)));
        Self { server, tenant }
    }

    /// The variables that point the provider at this fake.
    pub fn environment(&self) -> [(&'static str, &str); 3] {
        [
            ("RUNAI_BASE_URL", self.url()),
            ("RUNAI_CLIENT_ID", CLIENT_ID),
            ("RUNAI_CLIENT_SECRET", CLIENT_SECRET),
        ]
    }

    /// What the fake stores, to look at or to change behind the API's back. The fake serves nothing while the guard lives.
    pub fn tenant(&self) -> MutexGuard<'_, Tenant> {
        self.tenant.lock().unwrap()
    }

    /// Does what another user of the API would, under `/api/v1`, and returns the reply. The exchange is not logged.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let call = Call {
            method: method.to_owned(),
            path: format!("/api/v1/{path}"),
            query: Vec::new(),
            token: None,
            body,
        };
        let outcome = self.tenant().route(&call);
        match outcome {
            Ok(Answer::Json(_, reply)) => reply,
            Ok(_) => Value::Null,
            Err(refusal) => panic!("{method} {path} was refused: {refusal:?}"),
        }
    }
}

impl Deref for FakeRunai {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

async fn handle(
    State(tenant): State<Arc<Mutex<Tenant>>>,
    Query(query): Query<Vec<(String, String)>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Outcome {
    let authorization = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
    let token = authorization.and_then(|it| it.strip_prefix("Bearer ")).map(str::to_owned);
    let call = Call {
        method: method.to_string(),
        path: uri.path().to_owned(),
        query,
        token,
        body: body_value(&body),
    };
    tenant.lock().unwrap().serve(&call)
}
