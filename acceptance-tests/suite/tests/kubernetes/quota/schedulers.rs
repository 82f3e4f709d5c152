//! Schedulers that come, go and change.

use gpufleet_sandbox::{HANDS_OFF, RESOURCE_FLAVORS, Sandbox, Scheduler, eventually};
use gpufleet_suite::{Action, Cli, Stack, unique};
use serde_json::json;

use super::{QUOTA, labelled, path, quota};
use crate::stack;

#[test]
fn naming_another_scheduler_replaces_the_quota() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("moved"));
    let hcl = quota(&name, "limit = { gpu = 8 }");
    stack.apply_only(&hcl);
    stack.set_provider(sandbox.provider_block(""));
    stack.plan(&hcl).assert_empty();

    stack.set_provider(sandbox.provider_block("scheduler = \"kai\""));
    stack
        .plan(&hcl)
        .assert_action(QUOTA, Action::Replace)
        .assert_warning("now names \"kai\"")
        .apply();
    assert!(sandbox.exists(&path("kai", &name)) && !sandbox.exists(&path("volcano", &name)));
}

#[test]
fn a_queue_that_does_not_open_warns_and_is_not_tainted() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("shut"));
    let hcl = quota(
        &name,
        &format!("annotations = {{ {HANDS_OFF:?} = \"\" }}\ntimeouts = {{ create = \"2s\" }}"),
    );
    stack.apply_only(&hcl).assert_warning("has not opened the queue");
    assert!(!stack.state().is_tainted(QUOTA));
    sandbox.patch(
        &format!("{}/status", path("volcano", &name)),
        json!({ "status": { "state": "Open" } }),
    );
    stack.plan(&hcl).assert_action(QUOTA, Action::Update).apply();
    assert_eq!(stack.get(QUOTA, "/status/ready"), true);
}

/// Stands for a chart, whose installation ends when the file `installed` appears.
const CHART: &str = r#"
resource "terraform_data" "chart" {
  provisioner "local-exec" { command = "until [ -e installed ]; do sleep 0.2; done" }
}"#;

/// A node group, a quota that `place` ties to it, and a function on that.
fn tenant(name: &str, order: &str, place: &str) -> String {
    format!(
        r#"resource "gpufleet_node_group" "g" {{
             name          = "{name}"
             node_selector = {{ pool = "{name}" }}
             {order}
           }}
           resource "gpufleet_quota" "q" {{
             name    = "{name}"
             project = "default"
             {place}
           }}
           resource "gpufleet_function" "f" {{
             name     = "{name}"
             project  = "default"
             quota    = gpufleet_quota.q.name
             image    = "example.com/detect:1.4"
             replicas = 0
           }}"#
    )
}

/// One story, since a cluster of its own is dear.
#[test]
fn a_cluster_gets_its_schedulers_one_by_one() {
    let sandbox = Sandbox::start(&[]);
    let detecting = Stack::new(Cli::Tofu, sandbox.provider_block(""));
    let native = quota("native", "project = \"default\"\nlimit = { gpu = 1 }");
    detecting.apply_only(&native);
    assert_eq!(detecting.get(QUOTA, "/id"), "default/native");

    let kueue = Stack::new(Cli::Tofu, sandbox.provider_block("scheduler = \"kueue\""));
    let refusal = kueue.apply_error(quota("a", "timeouts = { create = \"1s\" }"));
    refusal.assert_warning("Kueue is not installed");
    refusal.assert_error("Install Kueue");

    let both = labelled("a", "a", "") + &labelled("b", "b", "");
    // Two stacks name Kueue and wait for it, and one detects it once what it depends on has installed it.
    let (waiting, ordered) = (kueue.without_state(), detecting.without_state());
    let (after_chart, after_group) =
        ("depends_on = [terraform_data.chart]", "depends_on = [gpufleet_node_group.g]");
    let tenants = [
        (&waiting, "waiting", tenant("waiting", "", "node_group = gpufleet_node_group.g.name")),
        (&ordered, "ordered", tenant("ordered", after_chart, after_group) + CHART),
    ];
    let mut applies = vec![kueue.spawn_apply(&both)];
    applies.extend(tenants.iter().map(|(stack, _, hcl)| stack.spawn_apply(hcl)));
    applies.iter_mut().for_each(|applying| applying.wait_for_output("Creating"));
    sandbox.install(Scheduler::Kueue);
    ordered.write("installed", "");
    applies.into_iter().for_each(|applying| _ = applying.wait().assert_success());
    for (stack, name, hcl) in tenants {
        stack.plan(hcl).assert_empty();
        assert_eq!(stack.get(QUOTA, "/status/phase"), "Active");
        let deployment =
            sandbox.get(&format!("/apis/apps/v1/namespaces/default/deployments/{name}"));
        assert_eq!(deployment["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], name);
        stack.destroy();
    }
    detecting.plan(&native).assert_empty().assert_warning("now detects \"kueue\"");

    let flavor = format!("{RESOURCE_FLAVORS}/gpufleet-any");
    sandbox.patch(&flavor, json!({ "metadata": { "finalizers": null } }));
    sandbox.delete(&flavor);
    eventually("the flavor to go", || !sandbox.exists(&flavor));
    let plan = kueue.plan(&both);
    assert_eq!(plan.before("gpufleet_quota.a", "/drift/0/object"), "ResourceFlavor gpufleet-any");
    plan.apply();
    kueue.apply_only(labelled("a", "a", ""));
    assert!(sandbox.get(&flavor)["metadata"]["deletionTimestamp"].is_null());
    kueue.destroy();
    assert!(!sandbox.exists(&flavor));

    // As after an update that was killed once the queue had left the flavor.
    kueue.apply_only(labelled("a", "a", ""));
    let mut groups = sandbox.get(&path("kueue", "a"))["spec"]["resourceGroups"].take();
    groups[0]["flavors"][0]["name"] = "another".into();
    sandbox.patch(&path("kueue", "a"), json!({ "spec": { "resourceGroups": groups } }));
    kueue.destroy();
    sandbox.wait_until_gone(&flavor);

    kueue.apply_only(labelled("a", "a", ""));
    sandbox.delete(&path("kueue", "a"));
    sandbox.wait_until_gone(&path("kueue", "a"));
    kueue.destroy();
    sandbox.wait_until_gone(&flavor);

    sandbox.install(Scheduler::RunAi);
    detecting.without_state().plan_error(quota("a", "")).assert_error("Several schedulers");
    kueue.set_provider(sandbox.provider_block("scheduler = \"kai\""));
    kueue.plan_error(quota("a", "")).assert_error("gpufleet_runai_project");
}
