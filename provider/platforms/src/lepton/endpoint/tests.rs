use gpufleet_plugin::differences;
use serde_json::{Value, json};

use super::document::Document;
use super::live::Live;
use super::spec::Spec;
use super::{Family, nested};
use crate::json::merge;

/// Each turns on a different part of a component.
fn variations() -> Vec<Value> {
    vec![
        json!({ "command": ["serve", "--fast"], "shared_memory_size": 2048 }),
        json!({ "ports": [{ "container_port": 80 }], "host_network": true }),
        json!({ "envs": [{ "name": "A", "value": "" }, { "name": "B", "value_from": { "secret_name_ref": "S" } }] }),
        json!({ "mounts": [{ "from": "node-local", "path": "/a", "mount_path": "/b", "mount_options": { "read_only": true } }] }),
        json!({ "affinity": { "allowed_dedicated_node_groups": ["g"], "allowed_nodes_in_node_group": ["n"] } }),
        json!({ "min_replicas": 2, "max_replicas": 2, "autoscaling": { "scale_down": { "no_traffic_timeout": 600 } } }),
        json!({ "max_replicas": 4, "autoscaling": { "target_gpu_utilization_percentage": 60 } }),
        json!({ "max_replicas": 3, "autoscaling": { "target_throughput": { "qpm": 2.5, "paths": ["/v1"] } } }),
        json!({ "health": { "liveness": { "initial_delay_seconds": 30 } }, "scheduling_policy": { "replica_spread": "Required" } }),
        json!({ "health": { "liveness": { "tcp": { "port": 81 } } }, "user_security_context": { "privileged": true } }),
        json!({ "queue_config": { "priority_class": "high-8000", "can_preempt": true }, "reservation_config": { "reservation_id": "r" } }),
    ]
}

fn endpoint(components: Value) -> Value {
    json!({ "metadata": { "name": "e" }, "spec": { "components": components } })
}

fn random_spec(random: &mut fastrand::Rng) -> Spec {
    let mut component = json!({ "image": "nginx", "resource_shape": "gpu.a10", "min_replicas": 1, "ports": [{ "container_port": 40000 }] });
    variations().into_iter().filter(|_| random.bool()).for_each(|part| merge(&mut component, part));
    Spec::read(&Live::new(Family::Endpoints, endpoint(json!([component]))).unwrap().document)
}

fn patched(family: Family, mut stored: Value, desired: &Spec) -> Value {
    let live = Live::new(family, stored.clone()).unwrap();
    merge(
        &mut stored,
        live.patch(desired.changes_from(&Spec::read(&live.document), &live.document)),
    );
    stored
}

#[test]
fn any_spec_reads_back_as_written_and_one_patch_turns_it_into_any_other() {
    let mut random = fastrand::Rng::with_seed(7);
    for family in [Family::Deployments, Family::Endpoints].repeat(150) {
        let read = |json: &Value| Spec::read(&Live::new(family, json.clone()).unwrap().document);
        let (first, second) = (random_spec(&mut random), random_spec(&mut random));
        let created = first.write(family).into_create("e");
        assert_eq!(differences(&read(&created), &first), [], "{created}");
        assert_eq!(first.changes_from(&read(&created), &first.write(family)).json, json!({}));

        let updated = patched(family, created, &second);
        assert_eq!(differences(&read(&updated), &second), [], "{updated}");
    }
}

#[test]
fn a_patch_keeps_other_components_other_ports_and_keys_with_no_attribute() {
    let worker = json!({ "name": "worker", "image": "w" });
    let front = |port: u16, liveness: Value| {
        json!({
            "name": "router", "frontend": true, "image": "r", "novel": 1,
            "ports": [{ "container_port": port, "protocol": "TCP" }, { "container_port": 9090 }],
            "health": { "readiness": { "require_approval": true }, "liveness": liveness },
        })
    };
    let stored = endpoint(json!([worker, front(80, json!({ "initial_delay_seconds": 5 }))]));
    let current = Spec::read(&Live::new(Family::Endpoints, stored.clone()).unwrap().document);
    let desired = Spec { port: 81, liveness_initial_delay: None, ..current };
    assert_eq!(
        patched(Family::Endpoints, stored, &desired),
        endpoint(json!([worker, front(81, json!({}))]))
    );
}

#[test]
fn a_reply_with_no_single_front_component_is_refused() {
    let front = json!({ "frontend": true });
    for components in [json!(null), json!([]), json!([1]), json!([{}, {}]), json!([front, front])] {
        assert!(Live::new(Family::Endpoints, endpoint(components)).is_err());
    }
    for family in [Family::Deployments, Family::Endpoints] {
        assert!(
            [json!(null), json!([]), json!({})]
                .into_iter()
                .all(|reply| Live::new(family, reply).is_err())
        );
    }
}

#[test]
fn the_phase_is_the_truest_word_in_a_reply() {
    for (reply, phase) in [
        (json!({ "status": { "state": "Not Ready", "phase": "Stopped" } }), "Stopped"),
        (json!({ "status": { "state": "Not Ready" } }), "NotReady"),
        (json!({ "status": { "state": "" } }), "Unknown"),
        (json!({ "status": { "state": "Ready" }, "metadata": { "deleted_at": 1 } }), "Deleting"),
    ] {
        let mut json = endpoint(json!([]));
        merge(&mut json, reply);
        assert_eq!(Live::new(Family::Deployments, json).unwrap().phase(), phase);
    }
}

#[test]
fn what_lepton_may_fill_in_is_read_only_where_it_is_declared() {
    let bare = Spec::read(&Document::new(Family::Deployments));
    let filled = Spec {
        liveness_port: Some(80),
        labels: [("theirs".into(), "x".into())].into(),
        ..bare.clone()
    };
    assert_eq!(differences(&filled.clone().declared_in(&[&bare]), &bare), []);
    assert_eq!(differences(&filled.clone().declared_in(&[&bare, &filled]), &filled), []);
}

#[test]
fn an_address_is_its_range_of_one() {
    assert!("203.0.113.7".parse::<nested::Network>() == "203.0.113.7/32".parse());
    assert!(
        ["203.0.113.0/33", "example.com", ""]
            .iter()
            .all(|it| it.parse::<nested::Network>().is_err())
    );
}
