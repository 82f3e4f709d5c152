//! NVIDIA's own client reads what the provider made, and makes what the provider imports.

use gpufleet_fakes::runai::Generation;
use gpufleet_suite::{Cli, Witness};
use serde_json::{Value, json};

use crate::site::Site;

fn runapy(site: &Site, command: &str) -> Value {
    let environment = site.fake.environment().into_iter();
    environment
        .fold(Witness::new("runapy"), |witness, (name, value)| witness.env(name, value))
        .run(&[command])
}

#[test]
fn runapy_reads_what_the_provider_made() {
    let site = Site::new(Cli::Tofu, Generation::V2_24);
    site.stack.apply_only(crate::examples::resources());
    let seen = runapy(&site, "read");
    for (pointer, expected) in [
        ("/cluster/name", json!("prod")),
        ("/node_pool/labelValue", json!("BM.GPU.H100.8")),
        ("/node_pool/schedulingConfiguration/minGuaranteedRuntime", json!("30m")),
        ("/department/schedulingRules/interactiveJobTimeLimitSeconds", json!(43_200)),
        ("/project_quota/h100/gpu/deserved", json!(4.5)),
        ("/project_quota/h100/priority", json!("High")),
        ("/project_status/namespace", json!("runai-vision")),
        ("/access_rule/roleName", json!("L1 researcher")),
        ("/workload/allocatedResources/gpu", json!(0.5)),
        ("/inference/spec/compute/gpuPortionRequest", json!(0.25)),
        ("/inference/spec/servingPort/authorizationType", json!("authenticatedUsers")),
        ("/inference/spec/environmentVariables/0/secret/name", json!("hugging-face")),
    ] {
        assert_eq!(seen.pointer(pointer), Some(&expected), "{pointer} in {seen:#}");
    }
}

#[test]
fn the_provider_imports_what_runapy_made() {
    let site = Site::new(Cli::Tofu, Generation::V2_24);
    let rule_id = runapy(&site, "create")["access_rule_id"].to_string();
    let hcl = r#"
        resource "gpufleet_runai_cluster" "it" {
          name    = "lab"
          version = "2.24.18"
          domain  = "reported.example.com"
        }
        resource "gpufleet_runai_node_pool" "it" {
          cluster_id  = gpufleet_runai_cluster.it.id
          name        = "a10"
          label_key   = "gpu"
          label_value = "a10"
        }
        resource "gpufleet_runai_department" "it" {
          cluster_id = gpufleet_runai_cluster.it.id
          name       = "physics"
          quota      = { a10 = { deserved = { gpu = 2.5 }, limit = { gpu = 4 } } }
        }
        resource "gpufleet_runai_project" "it" {
          cluster_id    = gpufleet_runai_cluster.it.id
          department_id = gpufleet_runai_department.it.id
          name          = "optics"
          quota         = { a10 = { deserved = { gpu = 2.5 }, limit = { gpu = 4 } } }
        }
        resource "gpufleet_runai_inference" "it" {
          project_id   = gpufleet_runai_project.it.id
          name         = "lens"
          image        = "example.com/lens:2"
          gpu          = { fraction = 0.5 }
          node_pools   = ["a10"]
          serving_port = { container = 8000, authorization_type = "public" }
        }
        resource "gpufleet_runai_access_rule" "it" {
          subject_type = "service-account"
          subject_id   = "ci"
          role         = "Editor"
          scope_type   = "project"
          scope_id     = gpufleet_runai_project.it.id
        }"#;
    let imports = [
        ("gpufleet_runai_cluster.it", "lab"),
        ("gpufleet_runai_node_pool.it", "lab/a10"),
        ("gpufleet_runai_department.it", "lab/physics"),
        ("gpufleet_runai_project.it", "lab/optics"),
        ("gpufleet_runai_inference.it", "lab/optics/lens"),
        ("gpufleet_runai_access_rule.it", &rule_id),
    ];
    site.stack.assert_imports(hcl, &imports);
}
