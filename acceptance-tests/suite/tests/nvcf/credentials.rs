//! Registry credentials and telemetry endpoints.

use gpufleet_fakes::Fault;
use gpufleet_suite::Action;
use serde_json::json;

use crate::{FUNCTION, World, function};

const CREDENTIAL: &str = "gpufleet_nvcf_registry_credential.r";
const TELEMETRY: &str = "gpufleet_nvcf_telemetry.t";

fn credential(types: &str, secret: &str) -> String {
    format!(
        r#"resource "gpufleet_nvcf_registry_credential" "r" {{
             name           = "hub"
             hostname       = "docker.io"
             artifact_types = [{types}]
             tags           = ["a", "b"]
             {secret}
           }}
        "#
    )
}

fn telemetry(endpoint: &str, secret: &str) -> String {
    format!(
        r#"resource "gpufleet_nvcf_telemetry" "t" {{
             name               = "otel"
             endpoint           = "{endpoint}"
             protocol           = "GRPC"
             telemetry_provider = "OTEL_COLLECTOR"
             types              = ["TRACES", "LOGS"]
             {secret}
           }}
        "#
    )
}

#[test]
fn a_registry_credential_is_rotated_and_widened_in_place() {
    let mut world = World::hosted();
    world.stack = world.stack.without_state().capture_logs();
    world.apply(credential(r#""CONTAINER""#, "username = \"u\"\npassword = \"first\\n\""));
    let id = world.text(CREDENTIAL, "/id");
    let received = || world.nvcf.account().credentials[&id]["secret"]["value"].clone();
    assert_eq!(received(), "dTpmaXJzdA==");

    let (both, marker) = (r#""CONTAINER", "HELM""#, "dTptYXJrZXItMg==");
    let write_only = "username = \"u\"\npassword_wo = \"marker-2\"\npassword_wo_version = 1";
    world.apply(credential(both, write_only));
    assert_eq!((received(), world.text(CREDENTIAL, "/id")), (json!(marker), id.clone()));
    let kept = world.state().json.to_string() + &world.logs();
    assert!(!kept.contains("marker-2") && !kept.contains(marker));
    world.assert_imports(credential(both, ""), &[(CREDENTIAL, "hub")]);
    world.assert_generates_config(CREDENTIAL, &id);
    world
        .plan(credential(r#""HELM""#, write_only))
        .assert_action(CREDENTIAL, Action::Replace)
        .assert_warning("may be in use");

    world.nvcf.account().credentials.get_mut(&id).unwrap()["registryCredentialName"] =
        json!("renamed");
    world.plan(credential(both, write_only)).assert_changed(CREDENTIAL, &["name"]).apply();

    // For a while, the cached list still has one that was deleted.
    world.nvcf.account().cache_credentials(1);
    world.nvcf.delete(&format!("registry-credentials/{id}"));
    world.plan(credential(both, write_only)).assert_action(CREDENTIAL, Action::Create).apply();
    let second = world.text(CREDENTIAL, "/id");

    world.destroy();
    assert!(second != id && !world.nvcf.account().credentials.contains_key(&second));
}

#[test]
fn a_credential_that_the_cached_list_lacks_is_found_all_the_same() {
    let (world, hcl) =
        (World::hosted(), credential(r#""HELM""#, "username = \"u\"\npassword = \"first\""));
    world.nvcf.account().cache_credentials(7);
    world.nvcf.inject(Fault::lose_reply("POST", "/registry-credentials"));
    world.apply(&hcl);
    let statuses = world.nvcf.requests("POST", "/registry-credentials").into_iter();
    assert_eq!(Vec::from_iter(statuses.map(|it| it.status)), [200, 409]);

    // Someone else's credential is reported, not taken.
    let id = world.text(CREDENTIAL, "/id");
    let theirs = world.nvcf.account().credentials.remove(&id).unwrap();
    world.nvcf.account().cache_credentials(2);
    world.nvcf.account().credentials.insert(id.clone(), theirs);
    world.without_state().apply_error(&hcl).assert_error(&format!("id = {id:?}"));
}

#[test]
fn a_telemetry_secret_is_rotated_while_a_function_uses_the_endpoint() {
    let mut world = World::hosted();
    world.stack = world.stack.without_state().capture_logs();
    let user = function(crate::IMAGE, "telemetries = { logs = gpufleet_nvcf_telemetry.t.id }");
    world.apply(telemetry("otel.example.com:4317", r#"secret = "first""#) + &user);
    let id = world.text(TELEMETRY, "/id");

    let write_only = "secret_wo = \"marker-2\"\nsecret_wo_version = 1";
    let hcl = telemetry("otel.example.com:4317", write_only);
    world.apply_only(hcl.clone() + &user);
    assert_eq!(world.nvcf.account().telemetries[&id]["secret"]["value"], "marker-2");
    assert!(!(world.state().json.to_string() + &world.logs()).contains("marker-2"));
    world.assert_imports(telemetry("otel.example.com:4317", ""), &[(TELEMETRY, "otel")]);
    world.assert_generates_config(TELEMETRY, &id);

    // Replacing an endpoint that is in use takes a new name, and then rolls the function.
    let moved = telemetry(
        "other.example.com:4317",
        &format!("{write_only}\nlifecycle {{ create_before_destroy = true }}"),
    )
    .replace(r#""otel""#, r#""otel-2""#);
    world.apply(moved.clone() + &user);
    let id = world.text(TELEMETRY, "/id");
    assert_eq!(world.live_function()["telemetries"], json!({ "logsTelemetryId": id }));

    world.nvcf.account().telemetries.get_mut(&id).unwrap()["protocol"] = json!("HTTP");
    world.plan(&moved).assert_action(TELEMETRY, Action::Replace);
    let stored = world.nvcf.account().telemetries.remove(&id).unwrap();
    world.plan(&moved).assert_action(TELEMETRY, Action::Create);
    world.nvcf.account().telemetries.insert(id, stored);
    world.destroy();
    assert!(world.nvcf.account().telemetries.is_empty());
}

#[test]
fn a_function_waits_for_a_new_credential_and_is_told_of_a_missing_one() {
    let world = World::hosted();
    let image = "docker.io/acme/detect:1";
    world
        .apply_error(function(image, ""))
        .assert_error("Missing CONTAINER registry credential")
        .assert_mentions("depends_on");

    world.nvcf.account().stale_credential_reads = 2;
    let credential = credential(r#""CONTAINER""#, "username = \"u\"\npassword = \"first\"");
    world.apply_only(credential + &function(image, &format!("depends_on = [{CREDENTIAL}]")));
    world.run(&["state", "rm", FUNCTION]).assert_success();
    world.destroy_error().assert_error("in use by Function id").assert_mentions("depends_on");
}
