//! Importing what this provider wrote before, as after a killed create.

use super::*;

const GROUP: &str = "gpufleet_node_group.g";

fn editors_binding(project: &str) -> String {
    format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{project}/rolebindings/gpufleet-editors")
}

/// A node group with no members.
fn group(name: &str, attributes: &str) -> String {
    format!(
        "resource \"gpufleet_node_group\" \"g\" {{\nname = {name:?}\n\
         node_selector = {{ pool = {name:?} }}\n{attributes}\n}}\n"
    )
}

fn record(group: &str) -> String {
    format!("/api/v1/namespaces/kube-system/configmaps/gpufleet-node-group-{group}")
}

#[test]
fn an_enrolment_that_was_damaged_before_its_import_or_a_kill_is_mended() {
    let (sandbox, proxy) = (Sandbox::shared(), Sandbox::shared().proxy());
    let system = namespace(sandbox, "system");
    let within = format!("kubernetes = {{\nsystem_namespace = {system:?}");
    let stack = Stack::new(Cli::Tofu, proxy.provider_block("").replace("kubernetes = {", &within));
    let hcl = "resource \"gpufleet_cluster\" \"c\" {\nname = \"main\"\n}\n";
    let record = format!("/api/v1/namespaces/{system}/configmaps/gpufleet-cluster");
    stack.without_state().apply_only(hcl);
    let data = sandbox.get(&record)["data"].take();

    sandbox.patch(&record, json!({ "data": { "require": "{" } }));
    stack.apply_only(hcl.to_owned() + &import_block("gpufleet_cluster.c", "main"));
    assert_eq!(sandbox.get(&record)["data"], data);

    sandbox.patch(&record, json!({ "data": { "name": "other" } }));
    held_at("configmaps", Answer::Hang, &proxy, &stack, hcl).kill_providers();
    stack.apply_only(hcl);
    assert_eq!(sandbox.get(&record)["data"], data);
}

#[test]
fn importing_a_quota_whose_create_was_killed_makes_its_missing_local_queue() {
    let (sandbox, proxy) = (Sandbox::shared(), Sandbox::shared().proxy());
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "kueue""#));
    let name = namespace(sandbox, "halfway");
    let hcl = format!(
        "resource \"gpufleet_quota\" \"q\" {{\nname = {name:?}\nproject = {name:?}\n\
         limit = {{ gpu = 1 }}\n}}\n"
    );
    held_at("localqueues", Answer::Hang, &proxy, &stack, &hcl).kill_providers();
    stack.apply_only(hcl + &import_block("gpufleet_quota.q", &name));
    assert!(sandbox.exists(&format!("{}/{name}", gpufleet_sandbox::local_queues(&name))));
}

#[test]
fn an_import_of_what_we_made_does_not_take_an_outside_edit_for_the_original() {
    let (sandbox, name) = (Sandbox::shared(), unique("edited"));
    let hcl = project(&name, "editors = [\"group:a\"]\nlabels = { team = \"vision\" }");
    stack("native").apply_only(&hcl);
    let binding = editors_binding(&name);
    sandbox.patch(&binding, json!({ "metadata": { "labels": { "team": null } } }));
    stack("native").apply_only(hcl + "\n" + &import_block(PROJECT, &name));
    assert_eq!(sandbox.get(&binding)["metadata"]["labels"]["team"], "vision");
}

#[test]
fn a_node_group_whose_record_is_damaged_can_be_imported_and_mended() {
    let (sandbox, name) = (Sandbox::shared(), unique("damaged"));
    stack("native").apply_only(group(&name, "exclusive = true\nused_by = [\"default\"]"));
    sandbox.patch(&record(&name), json!({ "data": { "terms": "{" } }));

    stack("native").apply(group(&name, "") + &import_block(GROUP, &name));
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    assert!(!sandbox.exists(&format!("{policies}/gpufleet-node-group-{name}")));
}

#[test]
fn a_child_that_a_write_takes_up_keeps_the_servers_defaults_and_shows_others_additions() {
    let (sandbox, importer) = (Sandbox::shared(), stack("native"));
    let name = namespace(sandbox, "taken");
    let hcl = group(&name, &format!("used_by = [{name:?}]\ndefault_secret_env = {{ A = \"a\" }}"));
    stack("native").apply_only(&hcl);
    // With this record, the import does not know the Secret, whose `type` the server has filled in.
    sandbox.patch(&record(&name), json!({ "data": { "settings": "{" } }));
    let secret = format!("/api/v1/namespaces/{name}/secrets/gpufleet-node-group-{name}");
    sandbox.patch(&secret, json!({ "stringData": { "THEIRS": "b" } }));

    importer.apply_only(hcl.clone() + &import_block(GROUP, &name));
    let drift = importer.plan(&hcl).before(GROUP, "/drift");
    let fields: Vec<_> = drift.as_array().unwrap().iter().map(|it| &it["field"]).collect();
    assert_eq!(fields, ["data.THEIRS"]);
    importer.apply(&hcl);
}

#[test]
fn a_label_that_only_a_child_still_has_at_import_is_drift_if_it_is_ours() {
    let (sandbox, name) = (Sandbox::shared(), unique("left"));
    let hcl = |labels: &str| project(&name, &format!("editors = [\"group:a\"]\n{labels}")) + "\n";
    stack("native").apply_only(hcl("labels = { team = \"vision\" }"));
    let labelled = |labels| json!({ "metadata": { "labels": labels } });
    sandbox.patch(&format!("/api/v1/namespaces/{name}"), labelled(json!({ "team": null })));
    sandbox.patch(&editors_binding(&name), labelled(json!({ "theirs": "stays" })));

    let importer = stack("native");
    let plan = importer.plan(hcl("") + &import_block(PROJECT, &name));
    assert_eq!(plan.before(PROJECT, "/drift/0/field"), "metadata.labels.team");
    assert_eq!(plan.before(PROJECT, "/drift/0/change"), "was left by an earlier apply");
    plan.apply();
    assert_eq!(
        sandbox.get(&editors_binding(&name))["metadata"]["labels"],
        json!({ "app.kubernetes.io/managed-by": "gpufleet", "theirs": "stays" })
    );
}

#[test]
fn an_import_after_a_killed_update_removes_a_variable_that_only_a_copy_still_has() {
    let (sandbox, (proxy, killed)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "copied");
    let hcl = |env: &str| group(&name, &format!("used_by = [{name:?}]\ndefault_env = {{ {env} }}"));
    let copy = format!("/api/v1/namespaces/{name}/configmaps/gpufleet-node-group-{name}");
    killed.apply_only(hcl("A = 1, B = 2"));
    let path = copy.clone();
    held_where(move |it| it == path, Answer::Hang, &proxy, &killed, &hcl("A = 1")).kill_providers();

    stack("native").apply(hcl("A = 1") + &import_block(GROUP, &name));
    assert_eq!(sandbox.get(&copy)["data"], json!({ "A": "1" }));
}

#[test]
fn a_second_import_of_a_hand_made_project_finishes_a_killed_change_of_its_labels() {
    let (sandbox, (proxy, killed)) = (Sandbox::shared(), proxied());
    let name = namespace(sandbox, "again");
    let hcl = |labels: &str| {
        project(&name, &format!("editors = [\"group:a\"]\nlabels = {{ {labels} }}"))
            + "\n"
            + &import_block(PROJECT, &name)
    };
    killed.apply_only(hcl("a = 1"));
    let changed = hcl("a = 2, b = 3");
    held_at("rolebindings", Answer::Hang, &proxy, &killed, &changed).kill_providers();

    stack("native").apply(changed);
    let labels = sandbox.get(&editors_binding(&name))["metadata"]["labels"].take();
    assert_eq!([&labels["a"], &labels["b"]], ["2", "3"]);
}
