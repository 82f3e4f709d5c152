//! A project's `require_quota`. The API server enforces it, so it is real in every sandbox.

use gpufleet_sandbox::Api;
use gpufleet_suite::Action;

use super::*;

const UNQUEUED: &str = "gives GPUs only through its quotas";
const FOREIGN: &str = "may not use the queue";

fn try_pod(project: &str, pod: Value) -> Reply {
    Sandbox::shared().request("POST", &format!("{}?dryRun=All", pods(project)), pod)
}

/// Returns the stack, its configuration, and the name of both the project and its quota.
fn keeps_gpu_pods_in_its_quotas(scheduler: &str) -> (Stack, String, String) {
    let (sandbox, stack, name) = (Sandbox::shared(), stack(scheduler), unique("closed"));
    let closed = project(&name, "require_quota = true");
    stack.apply(&closed).assert_no_warnings();
    eventually("pods can be made", || {
        sandbox.exists(&format!("/api/v1/namespaces/{name}/serviceaccounts/default"))
    });
    let (queued, unqueued) = (gpu_pod(scheduler, Some(&name)), gpu_pod(scheduler, None));
    eventually("the policy holds", || !try_pod(&name, unqueued.clone()).is_success());
    try_pod(&name, unqueued.clone())
        .assert_refused(UNQUEUED)
        .assert_refused(": QUOTA` on this pod");
    stack.plan(closed.clone() + &function("")).assert_warning(UNQUEUED);

    // The quota comes later, and the project does not change for it.
    let hcl = closed
        + &quota(&name, &format!("{IN_PROJECT}\nlimit = {{ gpu = 8 }}"))
        + &function("quota = gpufleet_quota.q.name");
    stack.plan(&hcl).assert_action(PROJECT, Action::NoOp).assert_no_warnings().apply();
    assert_admitted(&try_pod(&name, queued.clone()));
    assert_admitted(&try_pod(
        &name,
        with(unqueued.clone(), |it| it["spec"]["containers"][0]["resources"] = json!({})),
    ));
    assert!(
        !try_pod(&name, with(queued.clone(), |it| it["spec"]["nodeName"] = "commons".into()))
            .is_success()
    );

    let events = format!("/api/v1/namespaces/{name}/events?fieldSelector=reason=FailedCreate");
    for kind in ["jobs", "deployments"] {
        let (outside, inside) = (format!("outside-{kind}"), format!("inside-{kind}"));
        assert_admitted(&create_workload(&name, kind, &outside, json!({}), unqueued.clone()));
        // Kueue's users label the workload, and not its pods.
        let (labels, template) = match scheduler {
            "kueue" => (json!({ KUEUE_LABEL: name }), &unqueued),
            _ => (json!({}), &queued),
        };
        assert_admitted(&create_workload(&name, kind, &inside, labels, template.clone()));
        eventually(&format!("the pods of {outside} are refused"), || {
            let tells = |event: &Value, field: &str, words: &str| {
                event.pointer(field).unwrap().to_string().contains(words)
            };
            sandbox.list(&events).iter().any(|it| {
                tells(it, "/involvedObject/name", &outside) && tells(it, "/message", UNQUEUED)
            })
        });
        await_running(&name, &inside);
        assert_eq!(
            sandbox.list(&format!("{}?labelSelector=app={outside}", pods(&name))),
            [] as [Value; 0]
        );
    }
    (stack, hcl, name)
}

/// Where any namespace can name any queue. `rename` is the patch that gives a pod another queue.
fn keeps_to_its_own_queues(
    scheduler: &str,
    built_in: &str,
    rename: impl Fn(Option<&str>) -> Value,
) -> String {
    let (stack, hcl, name) = keeps_gpu_pods_in_its_quotas(scheduler);
    let (theirs, shared) = (format!("{name}-theirs"), format!("{name}-shared"));
    // The other project's name starts with this one's.
    stack.apply(
        hcl + &labelled("theirs", &theirs, &format!("project = {theirs:?}"))
            + &labelled("shared", &shared, ""),
    );
    eventually("the other's queue is refused", || {
        !try_pod(&name, gpu_pod(scheduler, Some(&theirs))).is_success()
    });
    for queue in [&theirs, built_in] {
        try_pod(&name, gpu_pod(scheduler, Some(queue)))
            .assert_refused(&format!("{FOREIGN} \"{queue}\""));
    }
    assert_admitted(&try_pod(&name, gpu_pod(scheduler, Some(&shared))));
    let astray = with(gpu_pod(scheduler, Some(&name)), |it| {
        it["spec"]["schedulerName"] = "default-scheduler".into()
    });
    try_pod(&name, astray).assert_refused("Set `schedulerName: ");

    let pod = await_running(&name, "inside-deployments");
    let path = format!("{}/{}", pods(&name), pod["metadata"]["name"].as_str().unwrap());
    let patch =
        |metadata| Sandbox::shared().request("PATCH", &path, json!({ "metadata": metadata }));
    patch(rename(Some(&theirs))).assert_refused(FOREIGN);
    patch(rename(None)).assert_refused(UNQUEUED);
    assert_admitted(&patch(json!({ "labels": { "still": "editable" } })));
    name
}

#[test]
fn volcano_projects_refuse_gpu_pods_outside_their_quotas() {
    let name = keeps_to_its_own_queues(
        "volcano",
        "default",
        |queue| json!({ "annotations": { VOLCANO_ANNOTATION: queue } }),
    );
    let try_group = |queue: &str, resource: &str| {
        let group = json!({
            "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": { "name": "g" },
            "spec": { "queue": queue, "minMember": 1, "minResources": { resource: 1 } },
        });
        let groups =
            format!("/apis/scheduling.volcano.sh/v1beta1/namespaces/{name}/podgroups?dryRun=All");
        Sandbox::shared().request("POST", &groups, group)
    };
    let unsized_group = json!({
        "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": { "name": "g" },
        "spec": { "queue": "default", "minMember": 2 },
    });
    let groups =
        format!("/apis/scheduling.volcano.sh/v1beta1/namespaces/{name}/podgroups?dryRun=All");
    Sandbox::shared().request("POST", &groups, unsized_group).assert_refused(FOREIGN);
    try_group("default", GPU).assert_refused(FOREIGN);
    assert_admitted(&try_group("default", "cpu"));
    assert_admitted(&try_group(&name, GPU));
}

#[test]
fn kai_projects_refuse_gpu_pods_outside_their_quotas() {
    let label = |queue: Option<&str>| json!({ "kai.scheduler/queue": queue });
    let name =
        keeps_to_its_own_queues("kai", "default-queue", |queue| json!({ "labels": label(queue) }));
    create_workload(
        &name,
        "jobs",
        "overriding",
        label(Some("default-queue")),
        gpu_pod("kai", Some(&name)),
    )
    .assert_refused(FOREIGN);
}

#[test]
fn kueue_projects_refuse_gpu_pods_outside_their_quotas_however_they_ask() {
    let (sandbox, (_stack, _, name)) = (Sandbox::shared(), keeps_gpu_pods_in_its_quotas("kueue"));
    let limited = |resource: &str, amount: u8| json!([{ "name": "more", "image": "c", "resources": { "limits": { resource: amount } } }]);
    let plain = with(gpu_pod("kueue", None), |it| it["spec"]["containers"] = limited(GPU, 0));
    assert_admitted(&try_pod(&name, plain.clone()));
    assert_admitted(&try_pod(
        &name,
        with(plain.clone(), |it| it["spec"]["containers"] = limited("rdma/hca", 1)),
    ));
    let resources = [
        "amd.com/gpu",
        "nvidia.com/mig-1g.10gb",
        "nvidia.com/gpu.shared",
        "nvidia.com/gpumem",
        "volcano.sh/vgpu-number",
        "baidu.com/v100_32g_cgpu_memory",
    ];
    let mut ways: Vec<_> =
        resources.iter().map(|it| ("spec", "containers", limited(it, 1))).collect();
    ways.extend([
        ("spec", "initContainers", with(limited(GPU, 1), |it| it[0]["name"] = "first".into())),
        ("spec", "resourceClaims", json!([{ "name": "gpu", "resourceClaimTemplateName": "gpu" }])),
        ("metadata", "annotations", json!({ "gpu-fraction": "0.5" })),
        ("metadata", "annotations", json!({ "gpu-memory": "2048" })),
    ]);
    for (part, field, value) in ways {
        try_pod(&name, with(plain.clone(), |it| it[part][field] = value)).assert_refused(UNQUEUED);
    }
    let copied = with(gpu_pod("kueue", None), |it| {
        it["metadata"]["labels"] = json!({ "kueue.x-k8s.io/podset": "main" })
    });
    try_pod(&name, copied).assert_refused(UNQUEUED);

    let user = sandbox.new_user();
    sandbox.kubectl(&[
        "create",
        "rolebinding",
        "edit",
        "-n",
        &name,
        "--clusterrole=edit",
        "--user",
        &user.name,
    ]);
    let gates = json!([{ "name": "kueue.x-k8s.io/admission" }]);
    let gated = sandbox.create(
        &pods(&name),
        with(gpu_pod("kueue", Some("none")), |it| it["spec"]["schedulingGates"] = gates),
    );
    let (editor, path) = (
        Api::new(&sandbox.connection().as_user(&user)),
        format!("{}/{}", pods(&name), gated["metadata"]["name"].as_str().unwrap()),
    );
    eventually("the editor has its rights", || {
        editor.request("GET", &path, Value::Null).is_success()
    });
    editor
        .request("PATCH", &path, json!({ "spec": { "schedulingGates": null } }))
        .assert_refused("Only Kueue may remove");
}

#[test]
fn require_quota_names_what_it_strands_imports_is_repaired_and_comes_off() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("closing"));
    let hcl = |attributes: &str| project(&name, attributes) + &quota(&name, IN_PROJECT);
    stack.apply(hcl(""));
    for (app, queue) in [("inside", Some(name.as_str())), ("outside", None)] {
        assert_admitted(&create_workload(
            &name,
            "deployments",
            app,
            json!({}),
            gpu_pod("volcano", queue),
        ));
        await_running(&name, app);
    }
    let closed = hcl("require_quota = true");
    stack
        .plan(&closed)
        .assert_warning(&format!("The pods of Deployment {name}/outside run outside"))
        .apply();
    let older = format!(
        "{}/{}",
        pods(&name),
        await_running(&name, "outside")["metadata"]["name"].as_str().unwrap()
    );
    sandbox.patch(&older, json!({ "metadata": { "labels": { "still": "editable" } } }));
    stack.assert_refresh_is_quiet();
    sandbox.wait_for(&path("volcano", &name), "/status/allocated/nvidia.com~1gpu", "1");
    let given_away = project(&name, "require_quota = true") + &quota(&name, "project = \"other\"");
    stack.plan(given_away).assert_warning("may strand work");
    stack.assert_imports(
        closed.replace("force_destroy = true", ""),
        &[(PROJECT, &name), (QUOTA, &name)],
    );

    let policy = format!(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/gpufleet-project-{name}"
    );
    let is_refused = || !try_pod(&name, gpu_pod("volcano", None)).is_success();
    let mut conditions = sandbox.get(&policy)["spec"]["matchConditions"].take();
    conditions.as_array_mut().unwrap().push(json!({ "name": "never", "expression": "false" }));
    sandbox.patch(&policy, json!({ "spec": { "matchConditions": conditions } }));
    eventually("the policy lapses", || !is_refused());
    stack.plan(&closed).assert_changed(PROJECT, &["drift"]).apply();
    assert!(is_refused());

    stack.apply_only(hcl(""));
    assert!(
        !is_refused() && !sandbox.exists(&policy) && !sandbox.exists(&format!("{policy}.queues"))
    );
    stack.set_provider(sandbox.provider_block(r#"scheduler = "native""#));
    stack.plan_error(&closed).assert_error_at("require_quota", "install Volcano, KAI or Kueue");
}

#[test]
fn an_imported_queue_is_opened_to_a_project_that_requires_quota() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("adopted"));
    make_by_hand(sandbox, "volcano", &name, json!({ "weight": 1 }));
    let hcl = project(&name, "require_quota = true")
        + &quota(&name, &format!("project = {name:?}\ndepends_on = [{PROJECT}]"));
    stack.apply(hcl + &gpufleet_suite::import_block(QUOTA, &format!("{name}/{name}")));
    eventually("the project may use it", || {
        try_pod(&name, gpu_pod("volcano", Some(&name))).is_success()
    });

    let shared = unique("shared");
    make_by_hand(sandbox, "volcano", &shared, json!({ "weight": 1 }));
    let hcl = project(&name, "require_quota = true")
        + &labelled("shared", &shared, "")
        + &gpufleet_suite::import_block("gpufleet_quota.shared", &shared)
        + &function("quota = gpufleet_quota.shared.name");
    stack.plan(hcl).assert_warning("only once a gpufleet_quota has updated it");
}
