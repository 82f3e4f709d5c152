use gpufleet_fakes::runai::Generation;
use gpufleet_suite::Action;

use crate::site::Site;

const RULE: &str = "gpufleet_runai_access_rule.r";

fn rule(subject: &str, role: &str) -> String {
    format!(
        r#"resource "gpufleet_runai_access_rule" "r" {{
             {subject}
             role       = "{role}"
             scope_type = "cluster"
             scope_id   = local.cluster
           }}"#
    )
}

#[test]
fn an_access_rule_goes_through_its_whole_life() {
    let site = Site::with_cluster(Generation::V3_0);
    // The server calls a service account an app.
    let account = "subject_type = \"service-account\"\nsubject_id = \"ci\"";
    site.stack.apply(rule(account, "Editor"));
    let hcl = rule(account, "ML engineer");
    site.stack.plan(&hcl).assert_action(RULE, Action::Replace).apply();
    assert_eq!(site.fake.tenant().access_rules[&site.id(RULE)]["roleId"], 107);

    site.fake
        .tenant()
        .access_rules
        .values_mut()
        .for_each(|rule| rule["roleName"] = "L2 researcher".into());
    site.stack.plan(&hcl).assert_action(RULE, Action::Replace).apply();
    site.stack.assert_generates_config(RULE, &site.id(RULE));
    site.fake.tenant().access_rules.clear();
    site.stack.plan(&hcl).assert_action(RULE, Action::Create);

    site.stack
        .apply(rule("subject_type = \"all-authenticated-users\"", "Editor"))
        .assert_no_warnings();
    site.stack.destroy();
    assert!(site.fake.tenant().access_rules.is_empty());
}

#[test]
fn two_resources_cannot_own_one_rule() {
    let site = Site::with_cluster(Generation::V2_24);
    let twice =
        rule("count = 2\nsubject_type = \"group\"\nsubject_id = \"cn=ml,ou=teams||x\"", "Editor");
    site.stack
        .apply_error(twice)
        .assert_error("already exists")
        .assert_mentions("to = gpufleet_runai_access_rule.NAME");
    assert_eq!(site.stack.state().addresses().len(), 1);
}

#[test]
fn what_cannot_be_granted_is_named_in_the_plan() {
    let site = Site::with_cluster(Generation::V2_24);
    let user = "subject_type = \"user\"\nsubject_id = \"a@example.com\"";
    site.stack.plan(rule(user, "L1 Researcher")).assert_warning("Did you mean \"L1 researcher\"?");
    let everyone = rule("subject_type = \"all-authenticated-users\"", "Editor");
    site.stack.plan(everyone).assert_warning("This needs Run:ai 3.0");
    let plan = site.stack.plan(rule(user, "Research manager"));
    plan.assert_warning("The role is disabled").apply_error().assert_error_at("role", "disabled");
}
