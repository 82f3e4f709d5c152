use gpufleet_fakes::domino::{Behaviour, GPU_ENVIRONMENT};
use gpufleet_suite::{Cli, Stack, example};
use serde_json::json;

use crate::Domino;

const TYPES: [&str; 4] = ["hardware_tier", "model_api", "project", "setting"];

fn registry_examples() -> String {
    let resources = TYPES.map(|it| format!("resources/gpufleet_domino_{it}/resource.tf"));
    let data_sources = ["environment", "hardware_tiers"]
        .map(|it| format!("data-sources/gpufleet_domino_{it}/data-source.tf"));
    resources.iter().chain(&data_sources).map(|path| example(path)).collect()
}

/// Settings cannot be listed, since that would print every password.
fn assert_query_finds_them(stack: &Stack) {
    let list = |it| format!("list \"gpufleet_domino_{it}\" \"all\" {{\n provider = gpufleet\n}}\n");
    stack.write("all.tfquery.hcl", ["hardware_tier", "model_api", "project"].map(list).concat());
    let events = stack.run(&["query", "-json"]).assert_success().events("list_resource_found");
    let found: Vec<_> =
        events.iter().map(|it| it["list_resource_found"]["identity"]["id"].clone()).collect();
    for address in ["hardware_tier.inference", "model_api.churn", "project.fraud"] {
        assert!(
            found.contains(&stack.get(&format!("gpufleet_domino_{address}"), "/id")),
            "{address} in {found:?}"
        );
    }
}

fn the_examples_apply_import_and_destroy(cli: Cli) {
    let domino = Domino::start(Behaviour::PLAIN);
    let (stack, hcl) = (domino.stack(cli), registry_examples());
    stack.apply(&hcl);
    assert_eq!(stack.output("default_model_api_tiers"), json!(["model-small"]));
    assert_eq!(stack.get("data.gpufleet_domino_environment.pytorch", "/id"), GPU_ENVIRONMENT);

    if cli == Cli::Terraform {
        assert_query_finds_them(&stack);
    }

    let imported = stack.without_state();
    let mut blocks = String::new();
    for it in TYPES {
        let script = example(&format!("resources/gpufleet_domino_{it}/import.sh"));
        let [id, address, ..] = script.split_whitespace().rev().collect::<Vec<_>>()[..] else {
            panic!("{script}")
        };
        let id = if it == "model_api" { crate::id(&stack, address) } else { id.to_owned() };
        blocks += &gpufleet_suite::import_block(address, &id);
    }
    let changed = hcl
        .replace("replicas         = 2", "replicas = 3")
        .replace("visibility ", "force_destroy = true\nvisibility ");
    imported.apply(changed + &blocks).assert_warning("will restart");
    assert_eq!(imported.get("gpufleet_domino_model_api.churn", "/status/version"), 1);

    imported.destroy();
    let deployment = domino.deployment();
    assert!(deployment.models.is_empty() && deployment.settings.len() == 1);
    assert_eq!(deployment.tiers["inference-1-gpu"]["flags"]["isArchived"], true);
}

#[test]
fn the_examples_work_on_opentofu() {
    the_examples_apply_import_and_destroy(Cli::Tofu);
}

#[test]
fn the_examples_work_on_terraform() {
    the_examples_apply_import_and_destroy(Cli::Terraform);
}

#[test]
fn the_examples_work_on_the_oldest_terraform() {
    the_examples_apply_import_and_destroy(Cli::Terraform157);
}
