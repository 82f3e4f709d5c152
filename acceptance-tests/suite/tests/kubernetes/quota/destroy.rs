//! Destroy strands no work and no children, and never hangs.

use gpufleet_sandbox::{Sandbox, eventually};
use gpufleet_suite::{Cli, Stack, unique};
use serde_json::json;

use super::{QUOTA, make_by_hand, path, quota, run_pod};
use crate::{namespace, stack};

const IMPATIENT: &str = "timeouts = { delete = \"1s\" }";

#[test]
fn a_queue_with_work_stays_until_that_work_ends() {
    let (sandbox, proxy) = (Sandbox::shared(), Sandbox::shared().proxy());
    let stack = Stack::new(Cli::Tofu, proxy.provider_block("scheduler = \"volcano\""));
    let name = namespace(sandbox, "busy");
    stack.apply_only(quota(&name, "limit = { gpu = 8 }"));
    let pod = run_pod(sandbox, &name, 2);
    stack.assert_refresh_is_quiet();
    stack.plan(quota(&name, "limit = { gpu = 1 }")).assert_warning("Its work holds 2 GPUs");
    stack.plan(quota(&unique("renamed"), "")).assert_warning("create_before_destroy");
    stack
        .destroy_error()
        .assert_error("has work")
        .assert_mentions("gpu = 2")
        .assert_mentions("force_destroy");

    // As when a function is destroyed in the same run, the work ends after the first look.
    let mut destroying = stack.spawn(&["destroy", "-auto-approve"]);
    destroying.wait_for_output("Destroying");
    proxy.take_requests();
    eventually("a look at the queue", || {
        proxy.take_requests().iter().any(|it| it.path.ends_with(&name))
    });
    sandbox.delete(&pod);
    destroying.wait().assert_success();
    assert!(!sandbox.exists(&path("volcano", &name)));
}

#[test]
fn a_forced_destroy_deletes_a_queue_with_work() {
    let (sandbox, stack) = (Sandbox::shared(), stack("volcano"));
    let name = namespace(sandbox, "busy");
    stack.apply_only(quota(&name, "force_destroy = true"));
    run_pod(sandbox, &name, 1);
    stack.destroy();
    assert!(!sandbox.exists(&path("volcano", &name)));
}

#[test]
fn a_parent_stays_for_its_children_unless_it_is_forced() {
    let (sandbox, stack, name, child) =
        (Sandbox::shared(), stack("kai"), unique("org"), unique("team"));
    stack.apply_only(quota(&name, &format!("kind = \"parent\"\n{IMPATIENT}")));
    make_by_hand(sandbox, "kai", &child, json!({ "parentQueue": name, "resources": {} }));
    stack.destroy_error().assert_error(&format!("parent of {child:?}"));

    stack.apply_only(quota(&name, "kind = \"parent\"\nforce_destroy = true"));
    stack.destroy();
    assert!(!sandbox.exists(&path("kai", &name)));
}

#[test]
fn volcanos_default_queue_only_leaves_the_state() {
    let stack = stack("volcano").assert_imports(quota("default", ""), &[(QUOTA, "default")]);
    stack.destroy().assert_warning("stays in the cluster");
    assert!(Sandbox::shared().exists(&path("volcano", "default")));
}

#[test]
fn a_queue_with_a_function_is_renamed_by_creating_before_destroying() {
    let (sandbox, stack) = (Sandbox::shared(), stack("volcano"));
    let (old, new) = (unique("old"), unique("new"));
    let hcl = |name: &str| {
        quota(name, "lifecycle { create_before_destroy = true }")
            + &format!(
                r#"resource "gpufleet_function" "f" {{
                     name    = "{old}"
                     project = "default"
                     quota   = gpufleet_quota.q.name
                     image   = "example.com/detect:1.4"
                     gpu     = {{}}
                     rollout = {{ min_ready = "0s" }}
                   }}"#
            )
    };
    stack.apply_only(hcl(&old));
    sandbox.wait_for(&path("volcano", &old), "/status/allocated/nvidia.com~1gpu", "1");
    stack.apply_only(hcl(&new));
    assert!(sandbox.exists(&path("volcano", &new)) && !sandbox.exists(&path("volcano", &old)));
}
