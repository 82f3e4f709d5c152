//! Users who may read only a part, and servers that fail.

use gpufleet_sandbox::{Answer, Sandbox};
use serde_json::{Value, json};

use crate::{assert_has, deploy, deployment, error, figures, pod_template, printed, project, run};

#[test]
fn a_projects_viewer_gets_that_project_and_is_told_what_is_not_visible() {
    let (sandbox, own, other) = (Sandbox::shared(), project("own"), project("other"));
    for project in [&own, &other] {
        sandbox.wait_for(
            &deploy(project, deployment("chat", 1, &pod_template("chat", 2))),
            "/status/readyReplicas",
            1,
        );
    }
    let user = sandbox.new_user();
    sandbox.kubectl(&[
        "create",
        "rolebinding",
        "view",
        "-n",
        &own,
        "--clusterrole=view",
        "--user",
        &user.name,
    ]);
    let viewer = sandbox.connection().as_user(&user);
    gpufleet_suite::eventually("the binding holds", || {
        run(&viewer.kubeconfig(), &["--project", &own]).status.success()
    });

    let seen = figures(&viewer, &["--project", &own]);
    assert_eq!(seen["totals"], json!({ "held": 2, "waiting": 0, "outside_queues": 2 }));
    assert_eq!((&seen["capacity"], &seen["node_groups"]), (&Value::Null, &json!([])));

    // With no --project, the kubeconfig's own namespace is tried.
    assert_has(&error(run(&viewer.kubeconfig(), &[])), "--project");
    let mut kubeconfig: Value = serde_json::from_str(&viewer.kubeconfig()).unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = own.as_str().into();
    let text = printed(run(&kubeconfig.to_string(), &[]));
    for words in [
        &format!("Project {own}\n"),
        "Work holds 2 GPUs",
        "Other projects.",
        "free GPUs",
        "Volcano's queues",
    ] {
        assert_has(&text, words);
    }
    assert!(!text.contains(&other), "{text}");

    assert_has(
        &error(run(&viewer.kubeconfig(), &["--project", &other])),
        "may not list the pods of project",
    );
    assert_has(
        &error(run(&sandbox.connection().kubeconfig(), &["--project", "nowhere"])),
        "There is no project",
    );
}

#[test]
fn it_only_reads_and_a_list_that_fails_is_an_error() {
    let proxy = Sandbox::shared().proxy();
    printed(run(&proxy.connection().kubeconfig(), &[]));
    let requests = proxy.take_requests();
    assert!(requests.iter().all(|it| it.method == "GET") && requests.len() < 40, "{requests:#?}");

    proxy.intercept(|request| {
        if request.path.ends_with("/clusterqueues") {
            Answer::failure(400, "BadRequest", "no")
        } else {
            Answer::Forward
        }
    });
    assert_has(&error(run(&proxy.connection().kubeconfig(), &[])), "Could not list clusterqueues");
}
