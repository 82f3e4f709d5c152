use gpufleet_fakes::Fault;
use gpufleet_fakes::domino::{Behaviour, SMTP_PASSWORD, TOKEN};
use gpufleet_suite::{Action, Cli};
use serde_json::json;

use crate::{Domino, start};

const SETTING: &str = "gpufleet_domino_setting.s";
const WORKERS: &str = "com.cerebro.domino.modelmanager.uWsgi.workerCount";
const PASSWORD: &str = "com.cerebro.domino.registry.password";
const RESTART: &str = "Domino's services must be restarted";

fn setting(key: &str, body: &str) -> String {
    format!("resource \"gpufleet_domino_setting\" \"s\" {{\nkey = {key:?}\n{body}\n}}\n")
}

fn values(domino: &Domino, key: &str) -> Vec<serde_json::Value> {
    domino.deployment().settings_of(key).iter().map(|setting| setting["value"].clone()).collect()
}

#[test]
fn a_setting_lives_a_whole_life_and_each_write_warns_of_the_restart() {
    let (domino, stack) = start(Behaviour::PLAIN);
    for other in
        [json!({ "namespace": "other" }), json!({ "namespace": "common", "nameMaybe": "n" })]
    {
        let mut record = json!({ "key": WORKERS, "value": "9" });
        record.as_object_mut().unwrap().extend(other.as_object().unwrap().clone());
        domino.call("POST", "/v4/admin/centralConfigSettings", record);
    }
    stack
        .apply(setting(WORKERS, "value = 2"))
        .assert_warning(RESTART)
        .assert_mentions("synchronous Python");
    let four = setting(WORKERS, "value = 4");
    stack.apply(&four).assert_warning(RESTART);
    assert_eq!(values(&domino, WORKERS), ["9", "9", "4"]);

    domino.deployment().settings_of(WORKERS)[2]["value"] = "1".into();
    stack.plan(&four).assert_changed(SETTING, &["value"]).apply();
    stack.assert_imports(&four, &[(SETTING, &format!("common/{WORKERS}"))]);
    assert!(
        stack.assert_generates_config(SETTING, &format!("common/n/{WORKERS}")).contains("\"9\"")
    );

    domino.deployment().settings.pop();
    stack.plan(&four).assert_action(SETTING, Action::Create).apply();
    stack.destroy().assert_warning(RESTART);
    assert_eq!(values(&domino, WORKERS), ["9", "9"]);
}

#[test]
fn a_key_never_gets_a_second_record_whatever_its_capitals() {
    for behaviour in Behaviour::BOTH {
        let (domino, stack) = start(behaviour);
        domino.inject(Fault::lose_reply("POST", "/centralConfigSettings"));
        stack.apply(setting(WORKERS, "value = 2"));
        let errors =
            stack.without_state().apply_error(setting(&WORKERS.to_uppercase(), "value = 3"));
        errors.assert_error("already exists").assert_mentions("id = \"common/com.cerebro");
        assert_eq!(values(&domino, WORKERS), ["2"]);
    }
}

#[test]
fn no_secret_and_no_other_record_reaches_state_or_logs() {
    for (behaviour, cli) in Behaviour::BOTH.into_iter().zip(Cli::CURRENT) {
        let domino = Domino::start(behaviour);
        let stack = domino.stack(cli).capture_logs();
        let write_only = |value: &str, version: u8| {
            setting(
                PASSWORD,
                &format!("secret_value_wo = {value:?}\nsecret_value_wo_version = {version}"),
            )
        };
        stack.apply_only(write_only("first-password", 1));
        stack.plan(write_only("second-password", 1)).assert_empty();
        stack.apply_only(write_only("second-password", 2));
        assert_eq!(values(&domino, PASSWORD), ["second-password"]);

        domino.inject(Fault::reply(
            "PUT",
            "/centralConfigSettings/*",
            400,
            json!({ "message": "bad value third-password" }),
        ));
        stack.apply_error(write_only("third-password", 3)).assert_error("bad value (hidden)");
        let written = stack.state().json.to_string() + &stack.logs();
        assert!(written.contains("centralConfigSettings"), "the provider's own log is there");
        for secret in
            ["first-password", "second-password", "third-password", SMTP_PASSWORD, "smtp", TOKEN]
        {
            assert!(!written.contains(secret), "{secret} was written down");
        }
    }
}

#[test]
fn a_stored_secret_drifts_unless_domino_masks_it() {
    for behaviour in Behaviour::BOTH {
        let (domino, stack) = start(behaviour);
        let hcl = setting(PASSWORD, r#"secret_value = "our-password""#);
        stack.apply(&hcl);
        domino.deployment().settings_of(PASSWORD)[0]["value"] = "their-password".into();
        assert_eq!(stack.plan(&hcl).is_empty(), behaviour.masks_passwords);
    }
}

#[test]
fn an_imported_password_is_not_printed() {
    let (domino, stack) = start(Behaviour::PLAIN);
    let key = "com.cerebro.domino.smtp.password";
    let import = gpufleet_suite::import_block(SETTING, &format!("common/{key}"));
    stack.configure(setting(key, r#"secret_value = "another-password""#) + &import);
    let printed = stack.run(&["plan", "-no-color"]).assert_success().to_string();
    assert!(printed.contains("secret_value") && !printed.contains(SMTP_PASSWORD), "{printed}");

    // This key looks harmless, and only its value shows that it is a secret.
    let address = "com.cerebro.domino.mongo.uri";
    domino.deployment().settings_of(key)[0]["value"] = "mongodb://app:marker@db/app".into();
    domino.deployment().settings_of(key)[0]["key"] = address.into();
    let import = gpufleet_suite::import_block(SETTING, &format!("common/{address}"));
    stack.configure(setting(address, r#"secret_value = "another""#) + &import);
    assert!(!stack.run(&["plan", "-no-color"]).assert_success().to_string().contains("marker"));
}

#[test]
fn bad_input_and_a_missing_permission_say_what_to_do() {
    let (domino, stack) = start(Behaviour::PLAIN);
    stack.validate_error(setting(WORKERS, "value = 0")).assert_error_at("value", "from 1 up");
    stack.validate_error(setting(WORKERS, "")).assert_error("Set `value`");
    let hcl = setting(WORKERS, "value = 2");
    stack.import_error(&hcl, SETTING, WORKERS).assert_error("NAMESPACE/KEY");
    domino.inject(Fault::reply(
        "POST",
        "/centralConfigSettings",
        403,
        json!({ "message": "Forbidden" }),
    ));
    stack.apply_error(&hcl).assert_error("EditCentralConfig");
}
