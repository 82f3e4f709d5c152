//! What is wrong in the configuration alone is refused at the attribute, with no network.

use std::collections::BTreeMap;

use gpufleet_suite::{Cli, Stack};

const CLUSTER_ID: (&str, &str) = ("cluster_id", "\"00000000-0000-4000-8000-000000000001\"");
const NAME: (&str, &str) = ("name", "\"a\"");

/// Each case sets one attribute of an otherwise valid resource, and names a part of the error.
#[track_caller]
fn assert_refuses(kind: &str, valid: &[(&str, &str)], cases: &[(&str, &str, &str)]) {
    let block = |(number, (attribute, value, _)): (usize, &(&str, &str, &str))| {
        let attributes: BTreeMap<_, _> =
            valid.iter().copied().chain([(*attribute, *value)]).collect();
        let lines: String =
            attributes.iter().map(|(name, value)| format!("  {name} = {value}\n")).collect();
        format!("resource \"gpufleet_runai_{kind}\" \"case{number}\" {{\n{lines}}}\n")
    };
    let errors = Stack::new(Cli::Tofu, "")
        .validate_error(cases.iter().enumerate().map(block).collect::<String>());
    for (attribute, value, shown) in cases {
        let is_ours = |error: &&gpufleet_suite::Diagnostic| {
            error.is_at(attribute) && error.source.contains(value)
        };
        assert!(
            errors.iter().filter(is_ours).any(|error| error.mentions(shown)),
            "expected {shown:?} at {attribute} = {value}\n{errors}"
        );
    }
    assert_eq!(errors.len(), cases.len(), "{errors}");
}

#[test]
fn of_a_cluster() {
    let cases = [
        ("name", "\" a\"", "space at one end"),
        ("version", "\"2.24; id\"", "holds ';'"),
        ("domain", "\"$(id)\"", "holds '$'"),
        ("store_install", "true", "needs `version`"),
    ];
    assert_refuses("cluster", &[NAME], &cases);
}

#[test]
fn of_a_node_pool() {
    let long = format!("\"{}io/key\"", "abcdefghi.".repeat(25)).replace("key", &"k".repeat(20));
    let cases = [
        ("name", "\"default\"", "reserves"),
        ("name", "\"runai-excluded-nodes\"", "reserves"),
        ("cluster_id", "\"prod\"", "not a UUID"),
        ("label_key", "\"a b\"", "not a valid key"),
        ("label_key", &long, "at most 263"),
        ("label_value", "\"\"", "cannot be empty"),
        ("gpu_placement", "\"binpak\"", "Did you mean \"binpack\"?"),
    ];
    assert_refuses(
        "node_pool",
        &[CLUSTER_ID, NAME, ("label_key", "\"k\""), ("label_value", "\"v\"")],
        &cases,
    );
}

#[test]
fn of_a_project_and_a_department() {
    let cases = [
        ("name", "\"123\"", "no letter"),
        ("name", "\"Vision\"", "lower-case"),
        (
            "quota",
            "{ p = { deserved = { gpu = 4 }, limit = { gpu = 2 } } }",
            "limit.gpu is 2, below the 4",
        ),
        ("quota", "{ p = { deserved = { gpu = -1 } } }", "Write \"unlimited\""),
        ("quota", "{ p = { limit = { gpus = 1 } } }", "Did you mean \"gpu\"?"),
        ("quota", "{ p = { limit = { memory = \"8GB\" } } }", "8GB"),
        ("quota", "{ p = { rank = \"Normal\" } }", "\"MediumLow\""),
        ("default_node_pools", "[\"a\", \"a\"]", "listed twice"),
        ("default_node_pools", "range(21)", "at most 20"),
        ("scheduling_rules", "{ training_time_limit = \"0s\" }", "at least 1s"),
        ("scheduling_rules", "{ training_idle_limit = \"1500ms\" }", "whole seconds"),
    ];
    assert_refuses("department", &[CLUSTER_ID, NAME], &cases);
    let own = [
        ("department_id", "\"research\"", "not its `name`"),
        ("nvcf_cluster", "\"prod\"", "needs `existing_namespace`"),
    ];
    assert_refuses("project", &[CLUSTER_ID, NAME], &[&cases[..], &own].concat());
}

#[test]
fn of_an_access_rule() {
    let valid = [
        ("subject_type", "\"all-authenticated-users\""),
        ("role", "\"Editor\""),
        ("scope_type", "\"project\""),
        ("scope_id", "1"),
    ];
    let cases = [
        ("subject_id", "\"a\"", "has no `subject_id`"),
        ("subject_type", "\"group\"", "Name the group"),
        ("scope_id", "\"vision\"", "not an id"),
        ("scope_type", "\"system\"", "not one of"),
    ];
    assert_refuses("access_rule", &valid, &cases);
}

#[test]
fn of_an_inference() {
    let port = ("serving_port", "{ container = 80, authorization_type = \"public\" }");
    let long = format!("{:?}", "a".repeat(51));
    let cases = [
        ("name", long.as_str(), "at most 50"),
        ("name", "\"1a\"", "a letter first"),
        ("gpu", "{ fraction = 1.5 }", "between 0 and 1"),
        ("gpu", "{ fraction = 0.5, memory = \"1Gi\" }", "cannot be used together"),
        ("gpu", "{ fraction = 0.5, fraction_limit = 0.2 }", "below the 0.5"),
        ("gpu", "{ count = 2, memory = \"1Gi\" }", "only by `fraction`"),
        ("gpu", "{ memory = 10 }", "Give a unit"),
        ("resources", "{ memory = \"2Gi\", memory_limit = \"1Gi\" }", "below the 2Gi"),
        ("autoscaling", "{ min_replicas = 2, max_replicas = 1 }", "below the 2"),
        ("autoscaling", "{ min_replicas = 1, max_replicas = 2 }", "set `metric`"),
        (
            "autoscaling",
            "{ min_replicas = 0, max_replicas = 2, metric = \"latency\", metric_threshold = 1 }",
            "cannot scale to zero",
        ),
        (
            "autoscaling",
            "{ min_replicas = 0, max_replicas = 1, scale_down_delay = \"2h\" }",
            "at most 1h",
        ),
        (
            "autoscaling",
            "{ min_replicas = 1, max_replicas = 1, scale_to_zero_retention = \"1m\" }",
            "never scales to zero",
        ),
        (
            "serving_port",
            "{ container = 80, authorization_type = \"public\", authorized_users = [\"a\"] }",
            "restrict nobody",
        ),
        (
            "serving_port",
            "{ container = 80, authorization_type = \"authorizedGroups\" }",
            "needs `authorized_groups`",
        ),
        ("readiness", "{ path = \"/ready?full\" }", "refuses the path"),
        ("priority_class", "\"veryhigh\"", "Did you mean \"very-high\"?"),
        ("sensitive_env", "{ A = \"2\" }", "in both `env` and `sensitive_env`"),
    ];
    assert_refuses(
        "inference",
        &[("project_id", "1"), NAME, ("image", "\"i\""), ("env", "{ A = \"1\" }"), port],
        &cases,
    );
}
