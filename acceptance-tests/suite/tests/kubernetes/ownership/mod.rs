//! Telling a resource's own objects from another stack's, and finding what a run left that state never heard of.

mod importing;

use gpufleet_sandbox::{Answer, Proxy, Request, Sandbox};
use gpufleet_suite::{Action, Cli, Running, Stack, eventually, import_block, unique};
use serde_json::{Value, json};

use crate::{namespace, stack};

const FUNCTION: &str = "gpufleet_function.f";
const PROJECT: &str = "gpufleet_project.p";

fn function(project: &str, attributes: &str) -> String {
    format!(
        "resource \"gpufleet_function\" \"f\" {{\nname = \"f\"\nproject = {project:?}\n\
         image = \"example.com/f:1\"\nreplicas = 0\n{attributes}\n}}"
    )
}

fn project(name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_project\" \"p\" {{\nname = {name:?}\n{attributes}\n}}")
}

fn deployment(project: &str) -> String {
    format!("/apis/apps/v1/namespaces/{project}/deployments/f")
}

/// Starts an apply, and returns once a write to `collection` has been given `answer`.
fn held_at(
    collection: &'static str,
    answer: Answer,
    proxy: &Proxy,
    stack: &Stack,
    hcl: &str,
) -> Running {
    held_where(move |path| path.rsplit('/').nth(1) == Some(collection), answer, proxy, stack, hcl)
}

/// As [`held_at`], for a write to any path that matches.
fn held_where(
    matches: impl Fn(&str) -> bool + Clone + Send + Sync + 'static,
    answer: Answer,
    proxy: &Proxy,
    stack: &Stack,
    hcl: &str,
) -> Running {
    let is_fatal = move |request: &Request| request.is_write() && matches(&request.path);
    proxy.take_requests();
    proxy.intercept_times(1, is_fatal.clone(), answer);
    let running = stack.spawn_apply(hcl);
    eventually("the write is held", || proxy.take_requests().iter().any(&is_fatal));
    running
}

fn proxied() -> (Proxy, Stack) {
    let proxy = Sandbox::shared().proxy();
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "native""#));
    (proxy, stack)
}

#[test]
fn another_stacks_object_under_our_name_is_left_alone_and_our_own_restored_one_is_kept() {
    let (sandbox, ours, theirs) = (Sandbox::shared(), stack("native"), stack("native"));
    let name = namespace(sandbox, "rivals");
    let (hcl, path) = (function(&name, ""), deployment(&name));
    ours.apply_only(&hcl);

    let mut backup = sandbox.get(&path);
    sandbox.delete(&path);
    (backup["metadata"]["uid"], backup["metadata"]["resourceVersion"]) = (Value::Null, Value::Null);
    sandbox.create(path.strip_suffix("/f").unwrap(), backup);
    ours.plan(&hcl).assert_empty();

    sandbox.delete(&path);
    theirs.apply_only(&hcl);
    ours.run(&["destroy", "-auto-approve", "-refresh=false"]).assert_success();
    assert!(sandbox.exists(&path));
}

#[test]
fn a_lost_reply_does_not_make_another_stacks_object_ours() {
    let (sandbox, (proxy, ours), name) = (Sandbox::shared(), proxied(), unique("race"));
    let (hcl, theirs) = (project(&name, ""), stack("native"));
    let (their_hcl, path) = (hcl.clone(), format!("/api/v1/namespaces/{name}"));
    proxy.intercept(move |request| {
        if !request.is_write() || sandbox.exists(&path) {
            return Answer::Forward;
        }
        theirs.apply_only(&their_hcl);
        Answer::Drop
    });
    ours.apply_error(&hcl).assert_error("already exists");
    assert!(!ours.state().contains(PROJECT));
}

#[test]
fn what_a_killed_update_added_goes_when_the_configuration_is_put_back() {
    let (sandbox, (proxy, stack)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "killed");
    let (plain, service) = (function(&name, ""), format!("/api/v1/namespaces/{name}/services/f"));
    stack.apply_only(&plain);

    let state_file = stack.dir().join("terraform.tfstate");
    let fuller = function(&name, "port = 80\nmin_available = 1\nenv = { ADDED = \"yes\" }");
    // A CLI that outlives the provider drops the private state. One that dies with it records nothing at all.
    for (cli_dies, change) in [(false, "was not finished"), (true, "killed")] {
        let before = std::fs::read(&state_file).unwrap();
        held_at("poddisruptionbudgets", Answer::Hang, &proxy, &stack, &fuller).kill_providers();
        assert!(sandbox.exists(&service));
        if cli_dies {
            std::fs::write(&state_file, before).unwrap();
        }
        let plan = stack.plan(&plain);
        assert!(plan.before(FUNCTION, "/drift/0/change").to_string().contains(change), "{plan}");
        plan.apply();
        assert!(
            !sandbox.exists(&service)
                && !sandbox.get(&deployment(&name)).to_string().contains("ADDED")
        );
    }
}

#[test]
fn an_adopted_deployment_keeps_its_container_and_selector_through_a_killed_update() {
    let (sandbox, (proxy, stack)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "adopted");
    let (labels, path) = (json!({ "app": "old" }), deployment(&name));
    let pod = json!({ "containers": [{ "name": "server", "image": "example.com/f:1" }] });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec =
        json!({ "replicas": 0, "selector": { "matchLabels": labels }, "template": template });
    sandbox.apply(&path, json!({ "apiVersion": "apps/v1", "kind": "Deployment", "spec": spec }));
    stack.apply_only(function(&name, "") + "\n" + &import_block(FUNCTION, &format!("{name}/f")));

    let made = sandbox.get(&path);
    assert_eq!(made["spec"]["selector"]["matchLabels"], labels);
    let labelled = function(&name, "labels = { team = \"vision\" }");
    held_at("deployments", Answer::Hang, &proxy, &stack, &labelled).kill_providers();
    stack.apply(&labelled);
    assert_eq!(sandbox.get(&path)["spec"], made["spec"]);
}

#[test]
fn ctrl_c_while_a_write_has_no_answer_leaves_the_namespace_in_state_and_untainted() {
    let sandbox = Sandbox::shared();
    for collection in ["namespaces", "rolebindings"] {
        let ((proxy, stack), name) = (proxied(), unique("stopped"));
        let hcl = project(&name, r#"editors = ["group:a"]"#);
        let running = held_at(collection, Answer::ForwardThenHang, &proxy, &stack, &hcl);
        sandbox.wait_for(&format!("/api/v1/namespaces/{name}"), "/status/phase", "Active");
        let warnings = running.interrupt().diagnostics();
        assert!(warnings.warnings().iter().all(|it| it.summary == "Interrupted"), "{warnings}");
        stack.plan(&hcl).assert_action(PROJECT, Action::Update).apply();
    }
}

#[test]
fn a_namespace_has_one_borrower_whose_import_still_puts_back_the_owners_label() {
    let (sandbox, first, second) = (Sandbox::shared(), stack("native"), stack("native"));
    let name = namespace(sandbox, "lent");
    let path = format!("/api/v1/namespaces/{name}");
    sandbox.patch(&path, json!({ "metadata": { "labels": { "tier": "gold" } } }));
    let hcl = project(&name, "existing = true\nlabels = { tier = \"tin\" }");
    first.apply_only(&hcl);

    second.apply_error(project(&name, "existing = true")).assert_error("another stack");
    first.assert_imports(&hcl, &[(PROJECT, &name)]).destroy();
    assert_eq!(sandbox.get(&path)["metadata"]["labels"]["tier"], "gold");
}

#[test]
fn the_owners_label_comes_back_after_two_killed_updates() {
    let (sandbox, (proxy, stack)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "lent");
    let path = format!("/api/v1/namespaces/{name}");
    sandbox.patch(&path, json!({ "metadata": { "labels": { "tier": "gold" } } }));
    let overriding = project(&name, "existing = true\nlabels = { tier = \"tin\" }");
    stack.apply_only(&overriding);

    // The first ends the override unrecorded. The second leaves the owner's value in state, with no record.
    let state_file = stack.dir().join("terraform.tfstate");
    let before = std::fs::read(&state_file).unwrap();
    stack.apply_only(project(&name, "existing = true"));
    std::fs::write(&state_file, before).unwrap();
    held_at("namespaces", Answer::Hang, &proxy, &stack, &overriding).kill_providers();

    stack.apply(&overriding);
    stack.destroy();
    assert_eq!(sandbox.get(&path)["metadata"]["labels"]["tier"], "gold");
}

#[test]
fn a_cap_does_not_take_over_another_stacks_resource_quota() {
    let name = namespace(Sandbox::shared(), "capped");
    let quota = |more: &str| {
        format!(
            "resource \"gpufleet_quota\" \"q\" {{\nname = {name:?}\nproject = {name:?}\n\
             limit = {{ gpu = 1 }}\n{more}\n}}"
        )
    };
    stack("native").apply_only(quota(""));
    stack("volcano").apply_error(quota("cap_namespace = true")).assert_error("someone else made");
}

#[test]
fn an_owner_and_a_borrower_of_one_namespace_keep_off_each_others_members() {
    let (sandbox, name) = (Sandbox::shared(), unique("shared"));
    let (owner, borrower) = (stack("native"), stack("native"));
    let (admins, editors) = (r#"admins = ["user:ada"]"#, r#"editors = ["group:b"]"#);
    let borrowed = project(&name, &format!("existing = true\n{editors}"));
    owner.apply_only(project(&name, admins));
    borrower.apply_only(&borrowed);

    owner.apply_error(project(&name, &format!("{admins}\n{editors}"))).assert_error("someone else");
    borrower.assert_imports(&borrowed, &[(PROJECT, &name)]).destroy();
    let bindings = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/rolebindings");
    assert!(sandbox.exists(&format!("{bindings}/gpufleet-admins")));
}

#[test]
fn a_namespace_that_a_killed_update_began_to_borrow_outlives_destroy() {
    let (sandbox, (proxy, stack)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "flipped");
    stack.apply_only(project(&name, "") + "\n" + &import_block(PROJECT, &name));
    let borrowed = project(&name, "existing = true\neditors = [\"group:a\"]");
    held_at("rolebindings", Answer::Hang, &proxy, &stack, &borrowed).kill_providers();
    stack.destroy();
    assert_eq!(sandbox.get(&format!("/api/v1/namespaces/{name}"))["status"]["phase"], "Active");
}
