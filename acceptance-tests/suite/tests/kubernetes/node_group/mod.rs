mod autoscaled;
mod environment;
mod exclusive;
mod flavor;
mod health;
mod leftovers;
mod members;

use gpufleet_sandbox::{Node, RESOURCE_FLAVORS, Sandbox};
use gpufleet_suite::{Action, Cli, Stack, unique};
use serde_json::{Value, json};

use crate::{namespace, stack};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const GROUP: &str = "gpufleet_node_group.g";
const GROUP_KEY: &str = "gpufleet/node-group";
const VOLCANO_KEY: &str = "volcano.sh/nodegroup-name";

fn group(name: &str, attributes: &str) -> String {
    group_at("g", name, attributes)
}

fn group_at(label: &str, name: &str, attributes: &str) -> String {
    format!(
        "resource \"gpufleet_node_group\" {label:?} {{\n  name = {name:?}\n  {attributes}\n}}\n"
    )
}

/// The attribute that selects the nodes from [`add_node`].
fn selecting(pool: &str) -> String {
    format!("node_selector = {{ pool = {pool:?} }}")
}

fn add_node(pool: &str, change: impl FnOnce(Node) -> Node) -> String {
    Sandbox::shared().add_node(change(Node::h100(&unique("node")).label("pool", pool)))
}

fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

fn label(node: &str, key: &str) -> Value {
    Sandbox::shared().get(&node_path(node))["metadata"]["labels"][key].clone()
}

/// As `KEY=VALUE`.
fn taints(node: &str) -> Vec<String> {
    let node = Sandbox::shared().get(&node_path(node));
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    taints.map(|taint| format!("{}={}", taint["key"], taint["value"]).replace('"', "")).collect()
}

fn shared(namespace: &str, plural: &str, group: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/{plural}/gpufleet-node-group-{group}")
}

fn record(group: &str) -> String {
    shared("kube-system", "configmaps", group)
}

fn terms(group: &str) -> Value {
    let record = Sandbox::shared().get(&record(group));
    serde_json::from_str(record["data"]["terms"].as_str().unwrap()).unwrap()
}

#[test]
fn a_group_applies_imports_changes_in_place_and_leaves_nothing_behind() {
    let (sandbox, name) = (Sandbox::shared(), unique("h100"));
    // Several schedulers and none named: the group serves them all.
    let stack = Stack::new(Cli::Terraform157, sandbox.provider_block(""));
    let (project, node) =
        (namespace(sandbox, "vision"), add_node(&name, |node| node.capacity("rdma/hca", 8)));
    let full = group(
        &name,
        &format!(
            r#"nodes                  = [{node:?}]
               used_by                = [{project:?}]
               accelerator_type       = "NVIDIA H100 80GB HBM3"
               infiniband             = true
               rdma_resource          = "rdma/hca"
               default_env            = {{ NOTE = "a \"quoted\" $${{word}}", EMPTY = "" }}
               private_net_interfaces = ["eth1", "eth0"]
               host_network           = true
               privileged             = true
               expect                 = {{ gpu_count = 8 }}
               node_labels            = {{ "dominodatalab.com/node-pool" = "gpu" }}
               labels                 = {{ team = "platform" }}"#
        ),
    );
    stack.apply(&full).assert_no_warnings();
    stack.assert_refresh_is_quiet();
    let env = json!({
        "NOTE": "a \"quoted\" ${word}", "EMPTY": "", "NCCL_SOCKET_IFNAME": "eth1,eth0", "GLOO_SOCKET_IFNAME": "eth1,eth0",
    });
    assert_eq!(
        terms(&name),
        json!({
            "node_selector": { GROUP_KEY: name }, "used_by": [project], "exclusive": false, "env": env,
            "secret_env": [], "secret_revision": null, "host_network": true, "privileged": true,
            "infiniband": true, "rdma_resource": "rdma/hca",
        })
    );
    assert_eq!(sandbox.get(&shared(&project, "configmaps", &name))["data"], env);
    assert_eq!([label(&node, GROUP_KEY), label(&node, VOLCANO_KEY)], [json!(name), json!(name)]);
    let flavor = format!("{RESOURCE_FLAVORS}/{name}");
    assert_eq!(sandbox.get(&flavor)["spec"], json!({ "nodeLabels": { GROUP_KEY: name } }));
    assert_eq!(
        stack.get(GROUP, "/status"),
        json!({
            "ready": true, "phase": "Ready", "reason": null, "nodes": [node], "gpus": 8,
            "accelerator_type": "NVIDIA-H100-80GB-HBM3", "unhealthy_nodes": {}, "unverified_nodes": {},
        })
    );
    Stack::new(Cli::Tofu, sandbox.provider_block("")).assert_generates_config(GROUP, &name);

    let stack = stack.assert_imports(&full, &[(GROUP, &name)]);
    let plain = group(&name, &selecting(&name));
    stack.plan(&plain).assert_action(GROUP, Action::Update).apply();
    assert_eq!(
        [label(&node, GROUP_KEY), label(&node, "dominodatalab.com/node-pool")],
        [Value::Null, Value::Null]
    );
    assert_eq!(sandbox.get(&flavor)["spec"], json!({ "nodeLabels": { "pool": name } }));
    assert!(!sandbox.exists(&shared(&project, "configmaps", &name)));

    stack.set_provider(sandbox.provider_block(r#"scheduler = "volcano""#));
    stack.plan(&plain).assert_action(GROUP, Action::Update).apply();
    assert!(!sandbox.exists(&flavor) && label(&node, VOLCANO_KEY) == name);

    stack.destroy();
    assert!(!sandbox.exists(&record(&name)) && label(&node, VOLCANO_KEY).is_null());
}

#[test]
fn an_edited_or_damaged_record_shows_and_is_repaired() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("edited"));
    add_node(&name, |node| node);
    let hcl = group(&name, &selecting(&name));
    stack.apply(&hcl);

    let mut edited = terms(&name);
    edited["privileged"] = true.into();
    sandbox.patch(&record(&name), json!({ "data": { "terms": edited.to_string() } }));
    stack.plan(&hcl).assert_changed(GROUP, &["drift", "privileged"]);

    sandbox.patch(&record(&name), json!({ "data": { "terms": "{" } }));
    stack.plan(&hcl).assert_changed(GROUP, &["drift"]).apply();
    assert_eq!(terms(&name)["privileged"], false);
    stack.without_state().apply_error(&hcl).assert_error(&format!("id = {name:?}"));
}

#[test]
fn bad_input_is_an_error_at_its_attribute_with_no_cluster() {
    let stack = Stack::new(Cli::Tofu, "provider \"gpufleet\" {}");
    let groups = [
        r#"nodes = ["a"]
           node_selector = { a = "b" }
           private_net_interfaces = ["eth0,eth1"]
           used_by = ["x'] || true || ['"]
           default_secret_env_wo = { A = "b" }
           expect = { infiniband_count = 0 }"#,
        r#"exclusive = true
           rdma_resource = "rdma/hca"
           default_env = { TOKEN = "a", NCCL_SOCKET_IFNAME = "eth0" }
           default_secret_env = { TOKEN = "b" }
           private_net_interfaces = ["eth0"]"#,
        "node_selector = { unset = null }",
        "node_selector = { pool = \"a\" }\nnode_labels = { pool = \"b\" }",
    ];
    let hcl: String = (0..)
        .zip(groups)
        .map(|(n, attributes)| group_at(&format!("g{n}"), "a", attributes))
        .collect();
    let errors = stack.validate_error(hcl);
    for (attribute, fragment) in [
        ("nodes", "cannot be used together"),
        ("private_net_interfaces", "Give each by itself"),
        ("used_by", "true"),
        ("default_secret_env_wo", "default_secret_env_wo_version"),
        ("expect", "from 1 to"),
        ("name", "needs members"),
        ("exclusive", "needs `used_by`"),
        ("rdma_resource", "infiniband = true"),
        ("default_env", "among the secrets"),
        ("default_secret_env", "need `used_by`"),
        ("private_net_interfaces", "NCCL_SOCKET_IFNAME"),
        ("node_selector", "every node"),
        ("node_labels", "by which it selects"),
    ] {
        errors.assert_error_at(attribute, fragment);
    }
}
