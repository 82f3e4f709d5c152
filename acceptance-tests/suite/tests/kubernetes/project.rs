use gpufleet_sandbox::{Answer, Sandbox};
use gpufleet_suite::{Action, Cli, Stack, example, unique};
use serde_json::{Value, json};

use crate::{namespace, stack};

const PROJECT: &str = "gpufleet_project.p";

fn project(name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_project\" \"p\" {{\n  name = {name:?}\n  {attributes}\n}}\n")
}

fn path(name: &str) -> String {
    format!("/api/v1/namespaces/{name}")
}

fn binding(project: &str, members: &str) -> String {
    format!(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/{project}/rolebindings/gpufleet-{members}"
    )
}

#[test]
fn members_and_labels_come_and_go_in_place() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("vision"));
    let full = project(
        &name,
        r#"admins       = ["user:ada@example.com"]
           editors      = ["group:vision-team", "serviceaccount:ci/deployer"]
           pod_security = "baseline"
           labels       = { team = "vision", unset = null }
           annotations  = {}"#,
    );
    stack.apply(&full).assert_no_warnings();
    stack.assert_refresh_is_quiet();
    let labels = &sandbox.get(&path(&name))["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "baseline");
    assert_eq!(labels["app.kubernetes.io/managed-by"], "gpufleet");
    let editors = sandbox.get(&binding(&name, "editors"));
    assert_eq!(editors["roleRef"]["name"], "edit");
    assert_eq!(
        editors["subjects"][1],
        json!({ "kind": "ServiceAccount", "namespace": "ci", "name": "deployer" })
    );
    stack.assert_generates_config(PROJECT, &name);

    let plain = project(&name, r#"viewers = ["group:all"]"#);
    stack.plan(&plain).assert_action(PROJECT, Action::Update).apply();
    assert!(
        !sandbox.exists(&binding(&name, "editors")) && sandbox.exists(&binding(&name, "viewers"))
    );
    assert_eq!(sandbox.get(&path(&name))["metadata"]["labels"]["team"], Value::Null);
    stack.assert_imports(&plain, &[(PROJECT, &name)]);

    stack.destroy();
    assert!(!sandbox.exists(&path(&name)));
}

#[test]
fn outside_changes_show_with_their_author_and_one_apply_repairs_them() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("vision"));
    let hcl = project(
        &name,
        "editors = [\"group:a\"]\nviewers = [\"group:b\"]\nlabels = { team = \"vision\" }",
    );
    stack.apply(&hcl);

    sandbox.kubectl(&["annotate", "namespace", &name, "note=theirs"]);
    sandbox.kubectl(&["label", "namespace", &name, "owner=theirs"]);
    stack.plan(&hcl).assert_empty();

    sandbox.kubectl(&["label", "--overwrite", "namespace", &name, "team=other"]);
    sandbox.delete(&binding(&name, "viewers"));
    let intruder = json!([{ "kind": "User", "name": "mallory" }]);
    sandbox.patch(&binding(&name, "editors"), json!({ "subjects": intruder }));
    let plan = stack.plan(&hcl);
    plan.assert_changed(PROJECT, &["drift", "editors", "labels", "viewers"]);
    assert_eq!(plan.before(PROJECT, "/editors"), json!(["user:mallory"]));
    assert_eq!(
        plan.before(PROJECT, "/drift/0"),
        json!({
            "object": format!("Namespace {name}"), "field": "metadata.labels.team",
            "attribute": "labels[\"team\"]", "change": "was changed", "manager": "kubectl-label",
        })
    );
    plan.apply();
    assert_eq!(sandbox.get(&path(&name))["metadata"]["labels"]["owner"], "theirs");
}

#[test]
fn ignore_changes_is_honoured() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("vision"));
    let hcl =
        project(&name, "labels = { team = \"vision\" }\nlifecycle {\nignore_changes = [labels]\n}");
    stack.apply(&hcl);
    sandbox.kubectl(&["label", "--overwrite", "namespace", &name, "team=other"]);
    stack.plan(&hcl).assert_empty();
}

#[test]
fn create_refuses_what_exists_and_after_an_import_removal_works() {
    let (sandbox, stack) = (Sandbox::shared(), stack("native"));
    let name = namespace(sandbox, "theirs");
    sandbox.kubectl(&["label", "namespace", &name, "team=old", "tier=gold"]);

    stack.apply_error(project(&name, "")).assert_error(&format!("id = {name:?}"));
    assert!(!stack.state().contains(PROJECT));

    let hcl = project(&name, r#"labels = { team = "old", tier = "gold" }"#);
    let stack = stack.assert_imports(&hcl, &[(PROJECT, &name)]);
    stack.apply(project(&name, r#"labels = { team = "new" }"#));
    let labels = &sandbox.get(&path(&name))["metadata"]["labels"];
    assert_eq!((&labels["team"], &labels["tier"]), (&json!("new"), &Value::Null));
}

#[test]
fn of_two_creates_at_once_only_one_wins() {
    let (sandbox, name) = (Sandbox::shared(), unique("race"));
    let (proxy, rival) = (sandbox.proxy(), name.clone());
    proxy.intercept(move |request| {
        if request.is_write() && !sandbox.exists(&path(&rival)) {
            sandbox.create("/api/v1/namespaces", json!({ "metadata": { "name": rival } }));
        }
        Answer::Forward
    });
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(""));
    stack.apply_error(project(&name, "")).assert_error("already exists");
    assert_eq!(
        sandbox.get(&path(&name))["metadata"]["labels"]["app.kubernetes.io/managed-by"],
        Value::Null
    );
}

#[test]
fn a_borrowed_namespace_is_waited_for_and_only_loses_what_we_added() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("backend"));
    let hcl =
        project(&name, "existing = true\nlabels = { ours = \"yes\" }\nviewers = [\"group:all\"]");
    let mut applying = stack.spawn_apply(&hcl);
    applying.wait_for_output("Creating");
    let theirs = json!({ "app.kubernetes.io/managed-by": "Helm" });
    sandbox.create("/api/v1/namespaces", json!({ "metadata": { "name": name, "labels": theirs } }));
    applying.wait().assert_success();
    stack.assert_imports(&hcl, &[(PROJECT, &name)]).destroy();

    let labels = &sandbox.get(&path(&name))["metadata"]["labels"];
    assert_eq!(
        *labels,
        json!({ "app.kubernetes.io/managed-by": "Helm", "kubernetes.io/metadata.name": name })
    );
    assert!(!sandbox.exists(&binding(&name, "viewers")));
}

#[test]
fn destroy_refuses_a_namespace_with_a_claim_until_it_is_forced_or_abandoned() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("data"));
    stack.apply(project(&name, ""));
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    let claims = format!("{}/persistentvolumeclaims", path(&name));
    sandbox.create(&claims, json!({ "metadata": { "name": "weights" }, "spec": spec }));
    stack
        .destroy_error()
        .assert_error("PersistentVolumeClaim weights")
        .assert_mentions("force_destroy");

    stack.apply(project(&name, r#"deletion_policy = "abandon""#));
    stack.destroy();
    assert_eq!(sandbox.get(&path(&name))["status"]["phase"], "Active");

    let stack = stack.assert_imports(project(&name, ""), &[(PROJECT, &name)]);
    stack.apply(project(&name, "force_destroy = true"));
    stack.destroy();
    assert!(!sandbox.exists(&path(&name)));
}

#[test]
fn a_destroy_that_times_out_names_the_finalizer_and_keeps_state() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("held"));
    let hcl = project(&name, r#"timeouts = { delete = "4s" }"#);
    stack.apply(&hcl);
    sandbox.patch(&path(&name), json!({ "metadata": { "finalizers": ["example.com/backup"] } }));
    stack.destroy_error().assert_error("Timed out after 4s").assert_mentions("example.com/backup");
    assert_eq!(stack.plan(&hcl).before(PROJECT, "/drift/0/change"), "is being deleted");
}

#[test]
fn a_failure_after_the_namespace_exists_warns_and_does_not_taint() {
    let (sandbox, name) = (Sandbox::shared(), unique("half"));
    let proxy = sandbox.proxy();
    let denial = Answer::failure(403, "Forbidden", "no bindings today");
    proxy.intercept_times(
        1,
        |request| request.is_write() && request.path.contains("rolebindings"),
        denial,
    );
    let (stack, hcl) = (
        Stack::new(Cli::Tofu, proxy.provider_block("")),
        project(&name, r#"editors = ["group:a"]"#),
    );

    stack.apply_only(&hcl).assert_warning("no bindings today");
    assert!(!stack.state().is_tainted(PROJECT) && !stack.get(PROJECT, "/drift").is_null());
    stack.plan(&hcl).assert_action(PROJECT, Action::Update).apply();
}

#[test]
fn bad_input_is_an_error_at_its_attribute_with_no_cluster() {
    let stack = Stack::new(Cli::Tofu, "provider \"gpufleet\" {}");
    let errors = stack.validate_error(project(
        "Vision",
        r#"editors      = ["vision-team"]
           pod_security = "strict"
           labels       = { "app.kubernetes.io/managed-by" = "me" }
           timeouts     = { create = "ten minutes" }"#,
    ));
    errors.assert_error_at("name", "Vision");
    errors.assert_error_at("editors", "group:NAME");
    errors.assert_error_at("pod_security", "\"restricted\"");
    errors.assert_error_at("labels", "sets");
    errors.assert_error_at("timeouts", "\"1h30m\"");
    crate::stack("native")
        .import_error(project("a", ""), PROJECT, "a/b")
        .assert_error("Expected NAME");
}

#[test]
fn the_examples_apply() {
    let (stack, name) = (stack("native"), unique("vision"));
    let renamed = |file| example(file).replace("\"vision\"", &format!("{name:?}"));
    let resource = renamed("resources/gpufleet_project/resource.tf");
    stack.apply(&resource);
    stack.apply(resource + &renamed("data-sources/gpufleet_project/data-source.tf"));
    let read = stack.get(&format!("data.gpufleet_project.{name}"), "");
    assert_eq!(
        (&read["editors"], &read["usage"]["gpus"]),
        (&json!(["group:vision-team"]), &json!(0))
    );
}

#[test]
fn a_borrower_puts_back_what_it_overrode_and_never_takes_another_stacks_members() {
    let (sandbox, name) = (Sandbox::shared(), unique("shared"));
    let (owner, borrower) = (stack("native"), stack("native"));
    let owned = project(
        &name,
        "editors = [\"group:a\"]\npod_security = \"baseline\"\nlabels = { tier = \"gold\" }",
    );
    owner.apply(&owned);
    borrower
        .apply_error(project(&name, "existing = true\neditors = [\"group:b\"]"))
        .assert_error("another stack");

    let level = "existing = true\npod_security = \"privileged\"";
    borrower.apply(project(&name, &format!("{level}\nlabels = {{ tier = \"tin\" }}")));
    borrower.apply(project(&name, level));
    assert_eq!(sandbox.get(&path(&name))["metadata"]["labels"]["tier"], "gold");
    borrower.destroy();
    owner.plan(&owned).assert_empty();
}

#[test]
fn a_label_that_is_removed_by_hand_and_from_the_configuration_leaves_no_drift() {
    let (stack, name) = (stack("native"), unique("vision"));
    let hcl = |labels: &str| {
        format!("resource \"gpufleet_project\" \"p\" {{\nname = {name:?}\nlabels = {labels}\n}}")
    };
    stack.apply_only(hcl("{ team = \"vision\" }"));
    Sandbox::shared().kubectl(&["label", "namespace", &name, "team-"]);
    stack.apply(hcl("{}"));
}
