use gpufleet_sandbox::Answer;
use gpufleet_suite::{Cli, Stack, unique};

use crate::report::PlanJson;
use crate::sandbox;

#[track_caller]
fn assert_incomplete(plan: &PlanJson, reason: &str) {
    plan.report(&["--fail-on", "drift"])
        .assert_code(1)
        .assert_says("✗ Incomplete plan")
        .assert_says(reason);
    plan.report(&["--format", "junit"]).assert_code(1).assert_says("<error message=");
    assert_eq!(plan.json()["clean"], false);
}

#[test]
fn a_plan_that_failed_or_left_something_out_is_never_clean() {
    for cli in Cli::ALL {
        let proxy = sandbox().proxy();
        let stack = Stack::new(cli, proxy.provider_block(""));
        let quota = |label: &str| {
            format!("resource \"gpufleet_quota\" {label:?} {{ name = {:?} }}\n", unique(label))
        };
        let hcl = quota("a") + &quota("b");
        stack.apply_only(&hcl);
        // Terraform 1.5 does not record that planning failed.
        let failed =
            |otherwise| if cli == Cli::Terraform157 { otherwise } else { "Planning failed" };

        let targeted = PlanJson::of(&stack, &["-target=gpufleet_quota.a"]);
        assert_incomplete(&targeted, "It leaves out gpufleet_quota.b.");

        let unreadable = "file(\"missing-${gpufleet_quota.a.id}\")";
        stack.configure(format!("{hcl}output \"o\" {{ value = {unreadable} }}"));
        assert_incomplete(&PlanJson::of_failure(&stack), failed("It leaves out output.o."));

        stack.configure(format!(
            "{hcl}resource \"terraform_data\" \"new\" {{ input = {unreadable} }}"
        ));
        assert_incomplete(
            &PlanJson::of_failure(&stack),
            failed("It leaves out terraform_data.new."),
        );

        stack.configure(&hcl);
        proxy.intercept(|_| Answer::failure(403, "Forbidden", "not today"));
        assert_incomplete(&PlanJson::of_failure(&stack), failed("pass --refresh-only"));
    }
}
