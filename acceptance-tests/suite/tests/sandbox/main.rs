//! Tests of the harness and of the sandbox themselves.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod harness;
mod lifetime;
mod pods;
mod proxy;
mod queues;

use serde_json::{Value, json};

/// A Deployment whose pods each ask for `gpus` GPUs.
fn deployment(name: &str, image: &str, replicas: u32, gpus: u32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "spec": {
            "replicas": replicas,
            "selector": { "matchLabels": { "app": name } },
            "template": {
                "metadata": { "labels": { "app": name } },
                "spec": { "containers": [{ "name": "main", "image": image, "resources": { "limits": { "nvidia.com/gpu": gpus } } }] },
            },
        },
    })
}

fn deployment_path(name: &str) -> String {
    format!("/apis/apps/v1/namespaces/default/deployments/{name}")
}
