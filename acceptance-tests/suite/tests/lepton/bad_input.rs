use gpufleet_fakes::lepton::{Family, Quirks, WORKSPACE};
use gpufleet_suite::{Cli, Stack};
use serde_json::json;

use crate::{ENDPOINT, endpoint, named_endpoint, start, writes};

/// The settings of an endpoint, the attribute that is at fault, and part of the message.
type Case = (&'static str, &'static str, &'static str);

fn endpoints(cases: &[Case]) -> String {
    cases
        .iter()
        .enumerate()
        .map(|(index, (settings, ..))| named_endpoint(&format!("e{index}"), settings))
        .collect()
}

#[test]
fn what_is_wrong_in_the_configuration_alone_is_refused_at_its_attribute_with_no_request() {
    let cases = [
        (r#"name = "a/b""#, "name", "cannot be a name"),
        (r#"name = "..""#, "name", "\"..\" cannot be a name"),
        (r#"resource_shape = " ""#, "resource_shape", "cannot be empty"),
        ("port = 0", "port", "from 1 to 65535"),
        ("replicas = -1", "replicas", "from 0 to"),
        (
            "replicas = 1\nautoscaling = { min = 1, max = 2, queries_per_minute = 1 }",
            "replicas",
            "cannot be used together",
        ),
        (
            "autoscaling = { min = 3, max = 2, queries_per_minute = 1 }",
            "autoscaling",
            "less than `min`",
        ),
        ("autoscaling = { min = 0, max = 2, queries_per_minute = 1 }", "autoscaling", "from 1 to"),
        ("autoscaling = { min = 1, max = 2 }", "autoscaling", "a target"),
        (
            "autoscaling = { min = 1, max = 2, queries_per_minute = 0 }",
            "autoscaling",
            "more than 0",
        ),
        (
            "autoscaling = { min = 1, max = 2, queries_per_minute = 1, gpu_utilization_percent = 5 }",
            "autoscaling",
            "cannot be used together",
        ),
        (r#"no_traffic_timeout = "59s""#, "no_traffic_timeout", "at least 1m"),
        (r#"ingress_timeout = "2h""#, "ingress_timeout", "at most 1h"),
        (r#"shared_memory = "1G""#, "shared_memory", "whole mebibytes"),
        (r#"ip_allowlist = ["10.0.0.0/33"]"#, "ip_allowlist", "neither an IP address"),
        (r#"env = { LEPTON_WORKSPACE_ID = "x" }"#, "env", "Lepton sets"),
        ("env = { A = \"x\" }\nsecret_env = { A = \"s\" }", "secret_env", "in both"),
        (r#"mounts = [{ mount_path = "data", from = "node-local" }]"#, "mounts", "must start with"),
        (
            r#"mounts = [for path in ["/a", "/a/"] : { mount_path = path, from = "node-local" }]"#,
            "mounts",
            "mounted twice",
        ),
        (r#"mounts = [{ mount_path = "/data", from = "node-nfs" }]"#, "mounts", "names no volume"),
        (r#"queue = { priority_class = "high-800" }"#, "queue", "Did you mean \"high-8000\""),
        (r#"api_tokens = ["***"]"#, "api_tokens", "the mask"),
        (r#"api_tokens = [""]"#, "api_tokens", "cannot be empty"),
        (r#"api_tokens_wo = ["abcdef"]"#, "api_tokens_wo", "needs `api_tokens_wo_version`"),
        (
            "api_tokens = [\"abcdef\"]\nallow_unauthenticated_access = true",
            "allow_unauthenticated_access",
            "has no tokens",
        ),
    ];
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    let errors = stack.validate_error(endpoints(&cases) + &endpoint("replicas = null"));
    for (_, attribute, fragment) in cases {
        errors.assert_error_at(attribute, fragment);
    }
    errors.assert_error("Set `replicas`, or `autoscaling`");
    assert!(fake.log().is_empty());
}

#[test]
fn what_the_workspace_lacks_shows_in_the_plan_and_stops_apply_before_any_write() {
    let cases = [
        (
            r#"node_groups = ["h10"]"#,
            "node_groups",
            r#"Did you mean "h100"? They can see "h100", "a10"."#,
        ),
        (
            r#"resource_shape = "gpu.a10""#,
            "resource_shape",
            r#"can see "cpu.small", "gpu.8xh100-sxm", "gpu.h100-sxm"."#,
        ),
        (
            r#"resource_shape = "gpu.4xh100-batch""#,
            "resource_shape",
            "no shape \"gpu.4xh100-batch\"",
        ),
        (r#"nodes = ["node-a1"]"#, "nodes", r#"can see "node-h1", "node-h2""#),
        (
            "node_groups = [\"h100\", \"a10\"]\nqueue = { priority_class = \"mid-4000\" }",
            "queue",
            "\"a10\" has no quotas",
        ),
        (
            "resource_shape = \"cpu.small\"\nautoscaling = { min = 1, max = 2, gpu_utilization_percent = 50 }",
            "autoscaling",
            "no GPU to scale by",
        ),
    ];
    let labels = (r#"labels = { a = "b" }"#, "labels", "has no `labels`");
    let ingress = ("ingress_enabled = false", "ingress_enabled", "has no `ingress_enabled`");
    for (family, quirks, own) in [
        (Family::Endpoints, Quirks::default(), labels),
        (Family::Deployments, Quirks::ALL, ingress),
    ] {
        let (fake, stack) = start(family, quirks);
        let cases = [&cases[..], &[own]].concat();
        let at_apply = stack.apply_error(endpoints(&cases));
        stack.set_provider(fake.provider_block(r#"checks = "error""#));
        let at_plan = stack.plan_error(endpoints(&cases));
        for (_, attribute, fragment) in cases {
            at_apply.assert_warning(fragment);
            at_apply.assert_error_at(attribute, fragment);
            at_plan.assert_error_at(attribute, fragment);
        }
        assert_eq!(writes(&fake), 0);
    }
}

#[test]
fn a_plan_warns_of_too_few_gpus_and_of_a_secret_that_nothing_creates() {
    let (_fake, stack) = start(Family::Endpoints, Quirks::default());
    let secret =
        "resource \"gpufleet_lepton_secret\" \"s\" {\nname = \"planned\"\nvalue = \"x\"\n}\n";
    let settings = "resource_shape = \"gpu.8xh100-sxm\"\nreplicas = 3\nsecret_env = { A = gpufleet_lepton_secret.s.name, B = \"absent\" }";
    let plan = stack.plan(endpoint(settings) + secret);
    plan.assert_warning("3 replicas x 8 GPUs, and their usable nodes would hold 2")
        .assert_warning("no secret \"absent\"");
    assert_eq!(plan.diagnostics().warnings().len(), 2);
}

#[test]
fn a_name_that_two_node_groups_share_is_refused_and_an_id_tells_them_apart() {
    let (fake, stack) = start(Family::Endpoints, Quirks::default());
    fake.workspace().group("a10-cd34").json["metadata"]["name"] = "h100".into();
    stack.apply_error(endpoint("")).assert_error_at("node_groups", r#""h100-ab12", "a10-cd34""#);
    stack.apply(endpoint(r#"node_groups = ["h100-ab12"]"#));

    // A shape that is withdrawn bars no other change.
    fake.workspace().group("h100-ab12").shapes.truncate(1);
    stack
        .apply_only(endpoint("node_groups = [\"h100-ab12\"]\nreplicas = 2"))
        .assert_warning("No such shape");

    // A group that has gone must not stand in the way of a destroy.
    fake.workspace().groups.clear();
    stack.destroy();
}

#[test]
fn a_taken_name_points_to_import_and_a_dev_pod_is_no_endpoint() {
    let (fake, stack) = start(Family::Deployments, Quirks::default());
    for (name, is_pod) in [("e", false), ("pod", true)] {
        fake.workspace()
            .put_endpoint(json!({ "metadata": { "name": name }, "spec": { "is_pod": is_pod } }));
    }
    let errors = stack.apply_error(endpoint("") + &named_endpoint("pod", ""));
    errors.assert_error_at("name", "id = \"e\"");
    errors.assert_error_at("name", "A dev pod has this name");
    stack.import_error(endpoint(""), ENDPOINT, "pod").assert_error("They can see \"e\".");
    stack.import_error(endpoint(""), ENDPOINT, "a/b").assert_error("Expected NAME");
    assert_eq!(writes(&fake), 0);
}

#[test]
fn wrong_settings_say_which_one_to_check() {
    let (fake, _) = start(Family::Endpoints, Quirks::default());
    let (url, hcl) = (fake.workspace_url(), r#"data "gpufleet_lepton_shapes" "all" {}"#);
    let stack = Stack::new(Cli::Tofu, "").env("LEPTON_WORKSPACE_URL", url);
    for (settings, fragment) in [
        (String::new(), "LEPTON_WORKSPACE_TOKEN"),
        (format!("workspace_id = {WORKSPACE:?}, token = \"expired\""), "Check `lepton.token`"),
        ("workspace_id = \"\", token = \"t\"".to_owned(), "cannot be empty"),
        ("workspace_id = \"other\", token = \"t\"".to_owned(), "Two different Lepton workspaces"),
    ] {
        stack.set_provider(format!("provider \"gpufleet\" {{\n lepton = {{ {settings} }}\n}}"));
        stack.plan_error(hcl).assert_error(fragment);
    }
}
