//! `require_quota`, `default` and `preemption`. The API server enforces the first, so that is real in every sandbox.

use gpufleet_sandbox::{Api, Reply, VOLCANO_QUEUES, eventually, local_queues};
use gpufleet_suite::{Action, Cli, Stack, unique};

use super::*;
use crate::stack;

const PROJECT: &str = "gpufleet_project.p";
const IN_PROJECT: &str = "project = gpufleet_project.p.name";
const UNQUEUED: &str = "gives GPUs only through its quotas";
const FOREIGN: &str = "may not use the queue";
const KUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const VOLCANO_ANNOTATION: &str = "scheduling.volcano.sh/queue-name";

fn project(name: &str, attributes: &str) -> String {
    format!(
        "resource \"gpufleet_project\" \"p\" {{\nname = {name:?}\nforce_destroy = true\n{attributes}\n}}\n"
    )
}

fn function(attributes: &str) -> String {
    format!(
        "resource \"gpufleet_function\" \"f\" {{\nname = \"f\"\n{IN_PROJECT}\nimage = \"a\"\ngpu = {{}}\n\
         rollout = {{ min_ready = \"0s\" }}\n{attributes}\n}}\n"
    )
}

/// A pod, or a template, with one GPU, for a scheduler and perhaps one of its queues.
fn gpu_pod(scheduler: &str, queue: Option<&str>) -> Value {
    let (name, place, key) = match scheduler {
        "volcano" => ("volcano", "annotations", VOLCANO_ANNOTATION),
        "kai" => ("kai-scheduler", "labels", "kai.scheduler/queue"),
        _ => ("default-scheduler", "labels", KUEUE_LABEL),
    };
    let container = json!({ "name": "c", "image": "c", "resources": { "limits": { GPU: 1 } } });
    let mut pod = json!({
        "metadata": { "generateName": "pod-" },
        "spec": { "schedulerName": name, "containers": [container] },
    });
    queue.iter().for_each(|queue| pod["metadata"][place][key] = json!(queue));
    pod
}

fn with(mut object: Value, change: impl FnOnce(&mut Value)) -> Value {
    change(&mut object);
    object
}

fn pods(project: &str) -> String {
    format!("/api/v1/namespaces/{project}/pods")
}

fn try_pod(project: &str, pod: Value) -> Reply {
    Sandbox::shared().request("POST", &format!("{}?dryRun=All", pods(project)), pod)
}

#[track_caller]
fn assert_admitted(reply: &Reply) {
    assert!(reply.is_success(), "{}", reply.message());
}

/// Creates a Job or a Deployment of one pod, which has the label `app=NAME`.
fn create_workload(
    project: &str,
    kind: &str,
    name: &str,
    labels: Value,
    mut template: Value,
) -> Reply {
    template["metadata"]["labels"]["app"] = name.into();
    let (api, spec) = if kind == "jobs" {
        template["spec"]["restartPolicy"] = "Never".into();
        ("batch", json!({ "template": template }))
    } else {
        ("apps", json!({ "template": template, "selector": { "matchLabels": { "app": name } } }))
    };
    let object = json!({ "metadata": { "name": name, "labels": labels }, "spec": spec });
    Sandbox::shared().request(
        "POST",
        &format!("/apis/{api}/v1/namespaces/{project}/{kind}"),
        object,
    )
}

fn await_running(project: &str, app: &str) -> Value {
    let running =
        format!("{}?labelSelector=app={app}&fieldSelector=status.phase=Running", pods(project));
    eventually(&format!("a pod of {app} runs"), || !Sandbox::shared().list(&running).is_empty());
    Sandbox::shared().list(&running).remove(0)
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

/// A project that requires quota, and its quotas `NAME-a` and `NAME-b`, of which these are its default.
fn with_defaults(name: &str, defaults: &[&str]) -> String {
    let quota = |it: &str| {
        let attributes =
            format!("{IN_PROJECT}\nlimit = {{ gpu = 2 }}\ndefault = {}", defaults.contains(&it));
        labelled(it, &format!("{name}-{it}"), &attributes)
    };
    project(name, "require_quota = true") + &quota("a") + &quota("b")
}

#[test]
fn kueues_default_takes_work_with_no_quota_and_passes_between_quotas() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("kueue"), unique("default"));
    let queue =
        || sandbox.get(&format!("{}/default", local_queues(&name)))["spec"]["clusterQueue"].take();
    stack
        .plan_error(with_defaults(&name, &["a", "b"]))
        .assert_error_at("default", "A project has one default");
    stack.apply(with_defaults(&name, &["a"])).assert_no_warnings();
    assert_eq!(queue(), format!("{name}-a"));

    let hcl = with_defaults(&name, &["b"]);
    stack.apply(&hcl);
    assert_eq!(queue(), format!("{name}-b"));
    let config =
        stack.without_state().assert_generates_config("gpufleet_quota.b", &format!("{name}-b"));
    assert!(config.split_whitespace().collect::<String>().contains("default=true"), "{config}");

    let unnamed =
        |more: &str| hcl.clone() + &function(&format!("depends_on = [gpufleet_quota.b]\n{more}"));
    stack
        .plan(unnamed("replicas = 3"))
        .assert_warning("names no quota, so Kueue puts it in this one");
    stack.apply(unnamed("")).assert_no_warnings();
    assert_eq!(sandbox.list(&pods(&name))[0]["metadata"]["labels"][KUEUE_LABEL], "default");
    stack.destroy();
}

#[test]
fn volcanos_default_needs_its_webhook_and_is_an_annotation_that_passes_between_quotas() {
    // The webhook's configuration is global.
    let (sandbox, name) = (Sandbox::start(&[gpufleet_sandbox::Scheduler::Volcano]), "vision");
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(""));
    stack.plan_error(with_defaults(name, &["a"])).assert_error_at("default", "/podgroups/mutate");
    sandbox.enable_volcano_namespace_queues();

    let namespace = format!("/api/v1/namespaces/{name}");
    let queue = || sandbox.get(&namespace)["metadata"]["annotations"][VOLCANO_ANNOTATION].take();
    stack.apply(with_defaults(name, &["a"])).assert_no_warnings();
    sandbox.add_commons();
    eventually("a pod with no queue is admitted", || {
        sandbox.request("POST", &pods(name), gpu_pod("volcano", None)).is_success()
    });
    if gpufleet_sandbox::has_real_schedulers() {
        sandbox.wait_for(
            &format!("{VOLCANO_QUEUES}/vision-a"),
            "/status/allocated/nvidia.com~1gpu",
            "1",
        );
    }
    assert_eq!(queue(), "vision-a");

    let hcl = with_defaults(name, &["b"]);
    stack.apply(&hcl);
    assert_eq!(queue(), "vision-b");
    sandbox.patch(
        &namespace,
        json!({ "metadata": { "annotations": { VOLCANO_ANNOTATION: "default" } } }),
    );
    stack.plan(&hcl).assert_changed("gpufleet_quota.b", &["drift"]).apply();
    assert_eq!(queue(), "vision-b");
    stack.apply(with_defaults(name, &[]));
    assert_eq!(queue(), Value::Null);

    let preempting = |policy: &str| {
        quota("batch", &format!("preemption = {policy:?}")) + &with_defaults(name, &[])
    };
    stack.plan(preempting("lower_priority")).assert_warning("the action preempt");
    stack.plan(preempting("never")).assert_no_warnings();
    sandbox.configure_volcano("actions: allocate, preempt\ntiers: [{ plugins: [{ name: priority }, { name: proportion }] }]");
    stack.plan(preempting("lower_priority")).assert_no_warnings();
    stack.plan(preempting("never")).assert_warning("applies to every queue");
}

/// A quota of one GPU runs a pod of a low priority, and then gets one of a high priority.
fn preempts_only_when_told(scheduler: &str, field: &str, values: [Value; 2]) {
    let (sandbox, stack, name) = (Sandbox::shared(), stack(scheduler), unique("ranked"));
    let hcl = |policy: &str| {
        project(&name, "")
            + &quota(
                &name,
                &format!("{IN_PROJECT}\nlimit = {{ gpu = 1 }}\npreemption = {policy:?}"),
            )
    };
    let written =
        || sandbox.get(&path(scheduler, &name)).pointer(field).cloned().unwrap_or_default();
    stack.apply(hcl("never")).assert_no_warnings();
    assert_eq!(written(), values[0]);
    stack.assert_imports(
        hcl("never").replace("force_destroy = true", ""),
        &[(PROJECT, &name), (QUOTA, &name)],
    );

    // No stand-in evicts, so only the real schedulers get the pods.
    let is_real = gpufleet_sandbox::has_real_schedulers();
    let start = |app: &str, priority: u8| {
        let class = format!("{name}-{app}");
        sandbox.create(
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            json!({ "metadata": { "name": class }, "value": priority }),
        );
        let pod = with(gpu_pod(scheduler, Some(&name)), |it| {
            it["spec"]["priorityClassName"] = class.into()
        });
        assert_admitted(&create_workload(&name, "deployments", app, json!({}), pod));
    };
    if is_real {
        start("low", 10);
        let low = await_running(&name, "low");
        start("high", 90);
        eventually("the scheduler has refused the second pod", || {
            let (groups, verdict) = match scheduler {
                "kueue" => (
                    "kueue.x-k8s.io/v1beta2/namespaces/NAME/workloads",
                    "insufficient unused quota",
                ),
                _ => ("scheduling.run.ai/v2alpha2/namespaces/NAME/podgroups", "OverLimit"),
            };
            sandbox
                .get(&format!("/apis/{}", groups.replace("NAME", &name)))
                .to_string()
                .contains(verdict)
        });
        assert_eq!(await_running(&name, "low")["metadata"]["uid"], low["metadata"]["uid"]);
    }
    stack.apply(hcl("lower_priority"));
    assert_eq!(written(), values[1]);
    if is_real {
        await_running(&name, "high");
    }
}

#[test]
fn kueue_preempts_within_a_quota_only_when_told() {
    preempts_only_when_told(
        "kueue",
        "/spec/preemption/withinClusterQueue",
        [json!("Never"), json!("LowerPriority")],
    );
}

#[test]
fn kai_preempts_within_a_quota_only_when_told() {
    preempts_only_when_told("kai", "/spec/preemptMinRuntime", [json!("876000h0m0s"), Value::Null]);
}
