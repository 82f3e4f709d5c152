use gpufleet_suite::Action;
use serde_json::json;

use crate::{FUNCTION, IMAGE, World, deployment, function};

fn detailed(changeable: &str, least: u32, autoscaling: &str) -> String {
    let attributes = format!(
        r#"inference_port        = 8501
           container_args        = "serve --name 'a b'"
           container_environment = {{ MODE = "fast", EMPTY = "" }}
           health                = {{ uri = "/health", timeout = "90s" }}
           {changeable}
           deployment = {{ specifications = [
             {{ gpu = "h100", instance_type = "OCI.GPU.H100_1x", min_instances = {least}, max_instances = 4, clusters = ["dgx"], {autoscaling} }},
             {{ gpu = "h100", instance_type = "OCI.GPU.H100_1x", min_instances = 0, max_instances = 2, preferred_order = 2, max_request_concurrency = 8 }},
           ] }}"#
    );
    function(IMAGE, &attributes)
}

const SETTINGS: &str = r#"tags = ["a", "b", "c"]
    rate_limit         = { rate = "10-S,100-M", exempted_nca_ids = ["nca-x"], per_account = { nca-y = "1-S" } }
    authorized_parties = ["nca-x", "nca-y"]"#;
const AUTOSCALING: &str = r#"autoscaling = { scale_up = { threshold = 80, factor = 1.1, stickiness = { size = "30m", threshold = "300s" } } }"#;

#[test]
fn a_function_changes_in_place_and_is_drained_on_destroy() {
    let world = World::hosted();
    world.apply(detailed("", 1, "")).assert_no_warnings();
    world.assert_refresh_is_quiet();
    let (id, version) = (world.text(FUNCTION, "/id"), world.version_id());
    assert_eq!(
        world.get(FUNCTION, "/status"),
        json!({ "ready": true, "phase": "ACTIVE", "reason": null })
    );
    assert_eq!(
        world.text(FUNCTION, "/invocation_url"),
        format!("https://{id}.invocation.api.nvcf.nvidia.com")
    );
    let health = json!({ "protocol": "HTTP", "uri": "/health", "port": 8501, "timeout": "PT1M30S", "expectedStatusCode": 200 });
    assert_eq!(world.live_function()["health"], health);

    let changed = detailed(SETTINGS, 4, AUTOSCALING);
    world.apply_only(&changed).assert_no_warnings();
    assert_eq!(world.nvcf.account().versions[&version].deployment.as_ref().unwrap().running, 4);
    assert_eq!(world.nvcf.requests("PATCH", "/gpu-specifications/*").len(), 1);
    assert_eq!(world.live_function()["rateLimit"]["perNcaIdRate"], json!({ "nca-y": "1-S" }));
    world.assert_imports(&changed, &[(FUNCTION, &format!("{id}/{version}"))]);
    world.assert_generates_config(FUNCTION, &id);

    // Removing a setting is a change too.
    world.apply(detailed("", 1, "")).assert_no_warnings();
    let live = world.live_function();
    assert!(live["tags"].is_null() && live["rateLimit"].is_null(), "{live}");
    assert!(world.nvcf.account().versions[&version].parties.is_empty());
    assert_eq!(world.version_ids(), [version]);

    world.destroy();
    let account = world.nvcf.account();
    assert!(account.versions.is_empty() && account.undrained_deletions == 0);
}

#[test]
fn outside_changes_show_at_their_attributes_and_one_apply_repairs_them() {
    let (world, hcl) = (World::hosted(), detailed(SETTINGS, 1, ""));
    world.apply_only(&hcl);
    let (path, version, live) = (world.version_path(), world.version_id(), world.live_deployment());
    let specification = live["deploymentSpecifications"][0]["gpuSpecificationId"].as_str().unwrap();
    let scale = format!(
        "deployments/{}/gpu-specifications/{specification}",
        live["deploymentId"].as_str().unwrap()
    );
    world.nvcf.call("PATCH", &scale, json!({ "maxInstances": 9 }));
    world.nvcf.call("PUT", &path, json!({ "tags": [] }));
    world.nvcf.delete(&format!("ratelimit/{path}"));
    world.nvcf.call(
        "POST",
        &format!("authorizations/{path}"),
        json!({ "authorizedParties": [{ "ncaId": "nca-z" }] }),
    );
    world
        .plan(&hcl)
        .assert_changed(FUNCTION, &["authorized_parties", "deployment", "rate_limit", "tags"])
        .apply();

    world.nvcf.delete(&format!("deployments/{path}"));
    world.apply_only(&hcl);
    assert_eq!(world.live_function()["status"], "ACTIVE");

    world.nvcf.account().fail_deployment(&version);
    world.apply_only(&hcl);
    assert_eq!(
        (world.live_function()["status"].take(), world.version_id()),
        (json!("ACTIVE"), version)
    );

    world.nvcf.delete(&path);
    world.plan(&hcl).assert_action(FUNCTION, Action::Create);
}

#[test]
fn secrets_are_rotated_in_place_and_a_write_only_one_is_stored_nowhere() {
    let mut world = World::hosted();
    world.stack = world.stack.without_state().capture_logs();
    let with_secrets = |version: u32, plain: &str| {
        let secrets = format!(
            r#"secrets = {{ token = {{ value_wo = var.token, value_wo_version = {version} }}, {plain} }}"#
        );
        function(IMAGE, &format!("{secrets}\n{}", deployment("1x", 0, 1)))
            + "variable \"token\" {\n ephemeral = true\n}"
    };
    let received =
        |name: &str| world.nvcf.account().versions[&world.version_id()].secrets.get(name).cloned();

    world.write("terraform.tfvars", r#"token = "marker-first""#);
    let plan = world.plan(with_secrets(1, r#"pin = { value = "123" }"#));
    assert!(!plan.json()["resource_changes"].to_string().contains("marker-"));
    plan.apply();
    let version = world.version_id();
    assert_eq!(
        (received("token"), received("pin")),
        (Some(json!("marker-first")), Some(json!("123")))
    );

    world.write("terraform.tfvars", r#"token = "marker-second""#);
    world.apply_only(with_secrets(2, "pin = { value = jsonencode({ a = 1 }) }"));
    assert_eq!(
        (received("token"), received("pin")),
        (Some(json!("marker-second")), Some(json!({ "a": 1 })))
    );
    assert_eq!(world.version_id(), version);

    // No route removes a secret, so that takes a new version.
    world.apply(with_secrets(2, ""));
    assert_eq!((received("token"), received("pin")), (Some(json!("marker-second")), None));
    let logs = world.logs();
    assert!(
        logs.contains("request answered")
            && !logs.contains("marker-")
            && !logs.contains(gpufleet_fakes::nvcf::KEY)
    );
    assert!(!world.state().json.to_string().contains("marker-"));

    // An imported secret has no value to give to a new version.
    let imported = world.assert_imports(
        function(IMAGE, &format!("secrets = {{ token = {{}} }}\n{}", deployment("1x", 0, 1))),
        &[(FUNCTION, &world.text(FUNCTION, "/id"))],
    );
    imported
        .plan_error(function("nvcr.io/acme/detect:2", "secrets = { token = {} }"))
        .assert_error_at("secrets", "cannot copy a secret");
}

#[test]
fn a_key_needs_only_the_scopes_of_what_is_configured() {
    let world = World::hosted();
    let lacking = [
        "deploy_function",
        "authorize_clients",
        "list_functions_details",
        "list_cluster_groups",
        "cluster-management",
    ];
    world.nvcf.account().missing_scopes.extend(lacking);
    let secret = r#"secrets = { a = { value = "hunter22" } }"#;
    world.apply(function(IMAGE, secret));
    let refusal =
        world.apply_error(function(IMAGE, &format!("{secret}\n{}", deployment("1x", 0, 1))));
    refusal.assert_error("the scope `deploy_function`");
    world.destroy();
    assert!(world.version_ids().is_empty());
}

#[test]
fn a_function_that_another_account_shares_can_be_read_but_not_imported() {
    let world = World::hosted();
    let request = json!({ "name": "theirs", "inferenceUrl": "/", "containerImage": IMAGE });
    let made = world.nvcf.call("POST", "functions", request)["function"].take();
    world.nvcf.account().give_away(made["versionId"].as_str().unwrap(), "nca-them");

    world.apply_only(format!("data \"gpufleet_nvcf_function\" \"f\" {{ id = {} }}", made["id"]));
    assert_eq!(world.get("data.gpufleet_nvcf_function.f", "/nca_id"), "nca-them");
    let errors = world.import_error(function(IMAGE, ""), FUNCTION, made["id"].as_str().unwrap());
    errors.assert_error("belongs to another account");
}

#[test]
fn sharing_of_the_whole_function_is_reported_and_left_alone() {
    let world = World::hosted();
    world.apply_only(function(IMAGE, ""));
    let path = format!("authorizations/functions/{}", world.text(FUNCTION, "/id"));
    world.nvcf.call("POST", &path, json!({ "authorizedParties": [{ "ncaId": "nca-all" }] }));
    let warnings = world.apply_only(function(IMAGE, r#"authorized_parties = ["nca-x"]"#));
    warnings.assert_warning("nca-all").assert_at("authorized_parties");
}
