//! Whatever happens to a group halfway, nothing of it stays on the nodes.

use gpufleet_sandbox::{Answer, eventually};

use super::*;

#[test]
fn a_group_whose_record_was_deleted_is_still_mended_or_cleared() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("kueue"), unique("lost"));
    let (project, node) = (namespace(sandbox, "team"), add_node(&name, |node| node));
    let hcl = group(
        &name,
        &format!(
            r#"nodes       = [{node:?}]
               exclusive   = true
               used_by     = [{project:?}]
               default_env = {{ A = "b" }}
               node_labels = {{ tier = "gold" }}"#
        ),
    );
    stack.apply_only(&hcl);
    sandbox.delete(&record(&name));
    let plan = stack.plan(&hcl);
    assert_eq!(plan.before(GROUP, "/drift/0/change"), "was deleted");
    plan.apply();

    sandbox.delete(&record(&name));
    stack.plan("").assert_action(GROUP, Action::Delete).apply();
    assert!(label(&node, GROUP_KEY).is_null() && label(&node, "tier").is_null());
    assert_eq!(taints(&node), [""; 0]);
    for object in [
        format!("{ADMISSION}/validatingadmissionpolicies/gpufleet-node-group-{name}"),
        format!("{ADMISSION}/validatingadmissionpolicybindings/gpufleet-node-group-{name}"),
        format!("{RESOURCE_FLAVORS}/{name}"),
        shared(&project, "configmaps", &name),
    ] {
        assert!(!sandbox.exists(&object), "{object}");
    }
}

#[test]
fn a_run_that_ends_between_nodes_is_finished_by_the_next() {
    let (proxy, name) = (Sandbox::shared().proxy(), unique("cut"));
    let [reached, missed] = [(); 2].map(|()| add_node(&name, |node| node));
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "native""#));
    let hcl =
        |labels: &str| group(&name, &format!("{}\nnode_labels = {{ {labels} }}", selecting(&name)));
    let halfway = |hcl: &str, key: &str, value: Value| {
        let path = node_path(&missed);
        proxy.intercept(move |request| {
            if request.is_write() && request.path == path { Answer::Hang } else { Answer::Forward }
        });
        proxy.take_requests();
        let running = stack.spawn_apply(hcl);
        eventually("a write to the second node", || {
            proxy.take_requests().iter().any(|it| it.is_write() && it.path.ends_with(&missed))
        });
        eventually("the first node", || label(&reached, key) == value);
        proxy.stop_intercepting();
        running
    };

    stack.apply_only(hcl(""));
    halfway(&hcl("a = 1, b = 2"), "b", json!("2")).interrupt();
    stack.plan(hcl("a = 1, b = 2")).assert_action(GROUP, Action::Update).apply();
    assert_eq!(label(&missed, "b"), "2");

    // The record then reads as configured, and only the node tells that a label is left.
    halfway(&hcl("a = 1"), "b", Value::Null).kill();
    let plan = stack.plan(hcl("a = 1"));
    assert!(plan.before(GROUP, "/drift").to_string().contains("has yet to be removed"), "{plan}");
    plan.apply();
    assert_eq!([label(&missed, "a"), label(&missed, "b")], [json!("1"), Value::Null]);

    halfway("", "a", Value::Null).kill();
    stack.apply_only("");
    assert!(label(&missed, "a").is_null() && !Sandbox::shared().exists(&record(&name)));
}

#[test]
fn records_follow_the_system_namespace() {
    let (sandbox, name) = (Sandbox::shared(), unique("moved"));
    let [old, new] = ["old", "new"].map(|prefix| namespace(sandbox, prefix));
    let provider = |namespace: &str| {
        let settings = format!("kubernetes = {{\nsystem_namespace = {namespace:?}");
        sandbox.provider_block(r#"scheduler = "native""#).replace("kubernetes = {", &settings)
    };
    let hcl = format!("resource \"gpufleet_cluster\" \"c\" {{ name = {name:?} }}\n")
        + &group(&name, &format!("cluster = gpufleet_cluster.c.name\n{}", selecting(&name)));
    let stack = Stack::new(Cli::Tofu, provider(&old));
    stack.apply_only(&hcl);
    stack.set_provider(provider(&new));
    stack.apply(&hcl);
    for (namespace, has_them) in [(old, false), (new, true)] {
        let enrolment = format!("/api/v1/namespaces/{namespace}/configmaps/gpufleet-cluster");
        let records = [enrolment, shared(&namespace, "configmaps", &name)];
        assert_eq!(records.map(|path| sandbox.exists(&path)), [has_them; 2]);
    }
}
