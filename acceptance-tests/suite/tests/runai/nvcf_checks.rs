//! What the plan of an NVCF function says about a cluster that Run:ai schedules.

use gpufleet_fakes::nvcf::FakeNvcf;
use gpufleet_fakes::runai::Generation;
use gpufleet_suite::Action;
use serde_json::json;

use crate::project::project;
use crate::site::Site;

/// NVCF has the cluster `prod`, as Run:ai does, and the clusters `edge` and `other`.
fn both() -> (Site, FakeNvcf) {
    let site = Site::with_cluster(Generation::V3_0);
    let nvcf = FakeNvcf::hosted().with_cluster("prod").with_cluster("edge").with_cluster("other");
    site.stack.set_provider(format!(
        "provider \"gpufleet\" {{\nchecks = \"error\"\n{}\n}}",
        nvcf.settings()
    ));
    (site, nvcf)
}

/// Each instance has two GPUs.
fn function(name: &str, clusters: &str, min: u32, max: u32, more: &str) -> String {
    format!(
        r#"resource "gpufleet_nvcf_function" "{name}" {{
             name            = "{name}"
             container_image = "nvcr.io/acme/{name}:1"
             inference_url   = "/infer"
             deployment = {{ specifications = [{{
               gpu = "H100", instance_type = "OCI.GPU.H100_2x", clusters = [{clusters}], min_instances = {min}, max_instances = {max}
             }}] }}
             {more}
           }}
           "#
    )
}

#[test]
fn a_cluster_of_the_same_name_is_recognised_and_only_its_backend_project_counts() {
    let (site, _nvcf) = both();
    site.add_project("rich", 100);
    site.stack.plan(function("detect", "\"prod\"", 1, 9, "")).assert_no_warnings();

    let quota = json!([{ "gpu": { "deserved": 4, "limit": 64 } }]);
    site.add(
        "org-unit/projects",
        json!({ "name": "nvcf", "requestedNamespace": "nvcf-backend", "resources": quota }),
    );
    site.stack
        .plan_error(function("detect", "\"prod\"", 1, 3, ""))
        .assert_error_at(
            "deployment",
            "it needs 6 GPUs, and the project deserves 4 on the node pool \"default\"",
        )
        .assert_mentions("fixed priority very-high and cannot be preempted")
        .assert_mentions("no other project's quota counts");

    let chart = "helm_chart = \"https://helm.ngc.nvidia.com/acme/charts/c-1.0.tgz\"\nhelm_chart_service_name = \"s\" #";
    let helm = |cluster| function("chart", cluster, 1, 1, "").replace("container_image", chart);
    site.stack
        .plan_error(helm("\"prod\""))
        .assert_error_at("helm_chart", "does not support Helm functions");

    let elsewhere = function("a", "\"other\"", 1, 9, "")
        + &function("b", "\"prod\", \"other\"", 1, 9, "")
        + &helm("\"other\"");
    site.stack.plan(elsewhere + &function("detect", "\"prod\"", 1, 2, "")).assert_no_warnings();

    site.fake.tenant().add_nvcf_function(
        "by-hand",
        &gpufleet_fakes::uuid(),
        &gpufleet_fakes::uuid(),
        1,
    );
    site.stack
        .plan(function("detect", "\"prod\"", 1, 2, ""))
        .assert_warning("4 GPUs for \"detect\" and 1 for \"by-hand\" make 5");
}

#[test]
fn functions_are_checked_together_against_the_planned_quota() {
    let (site, _nvcf) = both();
    site.add_pool("h100");
    let backend = |gpus: u32, pools: &str| {
        project(&format!(
            "existing_namespace = \"nvcf-backend\"\nnvcf_cluster = \"edge\"\n\
             quota = {{ h100 = {{ deserved = {{ gpu = {gpus} }} }} }}\ndefault_node_pools = [{pools}]"
        ))
    };
    let cluster = "gpufleet_runai_project.p.nvcf_cluster";
    let functions = function("detect", cluster, 2, 2, "") + &function("track", cluster, 1, 1, "");

    // Quota on a pool that functions are not sent to is of no use to them.
    site.stack
        .plan_error(backend(6, "") + &functions)
        .assert_error("deserves 0 on the node pool \"default\"");
    site.stack.apply_only(backend(6, "\"h100\"") + &functions).assert_no_warnings();

    let lowered = site.stack.plan(backend(5, "\"h100\"") + &functions);
    lowered.assert_action("gpufleet_nvcf_function.track", Action::NoOp);
    lowered
        .diagnostics()
        .assert_warning("The functions together do not fit")
        .assert_mentions("make 6, and the project deserves 5");
    site.stack
        .plan(backend(3, "\"h100\"") + &functions)
        .assert_warning("The function \"detect\" does not fit");

    let renewed = |more| {
        backend(6, "\"h100\"") + &function("detect", cluster, 2, 2, more).replace(":1", ":2")
    };
    site.stack
        .plan(renewed(""))
        .assert_warning("While both versions of \"detect\" run, functions need at least 8 GPUs");
    site.stack.plan(renewed("rollout = \"recreate\"")).assert_no_warnings();
    site.stack.configure(backend(6, "\"h100\"") + &functions);
    site.stack.replan(&["-replace=gpufleet_nvcf_function.detect"]).assert_no_warnings();
}
