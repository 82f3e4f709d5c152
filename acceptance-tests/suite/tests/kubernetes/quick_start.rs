//! The quick start, whole, on every CLI.

use gpufleet_sandbox::{Sandbox, Scheduler, VOLCANO_QUEUES};
use gpufleet_suite::{Action, Cli, Stack, example};
use serde_json::json;

const IMPORTS: [(&str, &str); 5] = [
    ("gpufleet_cluster.main", "oke-prod"),
    ("gpufleet_project.vision", "vision"),
    ("gpufleet_node_group.h100", "h100"),
    ("gpufleet_quota.vision", "vision"),
    ("gpufleet_function.detect", "vision/detect"),
];

#[test]
fn it_applies_is_quiet_updates_imports_and_destroys() {
    let sandbox = Sandbox::start(&[Scheduler::Volcano]);
    sandbox.add_example_fleet();
    for cli in Cli::ALL {
        let stack = Stack::from_example(cli, "quick-start")
            .env("KUBE_CONFIG_PATH", sandbox.kubeconfig_path());
        stack.plan("").assert_no_warnings().apply().assert_no_warnings();
        stack.assert_refresh_is_quiet();
        assert_eq!(stack.output("status")["function"], "Running");

        let grown = example("quick-start/main.tf")
            .replace("gpu = 16,", "gpu = 12,")
            .replace("replicas   = 2", "replicas = 3");
        stack.write("main.tf", grown);
        let plan = stack.plan("");
        let updated = ["gpufleet_function.detect", "gpufleet_quota.vision"]
            .map(|address| (address.to_owned(), Action::Update));
        assert_eq!(plan.assert_no_warnings().actions(), updated);
        plan.apply();
        let queue = format!("{VOLCANO_QUEUES}/vision");
        assert_eq!(
            sandbox.get(&queue)["spec"]["capability"],
            json!({ "nvidia.com/gpu": "12", "memory": "2Ti" })
        );

        stack.assert_imports("", &IMPORTS).destroy();
        assert!(!sandbox.exists(&queue) && !sandbox.exists("/api/v1/namespaces/vision"));
        assert_eq!(
            sandbox.kubectl(&[
                "get",
                "configmaps",
                "-A",
                "-o",
                "name",
                "-l",
                "app.kubernetes.io/managed-by=gpufleet"
            ]),
            ""
        );
    }
}
