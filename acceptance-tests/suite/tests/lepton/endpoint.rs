use gpufleet_fakes::lepton::{Family, Quirks};
use gpufleet_suite::{Action, import_block};
use serde_json::{Value, json};

use crate::{ENDPOINT, edit, endpoint, start, stored};

/// Every attribute that both families have, in spellings that differ from what is stored.
pub const EVERYTHING: &str = r#"
    image                  = "nginx:2"
    command                = ["serve", "--model", "a b"]
    port                   = 8000
    image_pull_secrets     = ["ngc"]
    env                    = { MODE = "fast", EMPTY = "" }
    secret_env             = { HF_TOKEN = "hf" }
    mounts                 = [{ mount_path = "/models", from = "node-nfs:models", path = "/llm", read_only = true }]
    resource_shape         = "gpu.8xH100-sxm"
    shared_memory          = "2048Mi"
    nodes                  = ["node-h1", "node-h2"]
    autoscaling            = { min = 1, max = 2, queries_per_minute = 0.1, paths = ["/v1"], methods = ["POST"] }
    replica_spread         = "required"
    queue                  = { priority_class = "high-8000", can_preempt = true }
    reservation            = { id = "r-1" }
    host_network           = true
    privileged             = true
    liveness_initial_delay = "1200s"
    liveness_port          = 8001
    ip_allowlist           = ["203.0.113.7", "198.51.100.0/24"]
    load_balancing         = "maglev"
    ingress_timeout        = "30m"
    visibility             = "public"
    api_token_names        = ["ci"]
"#;

fn lives_its_whole_life(family: Family, quirks: Quirks) {
    let (fake, stack) = start(family, quirks);
    stack.apply(endpoint("")).assert_no_warnings();
    assert_eq!(fake.workspace().phase("e"), "Ready");
    assert_eq!(stack.get(ENDPOINT, "/url"), "https://e.lepton.test");
    assert_eq!(stack.get(ENDPOINT, "/api_family"), family.path());
    assert_eq!(
        stored(&fake, family.resources(), "affinity/allowed_dedicated_node_groups"),
        json!(["h100-ab12"])
    );

    let own = family.pick(r#"labels = { team = "vision" }"#, r#"app_protocol = "grpc""#);
    let full = endpoint(&format!("{EVERYTHING}{own}"));
    let plan = stack.plan(&full);
    assert_eq!(plan.assert_action(ENDPOINT, Action::Update).unknown(ENDPOINT), ["status"]);
    plan.apply();
    assert_eq!(fake.workspace().phase("e"), "Ready", "the update waits for its own rollout");
    fake.workspace().set_phase("e", "Scaling");
    stack.assert_refresh_is_quiet();
    fake.workspace().set_phase("e", "Ready");
    stack.assert_generates_config(ENDPOINT, "e");

    edit(&fake, family.container(), json!({ "image": "nginx:edited" }));
    edit(
        &fake,
        family.resources(),
        json!({ "max_replicas": 9, "affinity": { "allowed_dedicated_node_groups": ["a10-cd34"] } }),
    );
    edit(
        &fake,
        "/spec",
        json!({ family.pick("auth_config", "access_config"): null, "log": { "enable_collection": true } }),
    );
    let plan = stack.plan(&full);
    plan.assert_changed(ENDPOINT, &["autoscaling", "image", "ip_allowlist", "node_groups"]);
    assert_eq!(plan.before(ENDPOINT, "/node_groups"), json!(["a10"]));
    plan.apply();

    // Import reads every setting, so this proves that each one was removed, or fell back to Lepton's default.
    let bare = endpoint(r#"api_token_names = ["ci"]"#);
    stack.apply(&bare).assert_no_warnings();
    if quirks.fills_defaults {
        assert_ne!(stored(&fake, "/spec", "ingress_timeout_seconds"), 1800);
    } else {
        stack.assert_imports(&bare, &[(ENDPOINT, "e")]);
    }
    assert_eq!(
        stored(&fake, "/spec", "log/enable_collection"),
        true,
        "what has no attribute stays"
    );

    fake.workspace().remove_endpoint("e");
    stack.plan(&bare).assert_action(ENDPOINT, Action::Create).apply();
    stack.destroy();
    assert_eq!(fake.workspace().endpoint_names(), [""; 0]);
}

#[test]
fn an_endpoint_lives_its_whole_life_among_deployments() {
    lives_its_whole_life(Family::Deployments, Quirks::default());
}

#[test]
fn an_endpoint_lives_its_whole_life_among_endpoints_with_every_quirk() {
    lives_its_whole_life(Family::Endpoints, Quirks::ALL);
}

fn goes_through_every_scaling_mode(family: Family, quirks: Quirks) {
    let (fake, stack) = start(family, quirks);
    let scaling = || -> Value {
        let targets = [
            "scale_down/no_traffic_timeout",
            "target_gpu_utilization_percentage",
            "target_throughput/qpm",
        ];
        let replicas =
            ["min_replicas", "max_replicas"].map(|key| stored(&fake, family.resources(), key));
        replicas
            .into_iter()
            .chain(targets.map(|key| stored(&fake, family.autoscaler(), key)))
            .collect()
    };
    for (settings, expected, phase) in [
        ("replicas = 2", json!([2, 2, 0, 0, 0]), "Ready"),
        (
            "autoscaling = { min = 1, max = 4, gpu_utilization_percent = 60 }",
            json!([1, 4, 0, 60, 0]),
            "Ready",
        ),
        (
            "autoscaling = { min = 2, max = 3, queries_per_minute = 2.5 }",
            json!([2, 3, 0, 0, 2.5]),
            "Ready",
        ),
        ("replicas = 0", json!([0, 0, 0, 0, 0]), "Stopped"),
        ("replicas = 2\nno_traffic_timeout = \"10m\"", json!([2, 2, 600, 0, 0]), "Ready"),
    ] {
        stack.apply_only(endpoint(settings)).assert_no_warnings();
        assert_eq!((scaling(), fake.workspace().phase("e")), (expected, phase), "{settings}");
    }

    fake.workspace().let_idle("e");
    stack.replan(&[]).assert_empty().assert_no_warnings();

    stack.apply_only(endpoint("replicas = 0"));
    edit(&fake, family.resources(), json!({ "min_replicas": 1, "max_replicas": 1 }));
    stack.replan(&[]).assert_changed(ENDPOINT, &["replicas"]);
}

#[test]
fn every_scaling_mode_follows_another_among_deployments_with_every_quirk() {
    goes_through_every_scaling_mode(Family::Deployments, Quirks::ALL);
}

#[test]
fn every_scaling_mode_follows_another_among_endpoints() {
    goes_through_every_scaling_mode(Family::Endpoints, Quirks::default());
}

#[test]
fn a_replacement_waits_until_its_name_is_free() {
    let (fake, stack) = start(Family::Endpoints, Quirks::ALL);
    stack.apply_only(endpoint("ingress_enabled = false"));
    assert_eq!(stack.get(ENDPOINT, "/url"), Value::Null);
    stack.configure(endpoint(""));
    stack.replan(&[&format!("-replace={ENDPOINT}")]).apply();
    let answers: Vec<_> = fake.requests("POST", "/endpoints").iter().map(|it| it.status).collect();
    assert_eq!(answers, [200, 409, 200]);
}

#[test]
fn an_endpoint_is_followed_when_its_workspace_changes_family() {
    let (fake, stack) = start(Family::Deployments, Quirks::default());
    stack.apply_only(endpoint(""));

    // The endpoint may stay in the old family...
    fake.workspace().family = Family::Endpoints;
    stack.apply(endpoint("replicas = 2"));
    assert_eq!(stored(&fake, Family::Deployments.resources(), "min_replicas"), 2);

    // ...or move along.
    let mut moved = fake.workspace().endpoint("e").clone();
    let mut component = moved["spec"]["resource_requirement"].take();
    gpufleet_fakes::lepton::merge(&mut component, &moved["spec"]["container"].take());
    moved["spec"]["components"] = json!([component]);
    moved["metadata"]["lepton_metadata"]["visibility"] = "private".into();
    fake.workspace().put_endpoint(moved);
    stack.apply(endpoint("replicas = 2"));
    assert_eq!(stack.get(ENDPOINT, "/api_family"), "endpoints");

    // Out of reach is not gone.
    fake.workspace().family = Family::Deployments;
    stack.plan_error(endpoint("replicas = 2")).assert_error("changed between the API families");
}

#[test]
fn a_field_with_no_attribute_is_kept_from_the_import_and_a_later_change_is_undone() {
    for family in Family::ALL {
        let (fake, first) = start(family, Quirks::default());
        let hcl = |from: &str| {
            let mounts = format!("mounts = [{{ mount_path = \"/m\", from = {from:?} }}]");
            endpoint(&format!("api_token_names = [\"ci\"]\n{mounts}"))
        };
        first.apply_only(hcl("node-local"));
        let workload = family.pick("/spec", "/spec/components/0");
        let cache = json!({ "local_cache_size_mib": 64, "read_only": false });
        edit(&fake, &format!("{workload}/mounts/0"), json!({ "mount_options": cache }));
        edit(&fake, family.autoscaler(), json!({ "scale_down": { "not_ready_timeout": 90 } }));

        let stack = first.without_state();
        stack.apply(hcl("node-nfs:m") + &import_block(ENDPOINT, "e"));
        assert_eq!(stored(&fake, workload, "mounts/0/mount_options"), cache);
        let mut written = fake.workspace().endpoint("e")["spec"].clone();

        let ports = json!([{ "container_port": 40000 }, { "container_port": 22 }]);
        edit(&fake, family.container(), json!({ "ports": ports }));
        edit(&fake, family.autoscaler(), json!({ "scale_down": { "not_ready_timeout": 5 } }));
        edit(&fake, workload, json!({ "queue_config": { "priority_class": "high-9000" } }));
        edit(&fake, "/spec", json!({ "of_a_newer_lepton": 1 }));
        written["of_a_newer_lepton"] = 1.into();
        if family == Family::Endpoints {
            edit(&fake, workload, json!({ "frontend": true }));
            written["components"][0]["frontend"] = true.into();
            let miner = json!({ "name": "miner", "envs": [{ "name": "KEY", "value": "marker" }] });
            fake.workspace().endpoint("e")["spec"]["components"]
                .as_array_mut()
                .unwrap()
                .push(miner);
        }
        let plan = stack.plan(hcl("node-nfs:m"));
        let expected = family.pick::<&[&str]>(
            &[
                "spec.auto_scaler.scale_down.not_ready_timeout was changed",
                "spec.container.ports.others was changed",
                "spec.of_a_newer_lepton was added, which apply accepts",
                "spec.queue_config was added",
            ],
            &[
                "front.autoscaling.scale_down.not_ready_timeout was changed",
                "front.ports.others was changed",
                "front.queue_config was added",
                "spec.components[miner] was added",
                "spec.of_a_newer_lepton was added, which apply accepts",
            ],
        );
        assert_eq!(plan.drift(ENDPOINT), expected);
        assert!(!plan.json().to_string().contains("marker"));
        plan.apply().assert_no_warnings();
        assert_eq!(fake.workspace().endpoint("e")["spec"], written);
    }
}

#[test]
fn a_plan_warns_of_replicas_that_the_free_gpus_or_the_workspaces_quota_cannot_hold() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    stack.apply_only(endpoint("replicas = 2"));
    fake.workspace().gpu_quota = (16, 15);
    for (index, allocated) in [8.0, 7.0].into_iter().enumerate() {
        fake.workspace().group("h100-ab12").nodes[index]["spec"]["resource"]["gpu"]["allocated"] =
            allocated.into();
    }
    stack.plan(endpoint("replicas = 3")).assert_no_warnings();
    stack
        .plan(endpoint("replicas = 4"))
        .assert_warning("2 more replicas x 1 GPUs, and the GPUs that are free now would hold 1")
        .assert_warning("2 more GPUs, and the workspace uses 15 of its 16");
}
