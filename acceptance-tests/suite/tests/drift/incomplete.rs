use gpufleet_sandbox::{Answer, Connection};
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
        // Only the newest Terraform tells a plan that reached nothing from a refresh-only one.
        let assert_typo_is_seen = || {
            let reason = if cli == Cli::Terraform { "without -target" } else { "mistyped -target" };
            assert_incomplete(&PlanJson::of(&stack, &["-target=gpufleet_quota.typo"]), reason);
        };
        stack.configure(&hcl);
        assert_typo_is_seen();
        stack.apply_only(&hcl);
        assert_typo_is_seen();
        // Terraform 1.5 does not record that planning failed.
        let failed =
            |otherwise| if cli == Cli::Terraform157 { otherwise } else { "Planning failed" };

        let targeted = PlanJson::of(&stack, &["-target=gpufleet_quota.a"]);
        assert_incomplete(&targeted, "It leaves out gpufleet_quota.b.");
        if cli == Cli::Tofu {
            let excluding = PlanJson::of(&stack, &["-exclude=gpufleet_quota.a"]);
            assert_incomplete(&excluding, "It leaves out gpufleet_quota.a.");
        }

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

/// No released CLI defers such resources: each plans them from the state as it was.
#[test]
fn a_plan_that_could_not_refresh_for_unknown_settings_is_never_clean() {
    let connection = sandbox().connection();
    let later = Connection { host: "${module.cluster.api.host}".to_owned(), ..connection.clone() };
    let module = format!(
        r#"resource "terraform_data" "api" {{ input = {{ host = {:?} }} }}
           output "api" {{ value = terraform_data.api.output }}"#,
        connection.host
    );
    for cli in Cli::ALL {
        let stack = Stack::new(cli, later.provider_block(""));
        stack.write("cluster/main.tf", &module);
        stack.apply_only(format!(
            r#"module "cluster" {{ source = "./cluster" }}
               resource "gpufleet_quota" "q" {{ name = {:?} }}"#,
            unique("blind")
        ));
        PlanJson::of(&stack, &[]).report(&[]).assert_code(0);
        assert_incomplete(
            &PlanJson::of(&stack, &["-replace=module.cluster.terraform_data.api"]),
            "It could not refresh gpufleet_quota.q: the provider's settings depend on \
             module.cluster.terraform_data.api.output,",
        );
    }
}
