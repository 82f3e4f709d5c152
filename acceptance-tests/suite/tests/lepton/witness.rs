//! Lepton's own client as a witness. It drops every key that it does not know, so a value that it shows was
//! written where it expects it.

use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_suite::{Conformance, Witness};
use serde_json::{Value, json};

use crate::endpoint::EVERYTHING;
use crate::{endpoint, start};

fn agrees_with_leptons_client(family: Family) {
    let (fake, stack) = start(family, Quirks::default());
    let secret = "resource \"gpufleet_lepton_secret\" \"hf\" {\nname = \"hf\"\nvalue = \"x\"\ntags = [\"llm\"]\n}\n";
    stack.apply_only(endpoint(EVERYTHING) + secret);

    let witness = fake
        .environment()
        .iter()
        .fold(Witness::new("leptonai"), |witness, (name, value)| witness.env(name, value));
    let seen = witness.run(&["theirs"]);
    assert_eq!(seen["new_api"], family == Family::Endpoints);
    assert_eq!(seen["endpoints"][0]["spec"], everything(family));
    assert_eq!(seen["endpoints"][0]["metadata"]["visibility"], "public");
    assert_eq!(
        seen["endpoints"][0]["status"]["endpoint"]["external_endpoint"],
        stack.get(crate::ENDPOINT, "/url")
    );
    assert_eq!(
        seen["secrets"],
        json!([{ "name": "hf", "tags": ["llm"], "owner": "ada@example.com", "visibility": "private" }])
    );
    // The client skips an item that it cannot read.
    for (list, count) in [
        ("endpoints", 2),
        ("events", 1),
        ("groups", 2),
        ("nodes", 2),
        ("machines", 2),
        ("shapes", 3),
    ] {
        assert_eq!(seen[list].as_array().unwrap().len(), count, "{list}");
    }

    let generated = stack.assert_generates_config("gpufleet_lepton_endpoint.theirs", "theirs");
    assert!(
        generated.contains(r#"["a10"]"#) && !generated.contains("token-of-the-witness"),
        "{generated}"
    );
    conforms_to_the_clients_models(&fake);
}

fn everything(family: Family) -> Value {
    let mut spec = json!({
        "container": { "image": "nginx:2", "command": ["serve", "--model", "a b"], "ports": [{ "container_port": 8000 }] },
        "resource_requirement": {
            "resource_shape": "gpu.8xh100-sxm",
            "shared_memory_size": 2048,
            "affinity": { "allowed_dedicated_node_groups": ["h100-ab12"], "allowed_nodes_in_node_group": ["node-h1", "node-h2"] },
            "min_replicas": 1,
            "max_replicas": 2,
            "host_network": true,
        },
        "auto_scaler": {
            "scale_down": { "no_traffic_timeout": 0 },
            "target_gpu_utilization_percentage": 0,
            "target_throughput": { "qpm": 0.1, "paths": ["/v1"], "methods": ["POST"] },
        },
        "envs": [
            { "name": "EMPTY", "value": "" },
            { "name": "MODE", "value": "fast" },
            { "name": "HF_TOKEN", "value_from": { "secret_name_ref": "hf" } },
        ],
        "mounts": [{ "from": "node-nfs:models", "path": "/llm", "mount_path": "/models", "mount_options": { "read_only": true } }],
        "api_tokens": [{ "value_from": { "token_name_ref": "ci" } }],
        "auth_config": { "ip_allowlist": ["198.51.100.0/24", "203.0.113.7/32"] },
        "health": { "liveness": { "initial_delay_seconds": 1200, "tcp": { "port": 8001 } } },
        "image_pull_secrets": ["ngc"],
        "ingress_timeout_seconds": 1800,
        "load_balance_config": { "maglev": {} },
        "queue_config": { "priority_class": "high-8000", "can_preempt": true, "can_be_preempted": false },
        "reservation_config": { "reservation_id": "r-1", "allow_burst_to_other_reservations": false },
        "scheduling_policy": { "replica_spread": "Required" },
        "user_security_context": { "privileged": true },
    });
    if family == Family::Endpoints {
        spec["ingress_enabled"] = true.into();
    }
    spec
}

/// The client has no model of the newer family's bodies.
fn conforms_to_the_clients_models(fake: &FakeLepton) {
    let Some(mut check) = Conformance::to("lepton/sdk-0.47.1.schema.json") else { return };
    for (path, model) in [
        ("/workspace", "WorkspaceInfo"),
        ("/dedicated-node-groups", "DedicatedNodeGroup"),
        ("/nodes", "Node"),
        ("/machines", "Machine"),
        ("/shapes", "Shape"),
        ("/usersecrets", "SecretItem"),
        ("/deployments", "LeptonDeployment"),
        ("/deployments/*", "LeptonDeployment"),
        ("/readiness", "ReadinessIssue"),
    ] {
        for exchange in
            fake.requests("*", path).into_iter().filter(|exchange| exchange.status < 400)
        {
            for body in [exchange.body, exchange.reply].into_iter().filter(|body| !body.is_null()) {
                for item in body.as_array().cloned().unwrap_or_else(|| vec![body]) {
                    check.value(path, &format!("/$defs/{model}"), &item);
                }
            }
        }
    }
    check.assert_only(&[]);
}

#[test]
fn leptons_client_and_the_provider_read_each_others_deployments() {
    agrees_with_leptons_client(Family::Deployments);
}

#[test]
fn leptons_client_and_the_provider_read_each_others_endpoints() {
    agrees_with_leptons_client(Family::Endpoints);
}
