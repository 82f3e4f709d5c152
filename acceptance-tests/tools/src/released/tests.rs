use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gpufleet_suite::{Action, provider_executable};
use serde::de::DeserializeOwned;

use super::cluster::Backup;
use super::*;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(releases_folder()).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "no release is stored: run `make freeze`");
    folders
}

fn text(release: &Path, file: &str) -> String {
    fs::read_to_string(release.join(file)).unwrap()
}

fn parsed<T: DeserializeOwned>(release: &Path, file: &str) -> T {
    serde_json::from_str(&text(release, file)).unwrap()
}

#[test]
fn the_schema_keeps_all_that_each_release_had() {
    let current = current_schema().unwrap();
    for release in releases() {
        let breaks = breaks::between(&parsed(&release, SCHEMA), &current);
        assert!(breaks.is_empty(), "these break {release:?} (see docs/releasing.md): {breaks:#?}");
    }
}

#[test]
fn every_resource_type_has_a_stored_state() {
    let schema = current_schema().unwrap();
    let states: Vec<Value> = releases().iter().map(|release| parsed(release, STATE)).collect();
    let missing = types_without_state(&schema, &states);
    assert!(missing.is_empty(), "add {missing:?} to every_type/, and run `make freeze`");
    assert!(types_without_state(&schema, []).contains("gpufleet_quota"));
}

#[test]
fn the_state_of_each_release_plans_empty_against_what_that_release_wrote() {
    for release in releases() {
        let (world, backup) = (World::start(), parsed::<Backup>(&release, CLUSTER));
        let mut renames = vendors::replay(&parsed(&release, VENDORS), &world.vendors).unwrap();
        backup.restore(&world.sandbox, &mut renames);

        let configuration = text(&release, CONFIGURATION);
        let stacks = Cli::CURRENT.map(|cli| world.stack(cli));
        for stack in &stacks {
            stack.write("terraform.tfstate", renamed_state(parsed(&release, STATE), &renames));
            stack.plan(&configuration).assert_empty();
        }
        let is_in_cluster =
            |address: &String| stacks[0].get(address, "").get("cluster_uid").is_some();
        let in_cluster: Vec<_> =
            stacks[0].state().addresses().into_iter().filter(is_in_cluster).collect();
        assert_eq!(drifted_by_state(&world, &stacks[0]), BTreeSet::new());
        assert_records_are_read(&world.sandbox, &backup, &stacks[0], &in_cluster);
        assert_eq!(drifted_by_state(&world, &stacks[0]), BTreeSet::from_iter(in_cluster));
    }
}

/// The addresses that `drift --state` finds drifted. It must have read every resource.
fn drifted_by_state(world: &World, stack: &Stack) -> BTreeSet<String> {
    let mut drift = Command::new(provider_executable());
    drift
        .args(["drift", "--state", "terraform.tfstate", "--format", "json"])
        .current_dir(stack.dir());
    drift.env_clear().envs(world.vendors.environment());
    let output = drift.env("KUBE_CONFIG_PATH", world.sandbox.kubeconfig_path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["unchecked"], json!([]));
    let drifted = items(&report["findings"]).iter().filter(|it| it["category"] == "drift");
    drifted.map(|finding| finding["address"].as_str().unwrap().to_owned()).collect()
}

fn renamed_state(mut state: Value, renames: &Renames) -> String {
    let resources = state["resources"].as_array_mut().unwrap().iter_mut();
    let instances = resources.flat_map(|resource| resource["instances"].as_array_mut().unwrap());
    for private in instances.filter_map(|instance| instance.get_mut("private")) {
        let record = STANDARD.decode(private.as_str().unwrap()).unwrap();
        *private = STANDARD.encode(renames.apply(str::from_utf8(&record).unwrap())).into();
    }
    renames.apply(&state.to_string())
}

/// A provider that ignored the stored records could plan empty too. Only its record tells a
/// resource that a field with no attribute has changed.
fn assert_records_are_read(
    sandbox: &Sandbox,
    backup: &Backup,
    stack: &Stack,
    addresses: &[String],
) {
    for saved in &backup.objects {
        if saved.object["metadata"]["labels"][MANAGED_BY] == "gpufleet" {
            sandbox.patch(&saved.path(), json!({ "metadata": { "labels": { MANAGED_BY: "x" } } }));
        }
    }
    let plan = stack.replan(&[]);
    assert!(!addresses.is_empty());
    for address in addresses {
        plan.assert_action(address, Action::Update);
    }
}
