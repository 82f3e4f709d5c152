//! The report on a state beside the report on a plan, over random outside edits.

use fastrand::Rng;
use gpufleet_sandbox::{HANDS_OFF, Node, eventually};
use gpufleet_suite::{Cli, Stack, unique};
use serde_json::{Value, json};

use crate::report::{PlanJson, comparable, from_state};
use crate::{queue, sandbox};

const ROUNDS: usize = 5;
const EDITS_PER_ROUND: usize = 4;

const TENANT: &str = r#"
variable "name" {}
variable "parent" {}
variable "group" {}
resource "gpufleet_project" "p" {
  name    = var.name
  editors = ["group:a", "group:b"]
  labels  = { team = "a" }
}
resource "gpufleet_quota" "q" {
  name    = var.name
  parent  = var.parent
  project = gpufleet_project.p.name
  limit   = { gpu = 2, memory = "2048Mi" }
}
resource "gpufleet_function" "f" {
  count        = 2
  name         = "f${count.index}"
  project      = gpufleet_project.p.name
  quota        = gpufleet_quota.q.name
  node_group   = var.group
  image        = "example.com/serve:1"
  args         = ["--key", sensitive("classified-argument")]
  env          = { MODE = "a", KEY = sensitive("classified-variable") }
  secrets      = { values = { TOKEN = "classified-token" } }
  port         = 80
  replicas     = 0
  ignore_drift = count.index == 0 ? null : { managers = ["tool"] }
}
"#;

fn root_module(name: &str) -> String {
    format!(
        r#"resource "gpufleet_node_group" "g" {{
             name        = {name:?}
             nodes       = [{name:?}]
             node_labels = {{ team = "a" }}
             default_env = {{ LEVEL = "a" }}
           }}
           resource "gpufleet_quota" "parent" {{
             name = {name:?}
             kind = "parent"
           }}
           module "tenant" {{
             source   = "./tenant"
             for_each = {{ "plain" = "a", "\"$${{odd}}\" é" = "b" }}
             name     = "{name}-${{each.value}}"
             parent   = gpufleet_quota.parent.name
             group    = gpufleet_node_group.g.name
           }}"#
    )
}

/// A path, and a merge patch for it. Null deletes the object.
fn edits(name: &str, rng: &mut Rng) -> Vec<(String, Value)> {
    let (tenant, function) = (format!("{name}-{}", rng.char('a'..='b')), rng.u8(0..2));
    let within = |group: &str, rest: &str| format!("/{group}/namespaces/{tenant}/{rest}");
    let deployment = within("apis/apps/v1", &format!("deployments/f{function}"));
    let service = within("api/v1", &format!("services/f{function}"));
    let bindings = within("apis/rbac.authorization.k8s.io/v1", "rolebindings");
    let binding = format!(
        "{bindings}/{}",
        sandbox().list(&bindings)[0]["metadata"]["name"].as_str().unwrap()
    );
    let (namespace, node) =
        (format!("/api/v1/namespaces/{tenant}"), format!("/api/v1/nodes/{name}"));
    let text = format!("edit-{}", rng.u8(..));
    let label = |key: &str, value: Value| json!({ "metadata": { "labels": { key: value } } });
    let pod = |spec: Value| json!({ "spec": { "template": { "spec": spec } } });
    let live = sandbox().find(&deployment).unwrap_or_default();
    let container = |field: &str, value: Value| {
        let mut container = live["spec"]["template"]["spec"]["containers"][0].clone();
        container[field] = value;
        (deployment.clone(), pod(json!({ "containers": [container] })))
    };
    vec![
        container("image", format!("example.com/{text}:2").into()),
        container("args", json!(["--key", "classified-other"])),
        container("env", json!([{ "name": "KEY", "value": "classified-other" }])),
        container("workingDir", "/tmp".into()),
        (deployment.clone(), pod(json!({ "hostname": text }))),
        (deployment.clone(), label("theirs", text.as_str().into())),
        (deployment.clone(), Value::Null),
        (service.clone(), json!({ "spec": { "selector": { "app": text } } })),
        (service, Value::Null),
        (binding, json!({ "subjects": [{ "kind": "User", "name": text }] })),
        (namespace.clone(), label("team", text.as_str().into())),
        (namespace, label("pod-security.kubernetes.io/enforce", "baseline".into())),
        (
            queue(&tenant),
            json!({ "spec": { "capability": { "nvidia.com/gpu": rng.u8(3..).to_string() } } }),
        ),
        (queue(&tenant), json!({ "spec": { "capability": { "memory": null }, "weight": 3 } })),
        (queue(&tenant) + "/status", json!({ "status": { "state": "Closed" } })),
        (queue(&tenant), Value::Null),
        (node.clone(), label("team", Value::Null)),
        (node, json!({ "spec": { "unschedulable": rng.bool() } })),
    ]
}

/// An edit of what an earlier one has deleted is refused, and another takes its place.
fn edit_at_random(name: &str, rng: &mut Rng) -> String {
    loop {
        let edits = edits(name, rng);
        let (path, patch) = rng.choice(edits).unwrap();
        if let Some(queue) = path.strip_suffix("/status") {
            let hands_off = json!({ "metadata": { "annotations": { HANDS_OFF: "true" } } });
            sandbox().request("PATCH", queue, hands_off);
        }
        let manager = if rng.bool() { "tool" } else { "person" };
        let (method, query) = if patch.is_null() {
            ("DELETE", String::new())
        } else {
            ("PATCH", format!("?fieldManager={manager}"))
        };
        if sandbox().request(method, &format!("{path}{query}"), patch.clone()).is_success() {
            return format!("{method} {path}{query} {patch}");
        }
    }
}

fn story(cli: Cli, seed: u64) {
    let (name, rng) = (unique("agree"), &mut Rng::with_seed(seed));
    sandbox().add_node(Node::cpu_only(&name));
    let stack = Stack::new(cli, sandbox().provider_block(""));
    stack.write(
        "tenant/versions.tf",
        std::fs::read_to_string(stack.dir().join("versions.tf")).unwrap(),
    );
    stack.write("tenant/main.tf", TENANT);
    stack.apply_only(root_module(&name));

    let (mut edits, mut drifted) = (Vec::new(), 0);
    for _ in 0..ROUNDS {
        edits.extend((0..EDITS_PER_ROUND).map(|_| edit_at_random(&name, rng)));
        let options = ["--format", "json", "--fail-on", "drift,health"];
        // Controllers follow an edit up, so the plan counts only between two equal looks at the cluster.
        eventually("the cluster is at rest", || {
            let before = from_state(&stack, &options);
            let plan = PlanJson::of(&stack, &[]).report(&options);
            if from_state(&stack, &options) != before {
                return false;
            }
            let (ours, theirs) = (comparable(&before), comparable(&plan));
            assert!(
                ours == theirs,
                "seed {seed}, {cli}: {edits:#?}\nstate {ours:#}\nplan {theirs:#}"
            );
            assert!(!before.stdout.contains("classified"), "{}", before.stdout);
            drifted += ours["counts"]["drift"].as_u64().unwrap();
            true
        });
    }
    assert!(drifted > 0, "seed {seed} made no drift");
}

/// `GPUFLEET_SEEDS=4-20` runs others.
#[test]
fn a_state_and_a_plan_give_the_same_drift_and_health_over_random_outside_edits() {
    let seeds = std::env::var("GPUFLEET_SEEDS").unwrap_or_else(|_| "1-3".to_owned());
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    for seed in first.parse::<usize>().unwrap()..=last.parse().unwrap() {
        story(Cli::ALL[seed % Cli::ALL.len()], seed as u64);
    }
}
