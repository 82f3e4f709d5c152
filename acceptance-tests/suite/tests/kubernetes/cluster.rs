//! A cluster is counted whole, so each test that applies one has a sandbox of its own.

use gpufleet_sandbox::{Answer, Node, Sandbox, Scheduler, eventually};
use gpufleet_suite::{Action, Cli, Stack, example};
use serde_json::{Value, json};

const CLUSTER: &str = "gpufleet_cluster.c";
const RECORD: &str = "/api/v1/namespaces/kube-system/configmaps/gpufleet-cluster";

const DEPENDANT: &str = r#"
resource "gpufleet_project" "p" {
  cluster         = gpufleet_cluster.c.name
  name            = "vision"
  deletion_policy = "abandon"
}
"#;

const EVERYTHING: &str = r#"require = {
  gpus               = 16
  gpus_by_model      = { "NVIDIA H100 80GB HBM3" = 16 }
  ready_nodes        = 2
  gpu_operator       = true
  gpu_node_os        = "ubuntu"
  schedulers         = ["volcano"]
  storage_drivers    = ["fss.csi.oraclecloud.com", "blockvolume.csi.oraclecloud.com"]
  cni                = "oci-vcn-native"
  kubernetes_version = ">= 1.30"
}"#;

fn cluster(name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_cluster\" \"c\" {{\n  name = {name:?}\n  {attributes}\n}}\n")
}

fn oke_node(name: &str) -> Node {
    Node::h100(name).label("oke.oraclecloud.com/node.info.private_subnet", true)
}

/// Adds the rest of [`EVERYTHING`], and a time-sliced node.
fn complete(sandbox: &Sandbox) {
    sandbox.install(Scheduler::Volcano);
    sandbox.add_gpu_operator();
    sandbox.add_storage_driver("fss.csi.oraclecloud.com");
    let class = json!({ "metadata": { "name": "oci-bv" }, "provisioner": "blockvolume.csi.oraclecloud.com" });
    sandbox.create("/apis/storage.k8s.io/v1/storageclasses", class);
    let sliced = Node::a10("a10").capacity("nvidia.com/gpu", 4).label("nvidia.com/gpu.replicas", 4);
    sandbox.add_node(sliced.label("nvidia.com/gpu.product", "NVIDIA-A10-SHARED"));
    sandbox.add_node(oke_node("two"));
    let spec = json!({ "containers": [{ "name": "cni", "image": "example.com/cni" }] });
    let pod = json!({ "metadata": { "name": "vcn-native-ip-cni-x7k2p" }, "spec": spec });
    sandbox.create("/api/v1/namespaces/kube-system/pods", pod);
}

#[test]
fn the_gate_holds_dependants_back_until_the_cluster_is_up_and_fit() {
    let sandbox = Sandbox::start(&[]);
    sandbox.add_node(oke_node("one"));
    let proxy = sandbox.proxy();
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(""));
    let hurried = |attributes: &str| {
        cluster("prod", &format!("{attributes}\ntimeouts = {{ create = \"4s\", update = \"4s\" }}"))
    };

    let errors = stack.apply_error(hurried(EVERYTHING) + DEPENDANT);
    for shortfall in [
        "gpus: 8 of 16 cards",
        "gpus_by_model[\"NVIDIA H100 80GB HBM3\"]: 8 of 16",
        "ready_nodes: 1 of 2",
        "gpu_operator: NVIDIA's GPU operator is not installed",
        "schedulers: volcano must be installed",
        "storage_drivers: blockvolume.csi.oraclecloud.com, fss.csi.oraclecloud.com must be",
        "cni: nothing shows",
    ] {
        errors.assert_error("Timed out after 4s").assert_mentions(shortfall);
    }
    assert!(!sandbox.exists(RECORD) && !sandbox.exists("/api/v1/namespaces/vision"));

    proxy.intercept(|_| Answer::failure(401, "Unauthorized", "Unauthorized"));
    stack
        .apply_error(hurried(""))
        .assert_error("Timed out")
        .assert_mentions("The credentials were refused");

    let hcl = cluster("prod", EVERYTHING) + DEPENDANT;
    let mut applying = stack.spawn_apply(&hcl);
    applying.wait_for_output("Creating");
    let await_request = |path: &str| {
        proxy.take_requests();
        eventually(path, || proxy.take_requests().iter().any(|request| request.path == path));
    };
    await_request(RECORD);
    proxy.intercept(|_| Answer::failure(403, "Forbidden", "User \"new\" cannot get resource"));
    await_request(RECORD);
    proxy.stop_intercepting();
    await_request("/version");
    assert!(!sandbox.exists("/api/v1/namespaces/vision"));
    complete(&sandbox);
    applying.wait().assert_success();
    stack.assert_refresh_is_quiet();
    assert!(stack.get(CLUSTER, "/cluster_uid").is_string());
    let mut status = stack.get(CLUSTER, "/status");
    assert_eq!(status["kubernetes_version"].take(), sandbox.get("/version")["gitVersion"]);
    let gpus = |cards, replicas, memory| json!({ "cards": cards, "cards_hidden": false, "usable_cards": cards, "slices": 0, "replicas": replicas, "memory": memory });
    assert_eq!(
        status,
        json!({
            "ready": true, "phase": "Ready", "reason": null, "distribution": "oke", "kubernetes_version": null,
            "cni": "oci-vcn-native", "schedulers": ["volcano"], "gpu_operator": true, "storage_classes": ["oci-bv"],
            "gpu_node_os": ["Ubuntu 24.04 LTS"],
            "storage_drivers": ["blockvolume.csi.oraclecloud.com", "fss.csi.oraclecloud.com"],
            "gpus": { "NVIDIA-H100-80GB-HBM3": gpus(16, 0, "81559Mi"), "NVIDIA-A10": gpus(1, 4, "23028Mi") },
        })
    );
    stack.assert_generates_config(CLUSTER, "prod");

    // What stops holding is no diff, and holds up no other change. A new requirement is waited for again.
    sandbox.kubectl(&["cordon", "two"]);
    stack.plan(&hcl).assert_empty();
    stack.apply_only(
        cluster("prod", &format!("{EVERYTHING}\nlabels = {{ env = \"prod\" }}")) + DEPENDANT,
    );
    assert_eq!(stack.get(CLUSTER, "/status/phase"), "Degraded");
    assert!(stack.get(CLUSTER, "/status/reason").as_str().unwrap().starts_with("gpus: 9 of 16"));
    stack.apply_error(hurried("require = { gpus = 10 }") + DEPENDANT).assert_error("gpus: 9 of 10");
    assert_eq!(stack.get(CLUSTER, "/require/gpus"), 16);

    stack.destroy();
    assert!(!sandbox.exists(RECORD));
}

/// The node group's examples are here too, since they name the nodes of the example fleet.
#[test]
fn the_examples_apply_and_the_cluster_keeps_its_one_name() {
    let sandbox = Sandbox::start(&[]);
    sandbox.add_example_fleet();
    let stack = Stack::new(Cli::Terraform, sandbox.provider_block(""));
    stack.apply_only("data \"gpufleet_cluster\" \"any\" {}");
    let read = stack.get("data.gpufleet_cluster.any", "");
    assert_eq!((&read["name"], &read["usage"]["free_gpus"]), (&Value::Null, &json!(17)));

    let resources = ["cluster", "project", "node_group"]
        .map(|kind| example(&format!("resources/gpufleet_{kind}/resource.tf")));
    let data = ["cluster", "node_group"]
        .map(|kind| example(&format!("data-sources/gpufleet_{kind}/data-source.tf")));
    let (stack, resources) =
        (stack.env("TF_VAR_hugging_face_token", "not-a-token"), resources.concat());
    stack.apply(&resources).assert_no_warnings();
    stack.apply(resources.clone() + &data.concat());
    assert_eq!(stack.get("data.gpufleet_cluster.main", "/require/gpus"), 16);
    assert_eq!(
        stack.get("data.gpufleet_node_group.h100", "/status/nodes"),
        json!(["h100-1", "h100-2"])
    );

    let other = stack.without_state();
    other.apply_error(cluster("staging", "")).assert_error_at("name", "enrolled as \"oke-prod\"");
    other
        .apply_error(cluster("oke-prod", "require = { gpus = 99 }"))
        .assert_error("id = \"oke-prod\"");
    other
        .import_error(cluster("staging", ""), CLUSTER, "staging")
        .assert_error("enrolled as \"oke-prod\"");

    sandbox.patch(RECORD, json!({ "data": { "name": "renamed" } }));
    stack.plan(&resources).assert_action("gpufleet_cluster.main", Action::Update).apply();
    assert_eq!(sandbox.get(RECORD)["data"]["name"], "oke-prod");
}

#[test]
fn bad_requirements_are_errors_with_no_cluster() {
    let stack = Stack::new(Cli::Tofu, "provider \"gpufleet\" {}");
    let require = r#"require = { gpus = -1, schedulers = ["vulcano"], cni = "flanel", kubernetes_version = "newest" }"#;
    let errors = stack.validate_error(cluster("prod", require));
    for fragment in
        ["not -1", "\"volcano\"", "Did you mean \"flannel\"?", "not a version constraint"]
    {
        errors.assert_error_at("require", fragment);
    }
}
