//! Bad input, and the examples.

use gpufleet_sandbox::Sandbox;
use gpufleet_suite::{Cli, Stack, example};
use serde_json::json;

use super::{QUOTA, labelled, quota, run_pod};
use crate::{namespace, stack};

#[test]
fn bad_input_is_an_error_at_its_attribute_with_no_cluster() {
    let unknown = "resource \"terraform_data\" \"later\" {}\n";
    let hcl = [
        labelled("a", "Vision", "limit = { memory = \"2TB\" }\nweight = -1\nkind = \"cohort\""),
        labelled(
            "b",
            "b",
            "project = terraform_data.later.id\nlimit = { gpu = 8 }\nguaranteed = { \"nvidia.com/gpu\" = 9 }",
        ),
        labelled(
            "c",
            "c",
            "pools = [{ node_group = terraform_data.later.id, limit = { cpu = 1 }, reserved = { cpu = 2 } }]",
        ),
        labelled("d", "d", "limit = { gpus = 8 }\ncap_namespace = true"),
        labelled("e", "e", "weight = \"1,5\""),
        labelled("f", "f", "limit = { memory = 64 }"),
    ];
    let errors =
        Stack::new(Cli::Tofu, "provider \"gpufleet\" {}").validate_error(hcl.concat() + unknown);
    errors.assert_error_at("name", "Vision");
    errors.assert_error_at("limit", "2TB");
    errors.assert_error_at("weight", "-1");
    errors.assert_error_at("weight", "Write \"1.5\"");
    errors.assert_error_at("limit", "only 64 bytes");
    errors.assert_error_at("kind", "parent");
    errors.assert_error_at("guaranteed", "limit.gpu is only 8");
    errors.assert_error_at("pools", "reserved.cpu is 2");
    errors.assert_error_at("limit", "gpus");
    errors.assert_error_at("cap_namespace", "Set project");
    stack("kai").import_error(quota("a", ""), QUOTA, "a/b/c").assert_error("NAME or PROJECT/NAME");
}

#[test]
fn what_a_named_scheduler_cannot_express_is_refused_with_no_cluster() {
    for (scheduler, attribute, value, remedy) in [
        ("kai", "reserved", "{ gpu = 1 }", "Use guaranteed"),
        ("native", "weight", "2", "install Volcano, KAI or Kueue"),
    ] {
        let stack =
            Stack::new(Cli::Tofu, format!("provider \"gpufleet\" {{ scheduler = {scheduler:?} }}"));
        stack
            .plan_error(quota("a", &format!("{attribute} = {value}")))
            .assert_error_at(attribute, remedy);
    }
}

#[test]
fn the_examples_apply_on_the_oldest_terraform_and_the_data_source_shows_use() {
    let sandbox = Sandbox::shared();
    let stack = Stack::new(Cli::Terraform157, sandbox.provider_block("scheduler = \"volcano\""));
    let name = namespace(sandbox, "vision");
    let renamed = |file| example(file).replace("\"vision\"", &format!("{name:?}"));
    let resource = renamed("resources/gpufleet_quota/resource.tf");
    stack.apply(&resource).assert_no_warnings();
    run_pod(sandbox, &name, 3);
    stack.apply(resource + &renamed("data-sources/gpufleet_quota/data-source.tf"));
    let read = stack.get(&format!("data.gpufleet_quota.{name}"), "");
    assert_eq!((&read["project"], &read["limit"]["gpu"]), (&json!(name), &json!("16")));
    assert_eq!(
        (&read["usage"]["gpus"], &read["usage"]["resources"]),
        (&json!(3), &json!({ "gpu": "3", "pods": "1" }))
    );
}
