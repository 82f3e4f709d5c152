//! What the next apply makes of one that was killed.

use gpufleet_fakes::nvcf::{FakeNvcf, NEVER_READY};
use gpufleet_suite::{Cli, eventually};
use serde_json::json;

use crate::promises::unrelated;
use crate::{FUNCTION, IMAGE, World, deployment, function};

fn has_version(world: &World, status: &str) -> bool {
    world.nvcf.account().versions.values().any(|it| it.status() == status)
}

#[test]
fn what_a_killed_apply_created_is_reported_with_its_import_block() {
    let world = World::hosted();
    let mut apply = world.spawn_apply(unrelated(NEVER_READY));
    let others = ["cluster.c", "registry_credential.r", "telemetry.t"];
    others.iter().for_each(|it| apply.wait_for_output(&format!("{it}: Creation complete")));
    eventually("the function is deploying", || has_version(&world, "DEPLOYING"));
    apply.kill();

    // A remote state may have been saved before any of them existed.
    let (next, hcl) = (world.without_state(), unrelated(NEVER_READY));
    let addresses = others.iter().map(|it| format!("gpufleet_nvcf_{it}"));
    let addresses = Vec::from_iter(addresses.chain([FUNCTION.to_owned()]));
    let imports = next.assert_reports_lost_objects(&hcl, &addresses);
    next.apply(imports + &hcl.replace("secrets =", "wait = false\nsecrets ="));
    let account = world.nvcf.account();
    let tags = Vec::from_iter(account.versions.values().map(|it| &it.function["tags"]));
    assert_eq!(tags, [&json!(null)], "one version, which no longer looks unfinished");
}

#[test]
fn functions_can_share_a_name_and_the_second_is_pointed_out() {
    let world = World::hosted();
    world.apply_only(function(IMAGE, "count = 3"));
    let warnings = world.without_state().apply_only(function(IMAGE, ""));
    warnings.assert_warning("makes a second one").assert_mentions("import {");
    assert_eq!(world.version_ids().len(), 4);
}

#[test]
fn a_killed_rollout_is_undone_or_finished_with_no_downtime() {
    let world = World::new(Cli::Terraform, FakeNvcf::hosted().with_cluster("dgx"));
    let hcl = |image: &str, token: &str| {
        let secrets = format!("secrets = {{ token = {{ value = {token:?} }} }}");
        function(image, &(deployment("1x", 1, 1) + &secrets))
    };
    world.apply_only(hcl(IMAGE, "first"));
    let first = world.version_id();

    // Killed while the new version starts, which is then removed.
    let apply = world.spawn_apply(hcl(NEVER_READY, "first"));
    eventually("the new version is deploying", || has_version(&world, "DEPLOYING"));
    apply.kill();
    world.apply(hcl(IMAGE, "first"));
    assert_eq!(world.version_ids(), std::slice::from_ref(&first));

    // Killed while the old version drains. The new one stays, but its secret is not known.
    let next = "nvcr.io/acme/detect:2";
    world.nvcf.account().queues_are_stuck = true;
    let apply = world.spawn_apply(hcl(next, "second"));
    eventually("the old version drains", || {
        world.nvcf.account().versions[&first].status() == "INACTIVE"
    });
    apply.kill();
    world.nvcf.account().queues_are_stuck = false;
    let heir = Vec::from_iter(world.version_ids().into_iter().filter(|it| *it != first));
    world.apply(hcl(next, "first"));
    assert!(world.version_ids() == heir && heir == [world.version_id()]);
    let account = world.nvcf.account();
    assert_eq!(
        (account.outages, &account.versions[&heir[0]].secrets["token"]),
        (0, &json!("first"))
    );
}
