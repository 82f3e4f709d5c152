use gpufleet_suite::Action;
use serde_json::json;

use crate::{FUNCTION, IMAGE, World, function};

#[test]
fn helm_and_model_functions_read_back_as_they_were_written() {
    let world = World::hosted();
    let hcl = r#"
      resource "gpufleet_nvcf_function" "f" {
        name                    = "chart"
        description             = "A chart"
        function_type           = "STREAMING"
        inference_url           = "/grpc"
        helm_chart              = "https://helm.ngc.nvidia.com/acme/charts/nim-1.0.0.tgz"
        helm_chart_service_name = "entry"
        deployment = { specifications = [{
          gpu = "H100", instance_type = "OCI.GPU.H100_8x.x2", min_instances = 1, max_instances = 1
          configuration          = "{ \"z\": 1.0, \"a\": { \"unset\": null, \"none\": [] } }"
          helm_validation_policy = { name = "Default", extra_kubernetes_types = [{ group = "a.io", version = "v1", kind = "B" }] }
        }] }
      }
      resource "gpufleet_nvcf_function" "triton" {
        name            = "triton"
        inference_url   = "/v2/models/a/infer"
        api_body_format = "PREDICT_V2"
        models          = { for it in ["a", "b", "c"] : it => { version = "1", uri = "https://api.ngc.nvidia.com/v2/org/acme/models/${it}/1/files" } }
        resources       = { labels = { version = "2", uri = "https://api.ngc.nvidia.com/v2/org/acme/resources/labels/2/files" } }
      }"#;
    world.apply(hcl).assert_no_warnings();
    let values = &world.live_deployment()["deploymentSpecifications"][0]["configuration"];
    assert_eq!(values["a"], json!({ "unset": null, "none": [] }));
    let triton = "gpufleet_nvcf_function.triton";
    world.assert_imports(
        hcl,
        &[(FUNCTION, &world.text(FUNCTION, "/id")), (triton, &world.text(triton, "/id"))],
    );

    // Arguments of one's own are not mistaken for the server's, though they start alike.
    let arguments =
        "name = \"triton\"\ncontainer_args = \"tritonserver --model-repository /config/models\"";
    let plan = world.plan(hcl.replace("name            = \"triton\"", arguments));
    assert!(plan.unknown(triton).contains(&"version_id".to_owned()), "{plan}");
}

#[test]
fn an_llms_routing_changes_in_place_and_its_paths_need_a_new_function() {
    let world = World::hosted();
    let llm = |path: &str, routing: &str, priority: &str| {
        let models = format!(
            r#"models = {{ "meta/llama" = {{ llm = {{ uris = ["{path}"], {routing} }} }} }}"#
        );
        function(IMAGE, &format!("function_type = \"LLM\"\n{models}\n{priority}"))
    };
    let priority = "llm_priority = { default = 5, per_account = { nca-x = 1 } }";
    world.apply_only(llm("/v1/completions", r#"routing_method = "round_robin""#, priority));
    let (id, version) = (world.get(FUNCTION, "/id"), world.version_id());

    world
        .apply(llm("/v1/completions", r#"routing_method = "pulsar", token_rate_limit = "9-W""#, ""))
        .assert_no_warnings();
    let live = world.live_function();
    assert_eq!(
        (&live["models"][0]["llmConfig"]["tokenRateLimit"], &live["llmInvocationConfig"]),
        (&json!("9-W"), &json!({}))
    );
    assert_eq!(world.version_id(), version);

    // An update cannot clear a limit.
    world.apply(llm("/v1/completions", "", priority)).assert_no_warnings();
    assert!(world.get(FUNCTION, "/id") == id && world.version_id() != version);

    world.plan(llm("/v1/responses", "", priority)).assert_action(FUNCTION, Action::Replace);
    world.plan(function(IMAGE, "")).assert_action(FUNCTION, Action::Replace);
}
