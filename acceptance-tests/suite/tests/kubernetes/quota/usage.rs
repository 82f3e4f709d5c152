//! The work on a quota: how it is counted, and what a change would cut off.

use gpufleet_sandbox::{Sandbox, local_queues};
use gpufleet_suite::unique;
use serde_json::json;

use super::{GPU, labelled, path, quota};
use crate::{namespace, stack};

#[test]
fn a_kueue_parent_counts_its_childrens_work_and_a_plan_names_the_local_queue_that_work_would_lose()
{
    let (sandbox, stack, parent) = (Sandbox::shared(), stack("kueue"), unique("org"));
    let name = namespace(sandbox, "busy");
    let hcl = |more: &str| {
        let child = format!(
            "project = {name:?}\nparent = gpufleet_quota.org.name\nguaranteed = {{ gpu = 2 }}\n{more}"
        );
        labelled("org", &parent, r#"kind = "parent""#) + &quota(&name, &child)
    };
    stack.apply_only(hcl(""));
    let container = json!({ "name": "c", "image": "c", "resources": { "limits": { GPU: 2 } } });
    let metadata = json!({ "name": "work", "labels": { "kueue.x-k8s.io/queue-name": name } });
    let pod = json!({ "metadata": metadata, "spec": { "containers": [container] } });
    sandbox.create(&format!("/api/v1/namespaces/{name}/pods"), pod);
    for queue in [path("kueue", &name), format!("{}/{name}", local_queues(&name))] {
        sandbox.wait_for(&queue, "/status/admittedWorkloads", 1);
    }

    stack.apply_only(hcl("") + &format!("data \"gpufleet_quota\" \"org\" {{ name = {parent:?} }}"));
    let usage = stack.get("data.gpufleet_quota.org", "/usage");
    assert_eq!((&usage["gpus"], &usage["running_workloads"]), (&json!(2), &json!(1)));

    let warnings = stack.plan(hcl(&format!("local_queues = [\"{name}/fast\"]"))).diagnostics();
    warnings.assert_warning("would strand work").assert_mentions(&format!("{name}/{name}"));
}

#[test]
fn work_that_only_waits_on_a_volcano_queue_is_counted_and_stops_its_destroy() {
    let (sandbox, stack) = (Sandbox::shared(), stack("volcano"));
    let name = namespace(sandbox, "waiting");
    let hcl = quota(&name, "limit = { gpu = 1 }");
    stack.apply_only(&hcl);
    let group = json!({
        "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": { "name": "work" },
        "spec": { "queue": name, "minMember": 1, "minResources": { GPU: 2 } },
    });
    sandbox
        .create(&format!("/apis/scheduling.volcano.sh/v1beta1/namespaces/{name}/podgroups"), group);
    stack.apply_only(hcl + &format!("data \"gpufleet_quota\" \"q\" {{ name = {name:?} }}"));
    assert_eq!(stack.get("data.gpufleet_quota.q", "/usage/pending_workloads"), 1);
    stack.destroy_error().assert_error("1 waiting");
}
