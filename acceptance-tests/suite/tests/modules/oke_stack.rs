//! `examples/stacks/oke-llm`. Its OCI half meets a mock. The rest is applied from the zip, with the real Helm
//! provider, and with nothing overridden but the addresses of the chart servers.

use base64::prelude::{BASE64_STANDARD, Engine};
use gpufleet_fakes::charts::{FakeCharts, KEEPS_ITS_VALUES};
use gpufleet_fakes::runai::{FakeRunai, Generation};
use gpufleet_sandbox::{Node, Sandbox, Scheduler};
use gpufleet_suite::{Action, Cli, Run, Stack, eventually};
use serde_json::{Value, json};

use crate::clusters::{self, HUGGING_FACE_TOKEN, LLM, LLM_NAMESPACE};
use crate::oci_cli::{CLUSTER_ID, OciCli, REGION};
use crate::{fixture, package, providers, read};

const GPU_NODES: [&str; 2] = ["10.0.16.11", "10.0.16.12"];
const TLS_KEY: &str = "marker-of-the-key";
const ENTITLED: &str = "nvidia/runai";

/// Stand-ins for the charts, where their vendors publish them.
fn charts() -> FakeCharts {
    let charts = FakeCharts::start();
    for (repository, name, version) in [
        ("nvidia", "gpu-operator", "v25.10.1"),
        ("nvidia/runai-oss", "runai-cluster", "3.0.20"),
        (ENTITLED, "runai-cluster", "2.24.58"),
        ("prometheus/helm-charts", "kube-prometheus-stack", "87.2.1"),
        ("haproxy/helm-charts", "kubernetes-ingress", "1.49.0"),
        ("lws/charts", "lws", "0.10.0"),
    ] {
        charts.publish(repository, name, version, KEEPS_ITS_VALUES);
    }
    charts.demand_key(ENTITLED, |key| key == "nvapi-first");
    charts
}

enum Endpoint {
    Private,
    Public,
}

/// The stack with only the variables that have no default.
fn stack(oci: &OciCli, endpoint: Endpoint, charts: &FakeCharts) -> Stack {
    let stack = providers::with_all(package::unzipped(&[])).env("PATH", oci.path());
    let address = format!("localhost:{}", oci.port());
    let (endpoints, reachable_ip) = match endpoint {
        Endpoint::Private => (json!({ "private_endpoint": address }), Some("127.0.0.1")),
        Endpoint::Public => (
            json!({ "private_endpoint": "private.invalid:6443", "public_endpoint": address }),
            None,
        ),
    };
    let outputs = json!({
        "cluster_id": CLUSTER_ID, "ca": oci.endpoint.connection().ca_base64(),
        "endpoints": endpoints, "reachable_ip": reachable_ip,
    });
    stack.write("stand-in/main.tf", read(&fixture("infrastructure/main.tf")));
    stack.write(
        "oci.tf",
        format!("module \"infrastructure\" {{\nsource = \"./stand-in\"\noutputs = {outputs}\n}}\n"),
    );
    // Or each run would load its vast schema.
    let providers = read(&stack.dir().join("providers.tf"));
    let providers = providers.lines().filter(|line| !line.contains("oracle/oci"));
    stack.write("providers.tf", Vec::from_iter(providers).join("\n"));

    let url = charts.url();
    let servers = json!({ "ngc": url, "kubernetes": url, "prometheus": format!("{url}/prometheus"), "haproxy": format!("{url}/haproxy") });
    stack.write("override.tf.json", json!({ "locals": { "chart_servers": servers } }).to_string());

    let variables = json!({
        "tenancy_ocid": "tenancy", "compartment_ocid": "compartment", "region": REGION, "image_id": "image",
        "availability_domain": "AD-1",
    });
    stack.write("terraform.tfvars.json", variables.to_string());
    stack
}

/// Adds to the stack's variables. Of two sets, the later in the alphabet wins.
fn set_variables(stack: &Stack, name: &str, variables: Value) {
    stack.write(&format!("{name}.auto.tfvars.json"), variables.to_string());
}

fn turn_on_runai(stack: &Stack, runai: &FakeRunai, version: &str) {
    let [url, id, secret] = runai.environment().map(|(_, value)| value);
    let variables = json!({
        "runai": true, "runai_url": url, "runai_client_id": id, "runai_client_secret": secret,
        "runai_version": version, "runai_domain": "llm.example.com",
        "runai_tls_certificate_base64": BASE64_STANDARD.encode("certificate"),
        "runai_tls_key_base64": BASE64_STANDARD.encode(TLS_KEY),
    });
    set_variables(stack, "runai", variables);
}

fn add_gpu_nodes(sandbox: &Sandbox) {
    for name in GPU_NODES {
        sandbox.add_node(clusters::oke_gpu_node(Node::h100(name), "llm-gpu"));
    }
    sandbox.add_gpu_operator();
}

fn secret(sandbox: &Sandbox, namespace: &str, name: &str, key: &str) -> String {
    let secret = sandbox.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"));
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap())
        .unwrap()
}

fn values(sandbox: &Sandbox, namespace: &str, release: &str) -> Value {
    secret(sandbox, namespace, &format!("{release}-values"), "values").parse().unwrap()
}

/// Destroys, and asserts that everything with one of these in its address is gone before the next starts to go.
#[track_caller]
fn assert_destroys_in_order(stack: &Stack, order: &[&str]) {
    let run = stack.run(&["destroy", "-json", "-auto-approve"]).assert_success();
    for pair in order.windows(2) {
        let gone = *moments(&run, "apply_complete", pair[0]).last().unwrap();
        assert!(
            gone < moments(&run, "apply_start", pair[1])[0],
            "expected {pair:?} in this order\n{run}"
        );
    }
}

fn moments(run: &Run, kind: &str, fragment: &str) -> Vec<usize> {
    let events = run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let is_wanted = |event: &Value| {
        event["type"] == kind
            && event["hook"]["resource"]["addr"].as_str().unwrap().contains(fragment)
    };
    events.enumerate().filter(|(_, event)| is_wanted(event)).map(|(at, _)| at).collect()
}

#[test]
fn the_oci_half_holds_together_under_a_mock() {
    let stack =
        providers::with_all(Stack::from_example(Cli::Tofu, "stacks/oke-llm/infrastructure"));
    stack.write("oci.tftest.hcl", read(&fixture("oci.tftest.hcl")));
    let run = stack.run(&["test", "-no-color"]).assert_success();
    assert!(run.stdout.contains("4 passed"), "{run}");
}

#[test]
fn with_its_defaults_it_applies_past_its_tokens_expiry_takes_on_runai_and_destroys_in_order() {
    let (sandbox, runai) = (Sandbox::start(&[]), FakeRunai::start(Generation::V3_0));
    sandbox.add_node(clusters::on_oke(Node::cpu_only("10.0.16.2"), "llm-system"));
    let (oci, charts) = (OciCli::new(&sandbox), charts());
    let stack = stack(&oci, Endpoint::Private, &charts);

    apply_while_the_nodes_boot(&stack, &sandbox, &oci);
    switch_to_runai(&stack, &sandbox, &runai);

    let order = [
        "gpufleet_function",
        "gpufleet_runai_project",
        "helm_release.runai[",
        "gpufleet_cluster",
        "helm_release.gpu_operator",
        "module.infrastructure",
    ];
    assert_destroys_in_order(&stack, &order);
    clusters::assert_nothing_is_left(&sandbox);
    assert!(runai.tenant().clusters.is_empty());
}

fn apply_while_the_nodes_boot(stack: &Stack, sandbox: &Sandbox, oci: &OciCli) {
    let mut apply = stack.spawn_apply("");
    apply.wait_for_output("gpufleet_cluster.this: Creating");
    eventually("the gate looks at the nodes", || {
        oci.endpoint.take_requests().iter().any(|request| request.path == "/api/v1/nodes")
    });
    oci.expire_tokens();
    assert!(!sandbox.exists(LLM_NAMESPACE), "the fleet did not wait for the GPUs");
    add_gpu_nodes(sandbox);
    apply.wait().assert_success();

    stack.replan(&[]).assert_empty().assert_no_warnings();
    clusters::assert_serves_the_model(sandbox, &GPU_NODES);
    clusters::assert_quota_of_gpus(sandbox, "16");
    assert_eq!(stack.output("url"), "http://llm.llm.svc:8000/v1");
    assert_eq!(
        values(sandbox, "gpu-operator", "gpu-operator"),
        json!({ "driver": { "enabled": false } })
    );
    let class = sandbox.get("/apis/storage.k8s.io/v1/storageclasses/oci-fss");
    assert_eq!(class["parameters"]["availabilityDomain"], "AD-1");
}

fn switch_to_runai(stack: &Stack, sandbox: &Sandbox, runai: &FakeRunai) {
    turn_on_runai(stack, runai, "3.0.20");
    let gaps = ["-var=runai_domain=", "-var=runai_tls_key_base64=", "-var=runai_version=2.24.58"];
    let errors = stack.run(&[&["plan", "-json"], &gaps[..]].concat()).assert_failure();
    errors.assert_error("Run:ai also needs runai_domain, runai_tls_key_base64.");
    errors.assert_error("For 2.24.58, set runai_ngc_api_key");

    let plan = stack.replan(&[]);
    // What the chart would install, and so what the plan cannot have seen.
    sandbox.install(Scheduler::RunAi);
    plan.apply();
    assert_eq!(sandbox.get(LLM)["spec"]["template"]["spec"]["schedulerName"], "runai-scheduler");
    assert_eq!(sandbox.get(LLM_NAMESPACE)["metadata"]["labels"]["runai/queue"], "llm");
    assert!(!sandbox.exists(&format!("{LLM_NAMESPACE}/resourcequotas/llm")));
    let project = runai.tenant().projects.values().next().unwrap().clone();
    assert_eq!(project["resources"][0]["gpu"]["deserved"].as_f64(), Some(16.0));
    let chart = values(sandbox, "runai", "runai-cluster");
    assert_eq!(chart["cluster"]["uid"], project["clusterId"]);
    assert_eq!(secret(sandbox, "runai", "runai-cluster-domain-tls-secret", "tls.key"), TLS_KEY);
}

#[test]
fn a_model_on_two_nodes_gets_leader_worker_set_and_rdma() {
    let sandbox = Sandbox::with_leader_worker_set(&[]);
    add_gpu_nodes(&sandbox);
    let (oci, charts) = (OciCli::new(&sandbox), charts());
    let stack = stack(&oci, Endpoint::Private, &charts);
    set_variables(&stack, "a", json!({ "model_nodes": 2, "model_gpus": 8 }));
    stack.plan_error("").assert_error("need 4 GPU nodes");

    set_variables(&stack, "b", json!({ "model_replicas": 1 }));
    stack.apply("");
    assert_eq!(stack.output("url"), "http://llm-multi-node-leader.llm.svc:8000/v1");
    let pods = sandbox.list(&format!("{LLM_NAMESPACE}/pods"));
    let mut nodes: Vec<_> =
        pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap()).collect();
    nodes.sort_unstable();
    assert_eq!(nodes, GPU_NODES);
    for (pod, role) in pods.iter().zip([" leader --ray_cluster_size", "\"worker\""]) {
        let spec = pod["spec"].to_string();
        let parts = [
            role,
            "\"hostNetwork\":true",
            "/dev/infiniband",
            "=mlx5_0,mlx5_1,mlx5_3,",
            "llm-multi-node.cache",
        ];
        assert!(parts.iter().all(|part| spec.contains(part)), "{spec}");
    }
    assert_destroys_in_order(&stack, &["gpufleet_function", "helm_release.leader_worker_set"]);
}

#[test]
fn with_every_option_on_from_the_first_plan_it_applies_rotates_its_keys_and_destroys() {
    let (sandbox, runai) = (Sandbox::start(&[]), FakeRunai::start(Generation::V2_24));
    sandbox.add_node(clusters::on_oke(Node::cpu_only("10.0.16.2"), "llm-system"));
    add_gpu_nodes(&sandbox);
    let (oci, charts) = (OciCli::new(&sandbox), charts());
    let stack = stack(&oci, Endpoint::Public, &charts);
    turn_on_runai(&stack, &runai, "2.24.58");
    let options = json!({
        "public_endpoint": true, "api_allowed_cidrs": ["203.0.113.7/32"], "worker_mode": "managed",
        "create_policies": false, "ssh_public_key": "ssh-ed25519 AAAA", "node_package_mirror": "https://example.com/oke",
        "editors": ["group:ml"], "hugging_face_token": HUGGING_FACE_TOKEN, "runai_ngc_api_key": "nvapi-first\n",
    });
    set_variables(&stack, "options", options);
    let assert_pulls_with = |key: &str| {
        let registries: Value =
            secret(&sandbox, "runai", "runai-reg-creds", ".dockerconfigjson").parse().unwrap();
        assert_eq!(
            registries["auths"]["nvcr.io"]["auth"],
            BASE64_STANDARD.encode(format!("$oauthtoken:{key}"))
        );
    };

    let plan = stack.plan("");
    sandbox.install(Scheduler::RunAi);
    plan.apply();
    clusters::assert_serves_the_model(&sandbox, &GPU_NODES);
    clusters::assert_has_token_and_editors(&sandbox, HUGGING_FACE_TOKEN);
    assert_pulls_with("nvapi-first");

    charts.demand_key(ENTITLED, |key| key == "nvapi-second");
    let keys =
        json!({ "runai_ngc_api_key": "nvapi-second", "hugging_face_token": "marker-second-token" });
    set_variables(&stack, "rotation", keys);
    stack.replan(&[]).assert_action("gpufleet_runai_cluster.this[0]", Action::NoOp).apply();
    clusters::assert_has_token_and_editors(&sandbox, "marker-second-token");
    assert_pulls_with("nvapi-second");
    let sent_a_key = charts.log().into_iter().filter(|it| it.headers.contains_key("authorization"));
    sent_a_key.for_each(|it| assert!(it.path.starts_with(&format!("/{ENTITLED}/")), "{}", it.path));

    let printed =
        stack.run(&["plan", "-destroy", "-refresh=false", "-no-color"]).assert_success().stdout;
    let chart = values(&sandbox, "runai", "runai-cluster");
    let credential = chart["controlPlane"]["clientSecret"].as_str().unwrap();
    let registries = secret(&sandbox, "runai", "runai-reg-creds", ".dockerconfigjson");
    for secret in [credential, TLS_KEY, "marker-second-token", "nvapi-second", &registries] {
        let is_shown =
            printed.contains(secret) || printed.contains(&BASE64_STANDARD.encode(secret));
        assert!(!is_shown, "{secret} is in\n{printed}");
    }

    stack.destroy();
    clusters::assert_nothing_is_left(&sandbox);
    assert!(runai.tenant().clusters.is_empty());
}
