use gpufleet_sandbox::Answer;

use super::*;

#[test]
fn a_mistyped_node_is_found_at_plan_and_creates_nothing() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("typo"));
    let node = add_node(&name, |node| node);
    let typo = format!("{node}x");
    let hcl = group(&name, &format!("nodes = [{node:?}, {typo:?}]"));
    let plan = stack.plan(&hcl);
    plan.assert_warning(&format!("Did you mean {node:?}?"));
    plan.apply_error().assert_error_at("nodes", &typo);
    assert!(!sandbox.exists(&node_path(&typo)) && !sandbox.exists(&record(&name)));
    assert!(label(&node, GROUP_KEY).is_null() && !stack.state().contains(GROUP));

    stack
        .plan(group(&name, &selecting(&format!("{name}x"))))
        .assert_warning(&format!("Did you mean {name:?}?"));
    stack
        .plan(group(&name, &format!("nodes = [{node:?}]\nnode_labels = {{ pool = \"other\" }}")))
        .assert_warning(&format!("It has another value on {node}."));
    stack.set_provider(sandbox.provider_block(r#"checks = "error""#));
    let errors = stack
        .plan_error(hcl.replace("nodes", "infiniband = true\nrdma_resource = \"rdma/ib\"\nnodes"));
    errors.assert_error_at("nodes", &typo);
    errors.assert_error_at("rdma_resource", "No member offers rdma/ib");
}

#[test]
fn nodes_join_and_leave_a_selector_and_one_apply_brings_their_labels_in_line() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("pool"));
    let [relabelled, leaving, moved] = [(); 3].map(|()| add_node(&name, |node| node));
    let hcl = group(&name, &format!("{}\nnode_labels = {{ tier = \"gold\" }}", selecting(&name)));
    stack.apply(&hcl);

    sandbox.delete(&node_path(&leaving));
    sandbox.kubectl(&["label", "node", &relabelled, "theirs=yes"]);
    stack.plan(&hcl).assert_empty();

    let joined = add_node(&name, |node| node);
    sandbox.kubectl(&["label", "--overwrite", "node", &relabelled, "tier=tin"]);
    sandbox.kubectl(&["label", "--overwrite", "node", &moved, "pool=other"]);
    let plan = stack.plan(&hcl);
    let drift = plan.before(GROUP, "/drift");
    let of = |node: &str| {
        drift
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["object"] == format!("Node {node}"))
            .unwrap()
    };
    assert_eq!(of(&joined)["change"], "is missing");
    assert_eq!(of(&relabelled)["manager"], "kubectl-label");
    assert!(of(&moved)["change"].as_str().unwrap().contains("no longer a member"));
    assert_eq!(plan.before(GROUP, "/status/gpus"), 16);
    plan.apply();
    assert_eq!(
        [&joined, &relabelled, &moved].map(|node| label(node, "tier")),
        [json!("gold"), json!("gold"), Value::Null]
    );
    assert_eq!(label(&relabelled, "theirs"), "yes");
}

#[test]
fn a_listed_node_that_left_is_reported_and_blocks_nothing() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("left"));
    let [stays, leaves] = [(); 2].map(|()| add_node(&name, |node| node));
    let nodes = format!("nodes = [{stays:?}, {leaves:?}]");
    stack.apply(group(&name, &nodes));
    sandbox.delete(&node_path(&leaves));

    stack.plan(group(&name, &nodes)).assert_empty().assert_warning("has left the cluster");
    stack.apply(group(&name, &format!("{nodes}\nprivileged = true")));
    assert_eq!(
        stack.get(GROUP, "/status/unhealthy_nodes"),
        json!({ &leaves: "not in the cluster" })
    );
    assert!(!sandbox.exists(&node_path(&leaves)));
}

/// Groups are planned side by side, and each takes a node from one that may be planned a moment later.
#[test]
fn a_ring_of_groups_passes_its_nodes_on_in_whatever_order_they_are_planned() {
    let (stack, pool) = (stack("native"), unique("ring"));
    let nodes: Vec<_> = (0..20).map(|_| add_node(&pool, |node| node)).collect();
    let turned_by = |steps: usize| -> String {
        let one = |(n, node)| {
            group_at(&format!("g{n}"), &format!("{pool}-{n}"), &format!("nodes = [{node:?}]"))
        };
        nodes.iter().cycle().skip(steps).take(nodes.len()).enumerate().map(one).collect()
    };
    stack.apply_only(turned_by(0));
    stack.plan(turned_by(1));
    for _ in 0..10 {
        stack.replan(&["-parallelism=20", "-refresh=false"]).assert_no_warnings();
    }
    stack.destroy();
}

#[test]
fn two_groups_swap_nodes_in_one_apply_but_never_share_one() {
    let (sandbox, stack) = (Sandbox::shared(), stack("volcano"));
    let (a, b, project) = (unique("a"), unique("b"), namespace(sandbox, "team"));
    let [one, two] = [(); 2].map(|()| add_node(&a, |node| node.taint("theirs", "x", "NoSchedule")));
    let of_a = |node: &str| {
        let attributes = format!(
            "nodes = [{node:?}]\nexclusive = true\nused_by = [{project:?}]\nnode_labels = {{ a = \"1\" }}"
        );
        group_at("a", &a, &attributes)
    };
    let of_b = |node: &str| {
        group_at("b", &b, &format!("nodes = [{node:?}]\nnode_labels = {{ b = \"1\" }}"))
    };
    stack.apply(of_a(&one) + &of_b(&two));

    stack.plan(of_a(&two) + &of_b(&one)).assert_no_warnings().apply();
    stack.assert_refresh_is_quiet();
    let marks = |node| [GROUP_KEY, VOLCANO_KEY, "a", "b"].map(|key| label(node, key));
    assert_eq!(marks(&one), [json!(b), json!(b), Value::Null, json!("1")]);
    assert_eq!(marks(&two), [json!(a), json!(a), json!("1"), Value::Null]);
    assert_eq!(
        (taints(&one), taints(&two)),
        (vec!["theirs=x".into()], vec!["theirs=x".into(), format!("{GROUP_KEY}={a}")])
    );

    stack
        .plan_error(of_a(&two) + &of_b(&two))
        .assert_error_at("nodes", &two)
        .assert_mentions("one group only");

    let intruder = unique("c");
    let hcl = group(&intruder, &format!("{}\ntimeouts = {{ create = \"4s\" }}", selecting(&a)));
    stack.without_state().apply_error(hcl).assert_error(&format!("Node group {b:?} has {one}."));
    assert!(!sandbox.exists(&record(&intruder)));

    let renamed = group_at("b", &intruder, &format!("nodes = [{one:?}]"));
    stack.plan(of_a(&two) + &renamed).assert_no_warnings().apply().assert_no_warnings();
    assert_eq!(label(&one, GROUP_KEY), intruder);
    stack.destroy();
    assert_eq!(taints(&two), ["theirs=x"]);
}

#[test]
fn a_node_that_comes_to_match_two_selectors_is_reported_and_not_fought_over() {
    let (stack, a, b) = (stack("volcano"), unique("a"), unique("b"));
    add_node(&a, |node| node);
    add_node(&b, |node| node.label("rack", &b));
    let hcl = group(&a, &selecting(&a))
        + &group_at("b", &b, &format!("node_selector = {{ rack = {b:?} }}"));
    stack.apply(&hcl);

    let both = add_node(&a, |node| node.label("rack", &b));
    let plan = stack.plan(&hcl);
    plan.assert_empty().assert_warning("one group only");
    assert_eq!(
        plan.before(GROUP, "/status/unhealthy_nodes"),
        json!({ both: format!("also in node group {b:?}") })
    );
}

#[test]
fn a_taint_added_meanwhile_is_kept_and_a_failure_does_not_taint_the_group() {
    let (sandbox, name) = (Sandbox::shared(), unique("race"));
    let (project, node) = (namespace(sandbox, "team"), add_node(&name, |node| node));
    let proxy = sandbox.proxy();
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "native""#));
    let hcl =
        group(&name, &format!("nodes = [{node:?}]\nexclusive = true\nused_by = [{project:?}]"));

    let denial = Answer::failure(403, "Forbidden", "hands off the nodes");
    proxy.intercept_times(
        1,
        |request| request.is_write() && request.path.contains("/nodes/"),
        denial,
    );
    stack.apply_only(&hcl).assert_warning("hands off the nodes");
    assert!(!stack.state().is_tainted(GROUP));

    let racing = node.clone();
    proxy.intercept(move |request| {
        if request.json()["spec"]["taints"].is_array() && taints(&racing).is_empty() {
            let theirs = json!([{ "key": "late", "value": "x", "effect": "NoSchedule" }]);
            sandbox.patch(&node_path(&racing), json!({ "spec": { "taints": theirs } }));
        }
        Answer::Forward
    });
    stack.plan(&hcl).assert_action(GROUP, Action::Update).apply();
    assert_eq!(taints(&node), ["late=x".to_owned(), format!("{GROUP_KEY}={name}")]);
    stack.destroy();
}
