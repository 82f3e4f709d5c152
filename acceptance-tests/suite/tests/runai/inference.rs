use gpufleet_fakes::Fault;
use gpufleet_fakes::runai::{FAILING_IMAGE, Generation};
use gpufleet_suite::Action;
use serde_json::{Value, json};

use crate::project::project;
use crate::site::Site;

const INFERENCE: &str = "gpufleet_runai_inference.i";
const IMAGE: &str = "example.com/detect:1";

/// With a project that deserves two GPUs, whose id is `local.project`.
fn site(generation: Generation) -> Site {
    let site = Site::with_cluster(generation);
    site.stack
        .write("project.tf", format!("locals {{ project = {} }}", site.add_project("vision", 2)));
    site
}

fn inference(more: &str) -> String {
    format!(
        r#"resource "gpufleet_runai_inference" "i" {{
             project_id   = local.project
             name         = "detect"
             image        = "{IMAGE}"
             serving_port = {{ container = 8000, authorization_type = "authorizedGroups", authorized_groups = ["b", "a"] }}
             {more}
           }}
           "#
    )
}

fn spec(site: &Site) -> Value {
    site.fake.tenant().inferences.values().find(|it| it["deletedAt"].is_null()).unwrap()["spec"]
        .clone()
}

fn patch(site: &Site, id: &str, spec: Value) {
    site.fake.call("PATCH", &format!("workloads/inferences/{id}"), json!({ "spec": spec }));
}

#[test]
fn an_inference_goes_through_its_whole_life() {
    let site = site(Generation::V2_24);
    let fixed = r#"command = "serve"
        labels = { team = "vision" }
        annotations = { note = "a b" }
        volumes = { models = { claim = "models", mount_path = "/models", read_only = true } }
        node_pools = ["default"]"#;
    let full = inference(&format!(
        r#"{fixed}
           gpu = {{ memory = "10Gi", memory_limit = "20Gi" }}
           resources = {{ cpu = "500m", cpu_limit = 2, memory = "1024Mi" }}
           env = {{ A = "1", EMPTY = "" }}
           image_pull_secrets = ["registry"]
           large_shared_memory = true
           readiness = {{ path = "/ready", port = 8001, period = "5s" }}
           initialization_timeout = "20m"
           autoscaling = {{ min_replicas = 0, max_replicas = 3, metric = "throughput", metric_threshold = 9, scale_to_zero_retention = "5m" }}"#
    ));
    site.fake.inject(Fault::lose_reply("POST", "/inferences"));
    site.fake.inject(Fault::outage("/workloads/*"));
    site.stack.apply(&full).assert_no_warnings();
    let id = site.id(INFERENCE);
    assert_eq!(site.stack.get(INFERENCE, "/status/phase"), "Running");
    site.stack.assert_imports(&full, &[(INFERENCE, &id)]);
    site.stack.assert_generates_config(INFERENCE, &id);

    let plain = inference(&format!("{fixed}\ngpu = {{ count = 2 }}"));
    site.stack.plan(&plain).assert_action(INFERENCE, Action::Update).apply();
    let stored = spec(&site);
    assert_eq!(stored["compute"], json!({ "gpuDevicesRequest": 2 }));
    assert_eq!(stored["autoscaling"], json!({ "minReplicas": 1, "maxReplicas": 1 }));
    for (key, empty) in [
        ("environmentVariables", json!([])),
        ("imagePullSecrets", json!([])),
        ("probes", json!({})),
        ("servingConfiguration", json!({})),
    ] {
        assert_eq!(stored[key], empty, "{key}");
    }

    patch(
        &site,
        &id,
        json!({ "image": "other", "autoscaling": { "minReplicas": 4 }, "preemptibility": "preemptible" }),
    );
    site.assert_updates(&plain, INFERENCE, &["autoscaling", "image", "preemptible"]);
    let unset = site.stack.plan(plain.replace("command = \"serve\"", ""));
    unset.assert_action(INFERENCE, Action::Replace).assert_warning("cannot unset it");

    site.fake.call("DELETE", &format!("workloads/inferences/{id}"), Value::Null);
    site.stack.plan(&plain).assert_action(INFERENCE, Action::Create).apply();
    site.stack.destroy();
    assert!(site.fake.tenant().inferences.values().all(|it| it["deletedAt"].is_string()));
}

#[test]
fn what_a_policy_adds_is_no_drift_and_survives_an_update() {
    let site = site(Generation::V3_0);
    site.fake.tenant().settings.policy_defaults = json!({
        "workingDir": "/srv", "labels": [{ "name": "cost-centre", "value": "7" }],
        "environmentVariables": [{ "name": "HF_TOKEN", "value": "p" }], "compute": { "cpuCoreRequest": 0.1 },
        "autoscaling": { "concurrencyHardLimit": 4 },
    });
    site.stack
        .apply(inference("gpu = { fraction = 0.1 }\nenv = { A = \"1\" }"))
        .assert_no_warnings();
    site.stack
        .apply(inference("gpu = { fraction = 0.3, fraction_limit = 1 }\nenv = { B = \"2\" }"))
        .assert_no_warnings();
    let stored = spec(&site);
    assert_eq!(
        stored["environmentVariables"],
        json!([{ "name": "HF_TOKEN", "value": "p" }, { "name": "B", "value": "2" }])
    );
    assert_eq!(
        (&stored["compute"]["cpuCoreRequest"], &stored["compute"]["gpuPortionRequest"]),
        (&json!(0.1), &json!(0.3))
    );
    assert_eq!(stored["autoscaling"]["concurrencyHardLimit"], 4);
}

#[test]
fn a_write_only_variable_reaches_the_server_and_nothing_else() {
    let site = site(Generation::V3_0);
    let stack = site.stack.without_state().capture_logs();
    stack.write("variables.tf", "variable \"token\" { ephemeral = true }");
    let hcl = |version: u32| {
        inference(&format!(
            "sensitive_env = {{ HF_TOKEN = \"withheld\" }}\nsensitive_env_wo = {{ KEY = var.token }}\nsensitive_env_wo_version = {version}"
        ))
    };
    let received = || spec(&site)["environmentVariables"].to_string();

    let stack = stack.env("TF_VAR_token", "marker-first");
    stack.apply(hcl(1));
    assert!(received().contains("marker-first"));
    let stack = stack.env("TF_VAR_token", "marker-second");
    let plan = stack.plan(hcl(2));
    // The CLI prints a variable's value, but not an ephemeral one's.
    assert!(!plan.json()["resource_changes"].to_string().contains("marker-"));
    plan.apply();
    assert!(received().contains("marker-second") && !received().contains("marker-first"));

    let id = stack.get(INFERENCE, "/id");
    patch(
        &site,
        id.as_str().unwrap(),
        json!({ "environmentVariables": [{ "name": "HF_TOKEN", "value": "withheld" }] }),
    );
    stack.plan(hcl(2)).assert_changed(INFERENCE, &["sensitive_env_wo_version"]);
    site.fake.inject(Fault::reply(
        "PATCH",
        "/inferences/*",
        400,
        json!({ "message": "policy refuses marker-second" }),
    ));
    stack.apply_error(hcl(2)).assert_error("policy refuses (hidden)");
    stack.apply_only(hcl(2));
    assert!(received().contains("marker-second"));
    assert!(!(stack.state().json.to_string() + &stack.logs()).contains("marker-"));

    stack.apply_only(inference(""));
    assert_eq!(received(), "[]");
}

#[test]
fn a_value_that_cannot_be_read_is_sent_again_after_a_reply_was_lost() {
    let site = site(Generation::V3_0);
    let plain = |value: &str| inference(&format!("sensitive_env = {{ HF_TOKEN = {value:?} }}"));
    let write_only = |value: &str| {
        let version = value.len();
        inference(&format!(
            "sensitive_env_wo = {{ KEY = {value:?} }}\nsensitive_env_wo_version = {version}"
        ))
    };
    for [first, second] in [["first", "second"].map(plain), ["first", "second"].map(write_only)] {
        site.stack.apply_only(&first);
        site.fake.inject(Fault::lose_reply("PATCH", "/inferences/*"));
        site.fake.inject(Fault::reply("PATCH", "/inferences/*", 403, json!("Forbidden")));
        site.stack.apply_error(second);
        site.stack.apply_only(&first);
        assert_eq!(spec(&site)["environmentVariables"][0]["value"], "first");
    }
}

#[test]
fn an_inference_that_is_out_of_the_callers_scope_is_not_taken_for_deleted() {
    let site = site(Generation::V3_0);
    site.stack.apply_only(inference(""));
    let missing = json!({ "code": 404, "message": "requested resource does not exist" });
    site.fake.inject(Fault::reply("GET", "/inferences/*", 404, missing));
    site.fake.inject(Fault::reply("GET", "/projects/*", 403, json!("Forbidden")));
    site.stack.plan_error(inference("")).assert_error("403 Forbidden");
}

#[test]
fn an_inference_that_does_not_run_fails_with_the_reason() {
    let site = site(Generation::V3_0);
    let failing = inference("").replace(IMAGE, FAILING_IMAGE);
    site.stack
        .apply_error(&failing)
        .assert_error("it is Failed. Container failed with: exit code 3");
    assert!(site.stack.state().is_tainted(INFERENCE));
    site.stack.apply_only(inference(""));

    // In each case the phase of the old revision must not pass for the new one's.
    site.stack.apply_error(&failing).assert_error("exit code 3");
    site.stack.apply_only(inference(""));

    let too_large =
        site.stack.plan(inference("gpu = { count = 3 }\ntimeouts = { update = \"3s\" }"));
    too_large.assert_warning("1 x 3 GPUs = 3 at its most replicas, and the project deserves 2 on the node pool \"default\"");
    too_large
        .apply_error()
        .assert_error("Timed out")
        .assert_mentions("Non-preemptible workload is over quota");
    site.stack
        .apply_only(inference("gpu = { count = 3 }\npreemptible = true"))
        .assert_no_warnings();
}

#[test]
fn the_fit_follows_the_planned_quota_and_usage_is_reported() {
    let site = Site::with_cluster(Generation::V2_24);
    site.stack.set_provider("provider \"gpufleet\" { checks = \"error\" }");
    let hcl = |gpus: f64, replicas: u32| {
        project(&format!(
            "quota = {{ default = {{ deserved = {{ gpu = {gpus} }}, limit = {{ gpu = 8 }} }} }}"
        )) + "locals { project = gpufleet_runai_project.p.id }\n"
            + &inference(&format!(
                "gpu = {{ fraction = 0.25 }}\nresources = {{ cpu = 2 }}\nautoscaling = {{ min_replicas = {replicas}, max_replicas = {replicas} }}"
            ))
    };
    site.stack.apply_only(hcl(0.5, 2));
    site.stack.plan_error(hcl(0.5, 3)).assert_error_at("gpu", "3 x 0.25 GPUs = 0.75");

    site.add_training(&site.add_project("speech", 1), "elsewhere");
    let queries = r#"data "gpufleet_runai_project" "p" {
          cluster_id = local.cluster
          name       = "vision"
          depends_on = [gpufleet_runai_inference.i]
        }
        data "gpufleet_runai_workloads" "w" {
          type       = "Inference"
          depends_on = [gpufleet_runai_inference.i]
        }
        data "gpufleet_runai_workloads" "none" {
          name           = "detect,phase==Running"
          wait_for_match = "1ms"
        }"#;
    site.stack.apply_only(hcl(0.75, 3) + queries).assert_warning("No workload matches");
    let held = json!({ "gpu": 0.75, "cpu": 6, "memory": "0" });
    let data =
        |name: &str, pointer| site.stack.get(&format!("data.gpufleet_runai_{name}"), pointer);
    assert_eq!(data("project.p", "/usage_by_node_pool/default/allocated_non_preemptible"), held);
    assert_eq!(data("project.p", "/quota/default/limit/gpu"), "8");
    assert_eq!(
        (data("workloads.w", "/allocated"), data("workloads.w", "/workloads/0/running_pods")),
        (held, json!(3))
    );
    assert_eq!(data("workloads.w", "/workloads").as_array().unwrap().len(), 1);
}
