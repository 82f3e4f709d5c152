//! `examples/stacks/nvcf-on-runai`, with the real Helm provider on the sandbox, and both fakes.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use gpufleet_fakes::nvcf::FakeNvcf;
use gpufleet_fakes::runai::{FakeRunai, Generation};
use gpufleet_sandbox::{Sandbox, Scheduler};
use gpufleet_suite::{Cli, Stack, example};
use serde_json::json;

use crate::site::Site;

const BACKEND: &str = "/api/v1/namespaces/nvcf-backend";
const HELM_VERSION: &str = "3.1.2";

/// Stands in for the operator: it makes the namespace, and notes who it was told that it is.
const AGENT: &str = "apiVersion: v1
kind: Namespace
metadata:
  name: nvcf-backend
  annotations:
    cluster-id: {{ .Values.clusterID | quote }}
    key: {{ .Values.ngcConfig.serviceKey | quote }}
";

/// One step of what runs in the cluster: NVCF's agent, and Run:ai's report of the functions.
fn play_agents(sandbox: &Sandbox, nvcf: &FakeNvcf, runai: &FakeRunai) {
    let Some(namespace) = sandbox.find(BACKEND) else { return };
    let (mut account, mut tenant) = (nvcf.account(), runai.tenant());
    let told = |key: &str| namespace["metadata"]["annotations"][key].as_str().unwrap();
    let has_key = account.keys.values().any(|key| key["value"] == told("key"));
    let cluster =
        account.clusters.get(told("cluster-id")).filter(|it| has_key && it["status"] != "READY");
    if let Some(name) = cluster.map(|cluster| cluster["clusterName"].as_str().unwrap().to_owned()) {
        account.connect_agent(&name);
    }

    tenant.workloads.clear();
    let queue = &namespace["metadata"]["labels"]["runai/queue"];
    if tenant.projects.values().any(|project| project["name"] == *queue) {
        for (id, version) in account.versions.iter().filter(|(_, it)| it.status() == "ACTIVE") {
            let field = |key: &str| version.function[key].as_str().unwrap();
            tenant.add_nvcf_function(field("name"), field("id"), id, 1);
        }
    }
}

fn stack(sandbox: &Sandbox, nvcf: &FakeNvcf, runai: &FakeRunai) -> Stack {
    let environment = nvcf.environment().into_iter().chain(runai.environment());
    let stack = Stack::from_example(Cli::Terraform157, "stacks/nvcf-on-runai");
    let stack = environment.fold(stack, |stack, (name, value)| stack.env(name, value));
    stack.write("agent/Chart.yaml", "apiVersion: v2\nname: nvca-operator\nversion: 0.1.0\n");
    stack.write("agent/templates/agent.yaml", AGENT);
    stack.write("terraform.tfvars", example("stacks/nvcf-on-runai/terraform.tfvars.example"));
    let own = json!({ "kubeconfig": sandbox.kubeconfig_path(), "agent_chart": "./agent" });
    stack.write("sandbox.auto.tfvars.json", own.to_string());

    let helm = gpufleet_suite::other_provider("helm-provider", "hashicorp/helm", HELM_VERSION);
    stack.init(&[("hashicorp/helm", HELM_VERSION, &helm)]);
    stack
}

#[test]
fn the_stack_applies_and_destroys_in_one_run_each() {
    let (sandbox, nvcf) = (Sandbox::start(&[Scheduler::RunAi]), FakeNvcf::hosted());
    let site = Site::with_cluster(Generation::V3_0);
    let (runai, stack) = (&site.fake, stack(&sandbox, &nvcf, &site.fake));

    // Nothing exists yet, and the plan already has the numbers.
    let refused = stack.run(&["plan", "-json", "-var=deserved_gpus=3"]).assert_failure();
    refused.assert_error("it needs 4 GPUs, and the project deserves 3");

    std::thread::scope(|scope| {
        let (_stop_on_drop, stopped) = channel::<()>();
        let (sandbox, nvcf) = (&sandbox, &nvcf);
        scope.spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout)
            {
                play_agents(sandbox, nvcf, runai);
            }
        });

        stack.apply("").assert_no_warnings();
        let version = stack.get("gpufleet_nvcf_function.this[\"detect\"]", "/version_id");
        let listed = format!("detect-{}", version.as_str().unwrap());
        assert_eq!(stack.output("runai_workloads"), json!({ "detect": [listed] }));

        stack.destroy().assert_no_warnings();
    });
    assert!(runai.tenant().projects.is_empty());
    let account = nvcf.account();
    assert!(account.clusters.is_empty() && account.versions.is_empty() && account.keys.is_empty());
}
