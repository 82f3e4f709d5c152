use gpufleet_fakes::domino::{Behaviour, PROJECT};
use gpufleet_sandbox::{Node, Sandbox};
use gpufleet_suite::{Action, Cli, Stack};

use crate::{Domino, id};

const MODEL: &str = "gpufleet_domino_model_api.detect";

#[test]
fn a_node_group_becomes_the_pool_of_a_tier_on_which_a_model_api_scales() {
    // A tier in use cannot be archived here, so destroy has to go in the right order.
    let domino = Domino::start(Behaviour { guards_archiving: true, ..Behaviour::PLAIN });
    let sandbox = Sandbox::start(&[]);
    sandbox.add_node(Node::h100("h100-1"));
    let stack = domino.connect(Stack::from_example(Cli::Tofu, "stacks/domino"));
    let stack =
        stack.env("KUBE_CONFIG_PATH", sandbox.kubeconfig_path()).env("TF_VAR_project_id", PROJECT);
    let pool = || {
        sandbox.get("/api/v1/nodes/h100-1")["metadata"]["labels"]["dominodatalab.com/node-pool"]
            .clone()
    };

    stack.apply("");
    assert_eq!(pool(), "inference");
    assert_eq!(domino.deployment().tier("inference-1-gpu")["nodePool"], pool());

    let stack = stack.env("TF_VAR_replicas", "6");
    stack.plan("").assert_action(MODEL, Action::Update).apply();
    let size = domino.deployment().model(&id(&stack, MODEL)).serving().unwrap().size.clone();
    assert_eq!(size, (6, "inference-1-gpu".to_owned()));

    stack.destroy();
    assert!(pool().is_null() && domino.deployment().models.is_empty());
}
