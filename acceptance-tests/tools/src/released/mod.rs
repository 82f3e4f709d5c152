//! What each release promised, kept in `schemas/released/VERSION/`: its schema, and a state of every
//! resource type, with the configuration that it came from and what it left in the outside world.

#[cfg(test)]
mod breaks;
mod cluster;
#[cfg(test)]
mod tests;
mod vendors;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gpufleet_sandbox::{Sandbox, Scheduler};
use gpufleet_suite::{Cli, Stack, repository_root};
use serde_json::{Value, json};

use crate::docs::current_schema;
use crate::vendors::Vendors;

const SCHEMA: &str = "schema.json";
const CONFIGURATION: &str = "main.tf";
const STATE: &str = "state.json";
const CLUSTER: &str = "cluster.json";
const VENDORS: &str = "vendors.json";

const EVERY_TYPE: &str =
    concat!(include_str!("every_type/kubernetes.tf"), "\n", include_str!("every_type/vendors.tf"));

fn releases_folder() -> PathBuf {
    repository_root().join("schemas/released")
}

/// Applies [`EVERY_TYPE`], and stores the outcome under this version.
pub fn freeze(replace: bool) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let folder = releases_folder().join(version);
    ensure!(
        replace || !folder.exists(),
        "{version} is frozen already. If it has been released, raise the version in Cargo.toml. \
         If not, run `make freeze ARGS=--replace`."
    );

    let (schema, world) = (current_schema()?, World::start());
    // One at a time, so that the vendors' requests can be repeated in their order.
    let stack = world.stack(Cli::Terraform).env("TF_CLI_ARGS_apply", "-parallelism=1");
    stack.apply(EVERY_TYPE);
    let state = stack.state().json;
    let missing = types_without_state(&schema, [&state]);
    ensure!(
        missing.is_empty(),
        "add {missing:?} to acceptance-tests/tools/src/released/every_type"
    );

    let requests = json!(vendors::record(&world.vendors, &state));
    let files = [
        (SCHEMA, schema),
        (STATE, state),
        (CLUSTER, json!(cluster::back_up(&world.sandbox))),
        (VENDORS, requests),
    ];
    let files = files.map(|(name, json)| (name, format!("{json:#}\n")));
    let portable = vendors::addresses_to_names(&world.vendors);
    fs::create_dir_all(&folder)?;
    for (name, text) in files.into_iter().chain([(CONFIGURATION, EVERY_TYPE.to_owned())]) {
        let path = folder.join(name);
        fs::write(&path, portable.apply(&text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("Stored {version} in schemas/released/{version}");
    Ok(())
}

fn types_without_state<'a>(
    schema: &Value,
    states: impl IntoIterator<Item = &'a Value>,
) -> BTreeSet<String> {
    let types = schema["provider_schemas"]["gpufleet"]["resource_schemas"].as_object();
    let mut missing: BTreeSet<_> = types.into_iter().flat_map(|it| it.keys().cloned()).collect();
    for resource in states.into_iter().flat_map(|state| items(&state["resources"])) {
        if resource["mode"] == "managed" && !items(&resource["instances"]).is_empty() {
            missing.retain(|name| resource["type"] != *name);
        }
    }
    missing
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// A cluster and the vendors, as they are before anything is applied.
struct World {
    sandbox: Sandbox,
    vendors: Vendors,
}

impl World {
    fn start() -> Self {
        let sandbox = Sandbox::with_leader_worker_set(&[
            Scheduler::Volcano,
            Scheduler::Kai,
            Scheduler::Kueue,
        ]);
        sandbox.add_example_fleet();
        sandbox.create_namespace("borrowed");
        Self { sandbox, vendors: Vendors::start() }
    }

    fn stack(&self, cli: Cli) -> Stack {
        let stack = Stack::new(cli, "").env("KUBE_CONFIG_PATH", self.sandbox.kubeconfig_path());
        let variables = self.vendors.environment();
        variables.into_iter().fold(stack, |stack, (name, value)| stack.env(name, value))
    }
}

/// The ids and addresses that differ from one world to the next, each with its counterpart.
#[derive(Default)]
struct Renames(BTreeMap<String, String>);

impl Renames {
    fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }
}
