//! A hand-made LeaderWorkerSet, laid out as that project's examples are.

use gpufleet_sandbox::{Node, SET_LABEL};

use super::*;
use crate::{namespace, with_leader_worker_set};

#[test]
fn a_set_is_exported_with_its_service_and_scaling_it_restarts_no_pod() {
    let sandbox = with_leader_worker_set();
    let project = namespace(sandbox, "sets");
    sandbox.add_node(Node::h100(&project).label("pool", &project));
    let pod = |role: &str, args: Value| {
        let container = json!({
            "name": format!("model-{role}"), "image": "example.com/model:1", "command": ["launch"], "args": args,
            "resources": { "limits": { GPU: "1" } },
        });
        json!({ "metadata": { "labels": { "role": role } }, "spec": { "nodeSelector": { "pool": project }, "containers": [container] } })
    };
    let mut leader = pod("leader", json!(["--port", "8080"]));
    leader["spec"]["containers"][0]["ports"] = json!([{ "containerPort": 8080 }]);
    leader["spec"]["containers"][0]["readinessProbe"] = json!({ "tcpSocket": { "port": 8080 } });
    leader["spec"]["containers"][0]["env"] = json!([{ "name": "MODE", "value": "leader" }]);
    let worker = pod("worker", json!(["--api-key", "hunter2-hunter2"]));
    let sets = format!("/apis/leaderworkerset.x-k8s.io/v1/namespaces/{project}/leaderworkersets");
    let spec = json!({ "leaderWorkerTemplate": { "size": 2, "leaderTemplate": leader, "workerTemplate": worker } });
    let kind = ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet");
    sandbox.create(&sets, json!({ "apiVersion": kind.0, "kind": kind.1, "metadata": { "name": "model" }, "spec": spec }));
    let spec = json!({ "selector": { SET_LABEL: "model", "role": "leader" }, "ports": [{ "port": 8080 }] });
    let services = format!("/api/v1/namespaces/{project}/services");
    sandbox.create(&services, json!({ "metadata": { "name": "model-leader" }, "spec": spec }));
    let pods = format!("/api/v1/namespaces/{project}/pods");
    let before = running_pods(sandbox, &pods, 2);
    let templates = || sandbox.get(&format!("{sets}/model"))["spec"]["leaderWorkerTemplate"].take();
    let stored = templates();

    let options = ["--scheduler", "native", "--project", &project];
    let export = Export::new(Cli::Tofu, &sandbox.kubeconfig_path(), &options);
    export.assert_writes("nodes = 2");
    export.assert_writes("port = 8080");
    assert!(
        !export.configuration.contains("hunter2") && !export.summary.contains("StatefulSet"),
        "{}",
        export.summary
    );
    let variable = export.configuration.split("var.").nth(1).unwrap();
    let variable: String =
        variable.chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect();
    let export = export.with_variable(&variable, "hunter2-hunter2");

    let file = export.stack.dir().join("gpufleet.tf");
    let text = std::fs::read_to_string(&file).unwrap();
    let count = text.lines().find(|line| line.trim_start().starts_with("replicas")).unwrap();
    std::fs::write(file, text.replace(count, "replicas = 2")).unwrap();
    export.stack.replan(&[]).apply();
    assert_eq!(templates(), stored);
    assert_eq!(running_pods(sandbox, &pods, 4)[..2], before);
}
