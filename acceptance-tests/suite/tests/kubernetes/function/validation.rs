use gpufleet_suite::{Cli, Stack};

use super::Subject;

/// A configuration, the attribute at fault, and words of the error.
const CASES: [(&str, &str, &str); 21] = [
    (
        "replicas = 2\nautoscaling = { max = 4, target_cpu_percent = 50 }",
        "replicas",
        "cannot be used together",
    ),
    ("replicas = 1.5", "replicas", "whole number"),
    (
        "autoscaling = { min = 5, max = 4, target_cpu_percent = 50 }",
        "autoscaling",
        "below the minimum",
    ),
    ("autoscaling = { max = 4 }", "autoscaling", "needs a target"),
    ("autoscaling = { max = 4, target_cpu_percent = 50 }", "autoscaling", "resources.cpu"),
    ("resources = { memory = \"10GB\" }", "resources", "10G"),
    ("resources = { memory = 512 }", "resources", "Give a unit"),
    ("shared_memory = \"512m\"", "shared_memory", "Give a unit"),
    ("volumes = { a = { mount_path = \"/a\", empty_dir_size = 10 } }", "volumes", "Give a unit"),
    ("resources = { cpu = 2, cpu_limit = 1 }", "resources", "below the request"),
    ("gpu = { fraction = 0 }", "gpu", "gpu.fraction"),
    ("gpu = { fraction = 1.5 }", "gpu", "gpu.fraction"),
    (
        "gpu = { resource = \"baidu.com/t4_16g_cgpu\", compute_percent = 50, process_name = \"a\" }",
        "gpu",
        "memory",
    ),
    ("gpu = { resource = \"baidu.com/t4_16g_cgpu\", memory = \"1500Mi\" }", "gpu", "GiB"),
    ("gpu = { resource = \"baidu.com/t4_16g_cgpu\", memory = \"20Gi\" }", "gpu", "16Gi"),
    ("health = { path = \"/up\" }", "health", "no port"),
    ("rollout = { max_surge = 0, max_unavailable = \"0%\" }", "rollout", "both 0"),
    ("volumes = { a = { mount_path = \"/a\" } }", "volumes", "exactly one"),
    (
        "env = { A = 1 }\nsecret_env = { A = { secret = \"s\", key = \"k\" } }",
        "secret_env",
        "in `env` too",
    ),
    ("port = 80\nsmoke_test = { path = \"/%2e%2e/../secrets\" }", "smoke_test", "\"..\""),
    ("pod_annotations = { gpu-fraction = 0.5 }", "pod_annotations", "`gpu`"),
];

#[test]
fn bad_input_is_an_error_at_its_attribute_with_no_cluster_even_beside_unknown_values() {
    let stack = Stack::new(Cli::Tofu, "provider \"gpufleet\" {}\nvariable \"later\" {}");
    let block = |(index, (attributes, ..)): (usize, &(&str, &str, &str))| {
        Subject::new()
            .with(&format!("image = var.later\n{attributes}"))
            .replace("\"f\"", &format!("\"f{index}\""))
    };
    let errors = stack.validate_error(CASES.iter().enumerate().map(block).collect::<String>());
    for (index, (attributes, attribute, words)) in CASES.iter().enumerate() {
        let address = format!("gpufleet_function.f{index}");
        let found = errors.iter().any(|error| {
            error.address == address && error.is_at(attribute) && error.mentions(words)
        });
        assert!(
            found,
            "{attributes}: {:#?}",
            errors.iter().filter(|error| error.address == address).collect::<Vec<_>>()
        );
    }
}
