//! Admission webhooks that the real API server calls over TLS.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::body::{Body, to_bytes};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Response};
use serde_json::{Value, json};

use super::kubelet::PODS;
use crate::object::Object;
use crate::schedulers::seed;
use crate::tls::{Authority, Server};
use crate::{Api, SET_LABEL, eventually};

/// A request under review. `new` is null on deletion, and `old` on creation.
pub(crate) struct Review<'a> {
    pub(crate) api: &'a Api,
    pub(crate) new: &'a Value,
    pub(crate) old: &'a Value,
}

/// An error is the message of a refusal.
pub(crate) type Verdict = Result<(), String>;

pub(crate) enum Action {
    /// Returns the object as it should be stored.
    Mutate(fn(&Review) -> Value),
    /// Changes the object in place.
    Edit(fn(&mut Value)),
    /// Refuses with the given HTTP status.
    Validate(u16, Box<dyn Fn(&Review) -> Verdict + Send + Sync>),
}

pub(crate) struct Webhook {
    pub(crate) name: &'static str,
    /// As in `/apis/GROUP/VERSION/PLURAL`.
    pub(crate) collection: &'static str,
    pub(crate) operations: &'static [&'static str],
    pub(crate) action: Action,
}

#[derive(Default)]
struct Registry {
    webhooks: HashMap<&'static str, Arc<Webhook>>,
    called: HashSet<&'static str>,
}

pub(crate) struct Admission {
    api: Api,
    ca_bundle: String,
    registry: Arc<Mutex<Registry>>,
    server: Server,
}

impl Admission {
    pub(super) fn start(api: &Api, authority: &Authority) -> Result<Self> {
        let registry = Arc::<Mutex<Registry>>::default();
        let server = Server::start(authority, {
            let (api, registry) = (api.clone(), registry.clone());
            move |request| handle(api.clone(), registry.clone(), request)
        })?;
        Ok(Self {
            api: api.clone(),
            ca_bundle: BASE64_STANDARD.encode(authority.pem()),
            registry,
            server,
        })
    }

    /// Registers the webhooks, and waits until they are in force: until a dry run that creates
    /// `probe` in `collection` reaches all those of that collection.
    pub(crate) fn register(
        &self,
        name: &str,
        webhooks: Vec<Webhook>,
        collection: &str,
        probe: Value,
    ) -> Result<()> {
        let awaited: HashSet<_> =
            webhooks.iter().filter(|it| it.collection == collection).map(|it| it.name).collect();
        let (mut mutating, mut validating) = (Vec::new(), Vec::new());
        for webhook in webhooks {
            let list = if matches!(webhook.action, Action::Mutate(_) | Action::Edit(_)) {
                &mut mutating
            } else {
                &mut validating
            };
            list.push(self.describe(&webhook));
            self.registry.lock().unwrap().webhooks.insert(webhook.name, Arc::new(webhook));
        }
        for (kind, webhooks) in [
            ("MutatingWebhookConfiguration", mutating),
            ("ValidatingWebhookConfiguration", validating),
        ] {
            let path =
                format!("/apis/admissionregistration.k8s.io/v1/{}s/{name}", kind.to_lowercase());
            let object = json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "webhooks": webhooks });
            self.api.try_request("APPLY", &path, object)?.success()?;
        }
        eventually(&format!("the webhooks of {name} are in force"), || {
            self.api.request("APPLY", &format!("{collection}/probe?dryRun=All"), probe.clone());
            self.registry.lock().unwrap().called.is_superset(&awaited)
        });
        Ok(())
    }

    /// Registers a webhook that edits each Deployment which is created or updated.
    pub(crate) fn edit_deployments(&self, name: &'static str, edit: fn(&mut Value)) -> Result<()> {
        let (collection, operations) = ("/apis/apps/v1/deployments", &["CREATE", "UPDATE"]);
        let webhook = Webhook { name, collection, operations, action: Action::Edit(edit) };
        let probe = json!({ "apiVersion": "apps/v1", "kind": "Deployment" });
        self.register_one(webhook, "/apis/apps/v1/namespaces/default/deployments", &probe)
    }

    /// Registers a webhook for the pods of LeaderWorkerSets.
    pub(crate) fn register_for_set_pods(&self, webhook: Webhook) -> Result<()> {
        // Admission refuses a pod whose ServiceAccount is missing before it calls any webhook.
        let account = json!({ "apiVersion": "v1", "kind": "ServiceAccount" });
        seed(&self.api, "/api/v1/namespaces/lws-system/serviceaccounts/default", account)?;
        let probe = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "labels": { SET_LABEL: "probe" } } });
        self.register_one(webhook, "/api/v1/namespaces/lws-system/pods", &probe)
    }

    /// Waits until a dry run that creates `probe` in `collection` reaches the webhook.
    fn register_one(&self, webhook: Webhook, collection: &str, probe: &Value) -> Result<()> {
        let name = webhook.name;
        self.register(name, vec![webhook], "", Value::Null)?;
        eventually(&format!("the webhook {name} is in force"), || {
            self.api.request("APPLY", &format!("{collection}/probe?dryRun=All"), probe.clone());
            self.registry.lock().unwrap().called.contains(name)
        });
        Ok(())
    }

    fn describe(&self, webhook: &Webhook) -> Value {
        let path: Vec<_> = webhook.collection.rsplit('/').collect();
        // A webhook for every pod would slow every test.
        let (group, objects) = match webhook.collection {
            PODS => {
                ("", json!({ "matchExpressions": [{ "key": SET_LABEL, "operator": "Exists" }] }))
            }
            _ => (path[2], json!({})),
        };
        json!({
            "name": webhook.name,
            "clientConfig": { "url": format!("{}/{}", self.server.url, webhook.name), "caBundle": self.ca_bundle },
            "rules": [{
                "apiGroups": [group], "apiVersions": [path[1]], "resources": [path[0]], "operations": webhook.operations,
            }],
            "objectSelector": objects,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        })
    }
}

async fn handle(
    api: Api,
    registry: Arc<Mutex<Registry>>,
    request: Request<Incoming>,
) -> Result<Response<Body>> {
    let webhook = {
        let mut registry = registry.lock().unwrap();
        let webhook =
            registry.webhooks.get(&request.uri().path()[1..]).context("no such webhook")?.clone();
        registry.called.insert(webhook.name);
        webhook
    };
    let review: Value =
        serde_json::from_slice(&to_bytes(Body::new(request.into_body()), usize::MAX).await?)?;
    let response =
        tokio::task::spawn_blocking(move || respond(&api, &webhook, &review["request"])).await?;
    let review = json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
    Ok(Response::builder()
        .header(CONTENT_TYPE, "application/json")
        .body(review.to_string().into())?)
}

fn respond(api: &Api, webhook: &Webhook, request: &Value) -> Value {
    let review = Review { api, new: &request["object"], old: &request["oldObject"] };
    let mut response = json!({ "uid": request.text("/uid"), "allowed": true });
    let mut patch = Vec::new();
    let mut set = |path: String, value: &Value| {
        patch.push(json!({ "op": "add", "path": path, "value": value }));
    };
    match &webhook.action {
        Action::Mutate(mutate) => {
            let mutated = mutate(&review);
            // Field by field, as Volcano patches: the server answers 500 if the object has no `spec`.
            for part in ["metadata", "spec"] {
                let fields = mutated[part].as_object().into_iter().flatten();
                for (key, value) in fields.filter(|(key, value)| review.new[part][key] != **value) {
                    set(format!("/{part}/{key}"), value);
                }
            }
        }
        Action::Edit(edit) => {
            let mut edited = review.new.clone();
            edit(&mut edited);
            for part in ["metadata", "spec"].into_iter().filter(|it| edited[it] != review.new[it]) {
                set(format!("/{part}"), &edited[part]);
            }
        }
        Action::Validate(code, validate) => {
            if let Err(message) = validate(&review) {
                response["allowed"] = false.into();
                response["status"] = json!({ "code": code, "message": message });
            }
        }
    }
    if !patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(json!(patch).to_string()).into();
    }
    response
}

/// A refusal in the form of Kubernetes' field errors, unless `holds`.
pub(crate) fn require(holds: bool, field: &str, value: &str, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("{field}: Invalid value: {value:?}: {rule}")) }
}
