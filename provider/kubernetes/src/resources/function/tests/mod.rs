//! Functions in process: from a configuration to objects and back, with no CLI and no server.

mod importing;
mod meaning;
mod multi_node;
mod observing;
mod released;
mod rendering;
mod round_trip;
mod validation;

use gpufleet_plugin::{Data, Expression, configuration_of};
use gpufleet_rules::Scheduler;
use serde_json::{Value, json};

use super::facts::Scheduling;
use super::import::Import;
use super::{Facts, Function};
use crate::apply::{Composite, Live, addressed};

/// The function `vision/detect`, with an image unless `attributes` has one.
fn try_function(attributes: &Value) -> gpufleet_plugin::Result<Function> {
    let mut config =
        json!({ "name": "detect", "project": "vision", "image": "example.com/detect:1.4" });
    config.as_object_mut().unwrap().extend(attributes.as_object().unwrap().clone());
    gpufleet_plugin::from_configuration(&config)
}

fn function(attributes: &Value) -> Function {
    try_function(attributes).unwrap_or_else(|problem| panic!("{attributes}: {problem}"))
}

/// Of a function that is created under Kubernetes' own scheduler.
fn new_facts(function: &Function) -> Facts {
    Facts::of_new(
        function,
        Scheduling { scheduler: Scheduler::Native, named: None, has_quota: false },
    )
}

fn template(attributes: &Value) -> Value {
    let function = function(attributes);
    function
        .template(&new_facts(&function))
        .unwrap_or_else(|problem| panic!("{attributes}: {problem}"))
}

/// The objects that a function renders, as if they were in the cluster.
fn objects(function: &Function, facts: &Facts) -> Live {
    let mut manifests = function.manifests(facts).unwrap().into_iter();
    let main = manifests.next().unwrap();
    let mut live = Live::new(main.key.clone(), addressed(&main.key, &main.body));
    manifests.for_each(|it| live.put(&it.key, addressed(&it.key, &it.body)));
    live
}

/// The hand-made Deployment `vision/detect`, whose pods have the label `app=detect`.
fn hand_made(spec: &Value) -> Value {
    let labels = json!({ "app": "detect" });
    let template = json!({ "metadata": { "labels": labels }, "spec": spec });
    json!({
        "metadata": { "name": "detect", "namespace": "vision" },
        "spec": { "replicas": 1, "selector": { "matchLabels": labels }, "template": template },
    })
}

fn import(deployment: &Value, service: Option<&Value>) -> Import {
    let mut import = Import::new(deployment.clone(), None, None).unwrap();
    import.take_service(service.cloned().as_slice());
    import.read_pod().unwrap_or_else(|problem| panic!("{deployment}: {problem}"));
    import
}

/// The shortest configuration that means this function.
fn configuration(function: &Function) -> Value {
    json_of(&Expression::Object(configuration_of(function).unwrap()))
}

fn json_of(expression: &Expression) -> Value {
    match expression {
        Expression::Literal(Data::String(text)) => json!(text),
        Expression::Literal(other) => other.to_string().parse().unwrap(),
        Expression::Secret | Expression::WriteOnly => json!("(variable)"),
        Expression::List(items) => items.iter().map(json_of).collect(),
        Expression::Map(entries) => {
            entries.iter().map(|(key, it)| (key.clone(), json_of(it))).collect()
        }
        Expression::Object(body) => {
            body.iter().map(|(name, it)| (*name, attribute(name, it))).collect()
        }
        Expression::Yaml(document) => json_of(document),
    }
}

/// The CLI converts `cpu = 1` to the string that the attribute is.
fn attribute(name: &str, expression: &Expression) -> Value {
    match json_of(expression) {
        Value::Number(count) if name.contains("cpu") || name.starts_with("max_") => {
            count.to_string().into()
        }
        value => value,
    }
}

/// `pod_patch` for the main container's fields.
fn patching_container(mut fields: Value) -> String {
    fields["name"] = json!("detect");
    json!({ "spec": { "containers": [fields] } }).to_string()
}
