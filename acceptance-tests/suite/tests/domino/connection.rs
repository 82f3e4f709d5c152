use gpufleet_fakes::Fault;
use gpufleet_fakes::domino::{API_KEY, Behaviour, TOKEN};
use gpufleet_suite::{Cli, Stack};
use serde_json::json;

use crate::{Domino, start};

const READ: &str = r#"data "gpufleet_domino_hardware_tiers" "all" {}"#;

fn provider(settings: &str) -> String {
    format!("provider \"gpufleet\" {{\n domino = {{ {settings} }}\n}}")
}

#[test]
fn a_credential_in_the_block_wins_over_one_in_the_environment() {
    let domino = Domino::start(Behaviour::PLAIN);
    let stack = domino.stack(Cli::Tofu).env("DOMINO_API_TOKEN", "someone-elses-token");
    stack.write("token", format!("{TOKEN}\nsecond line"));
    for settings in [format!("api_key = {API_KEY:?}"), r#"token_file = "token""#.to_owned()] {
        stack.set_provider(provider(&settings));
        stack.plan(READ);
    }
    let log = domino.log();
    assert_eq!(log[0].headers["x-domino-api-key"], API_KEY);
    assert!(!log[0].headers.contains_key("authorization"));
    assert_eq!(log[1].headers["authorization"], format!("Bearer {TOKEN}"));
}

#[test]
fn a_missing_or_wrong_setting_is_named() {
    let domino = Domino::start(Behaviour::PLAIN);
    let stack = Stack::new(Cli::Tofu, "");
    stack.plan_error(READ).assert_error("DOMINO_API_HOST");
    let url = domino.url();
    for (settings, advice) in [
        (format!("url = {url:?}"), "DOMINO_API_TOKEN"),
        (format!("url = {url:?}, token = {API_KEY:?}"), "An API key goes in `domino.api_key`"),
        (format!("url = \"{url}/overview\", token = {TOKEN:?}"), "Check that `domino.url`"),
        (format!("token = {TOKEN:?}, api_key = {API_KEY:?}"), "cannot be used together"),
    ] {
        stack.set_provider(provider(&settings));
        stack.plan_error(READ).assert_error(advice);
    }
}

#[test]
fn every_form_of_error_is_quoted() {
    let (domino, stack) = start(Behaviour::PLAIN);
    for body in [
        json!({ "errors": ["a", "no role"], "requestId": "1" }),
        json!({ "error": "no role" }),
        json!({ "code": "X", "message": "no role" }),
    ] {
        domino.inject(Fault::reply("GET", "/hardwaretiers", 403, body));
        let errors = stack.plan_error(READ);
        let error = errors.assert_error("no role").assert_mentions("ViewHardwareTiers");
        assert!(!error.mentions("{"), "{error}");
    }
}
