//! A provider that knows nothing of this one's `drift` list: `hashicorp/kubernetes`.

use gpufleet_suite::{Cli, Stack, other_provider, unique};
use serde_json::json;

use crate::report::PlanJson;
use crate::sandbox;

const SOURCE: &str = "hashicorp/kubernetes";
const VERSION: &str = "3.1.0";

#[test]
fn another_providers_drift_is_told_from_its_unapplied_changes_and_its_secrets_stay_hidden() {
    let sandbox = sandbox();
    let provider =
        format!("provider \"kubernetes\" {{ config_path = {:?} }}", sandbox.kubeconfig_path());
    for cli in Cli::ALL {
        let (stack, name) = (Stack::new(cli, &provider), unique("theirs"));
        let hcl = |mode: &str| {
            format!(
                r#"resource "kubernetes_config_map_v1" "c" {{
                     for_each = toset(["edited", "gone"])
                     metadata {{ name = "{name}-${{each.key}}" }}
                     data = {{ size = "1", mode = each.key == "edited" ? {mode:?} : "same" }}
                   }}
                   resource "kubernetes_secret_v1" "s" {{
                     metadata {{ name = {name:?} }}
                     data = {{ classified-key = "classified-1" }}
                   }}"#
            )
        };
        stack.configure(hcl("old"));
        stack.init(&[(SOURCE, VERSION, &other_provider("peer", SOURCE, VERSION))]);
        stack.apply_only(hcl("old"));

        let path = |kind, end| format!("/api/v1/namespaces/default/{kind}/{name}{end}");
        sandbox.patch(&path("configmaps", "-edited"), json!({ "data": { "size": "2" } }));
        sandbox.delete(&path("configmaps", "-gone"));
        let secret = json!({ "stringData": { "classified-key": "classified-2" } });
        sandbox.patch(&path("secrets", ""), secret);
        stack.configure(hcl("new"));

        let edited = r#"~ kubernetes_config_map_v1.c["edited"] apply will update it"#;
        let plan = PlanJson::of(&stack, &[]);
        plan.report(&["--fail-on", "drift"])
            .assert_code(2)
            .assert_says("3 resources (3 hashicorp/kubernetes)")
            .assert_section(
                "Drift",
                &[
                    edited,
                    r#"data.size is "2", declared "1""#,
                    r#"~ kubernetes_config_map_v1.c["gone"] was deleted; apply will create it"#,
                    "~ kubernetes_secret_v1.s apply will update it",
                    "data is (sensitive), declared (sensitive)",
                ],
            )
            .assert_section("Unapplied", &[edited, r#"data.mode "old" → "new""#]);
        assert!(plan.0.contains("classified-2") && !plan.json().to_string().contains("classified"));
    }
}
