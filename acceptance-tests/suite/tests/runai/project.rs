use gpufleet_fakes::Fault;
use gpufleet_fakes::runai::Generation;
use gpufleet_suite::{Action, import_block};
use serde_json::{Value, json};

use crate::site::{Site, quota_on};

pub const PROJECT: &str = "gpufleet_runai_project.p";

pub fn project(more: &str) -> String {
    format!(
        "resource \"gpufleet_runai_project\" \"p\" {{\ncluster_id = local.cluster\nname = \"vision\"\n{more}\n}}\n"
    )
}

fn edit(site: &Site, change: impl FnOnce(&mut Value)) {
    change(site.fake.tenant().projects.get_mut(&site.id(PROJECT)).unwrap());
}

fn stored(site: &Site, pool: &str) -> Value {
    quota_on(site.fake.tenant().projects.get_mut(&site.id(PROJECT)).unwrap(), pool).clone()
}

#[test]
fn a_project_goes_through_its_whole_life() {
    let site = Site::with_cluster(Generation::V2_24);
    site.add_pool("a10");
    let hcl = |gpus: &str| {
        project(&format!(
            r#"existing_namespace = "team"
               quota = {{ default = {{ deserved = {{ gpu = {gpus} }}, limit = {{ gpu = 8 }} }} }}
               scheduling_rules = {{ workspace_idle_limit = "90m" }}"#
        ))
    };
    site.fake.inject(Fault::lose_reply("POST", "/projects"));
    site.stack.apply(hcl("0")).assert_no_warnings();
    assert_eq!(
        (site.stack.get(PROJECT, "/namespace"), site.stack.get(PROJECT, "/status/ready")),
        (json!("team"), json!(true))
    );

    // The server derives the weight from the quota, and refuses the old one beside a new quota.
    site.assert_updates(&hcl("2.5"), PROJECT, &["quota"]);
    edit(&site, |project| {
        quota_on(project, "default")["gpu"]["limit"] = Value::Null;
        project["enforceRunaiScheduler"] = false.into();
        project["defaultNodePools"] = json!(["a10"]);
    });
    site.assert_updates(
        &hcl("2.5"),
        PROJECT,
        &["default_node_pools", "enforce_runai_scheduler", "quota"],
    );

    site.stack.assert_imports(hcl("2.5"), &[(PROJECT, &site.id(PROJECT))]);
    site.stack.assert_generates_config(PROJECT, &format!("{}/vision", site.cluster_id()));
    site.fake.tenant().projects.clear();
    site.stack.plan(hcl("2.5")).assert_action(PROJECT, Action::Create).apply();
    site.stack.destroy();
    assert!(site.fake.tenant().projects.is_empty());
}

#[test]
fn cpu_and_memory_keep_their_meaning_and_their_spelling() {
    let site = Site::with_cluster(Generation::V3_0);
    let limited = project(r#"quota = { default = { limit = { cpu = 8 } } }"#);
    site.stack.apply_only(&limited).assert_warning("CPU quota is turned off");
    let hcl = project(
        r#"quota = { default = { deserved = { cpu = "1500m", memory = "0.5Ti" }, limit = { memory = "1Ti" } } }"#,
    );
    site.stack.apply_error(&hcl).assert_error("CPU memory feature is off");

    site.fake.tenant().settings.cpu_quota = true;
    site.stack.apply(&hcl).assert_no_warnings();
    let entry = stored(&site, "default");
    assert_eq!(entry["cpu"], json!({ "deserved": 1500, "limit": -1 }));
    assert_eq!(entry["memory"], json!({ "deserved": 524_288, "limit": 1_048_576, "units": "Mib" }));
    edit(&site, |project| {
        quota_on(project, "default")["memory"] =
            json!({ "deserved": 549.755813888, "limit": 1099.511627776, "units": "GB" })
    });
    site.stack.assert_refresh_is_quiet();
    site.stack.apply(&limited).assert_no_warnings();
}

#[test]
fn an_update_keeps_what_was_there_undoes_what_came_since_and_resets_a_pool_that_is_taken_off() {
    let site = Site::with_cluster(Generation::V3_0);
    site.fake.tenant().settings.adjustable_weights = true;
    site.fake.tenant().settings.cpu_quota = true;
    let [_, _, t4] = ["a10", "l40", "t4"].map(|name| site.add_pool(name));
    let id = site.add_project("vision", 1);
    {
        let mut tenant = site.fake.tenant();
        let project = tenant.projects.get_mut(&id).unwrap();
        quota_on(project, "l40")["gpu"]["deserved"] = 7.into();
        quota_on(project, "t4")["gpu"]["deserved"] = 1.into();
        quota_on(project, "default")["cpu"] = json!({ "deserved": -1, "overQuotaWeight": 4 });
        project["nodeTypes"] = json!({ "training": ["4"], "names": { "4": "large" } });
    }
    let hcl = |more: &str| {
        project(&format!("quota = {{ default = {{ deserved = {{ gpu = 4 }} }}{more} }}"))
    };
    let listed = ", a10 = { deserved = { gpu = 2 }, over_quota_weight = 3 }";
    let all = format!(
        "{listed}, l40 = {{ deserved = {{ gpu = 7 }} }}, t4 = {{ deserved = {{ gpu = 1 }} }}"
    );
    site.stack.apply_only(hcl(&all) + &import_block(PROJECT, &id));
    assert_eq!(stored(&site, "a10")["gpu"]["overQuotaWeight"], 3);
    site.stack.apply_only(hcl(listed));
    assert_eq!(stored(&site, "l40")["gpu"]["deserved"], 0.0);

    // `ignore_drift` lets someone give quota on two pools. Pools that come and go after that are no drift.
    edit(&site, |project| {
        // An import would have read this weight into state, and so made it the configuration's to remove.
        quota_on(project, "default")["gpu"]["overQuotaWeight"] = 5.into();
        quota_on(project, "l40")["gpu"]["deserved"] = 7.into();
        quota_on(project, "t4")["gpu"]["deserved"] = 1.into();
    });
    site.stack.apply_only(
        hcl(listed).replace("quota =", "ignore_drift = { fields = [\"quota\"] }\nquota ="),
    );
    site.add_pool("h100");
    site.fake.tenant().remove_node_pool(&t4);
    site.stack.plan(hcl(listed)).assert_changed(PROJECT, &["ignore_drift"]);

    site.stack.apply_only(hcl(listed));
    edit(&site, |project| {
        quota_on(project, "l40")["gpu"]["deserved"] = 9.into();
        quota_on(project, "h100")["gpu"]["deserved"] = 8.into();
        project["nodeTypes"] = json!({ "workspace": ["5"] });
    });
    let plan = site.stack.plan(hcl(listed));
    assert_eq!(
        plan.drift(PROJECT),
        [
            "nodeTypes.training was removed",
            "nodeTypes.workspace was added",
            "quota.h100 was added",
            "quota.l40.deserved.gpu was changed",
        ]
    );
    plan.apply().assert_no_warnings();
    assert_eq!(stored(&site, "l40")["gpu"]["deserved"], 7);
    assert_eq!(stored(&site, "h100")["gpu"]["deserved"], 0);
    assert_eq!(stored(&site, "default")["gpu"]["overQuotaWeight"], 5);
    assert_eq!(stored(&site, "default")["cpu"]["overQuotaWeight"], 4);
    assert_eq!(site.sent("PUT", "/projects/*")["nodeTypes"], json!({ "training": ["4"] }));
}

#[test]
fn a_pool_must_exist_or_be_planned() {
    let site = Site::with_cluster(Generation::V3_0);
    site.stack.set_provider("provider \"gpufleet\" { checks = \"error\" }");
    let errors =
        site.stack.plan_error(project("quota = { defualt = {} }\ndefault_node_pools = [\"a10\"]"));
    errors.assert_error_at("quota", "Did you mean \"default\"?");
    errors.assert_error_at("default_node_pools", "no node pool \"a10\"");

    let pool = "resource \"gpufleet_runai_node_pool\" \"a\" {\ncluster_id = local.cluster\nname = \"a10\"\nlabel_key = \"k\"\nlabel_value = \"v\"\n}";
    site.stack
        .plan(project("quota = { (gpufleet_runai_node_pool.a.name) = {} }") + pool)
        .assert_no_warnings();
}

#[test]
fn only_another_department_replaces_a_project() {
    let site = Site::with_cluster(Generation::V3_0);
    site.stack.apply_only(project(""));
    let default = site.stack.get(PROJECT, "/department/id");
    site.stack
        .plan(project(&format!("department_id = {default}")))
        .assert_action(PROJECT, Action::Update)
        .apply();
    site.stack.plan(project("")).assert_action(PROJECT, Action::Update);
    let other = site.add("org-unit/departments", json!({ "name": "other", "resources": [] }));
    site.stack
        .plan(project(&format!("department_id = {other}")))
        .assert_action(PROJECT, Action::Replace)
        .apply();
    site.stack.plan(project("")).assert_action(PROJECT, Action::Replace);
}

#[test]
fn a_project_with_work_is_destroyed_only_by_force() {
    let site = Site::with_cluster(Generation::V3_0);
    site.stack.apply_only(project(""));
    (0..501).for_each(|number| site.add_training(&site.id(PROJECT), &format!("job-{number}")));
    site.stack
        .destroy_error()
        .assert_error("The project \"vision\" still has workloads")
        .assert_mentions("and 496 more");

    // Work that arrives after our own look is caught by the server.
    site.fake.inject(Fault::reply("GET", "/workloads", 200, json!({ "workloads": [] })));
    site.stack.destroy_error().assert_error("The project is not empty");

    // The server refuses the repeat of a request whose reply was lost.
    site.stack.apply_only(project("force_destroy = true"));
    site.fake.inject(Fault::lose_reply("DELETE", "/projects/*"));
    site.stack.destroy();
    let tenant = site.fake.tenant();
    assert!(tenant.projects.is_empty() && tenant.workloads.is_empty());
}

#[test]
fn a_project_that_does_not_become_ready_is_kept_and_says_why() {
    let site = Site::with_cluster(Generation::V3_0);
    site.fake.inject(Fault::reply("GET", "/clusters/*", 403, json!("no")).always());
    site.fake
        .tenant()
        .clusters
        .values_mut()
        .for_each(|cluster| cluster["status"]["state"] = "Disconnected".into());
    let warnings =
        site.stack.apply(project("existing_namespace = \"team\"\ntimeouts = { create = \"2s\" }"));
    warnings.assert_warning("Timed out").assert_mentions("with the label runai/queue=vision");
    assert!(!site.stack.state().is_tainted(PROJECT));
}
