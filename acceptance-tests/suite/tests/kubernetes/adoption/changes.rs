use gpufleet_sandbox::Sandbox;
use gpufleet_suite::{Action, Cli};
use serde_json::json;

use super::{Export, GPU, deployment, deployments, label, pod_spec};
use crate::namespace;

#[test]
fn changing_an_exported_deployment_keeps_its_container_selector_sidecars_and_all_that_we_do_not_model()
 {
    let sandbox = Sandbox::shared();
    let project = namespace(sandbox, "rich");
    let mut rich = deployment(
        "llm",
        json!({
            "workingDir": "/srv",
            "envFrom": [{ "configMapRef": { "name": "settings" } }],
            "env": [
                { "name": "MODEL", "value": "old" },
                { "name": "HF_TOKEN", "value": "hush" },
                { "name": "NODE", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } },
            ],
            "ports": [{ "name": "web", "containerPort": 8000 }, { "containerPort": 9090, "protocol": "UDP" }],
            "resources": { "requests": { "cpu": "1", "ephemeral-storage": "9Gi" }, "limits": { GPU: 1 } },
            "readinessProbe": { "httpGet": { "path": "/up", "port": "web" }, "initialDelaySeconds": 7 },
            "livenessProbe": { "exec": { "command": ["true"] } },
            "lifecycle": { "preStop": { "exec": { "command": ["drain"] } } },
            "securityContext": { "capabilities": { "add": ["SYS_PTRACE"] }, "readOnlyRootFilesystem": true },
            "volumeMounts": [{ "name": "nfs", "mountPath": "/data" }, { "name": "model", "mountPath": "/model" }],
        }),
    );
    let zone = json!({ "key": "zone", "operator": "In", "values": ["a"] });
    let pod = json!({
        "containers": [
            { "name": "llm", "image": "proxy:1" },
            pod_spec(&mut rich)["containers"][0],
            { "name": "metrics", "image": "metrics:1" },
        ],
        "initContainers": [{ "name": "logs", "image": "logs:1", "restartPolicy": "Always" }],
        "volumes": [
            { "name": "nfs", "nfs": { "server": "files", "path": "/" } },
            { "name": "model", "configMap": { "name": "model", "items": [{ "key": "a", "path": "b" }] } },
        ],
        "nodeSelector": { "pool": "old" },
        "affinity": { "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [{ "matchExpressions": [zone] }] },
        } },
        "tolerations": [{ "key": "spot", "operator": "Exists" }],
        "topologySpreadConstraints": [{ "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway" }],
        "securityContext": { "fsGroup": 7 },
        "runtimeClassName": "nvidia",
        "hostIPC": true,
    });
    *pod_spec(&mut rich) = pod;
    rich["spec"]["strategy"] = json!({ "type": "Recreate" });
    rich["spec"]["revisionHistoryLimit"] = json!(3);
    let mut expected = sandbox.create(&deployments(&project), rich)["spec"].take();

    let export = Export::of_project(Cli::Tofu, "native", &project);
    for field in [
        "containers[llm]",
        "containers[metrics]",
        "initContainers",
        "containers[server].envFrom",
        "containers[server].livenessProbe",
        "containers[server].env[NODE]",
        "volumes[nfs]",
        "nodeSelector",
        "tolerations",
        "affinity",
        "strategy",
        "revisionHistoryLimit",
    ] {
        export.assert_says(field);
    }
    export.assert_plans_imports(2).apply();

    let file = export.stack.dir().join("gpufleet.tf");
    let mut text = std::fs::read_to_string(&file).unwrap();
    for (old, new) in
        [("old:1", "new:2"), ("MODEL = \"old\"", "MODEL = \"new\""), ("count = 1", "count = 2")]
    {
        text = text.replace(old, new);
    }
    std::fs::write(&file, text).unwrap();
    let function = format!("gpufleet_function.{}_llm", label(&project));
    export.stack.replan(&[]).assert_action(&function, Action::Update).apply();

    let server = &mut expected["template"]["spec"]["containers"][1];
    server["image"] = json!("example.com/new:2");
    server["env"][0]["value"] = json!("new");
    server["resources"]["limits"][GPU] = json!("2");
    server["resources"]["requests"][GPU] = json!("2");
    assert_eq!(sandbox.get(&format!("{}/llm", deployments(&project)))["spec"], expected);
}
