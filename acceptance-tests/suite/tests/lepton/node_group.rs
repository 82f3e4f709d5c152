use gpufleet_fakes::Fault;
use gpufleet_fakes::lepton::{FakeLepton, Family, H100, Quirks, WORKSPACE};
use gpufleet_suite::eventually;
use serde_json::{Value, json};

use crate::{start, writes};

const GROUP: &str = "data.gpufleet_lepton_node_group.h100";

fn group(name: &str, settings: &str) -> String {
    format!("data \"gpufleet_lepton_node_group\" {name:?} {{\nname = {name:?}\n{settings}\n}}\n")
}

/// Adds to the two healthy nodes of `h100` one of each kind that falls short.
fn add_misfits(fake: &FakeLepton) {
    let mut workspace = fake.workspace();
    let group = workspace.group("h100-ab12");
    group.add_node("sick", H100, 8, &["Ready", "Unhealthy"]);
    group.add_node("slow", H100, 8, &["Ready", "Degraded"]);
    group.add_node("paused", H100, 8, &["Ready"])["spec"]["unschedulable"] = true.into();
    group.add_node("mute", H100, 8, &["Ready"])["status"] = Value::Null;
    group.add_node("seven", H100, 7, &["Ready"]);
    group.add_node("other", "NVIDIA-A100-SXM4-80GB", 8, &["Ready"]);
    group.add_machine("late", "Bootstrapping");
}

#[test]
fn a_group_shows_its_settings_its_members_and_the_free_gpus_of_usable_nodes() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    add_misfits(&fake);
    for (index, share) in [0.1, 0.2].into_iter().enumerate() {
        fake.workspace().group("h100-ab12").nodes[index]["spec"]["resource"]["gpu"]["allocated"] =
            share.into();
    }
    fake.inject(
        Fault::reply("GET", "/a10-cd34/machines", 403, json!({ "message": "forbidden" })).always(),
    );
    stack.apply(group("h100", "") + &group("a10-cd34", "")).assert_warning("`machines` is empty");

    let managed = "data.gpufleet_lepton_node_group.a10-cd34";
    for (address, pointer, value) in [
        (GROUP, "/id", json!("h100-ab12")),
        (GROUP, "/node_mode", json!("customer-node")),
        (GROUP, "/used_by", json!([WORKSPACE])),
        (GROUP, "/accelerator_type", json!(H100)),
        (GROUP, "/infiniband", json!(true)),
        (GROUP, "/private_net_interfaces", json!(["eth1"])),
        (GROUP, "/volumes/models/size_in_gb", json!(2000)),
        (GROUP, "/gpus", json!({ "total": 39, "allocated": 0.3, "free": 38.7 })),
        (GROUP, "/nodes/0/gpus/free", json!(7.9)),
        (GROUP, "/nodes/7/usable", json!(true)),
        (GROUP, "/nodes/7/healthy", json!(false)),
        (GROUP, "/machines/0/node_id", json!("node-h1")),
        (GROUP, "/machines/2/node_id", json!(null)),
        (GROUP, "/machines/2/state", json!("Bootstrapping")),
        (managed, "/node_mode", json!("lepton-node")),
        (managed, "/accelerator_type", json!("NVIDIA-A10")),
        (managed, "/status/ready", json!(true)),
    ] {
        assert_eq!(stack.get(address, pointer), value, "{address}{pointer}");
    }
    assert_eq!(writes(&fake), 0);
}

#[test]
fn an_unmet_expectation_names_each_machine_that_falls_short() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    add_misfits(&fake);
    let expect = r#"expect = { healthy_nodes = 3, accelerator_type = "NVIDIA H100 80GB HBM3", gpu_count = 8 }"#;
    let errors = stack.plan_error(
        group("h100", expect)
            + &group("a10", r#"expect = { infiniband = true, timeout = "1h" }"#)
            + &group("a10-cd34", r#"expect = { healthy_nodes = 5, timeout = "1s" }"#)
            + &group("h10", r#"expect = { timeout = "1h" }"#)
            + r#"data "gpufleet_lepton_shapes" "s" { node_group = "b200" }"#,
    );
    let unmet = errors.assert_error_at("expect", "2 of the 3 expected nodes");
    for fault in [
        "node-sick is Ready, Unhealthy",
        "node-slow is Ready, Degraded",
        "node-paused is unschedulable",
        "node-mute has not reported",
        "node-seven has 7 GPUs, not 8",
        "node-other has NVIDIA-A100-SXM4-80GB, not NVIDIA H100",
        "machine late has not joined, and is Bootstrapping",
    ] {
        unmet.assert_mentions(fault);
    }
    errors.assert_error_at("expect", "InfiniBand is not enabled");
    errors.assert_error("Timed out after 1s").assert_mentions("1 of the 5 expected nodes");
    errors.assert_error_at("name", "Did you mean \"h100\"?");
    errors.assert_error_at("node_group", r#"They can see "h100", "a10""#);
}

#[test]
fn an_expectation_waits_until_a_machine_has_joined_whichever_way_its_card_is_spelled() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    let expect =
        format!(r#"expect = {{ healthy_nodes = 3, accelerator_type = {H100:?}, timeout = "5m" }}"#);
    let apply = stack.spawn_apply(group("h100", &expect));
    eventually("a second look", || fake.requests("GET", "/machines").len() >= 2);
    fake.workspace().group("h100-ab12").add_node("h3", "NVIDIA H100 80GB HBM3", 8, &["Ready"]);
    apply.wait().assert_success();
    assert_eq!(stack.get(GROUP, "/gpus/free"), 24);

    fake.workspace().groups.clear();
    stack.run(&["destroy", "-auto-approve", "-refresh=false"]).assert_success();
}
