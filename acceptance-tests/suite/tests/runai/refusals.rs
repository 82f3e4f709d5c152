//! What a refusal does to the state, and how it reads.

use gpufleet_fakes::Fault;
use gpufleet_fakes::runai::Generation;
use gpufleet_suite::{Action, Cli, Stack};
use serde_json::json;

use crate::project::{PROJECT, project};
use crate::site::Site;

#[test]
fn only_a_404_about_the_object_removes_it_from_state() {
    let site = Site::with_cluster(Generation::V3_0);
    site.stack.apply_only(project(""));
    for (status, body, shown) in [
        (404, json!("404 page not found"), "Check that `runai.url`"),
        (404, json!({ "message": "no Route matched" }), "no Route matched"),
        (403, json!("user is not authorized"), "user is not authorized"),
        (
            500,
            json!({ "code": 500, "message": "failed to get project", "details": "db is down" }),
            "failed to get project: db is down",
        ),
        (200, json!({}), "not the API's"),
    ] {
        let refusal = Fault::reply("GET", "/projects/*", status, body).header("retry-after", "0");
        site.fake.inject(refusal.times(if status == 500 { 8 } else { 1 }));
        site.stack.apply_error(project("")).assert_error(shown);
        assert!(site.stack.state().contains(PROJECT));
    }

    let missing =
        |path, what| Fault::reply("GET", path, 404, json!({ "code": 404, "message": what }));
    site.fake.inject(missing("/projects/*", "tenant not found"));
    site.fake.inject(missing("/clusters", "tenant not found"));
    site.stack.plan_error(project("")).assert_error("tenant not found");
    site.fake.inject(missing("/projects/*", "project not found"));
    site.stack.plan(project("")).assert_action(PROJECT, Action::Create);

    let elsewhere = gpufleet_fakes::uuid();
    site.fake
        .tenant()
        .projects
        .values_mut()
        .for_each(|project| project["clusterId"] = elsewhere.clone().into());
    site.stack.assert_notices_another_target("This may be another control plane");
}

#[test]
fn an_expired_token_is_renewed_and_an_outage_is_waited_out() {
    let site = Site::with_cluster(Generation::V2_24);
    site.fake.inject(Fault::reply(
        "POST",
        "/projects",
        401,
        json!({ "code": 401, "message": "expired" }),
    ));
    site.fake.inject(
        Fault::reply("GET", "/projects/*", 503, json!("down")).header("retry-after", "0").times(2),
    );
    site.stack.apply_only(project("")).assert_no_warnings();
    site.fake.assert_faults_happened();
    assert_eq!(site.fake.tenant().projects.len(), 1);
}

#[test]
fn the_wait_for_the_cluster_outlasts_an_outage() {
    let site = Site::with_cluster(Generation::V2_24);
    site.fake.inject(Fault::outage("/projects/*").after("POST", "/projects"));
    site.stack.apply_only(project("")).assert_no_warnings();
    site.fake.assert_faults_happened();
}

#[test]
fn wrong_or_missing_settings_are_named_and_a_plan_needs_none() {
    let site = Site::with_cluster(Generation::V3_0);
    let url = site.fake.url();
    site.stack.set_provider(format!("provider \"gpufleet\" {{\nrunai = {{ url = \"{url}/\", client_secret = \"mistyped-secret\" }}\n}}"));
    site.stack
        .apply_error(project(""))
        .assert_error("invalid client credentials")
        .assert_mentions("`runai.client_secret`");

    let unset = Stack::new(Cli::Tofu, format!("locals {{ cluster = {:?} }}", site.cluster_id()));
    unset
        .plan(project(""))
        .assert_no_warnings()
        .apply_error()
        .assert_error("`runai.url` is not set");
}

#[test]
fn an_import_id_that_finds_nothing_says_what_would() {
    let site = Site::with_cluster(Generation::V3_0);
    site.add_project("vision", 1);
    for (id, shown) in [
        ("vision", "Expected CLUSTER/NAME or a numeric id"),
        ("prod/visoin", "Did you mean \"vision\"?"),
        ("999", "no project \"999\""),
    ] {
        site.stack.import_error(project(""), PROJECT, id).assert_error(shown);
    }
}
