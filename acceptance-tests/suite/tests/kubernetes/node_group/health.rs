use gpufleet_sandbox::Answer;

use super::*;

#[test]
fn status_names_each_unhealthy_node_and_why() {
    let (stack, name) = (stack("native"), unique("mixed"));
    add_node(&name, |node| node);
    let short = add_node(&name, |node| node.gpus("NVIDIA-H100-80GB-HBM3", 7, 81559));
    let faulty = add_node(&name, |node| node.condition("GpuEcc", "True", "EccErrors"));
    let other = add_node(&name, |node| node.gpus("NVIDIA-A100-SXM4-80GB", 8, 81920));
    let expect = "accelerator_type = \"NVIDIA H100 80GB HBM3\"\nexpect = { gpu_count = 8 }";
    let plan = stack.plan(group(&name, &format!("{}\n{expect}", selecting(&name))));
    plan.assert_warning(&format!("{short} (has 7 GPUs, expected 8)")).apply();

    let status = stack.get(GROUP, "/status");
    assert_eq!(
        status["unhealthy_nodes"],
        json!({
            short: "has 7 GPUs, expected 8",
            faulty: "condition GpuEcc (EccErrors)",
            other: "has NVIDIA-A100-SXM4-80GB, expected NVIDIA H100 80GB HBM3",
        })
    );
    assert_eq!(
        [&status["ready"], &status["phase"], &status["gpus"], &status["accelerator_type"]],
        [&json!(false), &json!("Degraded"), &json!(31), &Value::Null]
    );
}

#[test]
fn infiniband_is_verified_only_where_gpud_vouches_for_it() {
    let (sandbox, name) = (Sandbox::shared(), unique("gpud"));
    let [good, bad, silent, posing] = [(); 4].map(|()| add_node(&name, |node| node));
    // The proxy answers for GPUd, so that the API server never dials a pod.
    let (proxy, failing) = (sandbox.proxy(), format!("/https:{bad}:15132/"));
    let mute = format!("/https:{silent}:15132/");
    proxy.intercept(move |request| {
        let state = |component: &str, health: &str, reason: &str| {
            json!({ "component": format!("accelerator-nvidia-{component}"), "states": [{ "health": health, "reason": reason }] })
        };
        let infiniband = if request.path.contains(&failing) {
            state("infiniband", "Unhealthy", "only 7 port(s) are active and >=400 Gb/s, expect >=8 port(s)")
        } else {
            state("infiniband", "Healthy", "ok; no infiniband port issue")
        };
        match request.path.split_once("/proxy/").map(|(_, route)| route) {
            None => Answer::Forward,
            Some(_) if request.path.contains(&mute) => Answer::failure(503, "ServiceUnavailable", "no route"),
            Some("machine-info") => Answer::json(200, json!({ "gpuInfo": { "gpus": vec![json!({}); 8] } })),
            Some("v1/states") => Answer::json(200, json!([state("gpu-counts", "Healthy", "no data yet"), infiniband])),
            Some(_) => Answer::text(404, "no such route"),
        }
    });
    sandbox.create_namespace(&name);
    for node in [&good, &bad, &silent, &posing] {
        let flag = r#"--infiniband-expected-port-states={"at_least_ports":8,"at_least_rate":400}"#;
        let container =
            json!({ "name": "gpud", "image": "example.com/gpud", "args": ["run", flag] });
        let pods = format!("/api/v1/namespaces/{name}/pods");
        let metadata = json!({ "name": node, "labels": { "app.kubernetes.io/name": "gpud" } });
        let spec =
            json!({ "nodeName": node, "hostNetwork": *node != posing, "containers": [container] });
        sandbox.create(&pods, json!({ "metadata": metadata, "spec": spec }));
        sandbox.wait_for(&format!("{pods}/{node}"), "/status/phase", "Running");
    }

    let stack = Stack::new(Cli::Tofu, proxy.provider_block(r#"scheduler = "native""#));
    let expect = "expect = { gpu_count = 8, infiniband_count = 8, infiniband_min_gbps = 400 }";
    stack.apply(group(&name, &format!("{}\n{expect}", selecting(&name))));
    stack.assert_refresh_is_quiet();
    let status = stack.get(GROUP, "/status");
    assert_eq!(
        status["unhealthy_nodes"],
        json!({ bad: "GPUd reports: only 7 port(s) are active and >=400 Gb/s, expect >=8 port(s)" })
    );
    let doubt = "Kubernetes does not show InfiniBand ports, and no GPUd answered";
    assert_eq!(status["unverified_nodes"], json!({ silent: doubt, posing: doubt }));
}

#[test]
fn the_data_source_adds_what_is_held_free_and_pending() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("busy"));
    add_node(&name, |node| node);
    add_node(&name, |node| node.edit(|node| node["spec"]["unschedulable"] = true.into()));
    sandbox.create_namespace(&name);
    let pods = format!("/api/v1/namespaces/{name}/pods");
    for (pod, gpus) in [("fits", 3), ("waits", 9)] {
        let container = json!({ "name": "main", "image": "example.com/main", "resources": { "limits": { "nvidia.com/gpu": gpus } } });
        let spec = json!({ "nodeSelector": { "pool": name }, "containers": [container] });
        sandbox.create(&pods, json!({ "metadata": { "name": pod }, "spec": spec }));
    }
    sandbox.wait_for(&format!("{pods}/fits"), "/status/phase", "Running");

    let secrets =
        format!("used_by = [{name:?}]\ndefault_secret_env = {{ TOKEN = \"top-secret\" }}");
    let data = "data \"gpufleet_node_group\" \"g\" { name = gpufleet_node_group.g.name }";
    stack.apply(group(&name, &format!("{}\n{secrets}", selecting(&name))) + data);
    let read = stack.get("data.gpufleet_node_group.g", "");
    assert_eq!(
        read["usage"],
        json!({ "gpus": 3, "free_gpus": 5, "running_pods": 1, "pending_pods": 1, "ready_nodes": 2, "cpu": "0", "memory": "0" })
    );
    assert!(
        read["status"] == stack.get(GROUP, "/status") && !read.to_string().contains("top-secret")
    );
}
