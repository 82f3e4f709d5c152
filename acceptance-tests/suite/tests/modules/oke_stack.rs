//! `examples/stacks/oke-llm`. Its OCI half meets a mock. The rest is applied from the zip, with the real Helm provider.

use base64::prelude::{BASE64_STANDARD, Engine};
use gpufleet_fakes::runai::{FakeRunai, Generation};
use gpufleet_sandbox::{Node, Sandbox, Scheduler};
use gpufleet_suite::{Cli, Run, Stack, eventually};
use serde_json::{Value, json};

use crate::clusters::{self, HUGGING_FACE_TOKEN, LLM, LLM_NAMESPACE};
use crate::oci_cli::{CLUSTER_ID, OciCli, REGION};
use crate::{fixture, package, providers, read};

const GPU_NODES: [&str; 2] = ["10.0.16.11", "10.0.16.12"];
const KEY: &str = "marker-of-the-key";

/// Stands in for each chart that would be downloaded: it keeps its values where a test can read them.
const CHART: &str = "apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-values
stringData:
  values: {{ toJson .Values | quote }}
";

fn stack(oci: &OciCli) -> Stack {
    let stack = providers::with_all(package::unzipped(&[])).env("PATH", oci.path());
    let outputs = json!({
        "cluster_id": CLUSTER_ID, "ca": oci.endpoint.connection().ca_base64(),
        "private_endpoint": format!("localhost:{}", oci.port()), "reachable_ip": "127.0.0.1",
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

    stack.write("chart/Chart.yaml", "apiVersion: v2\nname: stand-in\nversion: 1.0.0\n");
    stack.write("chart/templates/values.yaml", CHART);
    let local = json!({ "chart": "./chart", "repository": null, "version": null });
    let releases =
        json!({ "gpu_operator": local, "prometheus": local, "ingress": local, "runai": local });
    stack
        .write("override.tf.json", json!({ "resource": { "helm_release": releases } }).to_string());

    let variables = json!({
        "tenancy_ocid": "tenancy", "compartment_ocid": "compartment", "region": REGION, "image_id": "image",
        "availability_domain": "AD-1", "editors": ["group:ml"], "hugging_face_token": HUGGING_FACE_TOKEN,
    });
    stack.write("terraform.tfvars.json", variables.to_string());
    stack
}

fn runai_variables(runai: &FakeRunai) -> Value {
    let [url, id, secret] = runai.environment().map(|(_, value)| value);
    json!({
        "runai": true, "runai_url": url, "runai_client_id": id, "runai_client_secret": secret,
        "runai_version": "2.24.58", "runai_domain": "llm.example.com",
        "runai_tls_certificate_base64": BASE64_STANDARD.encode("certificate"),
        "runai_tls_key_base64": BASE64_STANDARD.encode(KEY),
    })
}

fn values(sandbox: &Sandbox, namespace: &str, release: &str) -> Value {
    let secret = sandbox.get(&format!("/api/v1/namespaces/{namespace}/secrets/{release}-values"));
    serde_json::from_slice(
        &BASE64_STANDARD.decode(secret["data"]["values"].as_str().unwrap()).unwrap(),
    )
    .unwrap()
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
    assert!(run.stdout.contains("3 passed"), "{run}");
}

#[test]
fn it_applies_past_its_tokens_expiry_takes_on_runai_and_destroys_in_order() {
    let (sandbox, runai) = (Sandbox::start(&[]), FakeRunai::start(Generation::V3_0));
    sandbox.add_node(clusters::on_oke(Node::cpu_only("10.0.16.2"), "llm-system"));
    let oci = OciCli::new(&sandbox);
    let stack = stack(&oci);

    apply_while_the_nodes_boot(&stack, &sandbox, &oci);
    switch_to_runai(&stack, &sandbox, &runai);

    let order = [
        "gpufleet_function",
        "helm_release.cache",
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
    for name in GPU_NODES {
        sandbox.add_node(clusters::oke_gpu_node(Node::h100(name), "llm-gpu"));
    }
    sandbox.add_gpu_operator();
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
    stack.write("runai.auto.tfvars.json", runai_variables(runai).to_string());
    let incomplete =
        stack.run(&["plan", "-json", "-var=runai_domain=", "-var=runai_tls_key_base64="]);
    incomplete
        .assert_failure()
        .assert_error("Run:ai also needs runai_domain, runai_tls_key_base64.");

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
    let tls = sandbox.get("/api/v1/namespaces/runai/secrets/runai-cluster-domain-tls-secret");
    assert_eq!(tls["data"]["tls.key"], BASE64_STANDARD.encode(KEY));

    let printed =
        stack.run(&["plan", "-destroy", "-refresh=false", "-no-color"]).assert_success().stdout;
    let credential = chart["controlPlane"]["bootstrapToken"].as_str().unwrap().to_owned();
    for secret in
        [credential, BASE64_STANDARD.encode(KEY), BASE64_STANDARD.encode(HUGGING_FACE_TOKEN)]
    {
        assert!(!printed.contains(&secret), "{secret} is in\n{printed}");
    }
}
