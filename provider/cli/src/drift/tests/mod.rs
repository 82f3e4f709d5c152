//! What real plans seldom or never hold. The usual cases are tested on real ones, in the suite.

mod classification;
mod formats;
mod fuzz;
mod states;

use serde_json::{Value, json};

use super::finding::Category;
use super::format::Format;
use super::input::{self, Input};
use super::report::Report;

const OURS: &str = "registry.opentofu.org/gpufleet/gpufleet";
const THEIRS: &str = "registry.opentofu.org/acme/cloud";

/// An entry of `resource_changes` or `resource_drift`.
fn change(address: &str, action: &str, before: Value, after: Value) -> Value {
    let type_name = address.split('.').next().unwrap();
    json!({
        "address": address, "mode": "managed", "type": type_name,
        "provider_name": if type_name.starts_with("gpufleet_") { OURS } else { THEIRS },
        "change": { "actions": action.split(',').collect::<Vec<_>>(), "before": before, "after": after },
    })
}

fn unchanged(address: &str, values: Value) -> Value {
    change(address, "no-op", values.clone(), values)
}

fn plan(drift: &[Value], changes: &[Value]) -> Value {
    json!({
        "format_version": "1.2", "planned_values": {}, "errored": false,
        "resource_drift": drift, "resource_changes": changes,
    })
}

fn try_report(bytes: Vec<u8>) -> anyhow::Result<Report> {
    Report::of_plan(&Input::of("it".to_owned(), bytes, &input::PLAN)?.plan()?, false)
}

fn report(plan: &Value) -> Report {
    try_report(plan.to_string().into_bytes()).unwrap()
}

fn render(plan: &Value, format: Format) -> String {
    format.render(&report(plan), &Category::ALL).unwrap()
}

fn text(plan: &Value) -> String {
    anstream::adapter::strip_str(&render(plan, Format::Text)).to_string()
}

#[track_caller]
fn assert_says(plan: &Value, fragment: &str) {
    let text = text(plan);
    assert!(text.contains(fragment), "expected {fragment:?} in\n{text}");
}

/// A plan that has `word` wherever a user or a cluster can put text.
fn plan_full_of(word: &str) -> Value {
    let entry = |attribute: Value| json!({ "object": word, "field": word, "attribute": attribute, "change": word, "manager": word });
    let status = json!({
        "ready": false, "phase": word, "reason": word, "nodes": [word], "gpus": 8,
        "accelerator_type": word, "unhealthy_nodes": { word: word },
    });
    let stored = json!({ "name": word, "labels": { word: "a" }, "limit": { "gpu": "4" }, "node_group": word });
    let mut live = stored.clone();
    live["labels"][word] = word.into();
    live["drift"] = json!([entry("labels".into()), entry(Value::Null)]);
    let quota = format!("gpufleet_quota.q[{word}]");
    let mut plan = plan(
        &[change(&quota, "update", stored.clone(), live.clone())],
        &[
            change(&quota, "update", live, stored),
            unchanged("gpufleet_node_group.g", json!({ "name": word, "status": status })),
            unchanged(
                "gpufleet_cluster.c",
                json!({ "name": word, "status": { "gpus": { word: { "cards": 8 } } } }),
            ),
        ],
    );
    plan["timestamp"] = word.into();
    plan["output_changes"] =
        json!({ word: { "actions": ["update"], "before": word, "after": [word] } });
    let refers_to = |reference| json!({ "references": [reference] });
    let module = json!({ "outputs": { "o": { "expression": refers_to("cloud_cluster.c.url") } } });
    plan["configuration"] = json!({
        "provider_config": { "p": { "expressions": { "kubernetes": refers_to("module.m.o") } } },
        "root_module": {
            "resources": [{ "address": "gpufleet_quota.q", "provider_config_key": "p" }],
            "module_calls": { "m": { "module": module } },
            "outputs": { format!("missing{word}"): {} },
        },
    });
    plan
}
