//! NVIDIA's own Python client reads what the provider made, and the provider imports what it made.

use gpufleet_fakes::nvcf::{FakeNvcf, KEY, ORG};
use gpufleet_suite::{Action, Witness, import_block};
use serde_json::{Value, json};

use crate::whole_stack::one_of_each;
use crate::{FUNCTION, World};

fn ngcsdk(nvcf: &FakeNvcf) -> Witness {
    let witness = Witness::new("ngcsdk")
        .env("NGC_CLI_API_URL", nvcf.url())
        .env("NGC_CLI_AUTH_URL", nvcf.url());
    witness.env("NGC_CLI_API_KEY", KEY).env("NGC_CLI_ORG", ORG)
}

fn has(list: &Value, field: &str, wanted: &str) -> bool {
    list.as_array().unwrap().iter().any(|it| it[field] == wanted)
}

#[test]
fn ngcsdk_reads_what_the_provider_made() {
    let world = World::hosted();
    world.apply_only(one_of_each("1"));
    let seen =
        ngcsdk(&world.nvcf).run(&["read", &world.text(FUNCTION, "/id"), &world.version_id()]);
    assert_eq!(seen["function"]["containerImage"], "docker.io/acme/detect:1");
    assert_eq!(seen["function"]["secrets"], json!(["token"]));
    assert_eq!(seen["deployment"]["deploymentSpecifications"][0]["maxInstances"], 2);
    assert!(has(&seen["credentials"], "registryCredentialName", "hub"));
    assert!(has(&seen["telemetries"], "name", "datadog"));
    assert!(has(
        &seen["clusters"],
        "clusterKeyId",
        &world.text("gpufleet_nvcf_cluster.c", "/key_id")
    ));
}

#[test]
fn the_provider_imports_what_ngcsdk_made_and_writes_secrets_and_keys_as_it_does() {
    let world = World::hosted();
    let made = ngcsdk(&world.nvcf).run(&["make"]);
    let types = made.as_object().unwrap().iter();
    let imports = types
        .map(|(name, id)| import_block(&format!("gpufleet_nvcf_{name}.it"), id.as_str().unwrap()));
    world.configure(
        imports.collect::<String>().replace("import {", "import {\n provider = gpufleet"),
    );
    let plan = world.replan(&["-generate-config-out=generated.tf"]);
    assert_eq!(
        plan.actions().iter().filter(|(_, action)| *action == Action::Import).count(),
        4,
        "{plan}"
    );
    let function = plan.after("gpufleet_nvcf_function.it", "");
    assert_eq!(
        (&function["health"]["uri"], &function["rate_limit"]["rate"]),
        (&json!("/health"), &json!("10-S"))
    );
    assert_eq!(
        (&function["authorized_parties"], &function["container_environment"]),
        (&json!(["nca-x"]), &json!({ "A": "b" }))
    );

    // No document describes these requests, so the client's own are the measure.
    let ours = World::hosted();
    ours.apply_only(one_of_each("1"));
    let sent = |world: &World, path| world.nvcf.requests("POST", path).remove(0).body;
    assert_eq!(sent(&ours, "/registry-credentials"), sent(&world, "/registry-credentials"));
    assert_eq!(sent(&ours, "/telemetries"), sent(&world, "/telemetries"));
    let policies = |world: &World| {
        let body = sent(world, "/CLUSTER_SERVICE_KEY");
        body["policies"]
            .to_string()
            .replace(body["policies"][0]["resources"][0]["id"].as_str().unwrap(), "ID")
    };
    assert_eq!(policies(&ours), policies(&world));
}
