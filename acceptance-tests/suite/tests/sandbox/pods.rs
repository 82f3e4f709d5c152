use gpufleet_sandbox::{Api, Node, Sandbox, eventually, image, unique};
use serde_json::{Value, json};

use crate::{deployment, deployment_path};

fn pods_of(name: &str) -> String {
    format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{name}")
}

#[test]
fn pods_are_placed_by_gpu_count_become_ready_and_go_with_their_deployment() {
    let (sandbox, name) = (Sandbox::shared(), unique("placed"));
    sandbox.add_node(Node::h100(&name));
    let mut object = deployment(&name, "example.com/any", 3, 3);
    object["spec"]["template"]["spec"]["nodeSelector"] = json!({ "kubernetes.io/hostname": name });
    sandbox.apply(&deployment_path(&name), object);

    sandbox.wait_for(&deployment_path(&name), "/status/readyReplicas", 2);
    eventually("the third pod is refused", || {
        let messages = sandbox
            .list(&pods_of(&name))
            .into_iter()
            .map(|pod| pod["status"]["conditions"].to_string());
        messages.filter(|it| it.contains("Insufficient nvidia.com/gpu")).count() == 1
    });
    sandbox.delete(&deployment_path(&name));
    eventually("the pods are gone", || sandbox.list(&pods_of(&name)).is_empty());
}

#[test]
fn pods_that_select_no_node_keep_to_the_commons() {
    let (sandbox, name) = (Sandbox::shared(), unique("anywhere"));
    sandbox.add_node(Node::h100(&name));
    sandbox.apply(&deployment_path(&name), deployment(&name, "example.com/any", 4, 1));
    sandbox.wait_for(&deployment_path(&name), "/status/readyReplicas", 4);
    assert!(sandbox.list(&pods_of(&name)).iter().all(|pod| pod["spec"]["nodeName"] == "commons"));
}

#[test]
fn the_image_decides_a_pods_fate() {
    let sandbox = Sandbox::shared();
    for (image, restart, phase, pointer, expected) in [
        (image::CRASHES, "Always", "Running", "/state/waiting/reason", json!("CrashLoopBackOff")),
        (image::CRASHES, "Never", "Failed", "/state/terminated/exitCode", json!(1)),
        (
            image::RUNS_OUT_OF_MEMORY,
            "Always",
            "Running",
            "/lastState/terminated/reason",
            json!("OOMKilled"),
        ),
        (image::ENDS, "OnFailure", "Succeeded", "/state/terminated/exitCode", json!(0)),
        (image::MISSING, "Always", "Pending", "/state/waiting/reason", json!("ImagePullBackOff")),
        (image::NEVER_READY, "Always", "Running", "/ready", json!(false)),
    ] {
        let path = format!("/api/v1/namespaces/default/pods/{}", unique("fate"));
        let spec = json!({ "restartPolicy": restart, "containers": [{ "name": "main", "image": format!("{image}:1") }] });
        sandbox.apply(&path, json!({ "apiVersion": "v1", "kind": "Pod", "spec": spec }));
        let pod =
            sandbox.wait_for(&path, &format!("/status/containerStatuses/0{pointer}"), expected);
        assert_eq!(pod["status"]["phase"], phase, "{image}");
    }
}

#[test]
fn a_new_user_has_only_the_rights_that_a_test_grants() {
    let (sandbox, namespace) = (Sandbox::shared(), unique("rights"));
    let user = sandbox.new_user();
    let api = Api::new(&sandbox.connection().as_user(&user));
    let list = || api.request("GET", &format!("/api/v1/namespaces/{namespace}/pods"), Value::Null);
    sandbox.create_namespace(&namespace);
    list().assert_refused(&user.name);
    sandbox.kubectl(&[
        "-n",
        &namespace,
        "create",
        "rolebinding",
        "view",
        "--clusterrole=view",
        "--group",
        &user.group,
    ]);
    eventually("the user may list pods", || list().is_success());
}

#[test]
fn the_api_server_accepts_a_client_certificate() {
    let (sandbox, files) = (Sandbox::shared(), tempfile::tempdir().unwrap());
    let identity = sandbox.client_certificate("carol", "auditors");
    let write = |name: &str, text: &str| {
        std::fs::write(files.path().join(name), text).unwrap();
        format!("--{name}={}", files.path().join(name).display())
    };
    let (certificate, key) =
        (write("client-certificate", &identity.certificate), write("client-key", &identity.key));
    let whoami = sandbox.kubectl(&["auth", "whoami", &certificate, &key]);
    assert!(whoami.contains("carol") && whoami.contains("auditors"), "{whoami}");
}
