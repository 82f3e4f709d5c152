use gpufleet_fakes::Fault;
use gpufleet_fakes::lepton::{Family, Quirks, TOKEN};
use gpufleet_suite::import_block;
use serde_json::json;

use crate::{CALLER_TOKEN, ENDPOINT, edit, endpoint, start, stored, writes};

#[test]
fn an_endpoint_is_open_only_while_its_configuration_says_so() {
    let (fake, stack) =
        start(Family::Deployments, Quirks { secure_defaults: true, ..Quirks::default() });
    let access =
        || ["api_tokens", "allow_unauthenticated_access"].map(|key| stored(&fake, "/spec", key));
    let closed = [json!([{ "value": CALLER_TOKEN }]), json!(false)];
    stack
        .plan_error(endpoint("api_tokens = []"))
        .assert_error_at("api_tokens", "would be open to anyone");

    stack.apply(endpoint("allow_unauthenticated_access = true"));
    assert_eq!(access(), [json!([]), json!(true)]);
    stack.apply_only(endpoint(""));
    assert_eq!(access(), closed);
    stack.plan_error(endpoint("api_tokens = []")).assert_error("would be open to anyone");

    // With no token the endpoint is open, whatever the flag says.
    edit(&fake, "/spec", json!({ "api_tokens": null }));
    let plan = stack.plan(endpoint(""));
    assert_eq!(plan.before(ENDPOINT, "/allow_unauthenticated_access"), true);
    plan.apply();
    assert_eq!(access(), closed);

    edit(&fake, "/spec", json!({ "api_tokens": [{ "value": "a-stranger's-token" }] }));
    let plan = stack.plan(endpoint(""));
    assert!(
        !plan.assert_changed(ENDPOINT, &["api_tokens"]).json().to_string().contains("stranger")
    );
    plan.apply();
    assert_eq!(access(), closed);
}

#[test]
fn other_tokens_show_in_the_plan_after_a_killed_update_has_dropped_the_private_state() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    stack.apply_only(endpoint(""));
    let mut state = stack.state().json;
    state["resources"][0]["instances"][0].as_object_mut().unwrap().remove("private").unwrap();
    stack.write("terraform.tfstate", state.to_string());
    edit(&fake, "/spec", json!({ "api_tokens": [{ "value": "of-the-killed-update" }] }));
    stack.plan(endpoint("")).assert_changed(ENDPOINT, &["api_tokens"]);
}

#[test]
fn tokens_that_are_unknown_at_plan_and_turn_out_to_be_none_open_nothing() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    let none = r#"resource "terraform_data" "none" { input = "" }"#;
    let hcl = endpoint("api_tokens = compact([terraform_data.none.output])") + none;
    stack.apply_error(hcl).assert_error("would be open to anyone");
    assert_eq!(writes(&fake), 0);
}

#[test]
fn write_only_tokens_reach_lepton_and_nothing_else() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    let stack = stack.capture_logs();
    let hcl = |token: &str, version: u32, replicas: u32| {
        endpoint(&format!(
            "api_tokens_wo = [\"hush-{token}\"]\napi_tokens_wo_version = {version}\nreplicas = {replicas}"
        ))
    };
    let tokens = || stored(&fake, "/spec", "api_tokens");
    stack.apply_only(hcl("one", 1, 1));
    stack.apply_only(hcl("two", 1, 2));
    assert_eq!(tokens(), json!([{ "value": "hush-one" }]), "only a new version sends them");

    let quoting = json!({ "message": "hush-one cannot become hush-two" });
    fake.inject(Fault::reply("PATCH", "/endpoints/e", 400, quoting));
    stack.apply_error(hcl("two", 2, 2)).assert_error("(hidden) cannot become (hidden)");
    stack.apply_only(hcl("two", 2, 2));
    assert_eq!(tokens(), json!([{ "value": "hush-two" }]));

    edit(
        &fake,
        "/spec",
        json!({ "api_tokens": [{ "value": "hush-two" }, { "value": "hush-extra" }] }),
    );
    stack.apply(hcl("two", 2, 2));
    assert_eq!(tokens(), json!([{ "value": "hush-two" }]));
    let kept = format!("{}{}", stack.state().json, stack.logs());
    assert!(!kept.contains("hush-") && !kept.contains(TOKEN));
}

#[test]
fn import_leaves_tokens_out_of_state_and_in_place_until_some_are_given() {
    let (fake, stack) = start(Family::Deployments, Quirks::default());
    stack.apply_only(endpoint(""));
    let imported = stack.without_state();
    imported.apply(endpoint("api_tokens = null\nreplicas = 2") + &import_block(ENDPOINT, "e"));
    assert!(!imported.state().json.to_string().contains(CALLER_TOKEN));
    assert_eq!(stored(&fake, "/spec", "api_tokens/0/value"), CALLER_TOKEN);

    imported.apply_only(endpoint("replicas = 2"));
    // The second time, Lepton answers that nothing changes.
    let again = stack.without_state();
    again.apply(endpoint("replicas = 2") + &import_block(ENDPOINT, "e"));
    assert_eq!(fake.requests("PATCH", "/deployments/e").last().unwrap().status, 400);
}

#[test]
fn a_token_is_sent_without_the_line_break_that_a_file_ends_with() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    stack.write("token", format!("{CALLER_TOKEN}\r\n"));
    stack.apply(endpoint(r#"api_tokens = [file("token")]"#));
    assert_eq!(stored(&fake, "/spec", "api_tokens"), json!([{ "value": CALLER_TOKEN }]));
}
