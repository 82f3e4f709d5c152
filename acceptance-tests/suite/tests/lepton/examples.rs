use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_suite::{Cli, Stack, example};
use serde_json::json;

#[test]
fn the_examples_apply_together_on_every_cli_with_settings_from_the_environment() {
    let hcl = [
        "resources/gpufleet_lepton_endpoint/resource.tf",
        "resources/gpufleet_lepton_secret/resource.tf",
        "data-sources/gpufleet_lepton_node_group/data-source.tf",
        "data-sources/gpufleet_lepton_shapes/data-source.tf",
    ]
    .map(example)
    .concat();
    for (cli, family) in Cli::ALL.into_iter().zip(Family::ALL.into_iter().cycle()) {
        let fake = FakeLepton::start(family, Quirks::default());
        let variables =
            [("TF_VAR_endpoint_token", "for-callers"), ("TF_VAR_hf_token", "hf_example")];
        let environment = fake.environment().into_iter().chain(variables);
        let stack =
            environment.fold(Stack::new(cli, ""), |stack, (name, value)| stack.env(name, value));
        stack.apply(&hcl);
        assert_eq!(stack.get("gpufleet_lepton_endpoint.chat", "/status/ready"), true, "{cli}");
        assert_eq!(
            stack.output("gpus_by_shape"),
            json!({ "cpu.small": 0, "gpu.h100-sxm": 1, "gpu.8xh100-sxm": 8 })
        );
        if cli == Cli::Terraform {
            assert_eq!(found_by_query(&stack), ["HF_TOKEN", "chat"]);
        }

        stack.destroy();
        let workspace = fake.workspace();
        assert!(workspace.endpoint_names().is_empty() && workspace.secrets.is_empty());
    }
}

fn found_by_query(stack: &Stack) -> Vec<String> {
    let list =
        |kind| format!("list \"gpufleet_lepton_{kind}\" \"all\" {{ provider = gpufleet }}\n");
    stack.write("all.tfquery.hcl", ["endpoint", "secret"].map(list).concat());
    let found = stack.run(&["query", "-json"]).assert_success().events("list_resource_found");
    let name = |event: &serde_json::Value| {
        event["list_resource_found"]["identity"]["name"].as_str().unwrap().to_owned()
    };
    let mut names: Vec<_> = found.iter().map(name).collect();
    names.sort();
    names
}
