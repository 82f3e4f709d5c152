//! The module `oke`.

use gpufleet_sandbox::{Node, Sandbox};
use gpufleet_suite::Cli;
use serde_json::{Value, json};

use crate::beside_the_modules;
use crate::clusters::{oke_gpu_node, on_oke};
use crate::oci_cli::{CLUSTER_ID, OciCli, REGION};

const PEM: &str = "-----BEGIN CERTIFICATE-----\n";
const BASE64: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==";
const NEW_SHAPE: &str = r#"node_groups = { new = { shape = "X.2", min_nodes = 3, known_shapes = { "X.2" = { gpus = 2, rdma = 0 } } } }"#;

fn of_stack(public: &str, private: &str, ca: &str) -> Value {
    json!({
        "cluster_id": CLUSTER_ID, "cluster_name": "oke-gpu-quickstart-abcdef", "cluster_ca_cert": ca,
        "cluster_public_endpoint": public, "cluster_private_endpoint": private, "fss_mount_path": "/mnt/oci-fss",
    })
}

fn of_module(public: Option<&str>, private: &str, ca: &str) -> Value {
    json!({
        "cluster_id": CLUSTER_ID, "cluster_ca_cert": ca, "cluster_kubeconfig": null, "worker_pool_ids": {},
        "cluster_endpoints": { "kubernetes": "", "public_endpoint": public, "private_endpoint": private },
    })
}

fn call(name: &str, cluster: &Value, settings: &str) -> String {
    format!(
        r#"locals {{ {name} = {cluster} }}
           module "{name}" {{
             source  = "./oke"
             name    = "oke-prod"
             region  = "{REGION}"
             cluster = local.{name}
             {settings}
           }}
           output "{name}" {{ value = module.{name} }}
           "#
    )
}

#[test]
fn the_outputs_of_either_source_become_a_connection() {
    let (public, private) = ("https://203.0.113.7:6443", "https://10.0.0.2:6443");
    let stack = |public| of_stack(public, private, PEM);
    let module = |public| of_module(public, "10.0.0.2:6443", BASE64);
    let cases = [
        (stack(public), "", public, None),
        (stack(public), r#"endpoint = "private""#, private, None),
        (stack(""), NEW_SHAPE, private, None),
        (stack("https://"), "", private, None),
        (stack("https://not-defined"), "", private, None),
        (module(Some("203.0.113.7:6443")), "", public, None),
        (module(Some("")), "", private, None),
        (module(None), r#"oci_cli = { profile = "P", auth = "security_token" }"#, private, None),
        (
            stack(public),
            r#"private_endpoint_via = "240.0.0.9""#,
            "https://240.0.0.9:6443",
            Some("10.0.0.2"),
        ),
        (
            module(None),
            r#"private_endpoint_via = "localhost:16443""#,
            "https://localhost:16443",
            Some("10.0.0.2"),
        ),
    ];
    // The provider is not given these addresses, so nothing connects to them.
    let calls = cases.iter().enumerate().map(|(n, case)| call(&format!("m{n}"), &case.0, case.1));
    let hcl = Vec::from_iter(calls).concat();
    for cli in Cli::ALL {
        let stack = beside_the_modules(cli);
        let plan = stack.plan(&hcl);
        let connection =
            |n: usize| &plan.json()["output_changes"][format!("m{n}")]["after"]["kubernetes"];
        for (n, (_, _, host, server_name)) in cases.iter().enumerate() {
            let found = ["host", "tls_server_name", "cluster_ca_certificate"]
                .map(|key| &connection(n)[key]);
            assert_eq!(json!(found), json!([host, server_name, PEM]), "case {n} on {cli}");
        }
        assert_eq!(plan.after("module.m2.gpufleet_cluster.this", "/require/gpus"), 6);
        let command = format!(
            "--region {REGION} --profile P --auth security_token ce cluster generate-token --cluster-id {CLUSTER_ID}"
        );
        assert_eq!(connection(7)["exec"]["args"], json!(Vec::from_iter(command.split(' '))));
    }
}

#[test]
fn it_requires_what_an_llm_cluster_needs_and_warns_of_oracle_linux() {
    let sandbox = Sandbox::start(&[]);
    let oci = OciCli::new(&sandbox);
    let stack = beside_the_modules(Cli::Tofu).env("PATH", oci.path());
    stack.set_provider("provider \"gpufleet\" {\nkubernetes = module.oke.kubernetes\n}");
    let connection = oci.endpoint.connection();
    let from_stack = of_stack("", &connection.host, &connection.ca);
    let from_module =
        of_module(None, &format!("127.0.0.1:{}", oci.port()), &connection.ca_base64());
    let hcl = |cluster: &Value, settings: &str| {
        let groups = r#"node_groups = {
            h100 = { shape = "BM.GPU.H100.8", pool = "oke-rdma", min_nodes = 2 }
            a10  = { shape = "VM.GPU.A10.1", min_nodes = 0 }
        }"#;
        let fleet = r#"module "fleet" {
            source  = "./fleet"
            cluster = module.oke.name
            fleet   = { node_groups = module.oke.node_groups }
        }"#;
        call("oke", cluster, &format!("{groups}\n{settings}")) + fleet
    };
    let group = |name: &str, pointer| {
        stack.get(&format!("module.fleet.gpufleet_node_group.this[{name:?}]"), pointer)
    };

    let oracle_linux = oke_gpu_node(Node::a10("a10"), "oke-gpu")
        .label("oci.oraclecloud.com/vcn-native-ip-cni", false)
        .edit(|node| node["status"]["nodeInfo"]["osImage"] = "Oracle Linux Server 8.10".into());
    sandbox.add_node(oracle_linux);
    let refusal = stack.apply_error(hcl(&from_stack, r#"timeout = "5s""#));
    refusal
        .assert_error("gpus_by_model[\"NVIDIA H100 80GB HBM3\"]: 0 of 16")
        .assert_mentions("a10 (Oracle Linux Server 8.10)")
        .assert_mentions("GPU operator is not installed")
        .assert_mentions("blockvolume.csi.oraclecloud.com")
        .assert_mentions("fss.csi.oraclecloud.com")
        .assert_mentions("not oci-vcn-native");

    let vcn_native =
        json!({ "metadata": { "labels": { "oci.oraclecloud.com/vcn-native-ip-cni": "true" } } });
    sandbox.patch("/api/v1/nodes/a10", vcn_native);
    sandbox.add_node(on_oke(Node::cpu_only("system"), "oke-system"));
    for (name, pool) in [("h100-1", "oke-rdma"), ("h100-2", "oke-rdma"), ("spare", "oke-gpu")] {
        sandbox.add_node(oke_gpu_node(Node::h100(name), pool));
    }
    sandbox.add_gpu_operator();
    sandbox.add_storage_driver("blockvolume.csi.oraclecloud.com");
    sandbox.add_storage_driver("fss.csi.oraclecloud.com");
    let any_os = "require = { ubuntu = false }";
    stack.apply(hcl(&from_stack, any_os)).assert_warning("run Oracle Linux");
    assert_eq!(stack.output("oke")["status"]["distribution"], "oke");
    assert_eq!(group("h100", "/status/nodes"), json!(["h100-1", "h100-2"]));
    assert_eq!(
        group("h100", "/expect"),
        json!({ "gpu_count": 8, "infiniband_count": 16, "infiniband_min_gbps": null })
    );
    assert_eq!(group("h100", "/status/phase"), "Unverified");
    assert_eq!(
        (group("a10", "/infiniband"), group("a10", "/status/phase")),
        (json!(false), json!("Ready"))
    );

    assert_eq!(
        stack.plan(hcl(&from_module, any_os)).assert_warning("run Oracle Linux").actions(),
        []
    );
    sandbox.patch(
        "/api/v1/nodes/a10/status",
        json!({ "status": { "nodeInfo": { "osImage": "Ubuntu 22.04.5 LTS" } } }),
    );
    stack.apply(hcl(&from_module, "")).assert_no_warnings();
    stack.destroy();
}
