//! Faults that last: each is an error that says what is wrong, and none loses an object or hides a change.

use std::collections::BTreeSet;

use gpufleet_sandbox::{Answer, Api, Request, Sandbox, VOLCANO_QUEUES, eventually, unique};
use gpufleet_suite::{Action, Cli, Stack};
use serde_json::{Value, json};

use crate::estate::{Estate, RESOURCES, assert_all_say, assert_each_says};

const IDENTITY: &str = "/api/v1/namespaces/kube-system";
const APPLY: [&str; 4] = ["apply", "-json", "-auto-approve", "-refresh=false"];
const DESTROY: [&str; 4] = ["destroy", "-json", "-auto-approve", "-refresh=false"];
const RELABELLED: &str = r#"labels = { stage = "two" }"#;

/// An estate that is applied, and what state has of it.
fn applied() -> (Estate, [Value; 5]) {
    let estate = Estate::new();
    estate.stack.apply_only(estate.apart(""));
    let state = declared(&estate);
    (estate, state)
}

/// Without `drift` and `status`, which tell of the failure itself.
fn declared(estate: &Estate) -> [Value; 5] {
    RESOURCES.map(|address| {
        assert!(!estate.stack.state().is_tainted(address));
        let mut attributes = estate.stack.get(address, "");
        (attributes["drift"], attributes["status"]) = (Value::Null, Value::Null);
        attributes
    })
}

fn answer_all(estate: &Estate, matches: fn(&Request) -> bool, answer: Answer) {
    estate.proxy.intercept_times(usize::MAX, matches, answer);
}

#[test]
fn no_refusal_or_error_page_takes_a_live_object_from_state() {
    let (estate, before) = applied();
    let stack = &estate.stack;
    let answers = [
        (Answer::gateway_page(404), "not from the Kubernetes API"),
        (Answer::json(404, json!({ "message": "no such cluster" })), "not from the Kubernetes API"),
        (
            Answer::failure(404, "NotFound", "the server could not find the requested resource"),
            "answered 404",
        ),
        (Answer::text(302, "").header("location", "/sign-in"), "302 Found"),
        (Answer::failure(401, "Unauthorized", "Unauthorized"), "credentials were refused"),
    ];
    for (answer, words) in answers {
        answer_all(&estate, |request| request.path != IDENTITY, answer);
        let errors = stack.apply_error(estate.apart("") + &estate.data_sources(&estate.home));
        assert_each_says(&errors, "", words);
        assert_each_says(&errors, "data.", words);
        stack.configure(estate.apart(""));
        assert_all_say(&stack.run(&DESTROY).assert_failure(), words);
        assert_eq!(declared(&estate), before);
    }
}

#[test]
fn a_sign_in_page_or_an_outage_that_outlasts_the_retries_is_an_error() {
    let (estate, before) = applied();
    let paths = estate.main_objects();
    let answers = [
        Answer::gateway_page(200),
        Answer::json(200, json!({})),
        Answer::gateway_page(502),
        Answer::failure(500, "", "etcdserver: request timed out"),
        Answer::Drop,
    ];
    estate.proxy.intercept(move |request| {
        let position = paths.iter().position(|path| *path == request.path);
        position.map_or(Answer::Forward, |position| answers[position].clone())
    });
    assert_each_says(&estate.stack.apply_error(estate.apart("")), "", "Could not read");
    assert_eq!(declared(&estate), before);
}

#[test]
fn whichever_request_of_a_plan_fails_the_plan_is_not_clean() {
    let estate = Estate::new();
    let (stack, name) = (&estate.stack, &estate.name);
    // A check is advice, and is skipped when it cannot be made.
    estate.connect(estate.proxy.connection(), r#"checks = "off""#);
    stack.apply_only(estate.linked(""));
    // A function whose node group is another stack's learns of a change there only by asking.
    let tenant = stack.without_state();
    tenant.apply_only(format!(
        r#"resource "gpufleet_function" "tenant" {{
             name       = "tenant"
             project    = "{name}"
             node_group = "{name}"
             image      = "example.com/detect:1.4"
             replicas   = 0
           }}"#
    ));

    for stack in [stack, &tenant] {
        estate.proxy.stop_intercepting();
        estate.proxy.take_requests();
        stack.replan(&[]).assert_empty();
        let paths: BTreeSet<_> =
            estate.proxy.take_requests().into_iter().map(|it| it.path).collect();
        assert!(paths.len() >= 3, "{paths:?}");
        for path in paths {
            let failing = path.clone();
            estate.proxy.intercept_times(
                usize::MAX,
                move |it| it.path == failing,
                Answer::gateway_page(403),
            );
            let run = stack.run(&["plan", "-json", "-detailed-exitcode"]);
            let is_told =
                run.diagnostics().iter().any(|it| it.mentions("not from the Kubernetes API"));
            let creates =
                run.events("planned_change").iter().any(|it| it["change"]["action"] == "create");
            assert!(run.code != Some(0) && is_told && !creates, "with {path} failing\n{run}");
        }
    }
}

#[test]
fn another_cluster_a_denial_or_a_missing_right_is_named_and_changes_nothing() {
    let (sandbox, (estate, before)) = (Sandbox::shared(), applied());
    let stack = &estate.stack;
    let assert_writes_fail = |update: &str, delete: &str| {
        stack.configure(estate.apart(RELABELLED));
        assert_each_says(&stack.run(&APPLY).assert_failure(), "", update);
        assert_all_say(&stack.run(&DESTROY).assert_failure(), delete);
        assert_eq!(declared(&estate), before);
    };

    let rebuilt = json!({ "metadata": { "name": "kube-system", "uid": "rebuilt" } });
    answer_all(&estate, |request| request.path == IDENTITY, Answer::json(200, rebuilt));
    estate.take_written();
    let stranger = "not the cluster that state belongs to";
    assert_each_says(&stack.plan_error(estate.apart("")), "", stranger);
    assert_writes_fail(stranger, stranger);
    assert_eq!(estate.take_written(), [""; 0]);

    let denial = "admission webhook \"policy.test\" denied the request: frozen";
    answer_all(&estate, Request::is_write, Answer::failure(400, "", denial));
    assert_writes_fail(denial, denial);
    let writes = estate.proxy.take_requests().into_iter().filter(Request::is_write);
    assert_eq!(writes.count(), 2 * RESOURCES.len(), "a denial is not tried again");

    estate.proxy.stop_intercepting();
    let user = sandbox.new_user();
    estate.connect(&estate.proxy.connection().as_user(&user), "");
    let errors = stack.plan_error(estate.apart("") + &estate.data_sources(&estate.home));
    assert_each_says(&errors, "", "cannot get resource");
    assert_each_says(&errors, "data.", "cannot get resource");

    let (role, subject) = (format!("--clusterrole={}", user.name), format!("--user={}", user.name));
    let reading =
        json!([{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"] }]);
    sandbox.create(
        "/apis/rbac.authorization.k8s.io/v1/clusterroles",
        json!({ "metadata": { "name": user.name }, "rules": reading }),
    );
    sandbox.kubectl(&["create", "clusterrolebinding", &user.name, &role, &subject]);
    let reader = Api::new(&sandbox.connection().as_user(&user));
    eventually("the right", || reader.request("GET", IDENTITY, Value::Null).is_success());
    stack.plan(estate.apart("")).assert_empty();
    assert_writes_fail("cannot patch resource", "Grant that right");
}

#[test]
fn a_kind_is_gone_only_when_its_definition_is() {
    let (sandbox, proxy) = (Sandbox::shared(), Sandbox::shared().proxy());
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "volcano""#));
    let hcl = format!("resource \"gpufleet_quota\" \"q\" {{ name = {:?} }}", unique("q"));
    stack.apply_only(&hcl);
    let unserve = |is_defined: bool| {
        proxy.intercept(move |request| {
            match request.path.rsplit_once("/customresourcedefinitions/") {
                Some((_, name)) if !is_defined => Answer::json(
                    404,
                    json!({ "kind": "Status", "reason": "NotFound", "details": { "name": name } }),
                ),
                _ if request.path.starts_with(VOLCANO_QUEUES) => {
                    Answer::text(404, "404 page not found")
                }
                _ if request.path == "/apis" => {
                    let mut list = sandbox.get("/apis");
                    list["groups"]
                        .as_array_mut()
                        .unwrap()
                        .retain(|it| it["name"] != "scheduling.volcano.sh");
                    Answer::json(200, list)
                }
                _ => Answer::Forward,
            }
        });
    };

    unserve(true);
    stack.plan_error(&hcl).assert_error("Could not read Queue");
    unserve(false);
    stack.plan(&hcl).assert_action("gpufleet_quota.q", Action::Create);
    stack.run(&DESTROY).assert_success();
}
