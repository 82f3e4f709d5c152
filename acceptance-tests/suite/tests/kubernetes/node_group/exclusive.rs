use gpufleet_sandbox::{Api, Reply, eventually};

use super::*;

/// A namespace in which pods can be made.
fn project(prefix: &str) -> String {
    let name = unique(prefix);
    Sandbox::shared().create_namespace(&name);
    name
}

fn pod(mut spec: Value) -> Value {
    spec["containers"] = json!([{ "name": "main", "image": "example.com/main" }]);
    json!({ "metadata": { "generateName": "pod-" }, "spec": spec })
}

fn try_pod(project: &str, spec: Value) -> Reply {
    Sandbox::shared().request(
        "POST",
        &format!("/api/v1/namespaces/{project}/pods?dryRun=All"),
        pod(spec),
    )
}

#[test]
fn the_api_server_refuses_another_projects_pod() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("kueue"), unique("kept"));
    let [ours, exempt, theirs] = ["ours", "exempt", "theirs"].map(project);
    let node = add_node(&name, |node| node);
    let hcl = |used_by: &[&str]| {
        let access =
            format!("exclusive = true\nused_by = {used_by:?}\nexempt_namespaces = [{exempt:?}]");
        group(&name, &format!("{}\n{access}", selecting(&name)))
    };
    let exact = json!({ "tolerations": [{ "key": GROUP_KEY, "value": name }] });
    let pods = format!("/api/v1/namespaces/{theirs}/pods");
    let older = sandbox.create(&pods, pod(exact.clone()));
    stack.apply(hcl(&[&ours]));
    assert_eq!(
        sandbox.get(&format!("{RESOURCE_FLAVORS}/{name}"))["spec"]["tolerations"][0]["value"],
        name
    );

    for spec in [
        exact.clone(),
        json!({ "tolerations": [{ "key": GROUP_KEY, "operator": "Exists" }] }),
        json!({ "tolerations": [{ "operator": "Exists" }] }),
        json!({ "nodeName": node }),
    ] {
        try_pod(&theirs, spec).assert_refused("is kept for other projects");
    }
    for spec in [
        json!({}),
        json!({ "tolerations": [{ "key": GROUP_KEY, "value": "other" }] }),
        json!({ "nodeName": "commons" }),
    ] {
        assert!(try_pod(&theirs, spec).is_success());
    }
    assert!(
        try_pod(&ours, exact.clone()).is_success() && try_pod(&exempt, exact.clone()).is_success()
    );
    sandbox.patch(
        &format!("{pods}/{}", older["metadata"]["name"].as_str().unwrap()),
        json!({ "metadata": { "labels": { "still": "editable" } } }),
    );
    stack.assert_imports(hcl(&[&ours]), &[(GROUP, &name)]);

    let joined = add_node(&name, |node| node.taint(GROUP_KEY, &name, "NoSchedule"));
    stack.plan(hcl(&[&ours])).assert_changed(GROUP, &["drift"]);
    sandbox.patch(&node_path(&node), json!({ "spec": { "taints": null } }));
    sandbox.delete(&format!(
        "{ADMISSION}/validatingadmissionpolicybindings/gpufleet-node-group-{name}"
    ));
    let policy = format!("{ADMISSION}/validatingadmissionpolicies/gpufleet-node-group-{name}");
    sandbox.patch(&policy, json!({ "spec": { "validations": [{ "expression": "true" }] } }));
    let plan = stack.plan(hcl(&[&ours]));
    assert_eq!(plan.before(GROUP, "/drift").as_array().unwrap().len(), 4, "{plan}");
    plan.apply();
    eventually("the policy to cover the new node", || {
        !try_pod(&theirs, json!({ "nodeName": joined })).is_success()
    });
    assert_eq!(taints(&node), [format!("{GROUP_KEY}={name}")]);

    // Each of these additions would switch it off.
    let nothing = json!({ "objectSelector": { "matchLabels": { "no": "pod" } } });
    let binding = policy.replace("policies", "policybindings");
    sandbox.patch(
        &binding,
        json!({ "spec": { "matchResources": nothing, "validationActions": ["Warn"] } }),
    );
    let mut conditions = sandbox.get(&policy)["spec"]["matchConditions"].take();
    conditions.as_array_mut().unwrap().push(json!({ "name": "never", "expression": "false" }));
    sandbox.patch(
        &policy,
        json!({ "spec": { "matchConstraints": nothing, "matchConditions": conditions } }),
    );
    eventually("the policy to lapse", || try_pod(&theirs, exact.clone()).is_success());
    let plan = stack.plan(hcl(&[&ours]));
    assert_eq!(plan.before(GROUP, "/drift").as_array().unwrap().len(), 4, "{plan}");
    plan.apply();
    eventually("the policy to hold again", || !try_pod(&theirs, exact.clone()).is_success());

    stack.apply_only(hcl(&[&ours, &theirs]));
    assert!(try_pod(&theirs, exact).is_success());
    stack.destroy();
    assert!(!sandbox.exists(&policy) && taints(&joined).is_empty());
}

#[test]
fn the_plan_names_the_daemon_sets_that_exclusive_would_break() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("kept"));
    let agents = project("agents");
    add_node(&name, |node| node);
    let add = |set: &str, tolerations: Value| {
        let spec =
            pod(json!({ "nodeSelector": { "pool": name }, "tolerations": tolerations }))["spec"]
                .clone();
        let template = json!({ "metadata": { "labels": { "app": set } }, "spec": spec });
        sandbox.create(
            &format!("/apis/apps/v1/namespaces/{agents}/daemonsets"),
            json!({ "metadata": { "name": set }, "spec": { "selector": { "matchLabels": { "app": set } }, "template": template } }),
        );
    };
    add("logs", json!([{ "key": GROUP_KEY, "value": name }]));
    add("plugin", json!([]));
    let hcl = |more: &str| {
        group(&name, &format!("{}\nexclusive = true\nused_by = []\n{more}", selecting(&name)))
    };

    let warnings = stack.plan(hcl("")).diagnostics();
    warnings.assert_warning(&format!("{agents}/logs can tolerate"));
    warnings.assert_warning(&format!("{agents}/plugin would start no new pod"));
    sandbox.delete(&format!("/apis/apps/v1/namespaces/{agents}/daemonsets/plugin"));
    stack.plan(hcl(&format!("exempt_namespaces = [{agents:?}]"))).assert_no_warnings();
}

#[test]
fn only_the_members_of_its_projects_can_read_the_record() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("seen"));
    let (first, second) = (sandbox.new_user(), sandbox.new_user());
    add_node(&name, |node| node);
    let hcl = |viewer: &str| {
        format!(
            "resource \"gpufleet_project\" \"p\" {{\nname = {name:?}\nviewers = [\"user:{viewer}\"]\n}}\n"
        ) + &group(&name, &format!("{}\nvisible_to = [gpufleet_project.p.name]", selecting(&name)))
    };
    let can_read = |user| {
        Api::new(&sandbox.connection().as_user(user))
            .request("GET", &record(&name), Value::Null)
            .is_success()
    };
    stack.apply(hcl(&first.name));
    eventually("the viewer to read the record", || can_read(&first));
    assert!(!can_read(&second));

    let theirs = Stack::new(Cli::Tofu, sandbox.connection().as_user(&first).provider_block(""));
    theirs.apply_only(format!("data \"gpufleet_node_group\" \"g\" {{ name = {name:?} }}"));
    let read = theirs.get("data.gpufleet_node_group.g", "");
    assert_eq!(
        (&read["node_selector"]["pool"], &read["status"]["phase"]),
        (&json!(name), &json!("Unknown"))
    );

    stack.plan(hcl(&second.name)).assert_action(GROUP, Action::Update).apply();
    eventually("the right to move", || can_read(&second) && !can_read(&first));

    sandbox.kubectl(&[
        "create",
        "rolebinding",
        "more",
        "-n",
        &name,
        "--clusterrole=edit",
        "--user",
        &first.name,
    ]);
    stack.plan(hcl(&second.name)).assert_changed(GROUP, &["drift"]);
}
