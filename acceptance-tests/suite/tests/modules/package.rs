//! The zip of `make stack`, and what Resource Manager reads in it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use gpufleet_sandbox::tool;
use gpufleet_suite::{Cli, Stack, example, provider_executable, repository_root};
use serde_json::{Value, json};

use crate::providers;

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A stack that has what the zip holds and nothing else, on Resource Manager's version of Terraform.
pub fn unzipped(bundle: &[&Path]) -> Stack {
    let stack = Stack::new(Cli::Terraform157, "");
    let zip = stack.home().join("stack.zip");
    fs::remove_dir_all(stack.dir()).unwrap();
    succeed(Command::new(repository_root().join("scripts/stack")).arg(&zip).args(bundle));
    succeed(Command::new(tool("unzip", "unzip").unwrap()).arg(zip).arg("-d").arg(stack.dir()));
    stack
}

#[test]
fn the_zip_is_valid_by_itself_and_can_bring_the_provider() {
    // A script that starts the provider is far quicker to zip than the provider.
    let (folder, version) = (tempfile::tempdir().unwrap(), env!("CARGO_PKG_VERSION"));
    let launcher = folder.path().join(format!("terraform-provider-gpufleet_v{version}"));
    fs::write(&launcher, format!("#!/bin/sh\nexec {}\n", json!(provider_executable()))).unwrap();
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755)).unwrap();
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let build =
        folder.path().join(format!("terraform-provider-gpufleet_{version}_linux_{arch}.zip"));
    succeed(Command::new(tool("zip", "zip").unwrap()).arg("-j").arg(&build).arg(launcher));

    let stack = unzipped(&[&build]);
    let mirror =
        fs::read_dir(stack.dir().join("terraform.d/plugins")).unwrap().next().unwrap().unwrap();
    for (source, version, executable) in providers::others() {
        let folder = stack.home().join(".terraform.d/plugins").join(mirror.file_name());
        let folder = folder.join(format!("{source}/{version}/linux_{arch}"));
        fs::create_dir_all(&folder).unwrap();
        symlink(&executable, folder.join(executable.file_name().unwrap())).unwrap();
    }
    // No method of installation is set, so Terraform's own search must find it. The registry is switched off.
    let settings = stack.home().join("offline.tfrc");
    fs::write(
        &settings,
        format!("host \"{}\" {{\nservices = {{}}\n}}\n", mirror.file_name().display()),
    )
    .unwrap();
    let stack = stack.env("TF_CLI_CONFIG_FILE", settings);

    stack.run(&["init", "-no-color"]).assert_success();
    stack.run(&["validate", "-json"]).assert_success().diagnostics().assert_no_warnings();
    assert_eq!(
        crate::read(&stack.dir().join("schema.yaml")),
        example("stacks/oke-llm/schema.yaml")
    );
}

/// The name and the body of each top-level block of one kind, in formatted text.
fn blocks<'a>(text: &'a str, kind: &str) -> Vec<(&'a str, &'a str)> {
    let opening = format!("{kind} \"");
    let found =
        text.split("\n}\n").filter_map(|block| block.split_once(&opening)?.1.split_once('"'));
    found.collect()
}

fn argument<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    let mut assignments = body.lines().filter_map(|line| line.split_once(" = "));
    assignments.find(|(key, _)| key.trim() == name).map(|(_, value)| value)
}

#[test]
fn the_form_agrees_with_the_configuration() {
    let schema: Value = serde_saphyr::from_str(&example("stacks/oke-llm/schema.yaml")).unwrap();
    let [variables, outputs] =
        ["variables", "outputs"].map(|it| example(&format!("stacks/oke-llm/{it}.tf")));
    for (kind, text) in [("variable", &variables), ("output", &outputs)] {
        let declared = BTreeSet::from_iter(blocks(text, kind).into_iter().map(|(name, _)| name));
        let described = schema[format!("{kind}s")].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(BTreeSet::from_iter(described), declared);
        let groups = schema[format!("{kind}Groups")].as_array().unwrap();
        let grouped = groups.iter().flat_map(|group| group[format!("{kind}s")].as_array().unwrap());
        assert_eq!(BTreeSet::from_iter(grouped.map(|name| name.as_str().unwrap())), declared);
    }

    for (name, body) in blocks(&variables, "variable") {
        let field = &schema["variables"][name];
        let control = field["type"].as_str().unwrap();
        let expected = match control {
            "boolean" => "bool",
            "integer" => "number",
            "array" => "list(string)",
            _ => "string",
        };
        assert_eq!(argument(body, "type"), Some(expected), "{name}");
        match argument(body, "default") {
            None => assert_eq!(field["required"], true, "{name}"),
            Some("\"\"" | "[]") => assert_eq!(field["default"], Value::Null, "{name}"),
            Some(default) => assert_eq!(field["default"].to_string(), default, "{name}"),
        }
        let is_secret = argument(body, "sensitive").is_some();
        assert!(
            !is_secret || ["password", "file"].contains(&control),
            "the form would show {name}"
        );
    }
}
