//! `drift --state`: what it cannot know, and what it refuses.

use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_sandbox::{Answer, Connection, Sandbox, Scheduler};
use gpufleet_suite::{Cli, Stack, unique};
use serde_json::{Value, json};

use crate::report::{Outcome, PlanJson, command, comparable, from_state, piped, run};
use crate::{sandbox, set_gpu_limit, stack};

const JSON: [&str; 4] = ["--format", "json", "--fail-on", "drift,health"];

fn quota(label: &str, name: &str, rest: &str) -> String {
    format!(
        "resource \"gpufleet_quota\" {label:?} {{\nname = {name:?}\nlimit = {{ gpu = 1 }}\n{rest}\n}}\n"
    )
}

fn through(connection: &Connection, stack: &Stack, options: &[&str]) -> Outcome {
    let kubeconfig = stack.write("kubeconfig", connection.kubeconfig());
    let mut drift = command(options);
    run(drift
        .args(["--state", "terraform.tfstate"])
        .env("KUBE_CONFIG_PATH", kubeconfig)
        .current_dir(stack.dir()))
}

#[track_caller]
fn assert_refused(outcome: &Outcome, reason: &str) {
    assert_eq!(outcome.assert_code(1).assert_says(reason).stdout, "", "an error has no report");
}

#[test]
fn it_only_reads_and_says_what_it_cannot_know_in_every_format() {
    let (stack, proxy, name) = (stack(Cli::Terraform), sandbox().proxy(), unique("pulled"));
    stack.apply_only(quota("q", &name, "") + "resource \"terraform_data\" \"d\" {}");
    let stored = stack.state();
    let report = |options: &[&str]| through(proxy.connection(), &stack, options);
    report(&[]).assert_code(0).assert_says(
        "✓ No drift, nothing unhealthy; 1 resource not checked\n  1 resource in a state\n",
    );

    set_gpu_limit(&name, "2");
    let drifted =
        ["~ gpufleet_quota.q", r#"limit.gpu is "2", declared "1", changed by kubectl-patch"#];
    report(&[]).assert_code(2).assert_section("Drift", &drifted);
    report(&["--fail-on", "health"]).assert_code(0);
    assert_refused(&report(&["--fail-on", "unapplied"]), "a state does not show what is unapplied");
    for format in ["text", "markdown", "junit"] {
        report(&["--format", format])
            .assert_code(2)
            .assert_says("terraform_data.d (only builtin/terraform can read them)")
            .assert_says("The configuration: changes to it, check blocks, ignore_changes");
    }
    assert!(!report(&["--format", "junit"]).stdout.contains("Unapplied"), "it has not passed that");
    let json = report(&JSON).json();
    assert_eq!(
        [&json["mode"], &json["unchecked"][0]["addresses"]],
        [&json!("state"), &json!(["terraform_data.d"])]
    );

    let pulled = stack.run(&["state", "pull"]).assert_success().stdout;
    let utf16: Vec<_> =
        format!("\u{feff}{pulled}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let kubeconfig = sandbox().kubeconfig_path();
    for input in [pulled.into_bytes(), utf16] {
        assert_eq!(
            piped(command(&["--state", "-", "--kubeconfig"]).arg(&kubeconfig), input),
            report(&[])
        );
    }
    let requests = proxy.take_requests();
    assert!(!requests.is_empty() && requests.iter().all(|it| it.method == "GET"), "{requests:#?}");
    assert_eq!(stack.state(), stored);
}

#[test]
fn the_provider_blocks_ignore_drift_is_given_as_options() {
    let (stack, name) = (stack(Cli::Tofu), unique("ignoring"));
    stack.apply_only(quota("q", &name, ""));
    set_gpu_limit(&name, "2");
    stack.set_provider(sandbox().provider_block(r#"ignore_drift = { managers = ["kubectl-*"] }"#));
    let plan = comparable(&PlanJson::of(&stack, &[]).report(&JSON));
    from_state(&stack, &[]).assert_code(2);
    for option in [["--ignore-manager", "kubectl-*"], ["--ignore-field", "spec.capability"]] {
        assert_eq!(
            comparable(from_state(&stack, &[&JSON[..], &option].concat()).assert_code(0)),
            plan
        );
    }
    assert_refused(
        &from_state(&stack, &["--ignore-field", "/spec"]),
        "is not how `drift` prints a field",
    );
}

#[test]
fn tainted_and_deposed_objects_are_read_as_a_plan_reads_them() {
    let (stack, [tainted, old, gone]) = (stack(Cli::Tofu), ["tainted", "old", "gone"].map(unique));
    stack.apply_only(
        [quota("q", &tainted, ""), quota("r", &old, ""), quota("s", &gone, "")].concat(),
    );
    // What two replacements under `create_before_destroy` leave, if they fail after their create.
    let mut state = stack.state().json;
    let resources = state["resources"].as_array_mut().unwrap();
    for (mut resource, key) in resources.split_off(1).into_iter().zip(["00000001", "00000002"]) {
        resource["instances"][0]["deposed"] = key.into();
        resources[0]["instances"].as_array_mut().unwrap().push(resource["instances"][0].take());
    }
    resources[0]["instances"][0]["status"] = "tainted".into();
    stack.write("terraform.tfstate", state.to_string());
    stack.configure(quota("q", &tainted, ""));
    set_gpu_limit(&tainted, "2");
    set_gpu_limit(&old, "3");
    sandbox().delete(&crate::queue(&gone));

    let (state, plan) = (from_state(&stack, &JSON), PlanJson::of(&stack, &[]).report(&JSON));
    assert_eq!(state.json()["counts"], json!({ "drift": 2, "unapplied": 0, "health": 0 }));
    let [state, plan] = [state, plan].map(|report| comparable(&report)["findings"].take());
    assert_eq!((&state[0], plan.get(2)), (&plan[0], None));
    // A plan's JSON lacks what the refresh changed in a deposed object, so its report has no values there.
    for part in ["object", "field", "manager"] {
        assert_eq!(state[1]["changes"][0][part], plan[1]["changes"][0][part]);
    }
    assert_eq!(state[1]["changes"][0]["live"]["value"], "3");
}

#[test]
fn another_cluster_is_an_error_unless_the_state_has_a_provider_block_for_this_one() {
    let (other, name) = (Sandbox::start(&[Scheduler::Volcano]), unique("site"));
    let aliased = other.provider_block(r#"alias = "east""#);
    let stack = Stack::new(Cli::Tofu, sandbox().provider_block("") + &aliased);
    stack.apply_only(quota("here", &name, ""));
    assert_refused(
        &through(other.connection(), &stack, &[]),
        "not the cluster that state belongs to",
    );

    stack.apply_only(quota("here", &name, "") + &quota("east", &name, "provider = gpufleet.east"));
    set_gpu_limit(&name, "2");
    from_state(&stack, &[])
        .assert_code(2)
        .assert_says("✗ 1 drifted; 1 resource not checked")
        .assert_says(
            "gpufleet_quota.east (the provider block gpufleet.east leads to another server)",
        );
    through(other.connection(), &stack, &["--provider", "gpufleet.east"])
        .assert_code(0)
        .assert_says("gpufleet_quota.here (--provider does not name gpufleet)");
    assert_refused(&from_state(&stack, &["--provider", "gpufleet.east"]), "not the cluster");
    let both = ["--provider", "gpufleet", "--provider", "gpufleet.east"];
    assert_refused(&from_state(&stack, &both), "not the cluster");
    assert_refused(
        &from_state(&stack, &["--provider", "gpufleet.est"]),
        r#"Did you mean "gpufleet.east""#,
    );
}

#[test]
fn a_vendors_resources_are_read_once_its_variables_are_set() {
    let fake = FakeLepton::start(Family::Endpoints, Quirks::default());
    let stack = fake
        .environment()
        .into_iter()
        .fold(stack(Cli::Tofu), |it, (name, value)| it.env(name, value));
    let endpoint = r#"resource "gpufleet_lepton_endpoint" "e" {
          name           = "e"
          image          = "nginx:1"
          node_groups    = ["h100"]
          resource_shape = "gpu.h100-sxm"
          replicas       = 1
          api_tokens     = ["classified-token"]
        }"#;
    stack.apply_only(quota("q", &unique("beside"), "") + endpoint);
    let edited = fake.workspace().endpoint("e").to_string().replace("nginx:1", "nginx:2");
    *fake.workspace().endpoint("e") =
        serde_json::from_str(&edited.replace("classified-token", "classified-other")).unwrap();

    from_state(&stack, &[]).assert_code(0).assert_says(
        "gpufleet_lepton_endpoint.e (their server was not given: set LEPTON_WORKSPACE_ID)",
    );
    let report = |variables: &[(&str, &str)]| {
        let mut drift = command(&JSON);
        drift
            .args(["--state", "terraform.tfstate", "--kubeconfig"])
            .arg(sandbox().kubeconfig_path());
        run(drift.envs(variables.iter().copied()).current_dir(stack.dir()))
    };
    let state = report(&fake.environment());
    assert!(!state.assert_code(2).assert_says("nginx:2").stdout.contains("classified"));
    assert_eq!(comparable(&state), comparable(&PlanJson::of(&stack, &[]).report(&JSON)));

    let mut without_token = fake.environment().to_vec();
    without_token.retain(|(name, _)| !name.ends_with("TOKEN"));
    assert_refused(&report(&without_token), "LEPTON_WORKSPACE_TOKEN");
}

#[test]
fn a_server_that_is_missing_or_fails_and_a_state_that_is_not_whole_give_no_report() {
    let (stack, name) = (stack(Cli::Tofu), unique("classified"));
    let hcl = format!("resource \"gpufleet_quota\" \"q\" {{ name = sensitive({name:?}) }}");
    stack.apply_only(&hcl);
    let proxy = sandbox().proxy();
    let connection = proxy.connection().clone();
    proxy.intercept(|it| match it.path.contains("/queues/") {
        true => Answer::failure(403, "Forbidden", "no"),
        false => Answer::Forward,
    });
    let refused = through(&connection, &stack, &[]);
    assert_refused(&refused, "cannot check gpufleet_quota.q");
    assert!(!refused.stderr.contains(&name), "{}", refused.stderr);
    proxy.intercept(|_| Answer::gateway_page(404));
    assert_refused(&through(&connection, &stack, &[]), "not from the Kubernetes API");
    drop(proxy);
    assert_refused(&through(&connection, &stack, &[]), "The server cannot be reached");

    let state = stack.state().json;
    let edited = |pointer: &str, value: Value| {
        let mut state = state.clone();
        *state.pointer_mut(pointer).unwrap() = value;
        state.to_string()
    };
    let (text, plan) = (format!("{state:#}"), PlanJson::of(&stack, &[]).0);
    assert_refused(&piped(&mut command(&["--state", "-"]), &text), "set KUBE_CONFIG_PATH");
    for (input, mistake) in [
        (text[..text.len() / 2].to_owned(), "is cut off"),
        (text.repeat(2), "more text after the state"),
        (String::new(), "is empty"),
        (plan, "Give a plan without --state"),
        (stack.run(&["show", "-json"]).assert_success().stdout, "leaves out a part of the state"),
        (encrypted_state(), "is encrypted"),
        (edited("/resources", json!([])), "no resource of this provider"),
        (edited("/resources/0/type", "gpufleet_later".into()), "has no gpufleet_later"),
        (edited("/resources/0/instances/0/schema_version", 99.into()), "a newer provider"),
        (edited("/resources/0/instances/0/private", "?".into()), "is damaged"),
        (
            edited("/resources/0/instances/0/attributes", Value::Null),
            "cannot check gpufleet_quota.q",
        ),
    ] {
        let mut drift = command(&["--state", "-", "--kubeconfig"]);
        assert_refused(&piped(drift.arg(sandbox().kubeconfig_path()), input), mistake);
    }
    for misplaced in [["--state", "s"], ["--kubeconfig", "k"], ["--provider", "p"]] {
        assert_refused(&run(command(&misplaced).arg("plan.json")), "cannot be used with");
    }
}

fn encrypted_state() -> String {
    let stack = Stack::new(Cli::Tofu, "");
    stack.apply_only(
        r#"terraform {
             encryption {
               key_provider "pbkdf2" "k" { passphrase = "only for this one test" }
               method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
               state { method = method.aes_gcm.m }
             }
           }
           resource "terraform_data" "d" {}"#,
    );
    let pulled = stack.run(&["state", "pull"]).assert_success().stdout;
    assert!(pulled.contains("terraform_data"), "the error's advice is to pull it");
    std::fs::read_to_string(stack.dir().join("terraform.tfstate")).unwrap()
}
