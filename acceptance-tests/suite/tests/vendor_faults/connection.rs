//! Settings that lead elsewhere or are not known yet, and what a refresh costs.

use gpufleet_fakes::lepton::WORKSPACE;
use gpufleet_suite::Action;

use crate::site::{ADDRESSES, Site, assert_each_fails, everything, provider};

#[test]
fn another_workspace_or_deployment_is_noticed_and_never_written_to() {
    let (site, other) = (Site::plain(), Site::plain());
    site.stack.apply_only(everything(1));
    other.lepton.workspace().id = "other".into();
    let other_workspace = other.lepton.workspace_url().replace(WORKSPACE, "other");
    site.stack.set_provider(provider(&other_workspace, other.domino.url(), ""));

    site.stack.configure(everything(2));
    for command in [&["apply"][..], &["apply", "-refresh=false"], &["destroy", "-refresh=false"]] {
        let run = site.stack.run(&[command, &["-json", "-auto-approve"]].concat());
        assert_each_fails(&run.assert_failure(), "Connected to another");
        assert_eq!(site.stack.state().addresses(), ADDRESSES);
    }
    assert!(other.servers().iter().flat_map(|it| it.log()).all(|it| it.method == "GET"));

    // A deployment that has moved is followed once its old address is named, which is needed only once.
    std::mem::swap(&mut *site.domino.deployment(), &mut *other.domino.deployment());
    let moved = |more: &str| provider(site.lepton.workspace_url(), other.domino.url(), more);
    site.stack.set_provider(moved(&format!("other_urls = [\"{}/\"]", site.domino.url())));
    site.stack.apply_only(everything(1));
    site.stack.set_provider(moved(""));
    site.stack.replan(&[]).assert_empty();
}

#[test]
fn addresses_that_are_unknown_at_plan_need_no_request_and_a_refresh_needs_few() {
    let site = Site::plain();
    let output = |name| format!("${{terraform_data.urls.output.{name}}}");
    site.stack.set_provider(provider(&output("lepton"), &output("domino"), ""));
    let hcl = format!(
        "{}resource \"terraform_data\" \"urls\" {{\n input = {{ lepton = {:?}, domino = {:?} }}\n}}",
        everything(1),
        site.lepton.workspace_url(),
        site.domino.url(),
    );
    let requests = || site.servers().map(|server| server.log().len());
    let plan = site.stack.plan(hcl);
    ADDRESSES.iter().for_each(|address| _ = plan.assert_action(address, Action::Create));
    assert_eq!(requests(), [0, 0]);
    plan.apply();
    site.assert_holds(1);

    let [lepton, domino] = requests();
    site.stack.assert_refresh_is_quiet();
    // Lepton: the workspace, its node groups, and one for each resource. Domino: one for each resource, a
    // Model API's versions, and the list of projects.
    assert_eq!(requests(), [lepton + 4, domino + 6]);
}
