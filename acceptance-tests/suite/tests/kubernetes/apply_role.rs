//! The role that the guide to RBAC gives for an apply.

use gpufleet_sandbox::{Sandbox, Scheduler};
use gpufleet_suite::{Cli, Stack, examples_dir, repository_root};

const EVERY_TYPE: &str = "acceptance-tests/tools/src/released/every_type/kubernetes.tf";

#[test]
fn it_is_enough_to_apply_and_destroy_every_type_under_every_scheduler() {
    let sandbox =
        Sandbox::with_leader_worker_set(&[Scheduler::Volcano, Scheduler::Kai, Scheduler::Kueue]);
    sandbox.add_example_fleet();
    sandbox.create_namespace("borrowed");
    let (user, role) = (sandbox.new_user(), examples_dir().join("rbac/apply.yaml"));
    sandbox.kubectl(&["apply", "-f", role.to_str().unwrap()]);
    let binding = ["create", "clusterrolebinding", "apply", "--clusterrole", "gpufleet-apply"];
    sandbox.kubectl(&[&binding[..], &["--user", &user.name]].concat());

    let stack = Stack::new(Cli::Tofu, "");
    let kubeconfig = stack.write("kubeconfig", sandbox.connection().as_user(&user).kubeconfig());
    let stack = stack.env("KUBE_CONFIG_PATH", kubeconfig);
    stack.apply(std::fs::read_to_string(repository_root().join(EVERY_TYPE)).unwrap());
    let destroyed = stack.destroy();
    // The native quota is of another provider block, whose plan the project's cannot see. No right is missed.
    destroyed.assert_warning("is not empty").assert_mentions("ResourceQuota gpus");
    assert_eq!(destroyed.warnings().len(), 1, "{destroyed}");
    assert!(!sandbox.exists("/api/v1/namespaces/vision"));
}
