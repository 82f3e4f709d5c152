//! A fake of Domino Data Lab 6.3: its public API, and the few internal routes that have no public twin.
//!
//! It builds and runs nothing. A version moves one phase on with each read of its Model API.

mod behaviour;
mod call;
mod deployment;
mod models;
mod projects;
mod settings;
mod tiers;
mod versions;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, Uri};
use serde_json::Value;

pub use behaviour::{Behaviour, Revival};
pub use deployment::{
    ADMIN, ALICE, BOB, Deployment, GPU_ENVIRONMENT, PROJECT, SMTP_PASSWORD, STANDARD_ENVIRONMENT,
};
pub use versions::{BREAKS_THE_BUILD, CRASHES_ON_START, Size};

use self::call::{Call, Outcome, refuse};
use crate::Server;
use crate::exchange::body_value;

pub const TOKEN: &str = "fake-domino-token";
pub const API_KEY: &str = "fake-domino-api-key";

pub struct FakeDomino {
    server: Server,
    deployment: Arc<Mutex<Deployment>>,
}

impl FakeDomino {
    pub fn start(behaviour: Behaviour) -> Self {
        let deployment = Arc::new(Mutex::new(Deployment::new(behaviour)));
        let server =
            Server::start(Router::new().fallback(handle).with_state(Arc::clone(&deployment)));
        Self { server, deployment }
    }

    /// The variables that point the provider at this fake.
    pub fn environment(&self) -> [(&'static str, &str); 2] {
        [("DOMINO_API_HOST", self.url()), ("DOMINO_API_TOKEN", TOKEN)]
    }

    /// What the fake stores, to look at or to change behind the API's back. The fake serves nothing while the guard lives.
    pub fn deployment(&self) -> MutexGuard<'_, Deployment> {
        self.deployment.lock().unwrap()
    }

    /// Does what another user of the API would, and returns the reply. The exchange is not logged.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let call =
            Call { method: method.to_owned(), path: path.to_owned(), query: Vec::new(), body };
        let outcome = self.deployment().route(&call);
        match outcome {
            Ok(reply) => reply.body,
            Err(refusal) => panic!("{method} {path} was refused: {refusal:?}"),
        }
    }
}

impl Deref for FakeDomino {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

async fn handle(
    State(deployment): State<Arc<Mutex<Deployment>>>,
    Query(query): Query<Vec<(String, String)>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Outcome {
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|sent| sent == value);
    if !has("authorization", &format!("Bearer {TOKEN}")) && !has("x-domino-api-key", API_KEY) {
        return Err(refuse(401, "Not authenticated"));
    }
    let call = Call {
        method: method.to_string(),
        path: uri.path().to_owned(),
        query,
        body: body_value(&body),
    };
    deployment.lock().unwrap().route(&call)
}
