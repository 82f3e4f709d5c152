use gpufleet_suite::{Cli, Stack};

use crate::{IMAGE, World};

/// The attributes of one resource, the attribute that is wrong, and a fragment of the error.
type Case<'a> = (String, &'a str, &'a str);

/// Validates all the cases in one run, each as a resource of its own.
fn assert_refused(type_name: &str, cases: &[Case<'_>]) {
    let resource = |(index, case): (usize, &Case<'_>)| {
        format!("resource \"{type_name}\" \"r{index}\" {{\n{}\n}}\n", case.0)
    };
    let errors = Stack::new(Cli::Tofu, "")
        .validate_error(cases.iter().enumerate().map(resource).collect::<String>());
    for (_, attribute, fragment) in cases {
        errors.assert_error_at(attribute, fragment);
    }
    assert_eq!(errors.errors().len(), cases.len(), "{errors}");
}

#[test]
fn a_bad_function_is_refused_at_the_attribute() {
    let bare = |rest: &str| format!("name = \"f\"\ninference_url = \"/\"\n{rest}");
    let with = |rest: &str| bare(&format!("container_image = \"{IMAGE}\"\n{rest}"));
    let chart = |rest: &str| {
        bare(&format!("helm_chart = \"oci://a.io/b\"\nhelm_chart_service_name = \"s\"\n{rest}"))
    };
    let specified = |rest: &str| {
        format!(
            "deployment = {{ specifications = [{{ gpu = \"G\", instance_type = \"T\", max_instances = 2, {rest} }}] }}"
        )
    };
    let scaling =
        |rule: &str| with(&specified(&format!("min_instances = 0, autoscaling = {{ {rule} }}")));
    assert_refused(
        "gpufleet_nvcf_function",
        &[
            (with("").replace("\"f\"", "\"my function\""), "name", "letters, digits"),
            (with(r#"tags = ["v1.2"]"#), "tags", "\"v1.2\" is not valid"),
            (with(r#"tags = [for n in range(65) : "t${n}"]"#), "tags", "65 entries"),
            (with(r#"function_type = "llm""#), "function_type", "Did you mean \"LLM\""),
            (with(r#"function_type = "LLM""#), "function_type", "needs `models`"),
            (with("llm_priority = { default = 1 }"), "llm_priority", "function_type"),
            (with(r#"models = { a = { version = "1" } }"#), "models", "`version` and `uri`"),
            (
                with(r#"resources = { a = { version = "1", uri = "acme/labels" } }"#),
                "resources",
                "whole address",
            ),
            (with(r#"rate_limit = { rate = "1-S,2-S" }"#), "rate_limit", "at most once"),
            (
                with(r#"rate_limit = { per_user = "1-S", exempted_nca_ids = ["a"] }"#),
                "rate_limit",
                "needs `rate`",
            ),
            (with(r#"secrets = { "a b" = { value = "x" } }"#), "secrets", "up to 48"),
            (with(r#"secrets = { a = { value_wo = "x" } }"#), "secrets", "value_wo_version"),
            (with(r#"authorized_parties = ["*"]"#), "authorized_parties", "everyone"),
            (with("telemetries = {}"), "telemetries", "`logs`, `metrics` or `traces`"),
            (with(&specified("min_instances = 3")), "deployment", "more than `max_instances`"),
            (
                with(&specified("min_instances = 0, configuration = \"{}\"")),
                "deployment",
                "`helm_chart`",
            ),
            (
                with(&specified("min_instances = 0, backend = \"a\", clusters = [\"b\"]")),
                "deployment",
                "together",
            ),
            (
                scaling("scale_down = { threshold = 1, factor = 2 }"),
                "deployment",
                "between 0 and 1",
            ),
            (
                scaling("scale_up = { threshold = 1, factor = 4 / 3 }"),
                "deployment",
                "Give 1.3333334",
            ),
            (
                scaling(
                    r#"scale_up = { threshold = 1, factor = 2, stickiness = { size = "5m", threshold = "5m" } }"#,
                ),
                "deployment",
                "shorter",
            ),
            (
                chart(&specified("min_instances = 0, configuration = \"[]\"")),
                "deployment",
                "an object",
            ),
            (
                chart(r#"container_environment = { A = "b" }"#),
                "container_environment",
                "no container of its own",
            ),
            (chart(r#"container_args = "x""#), "container_args", "together"),
        ],
    );
}

#[test]
fn a_bad_cluster_or_credential_is_refused_at_the_attribute() {
    let cluster = |rest: &str| {
        format!("name = \"lab\"\ncloud_provider = \"OCI\"\nregion = \"us-west-1\"\n{rest}")
    };
    assert_refused(
        "gpufleet_nvcf_cluster",
        &[
            (cluster("").replace("lab", "lab.1"), "name", "lower-case"),
            (cluster("").replace("OCI", "BAIDU"), "cloud_provider", "ON-PREM"),
            (cluster(&format!("description = \"{}\"", "x".repeat(33))), "description", "allows 32"),
            (cluster(r#"authorized_nca_ids = ["*"]"#), "authorized_nca_ids", "oauth_client_id"),
            (
                cluster(r#"capabilities = ["DynamicGPUDiscovery"]"#),
                "capabilities",
                "`gpus` is left out",
            ),
            (cluster(r#"jwks = jsonencode({ keys = [{ d = "x" }] })"#), "jwks", "private key"),
            (
                cluster(
                    r#"gpus = { A = { capacity = 1, instance_types = { a = { value = "a", gpu_count = 1 } } } }"#,
                ),
                "gpus",
                "exactly one",
            ),
        ],
    );
    let credential = |host: &str, rest: &str| {
        format!("name = \"r\"\nhostname = \"{host}\"\nartifact_types = [\"CONTAINER\"]\n{rest}")
    };
    assert_refused(
        "gpufleet_nvcf_registry_credential",
        &[
            (credential("https://nvcr.io", ""), "hostname", "no scheme"),
            (credential("nvcr.io", r#"password = "a:b""#), "password", "contains `:`"),
            (credential("nvcr.io", r#"username = "me""#), "username", "$oauthtoken"),
            (credential("docker.io", r#"password = "p""#), "hostname", "needs a `username`"),
        ],
    );
}

#[test]
fn what_a_create_would_lack_is_found_at_plan() {
    let world = World::hosted();
    let telemetry = |name: &str, rest: &str| {
        format!(
            r#"resource "gpufleet_nvcf_telemetry" "{name}" {{
                 name               = "{name}"
                 endpoint           = "prometheus.example.com"
                 protocol           = "HTTP"
                 telemetry_provider = "PROMETHEUS"
                 types              = ["LOGS"]
                 {rest}
               }}
            "#
        )
    };
    let found = world.plan_error(telemetry("a", "") + &telemetry("b", r#"secret = "plain-key""#));
    found.assert_error("Set `secret_wo`");
    found.assert_warning("allows only METRICS").assert_at("types");
    found.assert_warning("clientKey, clientCert").assert_at("secret");
    world
        .import_error(crate::function(IMAGE, ""), crate::FUNCTION, "../x")
        .assert_error("Expected FUNCTION_ID/VERSION_ID");
}
