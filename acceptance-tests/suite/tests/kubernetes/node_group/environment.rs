use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

const FIRST: (&str, &str) = ("first-secret", "Zmlyc3Qtc2VjcmV0");
const SECOND: (&str, &str) = ("second-secret", "c2Vjb25kLXNlY3JldA==");

fn token(project: &str, group: &str) -> Value {
    Sandbox::shared().get(&shared(project, "secrets", group))["data"]["TOKEN"].clone()
}

fn overwrite_token(project: &str, group: &str) {
    Sandbox::shared()
        .patch(&shared(project, "secrets", group), json!({ "data": { "TOKEN": SECOND.1 } }));
}

fn assert_no_secret_in(text: &str) {
    for form in [FIRST.0, FIRST.1, SECOND.0, SECOND.1] {
        assert!(!text.contains(form), "{form} is in {text}");
    }
}

#[test]
fn the_revision_changes_with_the_secrets_and_only_with_them() {
    let (sandbox, name) = (Sandbox::shared(), unique("secret"));
    let (stack, project) = (stack("native").capture_logs(), namespace(sandbox, "team"));
    add_node(&name, |node| node);
    let hcl = |token: &str, more: &str| {
        let secrets =
            format!("used_by = [{project:?}]\ndefault_secret_env = {{ TOKEN = {token:?} }}");
        group(&name, &format!("{}\n{secrets}\n{more}", selecting(&name)))
    };
    stack.apply(hcl(FIRST.0, ""));
    let revision = terms(&name)["secret_revision"].clone();
    assert_eq!(
        (token(&project, &name), terms(&name)["secret_env"].clone()),
        (json!(FIRST.1), json!(["TOKEN"]))
    );
    assert!(revision.is_string() && stack.get(GROUP, "/secret_revision") == revision);
    stack.assert_imports(hcl(FIRST.0, ""), &[(GROUP, &name)]);

    overwrite_token(&project, &name);
    let plan = stack.plan(hcl(FIRST.0, "privileged = true"));
    assert_eq!(plan.before(GROUP, "/drift/0/field"), "data.TOKEN");
    assert_no_secret_in(&plan.before(GROUP, "/drift").to_string());
    assert_eq!(plan.after(GROUP, "/secret_revision"), revision);
    plan.apply();
    assert_eq!(
        (token(&project, &name), &terms(&name)["secret_revision"]),
        (json!(FIRST.1), &revision)
    );

    stack.apply(hcl(SECOND.0, ""));
    assert_eq!(token(&project, &name), SECOND.1);
    assert_ne!(terms(&name)["secret_revision"], revision);
    assert_no_secret_in(&(stack.logs() + &sandbox.get(&record(&name)).to_string()));
}

#[test]
fn write_only_secrets_follow_their_version_and_stay_out_of_state() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("secret"));
    let [one, two] = ["one", "two"].map(|prefix| namespace(sandbox, prefix));
    add_node(&name, |node| node);
    let hcl = |used_by: &[&str], token: &str, version: u32| {
        let secrets = format!(
            "default_secret_env_wo = {{ TOKEN = {token:?} }}\ndefault_secret_env_wo_version = {version}"
        );
        group(&name, &format!("{}\nused_by = {used_by:?}\n{secrets}", selecting(&name)))
    };
    stack.apply(hcl(&[&one], FIRST.0, 1));
    let revision = terms(&name)["secret_revision"].clone();

    stack.apply(hcl(&[&one, &two], SECOND.0, 1));
    assert_eq!([token(&one, &name), token(&two, &name)], [FIRST.1; 2]);

    overwrite_token(&one, &name);
    stack.plan(hcl(&[&one, &two], FIRST.0, 1)).assert_changed(GROUP, &["drift"]).apply();
    assert_eq!((token(&one, &name), &terms(&name)["secret_revision"]), (json!(FIRST.1), &revision));

    stack.apply(hcl(&[&two], SECOND.0, 2));
    assert!(token(&two, &name) == SECOND.1 && !sandbox.exists(&shared(&one, "secrets", &name)));
    assert_ne!(terms(&name)["secret_revision"], revision);

    let state = stack.run(&["state", "pull"]).assert_success().json();
    let private = state["resources"][0]["instances"][0]["private"].as_str().unwrap();
    let private = String::from_utf8(STANDARD.decode(private).unwrap()).unwrap();
    assert!(private.contains("TOKEN"), "{private}");
    assert_no_secret_in(&(private + &state.to_string()));
}

#[test]
fn a_replaced_project_gets_its_copies_back_in_the_same_apply() {
    let (sandbox, stack, name) = (Sandbox::shared(), stack("native"), unique("again"));
    add_node(&name, |node| node);
    let environment =
        format!("default_env = {{ A = \"b\" }}\ndefault_secret_env = {{ TOKEN = {:?} }}", FIRST.0);
    let hcl = |project: &str| {
        group(&name, &format!("{}\nused_by = [{project}]\n{environment}", selecting(&name)))
    };

    let plan = stack.plan(hcl(&format!("{name:?}")));
    plan.assert_warning("No project").apply_error().assert_error_at("used_by", "must exist first");
    assert!(!sandbox.exists(&record(&name)));

    let project = format!("resource \"gpufleet_project\" \"p\" {{ name = {name:?} }}\n");
    stack.apply(project + &hcl("gpufleet_project.p.name")).assert_no_warnings();
    stack.replan(&["-replace=gpufleet_project.p"]).assert_action(GROUP, Action::Update).apply();
    assert!(token(&name, &name) == FIRST.1 && sandbox.exists(&shared(&name, "configmaps", &name)));
}
