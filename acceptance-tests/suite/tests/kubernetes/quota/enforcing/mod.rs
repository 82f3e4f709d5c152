//! What the tests of enforced quotas share: projects, functions and others' GPU pods.

mod default;
mod preemption;
mod require_quota;

use gpufleet_sandbox::{Reply, eventually};
use gpufleet_suite::{Stack, unique};

use super::*;
use crate::stack;

const PROJECT: &str = "gpufleet_project.p";
const IN_PROJECT: &str = "project = gpufleet_project.p.name";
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
