//! Faults that pass: a single apply gets through them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use gpufleet_sandbox::{Answer, Connection, FaultKind, Node, RandomFaults, Request, Sandbox};
use gpufleet_suite::{Action, Cli};
use serde_json::json;

use crate::estate::{Estate, RESOURCES};

/// Creates, reads, updates and destroys all five, each in one run with no warning.
fn lives_through(estate: &Estate) {
    let stack = &estate.stack;
    stack.apply_only(estate.linked(r#"labels = { stage = "one" }"#)).assert_no_warnings();
    stack
        .plan(estate.linked(r#"labels = { stage = "one" }"#) + &estate.data_sources(&estate.name))
        .assert_empty();
    stack.apply(estate.linked(r#"labels = { stage = "two" }"#)).assert_no_warnings();
    stack.destroy().assert_no_warnings();
    estate.assert_nothing_is_left();
}

#[test]
fn with_one_request_in_five_failing_a_single_apply_converges() {
    let run = |(seed, scheduler)| {
        let estate = Estate::under(Cli::Tofu, scheduler);
        estate
            .proxy
            .set_random_faults(RandomFaults::new(seed).one_in(5).with(FaultKind::ExpiredToken));
        lives_through(&estate);
        estate.proxy.injected()
    };
    // Side by side, since most of the time goes on pauses.
    let met: BTreeSet<_> = std::thread::scope(|scope| {
        let cases = [(1, "volcano"), (2, "kai"), (3, "kueue"), (4, "native")];
        let runs = cases.map(|case| scope.spawn(move || run(case)));
        runs.into_iter().flat_map(|run| run.join().unwrap()).map(|fault| fault.kind).collect()
    });
    assert!(met.len() >= 7, "{met:?}");
}

#[test]
fn every_write_can_be_held_up_by_admission_and_then_lose_its_reply() {
    let (estate, tries) = (Estate::new(), Mutex::new(HashMap::<String, usize>::new()));
    let hold_up = |request: &Request| match () {
        () if request.path.contains("/services/") => Answer::json(
            409,
            json!({
                "kind": "Status", "reason": "Conflict", "details": { "name": "cap", "kind": "resourcequotas" },
                "message": "Operation cannot be fulfilled on resourcequotas \"cap\": the object has been modified",
            }),
        ),
        () if request.path.contains("/secrets/") => {
            Answer::failure(403, "Forbidden", "secrets is forbidden: status unknown for quota: cap")
        }
        () => Answer::failure(
            500,
            "InternalError",
            "failed calling webhook \"a.test\": connection refused",
        ),
    };
    estate.proxy.intercept(move |request| {
        if !request.is_write() {
            return Answer::Forward;
        }
        let mut tries = tries.lock().unwrap();
        let tries = tries.entry(format!("{request} {}", request.body)).or_default();
        *tries += 1;
        match tries {
            1 => hold_up(request),
            2 => Answer::ForwardThenDrop,
            _ => Answer::Forward,
        }
    });
    lives_through(&estate);
}

#[test]
fn a_cluster_that_is_not_known_at_plan_needs_only_one_apply() {
    let estate = Estate::under(Cli::Terraform157, "volcano");
    let (stack, connection) = (&estate.stack, estate.proxy.connection());
    let host = "${terraform_data.cluster.output}".to_owned();
    estate.connect(&Connection { host, ..connection.clone() }, "");
    let cluster =
        format!("resource \"terraform_data\" \"cluster\" {{ input = {:?} }}\n", connection.host);
    let plan = stack.plan(cluster + &estate.linked(""));
    RESOURCES.iter().for_each(|address| _ = plan.assert_action(address, Action::Create));
    assert!(estate.proxy.take_requests().is_empty());
    plan.apply();
}

#[test]
fn a_failure_to_discover_is_not_held_against_the_rest_of_an_apply() {
    let estate = Estate::new();
    let quota = format!("resource \"gpufleet_quota\" \"q\" {{ name = {:?} }}", estate.name);
    let plan = estate.stack.plan(quota);
    estate.proxy.intercept_times(1, |request| request.path == "/apis", Answer::gateway_page(403));
    plan.apply();
}

#[test]
fn a_list_is_read_to_its_end_and_starts_over_when_it_expires() {
    let (sandbox, estate, has_expired) = (Sandbox::shared(), Estate::new(), AtomicBool::new(false));
    let name = &estate.name;
    for index in 0..5 {
        sandbox.add_node(Node::h100(&format!("{name}-{index}")).label("pool", name));
    }
    let hcl = format!(
        "resource \"gpufleet_node_group\" \"g\" {{\nname = {name:?}\nnode_selector = {{ pool = {name:?} }}\n}}"
    );
    estate.stack.apply_only(&hcl);

    let last = format!("{name}-4");
    estate.proxy.intercept(move |request| {
        if request.path != "/api/v1/nodes" {
            return Answer::Forward;
        }
        let page = sandbox.get(&format!(
            "{}?{}",
            request.path,
            request.query.replace("limit=500", "limit=2")
        ));
        let has_last =
            page["items"].as_array().unwrap().iter().any(|node| node["metadata"]["name"] == last);
        if has_last && !has_expired.swap(true, Ordering::Relaxed) {
            return Answer::failure(410, "Expired", "The provided continue parameter is too old");
        }
        Answer::json(200, page)
    });
    estate.proxy.take_requests();
    estate.stack.apply_only(&hcl);
    assert_eq!(estate.stack.get("gpufleet_node_group.g", "/status/gpus"), 5 * 8);
    let is_start = |request: &&Request| request.to_string() == "GET /api/v1/nodes?limit=500";
    assert_eq!(estate.proxy.take_requests().iter().filter(is_start).count(), 2);
}

#[test]
fn a_smoke_test_fails_for_the_functions_answer_and_not_for_a_fault_on_the_way() {
    let estate = Estate::under(Cli::Tofu, "native");
    let answers = Mutex::new(vec![
        Answer::text(500, "the model is broken"),
        Answer::failure(500, "", "etcdserver: leader changed"),
        Answer::gateway_page(429),
    ]);
    estate.proxy.intercept(move |request| {
        if !request.path.contains("/proxy/") {
            return Answer::Forward;
        }
        answers.lock().unwrap().pop().unwrap_or(Answer::text(200, "asked once too often"))
    });
    let hcl = format!(
        r#"resource "gpufleet_function" "f" {{
             name       = "detect"
             project    = {:?}
             image      = "example.com/detect:1.4"
             port       = 80
             rollout    = {{ min_ready = "0s" }}
             smoke_test = {{}}
           }}"#,
        estate.home
    );
    estate.stack.apply_error(hcl).assert_error("the model is broken");
}
