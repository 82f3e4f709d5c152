//! The jobs and the role of `examples/drift-detection`, on the quick start.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use gpufleet_sandbox::{Api, Connection};
use gpufleet_suite::{Cli, Stack, configure_cli, example, examples_dir};
use serde_json::{Value, json};

use crate::report::{Outcome, run};
use crate::{sandbox, set_gpu_limit};

fn yaml(file: &str) -> Value {
    serde_saphyr::from_str(&example(&format!("drift-detection/{file}"))).unwrap()
}

/// Reads a file and removes it, so that the next job has to write its own.
fn take(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    fs::remove_file(file).unwrap();
    text
}

/// Runs a job's commands as its runner would.
fn job(stack: &Stack, script: &str, variables: &[(&str, &str)]) -> Outcome {
    let tofu = Cli::Tofu.executable();
    let path = format!("{}:{}", tofu.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-e", "-c", script]).current_dir(stack.dir()).env_clear();
    shell.env("PATH", path).env("HOME", stack.home()).envs(variables.iter().copied());
    run(shell.env("TF_CLI_CONFIG_FILE", configure_cli(stack.home())))
}

#[test]
fn under_the_read_only_role_the_quick_start_plans_quietly_and_every_job_reports_drift() {
    let (sandbox, stack) = (sandbox(), Stack::from_example(Cli::Tofu, "quick-start"));
    let kubeconfig = stack.write("kubeconfig", sandbox.connection().kubeconfig());
    let stack = stack.env("KUBE_CONFIG_PATH", &kubeconfig);
    stack.apply_only("");

    let rbac = examples_dir().join("drift-detection/rbac.yaml");
    sandbox.kubectl(&["apply", "-f", rbac.to_str().unwrap()]);
    let token = sandbox.kubectl(&["create", "token", "gpufleet-drift", "-n", "kube-system"]);
    let proxy = sandbox.proxy();
    let reader = Connection { token: token.trim().to_owned(), ..proxy.connection().clone() };
    stack.write("kubeconfig", reader.kubeconfig());

    let plan = stack.replan(&[]);
    plan.assert_empty().assert_no_warnings();
    assert_eq!(plan.json()["resource_drift"], Value::Null, "it sees what the administrator saw");

    set_gpu_limit("vision", "64");
    sandbox.patch("/api/v1/nodes/h100-2", json!({ "spec": { "unschedulable": true } }));
    stack.init(&[]);

    let (home, summary) = (stack.home().to_str().unwrap(), stack.home().join("summary.md"));
    let (github, gitlab) = (yaml("github-actions.yml"), yaml("gitlab-ci.yml"));
    for (name, remedy) in [("state", ""), ("plan", " apply will update it")] {
        job(
            &stack,
            github["jobs"][name]["steps"][2]["run"].as_str().unwrap(),
            &[
                ("DRIFT_KUBECONFIG", &reader.kubeconfig()),
                ("RUNNER_TEMP", home),
                ("GITHUB_STEP_SUMMARY", summary.to_str().unwrap()),
            ],
        )
        .assert_code(2)
        .assert_says(&format!("resources in a {name}"))
        .assert_section(
            "Drift",
            &[
                &format!("~ gpufleet_quota.vision{remedy}"),
                r#"limit.gpu is "64", declared "16", changed by kubectl-patch"#,
            ],
        )
        .assert_section("Unapplied", &[])
        .assert_says("! gpufleet_node_group.h100  Degraded")
        .assert_says(
            "h100            2    16  NVIDIA-H100-80GB-HBM3  ← not ready, 1 node unhealthy",
        )
        .assert_says("← drifted, limit exceeds the hardware");
        let summary = take(&summary);
        assert!(
            summary.contains("changed by `kubectl-patch`") && summary.contains("Cluster oke-prod")
        );

        let scripts =
            [&gitlab[".drift"]["before_script"], &gitlab[format!("drift-{name}")]["script"]];
        let lines = scripts.into_iter().flat_map(|script| script.as_array().unwrap());
        let lines: Vec<_> = lines.map(|line| line.as_str().unwrap()).collect();
        job(&stack, &lines.join("\n"), &[("KUBE_CONFIG_PATH", kubeconfig.to_str().unwrap())])
            .assert_code(2)
            .assert_says(&format!("resources in a {name}"));
        let junit = take(&stack.dir().join("drift.xml"));
        assert!(junit.contains(r#"name="gpufleet_quota.vision"><failure"#), "{junit}");
    }

    // The provider gets by without some rights and says nothing, so ask again what it asked.
    let reader = Api::new(&Connection { token: reader.token, ..sandbox.connection().clone() });
    let requests = proxy.take_requests();
    assert!(!requests.is_empty());
    for request in requests {
        assert!(request.method == "GET" && !request.is_watch(), "{request}");
        assert_ne!(reader.request("GET", &request.path, Value::Null).status, 403, "{request}");
    }
    let secrets = reader.request("GET", "/api/v1/secrets", Value::Null);
    let write =
        reader.request("POST", "/api/v1/namespaces", json!({ "metadata": { "name": "mine" } }));
    assert_eq!([secrets.status, write.status], [403, 403]);
}
