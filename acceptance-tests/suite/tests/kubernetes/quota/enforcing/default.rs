//! A quota's `default`.

use gpufleet_sandbox::local_queues;
use gpufleet_suite::Cli;

use super::*;

/// A project that requires quota, and its quotas `NAME-a` and `NAME-b`, of which these are its default.
fn with_defaults(name: &str, defaults: &[&str]) -> String {
    let quota = |it: &str| {
        let attributes =
            format!("{IN_PROJECT}\nlimit = {{ gpu = 2 }}\ndefault = {}", defaults.contains(&it));
        labelled(it, &format!("{name}-{it}"), &attributes)
    };
    project(name, "require_quota = true") + &quota("a") + &quota("b")
}

#[test]
fn kueues_default_takes_work_with_no_quota_and_passes_between_quotas() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("kueue"), unique("default"));
    let queue =
        || sandbox.get(&format!("{}/default", local_queues(&name)))["spec"]["clusterQueue"].take();
    stack
        .plan_error(with_defaults(&name, &["a", "b"]))
        .assert_error_at("default", "A project has one default");
    stack.apply(with_defaults(&name, &["a"])).assert_no_warnings();
    assert_eq!(queue(), format!("{name}-a"));

    let hcl = with_defaults(&name, &["b"]);
    stack.apply(&hcl);
    assert_eq!(queue(), format!("{name}-b"));
    let config =
        stack.without_state().assert_generates_config("gpufleet_quota.b", &format!("{name}-b"));
    assert!(config.split_whitespace().collect::<String>().contains("default=true"), "{config}");

    let unnamed =
        |more: &str| hcl.clone() + &function(&format!("depends_on = [gpufleet_quota.b]\n{more}"));
    stack
        .plan(unnamed("replicas = 3"))
        .assert_warning("names no quota, so Kueue puts it in this one");
    stack.apply(unnamed("")).assert_no_warnings();
    assert_eq!(sandbox.list(&pods(&name))[0]["metadata"]["labels"][KUEUE_LABEL], "default");
    stack.destroy();
}

#[test]
fn volcanos_default_needs_its_webhook_and_is_an_annotation_that_passes_between_quotas() {
    // The webhook's configuration is global.
    let (sandbox, name) = (Sandbox::start(&[gpufleet_sandbox::Scheduler::Volcano]), "vision");
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(""));
    stack.plan_error(with_defaults(name, &["a"])).assert_error_at("default", "/podgroups/mutate");
    sandbox.enable_volcano_namespace_queues();

    let namespace = format!("/api/v1/namespaces/{name}");
    let queue = || sandbox.get(&namespace)["metadata"]["annotations"][VOLCANO_ANNOTATION].take();
    stack.apply(with_defaults(name, &["a"])).assert_no_warnings();
    sandbox.add_commons();
    eventually("a pod with no queue is admitted", || {
        sandbox.request("POST", &pods(name), gpu_pod("volcano", None)).is_success()
    });
    if gpufleet_sandbox::has_real_schedulers() {
        sandbox.wait_for(
            &format!("{VOLCANO_QUEUES}/vision-a"),
            "/status/allocated/nvidia.com~1gpu",
            "1",
        );
    }
    assert_eq!(queue(), "vision-a");

    let hcl = with_defaults(name, &["b"]);
    stack.apply(&hcl);
    assert_eq!(queue(), "vision-b");
    sandbox.patch(
        &namespace,
        json!({ "metadata": { "annotations": { VOLCANO_ANNOTATION: "default" } } }),
    );
    stack.plan(&hcl).assert_changed("gpufleet_quota.b", &["drift"]).apply();
    assert_eq!(queue(), "vision-b");
    stack.apply(with_defaults(name, &[]));
    assert_eq!(queue(), Value::Null);

    let preempting = |policy: &str| {
        quota("batch", &format!("preemption = {policy:?}")) + &with_defaults(name, &[])
    };
    stack.plan(preempting("lower_priority")).assert_warning("the action preempt");
    stack.plan(preempting("never")).assert_no_warnings();
    sandbox.configure_volcano("actions: allocate, preempt\ntiers: [{ plugins: [{ name: priority }, { name: proportion }] }]");
    stack.plan(preempting("lower_priority")).assert_no_warnings();
    stack.plan(preempting("never")).assert_warning("applies to every queue");
}
