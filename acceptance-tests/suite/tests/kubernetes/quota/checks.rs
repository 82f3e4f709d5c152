//! What a plan says about a quota, and what that costs.

use gpufleet_sandbox::{Answer, Node, RESOURCE_FLAVORS, Sandbox};
use gpufleet_suite::{Cli, Stack, unique};
use serde_json::json;

use super::family::family;
use super::{QUOTA, labelled, make_by_hand, path, quota};
use crate::stack;

#[test]
fn children_are_held_against_their_parent_as_planned_or_as_it_is() {
    let (sandbox, name, theirs) = (Sandbox::shared(), unique("org"), unique("theirs"));
    let gpus = |amount: u8| json!({ "gpu": { "quota": amount, "limit": amount } });
    make_by_hand(sandbox, "kai", &theirs, json!({ "resources": gpus(4) }));
    let sibling = json!({ "gpu": { "quota": 3, "limit": -1 } });
    make_by_hand(
        sandbox,
        "kai",
        &unique("sibling"),
        json!({ "parentQueue": theirs, "resources": sibling }),
    );
    let hcl = family(&name, 8, [5, 4])
        + &labelled(
            "crowded",
            "crowded",
            &format!("parent = {theirs:?}\nguaranteed = {{ gpu = 2 }}"),
        )
        + &labelled("orphan", "orphan", "parent = \"nobody\"")
        + &labelled("leaf", "leaf", "parent = gpufleet_quota.orphan.name")
        + &labelled("nvcf", "default-queue", "limit = { gpu = 8 }");
    stack("kai")
        .plan(hcl)
        .assert_warning("guaranteed.gpu comes to 9 GPUs")
        .assert_warning("guaranteed.gpu comes to 5 GPUs in \"crowded\", \"sibling")
        .assert_warning("There is no queue \"nobody\"")
        .assert_warning("Set kind = \"parent\" on \"orphan\"")
        .assert_warning("NVCF needs");

    let strict =
        Stack::new(Cli::Tofu, sandbox.provider_block("scheduler = \"kai\"\nchecks = \"error\""));
    strict.plan_error(family(&name, 8, [9, 0])).assert_error_at("limit", "raise the parent's to 9");
    strict.set_provider(sandbox.provider_block("scheduler = \"kai\"\nchecks = \"off\""));
    strict.plan(family(&name, 8, [9, 0])).assert_no_warnings();
}

#[test]
fn guarantees_are_held_against_the_nodes_of_their_pool() {
    let (sandbox, flavor) = (Sandbox::shared(), unique("h100"));
    sandbox.add_node(Node::h100(&flavor).label("pool", &flavor));
    let spec = json!({ "nodeLabels": { "pool": flavor } });
    let object = json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": { "name": flavor }, "spec": spec });
    sandbox.create(RESOURCE_FLAVORS, object);
    let team = |name: &str, gpus: u8| {
        let pool = format!("{{ flavor = {flavor:?}, guaranteed = {{ gpu = {gpus} }} }}");
        labelled(name, name, &format!("parent = {flavor:?}\npools = [{pool}]"))
    };
    let stack = stack("kueue");
    stack.plan(team("a", 5) + &team("b", 3)).assert_no_warnings();
    let others = labelled("c", "c", "node_group = \"nowhere\"\nweight = 2")
        + &labelled("d", "d", "limit = { \"nvidia.com/gpus\" = 1 }");
    stack
        .plan(team("a", 5) + &team("b", 4) + &others)
        .assert_warning("and the nodes have 8")
        .assert_warning("no node group or flavor \"nowhere\"")
        .assert_warning("Kueue will ignore weight")
        .assert_warning("No node offers nvidia.com/gpus");
}

#[test]
fn a_stock_volcano_is_said_to_ignore_guarantees() {
    stack("volcano")
        .plan(quota("a", "guaranteed = { gpu = 1 }"))
        .assert_warning("the plugin capacity");
}

#[test]
fn a_quota_that_would_admit_nothing_is_not_written() {
    let (stack, name) = (stack("kai"), unique("orphan"));
    let hcl = quota(&name, "parent = \"nobody\"\ntimeouts = { create = \"1s\" }");
    stack.apply_error(hcl).assert_error("Queue nobody does not exist");
    assert!(!Sandbox::shared().exists(&path("kai", &name)) && !stack.state().contains(QUOTA));
}

#[test]
fn a_plan_of_many_quotas_costs_a_few_requests() {
    let (proxy, name) = (Sandbox::shared().proxy(), unique("many"));
    let stack = Stack::new(Cli::Tofu, proxy.provider_block("scheduler = \"kai\""));
    let hcl = labelled("org", &name, "kind = \"parent\"\nlimit = { gpu = 2 }")
        + &format!(
            r#"resource "gpufleet_quota" "team" {{
                 count      = 200
                 name       = "{name}-${{count.index}}"
                 parent     = gpufleet_quota.org.name
                 guaranteed = {{ gpu = 0.01 }}
               }}"#
        );
    stack.apply_only(&hcl).assert_no_warnings();
    proxy.take_requests();
    stack.plan(&hcl).assert_empty().assert_no_warnings();
    let requests: Vec<_> = proxy.take_requests().into_iter().map(|request| request.path).collect();
    assert!(requests.len() <= 15, "{requests:#?}");
}

#[test]
fn the_refusal_of_an_older_volcano_gets_its_remedy() {
    let proxy = Sandbox::shared().proxy();
    let message = "admission webhook \"validatequeue.volcano.sh\" denied the request: deserved should less equal than capability";
    proxy.intercept_times(
        1,
        |request| request.is_write(),
        Answer::failure(400, "BadRequest", message),
    );
    Stack::new(Cli::Tofu, proxy.provider_block("scheduler = \"volcano\""))
        .apply_error(quota(&unique("old"), "limit = { cpu = 8 }\nguaranteed = { gpu = 1 }"))
        .assert_error("Give `limit` every key");
}
