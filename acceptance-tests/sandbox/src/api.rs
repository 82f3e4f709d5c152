//! The Kubernetes API as JSON by path.

use anyhow::{Result, ensure};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, Response};
use kube::client::Body;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::object::Object;
use crate::runtime::block_on;
use crate::{Connection, eventually};

const MANAGER: &str = "sandbox";

/// What the API server answered.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    /// A string if it is not JSON.
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The text of a refusal.
    pub fn message(&self) -> &str {
        self.body.as_str().unwrap_or_else(|| self.body.text("/message"))
    }

    #[track_caller]
    pub fn assert_refused(&self, fragment: &str) -> &Self {
        let refused = !self.is_success() && self.message().contains(fragment);
        assert!(refused, "expected a refusal with {fragment:?}, not {} {}", self.status, self.body);
        self
    }

    pub(crate) fn success(self) -> Result<Value> {
        ensure!(self.is_success(), "the API server answered {}: {}", self.status, self.message());
        Ok(self.body)
    }
}

/// A client of one API server. Its writes are those of the field manager `sandbox`, unless the
/// path has a `fieldManager` parameter. All but [`request`](Self::request) panic on a refusal.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    token: String,
}

impl Api {
    pub fn new(connection: &Connection) -> Self {
        // Both of rustls's backends are linked in, and then it will not pick one itself.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let mut config = kube::Config::new(connection.host.parse().expect("the host is a URL"));
        let ca = CertificateDer::from_pem_slice(connection.ca.as_bytes()).expect("the CA is PEM");
        config.root_cert = Some(vec![ca.to_vec()]);
        config.disable_compression = true;
        config.default_retry = false;
        let client =
            block_on(async { kube::Client::try_from(config) }).expect("the settings are valid");
        Self { client, token: connection.token.clone() }
    }

    /// Any request, whatever its answer. `PATCH` is a merge patch, and `APPLY` a forced server-side apply.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Value) -> Reply {
        match self.try_request(method, path, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error:#}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect("GET", path, Value::Null)
    }

    /// `None` if the object does not exist.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        let reply = self.request("GET", path, Value::Null);
        assert!(reply.is_success() || reply.status == 404, "GET {path}: {}", reply.message());
        reply.is_success().then_some(reply.body)
    }

    #[track_caller]
    pub fn exists(&self, path: &str) -> bool {
        self.find(path).is_some()
    }

    #[track_caller]
    pub fn list(&self, collection: &str) -> Vec<Value> {
        self.get(collection).items("/items").to_vec()
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.expect("POST", collection, object)
    }

    /// Forced server-side apply. The object needs `apiVersion` and `kind`; its name comes from the path.
    #[track_caller]
    pub fn apply(&self, path: &str, object: Value) -> Value {
        self.expect("APPLY", path, object)
    }

    /// A merge patch, in which null removes a field.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.expect("PATCH", path, patch)
    }

    /// Deletes, and waits until the object is gone.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.expect("DELETE", path, Value::Null);
        self.wait_until_gone(path);
    }

    #[track_caller]
    pub fn wait_until_gone(&self, path: &str) {
        eventually(&format!("{path} is gone"), || !self.exists(path));
    }

    /// Waits until the object exists and has `value` at a JSON pointer, and returns the object.
    #[track_caller]
    pub fn wait_for(&self, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let (value, mut object) = (value.into(), Value::Null);
        eventually(&format!("{path} has {value} at {pointer}"), || {
            object = self.find(path).unwrap_or_default();
            object.pointer(pointer) == Some(&value)
        });
        object
    }

    /// Creates a namespace, and waits until it can have pods.
    #[track_caller]
    pub fn create_namespace(&self, name: &str) {
        self.apply(
            &format!("/api/v1/namespaces/{name}"),
            json!({ "apiVersion": "v1", "kind": "Namespace" }),
        );
        self.wait_for(
            &format!("/api/v1/namespaces/{name}/serviceaccounts/default"),
            "/kind",
            "ServiceAccount",
        );
    }

    #[track_caller]
    fn expect(&self, method: &str, path: &str, body: Value) -> Value {
        match self.request(method, path, body).success() {
            Ok(body) => body,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    pub(crate) fn try_request(&self, method: &str, path: &str, body: Value) -> Result<Reply> {
        block_on(self.send(method, path, body))
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: Value) -> Result<Reply> {
        let response = self.forward(self.build(method, path, body)?).await?;
        let status = response.status().as_u16();
        let bytes = response.into_body().collect_bytes().await?;
        let body = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Reply { status, body })
    }

    /// Sends a request as it is, without adding credentials.
    pub(crate) async fn forward(&self, request: Request<Vec<u8>>) -> Result<Response<Body>> {
        Ok(self.client.send(request.map(Body::from)).await?)
    }

    pub(crate) async fn stream(&self, path: &str) -> Result<impl futures::AsyncBufRead + use<>> {
        Ok(self.client.request_stream(self.build("GET", path, Value::Null)?).await?)
    }

    /// A string as `body` is sent as it is, which lets it be YAML.
    fn build(&self, method: &str, path: &str, mut body: Value) -> Result<Request<Vec<u8>>> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let mut parameters: Vec<_> = query.split_terminator('&').map(str::to_owned).collect();
        if !matches!(method, "GET" | "DELETE") && !query.contains("fieldManager=") {
            parameters.push(format!("fieldManager={MANAGER}"));
        }
        let (method, content_type) = match method {
            "APPLY" => {
                parameters.push("force=true".into());
                if body.is_object() {
                    body["metadata"]["name"] =
                        path.trim_end_matches("/status").rsplit('/').next().into();
                }
                ("PATCH", "application/apply-patch+yaml")
            }
            "PATCH" => (method, "application/merge-patch+json"),
            _ => (method, "application/json"),
        };
        let body = match body {
            Value::Null => String::new(),
            Value::String(text) => text,
            json => json.to_string(),
        };
        Ok(Request::builder()
            .method(method)
            .uri(format!("{path}?{}", parameters.join("&")).trim_end_matches('?'))
            .header(AUTHORIZATION, format!("Bearer {}", self.token))
            .header(CONTENT_TYPE, content_type)
            .body(body.into_bytes())?)
    }
}
