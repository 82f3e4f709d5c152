//! `status --why`.

use gpufleet_sandbox::{HANDS_OFF, Sandbox, VOLCANO_QUEUES, image};
use gpufleet_suite::eventually;
use serde_json::json;

use crate::{
    GPU, assert_has, deploy, deployment, error, figures, pod_template, project, run, status,
};

/// Waits until the explanation has all of these words.
fn assert_explains(project: &str, name: &str, words: &[&str]) {
    eventually("the explanation is whole", || {
        let text = status(Sandbox::shared().connection(), &["--why", &format!("{project}/{name}")]);
        println!("{text}");
        words.iter().all(|it| text.contains(it))
    });
}

#[test]
fn a_function_gets_its_quotas_numbers_the_holders_and_the_remedy() {
    let (sandbox, team) = (Sandbox::shared(), project("team"));
    let queue = format!("{VOLCANO_QUEUES}/{team}");
    let spec = json!({ "capability": { GPU: "1100" } });
    sandbox.apply(
        &queue,
        json!({ "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "spec": spec }),
    );
    sandbox.wait_for(&queue, "/status/state", "Open");
    let queued = |name: &str, gpus| {
        let mut template = pod_template(name, gpus);
        template["metadata"]["annotations"] = json!({ "scheduling.volcano.sh/queue-name": team });
        template["spec"]["schedulerName"] = "volcano".into();
        deployment(name, 1, &template)
    };
    sandbox.wait_for(&deploy(&team, queued("chat", 4)), "/status/readyReplicas", 1);
    // No stand-in enforces a queue, so the replica is too large for the nodes as well.
    deploy(&team, queued("large", 1098));
    let numbers = "1 replica x 1098 GPUs = 1098, and it allows 1100, of which other work holds 4";
    let holder = format!("{team}/chat  Deployment, 4 GPUs");
    assert_explains(
        &team,
        "large",
        &["0 of 1 replicas", numbers, "raise the quota to 1102", &holder],
    );
    assert_explains(&team, "chat", &["It waits for nothing."]);

    let proxy = sandbox.proxy();
    assert_eq!(figures(proxy.connection(), &["--why", &format!("{team}/large")])["waits"], true);
    assert!(proxy.take_requests().iter().all(|it| it.method == "GET"));

    let kubeconfig = sandbox.connection().kubeconfig();
    assert_has(&error(run(&kubeconfig, &["--why", &format!("{team}/larg")])), "Did you mean");
    assert_has(&error(run(&kubeconfig, &["--why", "large"])), "Give the project too");
}

#[test]
fn jobs_and_pods_get_theirs_too() {
    let (sandbox, team) = (Sandbox::shared(), project("team"));
    let create =
        |collection: &str, object| sandbox.create(&collection.replace("NAMESPACE", &team), object);
    let (pods, jobs) =
        ("/api/v1/namespaces/NAMESPACE/pods", "/apis/batch/v1/namespaces/NAMESPACE/jobs");
    let pod = |name: &str, gpus, image: &str| {
        let mut pod = pod_template(name, gpus);
        pod["metadata"]["name"] = name.into();
        pod["spec"]["containers"][0]["image"] = image.into();
        pod
    };
    create(pods, pod("huge", 2000, "a"));
    create(pods, pod("broken", 1, image::CRASHES));
    assert_explains(
        &team,
        "huge",
        &["Insufficient nvidia.com/gpu", "replica of Pod \"huge\"", "add a larger node"],
    );
    assert_explains(&team, "broken", &["It has a node.", "keeps ending"]);
    assert_eq!(
        figures(sandbox.connection(), &["--project", &team])["failing"][0]["name"],
        "broken"
    );

    let hard = json!({ "requests.nvidia.com/gpu": "2003" });
    create(
        "/api/v1/namespaces/NAMESPACE/resourcequotas",
        json!({ "metadata": { "name": "cap" }, "spec": { "hard": hard } }),
    );
    sandbox.wait_for(
        &format!("/api/v1/namespaces/{team}/resourcequotas/cap"),
        "/status/hard",
        hard,
    );
    let mut template = pod_template("train", 4);
    template["spec"]["restartPolicy"] = "Never".into();
    create(jobs, json!({ "metadata": { "name": "train" }, "spec": { "template": template } }));
    deploy(&team, deployment("chat", 2, &pod_template("chat", 4)));
    let headline = "Job \"train\" does not fit ResourceQuota \"cap\"";
    assert_explains(
        &team,
        "train",
        &["0 of 1 pods", "exceeded quota: cap", headline, "raise the quota to 2005"],
    );
    eventually("the refused pods wait", || {
        let waiting = figures(sandbox.connection(), &["--project", &team])["waiting"].take();
        crate::row(&waiting, "chat")["gpus"] == 8
    });
}

#[test]
fn a_pod_that_exists_is_not_said_to_be_refused_by_require_quota() {
    let (sandbox, team) = (Sandbox::shared(), project("team"));
    let mut pod = pod_template("huge", 2000);
    pod["metadata"]["name"] = "huge".into();
    sandbox.create(&format!("/api/v1/namespaces/{team}/pods"), pod);
    sandbox.patch(
        &format!("/api/v1/namespaces/{team}"),
        json!({ "metadata": { "annotations": { "gpufleet/require-quota": "volcano" } } }),
    );
    assert_explains(&team, "huge", &["add a larger node"]);
    let text = status(sandbox.connection(), &["--why", &format!("{team}/huge")]);
    assert!(!text.contains("would refuse"), "{text}");
}

#[test]
fn a_pod_that_is_stuck_in_setup_is_failing_and_is_explained_so() {
    let (sandbox, team) = (Sandbox::shared(), project("team"));
    let (pods, mut pod) = (format!("/api/v1/namespaces/{team}/pods"), pod_template("stuck", 1));
    pod["metadata"] = json!({ "name": "stuck", "annotations": { HANDS_OFF: "" } });
    pod["spec"]["nodeName"] = "commons".into();
    sandbox.create(&pods, pod);
    let container = json!({
        "name": "main", "image": "example.com/model:1", "imageID": "", "ready": false, "restartCount": 0,
        "state": { "waiting": { "reason": "ContainerCreating" } },
    });
    sandbox.patch(
        &format!("{pods}/stuck/status"),
        json!({ "status": { "startTime": "2020-01-01T00:00:00Z", "containerStatuses": [container] } }),
    );
    let text = status(sandbox.connection(), &["--why", &format!("{team}/stuck")]);
    assert_has(&text, "has started no container");
    assert_eq!(figures(sandbox.connection(), &["--project", &team])["failing"][0]["name"], "stuck");
}
