//! What others add, from the plan to the report and back into the configuration.

use gpufleet_sandbox::{Node, Scheduler, eventually, local_queues};
use gpufleet_suite::{Action, Cli, Stack, unique};
use serde_json::json;

use crate::report::{PlanJson, command, run};
use crate::sandbox;

const FUNCTION: &str = "gpufleet_function.f";
const NATIVE: &str = r#"scheduler = "native""#;

fn function(name: &str, attributes: &str) -> String {
    format!(
        "resource \"gpufleet_function\" \"f\" {{\nname = {name:?}\nproject = \"default\"\nimage = \"a:1\"\n{attributes}\n}}\n"
    )
}

fn deployment(name: &str) -> String {
    format!("/apis/apps/v1/namespaces/default/deployments/{name}")
}

#[test]
fn the_line_that_the_report_prints_accepts_the_finding_until_it_is_taken_out() {
    for cli in Cli::ALL {
        let (stack, name) = (Stack::new(cli, sandbox().provider_block(NATIVE)), unique("serve"));
        let (hcl, target) = (function(&name, "replicas = 0"), format!("deployment/{name}"));
        stack.apply_only(&hcl);
        let template = || sandbox().get(&deployment(&name))["spec"]["template"].take();
        let applied = template();
        sandbox().kubectl(&["set", "env", &target, "TOKEN=hunter2"]);
        sandbox().kubectl(&["set", "image", &target, "*=a:2"]);
        let edited = template();

        let plan = PlanJson::of(&stack, &[]);
        assert!(!plan.0.contains("hunter2"));
        let container = format!("spec.template.spec.containers[{name}]");
        let line = format!(
            r#"ignore_drift = {{ fields = ["{container}.env[TOKEN]", "{container}.image"] }}"#
        );
        let added = format!("{container}.env[TOKEN] was added by kubectl-set");
        plan.report(&[])
            .assert_code(2)
            .assert_says(&added)
            .assert_says(&format!("To keep it, add: {line}"));
        assert_eq!(plan.json()["findings"][0]["accept_with"], json!([line]));

        stack.configure(function(&name, &format!("replicas = 0\n{line}")));
        PlanJson::of(&stack, &[]).report(&["--fail-on", "drift"]).assert_code(0);
        stack.apply(function(&name, &format!("replicas = 0\n{line}")));
        assert_eq!(template(), edited);
        PlanJson::of(&stack, &[])
            .report(&[])
            .assert_code(0)
            .assert_says("\nAccepted")
            .assert_says(&added);

        stack.configure(&hcl);
        PlanJson::of(&stack, &[])
            .report(&["--fail-on", "drift"])
            .assert_code(2)
            .assert_says(&added);
        stack.apply(&hcl);
        assert_eq!(template(), applied);
    }
}

#[test]
fn the_providers_ignore_drift_takes_effect_with_no_apply() {
    let (stack, name) = (Stack::new(Cli::Tofu, sandbox().provider_block(NATIVE)), unique("serve"));
    let hcl = function(&name, "replicas = 0");
    stack.apply_only(&hcl);
    sandbox().kubectl(&["set", "image", &format!("deployment/{name}"), "*=a:2"]);
    stack.plan(&hcl).assert_action(FUNCTION, Action::Update);
    stack.set_provider(
        sandbox()
            .provider_block(&format!("{NATIVE}\nignore_drift = {{ managers = [\"kubectl-*\"] }}")),
    );
    let plan = PlanJson::of(&stack, &[]);
    plan.report(&[]).assert_code(0);
    assert_eq!(plan.json()["accepted_changes"][FUNCTION][0]["manager"], "kubectl-set");
}

#[test]
fn undoing_an_addition_leaves_the_url_known_to_what_uses_it() {
    let (stack, name) = (Stack::new(Cli::Tofu, sandbox().provider_block(NATIVE)), unique("serve"));
    let hcl = function(&name, "replicas = 0\nport = 80");
    stack.apply_only(&hcl);
    sandbox().patch(&deployment(&name), json!({ "spec": { "paused": true } }));
    let plan = stack.plan(&hcl);
    plan.assert_action(FUNCTION, Action::Update);
    assert_eq!(plan.after(FUNCTION, "/url"), format!("http://{name}.default.svc:80"));
}

/// A refresh reads only the first few objects of a kind by name.
#[test]
fn an_addition_is_drift_in_an_object_that_is_read_from_a_list_too() {
    let (stack, name) = (Stack::new(Cli::Tofu, sandbox().provider_block(NATIVE)), unique("many"));
    let hcl = function(&name, "count = 5\nreplicas = 0")
        .replace(&name, &format!("{name}-${{count.index}}"));
    stack.apply_only(hcl);
    stack.assert_refresh_is_quiet();
    for index in 0..5 {
        let addition = json!({ "spec": { "template": { "spec": { "hostPID": true } } } });
        sandbox().patch(&deployment(&format!("{name}-{index}")), addition);
    }
    PlanJson::of(&stack, &[]).report(&[]).assert_says("✗ 5 drifted\n");
}

#[test]
fn a_plan_and_a_report_on_a_state_ask_for_no_more_as_tenants_are_added() {
    let (proxy, name) = (sandbox().proxy(), unique("tenant"));
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(""));
    stack.write("kubeconfig", proxy.connection().kubeconfig());
    let [few, more] = [5, 10].map(|tenants| {
        let hcl = format!(
            r#"resource "gpufleet_project" "p" {{
                 count = {tenants}
                 name  = "{name}-${{count.index}}"
               }}
               resource "gpufleet_quota" "q" {{
                 count = {tenants}
                 name  = gpufleet_project.p[count.index].name
                 limit = {{ gpu = 8 }}
               }}
               resource "gpufleet_function" "f" {{
                 count    = {tenants}
                 name     = "serve"
                 project  = gpufleet_project.p[count.index].name
                 quota    = gpufleet_quota.q[count.index].name
                 image    = "a:1"
                 port     = 80
                 replicas = 0
               }}"#
        );
        stack.apply_only(&hcl);
        proxy.take_requests();
        stack.plan(&hcl).assert_empty();
        let of_plan = proxy.take_requests();
        let options = ["--state", "terraform.tfstate", "--kubeconfig", "kubeconfig"];
        run(command(&options).current_dir(stack.dir())).assert_code(0);
        [of_plan, proxy.take_requests()]
            .map(|all| Vec::from_iter(all.iter().map(ToString::to_string)))
    });
    for (few, more) in few.iter().zip(&more) {
        println!("{} requests", more.len());
        assert!(more.len() == few.len() && more.len() <= 30, "{few:#?}\n{more:#?}");
    }
}

#[test]
fn a_stuck_restart_an_autoscaler_that_cannot_act_and_a_held_queue_are_unhealthy() {
    let (sandbox, name) = (gpufleet_sandbox::Sandbox::start(&[Scheduler::Kueue]), unique("serve"));
    sandbox.add_node(Node::cpu_only(&name).gpus("card", 4, 1024));
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(""));
    let pace = r#"rollout = { min_ready = "0s" }"#;
    let scaling =
        "resources = { cpu = \"1m\" }\nautoscaling = { max = 2, target_cpu_percent = 60 }";
    let hcl = [
        function(&name, &format!("{pace}\nreplicas = 4\ngpu = {{ count = 1 }}")),
        function("scaled", &format!("{pace}\n{scaling}")).replace("\"f\"", "\"scaled\""),
        "resource \"gpufleet_quota\" \"q\" {\nname = \"q\"\nproject = \"default\"\nlimit = { gpu = 1 }\n}".to_owned(),
    ];
    stack.apply_only(hcl.concat());

    sandbox.patch(
        &format!("{}/q", local_queues("default")),
        json!({ "spec": { "stopPolicy": "Hold" } }),
    );
    let condition = json!({ "type": "ScalingActive", "status": "False", "reason": "FailedGetResourceMetric", "message": "no metrics" });
    sandbox.patch(
        "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/scaled/status",
        json!({ "status": { "desiredReplicas": 0, "conditions": [condition] } }),
    );
    sandbox.kubectl(&["cordon", &name]);
    sandbox.kubectl(&["rollout", "restart", &format!("deployment/{name}")]);
    eventually("a new pod finds no node", || {
        json!(sandbox.list("/api/v1/namespaces/default/pods")).to_string().contains("Unschedulable")
    });
    sandbox.wait_for(&deployment(&name), "/status/updatedReplicas", 1);

    let plan = PlanJson::of(&stack, &[]);
    plan.report(&[]).assert_code(2).assert_says("stuck").assert_says("metrics").assert_says("Hold");
    assert_eq!(plan.json()["counts"], json!({ "drift": 0, "unapplied": 0, "health": 3 }));
}
