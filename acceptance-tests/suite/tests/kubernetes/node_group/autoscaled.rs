//! Pools that grow from zero. No autoscaler runs: each test adds the nodes that one would.

use gpufleet_sandbox::{Scheduler, eventually};

use super::*;

const FUNCTION: &str = "gpufleet_function.f";
const TWO_OF_FOUR: &str =
    r#"autoscaled = { max_nodes = 2, node = { gpu = 4, cpu = 48, memory = "192Gi" } }"#;
const ON_GROUP: &str = "node_group = gpufleet_node_group.g.name";
const L4: &str = r#"gpu = { count = 4, model = "NVIDIA L4" }"#;

fn function(project: &str, attributes: &[&str]) -> String {
    format!(
        "resource \"gpufleet_function\" \"f\" {{\nname = \"f\"\nproject = {project:?}\nimage = \"a\"\n\
         rollout = {{ min_ready = \"0s\" }}\n{}\n}}\n",
        attributes.join("\n")
    )
}

/// A node with four GPUs, and no label of feature discovery.
fn bare_node(labels: &[(&str, &str)]) -> Node {
    let node = Node::cpu_only(&unique("node")).capacity("nvidia.com/gpu", 4);
    labels.iter().fold(node, |node, (key, value)| node.label(key, value))
}

fn await_unschedulable_pod(sandbox: &Sandbox, project: &str) {
    eventually("a pod waits for a node", || {
        sandbox
            .get(&format!("/api/v1/namespaces/{project}/pods"))
            .to_string()
            .contains("Unschedulable")
    });
}

#[test]
fn a_pool_at_zero_plans_in_silence_and_apply_waits_for_its_first_node() {
    // The only node has no GPU, so that the quota too has nothing but the pool to count on.
    let sandbox = Sandbox::start(&[Scheduler::Kueue]);
    sandbox.add_node(Node::cpu_only("system").label("cloud.google.com/gke-nodepool", "system"));
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(r#"checks = "error""#));
    let hcl = |attributes: &str| {
        group(
            "burst",
            &format!(
                "node_selector = {{ \"cloud.google.com/gke-nodepool\" = \"burst\" }}\n{TWO_OF_FOUR}"
            ),
        ) + "resource \"gpufleet_quota\" \"q\" {\nname = \"q\"\nproject = \"default\"\nlimit = { gpu = 16 }\n}\n"
            + &function("default", &[ON_GROUP, "quota = gpufleet_quota.q.name", attributes])
    };
    stack.plan_error(hcl(&format!("{L4}\nreplicas = 3"))).assert_error_at("replicas", "can hold 2");
    stack.plan_error(hcl("gpu = { count = 8 }")).assert_error_at("gpu", "has 4");
    stack.plan(hcl(L4)).assert_no_warnings();

    let apply = stack.spawn_apply(hcl(L4));
    await_unschedulable_pod(&sandbox, "default");
    let card = ("cloud.google.com/gke-accelerator", "nvidia-l4");
    let node = sandbox.add_node(bare_node(&[("cloud.google.com/gke-nodepool", "burst"), card]));
    apply.wait().assert_success().diagnostics().assert_no_warnings();
    assert_eq!(
        [stack.get(GROUP, "/status/ready"), stack.get(FUNCTION, "/status/ready")],
        [true, true]
    );

    let plan = stack.plan(hcl(L4));
    plan.assert_empty().assert_no_warnings();
    assert_eq!(plan.before(GROUP, "/status/accelerator_type"), "NVIDIA-L4");
    stack.assert_imports(
        hcl(L4),
        &[(GROUP, "burst"), ("gpufleet_quota.q", "q"), (FUNCTION, "default/f")],
    );

    // Feature discovery comes, and a scale leaves the template as it is.
    let template =
        || sandbox.get("/apis/apps/v1/namespaces/default/deployments/f")["spec"]["template"].take();
    let before = template();
    sandbox.patch(
        &node_path(&node),
        json!({ "metadata": { "labels": { "nvidia.com/gpu.product": "NVIDIA-L4" } } }),
    );
    stack.apply(hcl(&format!("{L4}\nreplicas = 0")));
    assert_eq!(template(), before);
    sandbox.delete(&node_path(&node));
    let plan = stack.plan(hcl(&format!("{L4}\nreplicas = 0")));
    plan.assert_empty().assert_no_warnings();
    assert_eq!(
        [plan.before(GROUP, "/status/phase"), plan.before(GROUP, "/status/ready")],
        [json!("Empty"), json!(true)]
    );
}

#[test]
fn a_node_that_joins_is_no_drift_unless_it_lacks_the_taint_of_exclusive() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("burst"));
    let project = namespace(sandbox, "team");
    // No cloud's label names this card, so the function takes the group's word for it.
    let attributes = format!(
        "{}\n{TWO_OF_FOUR}\nexclusive = true\nused_by = [{project:?}]\naccelerator_type = \"Tesla P40\"",
        selecting(&name)
    );
    let hcl = group(&name, &attributes)
        + &function(&project, &[ON_GROUP, r#"gpu = { model = "Tesla P40" }"#, "wait = false"]);
    stack.apply(&hcl).assert_no_warnings();

    let kept = || bare_node(&[("pool", &name)]).taint(GROUP_KEY, &name, "NoSchedule");
    let starting = sandbox
        .add_node(kept().capacity("nvidia.com/gpu", 0).condition("Ready", "False", "Starting"));
    let plan = stack.plan(&hcl);
    plan.assert_empty();
    assert_eq!(plan.before(GROUP, "/status/ready"), true);
    sandbox.delete(&node_path(&starting));
    sandbox.add_node(kept());
    sandbox.wait_for(
        &format!("/apis/apps/v1/namespaces/{project}/deployments/f"),
        "/status/readyReplicas",
        1,
    );
    stack.plan(&hcl).assert_empty();

    let open = sandbox.add_node(bare_node(&[("pool", &name)]));
    stack.plan(&hcl).assert_warning("Have the pool give its nodes that taint").apply();
    assert_eq!(taints(&open), [format!("{GROUP_KEY}={name}")]);

    let quota = format!("resource \"gpufleet_quota\" \"q\" {{\nname = {name:?}\n{ON_GROUP}\n}}\n");
    stack.plan(hcl + &quota).assert_warning(&format!("{VOLCANO_KEY}={name}"));
}

#[test]
fn karpenters_pools_rule_nodes_out_at_plan_and_at_apply() {
    let sandbox = Sandbox::start(&[]);
    sandbox.add_node(Node::cpu_only("system"));
    let class = json!({ "group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default" });
    let card =
        json!({ "key": "karpenter.k8s.aws/instance-gpu-name", "operator": "In", "values": ["l4"] });
    sandbox.add_node_pool(
        "gpu",
        json!({ "template": { "spec": { "nodeClassRef": class, "requirements": [card] } } }),
    );
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(r#"checks = "error""#));

    // With no group that says how the pool grows, a lack of nodes is only advice, unless the pool is ruled out.
    let a10g = r#"gpu = { model = "NVIDIA A10G" }"#;
    stack.plan(function("default", &[L4])).assert_warning("NodePool \"gpu\" may add a node");
    stack.plan_error(function("default", &[a10g])).assert_error("No node offers");

    let of_pool = |pool: &str| {
        group(
            "burst",
            &format!("node_selector = {{ \"karpenter.sh/nodepool\" = {pool:?} }}\n{TWO_OF_FOUR}"),
        )
    };
    stack.plan(of_pool("typo")).assert_warning("Karpenter will add no node");
    stack.plan(of_pool("gpu") + &function("default", &[ON_GROUP, L4])).assert_no_warnings();
    let hcl = of_pool("gpu")
        + &function("default", &[ON_GROUP, a10g, r#"timeouts = { create = "10s" }"#]);
    let reason = "cannot give the label karpenter.k8s.aws/instance-gpu-name";
    stack.plan(hcl).assert_warning(reason).apply_error().assert_error(reason);
}

#[test]
fn what_a_node_that_joins_later_could_not_get_is_an_error() {
    let groups = [
        format!("nodes = [\"a\"]\n{TWO_OF_FOUR}"),
        format!(
            "{}\nnode_labels = {{ a = \"b\" }}\nautoscaled = {{ max_nodes = 1 }}",
            selecting("a")
        ),
        format!("{}\nautoscaled = {{ max_nodes = 0, node = {{ gpus = 8 }} }}", selecting("a")),
    ];
    let hcl: String =
        (0..).zip(groups).map(|(n, it)| group_at(&format!("g{n}"), "a", &it)).collect();
    let errors = Stack::new(Cli::Tofu, "provider \"gpufleet\" {}").validate_error(hcl);
    for (attribute, fragment) in [
        ("autoscaled", "cannot be listed"),
        ("node_labels", "Have the pool give"),
        ("autoscaled", "Say what each node offers"),
        ("autoscaled", "from 1 to 1000"),
        ("autoscaled", "gpus"),
    ] {
        errors.assert_error_at(attribute, fragment);
    }
}
