//! Lost replies, refusals, a stop, and wrong settings.

use gpufleet_fakes::Fault;
use gpufleet_fakes::nvcf::{CRASH_LOG, CRASHES, FakeNvcf, KEY, NEVER_READY};
use gpufleet_suite::{Cli, Stack, eventually};
use serde_json::json;

use crate::whole_stack::one_of_each;
use crate::{FUNCTION, IMAGE, World, deployment, function};

#[test]
fn no_lost_reply_makes_an_object_twice_or_leaves_one_out_of_state() {
    let world = World::hosted();
    // A namesake, which the recovery must not take for its own.
    world.nvcf.call(
        "POST",
        "functions",
        json!({ "name": "detect", "inferenceUrl": "/", "containerImage": IMAGE }),
    );
    let namesake = world.version_ids();
    let creates = [
        "/functions",
        "/deployments/functions/*/versions/*",
        "/registry-credentials",
        "/telemetries",
        "/clusters",
    ];
    creates.iter().for_each(|path| world.nvcf.inject(Fault::lose_reply("POST", path)));
    world.nvcf.inject(
        Fault::reply("GET", "/telemetries", 429, json!("slow down"))
            .header("retry-after", "0")
            .times(6),
    );
    world.nvcf.inject(Fault::lose_reply("POST", "/CLUSTER_SERVICE_KEY"));
    world.apply(one_of_each("1")).assert_warning("unused cluster key");
    assert_eq!(creates.map(|path| world.nvcf.requests("POST", path).len()), [1; 5]);

    world.nvcf.inject(Fault::lose_reply("DELETE", "/*").times(3));
    world.destroy();
    world.nvcf.assert_faults_happened();
    assert_eq!(world.version_ids(), namesake);
}

#[test]
fn a_refusal_is_shown_in_nvcfs_words_without_the_secret_that_it_quotes() {
    let world = World::hosted();
    let detail = "Validation failed: [object=request, field=secrets[0].value, rejected=p1n, message=too short]; saw long-marker-sec";
    world.nvcf.inject(Fault::reply("POST", "/functions", 400, json!({ "detail": detail })));
    let secrets = r#"secrets = { a = { value = "p1n" }, b = { value = "long-marker-secret" } }"#;
    let errors = world.apply_error(function(IMAGE, secrets));
    errors.assert_error("rejected=(hidden), message=too short]; saw (hidden)");
    assert!(world.state().addresses().is_empty());

    // An instance's log can quote a part of a secret.
    let secret = format!("secrets = {{ a = {{ value = jsonencode({{ key = {CRASH_LOG:?} }}) }} }}");
    let errors = world.apply_error(function(CRASHES, &(deployment("1x", 1, 1) + &secret)));
    errors.assert_error("on OCI: (hidden)");
}

#[test]
fn a_stopped_apply_says_what_it_was_waiting_for_and_keeps_the_function() {
    let world = World::hosted();
    let hcl = |option: &str| function(NEVER_READY, &format!("{}{option}", deployment("1x", 1, 1)));
    let apply = world.spawn_apply(hcl(""));
    let polls = || world.nvcf.requests("GET", "/deployments/functions/*/versions/*").len();
    eventually("the deployment has been polled twice", || polls() >= 2);
    apply.interrupt().diagnostics().assert_error("it is DEPLOYING");
    assert!(world.state().is_tainted(FUNCTION));
    world.apply_only(hcl("wait = false"));
    assert_eq!(
        (world.get(FUNCTION, "/status/phase"), world.version_ids().len()),
        (json!("DEPLOYING"), 1)
    );
}

#[test]
fn settings_come_from_the_usual_variables_and_a_wrong_one_is_named() {
    let nvcf = FakeNvcf::hosted().with_cluster("dgx");
    let hcl = r#"data "gpufleet_nvcf_gpus" "all" {}"#;
    let stack = Stack::new(Cli::Tofu, "").env("NGC_ENDPOINT", nvcf.url());
    stack.plan_error(hcl).assert_error("NGC_API_KEY");
    let stack =
        stack.env("NGC_API_KEY", "nvapi-wrong").env("NGC_ORG", "acme").env("NGC_TEAM", "vision");
    stack.plan_error(hcl).assert_error("401 Unauthorized").assert_mentions("Check `nvcf.api_key`");
    stack.env("NGC_API_KEY", format!("{KEY}\n")).plan(hcl);
    assert_eq!(nvcf.requests("GET", "/orgs/acme/teams/vision/nvcf/clusterGroups").len(), 1);
}
