use gpufleet_sandbox::{
    CLUSTER_QUEUES, KAI_QUEUES, RESOURCE_FLAVORS, Reply, Sandbox, VOLCANO_QUEUES, local_queues,
    unique,
};
use serde_json::{Value, json};

use crate::{deployment, deployment_path};

const GPU: &str = "nvidia.com/gpu";
const ALLOCATED_GPUS: &str = "/status/allocated/nvidia.com~1gpu";
const REASON: &str = "/status/conditions/0/reason";

/// Applies an object, and returns its path with the answer.
fn put(collection: &str, kind: &str, name: &str, spec: Value) -> (String, Reply) {
    let api_version = collection.split('/').skip(2).take(2).collect::<Vec<_>>().join("/");
    let (path, object) = (
        format!("{collection}/{name}"),
        json!({ "apiVersion": api_version, "kind": kind, "spec": spec }),
    );
    let reply = Sandbox::shared().request("APPLY", &path, object);
    (path, reply)
}

#[track_caller]
fn accepted((path, reply): (String, Reply)) -> String {
    assert!(reply.is_success(), "{path}: {}", reply.message());
    path
}

#[test]
fn a_volcano_queue_opens_below_root_and_counts_its_pods() {
    let (sandbox, name) = (Sandbox::shared(), unique("volcano"));
    let path = accepted(put(VOLCANO_QUEUES, "Queue", &name, json!({})));
    let queue = sandbox.wait_for(&path, "/status/state", "Open");
    assert_eq!(
        (&queue["spec"]["parent"], &queue["spec"]["reclaimable"]),
        (&json!("root"), &json!(true))
    );

    let mut object = deployment(&name, "example.com/any", 2, 2);
    object["spec"]["template"]["spec"]["schedulerName"] = "volcano".into();
    object["spec"]["template"]["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"] =
        name.clone().into();
    sandbox.apply(&deployment_path(&name), object);
    assert_eq!(sandbox.wait_for(&path, ALLOCATED_GPUS, "4")["status"]["allocated"]["pods"], "2");
    put(VOLCANO_QUEUES, "Queue", &unique("child"), json!({ "parent": name }))
        .1
        .assert_refused("cannot be the parent queue of");
}

#[test]
fn volcanos_webhook_refuses_what_the_real_one_does() {
    let (sandbox, parent, child, other) =
        (Sandbox::shared(), unique("parent"), unique("child"), unique("other"));
    let queue = |name: &str, spec| put(VOLCANO_QUEUES, "Queue", name, spec);
    let parent_path =
        accepted(queue(&parent, json!({ "capability": { GPU: 8 }, "deserved": { GPU: 4 } })));
    let child_path = accepted(queue(
        &child,
        json!({ "parent": parent, "capability": { GPU: 6 }, "deserved": { GPU: 3 } }),
    ));

    for (name, spec, fragment) in [
        (other.as_str(), json!({ "capability": { "cpu": "-1" } }), "greater than or equal to 0"),
        (&other, json!({ "capability": { GPU: "500m" } }), "must be an integer"),
        (&other, json!({ "guarantee": { "resource": { GPU: 1 } } }), "must be >= guarantee["),
        (
            &other,
            json!({ "deserved": { GPU: 2 }, "capability": { GPU: 1 } }),
            "must be <= capability[",
        ),
        (&other, json!({ "parent": other }), "cannot use itself as parent"),
        (&other, json!({ "parent": "absent" }), "failed to get parent queue"),
        (
            &other,
            json!({ "parent": parent, "capability": { GPU: 9 } }),
            "exceeds its ancestor's capability",
        ),
        (&other, json!({ "parent": parent, "deserved": { GPU: 2 } }), "sum of children's"),
        (&other, json!({ "parent": parent, "deserved": { "cpu": 1 } }), "sum of children's"),
        (
            &parent,
            json!({ "capability": { GPU: 5 }, "deserved": { GPU: 4 } }),
            "smaller than its descendants'",
        ),
        (&parent, json!({ "deserved": { GPU: 2 } }), "sum of children's"),
        ("root", json!({ "capability": { GPU: 1 } }), "root queue's resource attributes"),
    ] {
        assert_eq!(
            queue(name, spec)
                .1
                .assert_refused(fragment)
                .assert_refused("validatequeue.volcano.sh")
                .status,
            400
        );
    }
    sandbox.request("DELETE", &parent_path, Value::Null).assert_refused("child queues");
    sandbox
        .request("DELETE", &format!("{VOLCANO_QUEUES}/default"), Value::Null)
        .assert_refused("can not be deleted");
    sandbox.delete(&child_path);
    sandbox.delete(&parent_path);
}

#[test]
fn volcano_queues_nest_five_deep() {
    let below =
        |parent: &str, name: &str| put(VOLCANO_QUEUES, "Queue", name, json!({ "parent": parent }));
    let mut parent = "root".to_owned();
    for name in [(); 5].map(|()| unique("level")) {
        accepted(below(&parent, &name));
        parent = name;
    }
    below(&parent, &unique("level")).1.assert_refused("exceeds the maximum allowed depth");
}

#[test]
fn a_kai_queue_needs_resources_and_counts_its_childrens_pods() {
    let (sandbox, parent, name) = (Sandbox::shared(), unique("kai-parent"), unique("kai"));
    put(KAI_QUEUES, "Queue", &name, json!({})).1.assert_refused("resources must be specified");
    let path = accepted(put(KAI_QUEUES, "Queue", &parent, json!({ "resources": {} })));
    accepted(put(KAI_QUEUES, "Queue", &name, json!({ "resources": {}, "parentQueue": parent })));

    let mut object = deployment(&name, "example.com/any", 1, 2);
    object["metadata"]["labels"]["kai.scheduler/queue"] = name.clone().into();
    object["spec"]["template"]["spec"]["schedulerName"] = "kai-scheduler".into();
    sandbox.apply(&deployment_path(&name), object);
    assert_eq!(
        sandbox.wait_for(&path, ALLOCATED_GPUS, "2")["status"]["childQueues"],
        json!([name])
    );
    sandbox.delete(&deployment_path(&name));
    sandbox.wait_for(&path, "/status", json!({ "childQueues": [name] }));
}

fn resource_group(flavor: &str, quota: Value) -> Value {
    json!({ "coveredResources": [GPU], "flavors": [{ "name": flavor, "resources": [quota] }] })
}

#[test]
fn kueue_objects_become_active_and_are_held_while_in_use() {
    let (sandbox, name) = (Sandbox::shared(), unique("kueue"));
    let spec = json!({ "resourceGroups": [resource_group(&name, json!({ "name": GPU, "nominalQuota": 8 }))] });
    let queue = accepted(put(CLUSTER_QUEUES, "ClusterQueue", &name, spec));
    let local = accepted(put(
        &local_queues("default"),
        "LocalQueue",
        &name,
        json!({ "clusterQueue": name }),
    ));
    sandbox.wait_for(&queue, REASON, "FlavorNotFound");
    sandbox.wait_for(&local, REASON, "ClusterQueueIsInactive");
    let flavor = accepted(put(RESOURCE_FLAVORS, "ResourceFlavor", &name, json!({})));
    sandbox.wait_for(&local, REASON, "Ready");

    let (path, mut object) = (deployment_path(&name), deployment(&name, "example.com/any", 1, 2));
    object["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = name.clone().into();
    sandbox.apply(&path, object);
    sandbox.wait_for(&queue, "/status/flavorsUsage/0/resources/0/total", "2");
    sandbox.wait_for(&path, "/status/readyReplicas", 1);
    let relabel = json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": "another" } } });
    sandbox.request("PATCH", &path, relabel).assert_refused("field is immutable");

    sandbox.request("DELETE", &flavor, Value::Null);
    sandbox.request("DELETE", &queue, Value::Null);
    sandbox.wait_for(&queue, REASON, "Terminating");
    assert!(sandbox.exists(&flavor));
    sandbox.delete(&path);
    sandbox.wait_until_gone(&queue);
    sandbox.wait_until_gone(&flavor);
}

#[test]
fn kueue_refuses_malformed_quotas() {
    let group = |quota| resource_group("any", quota);
    let plain = group(json!({ "name": GPU, "nominalQuota": 1 }));
    let lending = group(json!({ "name": GPU, "nominalQuota": 1, "lendingLimit": 2 }));
    let borrowing = group(json!({ "name": GPU, "nominalQuota": 1, "borrowingLimit": 0 }));
    for (spec, fragment) in [
        (
            json!({ "resourceGroups": [group(json!({ "name": "cpu", "nominalQuota": 1 }))] }),
            "must match the name",
        ),
        (
            json!({ "resourceGroups": [group(json!({ "name": GPU, "nominalQuota": -1 }))] }),
            "greater than or equal to 0",
        ),
        (json!({ "resourceGroups": [plain, plain] }), "Duplicate value"),
        (json!({ "resourceGroups": [borrowing] }), "must be nil when cohort is empty"),
        (json!({ "resourceGroups": [lending] }), "must be nil when cohort is empty"),
        (
            json!({ "resourceGroups": [lending], "cohortName": "any" }),
            "less than or equal to the nominalQuota",
        ),
    ] {
        put(CLUSTER_QUEUES, "ClusterQueue", &unique("malformed"), spec).1.assert_refused(fragment);
    }
}
