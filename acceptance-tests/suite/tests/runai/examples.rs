//! The registry examples, which together are one configuration.

use gpufleet_fakes::runai::Generation;
use gpufleet_suite::{Cli, example};

use crate::site::{Site, quota_on};

const RESOURCES: [&str; 6] =
    ["cluster", "node_pool", "department", "project", "access_rule", "inference"];

pub fn resources() -> String {
    RESOURCES.map(|name| example(&format!("resources/gpufleet_runai_{name}/resource.tf"))).concat()
}

#[test]
fn the_examples_apply_and_destroy_on_every_cli_and_generation() {
    let data_sources = ["cluster", "project", "workloads"]
        .map(|name| example(&format!("data-sources/gpufleet_runai_{name}/data-source.tf")));
    for (cli, generation) in
        Cli::ALL.into_iter().flat_map(|cli| Generation::ALL.map(|it| (cli, it)))
    {
        let site = Site::new(cli, generation);
        site.stack.apply(resources() + &data_sources.concat()).assert_no_warnings();

        let mut project =
            site.fake.tenant().projects[&site.id("gpufleet_runai_project.vision")].clone();
        let rank = if generation == Generation::V2_24 { "priority" } else { "rank" };
        assert_eq!(quota_on(&mut project, "h100")[rank], "High");
        let url = site.stack.get("gpufleet_runai_inference.detect", "/url");
        assert_eq!(url, "https://detect-runai-vision.inference.example.com");

        site.stack.destroy().assert_no_warnings();
        assert!(site.fake.tenant().clusters.is_empty());
    }
}

#[test]
fn the_examples_import_by_the_ids_that_they_show_and_a_query_finds_them() {
    let site = Site::new(Cli::Terraform, Generation::V3_0);
    // What the cluster reports is what an import finds.
    let hcl =
        resources().replace("\"2.24\"", "\"3.0.4\"").replace("gpu.example", "reported.example");
    let hcl = hcl.replace("  gpu       =", "  node_pools = [\"h100\"]\n  gpu =");
    site.stack.apply_only(&hcl);
    // The cluster connects only after it is created, which a second run records.
    site.stack.apply_only(&hcl);
    site.stack.assert_refresh_is_quiet();

    let rule_id = site.id("gpufleet_runai_access_rule.vision_team");
    let scripts = RESOURCES.map(|name| {
        example(&format!("resources/gpufleet_runai_{name}/import.sh")).replace("42", &rule_id)
    });
    let imports = scripts.each_ref().map(|script| {
        let (rest, id) = script.trim().rsplit_once(' ').unwrap();
        (rest.rsplit_once(' ').unwrap().1, id)
    });
    site.stack.assert_imports(&hcl, &imports);

    let lists = RESOURCES.map(|name| {
        format!("list \"gpufleet_runai_{name}\" \"all\" {{\n  provider = gpufleet\n}}\n")
    });
    site.stack.write("all.tfquery.hcl", lists.concat());
    let found = site.stack.run(&["query", "-json"]).assert_success().events("list_resource_found");
    let found: Vec<_> =
        found.iter().map(|event| &event["list_resource_found"]["identity"]["id"]).collect();
    assert!(
        imports.iter().all(|(address, _)| found.contains(&&site.stack.get(address, "/id"))),
        "{found:?}"
    );
    assert_eq!(found.len(), 7, "the default department too, but not the default pool");
}
