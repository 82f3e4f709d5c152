use gpufleet_sandbox::{Node, Sandbox};
use gpufleet_suite::{Action, Cli, Stack, unique};

use super::{FUNCTION, Subject};
use crate::stack;

fn quota(name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_quota\" \"q\" {{\nname = {name:?}\n{attributes}\n}}\n")
}

/// A group, not yet applied, of two new nodes with eight GPUs each.
fn two_nodes() -> String {
    let (sandbox, name) = (Sandbox::shared(), unique("pair"));
    let nodes = ["a", "b"].map(|suffix| format!("{name}-{suffix}"));
    nodes.iter().for_each(|node| _ = sandbox.add_node(Node::h100(node)));
    format!("resource \"gpufleet_node_group\" \"g\" {{\nname = {name:?}\nnodes = {nodes:?}\n}}\n")
}

const ON_QUOTA: &str = "quota = gpufleet_quota.q.name";
const ON_GROUP: &str = "node_group = gpufleet_node_group.g.name";

#[test]
fn a_function_over_its_quota_is_told_the_numbers_and_the_remedy() {
    let (stack, function, limited) =
        (stack("volcano"), Subject::new(), quota(&unique("q"), "limit = { gpu = 16 }"));
    let plan = |attributes: &str| {
        stack.plan(limited.clone() + &function.with(&format!("{ON_QUOTA}\n{attributes}")))
    };
    plan("replicas = 5\ngpu = { count = 4 }")
        .assert_warning("5 replicas x 4 GPUs = 20, and the quota's limit is 16.")
        .assert_warning("Lower replicas to 4, or raise limit.gpu to 20.");
    plan("replicas = 4\ngpu = { count = 4 }").assert_no_warnings();
    plan("resources = { cpu = 1 }\nautoscaling = { max = 5, target_cpu_percent = 50 }\ngpu = { count = 4 }").assert_warning("autoscaling.max");

    let sibling = Subject::new()
        .with(&format!("{ON_QUOTA}\nreplicas = 3\ngpu = {{ count = 4 }}"))
        .replace("\"f\"", "\"g\"");
    let both = limited.clone()
        + &sibling
        + &function.with(&format!("{ON_QUOTA}\nreplicas = 2\ngpu = {{ count = 4 }}"));
    stack.plan(both).assert_warning("other function");
    stack
        .plan(function.with("quota = \"nowhere\""))
        .assert_warning("There is no quota \"nowhere\"");
}

#[test]
fn under_kai_sums_are_exact_and_what_cannot_be_preempted_must_fit_the_guarantee() {
    let (stack, name) = (stack("kai"), unique("q"));
    let share = |label: &str, attributes: &str| {
        Subject::new()
            .with(&format!("{ON_QUOTA}\n{attributes}"))
            .replace("\"f\"", &format!("{label:?}"))
    };
    let tenths = share("a", "gpu = { fraction = 0.1 }") + &share("b", "gpu = { fraction = 0.2 }");
    stack.plan(quota(&name, "limit = { gpu = 0.3 }") + &tenths).assert_no_warnings();

    let elastic = quota(&name, "limit = { gpu = 8 }\nguaranteed = { gpu = 2 }");
    stack.plan(elastic.clone() + &share("a", "gpu = { count = 4 }")).assert_warning("guarantee");
    stack
        .plan(elastic + &share("a", "gpu = { count = 4 }\npreemptible = true"))
        .assert_no_warnings();
}

#[test]
fn a_function_is_checked_against_the_nodes_that_its_group_will_have() {
    let (stack, function, group) = (stack("native"), Subject::new(), two_nodes());
    let plan = |attributes: &str| {
        stack.plan(group.clone() + &function.with(&format!("{ON_GROUP}\n{attributes}")))
    };
    plan("gpu = { count = 9 }").assert_warning("9 GPUs");
    plan("replicas = 3\ngpu = { count = 5 }").assert_warning("Lower replicas to 2");
    plan("gpu = { model = \"H100\" }").assert_warning("NVIDIA-H100-80GB-HBM3");
    plan("gpu = { resource = \"nvidia.com/gpus\" }")
        .assert_warning("Did you mean \"nvidia.com/gpu\"?");
    plan("gpu = { sharing = \"hami\", memory = \"1Gi\" }").assert_warning("HAMi");

    let full = "replicas = 2\ngpu = { count = 8 }\nrollout = { max_unavailable = 0 }";
    plan(full).assert_no_warnings().apply();
    plan(&format!("{full}\nlabels = {{ a = 1 }}")).assert_no_warnings();
    plan(&format!("{full}\nenv = {{ A = 1 }}")).assert_warning("max_unavailable");
}

#[test]
fn a_function_is_checked_against_what_is_above_its_quota_and_the_nodes_of_that() {
    let function = |attributes: &str| Subject::new().with(&format!("{ON_QUOTA}\n{attributes}"));
    let above = "resource \"gpufleet_quota\" \"org\" {\nname = \"org\"\nkind = \"parent\"\nlimit = { gpu = 2 }\n}\n";
    let family = quota(&unique("q"), "parent = gpufleet_quota.org.name") + above;
    stack("kai")
        .plan(family + &function("gpu = { count = 4 }\npreemptible = true"))
        .assert_warning("does not fit quota \"org\", above its own");

    let (stack, group) = (stack("kueue"), two_nodes());
    let placed = quota(&unique("q"), &format!("project = \"default\"\n{ON_GROUP}"));
    let plan = |group: &str, replicas: u8| {
        stack.plan(format!(
            "{group}{placed}{}",
            function(&format!("replicas = {replicas}\ngpu = {{ count = 8 }}"))
        ))
    };
    plan(&group, 2).assert_no_warnings();
    let other = "resource \"gpufleet_node_group\" \"h\" {\nname = \"other\"\nnode_selector = { rack = \"none\" }\n}\n";
    let pools = format!(
        "project = \"default\"\npools = [{{ node_group = gpufleet_node_group.h.name }}, {{ {ON_GROUP} }}]"
    );
    stack
        .plan(quota(&unique("q"), &pools) + &group + other + &function(ON_GROUP))
        .assert_warning("to the wrong pool");
    plan(&group, 3).assert_warning("Lower replicas to 2");
    plan(&group.replace("nodes =", "used_by = [\"other\"]\nnodes ="), 2)
        .assert_warning("without project \"default\"");
}

#[test]
fn as_errors_checks_stop_what_is_new_and_never_an_unrelated_change_or_a_destroy() {
    let stack = Stack::new(
        Cli::Tofu,
        Sandbox::shared().provider_block("scheduler = \"volcano\"\nchecks = \"error\""),
    );
    let (function, name) = (Subject::new(), unique("q"));
    let hcl = |limit: u32, attributes: &str| {
        quota(&name, &format!("limit = {{ gpu = {limit} }}"))
            + &function.with(&format!("{ON_QUOTA}\ngpu = {{}}\n{attributes}"))
    };
    stack.plan_error(hcl(2, "replicas = 3")).assert_error_at("replicas", "does not fit quota");
    stack.apply(hcl(2, "replicas = 2"));
    stack.plan_error(hcl(2, "replicas = 3")).assert_error("does not fit quota");

    stack.set_provider(
        Sandbox::shared().provider_block("scheduler = \"volcano\"\nchecks = \"off\""),
    );
    stack.plan(hcl(1, "replicas = 2")).assert_no_warnings().apply();
    stack.set_provider(
        Sandbox::shared().provider_block("scheduler = \"volcano\"\nchecks = \"error\""),
    );
    stack
        .plan(hcl(1, "replicas = 2\nlabels = { a = 1 }"))
        .assert_warning("does not fit quota")
        .apply();
    stack.destroy();
}

#[test]
fn what_is_unknown_or_unreachable_skips_its_check_and_the_plan_itself_is_still_checked() {
    let over = quota("q", "limit = { gpu = 1 }")
        + &Subject::new().with(&format!("{ON_QUOTA}\ngpu = {{ count = 2 }}"));
    let later = "resource \"terraform_data\" \"later\" {}\n";
    let unknown = "provider \"gpufleet\" {\nscheduler = \"volcano\"\nkubernetes = { host = terraform_data.later.id }\n}";
    Stack::new(Cli::Tofu, unknown).plan(over.clone() + later).assert_warning("does not fit quota");

    let proxy = Sandbox::shared().proxy();
    proxy.intercept(|_| gpufleet_sandbox::Answer::failure(401, "Unauthorized", "not yet"));
    let stack =
        Stack::new(Cli::Tofu, proxy.provider_block("scheduler = \"volcano\"\nchecks = \"error\""));
    let hcl = over.replace("count = 2", "count = length(terraform_data.later.id)") + later;
    stack.plan(hcl).assert_no_warnings().assert_action(FUNCTION, Action::Create);
}

#[test]
fn on_cce_a_model_finds_its_resource_and_missing_components_are_named() {
    let sandbox = Sandbox::start(&[]);
    let cce = |name: &str| {
        Node::cpu_only(name).label("cce.baidubce.com/gpu-share-device-plugin", "disable")
    };
    sandbox.add_node(cce("plain"));
    let (stack, function) =
        (Stack::new(Cli::Tofu, sandbox.provider_block("scheduler = \"volcano\"")), Subject::new());
    let hcl = function.with("gpu = { model = \"Tesla V100-SXM2-32GB\" }");
    stack.plan(&hcl).assert_warning("CCE AI Job Scheduler").assert_warning("GPU Manager");

    sandbox.install(gpufleet_sandbox::Scheduler::Volcano);
    sandbox.add_node(cce("v100").capacity("baidu.com/v100_32g_cgpu", 8));
    stack.plan(&hcl).assert_no_warnings().apply();
    let limits = &sandbox.get(&function.deployment())["spec"]["template"]["spec"]["containers"][0]
        ["resources"]["limits"];
    assert_eq!(*limits, serde_json::json!({ "baidu.com/v100_32g_cgpu": "1" }));
}

#[test]
fn multi_node_is_an_error_on_a_cluster_with_no_leader_worker_set() {
    let hcl = Subject::new().with("multi_node = { nodes = 2 }\nrollout = {}");
    crate::stack("native").plan_error(hcl).assert_error_at("multi_node", "Install LeaderWorkerSet");
}
