//! Users' text stays text, and their secrets are not written.

use gpufleet_sandbox::Sandbox;
use gpufleet_suite::Cli;
use serde_json::{Value, json};

use super::{Export, deployment, deployments, label};
use crate::namespace;

#[test]
fn any_string_and_any_key_read_back_the_same_on_every_cli() {
    let texts = [
        "${x}",
        "%{x}",
        "$${x}",
        "%%{x}",
        "$$${x}",
        "%${~x}",
        "%{ if x }a%{ endif }",
        "${file(\"x\")}",
        "${",
        "$",
        "a\\",
        "\\${x}",
        "\\n",
        "\"\n}\n# x",
        "<<EOT\nx\nEOT\n",
        "\r\n\t\u{1}\u{7f}\u{85}\u{2028}",
        "模型 🚀",
        " ",
        "",
        "007",
        "1e3",
        "null",
    ];
    let names = ["for", "in", "null", "true", "1st", "a.b", "a-b", "_a", "${x}", "%{x}", "a \"b\""];
    let sandbox = Sandbox::shared();
    let project = namespace(sandbox, "text");
    let variable = |(name, value): (&&str, &&str)| json!({ "name": name, "value": value });
    let env: Value = names.iter().zip(&texts).map(variable).collect();
    let mut deployment = deployment("echo", json!({ "args": texts, "env": env }));
    deployment["metadata"]["annotations"] = json!({ "for": texts.concat() });
    sandbox.create(&deployments(&project), deployment);

    for cli in Cli::ALL {
        let export = Export::of_project(cli, "native", &project);
        let (plan, function) =
            (export.assert_plans_imports(2), format!("gpufleet_function.{}_echo", label(&project)));
        assert_eq!(plan.after(&function, "/args"), json!(texts));
        assert_eq!(plan.after(&function, "/env").as_object().unwrap().len(), 7);
        export.assert_says("containers[server].env[${x}]");
    }
}

#[test]
fn a_secret_in_the_environment_stays_in_the_cluster_and_one_in_an_argument_becomes_a_variable() {
    let sandbox = Sandbox::shared();
    let project = namespace(sandbox, "secrets");
    let env = json!([
        { "name": "HF_TOKEN", "value": "hush-1" },
        { "name": "DATABASE", "value": "postgres://app:hush-2@db/app" },
        { "name": "MAX_TOKENS", "value": "4096" },
    ]);
    let container = json!({ "env": env, "args": ["--api-key", "hush-3", "--port=80"] });
    let mut deployment = deployment("llm", container);
    let applied = "kubectl.kubernetes.io/last-applied-configuration";
    deployment["metadata"]["annotations"] = json!({ applied: deployment.to_string() });
    let spec = sandbox.create(&deployments(&project), deployment)["spec"].take();

    let mut export = Export::of_project(Cli::Tofu, "native", &project);
    let (function, variable) =
        (format!("{}_llm", label(&project)), format!("{}_llm_args_1", label(&project)));
    export.assert_writes(&format!(r#""--api-key", var.{variable}, "--port=80""#));
    export.assert_writes(r#"env = { MAX_TOKENS = "4096" }"#);
    export.assert_says("HF_TOKEN seems to be a secret");
    export.assert_says(&format!("{variable}: gpufleet_function.{function}.args[1]"));
    assert!(!export.configuration.contains("hush") && !export.summary.contains("hush"));

    export.stack.plan_error("").assert_error("No value for required variable");
    export.stack = export.stack.env(&format!("TF_VAR_{variable}"), "hush-3");
    export.assert_plans_imports(2).apply();
    assert_eq!(sandbox.get(&format!("{}/llm", deployments(&project)))["spec"], spec);
    let state = std::fs::read_to_string(export.stack.dir().join("terraform.tfstate")).unwrap();
    assert!(!state.contains("hush-1") && !state.contains("hush-2"));
}
