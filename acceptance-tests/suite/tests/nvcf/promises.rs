//! What holds for every type, whatever goes wrong.

use gpufleet_fakes::nvcf::{FakeNvcf, KEY, NEVER_READY};
use gpufleet_fakes::{Fault, FaultKind, RandomFaults};
use gpufleet_suite::{Cli, eventually};
use serde_json::json;

use crate::whole_stack::{ALL_BUT_A_FUNCTION, one_of_each};
use crate::{IMAGE, World, deployment, function};

const CLUSTER: &str = "gpufleet_nvcf_cluster.c";

/// One resource of each type, none of which depends on another.
pub fn unrelated(image: &str) -> String {
    let secrets = r#"secrets = { token = { value = "token-1" } }"#;
    function(image, &(deployment("1x", 1, 1) + secrets)) + ALL_BUT_A_FUNCTION
}

fn both_kinds() -> [World; 2] {
    [FakeNvcf::hosted(), FakeNvcf::self_hosted()]
        .map(|nvcf| World::new(Cli::Tofu, nvcf.with_cluster("dgx")))
}

/// Versions, credentials, telemetry endpoints and clusters.
fn counts(world: &World) -> [usize; 4] {
    let it = world.nvcf.account();
    [it.versions.len(), it.credentials.len(), it.telemetries.len(), it.clusters.len()]
}

#[test]
fn with_one_request_in_five_failing_each_apply_converges_and_no_secret_is_shown() {
    for (seed, mut world) in (1..).zip(both_kinds()) {
        world.stack = world.stack.without_state().capture_logs();
        let token_file = format!("token_file = {:?}", world.write("token", KEY));
        let block = world.nvcf.provider_block();
        world.set_provider(block.replace(&format!("api_key = {KEY:?}"), &token_file));
        let before = counts(&world);
        world.nvcf.set_random_faults(RandomFaults::new(seed).with(FaultKind::ExpiredToken));

        let changed = one_of_each("2")
            .replace("hub-password", "hub-password-2")
            .replace(r#"["CONTAINER"]"#, r#"["CONTAINER", "HELM"]"#)
            .replace("datadog-key", "datadog-key-2")
            .replace("us-west-1", "us-west-2");
        let mut shown = String::new();
        for hcl in [one_of_each("1"), changed] {
            shown += &world.apply(hcl).to_string();
            assert_eq!(counts(&world), before.map(|count| count + 1), "seed {seed}");
        }
        assert_eq!(world.nvcf.account().outages, 0);
        let service_key = world.get(CLUSTER, "/service_key");
        shown += &(world.destroy().to_string() + &world.logs());
        assert_eq!(counts(&world), before, "seed {seed}");
        assert!(world.nvcf.injected().len() > 3);

        // The last is the user and the password as they are sent.
        let secrets = [KEY, "token-1", "token-2", "datadog-key", "hub-password", "YWNtZTpodWIt"];
        for secret in secrets.into_iter().chain(service_key.as_str()) {
            assert!(!shown.contains(secret), "{secret} is shown");
        }
    }
}

#[test]
fn no_refusal_or_error_page_takes_an_object_out_of_state() {
    let world = World::new(Cli::Tofu, FakeNvcf::self_hosted().with_cluster("dgx"));
    world.apply_only(unrelated(IMAGE));
    let unknown_client = json!({ "status": 404, "detail": "Unknown client_id 'ci'" });
    world.assert_outlives_refusals(&world.nvcf, &[(404, unknown_client)]);
}

#[test]
fn another_account_or_installation_does_not_look_like_a_deletion() {
    let [hosted, own] = both_kinds();
    hosted.apply_only(unrelated(IMAGE));
    let other = FakeNvcf::hosted();
    other.account().nca_id = "nca-other".to_owned();
    hosted.set_provider(other.provider_block());
    hosted.assert_notices_another_target("Connected to another NVCF account");

    // Self-hosted installations all have the same account.
    own.apply_only(unrelated(IMAGE));
    let other = FakeNvcf::self_hosted();
    own.set_provider(other.provider_block());
    own.assert_notices_another_target("Connected to another NVCF installation");

    // A new address that has the objects is the same installation, where a deletion is one.
    own.set_provider(own.nvcf.provider_block().replace("127.0.0.1", "localhost"));
    own.apply_only(unrelated(IMAGE));
    own.nvcf.account().telemetries.clear();
    own.apply_only(unrelated(IMAGE));
    assert_eq!(own.nvcf.account().telemetries.len(), 1);
}

#[test]
fn settings_that_are_not_known_yet_do_not_fail_a_plan() {
    let world = World::hosted();
    let url = format!("{:?}", world.nvcf.url());
    let later = format!("resource \"terraform_data\" \"url\" {{ input = {url} }}");
    world.set_provider(
        world.nvcf.provider_block().replace(&url, "terraform_data.url.output") + &later,
    );
    let plan = world.plan(unrelated(IMAGE));
    assert!(world.nvcf.log().is_empty());
    plan.apply().assert_no_warnings();
}

#[test]
fn ctrl_c_leaves_in_state_all_that_was_made() {
    let world = World::hosted();
    let before = counts(&world);
    let throttled = Fault::reply("POST", "/CLUSTER_SERVICE_KEY", 429, json!("slow down"));
    world.nvcf.inject(throttled.header("retry-after", "60").always());
    let mut apply = world.spawn_apply(unrelated(NEVER_READY));
    for done in ["credential.r: Creation complete", "telemetry.t: Creation complete"] {
        apply.wait_for_output(done);
    }
    let asked = |method, path| !world.nvcf.requests(method, path).is_empty();
    eventually("the cluster and the function wait", || {
        asked("POST", "/CLUSTER_SERVICE_KEY") && asked("GET", "/deployments/functions/*/versions/*")
    });
    apply.interrupt();
    assert_eq!(world.state().addresses().len(), 4);

    world.nvcf.clear_faults();
    world.apply(unrelated(IMAGE)).assert_no_warnings();
    assert_eq!(counts(&world), before.map(|count| count + 1));
}

#[test]
fn a_write_that_no_refresh_can_check_is_made_again_after_its_reply_was_lost() {
    let world = World::new(Cli::Tofu, FakeNvcf::self_hosted().with_cluster("dgx"));
    let jwks = r#"jwks = jsonencode({ keys = [{ kty = "RSA", n = "jwk-1" }] })"#;
    let first = unrelated(IMAGE).replace("cloud_provider", &format!("{jwks}\ncloud_provider"));
    world.apply_only(&first);

    // Each write arrives, and its repeat is refused.
    let writes = [
        ("PUT", "/secrets/functions/*/versions/*"),
        ("PUT", "/secrets/telemetries/*"),
        ("PATCH", "/registry-credentials/*"),
        ("PUT", "/jwks"),
    ];
    for (method, path) in writes {
        world.nvcf.inject(Fault::lose_reply(method, path));
        world.nvcf.inject(Fault::reply(method, path, 403, json!("Forbidden")));
    }
    let values = ["token-1", "hub-password", "datadog-key", "jwk-1"];
    let second = values.iter().fold(first.clone(), |hcl, it| hcl.replace(it, "unwanted"));
    assert_eq!(world.apply_error(second).errors().len(), 4);

    let log = world.nvcf.during(|| world.apply(&first));
    assert!(writes.iter().all(|(method, path)| log.iter().any(|it| it.is(method, path))));
    assert_eq!(world.nvcf.account().versions[&world.version_id()].secrets["token"], "token-1");
}

#[test]
fn a_plan_with_no_changes_costs_a_few_reads_for_each_object() {
    let world = World::hosted();
    world.apply_only(unrelated(IMAGE));
    let log = world.nvcf.during(|| world.plan(unrelated(IMAGE)).is_empty());
    // A function takes its version, its siblings and its deployment. A cluster takes the list, and its agent's settings.
    assert_eq!(Vec::from_iter(log.iter().map(|it| it.method.as_str())), ["GET"; 7], "{log:#?}");
}
