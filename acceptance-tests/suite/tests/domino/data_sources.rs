use gpufleet_fakes::domino::{ALICE, Behaviour, GPU_ENVIRONMENT};
use serde_json::json;

use crate::start;

#[test]
fn tiers_are_listed_past_the_first_page_with_or_without_a_total() {
    for behaviour in Behaviour::BOTH {
        let (domino, stack) = start(behaviour);
        for number in 0..60 {
            domino.deployment().add_tier(
                &format!("t{number}"),
                json!({ "isModelApiTier": true, "isArchived": number == 59 }),
            );
        }
        domino.deployment().tier("t0")["nodePool"] = "other".into();
        stack.apply_only(
            r#"data "gpufleet_domino_hardware_tiers" "t" {
                 for_model_apis = true
                 node_pool      = "default"
               }"#,
        );
        let found = stack.get("data.gpufleet_domino_hardware_tiers.t", "");
        assert_eq!(found["tiers"].as_object().unwrap().len(), 58 + 1, "t1 to t58, and model-small");
        assert_eq!(found["tiers"]["t58"]["memory_limit"], "4Gi");
        assert_eq!(found["archived_ids"], json!(["t59"]));
    }
}

#[test]
fn an_environment_is_found_or_the_error_lists_those_that_exist() {
    let (domino, stack) = start(Behaviour::PLAIN);
    let (hers, archived) = ("65e0000000000000000000a1", "65e0000000000000000000a2");
    domino.deployment().add_environment(hers, "PyTorch on CUDA", ALICE);
    domino.deployment().add_environment(archived, "PyTorch on CUDA", ALICE);
    domino.deployment().environments[3]["archived"] = true.into();
    let environment = |label: &str, query: &str| {
        format!("data \"gpufleet_domino_environment\" {label:?} {{\n{query}\n}}\n")
    };

    stack.apply_only(
        environment("hers", "name = \"PyTorch on CUDA\"\nowner = \"alice\"")
            + &environment("by_id", &format!("id = {GPU_ENVIRONMENT:?}")),
    );
    assert_eq!(stack.get("data.gpufleet_domino_environment.hers", "/id"), hers);
    assert_eq!(stack.get("data.gpufleet_domino_environment.by_id", "/name"), "PyTorch on CUDA");

    let errors = stack.plan_error(
        environment("slip", r#"name = "Domino Standard Enviroment""#)
            + &environment("two", r#"name = "PyTorch on CUDA""#)
            + &environment("his", "name = \"PyTorch on CUDA\"\nowner = \"bob\"")
            + &environment("archived", &format!("id = {archived:?}")),
    );
    errors
        .assert_error_at("name", "Did you mean \"Domino Standard Environment\"?")
        .assert_mentions("PyTorch on CUDA");
    errors.assert_error_at("name", "Choose one with `owner`").assert_mentions(hers);
    errors.assert_error_at("owner", "of alice");
    errors.assert_error_at("id", GPU_ENVIRONMENT);
}
