//! What holds for every type, whatever goes wrong.

use gpufleet_fakes::runai::{CLIENT_ID, CLIENT_SECRET, FakeRunai, Generation};
use gpufleet_fakes::{Fault, FaultKind, RandomFaults};
use gpufleet_suite::{Action, eventually};
use serde_json::{Value, json};

use crate::site::Site;

/// One resource of each type, none of which depends on another.
const UNRELATED: &str = r#"
    resource "gpufleet_runai_cluster" "it" {
      name          = "lab"
      version       = "3.0"
      store_install = true
    }
    resource "gpufleet_runai_node_pool" "it" {
      cluster_id  = local.cluster
      name        = "h100"
      label_key   = "gpu"
      label_value = "first"
    }
    resource "gpufleet_runai_department" "it" {
      cluster_id  = local.cluster
      name        = "research"
      description = "first"
    }
    resource "gpufleet_runai_project" "it" {
      cluster_id    = local.cluster
      name          = "vision"
      description   = "first"
      force_destroy = true
    }
    resource "gpufleet_runai_access_rule" "it" {
      subject_type = "group"
      subject_id   = "first"
      role         = "Editor"
      scope_type   = "cluster"
      scope_id     = local.cluster
    }
    resource "gpufleet_runai_inference" "it" {
      project_id    = local.project
      name          = "detect"
      image         = "example.com/detect:first"
      sensitive_env = { HF_TOKEN = "hf-token-first" }
      serving_port  = { container = 8000, authorization_type = "public" }
    }
"#;

fn site(generation: Generation) -> Site {
    let site = Site::with_cluster(generation);
    site.stack
        .write("project.tf", format!("locals {{ project = {} }}", site.add_project("host", 1)));
    site
}

/// The live objects of each type. A cluster brings a pool and a department.
fn counts(site: &Site) -> [usize; 6] {
    let it = site.fake.tenant();
    [&it.clusters, &it.node_pools, &it.departments, &it.projects, &it.access_rules, &it.inferences]
        .map(|table| table.values().filter(|row| row["deletedAt"].is_null()).count())
}

const BEFORE: [usize; 6] = [1, 1, 1, 1, 0, 0];
const AFTER: [usize; 6] = [2, 3, 3, 2, 1, 1];

fn set_state(site: &Site, cluster_id: &str, state: &str) {
    site.fake.tenant().clusters.get_mut(cluster_id).unwrap()["status"]["state"] = state.into();
}

#[test]
fn with_one_request_in_five_failing_each_apply_converges_and_no_secret_is_shown() {
    for (seed, generation) in (1..).zip(Generation::ALL) {
        let site = site(generation);
        let stack = site.stack.without_state().capture_logs();
        site.fake.set_random_faults(RandomFaults::new(seed).with(FaultKind::ExpiredToken));
        let mut shown = String::new();
        for hcl in [UNRELATED, &UNRELATED.replace("first", "second").replace("lab\"", "lab 2\"")] {
            shown += &stack.apply(hcl).to_string();
            assert_eq!(counts(&site), AFTER, "seed {seed}");
        }
        shown += &(stack.destroy().to_string() + &stack.logs());
        assert_eq!(counts(&site), BEFORE, "seed {seed}");
        assert!(site.fake.injected().len() > 3);

        let tokens = site.fake.tenant().tokens.clone();
        let secrets = [CLIENT_SECRET, "hf-token", "install-credential"];
        for secret in tokens.iter().map(String::as_str).chain(secrets) {
            assert!(!shown.contains(secret), "{secret} is shown");
        }
    }
}

#[test]
fn no_lost_reply_makes_an_object_twice_and_what_state_lacks_is_reported() {
    let site = site(Generation::V3_0);
    let paths =
        ["/clusters", "/node-pools", "/departments", "/projects", "/access-rules", "/inferences"];
    for path in paths {
        site.fake.inject(Fault::lose_reply("POST", path));
        site.fake.inject(Fault::lose_reply("DELETE", &format!("{path}/*")));
    }
    site.stack.apply_only(UNRELATED).assert_no_warnings();
    assert_eq!(paths.map(|path| site.fake.requests("POST", path).len()), [1; 6]);

    let after_a_kill = site.stack.without_state();
    let imports =
        after_a_kill.assert_reports_lost_objects(UNRELATED, &site.stack.state().addresses());
    after_a_kill.apply(imports + UNRELATED);
    assert_eq!(counts(&site), AFTER);

    after_a_kill.destroy();
    site.fake.assert_faults_happened();
    // What is gone already is deleted without complaint.
    site.stack.run(&["destroy", "-json", "-auto-approve", "-refresh=false"]).assert_success();
    assert_eq!(counts(&site), BEFORE);
}

#[test]
fn no_refusal_error_page_or_other_control_plane_takes_an_object_out_of_state() {
    let site = site(Generation::V3_0);
    site.stack.apply_only(UNRELATED);
    let no_tenant = json!({ "code": 404, "message": "tenant not found" });
    site.stack.assert_outlives_refusals(&site.fake, &[(404, no_tenant)]);

    let other = FakeRunai::start(Generation::V3_0);
    site.stack
        .set_provider(format!("provider \"gpufleet\" {{ runai = {{ url = {:?} }} }}", other.url()));
    site.stack.assert_notices_another_target("Connected to another Run:ai control plane");
}

#[test]
fn settings_that_are_not_known_yet_do_not_fail_a_plan() {
    let site = site(Generation::V2_24);
    site.stack.set_provider(format!(
        r#"resource "terraform_data" "id" {{ input = {CLIENT_ID:?} }}
           provider "gpufleet" {{ runai = {{ client_id = terraform_data.id.output }} }}"#
    ));
    let plan = site.stack.plan(UNRELATED);
    assert!(site.fake.log().is_empty());
    plan.apply().assert_no_warnings();

    // One token, and one read for each object but the inference, whose status is elsewhere.
    let log = site.fake.during(|| site.stack.plan(UNRELATED).is_empty());
    assert_eq!(log.len(), 8, "{log:#?}");
}

#[test]
fn ctrl_c_leaves_in_state_all_that_was_made() {
    let site = site(Generation::V3_0);
    let prod = site.cluster_id();
    // Nothing settles, and the provider may not see why.
    set_state(&site, &prod, "Disconnected");
    site.fake.inject(Fault::reply("GET", &format!("/clusters/{prod}"), 403, json!("no")).always());
    let throttled = Fault::reply("GET", "/cluster-install-info", 429, json!("slow down"));
    site.fake.inject(throttled.header("retry-after", "60").always());

    let mut apply = site.stack.spawn_apply(UNRELATED);
    for done in ["department.it: Creation complete", "access_rule.it: Creation complete"] {
        apply.wait_for_output(done);
    }
    let asked = |path: &str| !site.fake.requests("GET", path).is_empty();
    eventually("all else waits", || {
        let projects = Vec::from_iter(site.fake.tenant().projects.keys().cloned());
        counts(&site) == AFTER
            && ["/cluster-install-info", "/node-pools/*", "/workloads/*"].into_iter().all(asked)
            && projects.iter().all(|id| asked(&format!("/projects/{id}")))
    });
    apply.interrupt();
    assert_eq!(site.stack.state().addresses().len(), 6);

    site.fake.clear_faults();
    set_state(&site, &prod, "Connected");
    site.stack.apply(UNRELATED);
    assert_eq!(counts(&site), AFTER);
}

#[test]
fn what_is_being_deleted_is_replaced_once_it_has_gone() {
    let site = site(Generation::V3_0);
    let prod = site.cluster_id();
    site.stack.apply_only(UNRELATED);
    let kinds = ["cluster", "node_pool", "project"];
    let addresses = kinds.map(|kind| format!("gpufleet_runai_{kind}.it"));
    let [cluster, pool, project] = addresses.each_ref().map(|address| site.id(address));
    [&prod, &cluster].into_iter().for_each(|id| set_state(&site, id, "Disconnected"));
    site.fake.call("DELETE", &format!("clusters/{cluster}"), Value::Null);
    site.fake.call("DELETE", &format!("node-pools/{pool}"), Value::Null);
    site.fake.tenant().projects.get_mut(&project).unwrap()["status"]["phase"] = "Deleting".into();

    let plan = site.stack.plan(UNRELATED);
    assert_eq!(addresses.each_ref().map(|address| plan.action(address)), [Action::Replace; 3]);

    // Only the pool cannot be forced, so its successor waits for the cluster.
    let looks = || site.fake.requests("GET", "/node-pools").len();
    let (before, mut apply) = (looks(), site.stack.spawn_apply(UNRELATED));
    apply.wait_for_output("node_pool.it: Creating");
    eventually("the name is awaited", || looks() > before + 6);
    set_state(&site, &prod, "Connected");
    apply.wait().assert_success();
    assert_eq!(counts(&site), AFTER);
}
