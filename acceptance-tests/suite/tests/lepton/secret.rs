use gpufleet_fakes::Fault;
use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_suite::{Action, import_block};
use serde_json::{Value, json};

use crate::{start, writes};

const SECRET: &str = "gpufleet_lepton_secret.s";

fn named(name: &str, settings: &str) -> String {
    format!("resource \"gpufleet_lepton_secret\" {name:?} {{\nname = {name:?}\n{settings}\n}}\n")
}

fn secret(settings: &str) -> String {
    named("s", settings)
}

fn values(fake: &FakeLepton) -> Vec<Value> {
    fake.workspace().secrets.iter().map(|secret| secret["value"].clone()).collect()
}

#[test]
fn a_secret_lives_its_whole_life() {
    let (fake, stack) = start(Family::Deployments, Quirks::default());
    fake.inject(Fault::lose_reply("POST", "/usersecrets"));
    stack.apply(secret(r#"value = "first\n\"é\"""#));
    assert_eq!(
        fake.requests("POST", "/usersecrets")[0].body,
        json!([{ "name": "s", "value": "first\n\"é\"", "visibility": "private" }])
    );

    let hcl = secret("value = \"second\"\nvisibility = \"public\"\ntags = [\"a\"]");
    stack.plan(&hcl).assert_action(SECRET, Action::Update).apply();
    assert_eq!(values(&fake), ["second"]);

    fake.workspace().secrets[0]["visibility"] = "private".into();
    stack.plan(&hcl).assert_changed(SECRET, &["visibility"]).apply();

    // The value cannot be read, so all that an import changes is that.
    let imported = stack.without_state();
    imported.plan(hcl.clone() + &import_block(SECRET, "s")).assert_changed(SECRET, &["value"]);

    fake.workspace().secrets.clear();
    stack.plan(&hcl).assert_action(SECRET, Action::Create).apply();
    stack.destroy();
    assert!(values(&fake).is_empty());
}

#[test]
fn a_write_only_value_is_sent_for_each_version_and_never_kept() {
    let (fake, stack) = start(Family::Endpoints, Quirks::ALL);
    let stack = stack.capture_logs();
    let hcl = |value: &str, version: u32| {
        secret(&format!("value_wo = \"hush-{value}\"\nvalue_wo_version = {version}"))
    };
    stack.apply_only(hcl("one", 1));
    stack.plan(hcl("two", 1)).assert_empty();

    fake.inject(Fault::reply(
        "POST",
        "/usersecrets",
        400,
        json!({ "message": "hush-two is no good" }),
    ));
    stack
        .apply_error(hcl("two", 2))
        .assert_error("(hidden) is no good")
        .assert_mentions("Apply again to restore it");
    stack.apply(hcl("two", 2));
    assert_eq!(values(&fake), ["hush-two"]);
    assert!(!format!("{}{}", stack.state().json, stack.logs()).contains("hush-"));
}

#[test]
fn only_an_imported_secret_that_stays_as_it_is_needs_no_value() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    stack.plan_error(secret("")).assert_error("Set `value_wo`");
    fake.workspace()
        .secrets
        .push(json!({ "name": "s", "value": "theirs", "visibility": "private" }));
    stack.assert_generates_config(SECRET, "s");
    stack.import_error(secret(r#"tags = ["new"]"#), SECRET, "s").assert_error("takes its value");
    stack.import_error(secret(""), SECRET, "t").assert_error("They can see \"s\"");
}

#[test]
fn a_taken_name_is_never_overwritten_and_lepton_decides_on_its_prefix() {
    for quirks in [Quirks::default(), Quirks::ALL] {
        let (fake, stack) = start(Family::Endpoints, quirks);
        fake.workspace().secrets.push(json!({ "name": "s", "value": "theirs" }));
        let errors =
            stack.apply_error(secret(r#"value = "ours""#) + &named("LEPTON_X", r#"value = "x""#));
        errors.assert_error_at("name", "id = \"s\"");
        if quirks.reserves_prefix {
            errors.assert_error("the prefix LEPTON_ is reserved");
        }
        assert_eq!(values(&fake), ["theirs", "x"][..if quirks.reserves_prefix { 1 } else { 2 }]);
    }
}

#[test]
fn another_users_secret_of_the_same_name_is_neither_read_nor_deleted() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    let hcl = secret(r#"value = "ours""#);
    stack.apply_only(&hcl);
    let theirs = json!({ "name": "s", "value": "theirs", "owner": "bo@example.com", "visibility": "public" });
    fake.workspace().secrets.insert(0, theirs);
    stack.plan(&hcl).assert_empty();
    stack.destroy_error().assert_error("bo@example.com and ada@example.com");

    fake.workspace().secrets.pop();
    stack.destroy();
    assert_eq!((values(&fake), writes(&fake)), (vec![json!("theirs")], 1));
}
