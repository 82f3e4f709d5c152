//! These use the CLIs' built-in `terraform_data`, so that they test the harness and not the provider.

use gpufleet_suite::{Action, Cli, Running, Stack};

const DATA: &str = "terraform_data.a";

fn stack(cli: Cli) -> Stack {
    let stack = Stack::new(cli, "");
    stack.write("versions.tf", "");
    stack
}

fn data(input: &str) -> String {
    format!("resource \"terraform_data\" \"a\" {{\n  input = {input}\n}}\n")
}

#[test]
fn plans_state_and_errors_read_alike_from_every_cli() {
    for cli in Cli::ALL {
        let stack = stack(cli);
        stack
            .apply(data("1") + r#"output "n" { value = terraform_data.a.output }"#)
            .assert_no_warnings();
        assert_eq!(stack.output("n"), 1);

        let plan = stack.plan(data("2"));
        plan.assert_action(DATA, Action::Update).assert_changed(DATA, &["input"]);
        assert_eq!((plan.before(DATA, "/input"), plan.after(DATA, "/input")), (1.into(), 2.into()));
        assert_eq!(plan.unknown(DATA), ["output"]);
        plan.apply();
        assert_eq!(stack.get(DATA, "/input/value"), 2);

        stack.assert_imports(r#"resource "terraform_data" "a" {}"#, &[(DATA, "any")]);
        let errors = stack.validate_error(data("var.missing"));
        assert!(!errors.assert_error_at("input", "undeclared input variable").is_at("put"));
        stack.configure("");
        stack.destroy();
    }
}

#[test]
#[should_panic(expected = "the plan after an apply is not empty")]
fn an_apply_that_does_not_converge_fails_the_test() {
    stack(Cli::Tofu).apply(data("timestamp()"));
}

#[test]
fn local_modules_need_no_init() {
    let stack = stack(Cli::Tofu);
    stack.write("child/main.tf", data("1"));
    stack.apply("module \"m\" {\n  source = \"./child\"\n  for_each = { x = 1 }\n}");
    assert_eq!(stack.state().addresses(), [r#"module.m["x"].terraform_data.a"#]);
}

#[test]
fn init_succeeds_without_a_registry() {
    for cli in Cli::ALL {
        Stack::new(cli, "").init(&[]);
    }
}

fn endless_apply(stack: &Stack) -> Running {
    let mut apply = stack.spawn_apply(
        r#"resource "terraform_data" "a" {
             provisioner "local-exec" { command = "echo $((6 * 7)) started; while echo .; do sleep 1; done" }
           }"#,
    );
    apply.wait_for_output("42 started");
    apply
}

#[test]
fn an_interrupted_apply_leaves_its_resource_tainted() {
    let stack = stack(Cli::Tofu);
    endless_apply(&stack).interrupt().assert_failure();
    assert!(stack.state().is_tainted(DATA));
}

#[test]
fn a_killed_apply_has_no_exit_code_and_leaves_its_logs() {
    let stack = stack(Cli::Tofu).capture_logs();
    assert_eq!(endless_apply(&stack).kill().code, None);
    assert!(stack.logs().contains("[TRACE]"));
}
