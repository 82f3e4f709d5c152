use gpufleet_sandbox::Sandbox;
use gpufleet_suite::{Action, Stack};
use serde_json::{Value, json};

use super::{FUNCTION, Subject};
use crate::stack;

/// A Deployment as people write them, with much that we do not model, imported by its generated configuration.
fn hand_made() -> (Subject, Stack, String) {
    let (sandbox, function) = (Sandbox::shared(), Subject::new());
    let labels = json!({ "app": function.name });
    let server = json!({
        "name": "server",
        "image": "example.com/old:1",
        "env": [
            { "name": "MODEL", "value": "old" },
            { "name": "CACHE", "value": "$(MODEL)/cache" },
            { "name": "ALPHA", "value": "last" },
            { "name": "NODE", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } },
        ],
        "ports": [{ "name": "web", "containerPort": 8080 }, { "name": "metrics", "containerPort": 9090 }],
        "resources": { "requests": { "cpu": "1" }, "limits": { "nvidia.com/gpu": 1 } },
        "readinessProbe": { "httpGet": { "path": "/up", "port": "web" }, "initialDelaySeconds": 7 },
        "volumeMounts": [{ "name": "cache", "mountPath": "/cache" }, { "name": "model", "mountPath": "/model" }],
    });
    let pod = json!({
        "containers": [{ "name": "proxy", "image": "proxy:1" }, server],
        "volumes": [{ "name": "cache", "emptyDir": {} }, { "name": "model", "configMap": { "name": "model" } }],
        "tolerations": [{ "key": "spot", "operator": "Exists" }],
        "nodeSelector": { "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3", "kubernetes.io/hostname": "commons" },
    });
    let spec = json!({
        "replicas": 1,
        "strategy": { "type": "Recreate" },
        "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": pod },
    });
    sandbox.create(
        "/apis/apps/v1/namespaces/default/deployments",
        json!({ "metadata": { "name": function.name }, "spec": spec }),
    );
    let service = json!({ "selector": labels, "ports": [{ "port": 80, "targetPort": "web" }] });
    sandbox.create(
        "/api/v1/namespaces/default/services",
        json!({ "metadata": { "name": function.name }, "spec": service }),
    );
    function.kubectl("rollout status", &[]);

    let stack = stack("volcano");
    stack.assert_generates_config(FUNCTION, &function.id());
    let attributes = format!(
        r#"image          = "example.com/old:1"
           container_name = "server"
           selector       = {{ app = {:?} }}
           replicas       = 1
           port           = 8080
           env            = {{ MODEL = "old", CACHE = "$(MODEL)/cache", ALPHA = "last" }}
           resources      = {{ cpu = 1 }}
           gpu            = {{ model = "NVIDIA-H100-80GB-HBM3" }}
           health         = {{ path = "/up" }}
           volumes        = {{ model = {{ mount_path = "/model", config_map = "model" }} }}"#,
        function.name
    );
    let stack = stack.assert_imports(function.with(&attributes), &[(FUNCTION, &function.id())]);
    (function, stack, attributes)
}

#[test]
fn scaling_an_imported_deployment_restarts_nothing() {
    let (function, stack, attributes) = hand_made();
    let (template, service) =
        (function.template(), Sandbox::shared().get(&function.service())["spec"].take());
    assert_eq!(stack.get(FUNCTION, "/url"), format!("http://{}.default.svc:80", function.name));

    stack.apply(function.with(&attributes.replace("replicas       = 1", "replicas = 2")));
    let deployment = Sandbox::shared().get(&function.deployment());
    assert_eq!(deployment["spec"]["template"], template);
    assert_eq!(
        (&deployment["spec"]["replicas"], &deployment["spec"]["strategy"]["type"]),
        (&json!(2), &json!("Recreate"))
    );
    assert_eq!(Sandbox::shared().get(&function.service())["spec"], service);

    // What import left alone is sent once it is asked for, or has drifted.
    let probe = "/spec/template/spec/containers/1/readinessProbe/httpGet/path";
    let patch = json!([{ "op": "replace", "path": probe, "value": "/other" }]);
    function.kubectl("patch", &["--type=json", "-p", &patch.to_string()]);
    stack
        .apply(function.with(&attributes.replace("cpu = 1", "cpu = 1, cpu_limit = 1")))
        .assert_no_warnings();
}

#[test]
fn changing_an_imported_deployment_keeps_all_that_we_do_not_model() {
    let (function, stack, _) = hand_made();
    let mut expected = function.template();
    let changed = r#"image = "example.com/new:2"
                     port = 8080
                     gpu = { count = 2, model = "NVIDIA H100 80GB HBM3" }"#;
    stack.plan(function.with(changed)).assert_action(FUNCTION, Action::Update).apply();

    let server = &mut expected["spec"]["containers"][1];
    server["image"] = json!("example.com/new:2");
    server["resources"] =
        json!({ "requests": { "nvidia.com/gpu": "2" }, "limits": { "nvidia.com/gpu": "2" } });
    server.as_object_mut().unwrap().remove("readinessProbe");
    let remove = |list: &mut Value, index| _ = list.as_array_mut().unwrap().remove(index);
    (0..3).for_each(|_| remove(&mut server["env"], 0));
    remove(&mut server["volumeMounts"], 1);
    remove(&mut expected["spec"]["volumes"], 1);
    assert_eq!(function.template(), expected);
}

#[test]
fn a_missing_deployment_or_a_malformed_id_says_so() {
    let (stack, hcl) = (stack("native"), Subject::new().with(""));
    stack
        .import_error(&hcl, FUNCTION, "default/nothing")
        .assert_error("Deployment default/nothing does not exist");
    stack.import_error(&hcl, FUNCTION, "detect").assert_error("Expected PROJECT/NAME");
    stack.import_error(&hcl, FUNCTION, "default/a?watch=1").assert_error("Expected PROJECT/NAME");
}
