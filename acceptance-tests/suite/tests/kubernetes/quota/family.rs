//! A parent and its children in one apply.

use gpufleet_sandbox::Sandbox;
use gpufleet_suite::unique;

use super::{GPU, labelled, path};
use crate::stack;

/// A parent with this limit, and two children whose limits and guarantees are these.
pub fn family(name: &str, limit: u8, shares: [u8; 2]) -> String {
    let child = |label: &str, gpus: u8| {
        let amounts = format!("limit = {{ gpu = {gpus} }}\nguaranteed = {{ gpu = {gpus} }}");
        labelled(
            label,
            &format!("{name}-{label}"),
            &format!("parent = gpufleet_quota.org.name\n{amounts}"),
        )
    };
    labelled("org", name, &format!("kind = \"parent\"\nlimit = {{ gpu = {limit} }}"))
        + &child("a", shares[0])
        + &child("b", shares[1])
}

#[test]
fn volcano_raises_and_rebalances_in_one_apply_and_says_how_to_lower() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("volcano"), unique("org"));
    stack.apply_only(family(&name, 4, [2, 2]));
    stack.apply_only(family(&name, 8, [6, 2]));
    stack.apply(family(&name, 8, [2, 6]));

    let lowered = family(&name, 4, [2, 2]);
    let plan = stack.plan(&lowered);
    plan.assert_warning("takes two applies");
    plan.apply_error().assert_error("takes two applies");
    assert_eq!(stack.get("gpufleet_quota.org", "/limit/gpu"), "8");

    stack.apply_only(family(&name, 8, [2, 2]));
    stack.apply(&lowered);
    assert_eq!(sandbox.get(&path("volcano", &name))["spec"]["capability"][GPU], "4");
    stack.destroy();
    assert!(!sandbox.exists(&path("volcano", &name)));
}

#[test]
fn kai_lowers_and_rebalances_in_one_apply_with_no_warning() {
    let (stack, name) = (stack("kai"), unique("org"));
    stack.apply_only(family(&name, 8, [7, 1])).assert_no_warnings();
    stack.apply(family(&name, 4, [1, 3])).assert_no_warnings();
    stack.destroy();
}
