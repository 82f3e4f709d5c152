use gpufleet_sandbox::HANDS_OFF;
use gpufleet_suite::{Cli, Stack, import_block, unique};
use serde_json::json;

use crate::report::PlanJson;
use crate::{kubectl_patch, queue, sandbox, set_gpu_limit, stack};

fn quota(label: &str, name: &str, attributes: &str) -> String {
    format!("resource \"gpufleet_quota\" {label:?} {{\n  name = {name:?}\n  {attributes}\n}}\n")
}

#[test]
fn drift_and_unapplied_changes_are_told_apart_attribute_by_attribute() {
    for cli in Cli::ALL {
        let (stack, [mixed, gone, ignored, agreed]) =
            (stack(cli), ["mixed", "gone", "ignored", "agreed"].map(unique));
        let hcl = |cpu: u32, weight: u32, agreed_gpus: u32| {
            [
                quota(
                    "mixed",
                    &mixed,
                    &format!("limit = {{ gpu = 8, cpu = {cpu} }}\nweight = {weight}"),
                ),
                quota("gone", &gone, "limit = { gpu = 1 }"),
                quota(
                    "ignored",
                    &ignored,
                    "limit = { gpu = 1 }\nlifecycle {\nignore_changes = [limit]\n}",
                ),
                quota("agreed", &agreed, &format!("limit = {{ gpu = {agreed_gpus} }}")),
            ]
            .concat()
        };
        stack.apply_only(hcl(10, 1, 1));
        PlanJson::of(&stack, &[]).report(&[]).assert_code(0).assert_says("✓ No drift");

        kubectl_patch(
            &mixed,
            json!({ "spec": { "capability": { "nvidia.com/gpu": "64" }, "weight": 2 } }),
        );
        sandbox().delete(&queue(&gone));
        set_gpu_limit(&ignored, "2");
        set_gpu_limit(&agreed, "2");
        stack.configure(hcl(20, 3, 2));

        let drifted = [
            "~ gpufleet_quota.gone was deleted; apply will create it",
            "~ gpufleet_quota.mixed apply will update it",
            r#"limit.gpu is "64", declared "8", changed by kubectl-patch"#,
            r#"weight is "2", declared "3", changed by kubectl-patch"#,
        ];
        let unapplied = [drifted[1], r#"limit.cpu "10" → "20""#, r#"weight "2" → "3""#];
        let plan = PlanJson::of(&stack, &[]);
        plan.report(&[])
            .assert_code(2)
            .assert_section("Drift", &drifted)
            .assert_section("Unapplied", &unapplied)
            .assert_section("Accepted", &["= gpufleet_quota.agreed", "= gpufleet_quota.ignored"]);
        plan.report(&["--fail-on", "health"]).assert_code(0).assert_section("Drift", &drifted);
        plan.report(&["--fail-on", "health,unapplied"]).assert_code(2);
        assert_eq!(
            plan.json()["findings"][1]["changes"][0],
            json!({
                "attribute": "limit.gpu", "object": format!("Queue {mixed}"),
                "field": r#"spec.capability["nvidia.com/gpu"]"#, "change": "was changed",
                "live": { "kind": "known", "value": "64" }, "manager": "kubectl-patch",
                "declared": { "kind": "known", "value": "8" },
            })
        );

        // Such a plan does not consult the configuration, which so accepts nothing.
        let flag = Vec::from_iter((cli != Cli::Terraform).then_some("--refresh-only"));
        PlanJson::of(&stack, &["-refresh-only"])
            .report(&flag)
            .assert_code(2)
            .assert_says("4 drifted\n")
            .assert_says("in a refresh-only plan")
            .assert_says(r#"is "64", declared "8", changed by kubectl-patch"#)
            .assert_says("gpufleet_quota.gone  was deleted\n");

        PlanJson::of(&stack, &["-destroy"])
            .report(&[])
            .assert_code(2)
            .assert_says("in a destroy plan")
            .assert_says("- gpufleet_quota.mixed  apply will destroy it")
            .assert_says("was changed by kubectl-patch");

        // The state now holds the drifted values, and has forgotten the queue that went.
        stack.run(&["apply", "-refresh-only", "-auto-approve"]).assert_success();
        PlanJson::of(&stack, &[])
            .report(&[])
            .assert_section("Drift", &drifted[1..])
            .assert_section(
                "Unapplied",
                &["+ gpufleet_quota.gone apply will create it", unapplied[0], unapplied[1]],
            );
    }
}

#[test]
fn drift_that_no_attribute_shows_is_described_at_its_object() {
    for cli in Cli::ALL {
        let (sandbox, name) = (sandbox(), unique("serve"));
        let stack = Stack::new(cli, sandbox.provider_block(r#"scheduler = "native""#));
        stack.apply_only(format!(
            r#"resource "gpufleet_function" "f" {{
                 name     = {name:?}
                 project  = "default"
                 image    = "a"
                 port     = 80
                 replicas = 0
               }}"#
        ));
        let service = format!("/api/v1/namespaces/default/services/{name}");
        sandbox.delete(&service);

        let (function, deleted) =
            ("~ gpufleet_function.f", format!("Service default/{name} was deleted"));
        PlanJson::of(&stack, &[])
            .report(&[])
            .assert_code(2)
            .assert_says("✗ 1 drifted\n")
            .assert_section("Drift", &[&format!("{function} apply will update it"), &deleted]);
        PlanJson::of(&stack, &["-refresh-only"])
            .report(&["--refresh-only"])
            .assert_code(2)
            .assert_section("Drift", &[function, &deleted]);
    }
}

/// Terraform 1.5 has no `removed` block.
#[test]
fn what_is_to_be_forgotten_is_unapplied_whatever_became_of_it() {
    for cli in Cli::CURRENT {
        let (stack, labels) = (stack(cli), ["edited", "gone", "intact"]);
        let [edited, gone, intact] = labels.map(unique);
        let quotas = labels.iter().zip([&edited, &gone, &intact]);
        stack.apply_only(String::from_iter(
            quotas.map(|(label, name)| quota(label, name, "limit = { gpu = 1 }")),
        ));
        set_gpu_limit(&edited, "2");
        sandbox().delete(&queue(&gone));
        stack.configure(String::from_iter(labels.map(|label| {
            format!(
                "removed {{\nfrom = gpufleet_quota.{label}\nlifecycle {{ destroy = false }}\n}}\n"
            )
        })));

        let plan = PlanJson::of(&stack, &[]);
        plan.report(&["--fail-on", "drift"]).assert_code(0).assert_section("Drift", &[]);
        plan.report(&[])
            .assert_code(2)
            .assert_says("in a plan")
            .assert_says("- gpufleet_quota.edited  apply will drop it from the state")
            .assert_says("- gpufleet_quota.intact  apply will drop it from the state");
        assert_eq!(plan.json()["findings"][0]["action"], "forget");
    }
}

#[test]
fn a_status_that_is_not_ready_is_ill_health_and_no_drift() {
    for cli in Cli::ALL {
        let (stack, name) = (stack(cli), unique("closing"));
        let check = r#"check "open" {
              assert {
                condition     = gpufleet_quota.q.status.ready
                error_message = "It must be open."
              }
            }"#;
        stack.apply_only(quota("q", &name, "limit = { gpu = 1 }") + check);
        let queue = queue(&name);
        sandbox().patch(&queue, json!({ "metadata": { "annotations": { HANDS_OFF: "true" } } }));
        sandbox().patch(&format!("{queue}/status"), json!({ "status": { "state": "Closed" } }));

        let plan = PlanJson::of(&stack, &[]);
        plan.report(&[]).assert_code(2).assert_says("✗ 2 unhealthy\n").assert_section(
            "Health",
            &[
                "! gpufleet_quota.q Closed: The queue is Closed, and admits no new work.",
                "! check.open Check failed: It must be open.",
            ],
        );
        plan.report(&["--fail-on", "drift,unapplied"])
            .assert_code(0)
            .assert_section("Accepted", &[]);
        let refreshed = PlanJson::of(&stack, &["-refresh-only"]);
        refreshed
            .report(&["--refresh-only", "--fail-on", "drift"])
            .assert_code(0)
            .assert_says("Closed");
    }
}

#[test]
fn every_kind_of_pending_work_is_unapplied() {
    for cli in Cli::ALL {
        let (stack, [tenant, theirs, before, after]) =
            (stack(cli), ["tenant", "theirs", "before", "after"].map(unique));
        stack.write(
            "tenant/versions.tf",
            std::fs::read_to_string(stack.dir().join("versions.tf")).unwrap(),
        );
        stack.write("tenant/main.tf", quota("q", &tenant, "count = 1\nlimit = { gpu = 1 }"));
        let lasting = r#"module "tenant" {
              source   = "./tenant"
              for_each = toset(["a.b[\"c\"]"])
            }
            resource "terraform_data" "tainted" {}
            "#;
        let first = format!(
            "{lasting}{}resource \"terraform_data\" \"old\" {{}}\nresource \"terraform_data\" \"dropped\" {{}}\n",
            quota("renamed", &before, ""),
        );
        stack.apply_only(format!("{first}output \"note\" {{ value = \"one\" }}"));

        stack.configure(format!("{first}output \"note\" {{ value = \"two\" }}"));
        let note = ["~ output.note apply will update it", r#"value "one" → "two""#];
        PlanJson::of(&stack, &[]).report(&[]).assert_code(2).assert_section("Unapplied", &note);

        stack.run(&["taint", "terraform_data.tainted"]).assert_success();
        set_gpu_limit(&tenant, "2");
        let by_hand =
            json!({ "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "spec": {} });
        sandbox().apply(&queue(&theirs), by_hand);
        sandbox().wait_for(&queue(&theirs), "/status/state", "Open");
        stack.configure(
            [
                lasting,
                &quota("renamed", &after, ""),
                &quota("theirs", &theirs, ""),
                &import_block("gpufleet_quota.theirs", &theirs),
                "resource \"terraform_data\" \"new\" {}\n",
                "moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}\n",
                // Unknown because of the repair, and so no change of its own.
                "output \"note\" { value = gpufleet_quota.renamed.status.phase }",
            ]
            .concat(),
        );
        PlanJson::of(&stack, &[])
            .report(&[])
            .assert_code(2)
            .assert_says("6 resources (3 builtin/terraform, 3 gpufleet/gpufleet)")
            .assert_section(
                "Drift",
                &[
                    r#"~ module.tenant["a.b[\"c\"]"].gpufleet_quota.q[0] apply will update it"#,
                    r#"limit.gpu is "2", declared "1", changed by kubectl-patch"#,
                ],
            )
            .assert_section(
                "Unapplied",
                &[
                    "± gpufleet_quota.renamed apply will replace it",
                    &format!("name {before:?} → {after:?}"),
                    "+ gpufleet_quota.theirs is not imported yet; apply will import it",
                    "- terraform_data.dropped apply will destroy it",
                    "~ terraform_data.new has moved from terraform_data.old; apply will record that",
                    "± terraform_data.tainted is tainted; apply will replace it",
                ],
            );
    }
}

#[test]
fn no_format_shows_a_sensitive_value_whichever_side_marks_it() {
    for cli in Cli::ALL {
        let (stack, name, group) = (stack(cli), unique("classified"), unique("group"));
        let hcl = |was: &str, becomes: &str, key: &str| {
            format!(
                r#"resource "gpufleet_quota" "q" {{
                     name        = sensitive({name:?})
                     limit       = sensitive({{ gpu = 7171 }})
                     annotations = {{ was = {was}, becomes = {becomes} }}
                     labels      = sensitive({{ classified-key = "classified-label" }})
                   }}
                   resource "gpufleet_node_group" "g" {{
                     name               = {group:?}
                     node_selector      = {{ group = {group:?} }}
                     used_by            = ["default"]
                     default_secret_env = {{ TOKEN = {key:?} }}
                   }}
                   resource "terraform_data" "copy" {{ input = sensitive({key:?}) }}
                   output "key" {{
                     value     = {key:?}
                     sensitive = true
                   }}"#
            )
        };
        stack.apply_only(hcl(r#"sensitive("classified-1")"#, r#""classified-2""#, "classified-3"));
        let metadata = json!({
            "labels": { "classified-key": "classified-4" }, "annotations": { "was": "classified-5" },
        });
        let spec = json!({ "capability": { "nvidia.com/gpu": "7272" } });
        kubectl_patch(&name, json!({ "metadata": metadata, "spec": spec }));
        stack.configure(hcl(r#""classified-6""#, r#"sensitive("classified-7")"#, "classified-8"));

        for options in [&[][..], &["-destroy"]] {
            let plan = PlanJson::of(&stack, options);
            assert!(plan.0.contains("classified-5") && plan.0.contains("7272"));
            for format in ["text", "markdown", "json", "junit"] {
                let outcome = plan.report(&["--format", format]);
                outcome.assert_code(2).assert_says("annotations.was").assert_says("kubectl-patch");
                for secret in ["classified", "7171", "7272"] {
                    assert!(!outcome.stdout.contains(secret), "{cli}:\n{}", outcome.stdout);
                }
            }
        }
    }
}
