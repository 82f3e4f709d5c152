//! The `status` subcommand and the data source `gpufleet_usage`.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod browser;
mod fleet;
mod formats;
mod page;
mod rights;
mod schedulers;
mod why;

use std::io::Write;
use std::process::{Command, Output};

use gpufleet_sandbox::{Connection, Sandbox};
use gpufleet_suite::provider_executable;
use serde_json::{Value, json};

const GPU: &str = "nvidia.com/gpu";

fn run(kubeconfig: &str, options: &[&str]) -> Output {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(kubeconfig.as_bytes()).unwrap();
    let mut command = Command::new(provider_executable());
    command
        .env_clear()
        .args(["status", "--kubeconfig"])
        .arg(file.path())
        .args(options)
        .output()
        .unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What a failed run said, after printing no status.
#[track_caller]
fn error(output: Output) -> String {
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &[][..]));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn status(cluster: &Connection, options: &[&str]) -> String {
    printed(run(&cluster.kubeconfig(), options))
}

#[track_caller]
fn figures(cluster: &Connection, options: &[&str]) -> Value {
    serde_json::from_str(&status(cluster, &[options, &["--format", "json"]].concat())).unwrap()
}

/// The row of a list that has this name, or null.
fn row<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

#[track_caller]
fn assert_has(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "no {fragment:?} in\n{text}");
}

fn pod_template(app: &str, gpus: u32) -> Value {
    let container = json!({ "name": "main", "image": "example.com/model:1", "resources": { "limits": { GPU: gpus.to_string() } } });
    json!({ "metadata": { "labels": { "app": app } }, "spec": { "containers": [container] } })
}

fn deployment(name: &str, replicas: u32, template: &Value) -> Value {
    json!({
        "metadata": { "name": name },
        "spec": { "replicas": replicas, "selector": { "matchLabels": { "app": name } }, "template": template },
    })
}

/// Creates a Deployment, and returns its path.
fn deploy(project: &str, deployment: Value) -> String {
    let collection = format!("/apis/apps/v1/namespaces/{project}/deployments");
    let created = Sandbox::shared().create(&collection, deployment);
    format!("{collection}/{}", created["metadata"]["name"].as_str().unwrap())
}

fn project(prefix: &str) -> String {
    let name = gpufleet_suite::unique(prefix);
    Sandbox::shared().create_namespace(&name);
    name
}
