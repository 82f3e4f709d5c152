//! Kueue before 0.15, which serves only v1beta1. No stand-in plays its controller or its webhooks.

use std::fs;

use gpufleet_sandbox::{Sandbox, eventually, repository_root, upstream};
use gpufleet_suite::{Cli, Stack};
use serde_json::json;

use super::{QUOTA, labelled, quota};

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta1";

/// Installs the vendor's CRD with only v1beta1 served, or else our short one in the words of that version.
fn install(sandbox: &Sandbox, plural: &str) {
    let (name, file) =
        (format!("{plural}.kueue.x-k8s.io"), format!("kueue.x-k8s.io_{plural}.yaml"));
    let Some(vendors) = upstream(&format!("kubernetes/crds/{file}")) else {
        let ours = repository_root().join("acceptance-tests/sandbox/crds").join(file);
        let ours = fs::read_to_string(ours).unwrap();
        return sandbox.install_crd(
            &name,
            &ours.replace("v1beta2", "v1beta1").replace("cohortName", "cohort"),
        );
    };
    sandbox.install_crd(&name, &fs::read_to_string(vendors).unwrap());
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
    let mut versions = sandbox.get(&path)["spec"]["versions"].take();
    for version in versions.as_array_mut().unwrap() {
        let is_old = version["name"] == "v1beta1";
        (version["served"], version["storage"]) = (is_old.into(), is_old.into());
    }
    sandbox.patch(&path, json!({ "spec": { "versions": versions } }));
}

#[test]
fn a_family_applies_drifts_imports_and_goes() {
    let sandbox = Sandbox::start(&[]);
    for plural in ["clusterqueues", "cohorts", "localqueues", "resourceflavors"] {
        install(&sandbox, plural);
    }
    eventually("only v1beta1 to be served", || {
        sandbox.get("/apis/kueue.x-k8s.io")["versions"].as_array().unwrap().len() == 1
    });
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(""));
    let team = r#"project    = "default"
                  parent     = gpufleet_quota.org.name
                  node_group = gpufleet_node_group.g.name
                  limit      = { gpu = 8 }
                  guaranteed = { gpu = 4 }
                  reserved   = { gpu = 1 }
                  weight     = 2"#;
    let hcl = labelled("org", "org", "kind = \"parent\"")
        + &quota("team", team)
        + "resource \"gpufleet_node_group\" \"g\" {\nname = \"h100\"\nnode_selector = { pool = \"a\" }\n}";

    let (applying, queue) = (stack.spawn_apply(&hcl), format!("{KUEUE}/clusterqueues/team"));
    eventually("the queue", || sandbox.exists(&queue));
    let active = json!({
        "type": "Active", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    sandbox.patch(&format!("{queue}/status"), json!({ "status": { "conditions": [active] } }));
    applying.wait().assert_success();
    assert_eq!(sandbox.get(&queue)["spec"]["cohort"], "org");

    sandbox.patch(&queue, json!({ "spec": { "cohort": "theirs" } }));
    stack.plan(&hcl).assert_changed(QUOTA, &["drift", "parent"]).apply();
    let ids = [(QUOTA, "team"), ("gpufleet_quota.org", "org"), ("gpufleet_node_group.g", "h100")];
    stack.assert_imports(&hcl, &ids).destroy();
    for plural in ["clusterqueues", "cohorts", "localqueues", "resourceflavors"] {
        assert!(sandbox.list(&format!("{KUEUE}/{plural}")).is_empty(), "{plural}");
    }
}
