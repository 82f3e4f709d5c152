use std::collections::BTreeSet;

use gpufleet_sandbox::{Sandbox, Scheduler, VOLCANO_QUEUES};
use gpufleet_suite::{Action, Cli, Stack, example};
use serde_json::{Value, json};

use super::{
    Export, GPU, deployment, deployments, make_volcano_queue, pod_spec, put_on_volcano_queue,
    running_pods,
};

const TYPES: [&str; 5] = ["cluster", "project", "node_group", "quota", "function"];

/// The type and import id of everything that the list examples find.
fn query(stack: &Stack, options: &[&str]) -> BTreeSet<(String, String)> {
    let lists =
        TYPES.map(|it| example(&format!("list-resources/gpufleet_{it}/list-resource.tfquery.hcl")));
    stack.write("all.tfquery.hcl", lists.concat());
    let run = stack.run(&[&["query", "-json"], options].concat()).assert_success();
    let found = |event: &Value| {
        let text = |field: &str| event["list_resource_found"][field].as_str().unwrap().to_owned();
        (text("resource_type"), text("display_name"))
    };
    run.events("list_resource_found").iter().map(found).collect()
}

/// The same of what a plan imports.
fn imports(plan: &Value) -> BTreeSet<(String, String)> {
    let import = |change: &Value| {
        let id = change["change"]["importing"]["id"].as_str().unwrap();
        (change["type"].as_str().unwrap().to_owned(), id.to_owned())
    };
    plan["resource_changes"].as_array().unwrap().iter().map(import).collect()
}

/// Four teams, each with a namespace, a parent queue and nine below it, and ten Deployments that differ.
fn make_cluster_by_hand(sandbox: &Sandbox) {
    let probe = json!({ "httpGet": { "path": "/up", "port": 8000 }, "periodSeconds": 3 });
    let containers = [
        json!({}),
        json!({ "ports": [{ "name": "web", "containerPort": 8000 }], "readinessProbe": probe }),
        json!({ "command": ["serve"], "args": ["--model", "/m"], "workingDir": "/m" }),
        json!({ "env": [{ "name": "Z", "value": "1" }, { "name": "A", "value": "$(Z)" }, { "name": "E" }] }),
        json!({ "env": [{ "name": "T", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k", "optional": true } } }] }),
        json!({ "resources": { "requests": { "cpu": "1500m" }, "limits": { GPU: 2, "memory": "1536Mi" } } }),
        json!({ "readinessProbe": { "exec": { "command": ["true"] } }, "livenessProbe": probe }),
        json!({ "readinessProbe": { "httpGet": { "path": "up", "port": 8000 } } }),
        json!({ "image": "old", "imagePullPolicy": "Never", "securityContext": { "runAsUser": 7 } }),
        json!({ "volumeMounts": [{ "name": "shm", "mountPath": "/dev/shm" }, { "name": "4bit", "mountPath": "/m" }] }),
    ];
    let queues = [
        json!({}),
        json!({ "capability": { GPU: 4 } }),
        json!({ "capability": { GPU: "8", "cpu": "64000m", "memory": "1Ti" }, "weight": 3 }),
        json!({ "deserved": { GPU: 2 }, "guarantee": { "resource": { GPU: 1 } }, "reclaimable": false }),
        json!({ "priority": 5, "dequeueStrategy": "fifo" }),
    ];
    for team in ["speech", "vision", "3d", "text-gen"] {
        sandbox.create_namespace(team);
        make_volcano_queue(
            sandbox,
            team,
            json!({ "capability": { GPU: 64 }, "deserved": { GPU: 32 }, "guarantee": { "resource": { GPU: 4 } } }),
        );
        sandbox.patch(
            &format!("{VOLCANO_QUEUES}/{team}"),
            json!({ "metadata": { "labels": { "project": team } } }),
        );
        // They sort before their parent, and are written after it.
        for (number, spec) in (1..10).zip(queues.iter().cycle()) {
            let mut spec = spec.clone();
            spec["parent"] = json!(team);
            make_volcano_queue(sandbox, &format!("{number}-{team}"), spec);
        }
        for (number, container) in containers.iter().enumerate() {
            let mut deployment = deployment(&format!("model-{number}"), container.clone());
            put_on_volcano_queue(&mut deployment, &format!("{}-{team}", number.max(1)));
            deployment["spec"]["replicas"] = json!(1);
            if !container["volumeMounts"].is_null() {
                pod_spec(&mut deployment)["volumes"] = json!([
                    { "name": "shm", "emptyDir": { "medium": "Memory", "sizeLimit": "1Gi" } },
                    { "name": "4bit", "hostPath": { "path": "/models" } },
                ]);
            }
            sandbox.create(&deployments(team), deployment);
        }
        let service = json!({ "selector": { "app": "model-1" }, "ports": [{ "port": 80, "targetPort": "web" }] });
        let services = format!("/api/v1/namespaces/{team}/services");
        sandbox.create(&services, json!({ "metadata": { "name": "model-1" }, "spec": service }));
    }
    sandbox.create_namespace("web");
    sandbox.create(&deployments("web"), deployment("shop", json!({ "resources": {} })));
}

#[test]
fn forty_queues_and_deployments_export_import_and_plan_empty_with_no_pod_restarted() {
    let sandbox = Sandbox::start(&[Scheduler::Volcano]);
    sandbox.add_commons();
    make_cluster_by_hand(&sandbox);
    let pods = running_pods(&sandbox, "/api/v1/pods", 40);

    let (proxy, kubeconfig) = (sandbox.proxy(), sandbox.dir().join("through-proxy"));
    std::fs::write(&kubeconfig, proxy.connection().kubeconfig()).unwrap();
    let export = Export::new(Cli::Tofu, &kubeconfig, &[]);
    export.stack.run(&["fmt", "-check", "-diff"]).assert_success();
    export.assert_says("Wrote 4 gpufleet_project, 40 gpufleet_quota, 40 gpufleet_function");
    export.assert_says("Queue default: It is part of Volcano");
    export.assert_says(
        "gpufleet_quota._5_vision: Not expressed, and left as it is: dequeueStrategy.",
    );
    assert!(!export.summary.contains("vision_model_0"), "it is all expressed\n{}", export.summary);
    export.assert_writes(
        r#"resource "gpufleet_quota" "_2_vision" {
             name   = "2-vision"
             limit  = { gpu = 4 }
             parent = gpufleet_quota.vision.name
           }"#,
    );
    export.assert_writes(
        r#"resource "gpufleet_function" "text_gen_model_0" {
             name    = "model-0"
             project = gpufleet_project.text_gen.name
             quota   = gpufleet_quota._1_text_gen.name
             image   = "example.com/old:1"
             gpu     = { count = 1 }"#,
    );
    export.assert_writes(r#"labels = { project = "vision" }"#);

    let plan = export.assert_plans_imports(84);
    plan.apply();
    assert!(proxy.take_requests().iter().all(|request| !request.is_write()));
    assert_eq!(running_pods(&sandbox, "/api/v1/pods", 40), pods);

    let terraform = Stack::new(Cli::Terraform, sandbox.provider_block(""));
    assert_eq!(query(&terraform, &[]), imports(plan.json()));

    // Neither does the first write to each restart anything.
    let file = export.stack.dir().join("gpufleet.tf");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        &file,
        text.replace("\n  name ", "\n  annotations = { adopted = \"yes\" }\n  name "),
    )
    .unwrap();
    export.stack.apply("");
    let adopted = sandbox.get(&format!("{}/model-9", deployments("vision")));
    assert_eq!(adopted["metadata"]["annotations"]["adopted"], "yes");
    assert_eq!(sandbox.list("/apis/apps/v1/replicasets").len(), 41);
    assert_eq!(running_pods(&sandbox, "/api/v1/pods", 40), pods);
}

#[test]
fn a_stack_that_lost_its_state_is_found_by_a_query_by_identity_and_by_an_export() {
    const TOKEN: &str = "a-token-that-is-secret";
    let sandbox = Sandbox::start(&[Scheduler::Volcano]);
    sandbox.add_example_fleet();
    let files =
        |name: &str| TYPES.map(|it| example(&format!("resources/gpufleet_{it}/{name}"))).concat();
    let on_group = "project = gpufleet_project.vision.name\nnode_group = gpufleet_node_group.h100.name\n\
                    cluster = gpufleet_cluster.main.name";
    let hcl = files("resource.tf").replace("project  = \"vision\"", on_group);
    let stack = Stack::new(Cli::Terraform, sandbox.provider_block(""))
        .env("TF_VAR_hugging_face_token", TOKEN);
    stack.apply_only(&hcl);

    let fresh = stack.without_state();
    let plan = fresh.plan(format!("{hcl}{}", files("import-by-identity.tf")));
    let created: Vec<_> =
        plan.actions().into_iter().filter(|(_, it)| *it == Action::Create).collect();
    let with_no_import =
        ["a10", "burst"].map(|it| (format!("gpufleet_node_group.{it}"), Action::Create));
    assert_eq!(created, with_no_import, "{plan}");

    let kubeconfig = sandbox.kubeconfig_path();
    let cautious = Export::new(Cli::Terraform, &kubeconfig, &[]);
    cautious.assert_says("Deployment vision/detect: A stack has it already.");
    cautious.assert_says("There is nothing to export");

    let mut export = Export::new(Cli::Terraform, &kubeconfig, &["--include-managed"]);
    export
        .assert_writes("default_secret_env = { HF_TOKEN = var.h100_default_secret_env_hf_token }");
    export.assert_writes("used_by = [gpufleet_project.vision.name]");
    export.assert_writes("node_group = gpufleet_node_group.h100.name");
    export.assert_writes("cluster = gpufleet_cluster.oke_prod.name");
    assert!(!export.configuration.contains(TOKEN) && !export.summary.contains(TOKEN));
    assert!(!export.summary.contains("Exported in part"), "{}", export.summary);
    export.stack = export.stack.env("TF_VAR_h100_default_secret_env_hf_token", TOKEN);
    let plan = export.stack.replan(&[]);
    // Terraform calls it an update when a value merely becomes sensitive.
    for change in plan.json()["resource_changes"].as_array().unwrap() {
        assert_eq!(change["change"]["before"], change["change"]["after"], "{plan}");
    }
    assert_eq!(imports(plan.json()).len(), 7);

    let queried = Stack::new(Cli::Terraform, sandbox.provider_block(""));
    assert_eq!(query(&queried, &["-generate-config-out=found.tf"]), imports(plan.json()));
    assert!(!std::fs::read_to_string(queried.dir().join("found.tf")).unwrap().contains(TOKEN));
    // Without the secret, its node group changes, and with that perhaps the function.
    let plan = queried.replan(&[]);
    for name in ["cluster", "project", "node_group", "quota"] {
        plan.assert_action(&format!("gpufleet_{name}.all_0"), Action::Import);
    }
}
