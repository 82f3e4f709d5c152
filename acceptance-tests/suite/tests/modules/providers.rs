//! The other providers that the examples use.

use std::path::PathBuf;

use gpufleet_suite::{Stack, other_provider, provider_executable};
use serde_json::json;

/// The source and version by which a configuration asks for one, and its executable.
pub type Provider = (&'static str, &'static str, PathBuf);

pub fn others() -> [Provider; 3] {
    let packaged =
        |group, source, version| (source, version, other_provider(group, source, version));
    // conda-forge still has it under its former owner.
    let (_, version, oci) = packaged("oci-provider", "hashicorp/oci", "8.3.0");
    [
        ("oracle/oci", version, oci),
        packaged("helm-provider", "hashicorp/helm", "3.1.2"),
        packaged("peer", "hashicorp/kubernetes", "3.1.0"),
    ]
}

/// Shows them all to the CLI as development overrides. After an `init`, each run would first hash 500 MB of them.
pub fn with_all(stack: Stack) -> Stack {
    let ours = ("gpufleet/gpufleet", "", provider_executable().to_owned());
    let overrides = others().into_iter().chain([ours]).map(|(source, _, executable)| {
        let name = source.rsplit('/').next().unwrap();
        let folder = stack.home().join("overrides").join(name);
        std::fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(executable, folder.join(format!("terraform-provider-{name}")))
            .unwrap();
        format!("{} = {}\n", json!(source), json!(folder))
    });
    let overrides = Vec::from_iter(overrides).concat();
    let file = stack.home().join("overrides.tfrc");
    std::fs::write(
        &file,
        format!("provider_installation {{\ndev_overrides {{\n{overrides}}}\n}}\n"),
    )
    .unwrap();
    stack.env("TF_CLI_CONFIG_FILE", file)
}
